"""The C++ names of types, and the definitions that structs and opaque types need."""

from collections.abc import Container

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Attribute

from ..dialect import ArrayType, OpaqueType, PointerType, StructType, dtype_of, layout_of
from ..dialect.arch import LOCAL_MEMORY_LIMIT
from ..dialect.numerics.dtypes import lane_count
from ..dialect.types.compound import representation
from ..dialect.types.layout import is_packed, type_problem
from .helpers import library, names_in, qualified
from .names import Names, global_name_problem
from .vectors import lanes_of


class UnusableType(ValueError):
    """Raised without an op; the emitter adds the one that it is at."""


class TypeNames:
    def __init__(self, index_bits: int, taken: Container[str], is_cpu: bool, helpers: bool) -> None:
        self._is_beside_nvfuser = not helpers
        self._is_cpu = is_cpu
        self._index_bits = index_bits
        self._taken = taken
        self._names: dict[Attribute, str] = {}
        self._fields: dict[StructType, list[str]] = {}
        self._structs: dict[str, StructType] = {}
        self.definitions: list[str] = []
        self.mentioned: set[str] = set()
        """The identifiers in the names of all aggregate types so far."""

    def name(self, type: Attribute) -> str:
        if (dtype := dtype_of(type)) is not None:
            return dtype.cuda
        if lane_count(type) is not None:
            return lanes_of(type).type_name(type, self._index_bits)
        if type not in self._names:
            self._names[type] = self._name_aggregate(type)
            self.mentioned |= names_in(self._names[type])
        return self._names[type]

    def stored(self, memref: MemRefType) -> str:
        """What a pointer into the buffer points to."""
        return "uint8_t" if is_packed(memref) else self.name(memref.element_type)

    def field(self, struct: StructType, position: int | str) -> str:
        self.name(struct)
        number = position if isinstance(position, int) else struct.names.index(position)
        return self._fields[struct][number]

    def is_underaligned(self, type: Attribute) -> bool:
        """nvFuser aligns a complex number as one of its parts, and our layouts as both."""
        dtype = dtype_of(representation(type))
        return self._is_beside_nvfuser and dtype is not None and dtype.part is not None

    def _in_full(self, name: str) -> str:
        return qualified(name) if self._is_beside_nvfuser else name

    def _field_type(self, type: Attribute) -> str:
        aligned = f"alignas({layout_of(type).alignment}) " if self.is_underaligned(type) else ""
        return aligned + self._in_full(self.name(type))

    def _name_aggregate(self, type: Attribute) -> str:
        if problem := type_problem(type):
            raise UnusableType(problem)
        if (size := layout_of(type, self._index_bits).size) > LOCAL_MEMORY_LIMIT:
            raise UnusableType(
                f"{type} takes {size} bytes, past the {LOCAL_MEMORY_LIMIT} that a thread has"
            )
        match type:
            case PointerType():
                return f"{self.name(type.pointee)}*"
            case ArrayType():
                # nvFuser aligns to so many times the element's size; alignas(0) asks for nothing.
                element = layout_of(type.element, self._index_bits)
                aligned = int(not self._is_beside_nvfuser or element.size == element.alignment)
                return f"Array<{self.name(type.element)}, {type.length.data}, {aligned}>"
            case StructType():
                return self._define_struct(type)
            case OpaqueType():
                name = type.cpp_name.data
                if self._is_cpu and name.partition("<")[0] not in library().pieces:
                    return f"__cpu::Opaque<{size}, {type.alignment.data}>"
                full = self._in_full(name)
                self.definitions.append(
                    f"static_assert(sizeof({full}) == {size} && alignof({full}) == "
                    f'{type.alignment.data},\n              "!nv.opaque gives the wrong layout");'
                )
                return name
            case _:
                return self.name(representation(type))

    def _define_struct(self, struct: StructType) -> str:
        types = [self.name(field) for field in struct.field_types]
        self.mentioned |= names_in(" ".join(types))
        name = struct.struct_name.data
        if not name:
            stem = "_".join(("Struct", *struct.names[:3]))
            name = Names(self._taken, self._structs).fresh(stem)
        elif name in self._structs:
            raise UnusableType(f"{struct} and {self._structs[name]} cannot share a name")
        elif name in self._taken:
            raise UnusableType(f"a struct cannot be named '{name}', as a function or helper is")
        elif problem := global_name_problem(name):
            raise UnusableType(f"a struct cannot be named '{name}': {problem}")
        self._structs[name] = struct
        field_names = Names(names_in(" ".join((name, *types))))
        fields = self._fields[struct] = [field_names.fresh(field) for field in struct.names]
        declared = zip(map(self._field_type, struct.field_types), fields, strict=True)
        members = "".join(f"  {type} {field};\n" for type, field in declared)
        self.definitions.append(f"struct {name} {{\n{members}}};")
        return name

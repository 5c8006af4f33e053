"""Buffers: allocating, measuring, loading and storing."""

from collections.abc import Mapping, Sequence
from collections.abc import Set as AbstractSet
from typing import ClassVar, Literal, Self, TypeAlias, cast

from xdsl.dialects.builtin import IntAttr, MemRefType, StringAttr, UnitAttr, VectorType
from xdsl.ir import Attribute, Operation
from xdsl.irdl import (
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import (
    EffectInstance,
    MemoryEffect,
    MemoryEffectKind,
    MemoryWriteEffect,
    Pure,
)

from ...numerics.dtypes import INDEX, lane_count, lane_type
from ...types.attributes import Memory
from ...types.constants import Constant
from ...types.layout import (
    Layout,
    element_bits,
    given_strides,
    is_memref,
    is_packed,
    layout_of,
    memory_of,
    sizes_of,
    span_of,
)
from ...types.swizzle import CHUNK, swizzle_of
from ..base import (
    NvOp,
    ReplicableOp,
    Simpler,
    Value,
    parse_attributes_and_type,
    print_word,
    word_property,
)
from ..effects import Fills, Reads
from ..folding import Simplifies
from .access import TileableOp, element_type_of, require_in_bounds

LoadHint: TypeAlias = Literal["ca", "cg", "cs", "lu", "cv", "nc", "volatile"]
StoreHint: TypeAlias = Literal["wb", "cg", "cs", "wt", "volatile"]

MAX_ALIGNMENT = 1024


class _AllocatesResult(MemoryEffect):
    @classmethod
    def get_effects(cls, op: Operation) -> AbstractSet[EffectInstance]:
        return {EffectInstance(MemoryEffectKind.ALLOC, op.results[0])}


@irdl_op_definition
class AllocOp(NvOp):
    """An uninitialised buffer in registers or shared memory, aligned to 16 bytes or to `align`.

    A block has 48 KiB of static shared memory; `dynamic` buffers come from the memory given at
    launch, up to the architecture's limit. One of them may have `?` as its first size, and takes
    what the others leave. Any other `?` takes a size in brackets, which must be a constant once the
    kernel is specialised.

    Example:
        %acc = nv.alloc : memref<8xf32, #nv.memory<register>>
        %tile = nv.alloc align(128) : memref<32x33xf32, #nv.memory<shared>>
        %stages = nv.alloc dynamic : memref<4x128x64xf16, #nv.memory<shared>>
        %rest = nv.alloc dynamic : memref<?xf32, #nv.memory<shared>>
    """

    name = "nv.alloc"

    dynamic = opt_prop_def(UnitAttr)
    alignment = opt_prop_def(IntAttr)
    sizes = var_operand_def()
    result = result_def()

    scratch = opt_prop_def(IntAttr, prop_name="nv.scratch")
    """Its offset in a stretch of dynamic shared memory that all such buffers take turns to use."""

    refilled = opt_prop_def(UnitAttr, prop_name="nv.refilled")
    """It is proved that each of the kernel's statements reads only what it wrote, in that block."""

    traits = traits_def(_AllocatesResult())

    def __init__(
        self,
        type: Attribute,
        dynamic: bool = False,
        alignment: int | None = None,
        sizes: Sequence[Value] = (),
    ) -> None:
        super().__init__(
            operands=[sizes],
            result_types=[type],
            properties={
                "dynamic": UnitAttr() if dynamic else None,
                "alignment": None if alignment is None else IntAttr(alignment),
            },
        )

    @property
    def memref(self) -> MemRefType:
        return cast(MemRefType, self.result.type)

    @property
    def takes_the_rest(self) -> bool:
        return None in sizes_of(self.memref) and not self.sizes

    def layout(self, index_bits: int = 64) -> Layout:
        """The size of the buffer, or of one row of a buffer that takes the rest."""
        element = layout_of(self.memref.element_type, index_bits)
        # A swizzle's pattern repeats every 8 rows, and TMA counts it from address 0.
        least = max(element.alignment, 8 * swizzle_of(self.memref))
        alignment = max(least, self.alignment.data if self.alignment else 16)
        bits = element_bits(self.memref.element_type, index_bits) * span_of(self.memref)
        return Layout(bits, alignment)

    def check(self) -> None:
        type = self.result.type
        if not is_memref(type) or memory_of(type) is Memory.GLOBAL:
            self.fail(
                f"makes a memref in #nv.memory<register> or #nv.memory<shared>, not {type}; "
                "global buffers are a kernel's arguments"
            )
        if self.dynamic and memory_of(type) is not Memory.SHARED:
            self.fail(f"only shared memory can be dynamic, not {type}")
        if self.scratch is not None and (
            not self.dynamic
            or None in sizes_of(type)
            or self.scratch.data < 0
            or self.scratch.data % self.layout().alignment
        ):
            self.fail("nv.scratch is an aligned offset, for a dynamic buffer of static sizes")
        sizes, strides = sizes_of(type), given_strides(type)
        if 0 in sizes:
            self.fail(f"{type} is empty; every size must be at least 1")
        if self.sizes and (len(self.sizes) != sizes.count(None) or strides is not None):
            self.fail(
                f"takes one size for each ? of a row-major memref, not {len(self.sizes)} for {type}"
            )
        for size in self.sizes:
            self.require_type(size, INDEX.type, "a size")
        if self.takes_the_rest and (not self.dynamic or None in sizes[1:] or strides is not None):
            self.fail(
                f"{type} needs static sizes; only the first size of a row-major shared buffer "
                "can be ?, with `nv.alloc dynamic`, unless the sizes are given: `nv.alloc (%n)`"
            )
        if strides is not None and (type.get_offset() != 0 or any((s or 0) < 1 for s in strides)):
            self.fail(f"{type} needs static, positive strides and no offset")
        if self.alignment is not None:
            asked = self.alignment.data
            if asked.bit_count() != 1 or not 16 <= asked <= MAX_ALIGNMENT:
                self.fail(f"align must be a power of two from 16 to {MAX_ALIGNMENT}, not {asked}")
        if memory_of(type) is Memory.SHARED:
            owner = self.parent_op()
            while owner is not None and owner.name not in ("nv.kernel", "func.func"):
                owner = owner.parent_op()
            if owner is not None and owner.name != "nv.kernel":
                self.fail(
                    "shared memory is allocated in a kernel; pass the buffer to this function"
                )

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        dynamic = parser.parse_optional_keyword("dynamic") is not None
        alignment = None
        if parser.parse_optional_keyword("align"):
            with parser.in_parens():
                alignment = parser.parse_integer(allow_boolean=False)
        sizes = parser.parse_optional_comma_separated_list(
            parser.Delimiter.PAREN,
            lambda: cls.resolve_any(parser, parser.parse_unresolved_operand(), INDEX.type),
        )
        attributes, type = parse_attributes_and_type(parser)
        return cls(type, dynamic, alignment, sizes or ()).with_attributes(attributes)

    def print(self, printer: Printer) -> None:
        if self.dynamic:
            printer.print_string(" dynamic")
        if self.alignment is not None:
            printer.print_string(f" align({self.alignment.data})")
        if self.sizes:
            printer.print_string(" ")
            with printer.in_parens():
                printer.print_list(self.sizes, printer.print_ssa_value)
        self.print_syntax(printer, (), [self.result.type])


@irdl_op_definition
class DimOp(NvOp):
    """The size of one dimension of a buffer. Example: %n = nv.dim %x, 0 : memref<?xf32>"""

    name = "nv.dim"

    buffer = operand_def()
    dimension = prop_def(IntAttr)
    result = result_def()

    traits = traits_def(Pure(), Simplifies())

    def __init__(self, buffer: Value, dimension: int) -> None:
        super().__init__(
            operands=[buffer],
            result_types=[INDEX.type],
            properties={"dimension": IntAttr(dimension)},
        )

    def check(self) -> None:
        type = self.buffer.type
        if not is_memref(type):
            self.fail(f"needs a memref, not {type}")
        if not 0 <= self.dimension.data < len(type.shape):
            self.fail(
                f"{type} has no dimension {self.dimension.data}; "
                f"its rank is {len(type.shape)}, and dimensions count from 0"
            )
        self.require_result(INDEX.type)

    def simplified(self) -> Simpler:
        size = sizes_of(cast(MemRefType, self.buffer.type))[self.dimension.data]
        return None if size is None else Constant(INDEX.type, (size,))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        buffer = parser.parse_unresolved_operand()
        parser.parse_punctuation(",")
        dimension = parser.parse_integer(False, context_msg=" as the dimension: nv.dim %x, 0")
        attributes, type = parse_attributes_and_type(parser)
        return cls(cls.resolve(parser, buffer, type), dimension).with_attributes(attributes)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_ssa_value(self.buffer)
        printer.print_string(f", {self.dimension.data}")
        self.print_syntax(printer, (), [self.buffer.type])


class TransferOp(TileableOp):
    """A load or a store, of one element or of a vector of neighbours."""

    HINTS: ClassVar[Mapping[str, str]]

    hint = opt_prop_def(StringAttr)
    guarded = opt_prop_def(UnitAttr, prop_name="nv.guarded")
    """The kernel itself checks this vector's alignment, so the launcher need not."""
    unsplit = opt_prop_def(UnitAttr, prop_name="nv.unsplit")
    """Move this vector by PTX, since NVRTC may split a plain access into words."""

    @property
    def is_volatile(self) -> bool:
        """Whether it may race with other threads' accesses by design."""
        return self.hint is not None and self.hint.data in ("volatile", "cv")

    @property
    def moved_type(self) -> Attribute:
        return (self.results or self.operands)[0].type

    @property
    def lanes(self) -> int | None:
        """How many neighbouring elements move as a vector; None for a single element."""
        moved = self.moved_type
        if lane_count(self.memref.element_type) is not None:
            return None
        return lane_count(moved)

    def check(self) -> None:
        super().check()
        memref, moved = self.memref, self.moved_type
        lanes = self.lanes
        if (moved if lanes is None else lane_type(moved)) != memref.element_type:
            self.fail(
                f"{memref} holds {memref.element_type}, not {moved}; "
                "nothing converts silently, so write an nv.cast or nv.bitcast"
            )
        if lanes is not None and lanes > 1:
            sizes, strides = sizes_of(memref), given_strides(memref)
            if not sizes or (strides is not None and strides[-1] != 1):
                self.fail(f"a vector access needs a last dimension of stride 1, unlike {memref}")
            if sizes[-1] is not None and sizes[-1] < lanes:
                self.fail(f"{moved} is longer than the last dimension of {memref}")
        if lanes and swizzle_of(memref) and CHUNK % layout_of(moved).size:
            self.fail(f"a swizzle keeps only {CHUNK} bytes together, which {moved} does not divide")
        if is_packed(memref) and (lanes or self.hint) and layout_of(moved).bits % 8:
            self.fail(
                f"a vector access, or one with a hint, covers whole bytes, "
                f"but {moved} has {layout_of(moved).bits} bits"
            )
        self.require_word(self.hint, self.HINTS, "the hint")
        if self.hint is not None:
            memory = memory_of(memref)
            if memory is Memory.REGISTER:
                self.fail(f"a buffer in registers takes no hint, not '{self.hint.data}'")
            if memory is Memory.SHARED and self.hint.data != "volatile":
                self.fail(f"'{self.hint.data}' is for global memory; shared takes only 'volatile'")

    def check_constant_indices(self) -> None:
        require_in_bounds(self, self.accessed, self.subscripts, self.lanes or 1)

    def print(self, printer: Printer) -> None:
        print_word(printer, self.hint)
        super().print(printer)
        if self.moved_type != element_type_of(self.accessed):
            printer.print_string(", ")
            printer.print_attribute(self.moved_type)


class _Loads(Reads):
    def get_effects(self, op: Operation) -> AbstractSet[EffectInstance]:  # pyright: ignore
        # Volatile loads see other threads' stores, so two must not merge, and a spin must stay.
        polls = cast(LoadOp, op).is_volatile
        return MemoryWriteEffect.get_effects(op) if polls else super().get_effects(op)


@irdl_op_definition
class LoadOp(TransferOp):
    """Reads an element, or a vector of neighbours along the last dimension.

    A vector's address must be aligned to the largest power of two that divides its size, at most
    16 bytes. A hint picks one of PTX's cache operators.

    Example:
        %one = nv.load %x[%i] : memref<?xbf16>
        %many = nv.load cs %x[%i] : memref<?xbf16>, vector<8xbf16>
    """

    name = "nv.load"
    HINTS: ClassVar[Mapping[str, str]] = {
        "ca": "cache at all levels",
        "cg": "cache in L2 only",
        "cs": "streaming: likely read once",
        "lu": "last use",
        "cv": "fetch again every time",
        "nc": "through the read-only cache; the kernel must not write the data",
        "volatile": "never merged, moved or removed",
    }

    buffer = operand_def()
    indices = var_operand_def()
    result = result_def()

    traits = traits_def(_Loads("buffer"))

    def __init__(
        self,
        buffer: Value,
        indices: Sequence[Value],
        lanes: int | None = None,
        hint: LoadHint | None = None,
    ) -> None:
        element = element_type_of(buffer)
        super().__init__(
            operands=[buffer, indices],
            result_types=[element if lanes is None else VectorType(element, [lanes])],
            properties={"hint": word_property(hint)},
        )

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        hint = parser.parse_optional_identifier()
        access, moved = cls.parse_tileable(parser, hint)
        return access.create(cls, (), [moved], hint=word_property(hint))


@irdl_op_definition
class StoreOp(TransferOp, ReplicableOp):
    """Writes an element, or a vector of neighbours, aligned as for `nv.load`.

    Example:
        nv.store %one, %y[%i] : memref<?xf32>
        nv.store cs %many, %y[%i] : memref<?xf32>, vector<4xf32>
    """

    name = "nv.store"
    HINTS: ClassVar[Mapping[str, str]] = {
        "wb": "write back",
        "cg": "cache in L2 only",
        "cs": "streaming: likely not read again",
        "wt": "write through to system memory",
        "volatile": "never merged, moved or removed",
    }

    value = operand_def()
    buffer = operand_def()
    indices = var_operand_def()

    traits = traits_def(Fills("buffer"))

    def __init__(
        self, value: Value, buffer: Value, indices: Sequence[Value], hint: StoreHint | None = None
    ) -> None:
        super().__init__(
            operands=[value, buffer, indices], properties={"hint": word_property(hint)}
        )

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        hint = parser.parse_optional_identifier()
        operand = cls.parse_leading_operand(parser)
        access, moved = cls.parse_tileable(parser, hint)
        value = cls.resolve(parser, operand, moved)
        return access.create(cls, [value], (), hint=word_property(hint))

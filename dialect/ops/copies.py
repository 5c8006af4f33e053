"""Copies between global and shared memory that go on while the thread does, and their waits.

Until a copy has been waited for, no thread may use its target or write its source.
"""

from collections.abc import Mapping, Sequence
from math import prod
from typing import ClassVar, Literal, Self, TypeAlias, cast

from xdsl.dialects.builtin import IntAttr, MemRefType, StringAttr, UnitAttr
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer

from ..errors import counted, describe
from ..numerics.dtypes import INDEX, SMEM_ADDRESS
from ..types.attributes import Memory
from ..types.layout import (
    given_strides,
    is_memref,
    is_packed,
    layout_of,
    memory_of,
    sizes_of,
    span_of,
)
from ..types.swizzle import swizzle_of
from ..types.tensor_maps import TENSOR_MAP, TILE_ALIGNMENT, TensorMap
from .base import NeedsArch, NvOp, Value, parse_types, print_word, word_property
from .constant import constant_integer
from .effects import (
    BULK_COPIES,
    CP_ASYNC_COPIES,
    Awaits,
    Barrier,
    Fills,
    Reads,
    Scope,
    SideEffect,
    Writes,
)
from .memory.access import require_in_bounds
from .memory.buffers import AllocOp
from .memory.table import TableOp

ProxySpace: TypeAlias = Literal["shared", "global"]
BULK_UNIT = 16
_EXTRAS = {"count": INDEX.type, "barrier": SMEM_ADDRESS.type, "map": TENSOR_MAP}


def _copying(queue: str) -> tuple[Reads, Writes]:
    return Reads("source", queue), Writes("target", queue)


class CopyOp(NvOp):
    """An op written `%source[indices] to %target[indices] extras : memref, memref`."""

    TAKES: ClassVar[tuple[str, ...]] = ()
    FLAG: ClassVar[str | None] = None
    """A word that may come first."""

    source = operand_def()
    source_indices = var_operand_def()
    target = operand_def()
    target_indices = var_operand_def()
    count = opt_operand_def()
    barrier = opt_operand_def()
    map = opt_operand_def()

    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    def _start(
        self,
        places: tuple[Value, Sequence[Value], Value, Sequence[Value]],
        extras: Mapping[str, Value | None],
        properties: Mapping[str, Attribute | None],
    ) -> None:
        NvOp.__init__(self, operands=[*places, *map(extras.get, _EXTRAS)], properties=properties)

    @property
    def is_load(self) -> bool:
        """Whether it goes from global memory to shared."""
        return memory_of(cast(MemRefType, self.source.type)) is Memory.GLOBAL

    @property
    def in_global(self) -> tuple[SSAValue, Sequence[SSAValue]]:
        return self._sides[not self.is_load]

    @property
    def in_shared(self) -> tuple[SSAValue, Sequence[SSAValue]]:
        return self._sides[self.is_load]

    @property
    def _sides(self) -> list[tuple[SSAValue, Sequence[SSAValue]]]:
        return [(self.source, self.source_indices), (self.target, self.target_indices)]

    @property
    def global_type(self) -> MemRefType:
        return cast(MemRefType, self.in_global[0].type)

    @property
    def shared_type(self) -> MemRefType:
        return cast(MemRefType, self.in_shared[0].type)

    @property
    def element_bytes(self) -> int:
        return layout_of(self.global_type.element_type).size

    @property
    def global_alignment(self) -> int:
        """The bytes that the global buffer's address must be a multiple of."""
        return BULK_UNIT

    @property
    def known_bytes(self) -> int | None:
        """How many it moves, if that is known when compiling."""
        count = self.count and constant_integer(self.count)
        return None if count is None else count * self.element_bytes

    def check(self) -> None:
        one, other = self.source.type, self.target.type
        if not (is_memref(one) and is_memref(other)):
            self.fail(f"copies from a memref to a memref, not {one} to {other}")
        if {memory_of(one), memory_of(other)} != {Memory.GLOBAL, Memory.SHARED}:
            self.fail(f"copies between global and shared memory, not {one} and {other}")
        if one.element_type != other.element_type:
            self.fail(f"cannot convert {one.element_type} to {other.element_type}")
        if is_packed(one) or layout_of(one.element_type, 32) != layout_of(one.element_type):
            self.fail(f"copies elements of a fixed number of bytes, not {one.element_type}")
        if isinstance(self.source.owner, TableOp):
            self.fail("cannot copy from an nv.table; pass the data as an argument")
        for buffer, indices in self._sides:
            self._check_side(cast(MemRefType, buffer.type), indices)
        for (name, type), value in zip(_EXTRAS.items(), self._extras, strict=True):
            if value is not None and name not in self.TAKES:
                self.fail(f"takes no {name}")
            if value is not None:
                self.require_type(value, type, f"the {name}")
        if "barrier" in self.TAKES and self.is_load != (self.barrier is not None):
            self.fail(
                "needs `barrier %address`, the mbarrier that counts its bytes"
                if self.is_load
                else "takes no barrier on the way to global memory; use nv.bulk_commit"
            )

    def _check_side(self, type: MemRefType, indices: Sequence[SSAValue]) -> None:
        rank = len(type.shape)
        if isinstance(self, TileOp) and memory_of(type) is Memory.SHARED:
            if len(indices) >= rank:
                self.fail(
                    f"takes the tile whole, so {type} needs indices only for the dimensions "
                    f"before it, and none if it is all one tile"
                )
        elif len(indices) != rank or not rank:
            self.fail(f"{type} needs {counted(rank or 1, 'index', 'indices')}, not {len(indices)}")
        for index in indices:
            self.require_type(index, INDEX.type, "an index")
        if (given_strides(type) or [1])[-1] != 1:
            self.fail(f"needs a last dimension of stride 1, unlike {type}")

    def check_alignment(self, unit: int) -> None:
        """Of both addresses, as far as constants decide them."""
        for buffer, indices in self._sides:
            is_whole = len(indices) == len(cast(MemRefType, buffer.type).shape)
            last = constant_integer(indices[-1]) if is_whole else None
            if (
                last
                and last * self.element_bytes % unit
                and (len(indices) == 1 or isinstance(self, TileOp))
            ):
                self.fail(
                    f"starts {last * self.element_bytes} bytes into a row of {describe(buffer)}, "
                    f"which is no multiple of {unit}"
                )

    @property
    def _extras(self) -> tuple[SSAValue | None, ...]:
        return self.count, self.barrier, self.map

    @classmethod
    def parse_head(cls, parser: Parser) -> dict[str, Attribute | None]:
        has_flag = cls.FLAG and parser.parse_optional_keyword(cls.FLAG)
        return {cls.FLAG: UnitAttr()} if cls.FLAG and has_flag else {}

    def print_head(self, printer: Printer) -> None:
        if self.FLAG in self.properties:
            printer.print_string(f" {self.FLAG}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def operand(usual: Attribute = INDEX.type) -> SSAValue:
            return cls.resolve_any(parser, parser.parse_unresolved_operand(), usual)

        properties = cls.parse_head(parser)
        source = parser.parse_unresolved_operand()
        source_indices = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, operand)
        parser.parse_keyword("to", " and the target")
        target = parser.parse_unresolved_operand()
        target_indices = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, operand)
        extras = {n: operand(t) for n, t in _EXTRAS.items() if parser.parse_optional_keyword(n)}
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":", " and the two memrefs' types")
        one, other = cls.resolve_all(parser, [source, target], parse_types(parser))
        operands = [one, source_indices, other, target_indices, *map(extras.get, _EXTRAS)]
        return cls.build(operands=operands, properties=properties, attributes=attributes)

    def print(self, printer: Printer) -> None:
        self.print_head(printer)
        for word, (buffer, indices) in zip((" ", " to "), self._sides, strict=True):
            printer.print_string(word)
            printer.print_ssa_value(buffer)
            with printer.in_square_brackets():
                printer.print_list(indices, printer.print_ssa_value)
        for name, value in zip(_EXTRAS, self._extras, strict=True):
            if value is not None:
                printer.print_string(f" {name} ")
                printer.print_ssa_value(value)
        self.print_syntax(printer, (), [self.source.type, self.target.type])


@irdl_op_definition
class CpAsyncOp(CopyOp):
    """Starts copying 4, 8 or 16 aligned bytes to shared memory.

    With a `count`, it reads only that many elements and writes zeros for the rest; at 0, the
    source may be anywhere.

    Example:
        nv.cp_async 16 %x[%i] to %tile[%j] count %n
            : memref<?xf32>, memref<64xf32, #nv.memory<shared>>
    """

    name = "nv.cp_async"
    TAKES: ClassVar[tuple[str, ...]] = ("count",)

    bytes = prop_def(IntAttr)
    guarded = opt_prop_def(UnitAttr, prop_name="nv.guarded")
    """The kernel itself checks the source's alignment, so the launcher need not."""

    traits = traits_def(*_copying(CP_ASYNC_COPIES), NeedsArch("sm_80"))

    def __init__(
        self,
        bytes: int,
        source: Value,
        source_indices: Sequence[Value],
        target: Value,
        target_indices: Sequence[Value],
        count: Value | None = None,
    ) -> None:
        places = source, source_indices, target, target_indices
        self._start(places, {"count": count}, {"bytes": IntAttr(bytes)})

    @property
    def global_alignment(self) -> int:
        return 1 if self.guarded else self.bytes.data

    def check(self) -> None:
        super().check()
        size = self.bytes.data
        if not self.is_load:
            self.fail("copies only to shared memory; nv.bulk_copy goes both ways")
        if size not in (4, 8, 16) or size % self.element_bytes:
            self.fail(f"copies 4, 8 or 16 bytes of whole elements, not {size}")
        if (self.known_bytes or 0) not in range(size + 1):
            self.fail(f"the count must be from 0 to {size // self.element_bytes} elements")
        self.check_alignment(size)

    def check_constant_indices(self) -> None:
        for buffer, indices in [self.in_shared] if self.count else self._sides:
            # With more dimensions, the bytes may go on into the next row.
            lanes = self.bytes.data // self.element_bytes if len(indices) == 1 else 1
            require_in_bounds(self, buffer, indices, lanes)

    @classmethod
    def parse_head(cls, parser: Parser) -> dict[str, Attribute | None]:
        return {"bytes": IntAttr(parser.parse_integer(False, context_msg=" of bytes: 4, 8 or 16"))}

    def print_head(self, printer: Printer) -> None:
        printer.print_string(f" {self.bytes.data}")


@irdl_op_definition
class BulkCopyOp(CopyOp):
    """Starts copying `count` elements that follow each other in memory, in either direction.

    Both addresses and the size are multiples of 16 bytes. A copy to shared memory adds its bytes to
    an mbarrier; one to global memory joins the thread's next `nv.bulk_commit`.

    Example:
        nv.bulk_copy %x[%i] to %tile[%j] count %n barrier %full
            : memref<?xf32>, memref<64xf32, #nv.memory<shared>>
    """

    name = "nv.bulk_copy"
    TAKES: ClassVar[tuple[str, ...]] = ("count", "barrier")

    traits = traits_def(*_copying(BULK_COPIES), Reads("barrier"), NeedsArch("sm_90"))

    def __init__(
        self,
        source: Value,
        source_indices: Sequence[Value],
        target: Value,
        target_indices: Sequence[Value],
        count: Value,
        barrier: Value | None = None,
    ) -> None:
        places = source, source_indices, target, target_indices
        self._start(places, {"count": count, "barrier": barrier}, {})

    def check(self) -> None:
        super().check()
        if self.count is None:
            self.fail("needs `count %elements`")
        if swizzle_of(self.shared_type):
            self.fail(f"cannot swizzle, as {self.shared_type} needs; use nv.tma_copy")
        size, sizes = self.known_bytes or 0, sizes_of(self.shared_type)
        if size % BULK_UNIT or size < 0:
            self.fail(f"moves a multiple of {BULK_UNIT} bytes, not {size}; copy the rest by hand")
        if None not in sizes and size > span_of(self.shared_type) * self.element_bytes:
            self.fail(f"moves {size} bytes, more than {self.shared_type} has")
        self.check_alignment(BULK_UNIT)

    def check_constant_indices(self) -> None:
        for buffer, indices in self._sides if self.known_bytes else ():
            require_in_bounds(self, buffer, indices)


class TileOp(CopyOp):
    """The tile is the shared buffer's dimensions after those that are given indices."""

    @property
    def tile(self) -> list[int]:
        return [size or 0 for size in sizes_of(self.shared_type)[len(self.in_shared[1]) :]]

    @property
    def known_bytes(self) -> int:
        return prod(self.tile) * self.element_bytes

    def tensor_map(self, argument: int = 0) -> TensorMap:
        box = [1] * (len(self.global_type.shape) - len(self.tile)) + self.tile
        flags = "nan" in self.properties, not self.is_load
        return TensorMap(argument, swizzle_of(self.shared_type), *flags, tuple(box))

    def tma_problem(self) -> str | None:
        if given_strides(self.shared_type) is not None:
            return f"needs a row-major or swizzled tile, not {self.shared_type}"
        if self.in_shared[1] and self.known_bytes % TILE_ALIGNMENT:
            return (
                f"needs each tile at a multiple of {TILE_ALIGNMENT} bytes, but those of "
                f"{self.shared_type} have {self.known_bytes}"
            )
        return self.tensor_map().problem(self.global_type)

    def check(self) -> None:
        super().check()
        if 0 in self.tile or len(self.tile) > len(self.global_type.shape):
            self.fail(
                f"needs a tile of static sizes, and of no more dimensions than {self.global_type}; "
                f"{self.shared_type} with these indices has none"
            )

    def check_constant_indices(self) -> None:
        """Only the global side is clipped."""
        require_in_bounds(self, *self.in_shared)


@irdl_op_definition
class TmaCopyOp(TileOp):
    """Starts copying a tile from or to a kernel's argument, at the indices of its first element.

    The tile is the shared buffer's dimensions after those that are given indices, with the
    buffer's swizzle. What lies outside the argument loads as zero, or with `nan` as NaN, and is not
    stored. It is waited for as `nv.bulk_copy` is. The launcher builds the tensor map.

    Example:
        nv.tma_copy %x[%i, %j] to %tiles[%k] barrier %full
            : memref<?x?xf16>, memref<2x8x64xf16, #nv.swizzle<128>, #nv.memory<shared>>
    """

    name = "nv.tma_copy"
    TAKES: ClassVar[tuple[str, ...]] = ("barrier", "map")
    FLAG: ClassVar[str | None] = "nan"

    nan = opt_prop_def(UnitAttr)

    traits = traits_def(
        Reads("source", BULK_COPIES),
        Fills("target", BULK_COPIES, "target_indices"),
        Reads("barrier"),
        NeedsArch("sm_90"),
    )

    def __init__(
        self,
        source: Value,
        source_indices: Sequence[Value],
        target: Value,
        target_indices: Sequence[Value],
        barrier: Value | None = None,
        nan: bool = False,
    ) -> None:
        places = source, source_indices, target, target_indices
        self._start(places, {"barrier": barrier}, {"nan": UnitAttr() if nan else None})

    def check(self) -> None:
        super().check()
        if problem := self.tma_problem():
            self.fail(problem)
        tile = self.in_shared[0]
        if isinstance(tile.owner, AllocOp) and tile.owner.layout().alignment < TILE_ALIGNMENT:
            self.fail(f"needs {describe(tile)} made by `nv.alloc align({TILE_ALIGNMENT})`")
        if not self.is_load and any((constant_integer(i) or 0) < 0 for i in self.target_indices):
            self.fail("cannot store a tile at a negative index")
        self.check_alignment(BULK_UNIT)


@irdl_op_definition
class TileCopyOp(TileOp):
    """The whole block copies a tile, placed and clipped as by `nv.tma_copy`, between two barriers.

    It is what a nest of `Bulk` loops becomes, or a copy at the start of a loop with `stages`.
    `inside` promises that no part of the tile lies outside the global buffer.

    Example:
        nv.tile_copy %x[%i, %j] to %tile[] : memref<?x?xf32>, memref<8x32xf32, #nv.memory<shared>>
    """

    name = "nv.tile_copy"
    FLAG: ClassVar[str | None] = "inside"

    inside = opt_prop_def(UnitAttr)

    traits = traits_def(Reads("source"), Fills("target", indices="target_indices"), Barrier())

    def __init__(
        self,
        source: Value,
        source_indices: Sequence[Value],
        target: Value,
        target_indices: Sequence[Value],
        inside: bool = False,
    ) -> None:
        places = source, source_indices, target, target_indices
        self._start(places, {}, {"inside": UnitAttr() if inside else None})


class CopyOrderOp(NvOp):
    """An op that orders the copies of the thread that runs it."""

    traits = traits_def(SideEffect(Scope.THREAD))


@irdl_op_definition
class CpAsyncCommitOp(CopyOrderOp):
    """Makes a group of this thread's `nv.cp_async`s since the last. Example: nv.cp_async_commit"""

    name = "nv.cp_async_commit"

    traits = traits_def(NeedsArch("sm_80"))

    def __init__(self) -> None:
        super().__init__()


@irdl_op_definition
class BulkCommitOp(CopyOrderOp):
    """Makes a group of this thread's bulk and TMA stores since the last. Example: nv.bulk_commit"""

    name = "nv.bulk_commit"

    traits = traits_def(NeedsArch("sm_90"))

    def __init__(self) -> None:
        super().__init__()


class GroupWaitOp(CopyOrderOp):
    pending = prop_def(IntAttr)

    def check(self) -> None:
        if self.pending.data not in range(64):
            self.fail(f"can leave 0 to 63 groups pending, not {self.pending.data}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        is_read = issubclass(cls, BulkWaitOp) and parser.parse_optional_keyword("read")
        pending = parser.parse_integer(False, context_msg=": how many groups may stay pending")
        properties = {"pending": IntAttr(pending), **({"read": UnitAttr()} if is_read else {})}
        return cls.create(properties=properties, attributes=parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        printer.print_string(" read" * ("read" in self.properties) + f" {self.pending.data}")
        self.print_attributes(printer)


@irdl_op_definition
class CpAsyncWaitOp(GroupWaitOp):
    """Waits for all this thread's groups but so many of the latest.

    Other threads see the data after a barrier.

    Example: nv.cp_async_wait 1
    """

    name = "nv.cp_async_wait"

    traits = traits_def(Awaits(CP_ASYNC_COPIES), NeedsArch("sm_80"))

    def __init__(self, pending: int = 0) -> None:
        super().__init__(properties={"pending": IntAttr(pending)})


@irdl_op_definition
class BulkWaitOp(GroupWaitOp):
    """Waits for all this thread's bulk groups but so many of the latest.

    With `read`, only until their sources may be overwritten, which a block must before it ends.

    Example: nv.bulk_wait read 0
    """

    name = "nv.bulk_wait"

    read = opt_prop_def(UnitAttr)

    traits = traits_def(Awaits(BULK_COPIES), NeedsArch("sm_90"))

    def __init__(self, pending: int = 0, read: bool = False) -> None:
        properties = {"pending": IntAttr(pending), "read": UnitAttr() if read else None}
        super().__init__(properties=properties)


@irdl_op_definition
class ProxyFenceOp(CopyOrderOp):
    """Shows the writes before it to the bulk and TMA copies after it, which a barrier does not.

    `shared` or `global` limits it to that memory.

    Example: nv.proxy_fence shared
    """

    name = "nv.proxy_fence"

    space = opt_prop_def(StringAttr)

    traits = traits_def(NeedsArch("sm_90"))

    def __init__(self, space: ProxySpace | None = None) -> None:
        super().__init__(properties={"space": word_property(space)})

    def check(self) -> None:
        self.require_word(self.space, _SPACES, "the memory")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        space = next((word for word in _SPACES if parser.parse_optional_keyword(word)), None)
        return cls(cast(ProxySpace | None, space)).with_attributes(
            parser.parse_optional_attr_dict()
        )

    def print(self, printer: Printer) -> None:
        print_word(printer, self.space)
        self.print_attributes(printer)


_SPACES: tuple[ProxySpace, ...] = ("shared", "global")

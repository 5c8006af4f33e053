"""Moving tiles between a block and memory. Elements outside the buffer are left out."""

from collections.abc import Sequence
from typing import ClassVar, Self, cast

from xdsl.dialects.builtin import MemRefType, StringAttr, UnitAttr, i1
from xdsl.ir import Attribute, SSAValue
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

from ...errors import counted, either
from ...numerics.dtypes import INDEX, dtype_of
from ...types.attributes import Memory
from ...types.elements import is_tile
from ...types.layout import is_memref, memory_of
from ...types.tile import TileType
from ..base import Value, print_word, type_of
from ..effects import Reads, Writes
from ..memory.access import TILE_FORMS, AccessOp, element_type_of
from ..memory.atomics import ATOMIC_DTYPES, AtomicKind
from .base import BlockTileOp, Collective, tile_type_of


class TileAccessOp(BlockTileOp):
    """Its operands are any value to write, the buffer, the indices, the mask and the fill."""

    IS_WINDOW: ClassVar[bool] = False
    """Whether scalar indices give the tile's first element; otherwise each element has its own."""

    masked = opt_prop_def(UnitAttr)
    filled = opt_prop_def(UnitAttr)
    unchecked = opt_prop_def(UnitAttr, prop_name="nv.unchecked")
    """It need not clip: what its mask lets through is inside, and a scatter's indices differ."""
    starts_aligned = opt_prop_def(UnitAttr, prop_name="nv.starts_aligned")
    """Each run of neighbours starts at a multiple of 16 bytes, whatever its buffer is like."""

    def __init__(
        self,
        leading: Sequence[Value],
        indices: Sequence[Value],
        mask: Value | None,
        fill: Value | None,
        result: Attribute | None = None,
        **properties: Attribute,
    ) -> None:
        options = {"masked": mask, "filled": fill}
        given = {name: value for name, value in options.items() if value is not None}
        super().__init__(
            operands=[*leading, [*indices, *given.values()]],
            result_types=[] if result is None else [result],
            properties=properties | dict.fromkeys(given, UnitAttr()),
        )

    @property
    def _buffer_position(self) -> int:
        return len(self.get_irdl_definition().operands) - 2

    @property
    def _indices_end(self) -> int:
        return len(self.operands) - (self.masked is not None) - (self.filled is not None)

    @property
    def buffer(self) -> SSAValue:
        return self.operands[self._buffer_position]

    @property
    def indices(self) -> Sequence[SSAValue]:
        return self.operands[self._buffer_position + 1 : self._indices_end]

    @property
    def mask(self) -> SSAValue | None:
        return None if self.masked is None else self.operands[self._indices_end]

    @property
    def fill(self) -> SSAValue | None:
        return None if self.filled is None else self.operands[-1]

    @property
    def memref(self) -> MemRefType:
        return cast(MemRefType, self.buffer.type)

    @property
    def tile_type(self) -> TileType:
        return cast(TileType, (self.results or self.operands)[0].type)

    def check(self) -> None:
        memref = self.buffer.type
        if not is_memref(memref):
            self.fail(f"needs a memref, not {memref}")
        if memory_of(memref) is Memory.REGISTER:
            self.fail(f"a tile belongs to the whole block, but {memref} to one thread; use shared")
        tile = self.require_tile((self.results or self.operands)[0], "what it moves")
        if tile.element != memref.element_type:
            self.fail(
                f"{memref} holds {memref.element_type}, not {tile.element}; "
                "nothing converts silently, so write an nv.cast or nv.bitcast"
            )
        if self._indices_end <= self._buffer_position:
            self.fail("lacks the operand for its mask or its fill")
        self._check_indices(tile)
        if self.mask is not None:
            self.require_tile_of(self.mask, tile.shape, i1, "the mask")
        if self.fill is not None:
            if self._buffer_position:
                self.fail("only a load or a gather takes a value after `else`")
            self.require_type(self.fill, tile.element, "the value after `else`")

    def _check_indices(self, tile: TileType) -> None:
        rank, indices = len(self.memref.shape), self.indices
        if len(indices) != rank:
            self.fail(
                f"{self.memref} needs {counted(rank, 'index', 'indices')}, not {len(indices)}"
            )
        for index in indices:
            if not is_tile(index.type):
                self.require_type(index, INDEX.type, "an index")
            elif self.IS_WINDOW:
                self.fail("takes scalar indices; nv.gather and nv.scatter take tiles of them")
            else:
                self.require_tile_of(index, tile.shape, INDEX.type, "a tile of indices")
        if self.IS_WINDOW and len(tile.shape) > rank:
            self.fail(f"{tile} has more axes than {self.memref}; use nv.reshape")
        if not self.IS_WINDOW and not any(is_tile(index.type) for index in indices):
            self.fail("at least one index must be a tile; nv.load and nv.store take scalars")

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list(self.operands[: self._buffer_position + 1], printer.print_ssa_value)
        with printer.in_square_brackets():
            printer.print_list(self.indices, printer.print_ssa_value)
        for word, value in ((" mask ", self.mask), (" else ", self.fill)):
            if value is not None:
                printer.print_string(word)
                printer.print_ssa_value(value)
        self.print_syntax(printer, (), [self.buffer.type, self.tile_type])


class _ReadOp(TileAccessOp):
    source = operand_def()
    rest = var_operand_def()
    result = result_def()

    traits = traits_def(Reads("buffer"), Collective())


class _WriteOp(TileAccessOp):
    value = operand_def()
    target = operand_def()
    rest = var_operand_def()

    traits = traits_def(Writes("buffer"), Collective())


@irdl_op_definition
class TileLoadOp(_ReadOp):
    """Reads a tile that covers the buffer's last dimensions from these indices.

    An element outside the buffer, on either side, or whose mask is false, is not read. It gets the
    scalar after `else`, or zero.

    Example:
        %tile = nv.load %matrix[%i, %j] : memref<?x?xf32>, !nv.tile<4x8xf32>
        %known = nv.isfinite %tile : !nv.tile<4x8xf32>
        %low = nv.constant -inf : f32
        %some = nv.load %matrix[%j, %i] mask %known else %low : memref<?x?xf32>, !nv.tile<4x8xf32>
    """

    name = "nv.load"
    IS_WINDOW: ClassVar[bool] = True

    def __init__(
        self,
        buffer: Value,
        indices: Sequence[Value],
        shape: Sequence[int],
        mask: Value | None = None,
        fill: Value | None = None,
    ) -> None:
        super().__init__([buffer], indices, mask, fill, TileType(shape, element_type_of(buffer)))


@irdl_op_definition
class TileStoreOp(_WriteOp):
    """Writes a tile over the buffer's last dimensions from these indices.

    An element outside the buffer, on either side, or whose mask is false, is not written.

    Example:
        nv.store %t, %matrix[%i, %j] : memref<?x?xf32>, !nv.tile<4x8xf32>
        %known = nv.isfinite %t : !nv.tile<4x8xf32>
        nv.store %t, %matrix[%j, %i] mask %known : memref<?x?xf32>, !nv.tile<4x8xf32>
    """

    name = "nv.store"
    IS_WINDOW: ClassVar[bool] = True

    def __init__(
        self, value: Value, buffer: Value, indices: Sequence[Value], mask: Value | None = None
    ) -> None:
        super().__init__([value, buffer], indices, mask, None)


@irdl_op_definition
class GatherOp(_ReadOp):
    """Reads each element from its own indices: `result[p] = buffer[i[p], j[p]]`.

    Each index is a tile of the result's shape, or a scalar that all elements share. An element
    outside the buffer, or whose mask is false, gets the scalar after `else`, or zero.

    Example:
        %rows = nv.iota axis 0 : !nv.tile<8xindex>
        %column = nv.gather %matrix[%rows, %j] : memref<?x?xf32>, !nv.tile<8xf32>
    """

    name = "nv.gather"

    def __init__(
        self,
        buffer: Value,
        indices: Sequence[Value],
        mask: Value | None = None,
        fill: Value | None = None,
    ) -> None:
        types = [type_of(index) for index in indices]
        if (tile := next(filter(is_tile, types), None)) is None:
            raise TypeError("nv.gather takes at least one tile of indices")
        result = TileType(tile.shape, element_type_of(buffer))
        super().__init__([buffer], indices, mask, fill, result)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        access = AccessOp.parse_access_for(cls, parser)
        parser.parse_punctuation(",", " and the tile's type")
        return access.create(cls, (), [parser.parse_type()])


@irdl_op_definition
class ScatterOp(_WriteOp):
    """Writes each element to its own indices: `buffer[i[p], j[p]] = value[p]`.

    Indices and mask are as for `nv.gather`. Of elements with equal indices, any one is written.

    Example:
        %rows = nv.iota axis 0 : !nv.tile<8xindex>
        nv.scatter %t, %matrix[%rows, %rows] : memref<?x?xf32>, !nv.tile<8xf32>
    """

    name = "nv.scatter"

    def __init__(
        self, value: Value, buffer: Value, indices: Sequence[Value], mask: Value | None = None
    ) -> None:
        super().__init__([value, buffer], indices, mask, None)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operand = AccessOp.parse_leading_operand(parser)
        access = AccessOp.parse_access_for(cls, parser)
        parser.parse_punctuation(",", " and the tile's type")
        return access.create(cls, [cls.resolve(parser, operand, parser.parse_type())], ())


@irdl_op_definition
class TileAtomicOp(_WriteOp):
    """Updates an element of the buffer for each of the tile's, and gives the old values.

    Indices and mask are as for `nv.gather`, and what is left out gives zero. Elements with equal
    indices all take effect, in any order.

    Example:
        %bins = nv.cast %keys : !nv.tile<8xi32> to !nv.tile<8xindex>
        %old = nv.atomic add %weights, %totals[%bins] : memref<?xf32>, !nv.tile<8xf32>
    """

    name = "nv.atomic"

    kind = prop_def(StringAttr)
    result = result_def()

    traits = traits_def(Reads("buffer"))

    def __init__(
        self,
        kind: AtomicKind,
        value: Value,
        buffer: Value,
        indices: Sequence[Value],
        mask: Value | None = None,
    ) -> None:
        result = TileType(tile_type_of(value, self.name).shape, element_type_of(buffer))
        super().__init__([value, buffer], indices, mask, None, result, kind=StringAttr(kind))

    def check(self) -> None:
        super().check()
        tile = self.tile_type
        self.require_word(self.kind, ATOMIC_DTYPES, "the kind")
        if dtype_of(tile.element) not in (legal := ATOMIC_DTYPES[self.kind.data]):
            self.fail(f"{self.kind.data} does not take {tile.element}. It takes {either(legal)}")
        self.require_tile_of(self.value, tile.shape, tile.element, "the value")

    def print(self, printer: Printer) -> None:
        print_word(printer, self.kind)
        super().print(printer)


TILE_FORMS.update((op.name, op) for op in (TileLoadOp, TileStoreOp, TileAtomicOp))

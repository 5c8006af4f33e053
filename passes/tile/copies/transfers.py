"""What one copy op moves, as terms, in the iteration that it is started for."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from math import gcd
from typing import NamedTuple, TypeAlias, cast

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Operation, SSAValue

from .... import dialect as nv
from ....analysis.aliasing import is_marked, may_alias, root_of
from ....analysis.indices.index_analysis import IndexAnalysis
from ....analysis.indices.intervals import Interval
from ....analysis.indices.ranges import Ranges
from ....analysis.uniformity import Uniformity
from ....dialect import marks
from ....dialect.builder import Term
from ....dialect.builder.control import Terms, current, index, known, terms_of, unflattened
from ....dialect.builder.op_builder import OpBuilder
from ....dialect.ops.constant import constant_integer
from ....dialect.ops.row_copy import only_finds_indices
from ....dialect.traversal import is_inside
from ....dialect.types.layout import element_bits

Copy: TypeAlias = nv.TileCopyOp | nv.RowCopyOp
_INT32 = Interval(-(2**31), 2**31 - 1)


def is_load(op: Copy) -> bool:
    return isinstance(op, nv.RowCopyOp) or op.is_load


def finds_indices(op: Operation) -> bool:
    """Whether it can be run again for another iteration, if its loads see the same."""
    return all(map(only_finds_indices, op.walk()))


def is_load_copy(op: Operation) -> bool:
    return isinstance(op, Copy) and is_load(op)


def operands_within(op: Operation) -> Iterator[SSAValue]:
    return (value for each in op.walk() for value in each.operands)


def is_uniform(op: Operation, uniformity: Uniformity) -> bool:
    """Whether all the threads of a block reach it together, and with the same values."""
    outer = (value for value in operands_within(op) if not is_inside(value, op))
    return not any(axes.has_tid() for axes in (uniformity.control(op), *map(uniformity.of, outer)))


def sides_of(op: Copy) -> Sequence[tuple[SSAValue, Sequence[SSAValue]]]:
    """The global array and the shared buffer, each with its indices."""
    sides = [(op.source, op.source_indices), (op.target, op.target_indices)]
    return sides if is_load(op) else sides[::-1]


def are_apart(one: Copy, other: Copy) -> bool:
    """Whether two loads fill different elements."""
    pairs = zip(one.target_indices, other.target_indices, strict=False)
    numbers = ({*map(constant_integer, pair)} for pair in pairs)
    if one.target is other.target:
        return any(len(n - {None}) == 2 for n in numbers)
    roots = [root_of(op.target) for op in (one, other)]
    are_overlaid = all(r and isinstance(r.owner, nv.AllocOp) and r.owner.scratch for r in roots)
    return not (are_overlaid or may_alias(*roots))


class CopyFacts(NamedTuple):
    """What the analyses prove of a copy op, in any iteration."""

    element_bits: int
    is_aligned: bool
    """Whether the array is marked `{nv.aligned}`."""
    column_divisor: int
    """The tile's first column is a multiple of this power of two."""
    is_in_tile_kernel: bool
    far_indices: frozenset[int]
    """The dimensions whose index must be clamped, since it may be any number at all."""

    @staticmethod
    def of(op: Copy, is_in_tile_kernel: bool, index_bits: int) -> "CopyFacts":
        (array, origin), _ = sides_of(op)
        ranges = Ranges(64)
        # With 32 bits, adding a tile's side to an index could overflow.
        near = _INT32 if index_bits == 64 else Interval(_INT32.low // 2, _INT32.high // 2)
        far = (n for n, each in enumerate(origin) if not ranges.of(each).is_within(*near))
        return CopyFacts(
            element_bits(op.global_type.element_type, index_bits),
            is_marked(array, marks.ALIGNED),
            gcd(IndexAnalysis().divisor(origin[-1]), 128),
            is_in_tile_kernel,
            frozenset(far if is_in_tile_kernel else ()),
        )


class Row(NamedTuple):
    """Where one row of a tile comes from."""

    start: Terms
    is_wanted: Term | None = None
    column_limit: Term | None = None


@dataclass(frozen=True)
class Transfer:
    op: Copy
    facts: CopyFacts
    values: Mapping[SSAValue, SSAValue]
    """What takes the place of the values that the op uses."""
    stage: Terms = ()
    """The buffer's first index, if it has one tile for each stage."""
    parts: int = 1
    """How many tiles, side by side in the array, go to consecutive places in the buffer."""

    def located(self) -> AbstractContextManager[None]:
        """Gives new ops the copy's source position, for faults and profiles."""
        return OpBuilder(current().block, current().anchor, self.op).active()

    def _terms(self, values: Iterable[SSAValue]) -> list[Term]:
        return [Term(self.values.get(value, value)) for value in values]

    @property
    def array(self) -> Term:
        return self._terms([sides_of(self.op)[0][0]])[0]

    @property
    def buffer(self) -> Term:
        return self._terms([sides_of(self.op)[1][0]])[0]

    @property
    def shared_type(self) -> MemRefType:
        return cast(MemRefType, self.buffer.type)

    @property
    def origin(self) -> list[Term]:
        """For an `nv.tile_copy`."""
        return self._terms(sides_of(self.op)[0][1])

    @property
    def which(self) -> list[Term]:
        """The buffer's indices before the tile's own."""
        return [*self.stage, *self._terms(sides_of(self.op)[1][1])]

    @property
    def is_inside(self) -> bool:
        return self.op.inside is not None

    @property
    def first_column(self) -> Term | None:
        """If it is the same for every row."""
        column = sides_of(self.op)[0][1][-1]
        return None if is_inside(column, self.op) else self._terms([column])[0]

    def row_from_region(self, number: Term) -> Row:
        assert isinstance(self.op, nv.RowCopyOp)
        is_wanted, *rest = terms_of(current().inline(self.op.body, [number.value], self.values))
        rank = len(self.op.source_indices)
        return Row(rest[:rank], is_wanted, *rest[rank:])

    def place(self, row: Term, column: Term) -> list[Term]:
        """The buffer's indices of an element. Its column counts on through the parts."""
        which, (*sides, width) = self.which, self.op.tile
        if self.parts > 1:
            part, column = unflattened(column, [index(self.parts), index(width)])
            which[-1] = part.named("part") if known(which[-1]) == 0 else which[-1] + part
        return [*which, *unflattened(row, [*map(index, sides)]), column]


def with_parts_joined(transfers: Sequence[Transfer]) -> list[Transfer]:
    """Threads copy one wide tile with less code, and in longer runs, than each of its parts."""
    joined: list[Transfer] = []
    for each in transfers:
        if joined and _is_next_part(joined[-1], each.op):
            joined[-1] = replace(joined[-1], parts=joined[-1].parts + 1)
        else:
            joined.append(each)
    return joined


def _is_next_part(so_far: Transfer, op: Copy) -> bool:
    first, indices = so_far.op, IndexAnalysis()

    def moves(before: Sequence[SSAValue], after: Sequence[SSAValue], distance: int) -> bool:
        pairs = zip(before, after, strict=True)
        found = [(indices.of(b) - indices.of(a)).constant for a, b in pairs]
        return found == [0] * (len(found) - 1) + [distance]

    return (
        isinstance(first, nv.TileCopyOp)
        and isinstance(op, nv.TileCopyOp)
        and (first.source, first.target, first.inside) == (op.source, op.target, op.inside)
        and first.tile == op.tile
        and moves(first.target_indices, op.target_indices, so_far.parts)
        and moves(first.source_indices, op.source_indices, so_far.parts * op.tile[-1])
    )

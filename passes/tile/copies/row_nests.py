"""Replaces a loop nest that copies rows, each from its own place or masked, with `nv.row_copy`.

Whatever does not depend on the column goes into the op's region, under the same branches:

    for r, for c:                               nv.row_copy (r):
      v = if r < length and left + c < end:       if r < length and left < end:
        x[table[r], left + c]                       yield true, table[r], left, end
      else 0                                      else
      tile[r, c] = v                                yield false, ...
"""

from collections.abc import Sequence
from functools import reduce
from typing import cast

from xdsl.ir import Block, Operation, OpResult, SSAValue

from .... import dialect as nv
from ....analysis.effects import is_speculatable
from ....analysis.indices.index_analysis import Conjunct, IndexAnalysis, Inequality
from ....analysis.indices.polynomials import Polynomial
from ....dialect.builder import Term, constant, minimum
from ....dialect.builder.control import Terms, branch, current, index, region, unflattened
from ....dialect.builder.op_builder import OpBuilder
from ....dialect.errors import describe
from ....dialect.numerics.dtypes import INDEX
from ....dialect.ops.control.structured import yielded
from ....dialect.traversal import block_of, body_of, is_inside, ops_within
from ....dialect.types.layout import memory_of, sizes_of
from ...rewriting import materialize
from .by_threads import all_of
from .nests import check_loops, fills_for, is_zero, refuse, tile_indices
from .transfers import finds_indices, operands_within

_MASKS = "its nv.if may only mask whole rows, and columns from some point on"


class RowNest:
    """Raises `NoCopy` for any other nest."""

    def __init__(self, nest: nv.ForOp) -> None:
        self.loops, self._indices = [nest], IndexAnalysis()
        while isinstance(inner := _only_other_op(self.loops[-1].body.block), nv.ForOp):
            self.loops.append(inner)
        check_loops(self.loops)
        self._guards: list[nv.IfOp] = []
        self.store = self._find_store(inner)
        self.load = self._find_load(self.store.value)
        in_tile = tile_indices(self.store, self.loops, self._indices)
        by_index = {
            self._indices.of(op.counter) - self._indices.of(op.lower): op for op in self.loops
        }
        *self._row_loops, self.column_loop = (by_index[each] for each in in_tile)
        self._sizes = [size or 0 for size in sizes_of(self.store.memref)[-len(self.loops) :]]
        if not all(self._sizes):
            refuse(f"the sizes of a tile in {describe(self.store.accessed)} must be static")
        self._varying = self._find_varying()
        self._is_clipped = False
        self._check_indices()
        self._values: dict[SSAValue, SSAValue] = {}
        self._column: Term | None = None

    def _find_store(self, op: Operation | None) -> nv.StoreOp:
        if isinstance(op, nv.IfOp) and op.else_region.first_block:
            store, filler = (_only_other_op(each.block) for each in op.regions)
            are_stores = isinstance(store, nv.StoreOp) and isinstance(filler, nv.StoreOp)
            if are_stores and fills_for(cast(nv.StoreOp, store), cast(nv.StoreOp, filler), op):
                self._guards.append(op)
                op = store
        if not isinstance(op, nv.StoreOp):
            refuse("its innermost loop must do one load and one store, and nothing else")
        if memory_of(op.memref) is not nv.Memory.SHARED:
            refuse("its first nest does not store to shared memory")
        if op.lanes or op.is_volatile:
            refuse("it must move plain scalars between global and shared memory")
        return op

    def _find_load(self, value: SSAValue) -> nv.LoadOp:
        while isinstance(op := value.owner, nv.IfOp | nv.LoadOp) and op.parent is self._last_block:
            if isinstance(op, nv.LoadOp):
                if memory_of(op.memref) is not nv.Memory.GLOBAL or op.is_volatile:
                    refuse("it must move plain scalars between global and shared memory")
                return op
            value, other = (yielded(each)[cast(OpResult, value).index] for each in op.regions)
            if not is_zero(other):
                refuse("its nv.if must give the loaded value, and else zero")
            self._guards.append(op)
        refuse("it must store just what it loads")

    @property
    def _last_block(self) -> Block:
        return (self._guards[-1].then_region if self._guards else self.loops[-1].body).block

    def _find_varying(self) -> set[SSAValue]:
        """The values that may differ between the columns of a row."""
        varying = {self.column_loop.counter, self.load.result}
        for op in ops_within(self.column_loop):
            if not varying.isdisjoint(operands_within(op)):
                varying.update(op.results)
        return varying

    def _slope(self, polynomial: Polynomial) -> int | None:
        """By how much it grows from one column to the next, if that is a constant."""
        parts = polynomial.split(self._indices.counter_atom(self.column_loop))
        if parts is None or any(self._indices.atoms[n] in self._varying for n in parts[1].atoms):
            return None
        return parts[0].constant

    def _check_indices(self) -> None:
        nest, indices = self.loops[0], self._indices
        slopes = [self._slope(indices.of(each)) for each in self.load.subscripts]
        which = map(indices.of, self.store.subscripts[: -len(self.loops)])
        if (
            slopes != [0] * (len(slopes) - 1) + [1]
            or not all(indices.is_invariant(each, nest) for each in which)
            or any(is_inside(op.accessed, nest) for op in (self.load, self.store))
        ):
            refuse(
                f"each row of the tile must come from neighbouring elements in one row of "
                f"{describe(self.load.accessed)}"
            )
        if any(is_inside(loop.lower, nest) and indices.of(loop.lower).atoms for loop in self.loops):
            refuse("the bounds of its loops must not be computed in it")
        for conjunct in (each for op in self._guards for each in indices.conjuncts(op.condition)):
            sides = conjunct.inequality[:2] if conjunct.inequality else ()
            if conjunct.value in self._varying and None in map(self._slope, sides):
                refuse(_MASKS)
            if conjunct.margin == indices.of(self.load.subscripts[-1]):
                self._is_clipped = True
            elif conjunct.value in self._varying and not self._ends_row(conjunct):
                refuse(_MASKS)

    def replace_nest(self) -> nv.RowCopyOp:
        nest = self.loops[0]
        with OpBuilder.before(nest).active():
            which = self.store.subscripts[: -len(self.loops)]
            which = [self._at_first_column(self._indices.of(each)).value for each in which]
            # Outside the region, its alignment can be proved, or tested once for all rows.
            column = self._first(self._indices.of(self.load.subscripts[-1]))
            is_shared = self._indices.is_invariant(column, nest)
            self._column = self._at_first_column(column) if is_shared else None
            body = region([INDEX.type], lambda row: self._write_region(row[0].named("tile_row")))
            copy = nv.RowCopyOp(
                self.load.accessed, self.store.accessed, which, body, not self._is_clipped
            )
        block_of(nest).erase_op(nest)
        return copy

    def _at_first_column(self, polynomial: Polynomial) -> Term:
        return Term(materialize(self._first(polynomial), self._indices, current(), self._values))

    def _first(self, polynomial: Polynomial) -> Polynomial:
        parts = polynomial.split(self._indices.counter_atom(self.column_loop))
        assert parts is not None
        return parts[0] * self._indices.of(self.column_loop.lower) + parts[1]

    def _write_region(self, row: Term) -> Terms:
        offsets = unflattened(row, [*map(index, self._sizes[:-1])])
        for loop, offset in zip(self._row_loops, offsets, strict=True):
            first = self._at_first_column(self._indices.of(loop.lower))
            self._values[loop.counter] = (first + offset).value
        for loop in self.loops:
            self._copy_row_ops(loop.body.block)
        return self._under(self._guards, [])

    def _copy_row_ops(self, block: Block) -> None:
        for op in filter(finds_indices, body_of(block)):
            if self._varying.isdisjoint((*op.results, *operands_within(op))):
                current().clone(op, self._values)

    def _under(self, guards: Sequence[nv.IfOp], ends: Sequence[Inequality]) -> Terms:
        """What the region yields. `ends` are the tests that stop a row, in the guards so far."""
        if not guards:
            start = [self._at_first_column(self._indices.of(n)) for n in self.load.subscripts]
            start[-1] = start[-1] if self._column is None else self._column
            limits = [self._limit(end, start[-1]) for end in ends]
            return [constant(True), *start, *([reduce(minimum, limits)] if limits else [])]
        guard, inner = guards[0], list[Term]()
        conjuncts = self._indices.conjuncts(guard.condition)
        own_ends = [c.inequality for c in conjuncts if c.inequality and self._ends_row(c)]

        def then() -> Terms:
            self._copy_row_ops(guard.then_region.block)
            inner.extend(self._under(guards[1:], [*ends, *own_ends]))
            return inner

        def otherwise() -> Terms:
            return [constant(False), *(index(0) for _ in inner[1:])]

        others = (op for op in ops_within(guard) if op not in (*guards, self.load))
        if all(is_speculatable(op) or not op.results for op in others):
            tests = [self._holds_anywhere(c) for c in conjuncts if not self._ends_row(c)]
            is_wanted, *rest = then()
            return [all_of([*tests, is_wanted]).named("is_wanted"), *rest]
        tests = [*map(self._holds_anywhere, conjuncts)]
        results = branch(all_of(tests).named("has_row"), then, otherwise)
        # What is known outside the branch stays out of it, where analyses can see it.
        op = cast(Operation, results[0].value.owner)
        return [
            result.named("source" if n else "is_wanted") if is_inside(term.value, op) else term
            for n, (result, term) in enumerate(zip(results, inner, strict=True))
        ]

    def _ends_row(self, conjunct: Conjunct) -> bool:
        return conjunct.margin is not None and self._slope(conjunct.margin) == -1

    def _limit(self, end: Inequality, first_column: Term) -> Term:
        if end.least and end.small == self._indices.of(self.load.subscripts[-1]):
            return self._at_first_column(end.large)
        # Past the tile's width it would make no difference, and could overflow.
        room = minimum(self._at_first_column(end.margin), self._sizes[-1] - 1)
        return (first_column + room + 1).named("limit")

    def _holds_anywhere(self, conjunct: Conjunct) -> Term:
        """In the row."""
        if conjunct.value not in self._varying:
            return Term(self._values.get(conjunct.value, conjunct.value))
        assert conjunct.inequality is not None
        if not self._ends_row(conjunct):
            return self._at_first_column(conjunct.inequality.margin) > -self._sizes[-1]
        large, small = map(self._at_first_column, conjunct.inequality[:2])
        return large > small if conjunct.inequality.least else large >= small


def _only_other_op(block: Block) -> Operation | None:
    """The one op that does more than compute and load global scalars."""
    ops = [op for op in body_of(block) if not finds_indices(op)]
    return ops[0] if len(ops) == 1 else None

"""Writes a nest as its plan says: loops over blocks, and in them the nest's ops on tiles."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import NamedTuple, TypeAlias

from xdsl.dialects.builtin import i1
from xdsl.ir import Operation, SSAValue

from .... import dialect as nv
from ....analysis.indices.formulas import Formulas
from ....analysis.indices.index_analysis import IndexAnalysis
from ....dialect.builder.op_builder import OpBuilder
from ....dialect.ops.constant import constant_of
from ....dialect.traversal import block_of
from ...rewriting import add_result, add_workspace
from .masked import MaskedRaiser, Sides, shape_of
from .nests import Nest, Step, guards_of
from .plans import BLOCKS_WANTED, Kind, Plan, bits_of, power_of_two
from .reducers import Partial, Reducer
from .values import Side

_BLOCK_AXES = ("BIDx", "BIDy", "BIDz")
_LEAST_TILES, _PARTIALS_AT_ONCE = 4, 32
"""The fewest tiles that pay for a block's partial result; and how many of those a tile takes."""
_ZERO_FROM_ZEROS = (nv.CastOp, nv.AddOp, nv.SubOp, nv.MulOp, nv.NegOp, nv.AbsOp)

TileBody: TypeAlias = Callable[[SSAValue], list[Partial]]
"""Takes where a tile starts, and gives each reduction's shares."""


class _Split(NamedTuple):
    """How blocks share the inner loops."""

    chunk: SSAValue
    parts: SSAValue
    rows: SSAValue
    buffers: dict[Operation, list[SSAValue]]
    """For each step, the workspaces of its partial results."""


def emit_nest(nest: Nest, plan: Plan, kernel: nv.KernelOp) -> None:
    top = nest.outer[0]
    if plan.phases is None:
        _Launch(nest, plan, None, nest.inner, [], is_last=True).emit()
    else:
        split, done = _split(nest, plan, kernel), list[nv.ForOp]()
        for loops in plan.phases.loops:
            if done:
                OpBuilder.before(top).insert(nv.SegmenterSetOp())
            _Launch(nest, plan, split, loops, done, is_last=not loops).emit()
            done = done + loops
    block_of(top).erase_op(top)


def _split(nest: Nest, plan: Plan, kernel: nv.KernelOp) -> _Split:
    here, length = OpBuilder.before(nest.outer[0]), nest.inner[0].upper
    chunk = here.constant(side := plan.sides[nest.inner[0]])
    if not plan.is_resident:
        tiles = (here.apply(nv.CeilDivOp, a.upper, plan.sides.get(a, 1)) for a in nest.outer)
        blocks = reduce(partial(here.apply, nv.MulOp), tiles)
        wanted = here.apply(nv.CeilDivOp, here.constant(BLOCKS_WANTED), blocks)
        wanted = here.constant(plan.split) if plan.split else wanted
        each = here.apply(nv.CeilDivOp, here.apply(nv.CeilDivOp, length, side), wanted)
        # A row's partial result is one number, but a tile of columns has one for each.
        least = _LEAST_TILES if plan.kind is Kind.COLUMNS and not plan.split else 1
        chunk = here.apply(nv.MulOp, here.apply(nv.MaxOp, each, least), side, "chunk")
    parts = here.apply(nv.CeilDivOp, length, chunk, "parts")
    rows = reduce(partial(here.apply, nv.MulOp), (loop.upper for loop in nest.outer))
    size = Formulas((), only_indices=True).formula(here.apply(nv.MulOp, rows, parts))
    assert size is not None
    buffers: dict[Operation, list[SSAValue]] = {}
    for step in (step for steps in nest.steps.values() for step in steps):
        may_be_empty = isinstance(step.op, nv.CombineOp) and bool(guards_of(step.op))
        types = [*(share.type for share in step.shares), *[i1] * may_be_empty]
        buffers[step.op] = [
            add_workspace(kernel, type, f"partials{len(kernel.args)}", size) for type in types
        ]
    return _Split(chunk, parts, rows, buffers)


class _Launch:
    def __init__(
        self,
        nest: Nest,
        plan: Plan,
        split: _Split | None,
        loops: Sequence[nv.ForOp],
        done: Sequence[nv.ForOp],
        is_last: bool,
    ) -> None:
        """It executes `loops`. Earlier launches left partial results for those in `done`."""
        self._nest, self._plan, self._split = nest, plan, split
        self._loops, self._done, self._is_last = loops, done, is_last
        self._raiser = MaskedRaiser(nest, [*plan.sides, *nest.inner])
        self._rescaled = plan.phases.rescaled if plan.phases else {}
        self._starts: dict[nv.ForOp, SSAValue] = {}
        self._axis = [*plan.sides].index(nest.inner[0]) if nest.inner else 0
        """Of the inner loops, in a tile."""

    def emit(self) -> None:
        nest, raiser = self._nest, self._raiser
        self._open_blocks()
        unknown = {result for loop in nest.inner for result in loop.results}
        for op in (op for op in nest.ops if nest.inner_loop_of(op) in (None, op)):
            if isinstance(op, nv.ForOp):
                if op in self._done:
                    self._gather(op)
                elif op in self._loops:
                    self._run(op)
                if op in self._done or self._split is None:
                    unknown -= {*op.results}
            elif all(unknown.isdisjoint(nest.uses.get(value, ())) for value in op.results):
                if self._is_last or not isinstance(op, nv.StoreOp):
                    self._execute(op, self._sides())
                # Raised here, it stays outside the loops that follow.
                for result in op.results:
                    raiser.raised(result, self._sides())

    def _execute(self, op: Operation, sides: Sides) -> None:
        """What touches memory keeps its place. The rest is raised when it is needed."""
        if isinstance(op, nv.StoreOp):
            self._raiser.masked_store(op, sides)
        elif isinstance(op, nv.AssertOp):
            self._raiser.check(op, sides)
        elif isinstance(op, nv.LoadOp):
            self._raiser.raised(op.result, sides)

    # Blocks

    def _open_blocks(self) -> None:
        """Neighbouring blocks take neighbouring tiles."""
        nest, plan, raiser = self._nest, self._plan, self._raiser
        here, minor = raiser.here, [*plan.sides][-1]
        order: list[nv.ForOp] = sorted(nest.outer, key=lambda a: (a is minor, a in plan.sides))
        if self._split and self._loops:
            order.insert(len(order) - (minor in order), nest.inner[0])
        self._part = zero = here.constant(0)
        counts: dict[nv.ForOp, SSAValue] = {}
        for loop in order:
            side = plan.sides.get(loop, 1)
            if self._split and loop in nest.inner:
                counts[loop] = self._split.parts
            elif plan.counts[loop].high > side:
                counts[loop] = here.apply(nv.CeilDivOp, loop.upper, side, "tiles")
        numbers = self._block_numbers(counts)
        for loop in order:
            number, side = numbers.get(loop, zero), plan.sides.get(loop)
            if loop in nest.inner:
                self._part = number
            elif side is None:
                raiser.given[loop.counter] = number
            else:
                name = "left" if loop is minor else "top"
                self._starts[loop] = raiser.here.apply(nv.MulOp, number, side, name)

    def _block_numbers(self, counts: dict[nv.ForOp, SSAValue]) -> dict[nv.ForOp, SSAValue]:
        """Loops past a grid's three axes share its last."""
        raiser, loops = self._raiser, [*counts]
        groups = [group for group in (loops[:-2], loops[-2:-1], loops[-1:]) if group]
        numbers: dict[nv.ForOp, SSAValue] = {}
        totals = [reduce(partial(raiser.here.apply, nv.MulOp), map(counts.get, g)) for g in groups]  # pyright: ignore
        for group, total, axis in zip(
            groups, totals, _BLOCK_AXES[: len(groups)][::-1], strict=True
        ):
            here = raiser.here
            made = here.insert(nv.ForOp(here.constant(0), total, here.constant(1), (), None, axis))
            raiser.here, number = here.inside(made.body.block), made.counter
            number.name_hint = group[0].counter.name_hint if len(group) == 1 else None
            for loop in reversed(group[1:]):
                numbers[loop] = raiser.here.apply(nv.ModOp, number, counts[loop])
                number = raiser.here.apply(nv.DivOp, number, counts[loop])
            numbers[group[0]] = number
        return numbers

    def _sides(self, loop: nv.ForOp | None = None, start: SSAValue | None = None) -> Sides:
        return tuple(
            Side(axis, self._starts[axis], side)
            if axis in self._starts
            else Side(loop or axis, start or self._part, side)
            for axis, side in self._plan.sides.items()
        )

    def _shape(self, length: int) -> tuple[int, ...]:
        """With that length along the inner loops."""
        sides = enumerate(self._plan.sides.values())
        return tuple(length if axis == self._axis else side for axis, side in sides)

    # Inner loops

    def _reducers(self, loop: nv.ForOp) -> list[Reducer]:
        raiser, sides = self._raiser, self._sides()
        return [
            Reducer(step, raiser, [raiser.raised(value, sides) for value in step.initial])
            for step in self._nest.steps[loop]
        ]

    def _run(self, loop: nv.ForOp) -> None:
        raiser, split, side = self._raiser, self._split, self._plan.sides[self._nest.inner[0]]
        here, reducers = raiser.here, self._reducers(loop)
        lower, upper = here.constant(0), loop.upper
        if split:
            lower = here.apply(nv.MulOp, self._part, split.chunk, "begin")
            upper = here.apply(nv.MinOp, here.apply(nv.AddOp, lower, split.chunk), upper, "end")

        def tile(start: SSAValue) -> list[Partial]:
            sides = self._sides(loop, start)
            for op in (op for op in self._nest.ops if loop.is_ancestor(op)):
                self._execute(op, sides)
            return [self._shares(reducer, sides) for reducer in reducers]

        if self._plan.is_resident:
            shares = tile(lower)
            is_whole = split and raiser.here.apply(
                nv.LeOp, raiser.here.apply(nv.AddOp, lower, side), loop.upper
            )
            totals = [self._reduced(*pair, is_whole) for pair in zip(reducers, shares, strict=True)]
        else:
            shares = self._stream(reducers, lower, upper, side, self._lanes(loop), tile)
            totals = [self._reduced(*pair) for pair in zip(reducers, shares, strict=True)]
        for reducer, total in zip(reducers, totals, strict=True):
            if split:
                self._leave(reducer, total, split)
            else:
                self._keep(reducer.step, reducer.finish(total))

    def _lanes(self, loop: nv.ForOp) -> int:
        """How many of a thread's neighbours in a row are all inside the loop or all outside."""
        if self._plan.kind is not Kind.ROWS or any(
            guards_of(step.op) for step in self._nest.steps[loop]
        ):
            return 1
        widest = max(map(bits_of, self._nest.large_accesses))
        lanes = min(power_of_two(128 // widest), self._plan.sides[self._nest.inner[0]] // 2)
        while IndexAnalysis().divisor(loop.upper) % lanes:
            lanes //= 2
        return lanes

    def _shares(self, reducer: Reducer, sides: Sides) -> Partial:
        """A vector is reduced before it is masked, which saves a select for each lane."""
        raiser, step, side = self._raiser, reducer.step, sides[self._axis]
        values: Partial = [raiser.whole(share, *sides) for share in step.shares]
        tests = [] if self._pads_with_identity(step) else raiser.in_range(side, sides)
        if (lanes := self._lanes(step.loop)) == 1 or (self._plan.is_resident and not tests):
            return reducer.of(values, raiser.all([*tests, *raiser.taken(step.op, sides)]))
        here, shape = raiser.here, self._shape(side.length // lanes)
        vectors = [here.value(nv.ReshapeOp(value, (*shape, lanes))) for value in values]
        values = [here.value(nv.ReshapeOp(v, shape)) for v in reducer.reduce(vectors, len(shape))]
        steps = raiser.apply(
            nv.MulOp, here.value(nv.IotaOp(shape, self._axis)), here.constant(lanes)
        )
        inside = raiser.apply(nv.LtOp, raiser.apply(nv.AddOp, side.start, steps), step.loop.upper)
        return reducer.of(values, inside if tests else None)

    def _pads_with_identity(self, step: Step) -> bool:
        """Whether a sum's shares are zero past the loop's end, as masked loads are."""
        first = constant_of(step.initial[0])
        # Added to -0, padding would change the sign of a sum of negative zeros.
        if not isinstance(step.op, nv.AddOp) or first is None or any(first.codes):
            return False
        pending = dict.fromkeys(step.shares)
        queue = [*pending]
        for value in queue:
            op = value.owner
            if isinstance(op, nv.LoadOp):
                if step.loop.counter not in self._nest.uses[value]:
                    return False
            elif not isinstance(op, _ZERO_FROM_ZEROS):
                return False
            else:
                queue += (each for each in op.operands if each not in pending)
                pending |= dict.fromkeys(op.operands)
        # A format such as e8m0 has no zero.
        return all(nv.dtype_of(value.type).kind is not nv.Kind.STORAGE for value in queue)  # pyright: ignore

    def _stream(
        self,
        reducers: Sequence[Reducer],
        lower: SSAValue,
        upper: SSAValue,
        side: int,
        lanes: int,
        tile: TileBody,
    ) -> list[Partial]:
        """Each thread accumulates its own elements, so that threads meet only after the loop."""
        raiser, here, shape = self._raiser, self._raiser.here, self._shape(side // lanes)
        empty = [reducer.spread(reducer.nothing(), shape) for reducer in reducers]
        initial = [value for each in empty for value in each]
        loop = here.insert(nv.ForOp(lower, upper, here.constant(side), initial))
        loop.unroll_count, loop.counter.name_hint = 1, "start"
        raiser.here, made = here.inside(loop.body.block), dict(raiser.made)
        carried, joined = iter(loop.body.block.args[1:]), list[SSAValue]()
        for reducer, each, shares in zip(reducers, empty, tile(loop.counter), strict=True):
            joined += reducer.spread(reducer.join([next(carried) for _ in each], shares), shape)
        raiser.here.yield_(joined)
        raiser.here, raiser.made, results = here, made, iter(loop.results)
        return [[next(results) for _ in each] for each in empty]

    def _reduced(
        self, reducer: Reducer, shares: Partial, is_whole: SSAValue | None = None
    ) -> Partial:
        """`is_whole` says that no share is missing, so that the flags can be skipped."""
        raiser, here, count = self._raiser, self._raiser.here, len(reducer.step.slots)
        may_be_empty = bool(guards_of(reducer.step.op))
        if is_whole is None or may_be_empty or not reducer.is_flagged(shares):
            total = reducer.reduce(shares, self._axis)
        else:
            branch = here.insert(nv.IfOp(is_whole, [], []))
            for region, values in zip(branch.regions, (shares[:count], shares), strict=True):
                raiser.here = here.inside(region.block)
                raiser.here.yield_(total := reducer.reduce(values, self._axis)[:count])
            raiser.here, total = here, [add_result(branch, value.type) for value in total]  # pyright: ignore
        total = total if may_be_empty else total[:count]
        return [here.value(nv.ItemOp(v)) for v in total] if len(self._plan.sides) == 1 else total

    def _keep(self, step: Step, values: Partial) -> None:
        shape = self._shape(1) if len(self._plan.sides) > 1 else ()
        for result, value in zip(step.results, values, strict=True):
            value = self._raiser.spread(value, shape) if shape else value
            value.name_hint = result.name_hint
            self._raiser.keep(result, self._sides(), value)

    # Partial results

    def _slot(
        self, part: SSAValue, tests: Sequence[SSAValue], split: _Split
    ) -> tuple[list[SSAValue], SSAValue | None]:
        """The index of a partial result in its workspace, and the mask."""
        raiser, sides = self._raiser, self._sides()
        add, multiply = partial(raiser.apply, nv.AddOp), partial(raiser.apply, nv.MulOp)
        first, *others = sorted(self._nest.outer, key=lambda loop: loop in self._plan.sides)
        row = raiser.raised(first.counter, sides)
        for loop in others:
            row = add(multiply(row, loop.upper), raiser.raised(loop.counter, sides))
        if self._plan.kind is Kind.COLUMNS:
            index = add(multiply(part, split.rows), row)
        else:
            index = add(multiply(row, split.parts), part)
        rows = [side for side in sides if side.loop in self._starts]
        mask = raiser.all([*tests, *(t for side in rows for t in raiser.in_range(side, sides))])
        return [index], mask and raiser.spread(mask, shape_of(index))

    def _leave(self, reducer: Reducer, total: Partial, split: _Split) -> None:
        raiser, step = self._raiser, reducer.step
        if any(top.op is step.op for top in self._rescaled.values()):
            # Against a maximum of minus infinity, exp would give NaN rather than zero.
            lowest, zero = (
                raiser.here.constant(n, step.shares[0].type) for n in (-float("inf"), 0)
            )
            self._keep(
                step, [raiser.where(raiser.apply(nv.EqOp, total[0], lowest), zero, total[0])]
            )
        indices, mask = self._slot(self._part, [], split)
        for value, buffer in zip(total, split.buffers[step.op], strict=True):
            raiser.write(value, buffer, indices, mask, step.op)

    def _gather(self, loop: nv.ForOp) -> None:
        """Reduces the partial results that an earlier launch left."""
        raiser, split, reducers = self._raiser, self._split, self._reducers(loop)
        assert split is not None
        sides = self._sides()

        def tile(start: SSAValue) -> list[Partial]:
            part = raiser.here.value(nv.IotaOp(self._shape(side), self._axis))
            part = raiser.apply(nv.AddOp, start, part)
            exists = raiser.apply(nv.LtOp, part, split.parts)
            at = self._slot(part, [exists], split)
            found: list[Partial] = []
            for reducer in reducers:
                step = reducer.step
                values = [raiser.read(each, *at, step.op) for each in split.buffers[step.op]]
                if top := self._rescaled.get(step.op):
                    own = raiser.read(split.buffers[top.op][0], *at, step.op)
                    gap = raiser.apply(nv.SubOp, own, raiser.raised(top.results[0], sides))
                    power = step.shares[0].owner
                    assert isinstance(power, Operation)
                    values = [raiser.apply(nv.MulOp, values[0], raiser.like(power, [gap]))]
                found.append(reducer.of(values, exists))
            return found

        # A launch with no other work has the whole block for this.
        is_alone = not self._loops and len(sides) == 1
        side = _PARTIALS_AT_ONCE * (self._plan.warps if is_alone else 1)
        shares = self._stream(reducers, raiser.here.constant(0), split.parts, side, 1, tile)
        for reducer, each in zip(reducers, shares, strict=True):
            self._keep(reducer.step, reducer.finish(self._reduced(reducer, each)))

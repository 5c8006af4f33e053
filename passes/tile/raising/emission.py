"""Writes a nest as its plan says: loops over blocks, and in them the nest's ops on tiles."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from xdsl.ir import Operation, SSAValue

from .... import dialect as nv
from ....analysis.indices.index_analysis import IndexAnalysis
from ....dialect.arch import WARP_SIZE
from ....dialect.builder.op_builder import OpBuilder
from ....dialect.numerics.dtypes import INDEX, lane_dtype
from ....dialect.ops.constant import constant_integer, constant_of
from ....dialect.traversal import block_of
from ....dialect.types.linear_layout import log2
from .blocks import loops_over_blocks
from .masked import MaskedRaiser, Sides, shape_of
from .nests import Nest, Step, guards_of
from .plans import VECTOR_BITS, Kind, Plan, bits_of, power_of_two
from .reducers import Partial, Reducer, accumulate
from .splits import Split, may_be_empty, parts_of, split_of
from .stencils import PLANES, emit_stencil
from .values import Side

_ZERO_FROM_ZEROS = (nv.CastOp, nv.AddOp, nv.SubOp, nv.MulOp, nv.NegOp, nv.AbsOp)


def emit_nest(nest: Nest, plan: Plan, kernel: nv.KernelOp) -> None:
    top = nest.outer[0]
    if plan.phases is None:
        Launch(nest, plan, None, nest.inner, [], is_last=True).emit()
    else:
        split, done = split_of(nest, plan, kernel, parts_of(nest, plan)), list[nv.ForOp]()
        for loops in plan.phases.loops:
            if done:
                OpBuilder.before(top).insert(nv.SegmenterSetOp())
            Launch(nest, for_phase(plan, loops), split, loops, done, is_last=not loops).emit()
            done = done + loops
    block_of(top).erase_op(top)


def for_phase(plan: Plan, loops: Sequence[nv.ForOp]) -> Plan:
    if not loops and plan.kind is Kind.COLUMNS:
        # Partial results are few, so narrow tiles spread them over more blocks.
        inner, columns = plan.sides
        return replace(plan, sides={inner: 2, columns: min(plan.sides[columns], WARP_SIZE)})
    # Every block reduces the partial results again, which several tiles of a map then share.
    is_map = len(loops) == 1 and not loops[0].results
    return replace(plan, is_resident=False) if is_map and not plan.anchor else plan


class Launch:
    def __init__(
        self,
        nest: Nest,
        plan: Plan,
        split: Split | None,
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
        self._parts: SSAValue | None = None
        """How many blocks share the inner loops."""
        self._part = self._begin = self._raiser.here.constant(0)
        """Which of them this is, and where its first tile starts."""
        self._axis = [*plan.sides].index(nest.inner[0]) if nest.inner else 0
        """Of the inner loops, in a tile."""

    def emit(self) -> None:
        nest, plan, raiser = self._nest, self._plan, self._raiser
        self._parts = parts_of(nest, plan) if self._split and self._loops else None
        self._open_blocks()
        steps = (step for loop in self._loops for step in nest.steps[loop])
        has_flags = any(isinstance(step.op, nv.CombineOp) for step in steps)
        if plan.stencil:
            return emit_stencil(plan.stencil, raiser, self._sides(), self._body)
        if not self._loops:
            return self._body()
        here, size, length = raiser.here, plan.sides[nest.inner[0]], nest.inner[0].upper
        self._begin = here.apply(nv.MulOp, self._part, size, "begin")
        if plan.anchor:
            raiser.is_shifted = True
            self._begin = here.apply(nv.SubOp, self._begin, self._shift(plan.anchor), "begin")
        elif not (has_flags and plan.is_resident and (self._parts or not constant_integer(length))):
            return self._body()
        # Without masks, loads are vectors and a combiner needs no flags.
        end = here.apply(nv.AddOp, self._begin, size)
        tests = here.apply(nv.GeOp, self._begin, 0), here.apply(nv.LeOp, end, length)
        for _ in raiser.either_way(tests, nest.inner):
            self._body()
        return None

    def emit_row(self, here: OpBuilder, top: SSAValue) -> None:
        """The tile from that row on, in a loop of the caller's."""
        (rows,), self._raiser.here = self._nest.outer, here
        self._begin = self._part = here.constant(0)
        if rows in self._plan.sides:
            self._starts[rows] = top
        else:
            self._raiser.given[rows.counter] = top
        self._body()

    def _shift(self, load: nv.LoadOp) -> SSAValue:
        """By how many elements its row starts past a multiple of 16 bytes."""
        here, bits = self._raiser.here, bits_of(load)
        row = [self._raiser.raised(index, ()) for index in load.subscripts[:-1]]
        address = here.value(nv.BitAddressOp(load.buffer, [*row, here.constant(0)]))
        elements = here.apply(nv.RShiftOp, address, log2(bits))
        past = here.apply(nv.BitwiseAndOp, elements, VECTOR_BITS // bits - 1)
        return here.value(nv.CastOp(past, INDEX.type), "shift")

    def _body(self) -> None:
        nest, raiser = self._nest, self._raiser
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
        if self._parts:
            order.insert(len(order) - (minor in order), nest.inner[0])
        zero = here.constant(0)
        counts: dict[nv.ForOp, SSAValue] = {}
        for loop in order:
            side = (
                PLANES if plan.stencil and loop is plan.stencil.march else plan.sides.get(loop, 1)
            )
            if self._parts and loop in nest.inner:
                counts[loop] = self._parts
            elif plan.counts[loop].high > side:
                counts[loop] = here.apply(nv.CeilDivOp, loop.upper, side, "tiles")
        raiser.here, numbers = loops_over_blocks(here, counts)
        for loop in order:
            number, side = numbers.get(loop, zero), plan.sides.get(loop)
            if loop in nest.inner:
                self._part = number
            elif side is None:
                raiser.given[loop.counter] = number
            else:
                name = "left" if loop is minor else "top"
                self._starts[loop] = raiser.here.apply(nv.MulOp, number, side, name)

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
        step = here.apply(nv.MulOp, self._parts or here.constant(1), side, "stride")

        def tile(start: SSAValue) -> list[Partial]:
            sides = self._sides(loop, start)
            for op in (op for op in self._nest.ops if loop.is_ancestor(op)):
                self._execute(op, sides)
            return [self._shares(reducer, sides) for reducer in reducers]

        if self._plan.is_resident:
            shares = tile(self._begin)
        else:
            bounds = self._begin, loop.upper, step
            shares = accumulate(
                raiser, reducers, bounds, self._shape(side // self._lanes(loop)), tile
            )
        totals = [self._reduced(*pair) for pair in zip(reducers, shares, strict=True)]
        for reducer, total in zip(reducers, totals, strict=True):
            if split:
                self._leave(reducer, total, split)
            else:
                self._keep(reducer.step, reducer.finish(total))

    def _lanes(self, loop: nv.ForOp) -> int:
        """How many of a thread's neighbours in a row are all inside the loop or all outside."""
        if (
            self._plan.kind is not Kind.ROWS
            or self._plan.anchor
            or any(guards_of(step.op) for step in self._nest.steps[loop])
        ):
            return 1
        widest = max(map(bits_of, self._nest.large_accesses))
        lanes = min(power_of_two(VECTOR_BITS // widest), self._plan.sides[self._nest.inner[0]] // 2)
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
                if (
                    step.loop.counter not in self._nest.uses.get(value, ())
                    or op.buffer in self._nest.written
                ):
                    return False
            elif not isinstance(op, _ZERO_FROM_ZEROS):
                return False
            else:
                queue += (each for each in op.operands if each not in pending)
                pending |= dict.fromkeys(op.operands)
        # A format such as e8m0 has no zero.
        return all(lane_dtype(value.type).kind is not nv.Kind.STORAGE for value in queue)

    def _reduced(self, reducer: Reducer, shares: Partial) -> Partial:
        total = reducer.reduce(shares, self._axis)
        if len(self._plan.sides) == 1:
            total = [self._raiser.here.value(nv.ItemOp(value)) for value in total]
        is_open = may_be_empty(reducer.step, self._plan)
        return reducer.flagged(total) if is_open else total[: len(reducer.step.slots)]

    def _keep(self, step: Step, values: Partial) -> None:
        shape = self._shape(1) if len(self._plan.sides) > 1 else ()
        for result, value in zip(step.results, values, strict=True):
            value = self._raiser.spread(value, shape) if shape else value
            value.name_hint = result.name_hint
            self._raiser.keep(result, self._sides(), value)

    # Partial results

    def _slot(
        self, part: SSAValue, tests: Sequence[SSAValue], split: Split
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

    def _leave(self, reducer: Reducer, total: Partial, split: Split) -> None:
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

        # One for each thread, so that no warp reads what another does.
        side = WARP_SIZE * (self._plan.warps if len(sides) == 1 else 1)
        bounds = raiser.here.constant(0), split.parts, raiser.here.constant(side)
        shares = accumulate(raiser, reducers, bounds, self._shape(side), tile)
        for reducer, each in zip(reducers, shares, strict=True):
            self._keep(reducer.step, reducer.finish(self._reduced(reducer, each)))

"""Turns a nest of three Mma loops into `nv.mma` on fragments that each lane gathers for itself."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NoReturn

from xdsl.ir import Operation, SSAValue

from ... import dialect as nv
from ...analysis.aliasing import may_alias, memory_at
from ...analysis.axes import Axes
from ...analysis.effects import changed_scopes, effects_within, may_abort
from ...analysis.indices.index_analysis import IndexAnalysis
from ...dialect import ParallelType
from ...dialect.arch import WARP_SIZE
from ...dialect.builder import Term, vector
from ...dialect.builder.control import Terms, current, index, loop, moved, unflattened
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.builder.terms import checked
from ...dialect.errors import describe, either
from ...dialect.numerics.cast_rules import is_lossless
from ...dialect.numerics.dtypes import lane_dtype
from ...dialect.ops.control.structured import loops_in, yielded
from ...dialect.ops.mma import MMA_OPERANDS, mma_family
from ...dialect.traversal import ancestors, backward_slice, block_of, body_of, ops_within
from ...dialect.types.axes import TIDS
from .copies.thread_ids import LinearThreadId

_ROWS, _COLUMNS = 16, 8


def expand_mma_loops(kernel: nv.KernelOp, arch: nv.Arch) -> None:
    nests = [op for op in loops_in(kernel) if _is_mma(op) and not any(map(_is_mma, ancestors(op)))]
    is_per_warp = bool(nests) and Axes.of_launch(kernel).explicit.has_tid()
    for nest in nests:
        matmul = _Matmul(nest, arch)
        with OpBuilder.before(nest).active():
            matmul.by_this_warp(LinearThreadId(kernel)) if is_per_warp else matmul.by_all_warps()
        block_of(nest).erase_op(nest)


def _is_mma(op: Operation) -> bool:
    return isinstance(op, nv.ForOp) and op.binding is ParallelType.Mma


def _writes(op: Operation) -> bool:
    return may_abort(op) or any(map(changed_scopes, (op, *ops_within(op))))


def _accesses(ops: Sequence[Operation]) -> list[tuple[SSAValue | None, bool]]:
    return [(effect.root, effect.writes) for op in ops for _, effect in effects_within(op)]


class _Matmul:
    def __init__(self, nest: nv.ForOp, arch: nv.Arch) -> None:
        self._nest = nest
        loops = [op for op in (nest, *loops_in(nest)) if _is_mma(op)]
        is_nested = all(b.parent_op() is a for a, b in pairwise(loops))
        if [len(each.results) for each in loops] != [0, 0, 1] or not is_nested:
            self._refuse("be three loops, over M, N and K, the last carrying the accumulator")
        if any(
            isinstance(op, nv.ForOp) and op.binding in tuple(TIDS)
            for op in (*ancestors(nest), *loops_in(nest))
        ):
            self._refuse("be neither inside nor around a loop that is bound to threads")
        self._loops, k_loop = loops, loops[2]
        self._ops = [op for each in loops for op in body_of(each.body.block) if op not in loops]
        around = body_of(loops[1].body.block)
        self._epilogue = around[around.index(k_loop) + 1 :]
        if any(_writes(op) for op in self._ops if op not in self._epilogue):
            self._refuse("write only after its innermost loop, in the loop around that")
        self._check_repeated_ops()
        self._a, self._b = self._operands()
        family, acc_type = mma_family(self._a.type, self._b.type), k_loop.results[0].type
        if family is None:
            self._refuse(f"multiply {MMA_OPERANDS}, not {self._a.type} by {self._b.type}")
        if nv.dtype_of(acc_type) not in family.accumulators:
            self._refuse(
                f"accumulate {self._a.type} in {either(family.accumulators)}, not in {acc_type}"
            )
        self._sizes = rows, columns, k_size = [
            IndexAnalysis().trip_count(each) or 0 for each in loops
        ]
        fitting = {k: needs for k, needs in family.k_sizes.items() if k_size % k == 0}
        at_hand = (k for k, needs in fitting.items() if arch.supports(nv.Arch.named(needs)))
        self._k_step = max(at_hand, default=min(fitting, default=0))
        if rows % _ROWS or columns % _COLUMNS or not (rows and columns and k_size and self._k_step):
            self._refuse(
                f"have constant trip counts, in multiples of {_ROWS}, {_COLUMNS} and "
                f"{min(family.k_sizes)}"
            )

    def _refuse(self, what: str) -> NoReturn:
        self._nest.fail(f"a nest that is bound to Mma must {what}")

    @property
    def _written(self) -> list[SSAValue | None]:
        return [root for root, writes in _accesses(self._epilogue) if writes]

    def _check_repeated_ops(self) -> None:
        """Each lane repeats the bounds and the loads for every element that it holds."""
        bounds = [bound for each in self._loops for bound in each.operands[:3]]
        if any(self._uses(bound, each.counter) for bound in bounds for each in self._loops):
            self._refuse("have bounds that do not depend on each other's counters")
        for_a_row = [op for op in body_of(self._nest.body.block) if op not in self._loops]
        for root, _ in _accesses(for_a_row):
            if any(may_alias(root, written) for written in self._written):
                name = describe(root) if root else "a buffer"
                self._refuse(f"not read {name} once for a row, since it may also write it")

    def _uses(self, value: SSAValue, source: SSAValue) -> bool:
        inputs = (
            v
            for op in backward_slice([value], self._ops)
            for each in op.walk()
            for v in each.operands
        )
        return value is source or source in inputs

    def _operands(self) -> tuple[SSAValue, SSAValue]:
        rows, columns, k_loop = self._loops
        acc, (step,) = k_loop.body.block.args[1], yielded(k_loop.body)
        added = step.owner.operands if isinstance(step.owner, nv.AddOp) else ()
        addends = [value.owner for value in added if value is not acc]
        if len(addends) != 1 or not isinstance(addends[0], nv.MulOp) or len(added) != 2:
            self._refuse("add one nv.mul to its accumulator in each iteration")
        operands: list[SSAValue] = []
        for operand in addends[0].operands:
            while isinstance(cast := operand.owner, nv.CastOp) and is_lossless(
                lane_dtype(cast.input.type), lane_dtype(operand.type)
            ):
                operand = cast.input
                if mma_family(operand.type, operand.type):
                    break
            operands.append(operand)
        for a, b in (operands, operands[::-1]):
            crossed = (a, columns.counter), (b, rows.counter), (a, acc), (b, acc)
            if not any(self._uses(*pair) for pair in crossed):
                return a, b
        self._refuse("have one operand that ignores the column, and one that ignores the row")

    @property
    def _grid(self) -> list[int]:
        """The number of 16 x 8 tiles along M and along N."""
        return [self._sizes[0] // _ROWS, self._sizes[1] // _COLUMNS]

    def by_this_warp(self, thread: LinearThreadId) -> None:
        if any(memory_at(root) is nv.Memory.REGISTER for root in self._written):
            self._refuse("not write to registers, since only one lane has each result; use nv.mma")
        lane, count = thread.number & WARP_SIZE - 1, self._grid[0] * self._grid[1]
        loop([index(0), index(count), index(1)], (), lambda at: self._tile(at[0], lane))

    def by_all_warps(self) -> None:
        def lane_of_tile(at: Terms) -> None:
            self._tile(at[0] // WARP_SIZE, at[0] & WARP_SIZE - 1)

        count = self._grid[0] * self._grid[1] * WARP_SIZE
        loop([index(0), index(count), index(1)], (), lane_of_tile, ParallelType.TIDx)

    def _counters(self, iterations: Sequence[Term | None]) -> dict[SSAValue, SSAValue]:
        values: dict[SSAValue, SSAValue] = {}
        for each, iteration in zip(self._loops, iterations, strict=False):
            if iteration is not None:
                lower, step = (self._at(bound, values) for bound in (each.lower, each.step))
                values[each.counter] = moved(lower, iteration, step).value
        return values

    def _at(self, value: SSAValue, values: dict[SSAValue, SSAValue]) -> Term:
        current().copy(backward_slice([value], self._ops), values)
        return Term(values.get(value, value))

    def _tile(self, number: Term, lane: Term) -> None:
        top, left = unflattened(number, [*map(index, self._grid)])
        g, t = (lane >> 2).named("g"), (lane & 3).named("t")
        row, left, k_loop = top * _ROWS + g, left * _COLUMNS, self._loops[2]
        elements = [(row + n // 2 * 8, left + 2 * t + n % 2) for n in range(4)]
        in_word = 32 // lane_dtype(self._a.type).width()

        def step(arguments: Terms) -> Terms:
            first = arguments[0] + t * in_word
            ks = [
                [first + (k + n) for n in range(in_word)]
                for k in range(0, self._k_step, 4 * in_word)
            ]
            of_a = ((row + down, None, k) for word in ks for down in (0, 8) for k in word)
            of_b = ((None, left + g, k) for word in ks for k in word)
            a, b = (
                vector([self._at(operand, self._counters(at)) for at in places]).named(name)
                for operand, places, name in ((self._a, of_a, "a"), (self._b, of_b, "b"))
            )
            return [checked(nv.MmaOp(a.value, b.value, arguments[1].named("acc").value))]

        initial = vector(
            [self._at(k_loop.initial[0], self._counters(element)) for element in elements]
        )
        (acc,) = loop([index(0), index(self._sizes[2]), index(self._k_step)], [initial], step)
        inputs = [value for op in self._epilogue for each in op.walk() for value in each.operands]
        earlier = [op for op in self._ops if op not in self._epilogue]
        for n, element in enumerate(elements):
            values = {**self._counters(element), k_loop.results[0]: acc[n].value}
            current().copy([*backward_slice(inputs, earlier), *self._epilogue], values)

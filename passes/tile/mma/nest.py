"""Takes a nest of Mma loops apart, and repeats its scalar code for any element."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NoReturn, TypeAlias

from xdsl.ir import Operation, SSAValue

from .... import dialect as nv
from ....analysis.aliasing import may_alias
from ....analysis.effects import changed_scopes, effects_within, may_abort
from ....analysis.indices.index_analysis import IndexAnalysis
from ....analysis.layouts.fragments import MMA_COLUMNS, MMA_ROWS
from ....dialect import ParallelType
from ....dialect.builder import Term
from ....dialect.builder.control import moved
from ....dialect.builder.op_builder import OpBuilder
from ....dialect.errors import describe, either
from ....dialect.numerics.cast_rules import is_lossless
from ....dialect.numerics.dtypes import lane_dtype
from ....dialect.ops.control.structured import loops_in, yielded
from ....dialect.ops.mma import MMA_OPERANDS, mma_family
from ....dialect.traversal import ancestors, backward_slice, body_of, ops_within
from ....dialect.types.axes import TIDS
from ..dots import mma_depth

M, N, K = range(3)
Iteration: TypeAlias = dict[int, SSAValue]
"""For some of the three loops, which iteration, counted from 0."""


def is_mma(op: Operation) -> bool:
    return isinstance(op, nv.ForOp) and op.binding is ParallelType.Mma


def has_effects(op: Operation) -> bool:
    return may_abort(op) or any(map(changed_scopes, (op, *ops_within(op))))


def _accesses(ops: Sequence[Operation]) -> list[tuple[SSAValue | None, bool]]:
    return [(effect.root, effect.writes) for op in ops for _, effect in effects_within(op)]


class Nest:
    def __init__(self, nest: nv.ForOp, arch: nv.Arch) -> None:
        self.op = nest
        loops = [op for op in (nest, *loops_in(nest)) if is_mma(op)]
        is_nested = all(b.parent_op() is a for a, b in pairwise(loops))
        if [len(each.results) for each in loops] != [0, 0, 1] or not is_nested:
            self.refuse("be three loops, over M, N and K, the last carrying the accumulator")
        if any(
            isinstance(op, nv.ForOp) and op.binding in tuple(TIDS)
            for op in (*ancestors(nest), *loops_in(nest))
        ):
            self.refuse("be neither inside nor around a loop that is bound to threads")
        self.loops, k_loop = loops, loops[2]
        self.ops = [op for each in loops for op in body_of(each.body.block) if op not in loops]
        around = body_of(loops[1].body.block)
        self.epilogue = around[around.index(k_loop) + 1 :]
        if any(has_effects(op) for op in self.ops if op not in self.epilogue):
            self.refuse("write only after its innermost loop, in the loop around that")
        self.initial, self.result = k_loop.initial[0], k_loop.results[0]
        self._check_repeated_ops()
        self.a, self.b = self._operands()
        family, acc_type = mma_family(self.a.type, self.b.type), k_loop.results[0].type
        if family is None:
            self.refuse(f"multiply {MMA_OPERANDS}, not {self.a.type} by {self.b.type}")
        if nv.dtype_of(acc_type) not in family.accumulators:
            self.refuse(
                f"accumulate {self.a.type} in {either(family.accumulators)}, not in {acc_type}"
            )
        self.sizes = rows, columns, k_size = [
            IndexAnalysis().trip_count(each) or 0 for each in loops
        ]
        # Where the architecture has none, the op itself says which one it needs.
        least = min((k for k in family.k_sizes if k_size % k == 0), default=0)
        self.depth = mma_depth(self.a.type, self.b.type, k_size, arch) or least
        """The K of one instruction."""
        if (
            rows % MMA_ROWS
            or columns % MMA_COLUMNS
            or not (rows and columns and k_size and self.depth)
        ):
            self.refuse(
                f"have constant trip counts, in multiples of {MMA_ROWS}, {MMA_COLUMNS} and "
                f"{min(family.k_sizes)}"
            )

    def refuse(self, what: str) -> NoReturn:
        self.op.fail(f"a nest that is bound to Mma must {what}")

    @property
    def written(self) -> list[SSAValue | None]:
        return [root for root, writes in _accesses(self.epilogue) if writes]

    def reads_own_writes(self, op: Operation) -> bool:
        return any(may_alias(root, each) for root, _ in _accesses([op]) for each in self.written)

    def _check_repeated_ops(self) -> None:
        """Each lane repeats the bounds and the loads for every element that it holds."""
        bounds = [bound for each in self.loops for bound in each.operands[:3]]
        if any(self.uses(bound, each.counter) for bound in bounds for each in self.loops):
            self.refuse("have bounds that do not depend on each other's counters")
        for_a_row = [op for op in body_of(self.op.body.block) if op not in self.loops]
        for root, _ in _accesses(for_a_row):
            if any(may_alias(root, written) for written in self.written):
                name = describe(root) if root else "a buffer"
                self.refuse(f"not read {name} once for a row, since it may also write it")

    def uses(self, value: SSAValue, source: SSAValue) -> bool:
        inputs = (
            v
            for op in backward_slice([value], self.ops)
            for each in op.walk()
            for v in each.operands
        )
        return value is source or source in inputs

    def _operands(self) -> tuple[SSAValue, SSAValue]:
        rows, columns, k_loop = self.loops
        acc, (step,) = k_loop.body.block.args[1], yielded(k_loop.body)
        added = step.owner.operands if isinstance(step.owner, nv.AddOp) else ()
        addends = [value.owner for value in added if value is not acc]
        if len(addends) != 1 or not isinstance(addends[0], nv.MulOp) or len(added) != 2:
            self.refuse("add one nv.mul to its accumulator in each iteration")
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
            if not any(self.uses(*pair) for pair in crossed):
                return a, b
        self.refuse("have one operand that ignores the column, and one that ignores the row")

    def at(self, here: OpBuilder, wanted: Sequence[SSAValue], at: Iteration) -> list[SSAValue]:
        """Computes some of its values again, for an iteration."""
        values = self._counters(here, at)
        here.copy(backward_slice(wanted, self.ops), values)
        return [values.get(value, value) for value in wanted]

    def finish(
        self, here: OpBuilder, ops: Sequence[Operation], at: Iteration, result: SSAValue
    ) -> dict[SSAValue, SSAValue]:
        """Runs these ops of the epilogue for one element, and gives the values that they make."""
        inputs = [value for op in self.epilogue for each in op.walk() for value in each.operands]
        earlier = [op for op in self.ops if op not in self.epilogue]
        values = {**self._counters(here, at), self.result: result}
        here.copy([*backward_slice(inputs, earlier), *ops], values)
        return values

    def _counters(self, here: OpBuilder, at: Iteration) -> dict[SSAValue, SSAValue]:
        values: dict[SSAValue, SSAValue] = {}
        for axis, iteration in at.items():
            loop = self.loops[axis]
            lower, step = self.at(here, [loop.lower, loop.step], {})
            with here.active():
                values[loop.counter] = moved(Term(lower), Term(iteration), Term(step)).value
        return values

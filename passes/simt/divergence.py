"""Rejects a barrier that some threads of a block provably reach and others do not."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import cast

from xdsl.ir import Operation, SSAValue

from ... import dialect as nv
from ...analysis.uniformity import Variation
from ...dialect import Constant, OpError, ParallelType
from ...dialect.numerics.dtypes import INDEX
from ...dialect.ops.folding import constant_of
from ...dialect.ops.scalar.values import constant_integer
from ...dialect.types.axes import TIDS
from .building import ancestors

_MOST_OPS = 64
_LIMITS = dict(zip(TIDS, (1024, 1024, 64), strict=True))


def reject_divergent(function: Operation, barriers: Sequence[Operation]) -> None:
    """`barriers` are the ops in its branches and loops that wait for the block, calls included."""
    variation = Variation(function)
    bound = function.max_threads if isinstance(function, nv.KernelOp) else None
    seen: set[Operation] = set()
    for barrier in barriers:
        for outer in ancestors(barrier) if variation.control(barrier).has_tid() else ():
            if outer not in seen and isinstance(outer, nv.IfOp | nv.ForOp):
                seen.add(outer)
                for axis, limit in _LIMITS.items():
                    if other := _first_to_differ(
                        outer, axis, min(limit, bound.data if bound else limit)
                    ):
                        raise OpError(
                            barrier,
                            f"waits for the whole block, but threads 0 and {other} along {axis} go "
                            f"different ways at the {outer.name} around it; move it out, or say "
                            "with launch_bounds that no block has that many",
                        )


def _first_to_differ(op: nv.IfOp | nv.ForOp, axis: ParallelType, limit: int) -> int | None:
    deciders = op.operands[:3]
    values = _slice(deciders)
    if not any(isinstance(v.owner, nv.IdOp) and v.owner.axis.data is axis for v in values):
        return None

    def way(thread: int) -> int:
        value = _evaluator(axis, thread)
        numbers = [value(decider).value for decider in deciders]
        return numbers[0] if len(numbers) == 1 else len(range(*numbers))

    landmarks = [1, 32, limit - 1, *filter(None, map(constant_integer, values))]
    threads = sorted(
        {n + step for n in landmarks for step in (-1, 0, 1)}.intersection(range(limit))
    )
    try:
        first = way(0)
        return next((thread for thread in threads if way(thread) != first), None)
    except (ValueError, OverflowError):
        return None


def _slice(deciders: Sequence[SSAValue]) -> list[SSAValue]:
    """All that they come from, or nothing if that is more than thread ids and constants."""
    values = list(dict.fromkeys(deciders))
    for value in values:
        op = value.owner
        is_thread_id = isinstance(op, nv.IdOp) and op.axis.data in _LIMITS
        is_known = is_thread_id or isinstance(op, nv.ConstantOp | nv.ScalarOp | nv.CastOp)
        if not is_known or not isinstance(op, Operation) or len(values) > _MOST_OPS:
            return []
        values += [operand for operand in dict.fromkeys(op.operands) if operand not in values]
    return values


def _evaluator(axis: ParallelType, thread: int) -> Callable[[SSAValue], Constant]:
    @cache
    def value(of: SSAValue) -> Constant:
        op = of.owner
        if isinstance(op, nv.IdOp):
            return Constant.of(thread if op.axis.data is axis else 0, INDEX.type)
        if isinstance(op, nv.ScalarOp):
            return op.evaluate(*map(value, op.operands))
        if isinstance(op, nv.CastOp):
            return value(op.input).cast(of.type, op.mode and op.mode.data)
        return cast(Constant, constant_of(of))

    return value

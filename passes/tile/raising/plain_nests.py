"""What the nests of a matmul and of attention must have in common, to be raised to tiles."""

from collections.abc import Mapping, Sequence

from xdsl.ir import Operation, SSAValue

from .... import dialect as nv
from ....analysis.aliasing import may_alias, root_of
from ....dialect import ParallelType
from ....dialect.ops.constant import constant_integer
from ....dialect.ops.effects import is_pure
from ....dialect.ops.scalar.random import RandomOp
from ....dialect.ops.tiles import is_elementwise
from ....dialect.types.attributes import THREAD_AXES
from ....dialect.types.layout import memory_of


def is_plain_nest(kernel: nv.KernelOp, parallel: list[nv.ForOp], sums: list[nv.ForOp]) -> bool:
    """Whether each is directly in the one before and counts from 0, and the sums take any order."""
    loops = [*parallel, *sums]
    return (
        all(a.parent_op() is b for a, b in zip(loops, (kernel, *loops), strict=False))
        and all([*map(constant_integer, (op.lower, op.step))] == [0, 1] for op in loops)
        and all(op.binding in THREAD_AXES and not op.results for op in parallel)
        and all(op.binding is ParallelType.Serial and op.any_order is not None for op in sums)
    )


def can_raise_all(ops: Sequence[Operation], *places: Operation) -> bool:
    """The stores must be directly in one of those places, such as the last parallel loop."""
    return all(_can_raise(op, places) for op in ops) and _reads_before_writing(ops)


def has_uniform_seeds(
    ops: Sequence[Operation], uses: Mapping[SSAValue, frozenset[SSAValue]]
) -> bool:
    """A tile of random numbers has one seed and one offset."""
    return not any(any(map(uses.get, op.operands[:2])) for op in ops if isinstance(op, RandomOp))


def _can_raise(op: Operation, places: Sequence[Operation]) -> bool:
    if isinstance(op, nv.LoadOp | nv.StoreOp):
        is_plain = not (op.lanes or op.hint) and memory_of(op.memref) is nv.Memory.GLOBAL
        is_placed = op.parent_op() in places or isinstance(op, nv.LoadOp)
        return is_plain and is_placed and nv.dtype_of(op.memref.element_type) is not None
    are_scalars = all(nv.dtype_of(type) for type in op.result_types)
    if isinstance(op, nv.IfOp | nv.DimOp | nv.TableOp):
        return are_scalars or isinstance(op, nv.TableOp)
    is_scalar = are_scalars and all(nv.dtype_of(type) for type in op.operand_types)
    return is_elementwise(op) and is_pure(type(op)) and is_scalar


def _reads_before_writing(ops: Sequence[Operation]) -> bool:
    """A tile's loads all come before its stores. Iterations are independent, as their loops say."""
    stored: list[SSAValue] = []
    for op in ops:
        if isinstance(op, nv.StoreOp):
            stored.append(op.buffer)
        elif isinstance(op, nv.LoadOp) and any(
            may_alias(root_of(op.buffer), root_of(each)) for each in stored
        ):
            return False
    return bool(stored)

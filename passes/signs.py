"""The cheaper division of `index` values that cannot be negative."""

from xdsl.ir import Operation

from .. import dialect as nv
from ..analysis.indices.ranges import Ranges
from ..dialect.numerics.dtypes import INDEX, UI32, UI64, dtype_of
from ..dialect.ops.constant import constant_integer
from ..dialect.ops.rewriting import Replacement

_DIVISIONS = (nv.DivOp, nv.ModOp, nv.FmodOp, nv.RemainderOp)


def unsigned_division(op: Operation, ranges: Ranges, index_bits: int) -> Replacement | None:
    """A shift or a mask for a power of two; else unsigned division, in 32 bits if enough."""
    if _tests_sign_of_remainder(op, ranges):
        never = nv.ConstantOp(False)
        never.location = op.location
        return Replacement([never], never.results)
    if not isinstance(op, _DIVISIONS) or dtype_of(op.result.type) is not INDEX:
        return None
    if any(ranges.of(value).low < 0 for value in op.operands):
        return None
    is_quotient, divisor = isinstance(op, nv.DivOp), constant_integer(op.rhs)
    ops: list[Operation]
    if divisor is not None and divisor.bit_count() == 1:
        number = divisor.bit_length() - 1 if is_quotient else divisor - 1
        ops = [nv.ConstantOp(number, INDEX.type)]
        ops.append((nv.RShiftOp if is_quotient else nv.BitwiseAndOp)(op.lhs, ops[0]))
    else:
        is_wide = index_bits == 64 and any(ranges.of(v).high >> 32 for v in op.operands)
        unsigned = (UI64 if is_wide else UI32).type
        ops = [nv.CastOp(value, unsigned) for value in op.operands]
        ops.append((nv.DivOp if is_quotient else nv.ModOp)(*ops))
        ops.append(nv.CastOp(ops[-1], INDEX.type))
    for new in ops:
        new.location = op.location
    return Replacement(ops, ops[-1].results)


def _tests_sign_of_remainder(op: Operation, ranges: Ranges) -> bool:
    """Of one that has none, as the fix-up of a division that rounds down does."""
    if not (isinstance(op, nv.LtOp) and op.lhs.type == INDEX.type):
        return False
    is_remainder = isinstance(op.lhs.owner, nv.BitwiseAndOp | nv.CastOp | nv.ModOp)
    return is_remainder and constant_integer(op.rhs) == 0 and ranges.of(op.lhs).low >= 0

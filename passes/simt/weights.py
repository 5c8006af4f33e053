"""A rough count of the instructions that an op takes, for deciding how often to copy it."""

from xdsl.ir import Operation

from ... import dialect as nv
from ...dialect.numerics.dtypes import lane_count, lane_dtype
from ...dialect.types.elements import scalar_type

_FUNCTION_WEIGHT = 16


def own_weight(op: Operation) -> int:
    """Without the ops in its regions."""
    if isinstance(op, nv.ScalarOp):
        is_function = not op.EXACT or isinstance(op, nv.DivOp | nv.PowOp | nv.SqrtOp)
        is_costly = is_function and lane_dtype(scalar_type(op.result.type)).kind not in nv.Kind.BOOL
        return (_FUNCTION_WEIGHT if is_costly else 1) * (lane_count(op.result.type) or 1)
    is_long = op.name == "func.call" or op.name.startswith("nv.rng")
    return 4 * _FUNCTION_WEIGHT if is_long else 1

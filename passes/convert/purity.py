"""What upstream's ops do, as far as fusing must know it before they are converted."""

from xdsl.ir import Operation

from ...dialect.errors import name_of
from ..device_code import is_nv_scalar_op

_DIALECTS = ("arith", "math", "complex", "ub", "index")
_OTHERS = {
    *(f"affine.{name}" for name in ("apply", "min", "max", "linearize_index", "delinearize_index")),
    *(f"memref.{name}" for name in ("dim", "rank", "get_global", "cast", "assume_alignment")),
    *(
        f"memref.{name}"
        for name in ("subview", "expand_shape", "collapse_shape", "memory_space_cast")
    ),
    *(
        f"memref.{name}"
        for name in ("reinterpret_cast", "extract_strided_metadata", "transpose", "view")
    ),
    *("linalg.index", "linalg.yield", "scf.yield", "func.return"),
}
_DIVISIONS = ("divf", "divsi", "divui", "remf", "remsi", "remui", "floordivsi", "ceildivsi")


def only_computes(op: Operation) -> bool:
    """Whether it has no region, and reaches no memory."""
    name = name_of(op)
    return name.partition(".")[0] in _DIALECTS or name in _OTHERS or is_nv_scalar_op(op)


def is_costly(op: Operation) -> bool:
    dialect, _, name = name_of(op).partition(".")
    return dialect in ("math", "complex") or name in (*_DIVISIONS, "call") or is_nv_scalar_op(op)

"""xDSL's classes for named linalg ops have bodies that differ from MLIR's."""

from xdsl.ir import Operation

from ...syntax.named_ops import NAMED_OPS


def normalize_named_ops(module: Operation) -> None:
    """Gives each MLIR's body. It keeps its class, so that xDSL's passes still know it."""
    for op in [op for op in module.walk() if op.name in NAMED_OPS and op.regions]:
        from ...syntax.ops_linalg import give_body

        give_body(op)

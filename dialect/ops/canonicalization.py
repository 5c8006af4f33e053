"""The one pattern of `canonicalize`, apart so that only that pass imports xDSL's rewriter."""

from typing import cast

from xdsl.ir import Operation, OpResult, Use
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from ..errors import OpError
from .base import NvOp
from .rewriting import replacement_for


class Simplify(RewritePattern):
    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        assert isinstance(op, NvOp)
        if not _breaks_a_user(op) and (replacement := replacement_for(op)):
            rewriter.replace(op, *replacement)


def _breaks_a_user(op: NvOp) -> bool:
    """A step of 0 is harmless in code that never runs, but as a constant it would not verify."""
    uses = [use for result in op.results for use in result.uses if _limits_constants(use)]
    if not uses:
        return False
    trial = op.clone()
    replacement = replacement_for(trial)
    verdicts: list[bool] = []
    for use in uses if replacement else ():
        assert replacement is not None
        user, result = cast(NvOp, use.operation), use.operation.operands[use.index]
        user.operands[use.index] = replacement.values[cast(OpResult, result).index]
        try:
            user.check()
        except OpError:
            verdicts.append(True)
        user.operands[use.index] = result
    for unused in (trial, *(replacement.ops if replacement else ())):
        unused.drop_all_references()
    return any(verdicts)


def _limits_constants(use: Use) -> bool:
    return isinstance(use.operation, NvOp) and use.operation.limits_constant(use.index)

"""The one pattern of `canonicalize`, apart so that only that pass imports xDSL's rewriter."""

from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from .base import NvOp
from .rewriting import replacement_for


class Simplify(RewritePattern):
    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        assert isinstance(op, NvOp)
        if replacement := replacement_for(op):
            rewriter.replace(op, *replacement)

"""The trait by which `canonicalize` finds an op's simplifications."""

from typing import TYPE_CHECKING

from xdsl.traits import HasCanonicalizationPatternsTrait

if TYPE_CHECKING:
    from xdsl.pattern_rewriter import RewritePattern


class Simplifies(HasCanonicalizationPatternsTrait):
    """Lets `canonicalize` use the op's method `simplified`."""

    @classmethod
    def get_canonicalization_patterns(cls) -> "tuple[RewritePattern, ...]":
        from .canonicalization import Simplify

        return (Simplify(),)

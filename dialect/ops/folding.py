"""How an op says that something simpler gives the same bits."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, cast

from xdsl.ir import Block, Operation, OpResult, SSAValue
from xdsl.traits import HasCanonicalizationPatternsTrait

from ..types.constant_syntax import ConstantAttr
from ..types.constants import Constant

if TYPE_CHECKING:
    from xdsl.pattern_rewriter import RewritePattern


class Inlined(NamedTuple):
    """A block of the op runs once in its place, and its terminator gives the results."""

    block: Block
    arguments: Sequence[SSAValue] = ()


Simpler: TypeAlias = Constant | Operation | Inlined | Sequence[SSAValue] | None
"""A constant, a new op, a block, or existing values; None if nothing is simpler."""


class Simplifies(HasCanonicalizationPatternsTrait):
    """Lets `canonicalize` use the op's method `simplified`."""

    @classmethod
    def get_canonicalization_patterns(cls) -> "tuple[RewritePattern, ...]":
        from .canonicalization import Simplify

        return (Simplify(),)


def constant_of(value: SSAValue) -> Constant | None:
    if (
        value.__class__ is not OpResult
        or (op := cast(OpResult[Any], value).op).name != "nv.constant"
    ):
        return None
    return cast(ConstantAttr, op.properties["value"]).data

"""What the ops on tiles share."""

from collections.abc import Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass
from typing import ClassVar, cast

from xdsl.dialects.builtin import IntAttr
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.parser import Parser
from xdsl.traits import EffectInstance

from ...types.elements import is_tile
from ...types.tile import TileType
from ..base import NvOp, Value, type_of
from ..constant import ConstantOp
from ..effects import Convergent, Scope, is_pure
from ..scalar.base import ScalarOp
from ..scalar.random import RandomOp
from ..scalar.values import ConversionOp, WhereOp


@dataclass(frozen=True)
class Collective(Convergent):
    """The block executes the op together, which is no reason to keep it if it is unused."""

    scope: Scope = Scope.BLOCK

    def get_effects(self, op: Operation) -> AbstractSet[EffectInstance]:  # pyright: ignore
        return set()


def touches_tiles(op: Operation) -> bool:
    """Whether an operand or a result is a tile."""
    # Passes ask this of every op, and for a pure one its result settles it.
    if is_pure(op.__class__) and len(results := op.results) == 1 and isinstance(op, NvOp):
        return is_tile(results[0].type)
    return any(is_tile(value.type) for value in (*op.operands, *op.results))


def is_elementwise(op: Operation) -> bool:
    """Whether a copy of the op with scalar operands and results computes one element."""
    return isinstance(op, ScalarOp | ConversionOp | WhereOp | RandomOp | ConstantOp)


def sides_text(shape: Sequence[int]) -> str:
    return " x ".join(map(str, shape))


def tile_type_of(value: Value, user: str) -> TileType:
    """For a constructor, which cannot infer its result from anything else."""
    if not is_tile(type := type_of(value)):
        raise TypeError(f"{user} takes a tile, not {type}")
    return type


def with_side(shape: Sequence[int], axis: int, side: int) -> tuple[int, ...]:
    return tuple(side if n == axis else old for n, old in enumerate(shape))


def parse_axis(parser: Parser) -> IntAttr:
    parser.parse_keyword("axis", " and its number")
    return IntAttr(parser.parse_integer(allow_boolean=False))


class BlockTileOp(NvOp):
    """An op that exists only for tiles. Its checks ignore layouts, which the passes choose."""

    TAKES_TILES: ClassVar[bool] = True

    @property
    def tile_type(self) -> TileType:
        """That of the first result."""
        return cast(TileType, self.results[0].type)

    def require_tile(self, value: SSAValue, role: str) -> TileType:
        if not is_tile(value.type):
            self.fail(f"{role} must be a tile, not {value.type}")
        return value.type

    def require_tile_of(
        self, value: SSAValue, shape: Sequence[int], element: Attribute, role: str
    ) -> None:
        type = value.type
        if not is_tile(type) or type.shape != tuple(shape) or type.element != element:
            self.fail(f"{role} must be a tile of {sides_text(shape)} x {element}, not {type}")

    def require_axis(self, axis: int, type: TileType) -> None:
        if axis not in range(len(type.shape)):
            self.fail(f"{type} has no axis {axis}; use 0 to {len(type.shape) - 1}")

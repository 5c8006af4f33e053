"""nv's vectors have one dimension, so upstream's are flattened in row-major order."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from math import prod
from typing import TypeAlias, cast

from xdsl.dialects.builtin import VectorType
from xdsl.ir import Attribute, Operation

from ...dialect.builder import Term, vector
from ...dialect.numerics.dtypes import lane_count, lane_type
from .properties import Unsupported

Position: TypeAlias = tuple[int, ...]


def shape_of(type: Attribute) -> tuple[int, ...]:
    """A scalar's is empty, as is that of a vector of no dimensions."""
    return () if lane_count(type) is None else cast(VectorType, type).get_shape()


def flat_type(type: Attribute) -> Attribute:
    """Any other type than a vector of fixed size is its own."""
    if lane_count(type) != 0 or cast(VectorType, type).get_num_scalable_dims():
        return type
    return VectorType(lane_type(type), [prod(shape_of(type))])


def result_type(op: Operation) -> Attribute:
    return flat_type(op.results[0].type)


def positions(shape: Sequence[int]) -> Iterator[Position]:
    return product(*map(range, shape))


def lane_count_of(type: Attribute) -> int:
    if not (count := lane_count(flat_type(type))):
        raise Unsupported(f"needs a vector, not {type}")
    return count


class Lanes:
    """A flattened vector by its old positions, or a scalar by the empty one."""

    def __init__(self, term: Term, type: Attribute) -> None:
        self.term, self.shape = term, shape_of(type)
        self._extracted: dict[Position, Term] = {}

    def __getitem__(self, position: Sequence[int]) -> Term:
        if (at := tuple(position)) not in self._extracted:
            if len(at) != len(self.shape) or not all(
                0 <= n < size for n, size in zip(at, self.shape, strict=True)
            ):
                raise Unsupported(f"has no lane {list(at)} in a value of shape {list(self.shape)}")
            number = sum(n * prod(self.shape[axis + 1 :]) for axis, n in enumerate(at))
            self._extracted[at] = self.term[number] if lane_count(self.term.type) else self.term
        return self._extracted[at]


def assembled(type: Attribute, lane: Callable[[Position], Term]) -> Term:
    """A vector of this type, flattened, or a scalar."""
    lanes = [lane(position) for position in positions(shape_of(type))]
    if other := next((each.type for each in lanes if each.type != lane_type(type)), None):
        raise Unsupported(f"cannot make {type} of {other}")
    return lanes[0] if lane_count(type) is None else vector(lanes)


def require_shape(what: str, type: Attribute, shape: Sequence[int]) -> None:
    if shape_of(type) != tuple(shape):
        raise Unsupported(f"needs {what} of shape {list(shape)}, not {type}")

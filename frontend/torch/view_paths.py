"""Names each view of a tensor by the steps that lead to it, so that equal views compare equal."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from torch.fx import Node

from .linalg.sizes import Shape, Size, are_equal, size_of
from .nodes import example
from .rules.table import aten

_RESHAPES = (aten.view, aten._unsafe_view, aten.squeeze, aten.unsqueeze, aten.alias, aten.detach)


class _Step(NamedTuple):
    kind: str
    arguments: tuple[Any, ...]
    shape: tuple[Size, ...]


class ViewPath(NamedTuple):
    """`x[1].unsqueeze(0)` has the path of `x[1:2]`, and `x.t().t()[:]` that of `x`.

    Equal paths are the same elements in the same order. Different ones say nothing.
    """

    base_shape: tuple[Size, ...]
    steps: tuple[_Step, ...] = ()

    @property
    def shape(self) -> tuple[Size, ...]:
        return self.steps[-1].shape if self.steps else self.base_shape

    @property
    def is_understood(self) -> bool:
        """If so, no two of its elements are one of the base's."""
        return all(step.kind != "other" for step in self.steps)

    def contains(self, other: "ViewPath") -> bool:
        steps = list(self.steps)
        while steps and steps[-1].kind in ("reshape", "permute"):
            steps.pop()
        return list(other.steps[: len(steps)]) == steps

    def then(self, view: Node) -> "ViewPath":
        op: Any = view.target
        packet, value = getattr(op, "overloadpacket", None), example(view)
        if packet in (aten.slice, aten.select, aten.diagonal):
            return self.part(op, view.args[1:], view.kwargs, value.shape)
        if packet in _RESHAPES and op is not aten.view.dtype:
            return self._reshaped(value.shape)
        if packet is aten.permute:
            dims: Any = view.args[1]
            return self._permuted([dim % len(dims) for dim in dims], value.shape)
        shape = getattr(value, "shape", ())
        return self._with("other", (view,), shape)

    def part(self, op: Any, arguments: Sequence[Any], keywords: Any, shape: Shape) -> "ViewPath":
        """After a slice, a select or a diagonal that gives this shape."""
        rest = op._schema.arguments[1 + len(arguments) :]
        given = [*arguments, *(keywords.get(each.name, each.default_value) for each in rest)]
        numbers = [size_of(example(each) if isinstance(each, Node) else each) for each in given]
        if op is aten.diagonal.default:
            return self._with("diagonal", numbers, shape)
        axis, start = numbers[0] % len(self.shape), numbers[1] or 0
        if op is aten.select.int:
            return self._sliced(axis, start, 1, 1)._reshaped(shape)
        return self._sliced(axis, start, size_of(shape[axis]), numbers[3])

    def _sliced(self, axis: int, start: Size, length: Size, step: Size) -> "ViewPath":
        if are_equal(length, self.shape[axis]):
            return self
        shape = (*self.shape[:axis], length, *self.shape[axis + 1 :])
        return self._with("slice", (axis, start, step), shape)

    def _reshaped(self, shape: Shape) -> "ViewPath":
        path = self._without("reshape")
        return (
            path if tuple(map(size_of, shape)) == path.shape else path._with("reshape", (), shape)
        )

    def _permuted(self, order: Sequence[int], shape: Shape) -> "ViewPath":
        if (path := self._without("permute")) is not self:
            order = [self.steps[-1].arguments[axis] for axis in order]
        return path if list(order) == sorted(order) else path._with("permute", order, shape)

    def _with(self, kind: str, arguments: Sequence[Any], shape: Shape) -> "ViewPath":
        step = _Step(kind, tuple(arguments), tuple(map(size_of, shape)))
        return self._replace(steps=(*self.steps, step))

    def _without(self, kind: str) -> "ViewPath":
        is_last = self.steps and self.steps[-1].kind == kind
        return self._replace(steps=self.steps[:-1]) if is_last else self

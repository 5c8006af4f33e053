"""The ops that only rearrange a tensor's elements."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from .function import current, names, terminator, types
from .scalars import Operand, Scalar, index
from .sizes import Shape, Size, are_equal, count, floor_div, is_static, size_of
from .tensors import Indexed, Tensor, broadcasting, counters, defined, empty, mapped
from .types import TensorType, bits_of

_MOST_STEPS = 4


def with_shape(tensor: Tensor, shape: Shape) -> Tensor:
    """The same tensor, with other expressions for its sizes."""
    type = TensorType(tuple(map(size_of, shape)), tensor.dtype)
    if str(type) == str(tensor.type):
        return Tensor(tensor.name, type)
    result = defined(f"tensor.cast {tensor.name} : {tensor.type} to {type}", *type)
    return _view_of(tensor, result, tensor.at)


def _view_of(base: Tensor, view: Tensor, source: Callable[..., Scalar]) -> Tensor:
    """For an op that needs no memory of its own, but does need its operand's."""
    return view.read_through(source) if base.name in current().element_sources else view


def raveled(indices: Sequence[Operand], shape: Shape) -> Scalar:
    """An element's place in row-major order."""
    pairs = [(index(at), size) for at, size in zip(indices, shape, strict=True) if size != 1]
    place = pairs[0][0] if pairs else index(0)
    for at, size in pairs[1:]:
        place = place * size + at
    return place


def unraveled(place: Scalar, shape: Shape) -> list[Scalar]:
    """The indices of the element that has this place in row-major order."""
    indices = [index(0)] * len(shape)
    axes = [axis for axis, size in enumerate(shape) if size != 1]
    for axis in reversed(axes[1:]):
        indices[axis], place = place % shape[axis], place / shape[axis]
    for axis in axes[:1]:
        indices[axis] = place
    return indices


def broadcast_element(tensor: Tensor, indices: Sequence[Scalar]) -> Scalar:
    """The indices are those of a shape that the tensor broadcasts to."""
    pairs = zip(indices[len(indices) - tensor.rank :], tensor.shape, strict=True)
    return tensor.at(*(0 if size == 1 else at for at, size in pairs))


def rearranged(shape: Shape, source: Indexed) -> Tensor:
    def same(element: Scalar) -> list[Scalar]:
        return [element]

    return mapped(shape, [source], same)[0]


def broadcast(tensor: Tensor, shape: Shape) -> Tensor:
    if tuple(shape) == tensor.shape:
        return tensor
    result = rearranged(shape, broadcasting(tensor, shape))
    return result.read_through(lambda *indices: broadcast_element(tensor, indices))


def recomputable(result: Tensor, body: Callable[..., Scalar], *operands: Any) -> Tensor:
    """Lets `recomputed_element` apply this elementwise body, if that reads no more than a load."""
    tensors = [each for each in operands if isinstance(each, Tensor)]
    whole = [each for each in tensors if each.shape == result.shape]
    if len(whole) != 1 or bits_of(whole[0].dtype) > bits_of(result.dtype):
        return result

    def element(*indices: Scalar) -> Scalar:
        def of(operand: Tensor) -> Scalar:
            is_whole = operand is whole[0]
            return (recomputed_element if is_whole else broadcast_element)(operand, indices)

        return body(*(of(each) if isinstance(each, Tensor) else each for each in operands))

    recipes = current().recipes
    if (steps := 1 + recipes.get(whole[0].name, (0,))[0]) <= _MOST_STEPS:
        recipes[result.name] = steps, element
    return result


def recomputed_element(tensor: Tensor, indices: Sequence[Scalar]) -> Scalar:
    """For a reader of few elements, so that the others need not be stored for its sake."""
    recipe = current().recipes.get(tensor.name)
    return Scalar(recipe[1](*indices).name, tensor.dtype) if recipe else tensor.at(*indices)


def permute(tensor: Tensor, order: Sequence[int]) -> Tensor:
    """The result's axis `n` is the tensor's `order[n]`."""
    if origin := current().permutations.get(tensor.name):
        base = Tensor.named(origin[0], [tensor.shape[n] for n in inverse(origin[1])], tensor.dtype)
        tensor, order = base, [origin[1][axis] for axis in order]
    if list(order) == sorted(order):
        return tensor
    loops = counters(tensor.rank)
    source = Indexed(tensor, [loops[axis] for axis in inverse(order)])
    result = rearranged([tensor.shape[axis] for axis in order], source)
    current().permutations[result.name] = tensor.name, list(order)
    return result.read_through(lambda *at: tensor.at(*(at[axis] for axis in inverse(order))))


def stored_in(tensor: Tensor, order: Sequence[int]) -> Tensor:
    """The same elements. Where they need memory, that has the axes in this order."""
    stored = permute(tensor, order)
    current().permutations.pop(stored.name, None)
    current().element_sources.pop(stored.name, None)
    return permute(stored, inverse(order))


def inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def reshape(tensor: Tensor, shape: Shape) -> Tensor:
    """Only the dimensions that it must are merged, so that fusion can follow the others."""
    shape = tuple(map(size_of, shape))
    if shape == tensor.shape:
        return tensor
    if count(shape) == 0:
        return empty(shape, tensor.dtype)
    base, (merged, split) = tensor, _groups(tensor.shape, shape)
    if len(merged) < tensor.rank:
        middle = TensorType(tuple(_counts(tensor.shape, merged)), tensor.dtype)
        text = f"tensor.collapse_shape {tensor.name} {merged} : {tensor.type} into {middle}"
        tensor = defined(text, *middle)
    tensor = with_shape(tensor, _counts(shape, split))
    if len(split) < len(shape):
        type = TensorType(shape, tensor.dtype)
        text = f"tensor.expand_shape {tensor.name} {split} output_shape {_mixed(shape)}"
        tensor = defined(f"{text} : {tensor.type} into {type}", *type)

    def element(*indices: Scalar) -> Scalar:
        found: list[Scalar] = []
        for old, new in zip(merged, split, strict=True):
            place = raveled([indices[axis] for axis in new], [shape[axis] for axis in new])
            found += unraveled(place, [base.shape[axis] for axis in old])
        return base.at(*found or [0] * base.rank)

    if len(merged) < base.rank and len(split) == len(shape):
        current().unmerged[tensor.name] = base
    return tensor if tensor.name == base.name else _view_of(base, tensor, element)


def at_least_1d(tensor: Tensor) -> Tensor:
    return reshape(tensor, tensor.shape or [1])


def unsqueeze(tensor: Tensor, axes: Collection[int]) -> Tensor:
    """The axes are the result's."""
    sizes = iter(tensor.shape)
    return reshape(
        tensor, [1 if n in axes else next(sizes) for n in range(tensor.rank + len(axes))]
    )


def split_axis(tensor: Tensor, axis: int, parts: Size) -> Tensor:
    """Into that many parts, which must divide it, and their size."""
    before, after = tensor.shape[:axis], tensor.shape[axis + 1 :]
    size = floor_div(tensor.shape[axis], parts)
    tensor = with_shape(tensor, [*before, parts * size, *after])
    return reshape(tensor, [*before, parts, size, *after])


def merge_axes(tensor: Tensor, axis: int) -> Tensor:
    """That one and the next."""
    shape = tensor.shape
    return reshape(tensor, [*shape[:axis], count(shape[axis : axis + 2]), *shape[axis + 2 :]])


def _counts(shape: Shape, groups: Sequence[Sequence[int]]) -> list[Size]:
    return [count(shape[axis] for axis in group) for group in groups]


def _groups(one: Shape, other: Shape) -> tuple[list[list[int]], list[list[int]]]:
    """Cuts both shapes wherever they have as many elements before the cut."""
    if not (one and other):
        return [], []
    cuts = [(0, 0)]
    for n in range(1, len(one)):
        if one[n - 1] != 1 and count(one[n:]) != 1:
            places = (m for m in range(cuts[-1][1] + 1, len(other)) if other[m - 1] != 1)
            cuts += [(n, m) for m in places if are_equal(count(one[:n]), count(other[:m]))][:1]
    starts, other_starts = zip(*cuts, strict=True)
    return _runs(starts, len(one)), _runs(other_starts, len(other))


def _runs(starts: Sequence[int], end: int) -> list[list[int]]:
    return [[*range(*ends)] for ends in zip(starts, (*starts[1:], end), strict=True)]


def _mixed(numbers: Sequence[Operand]) -> str:
    texts = (
        str(each) if not isinstance(each, Scalar) and is_static(each) else index(each).name
        for each in numbers
    )
    return f"[{', '.join(texts)}]"


def _window(tensor: Tensor, axis: int, start: Operand, length: Size, step: Size):
    offsets: list[Operand] = [0] * tensor.rank
    shape, steps = list(tensor.shape), [1] * tensor.rank
    offsets[axis], shape[axis], steps[axis] = start, size_of(length), step
    return " ".join(map(_mixed, (offsets, shape, steps))), TensorType(tuple(shape), tensor.dtype)


def narrow(tensor: Tensor, axis: int, start: Operand, length: Size, step: Size = 1) -> Tensor:
    if are_equal(length, tensor.shape[axis]):
        return tensor
    window, type = _window(tensor, axis, start, length, step)
    part = defined(f"tensor.extract_slice {tensor.name}{window} : {tensor.type} to {type}", *type)

    def element(*at: Scalar) -> Scalar:
        return tensor.at(*at[:axis], at[axis] * step + start, *at[axis + 1 :])

    return _view_of(tensor, part, element)


def inserted(tensor: Tensor, part: Tensor, axis: int, start: Operand, step: Size = 1) -> Tensor:
    """The tensor, with `part` in place of what `narrow` would give."""
    if count(part.shape) == 0:
        return tensor
    window, type = _window(tensor, axis, start, part.shape[axis], step)
    text = f"tensor.insert_slice {with_shape(part, type.shape).name} into {tensor.name}{window}"
    return defined(f"{text} : {type} into {tensor.type}", *tensor.type)


def concatenate(tensors: Sequence[Tensor], axis: int) -> Tensor:
    if len(tensors) == 1:
        return tensors[0]
    shape = list(tensors[0].shape)
    shape[axis] = size_of(sum(tensor.shape[axis] for tensor in tensors))
    type = TensorType(tuple(shape), tensors[0].dtype)
    return defined(
        f"tensor.concat dim({axis}) {names(tensors)} : ({types(tensors)}) -> {type}", *type
    )


def pad(tensor: Tensor, before: Shape, after: Shape, value: Scalar) -> Tensor:
    """No amount may be negative."""
    if all(amount == 0 for amount in (*before, *after)):
        return tensor
    shape = [size_of(sum(sizes)) for sizes in zip(before, tensor.shape, after, strict=True)]
    type = TensorType(tuple(shape), tensor.dtype)
    head = f"tensor.pad {tensor.name} low{_mixed(before)} high{_mixed(after)} {{"
    indices = ", ".join(f"{current().fresh()}: index" for _ in shape)
    body = [f"^bb0({indices}):", f"  {terminator('tensor.yield', [value])}"]
    lines = [head, *body, f"}} : {tensor.type} to {type}"]
    return Tensor(current().define_all(1, lines, current().hint)[0], type)

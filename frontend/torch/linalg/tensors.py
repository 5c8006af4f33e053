"""Tensors, and the linalg ops that compute them."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from .function import current, names, terminator, types
from .scalars import Operand, Scalar, index, scalar
from .sizes import Shape, Size, is_static, size_of, sympy
from .types import INDEX, Element, TensorType, Unsupported

Affine: TypeAlias = Any
"""A constant, or a linear expression in `counters`."""
_MOST_VIEWS = 32
"""`at` recurses through no more than these, since a chain of views may be of any length."""


@dataclass(frozen=True, eq=False)
class Tensor:
    name: str
    type: TensorType

    @classmethod
    def named(cls, name: str, shape: Iterable[Size], dtype: Element) -> "Tensor":
        return cls(name, TensorType(tuple(map(size_of, shape)), dtype))

    @property
    def shape(self) -> tuple[Size, ...]:
        return self.type.shape

    @property
    def dtype(self) -> Element:
        return self.type.dtype

    @property
    def rank(self) -> int:
        return len(self.shape)

    def axis(self, dim: int) -> int:
        """Of a `dim` argument, which may count from the end. A scalar is taken to have one."""
        if not -(rank := max(self.rank, 1)) <= dim < rank:
            raise Unsupported(f"it has no dimension {dim}")
        return dim % rank

    def at(self, *indices: Operand) -> Scalar:
        """Prefer an indexing map where one will do, since fusion cannot see through this."""
        function = current()
        source = function.element_sources.get(self.name)
        if source and function.views_entered < _MOST_VIEWS:
            function.views_entered += 1
            element = source(*map(index, indices))
            function.views_entered -= 1
            return Scalar(element.name, self.dtype)
        text = f"tensor.extract {self.name}[{names([*map(index, indices)])}] : {self.type}"
        return Scalar(current().define(text), self.dtype)

    def read_through(self, source: Callable[..., Scalar]) -> "Tensor":
        """Has `at` call this with the indices instead."""
        current().element_sources[self.name] = source
        return self

    def offer_sizes(self) -> None:
        """Lets the function take from this tensor those of its sizes that it has no source for."""
        for axis, size in enumerate(self.shape):
            if not is_static(size):
                current().size_sources.setdefault(size, lambda axis=axis: self._dim(axis))

    def _dim(self, axis: int) -> Scalar:
        text = f"tensor.dim {self.name}, {index(axis).name} : {self.type}"
        return Scalar(current().define(text, "size"), INDEX)


class Indexed(NamedTuple):
    """An operand of `generic`."""

    tensor: Tensor
    indices: Sequence[Affine]


def counters(number: int) -> list[Affine]:
    return [sympy.Symbol(f"d{axis}") for axis in range(number)]


def position(axis: int) -> Scalar:
    """In the body of a linalg op, the value of one of its counters."""
    return Scalar(current().define(f"linalg.index {axis} : index"), INDEX)


def positions(*bounds: int) -> list[Scalar]:
    """Those of the counters in this `range`."""
    return [*map(position, range(*bounds))]


def defined(text: str, shape: Shape, dtype: Element) -> Tensor:
    return Tensor.named(current().define(text, current().hint), shape, dtype)


def dynamic_sizes(shape: Shape) -> str:
    return names([index(size) for size in shape if not is_static(size)])


def empty(shape: Shape, dtype: Element) -> Tensor:
    type = TensorType(tuple(map(size_of, shape)), dtype)
    return Tensor(current().define(f"tensor.empty({dynamic_sizes(shape)}) : {type}"), type)


def full(shape: Shape, value: Operand, dtype: Element) -> Tensor:
    element = scalar(value, dtype)
    return named("fill", [element], empty(shape, dtype)).read_through(lambda *_: element)


def named(op: str, inputs: Sequence[Tensor | Scalar], initial: Tensor, options: str = "") -> Tensor:
    """One of linalg's named ops, such as "matmul"."""
    operands = f"ins({names(inputs)} : {types(inputs)}) outs({initial.name} : {initial.type})"
    text = " ".join(filter(None, (f"linalg.{op}", options, operands, f"-> {initial.type}")))
    return defined(text, *initial.type)


def generic(
    loops: int,
    inputs: Sequence[Indexed],
    outputs: Sequence[Indexed],
    body: Callable[..., Sequence[Scalar]],
    reduced: Collection[int] = (),
) -> list[Tensor]:
    """The body takes an element of each input, and then of each output."""
    arguments = _elements_of([*inputs, *outputs])
    with current().nested() as lines:
        current().add(terminator("linalg.yield", body(*arguments)))
    return _generic(loops, inputs, outputs, arguments, lines, reduced)


def mapped(shape: Shape, inputs: Sequence[Indexed], body: Callable[..., Sequence[Scalar]]):
    """As `generic`, for new tensors with a loop for each dimension, and the body's dtypes."""
    arguments = _elements_of(inputs)
    with current().nested() as lines:
        current().add(terminator("linalg.yield", results := body(*arguments)))
    outputs = [Indexed(empty(shape, each.dtype), counters(len(shape))) for each in results]
    return _generic(len(shape), inputs, outputs, arguments + _elements_of(outputs), lines, ())


def elementwise(body: Callable[..., Scalar], *operands: Any, shape: Shape | None = None) -> Tensor:
    """Tensors are broadcast, by default to their common shape. Other operands are passed on."""
    tensors = [each for each in operands if isinstance(each, Tensor)]
    shape = common_shape(tensors) if shape is None else shape

    def on_elements(*elements: Scalar) -> list[Scalar]:
        rest = iter(elements)
        return [body(*(next(rest) if isinstance(each, Tensor) else each for each in operands))]

    return mapped(shape, [broadcasting(each, shape) for each in tensors], on_elements)[0]


def generate(shape: Shape, body: Callable[..., Scalar]) -> Tensor:
    """The body takes an element's indices."""
    return mapped(shape, [], lambda: [body(*positions(len(shape)))])[0]


def cast(tensor: Tensor, dtype: Element) -> Tensor:
    return tensor if tensor.dtype == dtype else elementwise(Scalar.to, tensor, dtype)


def reduce(
    inputs: Sequence[Tensor],
    axes: Collection[int],
    initial: Sequence[tuple[Operand, Element]],
    body: Callable[..., Sequence[Scalar]],
) -> list[Tensor]:
    """The inputs have one shape, and the results lack these axes of it."""
    shape, loops = inputs[0].shape, counters(inputs[0].rank)
    kept = [axis for axis in range(len(shape)) if axis not in axes]
    outputs = [
        Indexed(full([shape[axis] for axis in kept], *each), [loops[axis] for axis in kept])
        for each in initial
    ]
    return generic(len(shape), [Indexed(each, loops) for each in inputs], outputs, body, axes)


def common_shape(tensors: Sequence[Tensor]) -> list[Size]:
    rank = max(tensor.rank for tensor in tensors)
    padded = [(1,) * (rank - tensor.rank) + tensor.shape for tensor in tensors]
    return [next((size for size in sizes if size != 1), 1) for sizes in zip(*padded, strict=True)]


def broadcasting(tensor: Tensor, shape: Shape) -> Indexed:
    """PyTorch specialises a size that broadcasts, so a dynamic one never does."""
    skipped = len(shape) - tensor.rank
    triples = zip(tensor.shape, shape[skipped:], counters(len(shape))[skipped:], strict=True)
    return Indexed(tensor, [0 if own == 1 != size else at for own, size, at in triples])


def _elements_of(operands: Sequence[Indexed]) -> list[Scalar]:
    return [Scalar(current().fresh(), tensor.dtype) for tensor, _ in operands]


def _generic(
    loops: int,
    inputs: Sequence[Indexed],
    outputs: Sequence[Indexed],
    arguments: Sequence[Scalar],
    body: Sequence[str],
    reduced: Collection[int],
) -> list[Tensor]:
    domain = ", ".join(map(str, counters(loops)))
    maps = ", ".join(
        f"affine_map<({domain}) -> ({', '.join(map(_affine, indices))})>"
        for _, indices in (*inputs, *outputs)
    )
    kinds = ", ".join('"reduction"' if axis in reduced else '"parallel"' for axis in range(loops))
    ins, outs = ([tensor for tensor, _ in operands] for operands in (inputs, outputs))
    lines = [
        f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}",
        "    "
        + f"ins({names(ins)} : {types(ins)}) " * bool(ins)
        + f"outs({names(outs)} : {types(outs)}) {{",
        f"^bb0({', '.join(f'{each.name}: {each.type}' for each in arguments)}):",
        *body,
        f"}} -> {types(outs)}" if len(outs) == 1 else f"}} -> ({types(outs)})",
    ]
    results = current().define_all(len(outs), lines, current().hint)
    return [Tensor(name, each.type) for name, each in zip(results, outs, strict=True)]


def _affine(expression: Affine) -> str:
    if isinstance(expression, int | sympy.Symbol):
        return str(expression)
    terms = sorted(expression.as_coefficients_dict().items(), key=lambda term: str(term[0]))
    return " + ".join(
        str(factor) if counter == 1 else str(counter) if factor == 1 else f"{counter} * {factor}"
        for counter, factor in reversed(terms)
    )

"""A linalg op as a nest of loops: its sizes, where each operand is read, and its body."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineExpr, AffineMap

from ... import dialect as nv
from ...dialect.builder import Term, constant
from ...dialect.errors import name_of
from .affine import evaluated
from .converter import Converted, Converter
from .indices import Computed, Index, Indices, Terms, index, is_same, known, worked_out
from .properties import Unsupported, affine_map, find, integers, items, need, word
from .structure import Nest, nested_loops
from .views import View

_IDENTITY_MAPS = (
    "map fill copy add sub mul div div_unsigned max min powf select exp log abs ceil floor negf "
    "reciprocal round sqrt rsqrt square tanh erf"
)
_OWN_MAPS = (
    "generic elementwise matmul batch_matmul matvec vecmat dot batch_matvec contract "
    "reduce broadcast transpose"
)
STRUCTURED = [f"linalg.{name}" for name in f"{_IDENTITY_MAPS} {_OWN_MAPS}".split()]
_MEMOIZED = "linalg.memoized_indexing_maps"


def is_structured(op: Operation) -> bool:
    """Other named ops, such as convolutions, are known by the maps that MLIR writes on them."""
    name = name_of(op)
    if name == "memref.copy" or name in STRUCTURED:
        return True
    return name.startswith("linalg.") and len(op.regions) == 1 and _given_maps(op) is not None


class Operand(NamedTuple):
    value: Converted
    indices: Indices
    """In terms of the op's axes."""

    def read(self, counters: Terms) -> Term:
        if isinstance(self.value, Term):
            return self.value
        return self.value.load(worked_out(self.indices, counters))


@dataclass(eq=False)
class Structured:
    op: Operation
    inputs: list[Operand]
    outputs: list[Operand]
    sizes: list[Term]
    is_parallel: list[bool]
    agreements: list[tuple[Term, Term]]
    """Sizes that must be equal, but are not known to be."""
    captured: dict[SSAValue, Converted] = field(default_factory=dict[SSAValue, Converted])
    """What the body uses from outside, which a later call of the same function would replace."""

    @property
    def body(self) -> list[Operation]:
        return [op for region in self.op.regions for op in region.block.ops]

    @property
    def totals(self) -> Sequence[SSAValue]:
        """The body's arguments for what the outputs held."""
        return self.op.regions[0].block.args[len(self.inputs) :] if self.op.regions else ()

    def reads_output(self, position: int) -> bool:
        return bool(self.totals) and self.totals[position].first_use is not None

    def run_body(
        self,
        c: Converter,
        counters: Terms,
        inputs: Terms,
        held: Sequence[Term | None],
        skipping: Collection[Operation] = (),
    ) -> Sequence[SSAValue]:
        """Gives the terminator's own operands. `held` needs only what the body reads."""
        c.values.update(self.captured)
        outer, c.loop_indices = c.loop_indices, counters
        pairs = zip(held, self.totals, strict=False)
        totals = [constant(nv.Bits(0), t.type) if h is None else h for h, t in pairs]
        ends = c.block(self.op.regions[0], [*inputs, *totals], skipping)
        c.loop_indices = outer
        if len(ends) != len(self.outputs):
            raise Unsupported(f"yields {len(ends)} values for {len(self.outputs)} outputs")
        return ends

    def results(
        self, c: Converter, counters: Terms, inputs: Terms, held: Sequence[Term | None]
    ) -> Terms:
        found = c.terms(self.run_body(c, counters, inputs, held)) if self.op.regions else inputs
        for term, (view, _) in zip(found, self.outputs, strict=True):
            assert isinstance(view, View)
            if term.type != view.storage.element:
                raise Unsupported(f"gives {term.type} for a buffer of {view.storage.element}")
        return found

    def as_nest(self, c: Converter) -> Nest:
        """Over its parallel axes, with the others inside, and every step going through memory."""
        axes = sorted(range(len(self.sizes)), key=lambda axis: not self.is_parallel[axis])
        bounds = [(index(0), self.sizes[axis], index(1)) for axis in axes]

        def step(outer: Terms, inner: Terms) -> None:
            counters = [[*outer, *inner][axes.index(axis)] for axis in range(len(axes))]
            inputs = [operand.read(counters) for operand in self.inputs]
            held = [
                operand.read(counters) if self.reads_output(n) else None
                for n, operand in enumerate(self.outputs)
            ]
            for (view, at), result in zip(
                self.outputs, self.results(c, counters, inputs, held), strict=True
            ):
                assert isinstance(view, View)
                view.store(worked_out(at, counters), result)

        count = sum(self.is_parallel)

        def inner_loops(outer: Terms) -> None:
            nested_loops(Nest(bounds[count:], (), partial(step, outer)))

        return Nest(bounds[:count], (), inner_loops)


def structured(op: Operation, c: Converter) -> Structured:
    if op.results or any(type.name == "tensor" for type in op.operand_types):
        raise Unsupported("works on tensors; bufferize them, as mlir-opt --one-shot-bufferize does")
    values = [c.get(operand) for operand in op.operands]
    count = _output_count(op)
    ranks = [len(value.sizes) if isinstance(value, View) else 0 for value in values]
    for output in op.operands[-count:]:
        c.view(output)
    maps = _maps(op, ranks, count)
    if [len(map.results) for map in maps] != ranks or len({map.num_dims for map in maps}) > 1:
        raise Unsupported(f"has operands of ranks {ranks}, which its indexing maps do not fit")
    operands = [
        Operand(value, tuple(_as_index(expr, map.num_dims) for expr in map.results))
        for value, map in zip(values, maps, strict=True)
    ]
    sizes, agreements = _sizes(operands, maps[0].num_dims)
    declared = [word(kind) for kind in items(find(op, "iterator_types"))]
    is_parallel = [
        declared[axis : axis + 1] != ["reduction"]
        and all(axis in operand.indices for operand in operands[-count:])
        for axis in range(len(sizes))
    ]
    found = Structured(op, operands[:-count], operands[-count:], sizes, is_parallel, agreements)
    for value in (
        value for each in found.body for inner in each.walk() for value in inner.operands
    ):
        if not op.is_ancestor(value.owner) or value.owner is op:
            found.captured[value] = c.get(value)
    return found


def _output_count(op: Operation) -> int:
    if name_of(op) == "linalg.reduce":
        return len(op.operands) // 2
    return (integers(find(op, "operandSegmentSizes")) or [1])[-1] or 1


def _given_maps(op: Operation) -> Attribute | None:
    for name in ("indexing_maps", _MEMOIZED):
        if (found := find(op, name)) is not None:
            return found
    # xDSL's classes work them out instead.
    method: Callable[[], Attribute] | None = getattr(op, "get_indexing_maps", None)
    return method() if method and name_of(op) not in STRUCTURED else None


def _maps(op: Operation, ranks: Sequence[int], outputs: int) -> list[AffineMap]:
    def picking(axes: Sequence[int]) -> AffineMap:
        return AffineMap(max(ranks), 0, tuple(map(AffineDimExpr, axes)))

    name, axes = name_of(op), range(max(ranks))
    if (given := _given_maps(op)) is not None:
        return [affine_map(each) for each in items(given)]
    if name == "linalg.transpose":
        order = integers(need(op, "permutation"))
        return [picking([order.index(axis) for axis in axes]), picking(axes)]
    if name in ("linalg.broadcast", "linalg.reduce"):
        dropped = integers(need(op, "dimensions"))
        pair = [picking([axis for axis in axes if axis not in dropped]), picking(axes)]
        return pair if name == "linalg.broadcast" else [pair[1]] * outputs + [pair[0]] * outputs
    if name == "linalg.matmul":
        return [AffineMap(3, 0, tuple(map(AffineDimExpr, p))) for p in ((0, 2), (2, 1), (0, 1))]
    return [picking(axes if rank else ()) for rank in ranks]


def _as_index(expr: AffineExpr, axes: int) -> Index:
    if isinstance(expr, AffineDimExpr):
        return expr.position
    used = sorted(expr.used_dims())

    def compute(terms: Terms) -> Term:
        given = dict(zip(used, terms, strict=True))
        return evaluated(expr, [given[n] if n in given else index(0) for n in range(axes)])

    def at(last: int) -> int:
        return expr.eval([last * (n == used[-1]) for n in range(axes)], [])

    return Computed(compute, tuple(used), bool(used) and at(1) - at(0) == 1)


def _sizes(operands: Sequence[Operand], axes: int) -> tuple[list[Term], list[tuple[Term, Term]]]:
    found: list[list[Term]] = [[] for _ in range(axes)]
    for value, indices in operands:
        for each, size in zip(indices, value.sizes if isinstance(value, View) else (), strict=True):
            if isinstance(each, int):
                found[each].append(size)
    sizes, agreements = list[Term](), list[tuple[Term, Term]]()
    for axis, candidates in enumerate(found):
        numbers = sorted({number for number in map(known, candidates) if number is not None})
        if not candidates or len(numbers) > 1:
            given = " and ".join(map(str, numbers)) or "none"
            raise Unsupported(f"needs one size for axis {axis}, but its operands give {given}")
        sizes.append(min(candidates, key=lambda size: known(size) is None))
        agreements += [(sizes[-1], size) for size in candidates if not is_same(sizes[-1], size)]
    return sizes, agreements

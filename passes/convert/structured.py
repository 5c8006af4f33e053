"""A linalg op as a nest of loops: its sizes, where each operand is read, and its body."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import islice
from typing import NamedTuple

from xdsl.ir import Attribute, Operation, SSAValue, Use
from xdsl.ir.affine import AffineDimExpr, AffineExpr, AffineMap, AffineSymExpr

from ...dialect.builder import Term
from ...dialect.builder.control import Nest, Terms, current, index, is_same, known, nested_loops
from ...dialect.errors import name_of
from ...dialect.types.layout import is_memref
from ...syntax.named_ops import MEMOIZED, NAMED_OPS, default_maps
from .affine import evaluated
from .converter import Converted, Converter
from .indices import Computed, Index, Indices, counters_in, materialize
from .properties import (
    Unsupported,
    affine_map,
    entry_block,
    find,
    integers,
    items,
    need,
    segments,
    word,
)
from .purity import only_computes
from .signatures import check_signature
from .vectors import flat_type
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


def is_structured(op: Operation) -> bool:
    """A named op of another version of MLIR is known by the maps that MLIR writes on it."""
    name = name_of(op)
    if name == "memref.copy" or name in STRUCTURED or name in NAMED_OPS:
        return True
    return name.startswith("linalg.") and len(op.regions) == 1 and _given_maps(op) is not None


class Operand(NamedTuple):
    value: Converted
    indices: Indices
    """In terms of the op's axes."""

    def read(self, counters: Terms) -> Term:
        if isinstance(self.value, Term):
            return self.value
        return self.value.load(materialize(self.indices, counters))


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

    kept: Sequence[int] = ()
    """The positions of `outputs` among the op's own, of which nothing may read some."""

    @cached_property
    def body(self) -> list[Operation]:
        """Without its terminator, and without what only the dropped outputs need."""
        wanted, needed = set(self.ends), list[Operation]()
        for op in reversed([op for region in self.op.regions for op in region.block.ops][:-1]):
            if not only_computes(op) or not wanted.isdisjoint(op.results):
                needed.append(op)
                wanted.update(value for inner in op.walk() for value in inner.operands)
        return needed[::-1]

    @cached_property
    def _unneeded(self) -> set[Operation]:
        return {op for region in self.op.regions for op in region.block.ops}.difference(self.body)

    @property
    def ends(self) -> list[SSAValue]:
        """What the body yields for the outputs."""
        last = self.op.regions[0].block.last_op if self.op.regions else None
        return [last.operands[n] for n in self.kept] if last else []

    @property
    def totals(self) -> list[SSAValue]:
        """The body's arguments for what the outputs held."""
        held = self.op.regions[0].block.args[len(self.inputs) :] if self.op.regions else ()
        return [held[n] for n in self.kept] if held else []

    def is_needed(self, use: Use) -> bool:
        is_end = use.operation is self.op.regions[0].block.last_op
        return use.index in self.kept if is_end else use.operation not in self._unneeded

    def reads_output(self, position: int) -> bool:
        return bool(self.totals) and any(map(self.is_needed, self.totals[position].uses))

    def run_body(
        self,
        c: Converter,
        counters: Terms,
        inputs: Terms,
        held: Sequence[Term | None],
        skipping: Collection[Operation] = (),
    ) -> Sequence[SSAValue]:
        """Gives `ends`. `held` needs only what the body reads."""
        c.values.update(self.captured)
        outer, c.loop_indices = c.loop_indices, counters
        given = {t: term for t, term in zip(self.totals, held, strict=False) if term is not None}
        totals = [
            given[total] if total in given else Term(current().undefined(flat_type(total.type)))
            for total in self.op.regions[0].block.args[len(self.inputs) :]
        ]
        c.block(self.op.regions[0], [*inputs, *totals], self._unneeded.union(skipping))
        c.loop_indices = outer
        return self.ends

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
                view.store(materialize(at, counters), result)

        count = sum(self.is_parallel)

        def inner_loops(outer: Terms) -> None:
            nested_loops(Nest(bounds[count:], (), partial(step, outer)))

        return Nest(bounds[:count], (), inner_loops)


def structured(op: Operation, c: Converter) -> Structured:
    if op.results or any(type.name == "tensor" for type in op.operand_types):
        raise Unsupported("works on tensors; bufferize them, as mlir-opt --one-shot-bufferize does")
    check_signature(op)
    values = [c.get(operand) for operand in op.operands]
    count = _output_count(op)
    ranks = [len(value.sizes) if isinstance(value, View) else 0 for value in values]
    for output in op.operands[-count:]:
        c.view(output)
    maps = _maps(op, ranks, count)
    if [len(map.results) for map in maps] != ranks or len({map.num_dims for map in maps}) > 1:
        raise Unsupported(f"has operands of ranks {ranks}, which its indexing maps do not fit")
    if any(isinstance(e, AffineSymExpr) for map in maps for r in map.results for e in r.dfs()):
        raise Unsupported("cannot have symbols in its indexing maps")
    operands = [
        Operand(value, tuple(_as_index(expr, map.num_dims) for expr in map.results))
        for value, map in zip(values, maps, strict=True)
    ]
    sizes, agreements = _sizes(operands, maps[0].num_dims)
    declared = [word(kind) for kind in items(find(op, "iterator_types"))]
    if len(declared) not in (0, len(sizes)):
        raise Unsupported(f"needs {len(sizes)} iterator types, not {len(declared)}")
    _check_body(op, count)
    written = op.operands[-count:] if count > 1 else ()
    kept = [n for n, out in enumerate(written) if not _is_never_read(out, op)] or [0]
    outputs = [operands[-count:][n] for n in kept]
    # Only a declared parallel axis promises that a computed index does not repeat.
    moving = [counters_in(out.indices) if declared else out.indices for out in outputs]
    is_parallel = [
        declared[axis : axis + 1] != ["reduction"] and all(axis in axes for axes in moving)
        for axis in range(len(sizes))
    ]
    found = Structured(op, operands[:-count], outputs, sizes, is_parallel, agreements, kept=kept)
    for value in (value for inner in op.walk() if inner is not op for value in inner.operands):
        if not op.is_ancestor(value.owner) or value.owner is op:
            found.captured[value] = c.get(value)
    return found


def _check_body(op: Operation, outputs: int) -> None:
    if not op.regions:
        if len(op.operands) != 2 * outputs:
            raise Unsupported("needs a body")
        return
    block = entry_block(op)
    if not (end := block.last_op) or name_of(end) != "linalg.yield" or len(end.operands) != outputs:
        raise Unsupported(f"must yield a value for each of its {outputs} outputs")
    # Only linalg.map may have no arguments for its outputs.
    if len(block.args) not in (len(op.operands), len(op.operands) - outputs):
        raise Unsupported(f"needs {len(op.operands)} block arguments, not {len(block.args)}")
    for argument, type in zip(block.args, op.operand_types, strict=False):
        if argument.type != (element := type.element_type if is_memref(type) else type):
            raise Unsupported(f"needs a block argument of type {element}, not {argument.type}")


def _is_never_read(buffer: SSAValue, writer: Operation) -> bool:
    """As the indices that a front end computes beside every maximum."""
    is_own = isinstance(buffer.owner, Operation) and name_of(buffer.owner) == "memref.alloc"
    users = (use.operation for use in buffer.uses)
    others = (user for user in users if name_of(user) not in ("linalg.fill", "memref.dealloc"))
    if not is_own or list(islice(others, 2)) != [writer] or not writer.regions:
        return False
    # Another output may still depend on what this one has held so far.
    block, position = writer.regions[0].block, writer.operands.index(buffer)
    reached = list(block.args[position : position + 1])
    for value in reached:
        for use in value.uses:
            if use.operation is block.last_op:
                if use.index - len(use.operation.operands) != position - len(writer.operands):
                    return False
            elif not only_computes(use.operation) or use.operation.parent is not block:
                return False
            reached += [result for result in use.operation.results if result not in reached]
    return True


def _output_count(op: Operation) -> int:
    count = 1
    if name_of(op) == "linalg.reduce":
        count = len(op.operands) // 2
    elif find(op, "operandSegmentSizes") is not None:
        count = len(segments(op, op.operands, 2)[-1])
    if not count:
        raise Unsupported("needs an output")
    return count


def _given_maps(op: Operation) -> Attribute | None:
    if (own := find(op, "indexing_maps")) is not None:
        return own
    try:
        return default_maps(op) or find(op, MEMOIZED)
    except ValueError as error:
        raise Unsupported(str(error)) from None


def _maps(op: Operation, ranks: Sequence[int], outputs: int) -> list[AffineMap]:
    def picking(axes: Sequence[int]) -> AffineMap:
        return AffineMap(max(ranks), 0, tuple(map(AffineDimExpr, axes)))

    name, axes = name_of(op), range(max(ranks))
    if (given := _given_maps(op)) is not None:
        return [affine_map(each) for each in items(given)]
    if name == "linalg.transpose":
        if sorted(order := integers(need(op, "permutation"))) != list(axes):
            raise Unsupported(f"needs a permutation of {len(axes)} dimensions, not {order}")
        return [picking([order.index(axis) for axis in axes]), picking(axes)]
    if name in ("linalg.broadcast", "linalg.reduce"):
        dropped = integers(need(op, "dimensions"))
        pair = [picking([axis for axis in axes if axis not in dropped]), picking(axes)]
        return pair if name == "linalg.broadcast" else [pair[1]] * outputs + [pair[0]] * outputs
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

    try:
        return Computed(compute, tuple(used), bool(used) and at(1) - at(0) == 1)
    except ZeroDivisionError:
        raise Unsupported(f"divides by zero in {expr}") from None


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

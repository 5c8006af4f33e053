"""The ops that make tensors or reach their elements, and those between tensors and memrefs."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Operation, SSAValue, Use

from ...dialect.errors import name_of
from ...dialect.traversal import block_of
from ...dialect.types.layout import is_memref
from ..convert.properties import Unsupported, integer, integers, need, same_length
from .bufferizer import Bufferized, Bufferizer, bufferizes, known_index, require_types
from .buffers import AliasSet, TensorBuffer, Unranked
from .builder import INDEX, Index
from .gathers import search
from .globals import splat_scalar
from .layouts import fits_identity_layout, is_tensor, memref_for
from .liveness import written_memref
from .operands import mixed_lists
from .rules_views import casted

_ACCESSES = {"memref.load": 0, "memref.store": 1, "memref.atomic_rmw": 1, "memref.dim": 0}
"""Ops that make no alias of a memref, and which operand that is."""


def _shape(
    op: Operation, values: Sequence[SSAValue], b: Bufferizer
) -> tuple[MemRefType, list[Index]]:
    """The result's type and sizes, given the dynamic ones."""
    type = memref_for(op.results[0].type)
    return type, mixed_lists([type.get_shape()], b.values(values))[0]


@bufferizes("tensor", "empty")
def empty(op: Operation, b: Bufferizer) -> TensorBuffer:
    return TensorBuffer(*_shape(op, op.operands, b), None, AliasSet(is_own=False))


@bufferizes("bufferization", "alloc_tensor")
def alloc_tensor(op: Operation, b: Bufferizer) -> TensorBuffer:
    """Where a tensor is kept, and whether it is a copy, has no bearing on its value."""
    for value in op.operands:
        if is_tensor(value.type):
            return b.buffer(value)
    return empty(op, b)


@bufferizes("bufferization", "dealloc_tensor")
def dealloc_tensor(op: Operation, b: Bufferizer) -> None:
    pass


@bufferizes("arith", "constant")
def constant(op: Operation, b: Bufferizer) -> TensorBuffer:
    (type, sizes), value = _shape(op, (), b), need(op, "value")
    if (element := splat_scalar(value, type.element_type)) is not None:
        scalar = b.build.pure("arith.constant", [], type.element_type, {"value": element})
        return b.filled(type, sizes, scalar)
    name = b.globals.symbol(value, type, op)
    memref = b.build.pure("memref.get_global", [], type, {"name": name})
    return TensorBuffer(type, sizes, memref, AliasSet(is_own=False))


@bufferizes("tensor", "splat")
def splat(op: Operation, b: Bufferizer) -> TensorBuffer:
    return b.filled(*_shape(op, op.operands[1:], b), b.value(op.operands[0]))


@bufferizes("tensor", "dim")
def dim(op: Operation, b: Bufferizer) -> SSAValue:
    source, which = b.get(op.operands[0]), b.value(op.operands[1])
    if isinstance(source, Unranked):
        return b.build.pure("memref.dim", [source.memref, which], INDEX)
    sizes, axis = b.buffer(op.operands[0]).sizes, known_index(which)
    if axis is not None and axis in range(len(sizes)):
        return b.build.index(sizes[axis])
    size = b.build.index(sizes[0] if sizes else 0)
    for n, other in enumerate(sizes[1:], 1):
        operands = [b.build.compare("eq", which, n), b.build.index(other), size]
        size = b.build.pure("arith.select", operands, INDEX)
    return size


@bufferizes("tensor", "rank")
def rank(op: Operation, b: Bufferizer) -> SSAValue:
    if isinstance(source := b.get(op.operands[0]), Unranked):
        return b.build.pure("memref.rank", [source.memref], INDEX)
    return b.build.index(len(b.buffer(op.operands[0]).sizes))


@bufferizes("tensor", "extract")
def extract(op: Operation, b: Bufferizer) -> SSAValue:
    return b.element(b.buffer(op.operands[0]), b.values(op.operands[1:]))


@bufferizes("tensor", "insert")
def insert(op: Operation, b: Bufferizer) -> TensorBuffer:
    target, indices = b.writable(b.buffer(op.operands[1])), b.values(op.operands[2:])
    require_types("operands", op.operands[:1], [target.type.element_type])
    same_length("indices and dimensions", indices, target.sizes)
    b.build.op("memref.store", [b.value(op.operands[0]), b.memref(target), *indices])
    return target


@bufferizes("vector", "transfer_read")
def transfer_read(op: Operation, b: Bufferizer) -> Sequence[SSAValue]:
    operands = [b.memref(b.buffer(op.operands[0])), *b.values(op.operands[1:])]
    return b.build.like(op, operands, op.result_types).results


@bufferizes("vector", "transfer_write")
def transfer_write(op: Operation, b: Bufferizer) -> TensorBuffer:
    target = b.writable(b.buffer(op.operands[1]))
    b.build.like(op, [b.value(op.operands[0]), b.memref(target), *b.values(op.operands[2:])])
    return target


def _generated(
    op: Operation,
    sizes: Sequence[Index],
    element: Callable[[Sequence[SSAValue]], SSAValue],
    b: Bufferizer,
) -> TensorBuffer:
    type = memref_for(op.results[0].type)
    same_length("sizes and result dimensions", sizes, type.shape)
    result = b.allocate(type, sizes)
    new = b.build.generate(b.memref(result), element)
    if op not in b.live.with_effects:
        b.build.optional.append(new)
    return result


def _yielded(op: Operation, b: Bufferizer, indices: Sequence[SSAValue]) -> SSAValue:
    b.bind((block := op.regions[0].block).args, indices)
    yielded = b.body(block)
    require_types("to yield a value", yielded, [memref_for(op.results[0].type).element_type])
    return b.value(yielded[0])


@bufferizes("tensor", "generate")
def generate(op: Operation, b: Bufferizer) -> TensorBuffer:
    return _generated(op, _shape(op, op.operands, b)[1], partial(_yielded, op, b), b)


@bufferizes("tensor", "from_elements")
def from_elements(op: Operation, b: Bufferizer) -> TensorBuffer:
    (type, sizes), elements, build = _shape(op, (), b), b.values(op.operands), b.build
    require_types("operands", elements, [type.element_type] * type.element_count())
    if len(set(elements)) < 2:
        return b.filled(type, sizes, elements[0]) if elements else b.allocate(type, sizes)

    def element(indices: Sequence[SSAValue]) -> SSAValue:
        position = build.flat(indices, sizes)

        def is_in(later: range) -> SSAValue:
            return build.compare("sge", position, later.start)

        return search(build, range(len(elements)), is_in, elements.__getitem__)

    return replace(_generated(op, sizes, element, b), elements=elements)


@bufferizes("tensor", "pad")
def pad(op: Operation, b: Bufferizer) -> TensorBuffer:
    source, build = b.buffer(op.operands[0]), b.build
    lists = [integers(need(op, name)) for name in ("static_low", "static_high")]
    lows, highs = mixed_lists(lists, b.values(op.operands[1:]))
    same_length("low and high pads and dimensions", lows, highs, source.sizes)
    _require_elements_of_result(op, [source])
    if all(number == 0 for number in (*lows, *highs)):
        return casted(source, memref_for(op.results[0].type), b)
    plus, minus = partial(build.arithmetic, "addi"), partial(build.arithmetic, "subi")
    ends = list(map(plus, lows, source.sizes))

    def element(indices: Sequence[SSAValue]) -> SSAValue:
        tests: list[SSAValue] = []
        for index, low, high, end in zip(indices, lows, highs, ends, strict=True):
            tests += [build.compare("sge", index, low)] if low != 0 else []
            tests += [build.compare("slt", index, end)] if high != 0 else []
        return build.branch(
            build.logical("andi", tests),
            lambda: b.element(source, list(map(minus, indices, lows))),
            lambda: _yielded(op, b, indices),
        )

    return _generated(op, list(map(plus, ends, highs)), element, b)


@bufferizes("tensor", "concat")
def concat(op: Operation, b: Bufferizer) -> TensorBuffer:
    sources, axis, build = [*map(b.buffer, op.operands)], integer(op, "dim"), b.build
    same_length("dimensions in its operands", *(source.sizes for source in sources))
    _require_elements_of_result(op, sources)
    if axis not in range(len(sizes := list(sources[0].sizes))):
        raise Unsupported(f"has no dimension {axis}")
    lengths = (source.sizes[axis] for source in sources)
    *starts, sizes[axis] = accumulate(lengths, partial(build.arithmetic, "addi"), initial=0)

    def element(indices: Sequence[SSAValue]) -> SSAValue:
        def give(n: int) -> SSAValue:
            own = build.arithmetic("subi", indices[axis], starts[n])
            return b.element(sources[n], [*indices[:axis], own, *indices[axis + 1 :]])

        def is_in(later: range) -> SSAValue:
            return build.compare("sge", indices[axis], starts[later.start])

        return search(build, range(len(sources)), is_in, give)

    return _generated(op, sizes, element, b)


def _require_elements_of_result(op: Operation, sources: Sequence[TensorBuffer]) -> None:
    wanted = memref_for(op.results[0].type).element_type
    for found in (source.type.element_type for source in sources):
        if found != wanted:
            raise Unsupported(f"needs elements of type {wanted}, not {found}")


@bufferizes("bufferization", "to_tensor")
def to_tensor(op: Operation, b: Bufferizer) -> TensorBuffer:
    """A copy, if the memref may be written while the tensor is live."""
    memref, type = b.value(op.operands[0]), memref_for(op.results[0].type)
    _require_buffer_for(memref, type)
    is_own = memref.type == type and not written_memref(op.results[0]) and _is_last_use(op, b)
    buffer = TensorBuffer(type, b.build.sizes(memref), memref, AliasSet(is_own))
    return buffer if is_own else b.copied(buffer)


def _is_last_use(op: Operation, b: Bufferizer) -> bool:
    """Whether a to_tensor's memref is allocated in its block, and only accessed before it."""
    source, block = op.operands[0].owner, block_of(op)
    if not isinstance(source, Operation) or source.parent is not block:
        return False

    def is_earlier_access(use: Use) -> bool:
        outer = block.find_ancestor_op_in_block(use.operation)
        span = outer and b.live.spans.get(outer)
        is_earlier = span is not None and span < b.live.spans[op]
        return is_earlier and _ACCESSES.get(name_of(use.operation)) == use.index

    others = (use for use in op.operands[0].uses if use.operation is not op)
    is_new = name_of(source) in ("memref.alloc", "bufferization.to_buffer")
    return is_new and all(map(is_earlier_access, others))


@bufferizes("bufferization", "to_buffer to_memref")
def to_buffer(op: Operation, b: Bufferizer) -> SSAValue:
    """A copy too, since the memref's users are not followed."""
    source, type = b.buffer(op.operands[0]), op.results[0].type
    if not is_memref(type):
        return b.build.cast(b.memref(b.copied(source)), type)
    _require_buffer_for(op.results[0], source.type)
    if not fits_identity_layout(type):
        raise Unsupported(f"cannot give {type}; use the identity layout, or dynamic strides")
    plain = MemRefType(type.element_type, type.shape, memory_space=type.memory_space)
    b.write(source, memref := b.build.alloc(plain, source.sizes))
    return b.build.cast(memref, type)


@bufferizes("bufferization", "materialize_in_destination")
def materialize(op: Operation, b: Bufferizer) -> list[Bufferized]:
    source, target = b.buffer(op.operands[0]), op.operands[1]
    if (memref := written_memref(b.live.origin(target)) if op.results else target) is not None:
        _require_buffer_for(memref, source.type)
        b.write(source, b.value(memref))
    return [casted(source, memref_for(type), b) for type in op.result_types]


def _require_buffer_for(memref: SSAValue, plain: MemRefType) -> None:
    wanted = plain.element_type, len(plain.shape)
    if not is_memref(memref.type) or wanted != (memref.type.element_type, len(memref.type.shape)):
        raise Unsupported(f"needs a memref like {plain}, not {memref.type}")

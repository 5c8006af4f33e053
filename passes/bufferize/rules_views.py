"""Slices, reshapes and casts, which become views, and the writing of slices."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial, reduce

from xdsl.dialects.builtin import ArrayAttr, IntegerAttr, MemRefType, i64
from xdsl.ir import Attribute, Operation, SSAValue

from ...dialect.errors import name_of
from ...dialect.types.layout import is_memref, sizes_of
from ..convert.properties import DYNAMIC, Unsupported, integers, items, need, same_length
from .bufferizer import Bufferized, Bufferizer, bufferizes
from .buffers import AliasSet, TensorBuffer, Unranked
from .builder import INDEX, Index, dynamic, memref_type, segment_sizes, static, static_array
from .gathers import Gather, Piece, gathered
from .layouts import (
    Groups,
    buffer_type,
    cast_type,
    collapsed_type,
    expanded_type,
    memref_for,
    subview_type,
)
from .operands import INSERT_SLICES, Slice, mixed_lists, slice_of


def _view(
    source: TensorBuffer, type: MemRefType, sizes: Sequence[Index], new: SSAValue | None
) -> TensorBuffer:
    if type.element_type != source.type.element_type:
        raise Unsupported(f"cannot make elements of {type.element_type} from {source.type}")
    return TensorBuffer(type, sizes, new, source.aliases, source.fill, is_view=True)


def _slice(op: Operation, whole: TensorBuffer, b: Bufferizer) -> Slice:
    at = Slice(*map(b.indices, slice_of(op)))
    if len(at.sizes) != len(whole.sizes):
        raise Unsupported(f"needs {len(whole.sizes)} offsets, not {len(at.sizes)}")
    return at


def _is_all(at: Slice, whole: TensorBuffer, part: Attribute) -> bool:
    is_dense = all(n == 0 for n in at.offsets) and all(n == 1 for n in at.strides)
    return is_dense and list(at.sizes) == list(whole.sizes) and memref_for(part) == whole.type


def _subview(whole: TensorBuffer, at: Slice, part: SSAValue, b: Bufferizer) -> TensorBuffer:
    plain, kept, new = memref_for(part.type), at.kept_dimensions(part), None
    if (memref := whole.memref) is not None:
        type = subview_type(
            memref_type(memref), plain, static(at.offsets), static(at.strides), kept
        )
        lists = [dynamic(numbers) for numbers in at]
        properties = {
            **segment_sizes(1, *map(len, lists)),
            **{f"static_{name}": static_array(getattr(at, name)) for name in Slice._fields},
        }
        operands = [memref, *(value for each in lists for value in each)]
        new = b.build.pure("memref.subview", operands, type, properties)
    return _view(whole, plain, [at.sizes[n] for n in kept], new)


def matching_inserts(op: Operation, b: Bufferizer) -> list[Operation]:
    """Those that put something back into the very tensor and slice that `op` extracts."""
    uses = (use for use in op.operands[0].uses if use.index == 1)
    users = (use.operation for use in uses if use.operation in b.live.spans)
    return [u for u in users if name_of(u) in INSERT_SLICES and slice_of(u) == slice_of(op)]


@bufferizes("tensor", "extract_slice")
def extract_slice(op: Operation, b: Bufferizer) -> TensorBuffer:
    whole = b.buffer(op.operands[0])
    at = _slice(op, whole, b)
    # If all that is left for the whole is to have this slice replaced, the slice may be written.
    for insert in matching_inserts(op, b) if b.may_update(whole, reads=2) else ():
        end = insert if insert.results else insert.parent_op()
        if end and end.parent is op.parent and b.live.spans[insert] > b.live.spans[op]:
            b.loans[insert] = AliasSet(is_own=True)
            part = _subview(whole, at, op.results[0], b)
            return replace(part, aliases=b.loans[insert], is_view=False)
    is_all = _is_all(at, whole, op.results[0].type)
    return whole if is_all else _subview(whole, at, op.results[0], b)


def is_in_place_already(op: Operation, whole: TensorBuffer, b: Bufferizer) -> bool:
    """For an insert_slice. From here on, a slice that was lent counts as an alias again."""
    if (loan := b.loans.pop(op, None)) is None:
        return False
    whole.aliases.merge(loan)
    place = b.buffer(op.operands[0]).place
    view = place and place.owner
    return (
        isinstance(view, Operation)
        and name_of(view) == "memref.subview"
        and view.operands[0] is whole.memref
        and slice_of(view) == _slice(op, whole, b)
    )


def write_slice(op: Operation, source: TensorBuffer, whole: TensorBuffer, b: Bufferizer) -> None:
    b.write(source, b.memref(_subview(whole, _slice(op, whole, b), op.operands[0], b)))


@bufferizes("tensor", "insert_slice")
def insert_slice(op: Operation, b: Bufferizer) -> TensorBuffer | None:
    part, target = op.operands[:2]
    source = b.buffer(part)
    if source.type.element_type != memref_for(target.type).element_type:
        raise Unsupported(f"cannot insert {part.type} into {target.type}")
    if (gather := b.gathers.pop(target, None)) is None:
        whole = b.buffer(target)
        if is_in_place_already(op, whole, b):
            return replace(whole, elements=())
        overlaps = source.aliases.root is whole.aliases.root
        if b.may_update(whole, reads=1 + overlaps):
            write_slice(op, b.copied(source) if overlaps else source, whole, b)
            return replace(whole, elements=())
        if _is_all(_slice(op, whole, b), whole, part.type):
            return source
        gather = Gather(whole, [], _end_of_chain(op, b))
        whole.aliases.add_reads([b.live.spans[gather.last].start])
    at = _slice(op, gather.base, b)
    gather.pieces.append(Piece(source, at, at.kept_dimensions(part)))
    if op is not gather.last:
        source.aliases.add_reads([b.live.spans[gather.last].start])
        b.gathers[op.results[0]] = gather
        return None
    result = b.allocate(gather.base.type, gather.base.sizes)
    element = partial(gathered, b.build, gather, element=b.element)
    b.build.optional.append(b.build.generate(b.memref(result), element))
    return result


def _end_of_chain(op: Operation, b: Bufferizer) -> Operation:
    while op.results[0].has_one_use() and (use := op.results[0].first_use):
        user = use.operation
        is_next = name_of(user) == "tensor.insert_slice" and use.index == 1
        if not is_next or user.parent is not op.parent or user not in b.live.spans:
            break
        if b.live.spans[user] <= b.live.spans[op]:
            break
        op = user
    return op


def _groups(op: Operation, expanded: MemRefType, collapsed: MemRefType) -> Groups:
    groups = [tuple(integers(group)) for group in items(need(op, "reassociation"))]
    ranks = len(expanded.shape), len(collapsed.shape)
    listed = [n for group in groups for n in group]
    if len(groups) != ranks[1] or not all(groups) or (groups and listed != [*range(ranks[0])]):
        raise Unsupported(f"has a reassociation that does not fit ranks {ranks[0]} and {ranks[1]}")
    return groups


@lru_cache(256)
def _reassociation(*groups: tuple[int, ...]) -> dict[str, Attribute]:
    lists = (ArrayAttr([IntegerAttr(n, i64) for n in group]) for group in groups)
    return {"reassociation": ArrayAttr(lists)}


def _expanded(
    source: TensorBuffer, plain: MemRefType, sizes: Sequence[Index], groups: Groups, b: Bufferizer
) -> TensorBuffer:
    same_length("sizes and result dimensions", sizes, plain.shape)
    pairs = zip(sizes, sizes_of(plain), strict=True)
    given = [b.build.index(size) if written is None else written for size, written in pairs]
    new = None
    if (memref := source.memref) is not None:
        type = expanded_type(memref_type(memref), plain, groups)
        properties = {**_reassociation(*groups), "static_output_shape": static_array(given)}
        new = b.build.pure("memref.expand_shape", [memref, *dynamic(given)], type, properties)
    return _view(source, plain, given, new)


def _collapsed(
    source: TensorBuffer, plain: MemRefType, groups: Groups, b: Bufferizer
) -> TensorBuffer:
    times = partial(b.build.arithmetic, "muli")
    sizes = [reduce(times, (source.sizes[n] for n in group)) for group in groups]
    new = None
    if source.memref is not None:
        if (type := collapsed_type(memref_type(source.memref), plain, groups)) is None:
            source, type = b.copied(source), plain
        operands = [b.memref(source)]
        new = b.build.pure("memref.collapse_shape", operands, type, _reassociation(*groups))
    return _view(source, plain, sizes, new)


@bufferizes("tensor", "expand_shape")
def expand_shape(op: Operation, b: Bufferizer) -> TensorBuffer:
    source, plain = b.buffer(op.operands[0]), memref_for(op.results[0].type)
    (sizes,) = mixed_lists([integers(need(op, "static_output_shape"))], b.values(op.operands[1:]))
    return _expanded(source, plain, sizes, _groups(op, plain, source.type), b)


@bufferizes("tensor", "collapse_shape")
def collapse_shape(op: Operation, b: Bufferizer) -> TensorBuffer:
    source, plain = b.buffer(op.operands[0]), memref_for(op.results[0].type)
    return _collapsed(source, plain, _groups(op, source.type, plain), b)


@bufferizes("tensor", "reshape")
def reshape(op: Operation, b: Bufferizer) -> TensorBuffer:
    """Through one dimension."""
    (source, shape), plain = map(b.buffer, op.operands), memref_for(op.results[0].type)
    times = partial(b.build.arithmetic, "muli")

    def flat(type: MemRefType) -> MemRefType:
        is_static = DYNAMIC not in type.get_shape()
        return MemRefType(type.element_type, [type.element_count() if is_static else DYNAMIC])

    def size(n: int) -> SSAValue:
        value = b.element(shape, [n])
        return value if value.type == INDEX else b.build.pure("arith.index_cast", [value], INDEX)

    sizes = [size(n) if known is None else known for n, known in enumerate(sizes_of(plain))]
    if (rank := len(source.sizes)) == 0:
        source = _expanded(source, flat(source.type), [1], [], b)
    elif rank > 1:
        source = _collapsed(source, flat(source.type), [tuple(range(rank))], b)
    if len(dynamic(sizes)) > 1:
        # MLIR cannot lower an expand_shape into several dynamic dimensions.
        result = b.allocate(plain, sizes)
        b.build.generate(b.memref(result), lambda at: b.element(source, [b.build.flat(at, sizes)]))
        return result
    source = replace(casted(source, flat(plain), b), sizes=[reduce(times, sizes, 1)], elements=())
    if not sizes:
        return _collapsed(source, plain, [], b)
    groups = [tuple(range(len(sizes)))]
    return source if len(sizes) == 1 else _expanded(source, plain, sizes, groups, b)


def casted(source: TensorBuffer, plain: MemRefType, b: Bufferizer) -> TensorBuffer:
    if plain == source.type:
        return source
    pairs = list(zip(sizes_of(source.type), sizes_of(plain), strict=False))
    differs = any(None not in pair and pair[0] != pair[1] for pair in pairs)
    if (
        differs
        or plain.element_type != source.type.element_type
        or len(plain.shape) != len(source.sizes)
    ):
        raise Unsupported(f"cannot make {plain} of {source.type}")
    sizes = [old if new is None else new for old, (_, new) in zip(source.sizes, pairs, strict=True)]
    memref = source.memref
    if memref is not None:
        memref = b.build.cast(memref, cast_type(memref_type(memref), plain))
    return replace(source, type=plain, sizes=sizes, memref=memref, uncast=source.place)


@bufferizes("tensor", "cast")
def cast(op: Operation, b: Bufferizer) -> Bufferized:
    source, type = b.get(op.operands[0]), buffer_type(op.results[0].type)
    if isinstance(source, TensorBuffer) and is_memref(type):
        return casted(source, type, b)
    memref, aliases = b.passed(source)
    if not is_memref(type):
        return Unranked(b.build.cast(memref, type), aliases)
    return b.wrap(op.results[0], b.build.cast(memref, type), aliases)

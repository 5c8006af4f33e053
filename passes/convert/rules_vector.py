"""vector, in one dimension."""

from collections.abc import Callable
from functools import partial, reduce
from itertools import accumulate
from typing import cast

from xdsl.dialects.builtin import UnitAttr, VectorType
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr

from ... import dialect as nv
from ...dialect.builder import Term, constant, vector
from ...dialect.builder.control import Terms, branch, index, values_of
from ...dialect.builder.terms import as_type, checked, placed
from ...dialect.errors import listed, name_of
from ...dialect.numerics.dtypes import INDEX, lane_count, lane_type
from ...dialect.types.layout import is_memref, memory_of, sizes_of
from .converter import RULES, Converter, converts
from .kinds import joined
from .properties import (
    DYNAMIC,
    Unsupported,
    affine_map,
    find,
    integer,
    integers,
    need,
    same_length,
    segments,
    word,
)
from .rules_arith import INTEGERS, require
from .rules_memory import subscripts
from .views import View

RULES["vector.fma"] = lambda op, c: RULES["math.fma"](op, c)


def _lanes(type: Attribute) -> int:
    if not (count := lane_count(type)):
        raise Unsupported(f"needs a vector of one dimension, not {type}")
    return count


def _elements(op: Operation, c: Converter, *positions: int) -> list[Term]:
    terms = [c.term(op.operands[position]) for position in positions]
    if len({lane_type(term.type) for term in terms}) > 1:
        raise Unsupported(f"needs one element type, not {listed(term.type for term in terms)}")
    return [term[n] for term in terms for n in range(_lanes(term.type))]


@converts("vector", "broadcast splat shape_cast")
def broadcast(op: Operation, c: Converter) -> Term:
    (term,), type = c.terms(op.operands), op.results[0].type
    scalar = term[0] if lane_count(term.type) == 1 else term
    return term if term.type == type else checked(nv.SplatOp(scalar.value, _lanes(type)))


def _position(op: Operation, c: Converter, first: int) -> int | SSAValue:
    if (static := integer(op, "static_position", DYNAMIC)) != DYNAMIC:
        return static
    if len(op.operands) <= first:
        raise Unsupported("needs a position")
    require(op.operands[first].type, INTEGERS)
    return c.term(op.operands[first]).to(INDEX.type).value


@converts("vector", "extract extractelement")
def extract(op: Operation, c: Converter) -> Term:
    return checked(nv.ExtractOp(c.term(op.operands[0]).value, _position(op, c, 1)))


@converts("vector", "insert insertelement")
def insert(op: Operation, c: Converter) -> Term:
    value, whole = values_of(c.terms(op.operands[:2]))
    return checked(nv.InsertOp(value, whole, _position(op, c, 2)))


@converts("vector", "from_elements")
def from_elements(op: Operation, c: Converter) -> Term:
    return checked(nv.ConstructOp(values_of(c.terms(op.operands)), op.results[0].type))


@converts("vector", "to_elements")
def to_elements(op: Operation, c: Converter) -> Terms:
    return _elements(op, c, 0)


@converts("vector", "shuffle")
def shuffle(op: Operation, c: Converter) -> Term:
    lanes = _elements(op, c, 0, 1)
    mask = integers(need(op, "mask"))
    # -1 stands for poison.
    if not mask or not all(-1 <= number < len(lanes) for number in mask):
        raise Unsupported(f"needs a mask of lanes below {len(lanes)}, not {mask}")
    return vector([lanes[number] for number in mask])


@converts("vector", "interleave")
def interleave(op: Operation, c: Converter) -> Term:
    same_length("lanes", *(range(_lanes(type)) for type in op.operand_types))
    lanes = _elements(op, c, 0, 1)
    pairs = zip(lanes, lanes[len(lanes) // 2 :], strict=False)
    return vector([lane for pair in pairs for lane in pair])


@converts("vector", "deinterleave")
def deinterleave(op: Operation, c: Converter) -> Terms:
    if len(lanes := _elements(op, c, 0)) % 2:
        raise Unsupported(f"needs an even number of lanes, not {len(lanes)}")
    return [vector(lanes[0::2]), vector(lanes[1::2])]


def _slice(op: Operation, size: int, type: Attribute) -> slice:
    if not 0 <= (offset := integer(op, "offsets")) < offset + size <= _lanes(type):
        raise Unsupported(f"cannot take {size} lanes from lane {offset} of {type}")
    if integer(op, "strides", 1) != 1:
        raise Unsupported("needs a stride of 1")
    return slice(offset, offset + size)


@converts("vector", "extract_strided_slice")
def extract_slice(op: Operation, c: Converter) -> Term:
    return vector(_elements(op, c, 0)[_slice(op, integer(op, "sizes"), op.operands[0].type)])


@converts("vector", "insert_strided_slice")
def insert_slice(op: Operation, c: Converter) -> Term:
    both, size = _elements(op, c, 0, 1), _lanes(op.operands[0].type)
    lanes = both[size:]
    lanes[_slice(op, size, op.operands[1].type)] = both[:size]
    return vector(lanes)


@converts("vector", "step")
def step(op: Operation, c: Converter) -> Term:
    lanes = _lanes(op.results[0].type)
    return constant(list(range(lanes)), VectorType(INDEX.type, [lanes]))


@converts("vector", "create_mask constant_mask")
def mask(op: Operation, c: Converter) -> Term:
    (count,) = c.indices(op.operands) or [index(integer(op, "mask_dim_sizes"))]
    lanes = _lanes(op.results[0].type)
    return constant(list(range(lanes)), VectorType(INDEX.type, [lanes])) < count


@converts("vector", "reduction")
def reduction(op: Operation, c: Converter) -> Term:
    kind = word(need(op, "kind"))
    lanes = [*c.terms(op.operands[1:]), *_elements(op, c, 0)]
    return reduce(lambda a, b: joined(kind, a, b, c), lanes)


def _moved(at: Terms, by: int | Term, dimension: int = -1) -> list[Term]:
    if not (indices := list(at)):
        raise Unsupported("needs a memref of at least one dimension")
    indices[dimension] = indices[dimension] + by
    return indices


def _require_lanes_of(view: View, type: Attribute) -> None:
    if not (view.sizes and _lanes(type)) or lane_type(type) != view.storage.element:
        found = f"{len(view.sizes)} dimensions of {view.storage.element}"
        raise Unsupported(f"cannot access {type} in a memref with {found}")


def _if_aligned(
    view: View,
    at: Terms,
    type: Attribute,
    whole: Callable[[], Terms],
    lanewise: Callable[[], Terms],
) -> Terms:
    """Upstream promises only the alignment of an element, which is too little for one access."""
    _require_lanes_of(view, type)
    memory, place = view.place(at)
    assert is_memref(memory.type)
    layout, last = nv.layout_of(type), [None, *sizes_of(memory.type)][-1]
    is_own = memory_of(memory.type) is nv.Memory.REGISTER or lane_type(type) == INDEX.type
    if is_own or not view.is_dense or layout.bits % 8 or (last or _lanes(type)) < _lanes(type):
        return lanewise()
    address = checked(nv.BitAddressOp(memory.value, values_of(place)))
    return branch((address & 8 * layout.alignment - 1) == 0, whole, lanewise)


def _load(view: View, at: Terms, type: Attribute) -> Term:
    if type == view.storage.element:
        return view.load(at)

    def whole() -> Terms:
        memory, place = view.place(at)
        loaded = memory.load(place, _lanes(type))
        cast(nv.LoadOp, loaded.value.owner).guarded = UnitAttr()
        return [loaded]

    def lanewise() -> Terms:
        return [vector([view.load(_moved(at, n)) for n in range(_lanes(type))])]

    return _if_aligned(view, at, type, whole, lanewise)[0]


def _store(view: View, at: Terms, value: Term) -> None:
    if value.type == view.storage.element:
        return view.store(at, value)

    def whole() -> Terms:
        memory, place = view.place(at)
        placed(op := nv.StoreOp(value.value, memory.value, values_of(place)))
        op.guarded = UnitAttr()
        return ()

    def lanewise() -> Terms:
        for n, lane in enumerate(value):
            view.store(_moved(at, n), lane)
        return ()

    _if_aligned(view, at, value.type, whole, lanewise)


@converts("vector", "load")
@converts("affine", "vector_load")
def load(op: Operation, c: Converter) -> Term:
    return _load(c.view(op.operands[0]), subscripts(op, c, 1), op.results[0].type)


@converts("vector", "store")
@converts("affine", "vector_store")
def store(op: Operation, c: Converter) -> None:
    _store(c.view(op.operands[1]), subscripts(op, c, 2), c.term(op.operands[0]))


def _gather(view: View, places: list[Terms], masks: Terms, others: Terms) -> Term:
    same_length("offsets, mask lanes and values", places, masks, others)

    def one(at: Terms, is_on: Term, other: Term) -> Term:
        return branch(is_on, lambda: [view.load(at)], lambda: [other])[0]

    return vector([one(*lane) for lane in zip(places, masks, others, strict=True)])


def _scatter(view: View, places: list[Terms], masks: Terms, values: Terms) -> None:
    same_length("offsets, mask lanes and values", places, masks, values)
    for at, is_on, value in zip(places, masks, values, strict=True):
        branch(is_on, partial(view.store, at, value))


@converts("vector", "maskedload maskedstore gather scatter")
def masked(op: Operation, c: Converter) -> Term | None:
    view, masks, values = c.view(op.operands[0]), _elements(op, c, -2), _elements(op, c, -1)
    at, is_listed = c.indices(op.operands[1 : 1 + len(view.sizes)]), "masked" not in name_of(op)
    if is_listed:
        require(op.operands[-3].type, INTEGERS)
    offsets = [o.to(INDEX.type) for o in _elements(op, c, -3)] if is_listed else range(len(masks))
    return (_gather if op.results else _scatter)(
        view, [_moved(at, o) for o in offsets], masks, values
    )


@converts("vector", "expandload compressstore")
def packed_lanes(op: Operation, c: Converter) -> Term | None:
    """The lanes that are on take neighbouring elements."""
    view, masks, values = c.view(op.operands[0]), _elements(op, c, -2), _elements(op, c, -1)
    require(op.operands[-2].type, nv.Kind.BOOL)
    at, counts = c.indices(op.operands[1:-2]), (mask.to(INDEX.type) for mask in masks[:-1])
    places: list[Terms] = [_moved(at, count) for count in accumulate(counts, initial=index(0))]
    return (_gather if op.results else _scatter)(view, places, masks, values)


@converts("vector", "transfer_read transfer_write")
def transfer(op: Operation, c: Converter) -> Term | None:
    parts = segments(op, op.operands, 4)
    if len(parts[0]) != 1 or len(parts[2 if op.results else 1]) != 1:
        raise Unsupported(f"needs one memref and one {'padding' if op.results else 'vector'}")
    (buffer,), indices, (value,) = parts[:3] if op.results else (*parts[1:3], parts[0])
    view, at, given = c.view(buffer), c.indices(indices), c.term(value)
    type = op.results[0].type if op.results else given.type
    map, lanes = affine_map(need(op, "permutation_map")), _lanes(type)
    same_length("indices and dimensions", at, view.sizes, range(map.num_dims))
    if len(map.results) != 1 or not (op.results or isinstance(map.results[0], AffineDimExpr)):
        raise Unsupported(f"cannot access {type} through {map}")
    (along,) = map.results
    for mask in parts[3]:
        require(mask.type, nv.Kind.BOOL)
        same_length(
            "lanes and mask lanes",
            range(lanes if along.used_dims() else 1),
            range(_lanes(mask.type)),
        )
    if not isinstance(along, AffineDimExpr):
        # A broadcast, whose mask has one lane.
        for mask in c.terms(parts[3]):
            return as_type(branch(mask[0], lambda: [view.load(at)], lambda: [given])[0], type)
        return as_type(view.load(at), type)
    is_inside = any(integers(find(op, "in_bounds")))
    if is_inside and not parts[3] and along.position == len(at) - 1:
        return _load(view, at, type) if op.results else _store(view, at, given)
    places: list[Terms] = [_moved(at, n, along.position) for n in range(lanes)]
    masks = [place[along.position] < view.sizes[along.position] for place in places]
    for mask in c.terms(parts[3]):
        masks = [a & b for a, b in zip(masks, mask, strict=True)]
    if op.results:
        return _gather(view, places, masks, [given] * len(places))
    return _scatter(view, places, masks, list(given))

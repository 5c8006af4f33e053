"""The vector ops that access memory."""

from collections.abc import Callable, Sequence
from functools import cache, partial, reduce
from itertools import accumulate
from typing import cast

from xdsl.dialects.builtin import UnitAttr, VectorType
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.ir.affine import AffineConstantExpr, AffineDimExpr

from ... import dialect as nv
from ...dialect.builder import Term, vector
from ...dialect.builder.control import Terms, branch, index, values_of
from ...dialect.builder.terms import as_type, checked, placed
from ...dialect.errors import name_of
from ...dialect.numerics.dtypes import INDEX, lane_type
from ...dialect.types.layout import is_memref, memory_of, sizes_of
from .converter import Converter, converts
from .properties import Unsupported, affine_map, find, integers, need, same_length, segments
from .rules_arith import INTEGERS, require
from .rules_memory import subscripts
from .rules_vector import elements, lanes_of
from .vectors import (
    Lanes,
    Position,
    assembled,
    flat_type,
    lane_count_of,
    positions,
    require_shape,
    shape_of,
)
from .views import View


def _moved(at: Terms, *by: int | Term) -> list[Term]:
    """Along the last dimensions."""
    if (first := len(at) - len(by)) < 0:
        raise Unsupported(f"needs a memref of at least {len(by)} dimensions, not {len(at)}")
    return [*at[:first], *(start + n for start, n in zip(at[first:], by, strict=True))]


def _if_aligned(
    view: View,
    at: Terms,
    type: Attribute,
    whole: Callable[[], Terms],
    lanewise: Callable[[], Terms],
) -> Terms:
    """Upstream promises only the alignment of an element, which is too little for one access."""
    memory, place = view.place(at)
    assert is_memref(memory.type)
    layout, last = nv.layout_of(type), [None, *sizes_of(memory.type)][-1]
    is_own = memory_of(memory.type) is nv.Memory.REGISTER or lane_type(type) == INDEX.type
    if (
        is_own
        or not view.is_dense
        or layout.bits % 8
        or (last or lane_count_of(type)) < lane_count_of(type)
    ):
        return lanewise()
    address = checked(nv.BitAddressOp(memory.value, values_of(place)))
    return branch((address & 8 * layout.alignment - 1) == 0, whole, lanewise)


def _load_row(view: View, at: Terms, type: Attribute) -> Term:
    def whole() -> Terms:
        memory, place = view.place(at)
        loaded = memory.load(place, lane_count_of(type))
        cast(nv.LoadOp, loaded.value.owner).guarded = UnitAttr()
        return [loaded]

    def lanewise() -> Terms:
        return [vector([view.load(_moved(at, n)) for n in range(lane_count_of(type))])]

    return _if_aligned(view, at, type, whole, lanewise)[0]


def _store_row(view: View, at: Terms, value: Term) -> None:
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


class _Transfer:
    """A vector, each of whose axes goes along a dimension of the view, or else is a broadcast."""

    def __init__(self, view: View, at: Terms, type: Attribute, along: Sequence[int | None]) -> None:
        same_length("indices and dimensions", at, view.sizes)
        if not lane_count_of(type) or lane_type(type) != view.storage.element:
            raise Unsupported(f"cannot access {type} in a memref of {view.storage.element}")
        self._view, self._at, self._type, self._along = view, at, type, along
        self._shape = shape_of(type)
        self._axes = {n: along.index(n) for n in range(len(at)) if n in along}
        """By the view's dimension."""
        self.checked: set[int] = set()
        """The axes that may leave the view, on either side."""
        self.masks: list[Lanes] = []

    @staticmethod
    def of_last_dimensions(view: View, at: Terms, type: Attribute) -> "_Transfer":
        if (first := len(at) - len(shape_of(type))) < 0:
            raise Unsupported(f"cannot access {type} in a memref of {len(at)} dimensions")
        return _Transfer(view, at, type, range(first, len(at)))

    @property
    def mask_shape(self) -> list[int]:
        """A mask is in the view's order, and has no axis for a broadcast."""
        return [self._shape[axis] for axis in self._axes.values()] or [1]

    @property
    def _goes_by_rows(self) -> bool:
        last = len(self._shape) - 1
        is_along_last = self._axes.get(len(self._at) - 1) == last
        return is_along_last and last not in self.checked and not self.masks

    def _place(self, position: Position) -> tuple[Terms, Term | None]:
        """The indices of a lane, and any condition for accessing it."""
        place, conditions = list(self._at), list[Term]()
        for n, axis in self._axes.items():
            place[n] = place[n] + position[axis] if position[axis] else place[n]
            if axis in self.checked:
                conditions += [place[n] >= 0, place[n] < self._view.sizes[n]]
        in_mask = [position[axis] for axis in self._axes.values()] or [0]
        conditions += [mask[in_mask] for mask in self.masks]
        return place, reduce(Term.__and__, conditions) if conditions else None

    def read(self, padding: Term | None = None) -> Term:
        row = VectorType(lane_type(self._type), self._shape[-1:]) if self._goes_by_rows else None

        @cache
        def load(position: Position) -> Term:
            place, is_on = self._place(position)

            def access() -> Terms:
                return [_load_row(self._view, place, row) if row else self._view.load(place)]

            if is_on is None or padding is None:
                return access()[0]
            other = as_type(padding, row or padding.type)
            return branch(is_on, access, lambda: [other])[0]

        def lane(position: Position) -> Term:
            at = tuple(
                0 if n is None else each for n, each in zip(self._along, position, strict=True)
            )
            return load((*at[:-1], 0))[at[-1]] if row else load(at)

        return load((0,)) if row == self._type else assembled(self._type, lane)

    def write(self, value: Term) -> None:
        lanes, by_rows = Lanes(value, self._type), self._goes_by_rows
        for position in positions((*self._shape[:-1], 1) if by_rows else self._shape):
            place, is_on = self._place(position)
            if by_rows:
                own = (lanes[(*position[:-1], n)] for n in range(self._shape[-1]))
                row = value if len(position) == 1 else vector(list(own))
                access = partial(_store_row, self._view, place, row)
            else:
                access = partial(self._view.store, place, lanes[position])
            if is_on is None:
                access()
            else:
                branch(is_on, access)


@converts("vector", "load")
@converts("affine", "vector_load")
def load(op: Operation, c: Converter) -> Term:
    view, at, type = c.view(op.operands[0]), subscripts(op, c, 1), op.results[0].type
    if flat_type(type) == view.storage.element:
        return view.load(at)
    return _Transfer.of_last_dimensions(view, at, type).read()


@converts("vector", "store")
@converts("affine", "vector_store")
def store(op: Operation, c: Converter) -> None:
    view, at, value = c.view(op.operands[1]), subscripts(op, c, 2), c.term(op.operands[0])
    if value.type == view.storage.element:
        return view.store(at, value)
    _Transfer.of_last_dimensions(view, at, op.operands[0].type).write(value)


@converts("vector", "transfer_read transfer_write")
def transfer(op: Operation, c: Converter, mask: SSAValue | None = None) -> Term | None:
    parts = segments(op, op.operands, 4)
    if len(parts[0]) != 1 or len(parts[2 if op.results else 1]) != 1:
        raise Unsupported(f"needs one memref and one {'padding' if op.results else 'vector'}")
    (buffer,), indices, (value,) = parts[:3] if op.results else (*parts[1:3], parts[0])
    view, at, given = c.view(buffer), c.indices(indices), c.term(value)
    type, map = (
        (op.results[0] if op.results else value).type,
        affine_map(need(op, "permutation_map")),
    )
    along = [each.position if isinstance(each, AffineDimExpr) else None for each in map.results]
    broadcasts = map.results.count(AffineConstantExpr(0)) if op.results else 0
    used = {n for n in along if n is not None and n < len(at)}
    if map.num_dims != len(at) or not len(used) + broadcasts == len(along) == len(shape_of(type)):
        raise Unsupported(f"cannot access {type} through {map}")
    access, promised = _Transfer(view, at, type, along), integers(find(op, "in_bounds"))
    access.checked = {axis for axis in range(len(along)) if not any(promised[axis : axis + 1])}
    for each in (*parts[3], *([mask] if mask else ())):
        require(each.type, nv.Kind.BOOL)
        require_shape("a mask", each.type, access.mask_shape)
        access.masks.append(lanes_of(each, c))
    if not op.results:
        return access.write(given)
    if given.type != view.storage.element:
        raise Unsupported(f"needs a padding of {view.storage.element}, not {value.type}")
    return access.read(given)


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
    view, masks, values = c.view(op.operands[0]), elements(op, c, -2), elements(op, c, -1)
    at = c.indices(op.operands[1 : 1 + len(view.sizes)])
    if "masked" in name_of(op):
        places: list[Terms] = [_moved(at, *by) for by in positions(shape_of(op.operands[-1].type))]
    else:
        require(op.operands[-3].type, INTEGERS)
        places = [_moved(at, offset.to(INDEX.type)) for offset in elements(op, c, -3)]
    return (_gather if op.results else _scatter)(view, places, masks, values)


@converts("vector", "expandload compressstore")
def packed_lanes(op: Operation, c: Converter) -> Term | None:
    """The lanes that are on take neighbouring elements."""
    view, masks, values = c.view(op.operands[0]), elements(op, c, -2), elements(op, c, -1)
    require(op.operands[-2].type, nv.Kind.BOOL)
    require_shape("a mask", op.operands[-2].type, [len(masks)])
    at, counts = c.indices(op.operands[1:-2]), (mask.to(INDEX.type) for mask in masks[:-1])
    places: list[Terms] = [_moved(at, count) for count in accumulate(counts, initial=index(0))]
    return (_gather if op.results else _scatter)(view, places, masks, values)

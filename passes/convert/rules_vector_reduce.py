"""The vector ops that reduce, and vector.mask. Each lane gets scalar ops of its own."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr

from ... import dialect as nv
from ...dialect.builder import Term, where
from ...dialect.builder.control import values_of
from ...dialect.builder.terms import checked
from ...dialect.errors import name_of
from ...dialect.numerics.dtypes import lane_dtype, lane_type
from .converter import Converter, converts
from .kinds import identity_of, joined
from .properties import (
    Unsupported,
    affine_map,
    entry_block,
    find,
    integer,
    integers,
    items,
    need,
    word,
)
from .rules_arith import FLOATS, INTEGERS, require, signed
from .rules_vector import lanes_of
from .rules_vector_memory import transfer
from .signatures import check_signature
from .vectors import Position, assembled, lane_count_of, positions, require_shape, shape_of

_Maskable: TypeAlias = Callable[[Operation, Converter, SSAValue | None], Term | None]


def _kind(op: Operation) -> str:
    return "add" if find(op, "kind") is None else word(need(op, "kind"))


def _reduced(
    op: Operation,
    c: Converter,
    shape: Sequence[int],
    kept: Sequence[int],
    share: Callable[[Position], Term],
    initial: SSAValue | None,
    mask: SSAValue | None,
) -> Term:
    """Joins the share of each position in `shape` into the result's lane at its `kept` axes."""
    type, kind, totals = op.results[0].type, _kind(op), dict[Position, Term]()
    require_shape("a result", type, own := [shape[axis] for axis in kept])
    if initial is not None:
        start = lanes_of(initial, c)
        totals = {at: start[at] for at in positions(own)}
    elif mask is not None:
        totals = dict.fromkeys(positions(own), identity_of(kind, lane_type(type), c))
    is_on = mask and lanes_of(mask, c)
    for position in positions(shape):
        old, new = totals.get(at := tuple(position[axis] for axis in kept)), share(position)
        if old is not None:
            new = joined(kind, old, new, c)
            new = where(is_on[position], new, old) if is_on else new
        totals[at] = new
    return assembled(type, totals.__getitem__)


@converts("vector", "reduction multi_reduction")
def reduction(op: Operation, c: Converter, mask: SSAValue | None = None) -> Term:
    lane_count_of(op.operands[0].type)
    source = lanes_of(op.operands[0], c)
    axes = range(len(source.shape))
    dropped = axes if name_of(op) == "vector.reduction" else integers(need(op, "reduction_dims"))
    kept, initial = (
        [axis for axis in axes if axis not in dropped],
        next(iter(op.operands[1:]), None),
    )
    return _reduced(op, c, source.shape, kept, source.__getitem__, initial, mask)


@converts("vector", "scan")
def scan(op: Operation, c: Converter) -> list[Term]:
    """As in MLIR, only an exclusive scan reads its initial value. The second result is its end."""
    source, initial = (lanes_of(operand, c) for operand in op.operands)
    if (axis := integer(op, "reduction_dim")) not in range(len(source.shape)):
        raise Unsupported(f"{op.operands[0].type} has no dimension {axis}")
    if op.operand_types != op.result_types:
        raise Unsupported("needs results of its operands' types")
    others = [size for n, size in enumerate(source.shape) if n != axis]
    require_shape("an initial value", op.operands[1].type, others)
    lag = int(not integer(op, "inclusive"))
    totals, lanes = dict[Position, Term](), dict[Position, Term]()
    for at in positions(source.shape):
        row = (*at[:axis], *at[axis + 1 :])
        if at[axis]:
            share = source[(*at[:axis], at[axis] - lag, *at[axis + 1 :])]
            totals[row] = joined(_kind(op), totals[row], share, c)
        else:
            totals[row] = initial[row] if lag else source[at]
        lanes[at] = totals[row]
    pairs = zip(op.result_types, (lanes, totals), strict=True)
    return [assembled(type, each.__getitem__) for type, each in pairs]


def _product(factors: Iterable[Term], type: Attribute, c: Converter) -> Term:
    """Narrower factors are first extended, and integers with their sign."""
    require(type, INTEGERS | FLOATS)
    is_float, extended = lane_dtype(type).format is not None, list[Term]()
    for factor in factors:
        require(factor.type, FLOATS if is_float else INTEGERS)
        is_as_it_is = is_float or factor.type == lane_type(type)
        extended.append((factor if is_as_it_is else signed(factor, c)).to(lane_type(type)))
    return joined("mul", extended[0], extended[1], c)


@converts("vector", "outerproduct")
def outer_product(op: Operation, c: Converter, mask: SSAValue | None = None) -> Term:
    a, b = (lanes_of(operand, c) for operand in op.operands[:2])
    shape, initial = (*a.shape, *b.shape), next(iter(op.operands[2:]), None)

    def share(at: Position) -> Term:
        return _product([a[at[:1]], b[at[1:]]], op.results[0].type, c)

    return _reduced(op, c, shape, range(len(shape)), share, initial, initial and mask)


@converts("vector", "contract")
def contract(op: Operation, c: Converter, mask: SSAValue | None = None) -> Term:
    maps = [affine_map(each) for each in items(need(op, "indexing_maps"))]
    axes = [[r.position for r in map.results if isinstance(r, AffineDimExpr)] for map in maps]
    shapes = [shape_of(type) for type in op.operand_types]
    if [*map(len, axes)] != [*map(len, shapes)]:
        raise Unsupported("needs a map for each operand, that picks one loop for each dimension")
    sizes = sorted(
        {pair for each in zip(axes, shapes, strict=True) for pair in zip(*each, strict=True)}
    )
    if [axis for axis, _ in sizes] != list(range(maps[0].num_dims)):
        raise Unsupported("needs one size for each loop")
    factors = [(lanes_of(op.operands[n], c), axes[n]) for n in range(2)]

    def share(at: Position) -> Term:
        lanes = (factor[[at[axis] for axis in own]] for factor, own in factors)
        return _product(lanes, op.results[0].type, c)

    return _reduced(op, c, [size for _, size in sizes], axes[2], share, op.operands[2], mask)


_MASKABLE: dict[str, _Maskable] = {
    **dict.fromkeys(("vector.reduction", "vector.multi_reduction"), reduction),
    **dict.fromkeys(("vector.transfer_read", "vector.transfer_write"), transfer),
    **{"vector.outerproduct": outer_product, "vector.contract": contract},
}


@converts("vector", "mask")
def under_mask(op: Operation, c: Converter) -> Term | None:
    inner, mask = entry_block(op).first_op, op.operands[0]
    if inner is None or name_of(inner) not in _MASKABLE or inner.result_types != op.result_types:
        raise Unsupported(f"can only mask one of {', '.join(_MASKABLE)}")
    check_signature(inner)
    require(mask.type, nv.Kind.BOOL)
    result = _MASKABLE[name_of(inner)](inner, c, mask)
    if result is None or len(op.operands) == 1:
        return result
    require_shape("a mask", mask.type, shape_of(op.results[0].type))
    return checked(nv.WhereOp(*values_of([c.term(mask), result, c.term(op.operands[1])])))

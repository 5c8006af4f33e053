"""The vector ops that move lanes about."""

from functools import reduce
from math import prod

from xdsl.dialects.builtin import VectorType
from xdsl.ir import Attribute, Operation, SSAValue

from ... import dialect as nv
from ...dialect.builder import Term, constant, vector
from ...dialect.builder.control import Terms, index, values_of
from ...dialect.builder.terms import checked
from ...dialect.errors import listed
from ...dialect.numerics.dtypes import INDEX, lane_count, lane_type
from .converter import RULES, Converter, converts
from .properties import DYNAMIC, Unsupported, find, integers, need, same_length
from .rules_arith import INTEGERS, require
from .strided import Number, position, row_major
from .vectors import (
    Lanes,
    Position,
    assembled,
    lane_count_of,
    positions,
    require_shape,
    result_type,
    shape_of,
)

RULES["vector.fma"] = lambda op, c: RULES["math.fma"](op, c)


def lanes_of(value: SSAValue, c: Converter) -> Lanes:
    return Lanes(c.term(value), value.type)


def elements(op: Operation, c: Converter, *operands: int) -> list[Term]:
    terms = [c.term(op.operands[n]) for n in operands]
    if len({lane_type(term.type) for term in terms}) > 1:
        raise Unsupported(f"needs one element type, not {listed(term.type for term in terms)}")
    return [term[n] for term in terms for n in range(lane_count_of(term.type))]


@converts("vector", "broadcast splat")
def broadcast(op: Operation, c: Converter) -> Term:
    source, type = lanes_of(op.operands[0], c), op.results[0].type
    if prod(source.shape) == lane_count_of(type) and lane_count(source.term.type):
        return source.term

    def lane(at: Position) -> Term:
        pairs = zip(at[len(at) - len(source.shape) :], source.shape, strict=False)
        return source[[0 if size == 1 else n for n, size in pairs]]

    return assembled(type, lane)


@converts("vector", "shape_cast")
def shape_cast(op: Operation, c: Converter) -> Term:
    return c.term(op.operands[0])


@converts("vector", "transpose")
def transpose(op: Operation, c: Converter) -> Term:
    source, order = lanes_of(op.operands[0], c), integers(need(op, "permutation"))
    if sorted(order) != list(range(len(source.shape))):
        raise Unsupported(f"needs a permutation of {len(source.shape)} dimensions, not {order}")
    require_shape("a result", type := op.results[0].type, [source.shape[n] for n in order])
    return assembled(type, lambda at: source[[at[order.index(n)] for n in range(len(at))]])


def _lanes_at(op: Operation, c: Converter, first: int, part: Attribute) -> list[int | SSAValue]:
    """Where a part lies in the vector, which is the operand before `first`."""
    lane_count_of(whole := op.operands[first - 1].type)
    dynamic, shape = op.operands[first:], shape_of(whole)
    given = find(op, "static_position")
    static = [DYNAMIC] * len(dynamic) if given is None else integers(given)
    pairs = zip(static, shape, strict=False)
    if len(static) > len(shape) or not all(n == DYNAMIC or 0 <= n < size for n, size in pairs):
        raise Unsupported(f"{whole} has no position {static}")
    same_length(
        "dynamic positions and their operands", [n for n in static if n == DYNAMIC], dynamic
    )
    require_shape("a part", part, shape[len(static) :])
    for value in dynamic:
        require(value.type, INTEGERS)
    terms = (term.to(INDEX.type) for term in c.terms(dynamic))
    at: list[Number] = [next(terms) if n == DYNAMIC else n for n in static]
    start = position(0, row_major(shape)[: len(at)], at)
    lanes = (position(start, [1], [n]) for n in range(prod(shape_of(part))))
    return [lane if isinstance(lane, int) else lane.value for lane in lanes]


@converts("vector", "extract extractelement")
def extract(op: Operation, c: Converter) -> Term:
    whole, type = c.term(op.operands[0]).value, op.results[0].type
    lanes = [checked(nv.ExtractOp(whole, at)) for at in _lanes_at(op, c, 1, type)]
    return lanes[0] if lane_count(type) is None else vector(lanes)


@converts("vector", "insert insertelement")
def insert(op: Operation, c: Converter) -> Term:
    part, whole = lanes_of(op.operands[0], c), c.term(op.operands[1])
    for own, at in zip(
        positions(part.shape), _lanes_at(op, c, 2, op.operands[0].type), strict=True
    ):
        whole = checked(nv.InsertOp(part[own].value, whole.value, at))
    return whole


@converts("vector", "from_elements")
def from_elements(op: Operation, c: Converter) -> Term:
    return checked(nv.ConstructOp(values_of(c.terms(op.operands)), result_type(op)))


@converts("vector", "to_elements")
def to_elements(op: Operation, c: Converter) -> Terms:
    return elements(op, c, 0)


@converts("vector", "shuffle")
def shuffle(op: Operation, c: Converter) -> Term:
    """It picks along the first dimension."""
    lanes, size = elements(op, c, 0, 1), prod(shape_of(op.operands[0].type)[1:])
    rows = [lanes[n : n + size] for n in range(0, len(lanes), size)]
    mask = integers(need(op, "mask"))
    # -1 stands for poison.
    if not mask or not all(-1 <= number < len(rows) for number in mask):
        raise Unsupported(f"needs a mask of numbers below {len(rows)}, not {mask}")
    return vector([lane for number in mask for lane in rows[number]])


@converts("vector", "interleave")
def interleave(op: Operation, c: Converter) -> Term:
    same_length("lanes", *(range(lane_count_of(type)) for type in op.operand_types))
    lanes = elements(op, c, 0, 1)
    pairs = zip(lanes, lanes[len(lanes) // 2 :], strict=False)
    return vector([lane for pair in pairs for lane in pair])


@converts("vector", "deinterleave")
def deinterleave(op: Operation, c: Converter) -> Terms:
    if len(lanes := elements(op, c, 0)) % 2:
        raise Unsupported(f"needs an even number of lanes, not {len(lanes)}")
    return [vector(lanes[0::2]), vector(lanes[1::2])]


def _corner(op: Operation, part: Position, whole: Attribute) -> list[int]:
    """Where a slice of this shape, and of the same rank, starts."""
    shape, offsets = shape_of(whole), integers(need(op, "offsets"))
    offsets += [0] * (len(shape) - len(offsets))
    same_length("offsets and dimensions", offsets, part, shape)
    if not all(0 <= n <= room - size for n, size, room in zip(offsets, part, shape, strict=True)):
        raise Unsupported(f"cannot take {list(part)} lanes from lane {offsets} of {whole}")
    if set(integers(find(op, "strides"))) - {1}:
        raise Unsupported("needs strides of 1")
    return offsets


@converts("vector", "extract_strided_slice")
def extract_slice(op: Operation, c: Converter) -> Term:
    source, sizes = lanes_of(op.operands[0], c), integers(need(op, "sizes"))
    require_shape("a result", type := op.results[0].type, [*sizes, *source.shape[len(sizes) :]])
    corner = _corner(op, shape_of(type), op.operands[0].type)
    return assembled(type, lambda at: source[[a + b for a, b in zip(corner, at, strict=True)]])


@converts("vector", "insert_strided_slice")
def insert_slice(op: Operation, c: Converter) -> Term:
    part, whole = (lanes_of(operand, c) for operand in op.operands)
    missing = len(whole.shape) - len(part.shape)
    corner = _corner(op, shape := (1,) * missing + part.shape, op.operands[1].type)

    def lane(at: Position) -> Term:
        own = [a - b for a, b in zip(at, corner, strict=True)]
        is_inside = all(0 <= n < size for n, size in zip(own, shape, strict=True))
        return part[own[missing:]] if is_inside else whole[at]

    return assembled(op.operands[1].type, lane)


def _counting(type: Attribute, axis: int) -> Term:
    """Each lane's position along an axis."""
    numbers = [at[axis] for at in positions(shape_of(type) or [1])]
    return constant(numbers, VectorType(INDEX.type, [lane_count_of(type)]))


@converts("vector", "step")
def step(op: Operation, c: Converter) -> Term:
    return _counting(op.results[0].type, 0)


@converts("vector", "create_mask constant_mask")
def mask(op: Operation, c: Converter) -> Term:
    counts = c.indices(op.operands) or [*map(index, integers(need(op, "mask_dim_sizes")))]
    same_length("sizes and dimensions", counts, shape_of(type := op.results[0].type) or [1])
    return reduce(Term.__and__, (_counting(type, n) < count for n, count in enumerate(counts)))

"""scf, affine and func."""

from collections.abc import Callable, Sequence
from functools import partial, reduce

from xdsl.dialects.builtin import AffineSetAttr
from xdsl.ir import Attribute, Operation, Region

from ... import dialect as nv
from ...dialect.builder import Term, constant, maximum, minimum
from ...dialect.builder.control import (
    Nest,
    Terms,
    branch,
    combine,
    flattened,
    index,
    known,
    loop,
    make,
    repeat,
    terms_of,
)
from ...dialect.builder.terms import placed
from ...dialect.errors import listed, name_of
from ...dialect.numerics.dtypes import INDEX, lane_count, lane_dtype
from ...dialect.traversal import callee_name
from .affine import applied, evaluated, require_indices
from .converter import Converted, Converter, converts, whole
from .kinds import accumulated, atomic_kind, identity_of, kind_of
from .properties import (
    DYNAMIC,
    Unsupported,
    affine_map,
    entry_block,
    find,
    groups,
    integer,
    integers,
    need,
    same_length,
    segments,
    text,
)
from .rules_arith import INTEGERS, require, signed, unsigned
from .vectors import flat_type
from .views import converted_type

_MOST_INLINED_OPS = 100_000


@converts("scf", "for")
def counted_loop(op: Operation, c: Converter) -> Terms:
    terms = c.terms(op.operands)
    require(type := terms[0].type, INTEGERS)
    if lane_count(type) or any(term.type != type for term in terms[:3]):
        raise Unsupported(f"needs bounds of one scalar type, not {listed(op.operand_types[:3])}")
    read = signed if find(op, "unsignedCmp") is None else unsigned
    bounds = [read(term, c) for term in terms[:3]]

    def body(arguments: Terms) -> Terms:
        return c.inline(op.regions[0], [arguments[0].to(type), *arguments[1:]])

    if all(_fits_index(bound, c) for bound in bounds):
        return loop([bound.to(INDEX.type) for bound in bounds], terms[3:], body)
    # nv.for counts in `index`, which would cut these bounds short.
    lower, upper, step = bounds
    _, *results = repeat(
        [lower, *terms[3:]], lambda a: [a[0] < upper, *a], lambda a: [a[0] + step, *body(a)]
    )
    return results


def _fits_index(term: Term, c: Converter) -> bool:
    if term.type == INDEX.type:
        return True
    half = 1 << c.index_bits - 1
    number = known(term)
    values = lane_dtype(term.type).integer_range(c.index_bits) if number is None else [number]
    return -half <= values[0] and values[-1] < half


def _either_region(op: Operation, c: Converter, condition: Term) -> Terms:
    first, second = op.regions
    otherwise = (lambda: c.inline(second)) if second.blocks else None
    return branch(condition, lambda: c.inline(first), otherwise)


@converts("scf", "if")
def conditional(op: Operation, c: Converter) -> Terms:
    return _either_region(op, c, *c.terms(op.operands))


@converts("scf", "while")
def conditional_loop(op: Operation, c: Converter) -> Terms:
    before, after = op.regions
    end = entry_block(op).last_op
    if end is None or name_of(end) != "scf.condition" or not end.operands:
        raise Unsupported("needs an scf.condition at the end of its first region")
    return repeat(c.terms(op.operands), lambda a: c.inline(before, a), lambda a: c.inline(after, a))


@converts("scf", "index_switch")
def switch(op: Operation, c: Converter) -> Terms:
    (value,), (default, *regions) = c.indices(op.operands), op.regions
    same_length("cases and case regions", numbers := integers(need(op, "cases")), regions)
    cases = sorted(zip(numbers, regions, strict=True), key=lambda pair: pair[0])

    def among(known: Sequence[tuple[int, Region]]) -> Terms:
        """By halves, so that many cases nest only a little."""
        if len(known) == 1:
            return c.inline(known[0][1])
        low, high = known[: len(known) // 2], known[len(known) // 2 :]
        return branch(value < high[0][0], lambda: among(low), lambda: among(high))

    if not cases:
        return c.inline(default)
    is_listed = reduce(Term.__or__, (value == number for number, _ in cases))
    return branch(is_listed, lambda: among(cases), lambda: c.inline(default))


@converts("scf", "execute_region")
@converts("memref", "alloca_scope")
def in_place(op: Operation, c: Converter) -> Sequence[Converted]:
    return [c.get(value) for value in c.block(op.regions[0])]


def _reduced_by(c: Converter, region: Region, total: Term, share: Term) -> Term:
    if region.first_block is None or region.block.is_empty:
        raise Unsupported("has an empty reduction region")
    *ops, end = region.block.ops
    if len(ops) == 1 and (kind := kind_of(ops[0])):
        is_plain = {*ops[0].operands} == {*region.block.args}
        if is_plain and tuple(end.operands) == tuple(ops[0].results):
            return accumulated(kind, total, share, c)
    return combine([total], [share], lambda sides: c.inline(region, sides))[0]


def _bounds(*lists: Terms) -> list[Terms]:
    same_length("lower bounds, upper bounds and steps", *lists)
    return list(zip(*map(require_indices, lists), strict=True))


def _scf_parallel(op: Operation, c: Converter) -> Nest:
    *ranges, initial = segments(op, c.terms(op.operands), 4)
    rank, end = len(ranges[0]), entry_block(op).last_op

    def body(arguments: Terms) -> Terms:
        shares = c.inline(op.regions[0], arguments[:rank])
        regions = end.regions if end else ()
        same_length("reductions, initial values and reduced values", regions, initial, shares)
        parts = zip(regions, arguments[rank:], shares, strict=True)
        return [_reduced_by(c, *part) for part in parts]

    return Nest(_bounds(*ranges), initial, body)


def mixed(static: Sequence[int], dynamic: Terms) -> list[Term]:
    """Upstream's list of numbers, in which a mark stands for each operand."""
    if static.count(DYNAMIC) != len(dynamic):
        raise Unsupported(f"needs {static.count(DYNAMIC)} operands for a list, not {len(dynamic)}")
    operands = iter(require_indices(dynamic))
    return [next(operands) if number == DYNAMIC else index(number) for number in static]


def _scf_forall(op: Operation, c: Converter) -> Nest:
    names = ("staticLowerBound", "staticUpperBound", "staticStep")
    parts = zip(names, segments(op, c.terms(op.operands), 4), strict=False)
    ranges = [mixed(integers(need(op, name)), terms) for name, terms in parts]
    return Nest(_bounds(*ranges), (), partial(c.inline, op.regions[0]))


def _affine_parallel(op: Operation, c: Converter) -> Nest:
    terms, ends = c.terms(op.operands), list[list[Term]]()
    for side, pick in (("lower", maximum), ("upper", minimum)):
        map = affine_map(need(op, f"{side}BoundsMap"))
        own, terms = terms[: (count := map.num_dims + map.num_symbols)], terms[count:]
        sizes = integers(need(op, f"{side}BoundsGroups"))
        if sum(sizes) != len(map.results) or min(sizes, default=1) < 1:
            raise Unsupported(f"has {side}BoundsGroups of {sizes} for {map}")
        ends.append([reduce(pick, group) for group in groups(applied(map, own), sizes)])
    steps = [index(step) for step in integers(need(op, "steps"))]
    kinds = [atomic_kind(number) for number in integers(find(op, "reductions"))]
    same_length("reductions and results", kinds, op.results)

    def body(arguments: Terms) -> Terms:
        shares = c.inline(op.regions[0], arguments[: len(steps)])
        same_length("reductions and yielded values", kinds, shares)
        parts = zip(kinds, arguments[len(steps) :], shares, strict=True)
        return [accumulated(*part, c) for part in parts]

    initial = [
        identity_of(kind, flat_type(type), c)
        for kind, type in zip(kinds, op.result_types, strict=True)
    ]
    return Nest(_bounds(*ends, steps), initial, body)


PARALLEL_LOOPS: dict[str, Callable[[Operation, Converter], Nest]] = {
    "scf.parallel": _scf_parallel,
    "scf.forall": _scf_forall,
    "affine.parallel": _affine_parallel,
}


@converts("scf", "parallel forall")
@converts("affine", "parallel")
def parallel_loop(op: Operation, c: Converter) -> Terms:
    nest = PARALLEL_LOOPS[name_of(op)](op, c)
    return c.distribute(op, nest)


def _results_of(op: Operation, name: str, operands: Terms) -> Terms:
    if not (results := applied(affine_map(need(op, name)), operands)):
        raise Unsupported(f"needs a result in its {name}")
    return results


@converts("affine", "apply min max")
def affine_value(op: Operation, c: Converter) -> Term:
    results = _results_of(op, "map", c.terms(op.operands))
    return reduce(minimum if name_of(op) == "affine.min" else maximum, results)


@converts("affine", "linearize_index delinearize_index")
def change_basis(op: Operation, c: Converter) -> Terms:
    """The outermost size may be left out, and counts for nothing."""
    static, terms = integers(need(op, "static_basis")), c.indices(op.operands)
    count = len(terms) - static.count(DYNAMIC)
    parts = max(count, len(op.results))
    if min(count, len(op.results)) != 1 or parts - len(static) not in (0, 1):
        raise Unsupported(f"has a basis of {len(static)} sizes, which does not fit its indices")
    basis, is_joining = [index(1), *mixed(static, terms[count:])], len(op.results) == 1
    if is_joining:
        return [flattened(terms[:count], basis[-count:])]
    position, digits = terms[0], list[Term]()
    for size in basis[: -len(op.results) : -1]:
        position, digits = position // size, [position % size, *digits]
    return [position, *digits]


@converts("cf", "assert")
def assertion(op: Operation, c: Converter) -> None:
    placed(nv.AssertOp(c.term(op.operands[0]).value, text(op, "msg")))


@converts("affine", "for")
def affine_loop(op: Operation, c: Converter) -> Terms:
    lower, upper, initial = segments(op, c.terms(op.operands), 3)
    start = reduce(maximum, _results_of(op, "lowerBoundMap", lower))
    stop = reduce(minimum, _results_of(op, "upperBoundMap", upper))
    step = index(integer(op, "step"))
    return loop([start, stop, step], initial, lambda a: c.inline(op.regions[0], a))


@converts("affine", "if")
def affine_conditional(op: Operation, c: Converter) -> Terms:
    terms, holds = c.indices(op.operands), constant(True)
    if not isinstance(condition := need(op, "condition"), AffineSetAttr):
        raise Unsupported(f"needs an affine set, not {condition}")
    dims, symbols = terms[: condition.data.num_dims], terms[condition.data.num_dims :]
    for constraint in condition.data.constraints:
        sides = (evaluated(side, dims, symbols) for side in (constraint.lhs, constraint.rhs))
        holds &= make({"ge": nv.GeOp, "le": nv.LeOp, "eq": nv.EqOp}[constraint.kind.name], *sides)
    return _either_region(op, c, holds)


@converts("func", "call")
def call(op: Operation, c: Converter) -> Sequence[Converted]:
    """A function has one type for each buffer, so one that is given a view is inlined."""
    name, arguments = callee_name(op), [c.get(operand) for operand in op.operands]
    if (callee := c.symbols.callee(op)) is None:
        raise Unsupported(f"device code can only call a function with a body, not @{name}")
    same_length("operands and parameters", arguments, types := entry_block(callee).arg_types)
    pairs = zip(arguments, types, strict=True)
    if callee not in c.must_inline and all(_is_passed_whole(*pair) for pair in pairs):
        copy = type(op).create(
            operands=[whole(argument).value for argument in arguments],
            result_types=[*map(flat_type, op.result_types)],
            properties=dict(op.properties),
            attributes=dict(op.attributes),
        )
        c.calls.append((copy, callee))
        return terms_of(copy.results)
    c.inlined_ops += sum(1 for _ in callee.walk())
    if callee in c.inlining or c.inlined_ops > _MOST_INLINED_OPS:
        raise Unsupported(f"must inline @{name}, which calls itself or makes too many ops")
    c.inlining.append(callee)
    c.absorbed.add(callee)
    results = [c.get(value) for value in c.block(callee.regions[0], arguments)]
    c.inlining.pop()
    return results


def _is_passed_whole(argument: Converted, type: Attribute) -> bool:
    if isinstance(argument, Term):
        return argument.type == flat_type(type)
    if not argument.is_plain or isinstance(argument.storage.memory.value.owner, nv.TableOp):
        return False
    return argument.storage.memory.type == converted_type(type)

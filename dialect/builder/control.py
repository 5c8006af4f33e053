"""For passes that write with terms: indices, and loops and branches whose bodies are functions."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from ... import dialect as nv
from ..numerics.dtypes import INDEX
from ..ops.base import word_property
from ..ops.constant import constant_integer
from .op_builder import OpBuilder
from .terms import Term, apply, checked, placed

Terms: TypeAlias = Sequence[Term]
Body: TypeAlias = Callable[[Terms], Terms | None]


def current() -> OpBuilder:
    builder = OpBuilder.current()
    assert builder is not None
    return builder


def building(block: Block, before: Operation | None = None) -> AbstractContextManager[None]:
    """Moves the insertion point, and keeps the location."""
    return current().at(block, before).active()


def index(number: int) -> Term:
    """Passes make these by the thousand, so it skips the constructor's checks."""
    op = nv.ConstantOp.create(result_types=[INDEX.type], properties={"value": _index(number)})
    return Term(op.results[0])


@lru_cache(4096)
def _index(number: int) -> Attribute:
    return nv.ConstantAttr(nv.Constant.of(number, INDEX.type))


def known(term: Term) -> int | None:
    return constant_integer(term.value)


def is_same(a: Term, b: Term) -> bool:
    return a.value is b.value or (known(a) is not None and known(a) == known(b))


def moved(start: Term, count: Term, step: Term) -> Term:
    distance = count if known(step) == 1 else count * step
    return distance if known(start) == 0 else start + distance


def flattened(indices: Terms, sizes: Terms) -> Term:
    """The position in row-major order."""
    position = indices[0] if indices else index(0)
    for each, size in zip(indices[1:], sizes[1:], strict=True):
        position = position * size + each
    return position


def unflattened(position: Term, sizes: Terms) -> list[Term]:
    indices: list[Term] = []
    for size in reversed(sizes[1:]):
        indices.insert(0, apply(nv.ModOp, position, size))
        position = apply(nv.DivOp, position, size)
    return [position, *indices][: len(sizes)]


def values_of(terms: Terms) -> list[SSAValue]:
    return [term.value for term in terms]


def terms_of(values: Sequence[SSAValue]) -> list[Term]:
    return [Term(value) for value in values]


def make(op: type[nv.ScalarOp], *operands: Term) -> Term:
    """Unlike the builder's operators, this promotes nothing."""
    return checked(op(*values_of(operands)))


def region(types: Sequence[Attribute], body: Body) -> Region:
    block = Block(arg_types=types)
    with building(block):
        if passed := body(terms_of(block.args)):
            nv.YieldOp(*values_of(passed))
    return Region(block)


def finished(op: nv.NvOp) -> list[Term]:
    """What is inside was verified as it was made."""
    op.verify(verify_nested_ops=False)
    return terms_of(op.results)


def loop(
    bounds: Terms,
    initial: Terms,
    body: Body,
    binding: nv.ParallelType | None = None,
    unroll: int | None = None,
) -> list[Term]:
    """`body` takes the counter and the carried values."""
    inside = region([INDEX.type, *(term.type for term in initial)], body)
    lower, upper, step = values_of(bounds)
    op = nv.ForOp(lower, upper, step, values_of(initial), inside, binding)
    if unroll:
        op.unroll_count = unroll
    return finished(op)


def branch(
    condition: Term,
    then: Callable[[], Terms | None],
    otherwise: Callable[[], Terms | None] | None = None,
    kind: nv.Predicate | None = None,
    remark: str | None = None,
) -> list[Term]:
    first = region((), lambda _: then())
    second = otherwise and region((), lambda _: otherwise())
    op = nv.IfOp(condition.value, first, second, kind)
    op.remark = word_property(remark)
    return finished(op)


def repeat(initial: Terms, test: Callable[[Terms], Terms], body: Body) -> list[Term]:
    """`test` gives the condition, and then the values for `body` or for the results."""
    before = Block(arg_types=[term.type for term in initial])
    with building(before):
        condition, *passed = values_of(test(terms_of(before.args)))
        nv.ConditionOp(condition, *passed)
    after = region([value.type for value in passed], body)
    return finished(nv.WhileOp(values_of(initial), Region(before), after))


def combine(left: Terms, right: Terms, body: Body) -> list[Term]:
    inside = region([term.type for term in (*left, *right)], body)
    return finished(nv.CombineOp(values_of(left), values_of(right), inside))


def barrier() -> None:
    placed(nv.BarrierOp())


class Nest(NamedTuple):
    """Loops whose iterations are independent."""

    bounds: Sequence[Terms]
    initial: Terms
    body: Body
    """Takes all counters, and then the carried values."""


def nested_loops(nest: Nest, bindings: Sequence[nv.ParallelType | None] = ()) -> Terms:
    def level(counters: Terms, carried: Terms) -> Terms:
        if (n := len(counters)) == len(nest.bounds):
            return nest.body([*counters, *carried]) or ()
        binding = bindings[n] if bindings else None
        return loop(nest.bounds[n], carried, lambda a: level([*counters, a[0]], a[1:]), binding)

    return level((), nest.initial)

"""Loops and branches whose bodies are functions that give the values to yield."""

from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple, TypeAlias

from xdsl.builder import Builder, ImplicitBuilder
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint

from ... import dialect as nv
from ...dialect.builder import Term
from ...dialect.builder.terms import checked, placed
from ...dialect.dtypes import INDEX
from .indices import Terms

Body: TypeAlias = Callable[[Terms], Terms | None]
ORIGIN = ContextVar[Operation | None]("origin", default=None)
BLOCK = ContextVar[Block]("block")


@contextmanager
def building(block: Block, before: Operation | None = None) -> Generator[None]:
    """Ops made inside go into the block, with the location of `ORIGIN`."""
    token, place = BLOCK.set(block), InsertPoint(block, before)
    try:
        with ImplicitBuilder(Builder(place, operation_insertion_handler=[_locate])):
            yield
    finally:
        BLOCK.reset(token)


def _locate(op: Operation) -> None:
    if origin := ORIGIN.get():
        op.location = origin.location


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
    bounds: Terms, initial: Terms, body: Body, binding: nv.ParallelType | None = None
) -> list[Term]:
    """`body` takes the counter and the carried values."""
    inside = region([INDEX.type, *(term.type for term in initial)], body)
    lower, upper, step = values_of(bounds)
    return finished(nv.ForOp(lower, upper, step, values_of(initial), inside, binding))


def branch(
    condition: Term,
    then: Callable[[], Terms | None],
    otherwise: Callable[[], Terms | None] | None = None,
) -> list[Term]:
    first = region((), lambda _: then())
    second = otherwise and region((), lambda _: otherwise())
    return finished(nv.IfOp(condition.value, first, second))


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

"""For passes that write with terms: indices, and loops and branches whose bodies are functions."""

from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from threading import RLock
from typing import NamedTuple, TypeAlias

from xdsl.builder import Builder, ImplicitBuilder
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint

from .. import dialect as nv
from ..dialect.builder import Term, apply, constant
from ..dialect.builder.terms import checked, placed
from ..dialect.numerics.dtypes import INDEX
from ..dialect.ops.scalar.values import constant_integer
from .simt.building import block_of, set_unroll

Terms: TypeAlias = Sequence[Term]
Body: TypeAlias = Callable[[Terms], Terms | None]
ORIGIN = ContextVar[Operation | None]("origin", default=None)
BLOCK = ContextVar[Block]("block")
# An ImplicitBuilder swaps a method of all ops, which the first thread to finish would swap back.
_ONE_AT_A_TIME = RLock()


@contextmanager
def building(block: Block, before: Operation | None = None) -> Generator[None]:
    """Ops made inside go into the block, with the location of `ORIGIN`."""
    token, place = BLOCK.set(block), InsertPoint(block, before)
    try:
        with _ONE_AT_A_TIME, ImplicitBuilder(Builder(place, operation_insertion_handler=[_locate])):
            yield
    finally:
        BLOCK.reset(token)


def _locate(op: Operation) -> None:
    if origin := ORIGIN.get():
        op.location = origin.location


@contextmanager
def before(op: Operation) -> Generator[None]:
    """Ops made inside go before it, and take its location."""
    token = ORIGIN.set(op)
    try:
        with building(block_of(op), op):
            yield
    finally:
        ORIGIN.reset(token)


def cloned(ops: Sequence[Operation], values: dict[SSAValue, SSAValue]) -> list[Operation]:
    """The copies keep their locations. xDSL's own `clone` does not work while building."""
    copies: list[Operation] = []
    for op in ops:
        copies.append(copy := op.clone_without_regions(values))
        copy.location = op.location
        for old, new in zip(op.regions, copy.regions, strict=True):
            for block in old.blocks:
                with building(inner := Block(arg_types=block.arg_types)):
                    for argument, own in zip(block.args, inner.args, strict=True):
                        values[argument], own.name_hint = own, argument.name_hint
                    cloned(list(block.ops), values)
                new.add_block(inner)
    return copies


def index(number: int) -> Term:
    return constant(number, INDEX.type)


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
        set_unroll(op, unroll)
    return finished(op)


def branch(
    condition: Term,
    then: Callable[[], Terms | None],
    otherwise: Callable[[], Terms | None] | None = None,
    kind: nv.Predicate | None = None,
) -> list[Term]:
    first = region((), lambda _: then())
    second = otherwise and region((), lambda _: otherwise())
    return finished(nv.IfOp(condition.value, first, second, kind))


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

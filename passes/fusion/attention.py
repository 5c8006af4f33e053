"""Replaces a matmul, a softmax and a matmul with one statement, which never stores the scores."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from math import inf

from ...dialect.builder.control import known
from ...dialect.errors import name_of
from ..convert.indices import substituted
from ..convert.properties import Unsupported
from ..convert.views import Storage
from .expressions import Expression
from .softmax_weights import Softmax
from .statements import Footprint, Read, Statement, Write
from .tracing import Tracer, Untraceable, is_matmul

_SHORTEST_LENGTH, _HEAD_SIZES, _LEAST_PRODUCTS = 16, range(16, 257), 1 << 21
_MOST_COVERED = 64
_MAXIMA = ("arith.maximumf", "arith.maxnumf")


class _RowWrite(Write):
    @property
    def is_whole(self) -> bool:
        """Though it lacks the axis of the columns."""
        return True


class Attention(Statement):
    """It has the axes and the writes of the last op that it covers, and may read anywhere.

    The writes of the rows' statistics follow those.
    """

    def __init__(self, covered: Sequence[Statement], statistics: Sequence[Write]) -> None:
        super().__init__(covered[-1].nest, for_host=True)
        second = max(n for n, each in enumerate(covered) if is_matmul(each))
        results = (tracer := Tracer(covered, covered[second:])).results()
        beside = [*map(tracer.beside, statistics)]
        softmax = Softmax(results, [value for _, value in beside])
        self.softmax, self.is_root, self.is_costly, self.parts = softmax, True, True, None
        self.loads = {read: None for each in (*results, *softmax.statistics) for read in each.reads}
        storages = dict.fromkeys(read.access.storage for read in self.loads)
        self.gathers = [Read(Footprint(storage, ())) for storage in storages]
        self.axes, self.reduced = self.parallel, []
        self.copies = dict.fromkeys((each, each.own) for each in covered)

        factors, self.scales = softmax.factors
        self.queries, self.keys = sorted(factors, key=lambda each: softmax.keys in each.axes)
        rows = self._only_in(self.queries, self.keys, softmax.values)
        columns = self._only_in(softmax.values, softmax.largest)
        depth = softmax.product.axis
        is_product = softmax.keys in self.keys.axes - self.queries.axes and all(
            depth in each.axes for each in factors
        )
        if not (rows and len(columns) == 1 and is_product):
            raise Untraceable
        # Grouped heads share their keys too.
        self.row, self.column = max(rows[::-1], key=lambda a: self.elements([a])), columns[0]
        self.batch = [axis for axis in self.parallel if axis not in (self.row, self.column)]

        for write, (at, _) in zip(statistics, beside, strict=True):
            storage, indices = write.access
            cells = Counter(at[axis] for axis in write.statement.parallel)
            if cells != Counter([*self.batch, self.row]) or storage in (*storages, *self.written):
                raise Untraceable
            self.writes.append(_RowWrite(self, Footprint(storage, substituted(indices, at))))
        self.inputs, self.initial = [], [None] * len(self.writes)

    def _only_in(self, value: Expression, *others: Expression) -> list[int]:
        own = value.axes.difference(*(each.axes for each in others))
        return [axis for axis in self.parallel if axis in own]

    @property
    def is_worth_tiles(self) -> bool:
        """A head must fit in registers. A length that is not known counts as long."""
        keys = inf if (number := known(self.softmax.output.length)) is None else number
        heads = known(self.softmax.product.length), known(self.nest.sizes[self.column])
        lengths = self.elements([self.row]), keys
        return min(lengths) >= _SHORTEST_LENGTH and all(size in _HEAD_SIZES for size in heads)


class _Dataflow:
    def __init__(self, run: Sequence[Statement], is_needed_later: Callable[[Storage], bool]):
        """Links each read to its source."""
        self.positions = {statement: n for n, statement in enumerate(run)}
        self.readers: dict[Write, set[int]] = defaultdict(set)
        """By their positions. Later code comes after all."""
        last: dict[Storage, Write] = {}
        for n, statement in enumerate(run):
            for read in statement.reads:
                read.source = last.get(read.access.storage)
            patched = (last.get(w.access.storage) for w in statement.writes if not w.is_whole)
            for write in filter(None, (*(read.source for read in statement.reads), *patched)):
                self.readers[write].add(n)
            last |= {write.access.storage: write for write in statement.writes}
        for storage, write in last.items():
            if is_needed_later(storage):
                self.readers[write].add(len(run))


def fuse_attention(
    run: list[Statement], is_needed_later: Callable[[Storage], bool]
) -> list[Statement]:
    candidates = [each for each in run if _may_give_scores(each)]
    if not (candidates and any(map(_takes_maximum, run))):
        return run
    flow, is_changed = _Dataflow(run, is_needed_later), False
    for first in candidates:
        if first in flow.positions and (found := _attention_from(first, run, flow)):
            covered, attention = found
            run = [each for each in run if each not in covered[:-1]]
            run[run.index(covered[-1])] = attention
            flow, is_changed = _Dataflow(run, is_needed_later), True
    return _without_unread(run, flow) if is_changed else run


def _may_give_scores(statement: Statement) -> bool:
    return (
        len(statement.reduced) == 1
        and statement.elements(statement.reduced) in _HEAD_SIZES
        and statement.elements(statement.axes) >= _LEAST_PRODUCTS
        and is_matmul(statement)
    )


def _takes_maximum(statement: Statement) -> bool:
    return bool(statement.reduced) and any(name_of(op) in _MAXIMA for op in statement.ops)


def _attention_from(
    first: Statement, run: Sequence[Statement], flow: _Dataflow
) -> tuple[list[Statement], Attention] | None:
    """With the longest epilogue that fits."""
    for covered, statistics in reversed([*_closed_chains(first, run, flow)]):
        try:
            attention = Attention(covered, statistics)
        except (Untraceable, Unsupported):
            continue
        before = [each for each in run[: flow.positions[covered[-1]]] if each not in covered]
        if attention.is_worth_tiles and _loads_are_intact(attention, before):
            return covered, attention
    return None


def _closed_chains(
    first: Statement, run: Sequence[Statement], flow: _Dataflow
) -> Iterator[tuple[list[Statement], list[Write]]]:
    """Statements that depend on the first, and of which others read only the last and some writes.

    Those writes follow from the rows' reductions. Each chain has a maximum and a second matmul.
    """
    of_rows = set[Statement]()
    covered, pending, position = list[Statement](), set[int](), flow.positions[first]
    while position < len(run) and len(covered) < _MOST_COVERED:
        statement = run[position]
        covered.append(statement)
        matmuls = sum(map(is_matmul, covered))
        is_plain = all(write.is_whole for write in statement.writes) and not statement.has_assertion
        if matmuls > 2 or not is_plain or isinstance(statement, Attention):
            return
        sources = {read.source.statement for read in statement.reads if read.source}
        if not is_matmul(statement) and (statement.reduced or sources & {*covered} <= of_rows):
            of_rows.add(statement)
        if matmuls == 2 and any(map(_takes_maximum, covered)):
            writes = (write for each in covered[:-1] for write in each.writes)
            needed = [write for write in writes if not pending.isdisjoint(flow.readers[write])]
            if all(write.statement in of_rows for write in needed):
                yield list(covered), needed
        pending.update(*(flow.readers[write] for write in statement.writes))
        pending.discard(position := min(pending, default=len(run)))


def _loads_are_intact(attention: Attention, before: Sequence[Statement]) -> bool:
    """Whether memory still holds what the covered ops read, while all its blocks run."""
    last = {write.access.storage: write for each in before for write in each.writes}
    return all(
        last.get(access.storage) is source
        and all(w.access == access for w in attention.writes if w.access.storage is access.storage)
        for access, source in attention.loads
    )


def _without_unread(run: Sequence[Statement], flow: _Dataflow) -> list[Statement]:
    """Drops the producers that only attention needed, and now computes by itself."""
    live = {len(run)}
    for n, statement in reversed([*enumerate(run)]):
        is_optional = not statement.is_root and all(each.is_whole for each in statement.writes)
        if not is_optional or any(live & flow.readers[write] for write in statement.writes):
            live.add(n)
    return [statement for n, statement in enumerate(run) if n in live]

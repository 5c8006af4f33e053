"""What a reduction's loop carries, how an element changes that, and the results that follow."""

from collections.abc import Callable, Mapping
from functools import partial, reduce
from itertools import islice
from math import inf, nan

from xdsl.dialects.builtin import i32
from xdsl.ir import Attribute, BlockArgument, Operation, SSAValue

from ... import dialect as nv
from ...dialect.builder import Term, constant, where
from ...dialect.builder.control import Terms, branch, combine, flattened, known, make
from ...dialect.errors import name_of
from ...dialect.numerics.dtypes import INDEX, lane_dtype
from ..convert.converter import Converter, on_behalf_of
from ..convert.kinds import accumulated, identity_of, joined
from ..convert.properties import integer
from ..convert.rules_arith import signed, unsigned, width_of
from .orders import Order, Selection, Ties
from .parts import Accumulation, carried_ops
from .statements import Read, Statement

_MOST_IN_I32 = 2**31 - 1


class Reducer:
    """One thread runs the body as it is written."""

    def __init__(self, statement: Statement, c: Converter, initial: Terms) -> None:
        self._nest, self._c = statement.nest, c
        self.initial, self.start = initial, list(initial)
        """What the outputs hold before the loop, and what the loop starts from."""

    def step(self, counters: Terms, inputs: Terms, carried: Terms) -> Terms:
        return self._nest.results(self._c, counters, inputs, carried)

    def finish(self, carried: Terms, replay: Callable[[], Terms]) -> Terms:
        """`replay` goes through the elements in order."""
        return carried


class ParallelReducer(Reducer):
    """It carries the totals of accumulations, and then the best element under each order."""

    def __init__(self, statement: Statement, c: Converter, initial: Terms) -> None:
        super().__init__(statement, c, initial)
        self._statement, self._skipped = statement, carried_ops(self._nest)
        self._sums: dict[int, Accumulation] = {}
        self._selections: dict[int, Selection] = {}
        for n, (part, write) in enumerate(
            zip(statement.parts or (), statement.writes, strict=True)
        ):
            is_used = write.is_stored or write.is_read
            if isinstance(part, Selection) and is_used:
                self._selections[n] = part
            elif isinstance(part, Accumulation) and (is_used or not statement.selections):
                self._sums[n] = part
        self._bests: dict[Order, _Best] = {}
        self._best_of: dict[int, _Best] = {}
        for n, selection in self._selections.items():
            best = _Best(statement, selection, c)
            self._best_of[n] = self._bests.setdefault(best.order, best)
            self._best_of[n].add(selection)
        self.start = [initial[n] for n in self._sums]
        self.start += (value for best in self._bests.values() for value in best.worst())

    def step(self, counters: Terms, inputs: Terms, carried: Terms) -> Terms:
        c, before, after = self._c, iter(carried), list[Term]()
        self._nest.run_body(c, counters, inputs, self.initial, self._skipped)
        for part in self._sums.values():
            share = reduce(partial(joined, "mul", c=c), c.terms(part.factors))
            after.append(accumulated(part.kind, next(before), share, c))
        for best in self._bests.values():
            after += best.step(counters, list(islice(before, best.width)))
        return after

    def finish(self, carried: Terms, replay: Callable[[], Terms]) -> Terms:
        nest, c, found, results = self._nest, self._c, iter(carried), list(self.initial)
        for n in self._sums:
            results[n] = next(found)
        bests = {best: best.named(list(islice(found, best.width))) for best in self._bests.values()}
        sizes = [nest.sizes[axis] for axis in self._statement.reduced]
        doubts: list[Term] = []
        for n, selection in self._selections.items():
            best = bests[self._best_of[n]]
            c.values.update(nest.captured)
            c.bind(nest.totals, self.initial)
            c.bind([*selection.elements.values()], [best[m] for m in selection.elements])
            for op in selection.ops:
                c.convert(op)
            results[n] = c.term(nest.ends[n])
            for size in (size for size in sizes if not known(size)):
                results[n] = where(size > 0, results[n], self.initial[n])
            if selection.needs_numbers:
                doubts.append(make(nv.IsNanOp, best[selection.order.key]))
        return branch(reduce(Term.__or__, doubts), replay, lambda: results) if doubts else results


class _Best:
    """The best element so far: its position, and what it offers to some outputs."""

    def __init__(self, statement: Statement, selection: Selection, c: Converter) -> None:
        self._statement, self._c = statement, c
        self._elements: dict[int, SSAValue] = {}
        self._positions: dict[int, Attribute] = {}
        """The outputs to which an element offers its own position, which is carried but once."""
        is_limited = _counts_in_i32(statement, c)
        self._count = _MOST_IN_I32 if is_limited else statement.elements(statement.reduced)
        self._position_type = i32 if self._count <= _MOST_IN_I32 else INDEX.type
        self.order = self._by_position(selection)

    def _is_position(self, selection: Selection, output: int) -> bool:
        value, order = selection.elements[output], selection.order
        if (
            output == order.key
            or [_counted_axis(self._statement, value)] != self._statement.reduced
        ):
            return False
        bits = width_of(value.type, self._c)
        return bits >= self._c.index_bits or self._count <= 1 << bits - 1

    def _by_position(self, selection: Selection) -> Order:
        def simpler(ties: Ties) -> Ties:
            is_position = ties.second_key is not None and self._is_position(
                selection, ties.second_key
            )
            return Ties(ties.prefers_larger) if is_position else ties

        order = selection.order
        return order._replace(ties=simpler(order.ties), nan_ties=simpler(order.nan_ties))

    def add(self, selection: Selection) -> None:
        for n, value in selection.elements.items():
            if self._is_position(selection, n):
                self._positions[n] = value.type
            else:
                self._elements[n] = value

    @property
    def width(self) -> int:
        return 1 + len(self._elements)

    def worst(self) -> Terms:
        """Any element is better, if only by its position."""
        order, c = self.order, self._c
        is_nan = self._is_float(order.key) and not order.prefers_nan
        ties = order.nan_ties if is_nan else order.ties

        def value(n: int, type: Attribute) -> Term:
            if n == order.key and is_nan:
                return constant(nan, type)
            if n not in (order.key, ties.second_key):
                return constant(nv.Constant.of(nv.Bits(0), type))
            rule = order if n == order.key else ties
            kind = "imumf" if self._is_float(n) else "ui" if rule.is_unsigned else "si"
            return identity_of(("max" if rule.prefers_larger else "min") + kind, type, c)

        position = identity_of("maxsi" if ties.prefers_last else "minsi", self._position_type, c)
        return [*(value(n, each.type) for n, each in self._elements.items()), position]

    def _is_float(self, output: int) -> bool:
        return lane_dtype(self._elements[output].type).kind in nv.Kind.FLOAT

    def step(self, counters: Terms, carried: Terms) -> Terms:
        axes, sizes = self._statement.reduced, self._statement.nest.sizes
        position = flattened([counters[axis] for axis in axes], [sizes[axis] for axis in axes])
        offered = self._c.terms([*self._elements.values()])
        return combine(carried, [*offered, position.to(self._position_type)], self._better)

    def named(self, carried: Terms) -> Mapping[int, Term]:
        """By output."""
        positions = {n: carried[-1].to(type) for n, type in self._positions.items()}
        return positions | dict(zip(self._elements, carried, strict=False))

    def _better(self, sides: Terms) -> Terms:
        order, a, b = self.order, sides[: self.width], sides[self.width :]

        def keys(n: int, is_unsigned: bool) -> tuple[Term, Term]:
            x, y = (side[[*self._elements].index(n)] for side in (a, b))
            read = unsigned if is_unsigned else signed
            return (x, y) if self._is_float(n) else (read(x, self._c), read(y, self._c))

        def wins_tie(ties: Ties) -> Term:
            by_position = a[-1] > b[-1] if ties.prefers_last else a[-1] < b[-1]
            if ties.second_key is None:
                return by_position
            x, y = keys(ties.second_key, ties.is_unsigned)
            return (x > y if ties.prefers_larger else x < y) | ((x == y) & by_position)

        def is_no_worse(x: Term, y: Term) -> Term:
            by_value = x >= y if order.prefers_larger else x <= y
            if not self._is_float(order.key):
                return by_value
            return by_value | make(nv.IsNanOp, x if order.prefers_nan else y)

        (x, y), tie = keys(order.key, order.is_unsigned), wins_tie(order.ties)
        if order.nan_ties != order.ties:
            # A select among booleans would take them out of their predicate registers.
            is_nan = make(nv.IsNanOp, x)
            tie = (is_nan & wins_tie(order.nan_ties)) | (~is_nan & tie)
        wins = (is_no_worse(x, y) & (tie | ~is_no_worse(y, x))).named("is_better")
        return [where(wins, *pair) for pair in zip(a, b, strict=True)]


def require_short_rows(statement: Statement, c: Converter) -> None:
    """Call it before the statement's launch."""
    if _counts_in_i32(statement, c):
        with on_behalf_of(statement.nest.op):
            fits = statement.nest.sizes[statement.reduced[0]] <= _MOST_IN_I32
            nv.AssertOp(
                fits.value, "its index is an i32, so it can reduce fewer than 2^31 elements"
            )


def _counts_in_i32(statement: Statement, c: Converter) -> bool:
    """Whether it selects an i32 index along an axis of any size. A wrapped one would be no use."""
    is_open = statement.elements(statement.reduced) == inf and c.index_bits > 32
    elements = (value for each in statement.selections for value in each.elements.values())
    return (statement.for_host and is_open) and any(
        value.type == i32 and [_counted_axis(statement, value)] == statement.reduced
        for value in elements
    )


def _counted_axis(statement: Statement, value: SSAValue) -> int | None:
    """The axis whose counter the value is, though perhaps in a narrower type."""
    op, nest = value.owner, statement.nest
    if value in nest.captured:
        return None
    if isinstance(value, BlockArgument):
        read = statement.inputs[value.index] if value.index < len(statement.inputs) else None
        if not (isinstance(read, Read) and read.is_inlined and read.source):
            return None
        source = read.source.statement
        ends = source.nest.ends[source.writes.index(read.source) :]
        axis = _counted_axis(source, ends[0]) if ends else None
        own = None if axis is None else read.source_axes(statement.own)[axis]
        return own if isinstance(own, int) else None
    assert isinstance(op, Operation)
    if (
        name_of(op) in ("arith.index_cast", "arith.index_castui")
        and op.operands[0].type == INDEX.type
    ):
        is_direct = isinstance(inner := op.operands[0].owner, Operation) and not inner.operands
        return _counted_axis(statement, op.operands[0]) if is_direct else None
    is_counter = name_of(op) == "linalg.index" and op.parent_op() is nest.op
    return axis if is_counter and (axis := integer(op, "dim")) in statement.axes else None

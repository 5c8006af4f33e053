"""Follows a statement's inputs back through a run, to give what it computes as an expression."""

from collections.abc import Collection, Sequence
from enum import Enum, auto
from typing import NamedTuple

from xdsl.ir import BlockArgument, Operation, SSAValue

from ... import dialect as nv
from ...dialect.builder import Term
from ...dialect.errors import name_of
from ...dialect.numerics.dtypes import INDEX
from ..convert.indices import Index, Indices, counters_in, steps_in, substituted
from ..convert.kinds import kind_of
from ..convert.properties import integer
from ..convert.purity import only_computes
from ..convert.reshapes import cancelled
from .expressions import Expression, Gathered, Graph, Loaded, Position, Reduced
from .statements import Footprint, MemoryRead, Read, Statement, Write

_DEEPEST, _MOST_NODES, _MOST_STEPS = 96, 400, 48
_MOST_LOADS_IN_A_FACTOR = 2
_LOOPING = ("math.ipowi", "math.fpowi")


class Untraceable(Exception):
    pass


class _Role(Enum):
    INNER = auto()
    """It is needed once for each step of the outer reduction, so storing it would cost the most."""
    OUTER = auto()
    """A matmul's factor, or an input of the epilogue."""


class _Frame(NamedTuple):
    statement: Statement
    at: Indices
    role: _Role


def is_matmul(statement: Statement) -> bool:
    """Whether it reduces along more axes than any one of its inputs has."""
    inputs, axes = statement.nest.inputs, set(statement.axes)
    return bool(statement.reduced) and not any(axes <= counters_in(x.indices) for x in inputs)


def without_scales(value: Expression) -> tuple[Expression, list[Expression]]:
    """Takes off widening casts, and products and quotients with constants of moderate size.

    Gives what is left, and those products and quotients.
    """
    scales: list[Expression] = []
    while True:
        numbers = [each.number for each in value.operands]
        moderate = [n is not None and 2**-12 <= abs(n) <= 2**12 for n in numbers]
        if value.name in ("arith.mulf", "arith.divf") and moderate[1]:
            scales.append(value)
        elif value.name == "arith.mulf" and moderate[0]:
            scales.append(value)
            value = value.operands[1]
            continue
        elif value.name != "arith.extf":
            return value, scales
        value = value.operands[0]


class Tracer:
    """The counters are the last statement's axes, and then those of two nested reductions."""

    def __init__(self, covered: Sequence[Statement], epilogue: Collection[Statement]) -> None:
        """The covered statements are all traced. Their other producers are where that pays."""
        self._last, self._covered, self._epilogue = covered[-1], set(covered), epilogue
        self.outer, self.inner = (len(self._last.kinds) + n for n in range(2))
        self._graph, self._depth = Graph(), 0
        self._found: dict[tuple[_Frame, SSAValue], Expression] = {}
        self._places: dict[Statement, Indices] = {}

    def results(self) -> list[Expression]:
        last = self._last
        at = tuple(axis if axis in last.parallel else None for axis in range(len(last.kinds)))
        return [self._result(_Frame(last, at, _Role.OUTER), n) for n in range(len(last.writes))]

    def beside(self, write: Write) -> tuple[Indices, Expression]:
        """After `results`: where another covered statement's loops then are, and what it gives."""
        statement = write.statement
        at = self._place_of(statement)
        return at, self._result(_Frame(statement, at, _Role.INNER), statement.writes.index(write))

    def _place_of(self, statement: Statement) -> Indices:
        """If the results do not need it, where it reads the elements that they do need."""
        if statement not in self._places:
            found: dict[Index, Index] = {}
            for read in statement.reads:
                if (write := read.source) and write.statement in self._covered:
                    cells = substituted(write.access.indices, self._place_of(write.statement))
                    found |= zip(read.access.indices, cells, strict=False)
            self._places[statement] = tuple(
                found.get(axis) if axis in statement.parallel else None
                for axis in range(len(statement.kinds))
            )
        return self._places[statement]

    def _result(self, frame: _Frame, n: int) -> Expression:
        statement, nest = frame.statement, frame.statement.nest
        self._places.setdefault(statement, frame.at)
        if statement.reduced:
            return self._reduction(frame, n)
        if not nest.op.regions:
            return self._input(frame, n)
        if all(map(_is_scalar_op, statement.ops)):
            return self._value(frame, nest.ends[n])
        if any(statement.initial) or not all(map(_can_be_in_a_tile, statement.ops)):
            raise Untraceable
        inputs = tuple(self._input(frame, each) for each in range(len(nest.inputs)))
        gathers = [MemoryRead(read.access, read.source) for read in statement.gathers]
        if any(source and source.statement in self._covered for _, source in gathers):
            raise Untraceable
        node = Gathered(nest.ends[n].type, inputs, statement, frame.at, n, gathers)
        return self._graph.unique(node, statement, frame.at, n)

    def _reduction(self, frame: _Frame, n: int) -> Expression:
        statement, nest = frame.statement, frame.statement.nest
        used = counters_in(frame.at)
        if len(statement.reduced) > 1 or self.inner in used or not nest.totals:
            raise Untraceable
        step, total, (own,) = nest.ends[n].owner, nest.totals[n], statement.reduced
        if not isinstance(step, Operation) or total not in step.operands:
            raise Untraceable
        shares, initial = (
            [each for each in step.operands if each is not total],
            statement.initial[n],
        )
        if (kind := kind_of(step)) is None or len(shares) != 1 or initial is None:
            raise Untraceable
        axis = self.inner if self.outer in used else self.outer
        at = tuple(axis if each == own else index for each, index in enumerate(frame.at))
        start = self._read(initial, frame.at, self._role_in(frame))
        share = self._value(frame._replace(at=at), shares[0])
        node = Reduced(total.type, (start, share), kind, axis, nest.sizes[own], frame.at)
        return self._graph.unique(node, statement, frame.at, n)

    def _value(self, frame: _Frame, value: SSAValue) -> Expression:
        if (frame, value) not in self._found:
            self._depth += 1
            try:
                if self._depth > _DEEPEST or len(self._graph) > _MOST_NODES:
                    raise Untraceable
                self._found[frame, value] = self._traced(frame, value)
            finally:
                self._depth -= 1
        return self._found[frame, value]

    def _traced(self, frame: _Frame, value: SSAValue) -> Expression:
        statement, nest, op = frame.statement, frame.statement.nest, value.owner
        if isinstance(given := nest.captured.get(value), Term):
            return self._graph.given(given)
        if isinstance(value, BlockArgument) and value.index < len(nest.inputs):
            return self._input(frame, value.index)
        if value in nest.totals and not statement.reduced:
            initial = statement.initial[nest.totals.index(value)]
            assert initial is not None
            return self._read(initial, frame.at, self._role_in(frame))
        if not (isinstance(op, Operation) and _is_scalar_op(op)):
            raise Untraceable
        if name_of(op) == "linalg.index":
            if (axis := integer(op, "dim")) not in range(len(frame.at)):
                raise Untraceable
            return self._graph.unique(Position(INDEX.type, (), frame.at[axis]), frame.at[axis])
        return self._graph.applied(value, [self._value(frame, each) for each in op.operands])

    def _role_in(self, frame: _Frame) -> _Role:
        if frame.statement not in self._covered:
            return frame.role
        return _Role.OUTER if frame.statement in self._epilogue else _Role.INNER

    def _input(self, frame: _Frame, n: int) -> Expression:
        if isinstance(read := frame.statement.inputs[n], Term):
            return self._graph.given(read)
        role = _Role.OUTER if is_matmul(frame.statement) else self._role_in(frame)
        return self._read(read, frame.at, role)

    def _read(self, read: Read, at: Indices, role: _Role) -> Expression:
        storage, write = read.access.storage, read.source
        indices = cancelled(substituted(read.access.indices, at))
        if steps_in(indices) > _MOST_STEPS or nv.dtype_of(storage.element) is None:
            raise Untraceable
        if write and write.is_whole:
            source = write.statement
            frame = _Frame(source, cancelled(read.source_axes(at)), role)
            n = source.writes.index(write)
            if source in self._covered:
                return self._result(frame._replace(role=_Role.INNER), n)
            if not source.is_root and (inlined := self._try_inlining(frame, n)):
                return inlined
        leaf = MemoryRead(Footprint(storage, indices), write)
        return self._graph.unique(Loaded(storage.element, (), leaf), leaf)

    def _try_inlining(self, frame: _Frame, n: int) -> Expression | None:
        try:
            value = self._result(frame, n)
        except Untraceable:
            return None
        if frame.role is _Role.INNER or isinstance(without_scales(value)[0], Loaded):
            return value
        # Where an earlier launch stores an operand, it may as well store the result. And every
        # block of queries would compute the keys and the values again.
        along = [read for read in value.reads if self.outer in counters_in(read.access.indices)]
        is_cheap = len(along) <= _MOST_LOADS_IN_A_FACTOR and not frame.statement.gathers
        return value if is_cheap and not any(read.source for read in value.reads) else None


def _is_scalar_op(op: Operation) -> bool:
    types = (*op.operand_types, *op.result_types)
    return only_computes(op) and name_of(op) not in _LOOPING and all(map(nv.dtype_of, types))


def _can_be_in_a_tile(op: Operation) -> bool:
    is_known = name_of(op) in ("scf.if", "memref.load", "memref.dim")
    return _is_scalar_op(op) or (is_known and all(map(nv.dtype_of, op.result_types)))

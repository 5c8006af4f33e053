"""The element that a chain of statements computes, as a graph in which equal values are one node.

Views and temporaries drop out, so the graph is the same however the work was cut into linalg ops.
For `y = exp(x - max(x))`, at the counters (0, 1) of the last op:

    Applied(math.exp) - Applied(arith.subf) - Loaded(x[0, 1])
                                            - Reduced(maximumf, along 2) - Loaded(x[0, 2])
"""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field

from xdsl.ir import Attribute, Operation, SSAValue

from ... import dialect as nv
from ...dialect.builder import Term
from ...dialect.builder.control import Terms
from ...dialect.errors import name_of
from ...dialect.numerics.dtypes import lane_dtype
from ...dialect.ops.constant import constant_of
from ..convert.converter import Converter, on_behalf_of
from ..convert.indices import Index, Indices, counters_in, materialize
from ..convert.properties import need, numbers_of
from ..convert.rules_arith import given_constant
from .statements import MemoryRead, Statement


@dataclass(eq=False)
class Expression:
    type: Attribute
    operands: tuple["Expression", ...]
    axes: frozenset[int] = field(init=False)
    """The counters that it depends on."""
    reads: dict[MemoryRead, None] = field(init=False)
    reductions: dict["Reduced", None] = field(init=False)
    """The outermost ones in it."""

    def __post_init__(self) -> None:
        self.axes = frozenset(axis for each in self.operands for axis in each.axes)
        self.reads = {read: None for each in self.operands for read in each.reads}
        self.reductions = {found: None for each in self.operands for found in each.reductions}

    @property
    def name(self) -> str:
        """Of upstream's op, if it stands for one."""
        return ""

    @property
    def number(self) -> float | None:
        """For a constant. A cast is taken to leave it as it is, as it does 0 and infinity."""
        return None


@dataclass(eq=False)
class Given(Expression):
    """A value from outside the ops."""

    term: Term

    @property
    def number(self) -> float | None:
        constant = constant_of(self.term.value)
        return constant and _number_in(constant)


@dataclass(eq=False)
class Position(Expression):
    index: Index

    def __post_init__(self) -> None:
        super().__post_init__()
        self.axes = frozenset(counters_in((self.index,)))


@dataclass(eq=False)
class Loaded(Expression):
    read: MemoryRead

    def __post_init__(self) -> None:
        super().__post_init__()
        self.axes, self.reads = frozenset(counters_in(self.read.access.indices)), {self.read: None}


@dataclass(eq=False)
class Applied(Expression):
    op: Operation
    result: int

    @property
    def name(self) -> str:
        return name_of(self.op)

    @property
    def number(self) -> float | None:
        if self.name == "arith.constant":
            return _number_in(given_constant(numbers_of(need(self.op, "value"))[0], self.type))
        return self.operands[0].number if is_float_cast(self) else None


@dataclass(eq=False)
class Gathered(Expression):
    """A whole body that branches or loads. The operands are its inputs."""

    statement: Statement
    at: Indices
    result: int
    gathers: list[MemoryRead]

    def __post_init__(self) -> None:
        super().__post_init__()
        self.axes |= counters_in(self.at)
        self.reads |= dict.fromkeys(self.gathers)


@dataclass(eq=False)
class Reduced(Expression):
    """Its operands are the initial value, and what is accumulated at each step."""

    kind: str
    axis: int
    length: Term
    at: Indices
    """Where its op's parallel loops are."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.axes, self.reductions = self.axes - {self.axis}, {self: None}

    @property
    def initial(self) -> Expression:
        return self.operands[0]

    @property
    def share(self) -> Expression:
        return self.operands[1]


def _number_in(constant: nv.Constant) -> float | None:
    return float(value) if isinstance(value := constant.value, int | float) else None


def is_float_cast(value: Expression) -> bool:
    """To a float of at least 16 bits."""
    is_cast = value.name in ("arith.extf", "arith.truncf")
    return is_cast and lane_dtype(value.type).kind is not nv.Kind.STORAGE


class Graph:
    def __init__(self) -> None:
        self._nodes: dict[Hashable, Expression] = {}

    def __len__(self) -> int:
        return len(self._nodes)

    def unique(self, node: Expression, *key: Hashable) -> Expression:
        """The first node of that class, with those operands and that key."""
        return self._nodes.setdefault((type(node), node.type, node.operands, key), node)

    def given(self, term: Term) -> Expression:
        return self.unique(Given(term.type, (), term), constant_of(term.value) or term.value)

    def applied(self, value: SSAValue, operands: Iterable[Expression]) -> Expression:
        op = value.owner
        assert isinstance(op, Operation)
        node = Applied(value.type, tuple(operands), op, op.results.index(value))
        # As text, since attributes take 0.0 and -0.0 for equal.
        details = (f"{name}={each}" for name, each in (op.properties | op.attributes).items())
        return self.unique(node, node.name, node.result, *details)


class Evaluator:
    """Writes the code of expressions at the insertion point, each once."""

    def __init__(self, c: Converter, counters: Terms, known: Mapping[Expression, Term]) -> None:
        self._c, self._counters, self.known = c, counters, dict(known)
        """Reductions must be put here."""

    def inside(self, counter: Term) -> "Evaluator":
        """For a loop over the next axis."""
        return Evaluator(self._c, [*self._counters, counter], self.known)

    def __getitem__(self, value: Expression) -> Term:
        if value not in self.known:
            self.known[value] = self._computed(value, [self[each] for each in value.operands])
        return self.known[value]

    def _computed(self, value: Expression, operands: Terms) -> Term:
        c = self._c
        match value:
            case Given():
                return value.term
            case Position():
                return materialize((value.index,), self._counters)[0]
            case Loaded():
                storage, indices = value.read.access
                return storage.memory.load(storage.place(materialize(indices, self._counters)))
            case Applied():
                c.values.update(zip(value.op.operands, operands, strict=True))
                c.convert(value.op)
                return c.term(value.op.results[value.result])
            case _:
                assert isinstance(value, Gathered)
                nest, counters = value.statement.nest, materialize(value.at, self._counters)
                with on_behalf_of(nest.op):
                    return nest.results(c, counters, operands, ())[value.result]

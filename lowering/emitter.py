"""Prints one function's body, by asking each op's rule for its CUDA."""

import textwrap
from collections.abc import Callable, Container, Generator, Iterable, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeAlias, TypeVar, cast

from xdsl.dialects.builtin import MemRefType, VectorType
from xdsl.ir import Attribute, Block, Operation, OpResult, SSAValue

from ..dialect import (
    AllocOp,
    Arch,
    DimOp,
    DType,
    ForOp,
    IdOp,
    Kind,
    LoadOp,
    Memory,
    NeedsArch,
    OpError,
)
from ..dialect.arch import OLDEST_ARCH
from ..dialect.errors import describe
from ..dialect.numerics.dtypes import INDEX, lane_count
from ..dialect.ops.sync.threads import AxisOp
from ..dialect.types.layout import element_bits, is_memref, is_packed, memory_of
from .buffers import BufferVariables, byte_offset
from .context import ModuleContext
from .expr import ATOM, Expr, address_of, atom, c_cast, call, const_qualified, prefix, subscript
from .helpers import Request
from .names import Names
from .narrow import Narrowing, as_index, as_int
from .probes import Use
from .type_names import UnusableType
from .usage import Usage
from .vectors import lanes_of

LANE = "lane"
_COLUMNS = 100
_ROOM_FOR_DECLARATION = 32
_DEEPEST_COUNTED_INDENT = 24

_Op = TypeVar("_Op", bound=Operation)
Rule: TypeAlias = Callable[[_Op, "Emitter"], Expr | str | None]

_RULES: dict[type[Operation] | str, Rule[Any]] = {}


def lowers(op: type[_Op] | str) -> Callable[[Rule[_Op]], Rule[_Op]]:
    """Registers the rule for an op's class and its subclasses, or for an op's name.

    A rule returns the expression for the op's one result or for its effect, or else writes lines
    itself and returns None. It may be run again, so it must change nothing but the emitter.
    """

    def register(rule: Rule[_Op]) -> Rule[_Op]:
        _RULES[op] = rule
        _rule_for.cache_clear()
        return rule

    return register


@cache
def _rule_for(cls: type[Operation]) -> tuple[Rule[Any] | None, list[NeedsArch]]:
    rule = next((_RULES[key] for key in (cls.name, *cls.__mro__) if key in _RULES), None)
    return rule, cls.get_traits_of_type(NeedsArch)


NO_LOWERING = (
    "has no lowering to CUDA; use nv ops in device code, "
    "or register a rule with xdsl_nv.lowering.lowers"
)


def names_with_rules() -> set[str]:
    return {key if isinstance(key, str) else getattr(key, "name", "") for key in _RULES}


def has_rule(op: Operation) -> bool:
    return _rule_for(type(op))[0] is not None


@cache
def _tags(dtype: DType, index_bits: int) -> frozenset[str]:
    if dtype.part:
        return frozenset(("complex", dtype.part.cuda))
    name = ("int" if index_bits == 32 else "int64_t") if dtype is INDEX else dtype.cuda
    return frozenset((name, "integer") if dtype.kind in Kind.INTEGER | Kind.BOOL else (name,))


class _Values(dict[SSAValue, Expr]):
    def __missing__(self, value: SSAValue) -> Expr:
        if is_memref(value.type):
            raise UnusableType(
                f"{describe(value)} is a memref, which a rule reaches by out.element"
            )
        assert isinstance(value, OpResult)
        raise OpError(
            value.op,
            f"its rule gave result {value.index} no expression; "
            "return one, or call out.constant or out.variable for each result",
        )


class Emitter:
    """What a rule is given, to read its operands and write its results."""

    def __init__(
        self, module: ModuleContext, usage: Usage, avoided: Container[str], narrow: Narrowing
    ) -> None:
        if usage.with_tile is not None:
            raise OpError(usage.with_tile, "still works on tiles; run nv-lower-tiles first")
        self.module = module
        self.options = module.options
        self.probes = module.probes
        self.usage = usage
        self.narrow = narrow
        self.names = Names(module.taken, avoided, (LANE,))
        self.buffers: dict[SSAValue, BufferVariables] = {}
        self.dynamic_shared_array = ""
        self.dynamic_offsets: Mapping[AllocOp, int] = {}
        """Where in that array each dynamic shared buffer starts."""
        self.yield_targets: list[Sequence[str]] = []
        """For each open region, the variables that its nv.yield assigns to."""
        self.callees: set[str] = set()
        self.lines: list[str] = []
        self.origins: list[Operation | None] = []
        """The op that each line was written for."""
        self._origin: Operation | None = None
        self.requests: set[Request] = set()
        self.lowest_arch = OLDEST_ARCH
        self._indent = "  "
        self._values = _Values()
        self._variable_names: dict[SSAValue, str] = {}
        self._waiting: set[SSAValue] = set()

    # Reading operands

    def value(self, value: SSAValue) -> Expr:
        """An operand, to be written once."""
        expr = self._values[value]
        return self.named(value) if expr.per_lane else expr

    def named(self, value: SSAValue) -> Expr:
        """An operand as a variable or a literal, which can be written any number of times."""
        expr = self._values[value]
        if value in self._waiting:
            self._waiting.remove(value)
            return self.bind(value, self._store(value, self.name_of(value), expr))
        if expr.per_lane:
            # A splat has no variable, and this one goes out of scope with the current block.
            return self._store(value, self.names.fresh(_hint(value)), expr)
        return expr

    def lane(self, value: SSAValue) -> Expr:
        """One lane of a vector operand, for an expression that will be marked `per_lane`."""
        if lane_count(value.type) is None:
            return self.named(value)
        expr = self._values[value]
        if expr.per_lane:
            return expr._replace(per_lane=False)
        return atom(f"{self.named(value).within(ATOM)}[{LANE}]")

    def offset(
        self, op: Operation, buffer: SSAValue, indices: Sequence[SSAValue], lanes: int = 1
    ) -> Expr:
        """How many elements into a memref the indices lead."""
        held, last = self.buffers[buffer], len(indices) - 1
        checked = [
            self.probes.index(op, self.value(index), held.sizes[n], n, lanes if n == last else 1)
            for n, index in enumerate(indices)
        ]
        if checked and not held.swizzle and self.narrow.has_offsets(buffer):
            return as_index(held.narrow_offset(checked))
        return held.offset(checked)

    def element(
        self, op: Operation, buffer: SSAValue, indices: Sequence[SSAValue], use: Use, lanes: int = 0
    ) -> Expr:
        """An element of a memref, or the vector that starts there, to read or to assign to."""
        memref = cast(MemRefType, buffer.type)
        offset = self.offset(op, buffer, indices, lanes or 1)
        if is_packed(memref):
            if not lanes:
                raise UnusableType(
                    f"an element of {memref} shares its byte; use nv.load or nv.store"
                )
            bits = element_bits(memref.element_type)
            offset = byte_offset(self.probes.whole_bytes(op, offset, bits), bits)
        place = subscript(self.buffers[buffer].pointer, offset)
        if lanes:
            vector = self.type(VectorType(memref.element_type, [lanes]))
            pointee = const_qualified(vector) if use.endswith("Read") else vector
            place = prefix("*", c_cast(f"{pointee}*", address_of(place)))
        is_own = memory_of(memref) is Memory.REGISTER
        return self.probes.place(op, place, "accessOwn" if is_own else "access", use)

    def type(self, type: Attribute) -> str:
        return self.module.types.name(type)

    def call(self, function: str, arguments: Iterable[Expr | str], on: DType | None = None) -> Expr:
        """A call, whose function no variable will hide. `on` picks among a helper's overloads."""
        self.request(function, on)
        return call(function, arguments)

    def request(self, function: str, on: DType | None = None) -> None:
        tags = None if on is None else _tags(on, self.options.index_bits)
        self.requests.add((function.partition("<")[0], tags))

    # Writing results

    def line(self, *lines: str) -> None:
        for text in lines:
            self.lines.append(self._indent + text)
            self.origins.append(self._origin)

    @contextmanager
    def scope(self, opening: str, closing: str | None = "}") -> Generator[None]:
        """Indents the lines written inside, and frees the names made there."""
        self.line(opening)
        outer, mark = self._indent, self.names.enter_scope()
        self._indent += "  "
        yield
        self._indent = outer
        self.names.leave_scope(mark)
        if closing is not None:
            self.line(closing)

    def name_of(self, value: SSAValue) -> str:
        if value not in self._variable_names:
            self._variable_names[value] = self.names.fresh(_hint(value))
        return self._variable_names[value]

    def bind(self, value: SSAValue, expr: Expr) -> Expr:
        """Makes `expr`, which must be free to repeat, stand for `value` at every use."""
        self._values[value] = expr
        return expr

    def variable(self, value: SSAValue, initial: Expr | None = None, qualifiers: str = "") -> str:
        """Declares a variable that can be assigned to, and makes it stand for `value`."""
        name = self.name_of(value)
        assignment = "" if initial is None else f" = {initial.plain}"
        self.line(f"{qualifiers}{self.type(value.type)} {name}{assignment};")
        self.bind(value, atom(name))
        return name

    def constant(self, value: SSAValue, expr: Expr) -> None:
        """Declares a variable for `value` here, even if it is used only once."""
        self.bind(value, self._store(value, self.name_of(value), expr))

    def for_lanes(self, stop: int, statement: str, step: int = 1) -> None:
        advance = f"++{LANE}" if step == 1 else f"{LANE} += {step}"
        self.line("#pragma unroll")
        with self.scope(f"for (int {LANE} = 0; {LANE} < {stop}; {advance}) {{"):
            self.line(statement)

    def _store(self, value: SSAValue, name: str, expr: Expr) -> Expr:
        if self.narrow.has(value):
            self.line(f"const int {name} = {as_int(expr).text};")
            return as_index(atom(name))
        type = self.type(value.type)
        if expr.per_lane:
            lanes = lanes_of(value.type)
            self.line(f"{type} {name}{lanes.empty};")
            self.for_lanes(lane_count(value.type) or 0, lanes.assignment(name, LANE, expr.plain))
        else:
            text = expr.plain.removeprefix(type) if expr.text.startswith(type + "{") else expr.plain
            self.line(f"{const_qualified(type)} {name} = {text};")
        return atom(name)

    # Walking the function

    def block(self, block: Block, stop: Operation | None = None) -> None:
        """Prints a block's ops, up to `stop`."""
        dead, outer = self.usage.dead, self._origin
        for op in block.ops:
            if op is stop:
                break
            if op not in dead:
                self._origin = op
                try:
                    self._emit(op)
                except UnusableType as error:
                    raise OpError(op, str(error)) from None
        self._origin = outer

    def _emit(self, op: Operation) -> None:
        rule, arch_traits = _rule_for(type(op))
        if rule is None:
            raise OpError(op, NO_LOWERING)
        if arch_traits:
            self._check_arch(op, max(trait.needed_by(op) for trait in arch_traits))
        inlined = {value: self._values[value] for value in op.operands if value in self._waiting}
        if op.regions:
            # Its regions are too costly to print twice, so long operands get names first.
            for value, expr in inlined.items():
                if len(expr.text) > _COLUMNS - 2 * _ROOM_FOR_DECLARATION + self._slack():
                    self.named(value)
            inlined.clear()
        while True:
            start = len(self.lines)
            self._apply(rule, op)
            if not inlined or self._fits(op, start):
                break
            del self.lines[start:], self.origins[start:]
            self._values.update(inlined)
            self._waiting.update(inlined)
            longest = sorted(inlined, key=lambda value: len(inlined[value].text))[-1:]
            for value in longest if len(inlined) <= 4 else list(inlined):
                del inlined[value]
                self.named(value)

    def _apply(self, rule: Rule[Any], op: Operation) -> None:
        expr = rule(op, self)
        if expr is None:
            return
        expr = Expr(expr) if isinstance(expr, str) else expr
        result = op.results[0] if op.results else None
        if result is None or not self.usage.is_used(result):
            self.line(f"{expr.text};")
        elif result in self.usage.inlinable:
            self._values[result] = expr
            self._waiting.add(result)
        else:
            self.constant(result, expr)

    def _slack(self) -> int:
        return _DEEPEST_COUNTED_INDENT - min(len(self._indent), _DEEPEST_COUNTED_INDENT)

    def _fits(self, op: Operation, start: int) -> bool:
        room = _COLUMNS - _DEEPEST_COUNTED_INDENT + self._slack()
        if op.results and op.results[0] in self._waiting:
            return len(self._values[op.results[0]].text) <= room - _ROOM_FOR_DECLARATION
        return all(len(line) - len(self._indent) <= room for line in self.lines[start:])

    def _check_arch(self, op: Operation, needed: Arch) -> None:
        target = self.module.arch
        if not target.supports(needed):
            later = "" if needed.suffix else " or later"
            raise OpError(op, f"needs {needed.name}{later}, but arch is {target.name}")
        self.lowest_arch = max(self.lowest_arch, needed)


def _hint(value: SSAValue) -> str:
    if value.name_hint:
        return value.name_hint
    owner = value.owner
    if isinstance(owner, Block):
        is_counter = isinstance(loop := owner.parent_op(), ForOp) and value is loop.counter
        return "i" if is_counter else "arg"
    if isinstance(owner, AxisOp):
        axis = owner.axis.data.lower()
        return axis if isinstance(owner, IdOp) else f"{axis}_extent"
    if isinstance(owner, LoadOp | DimOp) and (buffer := owner.buffer.name_hint):
        return f"{buffer}_{'value' if isinstance(owner, LoadOp) else 'size'}"
    return owner.name.rpartition(".")[2]


def wrap_line(line: str) -> str:
    """Breaks a long list after its commas."""
    if len(line) <= _COLUMNS or '"' in line:
        return line
    indent = line[: len(line) - len(line.lstrip())]
    # Only the spaces that follow a comma may become line breaks.
    glued = line.lstrip().replace(" ", "\0").replace(",\0", ", ")
    lines = textwrap.wrap(
        glued,
        _COLUMNS - min(len(indent), _DEEPEST_COUNTED_INDENT) - 4,
        break_long_words=False,
        break_on_hyphens=False,
    )
    lead = "// " if glued.startswith("//") else "    "
    return indent + f"\n{indent}{lead}".join(lines).replace("\0", " ")

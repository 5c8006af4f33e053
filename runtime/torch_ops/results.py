"""What a host function returns, as formulas in its arguments, and whether it keeps any state.

The function is executed on formulas instead of numbers, and on shapes instead of buffers:

    %n = nv.dim %x, 0               0: Formula("size", (0, 0))
    %m = nv.add %n, %n              1: Formula("nv.add", its range, (0, 0))
    %y = nv.host.alloc %m           the shape (1,)

None stands for a number that only running can tell: one read from a buffer, or changed by a loop.
Only the formulas that a result needs are evaluated, so the choice of launches adds no guards.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import torch
from torch.fx.experimental.symbolic_shapes import has_static_value

from ...dialect import KernelAbi
from ...dialect.ops.host.arithmetic import ARITHMETIC
from ..launch.steps import Body, HostCode, Step
from .internals import sym_max, sym_min

Number: TypeAlias = int | None
"""The position of a formula."""


class Formula(NamedTuple):
    name: str
    detail: Any
    operands: tuple[int, ...] = ()


class Shaped(NamedTuple):
    shape: tuple[Number, ...]
    globals: frozenset[str] = frozenset()
    """Those that it may be a view of."""


Value: TypeAlias = Number | Shaped


class SymbolicExecution:
    def __init__(self, code: HostCode, kernels: Mapping[str, KernelAbi]) -> None:
        self._code, self._kernels = code, kernels
        self._positions: dict[Formula, int] = {}
        self._values: dict[int, Any] = {}
        self.used_globals: set[str] = set()
        self.written_globals: set[str] = set()
        self.prints = False

    @property
    def formulas(self) -> tuple[Formula, ...]:
        return tuple(self._positions)

    def formula(self, name: str, detail: Any, *operands: Any) -> Number:
        if None in operands:
            return None
        return self._positions.setdefault(Formula(name, detail, operands), len(self._positions))

    def constant(self, number: int) -> Number:
        return self.formula("constant", (number, isinstance(number, bool)))

    def run(self, arguments: Sequence[Value]) -> list[Value]:
        return self._body(self._code.body, arguments)

    def _read(self, register: int) -> Any:
        if isinstance(constant := self._code.registers[register], int):
            return self.constant(constant)
        return self._values.get(register)

    def _body(self, body: Body, arguments: Sequence[Value]) -> list[Any]:
        self._values.update(zip(body.arguments, arguments, strict=True))
        for step in body.steps:
            results = self._step(step, [*map(self._read, step.operands)])
            self._values.update(
                zip(step.results, results or [None] * len(step.results), strict=True)
            )
        return [*map(self._read, body.passed)]

    def _step(self, step: Step, operands: list[Any]) -> Sequence[Value] | None:
        match step.name:
            case "arithmetic":
                name, values = step.detail
                return [self.formula(name, (values.start, values.stop), *operands)]
            case "nv.dim":
                return [operands[0].shape[step.detail] if operands[0] else None]
            case "nv.host.alloc":
                return [Shaped(self._shape(step.detail[0].sizes, operands))]
            case "nv.host.view":
                shape = self._shape(step.detail[0].sizes, operands[2:])
                return [Shaped(shape, _globals_in(operands[:1]))]
            case "nv.host.get_global":
                self.used_globals.add(name := step.detail[0])
                return [Shaped(self._shape(step.detail[1].sizes, ()), frozenset([name]))]
            case "nv.if":
                first, *second = (self._body(body, ()) for body in step.bodies)
                pairs = zip(first, *second, strict=True)
                return [self._either(operands[0], *pair) for pair in pairs]
            case "nv.for" | "nv.while":
                return self._loop(step, operands)
            case _:
                self.written_globals |= _globals_in([*self._written(step, operands)])
                self.prints |= step.name == "nv.host.print"
                return None

    def _written(self, step: Step, operands: Sequence[Value]) -> Iterator[Value]:
        if step.name == "nv.host.copy":
            yield operands[1]
        elif step.name in ("nv.launch", "nv.host.enqueue"):
            first = self._kernels[step.detail[0] if step.name == "nv.launch" else step.detail]
            for part in (first, *(self._kernels[name] for name in first.then)):
                yield from (v for v, a in zip(operands, part.given, strict=False) if a.written)

    def _shape(self, sizes: Sequence[int | None], dynamic: Sequence[Number]) -> tuple[Number, ...]:
        given = iter(dynamic)
        return tuple(next(given) if size is None else self.constant(size) for size in sizes)

    def _either(self, condition: Number, one: Any, other: Any) -> Value:
        if isinstance(one, Shaped) and isinstance(other, Shaped):
            pairs = zip(one.shape, other.shape, strict=True)
            shape: Any = tuple(self._either(condition, *pair) for pair in pairs)
            return Shaped(shape, one.globals | other.globals)
        return one if one == other else self.formula("nv.where", None, condition, one, other)

    def _loop(self, step: Step, operands: list[Any]) -> list[Value]:
        """Forgets whatever an iteration changes, until one changes nothing that is still known."""
        is_counted = step.name == "nv.for"
        carried: list[Value] = operands[3:] if is_counted else operands
        while True:
            passed = carried if is_counted else self._body(step.bodies[0], carried)[1:]
            after = self._body(step.bodies[-1], [None, *passed] if is_counted else passed)
            merged = [self._either(None, *pair) for pair in zip(carried, after, strict=True)]
            if merged == carried:
                return passed
            carried = merged


def _globals_in(values: Sequence[Value]) -> frozenset[str]:
    return frozenset(name for each in values if isinstance(each, Shaped) for name in each.globals)


def evaluated(
    formulas: Sequence[Formula], position: int, operands: Sequence[Any], known: dict[int, Any]
) -> Any:
    """On an operator's operands, whose sizes and numbers may be symbolic. Dynamo traces this."""
    if position not in known:
        name, detail, inputs = formulas[position]
        if name == "constant":
            value = detail[0]
        elif name == "operand":
            value = operands[detail]
        elif name == "size":
            value = operands[detail[0]].shape[detail[1]]
        elif name == "nv.where":
            chosen = inputs[1] if evaluated(formulas, inputs[0], operands, known) else inputs[2]
            value = evaluated(formulas, chosen, operands, known)
        else:
            numbers = [_as_int(evaluated(formulas, n, operands, known)) for n in inputs]
            value = _applied(name, numbers, *detail)
        known[position] = value
    return known[position]


def _as_int(number: Any) -> Any:
    return (1 if number else 0) if isinstance(number, bool | torch.SymBool) else number


def _applied(name: str, numbers: Sequence[Any], low: int, high: int) -> Any:
    """As the executor computes it, but with no more guards than it takes."""
    if name in ("nv.cast", "nv.bitcast"):
        value = numbers[0]
    elif name in ("nv.min", "nv.max"):
        value = sym_min(*numbers) if name == "nv.min" else sym_max(*numbers)
    else:
        value = ARITHMETIC[name](*numbers)
    if high == 2:
        if isinstance(value, bool | torch.SymBool):
            return value
        return value != 0 if name == "nv.cast" else value % 2 != 0
    # PyTorch's own arithmetic on sizes takes it that 64 bits are enough.
    is_wide = high >= 1 << 63 and not has_static_value(value)
    fits = (low < 0 or value >= 0) if is_wide else low <= value < high
    return value if fits else (value - low) % (high - low) + low

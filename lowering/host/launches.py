"""The launch logic, as host IR: what Python executes, and what C++ is printed from.

A kernel's ABI stores how its shape follows from its arguments. This turns that into ops:

    nv.launch @k(%x)   =>   %threads = nv.host.option "block.x" %c256
                            %blocks = nv.ceildiv %n, %threads
                            ...
                            nv.host.enqueue @k(%x) grid(%blocks, ...) block(%threads, ...) ...

The launch of a kernel with fast variants first becomes a chain of `nv.if`, with a launch of each.
"""

from collections import ChainMap
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias, cast

from xdsl.dialects.builtin import MemRefType, i64
from xdsl.ir import Block, Operation, SSAValue

from ... import dialect as nv
from ...dialect import KernelAbi
from ...dialect.abi.formula import Formula, parse_formula
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.errors import listed
from ...dialect.ops.constant import constant_integer
from ...dialect.ops.host.arithmetic import ARITHMETIC
from ...dialect.traversal import block_of, blocks_of, ops_within
from ...dialect.types.attributes import THREAD_AXES
from ...dialect.types.layout import is_memref, sizes_of
from .variants import choose_variant

_Number: TypeAlias = int | SSAValue
_OPS: dict[str, type[Operation]] = {
    **{"+": nv.AddOp, "-": nv.SubOp, "*": nv.MulOp, "min": nv.MinOp, "max": nv.MaxOp},
    **{"quotient": nv.DivOp, "ceildiv": nv.CeilDivOp, "power_of_two": nv.PowerOfTwoOp},
}


def parts_of(kernel: KernelAbi, abi: Mapping[str, KernelAbi]) -> list[KernelAbi]:
    """The launches of one call."""
    return [kernel, *(abi[name] for name in kernel.then)]


def reachable_from(kernel: KernelAbi, abi: Mapping[str, KernelAbi]) -> list[KernelAbi]:
    """All that a call may launch, whichever variant it takes."""
    choices = (kernel, *(abi[name] for name in kernel.variants))
    return [part for choice in choices for part in parts_of(choice, abi)]


def as_called(kernel: KernelAbi, abi: Mapping[str, KernelAbi]) -> KernelAbi:
    """With only the arguments that a caller passes, and what all its launches need of them."""
    columns = zip(*(part.given for part in parts_of(kernel, abi)), strict=False)
    arguments = (
        replace(
            column[0],
            written=any(each.written for each in column),
            alignment=max(each.alignment for each in column),
        )
        for column in columns
    )
    return replace(kernel, arguments=tuple(arguments))


def launcher_of(
    kernel: KernelAbi,
    abi: Mapping[str, KernelAbi],
    deferred: Collection[str] = (),
    takes_shape: bool = False,
) -> nv.HostFuncOp:
    """The host function that calls one kernel with its own arguments.

    With `takes_shape`, the shape of an `nv.launch` follows those.
    """
    types = [argument.type for argument in kernel.given]
    shape = [i64] * sum(nv.LaunchOp.CLAUSES.values()) * takes_shape
    function = nv.HostFuncOp(kernel.name, [*types, *shape])
    builder = OpBuilder(function.body.block, None, function)
    builder.insert(
        nv.LaunchOp(kernel.name, function.args[: len(types)], function.args[len(types) :])
    )
    builder.insert(nv.HostReturnOp())
    expand_launches(function, abi, deferred)
    return function


def expand_launches(
    function: nv.HostFuncOp, abi: Mapping[str, KernelAbi], deferred: Collection[str] = ()
) -> None:
    """The `deferred` kernels are not lowered yet, so a launch of one stays once it is chosen."""
    for op in [op for op in ops_within(function) if isinstance(op, nv.LaunchOp)]:
        if op.text not in abi:
            op.fail(f"@{op.text} is no kernel that lower-nv-to-cuda has lowered")
        if (types := tuple(a.type for a in abi[op.text].given)) != op.arguments.types:
            op.fail(f"@{op.text} takes {listed(types)}")
        choose_variant(op, abi)

    def expand(block: Block, made: ChainMap[Hashable, SSAValue]) -> None:
        for op in list(block.ops):
            for inner in blocks_of(op):
                expand(inner, made.new_child())
            if isinstance(op, nv.LaunchOp) and op.text not in deferred:
                for part in parts_of(abi[op.text], abi):
                    _Launch(op, part, made).enqueue()
                block_of(op).erase_op(op)

    expand(function.body.block, ChainMap())


class _Launch:
    """Numbers are folded as they are made, and an op that is already in scope is used again."""

    def __init__(self, op: nv.LaunchOp, abi: KernelAbi, made: ChainMap[Hashable, SSAValue]) -> None:
        self._op, self._abi, self._made = op, abi, made
        self._builder = OpBuilder.before(op)
        self._extents: dict[str, list[_Number]] = {"threads": [], "blocks": []}
        self._streams: _Number = 1

    def enqueue(self) -> None:
        abi, given, extents = self._abi, self._op.shape, self._extents
        if given:
            extents["blocks"], extents["threads"] = list(given[:3]), list(given[3:6])
            shared = self._apply(nv.MaxOp, given[6], abi.dynamic_shared_bytes)
        else:
            shared = self._option(
                "shared", None if abi.takes_more_shared else abi.dynamic_shared_bytes
            )
            self._choose("threads", "block", abi.block, abi.ignores_block)
            self._choose("blocks", "grid", abi.grid, abi.ignores_grid)
        if abi.streams:
            self._streams = self._option("streams", self._number(abi.streams))
        # All but position 0 of an idle axis would leave at once.
        shape = [
            self._apply(nv.MinOp, size, 1) if axis in abi.idle else size
            for axis, size in zip(
                THREAD_AXES, (*extents["blocks"], *extents["threads"]), strict=True
            )
        ]
        extents["blocks"], extents["threads"] = shape[:3], shape[3:]
        for pair in abi.equal_sizes:
            sides = (self._value(self._number(formula)) for formula in pair)
            self._builder.insert(nv.AssertEqualOp(abi.unequal(*reversed(pair)), *sides))
        arguments = list(self._op.arguments)
        for argument in (each for each in abi.arguments if each.computed):
            number = self._value(self._number(argument.computed))
            if is_memref(argument.type):
                label = f"{self._op.text} {argument.name}"
                number = self._builder.value(nv.WorkspaceOp(label, argument.type, number))
            arguments.append(number)
        numbers = [*map(self._value, (*shape, shared, self._streams))]
        self._builder.insert(nv.EnqueueOp(abi.name, arguments, numbers)).chosen = self._op.chosen

    def _choose(self, extents: str, option: str, formulas: Sequence[str], is_ignored: bool) -> None:
        """A formula can use the extents before it."""
        for n, axis in enumerate("xyz"):
            default = self._number(formulas[n]) if n < len(formulas) else 1
            is_needed = not (formulas or is_ignored)
            self._extents[extents].append(
                self._option(f"{option}.{axis}", None if is_needed else default)
            )

    def _number(self, formula: str) -> _Number:
        return self._evaluate(parse_formula(formula))

    def _evaluate(self, formula: Formula) -> _Number:
        if isinstance(formula, int):
            return formula
        name, operands = formula.function, [*map(self._evaluate, formula.operands)]
        if name in _OPS:
            return self._apply(_OPS[name], *operands)
        positions = cast(list[int], operands)
        if name in self._extents:
            return dict(enumerate(self._extents[name])).get(positions[0], 1)
        if name in ("size", "argument"):
            value = self._op.arguments[positions[0]]
            return self._size(value, positions[1]) if name == "size" else self._widened(value)
        if name in ("rank", "ranks"):
            return self._option(name, int(name == "ranks"))
        if name == "multiprocessors":
            return self._option(name, None)
        # The launches of a Stream loop each get their own number as they are made.
        return self._streams if name == "streams" else 0

    def _size(self, buffer: SSAValue, dimension: int) -> _Number:
        if (size := sizes_of(cast(MemRefType, buffer.type))[dimension]) is not None:
            return size
        return self._widened(self._once((buffer, dimension), lambda: nv.DimOp(buffer, dimension)))

    def _widened(self, value: SSAValue) -> _Number:
        if (number := constant_integer(value)) is not None:
            return number
        return value if value.type == i64 else self._once(value, lambda: nv.CastOp(value, i64))

    def _option(self, name: str, default: _Number | None) -> SSAValue:
        operand = None if default is None else self._value(default)
        return self._once((name, operand), lambda: nv.OptionOp(name, operand))

    def _apply(self, op: type[Operation], *operands: _Number) -> _Number:
        if all(isinstance(each, int) for each in operands):
            return ARITHMETIC[op.name](*operands)
        values = [*map(self._value, operands)]
        return self._once((op, *values), lambda: op.create(operands=values, result_types=[i64]))

    def _value(self, number: _Number) -> SSAValue:
        if not isinstance(number, int):
            return number
        clamped = min(max(number, -(2**63)), 2**63 - 1)
        return self._once(clamped, lambda: nv.ConstantOp(clamped, i64))

    def _once(self, key: Hashable, make: Callable[[], Operation]) -> SSAValue:
        if key not in self._made:
            self._made[key] = self._builder.value(make())
        return self._made[key]

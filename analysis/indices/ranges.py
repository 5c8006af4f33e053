"""Value range analysis: the least and the greatest value that an integer can have.

%lane = nv.id TIDx                        // 0 to 1023
%low = nv.bitwise_and %lane, %c7 : index  // 0 to 7
%divisor = nv.add %low, %c1 : index       // 1 to 8, so dividing by it needs no guard
"""

from collections.abc import Callable, Mapping, Sequence
from operator import add, mul, sub
from typing import TypeAlias

from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from ...dialect.arch import THREADS_PER_BLOCK_LIMIT
from ...dialect.numerics.dtypes import INDEX, Kind, dtype_of, lane_type
from ...dialect.ops.constant import constant_of
from ...dialect.ops.control.structured import ForOp
from ...dialect.ops.kernel.op import KernelOp
from ...dialect.ops.memory.buffers import DimOp
from ...dialect.ops.scalar.aggregates import SplatOp
from ...dialect.ops.scalar.arithmetic import (
    AbsOp,
    AddOp,
    CeilDivOp,
    DivOp,
    FmodOp,
    MaxOp,
    MinOp,
    ModOp,
    MulOp,
    ReluOp,
    RemainderOp,
    SubOp,
)
from ...dialect.ops.scalar.base import ScalarOp
from ...dialect.ops.scalar.logic import BitwiseAndOp, BitwiseOrOp, BitwiseXorOp, LShiftOp, RShiftOp
from ...dialect.ops.scalar.values import CastOp, WhereOp
from ...dialect.ops.sync.threads import ExtentOp, IdOp
from ...dialect.types.attributes import ParallelType
from ...dialect.types.constants import Constant, Unspecified
from .intervals import LARGEST_EXTENT, Interval, hull, monotonic
from .size_facts import SizeFacts, has_facts

_Rule: TypeAlias = Callable[..., Interval | None]


def _quotient(a: Interval, b: Interval) -> Interval | None:
    """Rounded either way. The guarded division by zero gives the dividend."""
    if b.low < 0:
        return None
    divisors = max(b.low, 1), max(b.high, 1)
    return Interval(min(a.low // d for d in divisors), max(-(-a.high // d) for d in divisors))


def _remainder(a: Interval, b: Interval) -> Interval | None:
    """With the divisor's sign. The guarded remainder by zero is zero."""
    return Interval(0, max(b.high - 1, 0)) if b.low >= 0 else None


def _modulo(a: Interval, b: Interval) -> Interval | None:
    return Interval(0, min(a.high, max(-b.low, b.high, 1) - 1)) if a.low >= 0 else None


def _mask(a: Interval, b: Interval) -> Interval | None:
    highs = [operand.high for operand in (a, b) if operand.low >= 0]
    return Interval(0, min(highs)) if highs else None


def _merged_bits(a: Interval, b: Interval) -> Interval | None:
    all_ones = (1 << max(a.high, b.high).bit_length()) - 1
    return Interval(0, all_ones) if min(a.low, b.low) >= 0 else None


def _magnitude(a: Interval) -> Interval:
    return Interval(max(a.low, -a.high, 0), max(-a.low, a.high))


def _relu(a: Interval) -> Interval:
    return Interval(max(a.low, 0), max(a.high, 0))


def _same(a: Interval) -> Interval:
    return a


def _either(_: Interval, a: Interval, b: Interval) -> Interval:
    return hull((*a, *b))


_RULES: dict[type, _Rule] = {
    AddOp: monotonic(add),
    SubOp: monotonic(sub),
    MulOp: monotonic(mul),
    MinOp: monotonic(min),
    MaxOp: monotonic(max),
    LShiftOp: monotonic(int.__lshift__),
    RShiftOp: monotonic(int.__rshift__),
    DivOp: _quotient,
    CeilDivOp: _quotient,
    ModOp: _modulo,
    FmodOp: _modulo,
    RemainderOp: _remainder,
    BitwiseAndOp: _mask,
    BitwiseOrOp: _merged_bits,
    BitwiseXorOp: _merged_bits,
    AbsOp: _magnitude,
    ReluOp: _relu,
    CastOp: _same,
    SplatOp: _same,
    WhereOp: _either,
}


def _is_integer(value: SSAValue) -> bool:
    dtype = dtype_of(lane_type(value.type))
    return dtype is not None and dtype.kind in Kind.INTEGER | Kind.BOOL


def _loop_counting_with(value: SSAValue) -> ForOp | None:
    loop = value.owner.parent_op() if isinstance(value.owner, Block) else None
    return loop if isinstance(loop, ForOp) and loop.counter is value else None


def _is_aligned(buffer: SSAValue) -> bool:
    """Whether it has `{nv.aligned}`, which also promises that its sizes fit 32 bits."""
    if not isinstance(buffer, BlockArgument):
        return False
    return isinstance(kernel := buffer.block.parent_op(), KernelOp) and kernel.is_aligned(buffer)


def _inputs(value: SSAValue, of_any_op: bool) -> Sequence[SSAValue]:
    """The values whose intervals give this one's."""
    if loop := _loop_counting_with(value):
        return loop.lower, loop.upper
    op = value.owner
    has_rule = type(op) in _RULES or (of_any_op and isinstance(op, ScalarOp))
    if isinstance(op, Operation) and has_rule and all(map(_is_integer, op.operands)):
        return tuple(op.operands)
    return ()


class Ranges:
    """The intervals of integers, and of all lanes of integer vectors, found as they are asked."""

    def __init__(
        self,
        index_bits: int | None,
        assumed: Mapping[SSAValue, int] = {},
        most_threads: Mapping[ParallelType, int] = {},
    ) -> None:
        """Without `index_bits`, the intervals hold for either width. `assumed` pins some values."""
        self._index_bits, self._narrowest = index_bits or 64, index_bits or 32
        self._evaluates, self._most_threads = bool(assumed), most_threads
        self._found = {value: Interval(n, n) for value, n in assumed.items()}
        self._facts: dict[Block | None, SizeFacts | None] = {None: None}

    def constant(self, value: SSAValue) -> int | None:
        low, high = self.of(value)
        return low if low == high else None

    def of(self, value: SSAValue) -> Interval:
        # Without recursion, since a chain of ops can be of any length.
        stack = [value]
        while stack:
            top = stack.pop()
            if top in self._found:
                continue
            inputs = _inputs(top, self._evaluates)
            if missing := [input for input in inputs if input not in self._found]:
                stack += top, *missing
            else:
                self._found[top] = self._fitted(top, [self._found[input] for input in inputs])
        return self._found[value]

    def may_overflow(self, op: ScalarOp) -> bool:
        """False if the exact result of an `index` op is proved to fit."""
        inputs, half = [self.of(value) for value in op.operands], 1 << self._narrowest - 1
        exact = _unwrapped(op.result, inputs, self._narrowest, half - 1)
        return exact is None or not exact.is_within(-half, half - 1)

    def _promised(self, value: SSAValue) -> Interval | None:
        """By the launch of its kernel."""
        owner = value.owner
        if not isinstance(owner, Block | DimOp | MulOp | IdOp | ExtentOp):
            return None
        facts = self.facts_in(owner if isinstance(owner, Block) else owner.parent)
        if facts is None or (isinstance(owner, MulOp) and value.type != INDEX.type):
            return None
        if not isinstance(owner, IdOp | ExtentOp):
            return facts.of(value)
        blocks = facts.of_blocks(owner.axis.data)
        return Interval(0, blocks.high - 1) if blocks and isinstance(owner, IdOp) else blocks

    def facts_in(self, block: Block | None) -> SizeFacts | None:
        if block not in self._facts:
            assert block is not None
            if isinstance(op := block.parent_op(), KernelOp):
                self._facts[block] = SizeFacts(op) if has_facts(op) else None
            else:
                self._facts[block] = self.facts_in(block.parent_block())
        return self._facts[block]

    def _fitted(self, value: SSAValue, inputs: Sequence[Interval]) -> Interval:
        dtype = dtype_of(lane_type(value.type))
        assert dtype is not None
        values = dtype.integer_range(self._index_bits)
        whole = Interval(values[0], values[-1])
        if self._evaluates and (number := _evaluated(value, inputs)) is not None:
            return Interval(number, number)
        if isinstance(op := value.owner, IdOp) and op.axis.data in self._most_threads:
            return Interval(0, self._most_threads[op.axis.data] - 1)
        exact = _unwrapped(value, inputs, dtype.width(self._narrowest), whole.high) or whole
        if promised := self._promised(value):
            exact = exact.within(promised)
        # Overflow of an index is undefined, so its sums and products keep their sign.
        if dtype is INDEX and not isinstance(value.owner, CastOp | LShiftOp | AbsOp):
            return hull(min(max(end, whole.low), whole.high) for end in exact)
        fitting = dtype.integer_range(self._narrowest)
        return exact if exact.is_within(fitting[0], fitting[-1]) else whole


def _evaluated(value: SSAValue, inputs: Sequence[Interval]) -> int | None:
    op = value.owner
    if not (isinstance(op, ScalarOp) and inputs and all(low == high for low, high in inputs)):
        return None
    pairs = zip(inputs, op.operand_types, strict=True)
    try:
        return int(op.evaluate(*(Constant.of(n.low, type) for n, type in pairs)).numbers[0].real)
    except Unspecified:
        return None


def _unwrapped(
    value: SSAValue, inputs: Sequence[Interval], width: int, largest: int
) -> Interval | None:
    """The interval that the value would have in a type of no limits; None if it is not known."""
    op = value.owner
    if constant := constant_of(value):
        return hull(map(int, constant.numbers))
    if isinstance(op, IdOp | ExtentOp):
        most = THREADS_PER_BLOCK_LIMIT if op.axis.data.is_thread else LARGEST_EXTENT
        return Interval(0, most - 1) if isinstance(op, IdOp) else Interval(1, most)
    if isinstance(op, DimOp):
        return Interval(0, LARGEST_EXTENT if _is_aligned(op.buffer) else largest)
    if not inputs:
        return None
    if isinstance(op, Block):
        lower, upper = inputs
        return Interval(lower.low, max(upper.high - 1, lower.low))
    if isinstance(op, LShiftOp | RShiftOp) and not inputs[1].is_within(0, width - 1):
        # Whatever the distance, the guarded shift to the right moves toward 0 or -1.
        return hull((*inputs[0], 0)) if isinstance(op, RShiftOp) else None
    return _RULES[type(op)](*inputs) if type(op) in _RULES else None

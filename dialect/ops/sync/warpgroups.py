"""What lets a block's warps take different roles: named barriers, and trading registers.

A *warpgroup* is four warps: 128 threads whose first has a linear id that is a multiple of 128.
"""

from typing import Self

from xdsl.dialects.builtin import IntAttr, UnitAttr
from xdsl.irdl import irdl_op_definition, opt_prop_def, prop_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from ...arch import THREADS_PER_BLOCK_LIMIT, WARP_SIZE
from ..base import NeedsArch, NvOp, parse_word
from ..effects import Convergent, Scope

WARPGROUP_SIZE = 4 * WARP_SIZE
_REGISTERS_PER_MULTIPROCESSOR = 64 * 1024
_DIRECTIONS = ("decrease", "increase")


def register_share(threads: int, blocks: int = 1) -> int:
    """The most registers that each thread can start with, if so many blocks are to be resident."""
    return min(_REGISTERS_PER_MULTIPROCESSOR // (threads * blocks) // 8 * 8, 256)


class WarpgroupOp(NvOp):
    """An op that all threads of a warpgroup must reach together."""

    traits = traits_def(Convergent(Scope.WARPGROUP), NeedsArch("sm_90a"))


@irdl_op_definition
class NamedBarrierOp(NvOp):
    """Waits until so many threads, in whole warps, have come to the barrier of this number.

    It orders their accesses as `nv.barrier` does, which has number 0. With `arrive`, a warp is
    counted and goes on: the others see what it did before, but it does not see what they did.

    Example:
        nv.named_barrier 1 threads 256
        nv.named_barrier arrive 2 threads 256
    """

    name = "nv.named_barrier"

    number = prop_def(IntAttr)
    threads = prop_def(IntAttr)
    arrive_only = opt_prop_def(UnitAttr)

    traits = traits_def(Convergent(Scope.WARP))

    def __init__(self, number: int, threads: int, arrive_only: bool = False) -> None:
        super().__init__(
            properties={
                "number": IntAttr(number),
                "threads": IntAttr(threads),
                "arrive_only": UnitAttr() if arrive_only else None,
            }
        )

    def check(self) -> None:
        if self.number.data not in range(1, 16):
            self.fail(f"the number must be from 1 to 15, not {self.number.data}; 0 is nv.barrier's")
        if self.threads.data not in range(WARP_SIZE, THREADS_PER_BLOCK_LIMIT + 1, WARP_SIZE):
            self.fail(
                f"counts whole warps: a multiple of {WARP_SIZE} threads up to "
                f"{THREADS_PER_BLOCK_LIMIT}, not {self.threads.data}"
            )

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        arrive_only = parser.parse_optional_keyword("arrive") is not None
        number = parser.parse_integer(False, context_msg=": the barrier's number")
        parser.parse_keyword("threads", " and how many take part")
        op = cls(number, parser.parse_integer(False), arrive_only)
        return op.with_attributes(parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        arrive = " arrive" if self.arrive_only else ""
        printer.print_string(f"{arrive} {self.number.data} threads {self.threads.data}")
        self.print_attributes(printer)


@irdl_op_definition
class SetMaxRegistersOp(WarpgroupOp):
    """Gives each thread of the warpgroup this many registers from here on: PTX's `setmaxnreg`.

    An `increase` waits until other warpgroups have given up enough by a `decrease`. The kernel
    needs a `block_size`. Its threads start with equal shares of a multiprocessor's registers, or
    with the largest `increase` if that is less.

    Example:
        nv.set_max_registers decrease 40
        nv.set_max_registers increase 232
    """

    name = "nv.set_max_registers"

    count = prop_def(IntAttr)
    increase = opt_prop_def(UnitAttr)

    def __init__(self, count: int, increase: bool) -> None:
        properties = {"count": IntAttr(count), "increase": UnitAttr() if increase else None}
        super().__init__(properties=properties)

    def check(self) -> None:
        if self.count.data not in range(24, 257, 8):
            self.fail(f"the count must be a multiple of 8 from 24 to 256, not {self.count.data}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start, word = parser.pos, parse_word(parser, cls.name, _DIRECTIONS).data
        if word not in _DIRECTIONS:
            parser.raise_error(f"{cls.name}: expected decrease or increase", start)
        op = cls(parser.parse_integer(False, context_msg=" of registers"), word == "increase")
        return op.with_attributes(parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {_DIRECTIONS[self.increase is not None]} {self.count.data}")
        self.print_attributes(printer)

"""A kernel's mbarriers. Each is initialised once, and its phases go on from one use to the next."""

from typing import NamedTuple

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Attribute, Operation

from .... import dialect as nv
from ....dialect.arch import WARP_SIZE
from ....dialect.builder import Term, constant, where
from ....dialect.builder.control import Terms, barrier, branch, index, loop
from ....dialect.builder.op_builder import OpBuilder
from ....dialect.builder.terms import checked, placed
from ....dialect.numerics.dtypes import INDEX, UI32, UI64
from .thread_ids import LinearThreadId


def word(number: int) -> Term:
    return constant(number, UI32.type)


def next_stage(stage: Term, stages: int) -> Term:
    return where(stage == stages - 1, 0, stage + 1)


def earlier_stage(stage: Term, distance: int, stages: int) -> Term:
    return where(stage < distance, stage + (stages - distance), stage - distance)


class Cursor(NamedTuple):
    """The n-th use of a ring has stage n % stages, and the parity of n // stages."""

    stage: Term
    parity: Term

    def advanced(self, stages: int) -> "Cursor":
        wraps = (self.stage == stages - 1).named("wraps")
        stage = where(wraps, 0, self.stage + 1).named("next_stage")
        return Cursor(stage, where(wraps, self.parity ^ 1, self.parity).named("next_parity"))


class Ring(NamedTuple):
    """One mbarrier for each stage."""

    buffer: Term

    def address(self, stage: Term) -> Term:
        slot = stage if stage.type == INDEX.type else stage.to(INDEX.type).named("slot")
        return checked(nv.SmemAddressOp(self.buffer.value, [slot.value])).named("barrier")

    def wait(self, stage: Term, parity: Term) -> None:
        placed(nv.MBarrierWaitParityOp(self.address(stage).value, parity.value))

    def arrive(self, stage: Term) -> None:
        placed(nv.MBarrierArriveOp(self.address(stage).value, with_state=False))


class SavedCursor(NamedTuple):
    """In registers, where it outlasts any loops and branches around its uses."""

    buffer: Term

    def load(self) -> Cursor:
        return Cursor(self.buffer[0].named("stage"), self.buffer[1].named("parity"))

    def store(self, cursor: Cursor) -> None:
        self.buffer[0], self.buffer[1] = cursor


def new_cursor() -> SavedCursor:
    saved = SavedCursor(_alloc(UI32.type, 2, nv.Memory.REGISTER).named("stage_and_parity"))
    saved.store(Cursor(word(0), word(0)))
    return saved


def _alloc(element: Attribute, count: int, memory: nv.Memory) -> Term:
    return checked(nv.AllocOp(MemRefType(element, [count], memory_space=nv.MemoryAttr(memory))))


class Mbarriers:
    """Puts what it makes at the start of the kernel, before `first`."""

    def __init__(self, kernel: nv.KernelOp, first: Operation, thread: LinearThreadId) -> None:
        self._builder, self._thread = OpBuilder(kernel.body.block, first, kernel), thread
        self._rings: list[tuple[Ring, int, bool]] = []

    def ring(self, name: str, stages: int, counts_warps: bool = False) -> Ring:
        """Each phase takes one arrival, or one from each warp."""
        with self._builder.active():
            ring = Ring(_alloc(UI64.type, stages, nv.Memory.SHARED).named(name))
        self._rings.append((ring, stages, counts_warps))
        return ring

    def cursor(self) -> SavedCursor:
        with self._builder.active():
            return new_cursor()

    def initialise(self, needs_barrier: bool) -> None:
        """A copy reaches its mbarrier through the generic proxy, so no proxy fence follows."""

        def all() -> None:
            warps = (self._thread.size.to(UI32.type) + (WARP_SIZE - 1)) // WARP_SIZE
            for ring, stages, counts_warps in self._rings:
                _initialise(ring, stages, warps.named("warps") if counts_warps else word(1))

        if self._rings:
            with self._builder.active():
                branch(self._thread.number == 0, all)
                if needs_barrier:
                    barrier()


def _initialise(ring: Ring, stages: int, count: Term) -> None:
    def one(stage: Terms) -> None:
        placed(nv.MBarrierInitOp(ring.address(stage[0].named("stage")).value, count.value))

    loop([index(0), index(stages), index(1)], (), one)

"""Turns tile copies into asynchronous ones: software-pipelined in a loop with stages."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, cast

from xdsl.dialects.builtin import MemRefType, StringAttr

from ... import dialect as nv
from ...dialect import Arch
from ...dialect.arch import WARP_SIZE
from ...dialect.builder import Term, constant, minimum, where
from ...dialect.builder.control import Terms, barrier, branch, index, loop
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.builder.terms import checked, placed
from ...dialect.numerics.dtypes import UI32, UI64
from ...dialect.ops.control.structured import loops_in
from ...dialect.ops.kernel.byte_counts import verify_byte_counts
from ...dialect.traversal import block_of, ops_within
from .by_threads import start_by_threads
from .staged_loop import StagedLoop
from .thread_ids import LinearThreadId
from .tiles import TileTransfer, why_not_bulk

_CP_ASYNC, _TMA = Arch.named("sm_80"), Arch.named("sm_90")


def pipeline_copies(kernel: nv.KernelOp, arch: Arch) -> None:
    for op in reversed(loops_in(kernel)):
        if op.stages:
            if not arch.supports(_CP_ASYNC):
                op.fail(
                    f"has stages, which need {_CP_ASYNC.name} or later, but arch is {arch.name}"
                )
            with OpBuilder.before(op).active():
                results = _pipeline(staged := StagedLoop(op), LinearThreadId(kernel), arch)
            staged.erase(results)
    ops = list(ops_within(kernel))
    for op in ops:
        if isinstance(op, nv.TileCopyOp):
            if not arch.supports(_TMA):
                op.fail(
                    f"is a bulk copy, which needs {_TMA.name} or later, but arch is {arch.name}"
                )
            with OpBuilder.before(op).active():
                _copy_at_once(op, LinearThreadId(kernel))
            block_of(op).erase_op(op)
    verify_byte_counts(op for op in ops if isinstance(op, nv.AllocOp))


def _word(number: int) -> Term:
    return constant(number, UI32.type)


def _mbarriers(count: int, name: str) -> Term:
    type = MemRefType(UI64.type, [count], memory_space=nv.MemoryAttr(nv.Memory.SHARED))
    return checked(nv.AllocOp(type)).named(name)


def _address(mbarriers: Term, which: Term) -> Term:
    return checked(nv.SmemAddressOp(mbarriers.value, [which.value]))


def _load_bulk(tiles: list[TileTransfer], size: int, full: Term) -> None:
    placed(nv.MBarrierArriveExpectTxOp(full.value, _word(size).value, with_state=False))
    for tile in tiles:
        tile.start_bulk(full)


def _copy_at_once(op: nv.TileCopyOp, thread: LinearThreadId) -> None:
    def store() -> None:
        TileTransfer.of(op).start_bulk(None)
        placed(nv.BulkCommitOp())
        placed(nv.BulkWaitOp(0))

    def load() -> None:
        placed(nv.MBarrierInitOp(full.value, _word(1).value))
        placed(nv.ProxyFenceOp("shared"))
        _load_bulk([TileTransfer.of(op)], op.known_bytes, full)
        placed(nv.MBarrierWaitParityOp(full.value, _word(0).value))
        placed(nv.MBarrierInvalOp(full.value))

    full = _address(_mbarriers(1, "full"), index(0)) if op.is_load else index(0)
    placed(nv.ProxyFenceOp())
    barrier()
    thread.in_one_thread(load if op.is_load else store)
    barrier()


def _pipeline(staged: StagedLoop, thread: LinearThreadId, arch: Arch) -> Terms:
    reasons = [why for why in map(why_not_bulk, staged.copies) if why]
    staged.repeat_buffers()
    kind = _ByTma if arch.supports(_TMA) and not reasons else _ByThreads
    remark = f"Not by TMA: {reasons[0]}." if reasons and arch.supports(_TMA) else None
    return kind(staged, thread).run(remark)


class _Pipeline(ABC):
    """Iteration n uses stage n % stages. It first starts the copies of iteration n + stages - 1,
    which go to the stage that iteration n - 1 used.
    """

    HAS_PARITY: ClassVar[bool] = False
    """If not, each `parity` below is empty."""

    def __init__(self, staged: StagedLoop, thread: LinearThreadId) -> None:
        self._loop, self._thread = staged, thread

    @abstractmethod
    def set_up(self) -> None: ...

    @abstractmethod
    def start_copies(self, counter: Term, stage: Term, parity: Terms = ()) -> None:
        """Of the iteration at `counter`, if there is one. `parity` is of the stage's last use."""

    @abstractmethod
    def wait(self, stage: Term, parity: Terms, refill: Callable[[], None]) -> None: ...

    def release(self, stage: Term) -> None:
        return

    def tear_down(self) -> None:
        return

    def run(self, remark: str | None) -> Terms:
        plain, last = self._loop, self._loop.stages - 1
        parities = [_word(0)] if self.HAS_PARITY else []

        def after(counter: Term) -> Term:
            """The next counter, clamped to the upper bound so that it cannot overflow."""
            return minimum(counter + plain.step, plain.upper)

        def prologue(arguments: Terms) -> Terms:
            stage, ahead = arguments
            self.start_copies(ahead.named("ahead"), stage.named("stage"))
            return [after(ahead)]

        def iteration(arguments: Terms) -> Terms:
            counter, stage, ahead, *others = arguments
            parity, carried = others[: len(parities)], others[len(parities) :]
            is_first = (stage.named("stage") == 0).named("is_first")
            flipped = [(each.named("parity") ^ 1).named("flipped") for each in parity]

            def flipped_if(condition: Term) -> Terms:
                return [where(condition, *pair) for pair in zip(flipped, parity, strict=True)]

            def refill() -> None:
                freed = where(is_first, last, stage - 1).named("freed")
                self.start_copies(ahead.named("ahead"), freed, flipped_if(is_first))

            self.wait(stage, parity, refill)
            results = plain.compute(counter, carried, stage)
            self.release(stage)
            wraps = (stage == last).named("wraps")
            return [where(wraps, 0, stage + 1), after(ahead), *flipped_if(wraps), *results]

        self.set_up()
        first = minimum(plain.lower, plain.upper)
        (ahead,) = loop([index(0), index(last), index(1)], [first], prologue, unroll=1)
        bounds = [plain.lower, plain.upper, plain.step]
        initial = [index(0), ahead, *parities, *plain.initial]
        stage, _, *results = loop(bounds, initial, iteration, unroll=1)
        if remark:
            cast(nv.ForOp, stage.value.owner).remark = StringAttr(remark)
        barrier()
        self.tear_down()
        return results[len(parities) :]


class _ByThreads(_Pipeline):
    def set_up(self) -> None:
        barrier()

    def start_copies(self, counter: Term, stage: Term, parity: Terms = ()) -> None:
        def start() -> None:
            for tile in self._loop.tiles_at(counter, stage):
                start_by_threads(tile, self._thread)

        branch(counter < self._loop.upper, start)
        # Also past the last iteration, so that the wait always leaves as many groups pending.
        placed(nv.CpAsyncCommitOp())

    def wait(self, stage: Term, parity: Terms, refill: Callable[[], None]) -> None:
        placed(nv.CpAsyncWaitOp(self._loop.stages - 2))
        barrier()  # It makes this iteration's tiles visible, and frees the previous one's.
        refill()


class _ByTma(_Pipeline):
    HAS_PARITY = True

    def __init__(self, staged: StagedLoop, thread: LinearThreadId) -> None:
        super().__init__(staged, thread)
        self._full, self._empty = (_mbarriers(staged.stages, name) for name in ("full", "empty"))

    def _for_each_mbarrier(self, work: Callable[[Term, Term], None]) -> None:
        def one(at: Terms) -> None:
            work(_address(self._full, at[0].named("stage")), _address(self._empty, at[0]))

        def all() -> None:
            loop([index(0), index(self._loop.stages), index(1)], (), one)

        branch(self._thread.number == 0, all)

    def set_up(self) -> None:
        warps = ((self._thread.size + (WARP_SIZE - 1)) // WARP_SIZE).to(UI32.type).named("warps")

        def initialise(full: Term, empty: Term) -> None:
            placed(nv.MBarrierInitOp(full.value, _word(1).value))
            placed(nv.MBarrierInitOp(empty.value, warps.value))

        self._for_each_mbarrier(initialise)
        placed(nv.ProxyFenceOp())
        barrier()

    def start_copies(self, counter: Term, stage: Term, parity: Terms = ()) -> None:
        def start() -> None:
            # A new mbarrier passes a wait for parity 1, which serves the first iteration.
            if parity:
                placed(nv.MBarrierWaitParityOp(_address(self._empty, stage).value, parity[0].value))
                placed(nv.ProxyFenceOp("shared"))
            size = sum(copy.known_bytes for copy in self._loop.copies)
            _load_bulk(self._loop.tiles_at(counter, stage), size, _address(self._full, stage))

        branch(counter < self._loop.upper, lambda: self._thread.in_one_thread(start))

    def wait(self, stage: Term, parity: Terms, refill: Callable[[], None]) -> None:
        if self._loop.shares_other_memory:
            barrier()
        refill()
        placed(nv.WarpBarrierOp())  # The lanes that were not elected must not run ahead.
        placed(nv.MBarrierWaitParityOp(_address(self._full, stage).value, parity[0].value))

    def release(self, stage: Term) -> None:
        empty = _address(self._empty, stage).value
        placed(nv.WarpBarrierOp())
        is_first_lane = (self._thread.number & WARP_SIZE - 1) == 0
        branch(is_first_lane, lambda: placed(nv.MBarrierArriveOp(empty, with_state=False)))

    def tear_down(self) -> None:
        def end(full: Term, empty: Term) -> None:
            placed(nv.MBarrierInvalOp(full.value))
            placed(nv.MBarrierInvalOp(empty.value))

        self._for_each_mbarrier(end)

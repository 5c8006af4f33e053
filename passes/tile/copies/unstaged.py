"""Copies outside a loop with stages, which the block waits for at once."""

from collections.abc import Iterator

from xdsl.ir import Operation

from .... import dialect as nv
from ....dialect.builder.control import barrier
from ....dialect.builder.op_builder import OpBuilder
from ....dialect.builder.terms import placed
from ....dialect.ops.effects import is_pure
from ....dialect.traversal import block_of
from .by_threads import load_by_threads
from .by_tma import load_by_tma, start_by_tma
from .mbarriers import Mbarriers, Ring, SavedCursor, word
from .plan import CopyPlan
from .thread_ids import LinearThreadId
from .transfers import Copy, Transfer, are_apart, is_load


class UnstagedCopies:
    def __init__(self, plan: CopyPlan, thread: LinearThreadId, mbarriers: Mbarriers) -> None:
        self._plan, self._thread, self._mbarriers = plan, thread, mbarriers
        self._landed: tuple[Ring, SavedCursor] | None = None

    def lower(self) -> None:
        for batch in list(self._batches()):
            with OpBuilder.before(batch[-1]).active():
                tiles = [Transfer(op, self._plan.facts[op], {}) for op in batch]
                if not is_load(batch[0]):
                    self._store(tiles[0])
                elif batch[0] in self._plan.by_tma:
                    self._load_by_tma(tiles)
                else:
                    self._load_by_threads(tiles)
            for op in batch:
                block_of(op).erase_op(op)

    def _batches(self) -> Iterator[list[Copy]]:
        """Neighbouring loads are in flight together, and share their barriers."""
        batch: list[Copy] = []
        for op in self._plan.unstaged:
            if batch and not self._may_join(batch, op):
                yield batch
                batch = []
            batch.append(op)
        if batch:
            yield batch

    def _may_join(self, batch: list[Copy], op: Copy) -> bool:
        before: Operation | None = op.prev_op
        while before is not None and is_pure(type(before)):
            before = before.prev_op
        return (
            before is batch[-1]
            and (op in self._plan.by_tma) == (before in self._plan.by_tma)
            and all(is_load(op) and is_load(other) and are_apart(op, other) for other in batch)
        )

    def _store(self, tile: Transfer) -> None:
        def store() -> None:
            start_by_tma(tile, None, self._plan.index_bits)
            placed(nv.BulkCommitOp())
            placed(nv.BulkWaitOp(0))

        self._fenced_barrier([tile])
        self._thread.in_one_thread(store)
        barrier()

    def _load_by_tma(self, tiles: list[Transfer]) -> None:
        if self._landed is None:
            self._landed = self._mbarriers.ring("landed", 1), self._mbarriers.cursor()
        (ring, saved), bits = self._landed, self._plan.index_bits
        self._fenced_barrier(tiles)
        self._thread.in_one_thread(lambda: load_by_tma(tiles, ring.address(word(0)), bits))
        cursor = saved.load()
        ring.wait(word(0), cursor.parity)
        saved.store(cursor._replace(parity=cursor.parity ^ 1))

    def _fenced_barrier(self, tiles: list[Transfer]) -> None:
        # One fence for both spaces would also wait for all of the thread's stores to reach L2.
        for space in sorted(self._plan.generic_spaces([tile.op for tile in tiles])):
            placed(nv.ProxyFenceOp(space))
        barrier()

    def _load_by_threads(self, tiles: list[Transfer]) -> None:
        # A plain loop nest asked for nothing asynchronous, and its CUDA stays fit for any GPU.
        is_async = self._plan.has_async and self._plan.is_tile_kernel
        barrier()
        load_by_threads(tiles, self._thread, is_async)
        if is_async:
            placed(nv.CpAsyncCommitOp())
            placed(nv.CpAsyncWaitOp(0))
        if self._plan.wgmma_reads(tile.op.target for tile in tiles):
            placed(nv.ProxyFenceOp("shared"))
        barrier()

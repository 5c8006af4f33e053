"""Software-pipelines a loop with stages, in place.

Iteration n uses stage n % stages, and starts the copies of a later iteration into a stage that an
earlier one has finished with. With 3 stages:

    before the loop    fill 0, fill 1
    iteration 0        fill 2, use 0
    iteration 1        fill 0, use 1    stage 0 now gets the tiles of iteration 3

A wgmma that is still in flight at the end of an iteration keeps its stage for part of the next.
"""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager

from xdsl.ir import Operation, SSAValue

from .... import dialect as nv
from ....analysis.indices.index_analysis import IndexAnalysis
from ....dialect.arch import WARP_SIZE
from ....dialect.builder import Term, maximum
from ....dialect.builder.control import Terms, barrier, branch, index, loop, terms_of
from ....dialect.builder.op_builder import OpBuilder
from ....dialect.builder.terms import placed
from ....dialect.numerics.dtypes import INDEX
from ....dialect.ops.effects import is_pure
from ...rewriting import add_argument, add_result
from .by_threads import all_of, load_by_threads
from .by_tma import load_by_tma
from .mbarriers import Cursor, Mbarriers, SavedCursor, earlier_stage, next_stage, word
from .plan import CopyPlan
from .staged_loop import StagedLoop
from .thread_ids import LinearThreadId, in_one_lane
from .transfers import Transfer


class _Pipeline:
    def __init__(self, staged: StagedLoop, plan: CopyPlan, thread: LinearThreadId) -> None:
        self.staged, self._plan, self._thread = staged, plan, thread
        self._loop, self._stages = staged.op, staged.stages
        self._lower, self._upper, self._step = terms_of(staged.op.operands[:3])
        # Otherwise the copies' own waits order all that their barriers would.
        self._needs_last_barrier = (
            not plan.is_tile_kernel or staged.ends_in_barrier or plan.may_write(staged.sources)
        )
        staged.repeat_buffers()

    def _before(self, op: Operation | None) -> AbstractContextManager[None]:
        """In the loop's body."""
        return OpBuilder(self._loop.body.block, op, self._loop).active()

    def _prologue(
        self,
        distance: int,
        initial: Terms,
        fill: Callable[[Term, Terms], Terms],
        then: Callable[[], None] | None = None,
    ) -> Term:
        """Fills the first stages. Gives the bound on the counters that have one so far ahead.

        The bound steps down, since a counter that stepped past the last iteration could overflow.
        """

        def one(arguments: Terms) -> Terms:
            number, bound, *carried = arguments

            def start() -> Terms:
                ahead = self._lower + number.named("ahead_by") * self._step
                return fill(ahead.named("ahead"), carried)

            carried = branch(self._lower < bound.named("refill_bound"), start, lambda: carried)
            if then:
                then()
            return [maximum(bound - self._step, self._lower), *carried]

        bounds, first = [index(0), index(distance), index(1)], maximum(self._upper, self._lower)
        return loop(bounds, [first, *initial], one, unroll=1)[0]

    def _tiles_ahead(self, distance: int, stage: Term) -> list[Transfer]:
        ahead = (Term(self._loop.counter) + self._step * distance).named("ahead")
        freed = earlier_stage(stage, self._stages - distance, self._stages).named("freed")
        return self.staged.tiles_at(ahead, freed.to(INDEX.type))

    def _carry(self, initial: Terms, names: list[str], advance: Callable[[Terms], Terms]):
        """Has the loop carry more values. Gives them inside the loop, and after it."""
        op, block = self._loop, self._loop.body.block
        inside = [Term(add_argument(block, t.type, n)) for t, n in zip(initial, names, strict=True)]
        op.operands = [*op.operands, *(term.value for term in initial)]
        if not isinstance(end := block.last_op, nv.YieldOp):
            end = OpBuilder(block, None, op).insert(nv.YieldOp())
        with self._before(end):
            end.operands = [*end.operands, *(term.value for term in advance(inside))]
        return inside, [Term(add_result(op, term.type)) for term in initial]

    def _finish(self, stage: Term) -> None:
        following = self._loop.next_op
        while following is not None and is_pure(type(following)):
            following = following.next_op
        is_drained = isinstance(following, nv.WgmmaWaitOp) and not following.pending.data
        with OpBuilder.after(self._loop).active():
            if self.staged.retiring_wait and not is_drained:
                nv.WgmmaCommitOp()
                nv.WgmmaWaitOp(0)
            if self._needs_last_barrier:
                barrier()
        with self._before(self._loop.body.block.first_op):
            position = stage.to(INDEX.type).named("slot")
        self.staged.finish(position)


class ThreadsPipeline(_Pipeline):
    """All threads copy. The one barrier of an iteration shows its tiles and frees older ones."""

    def run(self) -> None:
        staged, stages = self.staged, self._stages
        # At that barrier, the previous iteration's wgmma may still be reading.
        distance = stages - (2 if staged.retiring_wait else 1)

        def fill(counter: Term, stage: Terms) -> Terms:
            self._load(staged.tiles_at(counter, stage[0].named("stage")))
            return [stage[0] + 1]

        def commit() -> None:
            """Also past the last iteration, so that a wait always leaves as many pending."""
            placed(nv.CpAsyncCommitOp())

        with OpBuilder.before(self._loop).active():
            barrier()
            bound, first = self._prologue(distance, [index(0)], fill, commit), word(0)
        (stage,), _ = self._carry([first], ["stage"], lambda at: [next_stage(at[0], stages)])
        with self._before(self._loop.body.block.first_op):
            placed(nv.CpAsyncWaitOp(distance - 1))
            if self._plan.wgmma_reads(staged.buffers):
                placed(nv.ProxyFenceOp("shared"))
            barrier()
            has_more = Term(self._loop.counter) < bound
            branch(has_more, lambda: self._load(self._tiles_ahead(distance, stage)))
            commit()
        self._finish(stage)

    def _load(self, tiles: list[Transfer]) -> None:
        load_by_threads(tiles, self._thread, has_async=True)


class TmaPipeline(_Pipeline):
    """One thread copies. A stage's *full* mbarrier counts its bytes.

    Each warp arrives at the *empty* mbarrier of stage s once it has finished with the stage before
    s. So every iteration arrives, the first too, and the last stage that a loop used is given up
    by the first iteration of its next execution.
    """

    def __init__(
        self,
        staged: StagedLoop,
        plan: CopyPlan,
        thread: LinearThreadId,
        mbarriers: Mbarriers,
        has_producer: bool,
    ) -> None:
        super().__init__(staged, plan, thread)
        self._has_producer, self._generic = has_producer, plan.generic_spaces(staged.copies)
        self._full, self._empty = mbarriers.ring("full", staged.stages), None
        # Else the barrier at the start of each iteration frees the previous stage.
        if has_producer or staged.retiring_wait or not staged.shares_other_memory:
            self._empty = mbarriers.ring("empty", staged.stages, counts_warps=True)
        self._saved = mbarriers.cursor()
        # A producer waits for its stages by itself. What comes after a loop that may have no
        # iteration cannot rely on its copies' barriers, so only the loop's own body can.
        self._needs_first_barrier = (
            not has_producer
            or IndexAnalysis().trip_count(staged.op) is not None
            or plan.may_write([root for root in staged.others if root])
            or None in staged.others
        )

    def produce(self, values: Mapping[SSAValue, SSAValue], saved: SavedCursor) -> None:
        """What a producer does for one iteration, whose values are given."""
        assert self._empty is not None
        cursor = saved.load()
        after = cursor.advanced(self._stages)
        # A new mbarrier passes a wait for parity 1, which serves the first uses.
        self._empty.wait(after.stage, after.parity ^ 1)
        self._load(self.staged.tiles_with(values, cursor.stage.to(INDEX.type).named("slot")))
        saved.store(after)

    def run(self) -> None:
        staged, stages = self.staged, self._stages
        with OpBuilder.before(self._loop).active():
            if "global" in self._generic:
                placed(nv.ProxyFenceOp("global"))
            if self._needs_first_barrier:
                barrier()
            first = self._saved.load()
            bound = None if self._has_producer else self._fill_first_stages(first.stage)
        names = ["stage", "parity"]
        inside, last = self._carry(first, names, lambda at: Cursor(*at).advanced(stages))
        cursor = Cursor(*inside)
        with self._before(self._loop.body.block.first_op):
            if staged.shares_other_memory:
                barrier()
            if staged.retiring_wait is None:
                self._recycle(cursor, bound)
            self._full.wait(*cursor)
        if staged.retiring_wait:
            with self._before(staged.retiring_wait.next_op):
                self._recycle(cursor, bound)
        after = OpBuilder.after(self._loop)
        self._finish(cursor.stage)
        with after.active():
            self._saved.store(Cursor(*last))

    def _fill_first_stages(self, first: Term) -> Term:
        def fill(counter: Term, stage: Terms) -> Terms:
            at = stage[0].named("stage").to(INDEX.type)
            self._thread.in_one_thread(lambda: self._load(self.staged.tiles_at(counter, at)))
            return [next_stage(stage[0], self._stages)]

        return self._prologue(self._stages - 1, [first], fill)

    def _recycle(self, cursor: Cursor, bound: Term | None) -> None:
        """Gives up the previous stage. Without a producer, the first warp then fills it again."""

        def refill() -> None:
            if self._empty:
                self._empty.wait(*cursor)
            in_one_lane(lambda: self._load(self._tiles_ahead(self._stages - 1, cursor.stage)))

        if empty := self._empty:
            # A wait for wgmma has already brought the warp's lanes together.
            if "shared" in self._generic or not self._plan.wgmma_reads(self.staged.buffers):
                placed(nv.WarpBarrierOp())
            is_first_lane = (self._thread.number & WARP_SIZE - 1) == 0
            remark = "The empty mbarrier of a stage tells that the stage before it is free."
            branch(is_first_lane, lambda: empty.arrive(cursor.stage), remark=remark)
        if bound is not None:
            has_more = Term(self._loop.counter) < bound
            branch(all_of([self._thread.is_in_first_warp, has_more]), refill)

    def _load(self, tiles: list[Transfer]) -> None:
        # wgmma reads through the async proxy, as TMA writes. Loads and ldmatrix do not.
        if "shared" in self._generic:
            placed(nv.ProxyFenceOp("shared"))
        load_by_tma(tiles, self._full.address(tiles[0].stage[0]), self._plan.index_bits)

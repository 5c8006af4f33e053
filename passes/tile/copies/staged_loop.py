"""Takes a loop with stages apart into its copies and the rest, and gives each stage its buffers."""

from collections.abc import Iterator, Mapping
from itertools import takewhile
from typing import cast

from xdsl.dialects.builtin import MemRefType, StridedLayoutAttr, StringAttr
from xdsl.ir import Operation, SSAValue

from .... import dialect as nv
from ....analysis.aliasing import may_alias, root_of
from ....analysis.effects import convergence, declared, may_synchronize, memory_effects
from ....dialect import OpError
from ....dialect.builder import Term
from ....dialect.builder.control import current
from ....dialect.builder.op_builder import OpBuilder
from ....dialect.errors import describe
from ....dialect.ops.constant import constant_of
from ....dialect.ops.effects import MayAbort, is_pure
from ....dialect.ops.memory.access import AccessOp
from ....dialect.traversal import backward_slice, block_of, body_of, is_inside
from ....dialect.types.layout import given_strides, round_up, span_of
from .transfers import (
    Copy,
    CopyFacts,
    Transfer,
    are_apart,
    finds_indices,
    is_load_copy,
    operands_within,
)


class StagedLoop:
    def __init__(self, loop: nv.ForOp, facts: Mapping[Copy, CopyFacts], has_tiles: bool) -> None:
        assert loop.stages is not None
        self.op, self.stages, self._facts = loop, loop.stages.data, facts
        ops = body_of(loop.body.block)
        head = list(takewhile(lambda op: is_load_copy(op) or _is_idle(op), ops))
        # As for loop nests: after plain copies, a Bulk copy that follows a load stays where it is.
        if has_tiles or not any(map(is_load_copy, head)):
            head = list(takewhile(_may_lead, ops))
        self.copies = [op for op in head if isinstance(op, Copy)]
        # The barriers that follow the copies are theirs too, up to the first op that reads.
        start = head.index(self.copies[-1])
        while start < len(head) and (head[start] in self.copies or _is_idle(head[start])):
            start += 1
        head, self._rest = ops[:start], ops[start:]
        self._barriers = [op for op in head if isinstance(op, nv.BarrierOp)]
        indexing = [op for op in head if finds_indices(op)]
        self._indexing = backward_slice(self.used_values, indexing)
        # The pipeline itself orders this iteration's reads before the next iteration's copies.
        last = next((op for op in reversed(self._rest) if not is_pure(type(op))), None)
        self.ends_in_barrier = isinstance(last, nv.BarrierOp)
        if isinstance(last, nv.BarrierOp):
            self._rest.remove(last)
            self._barriers.append(last)
        inner = [each for op in self._rest for each in op.walk()]
        self._writes = [
            (op, effect.root)
            for op in inner
            for effect in memory_effects(op)
            if effect.writes and effect.memory is not nv.Memory.REGISTER
        ]
        loads = (op for outer in head for op in outer.walk() if isinstance(op, nv.LoadOp))
        self.sources = [*(copy.source for copy in self.copies), *(op.buffer for op in loads)]
        """The arrays that it reads ahead."""
        tiles = {copy.target for copy in self.copies}
        effects = (effect for op in inner for effect in memory_effects(op))
        self.others = {e.root for e in effects if e.memory is not nv.Memory.REGISTER} - tiles
        """The memory that the rest of its body accesses, besides the tiles."""
        self.buffers: dict[SSAValue, SSAValue] = {}
        self.shares_other_memory = bool(self._writes) or any(map(_may_communicate, inner))
        """Whether its threads may need the barriers around its copies for more than the tiles."""
        self._check(inner)
        self.retiring_wait = self._find_retiring_wait(inner)
        """The `nv.wgmma_wait` until which the previous iteration may still read its stage."""

    @property
    def used_values(self) -> list[SSAValue]:
        return [value for copy in self.copies for value in operands_within(copy)]

    def _check(self, inner: list[Operation]) -> None:
        for copy in self.copies:
            self._check_buffer(copy)
        for writer, root in self._writes:
            for array in self.sources:
                if may_alias(root, source := root_of(array)):
                    advice = "; if it does not, mark one of the two {nv.restrict}"
                    raise OpError(
                        writer,
                        f"may write {describe(array)}, which a loop with stages reads "
                        f"several iterations ahead{advice * (root is not source)}",
                    )
        if guard := next((op for op in inner if declared(op, MayAbort)), None):
            raise OpError(
                guard,
                "cannot guard the copies of a loop with stages, which start several iterations "
                "ahead; assert before the loop",
            )
        used = {*self.used_values, *(v for op in self._indexing for v in operands_within(op))}
        if not used.isdisjoint(self.op.body.block.args[1:]):
            self.op.fail("has stages, so its tiles' indices must follow from its counter alone")

    def _check_buffer(self, copy: Copy) -> None:
        tile = copy.target
        if not isinstance(tile.owner, nv.AllocOp) or tile.owner.takes_the_rest:
            copy.fail(f"needs {describe(tile)} to be an nv.alloc of static sizes, to repeat it")
        for user in (use.operation for use in tile.uses):
            if not self.op.is_ancestor(user) or not (
                user in self.copies or isinstance(user, AccessOp | nv.WgmmaOp)
            ):
                raise OpError(
                    user,
                    f"uses {describe(tile)}, which has a copy for each stage, so only the "
                    "loads and stores in that loop can; give it a buffer of its own",
                )
        if not all(other is copy or are_apart(copy, other) for other in self.copies):
            copy.fail(f"fills {describe(tile)}, as another copy of the same iteration does")
        is_moving = any(
            is_inside(index, self.op) and not constant_of(index) for index in copy.target_indices
        )
        if is_moving or (copy.target_indices and any(root is tile for _, root in self._writes)):
            copy.fail(
                f"fills only a part of {describe(tile)}, and the rest could not pass from one "
                "stage to the next; give the tile a buffer of its own"
            )

    def _find_retiring_wait(self, inner: list[Operation]) -> Operation | None:
        tiles, body = {copy.target for copy in self.copies}, body_of(self.op.body.block)
        found: Operation | None = None
        for op in inner:
            if not isinstance(op, nv.WgmmaOp) or tiles.isdisjoint(op.operands):
                continue
            this_iteration = list(_sure_to_follow(op, self.op))
            if _first_to_retire(this_iteration):
                continue
            wait = _first_to_retire([*this_iteration, *body])
            if wait is None or self.stages < 3:
                drain_wgmmas(self.op)
                return None
            found = wait if found is None else max(found, wait, key=body.index)
        return found

    def repeat_buffers(self) -> None:
        """Allocates one tile for each stage, in dynamic shared memory, which has more room."""
        for tile in dict.fromkeys(copy.target for copy in self.copies):
            alloc = cast(nv.AllocOp, tile.owner)
            type, strides = alloc.memref, given_strides(alloc.memref)
            layout = type.layout
            if strides is not None:
                layout = StridedLayoutAttr([round_up(span_of(type), 32), *strides])
            staged = MemRefType(
                type.element_type, [self.stages, *type.get_shape()], layout, type.memory_space
            )
            op = nv.AllocOp(staged, True, alloc.alignment.data if alloc.alignment else None)
            self.buffers[tile] = OpBuilder.before(alloc).value(op, tile.name_hint)

    def tiles_at(self, counter: Term, stage: Term) -> list[Transfer]:
        """Computes where the copies of another iteration come from."""
        values = {self.op.counter: counter.value}
        current().copy(self._indexing, values)
        return self.tiles_with(values, stage)

    def tiles_with(self, values: Mapping[SSAValue, SSAValue], stage: Term) -> list[Transfer]:
        values = {**values, **self.buffers}
        return [Transfer(copy, self._facts[copy], values, [stage]) for copy in self.copies]

    def finish(self, stage: Term) -> None:
        """Takes the copies out, and has the rest use one stage of each buffer."""
        for op in (*self.copies, *self._barriers):
            block_of(op).erase_op(op)
        for tile, buffer in self.buffers.items():
            for op in dict.fromkeys(use.operation for use in tile.uses):
                if isinstance(op, nv.WgmmaOp):
                    op.with_leading_index(tile, buffer, stage.value)
                elif isinstance(op, AccessOp):
                    before = op.operands[: op.operands.index(tile)]
                    op.operands = [*before, buffer, stage.value, *op.subscripts]
            block_of(cast(Operation, tile.owner)).erase_op(cast(Operation, tile.owner))
        self.op.stages, self.op.unroll_count = None, 1

    def add_remark(self, text: str) -> None:
        self.op.remark = StringAttr(f"{self.op.remark.data} {text}" if self.op.remark else text)


def drain_wgmmas(loop: nv.ForOp) -> None:
    """Ends each iteration with no wgmma in flight, where no stage is to spare for one."""
    block = loop.body.block
    builder = OpBuilder(block, body_of(block)[-1].next_op, loop)
    builder.insert(nv.WgmmaCommitOp())
    builder.insert(nv.WgmmaWaitOp(0))


def has_copies_first(loop: nv.ForOp) -> bool:
    return any(map(is_load_copy, takewhile(_may_lead, loop.body.ops)))


def _may_lead(op: Operation) -> bool:
    return is_load_copy(op) or isinstance(op, nv.BarrierOp) or finds_indices(op)


def _is_idle(op: Operation) -> bool:
    return isinstance(op, nv.BarrierOp) or (is_pure(type(op)) and not op.regions)


def _may_communicate(op: Operation) -> bool:
    """Whether it may synchronise threads, and is not known as a convergent op."""
    return may_synchronize(op) and not convergence(op)


def _sure_to_follow(op: Operation, loop: nv.ForOp) -> Iterator[Operation]:
    """The ops that run after it in one iteration of the loop, but not those in their regions."""
    while op is not loop:
        yield from (ops := list(block_of(op).ops))[ops.index(op) + 1 :]
        op = cast(Operation, op.parent_op())


def _first_to_retire(later: list[Operation]) -> Operation | None:
    """Of the ops after a wgmma, the first wait that does not leave its group pending."""
    commits = 0
    for op in later:
        commits += isinstance(op, nv.WgmmaCommitOp)
        if isinstance(op, nv.WgmmaWaitOp) and op.pending.data < commits:
            return op
    return None

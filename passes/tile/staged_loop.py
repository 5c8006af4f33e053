"""Takes a loop with stages apart into its copies and the rest, and gives each stage its buffers."""

from dataclasses import replace
from typing import cast

from xdsl.dialects.builtin import MemRefType, StridedLayoutAttr
from xdsl.ir import Operation, SSAValue

from ... import dialect as nv
from ...analysis.aliasing import may_alias, root_of
from ...analysis.effects import convergence, declared, may_synchronize, memory_effects
from ...dialect import OpError
from ...dialect.builder import Term
from ...dialect.builder.control import Terms, current, terms_of
from ...dialect.errors import describe
from ...dialect.ops.constant import constant_integer, constant_of
from ...dialect.ops.control.structured import yielded
from ...dialect.ops.effects import MayAbort, is_pure
from ...dialect.ops.memory.access import AccessOp
from ...dialect.traversal import backward_slice, block_of, body_of, is_inside, ops_within
from ...dialect.types.layout import given_strides, round_up, span_of
from ..rewriting import replace as replace_op
from .tiles import TileTransfer


class StagedLoop:
    def __init__(self, loop: nv.ForOp) -> None:
        assert loop.stages is not None
        self.op, self.stages = loop, loop.stages.data
        self.lower, self.upper, self.step, *self.initial = terms_of(loop.operands)
        ops = body_of(loop.body.block)
        start = next((n for n, op in enumerate(ops) if not _may_lead(op)), len(ops))
        self.copies = [op for op in ops[:start] if isinstance(op, nv.TileCopyOp)]
        self._indexing = [op for op in ops[:start] if is_pure(type(op))]
        self._rest = ops[start:]
        # The pipeline itself orders this iteration's reads before the next iteration's copies.
        last = next((op for op in reversed(self._rest) if not is_pure(type(op))), None)
        if isinstance(last, nv.BarrierOp):
            self._rest.remove(last)
        inner = [each for op in self._rest for each in (op, *ops_within(op))]
        self._writes = [
            (op, effect.root)
            for op in inner
            for effect in memory_effects(op)
            if effect.writes and effect.memory is not nv.Memory.REGISTER
        ]
        self._buffers: dict[SSAValue, SSAValue] = {}
        self.shares_other_memory = bool(self._writes) or any(map(_may_communicate, inner))
        """Whether its threads may need the barriers around its copies for more than the tiles."""
        for copy in self.copies:
            self._check(copy)
        if self.copies and (guard := next((op for op in inner if declared(op, MayAbort)), None)):
            raise OpError(
                guard,
                "cannot guard the copies of a loop with stages, which start several iterations "
                "ahead; assert before the loop",
            )

    def _check(self, copy: nv.TileCopyOp) -> None:
        tile = copy.target
        if not isinstance(tile.owner, nv.AllocOp) or tile.owner.takes_the_rest:
            copy.fail(f"needs {describe(tile)} to be an nv.alloc of static sizes, to repeat it")
        for user in (use.operation for use in tile.uses):
            if not self.op.is_ancestor(user) or not (
                user in self.copies or isinstance(user, AccessOp)
            ):
                raise OpError(
                    user,
                    f"uses {describe(tile)}, which has a copy for each stage, so only the "
                    "loads and stores in that loop can; give it a buffer of its own",
                )
        is_moving = any(
            is_inside(index, self.op) and not constant_of(index) for index in copy.target_indices
        )
        for writer, root in self._writes:
            if may_alias(root, source := root_of(copy.source)):
                advice = "; if it does not, mark one of the two {nv.restrict}"
                raise OpError(
                    writer,
                    f"may write {describe(copy.source)}, which a loop with stages reads "
                    f"several iterations ahead{advice * (root is not source)}",
                )
            is_moving |= root is tile and bool(copy.target_indices)
        if not all(other is copy or _are_apart(copy, other) for other in self.copies):
            copy.fail(f"fills {describe(tile)}, as another copy of the same iteration does")
        if is_moving:
            copy.fail(
                f"fills only a part of {describe(tile)}, and the rest could not pass from one "
                "stage to the next; give the tile a buffer of its own"
            )

    def repeat_buffers(self) -> None:
        """Allocates one tile for each stage, in dynamic shared memory, which has more room."""
        for tile in dict.fromkeys(copy.target for copy in self.copies):
            alloc = cast(nv.AllocOp, tile.owner)
            type, strides = alloc.memref, given_strides(alloc.memref)
            layout = type.layout
            if strides is not None:
                layout = StridedLayoutAttr([round_up(span_of(type), 16), *strides])
            staged = MemRefType(
                type.element_type, [self.stages, *type.get_shape()], layout, type.memory_space
            )
            op = nv.AllocOp(staged, True, alloc.alignment.data if alloc.alignment else None)
            op.location, op.result.name_hint = alloc.location, tile.name_hint
            self._buffers[tile] = op.result

    def tiles_at(self, counter: Term, stage: Term) -> list[TileTransfer]:
        """Computes where the copies of another iteration come from."""
        values = {**self._buffers, self.op.counter: counter.value}
        wanted = [index for copy in self.copies for index in copy.operands]
        ops = backward_slice(wanted, self._indexing)
        carried = set(self.op.body.block.args[1:])
        if not carried.isdisjoint((*wanted, *(value for op in ops for value in op.operands))):
            self.op.fail("has stages, so its tiles' indices must follow from its counter alone")
        current().copy(ops, values)
        tiles = (TileTransfer.of(copy, values) for copy in self.copies)
        return [replace(tile, which=[stage, *tile.which]) for tile in tiles]

    def compute(self, counter: Term, carried: Terms, stage: Term) -> Terms:
        """Repeats the body after its copies, on one stage's buffers."""
        own = [term.value for term in (counter, *carried)]
        values = dict[SSAValue, SSAValue](zip(self.op.body.block.args, own, strict=True))
        for old, new in values.items():
            new.name_hint = old.name_hint
        copies = current().copy([*self._indexing, *self._rest], values)
        for op in (each for outer in copies for each in outer.walk()):
            if isinstance(op, AccessOp) and op.accessed in self._buffers:
                before = op.operands[: op.operands.index(op.accessed)]
                op.operands = [*before, self._buffers[op.accessed], stage.value, *op.subscripts]
        return terms_of([values.get(value, value) for value in yielded(self.op.body)])

    def erase(self, results: Terms) -> None:
        replace_op(self.op, [term.value for term in results])
        for tile in self._buffers:
            block_of(cast(Operation, tile.owner)).erase_op(cast(Operation, tile.owner))


def _may_lead(op: Operation) -> bool:
    is_load = isinstance(op, nv.TileCopyOp) and op.is_load
    return is_load or isinstance(op, nv.BarrierOp) or (is_pure(type(op)) and not op.regions)


def _may_communicate(op: Operation) -> bool:
    """Whether it may synchronise threads, and is not known as a convergent op."""
    return may_synchronize(op) and not convergence(op)


def _are_apart(one: nv.TileCopyOp, other: nv.TileCopyOp) -> bool:
    pairs = zip(one.target_indices, other.target_indices, strict=False)
    numbers = ({*map(constant_integer, pair)} for pair in pairs)
    return one.target is not other.target or any(len(n - {None}) == 2 for n in numbers)

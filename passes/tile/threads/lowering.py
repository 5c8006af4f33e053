"""Replaces each op on tiles with one thread's share of it."""

from xdsl.ir import Operation, SSAValue

from .... import dialect as nv
from ....analysis.layouts.views import ViewOp, tile_of
from ....analysis.liveness import slots_of
from ....analysis.tiles import is_tile, touches_tiles
from ....dialect import Arch
from ....dialect.ops.control.structured import loops_in
from ....dialect.traversal import block_of, is_terminator, ops_within
from ...rewriting import remove_dead_code
from ..staging import ReadOp, only_renames_axes
from .budget import fit_stages
from .builder import Linear
from .combiners import Combiner
from .conversions import Conversions
from .dots import Dot
from .memory import Accesses
from .overlap import Overlap
from .reads import is_view, layout_of
from .shared import SharedTiles
from .values import Registers, TileValues


def lower_tiles(kernel: nv.KernelOp, arch: Arch, index_bits: int) -> None:
    ops = [op for op in ops_within(kernel) if touches_tiles(op)]
    lowering = _Lowering(TileValues(kernel, arch, index_bits))
    for op in ops:
        lowering.lower(op)
        # Its body is long already, and unrolling it would only cost registers.
        if isinstance(loop := op.parent_op(), nv.ForOp) and not (loop.unroll or loop.parallel):
            loop.unroll_count = 1
    lowering.finish()
    for op in ops:
        if isinstance(op, nv.TileAtomicOp):
            op.result.replace_all_uses_with(op.value)
        if isinstance(op, nv.ReduceOp | nv.ScanOp):
            # With an nv.while in its combiner, it would not count as dead.
            for result in op.results:
                result.replace_all_uses_with(op.inputs[0])
            block_of(op).erase_op(op)
        if isinstance(op, nv.TileAtomicOp | nv.TileStoreOp | nv.ScatterOp | nv.ItemOp):
            block_of(op).erase_op(op)
    remove_dead_code(kernel)


def _misplaces_shared_tile(op: Operation) -> bool:
    """Only loads and conversions fill shared memory, and only dots and conversions read it."""
    if isinstance(op, nv.ConvertLayoutOp) or only_renames_axes(op):
        return False
    others = op.operands if isinstance(op, ReadOp) else (*op.operands, *op.results)
    others = (op.c, op.result) if isinstance(op, nv.DotOp) else others
    return any(is_tile(value.type) and layout_of(value).is_shared for value in others)


class _Lowering:
    def __init__(self, values: TileValues) -> None:
        self._values, self._shared = values, SharedTiles(values)
        self._conversions = Conversions(values, self._shared)
        self._accesses = Accesses(values, self._shared, self._conversions)
        self._overlap = Overlap(values)
        self._passed: dict[Operation, list[tuple[Registers, SSAValue]]] = {}

    def finish(self) -> None:
        values = self._values
        self._conversions.drop_needless_barriers()
        self._accesses.move_copies_first()
        copies, origins = self._accesses.staged, self._shared.origins
        fit_stages(values.kernel, copies, origins, values.arch, values.index_bits)
        for loop in loops_in(values.kernel):
            self._overlap.finish(loop)

    def lower(self, op: Operation) -> None:
        values = self._values
        if op in values.reads.dead:
            return
        values.start(op)
        if _misplaces_shared_tile(op):
            values.refuse_layout()
        if op.results and op.results[0] in values.reads.inlined:
            return
        if slots_of(op) or is_terminator(op):
            self._carry(op)
        elif isinstance(op, ReadOp):
            self._accesses.load(op)
        elif isinstance(op, nv.TileStoreOp | nv.ScatterOp):
            self._accesses.store(op)
        elif isinstance(op, nv.TileAtomicOp):
            self._accesses.atomic(op)
        elif isinstance(op, nv.DotOp):
            Dot(op, values, self._shared, self._overlap).lower()
        elif isinstance(op, nv.ReduceOp | nv.ScanOp):
            Combiner(op, values, self._conversions).lower()
        elif isinstance(op, nv.ItemOp):
            self._item(op)
        elif isinstance(op, ViewOp) and not is_view(op):
            self._convert(op)
        else:
            values.materialize(op.results[0])

    def _item(self, op: nv.ItemOp) -> None:
        value = self._values.element(op.operands[0], Linear())
        if not self._values.staging.is_formula(op.operands[0]):
            # Lanes that reduced in different orders may have rounded or broken a tie differently.
            value = self._conversions.shuffle("idx", value, 0)
        value.name_hint = value.name_hint or op.results[0].name_hint
        op.results[0].replace_all_uses_with(value)

    def _convert(self, op: ViewOp) -> None:
        (source, *_), (result,), values = op.operands, op.results, self._values
        old, new = layout_of(source), layout_of(result)
        if old.is_shared and new.is_shared and only_renames_axes(op):
            self._shared.view(source, result, new)
        elif isinstance(op, nv.SliceOp) and not (old.is_shared or new.is_shared):
            values.held[result] = self._conversions.slice(op)
        elif not isinstance(op, nv.ConvertLayoutOp) or (old.is_shared and new.is_shared):
            values.refuse_layout()
        elif new.is_shared:
            self._accesses.to_shared(op)
        elif old.is_shared:
            tile = self._shared.held[source]
            values.held[result] = self._shared.read(tile, new, Linear(), result.name_hint)
        else:
            values.held[result] = self._conversions.convert([source], old, new)[0]

    def _carry(self, op: Operation) -> None:
        """Each tile that a loop or a branch passes on has registers, which its senders fill."""
        values, words = self._values, 0
        for senders, receivers in slots_of(op):
            for n, made in enumerate(zip(*receivers, strict=True)):
                if is_tile(made[0].type):
                    element, layout = tile_of(made[0]).element, layout_of(made[0])
                    name = made[-1].name_hint or made[0].name_hint
                    tile = values.allocate(element, layout, name)
                    values.held |= dict.fromkeys(made, tile)
                    words += values.words(element, layout)
                    for sender, first in senders:
                        self._passed.setdefault(sender, []).append(
                            (tile, sender.operands[first + n])
                        )
        if isinstance(op, nv.ForOp):
            values.require_room(words, "the tiles that it carries")
        moves = [(tile, value) for tile, value in self._passed.get(op, ())]
        moves = [(tile, value) for tile, value in moves if values.held.get(value) != tile]
        targets = {tile for tile, _ in moves}
        sources = [
            values.copy(value, tile.layout) if values.held.get(value) in targets else value
            for tile, value in moves
        ]
        for (tile, _), source in zip(moves, sources, strict=True):
            values.fill(tile, source)

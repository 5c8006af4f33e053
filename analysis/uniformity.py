"""Uniformity analysis: along which axes threads may differ in each value, or in reaching an op."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from xdsl.ir import Block, Operation, SSAValue

from .. import dialect as nv
from ..dialect import ParallelTypeBitmap
from ..dialect.ops.control.structured import RegionOp, yielded
from ..dialect.traversal import block_of, blocks_of
from ..dialect.types.axes import ALL_AXES, BIDS, NO_AXES
from .aliasing import is_noalias, memory_at
from .axes import Axes
from .effects import convergence, memory_effects, only_computes

_Node: TypeAlias = SSAValue | Block


class Uniformity:
    """For a kernel or a device function without races, whose arguments are taken not to vary."""

    def __init__(
        self,
        function: Operation,
        axes: Axes | None = None,
        broadcast: Mapping[Operation, ParallelTypeBitmap] = {},
    ) -> None:
        """`broadcast` gives the axes along which a later pass will share an op's results."""
        self._broadcast = broadcast
        self._axes = axes or Axes.stated_on(function)
        self._found: dict[_Node, ParallelTypeBitmap] = {}
        self._edges: dict[_Node, list[tuple[_Node, ParallelTypeBitmap]]] = defaultdict(list)
        self._visit(function.regions[0].block)
        pending = [node for node, axes in self._found.items() if axes.bits]
        while pending:
            source = pending.pop()
            for target, kept in self._edges.get(source, ()):
                if self._found[source].bits & kept.bits & ~self._found[target].bits:
                    self._found[target] |= self._found[source] & kept
                    pending.append(target)

    def of(self, value: SSAValue) -> ParallelTypeBitmap:
        """The axes along which two threads may hold different values."""
        return self._found.get(value, ALL_AXES) & self._axes.live

    def control(self, op: Operation) -> ParallelTypeBitmap:
        """Those along which two threads may differ in whether, or how often, they reach the op."""
        return self._found.get(block_of(op), ALL_AXES) & self._axes.live

    def _link(
        self,
        sources: Iterable[_Node],
        targets: Sequence[_Node],
        kept: ParallelTypeBitmap = ALL_AXES,
    ) -> None:
        for source in sources:
            self._edges[source] += [(target, kept) for target in targets]

    def _pass(self, sources: Iterable[SSAValue], targets: Iterable[SSAValue]) -> None:
        for source, target in zip(sources, targets, strict=False):
            self._link([source], [target])

    def _seed(self, nodes: Iterable[_Node], axes: ParallelTypeBitmap) -> None:
        for node in nodes:
            self._found[node] = self._found.get(node, NO_AXES) | axes

    def _visit(self, block: Block) -> None:
        self._seed((block, *block.args), NO_AXES)
        for op in block.ops:
            self._seed(op.results, NO_AXES)
            if isinstance(op, RegionOp):
                self._link([block], blocks_of(op))
                for inner in blocks_of(op):
                    self._visit(inner)
                self._region_op(op)
            else:
                self._link(op.operands, op.results)
                self._plain_op(op, block)

    def _plain_op(self, op: Operation, block: Block) -> None:
        if isinstance(op, nv.IdOp):
            self._seed(op.results, self._axes.bitmap([op.axis.data]))
        elif isinstance(op, nv.AllocOp):
            is_shared = memory_at(op.result) is nv.Memory.SHARED
            is_plain = is_noalias(op.result)
            self._seed(op.results, BIDS if is_shared else NO_AXES if is_plain else ALL_AXES)
        elif isinstance(op, nv.BarrierAnyOp):
            self._edges[op.predicate].pop()
            self._seed(op.results, BIDS)
        elif isinstance(op, nv.TileAccessOp | nv.ItemOp):
            # A tile is one value for the whole block.
            self._seed(op.results, BIDS if isinstance(op, nv.TileAtomicOp) else NO_AXES)
        elif op.regions:
            self._seed(op.results, ALL_AXES)
        elif not only_computes(op):
            for effect in memory_effects(op):
                if effect.writes and effect.root and effect.memory is nv.Memory.REGISTER:
                    self._link((*op.operands, block), [effect.root])
                    # Threads that work together, as in a wgmma, each get a share of their own.
                    self._seed([effect.root], ALL_AXES if convergence(op) else NO_AXES)
            # Without races, threads that load from one address get one value.
            if not isinstance(op, nv.LoadOp) or op.is_volatile:
                self._seed(op.results, ALL_AXES - self._broadcast.get(op, NO_AXES))

    def _region_op(self, op: RegionOp) -> None:
        blocks = blocks_of(op)
        if isinstance(op, nv.ForOp):
            axis, (counter, *carried) = self._axes.of(op), blocks[0].args
            is_private = op.privatized is not None
            self._seed([blocks[0], counter, *carried], axis)
            self._link(op.operands[:3], [blocks[0], counter, *carried])
            self._pass(op.initial, carried)
            self._pass(yielded(op.body), carried)
            for argument, result in zip(carried, op.results, strict=True):
                self._link([argument], [result], ALL_AXES if is_private else ~axis)
        elif isinstance(op, nv.IfOp):
            self._link([op.condition], [*blocks, *op.results])
            for region in op.regions:
                self._pass(yielded(region), op.results)
        elif isinstance(op, nv.WhileOp):
            assert blocks[0].last_op is not None
            condition, *passed = blocks[0].last_op.operands
            self._link([condition], [*blocks, *op.results])
            for sources in (op.initial, yielded(op.after)):
                self._pass(sources, blocks[0].args)
            for targets in (blocks[1].args, op.results):
                self._pass(passed, targets)
        else:
            kept = ~op.axes.data if isinstance(op, nv.BlockReduceOp) else ALL_AXES
            values = op.operands[:1] if isinstance(op, nv.BlockReduceOp) else op.operands
            self._link(values, [blocks[0]])
            self._link([blocks[0]], blocks[0].args)
            self._link(yielded(op.regions[0]), [blocks[0]])
            self._link([blocks[0]], op.results, kept)

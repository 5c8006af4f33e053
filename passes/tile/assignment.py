"""Gives each tile a layout, and converts it where an op needs another.

Layouts spread from the ops that have no choice, which are dots, and then from the largest loads and
stores. They go forward along uses before they go backward, so that a conversion falls after a
narrowing cast or a reduction. The first layout to reach a value wins, which cannot fail. A tile
that is a formula of its indices gets none this way: it is made again in each layout that wants it.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence

from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import Rewriter

from ... import dialect as nv
from ...analysis.layouts.coalescing import coalesced, for_access
from ...analysis.layouts.conversions import by_shuffles
from ...analysis.layouts.fragments import without_copies
from ...analysis.layouts.shared import between
from ...analysis.layouts.views import ViewOp, operand_layout, result_layout, side_bit, tile_of
from ...analysis.liveness import slots_of
from ...analysis.tiles import is_tile, touches_tiles
from ...dialect import Arch, LinearLayout
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.numerics.dtypes import lane_dtype
from ...dialect.traversal import ancestors, block_of, blocks_of, ops_within
from ...dialect.types.linear_layout import axis_bits, log2
from ...dialect.types.swizzle import CHUNK
from .dots import DotPlan, panels_of
from .staging import ReadOp, Staging, element_bytes, feeds_dot, only_renames_axes, tile_operands

_MOST_OPERAND_REGISTERS = 64


def tiles_in(kernel: nv.KernelOp) -> Iterator[SSAValue]:
    for op in ops_within(kernel):
        values = (*op.results, *(argument for block in blocks_of(op) for argument in block.args))
        yield from (value for value in values if is_tile(value.type))


def assign_layouts(kernel: nv.KernelOp, arch: Arch, index_bits: int) -> None:
    _Rewriter(_Propagation(kernel, arch, index_bits)).run(kernel)


class _Propagation:
    """Finds the register layout in which each tile is best computed."""

    def __init__(self, kernel: nv.KernelOp, arch: Arch, index_bits: int) -> None:
        self.staging, self.warps = Staging(kernel, index_bits), kernel.choices.warps or 1
        self.arch, self.index_bits = arch, index_bits
        self.layouts: dict[SSAValue, LinearLayout] = {}
        self._forward: deque[SSAValue] = deque()
        self._backward: deque[SSAValue] = deque()
        self._tied: dict[SSAValue, list[Sequence[SSAValue]]] = defaultdict(list)
        ops = [op for op in ops_within(kernel) if touches_tiles(op)]
        for group in (group for op in ops for group in _same_layout(op)):
            for value in group:
                self._tied[value].append(group)
        tiles = list(tiles_in(kernel))
        for value in tiles:
            if (given := tile_of(value).layout) and not given.is_shared:
                self._offer(value, given)
        dots = [op for op in ops if isinstance(op, nv.DotOp)]
        for op in dots:
            self._offer(op.result, self.plan(op).result_layout(op, self.warps))
        self._spread()
        for op in dots:
            if not _is_loaded(op.a) and (layout := self.a_in_registers(op)):
                self._offer(op.a, layout)
                self._spread()
        accesses = [op for op in ops if isinstance(op, nv.TileAccessOp)]
        for op in sorted(accesses, key=self._priority):
            if not isinstance(op, ReadOp) or not feeds_dot(op.result):
                self._offer((op.results or op.operands)[0], self.coalesced_for(op))
                self._spread()
        for value in sorted(tiles, key=lambda value: -tile_of(value).size):
            self._offer(value, self.default(value))
            self._spread()

    def plan(self, op: nv.DotOp) -> DotPlan:
        return DotPlan.of(op, self.arch, self.warps)

    def a_in_registers(self, op: nv.DotOp) -> LinearLayout | None:
        """None also where warps side by side would each compute the same rows, or it is large."""
        plan = self.plan(op)
        sums = plan.result_layout(op, self.warps)
        layout = plan.a_in_registers(op, sums)
        shares_rows = any(basis & axis_bits(sums.shape, 1) for basis in sums.warp)
        if layout is None or shares_rows:
            return None
        layout = without_copies(layout)
        return layout if layout.registers * plan.bits <= 32 * _MOST_OPERAND_REGISTERS else None

    def _priority(self, op: nv.TileAccessOp) -> tuple[int, int, bool, int]:
        """Inner loops first. A wide vector can be cut into narrow ones, but not the reverse."""
        run, width = self.staging.strides.contiguity(op)
        depth = sum(isinstance(outer, nv.ForOp) for outer in ancestors(op))
        return -op.tile_type.size, -depth, run == 1, width

    def coalesced_for(self, op: nv.TileAccessOp) -> LinearLayout:
        width = self.staging.strides.contiguity(op).width
        return coalesced(op.tile_type.shape, self.warps, width)

    def default(self, value: SSAValue) -> LinearLayout:
        type = tile_of(value)
        return coalesced(type.shape, self.warps, max(CHUNK // element_bytes(type), 1))

    def _offer(self, value: SSAValue, layout: LinearLayout) -> None:
        if value not in self.layouts and not self.staging.is_formula(value):
            self.layouts[value] = layout
            self._forward.append(value)
            self._backward.append(value)

    def _spread(self) -> None:
        while self._forward or self._backward:
            if self._forward:
                self._to_users(self._forward.popleft())
            else:
                self._to_sources(self._backward.popleft())

    def _to_users(self, value: SSAValue) -> None:
        layout = self.layouts[value]
        for group in self._tied[value]:
            self._offer(group[0], layout)
        for user in (use.operation for use in value.uses):
            if isinstance(user, nv.ReduceOp):
                for result in user.results:
                    self._offer(result, layout.projected(tile_of(result).shape))
            elif isinstance(user, ViewOp) and not isinstance(user, nv.BroadcastOp):
                self._offer(user.results[0], result_layout(user, layout))

    def _to_sources(self, value: SSAValue) -> None:
        layout, op = self.layouts[value], value.owner
        for group in self._tied[value]:
            for other in group:
                self._offer(other, layout)
        if isinstance(op, ViewOp) and not isinstance(op, nv.SliceOp):
            is_split = isinstance(op, nv.ConcatOp) and side_bit(op) not in layout.register
            for operand in () if is_split else op.operands:
                self._offer(operand, operand_layout(op, layout))


def _same_layout(op: Operation) -> list[list[SSAValue]]:
    """Groups of tiles that need one layout. The first of each is the one that the op makes."""
    groups: list[list[SSAValue]] = []
    for senders, receivers in slots_of(op):
        for n, made in enumerate(zip(*receivers, strict=True)):
            if is_tile(made[0].type):
                groups.append([*made, *(each.operands[first + n] for each, first in senders)])
    if slots_of(op) or isinstance(op, ViewOp | nv.YieldOp | nv.ConditionOp | nv.ItemOp):
        return groups
    if isinstance(op, nv.DotOp):
        return [[op.result, op.c]]
    if isinstance(op, nv.ReduceOp):
        return [list(op.operands), list(op.results)]
    return [[*op.results, *tile_operands(op)]]


def _is_loaded(value: SSAValue) -> bool:
    op = value.owner
    if isinstance(op, Operation) and only_renames_axes(op):
        return _is_loaded(op.operands[0])
    return isinstance(op, ReadOp)


class _Rewriter:
    def __init__(self, found: _Propagation) -> None:
        self._found, self._staging = found, found.staging
        self._actual: dict[SSAValue, LinearLayout] = {}
        self._copies: dict[tuple[SSAValue, LinearLayout], SSAValue] = {}

    def run(self, kernel: nv.KernelOp) -> None:
        ops = [op for op in ops_within(kernel) if touches_tiles(op)]
        formulas = [op for op in ops if op.results and self._staging.is_formula(op.results[0])]
        skipped, passed = set(formulas), list[tuple[Operation, int, LinearLayout]]()
        for op in (op for op in ops if op not in skipped):
            for senders, receivers in slots_of(op):
                for n, made in enumerate(zip(*receivers, strict=True)):
                    if layout := self._found.layouts.get(made[0]):
                        self._actual |= dict.fromkeys(made, layout)
                        passed += ((each, first + n, layout) for each, first in senders)
            if not slots_of(op) and not isinstance(op, nv.YieldOp | nv.ConditionOp):
                self._assign(op)
        for op, position, layout in passed:
            op.operands[position] = self._in(op.operands[position], layout)
        for op in reversed(formulas):
            block_of(op).erase_op(op)
        for value, layout in self._actual.items():
            type = tile_of(value)
            Rewriter.replace_value_with_new_type(
                value, nv.TileType(type.shape, type.element, layout)
            )

    def _use(self, op: Operation, operands: LinearLayout, results: LinearLayout) -> None:
        op.operands = [self._in(v, operands) if is_tile(v.type) else v for v in op.operands]
        self._actual |= {value: results for value in op.results if is_tile(value.type)}

    def _layout_of(self, op: Operation) -> LinearLayout | None:
        """The one that was found for any of its tiles."""
        values = (*op.results[: not isinstance(op, nv.ReduceOp)], *op.operands)
        return next(filter(None, map(self._found.layouts.get, values)), None)

    def _assign(self, op: Operation) -> None:
        layout = self._layout_of(op)
        if isinstance(op, nv.DotOp):
            return self._dot(op)
        if isinstance(op, nv.TileAccessOp):
            return self._access(op, layout or self._found.coalesced_for(op))
        layout = layout or self._found.default(op.operands[0])
        if isinstance(op, nv.ReduceOp):
            return self._use(op, layout, layout.projected(op.tile_type.shape))
        if not isinstance(op, ViewOp):
            return self._use(op, layout, layout)
        source = self._actual.get(op.operands[0])
        if isinstance(op, nv.ConvertLayoutOp) and source:
            return self._use(op, source, layout)
        if source and source.is_shared and only_renames_axes(op):
            return self._use(op, source, result_layout(op, source))
        self._use(op, *self._view(op, layout))

    def _view(self, op: ViewOp, layout: LinearLayout) -> tuple[LinearLayout, LinearLayout]:
        """The layouts of the operands and of the result."""
        source = next(filter(None, map(self._found.layouts.get, op.operands)), None)
        is_split = isinstance(op, nv.ConcatOp) and side_bit(op) not in layout.register
        if source and isinstance(op, nv.SliceOp):
            return source, result_layout(op, source)
        if source and is_split:
            layout = result_layout(op, source)
        return operand_layout(op, layout), layout

    def _access(self, op: nv.TileAccessOp, layout: LinearLayout) -> None:
        type, (run, width) = op.tile_type, self._staging.strides.contiguity(op)
        if isinstance(op, ReadOp) and self._goes_to_shared(op):
            return self._use(op, layout, panels_of(type).layout)
        # A tile whose threads hold copies is small, and the cache serves it.
        if not (isinstance(op, ReadOp) and 0 in layout.thread) and type.layout is None:
            bits = lane_dtype(type.element).width(self._found.index_bits)
            layout = for_access(layout, width, run, bits)
        self._use(op, layout, layout)

    def _goes_to_shared(self, op: ReadOp) -> bool:
        loop = op.parent_op()
        if isinstance(loop, nv.ForOp) and loop.stages and self._staging.is_worth_prefetching(op):
            return True
        return feeds_dot(op.result) and self._staging.is_recomputable(op)

    def _dot(self, op: nv.DotOp) -> None:
        plan = self._found.plan(op)
        sums, in_registers = (
            plan.result_layout(op, self._found.warps),
            self._found.a_in_registers(op),
        )
        a, b = (self._shared_layout(op.operands[n], plan, 1 - n) for n in (0, 1))
        held = self._actual.get(op.a)
        if in_registers and held != a:
            is_near = held is None or held.is_shared or by_shuffles(held, in_registers)
            a = in_registers if is_near or plan.kind == "mma" else a
        op.operands = [self._in(op.a, a), self._in(op.b, b), self._in(op.c, sums)]
        self._actual[op.result] = sums

    def _shared_layout(self, operand: SSAValue, plan: DotPlan, k_axis: int) -> LinearLayout:
        """The one that it has, or else the one to which its threads can store the most at once."""
        choices, held = plan.shared_layouts(tile_of(operand), k_axis), self._actual.get(operand)
        if held is None or held.is_shared:
            return held if held in choices else choices[0]
        lanes = log2(max(CHUNK // element_bytes(tile_of(operand)), 1))
        near = held.register + held.lane[:2]
        return max(choices, key=lambda choice: sum(b in near for b in choice.offset[:lanes]))

    def _in(self, value: SSAValue, layout: LinearLayout) -> SSAValue:
        """The value in that layout. A conversion follows the definition, outside any loops."""
        held = self._actual.get(value)
        if held == layout:
            return value
        if (value, layout) not in self._copies:
            if held is None and not layout.is_shared:
                made = self._made_again(value, layout)
            elif layout.is_shared and (held is None or held.is_shared):
                made = self._converted(self._in(value, self._on_the_way(value, held, layout)))
            else:
                made = self._converted(value)
            self._actual[made], self._copies[value, layout] = layout, made
        return self._copies[value, layout]

    def _on_the_way(
        self, value: SSAValue, source: LinearLayout | None, target: LinearLayout
    ) -> LinearLayout:
        layout, size = self._found.default(value), element_bytes(tile_of(value))
        return layout if source is None else between(source, target, self._found.warps, size)

    def _converted(self, value: SSAValue) -> SSAValue:
        owner = value.owner
        if isinstance(owner, Block):
            builder = OpBuilder(owner, owner.first_op, owner.parent_op())
        else:
            builder = OpBuilder.after(owner)
        return builder.value(nv.ConvertLayoutOp(value, value.type), value.name_hint)

    def _made_again(self, value: SSAValue, layout: LinearLayout) -> SSAValue:
        op = value.owner
        assert isinstance(op, Operation)
        wanted = operand_layout(op, layout) if isinstance(op, ViewOp) else layout
        operands = {each: self._in(each, wanted) for each in tile_operands(op)}
        return OpBuilder.after(op).clone(op, operands).results[0]

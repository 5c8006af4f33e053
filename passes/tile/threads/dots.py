"""The code of `nv.dot`: wgmma, mma with ldmatrix, or FMAs on a tile of registers."""

from collections.abc import Callable
from dataclasses import replace

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import SSAValue

from .... import dialect as nv
from ....analysis.layouts import fragments
from ....analysis.layouts.views import tile_of
from ....dialect import LinearLayout
from ....dialect.builder.op_builder import OpBuilder
from ....dialect.numerics.cast_rules import cast_via
from ....dialect.numerics.dtypes import lane_dtype
from ....dialect.traversal import block_of
from ....dialect.types.linear_layout import Bases, bits_of, coordinates, element_number, log2
from ..dots import HOPPER, DotPlan
from .builder import Linear
from .overlap import Overlap
from .reads import layout_of
from .shared import SharedTiles
from .values import Registers, Source, TileValues

_WIDEST, _WIDEST_PROMOTED, _PROMOTION_DEPTH = 256, 128, 128
_FMA_DEPTH, _FMA_UNROLLED = 4, 512
"""How much of K one load can bring, and about how many FMAs a loop's body should have."""


class Dot:
    def __init__(
        self, op: nv.DotOp, values: TileValues, shared: SharedTiles, overlap: Overlap
    ) -> None:
        self._op, self._values, self._build = op, values, values.build
        self._shared, self._overlap = shared, overlap
        self._plan = DotPlan.of(op, values.arch, values.build.warps)
        self._depth = tile_of(op.a).shape[1]

    def lower(self) -> None:
        op, plan, values = self._op, self._plan, self._values
        layout = layout_of(op.result)
        if plan.kind != "fma":
            self._check(layout)
            layout = plan.accumulator(op, layout.warp)
        sums = next(values.spare(op.c, layout), None)
        if sums is None:
            sums = values.copy(op.c, layout, op.result.name_hint or "sums")
        elif values.held.get(op.c) is not sums:
            values.fill(sums, op.c)
        {"wgmma": self._by_wgmma, "mma": self._by_mma, "fma": self._by_fma}[plan.kind](sums)
        values.held[op.result] = sums

    def _check(self, layout: LinearLayout) -> None:
        op, plan = self._op, self._plan
        expected = plan.result_layout(op, self._build.warps)
        in_one_instruction = plan.accumulator(op, expected.warp).register[:2]
        fits = layout.lane == expected.lane and (plan.kind == "mma" or layout.warp == expected.warp)
        fits &= not any(basis in layout.warp for basis in filter(None, in_one_instruction))
        for value, k_axis in ((op.a, 1), (op.b, 0)):
            if layout_of(value).is_shared:
                fits &= layout_of(value) in plan.shared_layouts(tile_of(value), k_axis)
        if not (fits and layout_of(op.b).is_shared):
            self._values.refuse_layout()

    def _in_a(self, sums: Linear, k: Linear) -> Linear:
        """From an element of the accumulator and a position along K to an element of A."""
        shape, depth = self._op.tile_type.shape, self._depth
        return sums.mapped(lambda element: coordinates(shape, element)[0] * depth) ^ k

    def _in_b(self, sums: Linear, k: Linear) -> Linear:
        columns = self._op.tile_type.shape[1]
        return sums.mapped(lambda element: element % columns) ^ k.mapped(lambda n: n * columns)

    def _split(self, bases: Bases) -> tuple[Bases, Bases]:
        """Those of rows, and those of columns."""
        columns = self._op.tile_type.shape[1]
        return tuple(b for b in bases if b >= columns), tuple(b for b in bases if b < columns)

    def _widened(self, layout: LinearLayout, operand: SSAValue) -> LinearLayout:
        """The layout of a slice along K, in the element numbers of the whole operand."""
        shape = tile_of(operand).shape
        return layout.mapped(shape, lambda e: element_number(shape, coordinates(layout.shape, e)))

    # wgmma

    def _by_wgmma(self, sums: Registers) -> None:
        op, values, build = self._op, self._values, self._build
        is_fp8 = lane_dtype(tile_of(op.a).element).kind is nv.Kind.STORAGE
        promotes = is_fp8 and values.kernel.choices.promote_fp8 is not False
        stays = not promotes and self._overlap.leaves_in_flight(op, sums)
        a: Registers | None = None
        if not layout_of(op.a).is_shared:
            layout = fragments.operand_a(sums.layout, self._depth, self._plan.bits)
            a = values.copy(op.a, layout, op.a.name_hint or "a")
            if stays and isinstance(alloc := a.buffer.owner, nv.AllocOp):
                OpBuilder.before(block_of(op).parent_op() or op).move(alloc)
        most = log2(_WIDEST_PROMOTED if promotes else _WIDEST) - 1
        rows, columns = self._split(sums.layout.register[2:])
        count = min(most, 2 + len(columns))
        one, others = sums.layout.register[:count], columns[count - 2 :] + rows
        steps = bits_of(self._depth - self._plan.depth)
        if promotes:
            return self._promoted(a, sums, replace(sums.layout, register=one), others, steps)
        build.here.insert(nv.WgmmaFenceOp())
        with build.each(steps, "k") as k, build.each(others, "part") as part:
            self._wgmma(a, sums, part, part, k, 2 << count)
        build.here.insert(nv.WgmmaCommitOp())
        if not stays:
            build.here.insert(nv.WgmmaWaitOp(0))

    def _promoted(
        self, a: Registers | None, sums: Registers, one: LinearLayout, others: Bases, steps: Bases
    ) -> None:
        """wgmma keeps only 13 bits of an fp8 sum, so each stretch of K is added up in f32."""
        values, build = self._values, self._build
        inner = tuple(step for step in steps if step < _PROMOTION_DEPTH)
        partial = values.allocate(self._op.tile_type.element, one, "partial")
        with (
            build.each(others, "part") as part,
            build.each(steps[len(inner) :], "stretch") as outer,
        ):
            build.here.insert(nv.WgmmaFenceOp())
            with build.each(inner, "k") as k:
                adds = build.here.apply(nv.NeOp, build.number(k), 0)
                self._wgmma(a, partial, Linear(), part, outer ^ k, 2 * one.registers, adds)
            build.here.insert(nv.WgmmaCommitOp())
            build.here.insert(nv.WgmmaWaitOp(0))
            with build.each(one.register) as step:
                at = build.of_thread(one.thread) ^ step
                terms = values.element(sums, at ^ part), values.element(partial, at)
                values.write(sums, at ^ part, build.here.apply(nv.AddOp, *terms))

    def _wgmma(
        self,
        a: Registers | None,
        sums: Registers,
        first: Linear,
        part: Linear,
        k: Linear,
        columns: int,
        adds: SSAValue | None = None,
    ) -> None:
        op, values, build, shared = self._op, self._values, self._build, self._shared
        corner, b = build.of_warpgroup(sums.layout.thread) ^ part, shared.held[op.b]
        if a is None:
            tile = shared.held[op.a]
            of_a = tile.buffer, shared.indices(tile, self._in_a(corner, k))
            trans_a = tile.offsets[0] != 1
        else:
            at = build.of_thread(a.layout.thread) ^ self._in_a(part, k)
            of_a, trans_a = (a.buffer, [values.register(a, at)]), False
        of_b = b.buffer, shared.indices(b, self._in_b(corner, k))
        of_sums = sums.buffer, [values.register(sums, build.of_thread(sums.layout.thread) ^ first)]
        build.here.insert(
            nv.WgmmaOp(*of_a, *of_b, *of_sums, columns, trans_a, b.offsets[0] == 1, adds)
        )

    # mma

    def _operand(
        self, value: SSAValue, layout: LinearLayout, start: Linear
    ) -> tuple[Source, Linear]:
        """One slice along K, and the number of its first element in what is returned."""
        if not layout_of(value).is_shared:
            return value, start
        layout, name = self._widened(layout, value), f"{value.name_hint or 'operand'}_part"
        return self._shared.read(self._shared.held[value], layout, start, name), Linear()

    def _by_mma(self, sums: Registers) -> None:
        op, values, build, plan = self._op, self._values, self._build, self._plan
        of_a, of_b = (
            make(sums.layout, plan.depth, plan.bits)
            for make in (fragments.operand_a, fragments.operand_b)
        )
        lanes, none = log2(plan.depth // 2), Linear()
        rows, columns = self._split(sums.layout.register[2:])

        def fragment(
            source: Source, value: SSAValue, layout: LinearLayout, at: Linear, n: int
        ) -> SSAValue:
            shape = tile_of(value).shape
            bases = (
                element_number(shape, coordinates(layout.shape, b)) for b in layout.register[:n]
            )
            at = build.of_thread(self._widened(layout, value).thread) ^ at
            return values.vector(source, at, tuple(bases))

        with build.each(bits_of(self._depth - plan.depth), "k") as k:
            a, first_a = self._operand(op.a, of_a, self._in_a(none, k))
            b, first_b = self._operand(op.b, of_b, self._in_b(none, k))
            with build.each(rows, "m") as m:
                left = fragment(a, op.a, of_a, first_a ^ self._in_a(m, none), lanes)
                with build.each(columns, "n") as n:
                    right = fragment(b, op.b, of_b, first_b ^ self._in_b(n, none), lanes - 1)
                    at = build.of_thread(sums.layout.thread) ^ m ^ n
                    so_far = values.vector(sums, at, sums.layout.register[:2])
                    values.write(
                        sums, at, build.here.value(nv.MmaOp(left, right, so_far), "updated")
                    )
        arch, first = values.arch, op.prev_op
        would_be_wgmma = DotPlan.of(op, HOPPER, build.warps).kind == "wgmma"
        if arch.name == "sm_90" and would_be_wgmma and isinstance(first, nv.ForOp):
            first.remark = StringAttr("Compile for sm_90a to get wgmma, which is faster than mma.")

    # FMAs

    def _by_fma(self, sums: Registers) -> None:
        op, values, build, none = self._op, self._values, self._build, Linear()
        layout, element = sums.layout, op.tile_type.element
        if not (layout_of(op.a).is_shared and layout_of(op.b).is_shared):
            values.refuse_layout()
        depth = min(self._depth, _FMA_DEPTH if layout.registers <= 64 else 1)
        inner = bits_of(depth - 1)

        def read(
            value: SSAValue, place: Callable[[Linear, Linear], Linear], k: Linear
        ) -> Registers:
            moved = layout.mapped(
                tile_of(value).shape, lambda e: place(Linear((), e), none).constant
            )
            along = tuple(place(none, Linear((), bit)).constant for bit in inner)
            moved = replace(moved, register=along + moved.register)
            name = f"{value.name_hint or 'operand'}_part"
            return self._shared.read(self._shared.held[value], moved, place(none, k), name)

        def factor(tile: Registers, at: Linear) -> SSAValue:
            value = values.element(tile, at)
            via = cast_via(lane_dtype(value.type), lane_dtype(element))
            for type in (via.type, element) if via else (element,):
                value = value if value.type == type else build.here.value(nv.CastOp(value, type))
            return value

        unroll = max(_FMA_UNROLLED // (layout.registers * depth), 1)
        with build.each(bits_of(self._depth - depth), "k", unroll) as k:
            a, b = read(op.a, self._in_a, k), read(op.b, self._in_b, k)
            with build.each(inner, "j") as j, build.each(layout.register) as step:
                here, at = build.here, build.of_thread(layout.thread) ^ step
                x, y = factor(a, self._in_a(at, j)), factor(b, self._in_b(at, j))
                so_far = values.element(sums, at)
                if lane_dtype(element).format:
                    total = here.value(nv.FmaOp(x, y, so_far))
                else:
                    total = here.apply(nv.AddOp, here.apply(nv.MulOp, x, y), so_far)
                values.write(sums, at, total)

"""Instruction selection for `nv.dot`: wgmma, mma or FMAs, and the accumulator's layout."""

from dataclasses import dataclass
from typing import Literal

from xdsl.ir import Attribute, SSAValue

from ... import dialect as nv
from ...analysis.layouts import fragments
from ...analysis.layouts.shared import Panels
from ...analysis.layouts.views import tile_of
from ...dialect import Arch, LinearLayout
from ...dialect.numerics.dtypes import F16, F32, lane_dtype
from ...dialect.ops.mma import mma_family
from ...dialect.types.linear_layout import Bases
from .staging import element_bytes, is_pointwise

HOPPER = Arch.named("sm_90a")
WARPGROUP_WARPS = 4
_WGMMA_K_BITS = 256


def mma_depth(a: Attribute, b: Attribute, k: int, arch: Arch, tf32: bool = False) -> int | None:
    """The largest K of an `mma` on these elements that divides `k`, if the architecture has one."""
    if lane_dtype(a) is F32:
        return 8 if tf32 and k % 8 == 0 and arch.supports(Arch.named("sm_80")) else None
    sizes = family.k_sizes.items() if (family := mma_family(a, b)) else ()
    return max(
        (n for n, need in sizes if k % n == 0 and arch.supports(Arch.named(need))), default=None
    )


def widened_type(op: nv.DotOp, arch: Arch) -> Attribute | None:
    """The type that holds fp8 operands exactly, where only that one has tensor cores."""
    (a, b), k = (tile_of(value).element for value in (op.a, op.b)), tile_of(op.a).shape[1]
    lacks_own = lane_dtype(a).kind is nv.Kind.STORAGE and not mma_depth(a, b, k, arch)
    return F16.type if lacks_own and mma_depth(F16.type, F16.type, k, arch) else None


@dataclass(frozen=True)
class DotPlan:
    kind: Literal["wgmma", "mma", "fma"]
    depth: int
    """The K of one instruction."""
    bits: int
    """Of an operand's element."""

    @staticmethod
    def of(op: nv.DotOp, arch: Arch, warps: int) -> "DotPlan":
        a, b = tile_of(op.a), tile_of(op.b)
        (m, k), n, bits = a.shape, b.shape[1], lane_dtype(a.element).width()
        if (depth := mma_depth(a.element, b.element, k, arch, op.tf32)) is None:
            return DotPlan("fma", 1, bits)
        fits = (
            m >= fragments.WGMMA_ROWS and n >= fragments.MMA_COLUMNS and k * bits >= _WGMMA_K_BITS
        )
        if fits and arch == HOPPER and warps >= WARPGROUP_WARPS:
            return DotPlan("wgmma", _WGMMA_K_BITS // bits, bits)
        return DotPlan("mma", depth, bits)

    def accumulator(self, op: nv.DotOp, warp: Bases) -> LinearLayout:
        """For tensor cores. Some registers are copies if the tile is smaller than 16 x 8."""
        return fragments.accumulator(op.tile_type.shape, warp)

    def result_layout(self, op: nv.DotOp, warps: int) -> LinearLayout:
        shape = op.tile_type.shape
        if self.kind == "fma":
            lanes = min(4, 128 // self.bits)
            widths = [lanes if _is_transposed(op.a) else 1, 1 if _is_transposed(op.b) else lanes]
            return fragments.register_tiled(shape, warps, widths)
        if self.kind == "wgmma":
            warp = fragments.wgmma_warps(shape, warps)
        else:
            warp = fragments.mma_warps(shape, warps, _needs_whole_rows(op))
        return fragments.without_copies(self.accumulator(op, warp))

    def a_in_registers(self, op: nv.DotOp, sums: LinearLayout) -> LinearLayout | None:
        """The layout in which the instructions take all of A from registers."""
        if self.kind == "fma":
            return None
        return fragments.operand_a(sums, tile_of(op.a).shape[1], self.bits)

    def shared_layouts(self, operand: nv.TileType, k_axis: int) -> list[LinearLayout]:
        """Those that the instructions can read. The one with K along the rows comes first."""
        plain, transposed = (panels_of(operand, is_transposed) for is_transposed in (False, True))
        choices = [(plain, plain.layout), (transposed, transposed.layout.transposed((1, 0)))]
        along_k, across = choices if k_axis else choices[::-1]
        can_transpose = self.kind != "wgmma" or (self.bits == 16 and across[0].swizzle)
        return [along_k[1], across[1]] if can_transpose else [along_k[1]]


def panels_of(tile: nv.TileType, is_transposed: bool = False) -> Panels:
    return Panels.of(tile.shape[::-1] if is_transposed else tile.shape, element_bytes(tile))


def _is_transposed(operand: SSAValue) -> bool:
    op = operand.owner
    return isinstance(op, nv.TransposeOp) and op.order == (1, 0)


def _needs_whole_rows(op: nv.DotOp) -> bool:
    """As in attention: a warp with whole rows can reduce and multiply them again by itself."""
    later, earlier = [op.results[0]], [op.a]
    for value in later:
        for use in value.uses:
            user = use.operation
            if isinstance(user, nv.ReduceOp | nv.ScanOp) and user.axis == 1:
                return True
            if isinstance(user, nv.DotOp) and use.index == 0:
                return True
            later += [v for v in user.results if is_pointwise(user) and v not in later]
    for value in earlier:
        if isinstance(source := value.owner, nv.DotOp):
            return True
        if isinstance(source, nv.NvOp) and is_pointwise(source):
            earlier += [each for each in source.operands if each not in earlier]
    return False

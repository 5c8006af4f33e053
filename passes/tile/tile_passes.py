"""The passes on tiles. A kernel that has none imports nothing more."""

from ... import dialect as nv
from ...analysis.call_graph import CallGraph
from ...analysis.tiles import has_tiles, is_tile
from ...dialect.traversal import ops_within
from ..base import DeviceFunctions, DevicePass
from ..preconditions import AXES, DISTRIBUTION, Prerequisite, require


def _lacks_schedule(kernel: nv.KernelOp) -> bool:
    return not (kernel.choices.is_complete and kernel.block_size)


def _lacks_layouts(kernel: nv.KernelOp) -> bool:
    types = (type for op in ops_within(kernel) for type in op.result_types)
    return any(is_tile(type) and type.layout is None for type in types)


_SCHEDULE = Prerequisite("nv-schedule-tiles", _lacks_schedule)
_LAYOUTS = Prerequisite("nv-assign-layouts", _lacks_layouts)


class RaiseLoopsPass(DevicePass):
    """Raises the bound loops of a kernel that is marked `nv.scheduled` to tiles."""

    name = "nv-raise-loops"

    def run(self, device: DeviceFunctions) -> None:
        for kernel in (op for op in device.all if isinstance(op, nv.KernelOp) and op.scheduled):
            if not has_tiles(kernel):
                from .raising.loops import raise_loops

                raise_loops(kernel, self.index_bits, CallGraph(device.all))


class ScheduleTilesPass(DevicePass):
    """Completes a tile kernel's schedule, fixes its block, and gives its loops their stages."""

    name = "nv-schedule-tiles"

    def run_on_kernel(self, kernel: nv.KernelOp) -> None:
        if has_tiles(kernel):
            from .scheduling import schedule_tiles

            require(kernel, self.name, AXES)
            # After the split, saved IR has its schedule, and no longer shows which loops are bound.
            if kernel.idle_axes is None:
                schedule_tiles(kernel, nv.Arch.named(self.arch), self.index_bits)
        elif kernel.idle_axes is None and kernel.choices.is_for_raising:
            kernel.schedule = None  # It was meant for the variants that are raised to tiles.


class AssignLayoutsPass(DevicePass):
    """Gives each tile a layout, and inserts `nv.convert_layout` where an op needs another."""

    name = "nv-assign-layouts"

    def run_on_kernel(self, kernel: nv.KernelOp) -> None:
        if _lacks_layouts(kernel):
            from .assignment import assign_layouts

            require(kernel, self.name, AXES, _SCHEDULE)
            assign_layouts(kernel, nv.Arch.named(self.arch), self.index_bits)


class LowerTilesPass(DevicePass):
    """Turns tiles into each thread's registers, shared buffers and matrix instructions."""

    name = "nv-lower-tiles"

    def run_on_kernel(self, kernel: nv.KernelOp) -> None:
        if has_tiles(kernel):
            from .threads.lowering import lower_tiles

            require(kernel, self.name, AXES, _SCHEDULE, DISTRIBUTION, _LAYOUTS)
            lower_tiles(kernel, nv.Arch.named(self.arch), self.index_bits)

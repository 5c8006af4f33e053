"""What the compiler chooses for a kernel of tiles, for a person to look at."""

from collections import Counter
from dataclasses import dataclass, replace

from ...analysis.layouts.views import tile_of
from ...analysis.tiles import has_tiles
from ...dialect import KernelOp, LinearLayout, Schedule
from ...dialect.ops.control.structured import loops_in
from ...dialect.traversal import symbol_name
from ...passes.base import DeviceFunctions
from ...passes.device_code import find_device_code, modules_in
from ...passes.pipeline import loop_passes, run_pipeline
from ...passes.tile.assignment import tiles_in
from ...passes.tile.copies.passes import PipelineCopiesPass
from ...passes.tile.tile_passes import AssignLayoutsPass, LowerTilesPass, ScheduleTilesPass
from .compiler import options_for
from .source import ParsedProgram, Source, read


@dataclass(frozen=True)
class TilePlan:
    schedule: Schedule
    """With the stages and the producer that the kernel really gets."""
    layouts: dict[str, LinearLayout]
    """By the names of the tiles that have one. Later tiles of a name get `_1`, `_2` and so on."""


def plan_tiles(
    source: Source | ParsedProgram, arch: str = "sm_90a", index_bits: int | None = None
) -> dict[str, TilePlan]:
    """The schedule and layouts of each kernel and variant that has tiles, by name.

    That includes scheduled variants, and the kernels of whole programs.
    """
    program = read(source)
    options = options_for(program, arch, index_bits)
    program.convert(bits := options.index_bits, prefers_kernels=False)
    plans: dict[str, TilePlan] = {}
    with program.locating_errors():
        for code in map(find_device_code, modules_in(program.module)):
            device = DeviceFunctions(code.functions, [*map(symbol_name, code.needed_by_host)])
            run_pipeline(device, bits, arch, fold=True, last=ScheduleTilesPass.name, variants=True)
            device.all = [op for op in device.all if not isinstance(op, KernelOp) or has_tiles(op)]
            # Ordering the blocks uses up some of a schedule's fields.
            schedules = {op: op.choices for op in device.all if isinstance(op, KernelOp)}
            passes = loop_passes()
            first, last = map(passes.index, (ScheduleTilesPass, AssignLayoutsPass))
            for each in passes[first + 1 : last + 1]:
                each(bits, arch).run(device)
            kernels = [op for op in device.all if isinstance(op, KernelOp) and has_tiles(op)]
            layouts = [*map(_layouts, kernels)]
            LowerTilesPass(bits, arch).run(device)
            stages = [_most_stages(op) for op in kernels]
            threads = [op.thread_limit for op in kernels]
            PipelineCopiesPass(bits, arch).run(device)
            for n, op in enumerate(kernels):
                made = {"stages": stages[n], "producer": op.thread_limit != threads[n]}
                schedule = replace(schedules.get(op, op.choices), **made)
                plans[symbol_name(op)] = TilePlan(schedule, layouts[n])
    return plans


def _most_stages(kernel: KernelOp) -> int:
    return max((loop.stages.data for loop in loops_in(kernel) if loop.stages), default=1)


def _layouts(kernel: KernelOp) -> dict[str, LinearLayout]:
    layouts, seen = dict[str, LinearLayout](), Counter[str]()
    for tile in tiles_in(kernel):
        if (name := tile.name_hint) and (layout := tile_of(tile).layout):
            layouts[f"{name}_{seen[name]}" if seen[name] else name] = layout
            seen[name] += 1
    return layouts

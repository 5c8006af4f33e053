"""Makes one of a program's kernels again, with another schedule."""

from dataclasses import replace
from functools import cache

from xdsl.dialects.builtin import ArrayAttr, ModuleOp, StringAttr

from ...analysis.rehearsal import obstacle_to_rehearsal
from ...dialect import KernelAbi, KernelOp, Schedule, ScheduleAttr
from ...passes.host.passes import RaiseContractionsPass
from ..errors import Position
from .source import ParsedProgram
from .tile_plans import plan_tiles
from .variants import Variants


class Rescheduler:
    """Each method takes the signature of a kernel or of a variant."""

    def __init__(self, unraised: Variants, arch: str, index_bits: int, tf32: bool) -> None:
        """Nothing may have been raised to tiles yet, since that settles their sides."""
        self._unraised, self._arch, self._index_bits = unraised, arch, index_bits
        self._raising = RaiseContractionsPass(index_bits, tf32)
        self.completed = cache(self._completed)

    def _general(self, kernel: KernelAbi) -> KernelOp | None:
        """None if it was lowered before it was loaded, or is a later launch of another."""
        return self._unraised.kernels.get(kernel.stands_for or kernel.name)

    def pins(self, kernel: KernelAbi) -> Schedule:
        return general.choices if (general := self._general(kernel)) else Schedule()

    def position(self, kernel: KernelAbi) -> Position:
        general = self._unraised.kernels[kernel.stands_for or kernel.name]
        return self._unraised.program.position_of(general)

    def obstacle(self, kernel: KernelAbi) -> str | None:
        """Why it cannot be run on trial."""
        module = self._unraised.original(kernel.stands_for or kernel.name).module
        return obstacle_to_rehearsal(module, self._index_bits)

    def _completed(self, kernel: KernelAbi, pins: Schedule | None = None) -> Schedule | None:
        """With all that the compiler chooses. None if the kernel has no tiles."""
        if self._general(kernel) is None:
            return None
        program = self.renamed(kernel, self.pins(kernel) if pins is None else pins, kernel.name)
        plan = plan_tiles(program, self._arch, self._index_bits).get(kernel.name)
        return plan and plan.schedule

    def renamed(self, kernel: KernelAbi, schedule: Schedule, name: str) -> ParsedProgram:
        """A program of only this variant, with the schedule in place of the user's."""
        # A scheduled variant is raised when it is lowered. The user's pins decide its size class.
        general = self._raised(kernel, self.pins(kernel))
        if not kernel.own_shape:
            # A matmul's split settles the host's buffers and launches, so it stays.
            split = _kernel_in(general.module).choices.split
            general = self._raised(kernel, replace(schedule, split=split))
        program = self._unraised.like(general).alone(kernel.name)
        made = _kernel_in(program.module)
        made.sym_name = StringAttr(name)
        if kernel.own_shape:
            _pin(made, schedule)
        if made.stands_for is None:
            made.fast_variants = ArrayAttr(())
        return program

    def _raised(self, kernel: KernelAbi, schedule: Schedule) -> ParsedProgram:
        program = self._unraised.original(kernel.stands_for or kernel.name)
        _pin(_kernel_in(program.module), schedule)
        with program.locating_errors():
            self._raising.run(program.module)
        return program


def _pin(kernel: KernelOp, schedule: Schedule) -> None:
    if schedule.given or kernel.schedule is not None:
        kernel.schedule = ScheduleAttr(schedule)


def _kernel_in(module: ModuleOp) -> KernelOp:
    return next(op for op in module.ops if isinstance(op, KernelOp))

"""A program of many kernels is compiled in units: on every core, while Python lowers the next."""

import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from threading import Lock
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

from ...dialect import KernelOp

if TYPE_CHECKING:
    from .source import ParsedProgram

_Result = TypeVar("_Result")


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


class UnitSize(NamedTuple):
    """More units start sooner and share the cores better, but each costs a compiler's start."""

    least_kernels: int
    most_per_core: int

    def count_for(self, program: "ParsedProgram") -> int:
        cores, most = core_count(), len(_movable(program)) // self.least_kernels
        return max(min(most, self.most_per_core * cores), 1) if cores > 1 else 1


FOR_NVRTC = UnitSize(least_kernels=2, most_per_core=8)
FOR_THE_SIMULATOR = UnitSize(least_kernels=6, most_per_core=2)


def _movable(program: "ParsedProgram") -> list[KernelOp]:
    """The private kernels, if lowering them apart makes no difference."""
    from ...passes.device_code import modules_in
    from ...passes.lower import sources_in

    root = program.module
    kernels = [op for op in root.ops if isinstance(op, KernelOp)]
    # Splitting a kernel names its parts after it, and avoids only the names that it can see.
    may_clash = any("_part" in kernel.sym_name.data for kernel in kernels)
    if may_clash or sources_in(root) or any(each is not root for each in modules_in(root)):
        return []
    return [kernel for kernel in kernels if kernel.private and not kernel.family]


def split(program: "ParsedProgram", count: int, index_bits: int) -> "list[ParsedProgram]":
    """Moves private kernels out of a converted program, which itself becomes the last unit."""
    from ...passes.device_code import find_device_code
    from ...passes.specialize import Specializer

    if count == 1:
        return [program]
    kernels, units = _movable(program), list["ParsedProgram"]()
    with program.locating_errors():
        functions = find_device_code(program.module).functions
    specializer = Specializer([op for op in functions if not isinstance(op, KernelOp)], index_bits)
    for number in range(count - 1):
        own = kernels[len(kernels) * number // count : len(kernels) * (number + 1) // count]
        for kernel in own:
            kernel.detach()
        units.append(replace(program, module=specializer.alone(own)))
    return [*units, program]


def kernel_count(program: "ParsedProgram") -> int:
    return sum(isinstance(op, KernelOp) for op in program.module.ops)


class Jobs(Generic[_Result]):
    """Each runs as soon as a core is free. Threads will do, as the compilers run outside Python."""

    def __init__(self, kernels: Sequence[int]) -> None:
        """Takes how many kernels each job compiles, which a terminal shows."""
        pool = self._pool = ThreadPoolExecutor(core_count()) if len(kernels) > 1 else None
        self._kernels = kernels
        self._results: list[Callable[[], _Result]] = []
        self._done, self._lock = 0, Lock()
        self._shows_progress = bool(pool and any(kernels) and sys.stderr and sys.stderr.isatty())
        self._show(0)

    def add(self, job: Callable[[], _Result]) -> None:
        if self._pool is None:
            return self._results.append(job)
        kernels, future = self._kernels[len(self._results)], self._pool.submit(job)

        def count(future: Future[_Result]) -> None:
            if not future.cancelled() and future.exception() is None:
                self._show(kernels)

        future.add_done_callback(count)
        self._results.append(future.result)

    def results(self) -> list[_Result]:
        """Raises the error of the first that failed."""
        return [result() for result in self._results]

    def _show(self, more: int) -> None:
        with self._lock:
            self._done += more
            if self._shows_progress:
                text = f"\rcompiled {self._done} of {sum(self._kernels)} kernels"
                print(text, end="", file=sys.stderr, flush=True)

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
        if self._shows_progress:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

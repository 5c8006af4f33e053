"""A program's specialised kernels, each of whose variants can be made on its own."""

import re
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from threading import Lock
from typing import TYPE_CHECKING

from ...dialect import KernelOp
from ...dialect.abi.specialization import Family, Key, TypeChoice
from ...dialect.errors import either, listed
from .units import core_count

if TYPE_CHECKING:
    from ...passes.specialize import Specializer
    from .source import ParsedProgram


class Variants:
    def __init__(self, program: "ParsedProgram", index_bits: int) -> None:
        """The program must have been converted."""
        from ...passes.device_code import modules_in  # A cache hit imports no pass.

        self.program, self._index_bits = program, index_bits
        self._lock = Lock()
        self.kernels = {
            op.sym_name.data: op
            for module in modules_in(program.module)
            for op in module.ops
            if isinstance(op, KernelOp)
        }
        self.families = {name: family for name, op in self.kernels.items() if (family := op.family)}

    def _specializer(self) -> "Specializer":
        """A new one each time, so that a variant's source does not depend on those made before."""
        from ...passes.device_code import find_device_code, modules_in
        from ...passes.specialize import Specializer

        with self.program.locating_errors():
            code = [find_device_code(module) for module in modules_in(self.program.module)]
        return Specializer([op for each in code for op in each.functions], self._index_bits)

    def others(self) -> "ParsedProgram | None":
        """The program without its specialised kernels; None if it has no other."""
        if not self.families:
            return self.program
        kernels = [op.clone() for name, op in self.kernels.items() if name not in self.families]
        return replace(self.program, module=self._specializer().alone(kernels)) if kernels else None

    def only(self, name: str, key: Key) -> "ParsedProgram":
        with self._lock, self.program.locating_errors():
            specializer = self._specializer()
            variant = specializer.variant(self.kernels[name], self.families[name], key)
            return replace(self.program, module=specializer.alone([variant]))

    def named(self, options: Mapping[str, object], kernel: str | None) -> "ParsedProgram":
        """The one variant that these values and dtypes pick."""
        names = [name for name in self.families if kernel in (None, name)]
        if len(names) != 1:
            raise ValueError(
                f"specialize needs kernel= to be {either(self.families)}"
                if self.families
                else "specialize needs a specialised kernel that is not yet lowered"
            )
        return self.only(names[0], key_by_name(self.families[names[0]], options))


def key_by_name(family: Family, options: Mapping[str, object]) -> Key:
    """A dtype may be given as its name in the IR."""
    names = [choice.name for choice in family.choices]
    given = {n if n in names else re.sub(r"_\d+$", "", n): option for n, option in options.items()}
    if set(given) != set(names):
        raise ValueError(f"@{family.name} is specialised on {listed(names)}, not {listed(options)}")
    wanted: list[object] = []
    for choice in family.choices:
        dtypes = {str(t): t for t in choice.options} if isinstance(choice, TypeChoice) else {}
        wanted.append(dtypes.get(str(given[choice.name]), given[choice.name]))
    return family.key_for(wanted)


def show_progress(done: int, total: int) -> None:
    if sys.stderr.isatty() or done * 10 // total != (done - 1) * 10 // total:
        end = "\r" if sys.stderr.isatty() and done < total else "\n"
        print(f"compiled {done} of {total} variants", end=end, file=sys.stderr, flush=True)


def on_every_core(
    jobs: Sequence[Callable[[], object]], progress: Callable[[int, int], None] | None
) -> None:
    """Threads will do, since the compilers take most of the time, and run outside Python."""
    pool = ThreadPoolExecutor(core_count())
    try:
        for done, future in enumerate(as_completed([*map(pool.submit, jobs)]), 1):
            future.result()
            if progress:
                progress(done, len(jobs))
    finally:
        pool.shutdown(cancel_futures=True)

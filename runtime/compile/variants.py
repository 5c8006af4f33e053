"""A program's specialised kernels and fast variants, each of which can be made on its own."""

import re
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from functools import cached_property
from threading import Lock
from typing import TYPE_CHECKING

from xdsl.ir import Operation

from ...dialect import KernelAbi, KernelOp
from ...dialect.abi.specialization import Family, Key, TypeChoice
from ...dialect.errors import either, listed
from ...dialect.ops.functions import verify_device_function
from .units import core_count

if TYPE_CHECKING:
    from ...passes.specialize import Specializer
    from ...passes.variants import FastVariants
    from .source import ParsedProgram


class Variants:
    def __init__(
        self,
        program: "ParsedProgram",
        index_bits: int,
        for_all: bool = False,
        scheduled: bool = False,
    ) -> None:
        """The program must have been converted. The flags are those of `FastVariants`."""
        from ...passes.device_code import modules_in  # A cache hit imports no pass.

        self.program, self._index_bits, self._for_all = program, index_bits, for_all
        self._scheduled, self._lock = scheduled, Lock()
        self.kernels = {
            op.sym_name.data: op
            for module in modules_in(program.module)
            for op in module.ops
            if isinstance(op, KernelOp)
        }
        self.families = {name: family for name, op in self.kernels.items() if (family := op.family)}

    @cached_property
    def _functions(self) -> list[Operation]:
        from ...passes.device_code import find_device_code, modules_in

        with self.program.locating_errors():
            code = [find_device_code(module) for module in modules_in(self.program.module)]
        return [op for each in code for op in each.functions]

    def _specializer(self, functions: Sequence[Operation] = ()) -> "Specializer":
        """A new one each time, so that a variant's source does not depend on those made before."""
        from ...passes.specialize import Specializer

        return Specializer(functions or self._functions, self._index_bits)

    @cached_property
    def _maker(self) -> "FastVariants":
        from ...passes.variants import FastVariants

        return FastVariants(self._functions, self._index_bits, self._for_all, self._scheduled)

    @cached_property
    def signatures(self) -> dict[str, KernelAbi]:
        """Of each kernel that gets fast variants and is not specialised, and of those variants."""
        with self.program.locating_errors():
            return self._maker.signatures

    @cached_property
    def separate(self) -> dict[str, KernelAbi]:
        """The signatures, if each of those kernels can be lowered without its variants."""
        from ...passes.lower import sources_in

        # Splitting a kernel names its parts after it, and avoids only the names that it can see.
        may_clash = any(re.search(r"_part\d+$", name) for name in self.kernels)
        if may_clash or sources_in(self.program.module) or not self.signatures:
            return {}
        with self.program.locating_errors():
            for function in (op for op in self._functions if not isinstance(op, KernelOp)):
                verify_device_function(function)
        return self.signatures

    @cached_property
    def _expected(self) -> dict[str, str]:
        """For each kernel whose variants are all scheduled ones, which to lower with the program.

        That is the general kernel, so that its errors are found. But a host function's own kernel
        is as a rule launched as the variant that its static sizes choose.
        """
        expected: dict[str, str] = {}
        for name, abi in self.separate.items():
            if abi.variants and not self._maker.gets_fast(self.kernels[name]):
                first = self.separate[abi.variants[0]]
                expected[name] = first.name if abi.private and first.sizes == abi.sizes else name
        return expected

    @cached_property
    def lowered_early(self) -> list[str]:
        """The deferred kernels that are lowered with the program all the same.

        Several kernels are compiled faster together. A lone one waits for a call that takes it.
        """
        is_alone = len(self.kernels) == 1
        return [name for name, first in self._expected.items() if is_alone and first == name]

    @cached_property
    def deferred(self) -> dict[str, KernelAbi]:
        """The signatures of the kernels that are compiled when a call first takes them."""
        at_once = {*self._expected.values()}.difference(self.lowered_early)
        return {name: abi for name, abi in self.separate.items() if name not in at_once}

    def signature(self, name: str) -> KernelAbi:
        """Of one of the `kernels`, as it stands. Whatever is made of it writes no more."""
        from ...analysis.buffer_uses import BufferUses
        from ...dialect.traversal import symbol_name
        from ...lowering.abi import signature_of

        with self._lock, self.program.locating_errors():
            buffers = BufferUses({symbol_name(op): op for op in self._functions}, self._index_bits)
            return signature_of(self.kernels[name], buffers, self._index_bits)

    def others(self) -> "ParsedProgram | None":
        """The program without its specialised and deferred kernels; None if it has no other."""
        if not (left_out := {*self.families, *self.deferred}):
            return self.program
        names = (self._expected.get(name, name) for name in self.kernels)
        kept = [name for name in names if name not in left_out]
        return self._module_of(kept, self.separate) if kept else None

    def alone(self, name: str) -> "ParsedProgram":
        """One of the `signatures`, or a kernel that has no variants."""
        return self._module_of([name], self.signatures)

    def original(self, name: str) -> "ParsedProgram":
        """One of the `kernels`, which may still get variants."""
        return self._module_of([name], ())

    def like(self, program: "ParsedProgram") -> "Variants":
        return Variants(program, self._index_bits, self._for_all, self._scheduled)

    def _module_of(self, names: Sequence[str], separate: Collection[str]) -> "ParsedProgram":
        with self._lock, self.program.locating_errors():
            maker = self._maker.anew()
            kernels = [maker.kernel(n) if n in separate else self.kernels[n].clone() for n in names]
            return replace(self.program, module=self._specializer(maker.functions).alone(kernels))

    def name_of(self, variant: str | int, kernel: str | None) -> str:
        """From its name, or its place in a kernel's order of preference."""
        plain = [name for name in self.kernels if name not in self.families]
        if not plain:
            raise ValueError("variant needs a kernel that is not yet lowered, or else specialize=")
        if isinstance(variant, int):
            plain = (
                plain if kernel else [name for name in plain if name in self.signatures] or plain
            )
            if kernel not in plain and (kernel or len(plain) > 1):
                raise ValueError(f"variant={variant} needs kernel= to be {either(plain)}")
        orders = (
            (*(self.signatures[name].variants if name in self.signatures else ()), name)
            for name in plain
            if kernel in (None, name)
        )
        names = [name for order in orders for name in order]
        if isinstance(variant, int) and -len(names) <= variant < len(names):
            return names[variant]
        if isinstance(variant, str) and variant in names:
            return variant
        legal = names if isinstance(variant, str) else range(len(names))
        raise ValueError(f"variant must be {either(legal or plain)}, not {variant}")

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

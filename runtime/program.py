"""Loading a program onto a device."""

import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from ..dialect import KernelAbi
from ..dialect.abi.specialization import Key, lowered_families
from ..lowering.options import DEFAULT_ARCH
from .compile.cache import Cache
from .compile.compiler import options_for
from .compile.source import ParsedProgram, Source, read
from .compile.variants import Variants, on_every_core, show_progress
from .cpu import CpuModule
from .dispatch import SpecializedKernel
from .errors import DriverError, MissingDependency, UnusableGpu
from .gpu.driver import Gpu
from .gpu.module import GpuModule
from .host_functions import global_data, host_codes
from .kernel import Kernel
from .launch.devices import DeviceModule


class Program(Mapping[str, Kernel | SpecializedKernel]):
    """A module's kernels and host functions by name, as `load` gives them.

    Iterating leaves out a function that launches the module's own kernels, since those are listed.
    """

    def __init__(
        self,
        variants: Variants,
        compile: Callable[[ParsedProgram], DeviceModule],
        device: str,
        index_bits: int,
        why_not_gpu: str | None,
    ) -> None:
        self.device = device
        self.why_not_gpu = why_not_gpu
        """Why `device="auto"` took the CPU, if it did."""
        self.index_bits = index_bits
        self._variants, self._compile = variants, compile
        others = variants.others()
        self._modules = [compile(others)] if others else []
        self._kernels: dict[str, Kernel | SpecializedKernel] = {}
        # Each is made when first asked for, so that an uncallable one spoils no other.
        self._makers: dict[str, Callable[[], Kernel | SpecializedKernel]] = {}
        self._unlisted: set[str] = set()
        for module in self._modules:
            self._add_compiled(module)
            self._add_host_functions(module)
        for name, family in variants.families.items():
            self._makers[name] = partial(SpecializedKernel, family, partial(self._build, name))

    def _add_compiled(self, module: DeviceModule) -> None:
        families = lowered_families(list(module.abi.values()))
        later_parts = {name for kernel in module.abi.values() for name in kernel.then}
        for name, abi in module.abi.items():
            if abi.family in families:
                family, members = families[abi.family]
                build = partial(_member, module, members)
                self._makers[abi.family] = partial(SpecializedKernel, family, build)
            elif name not in later_parts and not abi.private:
                self._makers[name] = partial(Kernel, module, abi)

    def _add_host_functions(self, module: DeviceModule) -> None:
        program = self._variants.program
        globals = {
            name: module.upload(data) for name, data in global_data(program, module.index_bits)
        }
        for code in host_codes(program, module.abi, module.index_bits):
            self._makers[code.abi.name] = partial(Kernel, module, code, globals)
            if any(not module.abi[name].private for name in code.kernels):
                self._unlisted.add(code.abi.name)

    def _build(self, name: str, key: Key) -> Kernel:
        module = self._compile(self._variants.only(name, key))
        self._modules.append(module)
        return Kernel(module, next(iter(module.abi.values())))

    @property
    def source(self) -> str:
        """The C++ that has been compiled."""
        return "\n".join(module.source for module in self._modules)

    def compile_all(self, progress: Callable[[int, int], None] | None = show_progress) -> None:
        """Compiles every variant now, on every core. `progress` is told how many of how many."""
        kernels = [kernel for kernel in self.values() if isinstance(kernel, SpecializedKernel)]
        jobs = [partial(k.for_key, key) for k in kernels for key in k.family.all_keys()]
        on_every_core(jobs, progress)

    def __getitem__(self, name: str) -> Kernel | SpecializedKernel:
        if name not in self._kernels:
            if name in self._variants.program.failures:
                raise self._variants.program.failures[name]
            if name not in self._makers:
                known = ", ".join(self._makers) or "none, only device functions"
                raise KeyError(f"there is no kernel named {name}; the program has {known}")
            self._kernels.setdefault(name, self._makers[name]())
        return self._kernels[name]

    def __contains__(self, name: object) -> bool:
        return name in self._makers

    def __iter__(self) -> Iterator[str]:
        return (name for name in self._makers if name not in self._unlisted)

    def __len__(self) -> int:
        return len(self._makers) - len(self._unlisted)

    def __repr__(self) -> str:
        reason = f" ({self.why_not_gpu})" if self.why_not_gpu else ""
        return f"<Program {', '.join(self)} on {self.device}{reason}>"


def _member(module: DeviceModule, members: Mapping[Key, KernelAbi], key: Key) -> Kernel:
    return Kernel(module, members[key])


def load(
    source: Source | ParsedProgram,
    device: str = "auto",
    *,
    arch: str | None = None,
    index_bits: int | None = None,
    fast_math: bool = False,
    fmad: bool = True,
    fold: bool = True,
    checks: bool = True,
    cache: bool = True,
    lineinfo: bool = False,
) -> Program:
    """Compiles MLIR text, a file or a module for "cpu", "ptx", "cuda", "cuda:N" or "auto".

    "ptx" runs on the CPU the PTX that a GPU would get, and can profile it.
    `arch` decides which ops and instructions may be used: by default the GPU's own, and on the CPU
    those of sm_90. `checks=False` stops the CPU from looking for races and unwritten reads.
    `lineinfo` lets a GPU's profilers and sanitizers show the program's own lines.
    """
    choice = re.fullmatch(r"auto|cpu|ptx|cuda(?::([0-9]{1,4}))?", str(device))
    if choice is None:
        devices = '"auto", "cpu", "ptx", "cuda" or "cuda:N"'
        raise ValueError(f"the device must be {devices}, not {device!r}")
    program = read(source)
    gpu = why_not_gpu = None
    if choice[0] not in ("cpu", "ptx"):
        try:
            gpu = Gpu.open(int(choice[1]) if choice[1] else None)
        except (DriverError, MissingDependency) as error:
            if choice[0] != "auto":
                raise MissingDependency(f'{error}; device="cpu" runs without a GPU') from None
            why_not_gpu = str(error)
            if isinstance(error, UnusableGpu | DriverError):
                warnings.warn(f"xdsl-nv runs on the CPU, since {error}", stacklevel=2)
    arch = arch or (gpu.arch.name if gpu else DEFAULT_ARCH)
    options = options_for(program, arch, index_bits, fast_math, fold=fold, lineinfo=lineinfo)
    store = Cache.from_environment(cache)
    program.convert(bits := options.index_bits, prefers_kernels=False)
    variants = Variants(program, bits)
    if choice[0] == "ptx":
        from .cpu.ptx.module import PtxModule  # Other devices need not wait for the translator.

        as_ptx = partial(PtxModule, options=options, fmad=fmad, checks=checks, cache=store)
        return Program(variants, as_ptx, "ptx", bits, None)
    if gpu is None:
        on_cpu = partial(CpuModule, options=options, checks=checks, cache=store)
        return Program(variants, on_cpu, "cpu", bits, why_not_gpu)
    on_gpu = partial(GpuModule, options=options, fmad=fmad, gpu=gpu, cache=store)
    return Program(variants, on_gpu, "cuda", bits, None)

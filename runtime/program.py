"""Loading a program onto a device."""

import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial

from ..dialect import KernelAbi
from ..dialect.abi.specialization import Key, lowered_families
from .compile.cache import Cache
from .compile.inputs import Input, snapshot
from .compile.variants import on_every_core, show_progress
from .cpu.module import CpuBackend
from .dispatch import SpecializedKernel
from .errors import DriverError, MissingDependency, UnusableGpu
from .gpu.driver import Gpu
from .gpu.module import GpuBackend
from .kernel import Kernel
from .launch.devices import DeviceModule
from .loader import Loader, Settings


class Program(Mapping[str, Kernel | SpecializedKernel]):
    """A module's kernels and host functions by name, as `load` gives them.

    Iterating leaves out a function that launches the module's own kernels, since those are listed.
    """

    def __init__(self, loader: Loader, device: str, why_not_gpu: str | None) -> None:
        self.device = device
        self.why_not_gpu = why_not_gpu
        """Why `device="auto"` took the CPU, if it did."""
        self._loader = loader
        self._image, module = loader.load()
        self.index_bits = self._image.index_bits
        self._modules = [module] if module else []
        self._kernels: dict[str, Kernel | SpecializedKernel] = {}
        # Each is made when first asked for, so that an uncallable one spoils no other.
        self._makers: dict[str, Callable[[], Kernel | SpecializedKernel]] = {}
        self._unlisted: set[str] = set()
        for module in self._modules:
            self._add_compiled(module)
            self._add_host_functions(module)
        for name, family in self._image.families.items():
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
                self._makers[name] = partial(Kernel, module, self._image.launchers.get(name, abi))

    def _add_host_functions(self, module: DeviceModule) -> None:
        globals = {name: module.upload(data) for name, data in self._image.globals.items()}
        # The device has them now, and a model's weights are large.
        self._image = replace(self._image, globals={}, codes=())
        for code in self._image.hosts:
            self._makers[code.abi.name] = partial(Kernel, module, code, globals)
            if any(not module.abi[name].private for name in code.kernels):
                self._unlisted.add(code.abi.name)

    def _build(self, name: str, key: Key) -> Kernel:
        module = self._loader.variant(name, key)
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
            if name in self._image.failures:
                raise self._image.failures[name]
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
    source: Input,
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
    source = snapshot(source)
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
    settings = Settings(arch or (gpu and gpu.arch.name), index_bits, fast_math, fold, lineinfo)
    store = Cache.from_environment(cache)
    if choice[0] == "ptx":
        from .cpu.ptx.module import PtxBackend

        kind, backend = "ptx", PtxBackend(fmad, checks, store)
    elif gpu is None:
        kind, backend = "cpu", CpuBackend(checks, store)
    else:
        kind, backend = "cuda", GpuBackend(fmad, gpu, store)
    return Program(Loader(source, settings, backend, store), kind, why_not_gpu)

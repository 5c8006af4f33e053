"""Loading a program onto a device."""

import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from ..dialect import KernelAbi
from ..dialect.abi.specialization import Family, Key, lowered_families
from .compile.cache import Cache
from .compile.inputs import Input, snapshot
from .compile.variants import on_every_core, show_progress
from .dispatch import SpecializedKernel
from .errors import DriverError, MissingDependency, UnusableGpu
from .gpu.driver import Gpu
from .gpu.module import GpuBackend
from .kernel import Kernel
from .launch.devices import DeviceModule
from .library import Library
from .loader import Image, Loader, Settings
from .tracing import Interface, is_traced, runs_while_tracing
from .tuning.winners import budget_of


class Program(Mapping[str, Kernel | SpecializedKernel]):
    """A module's kernels and host functions by name, as `load` gives them.

    Iterating leaves out a function that launches the module's own kernels, since those are listed.
    """

    def __init__(
        self, loader: Loader, device: str, why_not_gpu: str | None, budget: float | None = None
    ) -> None:
        """`budget` is for autotuning."""
        self.device = device
        self.why_not_gpu = why_not_gpu
        """Why `device="auto"` took the CPU, if it did."""
        self._loader, self._budget = loader, budget
        image, module = loader.load()
        library = self._library(loader, image, module)
        self.index_bits, self._failures = image.index_bits, image.failures
        self._libraries = [library]
        self._kernels: dict[str, Kernel | SpecializedKernel] = {}
        # Each is made when first asked for, so that an uncallable one spoils no other.
        self._makers: dict[str, Callable[[], Kernel | SpecializedKernel]] = {}
        self._unlisted: set[str] = set()
        self._add_kernels(library)
        self._add_host_functions(library, image)
        for name, family in image.families.items():
            build, interface = partial(self._build, name), partial(_interface, loader, family, {})
            self._makers[name] = partial(SpecializedKernel, family, build, interface)

    def _library(self, loader: Loader, image: Image, module: DeviceModule) -> Library:
        if self._budget is None:
            return Library(loader, image, module)
        from .tuning.library import TunedLibrary

        return TunedLibrary(loader, image, module, self._budget)

    def _add_kernels(self, library: Library) -> None:
        families = lowered_families(list(library.abi.values()))
        later_parts = {name for kernel in library.abi.values() for name in kernel.then}
        for name, abi in library.abi.items():
            if abi.family in families:
                family, members = families[abi.family]
                build = partial(_member, library, members)
                interface = partial(_interface, self._loader, family, library.abi)
                self._makers[abi.family] = partial(SpecializedKernel, family, build, interface)
            elif name not in later_parts and not (abi.private or abi.stands_for):
                self._makers[name] = partial(Kernel, library, name)

    def _add_host_functions(self, library: Library, image: Image) -> None:
        globals = {name: library.module.upload(data) for name, data in image.globals.items()}
        for code in image.hosts:
            self._makers[code.abi.name] = partial(Kernel, library, code, globals)
            if any(not library.abi[name].private for name in code.kernels):
                self._unlisted.add(code.abi.name)

    def _build(self, name: str, key: Key) -> Kernel:
        loader = self._loader.part(name, key)
        self._libraries.append(library := self._library(loader, *loader.load()))
        return Kernel(library, next(iter(library.abi)))

    @property
    def source(self) -> str:
        """The C++ that has been compiled. A kernel that no call has chosen a fast variant of yet
        is compiled for this, as the general one."""
        return "\n".join(filter(None, (library.source for library in self._libraries)))

    def compile_all(self, progress: Callable[[int, int], None] | None = show_progress) -> None:
        """Compiles every variant now, on every core. `progress` is told how many of how many."""
        kernels = [kernel for kernel in self.values() if isinstance(kernel, SpecializedKernel)]
        members = (partial(_compile_member, k, key) for k in kernels for key in k.family.all_keys())
        own = self._libraries[0]
        on_every_core([*members, *(partial(own.compile, name) for name in own.deferred)], progress)

    def __getitem__(self, name: str) -> Kernel | SpecializedKernel:
        if is_traced() and (attribute := _attribute_for(self, name)):
            return getattr(self, attribute)
        return self._kernel(name)

    def _kernel(self, name: str) -> Kernel | SpecializedKernel:
        if name not in self._kernels:
            if name in self._failures:
                raise self._failures[name]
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


@runs_while_tracing
def _attribute_for(program: Program, name: str) -> str | None:
    """Dynamo can guard on an attribute, but would not see a dict grow while it traces."""
    if name not in program:
        return None
    setattr(program, attribute := f"_kernel_{name.encode().hex()}", program._kernel(name))  # pyright: ignore[reportPrivateUsage]
    return attribute


def _interface(loader: Loader, family: Family, lowered: Mapping[str, KernelAbi]) -> Interface:
    """`lowered` has its members, if the program came with them."""
    members = [abi for abi in lowered.values() if abi.family == family.name]
    parts = [*members, *(lowered[name] for abi in members for name in abi.then)]
    written = frozenset(
        name
        for abi in parts or [loader.signature(family.name)]
        for name, argument in zip(family.arguments, abi.given, strict=False)
        if argument.written
    )
    return Interface(family.name, family.arguments, written, loader.identity, family.signature)


def _member(library: Library, members: Mapping[Key, KernelAbi], key: Key) -> Kernel:
    return Kernel(library, members[key].name)


def _compile_member(kernel: SpecializedKernel, key: Key) -> None:
    member = kernel.for_key(key)
    for name in member.variants:
        member.abi_of(name)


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
    variants: bool | None = None,
    autotune: bool | float = False,
    tf32: bool = False,
) -> Program:
    """Compiles MLIR text, a file or a module for "cpu", "ptx", "cuda", "cuda:N" or "auto".

    "ptx" runs on the CPU the PTX that a GPU would get, and can profile it.
    `arch` decides which ops and instructions may be used: by default the GPU's own, and on the CPU
    those of sm_90. `checks=False` stops the CPU from looking for races and unwritten reads.
    `lineinfo` lets a GPU's profilers and sanitizers show the program's own lines.
    `variants=True` gives every kernel all its fast variants, as kernels of tiles always get. By
    default the others get their scheduled variants alone, except on "cpu"; with False, none.
    With `autotune`, a kernel's first call on a GPU in each size class times several schedules, for
    that many seconds at most, or 10 for True.
    `tf32` lets linalg's large matmuls of f32 use tensor cores, with 10 bits of each mantissa.
    """
    choice = re.fullmatch(r"auto|cpu|ptx|cuda(?::([0-9]{1,4}))?", str(device))
    if choice is None:
        devices = '"auto", "cpu", "ptx", "cuda" or "cuda:N"'
        raise ValueError(f"the device must be {devices}, not {device!r}")
    source, budget = snapshot(source), budget_of(autotune)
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
    scheduled = variants is None and (gpu is not None or choice[0] == "ptx")
    budget = budget if gpu else None
    settings = Settings(
        arch or (gpu and gpu.arch.name),
        index_bits,
        fast_math,
        fold,
        lineinfo,
        bool(variants),
        scheduled,
        budget is not None,
        tf32,
    )
    store = Cache.from_environment(cache)
    if choice[0] == "ptx":
        from .cpu.ptx.module import PtxBackend

        kind, backend = "ptx", PtxBackend(fmad, checks, store)
    elif gpu is None:
        from .cpu.module import CpuBackend

        kind, backend = "cpu", CpuBackend(checks, store)
    else:
        kind, backend = "cuda", GpuBackend(fmad, gpu, store)
    return Program(Loader(source, settings, backend, store), kind, why_not_gpu, budget)

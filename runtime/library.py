"""A program's kernels on a device. Those with fast variants are compiled as calls choose them."""

from collections.abc import Mapping
from functools import cache, cached_property
from threading import Lock
from typing import TYPE_CHECKING

from .launch.devices import DeviceCall, DeviceModule
from .launch.executor import Execution
from .launch.launcher import Launcher
from .launch.steps import HostCode
from .launch.views import ArrayView
from .loader import Image, Loader

if TYPE_CHECKING:
    from .compile.rescheduling import Rescheduler


class Library:
    tunes = False

    def __init__(self, loader: Loader, image: Image, module: DeviceModule) -> None:
        self.module, self.deferred = module, image.deferred
        self.abi = image.abi
        """Of a deferred kernel it has only the signature."""
        self.cache, self.hosts = loader.cache, image.hosts
        self.launcher = cache(self._launcher)
        self._loader, self._entries = loader, image.launchers
        self._compiled: dict[tuple[str, bool], HostCode] = {}
        self._locks = {name: Lock() for name in self.abi}
        self._adding = Lock()

    def _launcher(self, kernel: str) -> Launcher:
        module = self.module
        return Launcher(module.abi[kernel], module.index_bits, module.shared_limit)

    def entry(self, kernel: str) -> HostCode:
        """The host function that chooses one of the kernel's variants, and launches it."""
        if kernel in self._entries:
            return self._entries[kernel]
        from .host_functions import launcher_code  # A cache hit has its code already.

        return launcher_code(self.abi[kernel], self.abi, self.module.index_bits, self.deferred)

    def compile(self, kernel: str, takes_shape: bool = False) -> HostCode:
        """The host function that launches this very kernel, which is compiled if it is deferred."""
        if (key := (kernel, takes_shape)) not in self._compiled:
            with self._locks[kernel]:
                if kernel in self.deferred and (kernel, False) not in self._compiled:
                    self._compiled[kernel, False] = self._load(kernel, self._loader.part(kernel))
                if key not in self._compiled:
                    self._compiled[key] = self._code(kernel, takes_shape)
        return self._compiled[key]

    def execution(
        self,
        code: HostCode,
        globals: Mapping[str, ArrayView],
        call: DeviceCall,
        options: Mapping[str, int],
    ) -> Execution:
        return Execution(code, self.module, self.launcher, globals, call, options, self.compile)

    @property
    def identity(self) -> str:
        return self._loader.identity

    @cached_property
    def rescheduler(self) -> "Rescheduler":
        return self._loader.rescheduler()

    def _load(self, kernel: str, part: Loader) -> HostCode:
        image, units = part.load_units()
        with self._adding:
            self.module.add(units)
        return image.launchers.get(kernel) or self._code(kernel, False)

    def _code(self, kernel: str, takes_shape: bool) -> HostCode:
        from .host_functions import launcher_code

        abi = self.module.abi
        return launcher_code(abi[kernel], abi, self.module.index_bits, (), takes_shape)

    @property
    def source(self) -> str:
        for name, kernel in self.deferred.items():
            if kernel.variants and self.module.abi.keys().isdisjoint(kernel.variants):
                self.compile(name)
        return self.module.source

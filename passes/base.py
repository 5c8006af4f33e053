"""What the passes on device code share."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from ..dialect import KernelOp
from ..dialect.traversal import symbol_name
from ..lowering.options import DEFAULT_ARCH, CudaOptions
from .device_code import rewrite_device_code
from .upgrade import upgrade


class DeviceFunctions:
    """A module's device code, as it goes from pass to pass. A new function is in no module yet."""

    def __init__(self, functions: Sequence[Operation], needed_by_host: Sequence[str]) -> None:
        self.all = list(functions)
        self.needed_by_host = needed_by_host
        self.finished: set[Operation] = set()
        """Those that the passes can skip, which only saves time."""
        for function in functions:
            upgrade(function)

    @property
    def names(self) -> set[str]:
        return set(map(symbol_name, self.all))


@dataclass(frozen=True)
class DevicePass(ModulePass):
    index_bits: int = 64
    arch: str = DEFAULT_ARCH
    fold: bool = True

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        CudaOptions(self.arch, self.index_bits)  # Checks them.

        def rewrite(functions: list[Operation], for_host: list[str]) -> list[Operation]:
            self.run(device := DeviceFunctions(functions, for_host))
            return device.all

        rewrite_device_code(op, rewrite)

    def run(self, device: DeviceFunctions) -> None:
        for function in device.all:
            if function not in device.finished:
                self.run_on_function(function)

    def run_on_function(self, function: Operation) -> None:
        """A pass leaves alone what it has already done, or what has nothing for it to do."""
        if isinstance(function, KernelOp):
            self.run_on_kernel(function)

    def run_on_kernel(self, kernel: KernelOp) -> None:
        raise NotImplementedError

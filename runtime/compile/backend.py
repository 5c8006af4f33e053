"""What loading a program asks of each device."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from ...dialect import KernelAbi
from .units import UnitSize

if TYPE_CHECKING:
    from ...lowering import CudaOptions
    from ..launch.devices import DeviceModule
    from .source import ParsedProgram


class Code(Protocol):
    """A unit's kernels as plain data, which can be cached."""

    @property
    def abi(self) -> Mapping[str, KernelAbi]: ...


class Lowered(Protocol):
    """It may also hold the IR, to explain a fault by."""

    @property
    def code(self) -> Code: ...


class Backend(Protocol):
    unit_size: UnitSize

    def key(self) -> list[str]:
        """All that the code depends on, besides the program and its `CudaOptions`."""
        ...

    def lower(self, program: "ParsedProgram", options: "CudaOptions") -> Callable[[], Lowered]:
        """Does Python's share of the work. Any thread may do the rest."""
        ...

    def load(self, code: Any, lowered: Callable[[], Any]) -> Any:
        """Gives a unit, in any thread. After a cache hit, `lowered` parses and lowers again."""
        ...

    def module(self, units: Sequence[Any], arch: str, index_bits: int) -> "DeviceModule": ...


def merged_abi(codes: Iterable[Code]) -> dict[str, KernelAbi]:
    kernels = [kernel for code in codes for kernel in code.abi.values()]
    merged = {kernel.name: kernel for kernel in kernels}
    assert len(merged) == len(kernels), "two units have a kernel of one name"
    return merged

"""All that differs between running on a GPU and on the simulator."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

from ...dialect import KernelAbi
from .arguments import Arguments
from .launcher import Launch
from .views import ArrayView, Stream


class Copy(NamedTuple):
    source: ArrayView
    target: ArrayView
    size: int
    """In bytes."""


Work: TypeAlias = Launch | Copy


class DeviceCall(ABC):
    """One call's use of a device. Its work is done in the order in which it is submitted."""

    most_queued: float = 4096
    """How much work may gather before some is submitted."""
    multiprocessors: int
    """How many SMs the device has."""

    @abstractmethod
    def allocate(self, size: int) -> ArrayView:
        """Bytes that last until `close`, for when the caller's library has no allocator."""

    @abstractmethod
    def submit(self, work: Sequence[Work]) -> None: ...

    @abstractmethod
    def read(self, view: ArrayView, size: int) -> bytes:
        """Waits for the work so far."""

    def finish(self, work: Sequence[Work], must_wait: bool) -> None:
        """Submits the last work. With `must_wait`, it is done when this returns."""
        self.submit(work)

    @abstractmethod
    def close(self) -> None:
        """Called at the end, also after an error."""


class DeviceModule(Protocol):
    """A program's kernels on one device."""

    device: int
    source: str
    abi: dict[str, KernelAbi]
    index_bits: int
    shared_limit: int

    def add(self, units: Sequence[Any]) -> None:
        """Takes more kernels, as the backend has loaded them."""
        ...

    def stream_for(self, values: Sequence[object], stream: object) -> Stream | None: ...

    def workspace(self, key: tuple[str, str], size: int, stream: Stream | None) -> ArrayView: ...

    def upload(self, data: bytes) -> ArrayView:
        """For as long as the module lives."""
        ...

    def begin(self, name: str, arguments: Arguments) -> DeviceCall: ...

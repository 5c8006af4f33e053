"""A launch of a Triton kernel, which a GPU or the simulator can carry out."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

if TYPE_CHECKING:
    from ..triton_ptx import TritonCall

Array: TypeAlias = Any
"""NumPy's or PyTorch's, contiguous."""


class Tiles(NamedTuple):
    """An array that is passed as a tensor descriptor."""

    array: Array
    block: tuple[int, ...]


class Launch:
    """Keywords are constexprs, or options such as num_warps. `zeroed` are cleared beforehand."""

    def __init__(
        self,
        kernel: Any,
        grid: tuple[int, ...],
        *arguments: object,
        zeroed: tuple[Array, ...] = (),
        **named: int,
    ) -> None:
        self.kernel, self.grid, self.arguments = kernel, grid, arguments
        self.zeroed, self.named = zeroed, named

    def simulated(self, arch: str = "sm_90") -> "TritonCall":
        """Compiles it, for one run."""
        from ..triton_ptx import Descriptor, TritonCall

        for array in self.zeroed:
            array[...] = 0
        arguments = (Descriptor(*x) if isinstance(x, Tiles) else x for x in self.arguments)
        return TritonCall(self.kernel, self.grid, *arguments, arch=int(arch[3:]), **self.named)

    def on_gpu(self) -> Callable[[], object]:
        """The first call does the setting up, so a Triton too old for it fails only there."""
        ready: Callable[[], object] | None = None

        def launch() -> None:
            nonlocal ready
            if ready is None:
                arguments = map(_for_gpu, self.arguments)
                ready = partial(self.kernel[self.grid], *arguments, **self.named)
            for array in self.zeroed:
                array.zero_()
            ready()

        return launch


def _for_gpu(argument: object) -> object:
    if not isinstance(argument, Tiles):
        return argument
    from triton.tools.tensor_descriptor import TensorDescriptor

    return TensorDescriptor.from_tensor(argument.array, list(argument.block))


def scratch(like: Array, *shape: int) -> Array:
    """Of f32, in the library and on the device of `like`."""
    if hasattr(like, "new_zeros"):
        return like.new_zeros(shape).float()
    import numpy as np

    return np.zeros(shape, np.float32)

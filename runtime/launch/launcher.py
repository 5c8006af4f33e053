"""The parameters and the shape of one launch, checked against its kernel."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from ...dialect import ArgumentAbi, KernelAbi
from ...dialect.types.tensor_maps import TensorMap
from ..errors import ArgumentError
from .arguments import Arguments, Signature
from .buffers import Buffer, Extent, Memory
from .shape import LaunchShape, ShapeRules
from .tensor_maps import MapArgument, map_argument
from .views import ArrayView, Refusal, Stream


class Launch(NamedTuple):
    kernel: str
    arguments: Arguments
    shape: LaunchShape


class Launcher:
    def __init__(self, abi: KernelAbi, index_bits: int, shared_limit: int) -> None:
        self.abi = abi
        self.signature = Signature(abi, index_bits)
        self._shapes = ShapeRules(abi, index_bits, shared_limit)
        self._computed = [argument for argument in abi.arguments if argument.computed]
        self._maps = [argument for argument in abi.arguments if argument.tensor_map]

    def prepare(
        self,
        operands: Sequence[Any],
        device: int,
        stream: Stream | None,
        workspace: Callable[[str, int], ArrayView],
    ) -> Launch:
        """Takes the operands of an `nv.host.enqueue`."""
        count = len(self.signature.packers)
        shape = self._shapes.checked(*operands[count + len(self._computed) :])
        bound = self.signature.bind(operands[:count], device, stream)
        if self._maps:
            bound.tensor_maps = [self._map(each, bound, workspace) for each in self._maps]
        for argument, value in zip(self._computed, operands[count:], strict=False):
            if isinstance(value, Memory):
                self.signature.bind_workspace(bound, argument, value)
            else:
                self.signature.bind_number(bound, argument, value)
        return Launch(self.abi.name, bound, shape)

    def _map(
        self, argument: ArgumentAbi, bound: Arguments, workspace: Callable[[str, int], ArrayView]
    ) -> MapArgument:
        map = TensorMap.from_numbers(argument.tensor_map)
        array = self.abi.arguments[map.argument]
        buffer = next(buffer for buffer in bound.buffers if buffer.offset == array.offset)
        try:
            return map_argument(
                argument.offset, map, buffer, partial(self._zeros, bound, argument, workspace)
            )
        except Refusal as refusal:
            advice = "" if map.stores else ". A loop with stages takes any array with arch=sm_80"
            raise ArgumentError(f"@{self.abi.name}: %{array.name} {refusal}{advice}") from None

    def _zeros(
        self, bound: Arguments, argument: ArgumentAbi, workspace: Callable[[str, int], ArrayView]
    ) -> ArrayView:
        view = workspace(f"{argument.name} {argument.offset}", 16)
        array = self.abi.arguments[argument.tensor_map[0]]
        bound.buffers.append(
            Buffer(array, argument.offset, view, Extent((16,), (1,), 8, 0, 16, b""), True)
        )
        return view

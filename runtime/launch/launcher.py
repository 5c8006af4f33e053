"""One launch of a call: its arguments, the shape that its loops imply, and its workspaces."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

from ...dialect import ArgumentAbi, KernelAbi
from ...dialect.abi.formula import evaluate, numbers_read_by
from ...dialect.types.layout import element_bits, is_memref
from ...dialect.types.tensor_maps import TensorMap
from ..errors import ArgumentError
from .arguments import Arguments, Signature
from .buffers import Buffer, Extent
from .shape import LaunchShape, ShapeRules, Size
from .tensor_maps import MapArgument, map_argument
from .views import Refusal, Stream, View


class Request(NamedTuple):
    """What a caller says besides the arguments."""

    grid: Size | None
    block: Size | None
    shared: int | None
    rank: int
    ranks: int
    streams: int | None


class Launcher:
    def __init__(self, abi: KernelAbi, index_bits: int, shared_limit: int) -> None:
        self.abi = abi
        self._index_bits = index_bits
        self.signature = Signature(abi, index_bits)
        self._shapes = ShapeRules(abi, index_bits, shared_limit)
        self._computed = [argument for argument in abi.arguments if argument.computed]
        self._maps = [argument for argument in abi.arguments if argument.tensor_map]
        self._is_planned = bool(abi.grid or abi.block or abi.idle or abi.equal or self._computed)
        read = {n for formula in abi.formulas for n in numbers_read_by(formula)}
        self.deciding = [n for n, argument in enumerate(abi.given) if argument.fixed or n in read]
        """The positions of the numbers that the launch depends on."""
        self.has_workspace = any(is_memref(argument.type) for argument in self._computed)
        # Launch after launch passes arrays of the same few shapes.
        self._plan = lru_cache(64)(self._work_out)

    def prepare(
        self,
        values: Sequence[Any],
        request: Request,
        device: int,
        stream: Stream | None,
        workspace: Callable[[str, int], View],
    ) -> tuple[Arguments, LaunchShape]:
        bound = self.signature.bind(values, device, stream)
        if self._maps:
            bound.tensor_maps = [self._map(each, bound, workspace) for each in self._maps]
        if not self._is_planned:
            return bound, self._shapes.check(request.grid, request.block, request.shared)
        shape, numbers = self._plan(
            tuple((buffer.offset, buffer.extent.shape) for buffer in bound.buffers),
            tuple(int(values[n]) for n in self.deciding),
            self._shapes.asked(request.grid, request.block, request.shared),
            *request[3:],
        )
        for argument, number in zip(self._computed, numbers, strict=True):
            if is_memref(argument.type):
                bits = element_bits(argument.type.element_type, self._index_bits)
                # Whole words, since that is what the atomics of a packed store reach.
                memory = workspace(argument.name, -(-max(number, 1) * bits // 32) * 4)
                self.signature.bind_workspace(bound, argument, memory, number)
            else:
                self.signature.bind_number(bound, argument, number)
        return bound, shape

    def _map(
        self, argument: ArgumentAbi, bound: Arguments, workspace: Callable[[str, int], View]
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
        self, bound: Arguments, argument: ArgumentAbi, workspace: Callable[[str, int], View]
    ) -> View:
        view = workspace(f"{argument.name} {argument.offset}", 16)
        array = self.abi.arguments[argument.tensor_map[0]]
        bound.buffers.append(
            Buffer(array, argument.offset, view, Extent((16,), (1,), 8, 0, 16, b""), True)
        )
        return view

    def _work_out(
        self,
        shapes: tuple[tuple[int, tuple[int, ...]], ...],
        integers: tuple[int, ...],
        asked: tuple[tuple[int, ...] | None, tuple[int, ...] | None, int | None],
        rank: int,
        ranks: int,
        streams: int | None,
    ) -> tuple[LaunchShape, list[int]]:
        abi, by_offset = self.abi, dict(shapes)
        blocks, threads = (list(numbers or ()) for numbers in asked[:2])

        def size(argument: int, dimension: int) -> int:
            return by_offset[abi.arguments[argument].offset][dimension]

        launch: dict[str, Callable[..., int]] = {
            "size": size,
            "argument": dict(zip(self.deciding, integers, strict=True)).__getitem__,
            "threads": partial(_along, threads),
            "blocks": partial(_along, blocks),
            "rank": lambda: rank,
            "ranks": lambda: ranks,
            "stream": lambda: 0,
            "streams": lambda: count,
        }
        count = 1
        for given, numbers, formulas in (
            (asked[1], threads, abi.block),
            (asked[0], blocks, abi.grid),
        ):
            for formula in formulas if given is None else ():
                numbers.append(evaluate(formula, launch))
        if abi.streams:
            count = streams or evaluate(abi.streams, launch)
        shape = self._shapes.checked(tuple(blocks), tuple(threads), asked[2])._replace(
            streams=count
        )
        blocks[:], threads[:] = shape.grid, shape.block
        for pair in abi.equal_sizes:
            if len(set(sizes := [evaluate(formula, launch) for formula in pair])) > 1:
                why = abi.unequal(*reversed(pair))
                why += "" if pair[0].isdigit() else f", which is {sizes[0]}"
                raise ArgumentError(f"@{abi.name}: {why}, not {sizes[1]}")
        return shape, [evaluate(argument.computed, launch) for argument in self._computed]


def _along(extents: Sequence[int], axis: int) -> int:
    return extents[axis] if axis < len(extents) else 1

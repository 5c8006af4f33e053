"""Launching at once when a call on PyTorch's GPU tensors is like one that passed the checks."""

from collections.abc import Callable, Sequence
from threading import get_ident
from typing import Any, NamedTuple

from ...dialect.abi.formula import numbers_read_by
from ...dialect.types.layout import is_memref
from ..launch.arguments import POINTER, Arguments, Packer
from ..launch.devices import Work
from ..launch.launcher import Launch, Launcher
from ..launch.views import Refusal, library_of
from .module import GpuModule

_MOST_REMEMBERED = 256
_NUMBERS = (bool, int, float)


class _Repeat(NamedTuple):
    launches: list[tuple[Arguments, Callable[[], None]]]
    apart: list[tuple[int, int, range]]
    """Two arrays, and the distances between their addresses at which they might overlap."""


class Repeats:
    """Calls are alike if only addresses, and numbers that no launch shape depends on, differ."""

    def __init__(self, module: GpuModule, launchers: Sequence[Launcher]) -> None:
        self._module, self._signatures = module, [each.signature for each in launchers]
        first = self._signatures[0]
        self._arrays = [
            (n, max(each.alignments[n] for each in self._signatures)) for n in first.alignments
        ]
        # The launches of one call take the caller's arguments first, and so at the same offsets.
        self._offsets = [first.packers[n][0].offset for n in first.alignments]
        self._numbers: list[tuple[int, int, Packer]] = [
            (n, argument.offset, packer)
            for n, (argument, packer) in enumerate(first.packers)
            if n not in first.alignments
        ]
        parts = [each.abi for each in launchers]
        read = {n for part in parts for text in part.formulas for n in numbers_read_by(text)}
        self._deciding = [n for n, given in enumerate(parts[0].given) if given.fixed or n in read]
        """The positions of the numbers that the launches depend on."""
        added = (argument for part in parts for argument in part.arguments if argument.computed)
        self._has_workspace = any(is_memref(argument.type) for argument in added)
        self._known: dict[tuple[object, ...], _Repeat] = {}

    def _describe(self, values: Sequence[Any], options: object) -> tuple[Any, list[int]]:
        """All that the checks and the launch shape depend on, and the arrays' addresses."""
        stream = self._module.torch_stream()
        # Each thread has its own, since a repeat's parameters are written in place.
        key: list[object] = [options, stream, get_ident(), len(values)]
        if self._has_workspace:
            key.append(self._module.capture_on(stream))
        addresses: list[int] = []
        for n, alignment in self._arrays:
            tensor = values[n]
            addresses.append(address := tensor.data_ptr())
            key += (
                tensor.__class__,
                tensor.dtype,
                tensor.shape,
                tensor.stride(),
                tensor.get_device(),
                tensor.is_conj() or tensor.is_neg() or not address,
                address % alignment,
            )
        for n in self._deciding:
            key.append(values[n])
        return tuple(key), addresses

    def launch(self, values: Sequence[Any], options: object) -> bool:
        """False, with nothing launched, if the call needs the checks."""
        if not self._known:
            return False
        try:
            key, addresses = self._describe(values, options)
            launches, apart = self._known[key]
            for arguments, _ in launches:
                for n, offset, packer in self._numbers:
                    if values[n].__class__ not in _NUMBERS:
                        return False
                    packer(values[n], offset, arguments)
        except (AttributeError, LookupError, Refusal, RuntimeError, TypeError):
            return False
        for one, other, distances in apart:
            if addresses[one] - addresses[other] in distances:
                return False
        for arguments, start in launches:
            for offset, address in zip(self._offsets, addresses):  # noqa: B905 (strict is slow)
                POINTER.pack_into(arguments.data, offset, address)
            start()
        return True

    def remember(
        self,
        values: Sequence[Any],
        options: tuple[object, ...],
        work: Sequence[Work],
    ) -> None:
        launches = [each for each in work if isinstance(each, Launch)]
        if not (
            self._arrays
            and all(library_of(values[n].__class__) == "torch" for n, _ in self._arrays)
            and all(values[n].__class__ in _NUMBERS for n, _, _ in self._numbers)
            and all(map(_is_constant, options))
            and all(shape.streams == 1 for _, _, shape in launches)
        ):
            return
        repeat = _Repeat([], [])
        for signature, (name, bound, shape) in zip(self._signatures, launches, strict=True):
            for pair in signature.kept_apart(bound.buffers):
                if all(buffer.offset in self._offsets for buffer in pair):
                    one, other = (self._offsets.index(buffer.offset) for buffer in pair)
                    a, b = (buffer.extent for buffer in pair)
                    repeat.apart.append((one, other, range(b.low - a.high + 1, b.high - a.low)))
            if 0 not in shape.grid:
                # Without the buffers, which would keep the tensors alive.
                own = Arguments(bound.data, bound.device, bound.stream, [], None, bound.tensor_maps)
                repeat.launches.append((own, self._module.starter(name, own, shape)))
        if len(self._known) >= _MOST_REMEMBERED:
            self._known.clear()
        if repeat.launches:
            self._known[self._describe(values, options)[0]] = repeat


def _is_constant(option: Any) -> bool:
    if option.__class__ is tuple:
        return all(map(_is_constant, option))
    return option is None or option.__class__ is int

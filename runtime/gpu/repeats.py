"""Launching at once when a call on PyTorch's GPU tensors is like one that passed the checks."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from threading import get_ident
from typing import Any, NamedTuple

from ...dialect import KernelAbi
from ...dialect.abi.alignment import ALIGNMENT
from ...dialect.abi.formula import numbers_read_by
from ...dialect.types.layout import is_memref
from ..launch.arguments import POINTER, Arguments, Packer, Signature, version_counter
from ..launch.devices import Work
from ..launch.launcher import Launch, Launcher
from ..launch.views import Refusal, library_of
from .module import GpuModule

_MOST_REMEMBERED = 256
_MOST_OVERLAPS = 4
_NUMBERS = (bool, int, float)


class _Repeat(NamedTuple):
    launches: list[tuple[Arguments, Callable[[], None]]]
    offsets: list[int]
    """Of the arrays. A call's launches take the caller's arguments first, and so at the same."""
    numbers: list[tuple[int, int, Packer]]
    distances: list[tuple[int, int, range, bool]]
    """Two arrays, a range of distances between addresses, and whether theirs must be in it."""
    count_writes: Callable[[Sequence[object]], None]


class _Rules(NamedTuple):
    """What the launches seen so far depend on."""

    arrays: tuple[tuple[int, int], ...]
    """The position and the alignment of each."""
    deciding: frozenset[int]
    """The positions of the numbers that matter."""
    has_workspace: bool


class Repeats:
    """Calls are alike if only addresses, and numbers that no launch shape depends on, differ.

    The addresses must be aligned alike and overlap alike, since that chooses a fast variant.
    """

    def __init__(
        self,
        module: GpuModule,
        signature: Signature,
        variants: Sequence[KernelAbi],
        launchers: Callable[[str], Launcher],
    ) -> None:
        self._module, self._launchers = module, launchers
        conditions = [variant.conditions for variant in variants]
        aligned = {n for each in conditions for n in each.aligned}
        arrays = {n: max(a, ALIGNMENT * (n in aligned)) for n, a in signature.alignments.items()}
        self._numbers = [n for n in range(len(signature.packers)) if n not in arrays]
        self._written = _picker([n for n in arrays if signature.packers[n][0].written])
        restrict = {n for each in conditions for n in each.restrict}
        self._tested_pairs = {
            (one, other)
            for one, n in enumerate(arrays)
            for other in range(len(arrays))
            if n in restrict and one != other
        }
        read = (numbers_read_by(range.formula) for each in conditions for range in each.sizes)
        # They are replaced together, so that no thread looks a call up by other rules.
        self._known: tuple[_Rules, dict[tuple[object, ...], list[_Repeat]]]
        self._known = _Rules(tuple(arrays.items()), frozenset[int]().union(*read), False), {}

    def _describe(
        self, rules: _Rules, values: Sequence[Any], options: object
    ) -> tuple[Any, list[int]]:
        """All that the checks and the launch shape depend on, and the arrays' addresses."""
        stream = self._module.torch_stream()
        # Each thread has its own, since a repeat's parameters are written in place.
        key: list[object] = [options, stream, get_ident(), len(values)]
        if rules.has_workspace:
            key.append(self._module.capture_on(stream))
        addresses: list[int] = []
        for n, alignment in rules.arrays:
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
        for n in rules.deciding:
            key.append(values[n])
        return tuple(key), addresses

    def launch(self, values: Sequence[Any], options: object) -> bool:
        """False, with nothing launched, if the call needs the checks."""
        rules, known = self._known
        if not known:
            return False
        try:
            key, addresses = self._describe(rules, values, options)
            for launches, offsets, numbers, distances, count_writes in known[key]:  # noqa: B007
                for one, other, near, is_near in distances:
                    if (addresses[one] - addresses[other] in near) is not is_near:
                        break
                else:
                    break
            else:
                return False
            for arguments, _ in launches:
                for n, offset, packer in numbers:
                    if values[n].__class__ not in _NUMBERS:
                        return False
                    packer(values[n], offset, arguments)
        except (AttributeError, LookupError, Refusal, RuntimeError, TypeError):
            return False
        count_writes(self._written(values))
        for arguments, start in launches:
            for offset, address in zip(offsets, addresses):  # noqa: B905 (strict is slow)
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
        before, known = self._known
        if not (
            before.arrays
            and all(library_of(values[n].__class__) == "torch" for n, _ in before.arrays)
            and all(values[n].__class__ in _NUMBERS for n in self._numbers)
            and all(map(_is_constant, options))
            and all(shape.streams == 1 for _, _, shape in launches)
        ):
            return
        rules = _extended(before, [self._launchers(launch.kernel) for launch in launches])
        if rules != before or len(known) >= _MOST_REMEMBERED:
            self._known = rules, (known := {})
        else:
            rules = before
        if (repeat := self._repeat(launches)).launches:
            key = self._describe(rules, values, options)[0]
            known[key] = [repeat, *known.get(key, ())][:_MOST_OVERLAPS]

    def _repeat(self, launches: Sequence[Launch]) -> _Repeat:
        first = self._launchers(launches[0].kernel).signature
        offsets = [first.packers[n][0].offset for n in first.alignments]
        numbers = [(n, first.packers[n][0].offset, first.packers[n][1]) for n in self._numbers]
        repeat, pairs = _Repeat([], offsets, numbers, [], version_counter()), {*self._tested_pairs}
        for name, bound, shape in launches:
            for a, b in self._launchers(name).signature.kept_apart(bound.buffers):
                if a.offset in offsets and b.offset in offsets:
                    pairs.add((offsets.index(a.offset), offsets.index(b.offset)))
            if 0 not in shape.grid:
                # Without the buffers, which would keep the tensors alive.
                own = Arguments(bound.data, bound.device, bound.stream, [], None, bound.tensor_maps)
                repeat.launches.append((own, self._module.starter(name, own, shape)))
        buffers = {buffer.offset: buffer for buffer in launches[0].arguments.buffers}
        for one, other in {(min(pair), max(pair)) for pair in pairs}:
            a, b = buffers[offsets[one]], buffers[offsets[other]]
            near = range(b.extent.low - a.extent.high + 1, b.extent.high - a.extent.low)
            # Where their spans meet, only the same distance is sure to get the same answer.
            is_near = (distance := a.view.address - b.view.address) in near
            near = range(distance, distance + 1) if is_near else near
            repeat.distances.append((one, other, near, is_near))
        return repeat


def _picker(positions: Sequence[int]) -> Callable[[Sequence[Any]], Sequence[Any]]:
    """Quicker than a comprehension. Given one position, `itemgetter` would give the item bare."""
    if len(positions) > 1:
        return itemgetter(*positions)
    return itemgetter(slice(positions[0], positions[0] + 1) if positions else slice(0))


def _extended(rules: _Rules, launchers: Sequence[Launcher]) -> _Rules:
    parts = [each.abi for each in launchers]
    read = {n for part in parts for text in part.formulas for n in numbers_read_by(text)}
    fixed = {n for n, given in enumerate(parts[0].given) if given.fixed}
    added = (argument for part in parts for argument in part.arguments if argument.computed)
    return _Rules(
        tuple(
            (n, max(alignment, *(each.signature.alignments[n] for each in launchers)))
            for n, alignment in rules.arrays
        ),
        rules.deciding | read | fixed,
        rules.has_workspace or any(is_memref(argument.type) for argument in added),
    )


def _is_constant(option: Any) -> bool:
    if option.__class__ is tuple:
        return all(map(_is_constant, option))
    return option is None or option.__class__ is int

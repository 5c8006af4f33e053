"""Lets a stencil's loads, which differ only by constant offsets, load each element once.

A block copies a plane of its tile, with the halo, to shared memory, and reads the neighbours from
there. If the stencil has a third axis, the block marches along it with a ring of the last planes.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from math import prod
from typing import NamedTuple

from xdsl.dialects.builtin import MemRefType, UnitAttr
from xdsl.ir import SSAValue

from .... import dialect as nv
from ....analysis.indices.polynomials import Polynomial
from ....dialect.numerics.dtypes import lane_dtype
from ....dialect.traversal import is_inside
from .masked import MaskedRaiser, Sides
from .nests import Nest

PLANES = 16
"""That a block marches through."""
_FEWEST_LOADS, _WIDEST_HALO, _MOST_BYTES = 3, 8, 44 * 1024


class Window(NamedTuple):
    """The loads of one array around one point."""

    offsets: dict[nv.LoadOp, tuple[int, ...]]
    """In each dimension, from the least."""
    dimensions: dict[nv.ForOp, int]
    """The one that each loop moves."""

    @property
    def first(self) -> nv.LoadOp:
        return next(iter(self.offsets))

    def halo(self, loop: nv.ForOp | None) -> int:
        n = self.dimensions.get(loop) if loop else None
        return 0 if n is None else max(each[n] for each in self.offsets.values())

    def box(self, sides: Mapping[nv.ForOp, int], march: nv.ForOp | None) -> list[int]:
        """Its ring of planes. A halo is a tile too, and so a power of two."""
        halos = (self.halo(loop) and 1 << (self.halo(loop) - 1).bit_length() for loop in sides)
        return [self.halo(march) + 1, *map(sum, zip(sides.values(), halos, strict=True))]


class Stencil(NamedTuple):
    windows: list[Window]
    march: nv.ForOp | None


def stencil_of(nest: Nest, sides: Mapping[nv.ForOp, int]) -> Stencil | None:
    if nest.inner or any(isinstance(op, nv.AssertOp) for op in nest.ops):
        return None
    others = [loop for loop in nest.outer if loop not in sides]
    everywhere = list(_windows(nest, sides, others))
    march = next((a for a in reversed(others) if any(w.halo(a) for w in everywhere)), None)
    windows, room = list[Window](), _MOST_BYTES
    for window in _windows(nest, sides, [march] if march else []):
        size = prod(window.box(sides, march)) * nv.layout_of(window.first.result.type).size
        if size <= room:
            windows, room = [*windows, window], room - size
    return Stencil(windows, march) if windows else None


def _windows(
    nest: Nest, sides: Mapping[nv.ForOp, int], others: Sequence[nv.ForOp]
) -> Iterator[Window]:
    groups = defaultdict[object, list[nv.LoadOp]](list)
    moving = [*others, *sides]
    for op in (op for op in nest.accesses if isinstance(op, nv.LoadOp)):
        is_plain = not lane_dtype(op.result.type).is_sub_byte
        if is_plain and op.buffer not in nest.written and (found := _dimensions(op, moving, nest)):
            indices = enumerate(map(nest.indices.of, op.subscripts))
            key = (i - _constant(i) if n in found.values() else i for n, i in indices)
            groups[op.buffer, *key].append(op)
    for loads in (each for each in groups.values() if len(each) >= _FEWEST_LOADS):
        dimensions = _dimensions(loads[0], moving, nest)
        constants = [[_constant(nest.indices.of(i)) for i in op.subscripts] for op in loads]
        least = [*map(min, zip(*constants, strict=True))]
        offsets = [tuple(a - b for a, b in zip(each, least, strict=True)) for each in constants]
        is_dense = dimensions.get([*sides][-1]) == len(least) - 1
        if is_dense and {*sides} <= {*dimensions} and max(map(max, offsets)) <= _WIDEST_HALO:
            yield Window(dict(zip(loads, offsets, strict=True)), dimensions)


def _constant(index: Polynomial) -> int:
    return sum(factor for atoms, factor in index.terms if not atoms)


def _dimensions(op: nv.LoadOp, loops: Sequence[nv.ForOp], nest: Nest) -> dict[nv.ForOp, int]:
    """None unless each of these loops moves at most one index, by 1, and has it to itself."""
    found: dict[nv.ForOp, int] = {}
    counters = [loop.counter for loop in nest.outer]
    for n, index in enumerate(op.subscripts):
        atoms = (nest.indices.atoms[atom] for atom in nest.indices.of(index).atoms)
        if any(is_inside(atom, nest.outer[0]) and atom not in counters for atom in atoms):
            return {}
        for loop in (loop for loop in loops if loop.counter in nest.uses.get(index, ())):
            if loop in found or n in found.values() or nest.stride_along(index, loop) != 1:
                return {}
            found[loop] = n
    return found


def emit_stencil(
    stencil: Stencil, raiser: MaskedRaiser, sides: Sides, body: Callable[[], None]
) -> None:
    """The raiser's scalar for the marching loop is the number of the block's run of planes."""
    (windows, march), here = stencil, raiser.here
    lengths, shared = {s.loop: s.length for s in sides}, nv.MemoryAttr(nv.Memory.SHARED)
    types = (
        MemRefType(w.first.result.type, w.box(lengths, march), memory_space=shared) for w in windows
    )
    rings = [here.value(nv.AllocOp(type), "planes") for type in types]
    step, depth = here.constant(0), max(window.halo(march) for window in windows)
    if march:
        first = here.apply(nv.MulOp, raiser.given[march.counter], PLANES, "first")
        count = here.apply(nv.MinOp, here.apply(nv.SubOp, march.upper, first), PLANES)
        loop = here.insert(nv.ForOp(step, here.apply(nv.AddOp, count, depth), here.constant(1)))
        raiser.here = here = here.inside(loop.body.block)
        loop.unroll_count, step, loop.counter.name_hint = 1, loop.counter, "step"
        plane = here.apply(nv.SubOp, here.apply(nv.AddOp, first, step), depth, "plane")
        raiser.given[march.counter] = plane
    for window, ring in zip(windows, rings, strict=True):
        slot = _slot(raiser, step, window, march, window.halo(march))
        _fill(window, ring, slot, raiser, sides, march)
    if march:
        has_planes = here.insert(nv.IfOp(here.apply(nv.GeOp, step, depth)))
        raiser.here = here = here.inside(has_planes.then_region.block)
    ends = ((here.apply(nv.AddOp, side.start, side.length), side.loop.upper) for side in sides)
    for _ in raiser.either_way([here.apply(nv.LeOp, *each) for each in ends], lengths):
        for window, ring in zip(windows, rings, strict=True):
            for op, offsets in window.offsets.items():
                ahead = offsets[window.dimensions[march]] if march and window.halo(march) else 0
                starts = [raiser.here.constant(offsets[window.dimensions[a]]) for a in lengths]
                at = _box(raiser, starts, [*lengths.values()])
                value = raiser.read(
                    ring, [_slot(raiser, step, window, march, ahead), *at], None, op
                )
                value.name_hint = op.result.name_hint
                raiser.keep(op.result, sides, value)
        body()


def _slot(
    raiser: MaskedRaiser, step: SSAValue, window: Window, march: nv.ForOp | None, ahead: int
) -> SSAValue:
    """Where in the ring the plane is that lies so far into the window."""
    here = raiser.here
    return here.apply(nv.ModOp, here.apply(nv.AddOp, step, ahead), window.halo(march) + 1, "slot")


def _box(raiser: MaskedRaiser, starts: Sequence[SSAValue], shape: Sequence[int]) -> list[SSAValue]:
    steps = (raiser.here.value(nv.IotaOp(shape, axis)) for axis in range(len(shape)))
    return [raiser.apply(nv.AddOp, *pair) for pair in zip(starts, steps, strict=True)]


def _fill(
    window: Window,
    ring: SSAValue,
    slot: SSAValue,
    raiser: MaskedRaiser,
    sides: Sides,
    march: nv.ForOp | None,
) -> None:
    """Copies the window's last plane. It may reach outside the array, and is then clipped."""
    here, first = raiser.here, window.first
    moved = {window.dimensions[side.loop]: side for side in sides}
    origin: list[SSAValue] = []
    for n, index in enumerate(first.subscripts):
        ahead = window.halo(march) if march and window.dimensions.get(march) == n else 0
        start = raiser.at_start(index, moved.get(n))
        origin.append(here.apply(nv.AddOp, start, ahead - window.offsets[first][n]))
    box = window.box({side.loop: side.length for side in sides}, march)[1:]
    buffer, extents = raiser.raised(first.buffer, ()), dict(zip(moved, box, strict=True))
    tests: list[SSAValue] = []
    for n, start in enumerate(origin):
        room = here.apply(nv.SubOp, here.value(nv.DimOp(buffer, n)), extents.get(n, 1))
        tests += here.apply(nv.GeOp, start, 0), here.apply(nv.LeOp, start, room)
    strips = [[(0, s.length), (s.length, n - s.length)] for s, n in zip(sides, box, strict=True)]
    for is_inside_array in raiser.either_way(tests):
        pieces: list[tuple[SSAValue, list[SSAValue]]] = []
        for starts, shape in (zip(*piece, strict=True) for piece in product(*strips)):
            if all(shape):
                inside, at = _box(raiser, [*map(raiser.here.constant, starts)], shape), list(origin)
                for n, offset in zip(moved, inside, strict=True):
                    at[n] = raiser.apply(nv.AddOp, origin[n], offset)
                load = raiser.here.insert(nv.GatherOp(buffer, at))
                load.location, load.unchecked = (
                    first.location,
                    UnitAttr() if is_inside_array else None,
                )
                pieces.append((load.result, inside))
        for tile, inside in pieces:
            raiser.write(tile, ring, [slot, *inside], None, first)

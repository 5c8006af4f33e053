"""Code that picks each element of a padded, concatenated or patched tensor from its source.

For `insert_slice %b into (insert_slice %a into %empty[0] [3])[3] [5]`, element `i` is
`i >= 3 ? b[i - 3] : a[i]`. Many sources are searched by halves, which keeps the nesting shallow.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import prod
from typing import NamedTuple, TypeAlias

from xdsl.ir import Operation, SSAValue

from .buffers import TensorBuffer
from .builder import INDEX, Index, MemRefBuilder, static
from .operands import Slice

Element: TypeAlias = Callable[[TensorBuffer, Sequence[Index]], SSAValue]
Box: TypeAlias = dict[int, range]
_MOST_PAIRWISE = 32


class Piece(NamedTuple):
    source: TensorBuffer
    at: Slice
    kept: Sequence[int]
    """The dimensions that the source has."""


@dataclass
class Gather:
    base: TensorBuffer
    pieces: list[Piece]
    """A later one covers an earlier one."""
    last: Operation
    """The insert_slice that ends the chain."""


def _halves(among: range) -> tuple[range, range]:
    return among[: len(among) // 2], among[len(among) // 2 :]


def search(
    build: MemRefBuilder,
    among: range,
    is_in: Callable[[range], SSAValue],
    give: Callable[[int], SSAValue],
) -> SSAValue:
    """`is_in` is asked about the later half of what is left."""
    if len(among) == 1:
        return give(among[0])
    earlier, later = _halves(among)
    return build.branch(
        is_in(later),
        lambda: search(build, later, is_in, give),
        lambda: search(build, earlier, is_in, give),
    )


def gathered(
    build: MemRefBuilder, gather: Gather, indices: Sequence[SSAValue], element: Element
) -> SSAValue:
    base, pieces = gather.base, gather.pieces
    boxes = _boxes(pieces, base.sizes)

    def give(n: int) -> SSAValue:
        if n < 0:
            return element(base, indices)
        source, at, kept = pieces[n]
        return element(source, [_position(build, at, axis, indices[axis]) for axis in kept])

    if slabs := _slabs(boxes, base.sizes):
        axis, order = slabs

        def is_past(later: range) -> SSAValue:
            return build.compare("sge", indices[axis], boxes[order[later.start]][axis].start)

        return search(build, range(len(order)), is_past, lambda n: give(order[n]))

    # The first source is what is left where no other applies, and so needs no test.
    sources = range(0 if _cover(boxes, base.sizes) else -1, len(pieces))
    tests: dict[range, SSAValue] = {}

    def is_in(some: range) -> SSAValue:
        if len(some) == 1:
            return _is_inside(build, pieces[some[0]].at, indices, base.sizes)
        earlier, later = _halves(some)
        tests[later] = is_in(later)
        return build.logical("ori", [is_in(earlier), tests[later]])

    first = sources
    while len(first) > 1:
        first, later = _halves(first)
        tests[later] = is_in(later)
    return search(build, sources, tests.__getitem__, give)


def _stride(build: MemRefBuilder, at: Slice, axis: int) -> Index:
    """One that can be divided by. Only a slice of at most one element may have a stride of 0."""
    if isinstance(stride := at.strides[axis], int) or at.sizes[axis] == 1:
        return 1 if at.sizes[axis] == 1 else stride or 1
    operands = [build.compare("eq", stride, 0), build.index(1), stride]
    return build.pure("arith.select", operands, INDEX)


def _position(build: MemRefBuilder, at: Slice, axis: int, index: SSAValue) -> Index:
    distance = build.arithmetic("subi", index, at.offsets[axis])
    return build.arithmetic("divsi", distance, _stride(build, at, axis))


def _is_inside(
    build: MemRefBuilder, at: Slice, indices: Sequence[SSAValue], sizes: Sequence[Index]
) -> SSAValue:
    tests: list[SSAValue] = []
    for axis, (index, offset, size) in enumerate(zip(indices, at.offsets, at.sizes, strict=True)):
        if (stride := _stride(build, at, axis)) == 1:
            if offset != 0:
                tests.append(build.compare("sge", index, offset))
            if (end := build.arithmetic("addi", offset, size)) != sizes[axis]:
                tests.append(build.compare("slt", index, end))
        else:
            distance = build.arithmetic("subi", index, offset)
            position = build.arithmetic("divsi", distance, stride)
            tests.append(build.compare("eq", build.arithmetic("remsi", distance, stride), 0))
            tests += [build.compare("sge", position, 0), build.compare("slt", position, size)]
    return build.logical("andi", tests)


def _boxes(pieces: Sequence[Piece], sizes: Sequence[Index]) -> list[Box]:
    """The indices of each piece along the axes that are cut. Empty, unless all are known."""
    boxes: list[Box] = [{} for _ in pieces]
    for axis, whole in enumerate(sizes):
        along = [[numbers[axis] for numbers in piece.at] for piece in pieces]
        if all(each == [0, whole, 1] for each in along):
            continue
        for box, each in zip(boxes, along, strict=True):
            match [*each, whole]:
                case int(offset), int(size), int(stride), int(limit) if (
                    stride == 1 or size == 1
                ) and 0 <= offset <= offset + size <= limit:
                    box[axis] = range(offset, offset + size)
                case _:
                    return []
    return boxes


def _slabs(boxes: Sequence[Box], sizes: Sequence[Index]) -> tuple[int, list[int]] | None:
    """If the boxes lie end to end along one axis, as those of a concat: that, and their order."""
    if not boxes or len(boxes[0]) != 1:
        return None
    (axis,) = boxes[0]
    order = sorted(range(len(boxes)), key=lambda n: boxes[n][axis].start)
    cuts = [boxes[n][axis] for n in order]
    is_whole = [0, *(cut.stop for cut in cuts)] == [*(cut.start for cut in cuts), sizes[axis]]
    return (axis, order) if is_whole else None


def _cover(boxes: Sequence[Box], sizes: Sequence[Index]) -> bool:
    """Whether they are disjoint, and leave no element out."""
    if not 0 < len(boxes) <= _MOST_PAIRWISE:
        return False
    volume = prod(size or 0 for size in static(sizes[axis] for axis in boxes[0]))
    return sum(prod(map(len, box.values())) for box in boxes) == volume and all(
        any(max(a[n].start, b[n].start) >= min(a[n].stop, b[n].stop) for n in a)
        for a, b in combinations(boxes, 2)
    )

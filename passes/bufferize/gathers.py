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

from .buffers import Buffer
from .builder import INDEX, Index, MemRefBuilder, dynamic
from .operands import Slice

Element: TypeAlias = Callable[[Buffer, Sequence[Index]], SSAValue]
_MOST_PAIRWISE = 32


class Piece(NamedTuple):
    source: Buffer
    at: Slice
    kept: Sequence[int]
    """The dimensions that the source has."""


@dataclass
class Gather:
    base: Buffer
    pieces: list[Piece]
    """A later one covers an earlier one."""
    last: Operation
    """The insert_slice that ends the chain."""


def search(
    build: MemRefBuilder,
    among: range,
    is_in: Callable[[range], SSAValue],
    give: Callable[[int], SSAValue],
) -> SSAValue:
    """`is_in` is asked about the later half of what is left."""
    if len(among) == 1:
        return give(among[0])
    earlier, later = among[: len(among) // 2], among[len(among) // 2 :]
    return build.branch(
        is_in(later),
        lambda: search(build, later, is_in, give),
        lambda: search(build, earlier, is_in, give),
    )


def gathered(
    build: MemRefBuilder, gather: Gather, indices: Sequence[SSAValue], element: Element
) -> SSAValue:
    base, pieces = gather.base, gather.pieces
    # The first source is what is left where no other applies, and so needs no test.
    first = 0 if _cover(pieces, base.sizes) else -1
    tests = {
        n: _is_inside(build, pieces[n].at, indices, base.sizes)
        for n in range(first + 1, len(pieces))
    }

    def give(n: int) -> SSAValue:
        if n < 0:
            return element(base, indices)
        source, at, kept = pieces[n]
        return element(source, [_position(build, at, axis, indices[axis]) for axis in kept])

    def is_in(some: range) -> SSAValue:
        return build.logical("ori", [tests[n] for n in some])

    return search(build, range(first, len(pieces)), is_in, give)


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


def _cover(pieces: Sequence[Piece], sizes: Sequence[Index]) -> bool:
    """Whether they are provably disjoint boxes that leave no element out."""
    boxes: list[list[range]] = [[] for _ in pieces]
    volume = 1
    for axis, whole in enumerate(sizes):
        along = [[numbers[axis] for numbers in piece.at] for piece in pieces]
        if all(each == [0, whole, 1] for each in along):
            continue
        if not isinstance(whole, int):
            return False
        volume *= whole
        for box, each in zip(boxes, along, strict=True):
            offset, size, stride = (number if isinstance(number, int) else 0 for number in each)
            if dynamic(each) or (stride != 1 and size != 1) or not 0 <= offset <= whole - size:
                return False
            box.append(range(offset, offset + size))
    if len(boxes) > _MOST_PAIRWISE or sum(prod(map(len, box)) for box in boxes) != volume:
        return False
    return all(
        any(max(a.start, b.start) >= min(a.stop, b.stop) for a, b in zip(one, other, strict=True))
        for one, other in combinations(boxes, 2)
    )

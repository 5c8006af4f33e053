"""linalg.pack and linalg.unpack, each as one op that gathers its result's elements."""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from ..convert.properties import Unsupported, find, integers, need, same_length, segments
from .bufferizer import Bufferizer, bufferizes, require_types
from .buffers import TensorBuffer
from .builder import Index
from .operands import mixed_lists


class _Tiling(NamedTuple):
    outer: Sequence[int]
    """The plain tensor's axis for each leading axis of the packed one."""
    tiles: dict[int, Index]
    """Likewise for the trailing axes, with their sizes."""


def _tiling(
    op: Operation,
    plain: TensorBuffer,
    packed: TensorBuffer,
    sizes: Sequence[SSAValue],
    b: Bufferizer,
) -> _Tiling:
    axes, inner = [*range(len(plain.sizes))], integers(need(op, "inner_dims_pos"))
    (tiles,) = mixed_lists([integers(need(op, "static_inner_tiles"))], b.values(sizes))
    same_length("inner_dims_pos and inner_tiles", inner, tiles)
    if sorted(outer := integers(find(op, "outer_dims_perm")) or axes) != axes:
        raise Unsupported(f"needs a permutation of {axes} for outer_dims_perm, not {outer}")
    if len({*inner} & {*axes}) != len(inner):
        raise Unsupported(f"needs distinct dimensions among {axes} for inner_dims_pos, not {inner}")
    if any(isinstance(tile, int) and tile < 1 for tile in tiles):
        raise Unsupported("needs positive inner_tiles")
    if len(packed.sizes) != (rank := len(axes) + len(inner)):
        raise Unsupported(f"needs a packed tensor of {rank} dimensions, not {len(packed.sizes)}")
    if plain.type.element_type != packed.type.element_type:
        raise Unsupported("needs one element type in its source and its destination")
    require_types("a destination", op.operands[1:2], op.result_types)
    return _Tiling(outer, dict(zip(inner, tiles, strict=True)))


@bufferizes("linalg", "pack")
def pack(op: Operation, b: Bufferizer) -> TensorBuffer:
    *_, padding, sizes = segments(op, op.operands, 4)
    source, target, build = b.buffer(op.operands[0]), b.buffer(op.operands[1]), b.build
    outer, tiles = _tiling(op, source, target, sizes, b)
    if padding:
        require_types("a padding value", padding, [source.type.element_type])

    def element(indices: Sequence[SSAValue]) -> SSAValue:
        at: dict[int, Index] = dict(zip(outer, indices, strict=False))
        for (axis, tile), index in zip(tiles.items(), indices[len(outer) :], strict=True):
            at[axis] = build.arithmetic("addi", build.arithmetic("muli", at[axis], tile), index)

        def load() -> SSAValue:
            return b.element(source, [at[axis] for axis in sorted(at)])

        if not padding:
            return load()
        tests = [build.compare("slt", at[axis], source.sizes[axis]) for axis in tiles]
        return build.branch(build.logical("andi", tests), load, lambda: b.value(padding[0]))

    result = b.allocate(target.type, target.sizes)
    build.optional.append(build.generate(b.memref(result), element))
    return result


@bufferizes("linalg", "unpack")
def unpack(op: Operation, b: Bufferizer) -> TensorBuffer:
    source, target, build = b.buffer(op.operands[0]), b.buffer(op.operands[1]), b.build
    outer, tiles = _tiling(op, target, source, op.operands[2:], b)

    def element(indices: Sequence[SSAValue]) -> SSAValue:
        leading = [build.arithmetic("divsi", indices[n], tiles.get(n, 1)) for n in outer]
        trailing = [build.arithmetic("remsi", indices[n], tile) for n, tile in tiles.items()]
        return b.element(source, leading + trailing)

    result = b.allocate(target.type, target.sizes)
    build.optional.append(build.generate(b.memref(result), element))
    return result

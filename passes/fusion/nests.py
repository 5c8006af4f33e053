"""Distributes a nest without looking into its body: as its mapping says, or as suits its place."""

import re
from collections import Counter
from collections.abc import Mapping

from xdsl.ir import Operation

from ... import dialect as nv
from ...dialect import ParallelType
from ...dialect.builder import Term, apply, maximum
from ...dialect.builder.control import Nest, Terms, index, known, moved
from ...dialect.errors import name_of
from ..convert.properties import Unsupported, entry_block, find, items
from . import tiles
from .tiles import LoopTile

_ACCESSES = ("memref.load", "memref.store", "affine.load", "affine.store")


def mapping_of(op: Operation) -> list[ParallelType | None]:
    bindings: list[ParallelType | None] = []
    for text in map(str, items(find(op, "mapping"))):
        found = re.search(r"(block|thread)[_<]([xyz])\b", text)
        if not found and "sequential" not in text:
            raise Unsupported(f"can map a loop to a block's or a thread's x, y or z, not {text}")
        bindings.append(found and ParallelType(f"{found[1][0].upper()}ID{found[2]}"))
    return bindings


def linear_mapping_of(op: Operation) -> str | None:
    """`block` or `thread`, if all its loops are counted as one over those."""
    found = [re.search(r"(block|thread)<linear_dim", str(a)) for a in items(find(op, "mapping"))]
    levels = {match and match[1] for match in found}
    return levels.pop() if len(levels) == 1 else None


def _innermost(op: Operation, rank: int) -> int:
    """The loop whose counter is most often an access's last index."""
    is_loop = not name_of(op).startswith(("linalg", "memref"))
    counters = entry_block(op).args[:rank] if is_loop else ()
    accesses = (each for each in op.walk() if name_of(each) in _ACCESSES)
    last = (each.operands[-1] for each in accesses if each.operands)
    votes = Counter(counters.index(value) for value in last if value in counters)
    return votes.most_common(1)[0][0] if votes else rank - 1


def _trip_count(bounds: Terms) -> Term:
    lower, upper, step = bounds
    if known(lower) == 0 and known(step) == 1 and isinstance(upper.value.owner, nv.DimOp):
        return upper
    match [*map(known, bounds)]:
        case [int(start), int(stop), int(stride)] if stride > 0:
            return index(len(range(start, stop, stride)))
        case _:
            span = upper if known(lower) == 0 else upper - lower
            return maximum(span if known(step) == 1 else apply(nv.CeilDivOp, span, step), 0)


def distribute_nest(op: Operation, nest: Nest, blocks: bool, threads: bool) -> Terms:
    """Over blocks, the threads of one block, or both."""
    sizes = dict(enumerate(map(_trip_count, nest.bounds)))
    dense = [_innermost(op, len(sizes))] if sizes else []
    if blocks and threads:
        has_loop = any(name_of(each).endswith((".for", ".while")) for each in op.walk())
        layout = tiles.for_points(sizes, dense, tiles.NARROW if has_loop else tiles.WIDE)
    elif blocks:
        layout = [LoopTile(list(sizes), tiles.BIDX)]
    else:
        outer = [axis for axis in sizes if axis not in dense]
        layout = [LoopTile(outer, None, tiles.TIDY), LoopTile(dense, None, tiles.TIDX)]

    def inside(iterations: Mapping[int, Term], carried: Terms) -> Terms:
        counters = [moved(b[0], iterations[n], b[2]) for n, b in enumerate(nest.bounds)]
        return nest.body([*counters, *carried]) or ()

    return tiles.run_tiles(layout, sizes, nest.initial, inside)

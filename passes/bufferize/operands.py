"""What upstream's ops do with their tensor operands."""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineConstantExpr, AffineDimExpr

from ...dialect.errors import counted, name_of
from ..convert.properties import (
    DYNAMIC,
    Unsupported,
    affine_map,
    find,
    integers,
    items,
    need,
    same_length,
)
from ..convert.purity import is_costly, only_computes
from .builder import INDEX, Index
from .layouts import is_ranked

INSERT_SLICES = ("tensor.insert_slice", "tensor.parallel_insert_slice")


class Slice(NamedTuple):
    offsets: Sequence[Index]
    sizes: Sequence[Index]
    strides: Sequence[Index]

    def kept_dimensions(self, part: SSAValue) -> list[int]:
        """The tensor that it holds may lack dimensions of size 1."""
        shape, kept = part.type.get_shape() if is_ranked(part.type) else (), list[int]()
        for n, size in enumerate(self.sizes):
            if len(kept) < len(shape) and shape[len(kept)] == _written(size):
                kept.append(n)
            elif size != 1:
                break
        else:
            if len(kept) == len(shape):
                return kept
        raise Unsupported(f"has sizes that do not make {part.type}")


def _written(number: Index) -> int:
    return number if isinstance(number, int) else DYNAMIC


def mixed_lists(lists: Sequence[Sequence[int]], values: Sequence[SSAValue]) -> list[list[Index]]:
    """Puts the values in turn where the lists have a dynamic entry."""
    count = sum(each.count(DYNAMIC) for each in lists)
    if len(values) != count or any(value.type != INDEX for value in values):
        raise Unsupported(f"needs {counted(count, 'index', 'indices')} for its dynamic entries")
    rest = iter(values)
    return [[next(rest) if number == DYNAMIC else number for number in each] for each in lists]


def slice_of(op: Operation) -> Slice:
    lists = [integers(need(op, f"static_{name}")) for name in Slice._fields]
    same_length("offsets, sizes and strides", *lists)
    return Slice(*mixed_lists(lists, op.operands[1 + (name_of(op) in INSERT_SLICES) :]))


def is_structured_on_tensors(op: Operation) -> bool:
    name = name_of(op)
    return name.startswith("linalg.") and (bool(op.regions) or name == "linalg.softmax")


def first_init(op: Operation) -> int:
    """Of a linalg op or a loop, whose last operands go with its results."""
    return len(op.operands) - len(op.results)


def needs_init(op: Operation, result: int) -> bool:
    """Whether a linalg op's result depends on what its init holds."""
    if not op.regions:
        return False
    position, block = first_init(op) + result, op.regions[0].block
    # linalg.map has no argument for its init.
    if position < len(block.args) and block.args[position].first_use:
        return True
    if not (maps := items(find(op, "indexing_maps"))[position : position + 1]):
        return name_of(op) == "linalg.reduce"
    map, type = affine_map(maps[0]), op.results[result].type
    moving = [
        expr
        for expr, size in zip(
            map.results, type.get_shape() if is_ranked(type) else (), strict=False
        )
        if not (size == 1 and expr == AffineConstantExpr(0))
    ]
    # A diagonal leaves elements as they were, and so does a reduction over no elements.
    axes = sorted(expr.position if isinstance(expr, AffineDimExpr) else -1 for expr in moving)
    return axes != list(range(map.num_dims))


def feeds_only_itself(op: Operation, result: int) -> bool:
    """Whether what a linalg op's output has held so far matters to that output alone."""
    block, position = op.regions[0].block, first_init(op) + result
    pending = list[SSAValue](block.args[position : position + 1])
    seen = set(pending)
    while pending:
        for use in pending.pop().uses:
            user = use.operation
            if user is block.last_op:
                if use.index != result:
                    return False
            # A division could fail on what happens to be in the memory.
            elif user.parent is not block or not only_computes(user) or is_costly(user):
                return False
            pending += (fresh := [value for value in user.results if value not in seen])
            seen.update(fresh)
    return True

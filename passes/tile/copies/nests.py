"""What all loop nests that copy a tile have in common."""

from collections.abc import Sequence
from typing import NoReturn

from xdsl.ir import SSAValue

from .... import dialect as nv
from ....analysis.indices.index_analysis import IndexAnalysis
from ....analysis.indices.polynomials import Polynomial
from ....dialect import ParallelType
from ....dialect.errors import describe
from ....dialect.ops.constant import constant_integer, constant_of
from ....dialect.ops.memory.buffers import TransferOp
from ....dialect.types.axes import TIDS
from ....dialect.types.layout import memory_of, sizes_of


class NoCopy(Exception):
    """Why a nest is not a tile copy."""


def refuse(why: str) -> NoReturn:
    raise NoCopy(why)


def check_loops(loops: Sequence[nv.ForOp], only: ParallelType | None = None) -> None:
    if any(loop.results for loop in loops):
        refuse("it carries values")
    for loop in loops:
        is_over_threads = loop.binding in tuple(TIDS) or not loop.binding.is_parallel
        if not is_over_threads or only not in (None, loop.binding):
            refuse(f"a loop in it is bound to {loop.binding}")


def is_zero(value: SSAValue) -> bool:
    constant = constant_of(value)
    return constant is not None and not any(constant.codes)


def fills_for(store: nv.StoreOp, other: nv.StoreOp, guard: nv.IfOp) -> bool:
    """Whether the guard's other branch stores zero to the same element of a tile."""
    analysis = IndexAnalysis()
    one, two = ([op.accessed, *map(analysis.of, op.subscripts)] for op in (store, other))
    is_tile = memory_of(store.memref) is nv.Memory.SHARED and not other.is_volatile
    is_else = other.parent_region() is guard.else_region
    return is_tile and is_else and one == two and is_zero(other.value) and not other.lanes


def tile_indices(
    access: TransferOp, loops: Sequence[nv.ForOp], analysis: IndexAnalysis
) -> list[Polynomial]:
    """Its last indices, one for each loop."""
    in_tile = [analysis.of(index) for index in access.subscripts[-len(loops) :]]
    found = set(zip(in_tile, sizes_of(access.memref)[-len(loops) :], strict=True))
    counted = {
        (analysis.of(loop.counter) - analysis.of(loop.lower), analysis.trip_count(loop))
        for loop in loops
        if constant_integer(loop.step) == 1
    }
    if found != counted or len(found) != len(loops):
        refuse(
            f"each of its loops must go in steps of 1 through the whole of one of the last "
            f"dimensions of {describe(access.accessed)}; pad a tile with strided<[...]>"
        )
    return in_tile

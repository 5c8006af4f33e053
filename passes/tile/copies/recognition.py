"""Replaces the loop nests that copy a tile with `nv.tile_copy` or `nv.row_copy`."""

from dataclasses import dataclass
from typing import cast

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Operation, SSAValue

from .... import dialect as nv
from ....analysis.axes import Axes
from ....analysis.effects import is_speculatable
from ....analysis.indices.index_analysis import IndexAnalysis
from ....analysis.indices.polynomials import Polynomial
from ....analysis.tiles import loads_tiles
from ....analysis.uniformity import Uniformity
from ....dialect import OpError, ParallelType
from ....dialect.builder.op_builder import OpBuilder
from ....dialect.errors import describe
from ....dialect.ops.constant import constant_integer
from ....dialect.ops.control.structured import loops_in, yielded
from ....dialect.ops.effects import is_pure
from ....dialect.ops.memory.buffers import TransferOp
from ....dialect.traversal import block_of, body_of, is_terminator, ops_within
from ....dialect.types.layout import is_packed, memory_of, sizes_of
from ...rewriting import materialize, replace
from .nests import NoCopy, check_loops, fills_for, is_zero, refuse, tile_indices
from .row_nests import RowNest
from .transfers import Copy, finds_indices, is_load_copy, is_uniform

_MOST_PARTS = 8


@dataclass(frozen=True)
class _Match:
    loops: list[nv.ForOp]
    sides: list[tuple[SSAValue, list[Polynomial]]]
    """The source and the target, each with the indices that the copy takes."""
    analysis: IndexAnalysis
    is_load: bool
    is_guarded: bool

    def replace_nest(self) -> nv.TileCopyOp:
        nest = self.loops[0]
        builder = OpBuilder.before(nest)
        source, target = (
            (buffer, [materialize(index, self.analysis, builder) for index in at])
            for buffer, at in self.sides
        )
        copy = builder.insert(nv.TileCopyOp(*source, *target, inside=not self.is_guarded))
        try:
            copy.verify()
        except OpError as error:
            nest.fail(f"is to be an asynchronous copy, which {error.message}")
        block_of(nest).erase_op(nest)
        return copy


def find_tile_copies(kernel: nv.KernelOp) -> None:
    for loop in loops_in(kernel):
        if loop.stages and loads_tiles(loop):
            continue
        if loop.stages and loop.stages.data == 1:
            loop.stages = None
        if loop.stages:
            _convert_start_of(loop)
        elif loop.binding is ParallelType.Bulk and kernel.is_ancestor(loop):
            try:
                _match(loop, only=ParallelType.Bulk).replace_nest()
            except NoCopy as why:
                loop.fail(f"is bound to Bulk, so it must copy a tile, but {why}")
    copies = [op for op in ops_within(kernel) if isinstance(op, Copy)]
    if copies:
        uniformity = Uniformity(kernel, Axes.of_launch(kernel))
        for op in copies:
            if not is_uniform(op, uniformity):
                raise OpError(
                    op,
                    "a tile is copied by a whole block, but its threads may differ here in "
                    "which tile that is, or in whether they copy one",
                )


def _convert_start_of(loop: nv.ForOp) -> None:
    # A loop that starts with plain copies leaves alone the nests that follow a load or gather rows.
    # They may be ones that cannot run ahead, and would take TMA away from the others.
    if _convert_copies(loop, is_plain=True) and (why := _convert_copies(loop, is_plain=False)):
        loop.fail(f"has stages, so it must start by copying a tile to shared memory, but {why}")


def _convert_copies(loop: nv.ForOp, is_plain: bool) -> str | None:
    """Gives the reason if there is none."""
    why = "it has no loop nest at its start"
    pending, has_copy = body_of(loop.body.block), False
    while pending:
        op = pending.pop(0)
        if isinstance(op, nv.ForOp):
            try:
                op = _match_any_load(op, is_plain).replace_nest()
            except NoCopy as error:
                if parts := _unrolled(op, is_plain):
                    pending[:0] = parts
                    continue
                why = str(error)
                break
        if is_load_copy(op):
            has_copy = True
        elif not _is_harmless(op) and (is_plain or not finds_indices(op)):
            why = f"an {op.name} comes first"
            break
    return None if has_copy else why


def _match_any_load(nest: nv.ForOp, is_plain: bool) -> "_Match | RowNest":
    try:
        match = _match_load(nest)
    except NoCopy:
        if is_plain:
            raise
        return RowNest(nest)
    return RowNest(nest) if is_packed(cast(MemRefType, match.sides[0][0].type)) else match


def _is_harmless(op: Operation) -> bool:
    is_shared_buffer = isinstance(op, nv.AllocOp) and memory_of(op.memref) is nv.Memory.SHARED
    return (
        is_shared_buffer or isinstance(op, nv.BarrierOp) or (is_pure(type(op)) and not op.regions)
    )


def _unrolled(loop: nv.ForOp, is_plain: bool) -> list[Operation]:
    """Unrolls a short loop around a nest that copies a tile in parts, and gives the new ops."""
    lower, upper, step = (constant_integer(value) for value in loop.operands[:3])
    if lower is None or upper is None or not step or loop.binding.is_parallel or loop.results:
        return []
    if not isinstance(inner := _only_effectful_op(loop), nv.ForOp):
        return []
    try:
        _match_any_load(inner, is_plain)
    except NoCopy:
        return []
    if len(counters := range(lower, upper, step)) not in range(1, _MOST_PARTS + 1):
        return []
    builder, before = OpBuilder.before(loop), set(block_of(loop).ops)
    for counter in counters:
        builder.inline(loop.body, [builder.constant(counter)])
    made = [op for op in block_of(loop).ops if op not in before]
    replace(loop, ())
    return made


def _only_effectful_op(loop: nv.ForOp) -> Operation | None:
    ops = [op for op in body_of(loop.body.block) if not is_speculatable(op)]
    return ops[0] if len(ops) == 1 else None


def _match_load(nest: nv.ForOp) -> _Match:
    if not (match := _match(nest)).is_load:
        refuse("its first nest copies out of shared memory")
    return match


def _match(nest: nv.ForOp, only: ParallelType | None = None) -> _Match:
    loops = [nest]
    while isinstance(inner := _only_effectful_op(loops[-1]), nv.ForOp):
        loops.append(inner)
    check_loops(loops, only)
    load, store, guard = _accesses(loops[-1])
    is_load = memory_of(load.memref) is nv.Memory.GLOBAL
    outside, inside = (load, store) if is_load else (store, load)
    analysis = IndexAnalysis()
    in_tile = tile_indices(inside, loops, analysis)
    indices = [analysis.of(index) for index in outside.subscripts]
    offsets = [Polynomial()] * (len(indices) - len(in_tile)) + in_tile
    origin = [index - offset for index, offset in zip(indices, offsets, strict=False)]
    which = [analysis.of(index) for index in inside.subscripts[: -len(in_tile)]]
    is_fixed = all(analysis.is_invariant(each, nest) for each in (*origin, *which))
    if not is_fixed or len(in_tile) > len(indices) or nest.is_ancestor(inside.accessed.owner):
        refuse(
            f"the last indices of {describe(outside.accessed)} must be those of the tile, in the "
            "same order, each plus something that the nest does not change"
        )
    for conjunct in analysis.conjuncts(guard.condition) if guard else ():
        if not (conjunct.margin and _is_bounds_check(conjunct.margin, outside, analysis)):
            name = describe(outside.accessed)
            refuse(
                f"its nv.if may only compare the indices of {name} with 0 and with its own sizes"
            )
    sides = [(outside.accessed, origin), (inside.accessed, which)]
    return _Match(loops, sides if is_load else sides[::-1], analysis, is_load, guard is not None)


def _accesses(loop: nv.ForOp) -> tuple[nv.LoadOp, nv.StoreOp, nv.IfOp | None]:
    ops = [op for op in ops_within(loop) if not (is_speculatable(op) or is_terminator(op))]
    guard = next((op for op in ops if isinstance(op, nv.IfOp)), None)
    match [op for op in ops if op is not guard]:
        case [nv.LoadOp() as load, nv.StoreOp() as store]:
            filler = None
        case [nv.LoadOp() as load, nv.StoreOp() as store, nv.StoreOp() as filler] if (
            guard and fills_for(store, filler, guard)
        ):
            pass
        case _:
            refuse("its innermost loop must do one load and one store, and nothing else")
    spaces = {memory_of(load.memref), memory_of(store.memref)}
    is_plain = not (load.lanes or load.is_volatile or store.is_volatile)
    if spaces != {nv.Memory.GLOBAL, nv.Memory.SHARED} or not is_plain:
        refuse("it must move plain scalars between global and shared memory")
    moved: SSAValue = load.result
    if guard and memory_of(load.memref) is nv.Memory.GLOBAL and not filler:
        fills = list(yielded(guard.then_region)) == [moved]
        if not (fills and is_zero(yielded(guard.else_region)[0]) and load.parent_op() is guard):
            refuse("its nv.if must give the loaded value, and else zero")
        moved = guard.results[0]
    elif guard and store.parent_region() is not guard.then_region:
        refuse("its nv.if must hold the store")
    if store.value is not moved:
        refuse("it must store just what it loads")
    return load, store, guard


def _is_bounds_check(margin: Polynomial, access: TransferOp, analysis: IndexAnalysis) -> bool:
    dims = [use.operation for use in access.accessed.uses if isinstance(use.operation, nv.DimOp)]
    for n, (index, size) in enumerate(zip(access.subscripts, sizes_of(access.memref), strict=True)):
        limit = margin + analysis.of(index) + 1
        sizes = [analysis.of(dim.result) for dim in dims if dim.dimension.data == n]
        if margin == analysis.of(index) or limit in sizes or (size and limit.constant == size):
            return True
    return False

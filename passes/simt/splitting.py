"""Splits a kernel into launches that run in order."""

from collections.abc import Iterator
from functools import cache
from itertools import count

from xdsl.context import Context
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp, StringAttr
from xdsl.ir import Block, Operation, SSAValue

from ... import dialect as nv
from ...analysis.aliasing import (
    escaping_buffers,
    is_internal_workspace,
    is_noalias,
    may_hide_address,
    memory_at,
)
from ...analysis.axes import Axes, AxisUses
from ...analysis.grid_dependences import GridDependences
from ...analysis.indices.formulas import extent_formula
from ...analysis.private_memory import PrivateMemory
from ...analysis.uniformity import Uniformity
from ...dialect import OpError, ParallelTypeBitmapAttr, marks
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.errors import describe
from ...dialect.ops.effects import is_pure
from ...dialect.ops.tiles.reductions import TileCombinerOp
from ...dialect.positions import location_of
from ...dialect.traversal import block_of, ops_within
from ...dialect.types.axes import TIDS
from ...dialect.types.elements import is_tile
from ..base import DeviceFunctions, DevicePass
from ..preconditions import AXES, MMA, SPLIT, TILE_COPIES, require
from ..rewriting import add_workspace, guard, keep_apart
from .private_memory import CheckPrivateMemoryPass

MOST_LAUNCHES = 64


class SplitKernelsPass(DevicePass):
    """Splits kernels at `nv.segmenter_set`, and where one block needs another's work."""

    name = "nv-split-kernels"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        # The check leaves no mark, and cannot be made after the split.
        CheckPrivateMemoryPass(self.index_bits, self.arch, self.fold).apply(ctx, op)
        super().apply(ctx, op)

    def run(self, device: DeviceFunctions) -> None:
        names, functions = device.names, list[Operation]()
        for function in device.all:
            functions.append(function)
            if isinstance(function, nv.KernelOp) and function not in device.finished:
                require(function, self.name, AXES, TILE_COPIES, MMA)
                functions += _split(function, names)
        device.all = functions


def _split(kernel: nv.KernelOp, taken_names: set[str]) -> list[nv.KernelOp]:
    """Gives the launches after the first, which is the kernel itself."""
    is_managed = SPLIT.is_pending(kernel)
    done: list[nv.KernelOp] = []
    pending, numbers = [kernel], count()
    while pending:
        part = pending.pop()
        cut = next((op for op in part.body.block.ops if isinstance(op, nv.SegmenterSetOp)), None)
        if cut is None and is_managed:
            dependences = GridDependences(part)
            if (cut := dependences.first_split()) is None:
                keep_apart(part, dependences.must_not_overlap)
                _state_axes(part)
                if dependences.most_threads:
                    _limit_threads(part, dependences.most_threads)
        if cut is None:
            done.append(part)
        elif len(done) + len(pending) + 2 > MOST_LAUNCHES:
            raise OpError(cut, f"would split the kernel into more than {MOST_LAUNCHES} launches")
        else:
            pending += [_cut_off(part, cut, numbers), part]
    stem = kernel.sym_name.data
    names = (name for n in count(2) if (name := f"{stem}_part{n}") not in taken_names)
    for part, name in zip(done[1:], names, strict=False):
        part.sym_name = StringAttr(name)
        taken_names.add(name)
    if len(done) > 1:
        kernel.next_kernels = ArrayAttr(part.sym_name for part in done[1:])
    return done[1:]


def _state_axes(launch: nv.KernelOp) -> None:
    axes = Axes.of_launch(launch)
    launch.bound_axes, launch.explicit_axes, launch.idle_axes = map(
        ParallelTypeBitmapAttr, (axes.bound, axes.explicit, axes.idle)
    )
    launch.stream_axis = ParallelTypeBitmapAttr(axes.stream) if axes.stream else None


def _limit_threads(launch: nv.KernelOp, most: int) -> None:
    """Has it refused if an axis that is indexed by hand has more."""
    equal = [*marks.texts_in(launch.equal_formulas)]
    for extent in map(extent_formula, Axes.stated_on(launch).explicit & TIDS):
        equal += f"min({extent}, {most})", extent
    launch.equal_formulas = ArrayAttr(map(StringAttr, equal))


def _axes_of(kernel: nv.KernelOp) -> Axes:
    if kernel.explicit_axes is not None:
        return Axes.of_launch(kernel)
    uses = AxisUses(kernel)
    return Axes(explicit=Axes().bitmap([*uses.ids, *[nv.ParallelType.TIDx] * uses.has_warp_ops]))


def _cut_off(first: nv.KernelOp, cut: Operation, numbers: Iterator[int]) -> nv.KernelOp:
    axes = _axes_of(first)
    uniformity = Uniformity(first, axes)
    second = first.clone_without_regions()
    second.body.add_block(block := Block(arg_types=first.body.block.arg_types))
    known: dict[SSAValue, SSAValue] = dict(zip(first.args, second.args, strict=True))
    for old, new in known.items():
        new.name_hint = old.name_hint
    while (last := first.body.block.last_op) is not None:
        OpBuilder(block, block.first_op, last).move(last)
        if last is cut:
            break
    users = list(ops_within(second))
    remade, saved = _needed_from(first, users, axes)
    start = OpBuilder(block, cut, cut)
    for value in saved:
        if is_tile(value.type):
            assert isinstance(value.owner, Operation)
            raise OpError(
                value.owner,
                "gives a tile that is needed after a split into two launches, which only "
                f"arguments outlive. The second begins at the {cut.name}{_line_of(cut)}; load the "
                "tile again after that, or store it in an argument",
            )
        if uniformity.of(value) & axes.explicit:
            raise OpError(
                cut,
                f"begins a new launch, which {describe(value)} does not reach, since it differs "
                "between threads; store it in a buffer",
            )
        name = f"saved{next(numbers)}"
        _save(value, add_workspace(first, value.type, name, "1"), axes)
        buffer = add_workspace(second, value.type, name, "1")
        known[value] = start.value(nv.LoadOp(buffer, [start.constant(0)]), value.name_hint)
    start.copy(remade, known)
    for op in users:
        op.operands = [known.get(operand, operand) for operand in op.operands]
    if isinstance(cut, nv.SegmenterSetOp):
        block.erase_op(cut)
    if pointers := [value for value in saved if may_hide_address(value)]:
        _pass_pointers(first, second, pointers[0])
    memory = cache(lambda: PrivateMemory(second, _axes_of(second)))
    for op in reversed(remade):
        if not any(result.first_use for result in op.results):
            block_of(op).erase_op(op)
        elif isinstance(op, nv.AllocOp) and (reader := memory().exposed_read(known[op.result])):
            raise OpError(
                reader,
                f"needs {describe(op.result)} from before a split into two launches, which only "
                "arguments outlive. A kernel is split at nv.segmenter_set, and between loops over "
                "blocks whose buffers may overlap, which nv.restrict rules out. If the buffer is "
                "only reused here, allocate another",
            )
    return second


def _line_of(op: Operation) -> str:
    location = location_of(op)
    return f" on line {location.line.data}" if location else ""


def _pass_pointers(first: nv.KernelOp, second: nv.KernelOp, pointer: SSAValue) -> None:
    """In the second launch, nothing shows which buffer a saved pointer leads to."""
    for buffer in escaping_buffers(first):
        if memory_at(buffer) is not nv.Memory.GLOBAL:
            assert isinstance(pointer.owner, Operation)
            raise OpError(
                pointer.owner,
                f"may point into {describe(buffer)}, and is used after a split into two launches, "
                "which only arguments outlive",
            )
    kept = (
        {name: mark for name, mark in second.marks_of(new).items() if name != marks.RESTRICT}
        if not is_noalias(old)
        else second.marks_of(new)
        for old, new in zip(first.args, second.args, strict=True)
    )
    second.arg_attrs = ArrayAttr([*map(DictionaryAttr, kept)])


def _needed_from(
    first: nv.KernelOp, users: list[Operation], axes: Axes
) -> tuple[list[Operation], list[SSAValue]]:
    """The ops that a later launch runs again, and the values that it cannot make that way."""
    wanted = {operand for op in users for operand in op.operands}
    remade: list[Operation] = []
    saved: list[SSAValue] = []
    used_here: set[SSAValue] = set()
    for op in reversed(first.body.block.ops):
        results = [result for result in op.results if result in wanted]
        is_reload = isinstance(op, nv.LoadOp) and is_internal_workspace(op.buffer)
        can_repeat = (is_pure(type(op)) and not op.regions) or isinstance(op, TileCombinerOp)
        if not can_repeat or not used_here.isdisjoint(op.results):
            used_here.update(v for each in (op, *ops_within(op)) for v in each.operands)
            # Each launch has its own shape, but one value must not mean two things.
            if isinstance(op, nv.ExtentOp) and axes.bitmap([op.axis.data]) & axes.managed:
                can_repeat = False
        if results and (can_repeat or is_reload or isinstance(op, nv.AllocOp)):
            remade.append(op)
            wanted.update(v for each in (op, *ops_within(op)) for v in each.operands)
        else:
            saved += reversed(results)
    return remade[::-1], saved[::-1]


def _save(value: SSAValue, buffer: SSAValue, axes: Axes) -> None:
    assert isinstance(value.owner, Operation)
    builder = OpBuilder.after(value.owner)
    store = builder.insert(nv.StoreOp(value, buffer, [builder.constant(0)]))
    if along := axes.explicit - axes.bound:
        guard(
            [store], OpBuilder.before(store).is_first_along(axes.types(along)), nv.Predicate.Inline
        )

"""Splits a kernel into launches that run in order."""

from collections.abc import Iterator
from itertools import count

from xdsl.dialects.builtin import ArrayAttr, StringAttr
from xdsl.ir import Block, Operation, SSAValue

from ... import dialect as nv
from ...analysis.axes import Axes
from ...analysis.effects import is_protocol
from ...analysis.uniformity import Variation
from ...dialect import OpError, marks
from ...dialect.errors import describe
from ...lowering.usage import is_pure
from ..device_code import ops_within
from .building import Build, add_workspace, block_of, guard, loops_in
from .private_memory import check_own_memory
from .segments import Cuts

MOST_LAUNCHES = 64


def spreads(function: Operation) -> bool:
    is_marked_so = marks.ONCE in function.attributes
    return is_marked_so or any(loop.binding.spreads for loop in loops_in(function))


def split(kernel: nv.KernelOp, taken_names: set[str]) -> list[nv.KernelOp]:
    """The kernel itself is the first; the others are in no module yet."""
    is_managed = spreads(kernel)
    if is_managed:
        check_own_memory(kernel, Axes.found_in(kernel))
    done: list[nv.KernelOp] = []
    pending, numbers = [kernel], count()
    while pending:
        part = pending.pop()
        cut = next((op for op in part.body.block.ops if isinstance(op, nv.SegmenterSetOp)), None)
        if cut := cut or (Cuts(part).first() if is_managed else None):
            if len(done) + len(pending) + 2 > MOST_LAUNCHES:
                raise OpError(
                    cut, f"would split the kernel into more than {MOST_LAUNCHES} launches"
                )
            pending += [_cut_off(part, cut, numbers), part]
        else:
            done.append(part)
    stem = kernel.sym_name.data
    names = (name for n in count(2) if (name := f"{stem}_part{n}") not in taken_names)
    for part, name in zip(done[1:], names, strict=False):
        part.sym_name = StringAttr(name)
        taken_names.add(name)
    if len(done) > 1:
        kernel.attributes[marks.THEN] = ArrayAttr(part.sym_name for part in done[1:])
    for part in done:
        axes = Axes.found_in(part)
        if is_managed or axes.stream:
            axes.record_on(part)
    return done


def _cut_off(first: nv.KernelOp, cut: Operation, numbers: Iterator[int]) -> nv.KernelOp:
    axes = Axes.found_in(first)
    variation = Variation(first, axes)
    second = first.clone_without_regions()
    second.body.add_block(block := Block(arg_types=first.body.block.arg_types))
    known: dict[SSAValue, SSAValue] = dict(zip(first.args, second.args, strict=True))
    for old, new in known.items():
        new.name_hint = old.name_hint
    while (last := first.body.block.last_op) is not None:
        Build(block, block.first_op, last).move(last)
        if last is cut:
            break
    users = list(ops_within(second))
    remade, saved = _needed_from(first, users)
    start = Build(block, cut, cut)
    for value in saved:
        if variation.of(value) & axes.by_hand:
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
    for op in reversed(remade):
        if not any(result.first_use for result in op.results):
            block_of(op).erase_op(op)
        elif isinstance(op, nv.AllocOp):
            user = next(each for each in users if known[op.result] in each.operands)
            if not isinstance(user, nv.StoreOp):
                raise OpError(
                    user,
                    f"needs {describe(op.result)} from before a split into two launches, which "
                    "only arguments outlive. A kernel is split at nv.segmenter_set, and between "
                    "loops over blocks whose buffers may overlap, which nv.restrict rules out",
                )
    return second


def _needed_from(
    first: nv.KernelOp, users: list[Operation]
) -> tuple[list[Operation], list[SSAValue]]:
    """The ops that a later launch runs again, and the values that it cannot make that way."""
    wanted = {operand for op in users for operand in op.operands}
    remade: list[Operation] = []
    saved: list[SSAValue] = []
    for op in reversed(first.body.block.ops):
        results = [result for result in op.results if result in wanted]
        is_reload = isinstance(op, nv.LoadOp) and is_protocol(op.buffer)
        if results and (
            (is_pure(type(op)) and not op.regions) or is_reload or isinstance(op, nv.AllocOp)
        ):
            remade.append(op)
            wanted.update(op.operands)
        else:
            saved += reversed(results)
    return remade[::-1], saved[::-1]


def _save(value: SSAValue, buffer: SSAValue, axes: Axes) -> None:
    assert isinstance(value.owner, Operation)
    build = Build.after(value.owner)
    store = build.add(nv.StoreOp(value, buffer, [build.constant(0)]))
    if along := axes.by_hand - axes.bound:
        guard([store], Build.before(store).is_first_along(axes.types(along)), nv.Predicate.Inline)

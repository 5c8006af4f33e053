"""CUDA for thread ids, barriers and warp ops."""

from collections.abc import Callable, Iterable

from xdsl.ir import Operation, SSAValue

from ..dialect import (
    BarrierAnyOp,
    BarrierOp,
    BlockReduceOp,
    ElectSyncOp,
    ExtentOp,
    IdOp,
    Kind,
    ParallelType,
    ShuffleOp,
    VoteOp,
    WarpBarrierOp,
    dtype_of,
)
from ..dialect.numerics.dtypes import INDEX
from ..dialect.ops.control.combining import are_neighbours
from ..dialect.ops.control.structured import yielded
from ..dialect.ops.sync.mbarrier import MBarrierOp
from ..dialect.types.attributes import THREAD_AXES
from .emitter import Emitter, lowers
from .expr import Expr, atom, c_cast, const_qualified

_EXTENTS = {"BID": "gridDim", "TID": "blockDim"}


def _thread_axis(op: IdOp | ExtentOp) -> ParallelType:
    if op.axis.data not in THREAD_AXES:
        op.fail(f"{op.axis.data} comes from the launcher; run nv-pass-launch-ids first")
    return op.axis.data


@lowers(IdOp)
def thread_id(op: IdOp, out: Emitter) -> Expr:
    return _built_in(op, _thread_axis(op).spelling, out)


@lowers(ExtentOp)
def extent(op: ExtentOp, out: Emitter) -> Expr:
    axis = _thread_axis(op)
    return _built_in(op, f"{_EXTENTS[axis[:3]]}.{axis[3]}", out)


def _built_in(op: IdOp | ExtentOp, name: str, out: Emitter) -> Expr:
    narrow = c_cast("int", atom(name)) if out.narrow.has(op.results[0]) else None
    return c_cast(INDEX.cuda, atom(name))._replace(bare=narrow)


def convergent_call(
    op: Operation, out: Emitter, function: str, arguments: Iterable[Expr | str]
) -> Expr:
    """A call in which threads may wait for each other, or that the CPU must know the line of."""
    out.line(*out.probes.statements("at", op))
    return out.call(function, arguments)


@lowers(BarrierOp)
def barrier(op: BarrierOp, out: Emitter) -> Expr:
    return convergent_call(op, out, "__syncthreads", ())


@lowers(BarrierAnyOp)
def barrier_any(op: BarrierAnyOp, out: Emitter) -> Expr:
    expr = convergent_call(op, out, "__syncthreads_or", [out.value(op.predicate)])
    return c_cast("bool", expr) if out.usage.is_used(op.result) else expr


@lowers(BlockReduceOp)
def block_reduce(op: BlockReduceOp, out: Emitter) -> None:
    axes, block, (result,) = op.axes.data, op.body.block, op.results
    flags = ", ".join(str(axis in axes).lower() for axis in THREAD_AXES[3:])
    function = (
        f"reduceNeighbours<{len(axes)}>" if are_neighbours(axes) else f"reduceAcross<{flags}>"
    )
    out.request(function)
    value, partials, type = (
        out.named(op.value),
        out.buffers[op.partials].pointer,
        out.type(result.type),
    )
    out.line(*out.probes.statements("at", op))
    target = (
        f"{const_qualified(type)} {out.name_of(result)} = " if out.usage.is_used(result) else ""
    )
    mark = out.names.enter_scope()
    a, b = (out.bind(argument, atom(out.name_of(argument))) for argument in block.args)
    with out.scope(
        f"{target}{function}({value}, {partials}, [&]({type} {a}, {type} {b}) {{", "});"
    ):
        out.block(block, stop=block.last_op)
        out.line(f"return {out.value(yielded(op.body)[0]).text};")
    out.names.leave_scope(mark)
    out.bind(result, atom(out.name_of(result)))


def _mask(mask: SSAValue | None, read: Callable[[SSAValue], Expr]) -> Expr:
    return atom("0xffffffffU") if mask is None else read(mask)


@lowers(WarpBarrierOp)
def warp_barrier(op: WarpBarrierOp, out: Emitter) -> Expr:
    return convergent_call(op, out, "__syncwarp", [_mask(op.mask, out.value)])


@lowers(ElectSyncOp)
def elect_sync(op: ElectSyncOp, out: Emitter) -> Expr:
    return convergent_call(op, out, "Hopper::electSync", [_mask(op.mask, out.value)])


@lowers(VoteOp)
def vote(op: VoteOp, out: Emitter) -> Expr:
    expr = convergent_call(
        op, out, f"__{op.mode.data}_sync", [_mask(op.mask, out.value), out.value(op.predicate)]
    )
    is_cast = op.mode.data != "ballot" and out.usage.is_used(op.result)
    return c_cast("bool", expr) if is_cast else expr


@lowers(ShuffleOp)
def shuffle(op: ShuffleOp, out: Emitter) -> Expr:
    function = "__shfl_sync" if op.mode.data == "idx" else f"__shfl_{op.mode.data}_sync"
    width = [str(op.width.data)] if op.width else []
    dtype = dtype_of(op.value.type)
    if dtype and dtype.kind in Kind.INTEGER | Kind.WIDE and dtype.width() >= 32:
        mask, lane = _mask(op.mask, out.value), out.value(op.lane).plain
        return convergent_call(op, out, function, [mask, out.value(op.value), lane, *width])
    # These are read again for each word, by when another lane may have written to memory.
    mask, lane = _mask(op.mask, out.named), out.named(op.lane).plain
    word = out.names.fresh("word")
    each = f"[&](uint32_t {word}) {{ return {out.call(function, [mask, word, lane, *width])}; }}"
    return convergent_call(op, out, "shuffleWords", [out.value(op.value), each])


@lowers(MBarrierOp)
def mbarrier(op: MBarrierOp, out: Emitter) -> Expr:
    return convergent_call(op, out, op.CUDA, map(out.value, op.operands))

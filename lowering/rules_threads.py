"""CUDA for thread ids, barriers and warp ops."""

from collections.abc import Callable, Iterable

from xdsl.ir import Operation, SSAValue

from ..dialect import (
    BarrierOp,
    ElectSyncOp,
    ExtentOp,
    IdOp,
    Kind,
    ShuffleOp,
    VoteOp,
    WarpBarrierOp,
    dtype_of,
)
from ..dialect.dtypes import INDEX
from ..dialect.mbarrier import MBarrierOp
from .emitter import Emitter, lowers
from .expr import Expr, atom, c_cast

_IDS = {"BID": "blockIdx", "TID": "threadIdx"}
_EXTENTS = {"BID": "gridDim", "TID": "blockDim"}


@lowers(IdOp)
def thread_id(op: IdOp, out: Emitter) -> Expr:
    axis = op.axis.data
    return c_cast(INDEX.cuda, atom(f"{_IDS[axis[:3]]}.{axis[3]}"))


@lowers(ExtentOp)
def extent(op: ExtentOp, out: Emitter) -> Expr:
    axis = op.axis.data
    return c_cast(INDEX.cuda, atom(f"{_EXTENTS[axis[:3]]}.{axis[3]}"))


def _meeting(op: Operation, out: Emitter, function: str, arguments: Iterable[Expr | str]) -> Expr:
    """A call in which threads may wait for each other."""
    out.line(*out.probes.statements("at", op))
    return out.call(function, arguments)


@lowers(BarrierOp)
def barrier(op: BarrierOp, out: Emitter) -> Expr:
    return _meeting(op, out, "__syncthreads", ())


def _mask(mask: SSAValue | None, read: Callable[[SSAValue], Expr]) -> Expr:
    return atom("0xffffffffU") if mask is None else read(mask)


@lowers(WarpBarrierOp)
def warp_barrier(op: WarpBarrierOp, out: Emitter) -> Expr:
    return _meeting(op, out, "__syncwarp", [_mask(op.mask, out.value)])


@lowers(ElectSyncOp)
def elect_sync(op: ElectSyncOp, out: Emitter) -> Expr:
    return _meeting(op, out, "Hopper::electSync", [_mask(op.mask, out.value)])


@lowers(VoteOp)
def vote(op: VoteOp, out: Emitter) -> Expr:
    expr = _meeting(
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
        return _meeting(op, out, function, [mask, out.value(op.value), lane, *width])
    # These are read again for each word, by when another lane may have written to memory.
    mask, lane = _mask(op.mask, out.named), out.named(op.lane).plain
    word = out.names.fresh("word")
    each = f"[&](uint32_t {word}) {{ return {out.call(function, [mask, word, lane, *width])}; }}"
    return _meeting(op, out, "shuffleWords", [out.value(op.value), each])


@lowers(MBarrierOp)
def mbarrier(op: MBarrierOp, out: Emitter) -> Expr:
    return _meeting(op, out, op.CUDA, map(out.value, op.operands))

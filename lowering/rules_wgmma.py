"""CUDA for wgmma, and for what else a warp-specialised kernel needs."""

import re
from collections.abc import Sequence
from functools import cache, reduce
from math import prod
from pathlib import Path
from weakref import WeakKeyDictionary

from xdsl.ir import Block, Operation, SSAValue

from .. import dialect as nv
from ..analysis.wgmma_registers import WgmmaRegisters
from ..dialect.errors import describe
from ..dialect.numerics.dtypes import F32, lane_dtype
from ..dialect.ops.constant import constant_integer
from ..dialect.ops.sync.warpgroups import WARPGROUP_SIZE, register_share
from ..dialect.ops.wgmma import K_BYTES, Matrix
from ..dialect.traversal import ancestors, ops_within
from ..dialect.types.swizzle import CHUNK, swizzle_of
from .emitter import Emitter, lowers
from .expr import Expr, address_of, atom, c_cast, infix
from .helpers import qualified
from .literals import string_literal
from .rules_threads import convergent_call

_WORD_BYTES = 4
_analyses = WeakKeyDictionary[Emitter, WgmmaRegisters]()


def _kernel_of(op: nv.NvOp) -> nv.KernelOp:
    for outer in ancestors(op):
        if isinstance(outer, nv.KernelOp):
            return outer
    op.fail("must be in the kernel itself, whose registers it acts on; move it out of the function")


def _continued(items: Sequence[str], per_line: int, quote: str = "") -> str:
    """As lines of a macro."""
    lines = (", ".join(items[n : n + per_line]) for n in range(0, len(items), per_line))
    return quote + f",{quote} \\\n      {quote}".join(lines) + quote


@cache
def _helper(words: int, is_float: bool) -> tuple[str, str]:
    """The name and the definition of the function for an accumulator of this many registers."""
    constraint = "f" if is_float else "r"
    fields = {
        "name": f"wgmmaTo{words}{'Floats' if is_float else 'Words'}",
        "type": "float" if is_float else "uint32_t",
        "list": _continued([f"%{n}" for n in range(words)], 14, '"'),
        "operands": _continued([f'"+{constraint}"(d[{n}])' for n in range(words)], 6),
    }
    text = (Path(__file__).parent / "cuda" / "wgmma.cuh").read_text()
    pattern = text[text.index("namespace") :].rstrip()
    filled = re.sub(
        r"\$(\d+|[a-z]+)", lambda key: fields.get(key[1]) or f"%{words + int(key[1])}", pattern
    )
    return fields["name"], filled


def _function_for(accumulator: Matrix, out: Emitter) -> str:
    if out.probes.is_cpu:
        return "wgmmaOnCpu"
    words = accumulator.extent * accumulator.element_bytes // _WORD_BYTES
    name, text = _helper(words, accumulator.memref.element_type == F32.type)
    out.request("tensorCore::Flag")
    text = text if out.options.helpers else qualified(text)
    if text not in out.module.types.definitions:
        out.module.types.definitions.append(text)
    return name


def _is_decided_at_run_time(index: SSAValue) -> bool:
    """Whether it comes from an argument, an id, or the counter of a loop that stays rolled."""
    seen = {index}
    for value in (pending := [index]):
        owner = value.owner
        if isinstance(owner, Block):
            loop = owner.parent_op()
            if isinstance(loop, nv.KernelOp):
                return True
            is_rolled = isinstance(loop, nv.ForOp) and (loop.unroll_count or 1) == 1
            sources = loop.operands[:3] if loop and is_rolled else ()
        elif isinstance(owner, nv.IdOp):
            return True
        else:
            sources = owner.operands
        pending += (source for source in sources if source not in seen)
        seen.update(sources)
    return False


def _indices(op: Operation, matrix: Matrix, out: Emitter) -> list[Expr]:
    indices, name = [*map(out.named, matrix.indices)], string_literal(describe(matrix.buffer))
    along = zip(indices, out.buffers[matrix.buffer].sizes, matrix.spans, strict=True)
    for dimension, (index, size, span) in enumerate(along):
        out.line(*out.probes.statements("wgmmaIndex", op, name, dimension, index, size, *span))
    return indices


def _operand(op: nv.WgmmaOp, matrix: Matrix, out: Emitter) -> Expr:
    """A descriptor is a sum with a term for each index, so that constants fold into one."""
    held, indices = out.buffers[matrix.buffer], _indices(op, matrix, out)
    if not matrix.is_shared:
        if any(map(_is_decided_at_run_time, matrix.indices)):
            op.fail(
                f"needs {matrix.role} in registers, which have no run-time indices; index "
                f"{describe(matrix.buffer)} by constants and the counters of Unroll loops"
            )
        return address_of(held.element(indices))
    shape, size = matrix.memref.get_shape(), matrix.element_bytes
    terms: list[Expr] = []
    constant = 0
    for dimension, (value, index) in enumerate(zip(matrix.indices, indices, strict=True)):
        stride = prod(shape[dimension + 1 :]) * size
        if (number := constant_integer(value)) is not None:
            constant += number * stride // CHUNK
        else:
            scale = ("*", stride // CHUNK) if stride >= CHUNK else ("/", CHUNK // stride)
            terms.append(infix(c_cast("uint32_t", index), scale[0], atom(str(scale[1]))))
    terms += [atom(str(constant % 2**32))] if constant or not terms else []
    has_tiles = matrix.is_transposed and matrix.extent > shape[-1]
    tile = f", {prod(shape[-2:]) * size}" if has_tiles else ""
    chunks = reduce(lambda total, term: infix(total, "+", term), terms)
    function = f"tensorCore::describe<{swizzle_of(matrix.memref)}{tile}>"
    return out.call(function, [held.pointer, chunks])


@lowers(nv.WgmmaOp)
def wgmma(op: nv.WgmmaOp, out: Emitter) -> Expr:
    if (threads := _kernel_of(op).thread_limit or WARPGROUP_SIZE) < WARPGROUP_SIZE:
        op.fail(f"needs a warpgroup of {WARPGROUP_SIZE} threads, but the block has only {threads}")
    family, (a, b, accumulator) = op.family, op.matrices
    of_a, of_b, summed = (lane_dtype(matrix.memref.element_type) for matrix in op.matrices)
    types = family.accumulators[summed], family.operands[of_a.name], family.operands[of_b.name]
    form = [str(op.n.data), str(K_BYTES // b.element_bytes), *(f"tensorCore::{t}" for t in types)]
    if a.is_transposed or b.is_transposed:
        form += [str(matrix.is_transposed).lower() for matrix in (a, b)]
    arguments = [_operand(op, matrix, out) for matrix in (accumulator, a, b)]
    arguments += [out.value(op.accumulate)] if op.accumulate else []
    name = _function_for(accumulator, out)
    return convergent_call(op, out, f"tensorCore::{name}<{', '.join(form)}>", arguments)


def _pin(op: nv.WgmmaFenceOp | nv.WgmmaWaitOp, out: Emitter) -> None:
    kernel = _kernel_of(op)
    if out.probes.is_cpu:
        return
    if out not in _analyses:
        _analyses[out] = WgmmaRegisters(kernel)
    for alloc in _analyses[out].tied_to(op):
        function = f"tensorCore::pin<{alloc.layout().size // _WORD_BYTES}>"
        out.line(f"{out.call(function, [out.buffers[alloc.result].pointer])};")


@lowers(nv.WgmmaFenceOp)
def wgmma_fence(op: nv.WgmmaFenceOp, out: Emitter) -> Expr:
    _pin(op, out)
    return out.call("tensorCore::fenceWgmma", ())


@lowers(nv.WgmmaCommitOp)
def wgmma_commit(op: nv.WgmmaCommitOp, out: Emitter) -> Expr:
    return convergent_call(op, out, "tensorCore::commitWgmma", ())


@lowers(nv.WgmmaWaitOp)
def wgmma_wait(op: nv.WgmmaWaitOp, out: Emitter) -> None:
    wait = convergent_call(op, out, f"tensorCore::waitWgmma<{op.pending.data}>", ())
    out.line(f"{wait};")
    _pin(op, out)


@lowers(nv.NamedBarrierOp)
def named_barrier(op: nv.NamedBarrierOp, out: Emitter) -> Expr:
    form = f"{op.number.data}, {op.threads.data}, {'false' if op.arrive_only else 'true'}"
    return convergent_call(op, out, f"tensorCore::namedBarrier<{form}>", ())


def _registers_at_launch(op: nv.SetMaxRegistersOp) -> int:
    """As ptxas settles them. A count that could never be granted is refused."""
    kernel = _kernel_of(op)
    threads = kernel.thread_limit
    if threads is None or threads % WARPGROUP_SIZE:
        op.fail(
            "takes effect only where the registers at the start are known; give the kernel a "
            f"block_size that is a multiple of {WARPGROUP_SIZE}"
        )
    changes = [each for each in ops_within(kernel) if isinstance(each, nv.SetMaxRegistersOp)]
    increases = [each.count.data for each in changes if each.increase]
    share = register_share(threads, kernel.min_blocks.data if kernel.min_blocks else 1)
    start = min(share, max(increases, default=share))
    least = min(start, *(each.count.data for each in changes))
    pool = start * threads - least * (threads - WARPGROUP_SIZE)
    most = pool // WARPGROUP_SIZE if op.increase else max(increases, default=start)
    if op.count.data > most:
        op.fail(
            f"cannot {'increase' if op.increase else 'decrease'} to {op.count.data}: the "
            f"{threads} threads start with {start} registers each, and can have at most {most}"
        )
    return start


@lowers(nv.SetMaxRegistersOp)
def set_max_registers(op: nv.SetMaxRegistersOp, out: Emitter) -> Expr:
    form = f"{op.count.data}, {'true' if op.increase else 'false'}, {_registers_at_launch(op)}"
    return convergent_call(op, out, f"tensorCore::setMaxRegisters<{form}>", ())

"""Prints a kernel or a device function."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import cast

from xdsl.dialects.builtin import FunctionType, MemRefType
from xdsl.ir import Operation, SSAValue

from ..dialect import AllocOp, Arch, KernelOp, Memory, OpError
from ..dialect.arch import LOCAL_MEMORY_LIMIT
from ..dialect.numerics.dtypes import INDEX
from ..dialect.ops.base import axes_in
from ..dialect.ops.kernel.shared_memory import SharedPlan, plan_module
from ..dialect.traversal import arguments_of, symbol_name
from ..dialect.types.layout import given_strides, is_memref, memory_of, sizes_of, span_of
from ..dialect.types.tensor_maps import TENSOR_MAP
from .buffers import BufferVariables, swizzle_function
from .context import ModuleContext
from .emitter import Emitter, wrap_line
from .expr import Expr, atom, const_qualified
from .helpers import Request, names_in, qualified
from .literals import index_literal
from .narrow import Narrowing, as_index, as_int
from .rules_control import results_struct
from .type_names import UnusableType
from .usage import Usage

_HOPPER = Arch.named("sm_90a")
_IF_HOPPER = "#if !defined(__CUDA_ARCH__) || defined(__CUDA_ARCH_FEAT_SM90_ALL)"


@dataclass(frozen=True)
class EmittedFunction:
    directive: str
    """The `#line` that goes before it, if any."""
    signature: str
    parameters: list[str]
    body: str
    requests: set[Request]
    callees: set[str]
    lowest_arch: Arch
    """For its own ops; its helpers and callees may need more."""
    shared: SharedPlan
    allocs: dict[AllocOp, str]
    """The name of each buffer that it allocates, in order."""


def emit_functions(module: ModuleContext) -> dict[str, EmittedFunction]:
    # CUDA's compilers know only the line of a whole statement, so each read then needs its own.
    usages = {
        name: Usage(function.regions[0].block, inlines_reads=not module.probes.has_lines)
        for name, function in module.functions.items()
    }
    allocs = {name: usage.allocs for name, usage in usages.items()}
    plans = plan_module(allocs, module.options.index_bits, module.arch)
    return {
        name: _emit_function(function, module, usages[name], plans[name])
        for name, function in module.functions.items()
    }


def _emit_function(
    function: Operation, module: ModuleContext, usage: Usage, shared: SharedPlan
) -> EmittedFunction:
    probes = module.probes
    _check_registers(usage.allocs, module)
    try:
        out, head, parameters = _print(function, module, usage, shared, ())
        # Only now is it known which functions and types the body names; no variable may hide one.
        mentioned = {name for name, _ in out.requests}
        hidden = {n for n in out.names.handed_out if n in mentioned or n in module.types.mentioned}
        if hidden:
            avoided = mentioned | module.types.mentioned
            out, head, parameters = _print(function, module, usage, shared, avoided)
    except UnusableType as error:
        raise OpError(function, str(error)) from None

    untold = names_in("\n".join((head, *parameters, *out.lines))) - {n for n, _ in out.requests}
    requests = out.requests | {(name, None) for name in untold}
    if not module.options.helpers:
        head, parameters = qualified(head), [*map(qualified, parameters)]
        out.lines = [*map(qualified, out.lines)]

    if out.lowest_arch == _HOPPER and not (probes.is_cpu or probes.has_lines):
        # Given -arch=sm_90a, nvcc also compiles for compute_90, which lacks these instructions.
        out.lines = [_IF_HOPPER, *out.lines, "#else", "  __trap();", "#endif"]
    name = module.function_names[symbol_name(function)]
    signature = f"{head} {name}({', '.join(parameters)})"
    if len(signature) > 98 and not probes.has_lines:
        signature = f"{head} {name}(" + ",".join(f"\n    {p}" for p in parameters) + ")"
    directive = probes.line_directive(function)
    if probes.has_lines:
        written = zip(out.origins, out.lines, strict=True)
        body = "".join(f"{probes.line_directive(op or function)}{line}\n" for op, line in written)
        body += directive
    else:
        body = "".join(f"{wrap_line(line)}\n" for line in out.lines)
    allocs = {op: out.name_of(op.result) for op in usage.allocs if op not in usage.dead}
    return EmittedFunction(
        directive,
        signature,
        parameters,
        body,
        requests,
        out.callees,
        out.lowest_arch,
        shared,
        allocs,
    )


def _print(
    function: Operation,
    module: ModuleContext,
    usage: Usage,
    shared: SharedPlan,
    avoided: Container[str],
) -> tuple[Emitter, str, list[str]]:
    narrow = Narrowing(function, module.ranges, module.options.index_bits)
    out = Emitter(module, usage, avoided, narrow)
    parameters: list[str] = []
    for argument in arguments_of(function):
        if is_memref(type := argument.type):
            is_restrict = isinstance(function, KernelOp) and function.is_restrict(argument)
            # `__restrict__` would let the compiler assume that no other thread writes it.
            is_restrict &= not (module.buffers.written[argument] and usage.may_meet_others)
            _check_span(function, type, module)
            parameters += _buffer_parameters(out, argument, type, is_restrict)
        elif isinstance(function, KernelOp) and module.types.is_underaligned(type):
            # A parameter cannot take `alignas`, and an array of one element is aligned to its size.
            name = out.name_of(argument)
            out.bind(argument, atom(f"{name}[0]"))
            parameters.append(f"Array<{out.type(type)}, 1, 1> {name}")
        else:
            name = out.bind(argument, atom(out.name_of(argument)))
            if out.narrow.has(argument):
                out.bind(argument, as_index(as_int(name)))
            # TMA needs its address, which would otherwise be that of a copy in local memory.
            qualifiers = "const __grid_constant__ " if type == TENSOR_MAP else ""
            parameters.append(f"{qualifiers}{out.type(type)} {name}")
    if not isinstance(function, KernelOp):
        out.line(*out.probes.guard("Call", function))
    if (
        idle := isinstance(function, KernelOp)
        and not function.own_shape
        and axes_in(function.idle_axes)
    ):
        out.line(
            f"if ({' | '.join(axis.spelling for axis in idle)}) return;  // No work lies there."
        )
    if not out.probes.is_cpu and any(op not in usage.dead for op in shared.offsets):
        # All extern shared arrays of one name must agree, so the name tells the alignment.
        array = out.names.fresh(f"shared_bytes_{shared.dynamic_alignment}")
        out.line(f"extern __shared__ __align__({shared.dynamic_alignment}) uint8_t {array}[];")
        out.dynamic_shared_array = array
    out.dynamic_offsets = shared.offsets
    out.block(function.regions[0].block)
    return out, _head(function, out), parameters


def _head(function: Operation, out: Emitter) -> str:
    if isinstance(function, KernelOp):
        blocks = function.min_blocks and function.min_blocks.data
        if not blocks and ("tensorCore::setMaxRegisters", None) in out.requests:
            blocks = 1  # Or else ptxas does not know the registers at entry, and ignores it.
        bounds = ", ".join(str(n) for n in (function.thread_limit, blocks) if n)
        return 'extern "C" __global__ void' + (f" __launch_bounds__({bounds})" if bounds else "")
    results = cast(FunctionType, function.properties["function_type"]).outputs.data
    # On the CPU, a frame of known size is what keeps recursion from overflowing the stack.
    head = (
        "static __device__ __attribute__((noinline))" if out.probes.is_cpu else "static __device__"
    )
    if not results:
        return f"{head} void"
    return f"{head} {out.type(results[0] if len(results) == 1 else results_struct(results))}"


def _buffer_parameters(
    out: Emitter, argument: SSAValue, memref: MemRefType, is_restrict: bool
) -> list[str]:
    name, element = out.name_of(argument), out.module.types.stored(memref)
    dynamic: list[Expr] = []

    def expressions(numbers: Sequence[int | None], role: str) -> list[Expr]:
        exprs: list[Expr] = []
        for dimension, number in enumerate(numbers):
            if number is None:
                dynamic.append(atom(out.names.fresh(f"{name}_{role}{dimension}")))
            exprs.append(dynamic[-1] if number is None else index_literal(number))
        return exprs

    sizes, strides = expressions(sizes_of(memref), "size"), given_strides(memref)
    sizes = [
        as_index(as_int(size)) if out.narrow.has_size(argument, n) else size
        for n, size in enumerate(sizes)
    ]
    out.buffers[argument] = BufferVariables(
        atom(name),
        sizes,
        None if strides is None else expressions(strides, "stride"),
        dynamic,
        is_restrict or memory_of(memref) is Memory.REGISTER,
        swizzle_function(memref),
    )
    pointee = element if out.module.buffers.written[argument] else const_qualified(element)
    pointer = f"{pointee}* {'__restrict__ ' if is_restrict else ''}{name}"
    return [pointer, *(f"{INDEX.cuda} {number}" for number in dynamic)]


def _check_span(function: Operation, memref: MemRefType, module: ModuleContext) -> None:
    bits = module.options.index_bits
    numbers = (span_of(memref), *sizes_of(memref), *(given_strides(memref) or ()))
    if any((number or 0) not in INDEX.integer_range(bits) for number in numbers):
        raise OpError(function, f"{memref} is too large to index with index-bits={bits}")


def _check_registers(allocs: Sequence[AllocOp], module: ModuleContext) -> None:
    total = 0
    for op in allocs:
        if memory_of(op.memref) is Memory.REGISTER:
            total += op.layout(module.options.index_bits).size
            if total > LOCAL_MEMORY_LIMIT:
                op.fail(
                    f"brings a thread's own buffers to {total} bytes, past the limit of "
                    f"{LOCAL_MEMORY_LIMIT}; use shared or global memory"
                )

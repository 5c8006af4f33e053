"""CUDA for loops, branches and calls."""

import re
from collections.abc import Sequence

from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from ..dialect import (
    AtomicCasOp,
    AtomicOp,
    CombineOp,
    ConditionOp,
    ForOp,
    IfOp,
    LoadOp,
    ParallelType,
    StoreOp,
    StructType,
    WhileOp,
    YieldOp,
)
from ..dialect.marks import numbers_in, texts_in
from ..dialect.numerics.dtypes import INDEX
from ..dialect.ops.constant import constant_integer
from ..dialect.traversal import callee_name
from ..dialect.types.attributes import PARALLEL_AXES
from .emitter import Emitter, lowers
from .expr import Expr, atom, c_cast, call, infix, prefix
from .helpers import names_in
from .narrow import as_index, as_int

_NOT_FOR_COMMENTS = re.compile(r"[^\w,.:;%()-]", re.ASCII)
_MOST_UNROLLED = 4096
_LARGEST_COUNT = 2**62


def _declare(out: Emitter, values: Sequence[SSAValue], initial: Expr | None = None) -> str:
    """Declares the variable that holds all of `values`, named after the first."""
    # Passing a value on to its own variable is no use of it.
    users = (use.operation for value in values for use in value.uses)
    is_read = any(
        op not in out.usage.dead and not (isinstance(op, YieldOp) and op.parent is values[0].owner)
        for op in users
    )
    return out.variable(values[0], initial, "" if is_read else "[[maybe_unused]] ")


def _assign(out: Emitter, variables: Sequence[str], values: Sequence[SSAValue]) -> None:
    """Assigns as if all at once: a value that reads an earlier variable is computed first."""
    assignments: dict[str, str] = {}
    for variable, value in zip(variables, values, strict=True):
        text = out.value(value).plain
        if assignments and not assignments.keys().isdisjoint(names_in(text)):
            copy = out.names.fresh(f"next_{variable}")
            out.line(f"const auto {copy} = {text};")
            text = copy
        if text != variable:
            assignments[variable] = text
    for variable, text in assignments.items():
        out.line(f"{variable} = {text};")


@lowers(YieldOp)
def yield_values(op: YieldOp, out: Emitter) -> None:
    _assign(out, out.yield_targets[-1], op.values)


def _region(out: Emitter, region: Region, variables: Sequence[str]) -> None:
    out.yield_targets.append(variables)
    out.block(region.block)
    out.yield_targets.pop()


def _comment(op: ForOp | IfOp, out: Emitter) -> None:
    for remark in texts_in(op.remark):
        out.line(f"// {_NOT_FOR_COMMENTS.sub(' ', remark)}")


@lowers(IfOp)
def branch(op: IfOp, out: Emitter) -> None:
    condition = out.value(op.condition)
    variables = [_declare(out, [result]) for result in op.results]
    has_else = op.else_region.first_block is not None and not op.else_region.block.is_empty
    _comment(op, out)
    with out.scope(f"if ({condition.text}) {{", None if has_else else "}"):
        _region(out, op.then_region, variables)
    if has_else:
        with out.scope("} else {"):
            _region(out, op.else_region, variables)


_UNBOUND_BY = {
    **dict.fromkeys(PARALLEL_AXES, "nv-distribute-loops"),
    **dict.fromkeys(("Unswitch", "Unroll"), "nv-unroll-loops"),
    **dict.fromkeys(("Vectorize", "MisalignedVectorize"), "nv-vectorize-loops"),
    **{"Group": "nv-merge-groups", "Bulk": "nv-find-tile-copies", "Mma": "nv-expand-mma"},
}


@lowers(ForOp)
def counted_loop(op: ForOp, out: Emitter) -> None:
    if op.binding is not ParallelType.Serial:
        op.fail(f"is still bound to {op.binding}; run {_UNBOUND_BY[op.binding]} first")
    if op.stages:
        op.fail("still has stages; run nv-pipeline-copies first")
    counter, *carried = op.body.block.args
    lower, upper, step = out.value(op.lower), out.named(op.upper), out.named(op.step)
    variables = [
        out.bind(argument, out.value(initial)).text
        if _has_spare_variable(initial, op)
        else _declare(out, [argument, result], out.value(initial))
        for argument, result, initial in zip(carried, op.results, op.initial, strict=True)
    ]
    _comment(op, out)
    if count := numbers_in(op.unroll):
        out.line(f"#pragma unroll {min(max(count[0], 1), _MOST_UNROLLED)}")
    elif _gains_nothing_from_unrolling(op, out):
        out.line("#pragma unroll 1")
    mark = out.names.enter_scope()
    name, type = out.bind(counter, atom(out.name_of(counter))), out.type(counter.type)
    if out.narrow.has_counter(op):
        out.bind(counter, as_index(name))
        type, (lower, upper, step) = "int", map(as_int, (lower, upper, step))
    start = f"{type} {name} = {lower.plain}"
    with out.scope(f"for ({start}; {_test_and_advance(op, name, upper, step, out)}) {{"):
        out.line(*out.probes.statements("iteration", op))
        _region(out, op.body, variables)
    out.names.leave_scope(mark)
    for result, variable in zip(op.results, variables, strict=True):
        is_renamed = result.name_hint not in (None, carried[result.index].name_hint)
        if is_renamed and out.usage.is_used(result) and not _is_only_passed_on(result):
            out.constant(result, atom(variable))
        else:
            out.bind(result, atom(variable))


def _test_and_advance(op: ForOp, counter: Expr, upper: Expr, step: Expr, out: Emitter) -> str:
    test = infix(counter, "<", upper).text
    if constant_integer(op.step) == 1:
        return f"{test}; ++{counter}"
    if not _counter_may_overflow(op, out):
        return f"{test}; {counter} += {step.plain}"
    if out.module.ranges.of(op.lower).low < 0:
        return f"{test}; {counter} = {out.call('nextIndex', [counter, step.plain, upper.plain])}"
    # As unsigned, the sum of two indices that are not negative fits, at no cost in the loop.
    word = f"uint{out.options.index_bits}_t"
    if out.module.ranges.of(op.upper).low < 0:
        upper = out.call("relu", [upper], INDEX)
    test = infix(c_cast(word, counter), "<", c_cast(word, upper)).text
    return f"{test}; {counter} += {c_cast(word, step).text}"


def _counter_may_overflow(op: ForOp, out: Emitter) -> bool:
    """Whether the step past the last iteration may leave the range of `index`."""
    upper, step = map(out.module.ranges.of, (op.upper, op.step))
    largest = INDEX.integer_range(out.options.index_bits)[-1]
    # No count of elements comes near 2^62, so ordinary 64-bit loops need not pay for the test.
    highest = min(upper.high, max(upper.low, _LARGEST_COUNT))
    return highest - 1 + step.high > largest


def _is_only_passed_on(value: SSAValue) -> bool:
    use = value.get_unique_use()
    return use is not None and (
        isinstance(use.operation, YieldOp) or (isinstance(use.operation, ForOp) and use.index > 2)
    )


def _has_spare_variable(initial: SSAValue, loop: ForOp) -> bool:
    """Whether it is in a variable that nothing else reads, so that the loop can go on in it."""
    owner = initial.owner
    if isinstance(owner, Block):
        outer = owner.parent_op()
        is_variable = (
            owner is loop.parent and isinstance(outer, ForOp) and initial is not outer.counter
        )
    else:
        is_variable = owner.parent is loop.parent and isinstance(owner, ForOp | IfOp)
    return is_variable and _is_only_passed_on(initial)


def _gains_nothing_from_unrolling(op: ForOp, out: Emitter) -> bool:
    # Unrolling pays by starting later loads early, which a store that may overlap them forbids.
    # It would still cost a quarter of a small kernel's compile time.
    if constant_integer(op.lower) is not None and constant_integer(op.upper) is not None:
        return False
    stores = (inner for inner in op.body.ops if isinstance(inner, StoreOp))
    buffers = (out.buffers.get(store.buffer) for store in stores)
    return any(buffer is not None and not buffer.is_restrict for buffer in buffers)


@lowers(CombineOp)
def combine(op: CombineOp, out: Emitter) -> None:
    op.fail("is not yet inlined; run nv-inline-combiners first")


@lowers(WhileOp)
def conditional_loop(op: WhileOp, out: Emitter) -> None:
    test = op.before.block.last_op
    assert isinstance(test, ConditionOp)
    carried = [
        _declare(out, [argument], out.value(initial))
        for argument, initial in zip(op.before.block.args, op.initial, strict=True)
    ]
    passed: list[str] = []
    for result, argument in zip(op.results, op.after.block.args, strict=True):
        passed.append(_declare(out, [result, argument]))
        out.bind(argument, atom(passed[-1]))
    out.line(*out.probes.guard("Spin", op))
    with out.scope("while (true) {"):
        out.line(*out.probes.iteration(op, carried))
        if not out.probes.is_cpu and not any(map(_is_progress, op.before.block.ops)):
            out.line('asm volatile("");  // Or C++ may assume that the loop ends.')
        out.block(op.before.block, stop=test)
        _assign(out, passed, test.values)
        out.line(f"if ({prefix('!', out.value(test.condition)).text}) break;")
        _region(out, op.after, carried)


def _is_progress(op: Operation) -> bool:
    """Whether C++ lets a loop that runs this op go on for ever."""
    return isinstance(op, AtomicOp | AtomicCasOp) or (isinstance(op, LoadOp) and op.is_volatile)


def results_struct(types: Sequence[Attribute]) -> StructType:
    """What a function with several results returns."""
    return StructType({f"result{number}": type for number, type in enumerate(types)})


@lowers("func.return")
def return_values(op: Operation, out: Emitter) -> str | None:
    values = ", ".join(out.value(value).plain for value in op.operands)
    return None if not values else f"return {values if len(op.operands) == 1 else f'{{{values}}}'}"


@lowers("func.call")
def call_function(op: Operation, out: Emitter) -> Expr | None:
    arguments: list[Expr] = []
    for operand in op.operands:
        buffer = out.buffers.get(operand)
        arguments += (buffer.pointer, *buffer.dynamic) if buffer else (out.value(operand),)
    callee = callee_name(op) or ""
    out.callees.add(callee)
    out.line(*out.probes.statements("at", op))
    expr = call(out.module.function_names[callee], arguments)
    if len(op.results) < 2 or not any(map(out.usage.is_used, op.results)):
        return expr
    struct, name = results_struct(op.result_types), out.names.fresh("results")
    out.line(f"const {out.type(struct)} {name} = {expr};")
    for result in filter(out.usage.is_used, op.results):
        out.constant(result, atom(f"{name}.{out.module.types.field(struct, result.index)}"))
    return None

"""A vector loop's body: vector loads and ops, then a loop over the lanes, then vector stores."""

from collections.abc import Mapping, Sequence

from xdsl.dialects.builtin import MemRefType, UnitAttr, VectorType, i1
from xdsl.ir import Operation, SSAValue

from ... import dialect as nv
from ...analysis.effects import is_speculatable
from ...analysis.indices.index_analysis import IndexAnalysis
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.numerics.philox import PHILOX_WORDS
from ...dialect.ops.control.structured import yielded
from ...dialect.ops.memory.buffers import TransferOp
from ...dialect.ops.scalar.random import RandomOp
from ...dialect.traversal import ancestors, body_of, is_inside, ops_within
from ...dialect.types.layout import memory_of
from ..rewriting import materialize
from .monoid import Values
from .vector_plan import VectorPlan, counter_offset, has_vector_form, is_lane


def indices_at(
    op: Operation,
    counter: SSAValue,
    plan: VectorPlan,
    analysis: IndexAnalysis,
    builder: OpBuilder,
    copies: Mapping[SSAValue, SSAValue] = {},
) -> list[SSAValue]:
    """Those of a vector access or a fixed load, for this value of the counter."""
    assert isinstance(op, TransferOp)
    indices = [*map(analysis.of, op.subscripts)]
    if (offset := plan.offset(op)) is not None:
        indices[-1] = offset + analysis.of(counter)
    return [materialize(index, analysis, builder, copies) for index in indices]


def neighbouring_draws(loop: nv.ForOp, plan: VectorPlan, analysis: IndexAnalysis) -> list[RandomOp]:
    """Four of these share a round of Philox, if the compiler can see that they start one."""
    draws = (op for op in ops_within(loop) if isinstance(op, RandomOp))
    found = [op for op in draws if counter_offset(op.element, loop, analysis) is not None]
    return found if plan.lanes >= PHILOX_WORDS else []


class VectorBody:
    def __init__(self, loop: nv.ForOp, plan: VectorPlan, analysis: IndexAnalysis) -> None:
        self._loop, self._plan, self._analysis = loop, plan, analysis
        around = (op for op in (loop, *ancestors(loop)) if isinstance(op, nv.ForOp))
        self._is_strided = any(op.binding.is_parallel for op in around)
        self._scalars: dict[SSAValue, SSAValue] = {}
        """What is the same in all lanes."""
        self._vectors: dict[SSAValue, SSAValue] = {}

    def fill(self, builder: OpBuilder, counter: SSAValue, carried: Values) -> Values:
        rest = [
            op
            for op in body_of(self._loop.body.block)
            if not self._goes_first(op, builder, counter)
        ]
        last: dict[Operation, None] = {}
        for op in reversed(rest):
            users = [use.operation for result in op.results for use in result.uses]
            feeds_stores = has_vector_form(op) and users and all(user in last for user in users)
            if op in self._plan.offsets or feeds_stores:
                last[op] = None
        inputs = (v for op in reversed(last) for v in op.operands if is_lane(v))
        by_lane = [v for v in dict.fromkeys(inputs) if v.owner not in last and not self._is_made(v)]
        middle = _needed(
            [op for op in rest if op not in last], [*by_lane, *yielded(self._loop.body)]
        )
        if middle or by_lane or carried:
            carried = self._over_lanes(builder, counter, carried, middle, by_lane)
        for op in reversed(last):
            self._as_vector(op, builder, counter)
        return carried

    def _is_scalar(self, value: SSAValue) -> bool:
        return value in self._scalars or not is_inside(value, self._loop)

    def _is_made(self, value: SSAValue) -> bool:
        return value in self._vectors or self._is_scalar(value)

    def _goes_first(self, op: Operation, builder: OpBuilder, counter: SSAValue) -> bool:
        if op in self._plan.fixed_loads:
            assert isinstance(op, nv.LoadOp)
            indices = indices_at(op, counter, self._plan, self._analysis, builder)
            builder.clone(op, self._scalars).operands = [op.buffer, *indices]
        elif is_speculatable(op) and all(map(self._is_scalar, op.operands)):
            builder.copy([op], self._scalars)
        elif (op in self._plan.offsets and isinstance(op, nv.LoadOp)) or (
            has_vector_form(op) and all(map(self._is_made, op.operands))
        ):
            self._as_vector(op, builder, counter)
        elif op in self._plan.inner_loops and self._has_inputs(op):
            assert isinstance(op, nv.ForOp)
            self._as_loop_of_vectors(op, builder, counter)
        else:
            return False
        return True

    def _has_inputs(self, loop: Operation) -> bool:
        used = (value for op in (loop, *ops_within(loop)) for value in op.operands)
        return all(self._is_made(v) for v in used if is_lane(v) and not is_inside(v, loop))

    def _as_loop_of_vectors(self, loop: nv.ForOp, builder: OpBuilder, counter: SSAValue) -> None:
        lower, upper, step = (self._scalars.get(value, value) for value in loop.operands[:3])
        initial = [self._vector(value, builder) for value in loop.initial]
        copy = builder.insert(nv.ForOp(lower, upper, step, initial))
        copy.properties, copy.location = dict(loop.properties), loop.location
        self._scalars[loop.counter], copy.counter.name_hint = copy.counter, loop.counter.name_hint
        olds, news = ((*each.body.block.args[1:], *each.results) for each in (loop, copy))
        for old, new in zip(olds, news, strict=True):
            self._vectors[old], new.name_hint = new, old.name_hint
        inner = builder.inside(copy.body.block)
        for op in body_of(loop.body.block):
            if isinstance(op, nv.ForOp):
                self._as_loop_of_vectors(op, inner, counter)
            elif all(map(self._is_scalar, op.operands)):
                inner.copy([op], self._scalars)
            elif op in self._plan.inner_offsets or has_vector_form(op):
                self._as_vector(op, inner, counter)
        inner.yield_([self._vector(value, inner) for value in yielded(loop.body)])
        self._vectors = {v: new for v, new in self._vectors.items() if not is_inside(v, loop)}

    def _vector(self, value: SSAValue, builder: OpBuilder) -> SSAValue:
        if self._is_scalar(value):
            return builder.value(nv.SplatOp(self._scalars.get(value, value), self._plan.lanes))
        return self._vectors[value]

    def _as_vector(self, op: Operation, builder: OpBuilder, counter: SSAValue) -> None:
        if isinstance(op, TransferOp):
            stored = [self._vector(op.value, builder)] if isinstance(op, nv.StoreOp) else []
            indices = indices_at(op, counter, self._plan, self._analysis, builder, self._scalars)
            operands = [*stored, op.accessed, *indices]
        else:
            operands = [self._vector(operand, builder) for operand in op.operands]
        vector = op.create(
            operands=operands,
            result_types=[VectorType(type, [self._plan.lanes]) for type in op.result_types],
            properties=op.properties,
            attributes=op.attributes,
            location=op.location,
        )
        if isinstance(vector, TransferOp):
            vector.guarded = UnitAttr()
        if isinstance(vector, nv.StoreOp) and memory_of(vector.memref) is nv.Memory.GLOBAL:
            vector.unsplit = UnitAttr() if self._is_strided else None
        for old, new in zip(op.results, builder.move(vector).results, strict=True):
            self._vectors[old], new.name_hint = new, old.name_hint

    def _over_lanes(
        self,
        builder: OpBuilder,
        counter: SSAValue,
        carried: Values,
        ops: list[Operation],
        kept: Values,
    ) -> Values:
        """Runs the ops that have no vector form, and gathers `kept` into vectors."""
        loop, lanes, analysis = self._loop, self._plan.lanes, self._analysis
        space = nv.MemoryAttr(nv.Memory.REGISTER)
        buffers = [
            builder.value(nv.AllocOp(MemRefType(v.type, [lanes], memory_space=space)), "lanes")
            for v in kept
        ]
        combines = list(self._own_combines())
        initial = list(carried)
        for _, slots in combines:
            initial[slots[-1]] = builder.constant(False, i1)
        zero = builder.constant(0)
        inner_loop = builder.insert(
            nv.ForOp(zero, builder.constant(lanes), builder.constant(1), initial)
        )
        inner_loop.unroll_count = lanes
        inner, (lane, *arguments) = (
            builder.inside(inner_loop.body.block),
            inner_loop.body.block.args,
        )
        lane.name_hint = "k"
        mapping = self._scalars | dict(zip(loop.body.block.args[1:], arguments, strict=True))
        for old, new in zip(loop.body.block.args[1:], arguments, strict=True):
            new.name_hint = old.name_hint
        mapping[loop.counter] = inner.apply(nv.AddOp, counter, lane)
        for value, vector in self._vectors.items():
            mapping[value] = inner.value(
                nv.ExtractOp(vector, lane), value.name_hint and f"{value.name_hint}_k"
            )
        inner.copy(ops, mapping)
        for draw in neighbouring_draws(loop, self._plan, analysis):
            if draw.result in mapping and isinstance(copy := mapping[draw.result].owner, RandomOp):
                offset = analysis.of(draw.element) - analysis.of(loop.counter)
                at = OpBuilder.before(copy)
                first = materialize(offset + analysis.of(counter), analysis, at)
                # The same number as first + lane, but with low bits that are seen to be the lane's.
                start, word = at.apply(nv.BitwiseAndOp, first, -PHILOX_WORDS), lane
                if lanes > PHILOX_WORDS:
                    start = at.apply(
                        nv.AddOp, start, at.apply(nv.BitwiseAndOp, lane, -PHILOX_WORDS)
                    )
                    word = at.apply(nv.BitwiseAndOp, lane, PHILOX_WORDS - 1)
                copy.operands[2] = at.apply(nv.BitwiseOrOp, start, word, "element")
        for value, buffer in zip(kept, buffers, strict=True):
            inner.insert(nv.StoreOp(mapping[value], buffer, [lane]))
            self._vectors[value] = builder.value(nv.LoadOp(buffer, [zero], lanes), value.name_hint)
        inner.yield_([mapping.get(value, value) for value in yielded(loop.body)])
        results: list[SSAValue] = list(inner_loop.results)
        for combine, slots in combines:
            merged = builder.clone(combine, dict(self._scalars))
            merged.operands = [*(carried[n] for n in slots), *(results[n] for n in slots)]
            for slot, result in zip(slots, merged.results, strict=True):
                results[slot] = result
        return results

    def _own_combines(self) -> list[tuple[nv.CombineOp, list[int]]]:
        """Starting these afresh in each vector makes a count, as Welford's, a constant there."""
        block, passed = self._loop.body.block, yielded(self._loop.body)
        found: list[tuple[nv.CombineOp, list[int]]] = []
        for op in block.ops if self._loop.privatized else ():
            if isinstance(op, nv.CombineOp) and op.flagged:
                slots = [n for result in op.results for n, v in enumerate(passed) if v is result]
                if [block.args[1 + n] for n in slots] == list(op.operands[: len(op.results)]):
                    found.append((op, slots))
        return found


def _needed(ops: Sequence[Operation], values: Values) -> list[Operation]:
    wanted, needed = set(values), list[Operation]()
    for op in reversed(ops):
        if not is_speculatable(op) or not wanted.isdisjoint(op.results):
            needed.append(op)
            wanted.update(v for inner in (op, *ops_within(op)) for v in inner.operands)
    return needed[::-1]

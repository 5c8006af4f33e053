"""A vector loop's body: vector loads and ops, then a loop over the lanes, then vector stores."""

from collections.abc import Sequence

from xdsl.dialects.builtin import MemRefType, UnitAttr, VectorType, i1
from xdsl.ir import Operation, SSAValue

from ... import dialect as nv
from ...analysis.effects import is_speculatable
from ...analysis.indices.polynomials import Polynomials
from ...dialect import marks
from ...dialect.ops.control.structured import yielded
from ...dialect.ops.memory.buffers import TransferOp
from ...dialect.ops.scalar.random import RandomOp
from ...dialect.types.layout import memory_of
from ..device_code import ops_within
from .building import Build, ancestors, body_of, is_inside, set_unroll
from .monoid import Values
from .vector_plan import VectorPlan, counter_offset, is_lane

PHILOX_WORDS = 4


def _has_vector_form(op: Operation) -> bool:
    is_lanewise = isinstance(op, nv.ScalarOp | nv.CastOp | nv.BitcastOp | nv.WhereOp)
    return is_lanewise and all(map(is_lane, (*op.operands, *op.results)))


def indices_at(
    op: Operation, counter: SSAValue, plan: VectorPlan, polynomials: Polynomials, build: Build
) -> list[SSAValue]:
    """Those of a vector access or a fixed load, for this value of the counter."""
    assert isinstance(op, TransferOp)
    indices = [*map(polynomials.of, op.subscripts)]
    if op in plan.offsets:
        indices[-1] = plan.offsets[op] + polynomials.of(counter)
    return [polynomials.build(index, build) for index in indices]


def neighbouring_draws(
    loop: nv.ForOp, plan: VectorPlan, polynomials: Polynomials
) -> list[RandomOp]:
    """Four of these share a round of Philox, if the compiler can see that they start one."""
    draws = (op for op in ops_within(loop) if isinstance(op, RandomOp))
    found = [op for op in draws if counter_offset(op.element, loop, polynomials) is not None]
    return found if plan.lanes >= PHILOX_WORDS else []


class VectorBody:
    def __init__(self, loop: nv.ForOp, plan: VectorPlan, polynomials: Polynomials) -> None:
        self._loop, self._plan, self._polynomials = loop, plan, polynomials
        around = (op for op in (loop, *ancestors(loop)) if isinstance(op, nv.ForOp))
        self._is_strided = any(op.binding.spreads for op in around)
        self._scalars: dict[SSAValue, SSAValue] = {}
        """What is the same in all lanes."""
        self._vectors: dict[SSAValue, SSAValue] = {}

    def fill(self, build: Build, counter: SSAValue, carried: Values) -> Values:
        rest = [
            op for op in body_of(self._loop.body.block) if not self._goes_first(op, build, counter)
        ]
        last: dict[Operation, None] = {}
        for op in reversed(rest):
            users = [use.operation for result in op.results for use in result.uses]
            feeds_stores = _has_vector_form(op) and users and all(user in last for user in users)
            if op in self._plan.offsets or feeds_stores:
                last[op] = None
        inputs = (v for op in reversed(last) for v in op.operands if is_lane(v))
        by_lane = [v for v in dict.fromkeys(inputs) if v.owner not in last and not self._is_made(v)]
        middle = _needed(
            [op for op in rest if op not in last], [*by_lane, *yielded(self._loop.body)]
        )
        if middle or by_lane or carried:
            carried = self._over_lanes(build, counter, carried, middle, by_lane)
        for op in reversed(last):
            self._as_vector(op, build, counter)
        return carried

    def _is_scalar(self, value: SSAValue) -> bool:
        return value in self._scalars or not is_inside(value, self._loop)

    def _is_made(self, value: SSAValue) -> bool:
        return value in self._vectors or self._is_scalar(value)

    def _goes_first(self, op: Operation, build: Build, counter: SSAValue) -> bool:
        if op in self._plan.fixed_loads:
            assert isinstance(op, nv.LoadOp)
            indices = indices_at(op, counter, self._plan, self._polynomials, build)
            build.place(op.clone(self._scalars)).operands = [op.buffer, *indices]
        elif is_speculatable(op) and all(map(self._is_scalar, op.operands)):
            build.copy([op], self._scalars)
        elif (op in self._plan.offsets and isinstance(op, nv.LoadOp)) or (
            _has_vector_form(op) and all(map(self._is_made, op.operands))
        ):
            self._as_vector(op, build, counter)
        else:
            return False
        return True

    def _vector(self, value: SSAValue, build: Build) -> SSAValue:
        if self._is_scalar(value):
            return build.value(nv.SplatOp(self._scalars.get(value, value), self._plan.lanes))
        return self._vectors[value]

    def _as_vector(self, op: Operation, build: Build, counter: SSAValue) -> None:
        attributes = dict(op.attributes)
        if isinstance(op, TransferOp):
            stored = [self._vector(op.value, build)] if isinstance(op, nv.StoreOp) else []
            indices = indices_at(op, counter, self._plan, self._polynomials, build)
            operands, attributes[marks.GUARDED] = [*stored, op.accessed, *indices], UnitAttr()
            if stored and memory_of(op.memref) is nv.Memory.GLOBAL and self._is_strided:
                attributes[marks.UNSPLIT] = UnitAttr()
        else:
            operands = [self._vector(operand, build) for operand in op.operands]
        vector = op.create(
            operands=operands,
            result_types=[VectorType(type, [self._plan.lanes]) for type in op.result_types],
            properties=op.properties,
            attributes=attributes,
            location=op.location,
        )
        for old, new in zip(op.results, build.place(vector).results, strict=True):
            self._vectors[old], new.name_hint = new, old.name_hint

    def _over_lanes(
        self, build: Build, counter: SSAValue, carried: Values, ops: list[Operation], kept: Values
    ) -> Values:
        """Runs the ops that have no vector form, and gathers `kept` into vectors."""
        loop, lanes, polynomials = self._loop, self._plan.lanes, self._polynomials
        space = nv.MemoryAttr(nv.Memory.REGISTER)
        buffers = [
            build.value(nv.AllocOp(MemRefType(v.type, [lanes], memory_space=space)), "lanes")
            for v in kept
        ]
        combines = list(self._own_combines())
        initial = list(carried)
        for _, slots in combines:
            initial[slots[-1]] = build.constant(False, i1)
        zero = build.constant(0)
        inner_loop = build.add(nv.ForOp(zero, build.constant(lanes), build.constant(1), initial))
        set_unroll(inner_loop, lanes)
        inner, (lane, *arguments) = build.inside(inner_loop.body.block), inner_loop.body.block.args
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
        for draw in neighbouring_draws(loop, self._plan, polynomials):
            if draw.result in mapping and isinstance(copy := mapping[draw.result].owner, RandomOp):
                offset = polynomials.of(draw.element) - polynomials.of(loop.counter)
                at = Build.before(copy)
                first = polynomials.build(offset + polynomials.of(counter), at)
                whole = at.apply(nv.BitwiseAndOp, first, -PHILOX_WORDS)
                copy.operands[2] = at.apply(nv.BitwiseOrOp, whole, lane, "element")
        for value, buffer in zip(kept, buffers, strict=True):
            inner.add(nv.StoreOp(mapping[value], buffer, [lane]))
            self._vectors[value] = build.value(nv.LoadOp(buffer, [zero], lanes), value.name_hint)
        inner.end([mapping.get(value, value) for value in yielded(loop.body)])
        results: list[SSAValue] = list(inner_loop.results)
        for combine, slots in combines:
            merged = build.place(combine.clone(dict(self._scalars)))
            merged.operands = [*(carried[n] for n in slots), *(results[n] for n in slots)]
            for slot, result in zip(slots, merged.results, strict=True):
                results[slot] = result
        return results

    def _own_combines(self) -> list[tuple[nv.CombineOp, list[int]]]:
        """Starting these afresh in each vector makes a count, as Welford's, a constant there."""
        block, passed = self._loop.body.block, yielded(self._loop.body)
        found: list[tuple[nv.CombineOp, list[int]]] = []
        for op in block.ops if marks.PRIVATE in self._loop.attributes else ():
            if isinstance(op, nv.CombineOp) and marks.FLAGGED in op.attributes:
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

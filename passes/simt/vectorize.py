"""Puts a vector loop before a loop, which stays to take the tail, or all if vectors cannot."""

from collections.abc import Iterator
from itertools import groupby
from math import gcd, prod

from xdsl.dialects.builtin import StringAttr, UnitAttr
from xdsl.ir import Operation, SSAValue

from ... import dialect as nv
from ...analysis.aliasing import is_marked
from ...analysis.indices.index_analysis import IndexAnalysis, Inequality
from ...analysis.indices.polynomials import Polynomial, lifted
from ...dialect import ParallelType, marks
from ...dialect.abi.alignment import ALIGNMENT
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.numerics.dtypes import INDEX, UI64
from ...dialect.numerics.philox import PHILOX_WORDS
from ...dialect.ops.control.structured import loops_in
from ...dialect.ops.memory.access import AccessOp
from ...dialect.traversal import block_of, ops_within
from ...dialect.types.layout import element_bits, is_memref
from ..base import DevicePass
from ..preconditions import AXES, PREDICATES, require
from ..rewriting import add_result, guard, materialize, unbind
from .batch_plan import plan_batch
from .bounds import Check, as_check, take_first_branch
from .inner_loops import plan_inner_loops
from .invariant_loads import hoist_invariants
from .monoid import Values
from .row_heads import has_odd_rows, row_to_align, take_head_too
from .vector_body import VectorBody, indices_at, neighbouring_draws
from .vector_plan import (
    ASKED,
    LoopAccess,
    NotVectorizable,
    VectorPlan,
    alignment_in_bits,
    bits_of,
    is_innermost,
    plan_vectors,
)

_LEAST_INDEX = -(2**63)
"""It has no room for a vector's length to be taken off."""


class VectorizeLoopsPass(DevicePass):
    """Vectorises the loops that ask for it, and innermost thread-bound loops."""

    name = "nv-vectorize-loops"

    def run_on_function(self, function: Operation) -> None:
        if isinstance(function, nv.KernelOp):
            require(function, self.name, AXES, PREDICATES)
        indices, loops = IndexAnalysis(), loops_in(function)
        innermost = set(filter(is_innermost, loops))
        for loop in (loop for loop in loops if not loop.vectorized):
            is_asked = loop.binding in ASKED
            if loop.binding.is_thread:
                loop.vectorized = UnitAttr()
            try:
                if loop not in innermost:
                    raise NotVectorizable("it holds another bound loop")
                if loop.cyclic:
                    raise NotVectorizable("each thread must keep its elements for another loop")
                if not loop.any_shape:
                    _Vectorizer(loop, indices).run()
            except NotVectorizable as reason:
                if is_asked or loop in innermost:
                    loop.remark = StringAttr(f"Not vectorised: {reason}.")
                if loop in innermost and not is_asked:
                    plan_batch(loop, indices)
            if is_asked:
                unbind(loop)


class _Vectorizer:
    def __init__(self, loop: nv.ForOp, indices: IndexAnalysis) -> None:
        self._loop, self._indices = loop, indices
        self._builder = OpBuilder.before(loop)

    def run(self) -> None:
        loop, lower = self._loop, self._loop.lower
        model = self._builder.clone(loop)
        check = self._remove_checks(model)
        # The stores of a scalar head are not tested, and could change what was loaded.
        has_head = loop.binding is ParallelType.MisalignedVectorize
        hoisted = [] if has_head else hoist_invariants(model)
        loads = [op for op in hoisted if isinstance(op, nv.LoadOp)]
        try:
            plan = plan_vectors(model, self._indices, loads)
        except NotVectorizable:
            for op in (model, *reversed(hoisted)):
                block_of(op).erase_op(op)
            raise
        plan_inner_loops(model, plan, self._indices)
        upper = self._end_of_vectors(model, check)
        is_needed = self._has_iterations(lower, upper, check) if loads else None
        for op in hoisted:
            self._builder.move(op)
        self._rewrite(model, plan, check, upper)
        block_of(model).erase_op(model)
        if is_needed is not None:
            for are_loads, run in groupby(hoisted, lambda op: op in loads):
                if are_loads:
                    guard(list(run), is_needed, nv.Predicate.Inline)

    def _has_iterations(self, lower: SSAValue, upper: SSAValue, check: Check) -> SSAValue | None:
        """Whether at least two pass the checks; None if they are sure to."""
        builder, indices = self._builder, self._indices
        if not check.flags and indices.is_at_most(indices.of(lower) + 2, indices.of(upper)):
            return None
        is_long = builder.apply(nv.GtOp, builder.apply(nv.SubOp, upper, lower), 1)
        return builder.all([*check.flags, is_long], "has_iterations")

    def _remove_checks(self, loop: nv.ForOp) -> Check:
        """Takes out the branches that end a range early."""
        indices, removed = self._indices, Check([], [])
        op = loop.body.block.first_op
        while op is not None:
            previous, following = op.prev_op, op.next_op
            check = as_check(op, loop, indices) if isinstance(op, nv.IfOp) else None
            if check and isinstance(op, nv.IfOp):
                is_guard = check.bounds or op.results or op.else_region.first_block is None
                if (
                    is_guard
                    and all(self._ends_range(bound, loop) for bound in check.bounds)
                    and any(isinstance(inner, AccessOp) for inner in ops_within(op))
                ):
                    removed.bounds.extend(check.bounds)
                    removed.flags.extend(check.flags)
                    take_first_branch(op)
                    following = previous.next_op if previous else loop.body.block.first_op
            op = following
        return removed

    def _ends_range(self, bound: Inequality, loop: nv.ForOp) -> bool:
        indices = self._indices
        has_fixed_side = any(indices.is_invariant(side, loop) for side in bound[:2])
        return has_fixed_side and indices.is_invariant(
            bound.margin + indices.of(loop.counter), loop
        )

    def _first_to_fail(self, bound: Inequality, model: nv.ForOp) -> SSAValue:
        """The counter at which a check does, without overflow for a limit at either end."""
        builder, indices = self._builder, self._indices
        counter, lower, upper = map(indices.of, (model.counter, model.lower, model.upper))
        is_upper_limit = indices.is_invariant(bound.large, model)
        limit, sign = (bound.large, 1) if is_upper_limit else (bound.small, -1)
        # It fails from sign * (limit - offset) on.
        offset = limit - (bound.margin + counter + 1) * sign
        clamps = [(nv.MaxOp, offset + lower), (nv.MinOp, offset + upper)]
        if is_upper_limit:
            clamps = [
                c for c, p in zip(clamps, (limit, offset), strict=True) if indices.sign(p) <= 0
            ]
        else:
            clamps = [(nv.MinOp, offset - lower), (nv.MaxOp, offset - upper)]
        for op, end in clamps:
            value, edge = materialize(limit, indices, builder), materialize(end, indices, builder)
            limit = indices.of(builder.apply(op, value, edge, "limit"))
        return materialize((limit - offset) * sign, indices, builder)

    def _end_of_vectors(self, model: nv.ForOp, check: Check) -> SSAValue:
        loop, builder, upper = self._loop, self._builder, self._loop.upper
        if self._indices.ranges.of(upper).low == _LEAST_INDEX:
            upper = builder.apply(nv.MaxOp, upper, loop.lower, "end")
        for bound in check.bounds:
            upper = builder.apply(nv.MinOp, upper, self._first_to_fail(bound, model), "end")
        return upper

    def _rewrite(self, model: nv.ForOp, plan: VectorPlan, check: Check, upper: SSAValue) -> None:
        loop, builder, indices = self._loop, self._builder, self._indices
        if loop.binding is ParallelType.MisalignedVectorize:
            self._peel_head(plan)
        lower, iterations = loop.lower, indices.trip_count(loop)
        anchor, start = row_to_align(model, plan, indices), lower
        if anchor and self._is_aligned(anchor, plan, lower):
            anchor = None
        if anchor:
            start = builder.apply(nv.AddOp, lower, self._head_length(anchor, plan), "aligned")
        conditions = [*check.flags, *self._alignments(model, plan, start, anchor)]
        conditions += self._conditions(model, plan, lower, upper)
        branch = nv.IfOp(builder.all(conditions, "fits_vectors"), [], [], nv.Predicate.Vectorize)
        fast, slow = (builder.inside(region.block) for region in builder.insert(branch).regions)
        stop = fast.apply(nv.SubOp, upper, plan.lanes - 1, "vector_limit")
        binding = loop.binding if loop.binding.is_parallel else None
        main = fast.insert(
            nv.ForOp(start, stop, fast.constant(plan.lanes), loop.initial, None, binding)
        )
        main.attributes |= loop.attributes
        main.privatized, main.vectorized, main.unroll = (
            loop.privatized,
            loop.vectorized,
            loop.unroll,
        )
        for old, new in zip(loop.body.block.args, main.body.block.args, strict=True):
            new.name_hint = old.name_hint
        body, (counter, *carried) = fast.inside(main.body.block), main.body.block.args
        body.yield_(VectorBody(model, plan, indices).fill(body, counter, carried))
        if binding:
            # Unrolling a strided loop starts with a long division, and other warps hide the wait.
            main.unroll_count = 1
            loop.any_shape = UnitAttr()
            plan_batch(main, indices, is_apart=True)
            if not anchor and any(has_odd_rows(op, plan) for op in plan.offsets):
                plan_batch(loop, indices)
        if iterations is None or iterations > 4 * plan.lanes:
            loop.unroll_count = 1
        results = [add_result(branch, result.type) for result in loop.results]
        if _has_no_tail(loop, plan.lanes, indices) and not check.bounds and not anchor:
            for old, new in zip(loop.results, results, strict=True):
                new.name_hint, old.name_hint = old.name_hint, None
                old.replace_all_uses_with(new)
            slow.move(loop)
            fast.yield_(main.results)
            slow.yield_(loop.results)
            return
        count = fast.apply(nv.SubOp, upper, start)
        if indices.ranges.of(count).low < 0:
            count = fast.apply(nv.MaxOp, count, 0)
        done = fast.apply(nv.AddOp, lower, fast.apply(nv.BitwiseAndOp, count, -plan.lanes))
        fast.yield_([*main.results, done])
        slow.yield_([*loop.initial, lower])
        for result, argument in zip(results, loop.body.block.args[1:], strict=True):
            result.name_hint = argument.name_hint
        tail = add_result(branch, INDEX.type)
        tail.name_hint = "tail"
        loop.operands = [tail, loop.upper, loop.step, *results]
        if anchor:
            take_head_too(loop, lower, start)

    def _head_length(self, anchor: Operation, plan: VectorPlan) -> SSAValue:
        """How many iterations come before the first in which the access is aligned."""
        builder, address = self._builder, self._address(anchor, plan, self._loop.lower)
        mask = alignment_in_bits(anchor, plan) - 1
        ahead = builder.apply(nv.BitwiseAndOp, builder.value(nv.NegOp(address)), mask)
        count = builder.apply(nv.DivOp, ahead, bits_of(anchor))
        return builder.value(nv.CastOp(count, INDEX.type), "head")

    def _peel_head(self, plan: VectorPlan) -> None:
        """Runs the iterations one by one up to where the first store, or else load, is aligned."""
        loop, builder = self._loop, self._builder
        anchor = min(plan.offsets, key=lambda op: not isinstance(op, nv.StoreOp))
        count = self._head_length(anchor, plan)
        end = builder.apply(nv.MinOp, builder.apply(nv.AddOp, loop.lower, count), loop.upper)
        end = builder.apply(nv.MaxOp, end, loop.lower, "head_end")
        head = loop.clone()
        head.operands[1] = end
        unbind(head)
        head.unroll_count = 1
        has_head = builder.apply(nv.LtOp, loop.lower, end)
        branch = builder.insert(
            nv.IfOp(has_head, [head], [] if head.results else None, nv.Predicate.Misaligned)
        )
        for region, values in zip(branch.regions, (head.results, loop.initial), strict=True):
            if values:
                builder.inside(region.block).yield_(values)
        results = [add_result(branch, type) for type in head.result_types]
        loop.operands = [end, loop.upper, loop.step, *results]

    def _address(self, op: Operation, plan: VectorPlan, counter: SSAValue) -> SSAValue:
        assert isinstance(op, AccessOp)
        at = indices_at(op, counter, plan, self._indices, self._builder)
        name = op.accessed.name_hint
        return self._builder.value(nv.BitAddressOp(op.accessed, at), name and f"{name}_at")

    def _is_aligned(self, op: Operation, plan: VectorPlan, lower: SSAValue) -> bool:
        """Whether it is proved. The rows of an aligned argument suit any vector."""
        assert isinstance(op, AccessOp)
        indices = self._indices
        first = (plan.offsets | plan.inner_offsets)[op] + indices.of(lower)
        return is_marked(op.accessed, marks.ALIGNED) and (
            _divisor(first, indices) * bits_of(op) % alignment_in_bits(op, plan) == 0
        )

    def _to_be_aligned(
        self, op: Operation, model: nv.ForOp, plan: VectorPlan, lower: SSAValue
    ) -> Iterator[SSAValue]:
        """If row 0 and row 1 are aligned, so is any row that an inner loop may pick."""
        assert isinstance(op, AccessOp)
        if self._is_aligned(op, plan, lower):
            return
        if op in plan.offsets:
            yield self._address(op, plan, lower)
            return
        builder, indices = self._builder, self._indices
        rows = [*map(indices.of, op.subscripts[:-1])]
        moving = [n for n, row in enumerate(rows) if not indices.is_invariant(row, model)]
        for chosen in (None, *moving):
            at = [lifted(int(n == chosen)) if n in moving else row for n, row in enumerate(rows)]
            at.append(plan.inner_offsets[op] + indices.of(lower))
            subscripts = [materialize(index, indices, builder) for index in at]
            yield builder.value(nv.BitAddressOp(op.accessed, subscripts))

    def _alignments(
        self, model: nv.ForOp, plan: VectorPlan, start: SSAValue, anchor: Operation | None
    ) -> Iterator[SSAValue]:
        """`anchor` is aligned by the choice of `start`."""
        builder = self._builder
        for op in (op for op in (*plan.offsets, *plan.inner_offsets) if op is not anchor):
            mask = alignment_in_bits(op, plan) - 1
            for address in self._to_be_aligned(op, model, plan, start):
                yield builder.apply(nv.EqOp, builder.apply(nv.BitwiseAndOp, address, mask), 0)

    def _conditions(
        self, model: nv.ForOp, plan: VectorPlan, lower: SSAValue, upper: SSAValue
    ) -> Values:
        builder, indices = self._builder, self._indices
        conditions: list[SSAValue] = []
        for draw in neighbouring_draws(model, plan, indices):
            offset = indices.of(draw.element) - indices.of(model.counter)
            first = materialize(offset + indices.of(lower), indices, builder)
            within = builder.apply(nv.BitwiseAndOp, first, PHILOX_WORDS - 1)
            conditions.append(builder.apply(nv.EqOp, within, 0))
        for first, second, may_coincide in plan.overlaps:
            (a, a_end), (b, b_end) = (self._range(t, plan, lower, upper) for t in (first, second))
            apart = [
                builder.apply(nv.LeOp, *pair, "is_before") for pair in ((a_end, b), (b_end, a))
            ]

            safe = builder.apply(nv.LogicalOrOp, apart[0], apart[1], "are_apart")
            same = may_coincide and builder.apply(nv.EqOp, a, b)
            conditions.append(builder.apply(nv.LogicalOrOp, safe, same) if same else safe)
        return conditions

    def _range(
        self, access: LoopAccess, plan: VectorPlan, lower: SSAValue, upper: SSAValue
    ) -> tuple[SSAValue, SSAValue]:
        builder, op, root = self._builder, access.op, access.root
        if op in plan.offsets:
            return self._address(op, plan, lower), self._address(op, plan, upper)
        if op in plan.fixed_loads:
            assert isinstance(op, nv.LoadOp)
            start = self._address(op, plan, lower)
            return start, builder.apply(nv.AddOp, start, 8 * nv.layout_of(op.result.type).size)
        assert root is not None
        assert is_memref(root.type)
        zeros = [builder.constant(0)] * len(root.type.shape)
        start = builder.value(nv.BitAddressOp(root, zeros))
        if not zeros:
            size = builder.constant(8 * nv.layout_of(root.type.element_type).size, UI64.type)
            return start, builder.apply(nv.AddOp, start, size)
        return start, builder.value(
            nv.BitAddressOp(root, [builder.value(nv.DimOp(root, 0)), *zeros[1:]])
        )


def _has_no_tail(loop: nv.ForOp, lanes: int, indices: IndexAnalysis) -> bool:
    if (iterations := indices.trip_count(loop)) is not None:
        return iterations % lanes == 0
    span = indices.span(loop)
    ends_with_rows = any(_row_divisor(indices.atoms[atom]) > 1 for atom in span.atoms)
    return ends_with_rows and _divisor(span, indices) % lanes == 0


def _divisor(index: Polynomial, indices: IndexAnalysis) -> int:
    """A number that it is always a multiple of; 0 if it is always 0."""

    def of_atom(atom: int) -> int:
        return _row_divisor(value := indices.atoms[atom]) * indices.divisor(value)

    return gcd(*(factor * prod(map(of_atom, atoms)) for atoms, factor in index.terms))


def _row_divisor(value: SSAValue) -> int:
    """The last size of an aligned argument is a multiple of 16 bytes."""
    op = value.owner
    if not (isinstance(op, nv.DimOp) and is_marked(buffer := op.operands[0], marks.ALIGNED)):
        return 1
    type = buffer.type
    assert is_memref(type)
    is_last = op.dimension.data == len(type.shape) - 1
    return 8 * ALIGNMENT // gcd(8 * ALIGNMENT, element_bits(type.element_type)) if is_last else 1

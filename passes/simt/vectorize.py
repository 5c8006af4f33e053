"""Puts a vector loop before a loop, which stays to take the tail, or all if vectors cannot."""

from collections.abc import Sequence

from xdsl.dialects.builtin import StringAttr, UnitAttr, VectorType
from xdsl.ir import Operation, SSAValue

from ... import dialect as nv
from ...analysis.indices.polynomials import Polynomials
from ...dialect import ParallelType, marks
from ...dialect.numerics.dtypes import INDEX, UI64
from ...dialect.ops.memory.access import AccessOp
from ...dialect.types.attributes import THREAD_AXES
from ...dialect.types.layout import is_memref
from ..device_code import ops_within
from .bounds import Check, as_check, is_fixed_in, take_first_branch
from .building import Build, add_result, block_of, loops_in, set_unroll, unbind
from .monoid import Values
from .vector_body import PHILOX_WORDS, VectorBody, indices_at, neighbouring_draws
from .vector_plan import NotVectorizable, Touch, VectorPlan, bits_of, plan_vectors

_ASKED = (ParallelType.Vectorize, ParallelType.MisalignedVectorize)


def vectorize_loops(function: Operation) -> None:
    polynomials = Polynomials()
    for axis in THREAD_AXES[3:]:
        tied = [o for o in loops_in(function) if marks.TIED in o.attributes and o.binding is axis]
        _share_out_alike(tied, polynomials)
    loops = loops_in(function)
    innermost = set(filter(_is_innermost, loops))
    for loop in loops:
        is_asked = loop.binding in _ASKED
        try:
            if marks.TIED in loop.attributes:
                raise NotVectorizable(
                    "each thread must keep its elements, as in a loop that is not"
                )
            if loop not in innermost:
                raise NotVectorizable("it holds another bound loop")
            if marks.ANY_SHAPE not in loop.attributes:
                _Vectorizer(loop, polynomials).run()
        except NotVectorizable as reason:
            if is_asked or loop in innermost:
                loop.attributes[marks.REMARK] = StringAttr(f"Not vectorised: {reason}.")
        if is_asked:
            unbind(loop)


def _is_innermost(loop: nv.ForOp) -> bool:
    return (loop.binding in _ASKED or loop.binding in THREAD_AXES[3:]) and not any(
        inner.binding.spreads or inner.binding in _ASKED for inner in loops_in(loop)
    )


def _share_out_alike(tied: Sequence[nv.ForOp], polynomials: Polynomials) -> None:
    """Gives each thread the same runs of trips in all these loops, as Vectorize loops inside."""
    if not tied or not all(map(_is_innermost, tied)):
        return
    try:
        lanes = max(plan_vectors(loop, polynomials).lanes for loop in tied)
    except NotVectorizable:
        return
    for loop in tied:
        build = Build.before(loop)
        outer = nv.ForOp(
            loop.lower, loop.upper, build.constant(lanes), loop.initial, None, loop.binding
        )
        build.add(outer).attributes, loop.attributes = loop.attributes, {}
        for old, new in zip(loop.results, outer.results, strict=True):
            old.replace_all_uses_with(new)
        inner, (first, *carried) = build.inside(outer.body.block), outer.body.block.args
        first.name_hint = "first"
        end = inner.apply(nv.MinOp, inner.apply(nv.AddOp, first, lanes), loop.upper, "end")
        inner.move(loop)
        loop.operands = [first, end, loop.step, *carried]
        loop.parallel = nv.ParallelTypeAttr(ParallelType.Vectorize)
        inner.end(loop.results)
        set_unroll(outer, 1)


class _Vectorizer:
    def __init__(self, loop: nv.ForOp, polynomials: Polynomials) -> None:
        self._loop, self._polynomials = loop, polynomials
        self._build = Build.before(loop)

    def run(self) -> None:
        unchecked = self._build.place(self._loop.clone())
        try:
            check = self._remove_checks(unchecked)
            self._rewrite(unchecked, plan_vectors(unchecked, self._polynomials), check)
        finally:
            block_of(unchecked).erase_op(unchecked)

    def _remove_checks(self, loop: nv.ForOp) -> Check:
        """Takes out the branches that end a range early. Each margin is left less the counter."""
        polynomials, removed = self._polynomials, Check([], [])
        op = loop.body.block.first_op
        while op is not None:
            previous, following = op.prev_op, op.next_op
            check = as_check(op, loop, polynomials) if isinstance(op, nv.IfOp) else None
            if check and isinstance(op, nv.IfOp):
                limits = [margin + polynomials.of(loop.counter) for margin in check.margins]
                is_guard = limits or op.results or op.else_region.first_block is None
                if (
                    is_guard
                    and all(is_fixed_in(limit, loop, polynomials) for limit in limits)
                    and any(isinstance(inner, AccessOp) for inner in ops_within(op))
                ):
                    removed.margins.extend(limits)
                    removed.flags.extend(check.flags)
                    take_first_branch(op)
                    following = previous.next_op if previous else loop.body.block.first_op
            op = following
        return removed

    def _rewrite(self, model: nv.ForOp, plan: VectorPlan, check: Check) -> None:
        loop, build, polynomials = self._loop, self._build, self._polynomials
        upper = loop.upper
        for last in check.margins:
            upper = build.apply(nv.MinOp, upper, polynomials.build(last + 1, build), "end")
        if loop.binding is ParallelType.MisalignedVectorize:
            self._peel_head(plan)
        lower, trips = loop.lower, polynomials.trips(loop)
        conditions = [*check.flags, *self._conditions(model, plan, lower, upper)]
        branch = nv.IfOp(build.all(conditions, "fits_vectors"), [], [], nv.Predicate.Vectorize)
        fast, slow = (build.inside(region.block) for region in build.add(branch).regions)
        stop = fast.apply(nv.SubOp, upper, plan.lanes - 1, "vector_limit")
        binding = loop.binding if loop.binding.spreads else None
        main = fast.add(
            nv.ForOp(lower, stop, fast.constant(plan.lanes), loop.initial, None, binding)
        )
        main.attributes |= loop.attributes
        for old, new in zip(loop.body.block.args, main.body.block.args, strict=True):
            new.name_hint = old.name_hint
        body, (counter, *carried) = fast.inside(main.body.block), main.body.block.args
        body.end(VectorBody(model, plan, polynomials).fill(body, counter, carried))
        if binding:
            # Unrolling a strided loop starts with a long division, and other warps hide the wait.
            set_unroll(main, 1)
            loop.attributes[marks.ANY_SHAPE] = UnitAttr()
        if trips is None or trips > 4 * plan.lanes:
            set_unroll(loop, 1)
        results = [add_result(branch, result.type) for result in loop.results]
        if trips is not None and trips % plan.lanes == 0 and not check.margins:
            for old, new in zip(loop.results, results, strict=True):
                new.name_hint, old.name_hint = old.name_hint, None
                old.replace_all_uses_with(new)
            slow.move(loop)
            fast.end(main.results)
            slow.end(loop.results)
            return
        count = fast.apply(nv.MaxOp, fast.apply(nv.SubOp, upper, lower), 0)
        done = fast.apply(nv.AddOp, lower, fast.apply(nv.BitwiseAndOp, count, -plan.lanes))
        fast.end([*main.results, done])
        slow.end([*loop.initial, lower])
        for result, argument in zip(results, loop.body.block.args[1:], strict=True):
            result.name_hint = argument.name_hint
        start = add_result(branch, INDEX.type)
        start.name_hint = "tail"
        loop.operands = [start, loop.upper, loop.step, *results]

    def _peel_head(self, plan: VectorPlan) -> None:
        """Runs the trips one by one up to where the first store, or else load, is aligned."""
        loop, build = self._loop, self._build
        anchor = min(plan.offsets, key=lambda op: not isinstance(op, nv.StoreOp))
        alignment = _alignment_in_bits(anchor, plan)
        address = self._address(anchor, plan, loop.lower)
        ahead = build.apply(nv.BitwiseAndOp, build.value(nv.NegOp(address)), alignment - 1)
        count = build.value(nv.CastOp(build.apply(nv.DivOp, ahead, bits_of(anchor)), INDEX.type))
        end = build.apply(nv.MinOp, build.apply(nv.AddOp, loop.lower, count), loop.upper)
        end = build.apply(nv.MaxOp, end, loop.lower, "head_end")
        head = loop.clone()
        head.operands[1] = end
        unbind(head)
        set_unroll(head, 1)
        has_head = build.apply(nv.LtOp, loop.lower, end)
        branch = build.add(
            nv.IfOp(has_head, [head], [] if head.results else None, nv.Predicate.Misaligned)
        )
        for region, values in zip(branch.regions, (head.results, loop.initial), strict=True):
            if values:
                build.inside(region.block).end(values)
        results = [add_result(branch, type) for type in head.result_types]
        loop.operands = [end, loop.upper, loop.step, *results]

    def _address(self, op: Operation, plan: VectorPlan, counter: SSAValue) -> SSAValue:
        assert isinstance(op, AccessOp)
        indices = indices_at(op, counter, plan, self._polynomials, self._build)
        name = op.accessed.name_hint
        return self._build.value(nv.BitAddressOp(op.accessed, indices), name and f"{name}_at")

    def _conditions(
        self, model: nv.ForOp, plan: VectorPlan, lower: SSAValue, upper: SSAValue
    ) -> Values:
        build, polynomials = self._build, self._polynomials
        conditions: list[SSAValue] = []
        for op in plan.offsets:
            address, mask = self._address(op, plan, lower), _alignment_in_bits(op, plan) - 1
            conditions.append(build.apply(nv.EqOp, build.apply(nv.BitwiseAndOp, address, mask), 0))
        for draw in neighbouring_draws(model, plan, polynomials):
            offset = polynomials.of(draw.element) - polynomials.of(model.counter)
            first = polynomials.build(offset + polynomials.of(lower), build)
            within = build.apply(nv.BitwiseAndOp, first, PHILOX_WORDS - 1)
            conditions.append(build.apply(nv.EqOp, within, 0))
        for first, second, may_coincide in plan.overlaps:
            (a, a_end), (b, b_end) = (self._range(t, plan, lower, upper) for t in (first, second))
            apart = [build.apply(nv.LeOp, *pair, "is_before") for pair in ((a_end, b), (b_end, a))]

            safe = build.apply(nv.LogicalOrOp, apart[0], apart[1], "are_apart")
            same = may_coincide and build.apply(nv.EqOp, a, b)
            conditions.append(build.apply(nv.LogicalOrOp, safe, same) if same else safe)
        return conditions

    def _range(
        self, touch: Touch, plan: VectorPlan, lower: SSAValue, upper: SSAValue
    ) -> tuple[SSAValue, SSAValue]:
        build, op, root = self._build, touch.op, touch.root
        if op in plan.offsets:
            return self._address(op, plan, lower), self._address(op, plan, upper)
        if op in plan.fixed_loads:
            assert isinstance(op, nv.LoadOp)
            start = self._address(op, plan, lower)
            return start, build.apply(nv.AddOp, start, 8 * nv.layout_of(op.result.type).size)
        assert root is not None
        assert is_memref(root.type)
        zeros = [build.constant(0)] * len(root.type.shape)
        start = build.value(nv.BitAddressOp(root, zeros))
        if not zeros:
            size = build.constant(8 * nv.layout_of(root.type.element_type).size, UI64.type)
            return start, build.apply(nv.AddOp, start, size)
        return start, build.value(
            nv.BitAddressOp(root, [build.value(nv.DimOp(root, 0)), *zeros[1:]])
        )


def _alignment_in_bits(op: Operation, plan: VectorPlan) -> int:
    assert isinstance(op, AccessOp)
    return 8 * nv.layout_of(VectorType(op.memref.element_type, [plan.lanes])).alignment

"""Outer-loop vectorisation: finds the serial loops that can run once for all lanes of a vector.

In `for c: y[c] = sum over r of x[r, c] * w[r]`, all lanes go through the same rows. So the loop
over r can carry a vector of sums, and load a vector of x and one element of w in each iteration.
Run lane by lane instead, it would use a quarter of each sector that it loads.
"""

from xdsl.ir import Operation, SSAValue

from ... import dialect as nv
from ...analysis.effects import effects_within, is_speculatable
from ...analysis.indices.index_analysis import IndexAnalysis
from ...analysis.indices.polynomials import Polynomial
from ...dialect.numerics.dtypes import INDEX
from ...dialect.traversal import body_of, is_inside
from .vector_plan import VectorPlan, can_load_whole, counter_offset, has_vector_form, is_lane

_SERIAL = (nv.ParallelType.Serial, nv.ParallelType.Unroll)


def plan_inner_loops(outer: nv.ForOp, plan: VectorPlan, indices: IndexAnalysis) -> None:
    # They will run before the ops that go lane by lane, so none of those may write.
    if any(effect.writes and op not in plan.offsets for op, effect in effects_within(outer)):
        return
    for op in outer.body.ops:
        nest = _Nest(outer, plan.lanes, indices)
        if isinstance(op, nv.ForOp) and nest.can_carry_vectors(op) and nest.offsets:
            plan.inner_loops.add(op)
            plan.inner_offsets |= nest.offsets


class _Nest:
    def __init__(self, outer: nv.ForOp, lanes: int, indices: IndexAnalysis) -> None:
        self._outer, self._lanes, self._indices = outer, lanes, indices
        self._uniform: set[SSAValue] = set()
        """The nest's values that are the same in all lanes."""
        self.offsets: dict[Operation, Polynomial] = {}

    def _is_uniform(self, value: SSAValue) -> bool:
        return value in self._uniform or not is_inside(value, self._outer)

    def can_carry_vectors(self, loop: nv.ForOp) -> bool:
        if loop.binding not in _SERIAL or loop.stages or not all(map(is_lane, loop.results)):
            return False
        self._uniform.add(loop.counter)
        return all(map(self._is_uniform, loop.operands[:3])) and all(
            map(self._serves_all_lanes, body_of(loop.body.block))
        )

    def _serves_all_lanes(self, op: Operation) -> bool:
        if isinstance(op, nv.ForOp):
            return self.can_carry_vectors(op)
        is_load = isinstance(op, nv.LoadOp) and not op.is_volatile
        if all(map(self._is_uniform, op.operands)):
            self._uniform.update(op.results)
            return is_load or is_speculatable(op) or isinstance(op, nv.ScalarOp)
        if isinstance(op, nv.LoadOp):
            return is_load and self._is_vector_load(op)
        # An index that differs between lanes is of use only in a subscript, which is made anew.
        return has_vector_form(op) or (is_speculatable(op) and op.result_types == (INDEX.type,))

    def _is_vector_load(self, load: nv.LoadOp) -> bool:
        indices = self._indices
        if is_inside(load.buffer, self._outer) or not can_load_whole(load, self._lanes):
            return False
        *rows, column = load.subscripts
        if (offset := counter_offset(column, self._outer, indices)) is None:
            return False
        self.offsets[load] = offset
        atoms = (indices.atoms[atom] for row in rows for atom in indices.of(row).atoms)
        return all(map(self._is_uniform, atoms))

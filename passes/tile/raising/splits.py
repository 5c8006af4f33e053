"""How blocks share a nest's inner loops, and the workspaces for their partial results."""

from functools import partial, reduce
from typing import NamedTuple

from xdsl.dialects.builtin import i1
from xdsl.ir import Operation, SSAValue

from .... import dialect as nv
from ....analysis.indices.formulas import Formulas
from ....dialect.builder.op_builder import OpBuilder
from ...rewriting import add_workspace
from .nests import Nest, Step, guards_of
from .plans import BLOCKS_WANTED, VECTOR_BITS, Kind, Plan, bits_of

_LEAST_TILES = 4
"""Of columns, that pay for a block's partial results. A row has only one of those."""


class Split(NamedTuple):
    parts: SSAValue
    """How many partial results each of the `rows` has."""
    rows: SSAValue
    buffers: dict[Operation, list[SSAValue]]
    """By the op that combines."""


def parts_of(nest: Nest, plan: Plan) -> SSAValue:
    """How many blocks share a row. Where tiles are more, each takes every so many."""
    here, length = OpBuilder.before(nest.outer[0]), nest.inner[0].upper
    side = plan.sides[nest.inner[0]]
    if plan.anchor:
        length = here.apply(nv.AddOp, length, VECTOR_BITS // bits_of(plan.anchor) - 1)
    least = _LEAST_TILES if plan.kind is Kind.COLUMNS and not plan.split else 1
    tiles = here.apply(nv.CeilDivOp, length, side * (1 if plan.is_resident else least), "parts")
    if plan.is_resident or plan.split:
        return tiles if plan.is_resident else here.apply(nv.MinOp, tiles, plan.split or 1, "parts")
    rows = (here.apply(nv.CeilDivOp, a.upper, plan.sides.get(a, 1)) for a in nest.outer)
    blocks = here.apply(nv.MinOp, reduce(partial(here.apply, nv.MulOp), rows), BLOCKS_WANTED)
    wanted = here.apply(nv.DivOp, here.constant(BLOCKS_WANTED), blocks)
    return here.apply(nv.MinOp, tiles, wanted, "parts")


def may_be_empty(step: Step, plan: Plan) -> bool:
    """Whether a partial result needs a flag that says if it holds anything."""
    return isinstance(step.op, nv.CombineOp) and bool(plan.anchor or guards_of(step.op))


def split_of(nest: Nest, plan: Plan, kernel: nv.KernelOp, parts: SSAValue) -> Split:
    here = OpBuilder.before(nest.outer[0])
    rows = reduce(partial(here.apply, nv.MulOp), (loop.upper for loop in nest.outer))
    formulas = Formulas((), only_indices=True, is_needed=True)
    length = formulas.formula(here.apply(nv.MulOp, rows, parts))
    assert length is not None
    buffers: dict[Operation, list[SSAValue]] = {}
    for step in (step for steps in nest.steps.values() for step in steps):
        types = [*(share.type for share in step.shares), *[i1] * may_be_empty(step, plan)]
        buffers[step.op] = [
            add_workspace(kernel, type, f"partials{len(kernel.args)}", length) for type in types
        ]
    return Split(parts, rows, buffers)

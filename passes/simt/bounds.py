"""Branches that only check indices against bounds."""

from typing import NamedTuple

from xdsl.ir import SSAValue

from ... import dialect as nv
from ...analysis.indices.index_analysis import IndexAnalysis, Inequality
from ..rewriting import dissolve, replace


class Check(NamedTuple):
    bounds: list[Inequality]
    """It holds if all of these do, and all `flags` are true."""
    flags: list[SSAValue]
    """They come from outside the loop."""


def as_check(branch: nv.IfOp, loop: nv.ForOp, indices: IndexAnalysis) -> Check | None:
    check = Check([], [])
    for value, inequality in indices.conjuncts(branch.condition, loop):
        if inequality is not None:
            check.bounds.append(inequality)
        elif indices.is_inside(value, loop):
            return None
        else:
            check.flags.append(value)
    return check


def take_first_branch(branch: nv.IfOp) -> None:
    replace(branch, dissolve(branch.then_region, branch))

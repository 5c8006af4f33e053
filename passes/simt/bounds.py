"""Branches that only check indices against bounds."""

from typing import NamedTuple

from xdsl.ir import SSAValue

from ... import dialect as nv
from ...analysis.indices.polynomials import Polynomial, Polynomials
from ...dialect.numerics.dtypes import INDEX
from .building import dissolve, is_inside, replace

_MOST_PARTS = 16
# Whether the left side is the larger, and by how much at least.
_COMPARISONS: dict[type, tuple[bool, int]] = {
    nv.LtOp: (False, 1),
    nv.LeOp: (False, 0),
    nv.GtOp: (True, 1),
    nv.GeOp: (True, 0),
}


class Check(NamedTuple):
    margins: list[Polynomial]
    """It holds if none of these is negative, and all `flags` are true."""
    flags: list[SSAValue]
    """They come from outside the loop."""


def as_check(branch: nv.IfOp, loop: nv.ForOp, polynomials: Polynomials) -> Check | None:
    check, parts = Check([], []), [branch.condition]
    for part in parts:
        op = part.owner
        if not is_inside(part, loop):
            check.flags.append(part)
        elif isinstance(op, nv.LogicalAndOp | nv.BitwiseAndOp) and len(parts) < _MOST_PARTS:
            parts += op.operands
        elif isinstance(op, nv.BinaryOp) and type(op) in _COMPARISONS and op.lhs.type == INDEX.type:
            is_left, least = _COMPARISONS[type(op)]
            difference = polynomials.of(op.lhs) - polynomials.of(op.rhs)
            check.margins.append(difference * (1 if is_left else -1) - least)
        else:
            return None
    return check


def is_fixed_in(polynomial: Polynomial, loop: nv.ForOp, polynomials: Polynomials) -> bool:
    return not any(is_inside(polynomials.values[atom], loop) for atom in polynomial.atoms)


def take_first_branch(branch: nv.IfOp) -> None:
    replace(branch, dissolve(branch.then_region, branch))

"""Turns what an op's `simplified` gives into ops and values."""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from ..traversal import is_terminator
from ..types.compound import generics_in
from ..types.constant_syntax import ConstantAttr
from ..types.constants import Constant, Unspecified
from .base import Inlined, NvOp
from .constant import ConstantOp, element_constant_of


class Replacement(NamedTuple):
    ops: Sequence[Operation]
    """They are in no block yet, and go before the replaced op."""
    values: Sequence[SSAValue]


def replacement_for(op: NvOp) -> Replacement | None:
    """Takes an inlined block's ops out of `op`, so the replacement must then be made."""
    # What is simpler for one dtype need not be for another.
    if any(generics_in(value.type) for value in (*op.operands, *op.results)):
        return None
    try:
        simpler = op.simplified()
    except Unspecified:
        return None
    if isinstance(simpler, Constant):
        # Until the width of an index is fixed, a value past 32 bits is not known to be the result.
        known = (element_constant_of(value) for value in op.operands)
        if simpler.wide_index and not any(constant and constant.wide_index for constant in known):
            return None
        properties = {"value": ConstantAttr(simpler)}
        simpler = ConstantOp.create(result_types=op.result_types, properties=properties)
    if isinstance(simpler, Operation):
        simpler.location = op.location
        return Replacement((simpler,), simpler.results)
    if simpler is None:
        return None
    op.before_replacement()
    return _take_out(simpler) if isinstance(simpler, Inlined) else Replacement((), simpler)


def _take_out(inlined: Inlined) -> Replacement:
    block = inlined.block
    for argument, value in zip(block.args, inlined.arguments, strict=True):
        argument.replace_all_uses_with(value)
    ops = list(block.ops)
    values = ops.pop().operands if ops and is_terminator(ops[-1]) else ()
    return Replacement([block.detach_op(op) for op in ops], tuple(values)[inlined.skipped :])

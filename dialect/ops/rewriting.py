"""Turns what an op's `simplified` gives into ops and values."""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Operation, SSAValue

from ..marks import ONCE
from ..types.compound import generics_in
from ..types.constant_syntax import ConstantAttr
from ..types.constants import Constant, Unspecified
from .base import NvOp
from .control.structured import ConditionOp, ForOp, YieldOp
from .folding import Inlined, constant_of
from .scalar.values import ConstantOp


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
        known = (constant_of(value) for value in op.operands)
        if simpler.wide_index and not any(constant and constant.wide_index for constant in known):
            return None
        properties = {"value": ConstantAttr(simpler)}
        simpler = ConstantOp.create(result_types=op.result_types, properties=properties)
    if isinstance(simpler, Operation):
        simpler.location = op.location
        return Replacement((simpler,), simpler.results)
    if simpler is None:
        return None
    replacement = _take_out(simpler) if isinstance(simpler, Inlined) else Replacement((), simpler)
    if op.regions and any(isinstance(o, ForOp) and o.binding.spreads for o in op.walk()):
        function: Operation | None = op
        while function is not None and "sym_name" not in function.properties:
            function = function.parent_op()
        if function is not None:
            function.attributes[ONCE] = UnitAttr()
    return replacement


def _take_out(inlined: Inlined) -> Replacement:
    block = inlined.block
    for argument, value in zip(block.args, inlined.arguments, strict=True):
        argument.replace_all_uses_with(value)
    ops = list(block.ops)
    last = ops[-1] if ops else None
    values = ops.pop().operands if isinstance(last, YieldOp | ConditionOp) else ()
    skipped = 1 if isinstance(last, ConditionOp) else 0
    return Replacement([block.detach_op(op) for op in ops], tuple(values)[skipped:])

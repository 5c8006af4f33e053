"""The loops over blocks of a raised nest."""

from collections.abc import Mapping
from functools import partial, reduce

from xdsl.ir import SSAValue

from .... import dialect as nv
from ....dialect.builder.op_builder import OpBuilder

_AXES = ("BIDx", "BIDy", "BIDz")


def loops_over_blocks(
    here: OpBuilder, counts: Mapping[nv.ForOp, SSAValue]
) -> tuple[OpBuilder, dict[nv.ForOp, SSAValue]]:
    """Gives their inside, and a block's number along each loop. The last loop gets BIDx, and those
    that a grid has no axis for share BIDz.
    """
    loops, numbers = [*counts], dict[nv.ForOp, SSAValue]()
    groups = [group for group in (loops[:-2], loops[-2:-1], loops[-1:]) if group]
    totals = [reduce(partial(here.apply, nv.MulOp), (counts[a] for a in g)) for g in groups]
    for group, total, axis in zip(groups, totals, _AXES[: len(groups)][::-1], strict=True):
        made = here.insert(nv.ForOp(here.constant(0), total, here.constant(1), (), None, axis))
        here, number = here.inside(made.body.block), made.counter
        number.name_hint = group[0].counter.name_hint if len(group) == 1 else None
        for loop in reversed(group[1:]):
            numbers[loop] = here.apply(nv.ModOp, number, counts[loop])
            number = here.apply(nv.DivOp, number, counts[loop])
        numbers[group[0]] = number
    return here, numbers

"""Rewrites of upstream's ops as simpler ones of upstream's, for which there are rules.

They change the code in place, so they are not for host code that is to be left as it is.
"""

from collections.abc import Callable

from xdsl.dialects.builtin import ModuleOp, UnrealizedConversionCastOp
from xdsl.ir import Operation

from ...dialect.errors import name_of
from ..rewriting import replace
from .converter import on_behalf_of
from .symbols import Symbols


def lift_control_flow(root: Operation) -> None:
    """Makes one block of each region under `root`, unless it has branches other than `cf`'s."""
    regions = [region for op in root.walk() for region in op.regions if len(region.blocks) > 1]
    for region in reversed(regions):
        # Like the one below, it imports dialects of xDSL's that most programs can start without.
        from .cf.lifting import lift_region

        lift_region(region)


def prepare(root: Operation) -> None:
    """Lifts the branches under `root`, and decomposes the ops on memrefs that have no rule."""
    lift_control_flow(root)
    for op in list(root.walk()):
        if isinstance(op, UnrealizedConversionCastOp) and op.operand_types == op.result_types:
            # xDSL's stencil lowering leaves these.
            replace(op, op.operands)
        elif name_of(op) == "linalg.softmax" and not op.results:
            from .softmax import decompose_softmax

            with on_behalf_of(op):
                decompose_softmax(op)
        elif name_of(op) in ("bufferization.clone", "memref.realloc"):
            from .copies import decompose_copy

            with on_behalf_of(op):
                decompose_copy(op)


def prepare_parallel_work(module: ModuleOp, is_work: Callable[[Operation], bool]) -> None:
    """For the functions that may become kernels, and those that they call."""
    symbols = Symbols(module)
    for function in symbols.reached_from(symbols.reaching(is_work) - symbols.host_only()):
        prepare(function)

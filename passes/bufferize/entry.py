"""The pass. Its rules are imported only when it runs."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ...dialect import OpError
from ..device_code import modules_in, shown_by_xdsl


def bufferize(module: ModuleOp) -> dict[str, OpError]:
    """Rewrites each function that has tensors, and gives the reason for each that keeps them."""
    from .functions import bufferize_functions

    modules = list(modules_in(module))
    return {name: why for each in modules for name, why in bufferize_functions(each).items()}


@dataclass(frozen=True)
class BufferizePass(ModulePass):
    """Rewrites functions on tensors as functions on memrefs."""

    name = "nv-bufferize"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        with shown_by_xdsl():
            for error in bufferize(op).values():
                raise error

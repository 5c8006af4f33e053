"""The passes from upstream's dialects to nv. Their rules are imported only when there is a use."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ..dialect import OpError
from ..dialect.ops.upstream import holds_upstream
from ..lowering import CudaOptions
from .device_code import modules_in, shown_by_xdsl


def convert_to_nv(root: ModuleOp, index_bits: int, all_functions: bool = False) -> None:
    if holds_upstream(root):
        from .convert.functions import convert_module
        from .convert.named_ops import normalize_named_ops

        normalize_named_ops(root)
        for module in list(modules_in(root)):
            convert_module(module, index_bits, all_functions)


def convert_linalg_to_nv(
    root: ModuleOp, index_bits: int, only_callable: bool = False, warns: bool = True
) -> dict[str, OpError]:
    """Gives the reason for each function that could not become a kernel.

    With `only_callable`, that includes one whose name no kernel can have. With `warns`, a function
    whose parallel work gets one block gives a warning.
    """
    if not holds_upstream(root):
        return {}
    from .convert.named_ops import normalize_named_ops
    from .convert.preparation import prepare_parallel_work
    from .fusion.kernels import make_kernels
    from .fusion.planner import is_parallel_work

    normalize_named_ops(root)
    modules = list(modules_in(root))
    for module in modules:
        prepare_parallel_work(module, is_parallel_work)
    return {
        name: why
        for each in modules
        for name, why in make_kernels(each, index_bits, only_callable, warns).items()
    }


@dataclass(frozen=True)
class ConvertToNvPass(ModulePass):
    """Rewrites upstream's ops as nv's, in all code but the host's."""

    name = "convert-to-nv"

    index_bits: int = 64

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        CudaOptions(index_bits=self.index_bits)  # Checks it.
        with shown_by_xdsl():
            convert_to_nv(op, self.index_bits, all_functions=True)


@dataclass(frozen=True)
class ConvertLinalgToNvPass(ModulePass):
    """Turns each function of linalg ops or parallel loops into a fused kernel of bound loops."""

    name = "convert-linalg-to-nv"

    index_bits: int = 64

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        CudaOptions(index_bits=self.index_bits)  # Checks it.
        with shown_by_xdsl():
            for error in convert_linalg_to_nv(op, self.index_bits).values():
                raise error

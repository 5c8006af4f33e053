"""The passes that make host programs. Their code is imported only when they run."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

from xdsl.context import Context
from xdsl.dialects.builtin import FunctionType, ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from ...dialect import CudaSourceOp, HostFuncOp, KernelOp, OpError
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.ops.control.structured import loops_in
from ...dialect.ops.upstream import holds_upstream
from ...dialect.traversal import symbol_name
from ...dialect.types.layout import is_memref
from ...lowering import CudaOptions
from ..collector import without_collections
from ..conversion import convert_linalg_to_nv, convert_to_nv
from ..device_code import modules_in, shown_by_xdsl


def host_functions_in(root: ModuleOp) -> Iterator[HostFuncOp]:
    return (op for module in modules_in(root) for op in module.ops if isinstance(op, HostFuncOp))


def make_host_programs(
    root: ModuleOp, index_bits: int, makes_tiles: bool = True, tf32: bool = False
) -> dict[str, OpError]:
    """Gives the reason for each function that could become neither a program nor a kernel.

    Without `makes_tiles`, matmuls are not yet raised to tiles.
    """
    failures: dict[str, OpError] = {}
    for function in list(host_functions_in(root)):
        _outline(function)
    if holds_upstream(root) or any(_is_bare_program(op) for m in modules_in(root) for op in m.ops):
        failures = _convert(root, index_bits, outlines=True)
        if failures:
            # As one kernel, a function can reuse a block's buffer from launch to launch.
            convert_linalg_to_nv(root, index_bits, only_callable=True, warns=False)
            left = {symbol_name(op) for op in root.walk() if op.name == "func.func"}
            failures = {name: why for name, why in failures.items() if name in left}
    if any(host_functions_in(root)):
        MergeKernelsPass().run(root)
        if makes_tiles:
            RaiseContractionsPass(tf32=tf32).run(root)
        PlanBuffersPass(index_bits).run(root)
    return failures


def _is_bare_program(op: Operation) -> bool:
    """One may have no op of upstream's at all, as when it only returns its argument."""
    if op.name != "func.func":
        return False
    type = cast(FunctionType, op.properties["function_type"])
    has_tensors = any(each.name == "tensor" for each in type.inputs)
    return has_tensors or any(map(is_memref, type.outputs)) or symbol_name(op) == "main"


@without_collections()
def _convert(root: ModuleOp, index_bits: int, outlines: bool) -> dict[str, OpError]:
    from ..bufferize import bufferize
    from ..convert.named_ops import normalize_named_ops
    from .conversion import make_host_functions

    normalize_named_ops(root)
    with_tensors = {n: why for module in modules_in(root) for n, why in bufferize(module).items()}
    convert_to_nv(root, index_bits)
    found = (make_host_functions(each, index_bits, outlines) for each in list(modules_in(root)))
    return {name: why for each in found for name, why in each.items()} | with_tensors


def _outline(function: HostFuncOp) -> None:
    from .outlining import outline_kernels

    siblings = function.parent.ops if function.parent else ()
    taken = {symbol_name(op) for op in siblings if "sym_name" in op.properties}
    for kernel in outline_kernels(function, taken):
        OpBuilder.before(function).move(kernel).check()


@dataclass(frozen=True)
class HostPass(ModulePass):
    index_bits: int = 64

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        CudaOptions(index_bits=self.index_bits)  # Checks it.
        with shown_by_xdsl():
            self.run(op)

    def run(self, root: ModuleOp) -> None:
        raise NotImplementedError


@dataclass(frozen=True)
class MakeHostProgramsPass(HostPass):
    """Turns each function that is a whole program into an `nv.host` and its kernels."""

    name = "nv-make-host-programs"

    tf32: bool = False

    def run(self, root: ModuleOp) -> None:
        for error in make_host_programs(root, self.index_bits, tf32=self.tf32).values():
            raise error


class ConvertToHostPass(HostPass):
    """Turns each such function into an `nv.host` whose device code is fused, but still in line."""

    name = "convert-to-nv-host"

    def run(self, root: ModuleOp) -> None:
        for error in _convert(root, self.index_bits, outlines=False).values():
            raise error


class OutlineKernelsPass(HostPass):
    """Moves the device code of host functions into kernels."""

    name = "nv-outline-kernels"

    def run(self, root: ModuleOp) -> None:
        for function in list(host_functions_in(root)):
            _outline(function)


class MergeKernelsPass(HostPass):
    """Keeps one of each set of equal private kernels."""

    name = "nv-merge-kernels"

    def run(self, root: ModuleOp) -> None:
        from .merging import merge_kernels

        for module in modules_in(root):
            merge_kernels(module)


@dataclass(frozen=True)
class RaiseContractionsPass(HostPass):
    """Rewrites with tiles each private kernel that is one matmul, or attention, in bound loops."""

    name = "nv-raise-contractions"

    tf32: bool = False
    """Lets tensor cores multiply f32, with 10 bits of each mantissa."""

    def run(self, root: ModuleOp) -> None:
        for module in modules_in(root):
            for kernel in [op for op in module.ops if isinstance(op, KernelOp) and op.private]:
                if any(loop.results and not loop.parallel for loop in loops_in(kernel)):
                    from ..tile.raising.attention import raise_attention
                    from ..tile.raising.contractions import raise_contraction

                    if not raise_attention(kernel, self.tf32):
                        raise_contraction(kernel, self.tf32)


class PlanBuffersPass(HostPass):
    """Places each host function's temporaries in one allocation."""

    name = "nv-plan-buffers"

    def run(self, root: ModuleOp) -> None:
        from .buffers import plan_buffers

        for function in host_functions_in(root):
            plan_buffers(function, self.index_bits)


class ExpandLaunchesPass(HostPass):
    """Once kernels are lowered, has each launch compute its shape and its workspaces."""

    name = "nv-expand-launches"

    def run(self, root: ModuleOp) -> None:
        from ...lowering.host.launches import expand_launches

        for module in modules_in(root):
            sources = (op for op in module.ops if isinstance(op, CudaSourceOp))
            abi = {name: kernel for source in sources for name, kernel in source.abi.items()}
            for function in (op for op in module.ops if isinstance(op, HostFuncOp)):
                expand_launches(function, abi)

"""Looks at what the PyTorch back end makes of a function, without building or running anything."""

from contextlib import suppress

import torch

from xdsl_nv import dialect as nv
from xdsl_nv.frontend.torch.backend import traced
from xdsl_nv.frontend.torch.options import Options
from xdsl_nv.passes.host.passes import make_host_programs
from xdsl_nv.syntax.parser import parse


class _Traced(Exception):
    pass


def partitions(function, *arguments, dynamic=None, **options):
    """By their kinds: "inference", or "forward" and "backward"."""
    found = {}

    def finish(partition, kind):
        found[kind] = partition

    def backend(module, inputs):
        with torch._functorch.config.patch(force_non_lazy_backward_lowering=True):
            traced(module, inputs, Options(**options), finish)
        return stop

    def stop(*_):
        raise _Traced

    torch.compiler.reset()
    with suppress(_Traced):
        torch.compile(function, backend=backend, fullgraph=True, dynamic=dynamic)(*arguments)
    return found


def host_ops(partition):
    """Of its one program, once it is fused and raised to tiles."""
    (program,) = partition.programs
    module = parse(program.source.data, program.source.name)
    assert not make_host_programs(module, 64)
    return list(module.walk())


def launched_dots(partition):
    """For each launch, the element types of the matmuls in its kernel."""
    ops = host_ops(partition)
    kernels = {op.sym_name.data: op for op in ops if isinstance(op, nv.KernelOp)}
    launched = (kernels[op.label.root_reference.data] for op in ops if isinstance(op, nv.LaunchOp))
    return [
        [str(op.a.type.element) for op in kernel.walk() if isinstance(op, nv.DotOp)]
        for kernel in launched
    ]

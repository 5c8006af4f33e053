"""A kernel as an operator that can be named, checked and given a gradient."""

from typing import Any

import torch
from torch._library.custom_ops import CustomOpDef
from xdsl.ir import Attribute

from ...dialect import Kind, PointerType, dtype_of
from ...dialect.types.compound import representation
from ...dialect.types.layout import is_memref, sizes_of
from ...runtime.errors import ArgumentError
from ...runtime.torch_ops.calls import split
from ...runtime.torch_ops.operators import operator_for
from ...runtime.tracing import Traceable


def custom_op(
    kernel: Traceable, /, *arguments: Any, op_name: str | None = None, **keywords: Any
) -> CustomOpDef:
    """The operator in `torch.ops.xdsl_nv` for calls of the kernel that are like this one.

    It takes the call's tensors and run-time numbers in order, those of launch options included.
    Constants and other options are part of it. Nothing is run, so the tensors may be on "meta".
    A kernel from `load` needs no arguments here if it takes only arrays and scalars.

    Without `op_name`, it is the operator that a traced call of the kernel becomes.
    """
    if not isinstance(kernel, Traceable):  # pyright: ignore[reportUnnecessaryIsInstance]
        raise TypeError(
            f'expected program["name"] or an @nv.kernel, not a {kernel.__class__.__name__}'
        )
    if not arguments and not hasattr(kernel, "function"):
        interface = kernel._interface((), {})  # pyright: ignore[reportPrivateUsage]
        arguments = tuple(_example(interface.name, type) for type in interface.types or ())
    template, _, forms, constants = split(kernel, arguments, keywords, merges=False)
    return operator_for(kernel, template, forms, constants, op_name).definition


def _example(kernel: str, type: Attribute) -> object:
    if is_memref(type := representation(type)):
        return torch.empty((0,) * len(sizes_of(type)), device="meta")
    if isinstance(type, PointerType):
        return torch.empty(0, device="meta")
    if (dtype := dtype_of(type)) is None:
        raise ArgumentError(f"@{kernel} takes {type}, so custom_op needs the arguments of a call")
    return 0 if dtype.kind in Kind.INTEGER else False if dtype.kind is Kind.BOOL else 0.0

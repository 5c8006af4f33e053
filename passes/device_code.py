"""Finds a module's device code."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import cast

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, FunctionType, ModuleOp, SymbolRefAttr
from xdsl.ir import Attribute, Operation
from xdsl.utils.exceptions import PassFailedException

from ..analysis.call_graph import CallGraph
from ..dialect import CudaSourceOp, GlobalOp, HostFuncOp, KernelOp, NvOp, OpError
from ..dialect.errors import name_of
from ..dialect.ops.effects import is_pure
from ..dialect.ops.scalar.base import ScalarOp
from ..dialect.ops.scalar.random import RandomOp
from ..dialect.traversal import callee_name, ops_within, symbol_name
from ..dialect.types.layout import is_memref

WHAT_IS_DEVICE_CODE = (
    "device code is every nv.kernel, every func.func that holds an nv op, and all that these call; "
    "also what gpu.func and gpu.launch hold, and what convert-linalg-to-nv makes of linalg and "
    "scf.parallel. Stencils must first be lowered, and serial loops made parallel, "
    "as affine-parallelize does"
)


@dataclass(frozen=True)
class DeviceCode:
    functions: list[Operation]
    """In the module's order."""
    needed_by_host: set[Operation]


def modules_in(module: ModuleOp) -> Iterator[ModuleOp]:
    """The module and those nested in it, each of which has its own device code."""
    yield module
    for op in module.ops:
        if isinstance(op, ModuleOp):
            yield from modules_in(op)


def is_nv_scalar_op(op: Operation) -> bool:
    return isinstance(op, ScalarOp | RandomOp) and is_pure(type(op))


def is_device_op(op: Operation) -> bool:
    """Whether it makes its function device code.

    Any nv op does, except a scalar op in the linalg of a function of tensors.
    """
    if not is_nv_scalar_op(op):
        return isinstance(op, NvOp)
    is_in_linalg, outer = False, op.parent_op()
    while outer is not None and outer.name != "func.func":
        is_in_linalg |= name_of(outer).startswith("linalg.")
        outer = outer.parent_op()
    return not (is_in_linalg and outer is not None and is_of_tensors(outer))


def is_of_tensors(function: Operation) -> bool:
    """Whether it takes or gives a tensor, or shows that it did before bufferization."""
    type, marks = map(function.get_attr_or_prop, ("function_type", "arg_attrs"))
    return isinstance(type, FunctionType) and (
        any(each.name == "tensor" for each in (*type.inputs, *type.outputs))
        or any(map(is_memref, type.outputs))
        or any(
            "bufferization.writable" in each.data
            for each in cast(ArrayAttr[DictionaryAttr] | None, marks) or ()
        )
    )


def find_device_code(module: ModuleOp) -> DeviceCode:
    functions: dict[str, Operation] = {}
    lowered: set[str] = set()
    for op in module.ops:
        if isinstance(op, CudaSourceOp):
            lowered.update(name.data for name in op.functions)
        elif isinstance(op, KernelOp) or op.name == "func.func":
            functions[symbol_name(op)] = op
        elif not isinstance(op, ModuleOp | HostFuncOp | GlobalOp):
            _reject_stray_device_code(op)

    # A function that an earlier run lowered is still here only for the host's sake.
    pending = [
        op
        for name, op in functions.items()
        if isinstance(op, KernelOp)
        or (name not in lowered and any(map(is_device_op, ops_within(op))))
    ]
    graph = CallGraph(op for op in functions.values() if op.regions[0].blocks)
    device = set(pending if len(pending) == len(functions) else graph.reachable_from(pending))
    for function in functions.values() if len(pending) < len(functions) else ():
        for call in graph.calls_in(function) if function in device else ():
            if graph.callee(call) is None:
                name = callee_name(call)
                raise OpError(
                    call, f"device code can only call a function with a body, not @{name}"
                )

    host = [op for op in module.ops if op not in device and not isinstance(op, CudaSourceOp)]
    ordered = [op for op in functions.values() if op in device]
    return DeviceCode(ordered, _referenced_from(host, functions) & device)


def rewrite_device_code(
    root: ModuleOp, rewrite: Callable[[list[Operation], list[str]], list[Operation]]
) -> None:
    """For a pass. `rewrite` takes the functions and the names of those that the host needs."""
    with shown_by_xdsl():
        for module in list(modules_in(root)):
            device, block = find_device_code(module), module.body.block
            functions = rewrite(device.functions, [*map(symbol_name, device.needed_by_host)])
            previous = device.functions[0] if device.functions else None
            for function in functions:
                if previous is not None and function.parent is None:
                    block.insert_op_after(function, previous)
                previous = function
            for function in set(device.functions).difference(functions):
                block.erase_op(function)


@contextmanager
def shown_by_xdsl() -> Generator[None]:
    """For a pass: makes xDSL show the op at fault."""
    try:
        yield
    except OpError as error:
        error.op.emit_error(str(error), PassFailedException(str(error)))


def _reject_stray_device_code(op: Operation) -> None:
    for inner in (op, *ops_within(op)):
        if inner.name == "gpu.func":
            raise OpError(inner, "must be in a gpu.module, and go through convert-to-nv first")
        if isinstance(inner, NvOp):
            raise OpError(inner, "must be inside an nv.kernel or a func.func of a builtin.module")


def _referenced_from(
    host: Iterable[Operation], functions: Mapping[str, Operation]
) -> set[Operation]:
    pending, reached = list(host), set(host)
    while pending:
        for function in map(functions.get, symbols_used(pending.pop())):
            # The host finds a kernel by its name in nv.cuda_source.
            if function and function not in reached and not isinstance(function, KernelOp):
                reached.add(function)
                pending.append(function)
    return reached


def symbols_used(root: Operation) -> Iterator[str]:
    for op in root.walk():
        yield from _symbols_in((*op.properties.values(), *op.attributes.values()))


def _symbols_in(attributes: Iterable[Attribute]) -> Iterator[str]:
    for attribute in attributes:
        if isinstance(attribute, SymbolRefAttr):
            yield attribute.root_reference.data
        elif isinstance(attribute, DictionaryAttr):
            yield from _symbols_in(attribute.data.values())
        elif isinstance(attribute, ArrayAttr):
            yield from _symbols_in(cast(ArrayAttr[Attribute], attribute))

"""Gives what `gpu.module` and `gpu.launch` hold the form of nv's kernels, in the outer module."""

from collections.abc import Sequence
from math import prod
from typing import cast

from xdsl.dialects import func
from xdsl.dialects.builtin import (
    ArrayAttr,
    FunctionType,
    IntAttr,
    ModuleOp,
    StringAttr,
    SymbolRefAttr,
)
from xdsl.ir import Block, BlockArgument, Operation, Region, SSAValue

from ... import dialect as nv
from ...dialect.arch import LOCAL_MEMORY_LIMIT
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.errors import name_of
from ...dialect.traversal import ancestors, block_of
from ...dialect.types.attributes import THREAD_AXES
from ...dialect.types.layout import is_memref
from ..rewriting import add_argument
from .converter import on_behalf_of
from .dense import splat_of
from .properties import Unsupported, entry_block, find, integer, integers, need, segments
from .signatures import check_signature
from .symbols import fresh_name, has_body, symbol_of
from .views import converted_type


def dissolve_gpu_modules(module: ModuleOp, taken: set[str]) -> list[Operation]:
    """Gives the ops that were moved out. One whose name is taken gets another."""
    moved: list[Operation] = []
    kernels: dict[tuple[str, ...], str] = {}
    for scope in [op for op in module.ops if name_of(op) == "gpu.module"]:
        with on_behalf_of(scope):
            check_signature(scope)
            ops = [op for op in entry_block(scope).ops if symbol_of(op)]
        renamed = {name: fresh_name(name, taken) for name in filter(None, map(symbol_of, ops))}
        for op in ops:
            name = renamed[old := symbol_of(op) or ""]
            kernels[symbol_of(scope) or "", old] = name
            for inner in op.walk():
                for key in ("callee", "name"):
                    if isinstance(used := inner.properties.get(key), SymbolRefAttr):
                        root = used.root_reference.data
                        inner.properties[key] = SymbolRefAttr(renamed.get(root, root))
            with on_behalf_of(op):
                new = _function(op) if name_of(op) == "gpu.func" else block_of(op).detach_op(op)
            new.properties["sym_name"] = StringAttr(name)
            moved.append(OpBuilder.before(scope).move(new))
        module.body.block.erase_op(scope, safe_erase=False)
    for op in module.walk() if kernels else ():
        if name_of(op) == "gpu.launch_func" and isinstance(
            old := find(op, "kernel"), SymbolRefAttr
        ):
            path = (old.root_reference.data, *(part.data for part in old.nested_references))
            if path in kernels:
                op.properties["kernel"] = SymbolRefAttr(path[0], [kernels[path]])
    return moved


def _function(op: Operation) -> Operation:
    check_signature(op)
    if not isinstance(type := need(op, "function_type"), FunctionType):
        raise Unsupported(f"needs a function type, not {type}")
    block = entry_block(op)
    _allocate(op, block.args[len(type.inputs) :], block)
    body = Region(op.regions[0].detach_block(block))
    if find(op, "kernel") is None and find(op, "gpu.kernel") is None:
        new = func.FuncOp("", type, body, "private")
    else:
        new = nv.KernelOp("", body)
        if (given := find(op, "arg_attrs")) is not None:
            new.properties["arg_attrs"] = given
        block_size, grid_size = (
            integers(find(op, name)) or integers(find(op, f"gpu.{name}"))
            for name in ("known_block_size", "known_grid_size")
        )
        _set_shape(new, grid_size, block_size)
    new.location = op.location
    return new


def _set_shape(kernel: nv.KernelOp, grid: Sequence[int], block: Sequence[int]) -> None:
    kernel.grid_formulas, kernel.block_formulas = (
        ArrayAttr(StringAttr(str(size)) for size in sizes) if len(sizes) == 3 else None
        for sizes in (grid, block)
    )
    if len(block) == 3:
        kernel.properties["max_threads"] = IntAttr(prod(block))


def _allocate(op: Operation, attributions: Sequence[SSAValue], block: Block) -> None:
    """Those in workgroup memory come first, and then the private ones."""
    shared = integer(op, "workgroup_attributions", 0)
    builder = OpBuilder(block, block.first_op, op)
    for n, buffer in enumerate(attributions):
        memory = nv.Memory.SHARED if n < shared else nv.Memory.REGISTER
        _replace(buffer, builder.value(nv.AllocOp(converted_type(buffer.type, memory))))


def _replace(argument: SSAValue, value: SSAValue) -> None:
    assert isinstance(argument, BlockArgument)
    value.name_hint = argument.name_hint
    argument.replace_all_uses_with(value)
    argument.block.erase_arg(argument)


def outline_launches(module: ModuleOp, taken: set[str]) -> None:
    for function in list(filter(has_body, module.ops)):
        for launch in [op for op in function.walk() if name_of(op) == "gpu.launch"]:
            with on_behalf_of(launch):
                name = fresh_name(f"{symbol_of(function)}_kernel", taken)
                OpBuilder.before(function).move(_outlined(launch, name))


def _outlined(launch: Operation, name: str) -> nv.KernelOp:
    """Its arguments are the values that it used from outside, in order of first use."""
    from xdsl.dialects.gpu import LaunchFuncOp

    check_signature(launch)
    waits, *sizes, shared = segments(launch, launch.operands, 11)
    if any(sizes[6:]):
        raise Unsupported("cannot have clusters")
    block = entry_block(launch)
    if any(len(size) != 1 for size in sizes[:6]) or len(block.args) < 12:
        raise Unsupported("needs six sizes, and twelve block arguments for its ids and sizes")
    shape = [size for (size,) in sizes[:6]]
    _allocate(launch, block.args[12:], block)
    builder = OpBuilder(block, block.first_op, launch)
    positions = [op(axis) for op in (nv.IdOp, nv.ExtentOp) for axis in THREAD_AXES]
    for argument, position in zip(block.args, positions, strict=True):
        _replace(argument, builder.value(position))
    inner: dict[SSAValue, SSAValue] = {}
    passed: list[SSAValue] = []
    for op in list(block.walk()):
        for value in op.operands:
            if value not in inner and not block.is_ancestor(value.owner):
                if isinstance(value.owner, Operation) and _is_sunk(value.owner):
                    builder.copy([value.owner], inner)
                else:
                    inner[value] = add_argument(block, value.type, value.name_hint)
                    passed.append(value)
        op.operands = [inner.get(value, value) for value in op.operands]
    kernel = nv.KernelOp(name, Region(launch.regions[0].detach_block(block)))
    kernel.location = launch.location
    _set_shape(
        kernel, *([n for size in half for n in _number(size)] for half in (shape[:3], shape[3:]))
    )
    call = LaunchFuncOp(
        SymbolRefAttr(name, [name]),
        shape[:3],
        shape[3:],
        kernelOperands=passed,
        asyncDependencies=waits,
        async_launch=bool(launch.results),
        dynamicSharedMemorySize=shared[0] if shared else None,
    )
    OpBuilder.before(launch).insert(call)
    for old, new in zip(launch.results, call.results, strict=True):
        old.replace_all_uses_with(new)
    block_of(launch).erase_op(launch)
    return kernel


def _is_sunk(op: Operation) -> bool:
    """Whether a kernel makes the value itself. A global that cannot be a table is passed to it."""
    if name_of(op) != "memref.get_global":
        return name_of(op) == "arith.constant"
    module, name = (
        next(each for each in ancestors(op) if isinstance(each, ModuleOp)),
        find(op, "name"),
    )
    symbols = (each for each in module.ops if SymbolRefAttr(symbol_of(each) or "") == name)
    if (symbol := next(symbols, None)) is None or not is_memref(type := op.results[0].type):
        return True
    if (initial := find(symbol, "initial_value")) is None or find(symbol, "constant") is None:
        return False
    size = prod(type.get_shape()) * nv.layout_of(type.element_type).size
    return size <= LOCAL_MEMORY_LIMIT or splat_of(initial, type.element_type) is not None


def _number(value: SSAValue) -> list[int]:
    op = value.owner
    is_constant = isinstance(op, Operation) and name_of(op) == "arith.constant"
    return integers(find(cast(Operation, op), "value")) if is_constant else []

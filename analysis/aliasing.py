"""Alias analysis: which buffer an address lies in, and whether two buffers may overlap.

The *root* of a memref or a pointer is the argument or the allocation that it was derived from.
None stands for a root that is not known.
"""

from collections.abc import Sequence
from typing import TypeAlias, cast

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Attribute, BlockArgument, Operation, OpResult, SSAValue

from .. import dialect as nv
from ..dialect import marks
from ..dialect.ops.control.structured import is_control_flow, yielded
from ..dialect.ops.effects import DeclaredEffect, OperandEffect, is_pure
from ..dialect.traversal import blocks_of, is_terminator, ops_within
from ..dialect.types.compound import parts_of, representation
from ..dialect.types.layout import given_strides, is_memref, memory_of, sizes_of

Root: TypeAlias = SSAValue | None

_MOST_TRACED = 256
_ALLOCATIONS = (nv.AllocOp, nv.TableOp)
_VIEWS = (nv.BufferCastOp, nv.AddressOp, nv.SmemAddressOp, nv.OffsetOp)


def roots_of(address: SSAValue) -> list[Root]:
    """All that it may lie in."""
    roots: dict[Root, None] = {}
    seen = [address]
    for value in seen:
        sources = _sources(value)
        seen += [source for source in sources if source not in seen]
        if len(seen) > _MOST_TRACED:
            return [None]
        if not sources:
            roots[value if _is_root(value) else None] = None
    return list(roots) or [None]


def _is_root(value: SSAValue) -> bool:
    if isinstance(value, BlockArgument):
        function = value.block.parent_op()
        return function is None or "sym_name" in function.properties
    return isinstance(value.owner, _ALLOCATIONS)


def _sources(value: SSAValue) -> Sequence[SSAValue]:
    """The values that it is a copy or a view of."""
    op = value.block.parent_op() if isinstance(value, BlockArgument) else value.owner
    if isinstance(op, _VIEWS):
        return op.operands[:1]
    if isinstance(op, nv.WhereOp):
        return op.operands[1:]
    if not isinstance(op, Operation) or not is_control_flow(op):
        return ()
    if isinstance(op, nv.IfOp):
        return [yielded(region)[cast(OpResult, value).index] for region in op.regions]
    ends = (block.last_op for region in op.regions for block in region.blocks)
    passed = (*op.operands, *(operand for end in ends if end for operand in end.operands))
    return [each for each in passed if each.type == value.type]


def root_of(address: SSAValue) -> Root:
    root, *others = roots_of(address)
    return None if others else root


def users_through_views(buffer: SSAValue) -> list[Operation]:
    """The ops that are given the buffer, or an address that may lie in it."""
    addresses, users = {buffer: None}, dict[Operation, None]()
    pending = [buffer]
    while pending:
        for op in (use.operation for use in pending.pop().uses):
            users[op] = None
            holder = (op.parent_op() if is_terminator(op) else None) or op
            passed = (*holder.results, *(a for block in blocks_of(holder) for a in block.args))
            new = [value for value in passed if is_address(value.type) and value not in addresses]
            addresses |= dict.fromkeys(new)
            pending += new
    return list(users)


def escaping_buffers(function: Operation) -> list[SSAValue]:
    """Those to which it gives a pointer to an op that `roots_of` cannot trace it back through."""
    found: dict[Root, None] = {}
    for op in ops_within(function):
        pointers = [v for v in op.operands if isinstance(representation(v.type), nv.PointerType)]
        if not pointers or isinstance(op, (*_VIEWS, nv.WhereOp)) or is_control_flow(op):
            continue
        if not (is_terminator(op) and is_control_flow(op.parent_op() or op)):
            accessed = [trait.value_in(op) for trait in op.get_traits_of_type(OperandEffect)]
            for pointer in pointers:
                if pointers.count(pointer) > (pointer in accessed):
                    found |= dict.fromkeys(roots_of(pointer))
    return [root for root in found if root is not None]


def is_address(type: Attribute) -> bool:
    return is_memref(type) or isinstance(representation(type), nv.PointerType | nv.SmemAddressType)


def _has_address_inside(type: Attribute) -> bool:
    return is_address(type) or any(map(_has_address_inside, parts_of(type)))


def may_hide_address(value: SSAValue) -> bool:
    """Whether it is an aggregate that has an address, or an integer computed from one."""
    seen = [value]
    for each in seen:
        if _has_address_inside(each.type) or len(seen) > _MOST_TRACED:
            return True
        dtype, op = nv.dtype_of(each.type), each.owner
        if dtype and dtype.kind in nv.Kind.INTEGER and dtype.width() >= 32:
            sources = _sources(each)
            if isinstance(op, Operation) and is_pure(type(op)) and not isinstance(op, nv.DimOp):
                sources = op.operands
            seen += [source for source in sources if source not in seen]
    return False


def memory_at(root: Root) -> nv.Memory:
    return memory_of(root.type) if root and is_memref(root.type) else nv.Memory.GLOBAL


def kernel_of(root: Root) -> nv.KernelOp | None:
    """The kernel whose argument it is."""
    function = root.block.parent_op() if isinstance(root, BlockArgument) else None
    return function if isinstance(function, nv.KernelOp) else None


def is_marked(root: Root, mark: str) -> bool:
    kernel = kernel_of(root)
    return bool(kernel and isinstance(root, BlockArgument) and mark in kernel.marks_of(root))


def is_internal_workspace(root: Root) -> bool:
    """Whether a pass made it, and itself orders the accesses to it."""
    return is_marked(root, marks.COMPUTED) and not is_marked(root, marks.TEMPORARY)


def is_noalias(root: Root) -> bool:
    """Whether its memory can be reached only through this very value."""
    if root is None or not (
        isinstance(root.owner, _ALLOCATIONS) or is_marked(root, marks.RESTRICT)
    ):
        return False
    return not any(_may_capture(use.operation) for use in root.uses)


def _may_capture(user: Operation) -> bool:
    """Whether it may make another address in a buffer that it is given."""
    is_known = isinstance(user, nv.DimOp) or user.get_trait(DeclaredEffect) is not None
    return not is_known or any(map(_has_address_inside, user.result_types))


def may_alias(a: Root, b: Root) -> bool:
    if a is b:
        return True
    if a is None or b is None:
        return not is_noalias(a or b)
    return all(isinstance(r, BlockArgument) and not is_marked(r, marks.RESTRICT) for r in (a, b))


def overlaps_itself(type: MemRefType) -> bool | None:
    """Whether different indices may name one element; None if that depends on the array passed."""
    if (strides := given_strides(type)) is None:
        return False
    pairs = zip(strides, sizes_of(type), strict=True)
    dimensions = [(stride, size) for stride, size in pairs if size is None or size > 1]
    known = sorted((abs(stride), size or 0) for stride, size in dimensions if stride is not None)
    reach = 0
    for stride, size in known:
        if size and stride <= reach:
            return True
        reach += stride * max(size - 1, 0)
    has_open_size = any(not size for _, size in known[:-1])
    is_certain = len(known) == len(dimensions) and not has_open_size
    return False if is_certain and (not known or known[-1][1] or known[-1][0] > reach) else None

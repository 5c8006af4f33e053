"""Rules about a whole device function, which xDSL does not check."""

from collections.abc import Container

from xdsl.ir import Attribute, Block, Operation, SSAValue

from ..errors import OpError, describe
from ..traversal import ancestors, ops_within
from ..types.elements import is_tile
from ..types.generics import generics_of, verify_each_dtype
from ..types.layout import is_memref, type_problem

MAX_NESTING = 64


def verify_device_function(function: Operation) -> None:
    """Checks the signature, dominance and nesting of a kernel or a `func.func`."""
    blocks = function.regions[0].blocks
    if len(blocks) != 1:
        raise OpError(
            function, "device code must be one block; use nv.if, nv.for and nv.while to branch"
        )
    body = blocks[0]
    for argument in body.args:
        is_passed_tile = is_tile(argument.type) and function.name == "func.func"
        if not is_passed_tile and (problem := type_problem(argument.type)):
            raise OpError(function, f"argument {argument.index + 1}: {problem}")
    if (last := body.last_op) is not None and last.name == "func.return":
        reject_memrefs(last, "return")
    for op in ops_within(function) if function.name == "nv.host" else ():
        if any(map(is_tile, op.result_types)):
            raise OpError(op, "gives a tile, which only a kernel's block can hold")
    _verify_block(body, set(), 1, generics_of(body.arg_types))
    verify_each_dtype(function)


def reject_memrefs(op: Operation, verb: str) -> None:
    """A buffer is named once, so that every access knows its sizes and its memory."""
    for operand in op.operands:
        if is_memref(operand.type):
            raise OpError(
                op, f"cannot {verb} a memref ({operand.type}); take a pointer with nv.address"
            )


def reject_memrefs_on_device(op: Operation, verb: str) -> None:
    """An op that is not yet in a function may be meant for the host."""
    if any(map(is_memref, op.operand_types)):
        function = next((each for each in ancestors(op) if "sym_name" in each.properties), None)
        if function is not None and function.name != "nv.host":
            reject_memrefs(op, verb)


def _verify_block(
    block: Block, visible: set[SSAValue], depth: int, generics: Container[Attribute]
) -> None:
    defined: list[SSAValue] = list(block.args)
    visible.update(defined)
    for op in block.ops:
        for operand in op.operands:
            if operand not in visible:
                raise OpError(op, f"{describe(operand)} {_why_invisible(operand, op)}")
        for region in op.regions:
            if depth == MAX_NESTING:
                raise OpError(op, f"regions are nested more than {MAX_NESTING} deep")
            for inner in region.blocks:
                _verify_block(inner, visible, depth + 1, generics)
        for generic in generics_of(op.result_types):
            if generic not in generics:
                raise OpError(
                    op, f"{generic} is in none of this function's arguments, which determine it"
                )
        defined += op.results
        visible.update(op.results)
    visible.difference_update(defined)


def _why_invisible(value: SSAValue, user: Operation) -> str:
    owner = value.owner
    home = owner if isinstance(owner, Block) else owner.parent
    if home is not None and home.is_ancestor(user):
        return "is used before it is defined"
    return "is used outside the region that defines it; pass it out with nv.yield"

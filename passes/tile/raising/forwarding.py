"""Keeps in registers what a raised kernel would load or compute again.

Its written arrays overlap no others, so only a store to the same array changes what a load gives.
Nothing depends on what a load of such an array has outside its mask.
"""

from collections.abc import Hashable
from typing import TypeVar

from xdsl.ir import Block, Operation, SSAValue

from .... import dialect as nv
from ....dialect.ops.effects import is_pure
from ....dialect.traversal import blocks_of, ops_within
from ...rewriting import replace

_Key = TypeVar("_Key", bound=Hashable)


def reuse_values(block: Block, outer: dict[Hashable, SSAValue] | None = None) -> None:
    """Numbers values, loads among them."""
    known, loaded = dict(outer or {}), dict[tuple[SSAValue, ...], SSAValue]()
    for op in list(block.ops):
        if isinstance(op, nv.GatherOp | nv.LoadOp):
            _reuse(op, loaded, tuple(op.operands))
        elif op.results and not op.regions and (is_pure(type(op)) or _rearranges(op)):
            _reuse(op, known, (type(op), *op.operands, *op.properties.items(), *op.result_types))
        elif isinstance(op, nv.SegmenterSetOp):
            loaded.clear()
        for inner in blocks_of(op):
            reuse_values(inner, known)
        for store in (op, *ops_within(op)):
            if isinstance(store, nv.ScatterOp | nv.StoreOp):
                loaded = {key: value for key, value in loaded.items() if key[0] is not store.buffer}
        if isinstance(op, nv.ScatterOp):
            loaded[tuple(op.operands[1:])] = op.value


def _rearranges(op: Operation) -> bool:
    return isinstance(op, nv.IotaOp | nv.BroadcastOp | nv.ReshapeOp | nv.TransposeOp)


def _reuse(op: Operation, table: dict[_Key, SSAValue], key: _Key) -> None:
    if len(op.results) == 1 and (first := table.setdefault(key, op.results[0])).owner is not op:
        replace(op, [first])

"""Which allocation, argument or global a host function's buffer lies in."""

from collections import Counter
from collections.abc import Sequence

from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from ... import dialect as nv
from ...dialect.traversal import ops_within
from ...dialect.types.layout import is_memref


def base_of(buffer: SSAValue) -> SSAValue:
    while isinstance(buffer.owner, nv.HostViewOp):
        buffer = buffer.owner.base
    return buffer


class Ownership:
    def __init__(self, function: nv.HostFuncOp) -> None:
        self._function = function
        self._order = {op: n for n, op in enumerate(ops_within(function))}
        self._globals: dict[str, SSAValue] = {}

    def may_alias(self, a: SSAValue, b: SSAValue, arguments_may: bool) -> bool:
        """Of two different values."""
        bases = self._base(a), self._base(b)
        if any(map(self._is_carried, bases)):
            return not self.unaliased([a, b])
        return bases[0] is bases[1] or (arguments_may and not any(map(self._is_exclusive, bases)))

    def unaliased(self, values: Sequence[SSAValue]) -> list[SSAValue]:
        """Those of the buffers that are proved to overlap none of the others."""
        bases = {value: self._base(value) for value in values if is_memref(value.type)}
        everything = Counter(bases.values())
        carried = [self._position(base) for base in everything if self._is_carried(base)]
        return [
            value
            for value, base in bases.items()
            if self._is_exclusive(base)
            and everything[base] == 1
            # What a loop or a branch gives may be any buffer that was there before.
            and (not carried or self._is_allocated_after(base, max(carried)))
        ]

    def _base(self, buffer: SSAValue) -> SSAValue:
        """The same for each nv.host.get_global of one name."""
        op = (base := base_of(buffer)).owner
        return self._globals.setdefault(op.text, base) if isinstance(op, nv.GetGlobalOp) else base

    def _is_exclusive(self, base: SSAValue) -> bool:
        if isinstance(base, BlockArgument):
            return not self._is_carried(base) and self._function.is_restrict(base)
        return isinstance(base.owner, nv.HostAllocOp | nv.GetGlobalOp)

    def _is_carried(self, base: SSAValue) -> bool:
        if isinstance(owner := base.owner, Block):
            return owner is not self._function.body.block
        return bool(owner.regions)

    def _position(self, base: SSAValue) -> int:
        op = base.owner if isinstance(base.owner, Operation) else base.owner.parent_op()
        assert op is not None
        return self._order[op]

    def _is_allocated_after(self, base: SSAValue, position: int) -> bool:
        """Also true of an allocation that is newer than this analysis."""
        op = base.owner
        return isinstance(op, nv.HostAllocOp) and self._order.get(op, position + 1) > position

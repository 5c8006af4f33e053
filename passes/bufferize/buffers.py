"""What stands for a tensor in the new function, and which tensors may share memory."""

from bisect import bisect_left, insort
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Attribute, SSAValue

from .builder import Index


class AliasSet:
    """Tensors that may share memory, and where they are read. A node of a union-find forest."""

    def __init__(self, is_own: bool) -> None:
        self._is_own, self._parent = is_own, self
        self._reads: list[int] = []

    @property
    def root(self) -> "AliasSet":
        node = self
        while node._parent is not node:
            node._parent = node._parent._parent
            node = node._parent
        return node

    @property
    def is_own(self) -> bool:
        """Whether the function allocated all of that memory, and so may write it."""
        return self.root._is_own

    def add_reads(self, positions: Iterable[int]) -> None:
        if (root := self.root)._is_own:
            for position in positions:
                insort(root._reads, position)

    def count_reads(self, start: int, end: int = 0) -> int:
        reads = self.root._reads
        return bisect_left(reads, end) - bisect_left(reads, start)

    def merge(self, other: "AliasSet") -> None:
        small, large = sorted((self.root, other.root), key=lambda node: len(node._reads))
        if small is not large:
            large._is_own &= small._is_own
            large.add_reads(small._reads)
            small._parent, small._reads = large, []


@dataclass(frozen=True, eq=False)
class TensorBuffer:
    type: MemRefType
    """With the identity layout, which `memref` need not have."""
    sizes: Sequence[Index]
    memref: SSAValue | None
    """None for a tensor.empty, which gets new memory at each use."""
    aliases: AliasSet
    fill: SSAValue | None = None
    """The value of every element, if they are known to have one."""
    elements: Sequence[SSAValue] = ()
    """The operands of a tensor.from_elements."""
    is_view: bool = False
    uncast: SSAValue | None = None

    @property
    def place(self) -> SSAValue | None:
        """Equal for two buffers only if they are the same elements of the same memory."""
        return self.uncast or self.memref


@dataclass(frozen=True, eq=False)
class Unranked:
    memref: SSAValue
    """A cast of a memref with the identity layout."""
    aliases: AliasSet

    @property
    def type(self) -> Attribute:
        return self.memref.type

"""Upstream's views of a buffer, which are folded into the indices of each access."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count

from xdsl.dialects.builtin import MemRefType, NoneAttr
from xdsl.ir import Attribute

from ... import dialect as nv
from ...analysis.aliasing import overlaps_itself
from ...dialect.builder import Term
from ...dialect.builder.control import Terms, flattened, index
from ...dialect.types.layout import given_strides, is_memref, sizes_of
from .indices import Indices, counters_in, followed, materialize, substituted
from .properties import Unsupported, integers, word
from .vectors import flat_type

_SPACES = {
    **dict.fromkeys(("global", "0", "1"), nv.Memory.GLOBAL),
    **dict.fromkeys(("workgroup", "3"), nv.Memory.SHARED),
    **dict.fromkeys(("private", "5"), nv.Memory.REGISTER),
}


def converted_type(type: Attribute, unmarked: nv.Memory = nv.Memory.GLOBAL) -> Attribute:
    if not is_memref(type) or isinstance(space := type.memory_space, nv.MemoryAttr):
        return flat_type(type)
    memory = unmarked
    if not isinstance(space, NoneAttr):
        name = "".join(map(str, integers(space))) or word(space)
        if (memory := _SPACES.get(name)) is None:
            raise Unsupported(f"{type} is in neither global, workgroup nor private memory")
    marked = NoneAttr() if memory is nv.Memory.GLOBAL else nv.MemoryAttr(memory)
    if (element := flat_type(type.element_type)) is type.element_type and marked == space:
        return type
    return MemRefType(element, type.shape, type.layout, marked)


@dataclass(eq=False)
class Storage:
    """A whole buffer. A temporary has no memory until an access needs some."""

    allocate: Callable[[], Term]
    element: Attribute
    sizes: Terms
    is_temporary: bool = False
    dense_dimension: int | None = -1
    """The one along which neighbours are next to each other."""
    overlaps_itself: bool = False
    """Whether its layout gives one element several indices."""
    is_flat: bool = False
    """Whether its memory has one dimension."""
    is_carried: bool = False
    """Whether it comes out of a loop or a branch, and so may be any buffer that is older."""
    is_unmarked_argument: bool = False
    """Whether it is an argument of a host function that the user has not marked `nv.restrict`."""
    home: "Storage | None" = None
    """The buffer whose memory it has, if that is another."""
    dimensions: Sequence[int | None] = ()
    """Then its own dimension for each of that buffer's; None for one of size 1."""
    serial_number: int = field(default_factory=count().__next__)

    @property
    def has_memory(self) -> bool:
        if self.home:
            return self.home.has_memory
        return not self.is_temporary or "memory" in vars(self)

    @cached_property
    def memory(self) -> Term:
        return self.home.memory if self.home else self.allocate()

    def move_into(self, home: "Storage", dimensions: Sequence[int | None]) -> None:
        """Only before any access. Nothing may reach both in one launch."""
        self.home, self.dimensions = home, dimensions
        if moving := [each for each in dimensions if each is not None]:
            self.dense_dimension = moving[-1] - len(self.sizes)

    def place(self, indices: Terms) -> tuple[Term, ...]:
        if self.home:
            return self.home.place([index(0) if n is None else indices[n] for n in self.dimensions])
        return (flattened(indices, self.sizes),) if self.is_flat else tuple(indices)


@dataclass(frozen=True, eq=False)
class View:
    storage: Storage
    sizes: Terms
    indices: Indices
    """Those of the storage, in terms of its own."""
    base: int | Term = 0
    """Where upstream's offset counts from, in elements from the storage's first."""

    @staticmethod
    def of(buffer: Term) -> "View":
        type = buffer.type
        assert is_memref(type)
        sizes = [
            buffer.dim(n) if size is None else index(size) for n, size in enumerate(sizes_of(type))
        ]
        strides = given_strides(type) or [1]
        dense = -1 - strides[::-1].index(1) if 1 in strides else None
        overlaps = bool(overlaps_itself(type))
        storage = Storage(lambda: buffer, type.element_type, sizes, False, dense, overlaps)
        offset = type.get_offset() if given_strides(type) else 0
        return View(storage, sizes, tuple(range(len(sizes))), -(offset or 0))

    @staticmethod
    def whole(storage: Storage) -> "View":
        return View(storage, storage.sizes, tuple(range(len(storage.sizes))))

    @property
    def is_plain(self) -> bool:
        """Whether it is a memref of nv's, as it stands."""
        is_whole = self.indices == tuple(range(len(self.sizes)))
        return is_whole and not (self.storage.is_flat or self.storage.home)

    @property
    def is_dense(self) -> bool:
        """Whether neighbours along its last dimension are neighbours along the storage's."""
        if not self.indices or self.storage.dense_dimension != -1:
            return False
        last = len(self.sizes) - 1
        return followed(self.indices[-1]) == last and last not in counters_in(self.indices[:-1])

    def through(self, indices: Indices, sizes: Terms) -> "View":
        """A view of this one, whose indices are given in terms of the new one's."""
        return View(self.storage, sizes, substituted(self.indices, indices), self.base)

    def in_storage(self, indices: Terms) -> Terms:
        if len(indices) != len(self.sizes):
            raise Unsupported(f"needs {len(self.sizes)} indices, not {len(indices)}")
        return materialize(self.indices, indices)

    def place(self, indices: Terms) -> tuple[Term, tuple[Term, ...]]:
        return self.storage.memory, self.storage.place(self.in_storage(indices))

    def load(self, indices: Terms) -> Term:
        memory, at = self.place(indices)
        return memory.load(at)

    def store(self, indices: Terms, value: Term) -> None:
        if value.type != self.storage.element:
            raise Unsupported(f"stores {value.type} in a buffer of {self.storage.element}")
        memory, at = self.place(indices)
        memory.store(at, value)

"""A linalg op as fusion sees it: what kind each axis is, and which cells it reads and writes."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from math import prod
from typing import NamedTuple

from ...dialect.builder import Term
from ...dialect.builder.control import known
from ...dialect.errors import name_of
from ...dialect.types.layout import layout_of
from ..convert.indices import Index, Indices, counters_in, substituted
from ..convert.purity import is_costly
from ..convert.structured import Operand, Structured
from ..convert.views import Storage, View
from .orders import Selection
from .parts import parts_of

MOST_IN_A_THREAD = 8
"""So few elements are not worth sharing out."""
_SHAPE_QUERIES = ("memref.dim", "memref.rank")


class AxisKind(Enum):
    Iteration = auto()
    Reduction = auto()
    Broadcast = auto()
    """Of size 1, so it needs no loop."""
    Stride = auto()
    """Reduced, and moves a window: it is part of a sum in an index."""


class Footprint(NamedTuple):
    storage: Storage
    indices: Indices
    """Empty for a gather, which may go anywhere."""


@dataclass(eq=False)
class Write:
    statement: "Statement"
    access: Footprint
    is_stored: bool = False
    is_read: bool = False

    @property
    def is_whole(self) -> bool:
        """Whether it gives each cell a value, and a cell tells which iteration did."""
        moving = [each for each in self.access.indices if each is not None]
        return len(moving) == len(self.statement.parallel) and {*moving} == {
            *self.statement.parallel
        }


class MemoryRead(NamedTuple):
    """A read that is not replaced by computing its value again."""

    access: Footprint
    source: Write | None
    """The last write to that buffer, in this run of statements."""


@dataclass(eq=False)
class Read:
    access: Footprint
    source: Write | None = None
    is_inlined: bool = False

    def source_axes(self, at: Indices) -> Indices:
        """Where its source's loops were, given where its own are."""
        assert self.source is not None
        cells = dict(
            zip(self.source.access.indices, substituted(self.access.indices, at), strict=True)
        )
        return tuple(cells.get(axis) for axis in range(len(self.source.statement.kinds)))


class Contraction(NamedTuple):
    """A large matmul's parallel axes, by their roles. A convolution has several in each."""

    batch: list[int]
    rows: list[int]
    columns: list[int]


class Statement:
    def __init__(self, nest: Structured, for_host: bool) -> None:
        self.nest, self.for_host = nest, for_host
        windows = {
            axis
            for operand in nest.inputs
            for each in operand.indices
            if len(axes := counters_in((each,))) > 1
            for axis in axes
        }
        self.kinds = [
            _kind(size, is_parallel, axis in windows)
            for axis, (size, is_parallel) in enumerate(
                zip(nest.sizes, nest.is_parallel, strict=True)
            )
        ]
        self.own: Indices = tuple(
            None if kind is AxisKind.Broadcast else axis for axis, kind in enumerate(self.kinds)
        )
        self.axes = [axis for axis in self.own if isinstance(axis, int)]
        self.parallel = [axis for axis in self.axes if self.kinds[axis] is AxisKind.Iteration]
        self.reduced = [axis for axis in self.axes if axis not in self.parallel]

        self.inputs = [
            operand.value if isinstance(operand.value, Term) else Read(self._access(operand))
            for operand in nest.inputs
        ]
        self.initial = [
            Read(self._access(operand)) if self.reduced or nest.reads_output(n) else None
            for n, operand in enumerate(nest.outputs)
        ]
        self.writes = [Write(self, self._access(operand)) for operand in nest.outputs]
        self.ops = [op for outer in nest.body for op in outer.walk()]
        # The body can load from any buffer that it names, through views and calls too.
        named = (v for op in self.ops if name_of(op) not in _SHAPE_QUERIES for v in op.operands)
        views = (nest.captured.get(value) for value in named)
        storages = dict.fromkeys(view.storage for view in views if isinstance(view, View))
        self.gathers = [Read(Footprint(storage, ())) for storage in storages]
        self.is_costly = any(map(is_costly, self.ops))
        self.parts = parts_of(nest) if self._is_worth_distributing() else None
        """One for each output, if threads are to share the reduction."""

        self.has_assertion = any(name_of(op) == "cf.assert" for op in self.ops)
        self.is_root = bool(self.reduced) or self.has_assertion
        """Whether it gets loops of its own, rather than being computed where it is read."""
        self.joins_freely = False
        """Whether it may join a launch past others, or through a reshape."""
        self.leaves: dict[MemoryRead, None] = {}
        self.copies: dict[tuple[Statement, Indices], None] = {}
        """What is inlined into it, and where."""
        self.contraction: Contraction | None = None
        self.latest: Statement | None = None
        """The last reduction that it depends on, or itself if it is one."""
        self.position: Indices | None = None
        """Where its loops are in those of `latest`, if that is a matmul which it can follow."""

    @property
    def reads(self) -> list[Read]:
        return [r for r in (*self.inputs, *self.initial, *self.gathers) if isinstance(r, Read)]

    @property
    def read(self) -> list[Storage]:
        return [read.access.storage for read in self.reads]

    @property
    def written(self) -> list[Storage]:
        return [write.access.storage for write in self.writes]

    @property
    def is_regular(self) -> bool:
        """Whether each output gets one value for each parallel iteration."""
        return all(
            counters_in(substituted(operand.indices, self.own)) == set(self.parallel)
            for operand in self.nest.outputs
        )

    @property
    def may_read_own_stores(self) -> bool:
        """Whether an iteration may see a store of the op other than as its own output's value.

        Fused code keeps outputs in registers, so such an op must go through memory instead.
        Parallel iterations promise not to depend on each other; those of a reduction do not.
        """
        written = self.written
        if len(set(written)) < len(written):
            return bool(self.reduced)
        reads = (read for read in (*self.inputs, *self.gathers) if isinstance(read, Read))
        return bool(self.reduced) and any(read.access.storage in written for read in reads)

    def elements(self, axes: list[int]) -> float:
        """Infinite unless it is known when compiling."""
        sizes = [known(self.nest.sizes[axis]) for axis in axes]
        return prod(float("inf") if size is None else max(size, 1) for size in sizes)

    def _access(self, operand: Operand) -> Footprint:
        view = operand.value
        assert isinstance(view, View)
        at = substituted(view.indices, substituted(operand.indices, self.own))
        pairs = zip(at, view.storage.sizes, strict=True)
        cells: list[Index] = [None if known(size) == 1 else each for each, size in pairs]
        return Footprint(view.storage, tuple(cells))

    def _is_worth_distributing(self) -> bool:
        """Not for a matmul or a window, where a thread for each result reuses data."""
        if self.elements(self.reduced) <= MOST_IN_A_THREAD or AxisKind.Stride in self.kinds:
            return False
        return any(set(self.axes) <= set(operand.indices) for operand in self.nest.inputs)

    @property
    def selections(self) -> list[Selection]:
        return [part for part in self.parts or () if isinstance(part, Selection)]

    @property
    def may_replay(self) -> bool:
        """Whether a NaN has it go through its elements once more, in order."""
        return any(each.needs_numbers for each in self.selections)


def element_bytes(storages: Iterable[Storage]) -> int:
    """Of one element of each."""
    return sum(layout_of(each.element).size for each in storages)


def _kind(size: Term, is_parallel: bool, moves_window: bool) -> AxisKind:
    if known(size) == 1:
        return AxisKind.Broadcast
    if is_parallel:
        return AxisKind.Iteration
    return AxisKind.Stride if moves_window else AxisKind.Reduction

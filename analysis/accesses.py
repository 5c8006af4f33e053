"""A kernel's memory accesses, and whether two can reach one element from different threads."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Literal, NamedTuple, TypeAlias

from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from .. import dialect as nv
from ..dialect import ParallelType, ParallelTypeBitmap
from ..dialect.arch import THREADS_PER_BLOCK_LIMIT
from ..dialect.ops.base import axes_in
from ..dialect.ops.control.structured import is_control_flow
from ..dialect.ops.memory.buffers import TransferOp
from ..dialect.traversal import blocks_of
from ..dialect.types.axes import NO_AXES, TIDS
from ..dialect.types.layout import is_memref
from .aliasing import Root, is_internal_workspace, is_noalias, may_alias, overlaps_itself
from .axes import Axes
from .dependence import DependenceTest, Divergence, LoopPairs, Subscripts
from .effects import MemoryEffect, memory_effects
from .indices.index_analysis import IndexAnalysis
from .indices.ranges import Ranges
from .uniformity import Uniformity

Owner: TypeAlias = nv.ForOp | Literal["first", "some loop"]
"""What picks the position along an axis that makes an access: a loop, or a predicate."""
_MOST_TOLD_APART = 32


class Access(NamedTuple):
    op: Operation
    effect: MemoryEffect
    subscripts: Subscripts = Subscripts()
    owners: tuple[tuple[ParallelType, Owner], ...] = ()
    """Along any other axis, all positions make the access."""
    finished: ParallelTypeBitmap = NO_AXES
    """The axes along which all blocks have done their earlier work."""
    commutes: str | None = None
    """Two with one name here, as two atomic sums whose results are unused, need no order."""
    alias_class: Root = None
    """Accesses of different classes never overlap."""
    is_volatile: bool = False

    @property
    def root(self) -> Root:
        return self.effect.root


class AccessSet:
    """It forgets subscripts rather than grow long, which keeps the time of its users linear."""

    def __init__(self, accesses: Iterable[Access] = ()) -> None:
        self._classes: dict[Root, dict[object, Access]] = {}
        self._limits: dict[Root, int] = {}
        self.update(accesses)

    def __iter__(self) -> Iterator[Access]:
        return (access for group in self._classes.values() for access in group.values())

    def update(self, accesses: Iterable[Access]) -> None:
        for access in accesses:
            key = access.alias_class
            group = self._classes.setdefault(key, {})
            group.setdefault(access[1:], access)
            if len(group) > self._limits.get(key, _MOST_TOLD_APART):
                vague = _merged(group.values(), access)
                group = self._classes[key] = {each[1:]: each for each in vague}
                self._limits[key] = _MOST_TOLD_APART + 2 * len(group)

    def conflicts_with(self, later: Iterable[Access]) -> Iterator[tuple[Access, Access]]:
        """The pairs whose buffers may overlap, and of which one writes."""
        for b in later:
            for a in self._classes.get(b.alias_class, {}).values():
                commute = a.commutes is not None and a.commutes == b.commutes
                writes = a.effect.writes or b.effect.writes
                if writes and not commute and may_alias(a.root, b.root):
                    yield a, b


def _merged(accesses: Iterable[Access], newest: Access) -> list[Access]:
    """One for each kind of access, with the subscripts that all of that kind have in common."""
    kinds: dict[object, Access] = {}
    for access in accesses:
        owners = tuple[tuple[ParallelType, Owner], ...](
            (axis, owner if owner == "first" or (axis, owner) in newest.owners else "some loop")
            for axis, owner in access.owners
        )
        access, (indices, extents) = access._replace(owners=owners), access.subscripts
        first = kinds.setdefault(
            key := access._replace(subscripts=Subscripts((), extents))[1:], access
        )
        pairs = zip(first.subscripts.indices, indices, strict=True) if indices else ()
        common = tuple(a if a == b else None for a, b in pairs) if first.subscripts.indices else ()
        kinds[key] = first._replace(subscripts=Subscripts(common, extents))
    return list(kinds.values())


def _commutes(op: Operation) -> str | None:
    if isinstance(op, nv.AtomicOp | nv.TileAtomicOp) and op.result.first_use is None:
        return None if op.kind.data == "exchange" else op.kind.data
    return None


class KernelAccesses:
    def __init__(
        self,
        kernel: nv.KernelOp,
        axes: Axes,
        only_first: Mapping[Operation, ParallelTypeBitmap] = {},
        finished: Mapping[Operation, ParallelTypeBitmap] = {},
    ) -> None:
        """The two mappings give the predicates that later passes will add."""
        self.of: dict[Operation, list[Access]] = {}
        """For each op that is no loop or branch."""
        self.indices = IndexAnalysis()
        self.assumed_injective: set[BlockArgument] = set()
        """The arguments for which an answer holds only if the array does not overlap itself."""
        self._axes, self._only_first, self._finished = axes, only_first, finished
        self._test = DependenceTest(self.indices)
        self._is_noalias = cache(is_noalias)
        self._kernel, self._uniformity = kernel, cache(lambda: Uniformity(kernel, axes))
        self._divergence = cache(self._divergence_along)
        self._collect(kernel.body.block, {}, NO_AXES)

    def _divergence_along(self, by_hand: ParallelTypeBitmap, most: int | None) -> Divergence | None:
        if not by_hand:
            return None
        kernel, uniformity = self._kernel, self._uniformity()
        limit = kernel.thread_limit or THREADS_PER_BLOCK_LIMIT
        sizes = zip(TIDS, kernel.required_block or [limit] * 3, strict=True)
        ranges = Ranges(None, most_threads={axis: min(n, most or n) for axis, n in sizes})

        def differs(value: SSAValue) -> bool:
            return bool(uniformity.of(value) & by_hand)

        return Divergence(differs, ranges)

    def _collect(
        self, block: Block, outer: Mapping[ParallelType, Owner], finished: ParallelTypeBitmap
    ) -> None:
        for op in block.ops:
            effects = memory_effects(op)
            if not effects and not is_control_flow(op):
                self.of[op] = []
                continue
            owners, done = dict(outer), finished | self._finished.get(op, NO_AXES)
            guarded = axes_in(op.only_first) if isinstance(op, nv.IfOp) else NO_AXES
            for axis in self._only_first.get(op, NO_AXES) | guarded:
                owners[axis] = "first"
            if isinstance(op, nv.ForOp):
                owners |= dict.fromkeys(self._axes.of(op), op)
            if is_control_flow(op):
                for inner in blocks_of(op):
                    self._collect(inner, owners, done)
                continue
            self.of[op] = [
                Access(
                    op,
                    effect,
                    self._test.subscripts_of(op, effect.root),
                    tuple(owners.items()),
                    done,
                    _commutes(op),
                    effect.root if self._is_noalias(effect.root) else None,
                    isinstance(op, TransferOp) and op.is_volatile,
                )
                for effect in effects
                if not is_internal_workspace(effect.root)
            ]

    def stays_within(
        self,
        a: Access,
        b: Access,
        along: ParallelTypeBitmap,
        block: Block,
        loop: Operation | None,
        most_threads: int | None = None,
    ) -> LoopPairs | None:
        """None unless `b` touches an element of `a`'s only from the same position on these axes.

        Both are in one execution of `block`; `b` in a later iteration of `loop`, if that is given.
        The proof holds if the two loops of each pair in the result are distributed alike, and no
        thread axis that is indexed by hand is longer than `most_threads`.
        """
        depth, needed = self.indices.depth(block), self._loops_to_pair(a, b, along, block)
        if needed == [] or a.root is not b.root:
            return needed if needed == [] else None
        apart = along if a.effect.memory is nv.Memory.REGISTER else along | TIDS
        divergence = self._divergence(self._axes.explicit & apart, most_threads)
        paired = self._test.same_iterations(a.subscripts, b.subscripts, depth, divergence)
        if paired is None or (loop, loop) in paired:
            needed = []
        elif needed is None or not all(pair in paired for pair in needed):
            return None
        root = a.root
        if isinstance(root, BlockArgument) and is_memref(type := root.type):
            self.assumed_injective |= {root} if overlaps_itself(type) is None else set()
        return needed

    def _loops_to_pair(
        self, a: Access, b: Access, along: ParallelTypeBitmap, block: Block
    ) -> LoopPairs | None:
        """The two are at one position if each pair is in the same iteration."""
        pairs: LoopPairs = []
        of_a, of_b, depth = dict(a.owners), dict(b.owners), self.indices.depth(block)
        for axis in along - b.finished:
            one, other = of_a.get(axis), of_b.get(axis)
            if not (isinstance(one, nv.ForOp) and isinstance(other, nv.ForOp)):
                if not one == other == "first":
                    return None
            elif self.indices.depth_of(one.counter) > depth:
                pairs.append((one, other))
        return pairs

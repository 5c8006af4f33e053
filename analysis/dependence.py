"""Whether two accesses may reach one cell from different threads or blocks."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from typing import Literal, NamedTuple, TypeAlias

from xdsl.ir import Block, Operation, SSAValue

from .. import dialect as nv
from ..dialect import ParallelType, ParallelTypeBitmap, marks
from ..dialect.ops.memory.access import AccessOp
from ..dialect.ops.memory.buffers import TransferOp
from ..dialect.ops.sync.threads import WarpOp
from ..dialect.types.axes import NO_AXES
from ..passes.simt.building import blocks_of
from .axes import Axes
from .effects import CONTROL, is_protocol, is_sole_name, may_alias, touched
from .indices.polynomials import Polynomial, Polynomials

_Owner: TypeAlias = nv.ForOp | Literal["first"]
_Digit: TypeAlias = tuple[Polynomial, nv.ForOp]
_Pairs: TypeAlias = list[tuple[nv.ForOp, nv.ForOp]]
_MOST_TOLD_APART, _MOST_DIGITS = 64, 4


class Access(NamedTuple):
    op: Operation
    root: SSAValue | None
    writes: bool
    indices: tuple[Polynomial | None, ...]
    """As far as they are known."""
    lanes: int
    owners: tuple[tuple[ParallelType, _Owner], ...]
    """What picks its position along each axis. Along any other, all positions make the access."""
    last: ParallelTypeBitmap
    """The axes along which all blocks have done their earlier work."""
    manner: str | None
    """Two of one manner, as two atomic sums, need no order."""


class Accesses:
    """A set of accesses, which forgets indices rather than grow long."""

    def __init__(self, accesses: Iterable[Access] = ()) -> None:
        self._by_memory: dict[SSAValue | None, dict[object, Access]] = {}
        self._limits: dict[SSAValue | None, int] = {}
        self.update(accesses)

    def __iter__(self) -> Iterator[Access]:
        return (access for group in self._by_memory.values() for access in group.values())

    def update(self, accesses: Iterable[Access]) -> None:
        for access in accesses:
            memory = _memory(access)
            group = self._by_memory.setdefault(memory, {})
            group.setdefault(access[1:], access)
            if len(group) > self._limits.get(memory, _MOST_TOLD_APART):
                vague = _merged(group.values(), access)
                group = self._by_memory[memory] = {each[1:]: each for each in vague}
                self._limits[memory] = _MOST_TOLD_APART + 2 * len(group)

    def beside(self, later: Iterable[Access]) -> Iterator[tuple[Access, Access]]:
        """The pairs that may overlap, and of which one writes."""
        for b in later:
            for a in self._by_memory.get(_memory(b), {}).values():
                is_free = a.manner is not None and a.manner == b.manner
                if (a.writes or b.writes) and not is_free and may_alias(a.root, b.root):
                    yield a, b


def _memory(access: Access) -> SSAValue | None:
    return access.root if is_sole_name(access.root) else None


def _merged(accesses: Iterable[Access], newest: Access) -> list[Access]:
    """One for each kind of access, with the indices that all of that kind have in common."""
    kinds: dict[object, Access] = {}
    for access in accesses:
        owners = tuple(p for p in access.owners if p[1] == "first" or p in newest.owners)
        access = access._replace(owners=owners)
        first = kinds.setdefault(key := access._replace(indices=())[1:], access)
        pairs = zip(first.indices, access.indices, strict=False)
        kinds[key] = first._replace(indices=tuple(a if a == b else None for a, b in pairs))
    return list(kinds.values())


def _manner(op: Operation) -> str | None:
    if isinstance(op, nv.AtomicOp) and op.kind.data != "exchange":
        return op.kind.data if op.result.first_use is None else f"{op.kind.data} {id(op)}"
    return None


class Dependences:
    def __init__(
        self,
        kernel: nv.KernelOp,
        axes: Axes,
        only: Mapping[Operation, ParallelTypeBitmap] = {},
        last: Mapping[Operation, ParallelTypeBitmap] = {},
    ) -> None:
        self.of: dict[Operation, list[Access]] = {}
        """For each op that is no loop or branch."""
        self._axes, self._only, self._last = axes, only, last
        self._polynomials = Polynomials()
        self._depths: dict[Block, int] = {}
        self._digits: dict[tuple[Polynomial, int], tuple[Polynomial, list[_Digit]] | None] = {}
        self._collect(kernel.body.block, 0, {}, NO_AXES)

    def _collect(
        self,
        block: Block,
        depth: int,
        outer: Mapping[ParallelType, _Owner],
        last: ParallelTypeBitmap,
    ) -> None:
        self._depths[block] = depth
        for op in block.ops:
            owners, after = dict(outer), last | self._last.get(op, NO_AXES)
            for axis in self._only.get(op, NO_AXES) | marks.axes_in(op, marks.ONLY_FIRST):
                owners[axis] = "first"
            if isinstance(op, nv.ForOp):
                owners |= dict.fromkeys(self._axes.of(op), op)
            if isinstance(op, CONTROL):
                for inner in blocks_of(op):
                    self._collect(inner, depth + 1, owners, after)
                continue
            indices = (
                tuple(map(self._polynomials.of, op.subscripts))
                if isinstance(op, AccessOp) and not isinstance(op, WarpOp)
                else ()
            )
            lanes = (op.lanes if isinstance(op, TransferOp) else None) or 1
            self.of[op] = [
                Access(op, root, writes, indices, lanes, tuple(owners.items()), after, _manner(op))
                for root, writes in touched(op)
                if not is_protocol(root)
            ]

    def stays_within(
        self, a: Access, b: Access, along: ParallelTypeBitmap, block: Block, loop: Operation | None
    ) -> _Pairs | None:
        """None unless `b` comes to a cell of `a`'s only at the same position along these axes.

        Both are somewhere in one run of `block`; `b` in a later trip of `loop`, if that is given.
        The result lists the loops that must share their iterations out alike for that to hold.
        """
        depth = self._depths[block]
        matched = self._matched(a, b, depth) if a.root is b.root else []
        if matched is None or (loop, loop) in matched:
            return []
        relied_on: _Pairs = []
        for axis in along - b.last:
            one, other = dict(a.owners).get(axis), dict(b.owners).get(axis)
            if not (isinstance(one, nv.ForOp) and isinstance(other, nv.ForOp)):
                if not one == other == "first":
                    return None
            elif self._depths[one.body.block] > depth:
                if (one, other) not in matched:
                    return None
                relied_on.append((one, other))
        return relied_on

    def _matched(self, a: Access, b: Access, depth: int) -> _Pairs | None:
        """The loops that are in the same trip if the two meet; None if they never meet."""
        matched: _Pairs = []
        for n, pair in enumerate(zip(a.indices, b.indices, strict=False), 1):
            one, other = (index and self._as_digits(index, depth) for index in pair)
            if one is None or other is None or (gap := (one[0] - other[0]).constant) is None:
                continue
            overhang = max(a.lanes, b.lanes) - 1 if n == len(a.indices) else 0
            left, right = one[1], other[1]
            while top := self._top_digits(left, right, overhang + abs(gap)):
                matched.append((top[0][1], top[1][1]))
                left, right = [d for d in left if d != top[0]], [d for d in right if d != top[1]]
            if not left and not right and abs(gap) > overhang:
                return None
        return matched

    def _top_digits(
        self, left: list[_Digit], right: list[_Digit], slack: int
    ) -> tuple[_Digit, _Digit] | None:
        for one, other in product(left, right):
            sides = (one, left), (other, right)
            if one[0] == other[0] and all(self._outweighs(*side, slack) for side in sides):
                return one, other
        return None

    def _outweighs(self, digit: _Digit, digits: list[_Digit], slack: int) -> bool:
        """Whether one trip of its loop moves the index further than all the other loops can."""
        polynomials, (weight, loop) = self._polynomials, digit
        others = [each for each in digits if each != digit]
        if not others and not slack and weight == polynomials.of(loop.step):
            return True
        if any(
            polynomials.sign(each) <= 0 and each != polynomials.of(by.step) for each, by in others
        ):
            return False
        for counts in product(*(polynomials.most_trips(by) for _, by in others)):
            room = weight * (polynomials.sign(weight) or 1) - slack
            for (each, _), count in zip(others, counts, strict=True):
                room -= each * (count - 1)
            if polynomials.sign(room - 1) > 0 or room.constant == 1:
                return True
        return False

    def _as_digits(self, index: Polynomial, depth: int) -> tuple[Polynomial, list[_Digit]] | None:
        """What is fixed down to this depth, and what a trip of each deeper loop adds."""
        if (index, depth) not in self._digits:
            self._digits[index, depth] = self._find_digits(index, depth)
        return self._digits[index, depth]

    def _find_digits(self, rest: Polynomial, depth: int) -> tuple[Polynomial, list[_Digit]] | None:
        polynomials = self._polynomials
        digits: list[_Digit] = []
        while (loops := polynomials.loops_in(rest)) and self._depths[loops[0].body.block] > depth:
            parts = rest.split(polynomials.number(loop := loops[0]))
            if parts is None or len(digits) == _MOST_DIGITS:
                return None
            digits.append((parts[0] * polynomials.of(loop.step), loop))
            rest = parts[0] * polynomials.of(loop.lower) + parts[1]
        for atom in (atom for part in (rest, *(d[0] for d in digits)) for atom in part.atoms):
            owner = polynomials.values[atom].owner
            home = owner if isinstance(owner, Block) else owner.parent
            if home is None or self._depths[home] > depth:
                return None
        return rest, digits

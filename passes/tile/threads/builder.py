"""Writing a thread's code: loops over its registers, and the bit arithmetic of layouts."""

from collections import ChainMap, defaultdict
from collections.abc import Callable, Generator, Hashable, Iterable, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce

from xdsl.dialects.builtin import MemRefType, NoneAttr
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from .... import dialect as nv
from ....dialect.arch import WARP_SIZE
from ....dialect.builder.op_builder import OpBuilder
from ....dialect.numerics.dtypes import I32, INDEX
from ....dialect.ops.constant import constant_integer
from ....dialect.types.axes import TIDS
from ....dialect.types.linear_layout import Bases, LinearLayout, log2

Values = Sequence[SSAValue]
WARPGROUP_BITS = 7


@dataclass(frozen=True)
class Linear:
    """A number that is linear over GF(2) in the bits of some counters, such as an element's."""

    terms: tuple[tuple[SSAValue, Bases], ...] = ()
    """Each counter has as many bits as bases."""
    constant: int = 0

    def mapped(self, function: Callable[[int], int]) -> "Linear":
        terms = tuple((counter, tuple(map(function, bases))) for counter, bases in self.terms)
        return Linear(terms, function(self.constant))

    def __xor__(self, other: "Linear | int") -> "Linear":
        if isinstance(other, int):
            return Linear(self.terms, self.constant ^ other)
        return Linear(self.terms + other.terms, self.constant ^ other.constant)

    def split(self, counter: SSAValue) -> tuple[Bases, "Linear"]:
        """One counter's bases, and the rest."""
        rest = tuple(term for term in self.terms if term[0] is not counter)
        return dict(self.terms).get(counter, ()), Linear(rest, self.constant)


def _union(bases: Iterable[int]) -> int:
    return reduce(int.__or__, bases, 0)


class ThreadBuilder:
    """`here` is the insertion point, and `outside` is before the loops of the present op."""

    def __init__(self, kernel: nv.KernelOp) -> None:
        self._top = OpBuilder(kernel.body.block, kernel.body.block.first_op, kernel)
        self.here = self.outside = self._top
        self.cache: ChainMap[Hashable, SSAValue] = ChainMap()
        """What has been computed in the loops and branches that are open."""
        self._at_top: dict[Hashable, SSAValue] = {}
        self._depth = 0
        self.warps = kernel.choices.warps or 1
        self.thread, stride = self._top.value(nv.IdOp("TIDx"), "thread"), 1
        for axis, size in zip(TIDS, kernel.required_block or (), strict=False):
            if size > 1 and axis is not nv.ParallelType.TIDx:
                moved = self._top.apply(nv.MulOp, self._top.value(nv.IdOp(axis)), stride)
                self.thread = self._top.apply(nv.AddOp, self.thread, moved, "thread")
            stride *= size

    def start(self, op: Operation) -> None:
        self.here = self.outside = OpBuilder.before(op)
        self.cache = ChainMap()

    @contextmanager
    def inside(self, owner: Operation, block: Block) -> Generator[None]:
        """`owner` has just been inserted."""
        saved = self.here, self.outside, self.cache
        if not self._depth:
            self.outside = self.here.at(self.here.block, owner)
        self.here, self.cache = self.here.inside(block), self.cache.new_child()
        self._depth += 1
        yield
        self._depth -= 1
        self.here, self.outside, self.cache = saved

    def hoisted(self, key: Hashable, make: Callable[[], SSAValue]) -> SSAValue:
        """Computes a value once, before the loops."""
        outermost = self.cache.maps[-1]
        if key not in outermost:
            saved = self.here, self.cache, self._depth
            self.here, self.cache, self._depth = self.outside, ChainMap(outermost), 0
            outermost[key] = make()
            self.here, self.cache, self._depth = saved
        return outermost[key]

    def at_top(self, key: Hashable, make: Callable[[OpBuilder], SSAValue]) -> SSAValue:
        if key not in self._at_top:
            self._at_top[key] = make(self._top)
        return self._at_top[key]

    # Control flow

    def _loop(self, count: int, name: str, unroll: int | None, initial: Values = ()) -> nv.ForOp:
        lower, upper, step = map(self.here.constant, (0, count, 1))
        loop = self.here.insert(nv.ForOp(lower, upper, step, initial))
        loop.unroll_count, loop.counter.name_hint = min(unroll or count, count), name
        return loop

    def fold(
        self,
        count: int,
        name: str,
        initial: Values,
        step: Callable[[SSAValue, Values], Values],
        unroll: int | None = None,
    ) -> Values:
        """A loop that carries values. It stays rolled, and by default NVRTC unrolls all of it."""
        here = self.here
        if count == 1:
            saved, self.cache = self.cache, self.cache.new_child()
            results, self.cache = step(here.constant(0), initial), saved
            return results
        loop = self._loop(count, name, unroll, initial)
        for argument, value in zip(loop.body.block.args[1:], initial, strict=True):
            argument.name_hint = value.name_hint
        with self.inside(loop, loop.body.block):
            self.here.yield_(step(loop.counter, loop.body.block.args[1:]))
        return loop.results

    @contextmanager
    def each(self, bases: Bases, name: str = "r", unroll: int | None = None) -> Generator[Linear]:
        """A loop over all the numbers that these bases span."""
        if not bases:
            saved, self.cache = self.cache, self.cache.new_child()
            yield Linear()
            self.cache = saved
            return
        loop = self._loop(1 << len(bases), name, unroll)
        with self.inside(loop, loop.body.block):
            yield Linear(((loop.counter, bases),))

    @contextmanager
    def only_if(self, conditions: Values) -> Generator[None]:
        if not conditions:
            yield
            return
        branch = self.here.insert(nv.IfOp(self.here.all(conditions, "is_inside"), []))
        with self.inside(branch, branch.then_region.block):
            yield

    def choose(
        self, conditions: Values, make: Callable[[], SSAValue], otherwise: Callable[[], SSAValue]
    ) -> SSAValue:
        if not conditions:
            return make()
        condition, other = self.here.all(conditions, "is_inside"), otherwise()
        regions = [Region(Block()), Region(Block())]
        branch = nv.IfOp.create(operands=[condition], result_types=[other.type], regions=regions)
        self.here.value(branch, "loaded")
        with self.inside(branch, regions[0].block):
            self.here.yield_([make()])
        self.here.inside(regions[1].block).yield_([other])
        return branch.results[0]

    def allocate(self, element: Attribute, count: int, name: str | None) -> SSAValue:
        memref = MemRefType(element, [count], NoneAttr(), nv.MemoryAttr(nv.Memory.REGISTER))
        return self.here.value(nv.AllocOp(memref), name or "tile")

    # Threads

    def of_thread(self, bases: Bases) -> Linear:
        return Linear(((self.thread, bases),))

    def of_warpgroup(self, bases: Bases) -> Linear:
        """For the bases of all bits of a thread's number, of which only the warpgroup's count."""

        def make(top: OpBuilder) -> SSAValue:
            # After a shuffle, ptxas knows that it can keep this in a uniform register.
            own = top.value(
                nv.CastOp(top.apply(nv.RShiftOp, self.thread, WARPGROUP_BITS), I32.type)
            )
            first = top.value(nv.ShuffleOp("idx", own, top.constant(0, I32.type)))
            return top.value(nv.CastOp(first, INDEX.type), "warpgroup")

        bases = bases[WARPGROUP_BITS:]
        return Linear(((self.at_top("warpgroup", make), bases),)) if any(bases) else Linear()

    def has_bits(self, mask: int, wanted: int, name: str) -> SSAValue:
        """Whether these bits of the thread's number have those values."""

        def make(top: OpBuilder) -> SSAValue:
            return top.apply(nv.EqOp, top.apply(nv.BitwiseAndOp, self.thread, mask), wanted, name)

        return self.at_top((mask, wanted), make)

    def is_owner(self, layout: LinearLayout, owner: int = 0) -> list[SSAValue]:
        """Of the threads that hold copies of an element, only the one with these bits writes it."""
        idle = sum(1 << n for n, basis in enumerate(layout.thread) if not basis)
        return [self.has_bits(idle, owner & idle, "is_owner")] if idle else []

    def lane(self) -> SSAValue:
        return self.weighted(self.thread, [1 << n for n in range(log2(WARP_SIZE))], "lane")

    # Arithmetic

    def add(self, *values: SSAValue, name: str | None = None) -> SSAValue:
        first, *others = [v for v in values if constant_integer(v) != 0] or values[:1]
        return reduce(lambda a, b: self.here.apply(nv.AddOp, a, b, name), others, first)

    def weighted(self, counter: SSAValue, weights: Sequence[int], name: str = "offset") -> SSAValue:
        """The sum of the weights of a counter's bits that are set."""
        if counter is self.thread:
            padded = (*weights, *[0] * (log2(WARP_SIZE * self.warps) - len(weights)))
            return self.at_top(
                padded, lambda top: _weighted(top, counter, padded, f"thread_{name}")
            )
        return _weighted(self.here, counter, weights, name)

    def number(self, linear: Linear, name: str = "at") -> SSAValue:
        """Bits that only one counter can set are added, so that constants end up in addresses."""
        here = self.here
        layers = [(counter, layer) for counter, bases in linear.terms for layer in _layers(bases)]
        seen, contested = linear.constant, 0
        for _, bases in layers:
            contested |= seen & _union(bases)
            seen |= _union(bases)

        def parts(mask: int) -> list[SSAValue]:
            masked = ((counter, [basis & mask for basis in bases]) for counter, bases in layers)
            found = [self.weighted(c, bases, name) for c, bases in masked if any(bases)]
            return [*found, *([here.constant(bits)] if (bits := linear.constant & mask) else [])]

        mixed = parts(contested)
        mixed = (
            [reduce(lambda a, b: here.apply(nv.BitwiseXorOp, a, b, name), mixed)] if mixed else []
        )
        return self.add(*mixed, *parts(~contested), name=name) if seen else here.constant(0)


def _layers(bases: Bases) -> list[Bases]:
    """Splits a linear map into some whose bases have no bit in common, and so can be added."""
    layers: list[list[int]] = []
    for n, basis in enumerate(bases):
        while basis:
            bit = basis & -basis
            free = (layer for layer in layers if not layer[n] and not _union(layer) & bit)
            if (layer := next(free, None)) is None:
                layers.append(layer := [0] * len(bases))
            layer[n], basis = bit, basis ^ bit
    return [*map(tuple, layers)]


def _weighted(builder: OpBuilder, counter: SSAValue, weights: Sequence[int], name: str) -> SSAValue:
    """Bits whose weights are in the same ratio as they are take one mask and one product."""
    masks: dict[tuple[int, int], int] = defaultdict(int)
    for n, weight in enumerate(weights):
        if weight:
            shift = max(n - log2(weight & -weight), 0)
            masks[shift, weight >> n - shift] |= 1 << n
    total: SSAValue | None = None
    for (shift, factor), mask in masks.items():
        part = builder.apply(nv.RShiftOp, counter, shift, name) if shift else counter
        if mask >> shift != (1 << len(weights) - shift) - 1:
            part = builder.apply(nv.BitwiseAndOp, part, mask >> shift, name)
        part = part if factor == 1 else builder.apply(nv.MulOp, part, factor, name)
        total = part if total is None else builder.apply(nv.AddOp, total, part, name)
    return total or builder.constant(0)

"""Where a thread keeps its part of each tile, and the code for one element or vector of it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NoReturn, TypeAlias, cast

from xdsl.dialects.builtin import MemRefType, VectorType
from xdsl.ir import Attribute, Operation, SSAValue

from .... import dialect as nv
from ....analysis.layouts.views import ViewOp, offset_of, side_bit, source_of, tile_of
from ....analysis.tiles import is_tile
from ....dialect import Arch, LinearLayout, OpError
from ....dialect.arch import WARP_SIZE
from ....dialect.numerics.dtypes import BF16, F32, INDEX, UI32, lane_dtype
from ....dialect.numerics.philox import PHILOX_WORDS
from ....dialect.ops.control.structured import yielded
from ....dialect.ops.scalar.random import RandomOp
from ....dialect.ops.tiles import is_elementwise
from ....dialect.ops.tiles.base import sides_text
from ....dialect.types.linear_layout import Bases, bits_of, image, log2, preimage
from ..staging import ReadOp, Staging, tile_operands
from .addresses import Addresses
from .builder import Linear, ThreadBuilder
from .reads import Reads, layout_of

_MOST_REGISTERS, _REGISTER_FILE, _OTHER_REGISTERS = 255, 65536, 16
_MOST_LISTED = 4
"""The most lanes of a vector that are computed one by one, and not in a loop."""


@dataclass(frozen=True)
class Registers:
    """The layout may lack some of the tile's bits, as that of a partial reduction does."""

    buffer: SSAValue
    layout: LinearLayout


Source: TypeAlias = SSAValue | Registers


def element_type(source: Source) -> Attribute:
    if isinstance(source, Registers):
        return cast(MemRefType, source.buffer.type).element_type
    return tile_of(source).element


def name_of(source: Source) -> str | None:
    return (source.buffer if isinstance(source, Registers) else source).name_hint


def can_be_vector(element: Attribute) -> bool:
    dtype = nv.dtype_of(element)
    return dtype is not None and dtype.kind in nv.Kind.LANE and dtype.width().bit_count() == 1


class TileValues:
    def __init__(self, kernel: nv.KernelOp, arch: Arch, index_bits: int) -> None:
        self.kernel, self.arch, self.index_bits = kernel, arch, index_bits
        self.staging = Staging(kernel, index_bits)
        self.reads = Reads(kernel, self.staging)
        self.build = ThreadBuilder(kernel)
        self.addresses = Addresses(self.build, self.staging, self.element, index_bits)
        self.held: dict[SSAValue, Registers] = {}
        self.recomputes = False
        """If set, elements are computed and loaded again, so that any thread can have any."""
        self.op: Operation = kernel

    def start(self, op: Operation) -> None:
        self.op = op
        self.build.start(op)

    def refuse_layout(self) -> NoReturn:
        raise OpError(
            self.op,
            "cannot work on tiles in these layouts; leave them to nv-assign-layouts",
        )

    # Registers

    def words(self, element: Attribute, layout: LinearLayout) -> int:
        return -(-nv.layout_of(element, self.index_bits).bits * layout.registers // 32)

    def require_room(self, words: int, what: str) -> None:
        """Tiles raised from loops may spill: the program has none that it could shrink."""
        warps = self.build.warps
        room = min(_MOST_REGISTERS, _REGISTER_FILE // (warps * WARP_SIZE)) - _OTHER_REGISTERS
        if words > room and not self.kernel.scheduled:
            more = ", or give the kernel more warps" if warps < 8 else ""
            share = 2 << log2((words - 1) // room)
            raise OpError(
                self.op,
                f"{what} would take {words} registers in each thread of {warps} warps, where "
                f"{room} are free; shrink the tile to 1/{share} of its elements{more}",
            )

    def allocate(self, element: Attribute, layout: LinearLayout, name: str | None) -> Registers:
        what = f"a tile of {sides_text(layout.shape)} x {element}"
        self.require_room(self.words(element, layout), what)
        return Registers(self.build.allocate(element, layout.registers, name), layout)

    def register(self, tile: Registers, at: Linear) -> SSAValue:
        """The number of the register in which this thread holds that element."""
        own, rest = at.split(self.build.thread)
        if (own or (0,) * len(tile.layout.thread)) != tile.layout.thread:
            self.refuse_layout()

        def find(element: int) -> int:
            number = preimage(tile.layout.register, element)
            return self.refuse_layout() if number is None else number

        return self.build.number(rest.mapped(find))

    def write(self, tile: Registers, at: Linear, value: SSAValue) -> None:
        """An element, or a vector in the order of the first registers."""
        self.build.here.insert(nv.StoreOp(value, tile.buffer, [self.register(tile, at)]))

    def fill(self, target: Registers, source: Source) -> Registers:
        build, bases = self.build, target.layout.register
        dtype = lane_dtype(element := element_type(source))
        is_narrow = can_be_vector(element) and dtype.width() < 32 and dtype.kind is not nv.Kind.BOOL
        count = min(log2(32 // dtype.width()), len(bases)) if is_narrow else 0
        if count and dtype.width() << count < 8:
            count = 0
        with build.each(bases[count:]) as step:
            at = build.of_thread(target.layout.thread) ^ step
            # By the counter itself, since some registers may be copies.
            numbers = tuple(
                (c, bits_of(target.layout.registers - (1 << count))) for c, _ in step.terms
            )
            value = self.vector(source, at, bases[:count])
            build.here.insert(nv.StoreOp(value, target.buffer, [build.number(Linear(numbers))]))
        return target

    def copy(self, source: Source, layout: LinearLayout, name: str | None = None) -> Registers:
        return self.fill(
            self.allocate(element_type(source), layout, name or name_of(source)), source
        )

    def spare(self, value: SSAValue, layout: LinearLayout) -> Iterator[Registers]:
        """Registers that the value is computed from, and that it can replace."""
        pending = [value]
        for each in pending:
            if held := self.held.get(each):
                fits = held.layout == layout and element_type(held) == tile_of(value).element
                if fits and self.reads.may_overwrite(each, self.op):
                    yield held
            elif isinstance(op := each.owner, Operation) and is_elementwise(op):
                operands = (v for v in tile_operands(op) if not self.staging.is_formula(v))
                pending += dict.fromkeys(operands)

    def materialize(self, value: SSAValue) -> None:
        """A value that its loop carries on goes straight to those registers, if they are free."""
        layout, loop = layout_of(value), self.op.parent_op()
        passed = (
            zip(yielded(loop.body), loop.results, strict=True) if isinstance(loop, nv.ForOp) else ()
        )
        carried = [self.held[result] for each, result in passed if each is value]
        target = next((held for held in self.spare(value, layout) if held in carried), None)
        target = target or self.allocate(tile_of(value).element, layout, value.name_hint)
        self.held[value] = self.fill(target, value)

    # Elements

    def _held(self, source: Source) -> Registers | None:
        if isinstance(source, Registers):
            return source
        return None if self.recomputes else self.held.get(source)

    def element(self, source: Source, at: Linear) -> SSAValue:
        cache = self.build.cache
        if (key := (source, at)) not in cache:
            if held := self._held(source):
                value = self.build.here.value(nv.LoadOp(held.buffer, [self.register(held, at)]))
            else:
                value = self._computed(cast(SSAValue, source), at)
            cache[key] = value
        return cache[key]

    def _widened_bfloat(self, op: nv.CastOp, at: Linear) -> SSAValue | None:
        """From its register, by one instruction. ptxas would take two for an upper half."""
        held, here = self._held(op.input), self.build.here
        is_widening = (element_type(op.input), element_type(op.result)) == (BF16.type, F32.type)
        if not (is_widening and held and held.layout.register[:1] == (1,)):
            return None
        number = self.register(held, at)
        pair = here.value(nv.LoadOp(held.buffer, [here.apply(nv.BitwiseAndOp, number, -2)], 2))
        word = here.value(nv.BitcastOp(pair, UI32.type), "pair")
        is_lower = here.apply(nv.EqOp, here.apply(nv.BitwiseAndOp, number, 1), 0)
        halves = here.apply(nv.LShiftOp, word, 16), here.apply(nv.BitwiseAndOp, word, 0xFFFF0000)
        bits = here.value(nv.WhereOp(is_lower, *halves))
        return here.value(nv.BitcastOp(bits, F32.type), op.result.name_hint)

    def _computed(self, tile: SSAValue, at: Linear) -> SSAValue:
        op, here, type = cast(Operation, tile.owner), self.build.here, tile_of(tile)
        if isinstance(op, nv.SplatOp):
            return op.input
        if isinstance(op, nv.IotaOp):
            position = self.addresses.coordinate(type.shape, op.axis, at)
            is_index = type.element == INDEX.type
            return position if is_index else here.value(nv.CastOp(position, type.element))
        if isinstance(op, ViewOp):
            inner = at.mapped(source_of(op)) ^ offset_of(op)
            first, *others = (self.element(operand, inner) for operand in op.operands)
            if not isinstance(op, nv.ConcatOp):
                return first
            side = self.build.number(at.mapped(lambda element: int(element & side_bit(op) != 0)))
            return here.value(nv.WhereOp(here.apply(nv.EqOp, side, 0), first, *others))
        if isinstance(op, ReadOp):
            return self.addresses.load(op, at, 1)
        if isinstance(op, nv.CastOp) and (widened := self._widened_bfloat(op, at)):
            return widened
        if (compared := self.addresses.comparison(op, at)) is not None:
            return compared
        operands = [self.element(v, at) if is_tile(v.type) else v for v in op.operands]
        if isinstance(op, RandomOp) and self._starts_rounds(op.element):
            # The same number, but NVVM sees that four neighbours share a round of Philox.
            first = self.element(op.element, at.mapped(lambda element: element & -PHILOX_WORDS))
            word = self.build.number(at.mapped(lambda element: element % PHILOX_WORDS), "word")
            start = here.apply(nv.BitwiseAndOp, first, -PHILOX_WORDS)
            operands[2] = here.apply(nv.BitwiseOrOp, start, word, "element")
        return self._repeat(op, operands, type.element)

    def _starts_rounds(self, elements: SSAValue) -> bool:
        steps = self.staging.strides.of(elements)
        is_aligned = steps.divisor_without(log2(PHILOX_WORDS)) % PHILOX_WORDS == 0
        is_run = steps.counting_run() >= PHILOX_WORDS
        return is_aligned and is_run and self.staging.is_formula(elements)

    def _repeat(self, op: Operation, operands: list[SSAValue], type: Attribute) -> SSAValue:
        copy = op.create(operands=operands, result_types=[type], properties=op.properties)
        name = None if op is self.op else op.results[0].name_hint
        value = self.build.here.value(copy, name)
        copy.location = op.location
        return value

    def vector(self, source: Source, at: Linear, bases: Bases) -> SSAValue:
        """The elements that these bases span from `at`; with none, that one element."""
        if not bases:
            return self.element(source, at)
        cache = self.build.cache
        if (key := (source, at, bases)) not in cache:
            cache[key] = self._vector(source, at, bases)
        return cache[key]

    def _vector(self, source: Source, at: Linear, bases: Bases) -> SSAValue:
        build, lanes = self.build, 1 << len(bases)
        type = VectorType(element := element_type(source), [lanes])
        held, is_whole = self._held(source), nv.layout_of(type).bits % 8 == 0
        if held and held.layout.register[: len(bases)] == bases and is_whole:
            return build.here.value(nv.LoadOp(held.buffer, [self.register(held, at)], lanes))
        op = None if held or isinstance(source, Registers) else source.owner
        if isinstance(op, ViewOp) and not isinstance(op, nv.ConcatOp):
            inner = source_of(op)
            return self.vector(op.input, at.mapped(inner) ^ offset_of(op), tuple(map(inner, bases)))
        if isinstance(op, Operation) and _works_on_pairs(op):
            return self._repeat(op, [self.vector(v, at, bases) for v in op.operands], type)
        if lanes <= _MOST_LISTED or not is_whole:
            steps = (image(bases, n) for n in range(lanes))
            return build.here.value(
                nv.ConstructOp([self.element(source, at ^ n) for n in steps], type)
            )
        buffer = build.allocate(element, lanes, "lanes")
        with build.each(bases, "j") as step:
            value = self.element(source, at ^ step)
            build.here.insert(nv.StoreOp(value, buffer, [step.terms[0][0]]))
        return build.here.value(nv.LoadOp(buffer, [build.here.constant(0)], lanes))


def with_first(layout: LinearLayout, first: Bases) -> LinearLayout:
    """The same layout, with these registers before the others."""
    return replace(layout, register=first + tuple(b for b in layout.register if b not in first))


def _works_on_pairs(op: Operation) -> bool:
    """Whether the hardware may convert or compute two narrow floats at once."""
    if not isinstance(op, nv.CastOp | nv.ScalarOp):
        return False
    elements = [tile_of(value).element for value in (*op.operands, *op.results)]
    kinds = {lane_dtype(element).kind for element in elements}
    if isinstance(op, nv.CastOp):
        return all(map(can_be_vector, elements)) and bool(kinds & {nv.Kind.HALF, nv.Kind.STORAGE})
    return kinds == {nv.Kind.HALF} and isinstance(op, nv.AddOp | nv.SubOp | nv.MulOp)

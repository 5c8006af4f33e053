"""Layouts of tiles, as linear maps over GF(2) (Zhou et al., arXiv 2505.23819).

A tile's sides are powers of two, so an element's row-major number is its coordinates' bits side by
side. A layout gives one such number, a *basis*, for each bit of a register's, a lane's and a warp's
number. A thread's register holds the element that is the exclusive or of the bases of the bits that
are set. This is the accumulator of `mma`:

    #nv.layout<[16, 8], register = [[0, 1], [8, 0]],
                        lane = [[0, 2], [0, 4], [1, 0], [2, 0], [4, 0]]>

Register 1 of lane 5 holds [0, 1] ^ [0, 2] ^ [1, 0], which is row 1, column 3. Where a basis is
zero, the threads that differ in that bit hold copies. In shared memory, the bits are those of an
offset, and a swizzle is a basis with more than one bit.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from math import prod

from xdsl.ir import Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

Bases = tuple[int, ...]

LANE_BITS = 5
_INPUTS = ("register", "lane", "warp", "offset")


def log2(power_of_two: int) -> int:
    return power_of_two.bit_length() - 1


def bits_of(mask: int) -> Bases:
    """The powers of two that add up to it, lowest first."""
    return tuple(1 << n for n in range(mask.bit_length()) if mask >> n & 1)


def image(bases: Sequence[int], number: int) -> int:
    """The linear map with these bases, applied to a number."""
    result = 0
    for n, basis in enumerate(bases):
        result ^= basis if number >> n & 1 else 0
    return result


def preimage(bases: Iterable[int], wanted: int) -> int | None:
    """A number that the map takes to `wanted`, by Gaussian elimination; None if there is none."""
    pivots: list[tuple[int, int]] = []

    def reduced(vector: int, number: int) -> tuple[int, int]:
        for pivot, source in pivots:
            if vector ^ pivot < vector:
                vector, number = vector ^ pivot, number ^ source
        return vector, number

    for n, basis in enumerate(bases):
        if (row := reduced(basis, 1 << n))[0]:
            pivots.append(row)
    rest, number = reduced(wanted, 0)
    return None if rest else number


def axis_bits(shape: Sequence[int], axis: int) -> int:
    """The bits of an element's number that hold its coordinate along an axis."""
    return (shape[axis] - 1) * prod(shape[axis + 1 :])


def coordinates(shape: Sequence[int], element: int) -> tuple[int, ...]:
    return tuple(element // prod(shape[n + 1 :]) % side for n, side in enumerate(shape))


def element_number(shape: Sequence[int], at: Sequence[int]) -> int:
    """Each coordinate is taken modulo its side."""
    return sum(at[n] % side * prod(shape[n + 1 :]) for n, side in enumerate(shape))


@dataclass(frozen=True)
class LinearLayout:
    """Where each element of a tile lies: in which threads' registers, or at which offset."""

    shape: tuple[int, ...]
    register: Bases = ()
    lane: Bases = ()
    warp: Bases = ()
    offset: Bases = ()

    @property
    def is_shared(self) -> bool:
        return not self.lane

    @property
    def thread(self) -> Bases:
        """The bases of the bits of a thread's number."""
        return self.lane + self.warp

    @property
    def registers(self) -> int:
        """How many elements each thread holds."""
        return 1 << len(self.register)

    def element(self, thread: int, register: int) -> tuple[int, ...]:
        """The coordinates of what a thread's register holds."""
        if self.is_shared:
            raise ValueError("a layout in shared memory has no threads; see its table()")
        threads = 1 << len(self.thread)
        if thread not in range(threads) or register not in range(self.registers):
            raise IndexError(
                f"the layout has {threads} threads of {self.registers} registers, "
                f"so no register {register} of thread {thread}"
            )
        return coordinates(self.shape, image(self.thread, thread) ^ image(self.register, register))

    def mapped(self, shape: Sequence[int], function: Callable[[int], int]) -> "LinearLayout":
        """Composed with a linear map to another tile. Registers that would be copies go."""
        register, *others = (tuple(map(function, getattr(self, name))) for name in _INPUTS)
        return LinearLayout(tuple(shape), tuple(filter(None, register)), *others)

    def reshaped(self, shape: Sequence[int]) -> "LinearLayout":
        return replace(self, shape=tuple(shape))

    def transposed(self, order: Sequence[int]) -> "LinearLayout":
        shape = [self.shape[n] for n in order]

        def moved(basis: int) -> int:
            at = coordinates(self.shape, basis)
            return element_number(shape, [at[n] for n in order])

        return self.mapped(shape, moved)

    def projected(self, shape: Sequence[int]) -> "LinearLayout":
        """Without the coordinates' bits that a smaller shape lacks, as after a reduction."""
        return self.mapped(shape, lambda b: element_number(shape, coordinates(self.shape, b)))

    def problem(self) -> str | None:
        if not self.shape or any(side < 1 or side.bit_count() != 1 for side in self.shape):
            return "the tile's sides must be powers of two"
        every = bits_of(prod(self.shape) - 1)
        if self.is_shared:
            is_onto = all(preimage(self.offset, bit) is not None for bit in every)
            if self.register or self.warp or len(self.offset) != len(every) or not is_onto:
                return "without lanes it is for shared memory, and needs an offset for each element"
        elif self.offset or len(self.lane) != LANE_BITS or len(self.warp) > LANE_BITS:
            return "it needs 5 bases for the lanes, at most 5 for the warps, and no offsets"
        else:
            bases = (*self.register, *filter(None, self.thread))
            for basis in (*bases, *every):
                at = list(coordinates(self.shape, basis))
                if basis not in every:
                    return f"{at} must be one bit of one coordinate; a thread's basis may be zero"
                if (count := bases.count(basis)) != 1:
                    return f"each bit of a coordinate must be one basis, but {at} is {count}"
        return None

    def __str__(self) -> str:
        parts = [
            f"{name} = {[list(coordinates(self.shape, basis)) for basis in bases]}"
            for name in _INPUTS
            if (bases := getattr(self, name))
        ]
        return ", ".join([str(list(self.shape)), *parts])

    def table(self) -> str:
        """Each element's thread and register, or its offset, as text."""
        from .layout_drawing import as_text

        return as_text(self.shape, self._inputs)

    def _repr_html_(self) -> str:
        from .layout_drawing import as_html

        return as_html(self.shape, self._inputs, f"#nv.layout<{self}>")

    def _inputs(self, element: int) -> tuple[int, ...]:
        """Its offset; or the first thread that holds it, and the register."""
        if self.is_shared:
            return (preimage(self.offset, element) or 0,)
        number = preimage(self.register + self.thread, element) or 0
        return divmod(number, self.registers)


@irdl_attr_definition
class LayoutAttr(Data[LinearLayout]):
    """Where a tile's elements lie: the coordinates that each bit of a number contributes.

    The numbers are those of a `register`, a `lane` and a `warp`, or an `offset` in shared memory.
    The contributions of the bits that are set are joined by exclusive or.

    Example: #nv.layout<[64], register = [[1]], lane = [[2], [4], [8], [16], [32]], warp = [[0]]>
    """

    name = "nv.layout"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> LinearLayout:
        def parse_numbers() -> list[int]:
            return parser.parse_comma_separated_list(
                parser.Delimiter.SQUARE, lambda: parser.parse_integer(allow_boolean=False)
            )

        def parse_basis() -> int:
            position, at = parser.pos, parse_numbers()
            if len(at) != len(shape) or not all(0 <= n < s for n, s in zip(at, shape, strict=True)):
                parser.raise_error(f"#nv.layout: {at} is no element of the tile", position)
            return element_number(shape, at)

        start, inputs = parser.pos, dict[str, Bases]()
        with parser.in_angle_brackets():
            shape = parse_numbers()
            while parser.parse_optional_punctuation(","):
                position, name = parser.pos, parser.parse_identifier()
                if name not in _INPUTS or name in inputs:
                    parser.raise_error(f"#nv.layout: takes {', '.join(_INPUTS)}, once", position)
                parser.parse_punctuation("=")
                bases = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parse_basis)
                inputs[name] = tuple(bases)
        layout = LinearLayout(tuple(shape), **inputs)
        if problem := layout.problem():
            parser.raise_error(f"#nv.layout: {problem}", start)
        return layout

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")

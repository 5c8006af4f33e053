"""The bounds on sizes, on integer arguments and on their products that follow from `nv.sizes`.

    size(0, 1) from 2049 to 4096                    size(0, 1) and size(1, 1): 2049 to 4096
    size(1, 1) - size(0, 1) from 0 to 0        =>   size(0, 0): 0 to 511
    size(0, 0) * size(0, 1) from 0 to 2^20 - 1      size(0, 0) * size(1, 1): 0 to 2^20 - 1

Only sums of products are understood. A launcher's arithmetic wraps, so a range counts only once its
formula is proved to fit 64 bits.
"""

from collections.abc import Callable, Iterable
from math import prod
from typing import TypeAlias

from xdsl.ir import BlockArgument, SSAValue

from ...dialect.abi.formula import Application, Formula, parse_formula
from ...dialect.abi.size_ranges import HIGHEST, LOWEST
from ...dialect.marks import texts_in
from ...dialect.numerics.dtypes import lane_dtype
from ...dialect.ops.host.arithmetic import ARITHMETIC, FORMULA_OPS
from ...dialect.ops.kernel.op import KernelOp
from ...dialect.ops.memory.buffers import DimOp
from ...dialect.ops.scalar.arithmetic import MulOp
from ...dialect.types.attributes import ParallelType
from ...dialect.types.axes import BIDS
from ...dialect.types.layout import given_strides, is_memref, sizes_of
from .intervals import LARGEST_EXTENT, Interval, monotonic, product_of
from .polynomials import Polynomial, lifted

_Leaf: TypeAlias = tuple[int, ...]
"""The position of an argument, and for a memref one of its dimensions."""
_Product: TypeAlias = tuple[int, ...]
"""The numbers of its leaves, in order."""
_ROUNDS, _DEEPEST = 4, 3
_MOST_ELEMENTS = 2**60
"""No memory has as many."""


def _division(name: str) -> Callable[[Interval, Interval], Interval | None]:
    return lambda a, b: monotonic(ARITHMETIC[name])(a, b) if b.low > 0 else None


_RULES: dict[str, Callable[[Interval, Interval], Interval | None]] = {
    **{name: monotonic(ARITHMETIC[FORMULA_OPS[name]]) for name in ("+", "-", "*", "min", "max")},
    **{name: _division(FORMULA_OPS[name]) for name in ("quotient", "ceildiv")},
}


def has_facts(kernel: KernelOp) -> bool:
    return kernel.sizes is not None or kernel.own_shape is not None


class SizeFacts:
    def __init__(self, kernel: KernelOp) -> None:
        self._kernel = kernel
        self._leaves: dict[_Leaf, int] = {}
        self._bounds: dict[_Product, Interval] = {}
        self._equals: dict[int, int] = {}
        """For some leaves, an earlier one that has the same value."""
        self._bound_whole_arrays()
        facts = [
            (polynomial, Interval(each.low, each.high))
            for each in kernel.size_ranges
            if (polynomial := self._polynomial(parse_formula(each.formula))) is not None
        ]
        for _ in range(_ROUNDS):
            for polynomial, allowed in facts:
                if self._sum(polynomial.terms).is_within(LOWEST, HIGHEST):
                    self._apply(polynomial, allowed)

    def of(self, value: SSAValue) -> Interval | None:
        """For a size, an argument, or a product of some; the product as if it could not wrap."""
        factors = self._factors(value, 0)
        return None if factors is None else self._of_product(factors)

    def of_sizes(self, buffer: SSAValue, dimensions: Iterable[int]) -> Interval | None:
        """For the product of some of an argument's sizes."""
        if not (isinstance(buffer, BlockArgument) and buffer.block is self._kernel.body.block):
            return None
        return self._of_product(tuple(self._number((buffer.index, n)) for n in dimensions))

    def of_blocks(self, axis: ParallelType) -> Interval | None:
        """For the grid along an axis, if that is the kernel's own."""
        grid = dict(zip(BIDS, texts_in(self._kernel.grid_formulas), strict=False))
        is_known = self._kernel.own_shape and axis in grid
        return self.of_formula(parse_formula(grid[axis])) if is_known else None

    def of_formula(self, formula: Formula) -> Interval:
        """For what a launcher computes."""
        if (polynomial := self._polynomial(formula)) is not None:
            exact = self._sum(polynomial.terms)
        elif isinstance(formula, Application) and formula.function in _RULES:
            exact = _RULES[formula.function](*map(self.of_formula, formula.operands))
        else:
            exact = None
        return exact if exact and exact.is_within(LOWEST, HIGHEST) else Interval(LOWEST, HIGHEST)

    def _factors(self, value: SSAValue, depth: int) -> _Product | None:
        op, block = value.owner, self._kernel.body.block
        if isinstance(op, MulOp) and depth < _DEEPEST:
            left, right = (self._factors(each, depth + 1) for each in op.operands)
            return None if left is None or right is None else left + right
        source, *dimension = (op.buffer, op.dimension.data) if isinstance(op, DimOp) else (value,)
        if not (isinstance(source, BlockArgument) and source.block is block):
            return None
        number = self._leaves.get((source.index, *dimension))
        return None if number is None else (number,)

    # Formulas

    def _polynomial(self, formula: Formula) -> Polynomial | None:
        if isinstance(formula, int):
            return lifted(formula) if LOWEST <= formula <= HIGHEST else None
        if formula.function in ("size", "argument"):
            leaf = tuple(each for each in formula.operands if isinstance(each, int))
            return Polynomial((((self._number(leaf),), 1),))
        if formula.function not in ("+", "-", "*"):
            return None
        a, b = map(self._polynomial, formula.operands)
        if a is None or b is None:
            return None
        result = a * b if formula.function == "*" else a + b if formula.function == "+" else a - b
        return result if result.is_small else None

    def _number(self, leaf: _Leaf) -> int:
        if leaf not in self._leaves:
            self._leaves[leaf] = number = len(self._leaves)
            argument = self._kernel.args[leaf[0]]
            if not is_memref(type := argument.type):
                values = lane_dtype(type).integer_range(64)
                bounds = Interval(values[0], values[-1])
            elif (size := sizes_of(type)[leaf[1]]) is not None:
                bounds = Interval(size, size)
            else:
                bounds = Interval(
                    0, LARGEST_EXTENT if self._kernel.is_aligned(argument) else HIGHEST
                )
            self._bounds[number,] = bounds
        return self._leaves[leaf]

    def _bound_whole_arrays(self) -> None:
        """The elements of a row-major array all differ, so memory limits their number."""
        for argument in self._kernel.args:
            if is_memref(type := argument.type):
                leaves = [self._number((argument.index, n)) for n in range(len(type.shape))]
                if leaves and given_strides(type) is None:
                    self._restrict(tuple(leaves), Interval(0, _MOST_ELEMENTS))

    # Bounds

    def _canonical(self, product: Iterable[int]) -> _Product:
        def first(leaf: int) -> int:
            return first(self._equals[leaf]) if leaf in self._equals else leaf

        return tuple(sorted(map(first, product)))

    def _of_product(self, product: _Product) -> Interval:
        key = self._canonical(product)
        bounds = product_of(self._bounds[leaf,] for leaf in key)
        return bounds.within(self._bounds.get(key, bounds))

    def _sum(self, terms: Iterable[tuple[_Product, int]]) -> Interval:
        parts = [product_of((self._of_product(each), Interval(by, by))) for each, by in terms]
        return Interval(sum(part.low for part in parts), sum(part.high for part in parts))

    def _apply(self, polynomial: Polynomial, allowed: Interval) -> None:
        match polynomial.terms:
            case (((a,), first), ((b,), second)) if first == -second and allowed == (0, 0):
                self._merge(*self._canonical((a, b)))
            case terms:
                for product, by in (term for term in terms if term[0]):
                    rest = self._sum(term for term in terms if term[0] != product)
                    low, high = allowed.low - rest.high, allowed.high - rest.low
                    low, high = (low, high) if by > 0 else (-high, -low)
                    self._restrict(product, Interval(-(-low // abs(by)), high // abs(by)))

    def _merge(self, earlier: int, later: int) -> None:
        if earlier != later:
            self._equals[later] = earlier
            for product, bounds in list(self._bounds.items()):
                self._restrict(product, bounds)

    def _restrict(self, product: _Product, allowed: Interval) -> None:
        key = self._canonical(product)
        low, high = self._bounds[key] = self._of_product(key).within(allowed)
        factors = [self._bounds[leaf,] for leaf in key]
        if len(key) == 1 or any(each.low < 0 for each in factors):
            return
        for n, leaf in enumerate(key):
            others = factors[:n] + factors[n + 1 :]
            # Unless the product can be 0, none of its factors is.
            least = prod(max(each.low, int(low > 0)) for each in others)
            most = prod(each.high for each in others)
            bounds = Interval(-(-low // most) if most else 0, high // least if least else HIGHEST)
            self._bounds[leaf,] = self._bounds[leaf,].within(bounds)

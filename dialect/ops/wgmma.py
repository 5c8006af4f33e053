"""Hopper's asynchronous matmul, which the 128 threads of a warpgroup start together.

A warpgroup runs `nv.wgmma_fence`, any number of `nv.wgmma`, and `nv.wgmma_commit`. Until an
`nv.wgmma_wait` for that group, nothing may use the accumulator or write either operand.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self, cast

from xdsl.dialects.builtin import IntAttr, MemRefType, UnitAttr, i1
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer

from ..errors import counted, describe, either
from ..numerics.dtypes import F16, F32, I32, INDEX, DType, dtype_of
from ..types.attributes import Memory
from ..types.layout import given_strides, is_memref, layout_of, memory_of, sizes_of
from ..types.swizzle import CHUNK, swizzle_of
from .base import Value, parse_types
from .constant import constant_integer
from .copies import GroupWaitOp
from .effects import Awaits, Reads, Writes
from .mma import MMA_OPERANDS, TF32, mma_family
from .sync.warpgroups import WarpgroupOp

WGMMAS = "wgmma"
"""The queue of their accesses."""
M, K_BYTES, FRAGMENT_BYTES = 64, 32, 16
CORE_ROWS = 8
"""A descriptor counts rows in eights, after which a swizzle repeats."""

_ANY_N = tuple(range(8, 257, 8))
_INTEGER_N = (8, 16, 24, *range(32, 257, 16))


class WgmmaFamily(NamedTuple):
    operands: dict[str, str]
    """The dtypes that A and B may each have, with PTX's names."""
    accumulators: dict[DType, str]
    n_sizes: Sequence[int]


def wgmma_family(a: Attribute, b: Attribute) -> WgmmaFamily | None:
    """For these types of elements. f32 is taken as tf32."""
    if (family := TF32 if a == b == F32.type else mma_family(a, b)) is None:
        return None
    accumulators = family.accumulators | ({F16: "f16"} if "f8E5M2" in family.operands else {})
    return WgmmaFamily(family.operands, accumulators, _INTEGER_N if I32 in accumulators else _ANY_N)


class Span(NamedTuple):
    """How far an operand reaches along one dimension, and what its index is a multiple of."""

    length: int = 1
    multiple: int = 1


class Matrix(NamedTuple):
    """One of a wgmma's three operands."""

    role: str
    buffer: SSAValue
    indices: Sequence[SSAValue]
    extent: int
    """In shared memory, M or N. In registers, how many elements a thread holds."""
    is_transposed: bool = False

    @property
    def memref(self) -> MemRefType:
        return cast(MemRefType, self.buffer.type)

    @property
    def is_shared(self) -> bool:
        return memory_of(self.memref) is Memory.SHARED

    @property
    def element_bytes(self) -> int:
        return layout_of(self.memref.element_type).size

    @property
    def spans(self) -> list[Span]:
        """One for each dimension, or more if the buffer has too few."""
        size, shape = self.element_bytes, self.memref.get_shape()
        k = K_BYTES // size
        if not self.is_shared:
            last = [Span(self.extent, 4 // size)]
        elif not self.is_transposed:
            last = [Span(self.extent, CORE_ROWS), Span(k, k)]
        elif self.extent <= shape[-1]:
            last = [Span(k, CORE_ROWS), Span(self.extent, CHUNK // size)]
        else:
            last = [Span(-(-self.extent // shape[-1])), Span(k, CORE_ROWS), Span(shape[-1])]
        return [Span()] * (len(shape) - len(last)) + last


@irdl_op_definition
class WgmmaOp(WarpgroupOp):
    """Starts adding A * B to an accumulator, for A of 64 x K and B of K x N. K is 32 bytes.

    B is in a swizzled shared buffer, from the indices of its first element. Its rows run along N
    and its columns along K. With `trans`, for 16 bits only, rows run along K and columns along N,
    going on at the next index of the dimension before where a row is too short. A is likewise, or
    16 bytes of registers, which warp `w` holds as `nv.mma` would hold rows `16 * w` onwards.
    The accumulator is N / 2 registers: four for each 8 columns, also as in `nv.mma`. Where
    `accumulate` is false it is overwritten. f32 operands are read as tf32.

    Example:
        nv.wgmma 64 %a[%i, %k], trans %b[%k, %j] to %acc[%i] accumulate %is_later
            : memref<64x64xf16, #nv.swizzle<128>, #nv.memory<shared>>,
              memref<64x64xf16, #nv.swizzle<128>, #nv.memory<shared>>,
              memref<32xf32, #nv.memory<register>>
    """

    name = "nv.wgmma"

    a = operand_def()
    a_indices = var_operand_def()
    b = operand_def()
    b_indices = var_operand_def()
    accumulator = operand_def()
    accumulator_indices = var_operand_def()
    accumulate = opt_operand_def()

    n = prop_def(IntAttr)
    trans_a = opt_prop_def(UnitAttr)
    trans_b = opt_prop_def(UnitAttr)

    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    traits = traits_def(
        *(Reads(operand, WGMMAS) for operand in ("a", "b", "accumulator")),
        Writes("accumulator", WGMMAS),
    )

    def __init__(
        self,
        a: Value,
        a_indices: Sequence[Value],
        b: Value,
        b_indices: Sequence[Value],
        accumulator: Value,
        accumulator_indices: Sequence[Value],
        n: int,
        trans_a: bool = False,
        trans_b: bool = False,
        accumulate: Value | None = None,
    ) -> None:
        super().__init__(
            operands=[a, a_indices, b, b_indices, accumulator, accumulator_indices, accumulate],
            properties={
                "n": IntAttr(n),
                "trans_a": UnitAttr() if trans_a else None,
                "trans_b": UnitAttr() if trans_b else None,
            },
        )

    @property
    def matrices(self) -> tuple[Matrix, Matrix, Matrix]:
        n, a = self.n.data, Matrix("A", self.a, self.a_indices, M, self.trans_a is not None)
        return (
            a if a.is_shared else a._replace(extent=FRAGMENT_BYTES // a.element_bytes),
            Matrix("B", self.b, self.b_indices, n, self.trans_b is not None),
            Matrix("the accumulator", self.accumulator, self.accumulator_indices, n // 2),
        )

    @property
    def family(self) -> WgmmaFamily:
        a, b = (cast(MemRefType, buffer.type).element_type for buffer in (self.a, self.b))
        return wgmma_family(a, b) or self.fail(f"multiplies f32, {MMA_OPERANDS}, not {a} by {b}")

    def with_leading_index(self, buffer: SSAValue, new_buffer: SSAValue, index: SSAValue) -> None:
        """Reads `new_buffer[index, ...]` wherever it read `buffer[...]`."""
        a, b = (
            (new_buffer, [index, *old.indices]) if old.buffer is buffer else old[1:3]
            for old in self.matrices[:2]
        )
        rest = self.accumulator, self.accumulator_indices
        like = WgmmaOp(*a, *b, *rest, self.n.data, accumulate=self.accumulate)
        self.operands = like.operands
        self.properties |= like.properties
        like.erase()

    def check(self) -> None:
        for buffer in (self.a, self.b, self.accumulator):
            if not is_memref(buffer.type):
                self.fail(f"takes three memrefs, not {buffer.type}")
        family, (a, b, accumulator) = self.family, self.matrices
        element, summed = a.memref.element_type, accumulator.memref.element_type
        if dtype_of(summed) not in family.accumulators:
            self.fail(f"accumulates {element} in {either(family.accumulators)}, not in {summed}")
        if self.n.data not in family.n_sizes:
            legal = "a multiple of 8" if family.n_sizes is _ANY_N else "8, 24 or a multiple of 16"
            self.fail(f"for {element}, N must be {legal} up to 256, not {self.n.data}")
        if not (swizzle_of(a.memref) or memory_of(a.memref) is Memory.REGISTER):
            self.fail(f"needs A in registers or in a buffer with #nv.swizzle, not in {a.memref}")
        if not swizzle_of(b.memref):
            self.fail(f"needs B in a shared buffer with #nv.swizzle, not in {b.memref}")
        if memory_of(accumulator.memref) is not Memory.REGISTER:
            self.fail(f"needs the accumulator in #nv.memory<register>, not {accumulator.memref}")
        for matrix in self.matrices:
            self._check_matrix(matrix)
        if self.accumulate is not None:
            self.require_type(self.accumulate, i1, "`accumulate`")

    def _check_matrix(self, matrix: Matrix) -> None:
        role, memref, indices = matrix.role, matrix.memref, matrix.indices
        sizes = sizes_of(memref)
        if len(indices) != len(sizes):
            self.fail(
                f"{memref} needs {counted(len(sizes), 'index', 'indices')}, not {len(indices)}"
            )
        for index in indices:
            self.require_type(index, INDEX.type, "an index")
        if matrix.is_transposed and not (matrix.is_shared and matrix.element_bytes == 2):
            self.fail(f"transposes only f16 and bf16 in shared memory, not {role} in {memref}")
        spans = matrix.spans
        if len(spans) > len(sizes) or any(
            size is not None and size < span.length for size, span in zip(sizes, spans, strict=True)
        ):
            shape = "x".join(str(span.length) for span in spans)
            self.fail(f"{role} takes {shape} elements, which do not fit in {memref}")
        if matrix.is_shared and len(sizes) > 2 and (sizes[-2] or 0) % CORE_ROWS:
            self.fail(f"needs a multiple of {CORE_ROWS} rows in each tile of {memref}")
        has_odd_rows = len(sizes) > 1 and (sizes[-1] or 0) % spans[-1].multiple
        if not matrix.is_shared and (given_strides(memref) is not None or has_odd_rows):
            self.fail(f"needs {role} in row-major rows of whole 32-bit words, unlike {memref}")

    def check_constant_indices(self) -> None:
        for matrix in self.matrices:
            along = zip(matrix.indices, sizes_of(matrix.memref), matrix.spans, strict=True)
            for dimension, (index, size, (length, multiple)) in enumerate(along):
                if (first := constant_integer(index)) is None:
                    continue
                where = f"index {first} of dimension {dimension} of {describe(matrix.buffer)}"
                if first < 0 or (size is not None and first + length > size):
                    self.fail(f"{matrix.role} takes {length} from {where}, whose size is {size}")
                if first % multiple:
                    self.fail(
                        f"{matrix.role} starts at {where}; it must be a multiple of {multiple}"
                    )

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def operand(usual: Attribute = INDEX.type) -> SSAValue:
            return cls.resolve_any(parser, parser.parse_unresolved_operand(), usual)

        def place():
            buffer = parser.parse_unresolved_operand()
            return buffer, parser.parse_comma_separated_list(parser.Delimiter.SQUARE, operand)

        n = parser.parse_integer(False, context_msg=": N, the columns of the result")
        trans_a, (a, at_a) = bool(parser.parse_optional_keyword("trans")), place()
        parser.parse_punctuation(",", " and B")
        trans_b, (b, at_b) = bool(parser.parse_optional_keyword("trans")), place()
        parser.parse_keyword("to", " and the accumulator")
        c, at_c = place()
        accumulate = operand(i1) if parser.parse_optional_keyword("accumulate") else None
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":", " and the three memrefs' types")
        a, b, c = cls.resolve_all(parser, [a, b, c], parse_types(parser))
        op = cls(a, at_a, b, at_b, c, at_c, n, trans_a, trans_b, accumulate)
        return op.with_attributes(attributes)

    def print(self, printer: Printer) -> None:
        for word, trans, buffer, indices in (
            (f" {self.n.data} ", self.trans_a, self.a, self.a_indices),
            (", ", self.trans_b, self.b, self.b_indices),
            (" to ", None, self.accumulator, self.accumulator_indices),
        ):
            printer.print_string(word if trans is None else f"{word}trans ")
            printer.print_ssa_value(buffer)
            with printer.in_square_brackets():
                printer.print_list(indices, printer.print_ssa_value)
        if self.accumulate is not None:
            printer.print_string(" accumulate ")
            printer.print_ssa_value(self.accumulate)
        self.print_syntax(printer, (), [self.a.type, self.b.type, self.accumulator.type])


@irdl_op_definition
class WgmmaFenceOp(WarpgroupOp):
    """Orders earlier uses of registers before the `nv.wgmma`s after it.

    One is needed before the first `nv.wgmma`, and after any other op has used its accumulator or
    written its A.

    Example: nv.wgmma_fence
    """

    name = "nv.wgmma_fence"

    def __init__(self) -> None:
        super().__init__()


@irdl_op_definition
class WgmmaCommitOp(WarpgroupOp):
    """Makes a group of the warpgroup's `nv.wgmma`s since the last. Example: nv.wgmma_commit"""

    name = "nv.wgmma_commit"

    def __init__(self) -> None:
        super().__init__()


@irdl_op_definition
class WgmmaWaitOp(GroupWaitOp, WarpgroupOp):
    """Waits for all the warpgroup's groups but so many of the latest. Example: nv.wgmma_wait 1"""

    name = "nv.wgmma_wait"

    traits = traits_def(Awaits(WGMMAS))

    def __init__(self, pending: int = 0) -> None:
        super().__init__(properties={"pending": IntAttr(pending)})

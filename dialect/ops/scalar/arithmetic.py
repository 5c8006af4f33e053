"""Arithmetic, on integers, floats and complex numbers."""

import math
import operator
from typing import ClassVar

from xdsl.ir import Attribute
from xdsl.irdl import irdl_op_definition

from ...numerics import exact
from ...numerics.dtypes import Kind, dtype_of, dtypes_in, lane_count
from ...numerics.exact import Functions
from ...numerics.spelling import Call, Operator, libm
from ...types.elements import with_elements, without_tile
from .base import BinaryOp, Laws, PartOp, Spellings, TernaryOp, UnaryOp


@irdl_op_definition
class NegOp(UnaryOp):
    """Negation; the sign of a zero flips too. Example: %r = nv.neg %x : f32"""

    name = "nv.neg"
    CUDA: ClassVar[Spellings] = {Kind.NUMBER: Operator("-", wraps=True)}
    EXACT: ClassVar[Functions] = {Kind.NUMBER: exact.plain(operator.neg)}
    LAWS: ClassVar[Laws | None] = Laws(undoes_itself=True)


@irdl_op_definition
class AddOp(BinaryOp):
    """Sum; integers wrap. Example: %r = nv.add %a, %b : f32"""

    name = "nv.add"
    CUDA: ClassVar[Spellings] = {Kind.NUMBER: Operator("+", wraps=True)}
    EXACT: ClassVar[Functions] = {Kind.NUMBER: exact.plain(operator.add)}
    LAWS: ClassVar[Laws | None] = Laws(neutral=0, commutes=True)


@irdl_op_definition
class SubOp(BinaryOp):
    """Difference; integers wrap. Example: %r = nv.sub %a, %b : f32"""

    name = "nv.sub"
    CUDA: ClassVar[Spellings] = {Kind.NUMBER: Operator("-", wraps=True)}
    EXACT: ClassVar[Functions] = {Kind.NUMBER: exact.plain(operator.sub)}
    LAWS: ClassVar[Laws | None] = Laws(neutral=0, with_itself=0)


@irdl_op_definition
class MulOp(BinaryOp):
    """Product; integers wrap. Example: %r = nv.mul %a, %b : f32"""

    name = "nv.mul"
    CUDA: ClassVar[Spellings] = {Kind.NUMBER: Operator("*", wraps=True)}
    EXACT: ClassVar[Functions] = {
        Kind.REAL: exact.plain(operator.mul),
        Kind.COMPLEX: exact.complex_product,
    }
    LAWS: ClassVar[Laws | None] = Laws(neutral=1, absorbing=(0, 0), commutes=True)


@irdl_op_definition
class DivOp(BinaryOp):
    """Quotient; integers truncate toward zero. Example: %r = nv.div %a, %b : f32"""

    name = "nv.div"
    CUDA: ClassVar[Spellings] = {
        Kind.INTEGER: Operator("/", guarded="quotient"),
        Kind.FLOAT | Kind.COMPLEX: Operator("/", fast="__fdividef"),
    }
    EXACT: ClassVar[Functions] = {Kind.INTEGER: exact.quotient, Kind.FLOAT: exact.divide}
    LAWS: ClassVar[Laws | None] = Laws(neutral=1)


@irdl_op_definition
class CeilDivOp(BinaryOp):
    """The quotient's ceiling, for all signs and without overflow.

    Example: %r = nv.ceildiv %a, %b : i32
    """

    name = "nv.ceildiv"
    CUDA: ClassVar[Spellings] = {Kind.REAL: Call("ceilDiv")}
    EXACT: ClassVar[Functions] = {
        Kind.INTEGER: exact.integer_ceildiv,
        Kind.FLOAT: exact.float_ceildiv,
    }
    LAWS: ClassVar[Laws | None] = Laws(neutral=1)


@irdl_op_definition
class ModOp(BinaryOp):
    """Integer remainder with the dividend's sign. Example: %r = nv.mod %a, %b : i32"""

    name = "nv.mod"
    CUDA: ClassVar[Spellings] = {Kind.INTEGER: Operator("%", guarded="modulo")}
    EXACT: ClassVar[Functions] = {Kind.INTEGER: exact.modulo}
    LAWS: ClassVar[Laws | None] = Laws(absorbing=(1, 0))


@irdl_op_definition
class FmodOp(BinaryOp):
    """Remainder with the dividend's sign. Example: %r = nv.fmod %a, %b : f32"""

    name = "nv.fmod"
    CUDA: ClassVar[Spellings] = {Kind.REAL: libm("fmod")}
    EXACT: ClassVar[Functions] = {Kind.INTEGER: exact.modulo, Kind.FLOAT: exact.float_modulo}
    LAWS: ClassVar[Laws | None] = Laws(absorbing=(1, 0))


@irdl_op_definition
class RemainderOp(BinaryOp):
    """Remainder with the divisor's sign, as Python's `%`.

    Example: %r = nv.remainder %a, %b : f32
    """

    name = "nv.remainder"
    CUDA: ClassVar[Spellings] = {Kind.REAL: Call("remainder")}
    EXACT: ClassVar[Functions] = {
        Kind.INTEGER: exact.integer_remainder,
        Kind.FLOAT: exact.float_remainder,
    }
    LAWS: ClassVar[Laws | None] = Laws(absorbing=(1, 0))


@irdl_op_definition
class GcdOp(BinaryOp):
    """Greatest common divisor of the magnitudes. Example: %r = nv.gcd %a, %b : i32"""

    name = "nv.gcd"
    CUDA: ClassVar[Spellings] = {Kind.INTEGER: Call("gcd")}
    EXACT: ClassVar[Functions] = {Kind.INTEGER: exact.plain(math.gcd)}
    LAWS: ClassVar[Laws | None] = Laws(absorbing=(1, 1), commutes=True)


@irdl_op_definition
class PowOp(BinaryOp):
    """Power. An integer to a negative power is 0, unless it is 1 or -1.

    Example: %r = nv.pow %a, %b : f32
    """

    name = "nv.pow"
    CUDA: ClassVar[Spellings] = {Kind.REAL: Call("pow"), Kind.COMPLEX: Call("std::pow")}
    EXACT: ClassVar[Functions] = {Kind.INTEGER: exact.integer_power}
    LAWS: ClassVar[Laws | None] = Laws(neutral=1, absorbing=(0, 1))


@irdl_op_definition
class AbsOp(PartOp):
    """Magnitude. The smallest signed integer wraps to itself; a complex gives its part's type.

    Example: %r = nv.abs %x : f32
    """

    name = "nv.abs"
    CUDA: ClassVar[Spellings] = {Kind.REAL: Call("abs"), Kind.COMPLEX: Call("std::abs")}
    EXACT: ClassVar[Functions] = {Kind.REAL: exact.plain(abs)}


@irdl_op_definition
class ReciprocalOp(UnaryOp):
    """1 / x. Example: %r = nv.reciprocal %x : f32"""

    name = "nv.reciprocal"
    CUDA: ClassVar[Spellings] = {Kind.FLOAT | Kind.COMPLEX: Call("reciprocal")}
    EXACT: ClassVar[Functions] = {Kind.FLOAT: exact.reciprocal}


@irdl_op_definition
class MaxOp(BinaryOp):
    """The larger; NaN propagates and -0 is below +0. Example: %r = nv.max %a, %b : f32"""

    name = "nv.max"
    CUDA: ClassVar[Spellings] = {Kind.INTEGER | Kind.BOOL: Call("max"), Kind.FLOAT: Call("fmax")}
    EXACT: ClassVar[Functions] = {Kind.REAL | Kind.BOOL: exact.maximum}
    LAWS: ClassVar[Laws | None] = Laws(with_itself="itself")


@irdl_op_definition
class MinOp(BinaryOp):
    """The smaller; NaN propagates and -0 is below +0. Example: %r = nv.min %a, %b : f32"""

    name = "nv.min"
    CUDA: ClassVar[Spellings] = {Kind.INTEGER | Kind.BOOL: Call("min"), Kind.FLOAT: Call("fmin")}
    EXACT: ClassVar[Functions] = {Kind.REAL | Kind.BOOL: exact.minimum}
    LAWS: ClassVar[Laws | None] = Laws(with_itself="itself")


@irdl_op_definition
class FmaxOp(BinaryOp):
    """The larger, skipping a NaN. Example: %r = nv.fmax %a, %b : f32"""

    name = "nv.fmax"
    CUDA: ClassVar[Spellings] = {Kind.FLOAT: Call("::fmax", "f", guarded="__cpu::fmax")}
    EXACT: ClassVar[Functions] = {Kind.FLOAT: exact.maximum_of_numbers}


@irdl_op_definition
class FminOp(BinaryOp):
    """The smaller, skipping a NaN. Example: %r = nv.fmin %a, %b : f32"""

    name = "nv.fmin"
    CUDA: ClassVar[Spellings] = {Kind.FLOAT: Call("::fmin", "f", guarded="__cpu::fmin")}
    EXACT: ClassVar[Functions] = {Kind.FLOAT: exact.minimum_of_numbers}


@irdl_op_definition
class ReluOp(UnaryOp):
    """0 where x is negative, else x; NaN stays NaN. Example: %r = nv.relu %x : f32"""

    name = "nv.relu"
    CUDA: ClassVar[Spellings] = {Kind.REAL: Call("relu")}
    EXACT: ClassVar[Functions] = {Kind.REAL: exact.relu}


@irdl_op_definition
class ClampOp(TernaryOp):
    """x raised to `low`, then lowered to `high`; NaN if any is NaN.

    Example: %r = nv.clamp %x, %low, %high : f32
    """

    name = "nv.clamp"
    CUDA: ClassVar[Spellings] = {Kind.REAL: Call("clamp")}
    EXACT: ClassVar[Functions] = {Kind.REAL: exact.clamp}


@irdl_op_definition
class ThresholdOp(TernaryOp):
    """`value` where x <= `limit`, else x. Example: %r = nv.threshold %x, %limit, %value : f32"""

    name = "nv.threshold"
    CUDA: ClassVar[Spellings] = {Kind.REAL: Call("threshold")}
    EXACT: ClassVar[Functions] = {Kind.REAL: exact.threshold}


@irdl_op_definition
class LerpOp(TernaryOp):
    """start + weight * (end - start), exact at weights 0 and 1.

    Example: %r = nv.lerp %start, %end, %weight : f32
    """

    name = "nv.lerp"
    CUDA: ClassVar[Spellings] = {Kind.FLOAT: Call("lerp")}
    EXACT: ClassVar[Functions] = {Kind.FLOAT: exact.lerp}


@irdl_op_definition
class FmaOp(TernaryOp):
    """a * b + c, rounded once. Example: %r = nv.fma %a, %b, %c : f32"""

    name = "nv.fma"
    CUDA: ClassVar[Spellings] = {Kind.WIDE: Call("fma", "f")}
    EXACT: ClassVar[Functions] = {Kind.WIDE: exact.fused}


@irdl_op_definition
class RealOp(PartOp):
    """The real part. Example: %r = nv.real %x : complex<f32>"""

    name = "nv.real"
    CUDA: ClassVar[Spellings] = {Kind.COMPLEX: Call("std::real")}
    EXACT: ClassVar[Functions] = {Kind.COMPLEX: exact.real_part}


@irdl_op_definition
class ImagOp(PartOp):
    """The imaginary part. Example: %r = nv.imag %x : complex<f32>"""

    name = "nv.imag"
    CUDA: ClassVar[Spellings] = {Kind.COMPLEX: Call("std::imag")}
    EXACT: ClassVar[Functions] = {Kind.COMPLEX: exact.imaginary_part}


@irdl_op_definition
class ComplexOp(BinaryOp):
    """The complex number a + bi. Example: %r = nv.complex %a, %b : f32"""

    name = "nv.complex"
    CUDA: ClassVar[Spellings] = {Kind.WIDE: Call("std::complex")}
    EXACT: ClassVar[Functions] = {Kind.WIDE: exact.plain(complex)}

    @classmethod
    def result_type(cls, operand: Attribute) -> Attribute:
        part = dtype_of(without_tile(operand))
        rows = (row for row in dtypes_in(Kind.COMPLEX) if row.part is part)
        return next((with_elements(operand, row.type) for row in rows), operand)

    def check(self) -> None:
        if lane_count(self.lhs.type) is not None:
            self.fail(f"takes f32 or f64, not {self.lhs.type}: there are no vectors of complex")
        super().check()

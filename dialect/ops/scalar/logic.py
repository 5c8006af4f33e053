"""Comparisons, tests of a number, and logical and bitwise ops."""

import cmath
import operator
from typing import ClassVar

from xdsl.irdl import irdl_op_definition

from ...numerics import exact
from ...numerics.dtypes import Kind
from ...numerics.exact import Functions
from ...numerics.spelling import Call, Operator
from .base import BinaryOp, ComparisonOp, Laws, PredicateOp, Spellings, UnaryOp

_AND = Laws(neutral=-1, absorbing=(0, 0), commutes=True, with_itself="itself")
_OR = Laws(neutral=0, absorbing=(-1, -1), commutes=True, with_itself="itself")


@irdl_op_definition
class EqOp(ComparisonOp):
    """Equal; false for NaN. Example: %r = nv.eq %a, %b : f32"""

    name = "nv.eq"
    CUDA: ClassVar[Spellings] = {Kind.NUMBER: Operator("==")}
    EXACT: ClassVar[Functions] = {Kind.NUMBER: exact.plain(operator.eq)}
    LAWS: ClassVar[Laws | None] = Laws(with_itself=1)


@irdl_op_definition
class NeOp(ComparisonOp):
    """Not equal; true for NaN. Example: %r = nv.ne %a, %b : f32"""

    name = "nv.ne"
    CUDA: ClassVar[Spellings] = {Kind.NUMBER: Operator("!=")}
    EXACT: ClassVar[Functions] = {Kind.NUMBER: exact.plain(operator.ne)}
    LAWS: ClassVar[Laws | None] = Laws(with_itself=0)


@irdl_op_definition
class LtOp(ComparisonOp):
    """a < b; false for NaN. Example: %r = nv.lt %a, %b : f32"""

    name = "nv.lt"
    CUDA: ClassVar[Spellings] = {Kind.REAL: Operator("<")}
    EXACT: ClassVar[Functions] = {Kind.REAL: exact.plain(operator.lt)}
    LAWS: ClassVar[Laws | None] = Laws(with_itself=0)


@irdl_op_definition
class LeOp(ComparisonOp):
    """a <= b; false for NaN. Example: %r = nv.le %a, %b : f32"""

    name = "nv.le"
    CUDA: ClassVar[Spellings] = {Kind.REAL: Operator("<=")}
    EXACT: ClassVar[Functions] = {Kind.REAL: exact.plain(operator.le)}
    LAWS: ClassVar[Laws | None] = Laws(with_itself=1)


@irdl_op_definition
class GtOp(ComparisonOp):
    """a > b; false for NaN. Example: %r = nv.gt %a, %b : f32"""

    name = "nv.gt"
    CUDA: ClassVar[Spellings] = {Kind.REAL: Operator(">")}
    EXACT: ClassVar[Functions] = {Kind.REAL: exact.plain(operator.gt)}
    LAWS: ClassVar[Laws | None] = Laws(with_itself=0)


@irdl_op_definition
class GeOp(ComparisonOp):
    """a >= b; false for NaN. Example: %r = nv.ge %a, %b : f32"""

    name = "nv.ge"
    CUDA: ClassVar[Spellings] = {Kind.REAL: Operator(">=")}
    EXACT: ClassVar[Functions] = {Kind.REAL: exact.plain(operator.ge)}
    LAWS: ClassVar[Laws | None] = Laws(with_itself=1)


@irdl_op_definition
class IsFiniteOp(PredicateOp):
    """Neither infinite nor NaN, in both parts of a complex. Example: %r = nv.isfinite %x : f32"""

    name = "nv.isfinite"
    CUDA: ClassVar[Spellings] = {Kind.NUMBER: Call("isfinite")}
    EXACT: ClassVar[Functions] = {Kind.NUMBER: exact.plain(cmath.isfinite)}


@irdl_op_definition
class IsInfOp(PredicateOp):
    """Infinite, in either part of a complex. Example: %r = nv.isinf %x : f32"""

    name = "nv.isinf"
    CUDA: ClassVar[Spellings] = {Kind.NUMBER: Call("isinf")}
    EXACT: ClassVar[Functions] = {Kind.NUMBER: exact.plain(cmath.isinf)}


@irdl_op_definition
class IsNanOp(PredicateOp):
    """NaN, in either part of a complex. Example: %r = nv.isnan %x : f32"""

    name = "nv.isnan"
    CUDA: ClassVar[Spellings] = {Kind.NUMBER: Call("isnan")}
    EXACT: ClassVar[Functions] = {Kind.NUMBER: exact.plain(cmath.isnan)}


@irdl_op_definition
class IsNegInfOp(PredicateOp):
    """Equal to minus infinity. Example: %r = nv.isneginf %x : f32"""

    name = "nv.isneginf"
    CUDA: ClassVar[Spellings] = {Kind.NUMBER: Call("isneginf")}
    EXACT: ClassVar[Functions] = {Kind.NUMBER: exact.equals(-cmath.inf)}


@irdl_op_definition
class IsPosInfOp(PredicateOp):
    """Equal to plus infinity. Example: %r = nv.isposinf %x : f32"""

    name = "nv.isposinf"
    CUDA: ClassVar[Spellings] = {Kind.NUMBER: Call("isposinf")}
    EXACT: ClassVar[Functions] = {Kind.NUMBER: exact.equals(cmath.inf)}


@irdl_op_definition
class IsRealOp(PredicateOp):
    """Whether the imaginary part, if there is one, is zero. Example: %r = nv.isreal %x : f32"""

    name = "nv.isreal"
    CUDA: ClassVar[Spellings] = {Kind.NUMBER: Call("isreal")}
    EXACT: ClassVar[Functions] = {Kind.NUMBER: exact.is_real}


@irdl_op_definition
class SignbitOp(PredicateOp):
    """Whether the sign bit is set, as it is in -0. Example: %r = nv.signbit %x : f32"""

    name = "nv.signbit"
    CUDA: ClassVar[Spellings] = {Kind.REAL: Call("signbit")}
    EXACT: ClassVar[Functions] = {Kind.REAL: exact.sign_bit}


@irdl_op_definition
class LogicalNotOp(UnaryOp):
    """Not. Example: %r = nv.logical_not %x : i1"""

    name = "nv.logical_not"
    CUDA: ClassVar[Spellings] = {Kind.BOOL: Operator("!")}
    EXACT: ClassVar[Functions] = {Kind.BOOL: exact.plain(operator.not_)}
    LAWS: ClassVar[Laws | None] = Laws(undoes_itself=True)


@irdl_op_definition
class LogicalAndOp(BinaryOp):
    """And. Example: %r = nv.logical_and %a, %b : i1"""

    name = "nv.logical_and"
    CUDA: ClassVar[Spellings] = {Kind.BOOL: Operator("&&")}
    EXACT: ClassVar[Functions] = {Kind.BOOL: exact.plain(int.__and__)}
    LAWS: ClassVar[Laws | None] = _AND


@irdl_op_definition
class LogicalOrOp(BinaryOp):
    """Or. Example: %r = nv.logical_or %a, %b : i1"""

    name = "nv.logical_or"
    CUDA: ClassVar[Spellings] = {Kind.BOOL: Operator("||")}
    EXACT: ClassVar[Functions] = {Kind.BOOL: exact.plain(int.__or__)}
    LAWS: ClassVar[Laws | None] = _OR


@irdl_op_definition
class BitwiseNotOp(UnaryOp):
    """Flips every bit. Example: %r = nv.bitwise_not %x : i32"""

    name = "nv.bitwise_not"
    CUDA: ClassVar[Spellings] = {Kind.INTEGER: Operator("~"), Kind.BOOL: Operator("!")}
    EXACT: ClassVar[Functions] = {
        Kind.INTEGER: exact.plain(operator.invert),
        Kind.BOOL: exact.plain(operator.not_),
    }
    LAWS: ClassVar[Laws | None] = Laws(undoes_itself=True)


@irdl_op_definition
class BitwiseAndOp(BinaryOp):
    """And of each bit. Example: %r = nv.bitwise_and %a, %b : i32"""

    name = "nv.bitwise_and"
    CUDA: ClassVar[Spellings] = {Kind.INTEGER | Kind.BOOL: Operator("&")}
    EXACT: ClassVar[Functions] = {Kind.INTEGER | Kind.BOOL: exact.plain(int.__and__)}
    LAWS: ClassVar[Laws | None] = _AND


@irdl_op_definition
class BitwiseOrOp(BinaryOp):
    """Or of each bit. Example: %r = nv.bitwise_or %a, %b : i32"""

    name = "nv.bitwise_or"
    CUDA: ClassVar[Spellings] = {Kind.INTEGER | Kind.BOOL: Operator("|")}
    EXACT: ClassVar[Functions] = {Kind.INTEGER | Kind.BOOL: exact.plain(int.__or__)}
    LAWS: ClassVar[Laws | None] = _OR


@irdl_op_definition
class BitwiseXorOp(BinaryOp):
    """Exclusive or of each bit. Example: %r = nv.bitwise_xor %a, %b : i32"""

    name = "nv.bitwise_xor"
    CUDA: ClassVar[Spellings] = {Kind.INTEGER | Kind.BOOL: Operator("^")}
    EXACT: ClassVar[Functions] = {Kind.INTEGER | Kind.BOOL: exact.plain(int.__xor__)}
    LAWS: ClassVar[Laws | None] = Laws(neutral=0, commutes=True, with_itself=0)


@irdl_op_definition
class LShiftOp(BinaryOp):
    """Shifts left; bits past the width are lost. Example: %r = nv.lshift %a, %b : i32"""

    name = "nv.lshift"
    CUDA: ClassVar[Spellings] = {Kind.INTEGER: Operator("<<", wraps=True)}
    EXACT: ClassVar[Functions] = {Kind.INTEGER: exact.shift_left}
    LAWS: ClassVar[Laws | None] = Laws(neutral=0)


@irdl_op_definition
class RShiftOp(BinaryOp):
    """Shifts right, keeping a signed integer's sign. Example: %r = nv.rshift %a, %b : i32"""

    name = "nv.rshift"
    CUDA: ClassVar[Spellings] = {Kind.INTEGER: Operator(">>")}
    EXACT: ClassVar[Functions] = {Kind.INTEGER: exact.shift_right}
    LAWS: ClassVar[Laws | None] = Laws(neutral=0)


@irdl_op_definition
class PopcountOp(UnaryOp):
    """How many bits are set. Example: %r = nv.popcount %x : i32"""

    name = "nv.popcount"
    CUDA: ClassVar[Spellings] = {Kind.INTEGER: Call("popcount")}
    EXACT: ClassVar[Functions] = {Kind.INTEGER: exact.set_bits}


@irdl_op_definition
class ClzOp(UnaryOp):
    """How many zero bits come before the highest set one. Example: %r = nv.clz %x : i32"""

    name = "nv.clz"
    CUDA: ClassVar[Spellings] = {Kind.INTEGER: Call("leadingZeros")}
    EXACT: ClassVar[Functions] = {Kind.INTEGER: exact.leading_zeros}

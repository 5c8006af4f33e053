"""Functions of floats: CUDA's math library, rounding and activations."""

import math
from typing import ClassVar

from xdsl.irdl import irdl_op_definition

from ...numerics import exact
from ...numerics.dtypes import Kind
from ...numerics.exact import Functions
from ...numerics.spelling import Call, libm
from .base import BinaryOp, Spellings, UnaryOp


@irdl_op_definition
class AcosOp(UnaryOp):
    """Arc cosine. Example: %r = nv.acos %x : f32"""

    name = "nv.acos"
    CUDA: ClassVar[Spellings] = {Kind.FLOAT: libm("acos")}


@irdl_op_definition
class AcoshOp(UnaryOp):
    """Inverse hyperbolic cosine. Example: %r = nv.acosh %x : f32"""

    name = "nv.acosh"
    CUDA: ClassVar[Spellings] = {Kind.FLOAT: libm("acosh")}


@irdl_op_definition
class AsinOp(UnaryOp):
    """Arc sine. Example: %r = nv.asin %x : f32"""

    name = "nv.asin"
    CUDA: ClassVar[Spellings] = {Kind.FLOAT: libm("asin")}


@irdl_op_definition
class AsinhOp(UnaryOp):
    """Inverse hyperbolic sine. Example: %r = nv.asinh %x : f32"""

    name = "nv.asinh"
    CUDA: ClassVar[Spellings] = {Kind.FLOAT: libm("asinh")}


@irdl_op_definition
class AtanOp(UnaryOp):
    """Arc tangent. Example: %r = nv.atan %x : f32"""

    name = "nv.atan"
    CUDA: ClassVar[Spellings] = {Kind.FLOAT: libm("atan")}


@irdl_op_definition
class AtanhOp(UnaryOp):
    """Inverse hyperbolic tangent. Example: %r = nv.atanh %x : f32"""

    name = "nv.atanh"
    CUDA: ClassVar[Spellings] = {Kind.FLOAT: libm("atanh")}


@irdl_op_definition
class CosOp(UnaryOp):
    """Cosine. Example: %r = nv.cos %x : f32"""

    name = "nv.cos"
    CUDA: ClassVar[Spellings] = {Kind.FLOAT: libm("cos"), Kind.COMPLEX: Call("std::cos")}


@irdl_op_definition
class CoshOp(UnaryOp):
    """Hyperbolic cosine. Example: %r = nv.cosh %x : f32"""

    name = "nv.cosh"
    CUDA: ClassVar[Spellings] = {Kind.FLOAT: libm("cosh")}


@irdl_op_definition
class SinOp(UnaryOp):
    """Sine. Example: %r = nv.sin %x : f32"""

    name = "nv.sin"
    CUDA: ClassVar[Spellings] = {Kind.FLOAT: libm("sin"), Kind.COMPLEX: Call("std::sin")}


@irdl_op_definition
class SinhOp(UnaryOp):
    """Hyperbolic sine. Example: %r = nv.sinh %x : f32"""

    name = "nv.sinh"
    CUDA: ClassVar[Spellings] = {Kind.FLOAT: libm("sinh")}


@irdl_op_definition
class TanOp(UnaryOp):
    """Tangent. Example: %r = nv.tan %x : f32"""

    name = "nv.tan"
    CUDA: ClassVar[Spellings] = {Kind.FLOAT: libm("tan")}


@irdl_op_definition
class TanhOp(UnaryOp):
    """Hyperbolic tangent. Example: %r = nv.tanh %x : f32"""

    name = "nv.tanh"
    CUDA: ClassVar[Spellings] = {Kind.FLOAT: libm("tanh"), Kind.COMPLEX: Call("std::tanh")}


@irdl_op_definition
class ExpOp(UnaryOp):
    """e to the power x. Example: %r = nv.exp %x : f32"""

    name = "nv.exp"
    CUDA: ClassVar[Spellings] = {
        Kind.FLOAT: libm("exp", fast="__expf"),
        Kind.COMPLEX: Call("std::exp"),
    }


@irdl_op_definition
class Exp2Op(UnaryOp):
    """2 to the power x. Example: %r = nv.exp2 %x : f32"""

    name = "nv.exp2"
    CUDA: ClassVar[Spellings] = {Kind.FLOAT: libm("exp2", fast="fastExp2")}


@irdl_op_definition
class Expm1Op(UnaryOp):
    """exp(x) - 1, accurate near 0. Example: %r = nv.expm1 %x : f32"""

    name = "nv.expm1"
    CUDA: ClassVar[Spellings] = {Kind.FLOAT: libm("expm1")}


@irdl_op_definition
class LogOp(UnaryOp):
    """Natural logarithm. Example: %r = nv.log %x : f32"""

    name = "nv.log"
    CUDA: ClassVar[Spellings] = {
        Kind.FLOAT: libm("log", fast="__logf"),
        Kind.COMPLEX: Call("std::log"),
    }


@irdl_op_definition
class Log10Op(UnaryOp):
    """Logarithm to base 10. Example: %r = nv.log10 %x : f32"""

    name = "nv.log10"
    CUDA: ClassVar[Spellings] = {Kind.FLOAT: libm("log10", fast="__log10f")}


@irdl_op_definition
class Log1pOp(UnaryOp):
    """log(1 + x), accurate near 0. Example: %r = nv.log1p %x : f32"""

    name = "nv.log1p"
    CUDA: ClassVar[Spellings] = {Kind.FLOAT: libm("log1p")}


@irdl_op_definition
class Log2Op(UnaryOp):
    """Logarithm to base 2. Example: %r = nv.log2 %x : f32"""

    name = "nv.log2"
    CUDA: ClassVar[Spellings] = {Kind.FLOAT: libm("log2", fast="__log2f")}


@irdl_op_definition
class SqrtOp(UnaryOp):
    """Square root. Example: %r = nv.sqrt %x : f32"""

    name = "nv.sqrt"
    CUDA: ClassVar[Spellings] = {Kind.FLOAT: libm("sqrt"), Kind.COMPLEX: Call("std::sqrt")}
    EXACT: ClassVar[Functions] = {Kind.FLOAT: exact.square_root}


@irdl_op_definition
class RsqrtOp(UnaryOp):
    """1 / sqrt(x). Example: %r = nv.rsqrt %x : f32"""

    name = "nv.rsqrt"
    CUDA: ClassVar[Spellings] = {Kind.FLOAT: libm("rsqrt")}


@irdl_op_definition
class ErfOp(UnaryOp):
    """Error function. Example: %r = nv.erf %x : f32"""

    name = "nv.erf"
    CUDA: ClassVar[Spellings] = {Kind.FLOAT: libm("erf")}


@irdl_op_definition
class ErfcOp(UnaryOp):
    """1 - erf(x), accurate for large x. Example: %r = nv.erfc %x : f32"""

    name = "nv.erfc"
    CUDA: ClassVar[Spellings] = {Kind.FLOAT: libm("erfc")}


@irdl_op_definition
class ErfinvOp(UnaryOp):
    """Inverse of erf. Example: %r = nv.erfinv %x : f32"""

    name = "nv.erfinv"
    CUDA: ClassVar[Spellings] = {Kind.FLOAT: libm("erfinv")}


@irdl_op_definition
class ErfcinvOp(UnaryOp):
    """Inverse of erfc. Example: %r = nv.erfcinv %x : f32"""

    name = "nv.erfcinv"
    CUDA: ClassVar[Spellings] = {Kind.FLOAT: libm("erfcinv")}


@irdl_op_definition
class LgammaOp(UnaryOp):
    """log |gamma(x)|. Example: %r = nv.lgamma %x : f32"""

    name = "nv.lgamma"
    CUDA: ClassVar[Spellings] = {Kind.FLOAT: libm("lgamma")}


@irdl_op_definition
class CeilOp(UnaryOp):
    """Rounds up. Example: %r = nv.ceil %x : f32"""

    name = "nv.ceil"
    CUDA: ClassVar[Spellings] = {Kind.FLOAT: libm("ceil")}
    EXACT: ClassVar[Functions] = {Kind.FLOAT: exact.whole(math.ceil)}


@irdl_op_definition
class FloorOp(UnaryOp):
    """Rounds down. Example: %r = nv.floor %x : f32"""

    name = "nv.floor"
    CUDA: ClassVar[Spellings] = {Kind.FLOAT: libm("floor")}
    EXACT: ClassVar[Functions] = {Kind.FLOAT: exact.whole(math.floor)}


@irdl_op_definition
class TruncOp(UnaryOp):
    """Rounds toward zero. Example: %r = nv.trunc %x : f32"""

    name = "nv.trunc"
    CUDA: ClassVar[Spellings] = {Kind.FLOAT: libm("trunc")}
    EXACT: ClassVar[Functions] = {Kind.FLOAT: exact.whole(math.trunc)}


@irdl_op_definition
class RoundOp(UnaryOp):
    """Rounds to the nearest integer, ties to even. Example: %r = nv.round %x : f32"""

    name = "nv.round"
    CUDA: ClassVar[Spellings] = {Kind.FLOAT: libm("nearbyint")}
    EXACT: ClassVar[Functions] = {Kind.FLOAT: exact.whole(round)}


@irdl_op_definition
class FracOp(UnaryOp):
    """x - trunc(x). Example: %r = nv.frac %x : f32"""

    name = "nv.frac"
    CUDA: ClassVar[Spellings] = {Kind.FLOAT: Call("frac")}
    EXACT: ClassVar[Functions] = {Kind.FLOAT: exact.fraction}


@irdl_op_definition
class CbrtOp(UnaryOp):
    """Cube root. Example: %r = nv.cbrt %x : f32"""

    name = "nv.cbrt"
    CUDA: ClassVar[Spellings] = {Kind.FLOAT: libm("cbrt")}


@irdl_op_definition
class Atan2Op(BinaryOp):
    """The angle of the point whose y is a and whose x is b. Example: %r = nv.atan2 %a, %b : f32"""

    name = "nv.atan2"
    CUDA: ClassVar[Spellings] = {Kind.FLOAT: libm("atan2")}


@irdl_op_definition
class NextAfterOp(BinaryOp):
    """The next value after a in the direction of b. Example: %r = nv.nextafter %a, %b : f32"""

    name = "nv.nextafter"
    CUDA: ClassVar[Spellings] = {Kind.WIDE: Call("nextafter")}
    EXACT: ClassVar[Functions] = {Kind.WIDE: exact.next_after}


@irdl_op_definition
class SigmoidOp(UnaryOp):
    """1 / (1 + exp(-x)). Example: %r = nv.sigmoid %x : f32"""

    name = "nv.sigmoid"
    CUDA: ClassVar[Spellings] = {Kind.FLOAT: Call("sigmoid")}


@irdl_op_definition
class SiluOp(UnaryOp):
    """x / (1 + exp(-x)). Example: %r = nv.silu %x : f32"""

    name = "nv.silu"
    CUDA: ClassVar[Spellings] = {Kind.FLOAT: Call("silu")}


@irdl_op_definition
class GeluOp(UnaryOp):
    """x / 2 * (1 + erf(x / sqrt(2))). Example: %r = nv.gelu %x : f32"""

    name = "nv.gelu"
    CUDA: ClassVar[Spellings] = {Kind.FLOAT: Call("gelu")}

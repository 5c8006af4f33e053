import random
from decimal import Decimal

import ml_dtypes
import numpy as np
import pytest
from xdsl.dialects.builtin import VectorType, bf16, f8E4M3FN, f8E5M2, f16, f32, f64
from xdsl.parser import Parser

from xdsl_nv.dialect import Bits, Constant, ConstantAttr
from xdsl_nv.runtime.parsing import make_context

FLOATS = {
    f8E4M3FN: ml_dtypes.float8_e4m3fn,
    f8E5M2: ml_dtypes.float8_e5m2,
    f16: np.float16,
    bf16: ml_dtypes.bfloat16,
    f32: np.float32,
    f64: np.float64,
}


def some_codes(type):
    bits, rng = np.dtype(FLOATS[type]).itemsize * 8, random.Random(0)
    return range(256) if bits == 8 else [rng.getrandbits(bits) for _ in range(256)]


@pytest.mark.parametrize("type", FLOATS, ids=str)
def test_codes_mean_what_they_do_in_numpy(type):
    codes = some_codes(type)
    with np.errstate(invalid="ignore"):
        unsigned = f"u{np.dtype(FLOATS[type]).itemsize}"
        expected = np.array(codes, unsigned).view(FLOATS[type]).astype(np.float64)
    np.testing.assert_array_equal([Constant.of(Bits(c), type).numbers[0] for c in codes], expected)


@pytest.mark.parametrize("type", FLOATS, ids=str)
def test_every_bit_survives_printing(type):
    codes = some_codes(type)
    attribute = ConstantAttr(Constant.of([Bits(c) for c in codes], VectorType(type, [256])))
    assert Parser(make_context(), str(attribute)).parse_attribute().data.codes == tuple(codes)


@pytest.mark.parametrize(
    ("value", "type", "expected"),
    [
        (1 + 2**-11 + 2**-40, f16, 1.0009765625),
        (1 + 2**-11, f16, 1.0),
        (1.0625 + 2**-30, f8E4M3FN, 1.125),
        (16842753, bf16, 16908288),
        # As a Python float, this would first become the tie itself.
        (Decimal("1.00048828125000000000000001"), f16, 1.0009765625),
        (2**-25 + 2**-60, f16, 2**-24),
        (Decimal("1e-999999999"), f32, 0.0),
    ],
)
def test_a_constant_is_rounded_once(value, type, expected):
    assert Constant.of(value, type).numbers == [expected]

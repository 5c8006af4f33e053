import math
import random
from decimal import Decimal

import numpy as np
import pytest
from xdsl.dialects.builtin import VectorType, bf16, f8E4M3FN, f16, f32, f64, i8, i32
from xdsl.parser import Parser

from support import VALUE_DTYPES
from support.numbers import NUMPY, width
from xdsl_nv.dialect import ArrayType, Bits, Constant, ConstantAttr, StructType, traits_of
from xdsl_nv.syntax.parser import make_context

REALS = {d.type: NUMPY[d.name] for d in VALUE_DTYPES if not d.part and d.name != "i1"}


def parsed(text):
    return Parser(make_context(), text).parse_attribute()


def some_codes(type):
    bits, rng = width(REALS[type]), random.Random(0)
    return range(2**bits) if bits <= 8 else [rng.getrandbits(bits) for _ in range(256)]


@pytest.mark.parametrize("type", REALS, ids=str)
def test_codes_mean_what_they_do_in_numpy(type):
    codes = some_codes(type)
    with np.errstate(invalid="ignore"):
        unsigned = f"u{np.dtype(REALS[type]).itemsize}"
        expected = np.array(codes, unsigned).view(REALS[type])
        expected = expected if expected.dtype.kind in "iu" else expected.astype(np.float64)
    found = np.array([Constant.of(Bits(c), type).value for c in codes], expected.dtype)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("type", REALS, ids=str)
def test_every_bit_survives_printing(type):
    codes = some_codes(type)
    attribute = ConstantAttr(Constant.of([Bits(c) for c in codes], VectorType(type, [len(codes)])))
    assert parsed(str(attribute)).data.codes == tuple(codes)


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


@pytest.mark.parametrize(
    ("value", "type"),
    [
        (True, "i1"),
        (-3, "i64"),
        (0.1, "f64"),
        (1 - 2j, "complex<f64>"),
        ([1.5, 2.0], "!nv.array<2 x f64>"),
        ({"n": 1, "xs": [[True]]}, "!nv.struct<n: i64, xs: !nv.array<1 x !nv.array<1 x i1>>>"),
    ],
)
def test_a_python_value_has_a_default_type_and_survives_printing(value, type):
    constant = Constant.of(value)
    assert (str(constant.type), constant.value) == (type, value)
    assert parsed(str(ConstantAttr(constant))).data == constant


def test_an_array_takes_its_first_elements_type():
    assert Constant.of([Constant.of(1, f16), 0.1]).value == [1, float(np.float16(0.1))]
    with pytest.raises(ValueError, match="an empty array has no element"):
        Constant.of([])
    with pytest.raises(ValueError, match="has no constants"):
        Constant.of(0, parsed("!nv.ptr<f32>"))


def test_aggregates_cast_and_bitcast():
    pair = Constant.of({"a": 300, "b": 2.75}, StructType({"a": i32, "b": f32}))
    assert pair.cast(ArrayType(2, i8)).value == [44, 2]
    assert pair.bitcast(f64).value == np.array([300, 0x40300000], "u4").view("f8")[0]
    fp4 = Constant.of([0.5, -6.0], parsed("vector<2xf4E2M1FN>"))
    assert fp4.bitcast(parsed("ui8")).value == 0xF1


def test_the_operations_of_a_value():
    nan, one = Constant.of(math.nan), Constant.of(1, f16)
    assert Constant.of(-128, i8).ceildiv(Constant.of(7, i8)) == Constant.of(-18, i8)
    assert Constant.of(7).ceildiv(2.0) == Constant.of(4.0)
    assert [one.fmax(nan).value, nan.fmin(one).value] == [1, 1]
    assert math.isnan(one.max(nan).value)
    assert math.isnan(nan.min(one).value)
    assert Constant.of(-0.0).max(0.0) == Constant.of(0.0) != Constant.of(0.0).min(-0.0)
    with pytest.raises(ValueError, match="unspecified"):
        Constant.of(1).ceildiv(0)


def test_is_same_forgives_only_a_nans_bits():
    a, b = (Constant.of(Bits(code), f16) for code in (0x7E00, 0xFE01))
    assert a.is_same(b)
    assert ConstantAttr(a) != ConstantAttr(b)
    assert not Constant.of(0.0).is_same(Constant.of(-0.0))
    assert not Constant.of(1, i8).is_same(Constant.of(1, i32))


@pytest.mark.parametrize(
    ("type", "answers"),
    [
        ("f32", (True, "f32", 1, 32, 4, 4)),
        ("vector<3xbf16>", (False, "ui16", 3, 48, 6, 2)),
        ("vector<1xf8E8M0FNU>", (False, "ui8", 1, 8, 1, 1)),
        ("vector<5xi4>", (False, "ui8", 5, 20, 3, 1)),
        ("vector<16xf6E2M3FN>", (False, "ui32", 16, 96, 12, 4)),
        ("vector<32xf6E3M2FN>", (False, "ui32", 32, 192, 24, 8)),
    ],
)
def test_the_trait_questions(type, answers):
    native, storage, *numbers = traits_of(parsed(type))
    assert (native, str(storage), *numbers) == answers

import itertools

import numpy as np
import pytest
import torch
from xdsl.dialects.builtin import VectorType, f16, f32, i32

from support import VALUE_DTYPES
from support.numbers import NUMPY, cast, differences, edge_values
from xdsl_nv.dialect import PointerType, dtype_of, promote_types
from xdsl_nv.runtime import ir_type, torch_dtype

TYPES = {dtype.name: dtype.type for dtype in VALUE_DTYPES}


def test_every_pair_that_pytorch_defines_agrees():
    known = [type for name, type in TYPES.items() if name != "index" and "f6E" not in name]
    compared = 0
    for a, b in itertools.product(known, repeat=2):
        try:
            theirs = torch.promote_types(torch_dtype(a), torch_dtype(b))
        except RuntimeError:
            continue
        assert promote_types(a, b) == ir_type(theirs), (a, b)
        compared += 1
    assert compared > 150


@pytest.mark.parametrize(
    ("a", "b", "result"),
    [
        ("ui16", "i8", "i32"),
        ("ui32", "ui8", "ui32"),
        ("index", "i32", "index"),
        ("index", "ui32", "i64"),
        ("i4", "ui4", "i8"),
        ("f8E4M3FN", "f8E5M2", "f16"),
        ("f8E8M0FNU", "f16", "f32"),
        ("f4E2M1FN", "f6E2M3FN", "f16"),
        ("f8E4M3FN", "i64", "f8E4M3FN"),
    ],
)
def test_the_documented_pairs_that_pytorch_leaves_open(a, b, result):
    assert promote_types(TYPES[a], TYPES[b]) == promote_types(TYPES[b], TYPES[a]) == TYPES[result]


def test_two_floats_meet_in_a_type_that_changes_no_value():
    for a, b in itertools.product([d for d in VALUE_DTYPES if d.format], repeat=2):
        values, common = edge_values(NUMPY[a.name]), dtype_of(promote_types(a.type, b.type))
        there = cast(values, NUMPY[common.name], "ieee" if common.bits == 8 else "")[0]
        assert not differences(there.astype(np.float64), values.astype(np.float64)).any(), (a, b)


def test_vectors_and_what_has_no_answer():
    assert promote_types(VectorType(f16, [4]), f32) == VectorType(f32, [4])
    for a, b in [
        (TYPES["ui64"], i32),
        (VectorType(f32, [2]), VectorType(f32, [4])),
        (VectorType(f32, [2]), TYPES["complex<f32>"]),
    ]:
        with pytest.raises(TypeError, match="no type holds both"):
            promote_types(a, b)
    with pytest.raises(TypeError, match="is no number"):
        promote_types(PointerType(f32), f32)

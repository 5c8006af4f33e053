"""Every cast: from 8 and 16 bits on every value, from wider types at every tie and beside it.

The CPU takes each helper's software branch, which is the one that older architectures get.
"""

import ctypes
from pathlib import Path

import numpy as np
import pytest

from support import CAST_SPELLINGS, cast_kernel
from support.numbers import NARROW, NUMPY, cast, cast_inputs, differences, is_float, mismatches
from support.toolkit import INCLUDES, run
from xdsl_nv.runtime import load

HEADER_FLOATS = ["f16", "bf16", "f32", "f64", "f8E4M3FN", "f8E5M2"]
HEADER_INTEGERS = ["i16", "i32", "i64", "ui16", "ui32", "ui64"]
HEADER_PAIRS = [
    (source, target)
    for source, target in CAST_SPELLINGS
    if {source, target} <= {*HEADER_FLOATS, *HEADER_INTEGERS}
    and (NUMPY[source] in NARROW or NUMPY[target] in NARROW)
]


@pytest.fixture(scope="module")
def headers(tmp_path_factory):
    library = tmp_path_factory.mktemp("oracle") / "oracle.so"
    casts = "".join(f"CAST({source}, {target})\n" for source, target in HEADER_PAIRS)
    header = Path(__file__).with_name("headers_oracle.cuh")
    options = ["-O1", "-shared", "-fPIC", *INCLUDES, "-include", header, "-xc++", "-"]
    run("g++", *options, "-o", library, input=casts)
    return ctypes.CDLL(library)


@pytest.fixture(
    params=[
        ("cpu", None),
        *(pytest.param(("cuda", arch), marks=pytest.mark.gpu) for arch in (None, "sm_75", "sm_80")),
    ],
    ids=str,
)
def target_machine(request):
    return dict(zip(("device", "arch"), request.param, strict=True))


def variants(source):
    for target in (to for start, to in CAST_SPELLINGS if start == source):
        dtypes = NUMPY[source], NUMPY[target]
        modes = ["saturate"] if dtypes[1].kind in "iu" else ["ieee"] if "f8" in target else []
        yield from ((target, mode, None) for mode in ("", *modes))
        if all(map(is_float, dtypes)):
            yield from ((target, "", lanes) for lanes in (8, 3))


@pytest.mark.parametrize("source", NUMPY)
def test_casts_are_exact_and_agree_with_nvidias_headers(source, target_machine, headers):
    kernels = {variant: cast_kernel(source, *variant) for variant in variants(source)}
    program = load("".join(text for _, text in kernels.values()), checks=False, **target_machine)
    inputs = cast_inputs(NUMPY[source])
    inputs = np.resize(inputs, -(-len(inputs) // 24) * 24)
    wrong, expectations = {}, {}
    for (target, mode, lanes), (name, _) in kernels.items():
        found = np.zeros(len(inputs), NUMPY[target])
        program[name](inputs, found, grid=len(inputs) // (lanes or 1))
        if (target, mode) not in expectations:
            expectations[target, mode] = cast(inputs, found.dtype, mode)
        expected, specified = expectations[target, mode]
        wrong[name] = mismatches(differences(found, expected) & specified, inputs, found, expected)
        if (source, target) in HEADER_PAIRS and not mode and not lanes:
            theirs = np.zeros_like(found)
            getattr(headers, f"{source}_{target}")(inputs.ctypes, theirs.ctypes, len(inputs))
            different = differences(found, theirs) & specified
            wrong[f"{name} in the headers"] = mismatches(different, inputs, found, theirs)
    assert {name: rows for name, rows in wrong.items() if rows} == {}

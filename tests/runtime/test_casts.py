"""Every cast: from 8 and 16 bits on every value, from wider types at every tie and beside it.

The CPU takes each helper's software branch, which is the one that older architectures get.
"""

import ctypes
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from support import CASTS, VALUE_DTYPES, cast_kernel, folded, launch
from support.devices import PTX_DEVICES
from support.numbers import (
    INT4,
    NARROW,
    NUMPY,
    bits,
    cast,
    cast_inputs,
    differences,
    edge_values,
    is_float,
    ladder,
    mismatches,
    modes_to,
    width,
)
from support.toolkit import INCLUDES, run
from xdsl_nv.dialect import Constant
from xdsl_nv.runtime import load

pytestmark = pytest.mark.sweep

HEADER_FLOATS = ["f16", "bf16", "f32", "f64", "f8E4M3FN", "f8E5M2"]
HEADER_FLOATS += ["f8E8M0FNU", "f6E2M3FN", "f6E3M2FN", "f4E2M1FN"]
HEADER_INTEGERS = ["i16", "i32", "i64", "ui16", "ui32", "ui64"]
HEADER_PAIRS = [
    (source, target)
    for source, target in CASTS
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
        *((device, None) for device in ("cpu", *PTX_DEVICES, "ptx:sm_75", "ptx:sm_89")),
        *(pytest.param(("cuda", arch), marks=pytest.mark.gpu) for arch in (None, "sm_75", "sm_80")),
    ],
    ids=str,
)
def target_machine(request):
    return dict(zip(("device", "arch"), request.param, strict=True))


def variants(source):
    for target in (to for start, to in CASTS if start == source):
        dtypes = NUMPY[source], NUMPY[target]
        yield from ((target, mode, None) for mode in modes_to(dtypes[1]))
        if all(is_float(dtype) or dtype in INT4 for dtype in dtypes):
            odd = 12 if min(map(width, dtypes)) < 8 else 3
            yield from ((target, "", lanes) for lanes in (8, odd))


SLOW_SOURCES = ("f64", "complex<f32>", "complex<f64>")


@pytest.mark.parametrize(
    "source", [pytest.param(n, marks=[pytest.mark.long] * (n in SLOW_SOURCES)) for n in NUMPY]
)
def test_casts_are_exact_and_agree_with_nvidias_headers(source, target_machine, headers):
    kernels = {variant: cast_kernel(source, *variant) for variant in variants(source)}
    program = load("".join(text for _, text in kernels.values()), checks=False, **target_machine)
    inputs = cast_inputs(NUMPY[source])
    inputs = np.resize(inputs, -(-len(inputs) // 24) * 24)
    wrong, expectations = {}, {}
    for (target, mode, lanes), (name, _) in kernels.items():
        found = np.zeros(len(inputs), NUMPY[target])
        launch(program[name], inputs, found, grid=len(inputs) // (lanes or 1))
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


def folder_inputs(source, target):
    """Python is too slow for all of them: this keeps every tie of a target of up to 8 bits."""
    inputs = cast_inputs(source)
    if len(inputs) <= 256:
        return inputs
    chosen = [edge_values(source), np.random.default_rng(0).choice(inputs, 100)]
    if target in NARROW and width(target) <= 8:
        steps = ladder(target)
        points = np.concatenate([steps, (steps[1:] + steps[:-1]) / 2])
        near = bits(cast(np.concatenate([points, -points]), source)[0])
        chosen += [codes.view(source) for codes in (near - 1, near, near + 1)]
    return np.concatenate(chosen)


@pytest.mark.parametrize("source", VALUE_DTYPES, ids=str)
def test_the_folder_casts_exactly(source):
    wrong = {}
    for target in (to for to in VALUE_DTYPES if (source.name, to.name) in CASTS):
        inputs = folder_inputs(NUMPY[source.name], NUMPY[target.name])
        for mode in modes_to(NUMPY[target.name]):
            expected, specified = cast(inputs, NUMPY[target.name], mode)
            found, is_folded = folded(
                partial(Constant.cast, type=target.type, mode=mode or None),
                source.type,
                [inputs],
                expected.dtype,
            )
            different = (is_folded != specified) | (specified & differences(found, expected))
            wrong[target.name, mode] = mismatches(different, inputs, found, expected)
    assert {name: rows for name, rows in wrong.items() if rows} == {}

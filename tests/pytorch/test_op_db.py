"""PyTorch's own operator samples, as a suite that we did not write."""

import random
import re

import pytest
import torch
from torch._dynamo.exc import BackendCompilerFailed

from support import ROOT
from support.compiled import assert_matches_eager, compiled
from support.core_aten import (
    NOT_COMPILED,
    OWN_SAMPLES,
    WITHOUT_GRADIENT,
    core_operators,
    entries_of,
)
from support.op_samples import DTYPES, calls_of, differences, is_traceable, op_db, operators_in

pytestmark = [pytest.mark.sweep, pytest.mark.filterwarnings("ignore")]
long = pytest.mark.long

COMPILED = [name for name in core_operators() if name not in NOT_COMPILED]
ENTRIES = sorted({entry for name in COMPILED for entry in entries_of(name)})
MOST_SAMPLES, MOST_OF_OTHERS, PARTS = 24, 3, 64


def test_nine_tenths_of_core_aten_compile_and_the_docs_list_the_rest():
    text, total = (ROOT / "docs/pytorch.md").read_text(), len(core_operators())
    assert set(NOT_COMPILED) < set(core_operators())
    assert len(COMPILED) >= 0.9 * total
    assert f"{len(COMPILED)} of the {total} Core ATen operators" in text
    assert dict(re.findall(r"^\| `aten\.(\w+)` \| (.*) \|$", text, re.MULTILINE)) == NOT_COMPILED


def test_a_seeded_part_matches_eager():
    """One test, so that only one worker imports the samples."""
    choice = random.Random(0)
    calls = [
        call
        for name, dtype in DTYPES.items()
        for entry in choice.sample(ENTRIES, 12)
        for call in calls_of(entry, dtype, 1, name == "f32" and entry not in WITHOUT_GRADIENT)
    ]
    assert len(calls) >= 24
    assert differences(calls) == []


@long
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("entry", ENTRIES)
def test_core_aten_compiles_and_matches_eager(entry, dtype):
    with_gradients = dtype == "f32" and entry not in WITHOUT_GRADIENT
    calls = calls_of(entry, DTYPES[dtype], MOST_SAMPLES, with_gradients)
    if not calls:
        pytest.skip("PyTorch has no such kernel for the CPU")
    assert differences(calls) == []


@long
@pytest.mark.parametrize("part", range(PARTS // 4))
def test_core_aten_with_dynamic_shapes(part):
    # PyTorch cannot trace a resize with dynamic shapes.
    for entry in [each for each in ENTRIES if each != "resize_"][part :: PARTS // 4]:
        dtype = torch.float32 if torch.float32 in op_db()[entry].dtypes else torch.int64
        assert differences(calls_of(entry, dtype, MOST_OF_OTHERS), dynamic=True) == []


@long
@pytest.mark.parametrize("name", OWN_SAMPLES)
def test_core_aten_without_samples(name):
    # Dynamo does not trace an op that gives a bool.
    own = OWN_SAMPLES[name]
    function = torch.compiler.allow_in_graph(own) if name == "sym_is_contiguous" else own
    ours = compiled(lambda x: function(x), dynamic=True)
    assert_matches_eager(own, torch.arange(15.0).view(3, 5), ours=ours)


@long
@pytest.mark.parametrize("name", NOT_COMPILED)
def test_the_rest_of_core_aten_is_refused_and_falls_back(name):
    calls = [call for entry in entries_of(name) for call in calls_of(entry, torch.float32, 3)]
    with pytest.raises(BackendCompilerFailed, match=f"aten.{name}"):
        differences(calls)
    assert differences(calls, fallback=True) == []


@long
def test_the_samples_of_an_operator_do_reach_it():
    def is_reached(name):
        calls = [
            call
            for entry in entries_of(name)
            for dtype in DTYPES.values()
            for call in calls_of(entry, dtype, MOST_SAMPLES, dtype == torch.float32)
        ]
        is_namesake = any({name, f"{name}_copy"} & {*e.split(".")} for e in entries_of(name))
        return calls and (is_namesake or any(name in operators_in(call) for call in calls))

    assert [name for name in COMPILED if not (name in OWN_SAMPLES or is_reached(name))] == []


@long
@pytest.mark.parametrize("part", range(PARTS))
def test_other_operators_match_eager(part):
    """Each in one of the dtypes, with PyTorch running the ops that we lack."""
    others = sorted(op_db().keys() - set(ENTRIES))
    found = []
    for entry in others[part::PARTS]:
        dtypes = [each for each in DTYPES.values() if each in op_db()[entry].dtypes]
        has_cpu_samples = dtypes and "sparse." not in entry
        for dtype in [random.Random(entry).choice(dtypes)] if has_cpu_samples else []:
            calls = calls_of(entry, dtype, MOST_OF_OTHERS)
            try:
                found += differences(calls, fallback=True)
            except Exception as error:
                found += [f"{entry} in {dtype}: {error}"] * is_traceable(calls)
    assert found == []

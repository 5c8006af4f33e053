"""Conversions between random pairs of layouts keep every element, without bank conflicts."""

import re
from random import Random

import numpy as np
import pytest
from ml_dtypes import int4

from support import launch
from support.random_layouts import matrix_pair, random_pair
from xdsl_nv.analysis.layouts.conversions import Shuffles, by_shuffles, through_shared
from xdsl_nv.runtime import compile_cubin, load

pytestmark = pytest.mark.sweep

DTYPES = {
    "i1": np.bool_,
    "i4": int4,
    "ui8": np.uint8,
    "f16": np.float16,
    "i32": np.int32,
    "f64": np.float64,
    "complex<f32>": np.complex64,
    "complex<f64>": np.complex128,
}
CHANGES = ["registers", "warp", "anywhere"]


def source_for(element, pairs):
    """One kernel, whose n-th conversion takes x[n] to y[n]. Its accesses keep their layouts."""
    array, lines = f"memref<?x?x?x{element}>", []
    for n, pair in enumerate(pairs):
        rows, columns = pair[0].shape
        old, new = (f"!nv.tile<{rows}x{columns}x{element}, #nv.layout<{each}>>" for each in pair)
        lines.append(f"""
          %n{n} = nv.constant {n} : index
          %old{n} = nv.load %x[%n{n}, %c0, %c0] : {array}, {old}
          %new{n} = nv.convert_layout %old{n} : {old} -> {new}
          nv.store %new{n}, %y[%n{n}, %c0, %c0] : {array}, {new}""")
    return f"""nv.kernel @k(%x: {array}, %y: {array} {{nv.restrict}}) {{
      %c0 = nv.constant 0 : index {"".join(lines)}
    }}"""


def check(element, pairs, device, arch="sm_90a"):
    kernel = load(text := source_for(element, pairs), device, arch=arch)["k"]
    rows, columns = np.max([source.shape for source, _ in pairs], 0)
    numbers = np.random.default_rng(0).integers(-2000, 2000, (2, len(pairs), rows, columns))
    if "complex" in element:
        x = (numbers[0] + 1j * numbers[1]).astype(DTYPES[element])
    else:
        x = numbers[0] > 0 if element == "i1" else numbers[0].astype(DTYPES[element])
    launch(kernel, x, y := np.zeros_like(x))
    for n, (source, target) in enumerate(pairs):
        expected, inside = np.zeros_like(x[n]), tuple(map(slice, source.shape))
        expected[inside] = x[n][inside]
        assert (y[n] == expected).all(), f"{source} to {target}"
    # NVRTC moves the parts of a complex<f32> one by one, at twice the wavefronts.
    if device == "ptx" and element not in ("i4", "complex<f32>"):
        (profile,) = kernel.profile(x, y)
        lines = [n for n, line in enumerate(text.splitlines(), 1) if "convert_layout" in line]
        counts = {line.position.line: line for line in profile.lines}
        for line, pair in zip(lines, pairs, strict=True):
            # Where lanes hold copies, the ideal is less than a wide access can reach.
            if kind_of(pair) == "shared" and all(pair[0].lane + pair[1].lane):
                assert counts[line].shared_wavefronts == counts[line].ideal_shared_wavefronts > 0


def kind_of(pair):
    plan = by_shuffles(*pair)
    return "shared" if plan is None else "renaming" if plan == Shuffles((), False) else "shuffles"


def random_pairs(seed, warps, kinds, has_copies=False):
    """A pair for each of these kinds of conversion. Copies are in both lanes and warps, or none."""
    rng, pairs = Random(seed), []
    while len(pairs) < len(kinds):
        bits = warps.bit_length() + rng.choice([3, 5, 6, 7])
        rows = rng.randint(1, bits - 1)
        pair = random_pair(rng, (1 << rows, 1 << bits - rows), warps, rng.choice(CHANGES))
        if has_copies:
            fits = any(0 in each.lane and 0 in each.warp for each in pair)
        else:
            fits = all(pair[0].thread + pair[1].thread)
        is_small = max(each.registers for each in pair) <= 8
        if fits and is_small and pair[0] != pair[1] and kind_of(pair) == kinds[len(pairs)]:
            pairs.append(pair)
    return pairs


def test_each_kind_of_conversion_keeps_every_element():
    check("f16", random_pairs(1, 2, ["renaming", "shuffles", "shared"]), "ptx")


@pytest.mark.long
@pytest.mark.parametrize("device", ["cpu", "ptx"])
@pytest.mark.parametrize("element", DTYPES)
def test_conversions_between_random_layouts_keep_every_element(element, device):
    number = [*DTYPES].index(element) + (device == "ptx")
    seed, warps = f"{element} {device}", [2, 4, 8][number % 3]
    pairs = random_pairs(seed, warps, ["renaming", *["shuffles", "shared"] * 2])
    pairs += random_pairs(seed, warps, ["shuffles", "shared"], has_copies=True)
    check(element, pairs, device)


@pytest.mark.long
@pytest.mark.parametrize("device", ["cpu", "ptx"])
def test_a_large_tile_goes_in_rounds(device):
    rng = Random(0)
    pairs = (random_pair(rng, (64, 64), 4, "anywhere") for _ in range(100))
    pair = next(
        pair
        for pair in pairs
        if kind_of(pair) == "shared"
        and max(layout.registers for layout in pair) == 32
        and len(through_shared(*pair, 8, (False, False)).rounds) == 2
    )
    check("f64", [pair], device)


@pytest.mark.long
@pytest.mark.parametrize("device", ["cpu", "ptx"])
@pytest.mark.parametrize("element", ["ui8", "f16", "i32"])
def test_fragments_go_through_ldmatrix_and_stmatrix(element, device):
    rng, size, pairs = Random(0), np.dtype(DTYPES[element]).itemsize, []
    forms = ["", ".trans"] if size == 2 else [""]
    for form in forms:
        pair = matrix_pair(rng, (32, 64 // size), 2, size, bool(form))
        pairs += [pair, pair[::-1]]
    check(element, pairs, device)
    if device == "ptx":
        for arch, names in ("sm_80", ["ld"]), ("sm_90a", ["ld", "st"]):
            ptx = compile_cubin(source_for(element, pairs), arch=arch, variant=0).ptx
            found = re.findall(r"(ld|st)matrix\S*?(\.trans)?\.shared", ptx)
            assert {*found} == {(name, form) for name in names for form in forms}

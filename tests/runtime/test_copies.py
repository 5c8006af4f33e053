"""Asynchronous copies, against NumPy's slices."""

from math import prod

import numpy as np
import pytest

from support import kernel, shared
from support.copies import WAIT, constants, expecting, tma_kernel
from xdsl_nv.runtime import ArgumentError, load

X = "memref<?xi16>"
BOXES = {
    "rank1": ((64,), "ui8", ""),
    "rank2": ((5, 8), "f32", ""),
    "rank3": ((2, 8, 32), "f16", ", #nv.swizzle<64>"),
    "rank4": ((2, 3, 2, 4), "i64", ", #nv.swizzle<32>"),
    "rank5": ((2, 1, 3, 2, 16), "f64", ", #nv.swizzle<128>"),
}
DTYPES = {"ui8": "u1", "f32": "f4", "f16": "f2", "i64": "i8", "f64": "f8"}


def cp_async_kernel(size):
    tile = shared(f"{size // 2}xi16")
    return f"""nv.kernel @cp_async{size}(%x: {X}, %y: {X}, %i: index, %count: index) {{
      {constants(0, 1, size // 2)}
      %tile = nv.alloc : {tile}
      nv.cp_async {size} %x[%i] to %tile[%c0] count %count : {X}, {tile}
      nv.cp_async_commit
      nv.cp_async_commit
      nv.cp_async_wait 1
      nv.for %n = %c0 to %c{size // 2} step %c1 {{
        %v = nv.load %tile[%n] : {tile}
        nv.store %v, %y[%n] : {X}
      }}
    }}"""


BULK = kernel(
    f"%x: {X}, %y: {X}, %i: index, %count: index, %bytes: ui32",
    f"""
    %tile = nv.alloc : {shared("256xi16")}
    {expecting(None)}
    nv.bulk_copy %x[%i] to %tile[%c0] count %count barrier %full : {X}, {shared("256xi16")}
    {WAIT}
    nv.bulk_copy %tile[%c0] to %y[%i] count %count : {shared("256xi16")}, {X}
    nv.bulk_commit
    nv.bulk_wait read 0""",
)


@pytest.fixture(scope="module")
def program(device):
    kernels = [BULK, *map(cp_async_kernel, (4, 8, 16))]
    kernels.append(tma_kernel("nan_fill", (5, 8), "f32", 160, fill="nan"))
    for name, (box, type, layout) in BOXES.items():
        size = prod(box) * np.dtype(DTYPES[type]).itemsize
        kernels.append(tma_kernel(name, box, type, size, layout))
    return load("\n".join(kernels), device)


@pytest.mark.parametrize("size", [4, 8, 16])
def test_cp_async_fills_with_zeros_what_it_does_not_read(program, size):
    x, lanes = np.arange(1, 17, dtype="i2"), size // 2
    for start, count in [*((8, n) for n in range(lanes + 1)), (4096, 0)]:
        program[f"cp_async{size}"](x[: 8 + count], y := np.full(lanes, -1, "i2"), start, count)
        assert y.tolist() == [*range(9, 9 + count), *[0] * (lanes - count)]


@pytest.mark.parametrize("count", [8, 256])
def test_bulk_copies_go_both_ways(program, count):
    x, y = np.arange(1, 301, dtype="i2"), np.zeros(300, "i2")
    program["k"](x, y, 24, count, 2 * count)
    np.testing.assert_array_equal(y, np.where((x > 24) & (x <= 24 + count), x, 0))


def with_padded_rows(rng, shape, dtype):
    return rng.integers(1, 100, (*shape[:-1], 128)).astype(dtype)[..., : shape[-1]]


@pytest.mark.parametrize("name", BOXES)
def test_tma_fills_and_clips_at_every_edge(program, name):
    box, type, _ = BOXES[name]
    rng, unit = np.random.default_rng(len(box)), 16 // np.dtype(DTYPES[type]).itemsize
    box = np.array(box)
    for _ in range(30):
        shapes = rng.integers(1, 2 * box + 1, (2, len(box)))
        shapes[1, -1] += -shapes[1, -1] % unit
        x, y = (with_padded_rows(rng, shape, DTYPES[type]) for shape in shapes)
        i, j = rng.integers(1 - box, x.shape), rng.integers(0, y.shape)
        i[-1], j[-1] = i[-1] // unit * unit, j[-1] // unit * unit
        tile = np.pad(x, [(2 * n, n) for n in box])[tuple(map(slice, i + 2 * box, i + 3 * box))]
        expected = y.base.copy()
        window = expected[..., : y.shape[-1]][tuple(map(slice, j, j + box))]
        window[...] = tile[tuple(map(slice, window.shape))]
        program[name](x, y, *i, *j)
        np.testing.assert_array_equal(y.base, expected)


def test_tma_fills_with_nan_if_asked(program):
    program["nan_fill"](np.ones((3, 4), "f4"), y := np.zeros((5, 8), "f4"), -1, 0, 0, 0)
    np.testing.assert_array_equal(
        y, np.pad(np.ones((3, 4)), ((1, 1), (0, 4)), constant_values=np.nan)
    )


def test_an_empty_array_is_all_outside(program):
    program["rank2"](np.ones((0, 8), "f4"), y := np.ones((5, 8), "f4"), 0, 0, 0, 0)
    assert not y.any()
    program["rank2"](np.ones((5, 8), "f4"), y[:0], 0, 0, 0, 0)
    assert not y.any()
    program["rank2"](np.ones((0, 8), "f4"), y, 0, 0, 0, 0)
    assert not y.any()


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.zeros((4, 63), "f4"), "%x.* has a stride of 252 bytes, but TMA needs multiples of 16"),
        (np.zeros((4, 64), "f4")[::-1], "%x.* stride"),
        (np.zeros((4, 64), "f4")[:, 1:], "%x starts 4 bytes past a multiple of 16"),
        (np.broadcast_to(np.zeros(4, "f4"), (2**31 + 1, 4)), r"%x.* at most 2\^31"),
    ],
)
def test_arrays_that_no_tensor_map_describes_are_refused(program, x, message):
    with pytest.raises(ArgumentError, match=message):
        program["rank2"](x, np.zeros((5, 8), "f4"), 0, 0, 0, 0)


def test_a_store_that_would_spill_over_a_rows_end_is_refused(program):
    x = np.zeros((5, 8), "f4")
    with pytest.raises(ArgumentError, match="%y has rows of 28 bytes, but TMA stores whole pieces"):
        program["rank2"](x, x.copy()[:, :7], 0, 0, 0, 0)


def test_an_empty_array_has_no_fill_but_zero(program):
    with pytest.raises(ArgumentError, match="%x is empty, so TMA cannot fill"):
        program["nan_fill"](np.ones((0, 8), "f4"), np.ones((5, 8), "f4"), 0, 0, 0, 0)

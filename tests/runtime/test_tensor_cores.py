"""Fragments and swizzles, against CuTe's layouts."""

import numpy as np
import pytest

from support import identifier, shared
from support.copies import (
    MATRIX_FORMS,
    MMA_FORMS,
    WAIT,
    constants,
    expecting,
    matrix_kernel,
    mma_kernel,
)
from support.cute import layouts
from xdsl_nv.dialect import DTYPES
from xdsl_nv.runtime import KernelFault, load, numpy_dtype

NAMES = {name for form in MMA_FORMS for name in form}
NUMPY = {dtype.name: numpy_dtype(dtype.type) for dtype in DTYPES if dtype.name in NAMES}
SPANS = 32, 64, 128


def swizzle_kernel(span):
    """Shows the bytes of a tile that TMA filled, as they lie and as they are indexed."""
    sizes = f"{4096 // span}x{span}xui8"
    array, tile = f"memref<{sizes}>", shared(f"{sizes}, #nv.swizzle<{span}>")
    return f"""nv.kernel @swizzle{span}(%x: {array}, %raw: memref<4096xui8>, %y: {array}) {{
      {constants(0, 1, span, 4096)}
      %tile = nv.alloc : {tile}
      {expecting(4096)}
      nv.tma_copy %x[%c0, %c0] to %tile[] barrier %full : {array}, {tile}
      {WAIT}
      %start = nv.address %tile[%c0, %c0] : {tile}
      %all = nv.bitcast %start : !nv.ptr<ui8> to ui64
      nv.for %n = %c0 to %c4096 step %c1 {{
        %offset = nv.cast %n : index to ui64
        %at = nv.add %all, %offset : ui64
        %byte = nv.bitcast %at : ui64 to !nv.ptr<ui8>
        %lying = nv.dereference %byte : !nv.ptr<ui8>
        nv.store %lying, %raw[%n] : memref<4096xui8>
        %i = nv.div %n, %c{span} : index
        %j = nv.mod %n, %c{span} : index
        %indexed = nv.load %tile[%i, %j] : {tile}
        nv.store %indexed, %y[%i, %j] : {array}
      }}
    }}"""


@pytest.fixture(scope="module")
def program(device):
    kernels = [mma_kernel(*form) for form in MMA_FORMS] + [*map(swizzle_kernel, SPANS)]
    kernels += [
        matrix_kernel(op, *form) for op in ("ldmatrix", "stmatrix") for form in MATRIX_FORMS
    ]
    return load("\n".join(kernels), device)


@pytest.mark.parametrize(("a", "b", "c", "k"), MMA_FORMS)
def test_mma_takes_and_gives_the_fragments_that_cute_describes(program, a, b, c, k):
    rng, family = np.random.default_rng(k), "f8" if "f8" in a else a.lstrip("u")

    # The floats are small halves, whose sums are exact in any order.
    def matrix(rows, cols, type):
        if "i" in type:
            limits = np.iinfo(NUMPY[type])
            return rng.integers(limits.min, limits.max, (rows, cols), NUMPY[type], endpoint=True)
        return (rng.integers(-7, 8, (rows, cols)) / 2).astype(NUMPY[type])

    def fragments(values, part):
        return values.ravel("F")[layouts()[f"{family}k{k}.{part}"]]

    x, w, z = matrix(16, k, a), matrix(8, k, b), matrix(16, 8, c)
    held = fragments(z, "c")
    program[identifier("mma", a, b, c, k)](fragments(x, "a"), fragments(w, "b"), held, block=32)
    wide = np.int64 if c == "i32" else float
    expected = (x.astype(wide) @ w.astype(wide).T + z).astype(z.dtype)
    np.testing.assert_array_equal(held, fragments(expected, "c"))


@pytest.mark.parametrize("type", ["f16", "f8E4M3FN", "f8E5M2"])
def test_mma_reads_every_kind_of_float(program, type):
    k, dtype = 16 if type == "f16" else 32, NUMPY[type]
    high = np.arange(256) << 8
    codes = np.append(high, high | 0x55) if type == "f16" else np.arange(256)
    for values in codes.astype(f"u{dtype.itemsize}").view(dtype).reshape(-1, 16):
        x, w = np.zeros((16, k), dtype), np.ones((8, k), dtype)
        x[:, 3] = values
        a, b, c = (layouts()[f"f{8 * dtype.itemsize}k{k}.{part}"] for part in "abc")
        held = np.zeros((32, 4), np.float32)
        kernel = program[identifier("mma", type, type, "f32", k)]
        kernel(x.ravel("F")[a], w.ravel("F")[b], held, block=32)
        np.testing.assert_array_equal(held, np.tile(values.astype(np.float32), 8)[c])


@pytest.mark.parametrize(("blocks", "trans"), MATRIX_FORMS)
def test_ldmatrix_and_stmatrix_move_the_fragments_that_cute_describes(program, blocks, trans):
    places = layouts()[f"x{blocks}{trans}"][:, ::16] // 16
    rows, held = np.arange(256, dtype="u2").reshape(32, 8), np.zeros((32, 2 * blocks), "u2")
    program[identifier("ldmatrix", blocks, trans)](rows, held, block=32)
    np.testing.assert_array_equal(held, places)
    program[identifier("stmatrix", blocks, trans)](rows, held + 1000, block=32)
    expected = np.arange(256) + 1000 * (np.arange(256) < 64 * blocks)
    np.testing.assert_array_equal(rows.ravel(), expected)


@pytest.mark.parametrize("span", SPANS)
def test_tma_and_indices_swizzle_as_cute_does(program, span):
    x = np.random.default_rng(span).integers(0, 256, (4096 // span, span), "u1")
    program[f"swizzle{span}"](x, raw := np.zeros(4096, "u1"), y := np.zeros_like(x), block=1)
    np.testing.assert_array_equal(raw[layouts()[f"swizzle{span}"]], x.ravel())
    np.testing.assert_array_equal(y, x)


def test_a_warp_that_lacks_lanes_cannot_use_the_tensor_cores():
    kernel = load(mma_kernel("f16", "f16", "f32", 8), "cpu")["mma_f16_f16_f32_8"]
    with pytest.raises(KernelFault, match="32"):
        kernel(np.ones((32, 4), "f2"), np.ones((32, 2), "f2"), np.ones((32, 4), "f4"), block=20)

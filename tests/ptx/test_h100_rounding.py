"""Tensor-core sums, against what Khattak and Mikaitis measured on an H100."""

import numpy as np
import pytest
from ml_dtypes import bfloat16, float8_e4m3fn, float8_e5m2

from benchmarks.triton_ptx import TritonCall
from support import identifier
from support.copies import mma_kernel
from support.cute import layouts
from support.data import data_file
from support.triton_kernels import dot_products
from xdsl_nv.runtime import load

DTYPES = {"f16": "f2", "bf16": bfloat16, "tf32": "f4", "e4m3": float8_e4m3fn, "e5m2": float8_e5m2}


def measured(format):
    """The factors, padded with zeros to the K of one instruction; the addends; the results."""
    data = np.load(data_file("h100_dot_products.npz"))
    a, b, c, d = (data[f"{format}_{part}"] for part in "abcd")
    padding = (0, 0), (0, 32 // np.dtype(DTYPES[format]).itemsize - a.shape[1])
    return *(np.pad(x, padding).astype(DTYPES[format]) for x in (a, b)), c.ravel(), d.ravel()


@pytest.mark.parametrize("format", ["f16", "bf16"])
def test_mma(format, simulated):
    """Each launch has eight of the dot products on its diagonal."""
    kernel = load(mma_kernel(format, format, "f32", 16), simulated)
    kernel = kernel[identifier("mma", format, format, "f32", 16)]
    of_a, of_b, of_c = (layouts()[f"{format}k16.{part}"] for part in "abc")
    for a, b, c, d in zip(*(np.split(x, 125) for x in measured(format)), strict=True):
        held = np.tile(np.diag(c), (2, 1)).ravel("F")[of_c]
        kernel(np.tile(a, (2, 1)).ravel("F")[of_a], b.ravel("F")[of_b], held, block=32)
        found = np.empty(128, "f4")
        found[of_c] = held
        np.testing.assert_array_equal(found.reshape(8, 16).diagonal(), d)


@pytest.mark.parametrize("format", DTYPES)
def test_wgmma(format):
    a, b, c, d = (np.resize(x, (1024, *x.shape[1:])) for x in measured(format))
    sums = np.tile(c[:, None], 64)
    depth = max(a.shape[1], 16)
    a, b = (np.pad(x, ((0, 0), (0, depth - x.shape[1]))) for x in (a, b))
    call = TritonCall(dot_products, (16,), a, b, sums, DEPTH=depth)
    call.run()
    assert "wgmma.mma_async" in call.ptx
    np.testing.assert_array_equal(sums.reshape(16, 64, 64).diagonal(0, 1, 2).ravel(), d)

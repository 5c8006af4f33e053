"""The simulator on PTX that Triton wrote, against NumPy."""

import re
from itertools import product

import numpy as np
import pytest
from ml_dtypes import bfloat16, float8_e4m3fn, float8_e5m2
from triton.experimental.gluon.language import NVMMASharedLayout, SharedLinearLayout

from benchmarks.triton_ptx import Descriptor, TritonCall
from support import long_after
from support import triton_kernels as kernels
from xdsl_nv.runtime import KernelFault

DTYPES = {"f16": np.float16, "bf16": bfloat16, "e4m3": float8_e4m3fn, "e5m2": float8_e5m2}


def sampled(cases, *quick):
    return [c if c in quick else pytest.param(*c, marks=pytest.mark.long) for c in cases]


def whole_numbers(seed, shape, dtype):
    """Small enough for every dtype, and for their sums to be exact in any order."""
    return np.random.default_rng(seed).integers(-4, 5, shape).astype(dtype)


def check_softmax(call, x, y):
    call.run()
    weights = np.exp(x.astype(float))
    np.testing.assert_allclose(y.astype(float), weights / weights.sum(1, keepdims=True), 1e-2)


@pytest.mark.parametrize(("cols", "arch"), sampled(product((781, 4096), (80, 90, 100)), (781, 90)))
def test_softmax(cols, arch):
    x = np.random.default_rng(0).normal(size=(5, cols)).astype(bfloat16)
    block = 1 << (cols - 1).bit_length()
    call = TritonCall(kernels.softmax, (5,), x, y := x.copy(), cols, BLOCK=block, arch=arch)
    check_softmax(call, x, y)


class Matmul:
    """Of 2 x 2 tiles and 5 steps, clipped at every edge. A tile's rows have `span` bytes."""

    def __init__(self, dtype, span, a_major, b_major, a_from, sums=np.float32):
        side = span // np.dtype(DTYPES[dtype]).itemsize
        step, cols = side if "k" in (a_major, b_major) else 32, side if b_major == "n" else 64
        m, n, k = 112, 2 * cols - 8, 5 * step - 16
        a, b = (whole_numbers(rows, (rows, k), DTYPES[dtype]) for rows in (m, n))
        sign = -1 if a_from == "registers" else 1
        self.expected, self.found = (
            sign * a.astype(float) @ b.astype(float).T,
            np.ones((m, n), sums),
        )
        self.call = TritonCall(
            kernels.matmul_tma,
            (2, 2),
            Descriptor(a, (64, step)) if a_major == "k" else Descriptor(a.T.copy(), (step, 64)),
            Descriptor(b, (cols, step)) if b_major == "k" else Descriptor(b.T.copy(), (step, cols)),
            Descriptor(self.found, (64, cols)),
            k,
            A_K_MAJOR=a_major == "k",
            B_K_MAJOR=b_major == "k",
            NEGATE_A=sign < 0,
        )

    def check(self, ptx=None):
        self.call.run(ptx)
        np.testing.assert_array_equal(self.found, self.expected)


@pytest.mark.parametrize(
    ("dtype", "span", "a_major", "b_major", "a_from"),
    sampled(
        [
            *product(("f16", "bf16"), (32, 64, 128), "km", "kn", ("shared", "registers")),
            # wgmma transposes only 16-bit types.
            *product(("e4m3", "e5m2"), (32, 64, 128), "k", "k", ("shared", "registers")),
        ],
        ("bf16", 64, "m", "n", "shared"),
        ("f16", 32, "k", "n", "registers"),
        ("e4m3", 128, "k", "k", "shared"),
    ),
)
def test_wgmma_and_tma(dtype, span, a_major, b_major, a_from):
    matmul = Matmul(dtype, span, a_major, b_major, a_from)
    matmul.check()
    # The case is the one that its name says.
    assert 16 << matmul.call.compiled.metadata.tensordesc_meta[1]["swizzle"] == span
    wgmma = re.search(rf"wgmma\.mma_async.*\.{dtype} \{{.*?\}}, (.*);", matmul.call.ptx)[1]
    assert wgmma.startswith("{") == (a_from == "registers")
    if dtype in ("f16", "bf16"):
        transposed = [a_major == "m"] * (a_from == "shared") + [b_major == "n"]
        assert wgmma.endswith(", ".join(str(int(flag)) for flag in transposed))


def core_matrices(fastest):
    """8 x 8 tiles that are contiguous along one dimension, and follow one another along it."""
    steps = [(1, 2, 4), (8, 16, 32)]
    bases = [(n, along) for part in steps for along in (fastest, 1 - fastest) for n in part]
    return SharedLinearLayout([[n * (along == 0), n * (along == 1)] for n, along in bases])


@pytest.mark.parametrize(("of_a", "of_b"), sampled(product((0, 1), repeat=2), (1, 1)))
def test_wgmma_without_a_swizzle(of_a, of_b):
    a, b = (whole_numbers(seed, (64, 64), "f2") for seed in (0, 1))
    c, layouts = np.ones((64, 64), "f4"), {"OF_A": core_matrices(of_a), "OF_B": core_matrices(of_b)}
    call = TritonCall(kernels.matmul_unswizzled, (1,), a, b, c, **layouts)
    call.run()
    np.testing.assert_array_equal(c, a.astype(float) @ b.astype(float))
    assert re.search(rf"wgmma\.mma_async.*, {1 - of_a}, {of_b};", call.ptx)


@pytest.mark.long
def test_wgmma_into_f16():
    Matmul("f16", 64, "k", "n", "shared", np.float16).check()


@pytest.mark.parametrize(
    ("dtype", "arch"), sampled(product(("f2", "f4", "i1"), (80, 90)), ("i1", 90), ("f4", 80))
)
def test_matmuls_fed_by_cp_async(dtype, arch):
    a, b = (whole_numbers(seed, (128, 256), dtype) for seed in (0, 1))
    c = np.ones((128, 128), "i4" if dtype == "i1" else "f4")
    call = TritonCall(
        kernels.matmul_pointers, (2, 2), a, b, c, 256, 128, TILE=64, STEP=64, arch=arch
    )
    call.run()
    np.testing.assert_array_equal(c, a.astype(float) @ b.astype(float).T)
    assert "cp.async.cg" in call.ptx
    assert ("wgmma.mma_async" if arch == 90 else "mma.sync") in call.ptx


class Attention:
    def __init__(self, dtype, rows, warps):
        q, k, v = np.random.default_rng(0).normal(size=(3, 256, 64)).astype(DTYPES[dtype])
        scores = np.tril(np.exp(q.astype(float) @ k.astype(float).T / 8))
        self.expected = scores / scores.sum(1, keepdims=True) @ v.astype(float)
        self.found = np.zeros_like(q)
        tiles = (q, rows), (k, 64), (v, 64), (self.found, rows)
        arguments = (Descriptor(array, (count, 64)) for array, count in tiles)
        self.call = TritonCall(
            kernels.attention, (256 // rows,), *arguments, 1 / 8, num_warps=warps
        )

    def check(self, ptx=None):
        self.call.run(ptx)
        np.testing.assert_allclose(self.found.astype(float), self.expected, 1e-2, 1e-2)


@pytest.mark.parametrize(
    ("dtype", "rows", "warps"),
    sampled([("f16", 64, 4), ("bf16", 128, 8), ("bf16", 128, 4)], ("f16", 64, 4)),
)
def test_flash_attention(dtype, rows, warps):
    Attention(dtype, rows, warps).check()


class Specialised:
    def __init__(self, span):
        a, b = whole_numbers(0, (64, 320), "f2"), whole_numbers(1, (320, 64), "f2")
        self.expected, self.found = a.astype(float) @ b.astype(float), np.ones((64, 64), "f4")
        tiles = (Descriptor(x, (64, 64), NVMMASharedLayout(span, 16)) for x in (a, b))
        self.call = TritonCall(kernels.matmul_specialised, (1,), *tiles, self.found, 5, maxnreg=128)

    check = Matmul.check


@pytest.mark.parametrize("span", long_after(1, [32, 64, 128]))
def test_a_producer_warp_with_named_barriers_and_setmaxnreg(span):
    matmul = Specialised(span)
    matmul.check()
    assert re.search(r"barrier\.sync\s+[1-9]", matmul.call.ptx)
    assert "setmaxnreg.inc" in matmul.call.ptx


@pytest.mark.parametrize(
    ("deleted", "kind"),
    [
        ("wgmma.wait_group", "wgmma in flight"),
        ("wgmma.commit_group", "wgmma in flight"),
        ("wgmma.fence", "missing wgmma fence"),
        ("fence.proxy.async", "missing proxy fence"),
        ("mbarrier.try_wait", "copy in flight"),
        ("cp.async.bulk.wait_group", "copy in flight"),
        ("bar.sync", "mbarrier misuse"),
    ],
)
def test_a_deleted_wait_or_fence_is_caught(deleted, kind):
    matmul = Matmul("bf16", 64, "m", "n", "shared")
    with pytest.raises(KernelFault) as caught:
        matmul.check(without(deleted, matmul.call.ptx))
    assert caught.value.kind == kind


def without(opcode, ptx, chosen=slice(None)):
    """A deleted try_wait succeeds at once."""
    stand_in = "mov.pred complete, 1;" if "try_wait" in opcode else ""
    found = [*re.finditer(rf"(@%\w+ +)?\b{re.escape(opcode)}[^;]*;", ptx)][chosen]
    assert found
    for match in reversed(found):
        ptx = ptx[: match.start()] + stand_in + ptx[match.end() :]
    return ptx


@pytest.mark.parametrize("chosen", [slice(1), slice(1, 2)], ids=["stage", "accumulator"])
def test_each_wgmma_wait_is_needed(chosen):
    """The one in the loop frees a stage, and the one after it frees the accumulator."""
    matmul = Matmul("bf16", 64, "m", "n", "shared")
    with pytest.raises(KernelFault, match="wgmma in flight"):
        matmul.check(without("wgmma.wait_group", matmul.call.ptx, chosen))


@pytest.mark.parametrize(
    ("deleted", "kind"),
    [
        ("barrier.sync", "race"),
        ("mbarrier.arrive.shared", "deadlock"),
        ("setmaxnreg.dec", "deadlock"),
    ],
)
def test_what_a_producer_warp_cannot_do_without(deleted, kind):
    matmul = Specialised(32)
    with pytest.raises(KernelFault) as caught:
        matmul.check(without(deleted, matmul.call.ptx))
    assert caught.value.kind == kind


def test_a_deleted_wait_for_cp_async_is_caught():
    a, c = whole_numbers(0, (64, 256), "f4"), np.ones((64, 64), "f4")
    call = TritonCall(kernels.matmul_pointers, (1, 1), a, a, c, 256, 64, TILE=64, STEP=64, arch=80)
    with pytest.raises(KernelFault, match="copy in flight"):
        call.run(without("cp.async.wait_group", call.ptx))

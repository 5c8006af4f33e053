"""examples/tiles against NumPy. Rows of a multiple of 16 bytes take the fast variants."""

import sys
from functools import partial

import pytest

from examples.tiles import check
from examples.tiles.attention import attention
from examples.tiles.gemm import gemm
from support import ROOT
from support.toolkit import run
from xdsl_nv.runtime import load

SIMULATED = [(device, arch) for device in ("cpu", "ptx") for arch in ("sm_80", "sm_90a")]
# M, N and K. The second has more tiles than the simulator has SMs, and more steps than stages.
GEMM_SIZES = {
    "aligned": [(136, 264, 72), (264, 272, 328), (8, 8, 8), (8, 16, 0), (0, 8, 8)],
    "odd": [(131, 259, 67), (1, 1, 1), (3, 5, 200)],
}
each_alignment = pytest.mark.parametrize("alignment", GEMM_SIZES)


@pytest.fixture(
    params=[
        *(pytest.param(each, marks=[pytest.mark.long, pytest.mark.sweep]) for each in SIMULATED),
        pytest.param(("cuda", None), marks=pytest.mark.gpu),
    ],
    ids=lambda each: "-".join(filter(None, each)),
)
def loaded(request):
    device, arch = request.param
    return partial(load, device=device, arch=arch)


def shifted(kernel):
    """Passes copies that start one element past an aligned address."""

    def launch(*arguments):
        arrays = {n: a for n, a in enumerate(arguments) if not isinstance(a, float)}
        copies = {n: check.unwritten(a.size + 1)[1:].reshape(a.shape) for n, a in arrays.items()}
        for n, copy in copies.items():
            copy[...] = arrays[n]
        kernel(*(copies.get(n, each) for n, each in enumerate(arguments)))
        for n, copy in copies.items():
            arrays[n][...] = copy

    return launch


def test_the_matmul_runs_on_hopper():
    kernel = load(check.FOLDER / "matmul.mlir", "ptx", arch="sm_90a")["matmul"]
    check.check_matmul(kernel, 136, 264, 72)


def test_the_cumulative_sum_carries_from_tile_to_tile():
    check.check_cumsum(load(check.FOLDER / "cumsum.mlir", "cpu")["cumsum"], 5, 1027)


@each_alignment
def test_matmul(loaded, alignment):
    kernel = loaded(check.FOLDER / "matmul.mlir")["matmul"]
    for sizes in GEMM_SIZES[alignment]:
        check.check_matmul(kernel, *sizes)
    check.check_matmul(partial(kernel, grid=1), *GEMM_SIZES[alignment][0])


@each_alignment
@pytest.mark.parametrize("order", check.ORDERS, ids=["nn", "nt", "tn", "tt"])
def test_gemm(loaded, order, alignment):
    # In PTX, a thread's GELU of each of its sums is written out, which is slow to build.
    tile = (64, 64) if loaded.keywords["device"] == "ptx" else ()
    kernel = loaded(gemm(*order, *tile))["gemm"]
    first, _, *small = GEMM_SIZES[alignment]
    for sizes in first, *small:
        check.check_gemm(kernel, *sizes, order)


@pytest.mark.parametrize(("size", "is_aligned"), [(128, True), (64, True), (64, False)])
def test_attention(loaded, size, is_aligned):
    kernel = loaded(attention(size, base_2=size == 128), fast_math=size == 128)["attention"]
    for heads, length in (2, 203), (1, 321), (5, 1), (0, 7), (1, 0):
        check.check_attention(kernel if is_aligned else shifted(kernel), heads, length, size)


@pytest.mark.parametrize("lengths", [(0, 4, 512, 1540), (1, 513, 2051)], ids=["aligned", "odd"])
def test_cumsum(loaded, lengths):
    kernel = loaded(check.FOLDER / "cumsum.mlir")["cumsum"]
    for cols in lengths:
        for rows in 0, 1, 21:
            check.check_cumsum(kernel, rows, cols)


@pytest.mark.long
def test_the_check_script_runs():
    lines = run(sys.executable, "-m", "examples.tiles.check", cwd=ROOT).stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["matmul", "gemm", "attention", "cumsum"]

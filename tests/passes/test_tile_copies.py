"""nv.tile_copy and nv.row_copy in kernels that have a schedule, with and without stages."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

from support import ROOT
from support.staged import aligned_copy, paged, runs_on, wgmma_gemm
from support.toolkit import machine_code, opcodes
from xdsl_nv.runtime import compile_cubin, load

long = pytest.mark.long
FAR = (2**31, 2**32, -(2**32), 2**32 + 3, 2**58, -(2**58))


def expected_tiles(x, at, side, end):
    tiles = np.zeros((len(at), 16, 2 * side), x.dtype)
    for n, r, c in np.ndindex(tiles.shape):
        i, j = int(at[n, 0]) + (r if end is None else 3 * r), 16 * int(at[n, 1]) + c
        is_wanted = end is None or (r % 4 != 3 and j < end)
        if is_wanted and 0 <= i < x.shape[0] and 0 <= j < x.shape[1]:
            tiles[n, r, c] = x[i, j]
    return tiles


def check_pages(kernel, widths, rows=False, dtype="i4", side=32):
    rng = np.random.default_rng(0)
    far = [*((n, 0) for n in FAR), *((0, n // 16) for n in FAR)]
    far += [] if rows else [(2**63 - 1, 0), (-(2**63), 0)]
    for count, width in zip((0, 1, 3, 9, 23), [*widths, *widths], strict=False):
        x = aligned_copy(rng.integers(1, 5, (37, width)).astype(dtype))
        at = np.stack([rng.integers(-18, 39, count), rng.integers(-3, 5, count)], 1)
        at = np.concatenate([at, far]) if count > 9 else at
        y, end = np.ones((len(at), 16, 2 * side), dtype), int(rng.integers(30, 80))
        kernel(x, at, y, end)
        np.testing.assert_array_equal(y, expected_tiles(x, at, side, end if rows else None))
    for shape in ((0, widths[0]), (5, 0)):
        kernel(np.zeros(shape, dtype), np.zeros((3, 2), "i8"), y[:3], 9)
        assert not y[:3].any()


@pytest.mark.parametrize(
    ("device", "arch"),
    runs_on(("cpu", "sm_90a"), *(("long", "ptx", arch) for arch in ("sm_75", "sm_80", "sm_90a"))),
)
def test_tiles_are_clipped_at_any_index(device, arch):
    forms = {
        "at_once": {},
        "staged": {"stages": 3},
        "produced": {"stages": 2, "producer": True},
        "unaligned": {"stages": 4, "aligned": False},
        "rows": {"stages": 3, "rows": True},
        "unaligned_rows": {"rows": True, "aligned": False},
    }
    program = load("".join(paged(name, **form) for name, form in forms.items()), device, arch=arch)
    for name, form in forms.items():
        widths = (72, 4, 100) if form.get("aligned", True) else (72, 70, 33)
        check_pages(program[name], widths, form.get("rows"))


@pytest.mark.parametrize(
    ("device", "arch", "element", "dtype", "rows"),
    runs_on(
        ("long", "cpu", "sm_75", "i8", "i1", True),
        ("long", "ptx", "sm_100a", "bf16", bfloat16, True),
        ("long", "cpu", "sm_80", "f64", "f8", False),
    ),
)
def test_elements_of_any_width(device, arch, element, dtype, rows):
    kernel = load(paged("k", 2, False, rows, element=element), device, arch=arch)["k"]
    check_pages(kernel, (80, 65, 48), rows, dtype)


def check_gemm(kernel, sizes, tile=(64, 64), **options):
    rng = np.random.default_rng(0)
    for m, n, k in sizes:
        x, w = (aligned_copy(rng.integers(-3, 4, s).astype(bfloat16)) for s in ((m, k), (k, n)))
        y = np.full(
            [-(-size // side) * side for size, side in zip((m, n), tile, strict=True)], 9, "f4"
        )
        kernel(x, w, y, **options)
        np.testing.assert_array_equal(y[:m, :n], x.astype("f4") @ w.astype("f4"))
        assert not y[m:].any()
        assert not y[:, n:].any()


GEMMS = {
    "tma": {},
    "producer": {"producer": True, "stages": 4},
    "threads": {"aligned": False},
    "at_once": {"stages": 0, "pending": 0},
    "at_once_by_threads": {"stages": 0, "pending": 0, "aligned": False},
    "drained": {"stages": 2},
    "drained_by_threads": {"stages": 2, "pending": 0, "aligned": False},
}


@pytest.mark.parametrize(
    ("device", "name"), runs_on(("cpu", "producer"), *(("long", "ptx", name) for name in GEMMS))
)
def test_wgmma_reads_the_stages(device, name):
    kernel = load(wgmma_gemm("k", groups=2, **GEMMS[name]), device, arch="sm_90a")["k"]
    assert kernel.abi.block[0] == ("384" if name == "producer" else "256")
    sizes = [(130, 72, 8), (5, 136, 72), (9, 8, 0), (20, 72, 328)]
    check_gemm(kernel, sizes + [(7, 9, 201)] * ("threads" in name), (128, 64))


def memory_barriers(source, arch):
    (code,) = machine_code(compile_cubin(source, arch=arch).data).values()
    return {opcode for opcode in opcodes(code) if opcode.startswith("MEMBAR")}


@long
def test_only_a_stage_that_threads_read_costs_a_memory_barrier():
    assert memory_barriers(wgmma_gemm("k"), "sm_90a") == set()
    assert memory_barriers(wgmma_gemm("k", producer=True), "sm_90a") == set()
    may_alias = (ROOT / "examples/gemm_sm90.mlir").read_text().replace("{nv.restrict}", "")
    assert memory_barriers(may_alias, "sm_90") == {"MEMBAR.ALL.CTA"}

"""Loop nests that copy rows: through a page table, masked or gathered, with stages or without."""

from itertools import product

import numpy as np
import pytest
from ml_dtypes import bfloat16, float4_e2m1fn, float6_e2m3fn
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, ModuleOp, i32

from support import cuda
from support.copies import constants
from support.staged import runs_on
from xdsl_nv.dialect import RowCopyOp
from xdsl_nv.dialect.builder import KernelBuilder
from xdsl_nv.dialect.numerics.dtypes import INDEX
from xdsl_nv.passes.pipeline import MapLoopsPass
from xdsl_nv.passes.tile.copies.passes import WidenTileCopiesPass
from xdsl_nv.runtime import CompileError, ir_type, load, pack

long = pytest.mark.long
ROWS, COLUMNS = 4, 64

# For tile n: the row and first column of the tile's row r, and which elements are wanted. They
# take terms and NumPy's values alike.
FORMS = {
    "paged": (lambda t, n, r, e: (t[n] * ROWS + r, 0), None),
    "masked": (lambda t, n, r, e: (n * ROWS + r, 0), lambda i, j, c, e: (i < e) & (j < e + 30)),
    "gathered": (lambda t, n, r, e: (t[n * ROWS + r], 8), lambda i, j, c, e: c <= e),
    "ragged": (lambda t, n, r, e: (r, t[n * ROWS + r] - 9), lambda i, j, c, e: (j >= 0) & (j < e)),
}


def copying(name, form, dtype, stages=None, binds=("TIDx", None)):
    """Each tile goes to y with its rows in reverse. `table` has only the entries that are due."""
    place, is_wanted = FORMS[form]
    element = ir_type(dtype)
    arguments = {
        "x": MemRefType(element, [DYNAMIC_INDEX] * 2),
        "table": MemRefType(i32, [DYNAMIC_INDEX]),
        "y": MemRefType(ir_type("f4"), [DYNAMIC_INDEX, ROWS, COLUMNS]),
    }
    with KernelBuilder(name, **arguments, end=INDEX.type, restrict=["y"]) as k:
        x, table, y, end = k.args
        tile = k.shared(element, ROWS, COLUMNS)
        with k.loop(0, y.dim(0), stages=stages) as n:
            pages = {n: table[n].to(INDEX.type)} if form == "paged" else None
            with k.loop(0, ROWS, bind=binds[0]) as r, k.loop(0, COLUMNS, bind=binds[1]) as c:
                i, first = place(pages or table, n, r, end)
                j = first + c
                if is_wanted is None:
                    tile[r, c] = x[i, j]
                else:
                    with k.if_(is_wanted(i, j, c, end)):
                        tile[r, c] = x[i, j]
                    with k.else_():
                        tile[r, c] = 0
            with k.loop(0, ROWS) as r, k.loop(0, COLUMNS, bind="TIDx") as c:
                y[n, r, c] = tile[ROWS - 1 - r, c]
    return k.op


def check(kernel, form, dtype, widths, stored=np.asarray):
    place, is_wanted = FORMS[form]
    rng = np.random.default_rng(0)
    for count, block in ((0, None), (1, 5), (2, None), (7, 96), (7, None)):
        values = rng.integers(1, 5, (28, widths[count % 2])).astype("f4")
        table = rng.integers(0, 7, count * (1 if form == "paged" else ROWS), "i4")
        table += 9 * rng.integers(0, 2, len(table), "i4") * (form == "ragged")
        y, end = np.ones((count, ROWS, COLUMNS), "f4"), int(rng.integers(1, 40))
        kernel(stored(values.astype(dtype)), table, y, end, block=block)
        expected = np.zeros_like(y)
        for n, r, c in np.ndindex(y.shape):
            i, first = place(table, n, r, end)
            if is_wanted is None or is_wanted(i, first + c, c, end):
                expected[n, ROWS - 1 - r, c] = values[i, first + c]
        np.testing.assert_array_equal(y, expected)


@pytest.mark.parametrize(
    ("device", "arch", "stages"),
    runs_on(("cpu", "sm_80", 3), ("long", "ptx", "sm_90", 2), ("long", "ptx", "sm_80", None)),
)
def test_rows_come_from_anywhere(device, arch, stages):
    module = ModuleOp([copying(form, form, bfloat16, stages) for form in FORMS])
    program = load(module, device, arch=arch)
    for form in FORMS:
        is_by_tma = (arch, form) == ("sm_90", "paged")
        check(program[form], form, bfloat16, (96, 64) if is_by_tma else (96, 77))


def test_a_page_goes_by_tma_and_gathered_rows_by_cp_async():
    assert "loadTile" in cuda(ModuleOp([copying("k", "paged", bfloat16, 3)]))
    text = cuda(ModuleOp([copying("k", "gathered", bfloat16, 3)]))
    assert "asyncCopy::start<16>" in text
    assert "has its own source" in text


def test_a_mask_with_holes_is_refused(monkeypatch):
    monkeypatch.setitem(FORMS, "holes", (FORMS["masked"][0], lambda i, j, c, e: (c & 1) == 0))
    with pytest.raises(CompileError, match="may only mask whole rows, and columns from some point"):
        cuda(ModuleOp([copying("k", "holes", bfloat16, 3)]))


@pytest.mark.parametrize(
    ("device", "dtype", "stages"),
    runs_on(("long", "ptx", float4_e2m1fn, None), ("long", "cpu", float6_e2m3fn, 2)),
)
def test_elements_that_share_bytes_need_no_atomics(device, dtype, stages):
    module = ModuleOp([copying(form, form, dtype, stages) for form in ("masked", "ragged")])
    assert "storePacked" not in cuda(module.clone())
    program = load(module, device)
    for form in ("masked", "ragged"):
        check(program[form], form, dtype, (96, 76), pack)


@long
def test_a_nest_without_stages_loads_whole_sectors_and_keeps_its_launch(monkeypatch):
    x, table = np.zeros((64, COLUMNS), bfloat16), np.arange(16, dtype="i4")
    y = np.zeros((16, ROWS, COLUMNS), "f4")

    def profiled(name):
        kernel = load(ModuleOp([copying(name, "paged", bfloat16)]), "ptx", arch="sm_90")[name]
        return kernel.abi, *kernel.profile(x, table, y, 0)

    abi, wide = profiled("wide")
    monkeypatch.setattr(WidenTileCopiesPass, "run_on_kernel", lambda *_: None)
    plain_abi, plain = profiled("plain")
    assert (abi.arguments, abi.lowest_arch) == (plain_abi.arguments, plain_abi.lowest_arch)
    assert (wide.grid, wide.block) == (plain.grid, plain.block)
    # Only the loads differ: by rows, each element takes a sector.
    assert plain.global_sectors - wide.global_sectors == x.size - x.nbytes // 32


def masked_gather(name, stages):
    """The columns are the outer loop, and a row's number is loaded only under its mask."""
    matrix, vector = (MemRefType(i32, [DYNAMIC_INDEX] * rank) for rank in (2, 1))
    with KernelBuilder(name, x=matrix, rows=vector, y=matrix, restrict=["y"]) as k:
        x, rows, y = k.args
        tile = k.shared(i32, 3, 8)
        with k.loop(0, y.dim(0), 3, stages=stages) as top:
            with k.loop(0, 8, bind="TIDx") as c, k.loop(0, 3) as r:
                with k.if_((top + r < rows.dim(0)) & (c < x.dim(1))):
                    tile[r, c] = x[rows[top + r], c]
                with k.else_():
                    tile[r, c] = 0
            with k.loop(0, 3, bind="TIDx") as r, k.loop(0, 8) as c:
                y[top + r, c] = tile[r, 7 - c]
    return k.op


@pytest.mark.parametrize(
    ("device", "index_bits"), runs_on(("long", "cpu", 32), ("long", "ptx", 64))
)
def test_a_masked_row_loads_no_index(device, index_bits):
    module = ModuleOp([masked_gather("staged", 4), masked_gather("plain", None)])
    MapLoopsPass().apply(None, mapped := module.clone())
    assert sum(isinstance(op, RowCopyOp) for op in mapped.walk()) == 2
    program, rng = load(module, device, index_bits=index_bits), np.random.default_rng(0)
    for name, count, width in product(("staged", "plain"), (0, 1, 5, 17), (8, 4, 7)):
        x, rows = rng.integers(1, 99, (9, width), "i4"), rng.integers(0, 9, count, "i4")
        program[name](x, rows, y := np.ones((18, 8), "i4"))
        expected = np.pad(x[rows], ((0, 18 - count), (0, 8 - width)))
        np.testing.assert_array_equal(y, expected[:, ::-1])


@long
def test_a_buffer_that_takes_the_rest_is_no_tile(device):
    array, rest = "memref<?x8xf16>", "memref<?x8xf16, #nv.memory<shared>>"
    text = f"""nv.kernel @k(%x: {array}, %y: {array} {{nv.restrict}}, %n: index) {{
      {constants(0, 1, 8)} %rest = nv.alloc dynamic : {rest}
      nv.for TIDx %r = %c0 to %n step %c1 {{ nv.for %c = %c0 to %c8 step %c1 {{
        %v = nv.load %x[%r, %c] : {array} nv.store %v, %rest[%r, %c] : {rest}
      }} }}
      nv.for %r = %c0 to %n step %c1 {{ nv.for TIDx %c = %c0 to %c8 step %c1 {{
        %v = nv.load %rest[%r, %c] : {rest} nv.store %v, %y[%r, %c] : {array}
      }} }}
    }}"""
    x = np.arange(1, 41, dtype="f2").reshape(5, 8)
    load(text, device)["k"](x, y := np.zeros_like(x), len(x), shared=x.nbytes)
    np.testing.assert_array_equal(y, x)

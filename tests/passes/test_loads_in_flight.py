"""Invariant loads, batches and inner loops of the general kernel, against the serial result."""

import re

import numpy as np
import pytest

from examples import block_formats
from support import ROOT, cuda
from xdsl_nv.dialect import traits_of
from xdsl_nv.runtime import load, numpy_dtype

ROW, MATRIX = "memref<?xi32>", "memref<?x?xi32>"
CONSTANTS = "%c0 = nv.constant 0 : index\n%c1 = nv.constant 1 : index"
KIB = 1024


def general(source, device, **options):
    return load(source, device, variants=False, **options)["k"]


def lookup(binding, before=""):
    """y[i] = table[links[first[0]], i]"""
    return f"""nv.kernel @k(%first: {ROW}, %links: {ROW}, %table: {MATRIX}, %y: {ROW}, %n: index) {{
      {CONSTANTS}
      nv.for {binding} %i = %c0 to %n step %c1 {{
        {before}
        %a = nv.load %first[%c0] : {ROW}
        %link = nv.cast %a : i32 to index
        %b = nv.load %links[%link] : {ROW}
        %row = nv.cast %b : i32 to index
        %v = nv.load %table[%row, %i] : {MATRIX}
        nv.store %v, %y[%i] : {ROW}
      }}
    }}"""


def test_a_row_that_is_looked_up_is_loaded_as_vectors_and_not_by_an_empty_loop(device):
    assert re.search(r"Array<int, 4, 4>\*\)&table\[", cuda(lookup("TIDx")))
    kernel, table = general(lookup("TIDx"), device), np.arange(120, dtype="i4").reshape(3, 40)
    for n in (1, 2, 4, 39):
        kernel(np.array([1], "i4"), np.array([0, 2], "i4"), table, y := np.zeros(n, "i4"), n)
        assert y.tolist() == table[2, :n].tolist()
    kernel(*np.zeros((2, 0), "i4"), table, y, 0)


@pytest.mark.parametrize("binding", ["Vectorize", "MisalignedVectorize"])
def test_an_invariant_load_sees_the_stores_of_earlier_iterations(binding, device):
    kernel, links = general(lookup(binding), device), np.array([1, 2, 0], "i4")
    table = np.random.default_rng(0).integers(0, 3, (3, 24), "i4")
    for start, place in np.ndindex(2, 24):
        found, expected = np.zeros((2, 28), "i4")
        for i in range(20):
            expected[start + i] = table[links[expected[place]], i]
        kernel(found[place:], links, table, found[start:], 20)
        assert found.tolist() == expected.tolist(), (start, place)


def test_a_value_that_the_first_iteration_overwrites_is_not_used_as_an_address(device):
    before = f"%one = nv.constant 1 : i32\nnv.store %one, %y[%i] : {ROW}"
    kernel, y = general(lookup("Vectorize", before), device), np.full(8, 10**6, "i4")
    kernel(y, np.array([0, 1], "i4"), np.repeat(np.arange(2, dtype="i4"), 8).reshape(2, 8), y, 8)
    assert y.tolist() == [1] * 8


SUM_AND_SHIFT = f"""nv.kernel @k(%x: {MATRIX}, %y: {MATRIX}) {{
  {CONSTANTS}
  %zero = nv.constant 0 : i32
  %rows = nv.dim %x, 0 : {MATRIX}
  %cols = nv.dim %x, 1 : {MATRIX}
  nv.for BIDx %r = %c0 to %rows step %c1 {{
    %total = nv.for TIDx %i = %c0 to %cols step %c1 iter_args(%sum = %zero) -> (i32) {{
      %v = nv.load %x[%r, %i] : {MATRIX}
      %place = nv.cast %i : index to i32
      %term = nv.bitwise_xor %v, %place : i32
      %more = nv.add %sum, %term : i32
      nv.yield %more : i32
    }}
    nv.for TIDx %i = %c0 to %cols step %c1 {{
      %v = nv.load %x[%r, %i] : {MATRIX}
      %w = nv.add %v, %total : i32
      nv.store %w, %y[%r, %i] : {MATRIX}
    }}
  }}
}}"""


def test_a_row_that_starts_anywhere_has_each_element_taken_once(device):
    assert cuda(SUM_AND_SHIFT).count("in_head <") == 2
    kernel, random = general(SUM_AND_SHIFT, device), np.random.default_rng(0)
    for cols, shift, block in np.ndindex(22, 3, 2):
        x = random.integers(0, 999, (5, cols), "i4")
        expected = x + (x ^ np.arange(cols)).sum(axis=1, keepdims=True)
        y = x if shift == 2 else np.zeros(x.size + shift, "i4")[shift:].reshape(x.shape)
        kernel(x, y, block=1 + 2 * block)
        assert y.tolist() == expected.tolist(), (cols, shift)


@pytest.mark.long
def test_rows_of_odd_length_are_read_as_vectors():
    x = np.zeros((2048, 4099), "i4")
    (launch,) = general(SUM_AND_SHIFT, "ptx", arch="sm_90").profile(x, x)
    assert launch.bytes_in_flight >= 32 * KIB
    assert launch.ideal_global_sectors >= 0.9 * launch.global_sectors


STRIDED_SUM = f"""nv.kernel @k(%x: memref<?xf32>, %y: memref<f32>, %lower: index, %upper: index) {{
  {CONSTANTS}
  %zero = nv.constant 0.0 : f32
  %total = nv.for TIDx %i = %lower to %upper step %c1 iter_args(%sum = %zero) -> (f32) {{
    %back = nv.sub %upper, %i : index
    %v = nv.load %x[%back] : memref<?xf32>
    %more = nv.add %sum, %v : f32
    nv.yield %more : f32
  }}
  nv.store %total, %y[] : memref<f32>
}}"""


@pytest.mark.parametrize("bits", [32, 64])
def test_a_batch_keeps_the_order_of_a_sum_even_at_the_ends_of_index(bits, device):
    assert "v_ahead[8]" in cuda(STRIDED_SUM)
    kernel = general(STRIDED_SUM, device, index_bits=bits)
    x, y = np.random.default_rng(0).normal(size=40).astype("f4"), np.zeros((), "f4")
    for count in (0, 3, 7, 8, 9, 16, 39):
        for lower in (0, -(2 ** (bits - 1)), 2**31 - 1 - count):
            kernel(x, y, lower, lower + count, block=1)
            assert y == sum(x[count:0:-1], np.float32(0)), (lower, count)


def test_a_scalar_loop_whose_stores_may_reach_its_loads_is_not_batched():
    source = f"""nv.kernel @k(%x: {MATRIX} MARK, %y: {MATRIX}, %n: index) {{
      {CONSTANTS}
      nv.for TIDx %i = %c0 to %n step %c1 {{
        %v = nv.load %x[%i, %c0] : {MATRIX}
        nv.store %v, %y[%i, %c0] : {MATRIX}
      }}
    }}"""
    assert "v_ahead" in cuda(source.replace("MARK", "{nv.restrict}"))
    assert "v_ahead" not in cuda(source.replace("MARK", ""))


def example_profile(name, *shapes):
    program = load(ROOT / f"examples/parallel/{name}.mlir", "ptx", arch="sm_90", variants=False)
    (launch,) = program[name].profile(*(np.zeros(shape, "f4") for shape in shapes))
    return launch


def test_column_sums_keep_several_rows_in_flight():
    launch = example_profile("column_sums", (4096, 4096), 4096)
    assert launch.bytes_in_flight >= 32 * KIB
    assert launch.blocks_per_sm == 8


@pytest.mark.long
def test_a_vector_loop_keeps_two_loads_in_flight():
    launch = example_profile("sum_all", 1 << 23, ())
    assert (launch.thread_bytes_in_flight, launch.blocks_per_sm) == (32, 8)


@pytest.mark.long
def test_the_block_formats_use_whole_sectors_except_for_the_codes_of_fp6():
    program, count = load(block_formats.build(), "ptx", arch="sm_90"), 1 << 16
    for name in program:
        formats = (*block_formats.FLOAT_FORMATS, block_formats.INT4)
        (format,) = (each for each in formats if name.startswith(each.name))
        bits = traits_of(format.element).bits
        codes = np.zeros(count * bits // 8, numpy_dtype(format.element) if bits == 8 else "u1")
        x = np.zeros(count, numpy_dtype(format.wide))
        scales = np.ones(count // format.block, numpy_dtype(format.scale))
        shape = block_formats.launch_shape(format, count)
        (launch,) = program[name].profile(x, codes, scales, 1.0, **shape)
        assert launch.ideal_global_sectors >= (0.75 if bits == 6 else 0.95) * launch.global_sectors
        assert launch.shared_wavefronts == launch.ideal_shared_wavefronts

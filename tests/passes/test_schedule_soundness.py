"""Unusual kernels of bound loops, whose scheduled variants must compute what the loops say."""

import re

import numpy as np
import pytest
from xdsl.context import Context

from xdsl_nv.passes.tile.tile_passes import RaiseLoopsPass
from xdsl_nv.passes.variants import MakeVariantsPass
from xdsl_nv.runtime import load
from xdsl_nv.runtime.compile.source import read

long = pytest.mark.long
pytestmark = pytest.mark.sweep

MATRIX, VECTOR, HALVES = "memref<?x?xf32>", "memref<?xf32>", "memref<?x?xf16>"
SIZES = "%n = nv.dim %x, 0\n%m = nv.dim %x, 1\n"
ROWS = "nv.for BIDx %r = %c0 to %n step %c1 {\n"
COLUMNS = "nv.for TIDx %c = %c0 to %m step %c1"
ELEMENT = "%v = nv.load %x[%r, %c]"


def source(body, schedule="warps = 1", **types):
    """An access in the body gets its buffer's type."""
    access = r"(?:nv.load|nv.store %\w+,) %(\w+)\[.*?\]|nv.dim %(\w+), \d"
    body = re.sub(access, lambda found: f"{found[0]} : {types[found[1] or found[2]]}", body)
    arguments = ", ".join(f"%{name}: {type}" for name, type in types.items())
    pin = f"attributes {{nv.schedule = #nv.schedule<{schedule}>}}" if schedule else ""
    constants = "%c0 = nv.constant 0 : index\n%c1 = nv.constant 1 : index"
    return f"nv.kernel @f({arguments}) {pin} {{\n{constants}\n{body}\n}}"


def kernel(*text, index_bits=64, **types):
    return load(source(*text, **types), "cpu", variants=True, index_bits=index_bits)["f"]


def call(kernel, *arguments, is_raised=True):
    abi = kernel.abi_of(kernel.variant_for(*arguments))
    assert not is_raised or (abi.own_shape and abi.max_threads), abi.name
    kernel(*arguments)


def total(share=ELEMENT, type="f32"):
    """Sums %v along a row, as %total."""
    return f"""%zero = nv.constant 0x0 : {type}
        %total = {COLUMNS} iter_args(%sum = %zero) -> ({type}) {{
          {share}
          %more = nv.add %sum, %v : {type}
          nv.yield %more : {type}
        }}
        """


def row_sums(share=ELEMENT, type="f32"):
    return f"{ROWS}{total(share, type)}nv.store %total, %y[%r]\n}}"


def numbers(*shape, dtype=np.float32):
    return np.random.default_rng(shape).integers(1, 9, shape).astype(dtype)


def test_a_branch_gives_what_it_has_just_stored():
    body = """%n = nv.dim %x, 0
        %least = nv.constant 3.0 : f32
        nv.for TIDx %i = %c0 to %n step %c1 {
          %a = nv.load %x[%i]
          %is_large = nv.gt %a, %least : f32
          %v = nv.if %is_large -> (f32) {
            nv.store %a, %kept[%i]
            %b = nv.load %kept[%i]
            nv.yield %b : f32
          } else {
            nv.yield %least : f32
          }
          nv.store %v, %y[%i]
        }"""
    x, (kept, y) = numbers(40), np.zeros((2, 40), np.float32)
    call(kernel(body, x=VECTOR, kept=VECTOR, y=VECTOR), x, kept, y)
    np.testing.assert_array_equal(y, np.maximum(x, 3))


def test_a_sum_is_scaled_by_a_value_that_is_loaded_before_its_nest():
    share = "%a = nv.load %x[%r, %c]\n%v = nv.mul %a, %factor : f32"
    body = f"{SIZES}%factor = nv.load %scale[]\n{row_sums(share)}"
    x, y = numbers(3, 20), numbers(3)
    call(kernel(body, x=MATRIX, scale="memref<f32>", y=VECTOR), x, np.array(2, np.float32), y)
    np.testing.assert_array_equal(y, 2 * x.sum(1))


@long
def test_a_serial_loop_accumulates_through_a_stride_of_zero():
    body = f"""{SIZES}{COLUMNS} {{
        nv.for %r = %c0 to %n step %c1 {{
          {ELEMENT}
          %old = nv.load %y[%r, %c]
          %new = nv.add %old, %v : f32
          nv.store %new, %y[%r, %c]
        }}}}"""
    x, sums = numbers(20, 32), np.zeros(32, np.float32)
    y = np.lib.stride_tricks.as_strided(sums, x.shape, (0, 4))
    call(kernel(body, x=MATRIX, y="memref<?x?xf32, strided<[?, 1]>>"), x, y, is_raised=False)
    np.testing.assert_array_equal(sums, x.sum(0))


@long
def test_a_bound_that_shifts_a_negative_number_rounds_down():
    bounds = (
        "%n = nv.dim %x, 0\n%half = nv.rshift %p, %c1 : index\n%m = nv.sub %c0, %half : index\n"
    )
    sums = kernel(bounds + row_sums(), x=MATRIX, p="index", y=VECTOR)
    x, y = numbers(4, 64), numbers(4)
    for p, length in ((-65, 33), (-63, 32)):
        call(sums, x, p, y, is_raised=length == 32)
        np.testing.assert_array_equal(y, x[:, :length].sum(1))


@long
def test_a_store_need_not_move_along_a_loop_of_one_iteration():
    x, y = numbers(1, 64), np.zeros((), np.float32)
    body = SIZES + row_sums().replace("%y[%r]", "%y[]")
    call(kernel(body, "tile = [4, 32]", x="memref<1x?xf32>", y="memref<f32>"), x, y)
    assert y == x.sum()


@long
def test_unaligned_rows_of_narrow_indices():
    types = {"x": "memref<?x?xindex>", "y": "memref<?xindex>"}
    sums = kernel(SIZES + row_sums(type="index"), "tile = [256], warps = 1", index_bits=32, **types)
    x, y = numbers(4, 4099, dtype=np.int32), np.zeros(4, np.int32)
    call(sums, x, y)
    np.testing.assert_array_equal(y, x.sum(1))


@long
def test_a_loop_that_only_checks_an_unaligned_row_stays_inside_it():
    check = f'{COLUMNS} {{\n{ELEMENT}\n%ok = nv.lt %v, %total : f32\nnv.assert %ok, "large"\n}}\n'
    body = f"{SIZES}{ROWS}{total()}{check}nv.store %total, %y[%r]\n}}"
    x, y = numbers(2, 40001), numbers(2)
    call(kernel(body, "tile = [32], warps = 1", x=MATRIX, y=VECTOR), x, y)
    np.testing.assert_array_equal(y, x.sum(1))


@long
def test_ir_that_is_saved_with_its_workspaces_is_lowered_later():
    types = {"x": "memref<3x?xf32>", "y": VECTOR}
    module = read(source(SIZES + row_sums(), "tile = [256], warps = 1", **types)).module
    for each in (MakeVariantsPass(variants=True), RaiseLoopsPass()):
        each.apply(Context(), module)
    x, y = numbers(3, 4099), numbers(3)
    call(load(str(module), "cpu")["f"], x, y)
    np.testing.assert_array_equal(y, x.sum(1))


@long
def test_a_long_chain_of_ops():
    steps = "".join(f"%v{n + 1} = nv.add %v{n}, %v0 : f32\n" for n in range(540))
    share = f"%v0 = nv.load %x[%r, %c]\n{steps}%v = nv.neg %v540 : f32"
    x, y = numbers(3, 20), numbers(3)
    call(kernel(SIZES + row_sums(share), x=MATRIX, y=VECTOR), x, y, is_raised=False)
    np.testing.assert_array_equal(y, -541 * x.sum(1))


@long
def test_a_workspace_for_many_loops_with_long_bounds():
    body = "%m = nv.dim %x, 4\n"
    for n, axis in enumerate(["BIDz", "BIDy", "BIDx", "TIDy"]):
        body += f"""%size{n} = nv.dim %x, {n}
            %rest{n} = nv.sub %size{n}, %margin : index
            %end{n} = nv.min %rest{n}, %most : index
            nv.for {axis} %i{n} = %margin to %end{n} step %c1 {{
            """
    body += total("%v = nv.load %x[%i0, %i1, %i2, %i3, %c]")
    body += "nv.store %total, %y[%i0, %i1, %i2, %i3]\n}}}}"
    five, four = "memref<?x?x?x?x?xf32>", "memref<?x?x?x?xf32>"
    x, y = numbers(2, 2, 2, 4, 8192), numbers(2, 2, 2, 4)
    call(kernel(body, x=five, margin="index", most="index", y=four), x, 0, 9, y)
    np.testing.assert_array_equal(y, x.sum(4))


@long
def test_rows_that_widen_to_f64_are_not_kept_in_too_few_registers():
    power = "%a = nv.load %x[%r, %c]\n%b = nv.cast %a : f16 to f64\n%v = nv.exp %b : f64"
    body = f"""{SIZES}{ROWS}{total(power, "f64")}{COLUMNS} {{
          {power}
          %share = nv.div %v, %total : f64
          %rounded = nv.cast %share : f64 to f16
          nv.store %rounded, %y[%r, %c]
        }}}}"""
    softmax = kernel(body, None, x=HALVES, y=HALVES)
    assert "f_upto32768" not in softmax.variants
    assert softmax.abi_of("f_upto16384").max_threads == 512


@long
def test_more_accumulators_than_registers():
    each, powers = range(16), "%v0 = nv.load %x[%r, %c]\n"
    for n in each:
        powers += f"%v{n + 1} = nv.add %v{n}, %v0 : f32\n%new{n} = nv.max %top{n}, %v{n} : f32\n"
    results, carried, yielded, types = (
        ", ".join(form.format(n) for n in each)
        for form in ("%r{}", "%top{} = %zero", "%new{}", "f32")
    )
    stores = (f"%k{n} = nv.constant {n} : index\nnv.store %r{n}, %y[%k{n}, %c]\n" for n in each)
    body = f"""{SIZES}%zero = nv.constant 0.0 : f32
        {COLUMNS} {{
          {results} = nv.for %r = %c0 to %n step %c1 iter_args({carried}) -> ({types}) {{
            {powers}nv.yield {yielded} : {types}
          }}
          {"".join(stores)}
        }}"""
    x, y = numbers(70, 128), numbers(16, 128)
    call(kernel(body, "tile = [16, 128], warps = 4", x=MATRIX, y=MATRIX), x, y)
    np.testing.assert_array_equal(y, np.outer(np.arange(1, 17), x.max(0)))

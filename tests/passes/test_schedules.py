"""Scheduled variants: the special values, the loops that must stay as they are, and stencils."""

import random
from pathlib import Path

import numpy as np
import pytest
from ml_dtypes import bfloat16

from xdsl_nv.frontend import language as nv
from xdsl_nv.runtime import KernelFault, load

ROOT = Path(__file__).parents[2]
long = pytest.mark.long
pytestmark = pytest.mark.sweep


def pinned(source, schedule):
    source = (ROOT / source).read_text() if source.endswith(".mlir") else source
    head, rest = source.split("nv.kernel", 1)
    pin = f") attributes {{nv.schedule = #nv.schedule<{schedule}>}} {{"
    return f"{head}nv.kernel{rest.replace(') {', pin, 1)}"


def scheduled(source, schedule, *arrays, device="cpu"):
    """Calls the kernel, and gives the ABI of the variant, which must be one of tiles."""
    (kernel,) = load(pinned(source, schedule), device, variants=True).values()
    abi = kernel.abi_of(kernel.variant_for(*arrays))
    assert abi.own_shape, abi.name
    assert abi.max_threads
    kernel(*arrays)
    return abi


def kernel(arguments, body):
    constants = "".join(f"%c{n} = nv.constant {n} : index\n" for n in (0, 1, 2, 3, 32))
    return f"nv.kernel @f({arguments}) {{\n{constants}{body}\n}}"


@pytest.mark.parametrize("length", [776, pytest.param(777, marks=long)])
def test_an_online_softmax_has_the_serial_infinities_and_nans(length):
    x = (5 * np.random.default_rng(0).standard_normal((6, length)) + 100).astype(bfloat16)
    x[1, :512], x[2], x[3, 300], x[4, 700], x[5, 256:] = -np.inf, -np.inf, np.inf, np.nan, -np.inf
    y = np.zeros_like(x)
    abi = scheduled("examples/suite/loops/long_softmax.mlir", "tile = [256], warps = 1", x, y)
    with np.errstate(invalid="ignore"):
        weights = np.exp(x.astype(float) - x.astype(float).max(1, keepdims=True))
    wanted = weights / weights.sum(1, keepdims=True)
    np.testing.assert_allclose(y.astype(float), wanted, rtol=2**-8 + 1e-4, atol=1e-38)
    assert len(abi.then) == 1


@long
def test_a_softmax_that_does_not_free_its_order_is_not_rescaled():
    x = np.random.default_rng(0).standard_normal((3, 520)).astype(bfloat16)
    y = np.zeros_like(x)
    abi = scheduled("examples/parallel/softmax.mlir", "tile = [256], warps = 1", x, y)
    weights = np.exp(x.astype(float))
    np.testing.assert_allclose(y.astype(float), weights / weights.sum(1)[:, None], rtol=2**-7)
    assert len(abi.then) == 2


@pytest.mark.parametrize("device", ["cpu", pytest.param("ptx", marks=long)])
def test_rows_that_start_anywhere_are_read_as_aligned_vectors(device):
    (argmax,) = load(
        pinned("examples/suite/loops/argmax.mlir", "tile = [256], warps = 1"), device, variants=True
    ).values()
    for length, offset in ((4097, 0), (4349, 1), (4351, 2), (4352, 3)):
        # The neighbours would win, if they were read.
        memory = np.full(9 * length + 8, np.inf, np.float32)
        x = memory[offset:][: 9 * length].reshape(9, length)
        x[:] = np.random.default_rng(length).integers(-50, 0, x.shape)
        x[0, 0], x[2, -1], x[4, [700, 300]], x[6] = 1, 1, np.nan, -np.inf
        found = np.zeros(9, np.int32)
        assert argmax.variant_for(x, found) == "argmax_long_unaligned"
        argmax(x, found)
        np.testing.assert_array_equal(found, x.argmax(1))


SUMS = """
%rows = nv.dim %x, 0 : memref<?x?xf32>
%cols = nv.dim %x, 1 : memref<?x?xf32>
%zero = nv.constant ZERO : f32
nv.for BIDx %r = %c0 to %rows step %c1 {
  %total = nv.for AXIS %c = %c0 to %cols step %c1 iter_args(%sum = %zero) -> (f32) {
    %value = nv.load %x[%r, %c] : memref<?x?xf32>
    %more = nv.add %sum, %value : f32
    nv.yield %more : f32
  }
  nv.store %total, %y[%r] : memref<?xf32>
}"""


def row_sums(zero="0.0", axis="TIDx"):
    body = SUMS.replace("ZERO", zero).replace("AXIS", axis)
    return kernel("%x: memref<?x?xf32>, %y: memref<?xf32>", body)


@long
@pytest.mark.parametrize("zero", ["0.0", "-0.0"])
def test_padding_keeps_the_sign_of_a_sum_of_zeros(zero):
    x, y = np.full((3, 20), -0.0, np.float32), np.ones(3, np.float32)
    scheduled(row_sums(zero), "warps = 1", x, y)
    assert y.tobytes() == (np.float32(zero) + x[:, 0]).tobytes()


IN_PLACE = """
%n = nv.dim %x, 0 : memref<?x?xf32>
nv.for BIDx %r = %c0 to %n step %c1 {
  nv.for %c = %c1 to %c32 step %c1 {
    %before = nv.sub %c, %c1 : index
    %value = nv.load %x[%r, %before] : memref<?x?xf32>
    nv.store %value, %x[%r, %c] : memref<?x?xf32>
  }
}"""


@pytest.mark.parametrize(
    "source",
    [
        row_sums(axis=""),
        row_sums().replace("nv.for BIDx", "nv.for DIDx"),
        row_sums().replace("memref<?xf32>) {", "memref<?xf32>) launch_bounds(64) {"),
        row_sums().replace("nv.store", 'nv.print "row"\nnv.store'),
        kernel("%x: memref<?x?xf32>", IN_PLACE),
    ],
    ids=["serial sum", "sharded", "launch bounds", "print", "serial dependence"],
)
def test_loops_whose_order_or_threads_matter_get_no_schedule(source):
    def classes(text):
        names = load(text, "cpu", variants=True)["f"].variants
        return [name for name in names if name.startswith(("f_upto", "f_long", "f_tiled"))]

    assert classes(row_sums())
    assert not classes(source)


def test_a_pin_that_cannot_be_used_warns_of_the_op_in_its_way():
    with pytest.warns(
        UserWarning, match=r":\d+:\d+: nv.for: the schedule of @f is ignored, since what"
    ):
        load(pinned(row_sums(axis=""), "tile = [64]"), "cpu", variants=True)


WINDOW = """
%rows = nv.dim %y, 0 : memref<?x?xf32>
%cols = nv.dim %y, 1 : memref<?x?xf32>
%zero = nv.constant 0.0 : f32
nv.for BIDx %r = %c0 to %rows step %c1 {
  nv.for TIDx %c = %c0 to %cols step %c1 {
    %total = nv.for %k = %c0 to %c3 step %c1 iter_args(%sum = %zero) -> (f32) {
      %at = nv.add %c, %k : index
      %value = nv.load %x[%r, %at] : memref<?x?xf32>
      %more = nv.add %sum, %value : f32
      nv.yield %more : f32
    }
    nv.store %total, %y[%r, %c] : memref<?x?xf32>
  }
}"""


@long
def test_a_window_that_is_a_loop_keeps_its_order_and_shares_its_loads():
    x, y = np.random.default_rng(0).standard_normal((9, 72), np.float32), np.zeros((9, 70), "f4")
    source = kernel("%x: memref<?x?xf32>, %y: memref<?x?xf32>", WINDOW)
    abi = scheduled(source, "tile = [4, 32], warps = 2", x, y)
    np.testing.assert_array_equal(y, x[:, :-2] + x[:, 1:-1] + x[:, 2:])
    assert abi.static_shared_bytes + abi.dynamic_shared_bytes


@long
def test_loops_to_different_sizes_share_a_tile_only_where_those_are_equal():
    head, tail = (ROOT / "examples/parallel/softmax.mlir").read_text().rsplit("to %cols", 1)
    head = head.replace("%cols = ", "%width = nv.dim %y, 1 : !matrix\n%cols = ")
    source = pinned(f"{head}to %width{tail}", "warps = 1")
    softmax, x = load(source, "cpu", variants=True)["softmax"], np.zeros((4, 32), bfloat16)
    for width, is_shared in ((32, True), (24, False)):
        y = np.zeros((4, width), bfloat16)
        assert softmax.variant_for(x, y).startswith("softmax_upto") == is_shared
        softmax(x, y)
        assert (y == 1 / 32).all()


LOOKUP = """
%n = nv.dim %y, 0 : memref<?xi32>
%size = nv.dim %table, 0 : memref<?xi32>
nv.for BIDx %begin = %c0 to %n step %c32 {
  %past = nv.add %begin, %c32 : index
  %end = nv.min %past, %n : index
  nv.for TIDx %i = %begin to %end step %c1 {
    %key = nv.load %keys[%i] : memref<?xi32>
    %at = nv.cast %key : i32 to index
    %positive = nv.gt %at, %c0 : index
    nv.assert %positive, "a key must be positive"
    %value = nv.load %table[%at] : memref<?xi32>
    nv.store %value, %y[%i] : memref<?xi32>
  }
}"""


def test_faults_are_reported_for_the_loops_iterations_and_not_for_padding():
    source = kernel("%keys: memref<?xi32>, %table: memref<?xi32>, %y: memref<?xi32>", LOOKUP)
    keys, table = np.arange(100, dtype=np.int32) % 7 + 1, np.arange(8, dtype=np.int32) ** 2
    scheduled(source, "tile = [64], warps = 1", keys, table, y := np.zeros_like(keys))
    np.testing.assert_array_equal(y, table[keys])
    for key, message in ((0, "a key must be positive"), (8, "%table")):
        keys[97] = key
        with pytest.raises(KernelFault, match=message):
            scheduled(source, "tile = [64], warps = 1", keys, table, y)


STRIDED = """
%rows = nv.dim %y, 0 : memref<?x?x?xi32>
%heads = nv.dim %y, 1 : memref<?x?x?xi32>
%cols = nv.dim %y, 2 : memref<?x?x?xi32>
%both = nv.mul %rows, %heads : index
nv.for BIDx %i = %c0 to %both step %c1 {
  %r = nv.div %i, %heads : index
  %h = nv.mod %i, %heads : index
  nv.for BIDy %k = %c1 to %c32 step %c3 {
    nv.for TIDx %c = %c0 to %cols step %c1 {
      %value = nv.load %x[%k, %h, %r, %c] : memref<?x?x?x?xi32>
      nv.store %value, %z[%r, %k, %h, %c] : memref<?x?x?x?xi32>
    }
  }
}"""


@long
def test_flattened_and_strided_loops_and_more_than_a_grid_has_axes():
    four = "memref<?x?x?x?xi32>"
    source = kernel(f"%x: {four}, %y: memref<?x?x?xi32>, %z: {four}", STRIDED)
    x = np.arange(32 * 3 * 5 * 132, dtype=np.int32).reshape(32, 3, 5, 132)
    z, wanted = np.zeros((2, 5, 32, 3, 132), np.int32)
    scheduled(source, "tile = [4, 32], warps = 1", x, np.zeros((5, 3, 132), np.int32), z)
    wanted[:, 1::3] = x.transpose(2, 0, 1, 3)[:, 1::3]
    np.testing.assert_array_equal(z, wanted)


@pytest.mark.parametrize("seed", [2, *(pytest.param(n, marks=long) for n in (0, 1, *range(3, 16)))])
def test_random_stencils(seed):
    """The loops cover the whole array, and a branch keeps each neighbour inside it."""
    choose, rank = random.Random(seed), seed % 4 + 1
    shape = [choose.choice([3, 5]), choose.choice([15, 16, 35]), choose.choice([4, 9])]
    shape = [*shape, choose.choice([31, 64, 70])][-rank:]
    reach = choose.choice([1, 2, 3])
    offsets = {(0,) * rank} | {
        (*[0] * (rank - 3), *(choose.randint(-reach, 1) for _ in shape[-3:])) for _ in range(12)
    }
    memref, lines = f"memref<{'?x' * rank}xi32>".replace("xx", "x"), []
    for n, axis in enumerate(["BIDz", "BIDy", "BIDx", "TIDx"][-rank:]):
        lines += [f"%n{n} = nv.dim %y, {n} : {memref}"]
        lines += [f"nv.for {axis} %i{n} = %c0 to %n{n} step %c1 {{"]
    lines.append("%s0 = nv.constant 0 : i32")
    x = np.random.default_rng(seed).integers(1000, size=shape, dtype=np.int32)
    padded, wanted = np.pad(x, 3), np.zeros_like(x)
    for k, offset in enumerate(sorted(offsets)):
        lines += [f"%t{k}_0 = nv.constant true : i1", f"%w{k} = nv.constant {k + 1} : i32"]
        for n, by in enumerate(offset):
            at = f"{k}_{n}"
            lines.append(f"""%by{at} = nv.constant {by} : index
                %j{at} = nv.add %i{n}, %by{at} : index
                %low{at} = nv.ge %j{at}, %c0 : index
                %high{at} = nv.lt %j{at}, %n{n} : index
                %in{at} = nv.logical_and %low{at}, %high{at} : i1
                %t{k}_{n + 1} = nv.logical_and %t{at}, %in{at} : i1""")
        lines.append(f"""%v{k} = nv.if %t{k}_{rank} -> (i32) {{
              %v = nv.load %x[{", ".join(f"%j{k}_{n}" for n in range(rank))}] : {memref}
              nv.yield %v : i32
            }} else {{
              nv.yield %s0 : i32
            }}
            %p{k} = nv.mul %v{k}, %w{k} : i32
            %s{k + 1} = nv.add %s{k}, %p{k} : i32""")
        wanted += (k + 1) * padded[
            *(slice(3 + by, 3 + by + n) for by, n in zip(offset, shape, strict=True))
        ]
    at = ", ".join(f"%i{n}" for n in range(rank))
    lines.append(f"nv.store %s{len(offsets)}, %y[{at}] : {memref}" + "}" * rank)
    source, y = kernel(f"%x: {memref}, %y: {memref}", "\n".join(lines)), np.zeros_like(x)
    abi = scheduled(source, "tile = [4, 32], warps = 2", x, y)
    np.testing.assert_array_equal(y, wanted)
    assert abi.static_shared_bytes + abi.dynamic_shared_bytes


@long
@pytest.mark.parametrize(
    ("shape", "tile"), [((37, 100), "4, 128"), ((9, 256), "256"), ((700, 20), "2, 32")]
)
def test_sums_down_the_columns_share_the_loads_of_the_rows(shape, tile):
    numbers = np.random.default_rng(0)
    dy, x = numbers.standard_normal((2, *shape), np.float32)
    weight, mean, rstd = (numbers.standard_normal(shape[n], np.float32) for n in (1, 0, 0))
    results = [np.zeros_like(each) for each in (x, weight, weight)]
    arrays = dy, x, weight, mean, rstd, *results
    abi = scheduled("examples/suite/loops/layer_norm_backward.mlir", f"tile = [{tile}]", *arrays)
    unit, g = (x.astype(float) - mean[:, None]) * rstd[:, None], dy.astype(float) * weight
    dx = (g - unit * (g * unit).mean(1)[:, None] - g.mean(1)[:, None]) * rstd[:, None]
    for found, wanted in zip(results, (dx, (dy * unit).sum(0), dy.sum(0, float)), strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-3)
    assert len(abi.then) == 1


BATCH_NORM = """
func.func private @squared(%value: i32) -> i32 {
  %square = nv.mul %value, %value : i32
  func.return %square : i32
}
nv.kernel @f(%x: memref<?x?x?xi32>, %y: memref<?x?x?xi32>) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %zero = nv.constant 0 : i32
  %batch = nv.dim %x, 0 : memref<?x?x?xi32>
  %channels = nv.dim %x, 1 : memref<?x?x?xi32>
  %pixels = nv.dim %x, 2 : memref<?x?x?xi32>
  nv.for BIDx %c = %c0 to %channels step %c1 {
    %total = nv.for %n = %c0 to %batch step %c1 iter_args(%sum = %zero) -> (i32) {
      %more = nv.for TIDx %i = %c0 to %pixels step %c1 iter_args(%part = %sum) -> (i32) {
        %value = nv.load %x[%n, %c, %i] : memref<?x?x?xi32>
        %square = func.call @squared(%value) : (i32) -> i32
        %next = nv.add %part, %square : i32
        nv.yield %next : i32
      }
      nv.yield %more : i32
    }
    nv.for %n = %c0 to %batch step %c1 {
      nv.for TIDx %i = %c0 to %pixels step %c1 {
        %value = nv.load %x[%n, %c, %i] : memref<?x?x?xi32>
        %out = nv.sub %value, %total : i32
        nv.store %out, %y[%n, %c, %i] : memref<?x?x?xi32>
      }
    }
  }
}"""


@long
@pytest.mark.parametrize("shape", [(5, 3, 12), (37, 4, 20), (7, 2, 49), (3, 5, 512)])
def test_a_reduction_over_several_axes_that_calls_a_function(shape):
    x = np.random.default_rng(0).integers(-99, 99, shape, np.int32)
    scheduled(BATCH_NORM, "tile = [256], warps = 1", x, y := np.zeros_like(x))
    np.testing.assert_array_equal(y, x - (x * x).sum((0, 2), keepdims=True))


@long
def test_a_reduction_over_several_axes_is_loaded_as_vectors():
    x, y = np.zeros((2, 8, 256, 400), np.int32)
    (launch,) = load(BATCH_NORM, "ptx")["f"].profile(x, y)
    assert launch.global_read_bytes == x.nbytes
    assert sum("LDG.E.128" in text for _, text in launch.sass) == 8


@nv.kernel(schedule=nv.Schedule(tile=(256,), warps=1), variants=True)
def centre_channels(x, y):
    batch, channels, height, width = x.shape
    for c in nv.range(channels, bind="BIDx"):
        total = 0
        for n in range(batch):
            for h in nv.range(height, bind="TIDy"):
                for w in nv.range(width, bind="TIDx"):
                    total += x[n, c, h, w]
        for n in range(batch):
            for h in nv.range(height, bind="TIDy"):
                for w in nv.range(width, bind="TIDx"):
                    y[n, c, h, w] = x[n, c, h, w] - total


@long
@pytest.mark.parametrize("shape", [(2, 3, 5, 12), (9, 2, 7, 7)])
def test_three_reduced_axes_are_counted_as_one(shape):
    x = np.random.default_rng(0).integers(-99, 99, shape, np.int32)
    y = np.zeros_like(x)
    assert centre_channels.schedules_for(x, y)
    centre_channels(x, y)
    np.testing.assert_array_equal(y, x - x.sum((0, 2, 3), keepdims=True))


def smaller(a, b):
    return b if b[0] < a[0] or (b[0] == a[0] and b[1] < a[1]) else a


@nv.kernel(schedule=nv.Schedule(tile=(256,), warps=1), variants=True)
def argmin(x, found):
    for r in nv.range(len(x), bind="BIDx"):
        best = np.inf, 0
        for i in nv.range(x.shape[1], bind="TIDx"):
            best = nv.combine(best, (x[r, i], i), smaller)
        found[r] = best[1]


@long
def test_a_combiner_that_branches_is_raised():
    x = np.random.default_rng(0).integers(0, 200, (5, 1000)).astype(np.float32)
    found = np.zeros(5, np.int64)
    assert argmin.schedules_for(x, found)
    argmin(x, found)
    np.testing.assert_array_equal(found, x.argmin(1))


def test_a_pinned_tile_that_no_block_could_hold_is_refused():
    x, y = np.zeros((2, 5, 768), bfloat16)
    with pytest.raises(nv.CompileError, match="gives each of 512 threads 2048 elements"):
        scheduled("examples/parallel/softmax.mlir", "tile = [64, 16384]", x, y)


@long
def test_a_bounds_check_of_the_programs_own_leaves_vectors_whole():
    dropout = load(ROOT / "examples/parallel/dropout.mlir", "ptx")["dropout"]
    x, y = np.ones((2, 300_004), np.float32)
    (launch,) = dropout.profile(x, y, 0.5, 1, 0)
    assert launch.kernel == "dropout_tiled"
    assert all("LDG.E.128" in text for _, text in launch.sass if "LDG" in text)
    wanted = np.ones_like(x)
    dropout(x, y, 0.5, 1, 0)
    dropout(x, wanted, 0.5, 1, 0, block=256)
    np.testing.assert_array_equal(y, wanted)

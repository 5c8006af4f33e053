"""What MLIR's lowering to the CPU cannot run, beside NumPy."""

import numpy as np
import pytest

from support.mlir import generic
from xdsl_nv.runtime import KernelFault, load


def module(arguments, body, attributions=""):
    return generic(f"""gpu.module @m {{ gpu.func @k({arguments}) {attributions} kernel {{
      %t = gpu.thread_id x
      {body}
      gpu.return
    }} }}""")


def test_positions(device):
    names = ["block_id y", "block_dim y", "grid_dim y", "global_id y", "lane_id"]
    names += ["subgroup_id : index", "num_subgroups : index", "subgroup_size : index"]
    body = "%y = gpu.global_id y\n" + "".join(
        f"""%v{n} = gpu.{name}  %n{n} = arith.constant {n} : index
        memref.store %v{n}, %out[%n{n}, %y, %t] : memref<8x6x20xindex>\n"""
        for n, name in enumerate(names)
    )
    out, (y, x) = np.zeros((8, 6, 20), "i8"), np.indices((6, 20))
    load(module("%out: memref<8x6x20xindex>", body), device)["k"](out, grid=(1, 2), block=(20, 3))
    number = y % 3 * 20 + x
    expected = np.broadcast_arrays(y // 3, 3, 2, y, number % 32, number // 32, 2, 32)
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("width", [32, 12])
def test_shuffles(width, device):
    lanes = np.arange(width)
    sources = {"xor": lanes ^ 5, "up": lanes - 5, "down": lanes + 5, "idx": lanes * 0 + 5}
    body = f"""%own = arith.index_cast %t : index to i32  %none = arith.constant -1 : i32
      %five = arith.constant 5 : i32  %width = arith.constant {width} : i32\n""" + "".join(
        f"""%got{n}, %valid{n} = gpu.shuffle {mode} %own, %five, %width : i32
        %v{n} = arith.select %valid{n}, %got{n}, %none : i32  %n{n} = arith.constant {n} : index
        memref.store %v{n}, %out[%n{n}, %t] : memref<4x?xi32>\n"""
        for n, mode in enumerate(sources)
    )
    out = np.zeros((4, width), "i4")
    load(module("%out: memref<4x?xi32>", body), device)["k"](out, block=width)
    expected = np.array(list(sources.values()))
    np.testing.assert_array_equal(out, np.where((expected >= 0) & (expected < width), expected, -1))


def test_all_reduce_in_a_loop_and_in_a_function(device):
    text = generic("""gpu.module @m {
      func.func @least(%v: i32) -> i32 {
        %r = gpu.all_reduce minui %v {} : (i32) -> i32
        return %r : i32
      }
      gpu.func @k(%x: memref<3x?xi32>, %y: memref<3x?xi32>) kernel {
        %t = gpu.thread_id x
        affine.for %r = 0 to 3 {
          %v = memref.load %x[%r, %t] : memref<3x?xi32>
          %least = func.call @least(%v) : (i32) -> i32
          %mixed = gpu.all_reduce %v {
          ^bb0(%a: i32, %b: i32):
            %c = arith.xori %a, %b : i32
            "gpu.yield"(%c) : (i32) -> ()
          } : (i32) -> i32
          %sum = arith.addi %least, %mixed : i32
          memref.store %sum, %y[%r, %t] : memref<3x?xi32>
        }
        gpu.return
      } }""")
    x = np.random.default_rng(0).integers(-999, 999, (3, 77), "i4")
    load(text, device)["k"](x, y := np.zeros_like(x), block=77)
    assert (x.view("u4").min(1).view("i4") + np.bitwise_xor.reduce(x, 1) == y.T).all()


REVERSE = """%v = memref.load %x[%t] : memref<64xf32>
  affine.store %v, %own[0] : memref<1xf32, #gpu.address_space<private>>
  %kept = affine.load %own[0] : memref<1xf32, #gpu.address_space<private>>
  memref.store %kept, %tile[%t] : memref<64xf32, #gpu.address_space<workgroup>>
  gpu.barrier
  %last = arith.constant 63 : index
  %mirror = arith.subi %last, %t : index
  %w = memref.load %tile[%mirror] : memref<64xf32, #gpu.address_space<workgroup>>
  memref.store %w, %x[%t] : memref<64xf32>"""
MEMORY = """workgroup(%tile: memref<64xf32, #gpu.address_space<workgroup>>)
  private(%own: memref<1xf32, #gpu.address_space<private>>)"""


def test_a_missing_barrier_is_a_race_at_its_line():
    text = module("%x: memref<64xf32>", REVERSE.replace("gpu.barrier", ""), MEMORY)
    with pytest.raises(KernelFault, match="race") as fault:
        load(text, "cpu")["k"](np.zeros(64, "f4"), block=64)
    assert '"memref.store"' in str(fault.value)


@pytest.mark.parametrize("flags", [[], ["--gpu-kernel-outlining"]], ids=["launch", "launch_func"])
def test_each_launch_is_a_kernel_of_its_own(flags, device):
    launch = f"""gpu.launch blocks(%i, %j, %k) in (%a = %c1, %b = %c1, %c = %c1)
        threads(%t, %u, %s) in (%d = %c64, %e = %c1, %f = %c1) {MEMORY} {{ {REVERSE}
        gpu.terminator }}"""
    text = f"""func.func @host(%x: memref<64xf32>) {{
      %c1 = arith.constant 1 : index  %c64 = arith.constant 64 : index
      {launch} {launch} return }}"""
    program = load(generic(text, *flags), device)
    assert list(program) == ["host_kernel", "host_kernel1"]
    for kernel in program.values():
        kernel(x := np.arange(64, dtype="f4"))
        assert x.tolist() == list(range(63, -1, -1))


def test_subgroup_reduce_with_clusters_and_a_last_warp_that_is_not_full(device):
    cases = [("add", 32, 1), ("maxsi", 4, 1), ("minui", 4, 2), ("xor", 2, 16), ("mul", 1, 1)]
    body = "%x = memref.load %in[%t] : memref<53xi32>\n" + "".join(
        f"""%n{n} = arith.constant {n} : index
        %r{n} = gpu.subgroup_reduce {kind} %x
            {f"cluster(size = {size}, stride = {stride})" * (size < 32)} : (i32) -> i32
        memref.store %r{n}, %out[%n{n}, %t] : memref<5x53xi32>\n"""
        for n, (kind, size, stride) in enumerate(cases)
    )
    x, out = np.random.default_rng(0).integers(-99, 99, 53, "i4"), np.zeros((5, 53), "i4")
    load(module("%in: memref<53xi32>, %out: memref<5x53xi32>", body), device)["k"](x, out, block=53)
    functions = [np.sum, np.max, lambda v: v[v.view("u4").argmin()], np.bitwise_xor.reduce, np.prod]
    for found, function, (_, size, stride) in zip(out, functions, cases, strict=True):
        cluster = np.arange(53) & ~((size - 1) * stride)
        assert found.tolist() == [function(x[cluster == own]) for own in cluster]

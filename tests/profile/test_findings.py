"""Kernels with one planted mistake each, which the profile must name at its line."""

import re

import numpy as np
import pytest
from ml_dtypes import bfloat16

from support import ROOT
from xdsl_nv.runtime import load
from xdsl_nv.runtime.compile.compiler import lower, options_for
from xdsl_nv.runtime.compile.source import read

F32 = "memref<?xf32>"
SMS = 132


def kernel(body, bounds=""):
    """%i is a thread's place in the grid, %n the number of threads, and %cN the index N."""
    constants = "".join(
        f"%c{n} = nv.constant {n} : index\n" for n in sorted({*re.findall(r"%c(\d+)", body)})
    )
    return f"""nv.kernel @k(%x: {F32} {{nv.restrict}}, %y: {F32} {{nv.restrict}}) {bounds} {{
      {constants}%t = nv.id TIDx
      %b = nv.id BIDx
      %threads = nv.extent TIDx
      %blocks = nv.extent BIDx
      %first = nv.mul %b, %threads : index
      %i = nv.add %first, %t : index
      %n = nv.mul %blocks, %threads : index
      %size = nv.dim %x, 0 : {F32}
      %zero = nv.constant 0.0 : f32
      {body}
    }}"""


def profile(text, size=2**20, grid=8 * SMS, block=256, arch="sm_90"):
    x, y = np.zeros((2, size), np.float32)
    (launch,) = load(text, "ptx", arch=arch)["k"].profile(x, y, grid=grid, block=block)
    return launch


def causes(launch):
    return [finding.cause for finding in launch.findings]


def only(launch, cause):
    (finding,) = (finding for finding in launch.findings if finding.cause == cause)
    return finding


def copy(lanes, step="%n"):
    """A grid-stride loop, with one load in flight."""
    access = F32 + (f", vector<{lanes}xf32>" if lanes > 1 else "")
    return kernel(f"""
      %start = nv.mul %i, %c{lanes} : index
      %step = nv.mul {step}, %c{lanes} : index
      nv.for %j = %start to %size step %step {{
        %v = nv.load %x[%j] : {access}
        nv.store %v, %y[%j] : {access}
      }}""").replace(" {nv.restrict}", "")


def test_a_good_copy_has_no_finding():
    launch = profile(copy(4), size=4 * 4 * 8 * SMS * 256)
    assert launch.bytes_in_flight == 16 * 2048
    assert launch.findings == ()


def test_one_word_in_flight_for_each_thread():
    launch = profile(copy(1), size=8 * 8 * SMS * 256)
    assert (launch.thread_bytes_in_flight, launch.bytes_in_flight) == (4, 4 * 2048)
    (finding,) = launch.findings
    assert finding.cause == "too few bytes in flight"
    assert "nv.load" in finding.position.text
    assert "8 KiB in flight (2,048 threads, each with 4 B in 1 load)" in finding.message
    assert "load 16 bytes at a time" in finding.advice


@pytest.mark.parametrize(
    ("arch", "grid", "block", "threads"),
    [
        ("sm_90", 1, 256, 256),
        ("sm_90", SMS, 256, 256),
        ("sm_90", SMS + 1, 256, 512),
        ("sm_90", 100 * SMS, 32, 32 * 32),
        ("sm_80", SMS, 256, 512),
    ],
)
def test_only_the_threads_that_the_grid_keeps_on_an_sm_count(arch, grid, block, threads):
    launch = profile(copy(4), 4 * grid * block, grid, block, arch)
    assert launch.bytes_in_flight == 16 * threads


def test_too_few_blocks_matter_only_where_there_is_work():
    launch = profile(copy(4), grid=4)
    assert causes(launch)[0] == "too few blocks"
    assert "leaves 128 of the H100's 132 SMs idle" in launch.findings[0].message
    assert profile(copy(4), size=1024, grid=4).findings == ()


def test_the_worse_stride_comes_first():
    launch = profile(
        kernel(f"""
      %near = nv.mul %i, %c2 : index
      %far = nv.mul %i, %c8 : index
      %a = nv.load %x[%near] : {F32}
      %good = nv.load %x[%i] : {F32}
      %sum = nv.add %a, %good : f32
      nv.store %sum, %y[%far] : {F32}"""),
        grid=16,
    )
    store, load = launch.findings
    assert store.cause == load.cause == "uncoalesced access"
    assert "%y[%far]" in store.position.text
    assert "32 sectors where 4 would do, and uses 12% of their bytes" in store.message
    assert "%x[%near]" in load.position.text
    assert "8 sectors where 4 would do, and uses 50% of their bytes" in load.message


def test_two_vectors_in_a_row_for_each_thread():
    finding = profile(copy(8), size=8 * 8 * SMS * 256).findings[0]
    assert "32 sectors where 16 would do" in finding.message
    assert "neighbouring 16-byte vectors" in finding.advice


def test_broadcast_loads_are_not_asked_for_more_bytes_in_flight():
    text = kernel(f"""
      %sum = nv.for %j = %c0 to %c2048 step %c1 iter_args(%so_far = %zero) -> (f32) {{
        %v = nv.load %x[%j] : {F32}
        %more = nv.add %so_far, %v : f32
        nv.yield %more : f32
      }} {{nv.unroll = 1}}
      nv.store %sum, %y[%i] : {F32}""")
    launch = profile(text, grid=SMS, block=64)
    assert (launch.bytes_in_flight, launch.findings) == (4 * 64, ())


def test_a_tile_without_padding_has_bank_conflicts():
    text = (ROOT / "examples/transpose.mlir").read_text()
    x, y = np.zeros((2, 32, 32), np.float32)
    padded, unpadded = (
        load(source, "ptx")["transpose"].profile(x, y, block=(32, 32))[0]
        for source in (text, text.replace("32x33", "32x32"))
    )
    assert padded.findings == ()
    (finding,) = unpadded.findings
    assert finding.cause == "bank conflicts"
    assert "nv.load %tile[%col, %row]" in finding.position.text
    assert "32 wavefronts where 1 would do" in finding.message


def many_live_values(count, bounds):
    """All are loaded before a barrier, and stored after it."""
    places = [f"%j{n} = nv.add %t, %c{1024 * n} : index" for n in range(count)]
    loads = [f"%v{n} = nv.load %y[%j{n}] : {F32}" for n in range(count)]
    stores = [f"nv.store %v{n}, %y[%j{(n + 1) % count}] : {F32}" for n in range(count)]
    return kernel("\n".join([*places, *loads, "nv.barrier", *stores]), bounds)


def test_spills():
    launch = profile(many_live_values(80, "launch_bounds(1024)"), grid=1, block=1024)
    # A block of 1,024 threads leaves 64 registers to each, so at least 16 values go out and back.
    assert launch.registers == 64
    assert launch.spill_bytes >= 2 * 4 * 16
    assert re.search("nv.load|nv.store", only(launch, "spills").position.text)


def test_an_array_with_a_run_time_index_is_no_spill():
    array = "memref<256xf32, #nv.memory<register>>"
    text = kernel(f"""
      %array = nv.alloc : {array}
      nv.for %j = %c0 to %c256 step %c1 {{
        %w = nv.load %x[%j] : {F32}
        nv.store %w, %array[%j] : {array}
      }}
      %v = nv.load %array[%t] : {array}
      nv.store %v, %y[%i] : {F32}""")
    launch = profile(text, grid=1, block=64)
    assert launch.spill_bytes == 0
    assert "%array[" in only(launch, "local memory").position.text


@pytest.mark.parametrize(
    ("op", "cause"), [("nv.barrier", "too many barriers"), ("nv.fence device", "fence in a loop")]
)
def test_synchronising_in_each_iteration(op, cause):
    text = kernel(f"""
      nv.for %j = %c0 to %size step %c1 {{
        {op}
      }}""")
    assert op in only(profile(text, size=64, grid=1), cause).position.text
    assert profile(text, size=1, grid=1).findings == ()


def test_layer_norm_has_three_vectors_in_flight():
    """Its second loop loads x, the weight and the bias. The PTX uses two before the third."""
    x, weight = np.zeros((4, 4096), np.float32), np.zeros(4096, np.float32)
    kernel = load(ROOT / "examples/parallel/layer_norm.mlir", "ptx")["layer_norm"]
    (launch,) = kernel.profile(x, weight, weight, x.copy(), 1e-5)
    assert launch.thread_bytes_in_flight == 3 * 16


@pytest.mark.long
@pytest.mark.parametrize(("name", "arch"), [("gemm_sm80", "sm_80"), ("gemm_sm90", "sm_90")])
def test_a_pipelined_gemm_has_its_stages_in_flight_and_no_finding(name, arch):
    x, bias = np.zeros((4096, 1024), bfloat16), np.zeros(4096, np.float32)
    kernel = load(ROOT / f"examples/{name}.mlir", "ptx", arch=arch)[name]
    (launch,) = kernel.profile(x, x, bias, np.zeros((4096, 4096), bfloat16))
    stage = (128 + 256) * (32 if arch == "sm_80" else 64) * 2
    assert launch.bytes_in_flight in (2 * stage, 3 * stage)
    assert launch.findings == ()


def test_one_bad_access_among_good_ones_on_a_line():
    text = kernel(f"""%a = nv.load %x[%i] : {F32} %far = nv.mul %i, %c8 : index
      nv.store %a, %y[%far] : {F32}""")
    finding = only(profile(" ".join(text.split()), grid=16), "uncoalesced access")
    assert "write to %y touches 32 sectors where 4 would do" in finding.message


def test_a_fence_in_a_loop_that_is_unrolled():
    loop = f"nv.for %j = %c0 to %c8 step %c1 {{ nv.store %zero, %y[%i] : {F32} nv.fence device }}"
    assert "fence in a loop" in causes(profile(kernel(loop), grid=4))


def test_stored_source_has_bytes_in_flight():
    program = read(copy(4))
    lower(program, options_for(program, None, None))
    assert profile(str(program.module), grid=4, size=4096).thread_bytes_in_flight == 16

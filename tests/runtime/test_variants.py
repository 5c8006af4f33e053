"""A call takes the first fast variant whose conditions hold, and only that one is compiled."""

import re
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from examples.parallel.check import CHECKS, FOLDER
from support import ROOT
from support.mock_driver import mocked
from support.toolkit import run
from support.variants import CASES, FOUR_TIMES, MATMUL, MATRIX, TWICE, aligned, arrays_of
from xdsl_nv.lowering import CudaOptions
from xdsl_nv.passes import ExpandLaunchesPass
from xdsl_nv.passes.lower import lower_module
from xdsl_nv.runtime import ArgumentError, CompileError, compile_cubin, load
from xdsl_nv.runtime.compile.source import read
from xdsl_nv.tools.cli import main

NAMES = ("twice_fast", "twice_aligned", "twice")
IMPORTS = f"""
import sys
sys.path.append({str(ROOT / "tests")!r})
from support.variants import *
"""


def kernels_in(source):
    return re.findall(r'extern "C" __global__ void (?:__launch_bounds__\S+ )?(\w+)\(', source)


def compiled(kernel):
    return list(kernel._module.abi)


def assert_multiplies(function, case, factor, **options):
    """Memory outside y must stay as it was."""
    memory, expected = aligned(256), aligned(256)
    x, y = arrays_of(case, expected)
    y[...] = factor * x
    function(*arrays_of(case, memory), **options)
    assert memory.tolist() == expected.tolist(), case


def test_a_call_is_right_for_any_arrays_and_compiles_only_its_variant(device):
    program = load(TWICE + FOUR_TIMES, device, variants=True)
    twice, used = program["twice"], {}
    assert (list(program), twice.variants, compiled(twice)) == (["twice"], NAMES, [])
    for case, (*_, variant) in CASES.items():
        assert twice.variant_for(*arrays_of(case, aligned(256))) == variant, case
        assert_multiplies(twice, case, 2)
        assert compiled(twice) == list(used := used | {variant: None}), case
    for case in CASES:
        assert_multiplies(twice, case, 2, grid=2)
        assert_multiplies(program["four_times"], case, 4)
    assert twice.abi.variants == NAMES[:2]
    assert [twice.abi_of(name).conditions for name in NAMES] == [
        ((0, 1), (1,), ()),
        ((0, 1), (), ()),
        ((), (), ()),
    ]


@pytest.mark.long
def test_a_cached_variant_is_neither_parsed_nor_lowered_in_a_new_process():
    script = f"""
import sys, numpy as np
from xdsl_nv.runtime import load
twice = load({TWICE + FOUR_TIMES!r}, "cpu", variants=True)["twice"]
twice(x := np.arange(4, dtype="i4")[None], y := x * 0)
print(*y, twice.variant_for(x, y), *sys.modules)
"""
    *_, output = [run(sys.executable, "-c", script).stdout for _ in range(2)]
    assert output.startswith("[0 2 4 6] twice_fast")
    assert not re.findall(r"xdsl_nv\.(?:syntax|analysis|passes|lowering)\S*", output)


@pytest.mark.long
@pytest.mark.parametrize("is_expanded", [False, True])
def test_stored_source_chooses_alike(is_expanded):
    module = read(TWICE + FOUR_TIMES).module
    lower_module(module, CudaOptions(variants=True))
    if is_expanded:
        ExpandLaunchesPass().run(module)
    program = load(str(module), "ptx")
    assert list(program) == ["twice"]
    for case, (shape, *_, variant) in CASES.items():
        assert_multiplies(program["four_times"], case, 4)
        if 0 not in shape:
            (launch,) = program["twice"].profile(*arrays_of(case, aligned(256)))
            assert launch.kernel == variant, case


@pytest.mark.long
def test_each_member_of_a_family_has_variants_with_their_own_launches_and_callees(device):
    source = """
!T = !nv.generic<T: i32, i64>
!row = memref<?x!T, strided<[?]>>
func.func @add(%x: !row, %y: !row, %by: !T) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %n = nv.dim %y, 0 : !row
  nv.for TIDx %i = %c0 to %n step %c1 {
    %value = nv.load %x[%i] : !row
    %sum = nv.add %value, %by : !T
    nv.store %sum, %y[%i] : !row
  }
  func.return
}
nv.kernel @both(%x: !row, %y: !row, %n: index {nv.specialize = #nv.values<3>}) {
  %by = nv.cast %n : index to !T
  func.call @add(%x, %y, %by) : (!row, !row, !T) -> ()
  nv.segmenter_set
  func.call @add(%y, %y, %by) : (!row, !row, !T) -> ()
}"""
    program = load(source, device, variants=True)
    both, x, y = program["both"], aligned(16), aligned(16) * 0
    both(x, y, 3)
    assert y.tolist() == list(range(6, 22))
    member = both.variant(T="i32", n=3)
    assert compiled(member) == ["both_i32_n3_fast", "both_i32_n3_fast_part2"]
    both(x[::2], y[:8], 3)
    assert y[:8].tolist() == list(range(6, 22, 2))
    assert both.variant_for(x, x, 3) == "both_i32_n3_aligned"
    if device == "cpu":
        counts = []
        program.compile_all(lambda *done: counts.append(done))
        assert counts == [(1, 2), (2, 2)]
        assert len(compiled(both.variant(T="i64", n=3))) == 6


@pytest.mark.long
def test_the_fast_variant_takes_fewer_instructions_and_the_command_line_takes_it(tmp_path, capsys):
    twice = load(TWICE, "ptx", variants=True)["twice"]
    x, y = aligned(8192).reshape(2, 4, 1024)
    ((fast,), (general,)) = twice.profile(x, y), twice.profile(x[:, 1:], y[:, 1:])
    assert (fast.kernel, general.kernel) == ("twice_fast", "twice")
    assert fast.instructions < general.instructions
    Path(path := tmp_path / "twice.mlir").write_text(TWICE)
    np.save(tmp_path / "x.npy", x)
    arguments = [str(path), str(tmp_path / "x.npy"), "zeros:4x1024", "--variants"]
    assert main(["profile", *arguments, "-o", str(tmp_path / "out")]) == 0
    assert "twice_fast" in capsys.readouterr().out
    assert (np.load(tmp_path / "out/y.npy") == 2 * x).all()


@pytest.mark.long
@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__)
def test_the_variants_of_the_parallel_examples_match_numpy(check):
    kernel = load(FOLDER / f"{check.__name__}.mlir", "cpu", variants=True)[check.__name__]
    for shape in {}, {"grid": (2, 3), "block": (50, 3)}:
        for size in (0, 8), (8, 0), (4, 4), (8, 1000), (4, 4112), (5, 1003):
            check(partial(kernel, **shape), *size)
    assert {f"{kernel.name}_fast", kernel.name} <= set(compiled(kernel))


@pytest.mark.long
def test_a_kernel_of_tiles_gets_variants_unasked(device):
    matmul = load(MATMUL, device)["matmul"]
    x, w = (aligned(80 * 80, "f2").reshape(80, 80) % n for n in (3, 7))
    for (a, b, columns), variant in [
        ((x[:70, :72], w[:72, :40], 40), "matmul_fast"),
        ((x[:70, :0], w[:0, :40], 40), "matmul_fast"),
        ((x[:70, :72], w[:72, :40], 41), "matmul_aligned"),
        ((x[:70, 1:73], w.T[:72, :40], 40), "matmul"),
        ((x[:70, :71], w[:71, :39], 40), "matmul"),
    ]:
        for options in {}, {"grid": 1}:
            y = np.full((70, columns), np.nan, "f4")[:, : b.shape[1]]
            assert matmul.variant_for(a, b, y) == variant
            matmul(a, b, y, **options)
            np.testing.assert_array_equal(y, a.astype("f4") @ b.astype("f4"))
        assert compiled(matmul)[-1] == variant


def test_an_array_that_breaks_a_mark_is_refused_with_the_cause():
    marked = load(TWICE.replace(f"%x: {MATRIX}", f"%x: {MATRIX} {{nv.aligned}}"), "cpu")["twice"]
    assert_multiplies(marked, "y misaligned", 2)
    for case, cause in {
        "x misaligned": "starts 4 bytes past a multiple of 16",
        "odd rows": "has rows of 28 bytes",
        "odd stride": "has a stride of 40 bytes",
        "rows reversed": "has a stride of -32 bytes",
        "every other column": "has a last stride of 2",
    }.items():
        with pytest.raises(ArgumentError, match=f"@twice: %x is marked nv.aligned, but {cause}"):
            marked(*arrays_of(case, aligned(256)))
    tall = np.broadcast_to(aligned(4), (2**31, 4))
    with pytest.raises(ArgumentError, match="has a dimension of 2147483648"):
        marked(tall, aligned(4)[None])


def test_load_reports_what_needs_no_lowering_and_a_call_the_rest():
    with pytest.raises(CompileError, match="is used as i64"):
        load(TWICE.replace("%value : i32", "%value : i64"), "cpu", variants=True)
    huge = "%all = nv.alloc : memref<20000xi32, #nv.memory<shared>>\n  %rows ="
    source = TWICE.replace("%rows =", huge).replace(
        "%sum =", "nv.store %value, %all[%c] : memref<20000xi32, #nv.memory<shared>>\n %sum ="
    )
    twice = load(source.replace("alloc :", "alloc dynamic :"), "cpu", arch="sm_75", variants=True)[
        "twice"
    ]
    for _ in range(2):
        with pytest.raises(CompileError, match=r"<string>:\d+:\d+: .*shared memory"):
            twice(*arrays_of("aligned", aligned(256)))


def test_one_variant_is_compiled_alone_and_carries_no_tests():
    whole = compile_cubin(TWICE, variants=True)
    assert sorted(whole.abi) == sorted(NAMES)
    assert [whole.abi[name].stands_for for name in NAMES] == ["twice", "twice", ""]
    for variant, name in {0: "twice_fast", "twice_aligned": "twice_aligned", -1: "twice"}.items():
        assert kernels_in(compile_cubin(TWICE, variants=True, variant=variant).source) == [name]
    fast = compile_cubin(TWICE, variants=True, variant=0)
    assert set(re.findall(r"\b(?:ld|st)\.global\S*?(\.v4)?\.[bsu]32", fast.ptx)) == {".v4"}
    assert "bitAddress" not in fast.source
    assert list(compile_cubin(TWICE).abi) == ["twice"]
    with pytest.raises(ValueError, match="variant must be twice_fast, twice_aligned or twice, not"):
        compile_cubin(TWICE, variants=True, variant="quick")


@pytest.mark.long
def test_a_repeated_call_on_a_gpu_notices_a_change_of_alignment_or_overlap():
    script = f"""{IMPORTS}
import torch
from xdsl_nv.runtime import Kernel
torch.Tensor.is_cuda, torch.Tensor.get_device = True, lambda self: 0
torch.cuda.is_initialized, current = lambda: True, new_stream()
torch._C._cuda_getCurrentRawStream = lambda device: current
import ctypes
@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, *[ctypes.c_void_p] * 2, ctypes.c_size_t)
def on_launch(name, shape, parameters, size):
    words = np.frombuffer(ctypes.string_at(parameters, size), "i8")
    print("ran", name.decode(), *(words[[0, len(words) // 2]] - memory.data_ptr()) // 4)
    return 0
ctypes.CDLL("libcuda.so.1").mockOnLaunch(on_launch)
Kernel._execute = lambda *given, usual=Kernel._execute: print("checked") or usual(*given)
twice, memory = load(TWICE, variants=True)["twice"], torch.from_numpy(aligned(256))
for x, y in zip([0, 4, 8, 12, 0, 0, 1, 5, 4, 0], [128, 64, 8, 12, 24, 20, 128, 64, 4, 32]):
    twice(memory[x : x + 24].view(3, 8), memory[y : y + 24].view(3, 8))
    with Gpu.open(0):
        call("cuStreamSynchronize", current)
"""
    assert [line for line in mocked(script) if line.startswith(("checked", "ran"))] == [
        *["checked", "ran twice_fast 0 128", "ran twice_fast 4 64"],
        *["checked", "ran twice_aligned 8 8", "ran twice_aligned 12 12"],
        *["ran twice_fast 0 24", "checked", "ran twice_aligned 0 20"],
        *["checked", "ran twice 1 128", "ran twice 5 64"],
        *["ran twice_aligned 4 4", "ran twice_fast 0 32"],
    ]


@pytest.mark.long
def test_on_a_gpu_graphs_and_timing_follow_the_arrays():
    script = f"""{IMPORTS}
from support import simulated_gpu as gpu
from xdsl_nv.runtime import time_kernel
program, cupy = gpu.load_on_both(TWICE + FOUR_TIMES, variants=True), gpu.cupy_library()
memory = cupy.put(aligned(256))
stream = gpu.new_stream()
def views(x, y):
    return (cupy.type(memory.array[n : n + 24].reshape(3, 8)) for n in (x, y))
with gpu.captured(stream) as graph:
    program["twice"](*views(0, 128), stream=stream)
graph[0]()
print("result", memory.tolist()[128:131])
for x, y in [(0, 128), (0, 128), (0, 128), (1, 128), (0, 129), (0, 128)]:
    program["four_times"](*views(x, y))
    print("result", memory.tolist()[y : y + 3])
print("result", time_kernel(program["twice"], *views(0, 0), rounds=1) > 0)
"""
    lines = mocked(script)
    assert [line.removeprefix("result ") for line in lines if line.startswith("result")] == [
        *["[0, 2, 4]", "[0, 4, 8]", "[0, 4, 8]", "[0, 4, 8]"],
        *["[4, 8, 12]", "[0, 4, 8]", "[0, 4, 8]", "True"],
    ]

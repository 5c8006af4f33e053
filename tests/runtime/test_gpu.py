"""What only the GPU device does: against a mock of the driver, and with other libraries' arrays."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from support import ROOT, shared
from support.shift import SHIFT
from support.toolkit import INCLUDES, run
from xdsl_nv.runtime import load

ADD = f"""nv.kernel @add(%x: memref<?xi32>, %y: memref<?xi32>, %n: i32) {{
  %unused = nv.alloc dynamic : {shared("65536xi8")}
  %i = nv.id BIDx
  %v = nv.load %x[%i] : memref<?xi32>
  %sum = nv.add %v, %n : i32
  nv.store %sum, %y[%i] : memref<?xi32>
}}"""
PRELUDE = f"""
import sys
from types import SimpleNamespace
import numpy as np
from xdsl_nv.runtime import load

class OnGpu:
    def __init__(self, array):
        self.array = array
    def __dlpack_device__(self):
        return 2, 0
    def __dlpack__(self, stream, max_version):
        print("export for", stream)
        return self.array.__dlpack__(max_version=max_version)

def attempt(function, *arguments, **options):
    try:
        function(*arguments, **options)
    except Exception as error:
        print(type(error).__name__, error)

program = load({ADD!r})
add, x, y = program["add"], np.arange(4, dtype="i4"), np.zeros(4, "i4")
"""
TENSORS_ON_GPU = """
import torch
torch.Tensor.is_cuda, torch.Tensor.get_device = True, lambda self: 0
torch.cuda.is_initialized, torch._C._cuda_getCurrentRawStream = lambda: True, lambda device: 3
"""


@pytest.fixture(scope="module")
def mocked(tmp_path_factory):
    """Runs a script with NVIDIA's real bindings over the mock, and gives the lines printed."""
    folder = tmp_path_factory.mktemp("driver")
    source = Path(__file__).with_name("mock_driver.cuh")
    run("g++", "-shared", "-fPIC", *INCLUDES, "-xc++", source, "-o", folder / "libcuda.so.1")

    def lines(script):
        environment = os.environ | {"LD_LIBRARY_PATH": str(folder)}
        output = run(sys.executable, "-u", "-c", PRELUDE + script, env=environment).stdout
        assert output.startswith("function add\n")
        return output.splitlines()[1:]

    return lines


def test_numpy_arrays_are_copied_in_and_only_the_written_out(mocked):
    lines = mocked("add(x, y, 10, grid=(4, 2), block=(8, 1, 3)); print(program.device, y)")
    assert lines == [
        *["allocate", "copy in 16"] * 2,
        "launch 4x2x1 8x1x3 shared 65536 on 0",
        "copy out 16",
        "wait for 0",
        *["free"] * 2,
        "cuda [10 11 12 13]",
    ]


def test_overlapping_numpy_arrays_still_overlap_on_the_gpu(mocked):
    lines = mocked("add(x[:3], x[1:], 10, grid=3); print(x)")
    assert (lines.count("allocate"), lines[-1]) == (1, "[ 0 10 20 30]")


def test_gpu_arrays_are_used_in_place_on_the_callers_stream(mocked):
    script = """
class Stream:
    ptr = 55
    def __cuda_stream__(self):
        return 0, 77
class CupyArray(OnGpu):
    pass
cuda = SimpleNamespace(get_current_stream=lambda device: Stream())
sys.modules["cupy"] = SimpleNamespace(ndarray=CupyArray, cuda=cuda)
add(CupyArray(x), CupyArray(y), 1, grid=4, stream=Stream())
add(CupyArray(y), CupyArray(y), 1, grid=4)
add(OnGpu(y), OnGpu(y), 1, grid=4)
print(y)
"""
    assert mocked(script) == [
        *["export for 77"] * 2,
        "launch 4x1x1 1x1x1 shared 65536 on 77",
        *["export for 55"] * 2,
        "launch 4x1x1 1x1x1 shared 65536 on 55",
        *["export for 1"] * 2,  # DLPack's name for the default stream.
        "launch 4x1x1 1x1x1 shared 65536 on 0",
        "wait for 0",  # An unknown library cannot know to wait itself.
        "[3 4 5 6]",
    ]


def test_the_driver_is_asked_for_the_tensor_maps_of_the_arrays(mocked):
    script = f"""
from ml_dtypes import bfloat16
copy = load(open({str(ROOT / "examples/tma_copy.mlir")!r}).read())["tma_copy"]
copy(np.full((3, 72), 5, "i2").view(bfloat16), np.full((4, 80), 6, "i2").view(bfloat16))
"""
    assert "launch on 4 rows, 72x3 by 144 in 64x128 from 5 and 80x4 by 160 in 64x128 from 6" in (
        mocked(script)
    )


def test_gpu_errors_are_explained(mocked):
    script = """
attempt(add, x, y, 1, grid=4, block=1024)
attempt(load, "", "cuda:1")
attempt(load, "", "cuda", arch="sm_100")
attempt(add, x, y, 1, grid=4, stream="main")
attempt(add, x, y[:2], 1, grid=4)
"""
    registers, number, arch, stream, *_, fault = mocked(script)
    assert registers.startswith("ArgumentError @add: block has 1024 threads, but there are regi")
    assert number.startswith("MissingDependency there is no cuda:1; the driver has 1")
    assert arch == "ValueError cuda:0 is sm_90a, which cannot run sm_100"
    assert stream.startswith("ArgumentError stream must be a CUDA stream")
    assert fault.startswith("KernelFault error: GPU fault in @add: cuStreamSynchronize failed with")


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs PyTorch built for CUDA")
def test_a_launch_is_ordered_on_pytorchs_current_stream():
    add, x = load(ADD, "cuda")["add"], torch.zeros(4, dtype=torch.int32, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)
        x.fill_(5)
        add(x, x, 1, grid=4)
        assert x.tolist() == [6] * 4
        torch.cuda._sleep(100_000_000)
        x.fill_(7)
        add(x, x, 1, grid=4, stream=(other := torch.cuda.Stream()))
        other.synchronize()
        assert x.tolist() == [8] * 4


@pytest.mark.gpu
def test_cupy_arrays():
    cupy, add = pytest.importorskip("cupy"), load(ADD, "cuda")["add"]
    with cupy.cuda.Stream(non_blocking=True):
        add(cupy.arange(4, dtype="i4") * 2, y := cupy.zeros(4, "i4"), 1, grid=4)
        assert y.tolist() == [1, 3, 5, 7]


@pytest.mark.gpu
def test_jax_arrays():
    x = pytest.importorskip("jax.numpy").arange(4, dtype="int32") * 2
    load(ADD, "cuda")["add"](x, y := np.zeros(4, "i4"), 1, grid=4)
    assert y.tolist() == [1, 3, 5, 7]


def test_a_workspace_is_zeroed_once_for_each_stream(mocked):
    lines = mocked(f"""
from pathlib import Path
total = load(Path({str(ROOT / "examples/parallel/sum_all.mlir")!r}))["sum_all"]
for stream in (5, 5, 6):
    total(OnGpu(np.ones(9000, "f4")), OnGpu(np.ones((), "f4")), stream=stream)
""")
    steps = [line.partition(" with")[0] for line in lines if line.startswith(("set", "launch"))]
    assert steps == [
        *["set 256 bytes to 0 on 5"] * 2,
        *["launch 3 of 256 on 5"] * 2,
        *["set 256 bytes to 0 on 6"] * 2,
        "launch 3 of 256 on 6",
    ]


def test_each_captured_graph_has_its_own_workspace(mocked):
    lines = mocked(f"""
from pathlib import Path
total = load(Path({str(ROOT / "examples/parallel/sum_all.mlir")!r}))["sum_all"]
for graph in range(2):
    total(OnGpu(np.ones(9000, "f4")), OnGpu(np.ones((), "f4")), stream=9)
""")
    assert lines.count("set 256 bytes to 0 on 9") == 4


def test_a_call_like_an_earlier_one_is_not_checked_again(mocked):
    script = f"""{TENSORS_ON_GPU}
from xdsl_nv.runtime.arguments import Signature
Signature.bind = lambda *given, bind=Signature.bind: print("checked") or bind(*given)
for size, n in (4, 1), (4, 2), (3, 3), (4, 2**31), (4, 4):
    x = torch.full([size], n % 9, dtype=torch.int32)
    attempt(add, x, y := x * 0, n, grid=4)
    print(y.tolist())
"""
    lines = [line.split()[0] if line[0] != "[" else line for line in mocked(script)]
    assert lines == [
        *["checked", "launch", "[2, 2, 2, 2]"],
        *["launch", "[4, 4, 4, 4]"],
        *["checked", "launch", "[6, 6, 6]"],
        *["checked", "ArgumentError", "[0, 0, 0, 0]"],
        *["launch", "[8, 8, 8, 8]"],
    ]


def test_a_repeated_call_follows_its_numbers_and_is_refused_as_a_first_one_is(mocked):
    script = f"""{TENSORS_ON_GPU}
import weakref
from pathlib import Path
shift, memory = load({SHIFT!r})["shift"], torch.zeros(64, dtype=torch.int32)
x, y = memory[:16], memory[16:32]
for n in 16, 8, 16:
    shift(x, y, 1, n)
for start in 0, 4, 28, 32, 33:
    attempt(shift, memory[start : start + 16], y, 1, 16)
for bad in x.float(), memory[32::2], x.view(4, 4), x._neg_view(), None:
    attempt(shift, bad, y, 1, 16)
attempt(shift, x, y, 1, 16, 0)
copy = load(Path({str(ROOT / "examples/tma_copy.mlir")!r}))["tma_copy"]
bits = torch.arange(4, dtype=torch.int16).repeat_interleave(64)
pairs = bits.view(torch.bfloat16).view(2, 2, 1, 64)
for source, target in pairs:
    copy(source, target)
reference = weakref.ref(source := pairs[0, 0, :, :32])
copy(source, target)
del source
print(reference())
"""
    found = [line for line in mocked(script) if not line.startswith("function")]
    expected = [
        *["launch 4 of", "launch 2 of", "launch 4 of"],
        *["launch 4 of", "overlaps %x", "overlaps %x", "launch 4 of", "4 bytes past"],
        *["holds float32", "has the strides", "has rank 2", "lazy view", "not NoneType", "not 5"],
        *["from 0 and", "from 2 and", "32x1", "None"],
    ]
    assert [(a, b) for a, b in zip(expected, found, strict=True) if a not in b] == []


def test_a_stream_loops_launches_lie_between_the_callers_work(mocked):
    source = """nv.kernel @k(%y: memref<?xi32>, %n: index, %v: index) {
      nv.for Stream %i = %v to %n step %v {
        %w = nv.cast %i : index to i32
        nv.store %w, %y[%i] : memref<?xi32>
      }
    }"""
    lines = mocked(f"load({source!r})['k'](OnGpu(y), 3, 1, stream=7)")
    assert lines[2:] == [
        "record 201 on 7",
        "101 waits for 201",
        "launch 1 of 1 on 101 with 1, 2",
        "record 201 on 101",
        "launch 1 of 1 on 7 with 0, 2",
        "7 waits for 201",
        "wait for 7",
    ]

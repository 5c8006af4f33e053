"""What only the GPU device does: against a mock of the driver, and with other libraries' arrays."""

import sys

import numpy as np
import pytest
import torch

from support.mock_driver import ADD, mock_environment, mocked
from support.shift import SHIFT
from support.toolkit import run
from xdsl_nv.runtime import load

PRINT = 'nv.kernel @{}() {{ nv.print "hello" }}'
TENSORS_ON_GPU = """
import torch
torch.Tensor.is_cuda, torch.Tensor.get_device = True, lambda self: 0
torch.cuda.is_initialized, current = lambda: True, new_stream()
torch._C._cuda_getCurrentRawStream = lambda device: current
"""


def test_numpy_arrays_are_copied_in_and_only_the_written_out():
    lines = mocked("add(x, y, 10, grid=(4, 2), block=(8, 1, 3)); print(program.device, y)")
    assert lines == [
        *["allocate", "copy in 16"] * 2,
        "launch 4x2x1 8x1x3 shared 65536 on 0",
        "copy out 16",
        "wait for 0",
        *["free"] * 2,
        "cuda [10 11 12 13]",
    ]


def test_overlapping_numpy_arrays_still_overlap_on_the_gpu():
    lines = mocked("add(x[:3], x[1:], 10, grid=3); print(x)")
    assert (lines.count("allocate"), lines[-1]) == (1, "[ 0 10 20 30]")


def test_gpu_arrays_are_used_in_place_on_the_callers_stream():
    script = """
class Stream:
    ptr, given = new_stream(), new_stream()
    def __cuda_stream__(self):
        return 0, self.given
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
        *["export for 102"] * 2,
        "launch 4x1x1 1x1x1 shared 65536 on 102",
        *["export for 101"] * 2,
        "launch 4x1x1 1x1x1 shared 65536 on 101",
        *["export for 1"] * 2,  # DLPack's name for the default stream.
        "launch 4x1x1 1x1x1 shared 65536 on 0",
        "wait for 0",  # An unknown library cannot know to wait itself.
        "[3 4 5 6]",
    ]


def test_the_driver_is_asked_for_the_tensor_maps_of_the_arrays():
    script = """
from ml_dtypes import bfloat16
copy = load(EXAMPLES / "tma_copy.mlir")["tma_copy"]
copy(np.full((3, 72), 5, "i2").view(bfloat16), np.full((4, 80), 6, "i2").view(bfloat16))
"""
    form = "in 64x128 of type 9, swizzle 128, fill 0"  # cuda.h gives bf16 the number 9.
    maps = f"72x3 by 144 {form} from 5 and 80x4 by 160 {form} from 6"
    assert f"launch 2 of 1 on 0 with {maps}" in mocked(script)


def test_gpu_errors_are_explained():
    # All 96 values are live at once, since a barrier lies between their loads and their stores.
    crowded = """nv.kernel @k(%x: memref<?xi32>) {
      %i = nv.id TIDx
      %v = nv.load %x[%i] : memref<?xi32>, vector<96xi32>
      nv.barrier
      nv.store %v, %x[%i] : memref<?xi32>, vector<96xi32>
    }"""
    script = f"""
attempt(load({crowded!r})["k"], np.zeros(4096, "i4"), block=1024)
attempt(load, "", "cuda:1")
attempt(load, "", "cuda", arch="sm_100")
attempt(add, x, y, 1, grid=4, stream="main")
attempt(add, x, y[:2], 1, grid=4)
"""
    _, registers, number, arch, stream, *_, fault = mocked(script)
    assert registers.startswith("ArgumentError @k: block has 1024 threads, but there are regi")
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


def test_a_workspace_is_zeroed_once_for_each_stream():
    lines = mocked("""
total = load(EXAMPLES / "parallel/sum_all.mlir")["sum_all"]
for stream in (first := new_stream(), first, new_stream()):
    total(OnGpu(np.ones(9000, "f4")), OnGpu(np.ones((), "f4")), stream=stream)
""")
    steps = [line.partition(" with")[0] for line in lines if line.startswith(("set", "launch"))]
    assert steps == [
        *["set 256 bytes to 0 on 101"] * 2,
        *["launch 3 of 256 on 101"] * 2,
        *["set 256 bytes to 0 on 102"] * 2,
        "launch 3 of 256 on 102",
    ]


def test_each_captured_graph_has_its_own_workspace():
    lines = mocked("""
total = load(EXAMPLES / "parallel/sum_all.mlir")["sum_all"]
stream = new_stream()
for graph in range(2):
    with capture(stream):
        for launch in range(2):
            total(OnGpu(np.ones(9000, "f4")), OnGpu(np.ones((), "f4")), stream=stream)
""")
    assert lines.count("set 256 bytes to 0 on 101") == 4
    assert lines.count("captured CUDA_SUCCESS") == 2


def test_a_call_like_an_earlier_one_is_not_checked_again():
    script = f"""{TENSORS_ON_GPU}
from xdsl_nv.runtime import Kernel
Kernel._execute = lambda *given, usual=Kernel._execute: print("checked") or usual(*given)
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


@pytest.mark.long
def test_a_repeated_call_follows_its_numbers_and_is_refused_as_a_first_one_is():
    script = f"""{TENSORS_ON_GPU}
import weakref
shift, memory = load({SHIFT!r})["shift"], torch.zeros(64, dtype=torch.int32)
x, y = memory[:16], memory[16:32]
for n in 16, 8, 16:
    shift(x, y, 1, n)
for start in 0, 4, 28, 32, 33:
    attempt(shift, memory[start : start + 16], y, 1, 16)
for bad in x.float(), memory[32::2], x.view(4, 4), x._neg_view(), None:
    attempt(shift, bad, y, 1, 16)
attempt(shift, x, y, 1, 16, 0)
copy = load(EXAMPLES / "tma_copy.mlir")["tma_copy"]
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


def test_a_stream_loops_launches_lie_between_the_callers_work():
    source = """nv.kernel @k(%y: memref<?xi32>, %n: index, %v: index) {
      nv.for Stream %i = %v to %n step %v {
        %w = nv.cast %i : index to i32
        nv.store %w, %y[%i] : memref<?xi32>
      }
    }"""
    lines = mocked(f"""
k, stream = load({source!r})["k"], new_stream()
with capture(stream):
    k(OnGpu(y), 3, 1, stream=stream)
""")
    assert lines[2:] == [
        "record 201 on 101",
        "102 waits for 201",
        "launch 1 of 1 on 102 with 1, 2",
        "record 201 on 102",
        "launch 1 of 1 on 101 with 0, 2",
        "101 waits for 201",
        "captured CUDA_SUCCESS",
    ]


def test_the_command_waits_for_a_kernel_without_buffers_and_reports_its_fault(tmp_path):
    def command(name, status):
        (path := tmp_path / "k.mlir").write_text(PRINT.format(name))
        arguments = "xdsl-nv", "run", path, "--device", "cuda"
        return run(*arguments, env=mock_environment(log=1), status=status)

    assert command("k", 0).stdout.splitlines()[1:3] == ["launch 1 of 1 on 0 with ", "wait for 0"]
    assert "GPU fault in @crash" in command("crash", 1).stderr


def test_text_that_nobody_waited_for_is_fetched_at_exit():
    lines = mocked(f"load({PRINT.format('k')!r})['k'](stream=new_stream()); print('returned')")
    assert lines[1:] == ["launch 1 of 1 on 101 with ", "returned", "wait for all"]


@pytest.mark.gpu
@pytest.mark.parametrize("stream", [None, 0])
def test_a_kernel_without_buffers_prints(stream):
    call = f"load({PRINT.format('k')!r}, 'cuda')['k'](stream={stream})"
    assert (
        run(sys.executable, "-c", f"from xdsl_nv.runtime import load; {call}").stdout == "hello\n"
    )


def test_any_librarys_arrays_return_at_once_on_a_given_stream_and_can_be_captured():
    # Like the real libraries, these make the consumer's stream wait for an event of their own.
    script = """
class Ordered(OnGpu):
    def __dlpack__(self, stream, max_version):
        if stream != self.unordered:
            with Gpu.open(0):
                call("cuStreamWaitEvent", stream or 1, ready, 0)
        return self.array.__dlpack__(max_version=max_version)
class Standard(Ordered):
    unordered = -1
class JaxArray(Ordered):
    unordered = None
sys.modules["jax"], stream = SimpleNamespace(Array=JaxArray), new_stream()
with Gpu.open(0):
    call("cuEventRecord", ready := call("cuEventCreate", 0), new_stream())
add(JaxArray(x), Standard(y), 1, grid=4, stream=stream)
with capture(stream):
    add(JaxArray(x), Standard(y), 1, grid=4, stream=stream)
"""
    launch = "launch 4x1x1 1x1x1 shared 65536 on 101"
    assert mocked(script)[1:] == [
        *["101 waits for 201"] * 2,
        launch,
        launch,
        "captured CUDA_SUCCESS",
    ]


def test_a_launch_that_must_wait_is_refused_without_spoiling_the_capture():
    lines = mocked(f"""{TENSORS_ON_GPU}
tensor = torch.zeros(4, dtype=torch.int32)
with capture(current):
    attempt(add, x, y, 1, grid=4, stream=current)
    attempt(add, OnGpu(x), tensor, 1, grid=4)
    add(tensor, tensor, 1, grid=4, stream=current)
""")
    numpy, _, mixed, _, end = lines
    assert numpy.startswith("ArgumentError @add: a launch on NumPy arrays waits for the kernel")
    assert mixed.startswith("ArgumentError @add: a launch on arrays of several libraries waits")
    assert end == "captured CUDA_SUCCESS"


@pytest.mark.parametrize(
    ("element", "dtype", "view"),
    [
        ("i32", "i4", "[:, 1:2]"),
        ("i32", "i4", "[::-1, 4:0:-2]"),
        ("f64", "f8", ".T[2:4]"),
        ("i4", "u1", "[:, 2:4]"),
    ],
)
def test_only_a_views_own_elements_are_copied_back(element, dtype, view):
    memref = f"memref<?x?x{element}, strided<[?, {'1' if element == 'i4' else '?'}]>>"
    source = f"""nv.kernel @k(%y: {memref}) {{
      %c0 = nv.constant 0 : index
      %v = nv.constant 1 : {element}
      nv.store %v, %y[%c0, %c0] : {memref}
    }}"""
    # The kernel does nothing here, so the view comes back as it went, and the rest stays as another
    # thread leaves it.
    lines = mocked(f"""
k, whole = load({source!r})["k"], np.arange(24, dtype="{dtype}").reshape(4, 6)
copy_out = bindings().cuMemcpyDtoHAsync
bindings().cuMemcpyDtoHAsync = lambda *given: whole.fill(99) or copy_out(*given)
k(whole{view})
print(whole.tolist())
""")
    before, expected = np.arange(24, dtype=dtype).reshape(4, 6), np.full((4, 6), 99, dtype)
    exec(f"expected{view} = before{view}", {"expected": expected, "before": before})
    assert lines[-1] == str(expected.tolist())


@pytest.mark.parametrize(
    ("settings", "warning"),
    [
        ({"version": 12080}, "driver is for CUDA 12, but 13 is needed; update it, or install"),
        ({"version": 11080}, "driver is for CUDA 11, but 13 is needed; update it"),
        ({"arch": 70}, "cuda:0 is sm_70, older than sm_75"),
        ({"arch": 990}, "cuda:0 is sm_990, for which NVRTC"),
        ({"init": 803}, "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"),
        ({"init": 100}, ""),  # CUDA_ERROR_NO_DEVICE
    ],
    ids=str,
)
def test_auto_warns_of_a_gpu_that_it_cannot_use(settings, warning):
    script = "from xdsl_nv.runtime import load; print(load('nv.kernel @k() {}').device)"
    result = run(sys.executable, "-c", script, env=mock_environment(**settings))
    assert result.stdout == "cpu\n"
    assert warning in result.stderr
    assert ("UserWarning: xdsl-nv runs on the CPU" in result.stderr) == bool(warning)

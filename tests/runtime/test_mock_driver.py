"""The mock refuses what cuda.h says that the driver does, or tests over it show little."""

import pytest

from support.mock_driver import mocked

SOURCE = """
struct Large { int values[2000]; };
extern "C" __global__ void __launch_bounds__(128) k(int* x, short n) {
  __shared__ int tile[256];
  tile[threadIdx.x] = n;
  __syncthreads();
  *x = tile[n];
}
extern "C" __global__ void large(int* x, Large given) { *x = given.values[7]; }
extern "C" __global__ void crash() {}
"""
PRELUDE = f"""
import ctypes
from concurrent.futures import ThreadPoolExecutor
from xdsl_nv.runtime.compile.nvrtc import compile_cuda

cu = ctypes.CDLL("libcuda.so.1")
wide, driver, data = ctypes.c_uint64, bindings(), ctypes.create_string_buffer(1 << 14)
aligned = -(-ctypes.addressof(data) // 128) * 128
Gpu.open(0).__enter__()

def status(name, *arguments):
    return int(getattr(driver, name)(*arguments)[0])

def module(arch):
    return status("cuModuleLoadData", compile_cuda({SOURCE!r}, arch).cubin)

loaded = call("cuModuleLoadData", compile_cuda({SOURCE!r}, "sm_90a").cubin)
k, large, crash = (call("cuModuleGetFunction", loaded, n) for n in (b"k", b"large", b"crash"))
memory, event = int(call("cuMemAlloc", 100)), call("cuEventCreate", 0)

def launch(function=k, grid=(1, 1, 1), block=(1, 1, 1), shared=0, stream=0, size=10):
    size = wide(size)
    extra = (wide * 5)(1, aligned, 2, ctypes.addressof(size), 0)
    shape = *grid, *block, shared, stream
    return status("cuLaunchKernel", function, *shape, 0, ctypes.addressof(extra))

def allow(shared):
    key = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
    return status("cuFuncSetAttribute", k, key, shared)

def encode(at=0, type=6, start=0, sizes=(64, 4), stride=128, box=(64, 2), swizzle=3, fill=0):
    rank, narrow = len(sizes), ctypes.c_uint32 * 6
    arrays = (wide * 6)(*sizes), (wide * 6)(*[stride] * 6), narrow(*box), narrow(*[1] * 6)
    places = wide(aligned + at), type, rank, wide(memory + start)
    return cu.cuTensorMapEncodeTiled(*places, *arrays, 0, swizzle, 0, fill)

def elsewhere(function):
    return ThreadPoolExecutor().submit(function).result()

def captured(function, flags=1):
    call("cuStreamBeginCapture", stream := new_stream(flags), driver.CUstreamCaptureMode(0))
    return function(stream), status("cuStreamEndCapture", stream)

def fork(stream):
    call("cuEventRecord", own := call("cuEventCreate", 0), stream)
    call("cuStreamWaitEvent", side := new_stream(), own, 0)
    return launch(stream=side)

def node(after=lambda first: [first], size=10, block=1, each=0):
    size, given = wide(size), driver.CUDA_KERNEL_NODE_PARAMS()
    extra = (wide * 5)(1, aligned, 2, ctypes.addressof(size), 0)
    given.func, given.extra, given.kernelParams = crash, 0, 0
    given.gridDimX = given.gridDimY = given.gridDimZ = 1
    given.blockDimX = given.blockDimY = given.blockDimZ = 1
    first = call("cuGraphAddKernelNode", graph := call("cuGraphCreate", 0), [], 0, given)
    given.func, given.extra, given.blockDimX = k, ctypes.addressof(extra), block
    given.kernelParams = each
    return status("cuGraphAddKernelNode", graph, after(first), len(after(first)), given)

def executable():
    return call("cuGraphInstantiate", call("cuGraphCreate", 0), 0)

def free_again(stream):
    pooled = call("cuMemAllocAsync", 8, stream)
    return [status("cuMemFreeAsync", each, stream) for each in (pooled, pooled)]

def elapsed(flags, wait):
    start, end = (call("cuEventCreate", flags) for _ in "ab")
    call("cuEventRecord", start, 0), launch(grid=(9999, 1, 1)), call("cuEventRecord", end, 0)
    if wait:
        call("cuEventSynchronize", end)
    return status("cuEventElapsedTime", start, end)
"""
# The numbers of cuda.h's CUresult. Each refusal follows a call that differs little, and is taken.
OK, VALUE, IMAGE, CONTEXT, NO_BINARY, HANDLE, NOT_FOUND = 0, 1, 200, 201, 209, 400, 500
NOT_READY, ADDRESS, RESOURCES = 600, 700, 701
UNSUPPORTED, INVALIDATED, UNJOINED, ISOLATION, IMPLICIT = 900, 901, 904, 905, 906
CASES = {
    "module('sm_90'), module('sm_80'), module('sm_100')": (OK, NO_BINARY, NO_BINARY),
    "status('cuModuleLoadData', bytes(64))": IMAGE,
    "status('cuModuleGetFunction', loaded, b'absent')": NOT_FOUND,
    "launch(), elsewhere(launch), launch(stream=77)": (OK, CONTEXT, HANDLE),
    "[launch(grid=(1, n, 1)) for n in (65535, 65536, 0)]": [OK, VALUE, VALUE],
    "[launch(block=b) for b in ((2, 1, 64), (1, 1, 65), (129, 1, 1))]": [OK, VALUE, VALUE],
    "launch(size=8), launch(size=16), launch(large, size=8008)": (RESOURCES, RESOURCES, OK),
    # The kernel has 1 KiB of static shared memory.
    "launch(shared=47 * 1024), launch(shared=47 * 1024 + 1)": (OK, VALUE),
    "allow(226 * 1024), allow(226 * 1024 + 1)": (OK, VALUE),
    "allow(60000), launch(shared=60000), launch(shared=60001)": (OK, OK, VALUE),
    "[status('cuMemcpyHtoDAsync', memory + 50, aligned, n, 0) for n in (50, 51)]": [OK, VALUE],
    "[status('cuMemcpyDtoHAsync', aligned, memory - n, 8, 0) for n in (0, 1)]": [OK, VALUE],
    "[status('cuMemsetD8Async', memory, 0, n, 0) for n in (100, 101)]": [OK, VALUE],
    "status('cuMemAlloc', 0), status('cuMemFree', memory + 4)": (VALUE, VALUE),
    "encode(), elsewhere(encode), encode(at=16), encode(start=8)": (OK, CONTEXT, VALUE, VALUE),
    "[encode(sizes=(64, n)) for n in (2**31, 2**31 + 1, 0)]": [OK, VALUE, VALUE],
    "[encode(sizes=[64] * n, box=[64] * n) for n in (5, 6, 0)]": [OK, VALUE, VALUE],
    "[encode(stride=n) for n in (144, 136, 2**40)]": [OK, VALUE, VALUE],
    "[encode(box=b) for b in ((8, 256), (8, 257), (4, 1), (72, 1))]": [OK, VALUE, VALUE, VALUE],
    "encode(fill=1), encode(type=1, fill=1)": (OK, VALUE),
    "elapsed(0, True), elapsed(0, False), elapsed(2, True)": (OK, NOT_READY, HANDLE),
    "captured(lambda s: launch(stream=s))": (OK, OK),
    "captured(lambda s: status('cuStreamSynchronize', s))": (UNSUPPORTED, INVALIDATED),
    "captured(lambda s: status('cuCtxSynchronize'))": (UNSUPPORTED, INVALIDATED),
    "captured(lambda s: status('cuMemAlloc', 8))": (UNSUPPORTED, INVALIDATED),
    "captured(lambda s: status('cuMemFree', memory))": (UNSUPPORTED, INVALIDATED),
    "captured(lambda s: launch()), captured(lambda s: launch(), 0)": (
        (OK, OK),
        (IMPLICIT, INVALIDATED),
    ),
    "status('cuEventRecord', event, 0), "
    "captured(lambda s: status('cuStreamWaitEvent', s, event, 0))": (OK, (ISOLATION, INVALIDATED)),
    "[status('cuMemcpyDtoDAsync', memory + n, memory, 50, 0) for n in (50, 51)]": [OK, VALUE],
    "status('cuMemcpyDtoDAsync', memory, aligned, 8, 0)": VALUE,
    "free_again(0), captured(free_again)": ([OK, VALUE], ([OK, VALUE], OK)),
    "captured(lambda s: status('cuMemFreeAsync', memory, s))": (VALUE, OK),
    "node(), node(lambda n: [n, n]), node(each=aligned)": (OK, VALUE, VALUE),
    "node(block=128), node(block=129), node(size=8)": (OK, VALUE, RESOURCES),
    "[status(f, e, *s) for e in [executable()] for f, *s in "
    "(('cuGraphLaunch', 0), ('cuGraphExecDestroy',), ('cuGraphLaunch', 0))]": [OK, OK, VALUE],
    "captured(fork)": (OK, UNJOINED),
    # Last, since a fault spoils the context for good.
    "launch(crash, size=0), status('cuCtxSynchronize'), launch()": (OK, ADDRESS, ADDRESS),
}


@pytest.fixture(scope="module")
def answers():
    lines = mocked(PRELUDE + "".join(f"print('=', ({case}))\n" for case in CASES))
    return dict(zip(CASES, (line[2:] for line in lines if line.startswith("= ")), strict=True))


@pytest.mark.parametrize("case", CASES)
def test_the_mock_answers_as_the_driver_is_documented_to(case, answers):
    assert answers[case] == str(CASES[case])


def test_a_cubin_runs_on_later_gpus_of_its_generation_unless_it_is_for_one_alone():
    script = """
from xdsl_nv.runtime.compile.nvrtc import compile_cuda
with Gpu.open(0):
    for arch in "sm_120", "sm_120a", "sm_121a":
        print(bindings().cuModuleLoadData(compile_cuda("", arch).cubin)[0].name)
"""
    assert mocked(script, arch=121) == [
        "CUDA_SUCCESS",
        "CUDA_ERROR_NO_BINARY_FOR_GPU",
        "CUDA_SUCCESS",
    ]

"""What a launch takes, and what it refuses before it starts."""

import re

import ml_dtypes
import numpy as np
import pytest
import torch
from numpy.lib.stride_tricks import as_strided

from support import ROOT, VALUE_DTYPES, map_kernel, shared
from support.numbers import NUMPY
from xdsl_nv.runtime import ArgumentError, ir_type, load, numpy_dtype, torch_dtype
from xdsl_nv.runtime.launch.views import dlpack_view, view_of

ANY = "memref<?x?xf32, strided<[?, ?]>>"
SOURCE = f"""
nv.kernel @copy(%x: {ANY}, %y: {ANY} {{nv.restrict}}) launch_bounds(64) {{
  %row = nv.id BIDx
  %column = nv.id TIDx
  %v = nv.load %x[%row, %column] : {ANY}
  nv.store %v, %y[%row, %column] : {ANY}
}}
nv.kernel @shapes(%a: memref<?x4xf32>, %b: memref<2xi8, strided<[3]>>) {{}}
nv.kernel @scalars(%n: i8, %x: f32, %i: index, %v: vector<2xi1>) {{}}
nv.kernel @rest() {{
  %fixed = nv.alloc dynamic : {shared("16xi8")}
  %rest = nv.alloc dynamic : {shared("?xi8")}
}}
""" + (ROOT / "examples/quantize.mlir").read_text()


@pytest.fixture(scope="module")
def program(device):
    return load(SOURCE, device, index_bits=32)


def f32(*shape):
    return np.arange(np.prod(shape), dtype="f4").reshape(shape)


A, B, SQUARE = f32(2, 4), np.zeros(6, "i1")[::3], f32(4, 4)
X, Y = np.zeros(64, ml_dtypes.bfloat16), np.zeros(64, ml_dtypes.float8_e4m3fn)
HUGE = as_strided(X, (3_300_000_000,), (2,))


@pytest.mark.parametrize(
    ("kernel", "arguments", "message"),
    [
        ("shapes", [A], "@shapes takes 2 arguments (%a, %b), not 1"),
        ("shapes", [A.tolist(), B], "%a needs a NumPy array or one with __dlpack__, not list"),
        ("shapes", [A.astype("f8"), B], "%a holds float64, but must hold float32"),
        ("shapes", [A.astype(">f4"), B], "%a holds >f4, but must hold float32"),
        ("shapes", [A[0], B], "%a has rank 1, but memref<?x4xf32> has rank 2"),
        ("shapes", [f32(2, 5), B], "%a has the shape (2, 5), which does not fit memref<?x4xf32>"),
        ("shapes", [SQUARE.T, B], "%a has the strides (1, 4) in elements, but must be row-major"),
        ("shapes", [A, B.copy()], "%b has the strides (1,) in elements, but is passed as memref"),
        (
            "copy",
            [as_strided(A, (2, 2), (6, 4)), A],
            "%x has the strides (6, 4) in bytes, not whole",
        ),
        ("copy", [A, np.broadcast_to(f32(4), (2, 4))], "%y is read-only, but the kernel may write"),
        ("copy", [SQUARE[:2], SQUARE[1:]], "%y is marked nv.restrict, but overlaps %x"),
        ("quantize", [X[1:], Y, 1.0], "%x starts 2 bytes past a multiple of 16"),
        ("quantize", [HUGE, Y, 1.0], "%x reaches 3300000000 elements, too many for index_bits=32"),
        ("scalars", [128, 0, 0, [0, 1]], "%n is refused: 128 is out of range for i8"),
        ("scalars", [1.0, 0, 0, [0, 1]], "%n is refused: i8 needs an integer, not 1.0"),
        ("scalars", [0, 1e39, 0, [0, 1]], "%x is refused: 1e+39 is out of range for f32"),
        ("scalars", [0, A, 0, [0, 1]], "%x needs a number for f32, not ndarray"),
        ("scalars", [0, 0, 2**31, [0, 1]], "%i is refused: 2147483648 is out of range for i32"),
        ("scalars", [0, 0, 0, True], "%v needs a sequence of 2 values"),
    ],
)
def test_a_bad_argument_is_named(program, kernel, arguments, message):
    with pytest.raises(ArgumentError, match=re.escape(message)):
        program[kernel](*arguments, grid=1, block=1)


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ({"block": 1}, "needs grid="),
        ({"grid": 1}, "needs block="),
        ({"grid": 1.0, "block": 1}, "grid takes whole numbers, not 1.0"),
        ({"grid": -1, "block": 1}, "grid.x must be from 0 to 2147483647, not -1"),
        ({"grid": (1, 65536), "block": 1}, "grid.y must be from 0 to 65535"),
        ({"grid": (1, 1, 1, 1), "block": 1}, "grid has up to three dimensions"),
        ({"grid": 1, "block": 0}, "block.x must be from 1 to 1024, not 0"),
        ({"grid": 1, "block": (32, 4)}, "block has 128 threads, past launch_bounds(64)"),
        ({"grid": 2**30, "block": 2}, "too many for index_bits=32"),
    ],
)
def test_a_bad_launch_shape_is_refused(program, shape, message):
    with pytest.raises(ArgumentError, match=re.escape(message)):
        program["copy"](A, A.copy(), **shape)


@pytest.mark.parametrize(
    ("size", "message"), [(None, "needs shared="), (8, "from 16 to"), (300_000, "not 300000")]
)
def test_dynamic_shared_memory_must_fit(program, size, message):
    with pytest.raises(ArgumentError, match=message):
        program["rest"](shared=size)


def test_views_of_any_strides_are_used_in_place(program):
    memory = f32(6, 8)
    expected = memory.copy()
    expected[:, 1::2] = expected[::-1, ::2]
    program["copy"](memory[::-1, ::2], memory[:, 1::2], grid=np.int64(6), block=[4])
    np.testing.assert_array_equal(memory, expected)


def test_an_empty_grid_runs_nothing(program):
    program["copy"](A, y := np.zeros_like(A), grid=(1, 0), block=4)
    program["quantize"](X[:0], Y[1:1], 1.0, grid=1, block=32)
    assert not y.any()


def test_aggregates_and_pointers_as_arguments(device):
    item, blob = "!nv.struct<a: i8, b: !nv.array<2 x f64>>", '!nv.opaque<"float2", 8>'
    text = f"""nv.kernel @k(%flag: i1, %item: {item}, %items: memref<{item}>, %blob: {blob},
        %blobs: memref<{blob}>, %to: !nv.struct<value: f16, place: !nv.ptr<f16>>) {{
      nv.store %item, %items[] : memref<{item}>
      nv.store %blob, %blobs[] : memref<{blob}>
      %value = nv.extract %to[value] : !nv.struct<value: f16, place: !nv.ptr<f16>>
      %place = nv.extract %to[place] : !nv.struct<value: f16, place: !nv.ptr<f16>>
      nv.assign %value, %place : !nv.ptr<f16>
    }}"""
    items = np.zeros((), np.dtype([("a", "i1"), ("b", "f8", (2,))], align=True))
    blobs, halves = np.zeros((), "V8"), np.zeros(2, "f2")
    to = {"place": halves[1:], "value": 1 + 2**-11 + 2**-40}
    load(text, device)["k"](np.True_, (-3, [1, 2.5]), items, b"12345678", blobs, to)
    assert (items["a"], items["b"].tolist(), blobs.tobytes()) == (-3, [1, 2.5], b"12345678")
    assert halves.tolist() == [0, 1.0009765625]


# fmt: off
TORCH = {
    "i1": torch.bool, "i8": torch.int8, "i16": torch.int16, "i32": torch.int32, "i64": torch.int64,
    "ui8": torch.uint8, "ui16": torch.uint16, "ui32": torch.uint32, "ui64": torch.uint64,
    "f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32, "f64": torch.float64,
    "f8E4M3FN": torch.float8_e4m3fn, "f8E5M2": torch.float8_e5m2,
    "complex<f32>": torch.complex64, "complex<f64>": torch.complex128,
    "f8E4M3FNUZ": torch.float8_e4m3fnuz, "f8E5M2FNUZ": torch.float8_e5m2fnuz,
    "f8E8M0FNU": torch.float8_e8m0fnu,
}
SUB_BYTE = {"f4E2M1FN": torch.float4_e2m1fn_x2, "i4": torch.int4, "ui4": torch.uint4}
# fmt: on


@pytest.mark.parametrize("dtype", VALUE_DTYPES, ids=str)
def test_dtypes_map_both_ways(dtype):
    if dtype.name == "index":
        for function in (numpy_dtype, torch_dtype):
            with pytest.raises(ValueError, match="until its width is fixed"):
                function(dtype.type)
        assert (numpy_dtype(dtype.type, 32), torch_dtype(dtype.type, 64)) == (np.int32, torch.int64)
    elif "f6E" in dtype.name:
        assert ir_type(NUMPY[dtype.name]) == dtype.type
        assert numpy_dtype(dtype.type) == NUMPY[dtype.name]
        with pytest.raises(ValueError, match="hold its bytes as uint8"):
            torch_dtype(dtype.type)
    else:
        theirs = NUMPY[dtype.name], (TORCH | SUB_BYTE)[dtype.name]
        assert (numpy_dtype(dtype.type), torch_dtype(dtype.type)) == theirs
        assert [ir_type(known) for known in (*theirs, theirs[0].type)] == [dtype.type] * 3


def test_a_dtype_without_a_type_is_refused():
    with pytest.raises(ValueError, match="complex32 has no type in the IR; use bool, int8"):
        ir_type(torch.complex32)


def on_device(tensor, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs PyTorch built for CUDA")
    return tensor.to("cuda" if device == "cuda" else "cpu")


def test_pytorch_tensors_of_every_dtype(device):
    kernels = (
        map_kernel(f"k{n}", [type], "f64", f"nv.cast %x0 : {type} to f64")
        for n, type in enumerate(TORCH)
    )
    program = load("".join(kernels), device)
    for n, dtype in enumerate(TORCH.values()):
        x = on_device(torch.tensor([8, 2, 1, 4]).to(dtype), device)[1:]
        y = on_device(torch.zeros(3, dtype=torch.float64), device)
        program[f"k{n}"](x, y, grid=3)
        assert y.tolist() == ([1, 1, 1] if dtype is torch.bool else [2, 1, 4])


def test_pytorch_views_and_parameters(program):
    x = on_device(torch.arange(12.0).reshape(3, 4), program.device).requires_grad_().T
    y = on_device(torch.zeros(4, 6), program.device)
    program["copy"](x, y[:, ::2], grid=4, block=3)
    assert torch.equal(y[:, ::2], x)
    with pytest.raises(ArgumentError, match="%x is a lazy view"):
        program["copy"](x.to(torch.complex64).conj().imag, y, grid=4, block=3)


def test_a_tensor_without_memory_is_refused():
    freed, copy = torch.ones(4, 4), load(SOURCE, "cpu")["copy"]
    view = freed[1:]
    freed.untyped_storage().resize_(0)
    for tensor in (freed, view, torch.ones(4, 4, device="meta")):
        with pytest.raises(ArgumentError, match="%x has no memory"):
            copy(tensor, torch.ones(4, 4), grid=1, block=1)


def test_the_direct_reading_of_a_tensor_agrees_with_dlpack():
    for dtype in TORCH.values():
        tensor = torch.zeros(5, 7, dtype=dtype)[1:, 2::2].T
        assert view_of(tensor, None)[:-1] == dlpack_view(tensor, None)[:-1]


class Exporter:
    """An array of an unknown library, which speaks either DLPack 1 or only what came before."""

    def __init__(self, array, is_old=False, device=(1, 0)):
        self.__dlpack_device__ = lambda: device
        self.__dlpack__ = (lambda stream: array.__dlpack__()) if is_old else array.__dlpack__


def test_other_libraries_come_through_dlpack():
    copy, y = load(SOURCE, "cpu")["copy"], np.zeros((4, 2), "f4")
    copy(Exporter(A.T, is_old=True), Exporter(y), grid=4, block=2)
    np.testing.assert_array_equal(y, A.T)
    y.flags.writeable = False
    with pytest.raises(ArgumentError, match="%y is read-only"):
        copy(A.T, Exporter(y), grid=4, block=2)
    with pytest.raises(ArgumentError, match="%x is on cuda:1, but the program is on the CPU"):
        copy(Exporter(A, device=(2, 1)), y, grid=4, block=2)

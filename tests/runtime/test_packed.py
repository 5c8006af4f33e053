"""Sub-byte memory, and the arrays that are passed as it."""

import re

import numpy as np
import pytest
import torch

from examples import block_formats
from support import identifier, kernel, launch, shared
from support.numbers import NUMPY, bits, every_code, width
from xdsl_nv.runtime import ArgumentError, KernelFault, load, pack, unpack

TYPES = ["f4E2M1FN", "f6E2M3FN", "f6E3M2FN", "i4", "ui4"]


def some(type, count):
    return np.random.default_rng(0).choice(every_code(NUMPY[type]), count)


def dense(array):
    """By Python's integers."""
    size = width(array.dtype)
    whole = sum(int(code) << (size * n) for n, code in enumerate(bits(array).ravel()))
    return whole.to_bytes(-(-array.size * size // 8), "little")


@pytest.mark.parametrize("type", TYPES)
@pytest.mark.parametrize("shape", [(0,), (1,), (7,), (3, 5), ()])
def test_pack_is_dense_and_unpack_keeps_the_shape(type, shape):
    array = some(type, shape)
    packed = pack(array)
    assert packed.data.tobytes() == dense(np.asarray(array))
    assert (unpack(packed).shape, unpack(packed).tobytes()) == (shape, array.tobytes())


@pytest.mark.parametrize("type", TYPES)
def test_threads_store_neighbours_without_harm(type, device):
    memory, tile = f"memref<?x{type}>", shared(f"37x{type}")
    text = kernel(
        f"%x: {memory}, %y: {memory}",
        f"""
        %tile = nv.alloc : {tile}
        %last = nv.constant 36 : index
        %in = nv.load %x[%t] : {memory}
        nv.store %in, %tile[%t] : {tile}
        nv.barrier
        %mirror = nv.sub %last, %t : index
        %out = nv.load %tile[%mirror] : {tile}
        %at = nv.add %t, %c1 : index
        nv.store %out, %y[%at] : {memory}""",
    )
    x, y = some(type, 37), some(type, 41)
    expected = np.concatenate([y[:1], x[::-1], y[38:]])
    launch(load(text, device)["k"], x, y, block=37)
    assert y.tobytes() == expected.tobytes()


@pytest.mark.parametrize("type", TYPES)
def test_vectors_of_any_length_splat_extract_insert_and_bitcast(type, device):
    lengths, memory, text = [1, 3, 5, 16, 32], f"memref<?x{type}>", ""
    for lanes in lengths:
        vector = f"vector<{lanes}x{type}>"
        text += f"""nv.kernel @{identifier("k", lanes)}(%x: {memory}, %y: {memory}) {{
          %c0 = nv.constant 0 : index
          %c1 = nv.constant 1 : index
          %n = nv.dim %x, 0 : {memory}
          %first = nv.load %x[%c0] : {memory}
          %splat = nv.splat %first : {vector}
          %filled = nv.for %i = %c1 to %n step %c1 iter_args(%v = %splat) -> ({vector}) {{
            %item = nv.load %x[%i] : {memory}
            %w = nv.insert %item, %v[%i] : {vector}
            nv.yield %w : {vector}
          }}
          nv.for %i = %c0 to %n step %c1 {{
            %item = nv.extract %filled[%i] : {vector}
            nv.store %item, %y[%i] : {memory}
          }}
        }}"""
    words = f"vector<{width(NUMPY[type])}xui32>"
    text += f"""nv.kernel @words(%x: {memory}, %y: memref<{words}>) {{
      %c0 = nv.constant 0 : index
      %v = nv.load %x[%c0] : {memory}, vector<32x{type}>
      %w = nv.bitcast %v : vector<32x{type}> to {words}
      nv.store %w, %y[] : memref<{words}>
    }}"""
    program = load(text, device)
    for lanes in lengths:
        x, y = some(type, lanes), np.zeros(lanes, NUMPY[type])
        launch(program[identifier("k", lanes)], x, y)
        assert y.tobytes() == x.tobytes()
    launch(program["words"], x, found := np.zeros(width(x.dtype), "u4"))
    assert found.tobytes() == dense(x)


WIDEN = """nv.kernel @k(%x: memref<?x?xf4E2M1FN>, %y: memref<?x?xf32>) {
  %row = nv.id BIDx
  %column = nv.id TIDx
  %v = nv.load %x[%row, %column] : memref<?x?xf4E2M1FN>
  %w = nv.cast %v : f4E2M1FN to f32
  nv.store %w, %y[%row, %column] : memref<?x?xf32>
}"""


def test_bytes_and_pytorchs_pairs_hold_two_elements_each(device):
    widen, values = load(WIDEN, device)["k"], some("f4E2M1FN", (3, 8))
    data = np.frombuffer(dense(values), "u1").reshape(3, 4).copy()
    for x in (data, torch.from_numpy(data), torch.from_numpy(data).view(torch.float4_e2m1fn_x2)):
        widen(x, y := np.zeros((3, 8), "f4"), grid=3, block=8)
        assert y.tobytes() == values.astype("f4").tobytes()
    assert unpack(data, values.dtype).tobytes() == values.tobytes()
    for x, message in [
        (values, "%x is an unpacked array of float4_e2m1fn, with a byte for each element; pass"),
        (pack(some("i4", (3, 8))), "%x holds int4, but must hold float4_e2m1fn"),
        (data.view("i1"), "%x holds int8, but must hold packed float4_e2m1fn"),
        (data[:, ::2], "%x needs contiguous bytes"),
    ]:
        with pytest.raises(ArgumentError, match=re.escape(message)):
            widen(x, y, grid=3, block=8)


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("%v = nv.load %x[%c1] : MEMREF, vector<2xi4> nv.store %v, %x[%c0] : MEMREF, vector<2xi4>",
         "misaligned access"),
        ("%v = nv.constant 1 : i4 nv.store %v, %x[%c1] : MEMREF", "race"),
        ("%v = nv.constant 1 : i4 %n = nv.dim %x, 0 : MEMREF nv.store %v, %x[%n] : MEMREF",
         "out of bounds"),
    ],
)  # fmt: skip
def test_faults_are_found_to_the_element(body, kind):
    text = kernel("%x: MEMREF", f" {body}").replace("MEMREF", "memref<?xi4>")
    with pytest.raises(KernelFault) as caught:
        launch(load(text, "cpu")["k"], some("i4", 5), block=2)
    assert caught.value.kind == kind


def test_the_block_formats_match_numpy(device):
    program = load(block_formats.build(), device, fmad=False)
    for format in (*block_formats.FLOAT_FORMATS, block_formats.INT4):
        block_formats.check(program, format)

import ml_dtypes
import numpy as np
import pytest
import torch
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, ModuleOp, f16, f32, i32
from xdsl.transforms.canonicalize import CanonicalizePass

from support import ROOT, cuda, lowered
from support.specialized import SCALE
from xdsl_nv.dialect import GenericType
from xdsl_nv.dialect.abi.specialization import lowered_families
from xdsl_nv.dialect.builder import KernelBuilder
from xdsl_nv.runtime import ArgumentError, CompileError, compile_cubin, load
from xdsl_nv.runtime.compile.source import read
from xdsl_nv.syntax.parser import make_context

NEAREST, POWERS = (ROOT / f"examples/{name}.mlir" for name in ("nearest", "row_power_sums"))


def test_nearest_neighbours_match_numpy_and_compile_only_what_is_called(device):
    nearest, rng = load(NEAREST, device)["nearest"], np.random.default_rng(0)
    pairs = [(1, 1), (1, 32), (8, 1), (8, 32), *rng.integers([2, 2], [8, 32], (3, 2))]
    for count, (d, k) in enumerate(pairs, 1):
        # Whole numbers make the distances exact, and give ties, which go to the earlier point.
        queries, points = (rng.integers(0, 9, (n, d)).astype("f4") for n in (131, 45))
        distances, found = np.zeros((131, k), "f4"), np.zeros((131, k), "i4")
        nearest(queries, points, distances, found, d, k)
        squares = ((queries[:, None] - points) ** 2).sum(2)
        assert found.tolist() == squares.argsort(1, kind="stable")[:, :k].tolist()
        assert distances.tolist() == np.sort(squares, 1)[:, :k].tolist()
        assert len(nearest.compiled) == count


def test_the_largest_variant_keeps_its_arrays_in_registers():
    (used,) = compile_cubin(NEAREST, specialize={"d": 8, "k": 32}).resources.values()
    assert used.stack_bytes == 0
    assert used.registers > 8 + 2 * 32


def test_a_value_out_of_range_is_an_error(device):
    program, x = load(POWERS, device), np.arange(6, dtype="f4").reshape(2, 3)
    sums = np.zeros(2, "f4")
    for bad in (0, 5, 2.5, [1]):
        with pytest.raises(ArgumentError, match="@row_power_sums: %power must be from 1 to 4, not"):
            program["row_power_sums"](x, sums, bad)
    assert program.source == ""
    program["row_power_sums"](x, sums, np.int64(3))
    assert sums.tolist() == (x**3).sum(1).tolist()


def test_compiling_all_ahead_shows_progress(capsys):
    program = load(POWERS, "cpu")
    program.compile_all()
    assert capsys.readouterr().err.splitlines()[-1] == "compiled 4 of 4 variants"
    assert len(program["row_power_sums"].compiled) == 4


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32])
def test_a_generic_kernel_goes_by_its_buffers_dtype_and_may_fall_back(dtype, device):
    scale = load(SCALE, device)["scale"]
    for n in (8, 3, 4):
        x = np.linspace(0, 1, 37).astype(dtype)
        expected = x * dtype(2) * dtype(0.1) + dtype(n)
        scale(x, 0.1, n)
        np.testing.assert_allclose(x.astype(float), expected.astype(float), 1e-6)
    assert len(scale.compiled) == 2


def test_a_dtype_that_is_not_listed_is_an_error():
    with pytest.raises(ArgumentError, match="%x must hold f16, bf16 or f32, not f64"):
        load(SCALE, "cpu")["scale"](torch.zeros(3, dtype=torch.float64), 1.0, 8)


def test_the_builder_specialises_too(device):
    type = GenericType("T", [f16, f32])
    row = MemRefType(type, [DYNAMIC_INDEX])
    with KernelBuilder("reverse", specialize={"n": range(1, 9)}, x=row, n=i32) as k:
        x, n = k.args
        copy = k.registers(type, n)
        with k.loop(0, n) as i:
            copy[i] = x[i] + 1
        with k.loop(0, n) as i:
            x[i] = copy[n - 1 - i]
    load(ModuleOp([k.op]), device)["reverse"](x := np.arange(5, dtype="f4") + 0.0001, 4)
    assert (
        x.tolist() == (np.array([3, 2, 1, 0, 4], "f4") + 0.0001 + np.int8([1, 1, 1, 1, 0])).tolist()
    )


def test_generic_code_is_not_folded_as_its_first_dtype(device):
    module = read("""!T = !nv.generic<T: f32, f16>
    nv.kernel @k(%y: memref<!T>, %z: memref<f32>) {
      %tenth = nv.constant 0.1 : f32
      %narrow = nv.cast %tenth : f32 to !T
      %wide = nv.cast %narrow : !T to f32
      nv.store %wide, %z[] : memref<f32>
    }""").module
    CanonicalizePass().apply(make_context(), module)
    load(read(str(module)).module, device)["k"](np.zeros((), "f2"), z := np.zeros((), "f4"))
    assert z == np.float16(0.1)


def test_stored_source_keeps_its_variants():
    stored = read(str(lowered(SCALE))).module.body.block.first_op
    ((family, variants),) = lowered_families(list(stored.abi.values())).values()
    assert variants[family.key_for([f32, -1])].name == "scale_f32_nm1"
    assert variants[family.key_for([f16, 77])].name == "scale_f16_any"
    assert len(variants) == 9


def test_a_fallback_cannot_size_its_buffers():
    text = NEAREST.read_text().replace("32>})", "2>}) attributes {nv.fallback}")
    with pytest.raises(CompileError, match=r"nv\.alloc: needs constant sizes"):
        cuda(text)


def test_a_variant_by_name_takes_any_integer_and_refuses_other_values(device):
    variant = load(SCALE, device)["scale"].variant(T="f32", n=np.int64(8))
    with pytest.raises(ArgumentError, match="this variant is for %n = 8, not 3"):
        variant(np.zeros(3, "f4"), 1.0, 3)


def test_numbered_names_and_a_generic_struct():
    text = """!T = !nv.generic<T: f16, f32>
    nv.kernel @k(%y: memref<!T>, %p: !nv.struct<"P", v: !T>,
        %tile_0: i32 {nv.specialize = #nv.range<1, 2>},
        %tile_1: i32 {nv.specialize = #nv.values<0>}) {
      %v = nv.extract %p[v] : !nv.struct<"P", v: !T>
      nv.store %v, %y[] : memref<!T>
    }"""
    assert len(compile_cubin(text).resources) == 4
    one = compile_cubin(text, specialize={"T": "f16", "tile_0": 2, "tile_1": 0})
    assert list(one.resources) == ["k_f16_tile_02_tile_10"]


def test_the_builder_refuses_what_would_differ_between_dtypes():
    with KernelBuilder("k", x=MemRefType(GenericType("T", [i32, f16]), [1])) as k:
        with pytest.raises(ValueError, match="out of range for f16"):
            k.args[0][0] + 100_000
        with pytest.raises(TypeError, match="differs between the options"):
            k.args[0][0] / 3


def test_an_error_names_its_variant():
    with pytest.raises(CompileError, match=r"at least 1, not 0 \(in the variant @nearest_d0_k1\)"):
        cuda(NEAREST.read_text().replace("range<1, 8>", "range<0, 1>"))

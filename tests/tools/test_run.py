from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from support import ROOT, map_kernel
from support.devices import kind_of
from support.specialized import SCALE
from xdsl_nv.tools.cli import main

QUANTIZE, TRANSPOSE = (str(ROOT / f"examples/{name}.mlir") for name in ("quantize", "transpose"))
SQUARE = np.arange(1024, dtype="f4").reshape(32, 32)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, device):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", SQUARE)

    def command(source, arguments):
        if not source.endswith(".mlir"):
            Path("k.mlir").write_text(source)
            source = "k.mlir"
        status = main(["run", source, "--device", device, *arguments.split()])
        return status, capsys.readouterr().err

    return command


def test_narrow_floats_go_in_and_out(run, device):
    np.save("x.npy", np.array([1, -3, 2000], ml_dtypes.bfloat16))
    status, message = run(QUANTIZE, "x.npy --grid 1 zeros:3 -5e-1 --block 32")
    assert (status, message) == (0, f"ran @quantize on {kind_of(device)}; saved results/y.npy\n")
    assert np.load("results/y.npy").view(ml_dtypes.float8_e4m3fn).tolist() == [-0.5, 1.5, -448]


def test_e5m2_as_numpy_saves_it(run):
    np.save("x.npy", np.array([1.5, -2], ml_dtypes.float8_e5m2))
    text = map_kernel("k", ["f8E5M2"], "f8E5M2", "nv.cast %x0 : f8E5M2 to f8E5M2")
    assert run(text, "x.npy zeros:2 --grid 2")[0] == 0
    assert np.load("results/out.npy").view(ml_dtypes.float8_e5m2).tolist() == [1.5, -2]
    assert "x.npy holds float8_e5m2, not" in run(text.replace("E5M2", "E4M3FN"), "x.npy zeros:2")[1]


def test_sub_byte_files_are_unpacked_and_keep_an_odd_length(run):
    np.save("x.npy", np.array([1.5, -6, 0.5], ml_dtypes.float4_e2m1fn))
    text = map_kernel("k", ["f4E2M1FN"], "f4E2M1FN", "nv.cast %x0 : f4E2M1FN to f4E2M1FN")
    assert "needs --grid" in run(text, "x.npy zeros:3")[1]
    assert run(text, "x.npy zeros:3 --grid 3")[0] == 0
    assert np.load("results/out.npy").view(ml_dtypes.float4_e2m1fn).tolist() == [1.5, -6, 0.5]


@pytest.mark.parametrize("saved", [SQUARE, np.asfortranarray(SQUARE), SQUARE.astype(">f4")])
def test_any_order_in_the_file_gives_the_same_result(run, saved):
    np.save("x.npy", saved)
    assert run(TRANSPOSE, "y=zeros x=x.npy --block 32x32 -o deep/out")[0] == 0
    np.testing.assert_array_equal(np.load("deep/out/y.npy"), SQUARE.T)


def test_strided_buffers_and_scalars(run):
    type = "memref<?x?xf32, strided<[?, -3]>>"
    text = f"""nv.kernel @other() {{}}
    nv.kernel @k(%x: {type}, %at: vector<2xindex>, %does: i1, %v: f16) {{
      %i = nv.extract %at[0] : vector<2xindex>
      %j = nv.extract %at[1] : vector<2xindex>
      %wide = nv.cast %v : f16 to f32
      nv.if %does {{ nv.store %wide, %x[%i, %j] : {type} }}
    }}"""
    assert run(text, "--kernel k x.npy [2,0x1F] true 1.00048828125000000000000001")[0] == 0
    expected = SQUARE.copy()
    expected[2, 31] = 1.0009765625
    np.testing.assert_array_equal(np.load("results/x.npy"), expected)
    assert "--kernel must be other or k" in run(text, "")[1]
    assert "is the input" in run(text, "--kernel k x.npy [0,0] true 9 -o .")[1]
    np.testing.assert_array_equal(np.load("x.npy"), SQUARE)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("x.npy", "@quantize takes (%x: memref<?xbf16>, %y: memref<?xf8E4M3FN>, %scale: f32), but"),
        ("x.npy zeros:4 1", "%x holds float32, but must hold bfloat16"),
        ("zeros zeros:4 1", "%x: needs its sizes, as in zeros:8"),
        ("none.npy zeros:4 1", "none.npy: error: No such file"),
        ("cut.npy zeros:4 1", "%x: cannot read cut.npy"),
        ("open.npy zeros:4 1", "%x: cannot read open.npy"),
        ("objects.npy zeros:4 1", "%x: cannot read objects.npy"),
        ("both.npz zeros:4 1", "%x: both.npz is not a .npy file"),
        ("zeros:4 zeros:4 half", "%scale: 'half' is not a number"),
        ("zeros:4 zeros:4 size=1", "size is not one of x, y, scale"),
        ("zeros:4 scale=1 scale=1", "scale is given twice"),
    ],
)
def test_bad_values_are_explained(run, arguments, message):
    Path("cut.npy").write_bytes(Path("x.npy").read_bytes()[:200])
    Path("open.npy").write_bytes(Path("x.npy").read_bytes().replace(b"}", b"(", 1))
    np.save("objects.npy", np.array([{}]))
    np.savez("both.npz", SQUARE)
    status, error = run(QUANTIZE, f"{arguments} --grid 1 --block 1")
    assert (status, Path("results").exists()) == (1, False)
    assert message in error


def test_a_fault_is_printed_as_a_compiler_would(run):
    status, error = run(TRANSPOSE, "x.npy zeros --block 32x16 --device cpu")
    assert (status, Path("results").exists()) == (1, False)
    assert error.startswith(f"{TRANSPOSE}:19:3: error: deadlock in @transpose")


def test_a_generic_kernel_is_told_its_dtype(run):
    assert run(SCALE, "zeros:3 0.5 8 --type T=f32")[0] == 0
    assert np.load("results/x.npy").tobytes() == np.full(3, 8, "f4").tobytes()

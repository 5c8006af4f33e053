"""Programs as MLIR's and xDSL's own tests write them, and the command that runs them."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest

from support.mlir import generic, mlir_opt, printed_by_mlir
from xdsl_nv.runtime import CompileError, FaultKind, KernelFault, load
from xdsl_nv.runtime.compile.source import read
from xdsl_nv.tools.cli import main

FAULTS = Path(__file__).parent / "faults"
X = np.arange(4, dtype="f4")
ADD = """func.func @main(%x: tensor<4xf32>, %y: tensor<4xf32>, %n: i32) -> (tensor<4xf32>, i32) {
  %sum = arith.addf %x, %y : tensor<4xf32>
  return %sum, %n : tensor<4xf32>, i32
}
"""
FOREIGN = """func.func @foreign(%x: tensor<4xf32>) -> f32 {
  %y = "test.op"() : () -> f32
  return %y : f32
}
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X)

    def command(text, arguments=""):
        Path("k.mlir").write_bytes(text if isinstance(text, bytes) else text.encode())
        status = main(["run", "k.mlir", "--device", "cpu", *arguments.split()])
        return status, *capsys.readouterr()

    return command


SCRIPTED = """module attributes {transform.with_named_sequence} {
  transform.named_sequence private @elsewhere(!transform.any_op {transform.readonly})
    -> !transform.any_op
  func.func @before() { return }
  transform.named_sequence @__transform_main(
      %root: !transform.any_op {transform.readonly})
      attributes {note = "}"}
  {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root // {
      : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
  func.func @between() { return }
  module { transform.sequence failures(propagate) { ^bb0(%root: !transform.any_op): } }
  func.func @after() { return }
}"""


@pytest.mark.parametrize("printing", [str, generic])
def test_a_transform_script_is_skipped_and_nothing_else(printing):
    ops = list(read(printing(SCRIPTED)).module.walk())
    assert [op.sym_name.data for op in ops if op.name == "func.func"] == [
        *("before", "between", "after")
    ]
    assert {op.name for op in ops} == {"builtin.module", "func.func", "func.return"}


def test_a_serial_entry_point_of_any_name_runs_and_prints_as_under_mlir_runner(run):
    text = """func.func @third() -> f32 {
      %third = arith.constant 0.333333343 : f32
      return %third : f32
    }
    func.func @main() {
      %third = call @third() : () -> f32
      vector.print %third : f32
      return
    }"""
    assert run(text.replace("@main", "@entry"))[:2] == (0, printed_by_mlir(text))
    assert run(text.partition("func.func @main")[0], "--kernel @third")[:2] == (0, "3.333333e-01\n")


def test_recursion_copies_and_scans_print_as_under_mlir_runner(capsys, simulated):
    scans = "".join(
        f"""%s{n}:2 = vector.scan <{kind}>, %square, %row
          {{inclusive = {flag}, reduction_dim = {n % 2}}} : vector<3x3xi32>, vector<3xi32>
        vector.print %s{n}#0 : vector<3x3xi32>
        vector.print %s{n}#1 : vector<3xi32>\n"""
        for n, (flag, kind) in enumerate(product(("true", "false"), ("add", "mul")))
    )
    text = (Path(__file__).parent / "running_main.mlir").read_text().replace("// scans", scans)
    load(text, simulated)["main"]()
    passes = "--transform-interpreter", "--expand-realloc", "--convert-bufferization-to-memref"
    for_mlir = mlir_opt(text, *passes).partition("  module @script")[0] + "}"
    assert capsys.readouterr().out == printed_by_mlir(for_mlir)


TOTALS = """func.func @main(%x: memref<2x6xi32>, %sums: memref<2xi32>) {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c6 = arith.constant 6 : index
  gpu.launch blocks(%b, %by, %bz) in (%nx = %c2, %ny = %c1, %nz = %c1)
             threads(%t, %ty, %tz) in (%mx = %c6, %my = %c1, %mz = %c1) {
    %own = memref.load %x[%b, %t] : memref<2x6xi32>
    %sum = gpu.all_reduce add %own {} : (i32) -> i32
    %stored = arith.addi %sum, %sum : i32
    memref.store %stored, %sums[%b] : memref<2xi32>
    gpu.terminator
  }
  return
}"""


def test_every_thread_may_store_a_blocks_total_but_not_a_value_of_its_own(simulated):
    x, sums = np.arange(12, dtype="i4").reshape(2, 6), np.zeros(2, "i4")
    load(TOTALS, simulated)["main"](x, sums)
    assert sums.tolist() == [30, 102]
    with pytest.raises(KernelFault) as fault:
        load(TOTALS.replace("%sum, %sum", "%sum, %own"), simulated)["main"](x, sums)
    assert fault.value.kind is FaultKind.RACE


PACKING = """!plain = tensor<?x3x4xi32>
!packed = tensor<2x?x3x2x?xi32>
func.func @main(%x: !plain, %like: !packed, %tile: index, %pad: i32) -> (!packed, !plain) {
  %packed = linalg.pack %x padding_value(%pad : i32) outer_dims_perm = [2, 0, 1]
    inner_dims_pos = [2, 0] inner_tiles = [2, %tile] into %like : !plain -> !packed
  %plain = linalg.unpack %like outer_dims_perm = [2, 0, 1]
    inner_dims_pos = [2, 0] inner_tiles = [2, %tile] into %x : !packed -> !plain
  return %packed, %plain : !packed, !plain
}"""


def test_pack_and_unpack(device):
    x = np.arange(60, dtype="i4").reshape(5, 3, 4)
    padded = np.pad(x, [(0, 1), (0, 0), (0, 0)], constant_values=-7)
    expected = padded.reshape(2, 3, 3, 2, 2).transpose(3, 0, 2, 4, 1).copy()
    packed, plain = load(PACKING, device)["main"](x, 2 * expected, 3, -7)
    assert (packed.tolist(), plain.tolist()) == (expected.tolist(), (2 * x).tolist())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[2, 0, 1]", "[2, 0, 0]", "needs a permutation"),
        ("[2, 0] ", "[2, 3] ", "needs distinct dimensions"),
        ("[2, %tile]", "[0, %tile]", "needs positive inner_tiles"),
        ("x2x?xi32", "x2xi32", "needs a packed tensor of 5 dimensions"),
    ],
)
def test_a_tiling_that_makes_no_sense_is_refused(old, new, message):
    with pytest.raises(CompileError, match=f":4:3: error: linalg.pack: {message}"):
        load(PACKING.replace(old, new), "cpu")


def test_what_xdsls_stencil_lowering_leaves(device):
    """A cast that changes nothing, and a buffer whose indices start at 2."""
    text = """!shifted = memref<4xf32, strided<[1], offset: -2>>
    func.func @main(%x: memref<4xf32>) -> memref<4xf32> {
      %same = builtin.unrealized_conversion_cast %x : memref<4xf32> to memref<4xf32>
      %y = gpu.alloc() : memref<4xf32>
      gpu.memcpy %y, %same : memref<4xf32>, memref<4xf32>
      %shifted = memref.alloc() : !shifted
      affine.parallel (%i) = (2) to (6) {
        %value = affine.load %y[%i - 2] : memref<4xf32>
        affine.store %value, %shifted[%i] : !shifted
      }
      affine.parallel (%i) = (0) to (4) {
        %value = affine.load %shifted[5 - %i] : !shifted
        affine.store %value, %y[%i] : memref<4xf32>
      }
      return %y : memref<4xf32>
    }"""
    assert load(text, device)["main"](X).tolist() == [3, 2, 1, 0]


def test_named_ops_have_mlirs_meaning_beside_a_function_that_returns_a_memref():
    returning = "func.func @same(%x: memref<4xf32>) -> memref<4xf32> { return %x : memref<4xf32> }"
    texts = ((FAULTS / f"{name}.mlir").read_text() for name in ("named_ops", "widening_matmul"))
    program = load("".join(texts) + returning, "cpu")
    x, y = np.arange(15, -1, -1, "f4").reshape(1, 1, 4, 4), np.full((1, 1, 2, 2), -np.inf, "f4")
    program["pool"](x, np.zeros((2, 2), "f4"), y)
    assert y.ravel().tolist() == [15, 13, 7, 5]
    program["either"](np.ones(4, bool), np.ones(4, bool), either := np.zeros(4, bool))
    assert either.all()
    a = (x[0, 0] + 1000).astype("f2")
    program["k"](a, a, c := np.zeros((4, 4), "f4"))
    assert c.tolist() == (a.astype(int) @ a.astype(int)).tolist()
    assert program["same"](X).tolist() == X.tolist()


def test_each_step_of_a_time_loop_on_memrefs_has_many_blocks():
    text = (FAULTS / "time_loop.mlir").read_text().replace("2048", "96").replace("100", "3")
    heat, a = load(text, "ptx")["heat"], np.arange(96 * 96, dtype="f4").reshape(96, 96)
    heat(found := a.copy(), np.zeros_like(a))
    np.testing.assert_array_equal(found, 8 * a.T)
    assert [np.prod(launch.grid) > 1 for launch in heat.profile(a, found)] == [True] * 6


def test_a_function_with_an_op_that_has_no_lowering_fails_alone(run):
    np.save("n.npy", np.int32(3))
    assert run(ADD + FOREIGN, "x.npy x.npy n.npy")[:2] == (0, "3\n")
    assert np.load("results/result0.npy").tolist() == (2 * X).tolist()
    assert ":6:3: error: test.op: has no lowering" in run(ADD + FOREIGN, "--kernel foreign")[2]


HELPER = ADD.replace("@main", "@helper")


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        (FOREIGN.replace("@foreign", "@main") + HELPER, "x.npy x.npy 1", "has no lowering"),
        (ADD.replace("%n: i32", "%n: i32, %m: i32") + HELPER, "x.npy x.npy 1", "@main takes"),
        (ADD, "x.npy 3 3", "%y: needs a .npy file or zeros, not the number 3"),
        (ADD, "more.npz", "but more.npz has 4 arrays in order"),
        (ADD, "other.npz", "has no array x or arr_0; it has a, b"),
        (b"ML\xefR\x0dMLIR", "", "k.mlir: error: this is MLIR bytecode"),
    ],
    ids=range(6),
)
def test_a_careless_command_runs_nothing(run, text, arguments, message):
    np.savez("more.npz", X, X, 1, X)
    np.savez("other.npz", a=X, b=X)
    status, _, error = run(text, arguments)
    assert status == 1
    assert message in error

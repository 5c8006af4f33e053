"""Functions with results and a host side, against NumPy."""

from functools import cache

import numpy as np
import pytest

from support import ROOT
from xdsl_nv.runtime import ArgumentError, FaultKind, KernelFault, compile_cubin, load

SOURCE = ROOT / "tests/upstream/whole_programs.mlir"
X = np.arange(1, 9, dtype="f4")


@cache
def program_on(device):
    return load(SOURCE, device)


@pytest.fixture
def program(device):
    return program_on(device)


def test_results_are_new_arrays_and_numbers(program):
    X.flags.writeable = False
    doubled, same, again, count, last = program["several.results"](X)
    assert doubled.tolist() == again.tolist() == (2 * X).reshape(2, 4).tolist()
    assert (same.tolist(), count, last) == (X.tolist(), 8, 8.0)
    assert not np.shares_memory(same, X)
    assert not np.shares_memory(doubled, again)


@pytest.mark.parametrize("steps", [0, 1, 70])
def test_a_loop_around_parallel_work_is_the_hosts(program, steps):
    assert program["rotate"](X, steps).tolist() == np.roll(X, -steps).tolist()


def test_the_host_reads_a_condition_from_the_device(program):
    halved, steps = program["halve_until_small"](X)
    assert (halved.tolist(), steps) == ((X / 64).tolist(), 6)


def test_a_global_keeps_what_was_stored(device):
    accumulate = load(SOURCE, device)["accumulate"]
    first, second = accumulate(X[:2]), accumulate(X[2:4])
    assert (first.tolist(), second.tolist()) == ([11, 22], [14, 26])


def test_shapes_are_checked_before_any_launch(program):
    y = np.zeros(8, "f4")
    with pytest.raises(ArgumentError, match="dimension 0 of %z must equal dimension 0 of %y"):
        program["checked"](X, y, np.zeros(7, "f4"))
    with pytest.raises(ArgumentError, match=r"whole_programs.mlir:\d+:\d+: .*needs two elements"):
        program["checked"](X[:1], y[:1], np.zeros(1, "f4"))
    assert not y.any()


def test_an_assertion_on_the_device_stops_the_access(simulated):
    gather = program_on(simulated)["gather"]
    assert gather(X, np.array([7, 0])).tolist() == [8, 1]
    with pytest.raises(KernelFault, match="index is too large") as fault:
        gather(X, np.array([1, 1 << 40]))
    assert fault.value.kind is FaultKind.ASSERTION


def test_every_step_of_a_time_loop_has_the_whole_grid_and_no_launch_copies_a_result():
    main = load(SOURCE, "ptx")
    launches = main["rotate"].profile(np.zeros(1 << 16, "f4"), 3)
    assert [launch.grid[0] > 1 for launch in launches] == [True] * 3
    assert len({launch.kernel for launch in launches}) == 1


def test_a_deep_model_has_few_kernels_and_little_memory():
    type, layers = "tensor<64x64xf32>", 70
    layer = """%m{1} = linalg.matmul ins(%h{0}, %w : T, T) outs(%zero : T) -> T
      %h{1} = linalg.add ins(%m{1}, %h{0} : T, T) outs(%w : T) -> T\n"""
    text = f"""func.func @main(%h0: T, %w: T) -> T {{
      %zero = arith.constant dense<0.0> : T
      {"".join(layer.format(n, n + 1) for n in range(layers))} return %h{layers} : T
    }}""".replace("T", type)
    assert len(compile_cubin(text).abi) <= 2
    h, w = np.eye(64, dtype="f4"), np.roll(np.eye(64, dtype="f4"), 1, 0) / 64
    found = load(text, "cpu", checks=False)["main"](h, w)
    np.testing.assert_allclose(found, np.linalg.matrix_power(h + w, layers), 1e-4, 1e-12)


def test_a_program_may_do_nothing_but_return_its_argument():
    text = "func.func @f(%x: tensor<8xf32>) -> tensor<8xf32> { return %x : tensor<8xf32> }"
    assert load(text, "cpu")["f"](X).tolist() == X.tolist()


def test_a_cast_to_a_static_shape_is_checked():
    text = """func.func @f(%x: tensor<?xf32>) -> tensor<8xf32> {
      %y = tensor.cast %x : tensor<?xf32> to tensor<8xf32>
      return %y : tensor<8xf32>
    }"""
    same = load(text, "cpu")["f"]
    assert same(X).tolist() == X.tolist()
    with pytest.raises(ArgumentError, match="dimension 0 of %x must equal 8, not 7"):
        same(X[:7])


def test_a_small_constant_power_is_multiplied_out():
    powers = 1, 2, 3, 6, 7
    body = "".join(
        f"%n{n} = arith.constant dense<{n}> : tensor<4xi64> "
        f"%p{n} = math.fpowi %x, %n{n} : tensor<4xf32>, tensor<4xi64>\n"
        for n in powers
    )
    types = ", ".join(["tensor<4xf32>"] * len(powers))
    text = f"""func.func @f(%x: tensor<4xf32>) -> ({types}) {{
      {body} return {", ".join(f"%p{n}" for n in powers)} : {types}
    }}"""
    program, x = load(text, "cpu"), np.float32([-3, -0.0, 1.5, -np.inf])
    assert [y.tobytes() for y in program["f"](x)] == [(x**n).tobytes() for n in powers]
    assert "pow" not in program.source

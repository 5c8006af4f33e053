import sys
from functools import partial

import numpy as np
import pytest

from benchmarks.disassembly import machine_code, opcodes
from examples.parallel.check import CHECKS, FOLDER, normal
from support import ROOT
from support.toolkit import run
from xdsl_nv.dialect import BarrierOp
from xdsl_nv.passes import MapLoopsPass
from xdsl_nv.runtime import KernelFault, compile_cubin, load
from xdsl_nv.runtime.compile.source import read
from xdsl_nv.syntax.parser import make_context

SIZES = [(0, 5), (3, 0), (1, 1), (5, 1003), (3, 4112), (1100, 37)]
SHAPES = [{}, {"grid": 1, "block": 1}, {"grid": (2, 3), "block": (50, 3)}, {"block": 1024}]
each_example = pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__)


def path_of(check):
    return FOLDER / f"{check.__name__}.mlir"


@each_example
def test_it_matches_numpy_at_awkward_sizes_and_any_launch_shape(check, device):
    kernel = load(path_of(check), device)[check.__name__]
    for shape in SHAPES:
        for size in SIZES[:-1] if shape == {"block": 1024} else SIZES:
            check(partial(kernel, **shape), *size)


# Each row's partial results, or each tile, overwrite the last. Softmax's two reductions take turns,
# as do the three of a grid reduction, so each one's wait serves the others.
BARRIERS = {"rms_norm": 1, "layer_norm": 1, "tiled_transpose": 2}


@each_example
def test_without_any_one_inserted_barrier_there_is_a_race(check):
    module = read(path_of(check)).module
    MapLoopsPass().apply(make_context(), module)
    count = sum(isinstance(op, BarrierOp) for op in module.walk())
    assert count == BARRIERS.get(check.__name__, 0)
    for number in range(count):
        broken = module.clone()
        barrier = [op for op in broken.walk() if isinstance(op, BarrierOp)][number]
        barrier.parent.erase_op(barrier)
        kernel = load(broken, "cpu")[check.__name__]
        with pytest.raises(KernelFault, match="race"):
            check(partial(kernel, grid=1, block=(40, 2)), 40, 100)


@each_example
def test_it_moves_128_bits_at_a_time_without_local_memory(check):
    cubin = compile_cubin(path_of(check))
    (instructions,) = machine_code(cubin.data).values()
    found = set(opcodes(instructions))
    assert not any(resources.stack_bytes for resources in cubin.resources.values())
    if check.__name__ != "column_sums":
        assert any(opcode.startswith("LDG.E.128") for opcode in found)
        assert "STG.E.128" in found or check.__name__ == "sum_all"


def test_a_grid_reduction_gives_the_same_bits_each_time(device):
    kernel, x = load(FOLDER / "sum_all.mlir", device)["sum_all"], normal(200_001)
    totals = np.zeros(5, np.float32)
    for n in range(5):
        kernel(x, totals[n, ...])
    assert len(set(totals)) == 1


@pytest.mark.long
def test_two_processes_share_a_kernel():
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--standalone"]
    output = run(*command, "--local-addr=127.0.0.1", ROOT / "examples/sharded.py").stdout
    assert sorted(line[:11] for line in output.splitlines()) == ["rank 0 of 2", "rank 1 of 2"]

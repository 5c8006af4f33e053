"""A write raises the tensor's version, by which autograd finds that a saved tensor has changed."""

import os
import sys

import numpy as np
import pytest
import torch

from support import ROOT
from support.mock_driver import mock_environment
from support.toolkit import run
from support.traced_kernels import KERNELS, affine
from xdsl_nv.runtime import ArgumentError, KernelFault, PackedArray, load


@pytest.fixture(scope="module")
def program():
    return load(KERNELS, "cpu")


def test_a_write_to_a_saved_tensor_is_pytorchs_in_place_error(program):
    for write in (
        lambda x, y: program["flip"](x, y, 1.0, 0),
        lambda x, y: program["either"](x[:1], y[1:2], 1),
        lambda x, y: affine(x, y, 2.0),
    ):
        weight, read, written = torch.ones(3, requires_grad=True), torch.ones(3) * 2, torch.ones(3)
        kept, spoiled = (weight * read).sum(), (weight * written).sum()
        write(read, written)
        kept.backward()
        assert weight.grad.tolist() == [2, 2, 2]
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            spoiled.backward()


def test_inference_tensors_are_written_in_their_mode_and_outside_it(program):
    with torch.inference_mode():
        x, y = torch.arange(3.0), torch.zeros(3)
        program["flip"](x, y, 1.0, 0)
    program["flip"](y, x, 2.0, 0)
    assert (x.tolist(), y.tolist()) == ([0, 2, 4], [2, 1, 0])


def test_a_fault_counts_as_a_write_but_a_refusal_does_not(program):
    y = torch.zeros(2, dtype=torch.int64)
    with pytest.raises(ArgumentError, match="needs grid="):
        program["number"](y)
    assert y._version == 0
    with pytest.raises(KernelFault, match="out of bounds"):
        program["number"](y, grid=3)
    assert y._version == 1


@pytest.mark.long
def test_the_tensor_of_a_packed_array_or_in_a_struct_is_counted():
    place = "!nv.struct<place: !nv.ptr<f32>>"
    source = f"""nv.kernel @k(%x: memref<2xi4>, %to: {place}) {{
      %c0 = nv.constant 0 : index
      %one = nv.constant 1 : i4
      nv.store %one, %x[%c0] : memref<2xi4>
    }}"""
    data, pointed_to = torch.zeros(1, dtype=torch.uint8), torch.zeros(1)
    load(source, "cpu")["k"](PackedArray(data, (2,), np.dtype("int4")), [pointed_to])
    assert (data.item(), data._version, pointed_to._version) == (1, 1, 1)


OVER_THE_MOCK = """
import sys
from unittest.mock import patch
import numpy as np
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from support import simulated_gpu as gpu
from support.programs_on_tensors import HOPS
from support.traced_kernels import affine
from xdsl_nv.runtime.launch.executor import Execution

program, put = gpu.load_on_both(HOPS), gpu.torch_library().put
gpu.simulate_all(lambda name, warps: 1)
x, y, z = (put(np.arange(4, dtype="i4")) for _ in range(3))
calls = {
    "repeat": (lambda: program["next"](x, y), [0, 1, 0]),
    "python": (lambda: affine(x, z, 2, 0, device="cuda"), [0, 0, 1]),
    "replay": (lambda: program["hops"](x, y, z), [0, 1, 1]),
}
for name, (call, writes) in calls.items():
    call()
    with patch.object(Execution, "run", None), gpu.driver_log() as log:
        for _ in range(3):
            before = [each._version for each in (x, y, z)]
            call()
            assert [t._version - n for t, n in zip((x, y, z), before)] == writes, name
    assert any("graph" in line for line in log) == (name == "replay"), log
assert z.tolist() == [3, 4, 5, 6]

with torch.inference_mode():
    fresh = put(np.zeros(4, "i4"))
program["next"](x, fresh)
assert fresh.is_inference() and fresh.tolist() == [1, 2, 3, 4]

# A tracer is not passed over by a call that is like an earlier one.
graph = make_fx(lambda x, y: program["next"](x, y))(x, y)
assert "xdsl_nv.next_" in graph.code
"""


@pytest.mark.long
def test_repeats_and_replays_on_a_gpu_are_counted_too():
    paths = filter(None, [str(ROOT / "tests"), str(ROOT), os.environ.get("PYTHONPATH")])
    environment = mock_environment(log=1) | {"PYTHONPATH": os.pathsep.join(paths)}
    script = OVER_THE_MOCK + "print('checked')"
    assert "checked" in run(sys.executable, "-c", script, env=environment).stdout

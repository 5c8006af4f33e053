"""Operators in new processes: a first use, PyTorch's caches on disk, and saved programs."""

import os
import sys

import pytest

from support import ROOT
from support.toolkit import run

pytestmark = pytest.mark.long
OURS = """
from support.traced_kernels import KERNELS, PROGRAMS, affine
from xdsl_nv.runtime import load
"""


@pytest.fixture
def python(tmp_path):
    def python(script):
        (path := tmp_path / "script.py").write_text(script)
        paths = filter(None, [str(ROOT / "tests"), os.environ.get("PYTHONPATH")])
        own = {"PYTHONPATH": os.pathsep.join(paths), "TORCHINDUCTOR_CACHE_DIR": str(tmp_path)}
        return run(sys.executable, path, env=os.environ | own, cwd=tmp_path).stdout.splitlines()

    return python


@pytest.mark.parametrize("start", ["", "import torch"], ids=["torch last", "torch first"])
def test_the_very_first_use_may_be_inside_the_compiled_function(python, start):
    script = f"""{start}{OURS}
import sys
program = load(KERNELS, "cpu")
print("torch" in sys.modules)
import torch

@torch.compile(backend="aot_eager", fullgraph=True)
def function(x):
    program["flip"](x, y := torch.empty_like(x), 2.0, 1)
    program["either"](y[:1], x[:1], 1)
    affine(x, y, 10)
    return y

print(function(torch.arange(3.0)).tolist())
"""
    assert python(script) == [str(bool(start)), "[50.0, 10.0, 20.0]"]


def test_a_cached_graph_serves_only_an_operator_with_the_same_results(python):
    script = f"""{OURS}
import torch
from torch._dynamo.utils import counters
from xdsl_nv.frontend.torch import custom_op

head = load(PROGRAMS.replace("arith.addi %count", "arith.OP %count"), "cpu")["head"]
named = custom_op(head, op_name="head")
for function in (lambda x: head(x, 3)[0], lambda x: named(x, 3)[0]):
    print(len(torch.compile(function, fullgraph=True)(torch.ones(20, dtype=torch.int32))))
print(counters["aot_autograd"]["autograd_cache_hit"])
"""
    found = [python(script.replace("OP", op)) for op in ("addi", "muli", "addi")]
    assert found == [["6", "6", "0"], ["9", "9", "0"], ["6", "6", "2"]]


def test_a_saved_program_loads_where_its_operators_are_defined(python):
    start = f"""{OURS}
import torch
from xdsl_nv.frontend.torch import custom_op

flip, x = load(KERNELS, "cpu")["flip"], torch.arange(4.0)
named = custom_op(affine, x, x, 1.0, POWER=2, op_name="squared")
"""
    python(f"""{start}
class Model(torch.nn.Module):
    def forward(self, x):
        flip(x, y := torch.empty_like(x), 1.0, x.shape[0])
        named(y, z := torch.empty_like(x), 2.0)
        return z

shapes = [{{0: torch.export.Dim.DYNAMIC}}]
torch.export.save(torch.export.export(Model(), (x,), dynamic_shapes=shapes), "model.pt2")
""")
    script = f"""{start}
custom_op(flip)
print(torch.export.load("model.pt2").module()(torch.arange(3.0)).tolist())
"""
    assert python(script) == ["[50.0, 32.0, 18.0]"]

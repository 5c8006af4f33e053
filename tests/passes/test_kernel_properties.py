"""What a kernel can say of itself: who synchronises it, and its block size."""

import numpy as np
import pytest
from xdsl.dialects.builtin import MemRefType, ModuleOp, i64

from support import ROOT, cuda, shared
from xdsl_nv.dialect import OpError
from xdsl_nv.dialect.builder import KernelBuilder, thread_id
from xdsl_nv.runtime import ArgumentError, KernelFault, load

ROW, TILE = "memref<64xindex>", shared("64xindex")


def mirror(properties):
    """Indexed by hand, and without the barrier that it needs."""
    return f"""nv.kernel @k(%y: {ROW}) {properties} {{
      %t = nv.id TIDx %last = nv.constant 63 : index %half = nv.constant 32 : index
      %tile = nv.alloc : {TILE}
      nv.store %t, %tile[%t] : {TILE}
      %is_low = nv.lt %t, %half : index
      nv.if %is_low {{
        %other = nv.sub %last, %t : index
        %v = nv.load %tile[%other] : {TILE}
        nv.store %v, %y[%t] : {ROW}
      }}
    }}"""


def test_auto_gives_barriers_to_a_kernel_that_uses_thread_ids(device):
    load(mirror("synchronization(auto)"), device)["k"](y := np.zeros(64, "i8"), block=64)
    assert y.tolist() == [*range(63, 31, -1), *[0] * 32]


@pytest.mark.parametrize("properties", ["", "synchronization(manual)"])
def test_otherwise_it_gets_none(properties):
    with pytest.raises(KernelFault, match="race"):
        load(mirror(properties), "cpu")["k"](np.zeros(64, "i8"), block=64)


def test_manual_keeps_barriers_out_of_bound_loops():
    text = (ROOT / "examples/parallel/tiled_transpose.mlir").read_text()
    manual = text.replace("{nv.restrict}) {", "{nv.restrict}) synchronization(manual) {")
    assert [cuda(each).count("__syncthreads") for each in (text, manual)] == [2, 0]


def test_a_block_size_is_the_default_and_the_only_one(device):
    with KernelBuilder("k", y=MemRefType(i64, [2, 32])) as k:
        k.require_block(32, 2)
        k.args[0][thread_id("TIDy"), thread_id("TIDx")] = 1
    kernel, y = load(ModuleOp([k.op]), device)["k"], np.zeros((2, 32), "i8")
    kernel(y)
    assert y.all()
    for block, axis in ((16, 2), "x"), (32, "y"):
        with pytest.raises(ArgumentError, match=rf"block\.{axis} must equal"):
            kernel(y, block=block)


def test_bound_loops_use_the_block_size_that_is_required(device):
    text = (ROOT / "examples/parallel/sum_all.mlir").read_text()
    head, brace, body = text.partition(") {\n")
    kernel = load(f"{head}) block_size(48, 2) {{\n{body}", device)["sum_all"]
    kernel(np.ones(1000, "f4"), total := np.zeros((), "f4"))
    assert (total, kernel.abi.max_threads, bool(brace)) == (1000, 96, True)


def test_the_builder_says_how_to_set_them():
    with pytest.raises(TypeError, match=r"call require_block\(32\)"):
        KernelBuilder("k", block_size=32)
    with KernelBuilder("k", block_size=i64) as k:  # It is still a name for an argument.
        k.require_block((32, 2))
    assert k.op.required_block == (32, 2, 1)
    with pytest.raises(OpError, match="auto or manual, not 'True'"), KernelBuilder("k") as k:
        k.set_synchronization(True)

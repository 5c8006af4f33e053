"""The simulator reports a fault if any wait, barrier or fence of a pipelined GEMM is deleted."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

from support.staged import aligned_copy
from xdsl_nv import dialect as nv
from xdsl_nv.passes.pipeline import UnrollPass
from xdsl_nv.runtime import KernelFault, load
from xdsl_nv.runtime.compile.source import read

pytestmark = pytest.mark.long

ORDERING = (
    *(nv.BarrierOp, nv.NamedBarrierOp, nv.WarpBarrierOp, nv.ProxyFenceOp),
    *(nv.CpAsyncCommitOp, nv.CpAsyncWaitOp, nv.MBarrierArriveOp, nv.MBarrierWaitParityOp),
    *(nv.WgmmaFenceOp, nv.WgmmaCommitOp, nv.WgmmaWaitOp),
)


def gemm(width, schedule):
    """Rows of 12 elements are not aligned, which rules TMA out."""
    mark = "{nv.aligned}" * (width == 16)
    return f"""
    !matrix = memref<?x?xbf16> !narrow = memref<?x{width}xbf16> !out = memref<?x?xf32>
    !a = !nv.tile<128x32xbf16> !b = !nv.tile<32x16xbf16> !sums = !nv.tile<128x16xf32>
    nv.kernel @k(%x: !matrix {{nv.aligned}}, %w: !narrow {mark},
                  %y: !out {{nv.restrict, nv.aligned}})
        attributes {{nv.schedule = #nv.schedule<warps = 8, {schedule}>}} {{
      %c0 = nv.constant 0 : index %c32 = nv.constant 32 : index %c128 = nv.constant 128 : index
      %zeros = nv.constant 0.0 : !sums
      %rows = nv.dim %y, 0 : !out %depth = nv.dim %x, 1 : !matrix
      nv.for BIDx %top = %c0 to %rows step %c128 {{
        %sums = nv.for %k = %c0 to %depth step %c32 iter_args(%so_far = %zeros) -> (!sums) {{
          %a = nv.load %x[%top, %k] : !matrix, !a
          %b = nv.load %w[%k, %c0] : !narrow, !b
          %more = nv.dot %a, %b, %so_far : !a, !b, !sums
          nv.yield %more : !sums
        }}
        nv.store %sums, %y[%top, %c0] : !out, !sums
      }}
    }}"""


FORMS = {
    "cp_async": ("sm_80", 16, "stages = 3"),
    "cp_async_for_wgmma": ("sm_90a", 12, "stages = 3"),
    "tma": ("sm_90", 16, "stages = 3"),
    "tma_for_wgmma": ("sm_90a", 16, "stages = 3, producer = false"),
    "producer": ("sm_90a", 16, "stages = 3, producer = true"),
}


def run(module, arch, width):
    """One block takes three output tiles, each of more steps than there are stages."""
    kernel, rng = load(module, "cpu", arch=arch)["k"], np.random.default_rng(0)
    x, w = (
        aligned_copy(rng.integers(-3, 4, s).astype(bfloat16)) for s in ((300, 160), (160, width))
    )
    kernel(x, w, y := aligned_copy(np.zeros((300, 16), "f4")), grid=1)
    np.testing.assert_array_equal(y[:, :width], x.astype("f4") @ w.astype("f4"))


def ordering_ops(module):
    return [op for op in module.walk() if isinstance(op, ORDERING)]


@pytest.mark.parametrize("form", FORMS)
def test_none_can_be_deleted(form):
    arch, width, schedule = FORMS[form]
    module = read(gemm(width, schedule)).module
    UnrollPass(arch=arch).apply(None, module)
    run(module.clone(), arch, width)
    assert len(ordering_ops(module)) >= 5
    survivors = []
    for position, op in enumerate(ordering_ops(module)):
        victim = ordering_ops(mutant := module.clone())[position]
        victim.parent.erase_op(victim)
        try:
            run(mutant, arch, width)
        except KernelFault:
            continue
        survivors.append((position, op.name))
    assert survivors == [], [op.name for op in ordering_ops(module)]

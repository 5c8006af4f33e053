"""What the analyses know of the ops that a warpgroup executes together."""

from support import cuda
from xdsl_nv import dialect as nv
from xdsl_nv.analysis.uniformity import Uniformity
from xdsl_nv.runtime.compile.source import read

TEXT = """
!tile = memref<64x16xf16, #nv.swizzle<32>, #nv.memory<shared>>
!sums = memref<32xf32, #nv.memory<register>>

func.func private @multiply(%tile: !tile, %sums: !sums) {
  %c0 = nv.constant 0 : index
  BODY
  func.return
}
nv.kernel @k(%y: memref<2xf32>) block_size(128) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %tile = nv.alloc : !tile
  %sums = nv.alloc : !sums
  %other = nv.alloc : !sums
  CALL
  %sum = nv.load %sums[%c0] : !sums
  nv.store %sum, %y[%c0] : memref<2xf32>
  %same = nv.load %other[%c0] : !sums
  nv.store %same, %y[%c1] : memref<2xf32>
}"""
MULTIPLY = """nv.wgmma_fence
  nv.wgmma 64 %tile[%c0, %c0], %tile[%c0, %c0] to %sums[%c0] : !tile, !tile, !sums
  nv.wgmma_commit
  nv.wgmma_wait 0"""


def test_an_accumulator_is_divergent_though_the_operands_are_not():
    module = read(TEXT.replace("BODY", "").replace("CALL", MULTIPLY)).module
    (kernel,) = (op for op in module.walk() if isinstance(op, nv.KernelOp))
    loads = [op.result for op in kernel.walk() if isinstance(op, nv.LoadOp)]
    assert [Uniformity(kernel).of(value).has_tid() for value in loads] == [True, False]


def test_a_function_with_warpgroup_ops_is_inlined():
    call = "func.call @multiply(%tile, %sums) : (!tile, !sums) -> ()"
    source = cuda(TEXT.replace("BODY", MULTIPLY).replace("CALL", call), arch="sm_90a")
    assert "multiply(" not in source
    assert "tensorCore::pin<32>(sums);" in source

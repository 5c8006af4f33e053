"""examples/quantize.mlir in Triton: with 4 warps, a thread also converts 16 elements."""

import triton
import triton.language as tl

BLOCK = 2048


@triton.jit
def quantize(x, y, scale, n, BLOCK: tl.constexpr):
    i = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    wide = tl.load(x + i, mask=i < n).to(tl.float32)
    tl.store(y + i, (wide * scale).to(tl.float8e4nv), mask=i < n)

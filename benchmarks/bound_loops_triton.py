"""examples/parallel in Triton, by the same algorithms, for rows of any length."""

import triton
import triton.language as tl


@triton.jit
def bias_gelu(x, bias, y, cols, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64) * cols
    for start in range(0, cols, BLOCK):
        c = start + tl.arange(0, BLOCK)
        total = (tl.load(x + row + c, c < cols) + tl.load(bias + c, c < cols)).to(tl.float32)
        out = total * 0.5 * (1 + tl.erf(total * 0.7071067811865476))
        tl.store(y + row + c, out.to(tl.bfloat16), c < cols)


@triton.jit
def softmax(x, y, cols, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64) * cols
    so_far = tl.full([BLOCK], -float("inf"), tl.float32)
    for start in range(0, cols, BLOCK):
        c = start + tl.arange(0, BLOCK)
        so_far = tl.maximum(so_far, tl.load(x + row + c, c < cols, -float("inf")).to(tl.float32))
    largest = tl.max(so_far)
    sums = tl.zeros([BLOCK], tl.float32)
    for start in range(0, cols, BLOCK):
        c = start + tl.arange(0, BLOCK)
        sums += tl.exp(tl.load(x + row + c, c < cols, -float("inf")).to(tl.float32) - largest)
    scale = 1 / tl.sum(sums)
    for start in range(0, cols, BLOCK):
        c = start + tl.arange(0, BLOCK)
        share = tl.exp(tl.load(x + row + c, c < cols).to(tl.float32) - largest) * scale
        tl.store(y + row + c, share.to(tl.bfloat16), c < cols)


@triton.jit
def rms_norm(x, weight, y, epsilon, cols, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64) * cols
    sums = tl.zeros([BLOCK], tl.float32)
    for start in range(0, cols, BLOCK):
        c = start + tl.arange(0, BLOCK)
        value = tl.load(x + row + c, c < cols, 0.0).to(tl.float32)
        sums += value * value
    scale = tl.rsqrt(tl.sum(sums) / cols + epsilon)
    for start in range(0, cols, BLOCK):
        c = start + tl.arange(0, BLOCK)
        unit = tl.load(x + row + c, c < cols).to(tl.float32) * scale
        out = unit * tl.load(weight + c, c < cols).to(tl.float32)
        tl.store(y + row + c, out.to(tl.float8e4nv), c < cols)


@triton.jit
def welford(na, ma, sa, nb, mb, sb):
    both, gap = na + nb, mb - ma
    shift = gap * tl.where(both == 0, 0.0, nb / both)
    return both, ma + shift, sa + sb + gap * shift * na


@triton.jit
def layer_norm(x, weight, bias, y, epsilon, cols, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64) * cols
    n = tl.zeros([BLOCK], tl.float32)
    m = tl.zeros([BLOCK], tl.float32)
    s = tl.zeros([BLOCK], tl.float32)
    for start in range(0, cols, BLOCK):
        c = start + tl.arange(0, BLOCK)
        n, m, s = welford(
            n, m, s, (c < cols).to(tl.float32), tl.load(x + row + c, c < cols, 0.0), 0.0
        )
    count, mean, squares = tl.reduce((n, m, s), 0, welford)
    scale = tl.rsqrt(squares / count + epsilon)
    for start in range(0, cols, BLOCK):
        c = start + tl.arange(0, BLOCK)
        unit = (tl.load(x + row + c, c < cols) - mean) * scale
        out = unit * tl.load(weight + c, c < cols) + tl.load(bias + c, c < cols)
        tl.store(y + row + c, out, c < cols)


@triton.jit
def column_sums(x, sums, rows, cols, BLOCK: tl.constexpr):
    """Adds to `sums` by atomics, so its bits vary from run to run."""
    c = tl.program_id(0) * 32 + tl.arange(0, 32)
    r = (tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)).to(tl.int64)[:, None]
    tile = tl.load(x + r * cols + c, (r < rows) & (c < cols), 0.0)
    tl.atomic_add(sums + c, tl.sum(tile, 0), c < cols, "relaxed")


@triton.jit
def sum_all(x, total, n, BLOCK: tl.constexpr):
    """Likewise."""
    i = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(total, tl.sum(tl.load(x + i, i < n, 0.0)), sem="relaxed")


@triton.jit
def tiled_transpose(x, y, rows, cols, BLOCK: tl.constexpr):
    r = (tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)).to(tl.int64)[:, None]
    c = (tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)).to(tl.int64)[None, :]
    inside = (r < rows) & (c < cols)
    tl.store(y + c * rows + r, tl.load(x + r * cols + c, inside), inside)


@triton.jit
def dropout(x, y, p, seed, n, BLOCK: tl.constexpr):
    quad = tl.program_id(0) * (BLOCK // 4) + tl.arange(0, BLOCK // 4)
    a, b, c, d = tl.rand4x(seed, quad)
    draw = tl.interleave(tl.interleave(a, c), tl.interleave(b, d))
    i = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, tl.where(draw >= p, tl.load(x + i, i < n) * (1 / (1 - p)), 0.0), i < n)

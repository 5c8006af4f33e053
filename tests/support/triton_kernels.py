"""Kernels whose PTX another compiler writes, to calibrate the simulator on."""

import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma


@triton.jit
def softmax(x, y, cols, BLOCK: tl.constexpr):
    c = tl.arange(0, BLOCK)
    row = tl.load(x + tl.program_id(0) * cols + c, c < cols, -float("inf")).to(tl.float32)
    weights = tl.exp(row - tl.max(row))
    tl.store(y + tl.program_id(0) * cols + c, weights / tl.sum(weights), c < cols)


@triton.jit
def matmul_tma(
    a, b, c, depth, A_K_MAJOR: tl.constexpr, B_K_MAJOR: tl.constexpr, NEGATE_A: tl.constexpr
):
    """Negating A takes it through registers."""
    m, n = tl.program_id(0) * c.block_shape[0], tl.program_id(1) * c.block_shape[1]
    sums = tl.zeros(c.block_shape, c.dtype)
    for k in range(0, depth, a.block_shape[1 if A_K_MAJOR else 0]):
        x = a.load([m, k]) if A_K_MAJOR else a.load([k, m]).T
        w = b.load([n, k]).T if B_K_MAJOR else b.load([k, n])
        if NEGATE_A:
            x = (-x.to(tl.float32)).to(a.dtype)
        sums = tl.dot(x, w, sums, out_dtype=c.dtype)
    c.store([m, n], sums)


@triton.jit
def matmul_pointers(a, b, c, depth, cols, TILE: tl.constexpr, STEP: tl.constexpr):
    m = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    n = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    sums = tl.zeros([TILE, TILE], c.dtype.element_ty)
    for start in range(0, depth, STEP):
        k = start + tl.arange(0, STEP)
        x, w = tl.load(a + m * depth + k[None, :]), tl.load(b + n * depth + k[:, None])
        sums = tl.dot(x, w, sums, out_dtype=c.dtype.element_ty)
    tl.store(c + m * cols + n, sums)


@triton.jit
def dot_products(a, b, c, DEPTH: tl.constexpr):
    """One instruction's worth of c += a @ b.T, for each program."""
    rows, k = tl.program_id(0) * 64 + tl.arange(0, 64), tl.arange(0, DEPTH)
    x, w = tl.load(a + rows[:, None] * DEPTH + k), tl.load(b + rows * DEPTH + k[:, None])
    place = c + rows[:, None] * 64 + tl.arange(0, 64)
    tl.store(place, tl.dot(x, w, tl.load(place)))


@triton.jit
def attention(q, k, v, out, scale):
    """Causal, with the online softmax."""
    ROWS: tl.constexpr = q.block_shape[0]
    KEYS: tl.constexpr = k.block_shape[0]
    first = tl.program_id(0) * ROWS
    queries, sums = q.load([first, 0]), tl.zeros(q.block_shape, tl.float32)
    largest, total = tl.full([ROWS], -float("inf"), tl.float32), tl.zeros([ROWS], tl.float32)
    for start in range(0, first + ROWS, KEYS):
        scores = tl.dot(queries, k.load([start, 0]).T) * scale
        is_seen = first + tl.arange(0, ROWS)[:, None] >= start + tl.arange(0, KEYS)
        scores = tl.where(is_seen, scores, -float("inf"))
        larger = tl.maximum(largest, tl.max(scores, 1))
        weights, decay = tl.exp(scores - larger[:, None]), tl.exp(largest - larger)
        largest, total = larger, total * decay + tl.sum(weights, 1)
        sums = tl.dot(weights.to(v.dtype), v.load([start, 0]), sums * decay[:, None])
    out.store([first, 0], (sums / total[:, None]).to(out.dtype))


@gluon.jit
def _produce(a, b, a_tiles, b_tiles, full, empty, steps):
    for step in range(steps):
        stage, k = step % 2, step * a.block_type.shape[1]
        mbarrier.wait(empty.index(stage), (step // 2 + 1) % 2)
        mbarrier.expect(full.index(stage), a.block_type.nbytes + b.block_type.nbytes)
        tma.async_load(a, [0, k], full.index(stage), a_tiles.index(stage))
        tma.async_load(b, [k, 0], full.index(stage), b_tiles.index(stage))


@gluon.jit
def _consume(c, a_tiles, b_tiles, full, empty, steps):
    layout: gl.constexpr = gl.NVMMADistributedLayout([3, 0], [4, 1], [16, 64, 16])
    sums = gl.zeros([64, 64], gl.float32, layout)
    for step in range(steps):
        stage = step % 2
        mbarrier.wait(full.index(stage), step // 2 % 2)
        sums = hopper.warpgroup_mma(a_tiles.index(stage), b_tiles.index(stage), sums, is_async=True)
        sums = hopper.warpgroup_mma_wait(0, [sums])
        mbarrier.arrive(empty.index(stage))
    rows = gl.arange(0, 64, gl.SliceLayout(1, layout))[:, None]
    gl.store(c + rows * 64 + gl.arange(0, 64, gl.SliceLayout(0, layout))[None, :], sums)


@gluon.jit
def matmul_specialised(a, b, c, steps):
    """A producer warp and a consumer warpgroup, with named barriers and setmaxnreg."""
    a_tiles = gl.allocate_shared_memory(a.dtype, [2, 64, a.block_type.shape[1]], a.layout)
    b_tiles = gl.allocate_shared_memory(b.dtype, [2, b.block_type.shape[0], 64], b.layout)
    full = gl.allocate_shared_memory(gl.int64, [2, 1], mbarrier.MBarrierLayout())
    empty = gl.allocate_shared_memory(gl.int64, [2, 1], mbarrier.MBarrierLayout())
    for stage in gl.static_range(2):
        mbarrier.init(full.index(stage), 1)
        mbarrier.init(empty.index(stage), 1)
    gl.warp_specialize(
        [
            (_consume, (c, a_tiles, b_tiles, full, empty, steps)),
            (_produce, (a, b, a_tiles, b_tiles, full, empty, steps)),
        ],
        [1],
        [24],
    )


@gluon.jit
def matmul_unswizzled(a, b, c, OF_A: gl.constexpr, OF_B: gl.constexpr):
    """64 x 64 x 64, from tiles that threads fill: Triton's TMA does not take these layouts."""
    layout: gl.constexpr = gl.NVMMADistributedLayout([3, 0], [4, 1], [16, 64, 16])
    rows = gl.arange(0, 64, gl.SliceLayout(1, layout))[:, None]
    places = rows * 64 + gl.arange(0, 64, gl.SliceLayout(0, layout))[None, :]
    x = gl.allocate_shared_memory(gl.float16, [64, 64], OF_A, gl.load(a + places))
    w = gl.allocate_shared_memory(gl.float16, [64, 64], OF_B, gl.load(b + places))
    hopper.fence_async_shared()
    gl.store(c + places, hopper.warpgroup_mma(x, w, gl.zeros([64, 64], gl.float32, layout)))

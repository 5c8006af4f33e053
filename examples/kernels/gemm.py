"""Matrix multiplications: plain, in fp8 with block scales, with int4 weights, and grouped."""

from xdsl_nv.frontend import language as nv


@nv.kernel
def gemm(x, w, y, M: nv.Const = 128, N: nv.Const = 256, K: nv.Const = 64):
    """y = x @ w"""
    for top in nv.range(0, y.shape[0], M, bind="BIDy"):
        for left in nv.range(0, y.shape[1], N, bind="BIDx"):
            sums = nv.zeros((M, N))
            for k in range(0, x.shape[1], K):
                a, b = nv.load(x, (top, k), (M, K)), nv.load(w, (k, left), (K, N))
                sums = nv.dot(a, b, sums)
            nv.store(y, (top, left), sums)


@nv.kernel
def scaled_gemm(x, x_scales, w, w_scales, y, M: nv.Const = 128):
    """y = x @ w.T in fp8, with a scale for each 1 x 128 of x and each 128 x 128 of w.

    x_scales is [K / 128, M], so that a block's scales are neighbours.
    """
    for top in nv.range(0, y.shape[0], M, bind="BIDy"):
        for left in nv.range(0, y.shape[1], 128, bind="BIDx"):
            sums = nv.zeros((M, 128))
            for k in range(0, x.shape[1], 128):
                a, b = nv.load(x, (top, k), (M, 128)), nv.load(w, (left, k), (128, 128))
                scales = nv.load(x_scales, (k // 128, top), (M,)) * w_scales[left // 128, k // 128]
                sums += nv.dot(a, b.T) * scales[:, None]
            nv.store(y, (top, left), sums)


@nv.kernel
def int4_gemm(x, w, scales, y, M: nv.Const = 64, N: nv.Const = 128):
    """y = x @ w.T, for int4 weights with a scale for each 128 of a row; scales is [K / 128, N].

    Of each 128, 64 bytes of w hold the first half in their low bits and the rest in their high
    bits. It computes the transpose, since wgmma can take its first operand from registers.
    """
    for top in nv.range(0, y.shape[0], M, bind="BIDy"):
        for left in nv.range(0, y.shape[1], N, bind="BIDx"):
            sums = nv.zeros((N, M))
            for k in range(0, x.shape[1], 128):
                inputs, pairs = nv.load(x, (top, k), (M, 128)), nv.load(w, (left, k // 2), (N, 64))
                weights = nv.concatenate([pairs << 4 >> 4, pairs >> 4], axis=1)
                scale = nv.load(scales, (k // 128, left), (N,))
                sums = nv.dot(weights.to(x.dtype) * scale[:, None], inputs.T, sums)
            nv.store(y, (top, left), sums.T)


@nv.kernel
def grouped_gemm(x, w, starts, y, M: nv.Const = 128, N: nv.Const = 128, K: nv.Const = 64):
    """Rows starts[g] to starts[g + 1] of x are multiplied by w[g], as in a mixture of experts."""
    for group in nv.range(w.shape[0], bind="BIDz"):
        first, end = starts[group], starts[group + 1]
        for top in nv.range(first, end, M, bind="BIDy"):
            for left in nv.range(0, y.shape[1], N, bind="BIDx"):
                sums = nv.zeros((M, N))
                for k in range(0, x.shape[1], K):
                    a, b = nv.load(x, (top, k), (M, K)), nv.load(w, (group, k, left), (K, N))
                    sums = nv.dot(a, b, sums)
                nv.store(y, (top, left), sums, mask=top + nv.arange(M)[:, None] < end)

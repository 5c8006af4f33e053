"""Causal flash attention over arrays of [heads, length, D], forward and backward."""

import math

from xdsl_nv.frontend import language as nv


@nv.kernel
def forward(q, k, v, out, log_sums, scale, D: nv.Const, BM: nv.Const = 128, BN: nv.Const = 64):
    """log_sums gets the logarithm of each row's sum of exponentials, for the backward pass."""
    heads, length, _ = q.shape
    for head in nv.range(heads, bind="BIDy"):
        for top in nv.range(0, length, BM, bind="BIDx"):
            queries, rows = nv.load(q, (head, top, 0), (BM, D)), top + nv.arange(BM)[:, None]
            largest = nv.full((BM, 1), -math.inf, nv.f32)
            total, sums = nv.zeros((BM, 1)), nv.zeros((BM, D))
            for left in range(0, min(top + BM, length), BN):
                keys = nv.load(k, (head, left, 0), (BN, D))
                values = nv.load(v, (head, left, 0), (BN, D))
                scores = nv.dot(queries, keys.T) * scale
                scores = nv.where(left + nv.arange(BN) <= rows, scores, -math.inf)
                previous, largest = largest, nv.maximum(largest, scores.max(axis=1, keepdims=True))
                weights, shrink = nv.exp(scores - largest), nv.exp(previous - largest)
                total = total * shrink + weights.sum(axis=1, keepdims=True)
                sums = nv.dot(weights.to(v.dtype), values, sums * shrink)
            nv.store(out, (head, top, 0), sums * (1 / total))
            nv.store(log_sums, (head, top), (largest + nv.log(total)).reshape(BM))


@nv.kernel
def backward_queries(
    q, k, v, out, d_out, log_sums, d_q, deltas, scale, D: nv.Const, BM: nv.Const = 128
):
    """The gradient of q. deltas gets the rows' sums of out * d_out, for `backward_keys`."""
    heads, length, _ = q.shape
    for head in nv.range(heads, bind="BIDy"):
        for top in nv.range(0, length, BM, bind="BIDx"):
            queries, outputs, d_outputs = [
                nv.load(array, (head, top, 0), (BM, D)) for array in (q, out, d_out)
            ]
            delta = (outputs.to(nv.f32) * d_outputs).sum(axis=1, keepdims=True)
            log_sum = nv.load(log_sums, (head, top), (BM,))[:, None]
            rows, sums = top + nv.arange(BM)[:, None], nv.zeros((BM, D))
            for left in range(0, min(top + BM, length), 32):
                keys = nv.load(k, (head, left, 0), (32, D))
                values = nv.load(v, (head, left, 0), (32, D))
                weights = nv.exp(nv.dot(queries, keys.T) * scale - log_sum)
                weights = nv.where(left + nv.arange(32) <= rows, weights, 0)
                d_scores = weights * (nv.dot(d_outputs, values.T) - delta)
                sums = nv.dot(d_scores.to(k.dtype), keys, sums)
            nv.store(d_q, (head, top, 0), sums * scale)
            nv.store(deltas, (head, top), delta.reshape(BM))


@nv.kernel
def backward_keys(
    q, k, v, d_out, log_sums, deltas, d_k, d_v, scale, D: nv.Const, BN: nv.Const = 128
):
    """The gradients of k and v. Its scores are transposed, so that a warp has whole keys."""
    heads, length, _ = q.shape
    for head in nv.range(heads, bind="BIDy"):
        for first in nv.range(0, length, BN, bind="BIDx"):
            keys = nv.load(k, (head, first, 0), (BN, D))
            values = nv.load(v, (head, first, 0), (BN, D))
            positions = first + nv.arange(BN)[:, None]
            d_keys, d_values = nv.zeros((BN, D)), nv.zeros((BN, D))
            for top in range(first, length, 32):
                queries = nv.load(q, (head, top, 0), (32, D))
                d_outputs = nv.load(d_out, (head, top, 0), (32, D))
                log_sum, delta = [nv.load(each, (head, top), (32,)) for each in (log_sums, deltas)]
                weights = nv.exp(nv.dot(keys, queries.T) * scale - log_sum)
                weights = nv.where(positions <= top + nv.arange(32), weights, 0)
                d_values = nv.dot(weights.to(q.dtype), d_outputs, d_values)
                d_scores = weights * (nv.dot(values, d_outputs.T) - delta)
                d_keys = nv.dot(d_scores.to(q.dtype), queries, d_keys)
            nv.store(d_k, (head, first, 0), d_keys * scale)
            nv.store(d_v, (head, first, 0), d_values)

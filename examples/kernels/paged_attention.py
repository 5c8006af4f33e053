"""One step of decoding, with the keys and values of each sequence in pages of a shared cache."""

import math

from xdsl_nv.frontend import language as nv


# With four warps, ptxas spills a register on sm_90a to keep to 128.
@nv.kernel(schedule=nv.Schedule(warps=2))
def decode(q, k, v, table, lengths, out, scale, G: nv.Const, D: nv.Const, PAGE: nv.Const):
    """q and out are [batch, heads, G, D], for G queries that share a head of keys and values.

    k and v are [pages, heads, PAGE, D]. table[b] lists the pages of sequence b.
    """
    for batch in nv.range(q.shape[0], bind="BIDy"):
        for head in nv.range(q.shape[1], bind="BIDx"):
            queries, length = nv.load(q, (batch, head, 0, 0), (G, D)), lengths[batch]
            largest = nv.full((G, 1), -math.inf, nv.f32)
            total, sums = nv.zeros((G, 1)), nv.zeros((G, D))
            for start in range(0, length, PAGE):
                page, is_used = table[batch, start // PAGE], start + nv.arange(PAGE) < length
                keys = nv.load(k, (page, head, 0, 0), (PAGE, D))
                # The rest of the last page may hold NaN, which a weight of zero would not cancel.
                values = nv.load(v, (page, head, 0, 0), (PAGE, D), mask=is_used[:, None])
                scores = nv.where(is_used, nv.dot(queries, keys.T) * scale, -math.inf)
                previous, largest = largest, nv.maximum(largest, scores.max(axis=1, keepdims=True))
                weights, shrink = nv.exp(scores - largest), nv.exp(previous - largest)
                total = total * shrink + weights.sum(axis=1, keepdims=True)
                sums = nv.dot(weights.to(v.dtype), values, sums * shrink)
            nv.store(out, (batch, head, 0, 0), sums / total)

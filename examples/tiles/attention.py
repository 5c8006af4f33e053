"""Causal flash attention over arrays of [heads, length, D], with an online softmax."""

import math

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, ModuleOp, bf16, f32

from xdsl_nv.dialect import Exp2Op, ExpOp
from xdsl_nv.dialect.builder import (
    KernelBuilder,
    apply,
    arange,
    dot,
    full,
    load,
    maximum,
    minimum,
    store,
    where,
    zeros,
)


def attention(D: int = 128, BM: int = 128, BN: int = 64, base_2: bool = False) -> ModuleOp:
    """A block takes BM queries of one head, and goes through the keys BN at a time.

    With `base_2` and fast-math, each exponential is one instruction, in place of five.
    """
    exp = Exp2Op if base_2 else ExpOp
    array = MemRefType(bf16, [DYNAMIC_INDEX, DYNAMIC_INDEX, D])
    with KernelBuilder("attention", q=array, k=array, v=array, out=array, scale=f32) as b:
        q, k, v, out, scale = b.args
        heads, length, _ = q.shape
        scale = scale * math.log2(math.e) if base_2 else scale
        with b.loop(0, heads, bind="BIDy") as head, b.loop(0, length, BM, bind="BIDx") as top:
            queries = load(q, (head.named("head"), top.named("top"), 0), (BM, D)).named("queries")
            rows = top + arange(BM)[:, None]
            largest = b.variable(full((BM, 1), -math.inf, f32)).named("largest")
            total = b.variable(zeros((BM, 1))).named("total")
            sums = b.variable(zeros((BM, D))).named("sums")
            with b.loop(0, minimum(top + BM, length), BN) as left:
                keys = load(k, (head, left.named("left"), 0), (BN, D)).named("keys")
                values = load(v, (head, left, 0), (BN, D)).named("values")
                scores = dot(queries, keys.T) * scale
                scores = where(left + arange(BN)[None, :] <= rows, scores, -math.inf)
                previous = largest.get()
                largest.set(maximum(largest, scores.max(axis=1, keepdims=True)))
                weights = apply(exp, scores - largest).named("weights")
                shrink = apply(exp, previous - largest).named("shrink")
                total.set(total * shrink + weights.sum(axis=1, keepdims=True))
                sums.set(dot(weights.to(bf16), values, sums * shrink))
            store(out, (head, top, 0), sums / total)
    return ModuleOp([b.op])

"""y = gelu(x @ w + bias), summed in f32. Either operand may be stored transposed."""

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, ModuleOp, bf16, f32

from xdsl_nv.dialect import GeluOp
from xdsl_nv.dialect.builder import KernelBuilder, Term, apply, dot, load, store, zeros

MATRIX, VECTOR = MemRefType(bf16, [DYNAMIC_INDEX] * 2), MemRefType(f32, [DYNAMIC_INDEX])


def operand(array: Term, at: tuple[Term, Term], shape: tuple[int, int], transposed: bool) -> Term:
    return load(array, at[::-1], shape[::-1]).T if transposed else load(array, at, shape)


def gemm(
    x_transposed: bool = False, w_transposed: bool = False, M: int = 128, N: int = 128, K: int = 64
) -> ModuleOp:
    with KernelBuilder("gemm", restrict=["y"], x=MATRIX, w=MATRIX, bias=VECTOR, y=MATRIX) as k:
        x, w, bias, y = k.args
        (rows, cols), depth = y.shape, x.shape[0 if x_transposed else 1]
        with k.loop(0, rows, M, bind="BIDy") as top, k.loop(0, cols, N, bind="BIDx") as left:
            sums = k.variable(zeros((M, N))).named("sums")
            with k.loop(0, depth, K) as start:
                a = operand(x, (top, start), (M, K), x_transposed).named("a")
                b = operand(w, (start, left), (K, N), w_transposed).named("b")
                sums.set(dot(a, b, sums))
            store(y, (top, left), apply(GeluOp, sums + load(bias, left, (N,))))
    return ModuleOp([k.op])

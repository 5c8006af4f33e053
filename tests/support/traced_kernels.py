"""Kernels for the tests of custom operators."""

from xdsl_nv.frontend import language as nv

from .programs_on_tensors import sums

# y = a * x reversed + b, over however many blocks it is given.
KERNELS = """
nv.kernel @flip(%x: memref<?xf32>, %y: memref<?xf32> {nv.restrict}, %a: f32, %b: index) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %n = nv.dim %x, 0 : memref<?xf32>
  %last = nv.sub %n, %c1 : index
  %more = nv.cast %b : index to f32
  nv.for BIDx %i = %c0 to %n step %c1 {
    %j = nv.sub %last, %i : index
    %v = nv.load %x[%j] : memref<?xf32>
    %w = nv.mul %v, %a : f32
    %sum = nv.add %w, %more : f32
    nv.store %sum, %y[%i] : memref<?xf32>
  }
}
nv.kernel @number(%y: memref<?xindex>) {
  %i = nv.id BIDx
  nv.store %i, %y[%i] : memref<?xindex>
}
nv.kernel @greet(%n: index) {
  nv.print "hello {}", %n : index
}
nv.kernel @either(%x: memref<1x!nv.generic<T: f32, i32>>, %y: memref<1x!nv.generic<T: f32, i32>>,
                  %copies: index {nv.specialize = #nv.range<0, 1>}) {
  %c0 = nv.constant 0 : index
  %wanted = nv.gt %copies, %c0 : index
  nv.if %wanted {
    %v = nv.load %x[%c0] : memref<1x!nv.generic<T: f32, i32>>
    nv.store %v, %y[%c0] : memref<1x!nv.generic<T: f32, i32>>
  }
}
"""
SHAPES = """
// The first min(n, 2 * count) of x's n elements, that length, and whether that is all of them.
func.func @head(%x: tensor<?xi32>, %count: index) -> (tensor<?xi32>, index, i1) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?xi32>
  %twice = arith.addi %count, %count : index
  %m = arith.minsi %n, %twice : index
  %y = tensor.extract_slice %x[0] [%m] [1] : tensor<?xi32> to tensor<?xi32>
  %all = arith.cmpi eq, %m, %n : index
  return %y, %m, %all : tensor<?xi32>, index, i1
}
// The first x[0] elements, and x[1].
func.func @prefix(%x: tensor<?xi32>) -> (tensor<?xi32>, i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %first = tensor.extract %x[%c0] : tensor<?xi32>
  %second = tensor.extract %x[%c1] : tensor<?xi32>
  %m = arith.index_cast %first : i32 to index
  %y = tensor.extract_slice %x[0] [%m] [1] : tensor<?xi32> to tensor<?xi32>
  return %y, %second : tensor<?xi32>, i32
}
"""
PROGRAMS = sums(2) + SHAPES


@nv.kernel
def affine(x, y, scale, shift=0.0, *, POWER: nv.Const = 1, finish=None):
    for i in nv.range(x.shape[0], bind="BIDx"):
        value = x[i]
        for _ in nv.static_range(POWER - 1):
            value *= x[i]
        value = value * scale + shift
        y[i] = value if finish is None else finish(value)


@nv.kernel(tune=[nv.Config(STEP=1), nv.Config(STEP=2)])
def doubled(x, y, scratch, STEP: nv.Const):
    for i in nv.range(x.shape[0], bind="BIDx"):
        if STEP == 2:
            scratch[i] = x[i]
        y[i] = x[i] * 2

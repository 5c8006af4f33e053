"""A kernel with an alignment, an overlap rule, and a grid that depends on a number."""

SHIFT = """
nv.kernel @shift(%x: memref<?xi32>, %y: memref<?xi32> {nv.restrict}, %by: i32, %n: index) {
  %c0 = nv.constant 0 : index
  %c4 = nv.constant 4 : index
  nv.for BIDx %i = %c0 to %n step %c4 {
    %in = nv.load %x[%i] : memref<?xi32>, vector<4xi32>
    %all = nv.splat %by : vector<4xi32>
    %out = nv.add %in, %all : vector<4xi32>
    nv.store %out, %y[%i] : memref<?xi32>, vector<4xi32>
  }
}"""

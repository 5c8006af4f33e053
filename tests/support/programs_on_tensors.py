"""Small whole programs, for tests of the runtime."""

VECTOR = "tensor<?xi32>"
_MAP = "affine_map<(i) -> (i)>"


def sums(count, name="main"):
    """Each of `count` steps needs the whole of the last, and so is a kernel of its own."""
    steps = "".join(
        f"""
  %v{n + 1} = linalg.generic {{indexing_maps = [{_MAP}], iterator_types = ["parallel"]}}
      outs(%empty : {VECTOR}) {{
  ^bb0(%unused: i32):
    %i = linalg.index 0 : index
    %shift = arith.constant {n + 1} : index
    %next = arith.addi %i, %shift : index
    %j = arith.remui %next, %n : index
    %a = tensor.extract %v{n}[%i] : {VECTOR}
    %b = tensor.extract %v{n}[%j] : {VECTOR}
    %sum = arith.addi %a, %b : i32
    %more = arith.addi %sum, %by : i32
    linalg.yield %more : i32
  }} -> {VECTOR}"""
        for n in range(count)
    )
    return f"""func.func @{name}(%v0: {VECTOR}, %by: i32) -> {VECTOR} {{
  %c0 = arith.constant 0 : index
  %n = tensor.dim %v0, %c0 : {VECTOR}
  %empty = tensor.empty(%n) : {VECTOR}{steps}
  return %v{count} : {VECTOR}
}}
"""


def expected_sums(count, values, by):
    values = list(map(int, values))
    for shift in range(1, count + 1):
        values = [v + values[(i + shift) % len(values)] + by for i, v in enumerate(values)]
    return values


# Adds the sum of %x to a global, and fills %y with that.
ACCUMULATED = """
memref.global "private" @total : memref<i32> = dense<100>
func.func @accumulated(%x: memref<?xi32>, %y: memref<?xi32>) -> (memref<i32>, index) {
  %c0 = arith.constant 0 : index
  %n = memref.dim %x, %c0 : memref<?xi32>
  %m = memref.dim %y, %c0 : memref<?xi32>
  %same = arith.cmpi eq, %n, %m : index
  cf.assert %same, "the lengths differ"
  %total = memref.get_global @total : memref<i32>
  linalg.reduce { arith.addi } ins(%x : memref<?xi32>) outs(%total : memref<i32>) dimensions = [0]
  linalg.broadcast ins(%total : memref<i32>) outs(%y : memref<?xi32>) dimensions = [0]
  return %total, %n : memref<i32>, index
}
"""
# The host reads the first element back, to decide whether to go on.
DOUBLED = f"""
func.func @doubled(%x: {VECTOR}, %limit: i32) -> {VECTOR} {{
  %c0 = arith.constant 0 : index
  %y = scf.while (%v = %x) : ({VECTOR}) -> {VECTOR} {{
    %first = tensor.extract %v[%c0] : {VECTOR}
    %zero = arith.constant 0 : i32
    %positive = arith.cmpi sgt, %first, %zero : i32
    cf.assert %positive, "it would never end"
    %small = arith.cmpi slt, %first, %limit : i32
    scf.condition(%small) %v : {VECTOR}
  }} do {{
  ^bb0(%v: {VECTOR}):
    %twice = linalg.add ins(%v, %v : {VECTOR}, {VECTOR}) outs(%v : {VECTOR}) -> {VECTOR}
    scf.yield %twice : {VECTOR}
  }}
  return %y : {VECTOR}
}}
"""
CHECKED = f"""
func.func @checked(%x: {VECTOR}) -> {VECTOR} {{
  %y = linalg.map ins(%x : {VECTOR}) outs(%x : {VECTOR}) (%v: i32) {{
    %zero = arith.constant 0 : i32
    %positive = arith.cmpi sge, %v, %zero : i32
    cf.assert %positive, "it is negative"
    %square = arith.muli %v, %v : i32
    linalg.yield %square : i32
  }}
  return %y : {VECTOR}
}}
"""
_KINDS = "tensor<?xbf16>, tensor<i32>, tensor<0x3xf64>, tensor<?xi4>, tensor<?xi1>, index"
# For the results' kinds.
KINDS = f"""
func.func @kinds(%x: {VECTOR}) -> ({_KINDS}) {{
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : {VECTOR}
  %floats = arith.sitofp %x : {VECTOR} to tensor<?xbf16>
  %seven = arith.constant dense<7> : tensor<i32>
  %none = tensor.empty() : tensor<0x3xf64>
  %nibbles = arith.trunci %x : {VECTOR} to tensor<?xi4>
  %odd = arith.trunci %x : {VECTOR} to tensor<?xi1>
  return %floats, %seven, %none, %nibbles, %odd, %n : {_KINDS}
}}
"""
# y = x + 2, and z = y + 1. Only the last launch needs its arrays apart.
HOPS = """
nv.kernel @next(%x: memref<4xi32>, %y: memref<4xi32> {nv.restrict}) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c4 = nv.constant 4 : index
  %one = nv.constant 1 : i32
  nv.for TIDx %i = %c0 to %c4 step %c1 {
    %v = nv.load %x[%i] : memref<4xi32>
    %w = nv.add %v, %one : i32
    nv.store %w, %y[%i] : memref<4xi32>
  }
}
nv.host @hops(%x: memref<4xi32>, %y: memref<4xi32>, %z: memref<4xi32>) {
  %t = nv.host.alloc -> memref<4xi32>
  nv.launch @next(%x, %t) : memref<4xi32>, memref<4xi32>
  nv.launch @next(%t, %y) : memref<4xi32>, memref<4xi32>
  nv.launch @next(%y, %z) : memref<4xi32>, memref<4xi32>
  nv.host.return
}
"""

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

"""Kernels that have both fast variants, and arrays that each choose one."""

import numpy as np

MATRIX = "memref<?x?xi32, strided<[?, ?]>>"
LOOPS = f"""
nv.kernel @twice(%x: {MATRIX}, %y: {MATRIX}) {{
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %rows = nv.dim %y, 0 : {MATRIX}
  %cols = nv.dim %y, 1 : {MATRIX}
  nv.for BIDx %r = %c0 to %rows step %c1 {{
    nv.for TIDx %c = %c0 to %cols step %c1 {{
      %value = nv.load %x[%r, %c] : {MATRIX}
      %sum = nv.add %value, %value : i32
      nv.store %sum, %y[%r, %c] : {MATRIX}
    }}
  }}
}}
"""
# With launch bounds, it gets no scheduled variants.
TWICE = LOOPS.replace(") {", ") launch_bounds(256) {", 1)
FOUR_TIMES = f"""
nv.host @four_times(%x: {MATRIX}, %y: {MATRIX}) {{
  nv.launch @twice(%x, %y) : {MATRIX}, {MATRIX}
  %one = nv.constant 1 : i64
  %three = nv.constant 3 : i64
  %none = nv.constant 0 : i64
  nv.launch @twice(%y, %y) grid(%three, %one, %one) block(%three, %one, %one) shared(%none)
    : {MATRIX}, {MATRIX}
  nv.host.return
}}
"""
MATMUL = """
!in = memref<?x?xf16, strided<[?, ?]>>
!out = memref<?x?xf32, strided<[?, ?]>>
!factor = !nv.tile<64x64xf16>
!sums = !nv.tile<64x64xf32>
nv.kernel @matmul(%x: !in, %w: !in, %y: !out) {
  %c0 = nv.constant 0 : index
  %c64 = nv.constant 64 : index
  %zeros = nv.constant 0.0 : !sums
  %rows = nv.dim %y, 0 : !out
  %depth = nv.dim %x, 1 : !in
  nv.for BIDx %top = %c0 to %rows step %c64 {
    %sums = nv.for %k = %c0 to %depth step %c64 iter_args(%so_far = %zeros) -> (!sums) {
      %a = nv.load %x[%top, %k] : !in, !factor
      %b = nv.load %w[%k, %c0] : !in, !factor
      %more = nv.dot %a, %b, %so_far : !factor, !factor, !sums
      nv.yield %more : !sums
    }
    nv.store %sums, %y[%top, %c0] : !out, !sums
  }
}
"""

# The shape; the offset and the strides of x and of y, in elements; and the variant.
CASES = {
    "aligned": ((3, 8), (0, 8, 1), (128, 8, 1), "twice_fast"),
    "padded rows": ((3, 8), (4, 12, 1), (128, 20, 1), "twice_fast"),
    "one row for all": ((3, 8), (0, 0, 1), (128, 8, 1), "twice_fast"),
    "interleaved rows": ((3, 8), (0, 16, 1), (8, 16, 1), "twice_fast"),
    "touching": ((3, 8), (0, 8, 1), (24, 8, 1), "twice_fast"),
    "no rows": ((0, 8), (0, 8, 1), (0, 8, 1), "twice_fast"),
    "empty rows": ((3, 0), (0, 4, 0), (0, 4, 2), "twice_fast"),
    "in place": ((3, 8), (0, 8, 1), (0, 8, 1), "twice_aligned"),
    "x misaligned": ((3, 8), (1, 8, 1), (128, 8, 1), "twice"),
    "y misaligned": ((3, 8), (0, 8, 1), (130, 8, 1), "twice"),
    "misaligned in place": ((3, 8), (3, 8, 1), (3, 8, 1), "twice"),
    "odd rows": ((3, 7), (0, 8, 1), (128, 8, 1), "twice"),
    "odd rows, but none": ((0, 7), (0, 8, 1), (128, 8, 1), "twice"),
    "odd stride": ((3, 8), (0, 10, 1), (128, 8, 1), "twice"),
    "odd stride of one row": ((1, 8), (0, 9, 1), (128, 8, 1), "twice"),
    "every other column": ((3, 8), (0, 16, 2), (128, 8, 1), "twice"),
    "transposed": ((4, 4), (0, 4, 1), (128, 1, 4), "twice"),
    "rows reversed": ((3, 8), (16, -8, 1), (128, 8, 1), "twice"),
}


def aligned(count, dtype="i4"):
    """The numbers from 0, at a multiple of 64 bytes."""
    spare = np.zeros(count * np.dtype(dtype).itemsize + 64, "u1")
    array = spare[-spare.ctypes.data % 64 :][: spare.size - 64].view(dtype)
    array[:] = np.arange(count)
    return array


def arrays_of(case, memory):
    shape, *layouts, _ = CASES[case]
    return [
        np.lib.stride_tricks.as_strided(memory[offset:], shape, [4 * step for step in strides])
        for offset, *strides in layouts
    ]


def size_ranges(*ranges):
    items = (f'#nv.size_range<"{formula}", {low}, {high}>' for formula, low, high in ranges)
    return f"nv.sizes = [{', '.join(items)}]"


def _numbered(name, number, marks, attributes):
    """A kernel that only says which it is."""
    return f"""
nv.kernel @{name}(%y: memref<?x?xi32> {marks}, %n: i32) attributes {{{attributes}}} {{
  %c0 = nv.constant 0 : index
  %number = nv.constant {number} : i32
  nv.store %number, %y[%c0, %c0] : memref<?x?xi32>
}}"""


def _size_class(name, number, *ranges):
    common = size_ranges(("size(0, 0) * size(0, 1)", 16, 1000), *ranges)
    attributes = f'nv.stands_for = "pick", nv.own_shape, {common}'
    return _numbered(f"pick_{name}", number, "{nv.aligned}", attributes)


PICKED = ("pick", "pick_short", "pick_square", "pick_fast")
PICK = (
    _numbered("pick", 0, "", 'nv.variants = ["pick_short", "pick_square", "pick_fast"]')
    + _size_class("short", 1, ("size(0, 1)", 5, 8))
    + _size_class("square", 2, ("size(0, 1) - argument(1)", 0, 0))
    + _numbered("pick_fast", 3, "{nv.aligned}", 'nv.stands_for = "pick"')
)
# The shape, %n, the offset in elements, the option that is given, and the variant's number.
PICKS = [
    ((2, 8), 0, 0, None, 1),
    ((2, 8), 8, 0, None, 1),
    ((125, 8), 0, 0, None, 1),
    ((1, 8), 8, 0, None, 3),
    ((126, 8), 8, 0, None, 3),
    ((4, 4), 0, 0, None, 3),
    ((4, 4), 4, 0, None, 2),
    ((4, 12), 12, 0, None, 2),
    ((4, 12), -12, 0, None, 3),
    ((4, 7), 7, 0, None, 0),
    ((2, 8), 8, 1, None, 0),
    *(((2, 8), 8, 0, option, 3) for option in ("grid", "block", "shared")),
]
BOUNDED = _numbered("bounded", 7, "", size_ranges(("size(0, 1)", 2, 4), ("argument(1)", 0, 0)))

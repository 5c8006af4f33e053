"""Kernels of wgmma, and the layouts of its registers as the PTX manual draws them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from xdsl_nv.dialect import DTYPES
from xdsl_nv.runtime import numpy_dtype

from . import identifier, shared
from .copies import constants

STEPS = 4
"""The instructions along K in the kernel of a `Form`."""


def dtype(name):
    return numpy_dtype(next(each for each in DTYPES if each.name == name).type)


def registers(shape):
    return f"memref<{shape}, #nv.memory<register>>"


def held_by_threads(matrix, in_word=2):
    """Row t is what thread t holds of 64 rows. `in_word` neighbours are together."""
    thread, n = np.ogrid[:128, : matrix.shape[1] // 2]
    row = thread // 32 * 16 + thread % 32 // 4 + n // in_word % 2 * 8
    return matrix[row, (n // (2 * in_word) * 4 + thread % 4) * in_word + n % in_word]


class Form(NamedTuple):
    a: str
    b: str
    c: str
    n: int
    span: int = 128
    of_a: str = "plain"
    """Or "trans", or "registers"."""
    of_b: str = "plain"

    def __str__(self):
        return identifier(*self)

    @property
    def k(self):
        return 32 // dtype(self.a).itemsize

    @property
    def columns(self):
        return self.span // dtype(self.a).itemsize

    def stored(self, matrix, how):
        """A matrix whose rows run along M or N, as the kernel takes it."""
        if how == "registers":
            return held_by_threads(matrix, self.k // 8)
        # With 8 rows before it, and with whole rows.
        matrix = matrix.T if how == "trans" else matrix
        padded = np.pad(matrix, ((8, 0), (0, -matrix.shape[1] % self.columns)), "wrap")
        return padded.reshape(len(padded), -1, self.columns).transpose(1, 0, 2).copy()

    def _operand(self, name, type, extent, how):
        """Its argument's type, the code that stages it, its place and its buffer's type."""
        shape = self.stored(np.zeros((extent, STEPS * self.k)), how).shape
        sizes = "x".join([*map(str, shape), type])
        array = f"memref<{sizes}>"
        if how == "registers":
            held = registers(f"{shape[1]}x{type}")
            return array, copy_row(name, array, held, shape[1]), f"%{name}_held[%half_k]", held
        tile = shared(f"{sizes}, #nv.swizzle<{self.span}>")
        staging = f"""%{name}_tile = nv.alloc dynamic : {tile}
          {" ".join(f"%{name}{n} = nv.dim %{name}, {n} : {array}" for n in range(3))}
          nv.for %p = %c0 to %{name}0 step %c1 {{ nv.for %i = %t to %{name}1 step %c128 {{
            nv.for %j = %c0 to %{name}2 step %c1 {{
              %value = nv.load %{name}[%p, %i, %j] : {array}
              nv.store %value, %{name}_tile[%p, %i, %j] : {tile}
          }} }} }}"""
        place = f"trans %{name}_tile[%c0, %row, %c0]"
        return array, staging, place if how == "trans" else f"%{name}_tile[%part, %c8, %col]", tile

    def kernel(self):
        """%c becomes A * B, with what it held added if %adds."""
        array_a, stage_a, at_a, of_a = self._operand("a", self.a, 64, self.of_a)
        array_b, stage_b, at_b, of_b = self._operand("b", self.b, self.n, self.of_b)
        half, k, columns = self.n // 2, self.k, self.columns
        array_c, held = f"memref<128x{half}x{self.c}>", registers(f"{half}x{self.c}")
        return f"""nv.kernel @{self}(%a: {array_a}, %b: {array_b}, %c: {array_c}, %adds: i1)
            block_size(128) synchronization(auto) {{
          %t = nv.id TIDx {constants(0, 1, 2, 8, 128, half, k, STEPS * k, STEPS * k // 2, columns)}
          {stage_a} {stage_b} {copy_row("c", array_c, held, half)}
          nv.proxy_fence shared
          nv.wgmma_fence
          nv.for Unroll %k = %c0 to %c{STEPS * k} step %c{k} {{
            %part = nv.div %k, %c{columns} : index
            %col = nv.mod %k, %c{columns} : index
            %row = nv.add %k, %c8 : index
            %half_k = nv.div %k, %c2 : index
            %is_later = nv.gt %k, %c0 : index
            %goes_on = nv.logical_or %adds, %is_later : i1
            nv.wgmma {self.n} {at_a}, {at_b} to %c_held[%c0] accumulate %goes_on
              : {of_a}, {of_b}, {held}
          }}
          nv.wgmma_commit
          nv.wgmma_wait 0
          nv.for Unroll %j = %c0 to %c{half} step %c1 {{
            %sum = nv.load %c_held[%j] : {held}
            nv.store %sum, %c[%t, %j] : {array_c}
          }}
        }}"""


def copy_row(name, array, held, count):
    return f"""%{name}_held = nv.alloc : {held}
      nv.for Unroll %j = %c0 to %c{count} step %c1 {{
        %value = nv.load %{name}[%t, %j] : {array}
        nv.store %value, %{name}_held[%j] : {held}
      }}"""


def tile(shape):
    return shared(f"{shape}xf16, #nv.swizzle<128>")


def looping(body, arguments=""):
    """@k runs `body` for each %step below %steps, and then stores %acc, which starts as zeros.

    %tiles holds the four 64 x 64 tiles of %x, and %stage counts through them.
    """
    return f"""!tiles = {tile("4x64x64")} !floats = {registers("32xf32")}
    !halves = {registers("32xf16")}
    nv.kernel @k(%x: memref<4x64x64xf16>, %y: memref<128x32xf32>, %steps: index{arguments})
        block_size(128) synchronization(auto) {{
      %t = nv.id TIDx {constants(0, 1, 2, 4, 8, 16, 32, 64, 128, 256)}
      %tiles = nv.alloc : !tiles
      nv.for %row = %t to %c256 step %c128 {{ nv.for %j = %c0 to %c64 step %c8 {{
        %p = nv.div %row, %c64 : index
        %i = nv.mod %row, %c64 : index
        %eight = nv.load %x[%p, %i, %j] : memref<4x64x64xf16>, vector<8xf16>
        nv.store %eight, %tiles[%p, %i, %j] : !tiles, vector<8xf16>
      }} }}
      nv.proxy_fence shared
      nv.barrier
      %acc = nv.alloc : !floats %scores = nv.alloc : !floats %held = nv.alloc : !halves
      %zero = nv.constant 0.0 : f32
      nv.for Unroll %n = %c0 to %c32 step %c1 {{ nv.store %zero, %acc[%n] : !floats }}
      nv.for %step = %c0 to %steps step %c1 {{
        %stage = nv.mod %step, %c4 : index
        {body}
      }}
      nv.wgmma_wait 0
      nv.for Unroll %n = %c0 to %c32 step %c1 {{
        %sum = nv.load %acc[%n] : !floats
        nv.store %sum, %y[%t, %n] : memref<128x32xf32>
      }}
    }}"""


# As in attention: acc = acc / 2 + (x[0] * x[stage].T) * x[stage]. The second product takes A from
# registers, and is retired only by the next iteration's wait.
CHAINED = looping("""nv.wgmma_fence
        nv.for Unroll %k = %c0 to %c64 step %c16 {
          %adds = nv.gt %k, %c0 : index
          nv.wgmma 64 %tiles[%c0, %c0, %k], %tiles[%stage, %c0, %k] to %scores[%c0] accumulate %adds
            : !tiles, !tiles, !floats
        }
        nv.wgmma_commit
        nv.wgmma_wait 0
        %half = nv.constant 0.5 : f32
        nv.for Unroll %n = %c0 to %c32 step %c2 {
          %pair = nv.load %scores[%n] : !floats, vector<2xf32>
          %narrow = nv.cast %pair : vector<2xf32> to vector<2xf16>
          nv.store %narrow, %held[%n] : !halves, vector<2xf16>
        }
        nv.for Unroll %n = %c0 to %c32 step %c1 {
          %old = nv.load %acc[%n] : !floats
          %new = nv.mul %old, %half : f32
          nv.store %new, %acc[%n] : !floats
        }
        nv.wgmma_fence
        nv.for Unroll %k = %c0 to %c64 step %c16 {
          %n = nv.div %k, %c2 : index
          nv.wgmma 64 %held[%n], trans %tiles[%stage, %k, %c0] to %acc[%c0]
            : !halves, !tiles, !floats
        }
        nv.wgmma_commit""")

# acc += x[stage] * x[stage].T, with each fragment of A loaded while the last wgmma is in flight.
FROM_REGISTERS = looping("""%warp = nv.div %t, %c32 : index %lane = nv.mod %t, %c32 : index
        %top = nv.mul %warp, %c16 : index %down = nv.mod %lane, %c16 : index
        %row = nv.add %top, %down : index
        %side = nv.div %lane, %c16 : index %across = nv.mul %side, %c8 : index
        nv.for Unroll %k = %c0 to %c64 step %c16 {
          %n = nv.div %k, %c2 : index %col = nv.add %k, %across : index
          %fragment = nv.ldmatrix %tiles[%stage, %row, %col] : !tiles, vector<8xf16>
          nv.store %fragment, %held[%n] : !halves, vector<8xf16>
          nv.wgmma_fence
          nv.wgmma 64 %held[%n], %tiles[%stage, %c0, %k] to %acc[%c0] : !halves, !tiles, !floats
          nv.wgmma_commit
          nv.wgmma_wait 1
        }""")

GEMM = (Path(__file__).parent / "wgmma_gemm.mlir").read_text()

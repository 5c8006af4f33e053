"""Kernels of wgmma, and the layouts of its registers as the PTX manual draws them."""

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

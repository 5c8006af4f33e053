import itertools

import numpy as np
import pytest

from xdsl_nv.dialect import (
    ParallelType,
    ParallelTypeBitmap,
    ParallelTypeMap,
    parallel_types_except,
)
from xdsl_nv.dialect.abi.formula import check_formula
from xdsl_nv.passes import Variation
from xdsl_nv.runtime import load
from xdsl_nv.runtime.compile.source import read

AXES = ["BIDx", "BIDy", "BIDz", "TIDx", "TIDy", "TIDz"]
SETS = [set(axes) for size in range(7) for axes in itertools.combinations(AXES, size)]


def test_a_bitmap_behaves_as_a_set_of_the_six_axes():
    threads, blocks = set(AXES[3:]), set(AXES[:3])
    for one in SETS:
        a = ParallelTypeBitmap.of(*one)
        assert a.bits == sum(1 << AXES.index(axis) for axis in one)
        assert list(a) == [axis for axis in AXES if axis in one] == list(filter(a.get, AXES))
        assert (a.any(), a.all(), a.none()) == (bool(one), len(one) == 6, not one)
        assert (a.has_tid(), a.has_bid()) == (bool(one & threads), bool(one & blocks))
        changed = [~a, a.set("TIDy"), a.clear("BIDz"), a.set_all_tid(), a.clear_all_bid()]
        expected = [set(AXES) - one, one | {"TIDy"}, one - {"BIDz"}, one | threads, one - blocks]
        assert list(map(set, changed)) == expected
        for other in SETS[::7]:
            b = ParallelTypeBitmap.of(*other)
            assert [set(a & b), set(a | b), set(a ^ b)] == [one & other, one | other, one ^ other]


def test_any_other_type_is_an_error():
    extents = ParallelTypeMap(1)
    extents[ParallelType.TIDx] = 128
    assert list(extents.values()) == [1, 1, 1, 128, 1, 1]
    for use in (ParallelTypeBitmap().get, ParallelTypeBitmap().set, extents.__getitem__):
        with pytest.raises(ValueError, match="DIDx is no thread axis"):
            use(ParallelType.DIDx)


def test_the_types_and_their_spellings():
    others = {type.spelling for type in parallel_types_except(AXES[1:])}
    assert others == {"blockIdx.x", "S", "US", "UR", "V", "MV", "G", "B", "MMA"}
    assert ParallelType.DIDx.spelling == "deviceIdx.x"


def test_along_which_axes_values_vary():
    (kernel,) = read("""nv.kernel @k(%x: memref<?x?xi32>, %n: index, %zero: i32) {
      %c1 = nv.constant 1 : index
      nv.for BIDy %r = %c1 to %n step %c1 {
        %total = nv.for TIDx %c = %c1 to %n step %c1 iter_args(%sum = %zero) -> (i32) {
          %value = nv.load %x[%r, %c] : memref<?x?xi32>
          %more = nv.add %sum, %value : i32
          nv.yield %more : i32
        }
      }
    }""").module.ops
    variation = Variation(kernel)
    found = {r.name_hint: str(variation.of(r)) for op in kernel.walk() for r in op.results}
    assert found == {"c1": "", "total": "BIDy", "value": "BIDy, TIDx", "more": "BIDy, TIDx"}


@pytest.mark.parametrize(
    "text",
    ["open('x')", "rank", "2 ** 99", "1.5", "rank().real", "[1]", "size(0, 0)", "min(*1)", ""],
)
def test_a_stored_formula_is_never_more_than_arithmetic(text):
    with pytest.raises(ValueError, match=r"is not a formula|does not exist"):
        check_formula(text, [])


def test_formulas_divide_as_kernels_do():
    texts = ["quotient(-7, 2) + 5", "quotient(7, 2)", "ceildiv(7, 2)", "power_of_two(33) - ranks()"]
    for text, blocks in zip(texts, [2, 3, 4, 63], strict=True):
        source = f"""nv.kernel @k(%y: memref<index>)
          attributes {{nv.grid = ["{text}", "1", "1"]}} {{
          %n = nv.extent BIDx
          nv.store %n, %y[] : memref<index>
        }}"""
        load(source, "cpu", checks=False)["k"](y := np.zeros((), "i8"))
        assert y == blocks

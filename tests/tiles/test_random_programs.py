import numpy as np
import pytest
from xdsl.dialects.builtin import ModuleOp

from support.random_tiles import RandomTileProgram
from xdsl_nv.runtime import load

pytestmark = pytest.mark.sweep

ARCHS = ["sm_90a", "sm_80", "sm_90a", "sm_90", "sm_90a", "sm_75", "sm_89"]


def check(seed, device, **options):
    program = RandomTileProgram(seed)
    arrays = program.arrays()
    load(ModuleOp([program.kernel()]), device, **options)[program.name](*arrays, program.count)
    for found, expected in zip(arrays, program.expected(), strict=True):
        np.testing.assert_array_equal(found.astype(float), expected.astype(float))


@pytest.mark.parametrize("seed", [0, 12])
def test_a_random_tile_program_gives_what_numpy_does(seed, device):
    check(seed, device)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(100, 190))
def test_more_of_them_on_each_architecture(seed):
    bits = 32 if seed % 10 == 1 else 64
    # That seed's dot has an operand of 64 KiB, which sm_75 rightly refuses.
    arch = "sm_80" if seed == 187 else ARCHS[seed % len(ARCHS)]
    check(seed, "cpu" if seed % 3 else "ptx", arch=arch, index_bits=bits)

import numpy as np
import pytest

from support import cuda
from support.random_nests import RandomNest
from xdsl_nv.runtime import CompileError, compile_cubin, load

SHAPES = [
    {},
    {"grid": 1, "block": 1},
    {"grid": (3, 2, 2), "block": (5, 3, 2), "streams": 3},
    {"grid": (2, 3), "block": (35, 2)},
]


def is_refused(nest):
    try:
        cuda(nest.text)
    except CompileError as error:
        reasons = ("blocks can wait for each other only", "only the last block to arrive")
        assert any(reason in str(error) for reason in reasons), nest.text  # noqa: PT017
        return True
    return False


def check_seeds(seeds, device, **options):
    nests = {f"k{seed}": RandomNest(f"k{seed}", seed) for seed in seeds}
    nests = {name: nest for name, nest in nests.items() if not is_refused(nest)}
    assert len(nests) > 0.6 * len(seeds)
    program = load("".join(nest.text for nest in nests.values()), device, **options)
    for name, nest in nests.items():
        for shape in SHAPES:
            found = nest.arguments()
            expected = [each.copy() if hasattr(each, "copy") else each for each in found]
            nest.run(expected)
            program[name](*found, **shape)
            for one, other in zip(found, expected, strict=True):
                np.testing.assert_allclose(one, other, 1e-5, err_msg=f"{shape}\n{nest.text}")
    return nests


@pytest.mark.parametrize(
    ("batch", "options"), list(enumerate([{}, {}, {"index_bits": 32}, {"fold": False}])), ids=str
)
def test_loops_bound_at_random_give_the_serial_result(batch, options, device):
    nests = check_seeds(range(batch, 48, 4), device, **options)
    assert compile_cubin("".join(nest.text for nest in list(nests.values())[:3]), **options).data

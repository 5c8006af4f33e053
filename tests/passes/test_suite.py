"""examples/suite by both routes, against NumPy."""

import pytest

from examples.suite.case import ROUTES
from examples.suite.cases import CASES

QUICK = {("rope", "loops"), ("argmax", "linalg"), ("layer_norm_backward", "linalg")}
EACH = [(name, route) for name in CASES for route in ROUTES]


@pytest.mark.parametrize(
    ("name", "route"),
    [each if each in QUICK else pytest.param(*each, marks=pytest.mark.long) for each in EACH],
)
def test_a_case_matches_numpy_at_awkward_sizes(name, route):
    case = CASES[name]
    case.check(case.load(route, "cpu"), route, case.small)


@pytest.mark.gpu
@pytest.mark.parametrize(("name", "route"), EACH)
def test_a_case_matches_numpy_on_a_gpu(name, route):
    case = CASES[name]
    for sizes in (case.small, case.moderate):
        case.check(case.load(route, "cuda"), route, sizes)


@pytest.mark.parametrize("name", CASES)
def test_a_kernel_that_writes_nothing_fails_the_check(name):
    with pytest.raises(AssertionError, match="Not equal"):
        CASES[name].check(lambda *arguments, **shape: None, "loops", CASES[name].small)

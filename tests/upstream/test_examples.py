import re

import numpy as np
import pytest

from examples.upstream.check import CHECKS, FOLDER, source
from support.mlir import OnTheHost, generic
from support.toolkit import machine_code
from xdsl_nv.runtime import ArgumentError, compile_cubin, load

LINALG = CHECKS[:3]


def name_of(check):
    return check.__name__


@pytest.mark.parametrize("check", CHECKS, ids=name_of)
def test_each_matches_numpy(check, device):
    kernel = load(source(check.__name__), device)[check.__name__]
    sizes = [(37, 1003), (3, 4104), (50, 8), (1, 1), (0, 5), (4, 0)]
    for rows, cols in sizes[: 1 if check.__name__ == "laplace" else None]:
        check(kernel, rows, cols)


@pytest.mark.parametrize("check", LINALG, ids=name_of)
def test_each_matches_mlir_and_reads_as_mlir_writes_it(check, device):
    text = (FOLDER / f"{check.__name__}.mlir").read_text()
    ours, theirs = (each[check.__name__] for each in (load(generic(text), device), OnTheHost(text)))

    def both(*values):
        theirs(*(copies := [np.copy(v) if isinstance(v, np.ndarray) else v for v in values]))
        ours(*values)
        for found, expected in zip(values, copies, strict=True):
            unit = 2**-7 if np.asarray(found).itemsize == 2 else 1e-4
            np.testing.assert_allclose(np.float64(found), np.float64(expected), unit, 1e-4)

    check(both, 9, 520)


@pytest.mark.parametrize("check", LINALG, ids=name_of)
def test_each_is_one_kernel_with_no_temporary_and_the_widest_accesses(check):
    cubin = compile_cubin(source(check.__name__))
    (abi,), (code,) = cubin.abi.values(), machine_code(cubin.data).values()
    assert abi.arguments == abi.given
    assert cubin.resources[abi.name].stack_bytes == 0
    assert {"LDG", "STG"} <= {
        found[1] for line in code if (found := re.search(r"(\w+G)\.E\.128", line))
    }


def test_sizes_that_must_agree_are_checked():
    x = np.zeros((4, 6), "f4")
    with pytest.raises(ArgumentError, match=r"dimension 0 of %bias must equal .* is 6, not 5"):
        load(source("layer_norm"), "cpu")["layer_norm"](x, x[0], x[0, :5], x.copy(), 0.0)


def test_overlap_is_refused_where_fusing_rules_it_out():
    x = np.zeros((4, 4), "f4")
    with pytest.raises(ArgumentError, match=r"%y is marked nv.restrict, but overlaps %residual"):
        load(source("fused_chain"), "cpu")["fused_chain"](x.copy(), x[0] + 1, x[0] + 1, x, x)

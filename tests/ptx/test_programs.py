"""Programs that PyTorch and JAX exported, against the frameworks' own results."""

import re

import numpy as np
import pytest

from support.data import data_file
from support.mlir import generic
from xdsl_nv.runtime import load

BUFFERIZE = (
    "--one-shot-bufferize=bufferize-function-boundaries"
    " function-boundary-type-conversion=identity-layout-map",
    "--buffer-results-to-out-params=hoist-static-allocs",
    "--canonicalize",
)
# jax_heat and gpt2x12 do not compile.
PROGRAMS = [
    "linear_f16",
    "mlp_dyn",
    "sdpa",
    "xent",
    "resnet",
    "gpt2",
    "jax_train",
    "jax_argmax",
    "jax_conv",
]


@pytest.mark.long
@pytest.mark.parametrize("arch", ["sm_80", "sm_90a", "sm_100a"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_gives_its_frameworks_results_and_a_profile(name, arch):
    text = re.sub(r"@main\b", "@run", data_file(f"programs/{name}.mlir").read_text())
    data = np.load(data_file(f"programs/{name}.npz"))
    inputs, expected = (
        [data[f"{prefix}{n}"] for n in range(sum(key.startswith(prefix) for key in data))]
        for prefix in ("arr_", "out")
    )
    run = load(generic(text, *BUFFERIZE), "ptx", arch=arch)["run"]
    found = [np.zeros_like(result) for result in expected]
    run(*(array.copy() for array in inputs), *found)
    for ours, theirs in zip(found, expected, strict=True):
        # In f16 the program rounds each partial sum, and the framework does not.
        tolerance = 1e-2 if theirs.dtype == np.float16 else 1e-4
        np.testing.assert_allclose(ours, theirs, tolerance, tolerance * abs(theirs).max())
    profile = run.profile(*inputs, *found)
    assert all(launch.instructions and launch.registers for launch in profile)
    assert sum(launch.global_written_bytes for launch in profile) >= sum(x.nbytes for x in found)

"""Programs that PyTorch and JAX exported, as they are, against the frameworks' own results."""

import numpy as np
import pytest

from support.data import data_file
from support.devices import PTX_DEVICES
from xdsl_nv.runtime import load

SMALL = ["mlp_dyn", "xent", "jax_heat"]
OTHERS = ["linear_f16", "sdpa", "resnet", "gpt2", "gpt2x12", "jax_train", "jax_argmax", "jax_conv"]
IREE_DISPATCHES = {
    **{"linear_f16": 1, "mlp_dyn": 4, "sdpa": 7, "xent": 7, "resnet": 11},
    **{"gpt2": 23, "gpt2x12": 233, "jax_train": 16},
}
"""Of iree-compile 3.14."""
LONG = pytest.mark.long


def cases():
    for name in (*SMALL, *OTHERS):
        yield pytest.param(name, "cpu", marks=[LONG] * (name in OTHERS))
        yield from (pytest.param(name, device, marks=LONG) for device in PTX_DEVICES)
        yield pytest.param(name, "cuda", marks=pytest.mark.gpu)


@pytest.mark.parametrize(("name", "on"), list(cases()))
def test_a_program_gives_its_frameworks_results(name, on):
    data = np.load(data_file(f"programs/{name}.npz"))
    inputs, expected = (
        [data[f"{prefix}{n}"] for n in range(sum(key.startswith(prefix) for key in data))]
        for prefix in ("arr_", "out")
    )
    for array in inputs:
        array.flags.writeable = False
    main = load(data_file(f"programs/{name}.mlir"), on)["main"]
    found = main(*inputs)
    found = found if len(expected) > 1 else [found]
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        # In f16 the program rounds each partial sum, and the framework does not.
        tolerance = 1e-2 if theirs.dtype == np.float16 else 1e-4
        np.testing.assert_allclose(ours, theirs, tolerance, tolerance * abs(theirs).max())
    if on == "ptx:sm_90a":
        profile = main.profile(*inputs)
        assert all(launch.instructions and launch.registers for launch in profile)
        assert not any(launch.spill_bytes for launch in profile)
        assert len(profile) <= IREE_DISPATCHES.get(name, len(profile))
        assert sum(each.global_written_bytes for each in profile) >= sum(x.nbytes for x in found)

import pytest

from support.numbers import differences
from support.random_kernels import THREADS, RandomKernel
from xdsl_nv.runtime import compile_cubin, load
from xdsl_nv.runtime.source import read


@pytest.mark.parametrize("batch", range(4))
def test_random_kernels_round_trip_compile_and_compute_what_numpy_does(batch, device):
    kernels = {f"k{seed}": RandomKernel(f"k{seed}", seed) for seed in range(batch, 60, 4)}
    module = read("".join(kernel.text for kernel in kernels.values())).module
    assert read(str(module)).module.is_structurally_equivalent(module)
    assert compile_cubin(module, ["sm_75", "sm_90"][batch % 2]).resources.keys() == kernels.keys()
    program = load(module, device, fmad=False)
    for name, kernel in kernels.items():
        buffers = kernel.inputs()
        expected = kernel.expected(buffers)
        program[name](*buffers, block=THREADS)
        wrong = [differences(*pair).any() for pair in zip(buffers, expected, strict=True)]
        assert not any(wrong), kernel.text

import pytest
from xdsl.transforms.canonicalize import CanonicalizePass

from support import launch, long_after
from support.numbers import differences
from support.random_kernels import THREADS, RandomKernel
from xdsl_nv.runtime import compile_cubin, load
from xdsl_nv.runtime.compile.source import read
from xdsl_nv.syntax.parser import make_context

pytestmark = pytest.mark.sweep


@pytest.mark.parametrize("batch", long_after(2, range(4)))
def test_random_kernels_round_trip_compile_and_give_numpys_bits_folded_or_not(batch, device):
    kernels = {f"k{seed}": RandomKernel(f"k{seed}", seed) for seed in range(batch, 60, 4)}
    module = read("".join(kernel.text for kernel in kernels.values())).module
    assert read(str(module)).module.is_structurally_equivalent(module)
    assert compile_cubin(module, ["sm_75", "sm_90"][batch % 2]).resources.keys() == kernels.keys()
    canonical = module.clone()
    CanonicalizePass().apply(make_context(), canonical)
    ways = [(module, False), (module, True), (canonical, False)]
    programs = [load(source, device, fmad=False, fold=fold) for source, fold in ways]
    assert len(programs[0].source) > max(len(program.source) for program in programs[1:])
    for name, kernel in kernels.items():
        inputs = kernel.inputs()
        expected = kernel.expected(inputs)
        for program in programs:
            buffers = [array.copy() for array in inputs]
            launch(program[name], *buffers, block=THREADS)
            wrong = [differences(*pair).any() for pair in zip(buffers, expected, strict=True)]
            assert not any(wrong), kernel.text

"""The shared memory that the ABI states, beside what ptxas and the cubin report."""

import random
import re
from pathlib import Path

import numpy as np
import pytest

from support import lowered
from xdsl_nv.dialect import Arch
from xdsl_nv.runtime import CompileError, load
from xdsl_nv.runtime.compile.nvrtc import compile_cuda

SHARED_PADDING = Path(__file__).with_name("shared_padding.mlir")


def reported(text, arch):
    """Each kernel's ABI, and its static bytes as ptxas counts them."""
    source = lowered(text, arch=arch)
    log = compile_cuda(source.text.data, arch).log
    used = dict(re.findall(r"Function properties for (\w+)\n.*\n(.*)", log))
    return [
        (abi, int((re.findall(r"(\d+) bytes smem", used[name]) or [0])[0]))
        for name, abi in source.abi.items()
    ]


def kernel_with(name, buffers):
    """Fills each buffer of (is dynamic, alignment, bytes) with its number, then reads its ends."""
    fills, reads = [], []
    for n, (is_dynamic, alignment, size) in enumerate(buffers):
        type = f"memref<{size}xi8, #nv.memory<shared>>"
        fills.append(f"""%s{n} = nv.alloc {"dynamic" * is_dynamic} align({alignment}) : {type}
          %size{n} = nv.dim %s{n}, 0 : {type}  %n{n} = nv.constant {n} : index
          %v{n} = nv.load %y[%n{n}, %t] : memref<?x2xi8>
          nv.for %i = %t to %size{n} step %c2 {{ nv.store %v{n}, %s{n}[%i] : {type} }}""")
        reads.append(f"""%last{n} = nv.sub %size{n}, %c1 : index
          %at{n} = nv.mul %last{n}, %t : index  %r{n} = nv.load %s{n}[%at{n}] : {type}
          nv.store %r{n}, %y[%n{n}, %t] : memref<?x2xi8>""")
    return f"""nv.kernel @{name}(%y: memref<?x2xi8>) {{
      %t = nv.id TIDx  %c1 = nv.constant 1 : index  %c2 = nv.constant 2 : index
      {" ".join(fills)} nv.barrier {" ".join(reads)}
    }}"""


def test_a_kernel_that_padding_would_push_past_the_limit_is_made_to_fit(device):
    ((abi, static),) = reported(SHARED_PADDING, "sm_90")
    assert 16 + 232_320 <= static + abi.dynamic_shared_bytes <= 232_448
    if device == "cpu":
        y = np.array([21, 5], "i1")
        load(SHARED_PADDING, device)["k"](y, block=2)
        assert y.tolist() == [42, 42]


def test_another_kernels_alignment_pads_static_memory():
    text = kernel_with("small", [(False, 16, 20)]) + kernel_with("other", [(True, 512, 8)])
    found = [(abi.static_shared_bytes, static) for abi, static in reported(text, "sm_90")]
    assert found == [(512, 512), (0, 0)]


def test_a_buffer_that_moves_pads_the_other_kernels_in_turn():
    limit = Arch.named("sm_90").shared_limit
    text = kernel_with("first", [(False, 1024, 16), (True, 16, limit - 1024)])
    text += kernel_with("second", [(False, 512, 16), (True, 64, limit - 512)])
    text += kernel_with("third", [(False, 16, 16), (True, 16, limit - 16)])
    text += kernel_with("fourth", [(False, 16, 16), (True, 16, limit - 64)])
    for abi, static in reported(text, "sm_90"):
        assert static + abi.dynamic_shared_bytes <= limit, abi.name


def test_moved_buffers_do_not_overlap(device):
    limit = Arch.named("sm_80").shared_limit
    buffers = [(False, 16, 18), (True, 1024, limit - 256), (False, 32, 40), (True, 16, 6)]
    if device == "cuda":
        pytest.skip("needs a GPU with just this limit")
    y = np.arange(4, dtype="i1").repeat(2).reshape(4, 2)
    load(kernel_with("k", buffers), device, arch="sm_80")["k"](y, block=2)
    assert y.tolist() == [[n, n] for n in range(4)]


def test_what_cannot_be_made_to_fit_is_refused_at_its_buffer():
    limit = Arch.named("sm_90").shared_limit
    buffers = [(False, 16, 48), (True, 1024, limit - 40)]
    with pytest.raises(CompileError, match=r"nv.alloc: brings shared memory to \d+ bytes, past"):
        lowered(kernel_with("k", buffers))


def random_buffers(rng, limit):
    def alignment():
        return 16 << rng.choice([0, 0, 0, 1, 2, 3, 4, 5, 6])

    def size():
        return rng.choice([rng.randint(2, 40), rng.randint(2, 3000), 16 << rng.randrange(8)])

    buffers = [(rng.random() < 0.25, alignment(), size()) for _ in range(rng.randint(1, 4))]
    if rng.random() < 0.5:
        spare = sum(size + aligned for _, aligned, size in buffers) + rng.randrange(600)
        buffers.insert(0, (True, alignment(), limit - spare))
    return buffers


@pytest.mark.parametrize("arch", ["sm_75", "sm_80", "sm_90a", "sm_100a", "sm_120a"])
@pytest.mark.parametrize("modules", [2, pytest.param(60, marks=pytest.mark.long)])
def test_random_modules_take_no_more_than_their_abi_says(arch, modules):
    rng, limit = random.Random(f"{arch}{modules}"), Arch.named(arch).shared_limit
    for _ in range(modules):
        kernels = [random_buffers(rng, limit) for _ in range(rng.randint(1, 4))]
        text = "".join(kernel_with(f"k{n}", buffers) for n, buffers in enumerate(kernels))
        for (abi, static), buffers in zip(reported(text, arch), kernels, strict=True):
            assert static <= abi.static_shared_bytes <= limit - abi.dynamic_shared_bytes, buffers
            assert static + abi.dynamic_shared_bytes >= sum(size for *_, size in buffers)

"""A call's sizes choose among scheduled variants, which `load` gives by default except on "cpu"."""

import numpy as np
import pytest

from support import ROOT
from support.mock_driver import mocked
from support.variants import BOUNDED, LOOPS, MATRIX, PICK, PICKED, PICKS, aligned
from xdsl_nv.runtime import ArgumentError, CompileError, compile_cubin, load

DENSE = LOOPS.replace(MATRIX, "memref<?x?xi32>")
IMPORTS = f"""
sys.path.append({str(ROOT / "tests")!r})
from support.variants import *
"""


def compiled(kernel):
    return list(kernel._module.abi)


def matrices(rows, columns):
    return aligned(2 * rows * columns).reshape(2, rows, columns)


def program_of(shape):
    type = f"memref<{shape}xi32>"
    kernel = LOOPS.replace(MATRIX, type).replace(") {", ") attributes {nv.private} {", 1)
    return f"""{kernel}
nv.host @main(%x: {type}, %y: {type}) {{
  nv.launch @twice(%x, %y) : {type}, {type}
  nv.host.return
}}"""


def test_sizes_arguments_and_options_choose_the_variant():
    pick = load(PICK, "cpu")["pick"]
    for shape, n, offset, option, number in PICKS:
        y = aligned(2000)[offset:][: np.prod(shape)].reshape(shape)
        y[0, 0], options = -1, {option: 1} if option else {}
        pick(y, n, **options)
        assert (y[0, 0], pick.variant_for(y, n, **options)) == (number, PICKED[number]), shape


def test_a_call_outside_a_kernels_own_ranges_is_refused():
    bounded = load(BOUNDED, "cpu")["bounded"]
    for columns in 2, 4:
        bounded(y := np.zeros((1, columns), "i4"), 0)
        assert y[0, 0] == 7
    for columns, n, message in [
        (1, 0, "dimension 1 of %y must be from 2 to 4, not 1"),
        (5, 0, "dimension 1 of %y must be from 2 to 4, not 5"),
        (3, -1, "%n must be 0, not -1"),
    ]:
        with pytest.raises(ArgumentError, match=f"^@bounded: {message}$"):
            bounded(np.zeros((1, columns), "i4"), n)


def test_which_variants_each_device_and_option_gives():
    def names(device, **options):
        return load(DENSE, device, **options)["twice"].variants

    *scheduled, general = names("ptx")
    assert scheduled
    assert names("ptx", variants=True) == (*scheduled, "twice_fast", "twice_aligned", general)
    assert names("cpu") == ("twice",)
    assert list(compile_cubin(DENSE).abi) == ["twice"]


def test_the_general_kernel_is_lowered_by_load_but_compiled_by_a_call():
    twice = load(DENSE, "ptx")["twice"]
    assert compiled(twice) == []
    assert twice.variant_for(*matrices(4, 8)) == "twice"
    # Its offsets would not fit 32 bits.
    huge = np.lib.stride_tricks.as_strided(aligned(4), (2**21, 2**10), (2**12, 4))
    assert twice.variant_for(matrices(512, 1024)[0], huge) == "twice"
    with pytest.raises(CompileError, match="a kernel cannot be named 'exp'"):
        load(DENSE.replace("@twice", "@exp"), "ptx")


@pytest.mark.long
def test_a_large_call_takes_a_scheduled_variant_unless_it_gives_a_shape():
    for _ in "miss", "hit":
        twice = load(DENSE, "ptx")["twice"]
        x, y = matrices(4099, 72)
        name = twice.variant_for(x, y)
        assert [launch.kernel for launch in twice.profile(x, y)] == compiled(twice) == [name]
        assert twice.abi_of(name).own_shape
        twice(x, y)
        assert (y == 2 * x).all()
        assert twice.variant_for(x, x) == "twice"
        assert [launch.kernel for launch in twice.profile(x, y, block=32)] == ["twice"]
    assert load(DENSE, "ptx", variants=False)["twice"].variants == ("twice",)


@pytest.mark.long
def test_a_program_is_loaded_with_the_variant_that_its_static_sizes_choose():
    main = load(program_of("4099x72"), "ptx")["main"]
    (name,), (x, y) = compiled(main), matrices(4099, 72)
    assert name != "twice"
    assert [launch.kernel for launch in main.profile(x, y)] == [name]
    main(x, y)
    assert (y == 2 * x).all()
    shifted = aligned(x.size + 1)[1:].reshape(x.shape)
    main(shifted, y)
    assert (y == 2 * shifted).all()
    assert compiled(main) == [name, "twice"]


@pytest.mark.long
def test_a_program_of_dynamic_sizes_chooses_at_each_call():
    main = load(program_of("?x?"), "ptx")["main"]
    for shape, is_general in ((4099, 72), False), ((3, 72), True):
        (launch,) = main.profile(*matrices(*shape))
        assert (launch.kernel == "twice") == is_general


@pytest.mark.long
def test_the_members_of_a_specialised_kernel_have_scheduled_variants():
    source = DENSE.replace("xi32>)", "xi32>, %n: index {nv.specialize = #nv.range<1, 2>})", 1)
    twice, (x, y) = load(source, "ptx")["twice"], matrices(4099, 72)
    assert twice.variant_for(x, y, 2, grid=3) == "twice_n2" != twice.variant_for(x, y, 2)
    twice(x, y, 2)
    assert (y == 2 * x).all()
    assert compiled(twice.variant(n=2)) == [twice.variant_for(x, y, 2)]


@pytest.mark.long
def test_a_repeated_call_on_a_gpu_notices_a_number_that_chooses_the_variant():
    script = f"""{IMPORTS}
import ctypes, torch
from xdsl_nv.runtime import Kernel
torch.Tensor.is_cuda, torch.Tensor.get_device = True, lambda self: 0
torch.cuda.is_initialized, current = lambda: True, new_stream()
torch._C._cuda_getCurrentRawStream = lambda device: current
@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, *[ctypes.c_void_p] * 2, ctypes.c_size_t)
def on_launch(name, shape, parameters, size):
    print("ran", name.decode())
    return 0
ctypes.CDLL("libcuda.so.1").mockOnLaunch(on_launch)
Kernel._execute = lambda *given, usual=Kernel._execute: print("checked") or usual(*given)
pick, y = load(PICK)["pick"], torch.from_numpy(aligned(16)).view(4, 4)
for n, options in (0, {{}}), (0, {{}}), (4, {{}}), (4, {{"grid": 1}}), (4, {{}}), (0, {{}}):
    pick(y, n, **options)
    with Gpu.open(0):
        call("cuStreamSynchronize", current)
"""
    assert [line for line in mocked(script) if line.startswith(("checked", "ran"))] == [
        *["checked", "ran pick_fast", "ran pick_fast", "checked", "ran pick_square"],
        *["checked", "ran pick_fast", "ran pick_square", "ran pick_fast"],
    ]

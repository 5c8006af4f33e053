"""The habits of Triton, NumPy and PyTorch work, or their error names the way out."""

import re

import numpy as np
import pytest

from support.python_kernels import imported
from xdsl_nv.frontend import language as nv

X = np.zeros((8, 8), np.float32)
ADVISED = {
    "nv.program_id(0)": 'bind="BIDx"',
    "nv.cdiv(n, 4)": "nv has no cdiv; use nv.ceildiv",
    "nv.float32": "use nv.f32",
    "nv.sigmod(t)": "did you mean nv.sigmoid?",
    "nv.sum(x)": "take a tile of it with nv.load",
    "nv.max(t, t)": "use nv.maximum",
    "t.sum(dim=0)": "error: sum() got an unexpected keyword argument 'dim'; use axis=",
    "t.exp()": "tile<8xf32> has no .exp; use nv.exp",
    "t.unsqueeze(0)": "t[:, None]",
    "nv.load(x, (0, 0), 8, other=0)": "use fill=",
    "nv.range(n, num_stages=3)": "use stages=",
    "nv.thread_id(0)": 'an axis is a name, not 0: "TIDx"',
    "x.T": "pass the transposed array",
    "x.reshape(-1)": "pass the reshaped array",
    "x.stride(0)": "write x[i, j]",
    "x.size(0)": "x.shape[0]",
    "nv.i4.itemsize": "no fixed size in whole bytes",
    "nv.load(k, 0, 8, fill=-math.inf)": "np.iinfo(x.dtype).min",
    "(t > 0) and (t < n)": "&, | and ~",
    "not t > 0": "&, | and ~",
    "nv.zeros(100)": "error: a tile needs sides that are powers of two",
    "nv.arange(n, n + 8)": "nv.Const",
    "nv.load(x, (0, nv.arange(8)), 8)": "not tile<8xindex>; `gather`",
    "t[n]": "nv.static_range",
    "s = 0\n    for i in nv.range(n, bind='TIDx'): s += k[i]; k[i] = s": "nv.scan",
}


@pytest.mark.parametrize("code", ADVISED)
def test_the_error_names_the_way_out(code, tmp_path):
    text = f"@nv.kernel\ndef f(x, k, n):\n    t = nv.load(x, (0, 0), 8)\n    {code}\n"
    with pytest.raises(nv.CompileError) as caught:
        imported(tmp_path / "habit.py", text).f.module(X, np.zeros(8, np.int32), 8)
    assert ADVISED[code] in str(caught.value)
    assert not re.search("Term|Weak|Exception", caught.value.message)


def test_a_launch_as_in_triton():
    @nv.kernel
    def clear(x):
        x[0, 0] = 0

    with pytest.raises(TypeError, match=r"takes no \[grid\]"):
        clear[(1,)](X)
    with pytest.raises(nv.ArgumentError, match=r"nv\.Schedule\(warps="):
        clear(X, num_warps=4)


def test_a_cell_magic_is_named():
    with pytest.raises(nv.CompileError, match="%%time"):
        exec(compile("@nv.kernel\ndef f(x): pass", "<timed exec>", "exec"), {"nv": nv})


def test_a_message_says_which_of_its_fields_it_cannot_fill():
    @nv.kernel
    def short(x, most: nv.Const[int]):
        if len(x) > most:
            raise ValueError(f"{len(x)} is over {most}")

    assert "<the run-time value of len(x)> is over 4" in str(short.module(X, 4))


def of_numpy(lib, t, low):
    """Each gives 8 numbers."""
    return (
        *(lib.sum(t, 0), lib.prod(t, axis=1), lib.max(t, axis=0), lib.min(t, 1), lib.mean(t, 0)),
        *(lib.argmax(t, 1), lib.argmin(t, axis=0), lib.cumsum(t, 1)[2], t.mean(axis=1)),
        *(lib.clip(t, low, 1)[0], t.clip(max=low)[1], lib.zeros_like(t)[0], t[0] - t.mean()),
        *(lib.full_like(t, low)[0], t.astype(np.int32).mean(0), t[3] * t.dtype.itemsize),
    )


@pytest.mark.long
def test_numpys_names_give_what_numpy_does():
    @nv.kernel
    def compute(x, y, low):
        t = nv.load(x, (0, 0), (8, 8))
        rows = *of_numpy(nv, t, low), nv.arange(3, 11), nv.arange(20, -4, -3), nv.arange(8, nv.f32)
        for n, row in enumerate(rows):
            nv.store(y, (n, 0), row)

    x = np.random.default_rng(0).normal(0, 2, (8, 8)).astype(np.float32)
    expected = [*of_numpy(np, x, -0.5), np.arange(3, 11), np.arange(20, -4, -3), np.arange(8)]
    compute(x, y := np.full((len(expected), 8), np.nan, np.float32), -0.5, device="ptx")
    np.testing.assert_allclose(y, expected, rtol=1e-5, atol=1e-6)


def test_numpys_own_functions_build_the_same_and_keep_the_dtype():
    @nv.kernel
    def compute(x, low, lib: nv.Const):
        t = nv.load(x, (0, 0), (8, 8))
        assert t.clip(low).dtype == t.mean().dtype == lib.zeros_like(t).dtype == x.dtype
        for n, row in enumerate(of_numpy(lib, t, low)):
            nv.store(x, (n, 0), row)

    halves = X.astype(np.float16)
    assert str(compute.module(halves, 0.5, np)) == str(compute.module(halves, 0.5, nv))


def square(x, side):
    return nv.load(x, (0, 0), (side, side))


def element(x, i):
    return x[i, 0]


def assert_called_from(error, helper, call):
    lines = str(error).splitlines()
    assert helper in lines[1]
    assert lines[3].endswith("note: called from here")
    assert call in lines[4]


@pytest.mark.parametrize("side", [5, 512], ids=["while building", "while lowering"])
def test_an_error_shows_which_call_of_a_helper_it_is_in(side):
    @nv.kernel
    def copies(x, y):
        nv.store(y, (0, 0), square(x, 4))
        nv.store(y, (0, 0), square(x, side))

    with pytest.raises(nv.CompileError) as caught:
        copies.source(X, X)
    assert_called_from(caught.value, "nv.load", "square(x, side)")


@pytest.mark.long
def test_a_fault_shows_which_call_of_a_helper_it_is_in():
    @nv.kernel
    def reads(x):
        x[1, 0] = element(x, 1)
        x[1, 1] = element(x, len(x))

    with pytest.raises(nv.KernelFault) as caught:
        reads(X.copy(), device="ptx")
    assert_called_from(caught.value, "x[i, 0]", "element(x, len(x))")


@pytest.mark.long
def test_the_profile_takes_a_print_for_no_array():
    @nv.kernel
    def prints(x):
        x[0, 0] += 1
        print("now", x[0, 0])

    launch = prints.profile(X.copy())[0]
    assert "local memory" not in [finding.cause for finding in launch.findings]


@pytest.mark.long
def test_the_profile_counts_the_lines_that_it_leaves_out(tmp_path):
    body = "".join(f"    x[{n}] += {n + 1}\n" for n in range(12))
    kernel = imported(tmp_path / "many.py", f"@nv.kernel\ndef f(x):\n{body}").f
    profile = kernel.profile(np.zeros(12, np.float32))
    shown = len(re.findall(r"^ +\d+ .*(?:\+=|def f)", str(profile), re.MULTILINE))
    assert f"Not shown: {len(profile[0].lines) - shown} lines" in str(profile)

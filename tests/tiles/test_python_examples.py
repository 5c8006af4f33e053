import pytest

from examples.kernels import check
from examples.kernels.check import CASES

UNALIGNED = {
    "gemm": (67, 259, 131),
    "scaled_gemm": (5, 131, 259),
    "int4_gemm": (67, 9, 130),
    "grouped_gemm": ([3, 130], 67, 71),
    "attention": (2, 67, 128),
    "decode": ([37], 16, 64, 16),
    "sort": (2, 77),
    "top_k": (1, 600, 256),
}


def runner(device, arch):
    def run(kernel, *arguments, **constants):
        kernel = kernel.with_options(device=device, arch=arch)
        for launch in kernel.profile(*arguments, **constants) if device == "ptx" else ():
            assert launch.spill_bytes == 0
            assert launch.shared_wavefronts <= 1.05 * launch.ideal_shared_wavefronts
        kernel(*arguments, **constants)

    return run


def test_paged_decoding_matches_numpy():
    check.check_decode(runner("cpu", "sm_90a"), [1, 70], 4, 32, 16)


@pytest.mark.long
@pytest.mark.sweep
@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(
    ("device", "arch", "is_aligned"),
    [
        ("ptx", "sm_90a", True),
        ("ptx", "sm_80", True),
        ("cpu", "sm_90a", True),
        ("ptx", "sm_90a", False),
    ],
)
def test_each_matches_numpy_with_no_fault_spill_or_bank_conflict(
    name, device, arch, is_aligned, request
):
    function, sizes = CASES[name]
    if (name, arch) == ("scaled_gemm", "sm_80"):
        function(runner("cpu", arch), *sizes)  # Its results must be right all the same.
        reason = "sm_80 widens fp8, which spills and has bank conflicts"
        request.applymarker(pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True))
    function(runner(device, arch), *(sizes if is_aligned else UNALIGNED[name]))


@pytest.mark.gpu
@pytest.mark.parametrize("name", CASES)
def test_each_matches_numpy_on_a_gpu(name):
    function, sizes = CASES[name]
    for each in (sizes, UNALIGNED[name]):
        function(runner("cuda", None), *each)

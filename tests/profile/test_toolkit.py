import sys

import pytest

from xdsl_nv.runtime import MissingDependency
from xdsl_nv.runtime.compile import toolkit
from xdsl_nv.runtime.compile.toolkit import find_program, include_folders


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Hides this machine's CUDA, and makes files under site/nvidia, home or system."""
    monkeypatch.setattr(sys, "path", [str(tmp_path / "site")])
    monkeypatch.setattr(toolkit, "_SYSTEM_TOOLKIT", tmp_path / "system")
    monkeypatch.setenv("CUDA_HOME", str(tmp_path / "home"))

    def install(name):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o755)
        return path

    return install


def test_wheels_come_before_cuda_home_and_that_before_the_system(install):
    for root in ("system", "home", "site/nvidia/cuda_nvcc", "site/nvidia/cu13"):
        assert install(f"{root}/bin/ptxas") == find_program("ptxas")


def test_headers_of_cuda_13_are_in_one_folder(install):
    folder = install("site/nvidia/cu13/include/cuda_runtime.h").parent
    install("site/nvidia/cu13/include/cccl/cuda/barrier")
    install("site/nvidia/cuda_nvcc/include/crt/host_config.h")
    assert include_folders() == [folder, folder / "cccl"]


def test_headers_of_cuda_12_are_in_several_wheels(install):
    runtime = install("site/nvidia/cuda_runtime/include/cuda_runtime.h").parent
    compiler = install("site/nvidia/cuda_nvcc/include/crt/host_config.h").parents[1]
    assert include_folders() == [runtime, compiler]


def test_a_wheel_without_the_header_is_passed_over(install):
    install("site/nvidia/cu13/include/nvrtc.h")
    assert [install("system/include/cuda_runtime.h").parent] == include_folders()


def test_what_is_missing_names_its_wheel(install):
    install("home/bin/nvdisasm").chmod(0o644)
    with pytest.raises(MissingDependency, match="install nvidia-cuda-nvdisasm with pip"):
        find_program("nvdisasm")
    with pytest.raises(MissingDependency, match=r"cuda_fp16\.h .* install nvidia-cuda-runtime"):
        include_folders("cuda_fp16.h")

import numpy as np
import pytest

from support import cuda
from support.toolkit import nvcc
from xdsl_nv.lowering.names import is_kernel_name
from xdsl_nv.runtime import CompileError, load

NAMES = ["main", "exp", "a.b-c", "a_b_c", "int", "9", "__half", "größe */ \\22", "k_param_0", "x"]
NAMES += ["printf", "threadIdx", "xdsl_nv", "std", "_", "lane"]
CALLS = "".join(
    f'%v{n + 1} = func.call @"{name}"(%v{n}) : (i32) -> i32\n' for n, name in enumerate(NAMES)
)
SOURCE = "".join(
    f"""func.func @"{name}"(%x: i32) -> i32 {{ %bit = nv.constant {1 << n} : i32
      %y = nv.add %x, %bit : i32  func.return %y : i32 }}\n"""
    for n, name in enumerate(NAMES)
)
SOURCE += f"""nv.kernel @k(%x: memref<i32>) {{ %v0 = nv.load %x[] : memref<i32>
  {CALLS} nv.store %v{len(NAMES)}, %x[] : memref<i32> }}"""


def test_a_device_function_may_have_any_name(device):
    load(SOURCE, device)["k"](x := np.zeros((), "i4"), block=1)
    assert x == 2 ** len(NAMES) - 1


@pytest.mark.long
def test_nvcc_takes_those_functions(tmp_path):
    (tmp_path / "k.cu").write_text(cuda(SOURCE))
    nvcc("-c", tmp_path / "k.cu", "-o", tmp_path / "k.o")


@pytest.mark.parametrize("name", ["main", "exp", "a.b-c", "int", "9", "xdsl_nv", "Array"])
def test_a_name_that_a_kernel_cannot_have(name):
    assert not is_kernel_name(name)
    with pytest.raises(CompileError, match="a kernel cannot be named"):
        cuda(f'nv.kernel @"{name}"() {{}}')


def test_names_that_a_kernel_can_have():
    assert all(map(is_kernel_name, ["main_kernel", "forward", "softmax_2"]))

import numpy as np
import pytest

from support import cuda, shared
from support.toolkit import nvcc
from xdsl_nv.runtime import CompileError, DriverError, FaultKind, KernelFault, load
from xdsl_nv.runtime.gpu.module import explained

MESSAGE = '100%s of {} {s} "größe" \\'
WRITTEN = MESSAGE.replace("\\", "\\\\").replace('"', '\\"')
BUFFERS = "%x: memref<?xi32> {nv.restrict}, %y: memref<?xi32> {nv.restrict}, %at: index"
START = """%c0 = nv.constant 0 : index  %c1 = nv.constant 1 : index  %c8 = nv.constant 8 : index
  %n = nv.dim %x, 0 : memref<?xi32>  %zero = nv.constant 0 : i32"""
CHECK = f'%fits = nv.lt %at, %n : index\n  nv.assert %fits, "{WRITTEN}"'
LOAD = "%v = nv.load %x[%at] : memref<?xi32>"
STORE = "nv.store %v, %y[%i] : memref<?xi32>"
THREADS, BLOCKS = (f"nv.for {axis} %i = %c0 to %c8 step %c1" for axis in ("TIDx", "BIDx"))
BODIES = {
    "in_loop": f"{THREADS} {{ {CHECK}\n {LOAD} {STORE} }}",
    "before_threads": f"{CHECK}\n {LOAD} {THREADS} {{ {STORE} }}",
    "before_blocks": f"{CHECK}\n {BLOCKS} {{ {LOAD} {STORE} }}",
    "in_branch": f"""%is_far = nv.gt %at, %c1 : index
      nv.if %is_far {{ {CHECK}\n }} {THREADS} {{ {LOAD} {STORE} }}""",
    "in_call": f"""func.call @check(%at, %n) : (index, index) -> ()
      {THREADS} {{ {LOAD} {STORE} }}""",
    "after_reduction": f"""
      %sum = nv.for BIDx %j = %c0 to %c8 step %c1 iter_args(%total = %c0) -> (index) {{
        %more = nv.add %total, %at : index
        nv.yield %more : index
      }}
      %limit = nv.mul %n, %c8 : index  %fits = nv.lt %sum, %limit : index
      nv.assert %fits, "{WRITTEN}"
      {BLOCKS} {{ {LOAD} {STORE} }}""",
}
FUNCTION = f"func.func @check(%at: index, %n: index) {{ {CHECK}\n func.return }}\n"
SOURCE = FUNCTION + "\n".join(
    f"nv.kernel @{name}({BUFFERS}) {{ {START}\n {body} }}" for name, body in BODIES.items()
)


def test_a_failed_assertion_raises_before_the_access(simulated):
    program, x = load(SOURCE, simulated), np.arange(4, dtype="i4")
    for name in BODIES:
        program[name](x, y := np.zeros(8, "i4"), 3)
        assert y.tolist() == [3] * 8
        with pytest.raises(KernelFault) as fault:
            program[name](x, y := np.zeros(8, "i4"), 4)
        (party,) = fault.value.parties
        assert fault.value.kind is FaultKind.ASSERTION, name
        assert party.description.endswith(f"fails the assertion: {MESSAGE}")
        assert "nv.assert" in party.position.text
        assert not y.any()


@pytest.mark.parametrize("name", [name for name in BODIES if name != "after_reduction"])
def test_every_thread_asserts_without_waiting(name):
    text = cuda(f"{FUNCTION} nv.kernel @k({BUFFERS}) {{ {START}\n {BODIES[name]} }}")
    assert text.count("__global__") == 1
    assert "__syncthreads" not in text
    assert "is_first" not in text


def test_code_that_runs_once_asserts_in_its_one_thread():
    body = f"""{THREADS} {{ nv.store %zero, %y[%i] : memref<?xi32> }}
      nv.for %i = %c0 to %n step %c1 {{
        %v = nv.load %x[%i] : memref<?xi32>  %fits = nv.gt %v, %zero : i32
        nv.assert %fits, "not positive"
        nv.store %zero, %x[%i] : memref<?xi32>
      }}"""
    assert "__syncthreads" not in cuda(f"nv.kernel @k({BUFFERS}) {{ {START}\n {body} }}")


def test_cf_assert_guards_the_access():
    text = """nv.kernel @f(%x: memref<4xf32>, %y: memref<4xf32>, %fits: i1) {
      cf.assert %fits, "sizes {differ}"
      linalg.copy ins(%x : memref<4xf32>) outs(%y : memref<4xf32>)
    }"""
    with pytest.raises(KernelFault, match=r"(?s):2:.*sizes {differ}"):
        load(text, "cpu")["f"](np.ones(4, "f4"), y := np.zeros(4, "f4"), False, block=1)
    assert not y.any()


@pytest.mark.long
def test_nvcc_compiles_it_without_an_include(tmp_path):
    (tmp_path / "k.cu").write_text(cuda(SOURCE))
    nvcc("-ptx", "-DNDEBUG", "-Werror=all-warnings", tmp_path / "k.cu", "-o", tmp_path / "k.ptx")
    assert "__assertfail" in (tmp_path / "k.ptx").read_text()


def test_the_drivers_error_is_an_assertion():
    error = DriverError("cuStreamSynchronize failed with CUDA_ERROR_ASSERT")
    assert explained(error, "k").kind is FaultKind.ASSERTION


def test_copies_cannot_start_ahead_of_an_assertion():
    body = f"""%tile = nv.alloc : {shared("8xi32")}
      nv.for %k = %c0 to %n step %c8 stages(2) {{
        nv.tile_copy %x[%k] to %tile[] : memref<?xi32>, {shared("8xi32")}
        {CHECK}
        {THREADS} {{ %v = nv.load %tile[%i] : {shared("8xi32")} {STORE} }}
      }}"""
    with pytest.raises(CompileError, match="cannot guard the copies of a loop with stages"):
        cuda(f"nv.kernel @k({BUFFERS}) {{ {START}\n {body} }}")

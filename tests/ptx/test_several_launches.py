"""Calls that make several launches: one for each stream, or one after another."""

import numpy as np
import pytest

from xdsl_nv.runtime import KernelFault, load
from xdsl_nv.runtime.cpu.ptx import counting

X = "memref<?xi32>"
STREAMS = f"""
nv.kernel @k(%x: {X}, %y: {X}, %stride: index) {{
  %c0 = nv.constant 0 : index %c1 = nv.constant 1 : index %c4 = nv.constant 4 : index
  nv.for Stream %i = %c0 to %c4 step %c1 {{
    %j = nv.mul %i, %stride : index
    %v = nv.load %x[%i] : {X} %old = nv.load %y[%j] : {X} %new = nv.add %v, %old : i32
    nv.store %new, %y[%j] : {X}
  }}
}}"""


@pytest.mark.parametrize("device", ["cpu", "ptx"])
def test_nothing_orders_the_launches_of_a_stream_loop(device):
    k, x, y = load(STREAMS, device)["k"], np.arange(1, 9, dtype="i4"), np.zeros(4, "i4")
    k(x, y, 1)
    assert y.tolist() == [1, 2, 3, 4]
    with pytest.raises(KernelFault, match=r"(?s)race.*block 0 in stream 1 .*block 0 in stream 0 "):
        k(x, y, 0)


def after_an_increment(name, statement):
    """The second loop has %v, which the first wrote in another block."""
    return f"""
    nv.kernel @{name}(%x: {X}, %y: {X} {{nv.restrict}}) {{
      %c0 = nv.constant 0 : index %c1 = nv.constant 1 : index %n = nv.dim %x, 0 : {X}
      %zero = nv.constant 0 : i32 %one = nv.constant 1 : i32 %last = nv.sub %n, %c1 : index
      nv.for BIDx %i = %c0 to %n step %c1 {{
        %old = nv.load %x[%i] : {X} %new = nv.add %old, %one : i32 nv.store %new, %x[%i] : {X}
      }}
      nv.segmenter_set
      nv.for BIDx %i = %c0 to %n step %c1 {{
        %j = nv.sub %last, %i : index %v = nv.load %x[%j] : {X} {statement}
      }}
    }}"""


SECOND = {
    "copies": f"nv.store %v, %y[%i] : {X}",
    "gathers": f"""%k = nv.cast %v : i32 to index %w = nv.load %x[%k] : {X}
      nv.store %w, %y[%i] : {X}""",
    "checks": f"""%is_wrong = nv.ne %v, %one : i32
      nv.if %is_wrong {{ nv.store %v, %y[%n] : {X} }}""",
}


@pytest.fixture(scope="module")
def program():
    return load("".join(map(after_an_increment, SECOND, SECOND.values())), "ptx")


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    monkeypatch.setattr(counting, "_WORK_LIMIT", 50)


@pytest.mark.parametrize(("name", "is_sampled"), [("copies", 1), ("gathers", 0), ("checks", 0)])
def test_a_launch_is_sampled_unless_a_later_one_needs_its_results(program, name, is_sampled):
    x, y = np.zeros((2, 256), "i4")
    first, second = program[name].profile(x, y)
    assert (first.sampled, second.sampled) == (is_sampled, True)
    assert is_sampled or (x == 1).all()


def test_a_real_fault_after_a_sample_is_raised(program):
    with pytest.raises(KernelFault, match="out of bounds"):
        program["checks"].profile(*np.full((2, 256), 5, "i4"))

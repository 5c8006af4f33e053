"""NVVM widens loads and speculates them. Only what the program asked for is judged."""

import numpy as np
import pytest

from support import kernel, shared
from xdsl_nv.runtime import KernelFault, load

X, S = "memref<?xf32>", shared("4xf32")
START = f"""
  %s = nv.alloc : {S} %c2 = nv.constant 2 : index %c3 = nv.constant 3 : index
  %zero = nv.constant 0.0 : f32 %v = nv.load %x[%t] : {X}
  %is_negative = nv.lt %v, %zero : f32 %is_positive = nv.gt %v, %zero : f32
"""
WRITE = f"nv.if %is_negative {{ nv.store %v, %s[%t] : {S} }}\n"
THREE = f"""
  %a0 = nv.load %s[%c0] : {S} %a1 = nv.load %s[%c1] : {S} %a2 = nv.load %s[%c2] : {S}
  %u = nv.add %a0, %a1 : f32 %r = nv.add %u, %a2 : f32
"""


def chosen(test, index="%c0"):
    return f"""%r = nv.if {test} -> (f32) {{ %a = nv.load %s[{index}] : {S} nv.yield %a : f32 }}
      else {{ nv.yield %v : f32 }}\n"""


BODIES = {
    "three": f"{WRITE} nv.barrier {THREE}",
    "beside": f"{WRITE} nv.barrier {THREE} nv.if %first {{ nv.store %r, %s[%c3] : {S} }}"
    f" nv.barrier %z = nv.load %s[%c3] : {S} nv.store %z, %x[%t] : {X}",
    "branch": f"{WRITE} nv.barrier {chosen('%is_positive')}",
    "indexed": f"{WRITE} nv.barrier %i = nv.sub %c3, %t : index {chosen('%is_positive', '%i')}",
    "after": f"{WRITE} {chosen('%is_positive')}",
    "before": f"{chosen('%is_positive')} {WRITE}",
    "held": f"nv.store %v, %s[%t] : {S} nv.barrier {chosen('%is_positive')} {WRITE} nv.barrier",
    "loop": f"""{WRITE} nv.barrier %n = nv.cast %v : f32 to index
      %r = nv.for %i = %c0 to %n step %c1 iter_args(%sum = %v) -> (f32) {{
        %a = nv.load %s[%c0] : {S} %next = nv.add %sum, %a : f32 nv.yield %next : f32 }}""",
}


@pytest.fixture(scope="module")
def run():
    texts = (
        kernel(f"%x: {X}, %y: {X}", f"{START} {body} nv.store %r, %y[%t] : {X}").replace(
            "@k(", f"@{name}("
        )
        for name, body in BODIES.items()
    )
    program = load("".join(texts), "ptx")

    def run(name, x):
        program[name](np.array(x, "f4"), y := np.zeros(4, "f4"), block=4)
        return y.tolist()

    return run


@pytest.mark.parametrize(
    ("name", "x", "expected"),
    [
        ("three", [-1, -2, -4, 0], [-7] * 4),
        ("beside", [-1, -2, -4, -8], [-7] * 4),
        ("branch", [0, 0, 0, 0], [0, 0, 0, 0]),
        ("branch", [-3, 1, 0, 0], [-3, -3, 0, 0]),
        ("indexed", [-3, 0, 0, 1], [-3, 0, 0, -3]),
        ("after", [-3, 0, 0, 0], [-3, 0, 0, 0]),
        ("before", [-3, 0, 0, 0], [-3, 0, 0, 0]),
        ("held", [-3, 0, 0, 0], [-3, 0, 0, 0]),
        ("loop", [0, 0, 0, 0], [0, 0, 0, 0]),
        ("loop", [-3, 2, 0, 0], [-3, -4, 0, 0]),
    ],
)
def test_what_is_not_used_is_no_fault(run, name, x, expected):
    assert run(name, x) == expected


@pytest.mark.parametrize(
    ("name", "x", "kind"),
    [
        ("three", [-1, -2, 0, 0], "uninitialised read"),
        ("branch", [0, 1, 0, 0], "uninitialised read"),
        ("indexed", [0, 1, 0, 0], "uninitialised read"),
        ("loop", [0, 2, 0, 0], "uninitialised read"),
        ("after", [-3, 1, 0, 0], "race"),
        ("before", [-3, 1, 0, 0], "race"),
        ("held", [-3, 1, 0, 0], "race"),
    ],
)
def test_what_is_used_is_judged(run, name, x, kind):
    with pytest.raises(KernelFault) as caught:
        run(name, x)
    assert caught.value.kind == kind


def test_a_load_that_is_merged_from_two_branches_keeps_its_line():
    text = kernel(f"%x: {X}, %y: {X}", f"""
      %far = nv.constant 256 : index %i = nv.add %t, %far : index %q = nv.eq %t, %c1 : index
      %r = nv.if %q -> (f32) {{
        %u = nv.load %x[%i] : {X} nv.yield %u : f32
      }} else {{
        %u = nv.load %y[%t] : {X} nv.yield %u : f32
      }}
      nv.store %r, %y[%t] : {X}""")  # fmt: skip
    memory = np.zeros(4096, "f4")
    with pytest.raises(KernelFault) as caught:
        load(text, "ptx")["k"](memory[:32], memory[-32:], block=32)
    assert "nv.load %x" in caught.value.parties[0].position.text

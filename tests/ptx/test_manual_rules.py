"""Corners of the PTX manual that only inline PTX reaches: scopes, literals, waits and order."""

import numpy as np
import pytest

from support import kernel
from xdsl_nv.runtime import CompileError, KernelFault, load

MBARRIER = """.shared .align 8 .b64 mb; .reg .pred p, q; .reg .b32 n; setp.eq.u32 p, %1, 0;
  @p mbarrier.init.shared.b64 [mb], 1; bar.sync 0;"""
TEST = "mbarrier.test_wait.parity.shared.b64 q, [mb], 0;"
TILE = """.shared .align 1024 .b8 s[4096]; .reg .b32 a, n; .reg .b64 d; .reg .f32 x<8>;
  mov.u32 a, s; mad.lo.u32 n, %1, 32, a; st.shared.v4.u32 [n], {0, 0, 0, 0};
  st.shared.v4.u32 [n+16], {0, 0, 0, 0}; fence.proxy.async; bar.sync 0; shr.u32 a, a, 4;
  cvt.u64.u32 d, a; or.b64 d, d, 0x1000080000;"""
FENCE = "wgmma.fence.sync.aligned;"
NARROW, WIDE = (
    f"wgmma.mma_async.sync.aligned.m64n{2 * n}k16.f32.f16.f16"
    f" {{{', '.join(f'x{i}' for i in range(n))}}}, d, d, 1, 1, 1, 0, 0;"
    for n in (4, 8)
)


def with_wgmma(text):
    ones = "".join(f"mov.f32 x{n}, 1.0;" for n in range(8))
    return f"""{TILE} {ones} {FENCE} {text}
      wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0; mov.b32 %0, x0;"""


def message(signal, wait="ld.acquire.gpu.u32 %0, [%3+8];", then=""):
    """Block 0 writes 42 and signals, and block 1 waits and reads it."""
    return f""".reg .pred p; setp.eq.u32 p, %2, 0; @!p bra R; st.u32 [%3], 42; {signal} bra E;
      R: {wait} setp.eq.u32 p, %0, 0; @p bra R; {then} E: ld.u32 %0, [%3];"""


SIGNAL, POLL = "st.relaxed.gpu.u32 [%3+8], 1;", "ld.relaxed.gpu.u32 %0, [%3+8];"
EXITING = ".reg .pred p; setp.{}.u32 p, %1, 32; @p exit; {}; mov.u32 %0, 1;".format
ODD = ".reg .pred p, q; .reg .b32 m, n; and.b32 n, %1, 1; setp.eq.u32 p, n, 1;"
TWO_BLOCKS, WARPGROUP, TWO_WARPS = {"grid": 2}, {"block": 128}, {"block": 64}
# %1 is the thread, %2 the block, and %3 points to zeros. Each has its greatest result, or a fault.
CASES = {
    "count": (".reg .b32 t<8>; mov.u32 t5, 7; { .reg .b32 t<2>; add.u32 %0, t5, 1; }", {}, 8),
    "compilers_name": (".reg .b32 %r<1>; mov.u32 %r0, 5; add.u32 %0, %1, %r0;", {"block": 4}, 8),
    "declared_late": (".reg .b32 t; mov.u32 t, 7; { mov.u32 %0, t; .reg .b32 t; }", {}, 7),
    "negative_f64": (
        ".reg .f64 f; mov.f64 f, -0d3FF0000000000000; mov.b64 {_, %0}, f;",
        {},
        0xBFF00000,
    ),
    "negative_f32": (".reg .f32 f; mov.f32 f, -0d3FF0000000000000; mov.b32 %0, f;", {}, 0xBF800000),
    "overflow": (".reg .f32 f; mov.f32 f, 1e40; mov.b32 %0, f;", {}, 0x7F800000),
    "lop3_table": ("lop3.b32 %0, 0x35, 0x0f, 0x640, (0xf0 & 0xcc) | 0xaa;", {}, 0x35 & 0xF | 0x640),
    "expression": ("add.s32 %0, 100, -(1 << 2) + -7 / 2 * (3 > 2 ? 5 : 6);", {}, 100 - 4 - 3 * 5),
    "offset": ("st.u32 [%3+2*4], ~0 >> 60; ld.u32 %0, [%3+8];", {}, 15),
    "converged": ("activemask.b32 %0;", {"block": 20}, 2**20 - 1),
    "diverged": (
        f"""{ODD} @p bra E; activemask.b32 n; E: activemask.b32 %0; sub.u32 %0, %0, n;
        @p mov.u32 %0, 0;""",
        TWO_WARPS,
        0xAAAAAAAA,
    ),
    "converged_in_a_loop": (
        f"""{ODD} mov.u32 n, 0; mov.u32 %0, 0; L: @p bra S; activemask.b32 m; or.b32 %0, %0, m;
        S: not.pred p, p; add.u32 n, n, 1; setp.lt.u32 q, n, 2; @q bra L;""",
        TWO_WARPS,
        0xAAAAAAAA,
    ),
    "converged_beside_a_spin": (
        f"""{ODD} @p bra L; activemask.b32 %0; {SIGNAL} bra E;
        L: add.u32 n, n, 1; {POLL} setp.eq.u32 q, %0, 0; @q bra L; E:""",
        {"block": 32},
        0x55555555,
    ),
    "tries": (
        f"""{MBARRIER} mov.u32 %0, 0;
        L: {TEST} add.u32 %0, %0, 1; setp.lt.and.u32 p, %0, 2000, !q; @p bra L;""",
        {},
        2000,
    ),
    "tries_for_ever": (f"{MBARRIER} L: {TEST} @!q bra L; mov.u32 %0, 0;", {}, "deadlock"),
    "test_beside_a_count": (
        f"""{MBARRIER} mov.u32 n, 0; mov.u32 %0, 0; @!p bra L; {TEST} {TEST} {SIGNAL} bra E;
        L: add.u32 n, n, 1; {POLL} setp.eq.u32 q, %0, 0; @q bra L; E:""",
        {"block": 2},
        1,
    ),
    "timeout": (
        f""".reg .pred p; .reg .b64 end, now; mov.u64 end, %clock64; add.u64 end, end, 100000;
        L: {POLL} mov.u64 now, %clock64; setp.lt.u64 p, now, end; setp.eq.and.u32 p, %0, 0, p;
        @p bra L;""",
        {},
        0,
    ),
    "exit_first": (EXITING("lt", "barrier.sync 1"), TWO_WARPS, 1),
    "exit_last": (EXITING("ge", "barrier.sync 0"), TWO_WARPS, 1),
    "exit_counted": (EXITING("ge", "barrier.sync 1, 64"), TWO_WARPS, "deadlock"),
    "exit_aligned": (EXITING("ge", "bar.sync 0"), TWO_WARPS, "divergent barrier"),
    "wgmmas": (with_wgmma(NARROW + NARROW + FENCE + WIDE), WARPGROUP, 0x3F800000),
    "move_in_flight": (with_wgmma(f"{NARROW} mov.f32 x0, 1.0;"), WARPGROUP, "wgmma in flight"),
    "move_unfenced": (with_wgmma(f"mov.b32 x0, %1; {NARROW}"), WARPGROUP, "missing wgmma fence"),
    "two_shapes": (with_wgmma(NARROW + WIDE), WARPGROUP, "missing wgmma fence"),
    "release": (message("st.release.gpu.u32 [%3+8], 1;"), TWO_BLOCKS, 42),
    "release_then_store": (message(f"st.release.gpu.u32 [%3+8], 0; {SIGNAL}"), TWO_BLOCKS, 42),
    "release_elsewhere": (message(f"st.release.gpu.u32 [%3+4], 1; {SIGNAL}"), TWO_BLOCKS, "race"),
    "fences": (message(f"fence.release.gpu; {SIGNAL}", POLL, "fence.acquire.gpu;"), TWO_BLOCKS, 42),
    "no_release": (message(f"fence.acquire.gpu; {SIGNAL}"), TWO_BLOCKS, "race"),
    "no_acquire": (
        message(f"fence.release.gpu; {SIGNAL}", POLL, "fence.release.gpu;"),
        TWO_BLOCKS,
        "race",
    ),
    "no_arrival": (
        f"{MBARRIER} mbarrier.arrive.shared.b64 _, [mb], %2; mov.u32 %0, 0;",
        {},
        "bad operand",
    ),
    "local_as_global": (
        """.local .b32 l; .reg .b64 a; st.local.u32 [l], 3; cvta.local.u64 a, l;
        ld.global.u32 %0, [a];""",
        {},
        "out of bounds",
    ),
}
PROFILED = {
    "guarded": ".reg .pred p; setp.eq.u32 p, %2, 1; @p bar.sync 0; mov.u32 %0, 0;",
    "chain": """.reg .pred p; .reg .b64 a; mad.wide.u32 a, %2, 4, %3; mov.u32 %0, 0;
      setp.eq.u32 p, %2, 0; @p bra E; L: ld.acquire.gpu.u32 %0, [a+-4]; setp.eq.u32 p, %0, 0;
      @p bra L; E: st.release.gpu.u32 [a], 1;""",
    "names_barrier": "bar.sync %1, 32; mov.u32 %0, 0;",
}
X = "memref<?xui32>"
DIVERGENT = kernel("", """
  %c32 = nv.constant 32 : index %is_low = nv.lt %t, %c32 : index
  nv.if %is_low {
    nv.inline_ptx "barrier.sync.aligned 0;" () : () -> ()
  } else {
    nv.inline_ptx "bar.sync 0;" () : () -> ()
  }""")  # fmt: skip


def running(name, ptx):
    body = f""" %size = nv.extent TIDx %start = nv.mul %b, %size : index
      %i = nv.add %start, %t : index
      %t32 = nv.cast %t : index to ui32 %b32 = nv.cast %b : index to ui32
      %r = nv.inline_ptx "{{ {" ".join(ptx.split())} }}" (%t32, %b32, %p)
        : (ui32, ui32, !nv.ptr<ui32>) -> ui32
      nv.store %r, %out[%i] : {X}"""
    return kernel(f"%out: {X}, %p: !nv.ptr<ui32>", body).replace("@k(", f"@{name}(")


@pytest.fixture(scope="module")
def program():
    texts = {name: case[0] for name, case in CASES.items()} | PROFILED
    return load(DIVERGENT + "".join(map(running, texts, texts.values())), "ptx", arch="sm_90a")


@pytest.mark.parametrize("name", CASES)
def test_a_rule(program, name):
    _, shape, expected = CASES[name]
    out = np.zeros(128, "u4")
    try:
        program[name](out, np.zeros(4, "u4"), **{"grid": 1, "block": 1} | shape)
    except KernelFault as fault:
        found = fault.kind
    else:
        found = out.max()
    assert found == expected


def test_a_named_barrier_in_the_module_hides_no_divergence(program):
    with pytest.raises(KernelFault, match="divergent barrier"):
        program["k"](block=64)


def test_a_guarded_barrier_counts_where_it_runs(program):
    (launch,) = program["guarded"].profile(*np.zeros((2, 192), "u4"), grid=3, block=64)
    assert launch.barriers == 2


def test_waiting_for_a_block_that_has_not_started_counts_little(program):
    (launch,) = program["chain"].profile(*np.zeros((2, 200), "u4"), grid=200, block=1)
    assert 199 <= launch.global_read_bytes / 4 <= 3 * 199


@pytest.mark.parametrize(
    ("instruction", "operands", "arch"),
    [
        ("cvt.rs.satfinite.e4m3x4.f32", "%0, {%1, %1, %1, %1}, %2", "sm_100a"),
        ("add.u8x4", "%0, %1, %2", "sm_120a"),
    ],
)
def test_an_unknown_type_is_named(instruction, operands, arch):
    with pytest.raises(CompileError, match=f"does not support {instruction};"):
        load(running("k", f"{instruction} {operands};"), "ptx", arch=arch)

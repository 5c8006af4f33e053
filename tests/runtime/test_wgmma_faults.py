"""The PTX manual's rules for wgmma, named barriers and setmaxnreg, each broken at a known line."""

import numpy as np
import pytest

from xdsl_nv.runtime import KernelFault, load

ALIASES = """!tile = memref<64x16xf16, #nv.swizzle<32>, #nv.memory<shared>>
!acc = memref<8xf32, #nv.memory<register>>
!held = memref<8xf16, #nv.memory<register>>
!flag = memref<1xf32, #nv.memory<shared>>
"""
CONSTANTS = " ".join(f"%c{n} = nv.constant {n} : index" for n in (0, 2, 4, 8, 128))
START = f"""%t = nv.id TIDx {CONSTANTS} %is_first = nv.lt %t, %c128 : index
  %row = nv.div %t, %c2 : index %side = nv.mod %t, %c2 : index %col = nv.mul %side, %c8 : index
  %tile = nv.alloc : !tile %acc = nv.alloc : !acc %held = nv.alloc : !held %flag = nv.alloc : !flag
  %ones = nv.constant 1.0 : vector<8xf16> %given = nv.load %y[%t] : memref<256xf32>"""
TO = "to %acc[%c0] : !tile, !tile, !acc"
WORDS = {
    "fill": "nv.store %ones, %tile[%row, %col] : !tile, vector<8xf16>",
    "proxy": "nv.proxy_fence shared",
    "barrier": "nv.barrier",
    "fence": "nv.wgmma_fence",
    "wgmma": f"nv.wgmma 8 %tile[%c0, %c0], %tile[%c0, %c0] {TO}",
    "wide": f"nv.wgmma 16 %tile[%c0, %c0], %tile[%c0, %c0] {TO}",
    "beside": "nv.wgmma 8 %tile[%c0, %c0], %tile[%c0, %c0] to %acc[%c4] : !tile, !tile, !acc",
    "placed": f"nv.wgmma 8 %tile[%c0, %c0], %tile[%at, %c0] {TO}",
    "of_held": "nv.wgmma 8 %held[%c0], %tile[%c0, %c0] to %acc[%c0] : !held, !tile, !acc",
    "commit": "nv.wgmma_commit",
    "wait": "nv.wgmma_wait 0",
    "wait1": "nv.wgmma_wait 1",
    "read": "%sum = nv.load %acc[%c0] : !acc nv.store %sum, %y[%t] : memref<256xf32>",
    "write": "nv.store %given, %acc[%c0] : !acc",
    "hold": "nv.store %ones, %held[%c0] : !held, vector<8xf16>",
    "first": "nv.if %is_first {",
    "second": "} else {",
    "end": "}",
    "post": "%is_one = nv.eq %t, %c0 : index nv.if %is_one { nv.store %given, %flag[%c0] : !flag }",
    "take": "%posted = nv.load %flag[%c0] : !flag nv.store %posted, %y[%t] : memref<256xf32>",
    "arrive": "nv.named_barrier arrive 1 threads 256",
    "meet": "nv.named_barrier 1 threads 256",
    "meet2": "nv.named_barrier 2 threads 256",
    "give": "nv.set_max_registers decrease 24",
    "take_more": "nv.set_max_registers increase 104",
}
READY, DONE = "fill proxy barrier", "commit wait read"
IN_FLIGHT, UNFENCED = "wgmma in flight", "missing wgmma fence"
# A star marks the line to blame. What is right gives the last thread's result instead of a fault.
CASES = {
    "right": (f"{READY} write fence wgmma wgmma {DONE}", 7 + 2 * 16),
    "older_group": (f"{READY} write fence wgmma commit beside commit wait1 read wait", 7 + 16),
    "two_shapes_fenced": (f"{READY} write fence wgmma fence wide {DONE}", 7 + 2 * 16),
    "no_fence": (f"{READY} *wgmma {DONE}", UNFENCED),
    "write_after_fence": (f"{READY} fence write *wgmma {DONE}", UNFENCED),
    "read_after_fence": (f"{READY} fence read *wgmma commit wait", UNFENCED),
    "fragment_after_fence": (f"{READY} fence hold *of_held {DONE}", UNFENCED),
    "two_shapes": (f"{READY} fence wgmma *wide {DONE}", UNFENCED),
    "no_commit": (f"{READY} fence wgmma wait *read commit wait", IN_FLIGHT),
    "no_wait": (f"{READY} fence wgmma commit *read wait", IN_FLIGHT),
    "latest_group": (f"{READY} fence beside commit wgmma commit wait1 *read wait", IN_FLIGHT),
    "never_waits": (f"{READY} fence *wgmma commit", IN_FLIGHT),
    "write_in_flight": (f"{READY} fence wgmma commit *write wait read", IN_FLIGHT),
    "fragment_in_flight": (f"{READY} hold fence of_held commit *hold wait read", IN_FLIGHT),
    "tile_in_flight": (f"{READY} fence wgmma commit barrier *fill wait read", IN_FLIGHT),
    "no_proxy_fence": (f"fill barrier fence *wgmma {DONE}", "missing proxy fence"),
    "no_barrier": (f"fill proxy fence *wgmma {DONE}", "race"),
    "hands_over": ("first post arrive second meet take end", 7),
    "arrival_sees_nothing": ("first post meet second arrive *take end", "race"),
    "other_barrier": ("first *meet second meet2 end", "deadlock"),
    "trades": ("first give post meet second take_more meet take end", 7),
    "gives_after_waiting": ("first *meet give second take_more meet end", "deadlock"),
    "anywhere": (f"{READY} fence *placed {DONE}", None),
}
# NVRTC gives each value a register of its own, which mends these.
MENDED = {name for name in CASES if name.startswith(("read", "write", "fragment"))}


def source():
    """All kernels, and the lines to blame."""
    lines, blamed = ALIASES.splitlines(), {}
    for name, (words, _) in CASES.items():
        threads = 256 if "first" in words else 128
        head = f"nv.kernel @{name}(%y: memref<256xf32>, %at: index) block_size({threads})"
        bounds = "launch_bounds(256, 4)" if "give" in words else ""
        lines += [f"{head} {bounds} {{", *START.splitlines()]
        for word in words.split():
            lines.append(WORDS[word.lstrip("*")])
            blamed |= {name: len(lines)} if "*" in word else {}
        lines.append("}")
    return "\n".join(lines), blamed


SOURCE, BLAMED = source()


@pytest.fixture(scope="module", params=["cpu", pytest.param("ptx", marks=pytest.mark.long)])
def program(request):
    return load(SOURCE, request.param, arch="sm_90a")


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if isinstance(case[1], int)])
def test_what_keeps_the_rules_runs(program, name):
    y = np.full(256, 7, np.float32)
    if "first" in CASES[name][0]:
        y[1:] = 0
    program[name](y, 0)
    assert y[255 if "first" in CASES[name][0] else 127] == CASES[name][1]


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if isinstance(case[1], str)])
def test_what_breaks_one_is_a_fault_at_its_line(program, name):
    if name in MENDED and program.device == "ptx":
        pytest.skip("the PTX does not have the mistake")
    with pytest.raises(KernelFault) as caught:
        program[name](np.zeros(256, np.float32), 0)
    assert caught.value.kind == CASES[name][1]
    assert BLAMED[name] in [party.position.line for party in caught.value.parties]


@pytest.mark.parametrize(
    ("row", "kind"), [(-8, "out of bounds"), (64, "out of bounds"), (4, "misaligned access")]
)
@pytest.mark.parametrize("program", ["cpu"], indirect=True)
def test_indices_are_checked_on_the_cpu(program, row, kind):
    kernel = program["anywhere"]
    kernel(np.zeros(256, np.float32), 56)
    with pytest.raises(
        KernelFault, match=f"wgmma at index {row} in dimension 0 of %tile"
    ) as caught:
        kernel(np.zeros(256, np.float32), row)
    assert (caught.value.kind, caught.value.parties[0].position.line) == (kind, BLAMED["anywhere"])

"""Each fault that the CPU reports, beside the nearest kernel that is correct."""

import signal
import subprocess
import sys

import numpy as np
import pytest

from support import ROOT, kernel, shared
from xdsl_nv.runtime import KernelFault, load

X = "memref<?xf32>"
TILE = shared("64xf32")
# PTX has lost the dimensions of buffers, and NVVM has merged or deleted code that has no effect.
ONLY_IN_SOURCE = pytest.mark.parametrize("simulated", ["cpu"], indirect=True)


@pytest.fixture(autouse=True)
def on_each_simulated_device(simulated, monkeypatch):
    monkeypatch.setattr(launch, "device", simulated, raising=False)


def launch(text, *arguments, grid=1, block=64, checks=True):
    load(text, launch.device, checks=checks)["k"](*arguments, grid=grid, block=block)


def fault(kind, text, *arguments, **options):
    """The fault, once it is seen to be of this kind and at the lines that end in `// !`."""
    with pytest.raises(KernelFault) as caught:
        launch(text, *arguments, **options)
    found = caught.value
    marked = {n for n, line in enumerate(text.splitlines(), 1) if line.endswith("// !")}
    lines = {party.position.line for party in found.parties if party.position}
    assert (found.kind, lines) == (kind, marked), str(found)
    assert str(found).startswith("<string>:")
    return found


def floats(count=64):
    return np.zeros(count, np.float32)


@pytest.mark.parametrize("checks", [True, False])
@pytest.mark.parametrize(
    ("statement", "message"),
    [
        (f"nv.store %v, %x[%i] : {X}", "uses index {} in dimension 0 of %x, whose size is 8"),
        (f"%r = nv.load cs %x[%i] : {X} nv.print %r : f32", "uses index {} "),
        (f"%r = nv.atomic add %v, %x[%i] : {X}", "uses index {} "),
        (f"nv.store %vs, %x[%i] : {X}, vector<4xf32>", "uses indices {} to "),
        ("%r = nv.extract %vs[%i] : vector<4xf32> nv.print %r : f32", "of %vs, whose size is 4"),
        (f"%p = nv.address %x[%i] : {X} nv.assign %v, %p : !nv.ptr<f32>", "through a pointer"),
    ],
)
def test_out_of_bounds(statement, message, checks):
    text = kernel(f"%x: {X}, %v: f32, %vs: vector<4xf32>, %i: index", f"\n{statement} // !")
    # In PTX, an address of local memory has only 32 bits.
    for index in (8, -4, 2**40 if launch.device == "cpu" else 2**20):
        memory = floats(32)
        arguments = memory[8:16], 1.0, [1.0] * 4, index
        found = fault("out of bounds", text, *arguments, block=1, checks=checks)
        assert launch.device != "cpu" or message.format(index) in str(found)
        assert not memory.any()


@ONLY_IN_SOURCE
def test_each_dimension_has_its_own_bounds():
    text = kernel(
        "%x: memref<4x8xf32>, %v: f32", "\nnv.store %v, %x[%c0, %t] : memref<4x8xf32> // !"
    )
    found = fault("out of bounds", text, np.zeros((4, 8), "f4"), 1.0)
    assert (found.buffer, found.parties[0].threads) == ("x", ((8, 0, 0),))


@pytest.mark.parametrize("space", ["shared", "register"])
@ONLY_IN_SOURCE
def test_a_pointer_stays_inside_the_buffer_that_it_came_from(space):
    own = f"memref<4xf32, #nv.memory<{space}>>"
    text = kernel("%v: f32, %i: index", f"""
      %a = nv.alloc : {own}
      %p = nv.address %a[%i] : {own}
      nv.assign %v, %p : !nv.ptr<f32> // !""")  # fmt: skip
    launch(text, 1.0, 3, block=1)
    assert "writes %a[4] through" in str(fault("out of bounds", text, 1.0, 4, block=1))


@ONLY_IN_SOURCE
def test_a_pointer_into_a_finished_call_is_refused():
    text = """func.func @leak(%i: index) -> !nv.ptr<f32> {
      %own = nv.alloc : memref<4xf32, #nv.memory<register>>
      %p = nv.address %own[%i] : memref<4xf32, #nv.memory<register>>
      func.return %p : !nv.ptr<f32>
    }\n""" + kernel("%v: f32", """
      %p = func.call @leak(%c0) : (index) -> !nv.ptr<f32>
      nv.assign %v, %p : !nv.ptr<f32> // !""")  # fmt: skip
    fault("out of bounds", text, 1.0)


def test_misaligned_vector():
    text = kernel(f"%x: {X}, %v: vector<4xf32>", f"\nnv.store %v, %x[%t] : {X}, vector<4xf32> // !")
    found = fault("misaligned access", text, floats(), [1.0] * 4)
    assert "thread 1 of block 0 writes %x[1], which is 4 bytes past a multiple of 16" in str(found)


def exchange(between, distance):
    """Each thread writes its own cell, and reads that of thread t xor distance."""
    return kernel(f"%x: {X}", f"""
      %tile = nv.alloc : {TILE}
      %v = nv.cast %t : index to f32
      %yes = nv.constant true : i1
      nv.store %v, %tile[%t] : {TILE} // !
      {between}
      %distance = nv.constant {distance} : index
      %other = nv.bitwise_xor %t, %distance : index
      %r = nv.load %tile[%other] : {TILE} // !
      nv.store %r, %x[%t] : {X}""")  # fmt: skip


@pytest.mark.parametrize(
    ("between", "distance", "is_ordered"),
    [
        ("", 0, True),
        ("", 1, False),
        ("nv.barrier", 33, True),
        ("nv.warp_barrier", 31, True),
        ("nv.warp_barrier", 32, False),
        # These make every lane write before any reads, but promise no order.
        ("%all = nv.vote all %yes", 1, False),
        ("%same = nv.shuffle xor %v, %c1 : f32", 1, False),
        ("nv.fence device", 1, False),
    ],
)
def test_a_shared_race_is_judged_by_ordering(between, distance, is_ordered):
    text, x = exchange(between, distance), floats()
    if is_ordered:
        launch(text, x)
        np.testing.assert_array_equal(x, np.arange(64) ^ distance)
    else:
        found = fault("race", text, x)
        one, other = (party.threads[0][0] for party in found.parties)
        assert (found.buffer, one ^ other) == ("tile", distance)
        launch(text, x, checks=False)


def test_a_write_races_with_any_earlier_reader_not_only_the_last():
    # The warp barrier orders the write after the last readers, but not after the first warp.
    text = kernel(f"%x: {X}", f"""
      %v = nv.load %x[%c0] : {X} // !
      %sum = nv.atomic add %v, %x[%c1] : {X}
      nv.warp_barrier
      %c63 = nv.constant 63 : index
      %last = nv.eq %t, %c63 : index
      nv.if %last {{
        nv.store %v, %x[%c0] : {X} // !
      }}""")  # fmt: skip
    assert fault("race", text, floats()).parties[1].threads[0][0] < 32
    launch(text.replace("nv.warp_barrier", "nv.barrier"), floats())


def test_blocks_race_although_they_run_one_after_another():
    text = kernel(f"%x: {X}, %v: f32", f"\nnv.barrier\nnv.store %v, %x[%t] : {X} // !\nnv.barrier")
    found = fault("race", text, floats(), 1.0, grid=(1, 2))
    assert [party.block for party in found.parties] == [(0, 1, 0), (0, 0, 0)]


def test_a_race_is_seen_through_two_views_of_different_widths():
    text = kernel(f"%x: {X}, %bytes: memref<?xi8>, %i: index", f"""
      nv.if %first {{
        %v = nv.constant 1.0 : vector<4xf32>
        nv.store %v, %x[%c0] : {X}, vector<4xf32> // !
      }} else {{
        %byte = nv.load %bytes[%i] : memref<?xi8> // !
        nv.print %byte : i8
      }}""")  # fmt: skip
    x = floats()
    launch(text, x, x.view("i1"), 16, block=2)
    fault("race", text, x, x.view("i1"), 15, block=2)


def test_an_atomic_races_only_with_plain_accesses():
    text = kernel(f"%x: {X}, %v: f32", f"""
      %old = nv.atomic add %v, %x[%c0] : {X} // !
      %now = nv.load volatile %x[%c0] : {X} // !
      %new = nv.atomic add %now, %x[%c1] : {X}""")  # fmt: skip
    launch(text, floats(), 1.0, grid=3)
    fault("race", text.replace("volatile", ""), floats(), 1.0)


def message_passing(release, acquire, writer):
    return kernel(f"%x: {X}, %flag: memref<i32>", f"""
      %one = nv.constant 1 : i32
      %writer = nv.constant {writer} : index
      %rank = nv.add %b, %t : index
      %writes = nv.eq %rank, %writer : index
      nv.if %writes {{
        %v = nv.constant 7.0 : f32
        nv.store %v, %x[%c0] : {X} // !
        {release}
        %old = nv.atomic exchange %one, %flag[] : memref<i32>
      }} else {{
        nv.while {{
          %seen = nv.load volatile %flag[] : memref<i32>
          %waits = nv.ne %seen, %one : i32
          nv.condition(%waits)
        }} do {{}}
        {acquire}
        %v = nv.load %x[%c0] : {X} // !
        nv.store %v, %x[%c1] : {X}
      }}""")  # fmt: skip


@pytest.mark.parametrize("writer", [0, 1])
@pytest.mark.parametrize(
    ("release", "acquire", "grid", "is_ordered"),
    [
        ("device", "device", 2, True),
        ("block", "block", 1, True),
        ("device", "block", 1, True),
        ("block", "device", 2, False),
        ("device", "block", 2, False),
        ("", "device", 2, False),
        ("device", "", 1, False),
    ],
)
def test_a_flag_orders_only_between_fences_of_enough_scope(
    release, acquire, grid, is_ordered, writer
):
    fences = (scope and f"nv.fence {scope}" for scope in (release, acquire))
    text, x = message_passing(*fences, writer), floats()
    if is_ordered:
        launch(text, x, np.zeros((), "i4"), grid=grid, block=2 // grid)
        assert x[1] == 7
    else:
        fault("race", text, x, np.zeros((), "i4"), grid=grid, block=2 // grid)


def test_unwritten_shared_memory():
    # Only block 0 fills the tile, so the next block must not find it filled.
    text = kernel(f"%x: {X}", f"""
      %tile = nv.alloc : {TILE}
      %fills = nv.eq %b, %c0 : index
      nv.if %fills {{
        %v = nv.constant 1.0 : f32
        nv.store %v, %tile[%t] : {TILE}
      }}
      nv.barrier
      %r = nv.load %tile[%t] : {TILE} // !
      %i = nv.cast %r : f32 to index
      %old = nv.atomic add %r, %x[%i] : {X}
      nv.barrier""")  # fmt: skip
    launch(text, floats())
    found = fault("uninitialised read", text, floats(), grid=2)
    assert "thread 0 of block 1 reads %tile[0]" in str(found)


def test_an_unwritten_read_is_a_race_if_the_write_is_unordered():
    text = kernel("", f"""
      %tile = nv.alloc : {TILE}
      %other = nv.bitwise_xor %t, %c1 : index
      %r = nv.load %tile[%other] : {TILE} // !
      BETWEEN
      nv.store %r, %tile[%t] : {TILE} // ?""")  # fmt: skip
    fault("race", text.replace("BETWEEN", "").replace("?", "!"))
    fault("uninitialised read", text.replace("BETWEEN", "nv.barrier"))


def branching(inside, outside=""):
    """With the block's id in it, lowering cannot prove that threads disagree."""
    return kernel("", f"""
      %c48 = nv.constant 48 : index
      %limit = nv.add %c48, %b : index
      %low = nv.lt %t, %limit : index
      nv.if %low {{
        {inside}
      }} else {{
        {outside}
      }}""")  # fmt: skip


@pytest.mark.parametrize("checks", [True, False])
def test_a_barrier_that_48_of_64_threads_reach(checks):
    message = str(fault("divergent barrier", branching("nv.barrier // !"), checks=checks))
    assert "threads 0 to 47 of block 0 wait for the whole block" in message
    assert "threads 48 to 63 of block 0 exited" in message


@ONLY_IN_SOURCE
def test_threads_must_reach_the_same_barrier_by_the_same_calls():
    fault("divergent barrier", branching("nv.barrier // !", "nv.barrier // !"))
    function, call = (
        "func.func @f() {\n nv.barrier // !\n func.return }\n",
        "func.call @f() : () -> ()",
    )
    fault("divergent barrier", function + branching(call, call))
    launch(function + branching(call, call), block=48)


def test_a_deadlock_says_who_waits_on_what():
    message = str(fault("deadlock", branching("nv.warp_barrier // !", "nv.barrier // !")))
    assert "threads 32 to 47 of block 0 wait for the lanes 0xffffffff" in message
    assert "threads 48 to 63 of block 0 wait for the whole block" in message


def test_a_lock_that_is_never_released():
    text = kernel("%lock: memref<1xi32>", """
      %one = nv.constant 1 : i32
      nv.while { %old = nv.atomic exchange %one, %lock[%c0] : memref<1xi32> // !
        %taken = nv.eq %old, %one : i32
        nv.condition(%taken)
      } do {}""")  # fmt: skip
    found = fault("deadlock", text, np.zeros(1, "i4"), grid=3)
    assert "threads 1 to 63 of block 0 spin on %lock[0]" in str(found)


def test_a_spin_that_forgets_volatile():
    text = kernel("%n: memref<index>", """
      %blocks = nv.extent BIDx
      %old = nv.atomic add %c1, %n[] : memref<index> // R
      nv.while { %seen = nv.load %n[] : memref<index> // !
        %waits = nv.lt %seen, %blocks : index
        nv.condition(%waits)
      } do {}""")  # fmt: skip
    fault("race", text.replace("// R", "// !"), np.zeros((), "i8"), grid=2, block=1)
    fault("deadlock", text, np.array(-1), block=1)


@ONLY_IN_SOURCE
def test_a_pointer_does_not_land_in_the_next_shared_buffer():
    text = kernel("%v: f32, %i: index", f"""
      %a = nv.alloc : {TILE}
      %other = nv.alloc : {TILE}
      nv.store %v, %other[%c0] : {TILE}
      %p = nv.address %a[%i] : {TILE}
      nv.assign %v, %p : !nv.ptr<f32> // !""")  # fmt: skip
    assert "%a[100]" in str(fault("out of bounds", text, 1.0, 100, block=1))


def test_an_exchange_can_initialise_shared_memory():
    text = kernel("%v: f32", f"""
      %tile = nv.alloc : {TILE}
      %old = nv.atomic exchange %v, %tile[%c0] : {TILE} // !""")  # fmt: skip
    launch(text, 1.0)
    fault("uninitialised read", text.replace("exchange", "add"), 1.0)


def test_a_lane_outside_its_own_mask():
    text = kernel("%mask: ui32", "\nnv.warp_barrier mask %mask // !")
    assert "thread 4 of block 0 gives the mask 0x0000000f" in str(fault("wrong mask", text, 15))


def with_mbarrier(body, init="nv.if %first { INIT }\nnv.barrier"):
    return kernel("%count: ui32", f"""
      %slot = nv.alloc : {shared("1xui64")}
      %full = nv.smem_address %slot[%c0] : {shared("1xui64")}
      %even = nv.constant 0 : ui32
      {init.replace("INIT", f"nv.mbarrier_init %full, %count : {ADDRESS}, ui32")}
      {body}""")  # fmt: skip


ADDRESS = "!nv.smem_address"
ARRIVE = f"nv.mbarrier_arrive %full : {ADDRESS}"
WAIT = f"nv.mbarrier_wait_parity %full, %even : {ADDRESS}, ui32"


@pytest.mark.parametrize("leader", [0, 63])
def test_an_mbarrier_used_before_its_init_is_visible(leader):
    init = f"%n = nv.constant {leader} : index %is = nv.eq %t, %n : index nv.if %is {{ INIT }} // !"
    found = fault("mbarrier misuse", with_mbarrier(f"{ARRIVE} // !", init), 64)
    assert (found.buffer, found.parties[1].threads) == ("slot", ((leader, 0, 0),))
    launch(with_mbarrier(ARRIVE, f"{init}\nnv.barrier"), 64)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (f"nv.mbarrier_inval %full : {ADDRESS}\n{ARRIVE} // !", "before it is initialised"),
        (
            f"%z = nv.constant 0 : ui64 nv.store %z, %slot[%c0] : {shared('1xui64')} // !\n"
            f"{ARRIVE} // !",
            "after it was overwritten",
        ),
        (
            f"%s = {ARRIVE} -> ui64 {ARRIVE}\nnv.mbarrier_wait %full, %s : {ADDRESS}, ui64 // !",
            "waits for phase 0 of %slot[0], which is in phase 2",
        ),
        (
            f"nv.mbarrier_arrive_expect_tx %full, %count : {ADDRESS}, ui32\n{ARRIVE} // !",
            "has had all 1 arrivals",
        ),
        (
            f"%far = nv.constant 4000000000 : ui32 %a = nv.cast %far : ui32 to {ADDRESS}\n"
            f"nv.mbarrier_arrive %a : {ADDRESS} // !",
            "outside shared memory",
        ),
    ],
)
def test_other_mbarrier_misuse(body, message):
    assert message in str(fault("mbarrier misuse", with_mbarrier(body), 1, block=1))


def test_an_mbarrier_whose_count_is_too_low():
    found = fault("mbarrier misuse", with_mbarrier(f"{ARRIVE} // !"), 32, block=48)
    assert "thread 32 of block 0 arrives at %slot[0] in phase 1" in str(found)


def test_an_mbarrier_that_never_completes():
    message = str(fault("deadlock", with_mbarrier(f"{ARRIVE}\n{WAIT} // !"), 65))
    assert "wait for phase 0 of %slot[0], which lacks 1 of its 65 arrivals" in message
    expect = f"nv.mbarrier_arrive_expect_tx %full, %count : {ADDRESS}, ui32"
    message = str(fault("deadlock", with_mbarrier(f"{expect}\n{WAIT} // !"), 64))
    assert "lacks 0 of its 64 arrivals and 4096 bytes" in message


@pytest.mark.parametrize("size", [1, 100_000])
@ONLY_IN_SOURCE
def test_endless_recursion(size):
    own = f"memref<{size}xf32, #nv.memory<register>>"
    text = f"""func.func @f(%v: f32, %i: index) {{
      %own = nv.alloc : {own}
      nv.store %v, %own[%i] : {own}
      func.call @f(%v, %i) : (f32, index) -> () // !
      func.return
    }}\n""" + kernel("%v: f32", "\nfunc.call @f(%v, %c0) : (f32, index) -> ()")
    fault("stack overflow", text, 1.0)


@ONLY_IN_SOURCE
def test_inline_ptx_needs_a_gpu_only_where_it_is_reached():
    text = kernel("%c: i1", '\nnv.if %c { nv.inline_ptx "trap;" () : () -> () } // !')
    launch(text, False)
    fault("inline PTX", text, True)


@ONLY_IN_SOURCE
def test_a_program_runs_again_after_a_fault():
    program = load(ROOT / "examples/transpose.mlir", "cpu")
    x, y = np.arange(1024, dtype="f4").reshape(32, 32), np.zeros((32, 32), "f4")
    with pytest.raises(KernelFault, match=r"transpose\.mlir:19:3: error: deadlock"):
        program["transpose"](x, y, block=(32, 16))
    program["transpose"](x, y, block=(32, 32))
    np.testing.assert_array_equal(y, x.T)


@pytest.mark.parametrize(
    "loop",
    ["nv.while { nv.condition(%yes) } do {}", "nv.for %i = %c0 to %c1 step %b { nv.barrier }"],
)
@ONLY_IN_SOURCE
def test_ctrl_c_stops_an_endless_kernel(loop):
    script = f"""
import signal, threading
from xdsl_nv.runtime import load
signal.signal(signal.SIGINT, signal.default_int_handler)
k = load({kernel("%yes: i1", f"{chr(10)}{loop}")!r}, "cpu")["k"]
try:
    threading.Timer(0.2, print, ["running"], dict(flush=True)).start()
    k(True, grid=1, block=64)
except KeyboardInterrupt:
    print("stopped")
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"running\n"
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[0].startswith(b"stopped")
        finally:
            process.kill()

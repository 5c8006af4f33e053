"""Correct kernels in which threads work together: they give the right result and no fault."""

import numpy as np
import pytest

from support import ROOT, kernel, shared
from xdsl_nv.runtime import load

INTS = "memref<?xi32>"


def ints(count):
    return np.zeros(count, np.int32)


def test_ids_and_extents_on_all_six_axes(device):
    axes = ["BIDz", "BIDy", "BIDx", "TIDz", "TIDy", "TIDx"]
    type = "memref<?x?x?x?x?x?xvector<6xindex>>"
    ids, extents = (", ".join(f"%{role}{axis}" for axis in axes) for role in ("i", "n"))
    text = (
        "".join(f"%i{a} = nv.id {a} %n{a} = nv.extent {a}\n" for a in axes)
        + f"""
      %ids = nv.construct {ids} : vector<6xindex>
      %extents = nv.construct {extents} : vector<6xindex>
      %left = nv.sub %extents, %ids : vector<6xindex>
      nv.store %left, %x[{ids}] : {type}"""
    )
    shape = (2, 3, 4, 3, 2, 5)
    x = np.zeros((*shape, 6), np.int64)
    load(f"nv.kernel @k(%x: {type}) {{{text}}}", device)["k"](x, grid=(4, 3, 2), block=(5, 2, 3))
    np.testing.assert_array_equal(x, shape - np.moveaxis(np.indices(shape), 0, -1))


@pytest.mark.parametrize("width", [32, 8])
@pytest.mark.parametrize("mode", ["idx", "up", "down", "xor"])
def test_shuffles(mode, width, device):
    pairs = "memref<?xcomplex<f64>>"
    text = kernel(f"%x: {pairs}, %n: i32", f"""
      %v = nv.load %x[%t] : {pairs}
      %r = nv.shuffle {mode} %v, %n width {width} : complex<f64>
      nv.store %r, %x[%t] : {pairs}""")  # fmt: skip
    run = load(text, device)["k"]
    for n in (0, 3, 9, 31):
        values = np.arange(64) * (1 + 2j)
        expected = values.copy().reshape(-1, width)
        if mode == "idx":
            expected[:] = expected[:, n % width, None]
        elif mode == "up":
            expected[:, n:] = expected[:, : max(width - n, 0)].copy()
        elif mode == "down":
            expected[:, : max(width - n, 0)] = expected[:, n:].copy()
        else:  # A group can read earlier groups, but not later ones.
            own = np.arange(64)
            expected = values[np.where((own ^ n) // width > own // width, own, own ^ n)]
        run(values, n, grid=1, block=64)
        np.testing.assert_array_equal(values, expected.ravel())


def test_votes_count_only_the_lanes_that_exist(device):
    text = kernel("%p: memref<?xi1>, %ballots: memref<?xui32>, %answers: memref<?x2xi1>", """
      %v = nv.load %p[%t] : memref<?xi1>
      %ballot = nv.vote ballot %v
      %any = nv.vote any %v
      %all = nv.vote all %v
      nv.store %ballot, %ballots[%t] : memref<?xui32>
      nv.store %any, %answers[%t, %c0] : memref<?x2xi1>
      nv.store %all, %answers[%t, %c1] : memref<?x2xi1>""")  # fmt: skip
    p = np.array([False] * 32 + [True, False] * 16 + [True] * 5)
    ballots, answers = np.zeros(69, "u4"), np.zeros((69, 2), bool)
    load(text, device)["k"](p, ballots, answers, grid=1, block=69)
    assert ballots[::32].tolist() == [0, 0x55555555, 0b11111]
    assert answers[::32].tolist() == [[False, False], [True, False], [True, True]]


def test_each_mask_elects_one_lane(device):
    text = kernel("%masks: memref<?xui32>, %elected: memref<?xi1>", """
      %mask = nv.load %masks[%t] : memref<?xui32>
      %is = nv.elect_sync mask %mask
      nv.store %is, %elected[%t] : memref<?xi1>""")  # fmt: skip
    elected = np.zeros(32, bool)
    load(text, device)["k"](
        np.array([0x55555555, 0xAAAAAAAA] * 16, "u4"), elected, grid=1, block=32
    )
    assert elected.reshape(16, 2).sum(axis=0).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("type", "dtype"), [("i32", "i4"), ("ui64", "u8"), ("f32", "f4"), ("f64", "f8"), ("f16", "f2")]
)
def test_atomics(type, dtype, device):
    kinds = {"add": np.add, "min": np.minimum, "max": np.maximum}
    if type == "f16":
        kinds = {"add": np.add}
    elif "i" in type:
        kinds |= {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
    memref = f"memref<?x{type}>"
    body = f"\n%v = nv.load %x[%t] : {memref}" + "".join(
        f"\n%i{n} = nv.constant {n} : index %{n} = nv.atomic {kind} %v, %y[%i{n}] : {memref}"
        for n, kind in enumerate(kinds)
    )
    x = (np.random.default_rng(0).integers(-4, 4, 70) * 2 + 1).astype(dtype)
    y = np.full(len(kinds), 5, dtype)
    load(kernel(f"%x: {memref}, %y: {memref}", body), device)["k"](x, y, grid=3, block=70)
    assert y.tolist() == [f.reduce(np.tile(x, 3), initial=5, dtype=dtype) for f in kinds.values()]


def test_a_lock_protects_a_plain_counter(device):
    text = kernel(f"%lock: {INTS}, %count: {INTS}", f"""
      %free = nv.constant 0 : i32
      %one = nv.constant 1 : i32
      nv.while {{
        %old = nv.atomic_cas %free, %one, %lock[%c0] : {INTS}
        %taken = nv.ne %old, %free : i32
        nv.condition(%taken)
      }} do {{}}
      nv.fence device
      %n = nv.load %count[%c0] : {INTS}
      %more = nv.add %n, %one : i32
      nv.store %more, %count[%c0] : {INTS}
      nv.fence device
      %held = nv.atomic exchange %free, %lock[%c0] : {INTS}""")  # fmt: skip
    count = ints(1)
    load(text, device)["k"](ints(1), count, grid=5, block=70)
    assert count[0] == 350


@pytest.mark.parametrize("counts_its_trips", [False, True])
def test_blocks_meet_at_a_grid_barrier(counts_its_trips, device):
    text = kernel("%x: memref<?x?xindex>, %y: memref<?x?xindex>, %arrived: memref<index>", f"""
      %blocks = nv.extent BIDx
      %id = nv.add %b, %t : index
      nv.store %id, %x[%b, %t] : memref<?x?xindex>
      nv.barrier
      nv.if %first {{
        nv.fence device
        %ticket = nv.atomic add %c1, %arrived[] : memref<index>
        %trips = nv.while (%n = %c0) : (index) -> (index) {{
          %seen = nv.load volatile %arrived[] : memref<index>
          %waits = nv.lt %seen, %blocks : index
          nv.condition(%waits) %n : index
        }} do (%m) {{
          %next = nv.add %m, %c{int(counts_its_trips)} : index
          nv.yield %next : index
        }}
        nv.fence device
      }}
      nv.barrier
      %after = nv.add %b, %c1 : index
      %other = nv.mod %after, %blocks : index
      %v = nv.load %x[%other, %t] : memref<?x?xindex>
      nv.store %v, %y[%b, %t] : memref<?x?xindex>""")  # fmt: skip
    x, y = np.zeros((2, 20, 40), np.int64)
    load(text, device)["k"](x, y, np.zeros((), np.int64), grid=20, block=40)
    np.testing.assert_array_equal(y, np.roll(np.add.outer(range(20), range(40)), -1, axis=0))


@pytest.mark.parametrize("meeting", ["%any = nv.vote any %waits", "nv.warp_barrier"])
def test_a_spin_loop_that_synchronises_lets_other_blocks_start(meeting, device):
    text = kernel("%n: memref<index>", f"""
      %blocks = nv.extent BIDx
      nv.if %first {{ %old = nv.atomic add %c1, %n[] : memref<index> }}
      nv.while {{
        %seen = nv.load volatile %n[] : memref<index>
        %waits = nv.lt %seen, %blocks : index
        {meeting}
        %all = nv.vote all %waits
        nv.condition(%all)
      }} do {{}}""")  # fmt: skip
    load(text, device)["k"](n := np.zeros((), np.int64), grid=5, block=32)
    assert n == 5


def test_a_producer_and_consumers_take_turns_through_mbarriers(device):
    slots, cell, address = shared("2xui64"), shared("index"), "!nv.smem_address"
    text = kernel("%sums: memref<?xindex>, %trips: index", f"""
      %slots = nv.alloc : {slots}
      %cell = nv.alloc : {cell}
      %full = nv.smem_address %slots[%c0] : {slots}
      %empty = nv.smem_address %slots[%c1] : {slots}
      %one = nv.constant 1 : ui32
      nv.if %first {{
        %consumers = nv.constant 63 : ui32
        nv.mbarrier_init %full, %one : {address}, ui32
        nv.mbarrier_init %empty, %consumers : {address}, ui32
      }}
      nv.barrier
      %total = nv.for %i = %c0 to %trips step %c1 iter_args(%sum = %c0) -> (index) {{
        %phase = nv.cast %i : index to ui32
        %parity = nv.bitwise_and %phase, %one : ui32
        %v = nv.if %first -> (index) {{
          %before = nv.bitwise_xor %parity, %one : ui32
          nv.mbarrier_wait_parity %empty, %before : {address}, ui32
          nv.store %i, %cell[] : {cell}
          nv.mbarrier_arrive %full : {address}
          nv.yield %c0 : index
        }} else {{
          nv.mbarrier_wait_parity %full, %parity : {address}, ui32
          %item = nv.load %cell[] : {cell}
          nv.mbarrier_arrive %empty : {address}
          nv.yield %item : index
        }}
        %more = nv.add %sum, %v : index
        nv.yield %more : index
      }}
      nv.store %total, %sums[%t] : memref<?xindex>""")  # fmt: skip
    sums = np.zeros(64, np.int64)
    load(text, device)["k"](sums, 100, grid=1, block=64)
    assert sums.tolist() == [0] + [4950] * 63


def test_dynamic_shared_memory_past_48_kib(device):
    rest = shared("?xi32")
    text = kernel(f"%x: {INTS}", f"""
      %fixed = nv.alloc dynamic : {shared("1024xi8")}
      %rest = nv.alloc dynamic : {rest}
      %n = nv.dim %rest, 0 : {rest}
      %threads = nv.extent TIDx
      nv.for %i = %t to %n step %threads {{
        %v = nv.load %x[%i] : {INTS}
        nv.store %v, %rest[%i] : {rest}
      }}
      nv.barrier
      %last = nv.sub %n, %c1 : index
      nv.for %i = %t to %n step %threads {{
        %j = nv.sub %last, %i : index
        %v = nv.load %rest[%j] : {rest}
        nv.store %v, %x[%i] : {INTS}
      }}""")  # fmt: skip
    x = np.arange(15_000, dtype=np.int32)
    load(text, device)["k"](x, grid=1, block=96, shared=1024 + x.nbytes)
    np.testing.assert_array_equal(x, np.arange(15_000)[::-1])


def test_recursion_and_a_buffer_of_forgotten_size(device):
    own, any_size = (f"memref<{size}xi32, #nv.memory<register>>" for size in ("4", "?"))
    text = f"""func.func @fill(%own: {any_size}, %i: index) {{
      %n = nv.dim %own, 0 : {any_size}
      %inside = nv.lt %i, %n : index
      nv.if %inside {{
        %c1 = nv.constant 1 : index
        %next = nv.add %i, %c1 : index
        func.call @fill(%own, %next) : ({any_size}, index) -> ()
        %v = nv.cast %next : index to i32
        nv.store %v, %own[%i] : {any_size}
      }}
      func.return
    }}""" + kernel(f"%x: {INTS}", f"""
      %own = nv.alloc : {own}
      %any = nv.buffer_cast %own : {own} to {any_size}
      func.call @fill(%any, %c0) : ({any_size}, index) -> ()
      %v = nv.load %own[%c0] : {own}, vector<4xi32>
      nv.store %v, %x[%c0] : {INTS}, vector<4xi32>""")  # fmt: skip
    load(text, device)["k"](x := ints(4), grid=1, block=1)
    assert x.tolist() == [1, 2, 3, 4]


def test_print(capfd, simulated):
    text = """nv.kernel @k(%h: f16, %z: complex<f32>, %b: i1, %n: ui64) {
      nv.print "größe 5% {{{}}} {} {} {}", %h, %z, %b, %n : f16, complex<f32>, i1, ui64
    }"""
    load(text, simulated)["k"](0.1, 1 - 2j, True, 2**64 - 1)
    assert capfd.readouterr().out == f"größe 5% {{0.0999755859}} (1-2j) true {2**64 - 1}\n"


@pytest.mark.parametrize("count", [0, 1, 1001])
def test_the_block_sum_example(count, device):
    total, run = np.zeros((), "f4"), load(ROOT / "examples/block_sum.mlir", device)["block_sum"]
    run(np.arange(1, count + 1, dtype="f4"), total, grid=3, block=96)
    assert total == count * (count + 1) // 2

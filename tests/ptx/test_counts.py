"""Counts, against figures worked out by hand."""

from functools import cache

import numpy as np
import pytest

from support import kernel, shared
from support.copies import WAIT, constants, expecting
from xdsl_nv.runtime import load

X, PLACES = "memref<?xf32>", "memref<?xi32>"
LANES = np.arange(32)


def loaded(text):
    return load(text, "ptx", arch="sm_90")["k"]


def floats(count):
    return np.zeros(count, "f4")


def access(memref, lanes):
    return memref + (f", vector<{lanes}xf32>" if lanes > 1 else "")


@cache
def gather(lanes):
    """Line 3 reads so many floats at each thread's own place."""
    return loaded(kernel(f"%x: {X}, %places: {PLACES}, %y: {X}", f"""
      %p = nv.load %places[%t] : {PLACES} %i = nv.cast %p : i32 to index
      %v = nv.load %x[%i] : {access(X, lanes)}
      {constants(4)} %j = nv.mul %t, %c4 : index nv.store %v, %y[%j] : {access(X, lanes)}
    """))  # fmt: skip


def line(profile, number):
    (launch,) = profile
    return next(counts for counts in launch.lines if counts.position.line == number)


@pytest.mark.parametrize(
    ("lanes", "places", "read", "sectors"),
    [
        pytest.param(1, LANES, 128, 4, id="contiguous"),
        pytest.param(1, LANES[::-1], 128, 4, id="reversed"),
        pytest.param(1, LANES + 1, 128, 5, id="misaligned"),
        pytest.param(1, LANES * 2, 128, 8, id="stride 2"),
        pytest.param(1, LANES * 8, 128, 32, id="stride 8"),
        pytest.param(1, LANES * 100, 128, 32, id="stride 100"),
        pytest.param(1, LANES * 0, 4, 1, id="broadcast"),
        pytest.param(1, LANES % 2 * 64, 8, 2, id="two words"),
        pytest.param(4, LANES * 4, 512, 16, id="vectors"),
        pytest.param(4, LANES * 4 + 4, 512, 17, id="misaligned vectors"),
        pytest.param(4, LANES * 16, 512, 32, id="strided vectors"),
        pytest.param(1, np.arange(40), 160, 5, id="a warp and a quarter"),
        pytest.param(1, np.arange(64) * 0, 8, 2, id="broadcast in two warps"),
    ],
)
def test_global_loads(lanes, places, read, sectors):
    arguments = floats(4096), places.astype("i4"), floats(256)
    counts = line(gather(lanes).profile(*arguments, block=len(places)), 3)
    assert (counts.global_read_bytes, counts.global_sectors) == (read, sectors)
    assert counts.ideal_global_sectors == max(read // 32, counts.global_requests)
    assert counts.global_requests == -(-len(places) // 32)


def test_the_totals_of_a_launch():
    (launch,) = gather(1).profile(floats(64), LANES.astype("i4") * 2, floats(128), block=32)
    assert (launch.grid, launch.block, launch.sampled) == ((1, 1, 1), (32, 1, 1), False)
    # The places are contiguous, x has stride 2, and y has stride 4.
    assert (launch.global_read_bytes, launch.global_written_bytes) == (256, 128)
    assert launch.global_sectors == 4 + 8 + 16


def test_a_view_keeps_its_offset():
    profile = gather(1).profile(floats(64)[1:], LANES.astype("i4"), floats(128), block=32)
    assert line(profile, 3).global_sectors == 5


@cache
def through_shared(lanes):
    """Line 3 writes at each thread's own place, and line 5 reads there."""
    tile = shared("4096xf32")
    value = f"vector<{lanes}xf32>" if lanes > 1 else "f32"
    return loaded(kernel(f"%places: {PLACES}, %v: {value}, %y: {X}", f"""
      %p = nv.load %places[%t] : {PLACES} %i = nv.cast %p : i32 to index %s = nv.alloc : {tile}
      nv.store %v, %s[%i] : {access(tile, lanes)}
      nv.barrier
      %w = nv.load %s[%i] : {access(tile, lanes)}
      nv.store %w, %y[%c0] : {access(X, lanes)}
    """))  # fmt: skip


@pytest.mark.parametrize(
    ("lanes", "places", "wavefronts", "ideal"),
    [
        pytest.param(1, LANES, 1, 1, id="contiguous"),
        pytest.param(1, LANES + 5, 1, 1, id="misaligned"),
        pytest.param(1, LANES * 2, 2, 1, id="stride 2"),
        pytest.param(1, LANES * 12, 4, 1, id="stride 12"),
        pytest.param(1, LANES * 32, 32, 1, id="a column"),
        pytest.param(1, LANES * 33, 1, 1, id="a padded column"),
        pytest.param(1, LANES * 0, 1, 1, id="broadcast"),
        pytest.param(1, LANES % 3 * 32, 3, 1, id="three words of a bank"),
        pytest.param(2, LANES * 2, 2, 2, id="pairs"),
        pytest.param(2, LANES * 4, 4, 2, id="strided pairs"),
        pytest.param(4, LANES * 4, 4, 4, id="quads"),
        pytest.param(4, LANES * 32, 32, 4, id="a column of quads"),
        pytest.param(4, LANES * 32 + LANES % 8 * 4, 4, 4, id="a swizzled column of quads"),
    ],
)
def test_bank_conflicts(lanes, places, wavefronts, ideal):
    value = [0.0] * lanes if lanes > 1 else 0.0
    profile = through_shared(lanes).profile(places.astype("i4"), value, floats(4), block=32)
    for counts in line(profile, 3), line(profile, 5):
        assert (counts.shared_wavefronts, counts.ideal_shared_wavefronts) == (wavefronts, ideal)
    assert (profile[0].shared_wavefronts, profile[0].barriers) == (2 * wavefronts, 1)


def test_a_warp_makes_a_request_for_each_side_of_a_branch_and_joins_again():
    k = loaded(kernel(f"%x: {X}, %limit: index", f"""
      %low = nv.lt %t, %limit : index %one = nv.constant 1.0 : f32
      nv.if %low {{
        %old = nv.atomic add %one, %x[%t] : {X}
      }} else {{
        nv.store volatile %one, %x[%t] : {X}
      }}
      nv.store volatile %one, %x[%t] : {X}"""))  # fmt: skip
    profile = k.profile(floats(32), 12, block=32)
    found = [(c.global_requests, c.global_sectors) for c in (line(profile, n) for n in (4, 6, 8))]
    assert found == [(1, 2), (1, 3), (1, 4)]
    assert (profile[0].global_read_bytes, profile[0].global_written_bytes) == (48, 256)


def test_a_warp_runs_a_loop_as_often_as_its_slowest_lane():
    k = loaded(kernel(f"%x: {X}, %v: f32", f"""
      %c4 = nv.constant 4 : index %n = nv.mul %t, %c4 : index
      nv.for %i = %c0 to %n step %c1 {{
        nv.store volatile %v, %x[%t] : {X}
      }}"""))  # fmt: skip
    # Lane t has 4 t iterations, so that unrolling by up to four leaves no remainder.
    counts = line(k.profile(floats(32), 0.0, block=32), 4)
    assert (counts.global_requests, counts.global_written_bytes) == (4 * 31, 16 * sum(range(32)))
    assert counts.global_sectors == 4 * sum(4 - first // 8 for first in range(1, 32))


def test_instructions_and_barriers_count_once_for_each_warp():
    text = "add.u32 %0, %1, 1; add.u32 %0, %0, 1; add.u32 %0, %0, 1;"
    k = loaded(kernel(f"%x: {PLACES}, %v: i32", f"""
      %r = nv.inline_ptx "{text}" (%v) : (i32) -> i32
      nv.barrier
      nv.store %r, %x[%t] : {PLACES}"""))  # fmt: skip
    profile = k.profile(np.zeros(96, "i4"), 0, grid=5, block=80)
    assert (line(profile, 2).instructions, profile[0].barriers) == (3 * 3 * 5, 3 * 5)


def test_asynchronous_copies_count():
    tile = shared("128xf32")
    small = loaded(kernel(f"%x: {X}", f"""
      {constants(4, 16)} %i = nv.mul %t, %c16 : index %j = nv.mul %t, %c4 : index
      %s = nv.alloc : {tile}
      nv.cp_async 16 %x[%i] to %s[%j] : {X}, {tile}
      nv.cp_async_commit nv.cp_async_wait 0"""))  # fmt: skip
    (launch,) = small.profile(floats(512), block=32)
    assert (launch.global_read_bytes, launch.global_sectors) == (512, 32)
    assert (launch.shared_wavefronts, launch.bytes_in_flight) == (4, 512)

    tile, matrix = shared("8x16xf32"), "memref<64x64xf32>"
    tma = loaded(kernel(f"%x: {matrix}, %col: index", f"""
      %s = nv.alloc align(128) : {tile} {expecting(512)}
      nv.tma_copy %x[%c0, %col] to %s[] barrier %full : {matrix}, {tile}
      {WAIT}"""))  # fmt: skip
    # Eight rows of 64 bytes: aligned, 16 bytes past a sector, and half outside the matrix.
    for col, read, sectors in (0, 512, 16), (4, 512, 24), (56, 256, 8):
        (launch,) = tma.profile(np.zeros((64, 64), "f4"), col, block=1)
        assert (launch.global_read_bytes, launch.global_sectors) == (read, sectors)


def test_a_large_grid_is_sampled_and_scaled():
    blocks = 2**20
    (launch,) = gather(1).profile(
        floats(64), np.arange(64, dtype="i4"), floats(256), grid=blocks, block=64
    )
    assert launch.sampled
    assert launch.sampled_blocks < blocks
    assert launch.global_read_bytes == blocks * 64 * 8
    assert launch.global_sectors == blocks * (8 + 8 + 32)


def test_the_first_and_the_last_block_count_once():
    k = loaded(kernel(f"%x: {X}, %chosen: index, %v: f32", f"""
      %works = nv.eq %b, %chosen : index
      nv.if %works {{ nv.store %v, %x[%t] : {X} }}"""))  # fmt: skip
    blocks = 2**20
    for chosen in 0, blocks - 1:
        (launch,) = k.profile(floats(1024), chosen, 0.0, grid=blocks, block=1024)
        assert (launch.sampled, launch.global_written_bytes) == (True, 4096)


@pytest.mark.long
def test_sampling_can_be_turned_off():
    arguments = floats(1024), np.arange(1024, dtype="i4"), floats(4096)
    profiles = (gather(1).profile(*arguments, grid=8000, block=1024, sample=s) for s in (1, 0))
    assert [profile.sampled for profile in profiles] == [True, False]

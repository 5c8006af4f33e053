"""What the passes on bound loops make of tile ops, before any of those is lowered."""

import itertools

import numpy as np
import pytest
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, ModuleOp, f32, i32
from xdsl.utils.exceptions import PassFailedException

from support import long_after
from xdsl_nv import dialect as nv
from xdsl_nv import runtime
from xdsl_nv.analysis.dependence import DependenceTest
from xdsl_nv.analysis.indices.index_analysis import IndexAnalysis
from xdsl_nv.analysis.tiles import check_placement, touches_tiles
from xdsl_nv.analysis.uniformity import Uniformity
from xdsl_nv.dialect.builder import (
    KernelBuilder,
    apply,
    arange,
    atomic,
    dot,
    full,
    gather,
    load,
    scatter,
    store,
    thread_id,
    zeros,
)
from xdsl_nv.dialect.builder.terms import as_indices, checked
from xdsl_nv.dialect.numerics.dtypes import INDEX
from xdsl_nv.dialect.traversal import ancestors
from xdsl_nv.dialect.types.axes import ALL_AXES
from xdsl_nv.lowering.module import emit_cuda
from xdsl_nv.lowering.options import CudaOptions
from xdsl_nv.passes.pipeline import pass_named
from xdsl_nv.syntax.parser import make_context

ROW, MATRIX = (MemRefType(f32, [DYNAMIC_INDEX] * rank) for rank in (1, 2))
COUNTS = MemRefType(i32, [DYNAMIC_INDEX])
FIRST = ("inline", "simplify", "infer-axes")
LATER = (
    *("hoist", "find-tile-copies", "split-kernels", "hoist-shared", "privatize-reductions"),
    *("predicate", "schedule-iterations", "place-barriers", "vectorize-loops"),
)


def builder(restrict=("x", "y", "counts"), type=ROW):
    k = KernelBuilder("k", restrict=restrict, x=type, y=type, counts=COUNTS, n=INDEX.type)
    k.require_block(128)
    return k


def launches(k, last=()):
    module, context = ModuleOp([k.op]), make_context()
    for name in (*FIRST, *LATER, *last):
        pass_named(f"nv-{name}")().apply(context, module)
        module.verify()
        if name == FIRST[-1]:
            check_placement(k.op)
    return list(module.ops)


def trace(kernel):
    """Its accesses and barriers in order."""
    kinds = (nv.TileAccessOp, nv.LoadOp, nv.StoreOp, nv.AtomicOp, nv.BarrierOp)
    return " ".join(op.name[3:] for op in kernel.walk() if isinstance(op, kinds))


def guarded_axes(op):
    guards = (o.only_first for o in ancestors(op) if isinstance(o, nv.IfOp) and o.only_first)
    return {str(axis) for guard in guards for axis in guard.data}


def only(kernel, kind):
    [op] = (op for op in kernel.walk() if isinstance(op, kind))
    return op


def scalar_atomic(counts):
    one = full(1, 1, i32).item()
    return checked(nv.AtomicOp("add", one.value, counts.value, as_indices(0)))


# Dependences


def test_the_dependence_test_agrees_with_enumeration_on_ranges():
    """Two loops over blocks, with tiles of any sides at any distance."""
    proved = 0
    for step, a_side, b_side, shift in itertools.product((4, 8), (2, 4), (1, 4), range(-4, 6)):
        with builder() as k:
            y = k.args[1]
            for side, offset in ((a_side, 0), (b_side, shift)):
                with k.loop(0, 4 * step, step) as i:
                    load(y, i + offset, side)
        test = DependenceTest(IndexAnalysis())
        a, b = (test.subscripts_of(op, y.value) for op in k.op.walk() if touches_tiles(op))
        crosses = any(
            set(range(i, i + a_side)) & set(range(j + shift, j + shift + b_side))
            for i, j in itertools.permutations(range(0, 4 * step, step), 2)
        )
        is_paired = bool(test.same_iterations(a, b, 0))
        assert not (is_paired and crosses), (step, a_side, b_side, shift)
        proved += is_paired
    assert proved > 20


def test_a_block_may_read_and_write_anything_within_one_iteration():
    with builder(type=MATRIX) as k:
        x, y, counts, n = k.args
        with k.loop(0, n, 16, "BIDy") as top, k.loop(0, n, 32, "BIDx") as left:
            with k.loop(0, n, 8) as depth:
                a, b = load(x, (top, depth), (16, 8)), load(x, (depth, left), (8, 32))
                store(y, (top, left), dot(a, b, load(y, (top, left), (16, 32))))
            rows = load(counts, top, 16)
            scatter(y, (rows, left), gather(y, (rows, left)) * 2)
            atomic("add", y, (rows, left), 1.0)
    [kernel] = launches(k)
    assert trace(kernel) == (
        "load load load barrier store barrier load gather barrier scatter barrier atomic"
    )


def stepping(side, shift=0, write=store):
    """Each of many steps has every block update a tile."""
    with builder() as k:
        _, y, _, n = k.args
        with k.loop(0, n), k.loop(0, n, 32, "BIDx") as first:
            write(y, first, load(y, first + shift, side).sum() + zeros(32))
    return k


def scatter_from(offsets):
    return lambda y, first, tile: scatter(y, first + offsets(), tile)


@pytest.mark.parametrize(
    "arguments", [(32,), (16, 16), (32, 0, scatter_from(lambda: arange(32)))], ids=range(3)
)
def test_blocks_keep_their_own_tiles_over_a_serial_loop(arguments):
    assert len(launches(stepping(*arguments))) == 1


@pytest.mark.parametrize(
    "arguments",
    [
        (64,),
        (32, 1),
        (32, -1),
        (16, 17),
        (32, 0, scatter_from(lambda: arange(32) + 1)),
        (32, 0, scatter_from(lambda: arange(32) * 2)),
        (32, 0, scatter_from(lambda: 30 - arange(32))),
    ],
    ids=range(7),
)
def test_a_tile_that_may_reach_another_blocks_is_refused(arguments):
    with pytest.raises(PassFailedException, match="may depend on another block's nv"):
        launches(stepping(*arguments))


@pytest.mark.parametrize(("count", "expected"), [(32, 1), (33, 2)])
def test_threads_read_a_tile_in_the_same_launch_only_if_their_block_wrote_it(count, expected):
    with builder() as k:
        x, y, _, n = k.args
        with k.loop(0, n, 32, "BIDx") as first:
            store(y, first, arange(32))
        with k.loop(0, n, 32, "BIDx") as first, k.loop(0, count, bind="TIDx") as i:
            x[first + i] = y[first + i]
    assert len(launches(k)) == expected


# Barriers


@pytest.mark.parametrize(
    ("restrict", "expected"), [(["y"], "load store"), ([], "load barrier store")]
)
def test_only_arrays_that_may_overlap_need_a_barrier(restrict, expected):
    with builder(restrict) as k:
        x, y, _, n = k.args
        with k.loop(0, n, 32, "BIDx") as first:
            store(y, first, load(x, first, 32))
    assert trace(*launches(k)) == expected


@pytest.mark.parametrize(("at", "expected"), [(32, "store load"), (31, "store barrier load")])
def test_disjoint_tiles_need_no_barrier(at, expected):
    with builder() as k:
        x, y, *_ = k.args
        store(y, 0, arange(32))
        store(x, 0, load(y, at, 32))
    assert trace(*launches(k)) == f"{expected} store"


@pytest.mark.parametrize(("is_used", "barriers"), [(False, 0), (True, 1)])
def test_atomic_sums_commute_unless_their_results_are_used(is_used, barriers):
    with builder() as k:
        x, y, *_ = k.args
        atomic("add", y, arange(8), 1)
        old = atomic("add", y, arange(8), 2)
        store(x, 0, old if is_used else zeros(8))
    assert trace(*launches(k)).count("barrier") == barriers


def test_tiles_and_threads_exchange_through_shared_memory():
    with builder() as k:
        x, y, _, n = k.args
        there, back = k.shared(f32, 32), k.shared(f32, 32)
        with k.loop(0, n, 32, "BIDx") as first:
            store(there, 0, load(x, first, 32))
            with k.loop(0, 32, bind="TIDx") as i:
                back[i] = there[31 - i]
            store(y, first, load(back, 0, 32))
    # Each buffer is reused only after the other's barrier.
    assert trace(*launches(k)) == "load store barrier load store barrier load store"


# Shared buffers


def reused(write):
    """The second loop's blocks may not see what the first loop's left in the buffer."""
    with builder() as k:
        x, y, _, n = k.args
        buffer = k.shared(f32, 4, 8)
        with k.loop(0, n, 32, "BIDx") as first:
            store(buffer, (0, 0), load(x, first, 32).reshape(4, 8))
        with k.loop(0, n, 32, "BIDx") as first:
            write(k, buffer)
            store(y, first, load(buffer, (0, 0), (4, 8)).reshape(32))
    return k


def by_rows(rows):
    def write(k, buffer):
        with k.loop(0, rows) as row:
            store(buffer, (row, 0), zeros(8))

    return write


def by_threads(k, buffer):
    with k.loop(0, 4) as row, k.loop(0, 8, bind="TIDx") as column:
        buffer[row, column] = 0


@pytest.mark.parametrize(
    "write", [lambda _, b: store(b, (0, 0), zeros((4, 8))), by_rows(4), by_threads]
)
def test_a_buffer_that_is_overwritten_can_be_reused(write):
    assert len(launches(reused(write))) == 1


@pytest.mark.parametrize(
    "write",
    [
        lambda _, b: store(b, (0, 0), zeros((2, 8))),
        lambda _, b: store(b, (0, 1), zeros((4, 8))),
        lambda _, b: store(b, (0, 0), zeros((4, 8)), mask=arange(8) < 3),
        lambda _, b: scatter(b, (arange(4)[:, None], arange(8) // 2), 0),
        by_rows(3),
    ],
)
def test_a_buffer_that_is_partly_overwritten_cannot(write):
    with pytest.raises(PassFailedException, match="each block has its own copy"):
        launches(reused(write))


def test_atomics_do_not_accumulate_over_blocks_in_shared_memory():
    with builder() as k:
        _, y, counts, n = k.args
        bins = k.shared(f32, 8)
        store(bins, 0, zeros(8))
        with k.loop(0, n, 32, "BIDx") as first:
            store(y, first, atomic("add", bins, load(counts, first, 32), 1))
    with pytest.raises(PassFailedException, match="each block has its own copy"):
        launches(k)


# Predicates


def test_one_block_with_all_its_threads_stores_a_tile_outside_block_loops():
    with builder() as k:
        x, y, counts, n = k.args
        with k.loop(0, n, bind="BIDx") as i:
            counts[i] = 0
        tile = load(x, 0, 32)
        with k.if_(n > 0):
            x[40] = apply(nv.ExpOp, tile).sum()
        store(y, 0, tile)
    [kernel] = launches(k)
    assert guarded_axes(only(kernel, nv.TileStoreOp)) == {"BIDx"}
    assert {"BIDx", "TIDx"} in [guarded_axes(op) for op in kernel.walk() if op.name == "nv.store"]
    assert not any("TIDx" in guarded_axes(op) for op in kernel.walk() if touches_tiles(op))


def test_a_tile_after_a_reduction_over_blocks_is_stored_by_a_whole_block():
    with builder() as k:
        x, y, _, n = k.args
        total = k.variable(0.0)
        with k.loop(0, n, 32, "BIDx") as first:
            total += load(x, first, 32).sum()
        store(y, 0, total * arange(32))
    [kernel] = launches(k, ["plan-launch", "distribute-loops"])
    written, uniformity = only(kernel, nv.TileStoreOp), Uniformity(kernel)
    assert isinstance(written.parent_op(), nv.IfOp)
    assert not any(uniformity.control(op).has_tid() for op in kernel.walk() if touches_tiles(op))


def test_a_ticket_from_an_atomic_can_choose_a_tile():
    with builder() as k:
        x, y, counts, n = k.args
        with k.loop(0, n, bind="BIDx"):
            first = scalar_atomic(counts) * 32
            store(y, first, load(x, first, 32))
    [kernel] = launches(k, ["plan-launch", "distribute-loops"])
    assert not Uniformity(kernel).of(*only(kernel, nv.TileStoreOp).indices).has_tid()


# Dead code, loops and launches


def test_unused_tiles_are_dead_and_change_nothing():
    with KernelBuilder("k", x=ROW) as k:
        load(k.args[0], 0, 32).sum()
        k.args[0][0] = 1
    [kernel] = launches(k)
    # Without parallel work, every thread of any launch executes the store.
    assert trace(kernel) == "store"
    assert kernel.explicit_axes.data == ALL_AXES


def test_a_loop_over_tiles_keeps_its_stages_and_its_tiles():
    with builder() as k:
        x, y, _, n = k.args
        total = k.variable(zeros(32))
        with k.loop(0, n, 32, stages=3) as first, k.if_(first > 64):
            total += load(x, first, 32) * x[0]
        store(y, 0, total)
    loop = only(*launches(k), nv.ForOp)
    assert loop.stages.data == 3
    assert loop.is_ancestor(only(k.op, nv.SplatOp))


def test_a_loop_with_tiles_is_not_vectorised():
    with builder() as k:
        x, y, *_ = k.args
        total = k.variable(zeros(32))
        with k.loop(0, 8, bind="Vectorize") as i:
            total += x[i]
        store(y, 0, total)
    assert only(*launches(k), nv.ForOp).remark.data.startswith("Not vectorised")


def across_a_split(make):
    with builder() as k:
        x, y, _, n = k.args
        tile = make(x, n)
        nv.SegmenterSetOp()
        store(y, 0, tile)
    return k


def test_a_pure_tile_is_made_again_in_a_later_launch():
    first, second = launches(across_a_split(lambda x, n: (arange(32) * n).cumsum() + x[0]))
    assert not any(map(touches_tiles, first.walk()))
    assert only(second, nv.ScanOp)
    assert trace(second) == "load store"


def test_a_loaded_tile_does_not_reach_a_later_launch():
    with pytest.raises(
        PassFailedException, match="load: gives a tile that is needed after a split"
    ):
        launches(across_a_split(lambda x, _: load(x, 0, 32) * 2))


# Placement


def in_thread_loop(k, x, y):
    with k.loop(0, 8, bind="TIDx"):
        store(y, 0, zeros(8))


def in_divergent_branch(k, x, y):
    with k.if_(thread_id("TIDx") < 3):
        store(y, 0, zeros(8))


def at_divergent_index(k, x, y):
    store(y, thread_id("TIDx").named("lane"), zeros(8))


def of_divergent_scalar(k, x, y):
    store(y, 0, full(8, x.load(0, hint="volatile").named("polled")))


def carried_by_divergent_branch(k, x, y):
    tile, other = k.variable(zeros(8)), load(x, 0, 8)
    with k.if_((thread_id("TIDx") < 3).named("is_low")):
        tile.set(other)
    store(y, 0, tile)


def in_combiner(k, x, y):
    total = k.variable(0.0)
    k.combine([total], [x[0]], lambda a, b: [a[0] + (zeros(8) + b[0]).sum(keepdims=True)[0]])
    y[0] = total


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (in_thread_loop, "takes the whole block, so it cannot be in a loop bound to TIDx"),
        (in_divergent_branch, "but threads may differ in whether they get here; use a mask"),
        (at_divergent_index, "nv.store: works on a tile, so all threads .* agree on %lane"),
        (of_divergent_scalar, "nv.splat: works on a tile, so all threads .* agree on %polled"),
        (carried_by_divergent_branch, "nv.if: works on a tile, so all .* agree on %is_low"),
        (in_combiner, "cannot use a tile in the region of nv.combine"),
    ],
)
def test_a_misplaced_tile_is_refused_at_its_line(body, message):
    with builder() as k:
        body(k, *k.args[:2])
    with pytest.raises(nv.OpError, match=message) as caught:
        launches(k)
    lines = {line for *_, line in body.__code__.co_lines()}
    assert caught.value.op.location.line.data in lines


def test_a_loaded_tile_and_its_item_are_uniform():
    with builder() as k:
        x, y, counts, _ = k.args
        x[thread_id("TIDx")] = 0
        left = k.variable(load(counts, 0, 8))
        with k.while_(lambda: left.any()):
            store(y, left.max(), zeros(8))
            left //= 2
    [kernel] = launches(k, ["plan-launch", "distribute-loops"])
    assert not any(isinstance(op, nv.BarrierAnyOp) for op in kernel.walk())


def test_the_emitter_names_the_pass_that_lowers_tiles():
    with builder() as k:
        store(k.args[1], 0, load(k.args[0], 0, 8) + 1)
    with pytest.raises(nv.OpError, match="load: still works on tiles; run nv-lower-tiles first"):
        emit_cuda([k.op], CudaOptions())


# The simulator reports a race wherever a barrier or a split is missing.


def random_statement(k, rng, places):
    """Adds it to the kernel, and gives the same for NumPy. Each place has 64 elements."""
    source, target = rng.choice(len(places), 2)
    (a, from_a), (b, from_b) = places[source], places[target]
    i, j = (int(n) for n in rng.choice([0, 16, 32], 2))
    kind = rng.integers(5 if source != target else 4)
    if kind == 0:
        store(b, from_b + j, load(a, from_a + i, 32) + 1)
    elif kind == 1:
        scatter(b, from_b + j + (31 - arange(32)), gather(a, from_a + i + arange(32)))
    elif kind == 2:
        b[from_b + j] = load(a, from_a + i, 32).max()
    elif kind == 3:
        atomic("add", b, from_b + j + arange(32), a[from_a + i])
    else:
        with k.loop(0, 32, bind="TIDx") as t:
            b[from_b + j + t] = a[from_a + i + t] + 1

    def apply_to(arrays):
        read, written = arrays[source][i : i + 32].copy(), arrays[target][j : j + 32]
        first_only = np.r_[read.max(), written[1:]]
        written[:] = [read + 1, read[::-1], first_only, written + read[0], read + 1][kind]

    return apply_to


@pytest.mark.sweep
@pytest.mark.parametrize("seed", long_after(1, range(12)))
def test_random_mixes_of_tiles_and_threads_keep_their_serial_meaning(seed):
    rng = np.random.default_rng(seed)
    with KernelBuilder("k", restrict="xy", x=ROW, y=ROW) as k:
        x, y = k.args
        k.set_schedule(warps=2)
        shared = k.shared(f32, 64)
        with k.loop(0, 2), k.loop(0, x.shape[0], 64, "BIDx") as first:
            store(shared, 0, zeros(64))
            places = [(x, first), (y, first), (shared, 0)]
            statements = [random_statement(k, rng, places) for _ in range(6)]
            store(y, first, load(y, first, 64) + load(shared, 0, 64))
    found = rng.integers(-9, 9, (2, 3 * 64)).astype(np.float32)
    expected = found.copy()
    for _, start in itertools.product(range(2), range(0, 3 * 64, 64)):
        arrays = [*expected[:, start : start + 64], np.zeros(64, np.float32)]
        for statement in statements:
            statement(arrays)
        arrays[1] += arrays[2]
    runtime.load(ModuleOp([k.op]), "cpu")["k"](*found, grid=2)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.sweep
@pytest.mark.long
def test_tickets_and_a_sum_over_blocks():
    with builder() as k:
        x, y, counts, n = k.args
        total = k.variable(0.0)
        with k.loop(0, n, bind="BIDx"):
            total += load(x, scalar_atomic(counts) * 32, 32).sum()
        store(y, 0, total * arange(8))
    x, y = np.arange(70, dtype=np.float32), np.zeros(7, np.float32)
    runtime.load(ModuleOp([k.op]), "cpu")["k"](x, y, np.zeros(1, np.int32), 3)
    np.testing.assert_array_equal(y, x.sum() * np.arange(7))

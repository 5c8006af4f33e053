"""Programs on which an analysis that assumes the harmless case goes wrong."""

from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

from support import ROOT, cuda, shared
from xdsl_nv.runtime import ArgumentError, CompileError, KernelFault, load

FAULTS = Path(__file__).with_name("faults")
ROW, REGISTERS, TILE = "memref<?xi32>", "memref<8xi32, #nv.memory<register>>", shared("8xi32")


def counting():
    return np.arange(1, 9, dtype="i4")


def kernel(body, more=""):
    numbers = " ".join(f"%c{n} = nv.constant {n} : index" for n in range(9))
    return f"""nv.kernel @k(%x: {ROW} {{nv.restrict}}, %y: {ROW} {{nv.restrict}}{more}) {{
      {numbers} %one = nv.constant 1 : i32 %n = nv.dim %x, 0 : {ROW}
      {body}
    }}"""


def loop(binding, body, counter="%i", end="%c8", start="%c0"):
    return f"nv.for {binding} {counter} = {start} to {end} step %c1 {{\n{body}\n}}\n"


def result(text, device="cpu", x=None, **shape):
    load(text, device)["k"](counting() if x is None else x, y := np.zeros(8, "i4"), **shape)
    return y.tolist()


@pytest.fixture(scope="module")
def loops(simulated):
    return load(FAULTS / "loops.mlir", simulated)


def test_vectors_of_random_numbers_that_start_in_the_middle_of_eight(device):
    text = (FAULTS / "rng_lanes.mlir").read_text()
    parallel, serial = (load(t, device)["k"] for t in (text, text.replace("TIDx", "")))
    for first in (4, 8, 13):
        parallel(found := np.zeros(16, "f2"), first, 7)
        serial(expected := np.zeros(16, "f2"), first, 7)
        assert (found == expected).all()


@pytest.mark.parametrize("name", ["race_stream", "race_lanes"])
def test_a_broken_promise_of_independence_is_reported(loops, name):
    with pytest.raises(KernelFault, match="race"):
        loops[name](counting(), np.zeros(8, "i4"))


def test_two_lanes_of_a_vector_cannot_hide_a_race():
    scatter = f"""%v = nv.load %x[%i] : {ROW} %half = nv.div %i, %c2 : index
      nv.store %v, %y[%half] : {ROW}"""
    with pytest.raises(KernelFault, match="race"):
        result(kernel(loop("TIDx", scatter)))


def test_an_axis_is_indexed_by_hand_in_every_launch(loops):
    loops["hand_split"](counting(), y := np.zeros(8, "i4"), grid=4)
    assert y[:2].tolist() == [4, 4]


def test_a_layout_that_overlaps_itself_gets_its_barrier(loops):
    loops["window"](as_strided(np.zeros(65, "i4"), (2, 64), (4, 4)), y := np.zeros(64, "i4"))
    assert y.tolist() == [*range(1, 64), 0]


def test_an_array_that_overlaps_itself_is_refused_where_that_matters():
    text = (FAULTS / "loops.mlir").read_text().replace("strided<[1, 1]>", "strided<[?, 1]>")
    window, y = load(text, "cpu")["window"], np.zeros(64, "i4")
    window(np.full((2, 64), 5, "i4"), y)
    assert (y == 5).all()
    with pytest.raises(ArgumentError, match="%m has strides by which it may overlap itself"):
        window(as_strided(np.zeros(65, "i4"), (2, 64), (4, 4)), y)


@pytest.mark.parametrize(("step", "iterations"), [(2**62, 1), (2**63 - 1, 1), (3, 3)])
def test_a_huge_step(loops, step, iterations):
    loops["huge_step"](step, y := np.zeros(1, "i4"), block=8)
    assert y[0] == iterations


@pytest.mark.parametrize(
    "dead",
    [
        "%unused = nv.id TIDx",
        "%t = nv.id TIDy %unused = nv.load %x[%t, %t] : !matrix",
        "%b = nv.id BIDz %is = nv.eq %b, %c0 : index nv.if %is { %sum = nv.add %b, %b : index }",
    ],
)
def test_dead_code_has_no_meaning(dead):
    text = (ROOT / "examples/parallel/tiled_transpose.mlir").read_text()
    assert cuda(text.replace("%tile = ", f"{dead} %tile = ")) == cuda(text)


def test_layer_norm_of_a_huge_constant_row_is_the_bias(device):
    layer_norm = load(ROOT / "examples/parallel/layer_norm.mlir", device)["layer_norm"]
    x, bias = np.full((2, 300), 2e19, "f4"), np.arange(300, dtype="f4")
    layer_norm(x, np.ones(300, "f4"), bias, y := np.zeros_like(x), 1e-5)
    assert (y == bias).all()


@pytest.mark.parametrize(
    ("name", "line", "message"),
    [
        ("split_buffer", 20, "needs %r from before a split"),
        ("own_store", 18, "each thread has its own copy of %r"),
        ("own_shared_atomic", 12, "each block has its own copy of %s"),
    ],
)
def test_a_read_of_another_copy_is_refused(name, line, message):
    with pytest.raises(CompileError, match=rf"{name}.mlir:{line}:\d+: error: .*{message}"):
        cuda(FAULTS / f"{name}.mlir")


SCATTER = f"%r = nv.alloc : {REGISTERS} " + loop("TIDx", f"nv.store %one, %r[%i] : {REGISTERS}")
READ_ALL = loop("", f"%v = nv.load %r[%i] : {REGISTERS} nv.store %v, %y[%i] : {ROW}")
REFILL = f"%v = nv.load %x[%i] : {ROW} nv.store %v, %r[%i] : {REGISTERS}"


def guarded(body, bound="%n"):
    return f"%inside = nv.lt %i, {bound} : index nv.if %inside {{ {body} }}"


@pytest.mark.parametrize(
    ("refill", "read", "covers"),
    [
        (loop("", REFILL), READ_ALL, True),
        (loop("", REFILL, end="%c4") + loop("", REFILL, start="%c4"), READ_ALL, True),
        (loop("", REFILL, end="%n"), READ_ALL.replace("%c8", "%n"), True),
        (loop("", guarded(REFILL)), loop("", guarded(READ_ALL.split("\n")[1])), True),
        (loop("", REFILL, end="%c7"), READ_ALL, False),
        (loop("", REFILL, start="%c1"), READ_ALL, False),
        (loop("", REFILL, end="%n"), READ_ALL, False),
        (loop("", guarded(REFILL)), READ_ALL, False),
        (loop("", REFILL).replace("step %c1", "step %c2"), READ_ALL, False),
        (loop("", loop("", REFILL), "%again", "%n"), READ_ALL, False),
    ],
)
def test_only_a_store_that_provably_covers_a_read_hides_scattered_writes(refill, read, covers):
    text = kernel(SCATTER + refill + read)
    if covers:
        assert result(text) == counting().tolist()
    else:
        with pytest.raises(CompileError, match="each thread has its own copy of %r"):
            cuda(text)


def test_scattered_writes_are_followed_around_the_back_edge():
    write = loop("TIDx", f"nv.store %one, %r[%i] : {REGISTERS}")
    start = f"%r = nv.alloc : {REGISTERS} {loop('', REFILL)}"
    with pytest.raises(CompileError, match="each thread has its own copy of %r"):
        cuda(kernel(start + loop("", READ_ALL + write, "%step", "%c2")))
    assert result(kernel(start + loop("", READ_ALL + write, "%step", "%c1"))) == [*range(1, 9)]


def test_two_loops_over_blocks_can_reuse_a_tile_that_each_fills():
    fill = guarded(f"%v = nv.load %x[%i] : {ROW} nv.store %v, %tile[%i] : {TILE}")
    use = guarded(f"%v = nv.load %tile[%i] : {TILE} %old = nv.atomic add %v, %y[%i] : {ROW}")
    blocks = loop("BIDx", loop("TIDx", fill) + loop("TIDx", use), "%b", "%c3")
    for between in ("", "nv.segmenter_set\n"):
        text = kernel(f"%tile = nv.alloc : {TILE} {blocks}{between}{blocks}")
        assert result(text, x=counting()[:5]) == [6, 12, 18, 24, 30, 0, 0, 0]


def test_so_can_loops_whose_threads_fill_it_by_hand():
    step = f"""%t = nv.id TIDx %v = nv.load %x[%t] : {ROW} nv.store %v, %tile[%t] : {TILE}
      nv.barrier %j = nv.sub %c7, %t : index %w = nv.load %tile[%j] : {TILE} nv.barrier
      %old = nv.atomic add %w, %y[%t] : {ROW}"""
    blocks = loop("BIDx", step, "%b", "%c3")
    for between in ("", "nv.segmenter_set\n"):
        text = kernel(f"%tile = nv.alloc : {TILE} {blocks}{between}{blocks}")
        assert result(text, block=8) == [*range(48, 0, -6)]


TOTAL = f"""%total = nv.for BIDx %i = %c0 to %c8 step %c1 iter_args(%sum = %one) -> (i32) {{
  %v = nv.load %x[%i] : {ROW} %more = nv.add %sum, %v : i32 nv.yield %more : i32
}}"""


def test_a_grid_reduction_can_pass_through_a_register_buffer():
    text = kernel(f"""%r = nv.alloc : {REGISTERS} {TOTAL}
      nv.store %total, %r[%c0] : {REGISTERS}
      %back = nv.load %r[%c0] : {REGISTERS} nv.store %back, %y[%c0] : {ROW}""")
    assert result(text)[0] == 37


@pytest.mark.parametrize("binding", ["BIDy", "Stream"])
def test_a_loop_over_other_blocks_can_follow_a_grid_reduction(binding):
    assert result(kernel(TOTAL + loop(binding, f"nv.store %total, %y[%i] : {ROW}"))) == [37] * 8


def test_tickets_of_one_step_all_come_before_those_of_the_next():
    draw = f"""%ticket = nv.atomic add %one, %x[%c0] : {ROW}
      %old = nv.atomic max %ticket, %y[%step] : {ROW}"""
    text = kernel(loop("", loop("TIDx", draw), "%step"))
    assert result(text, x=np.zeros(1, "i4")) == [*range(7, 64, 8)]


def test_a_vector_load_does_not_move_above_a_wait():
    copy = f"""nv.cp_async 4 %x[%i] to %tile[%i] : {ROW}, {TILE}
      nv.cp_async_commit nv.cp_async_wait 0
      %v = nv.load %tile[%i] : {TILE} nv.store %v, %y[%i] : {ROW}"""
    assert result(kernel(f"%tile = nv.alloc : {TILE} {loop('TIDx', copy)}")) == [*range(1, 9)]


def test_an_address_that_a_call_returns_may_alias():
    function = f"""func.func @at(%buffer: {ROW}, %i: index) -> !nv.ptr<i32> {{
      %p = nv.address %buffer[%i] : {ROW} func.return %p : !nv.ptr<i32>
    }}\n"""
    write = f"""%p = func.call @at(%x, %i) : ({ROW}, index) -> !nv.ptr<i32>
      %v = nv.cast %i : index to i32 nv.assign %v, %p : !nv.ptr<i32>"""
    read = f"%j = nv.sub %c7, %i : index %v = nv.load %x[%j] : {ROW} nv.store %v, %y[%i] : {ROW}"
    assert result(function + kernel(loop("TIDx", write) + loop("TIDx", read))) == [*range(8)][::-1]


def copied(source, target):
    """Each is an element with its type."""
    return f"%v = nv.load {source} nv.store %v, {target}\n"


X, Y, IN_TILE = f"%x[%i] : {ROW}", f"%y[%i] : {ROW}", f"%tile[%i] : {TILE}"
BACKWARDS = "%j = nv.sub %c7, %i : index "
POINTER = "!nv.ptr<i32>"


def test_a_barrier_in_a_while_loop_that_never_runs_orders_nothing():
    write = f"%j = nv.add %i, %q : index nv.store %one, %other[%j] : {TILE}"
    never = f"""%w = nv.while (%k = %n) : (index) -> (index) {{
      %more = nv.lt %k, %c2 : index nv.condition(%more) %k : index
    }} do (%q) {{
      {loop("TIDx", write, end="%c4")} %next = nv.add %q, %c1 : index nv.yield %next : index
    }}"""
    fill = loop("TIDx", copied(X, IN_TILE))
    read = loop("TIDx", BACKWARDS + copied(f"%tile[%j] : {TILE}", Y))
    text = kernel(f"%tile = nv.alloc : {TILE} %other = nv.alloc : {TILE} {fill}{never}{read}")
    assert result(text) == [*range(8, 0, -1)]


def test_subscripts_that_differ_by_one_can_be_equal_in_two_threads():
    read = f"%j = nv.add %i, %c1 : index {copied(f'%tile[%j] : {TILE}', Y)}"
    text = kernel(f"""%tile = nv.alloc : {TILE} %i = nv.id TIDx
      %own = nv.load {X} nv.store %own, {IN_TILE} {guarded(read, "%c7")}""")
    text = text.replace(") {\n", ") synchronization(auto) {\n", 1)
    assert result(text, block=8, grid=1) == [*range(2, 9), 0]


def test_a_thread_id_in_a_subscript_can_reach_the_next_blocks_elements():
    add = f"%j = nv.add %i, %t : index %old = nv.atomic add %one, %x[%j] : {ROW}"
    read = f"""%j = nv.add %i, %t : index %v = nv.load %x[%j] : {ROW}
      %old = nv.atomic max %v, %y[%j] : {ROW}"""
    text = kernel("%t = nv.id TIDx " + loop("BIDx", add, end="%c4") + loop("BIDx", read, end="%c4"))
    assert result(text, block=4) == [2, 4, 6, 8, 8, 8, 8, 0]


def test_where_no_split_can_go_a_block_that_would_reach_them_is_refused():
    add = f"""%first = nv.mul %i, %c2 : index %j = nv.add %first, %t : index
      %v = nv.load %y[%j] : {ROW} %w = nv.add %v, %one : i32 nv.store %w, %y[%j] : {ROW}"""
    text = kernel("%t = nv.id TIDx " + loop("", loop("BIDx", add, end="%c4"), "%step"))
    assert result(text, block=2) == [8] * 8
    with pytest.raises(ArgumentError, match=r"block.x must equal min\(block.x, 2\)"):
        result(text, block=3)


def test_a_comparison_with_an_id_is_not_broadcast_from_the_first_thread():
    text = kernel(f"""%t = nv.id TIDx %own = nv.cast %t : index to i32
      %old = nv.atomic add %one, %x[%c3] : {ROW} %is_below = nv.lt %own, %old : i32
      nv.if %is_below {{ nv.store %one, %y[%t] : {ROW} }}
      {loop("TIDx", f"%any = nv.atomic add %one, %x[%c0] : {ROW}")}""")
    assert result(text, block=8) == [1, 1, 1, 1, 0, 0, 0, 0]


@pytest.mark.parametrize(
    "dead",
    [
        """%d = nv.if %is_short -> (index) { EFFECT nv.yield %t : index }
        else { nv.yield %c0 : index }""",
        """%d, %e = nv.for %i = %c0 to %n step %c1 iter_args(%a = %t, %b = %c0) -> (index, index) {
          %more = nv.add %b, %c1 : index %twice = nv.add %a, %a : index
          nv.yield %twice, %more : index, index
        } %is_wrong = nv.ne %e, %c8 : index nv.if %is_wrong { EFFECT }""",
        """%d, %e = nv.while (%a = %t, %b = %c0) : (index, index) -> (index, index) {
          %goes_on = nv.lt %b, %n : index nv.condition(%goes_on) %a, %b : index, index
        } do (%p, %q) { %next = nv.add %q, %c1 : index nv.yield %p, %next : index, index }
        %is_wrong = nv.ne %e, %c8 : index nv.if %is_wrong { EFFECT }""",
    ],
    ids=["if", "for", "while"],
)
def test_nor_has_a_dead_result_of_an_op_that_is_live(dead):
    dead = dead.replace("EFFECT", f"nv.store %one, %y[%c1] : {ROW}")
    count = loop("BIDx", f"%old = nv.atomic add %one, %y[%c0] : {ROW}")
    text = kernel(f"%t = nv.id TIDx %is_short = nv.lt %n, %c2 : index {dead} {count}")
    assert result(text, block=4)[:2] == [8, 0]


def test_an_extent_has_one_value_on_both_sides_of_a_split():
    text = kernel(f"""%blocks = nv.extent BIDx %v = nv.cast %blocks : index to i32
      {loop("BIDx", f"nv.store %v, {Y}", end="%c7")}
      nv.segmenter_set nv.store %v, %y[%c7] : {ROW}""")
    assert result(text) == [7] * 8


def chosen_pointer(buffer, type):
    return f"""%is_short = nv.lt %n, %c2 : index %p = nv.if %is_short -> ({POINTER}) {{
      nv.store %one, %y[%c7] : {ROW}
      %a = nv.address {buffer}[%c1] : {type} nv.yield %a : {POINTER}
    }} else {{ %a = nv.address {buffer}[%c0] : {type} nv.yield %a : {POINTER} }}
    nv.segmenter_set\n"""


def test_a_pointer_into_shared_memory_cannot_cross_a_split():
    text = kernel(f"""%tile = nv.alloc : {TILE} {loop("TIDx", copied(X, IN_TILE))}
      {chosen_pointer("%tile", TILE)}
      %v = nv.dereference %p : {POINTER} nv.store %v, %y[%c0] : {ROW}""")
    with pytest.raises(CompileError, match="may point into %tile, and is used after a split"):
        cuda(text)


def test_a_pointer_that_crosses_a_split_still_aliases_its_buffer():
    write = f"%v = nv.cast %i : index to i32 nv.store %v, {X}"
    read = f"""{BACKWARDS} %q = nv.offset %p, %j : {POINTER}
      %v = nv.dereference %q : {POINTER} nv.store %v, {Y}"""
    text = kernel(chosen_pointer("%x", ROW) + loop("TIDx", write) + loop("TIDx", read))
    assert result(text) == [*range(8)][::-1]


def test_a_pointer_of_unknown_origin_may_scatter_a_register_buffer():
    same = f"func.func @same(%p: {POINTER}) -> {POINTER} {{ func.return %p : {POINTER} }}\n"
    write = f"""%p = nv.address %r[%i] : {REGISTERS}
      %q = func.call @same(%p) : ({POINTER}) -> {POINTER} nv.assign %one, %q : {POINTER}"""
    text = kernel(f"%r = nv.alloc : {REGISTERS} {loop('', REFILL)}{loop('TIDx', write)}{READ_ALL}")
    with pytest.raises(CompileError, match="each thread has its own copy of %r"):
        cuda(same + text)


def test_a_write_is_still_scattered_when_it_is_merged_with_many_others():
    rows = "memref<40x8xi32, #nv.memory<register>>"
    first = loop("TIDx", BACKWARDS + copied(X, f"%r[%c0, %j] : {rows}"))
    others = "".join(
        f"%r{n} = nv.constant {n} : index nv.store %one, %r[%r{n}, %i] : {rows}\n"
        for n in range(1, 33)
    )
    writes = f"%is_long = nv.gt %n, %c2 : index nv.if %is_long {{ {first}{loop('TIDx', others)} }}"
    read = loop("TIDx", copied(f"%r[%c0, %i] : {rows}", Y))
    with pytest.raises(CompileError, match="each thread has its own copy of %r"):
        cuda(kernel(f"%r = nv.alloc : {rows} {writes} {read}"))


def test_a_vector_load_does_not_move_above_a_store_to_a_swizzled_tile():
    type = "memref<8x8xi32, #nv.swizzle<32>, #nv.memory<shared>>"
    at = f"%tile[%c4, %i] : {type}"
    through = loop("Vectorize", f"{copied(X, at)} %w = nv.load {at} nv.store %w, {Y}", end="%c4")
    text = kernel(f"%tile = nv.alloc : {type} {loop('', f'nv.store %one, {at}')}{through}")
    assert result(text)[:4] == [1, 2, 3, 4]


def test_an_unswitched_check_can_use_the_result_of_an_unswitched_loop():
    count = f"""%m = nv.for Unswitch %i = %c0 to %c7 step %c1 iter_args(%s = %c0) -> (index) {{
      {guarded(f"nv.store %one, {Y}")} %more = nv.add %s, %c1 : index nv.yield %more : index
    }}\n"""
    assert result(kernel(count + loop("Unswitch", guarded(copied(X, Y), "%m")))) == [
        *range(1, 8),
        0,
    ]


CHECKS = {
    "nv.le %i, %limit": lambda i, limit: i <= limit,
    "nv.lt %i, %limit": lambda i, limit: i < limit,
    "nv.lt %above, %limit": lambda i, limit: i + 2 < limit,
    "nv.le %below, %limit": lambda i, limit: i - 2 <= limit,
    "nv.gt %left, %limit": lambda i, limit: 5 - i > limit,
    "nv.ge %left, %limit": lambda i, limit: 5 - i >= limit,
    "nv.ge %i, %limit": lambda i, limit: i >= limit,
}


@pytest.mark.parametrize("bits", [32, 64])
def test_a_hoisted_check_does_not_overflow_at_the_ends_of_the_index_range(bits):
    sums = "%above = nv.add %i, %c2 : index %below = nv.sub %i, %c2 : index "
    sums += "%left = nv.sub %c5, %i : index"
    cases = [
        (loop(binding, f"{sums} %is = {check} : index nv.if %is {{ {copied(X, Y)} }}"), holds)
        for check, holds in CHECKS.items()
        for binding in ("TIDx", "Unswitch")
    ]
    cases.append((loop("TIDx", copied(X, Y), end="%limit"), CHECKS["nv.lt %i, %limit"]))
    texts = (
        kernel(body, ", %limit: index").replace("@k", f"@k{n}") for n, (body, _) in enumerate(cases)
    )
    kernels, top = load("".join(texts), "cpu", index_bits=bits), 1 << bits - 1
    for n, (body, holds) in enumerate(cases):
        for limit in (-top, 1 - top, *range(-3, 9), *(top - 2, top - 1) * ("%is" in body)):
            kernels[f"k{n}"](counting(), y := np.zeros(8, "i4"), limit)
            assert y.tolist() == [(i + 1) * holds(i, limit) for i in range(8)], (body, limit)

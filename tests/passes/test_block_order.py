"""nv-order-blocks: every iteration still runs once, in the order and on the grid asked for."""

from itertools import product

import numpy as np
import pytest

from xdsl_nv import dialect as nv
from xdsl_nv.analysis.indices.index_analysis import IndexAnalysis
from xdsl_nv.dialect.traversal import ops_within
from xdsl_nv.passes import VectorizePass
from xdsl_nv.passes.tile.block_order import OrderBlocksPass
from xdsl_nv.runtime import ArgumentError, load
from xdsl_nv.runtime.compile.source import read
from xdsl_nv.syntax.parser import make_context

long = pytest.mark.long
GIVEN = "%l{0} to %u{0} step %s{0}"
LOADED = "%l{0} to %loaded{0} step %s{0}"
# A lower bound, an upper one and a step: 0, 0, 1, 2, 3, 4, 7 and 10 iterations.
RANGES = [(0, 0, 1), (5, 2, 2), (3, 4, 9), (0, 2, 1), (1, 8, 3), (0, 4, 1), (2, 15, 2), (0, 10, 1)]


def counting(axes, schedule, bounds=GIVEN):
    """Counts how often each iteration runs, and in `once` how often the code outside them does."""
    numbers = range(len(axes))
    counts = f"memref<{'?x' * len(axes)}i32>"
    arguments = "".join(f", %l{n}: index, %u{n}: index, %s{n}: index" for n in numbers)
    loads = "".join(
        f"%c{n} = nv.constant {n} : index %loaded{n} = nv.load %ends[%c{n}] : memref<?xindex>\n"
        for n in numbers
    )
    loops = "".join(f"nv.for {axes[n]} %i{n} = {bounds.format(n)} {{\n" for n in numbers)
    return f"""nv.kernel @k(%counts: {counts} {{nv.restrict}}, %once: memref<i32> {{nv.restrict}},
                            %ends: memref<?xindex>{arguments})
      attributes {{nv.schedule = #nv.schedule<{schedule}>}} {{
      %one = nv.constant 1 : i32
      {loads} {loops}
        %old = nv.atomic add %one, %counts[{", ".join(f"%i{n}" for n in numbers)}] : {counts}
      {"}" * len(axes)}
      %before = nv.atomic add %one, %once[] : memref<i32>
    }}"""


def assert_each_runs_once(kernel, ranges, index=np.int64, **options):
    counts, once = np.zeros((16,) * len(ranges), np.int32), np.zeros((), np.int32)
    ends = np.array([upper for _, upper, _ in ranges], index)
    kernel(counts, once, ends, *(number for each in ranges for number in each), **options)
    expected = np.zeros_like(counts)
    expected[tuple(slice(*each) for each in ranges)] = 1
    np.testing.assert_array_equal(counts, expected, str(ranges))
    assert once == 1


@pytest.mark.parametrize(
    ("axes", "schedule", "bounds", "index_bits"),
    [
        ("BIDz BIDy BIDx", "group = 3, persistent = true", GIVEN, 64),
        *(
            pytest.param(*case, marks=long)
            for case in [
                ("BIDy BIDx", "group = 4", GIVEN, 64),
                ("BIDy BIDx", "group = 3", LOADED, 64),
                ("BIDy BIDx", "group = 3", LOADED, 32),
                ("BIDy BIDz", "group = 8, persistent = true", GIVEN, 32),
                ("BIDx BIDy", "persistent = true", GIVEN, 64),
                ("BIDx BIDy BIDz", "group = 2", GIVEN, 64),
                ("BIDy BIDz BIDx", "persistent = true", LOADED, 64),
                ("BIDz", "group = 2, persistent = true", GIVEN, 64),
            ]
        ),
    ],
    ids=lambda value: {GIVEN: "given", LOADED: "loaded"}.get(value),
)
def test_every_iteration_runs_once_on_any_grid(axes, schedule, bounds, index_bits):
    axes = axes.split()
    kernel = load(counting(axes, schedule, bounds), "cpu", index_bits=index_bits)["k"]
    cases = [*product(RANGES, repeat=len(axes))]
    for number, ranges in enumerate(cases[:: 5 if len(axes) == 3 else 1]):
        grid = [None, None, 1, (3, 2, 2), 50][number % 5]
        assert_each_runs_once(kernel, ranges, f"i{index_bits // 8}", grid=grid)


def test_every_iteration_runs_once_on_each_device(device):
    kernel = load(counting(["BIDy", "BIDx"], "group = 3, persistent = true"), device)["k"]
    for ranges in product(RANGES[1::2], RANGES[::2]):
        assert_each_runs_once(kernel, ranges)


def corners(schedule, clauses=""):
    """Stores to the corner of each tile of 4 x 8."""
    return f"""nv.kernel @k(%y: memref<?x?xi32> {{nv.restrict}}) {clauses}
      attributes {{nv.schedule = #nv.schedule<{schedule}>}} {{
      %c0 = nv.constant 0 : index  %c4 = nv.constant 4 : index  %c8 = nv.constant 8 : index
      %rows = nv.dim %y, 0 : memref<?x?xi32>
      %cols = nv.dim %y, 1 : memref<?x?xi32>
      nv.for BIDy %top = %c0 to %rows step %c4 {{
        nv.for BIDx %left = %c0 to %cols step %c8 {{
          %place = nv.constant 0 : i32
          nv.store %place, %y[%top, %left] : memref<?x?xi32>
        }}
      }}
    }}"""


def ordered(text):
    module = read(text).module
    for each in (VectorizePass(), OrderBlocksPass()):
        each.apply(make_context(), module)
    module.verify()
    (store,) = (op for op in ops_within(module) if isinstance(op, nv.StoreOp))
    return module, store


def test_the_counters_keep_their_names_divisors_and_signs():
    _, store = ordered(corners("group = 8"))
    indices = IndexAnalysis()
    assert [each.name_hint for each in store.indices] == ["top", "left"]
    assert [indices.divisor(each) for each in store.indices] == [4, 8]
    assert [indices.ranges.of(each).low for each in store.indices] == [0, 0]


def numbered(text):
    """The kernel, changed to store the merged loop's counter."""
    module, store = ordered(text)
    (loop,) = (op for op in ops_within(module) if isinstance(op, nv.ForOp))
    store.parent.insert_op_before(cast := nv.CastOp(loop.counter, store.value.type), store)
    store.operands[0] = cast.results[0]
    return module


def test_blocks_go_down_a_group_of_rows_and_the_last_group_is_shorter():
    load(numbered(corners("group = 3")), "cpu")["k"](y := np.zeros((19, 17), np.int32))
    assert y[::4, ::8].tolist() == [[0, 3, 6], [1, 4, 7], [2, 5, 8], [9, 11, 13], [10, 12, 14]]


@long
@pytest.mark.parametrize(
    ("schedule", "clauses", "blocks"),
    [
        ("group = 3", "", [1, 15, 400]),
        ("persistent = true", "", [1, 15, 132]),
        ("persistent = true, group = 2", "launch_bounds(64, 2)", [1, 15, 264]),
    ],
)
def test_the_default_grid_has_a_block_for_each_tile_or_each_place(schedule, clauses, blocks):
    kernel = load(corners(schedule, clauses), "ptx", arch="sm_90a")["k"]
    arrays = [np.zeros(shape, np.int32) for shape in [(0, 9), (19, 17), (80, 160)]]
    assert [kernel.profile(y)[0].grid for y in arrays] == [(n, 1, 1) for n in blocks]


@long
def test_more_tiles_than_32_bits_can_number_are_refused():
    kernel = load(counting(["BIDy", "BIDx"], "group = 4"), "cpu")["k"]
    with pytest.raises(ArgumentError, match="2147483647"):
        assert_each_runs_once(kernel, [(0, 2**16, 1), (0, 2**15, 1)])
    assert_each_runs_once(kernel, [(0, 2**40, 1), (3, 3, 1)])


REVERSE = """!matrix = memref<?x?xi32>
!row = memref<8xi32, #nv.memory<shared>>
nv.kernel @k(%x: !matrix {nv.restrict}, %y: !matrix {nv.restrict})
  attributes {nv.schedule = #nv.schedule<group = 2, persistent = true>} {
  %c0 = nv.constant 0 : index  %c1 = nv.constant 1 : index
  %c7 = nv.constant 7 : index  %c8 = nv.constant 8 : index
  %rows = nv.dim %x, 0 : !matrix
  nv.for BIDy %i = %c0 to %rows step %c1 {
    %next = nv.add %i, %c1 : index
    nv.for BIDx %left = %c0 to %c8 step %c8 {
      %row = nv.alloc : !row
      nv.for TIDx %j = %c0 to %c8 step %c1 {
        %value = nv.load %x[%i, %j] : !matrix
        nv.store %value, %row[%j] : !row
      }
      nv.for TIDx %j = %c0 to %c8 step %c1 {
        %other = nv.sub %c7, %j : index
        %value = nv.load %row[%other] : !row
        nv.store %value, %y[%next, %j] : !matrix
      }
    }
  }
}"""


@long
def test_a_barrier_after_the_inner_loop_still_parts_a_blocks_tiles():
    """The inner loop has one iteration, so only the outer one ends in a barrier."""
    x, y = np.arange(88, dtype=np.int32).reshape(11, 8), np.zeros((12, 8), np.int32)
    load(REVERSE, "cpu")["k"](x, y)
    np.testing.assert_array_equal(y[1:], x[:, ::-1])

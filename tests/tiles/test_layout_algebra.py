"""The algebra of layouts against enumeration, and against the PTX manual's formulas."""

import re
from collections import Counter
from itertools import product
from math import prod
from random import Random

import pytest
from xdsl.parser import Parser
from xdsl.utils.exceptions import ParseError, VerifyException

from support.random_layouts import matrix_pair, random_layout, random_pair
from xdsl_nv.analysis.layouts import fragments
from xdsl_nv.analysis.layouts.conversions import ROUND_BYTES, through_shared
from xdsl_nv.analysis.layouts.shared import Move, Panels, conflicts
from xdsl_nv.dialect import LayoutAttr, LinearLayout, Schedule
from xdsl_nv.dialect.types.linear_layout import image, preimage
from xdsl_nv.dialect.types.swizzle import swizzled
from xdsl_nv.syntax.parser import make_context


def span(bases):
    """The map's values at 0, 1, 2, ..."""
    values = [0]
    for basis in bases:
        values += [value ^ basis for value in values]
    return values


def held(layout):
    """The coordinates in each register of each thread."""
    threads, registers = range(32 << len(layout.warp)), range(layout.registers)
    return [[layout.element(thread, n) for n in registers] for thread in threads]


def parsed(text):
    return Parser(make_context(), text).parse_attribute()


def test_image_and_preimage_agree_with_a_table_of_the_map():
    rng = Random(0)
    for _ in range(200):
        table = span(bases := [rng.randrange(32) for _ in range(rng.randrange(8))])
        assert [image(bases, n) for n in range(len(table))] == table
        for wanted in range(32):
            found = preimage(bases, wanted)
            assert wanted not in table if found is None else table[found] == wanted


def test_transposing_and_projecting_move_each_threads_elements():
    rng = Random(1)
    for _ in range(10):
        layout = random_layout(rng, (4, 2, 16), 2)
        before = held(layout)
        assert held(layout.transposed((2, 0, 1))) == [[(k, i, j) for i, j, k in t] for t in before]
        projected = map(sorted, held(layout.projected((4, 2, 1))))
        assert [*projected] == [sorted({(i, j, 0) for i, j, _ in t}) for t in before]


# The manual's row and column for element i of a lane, whose groupID is g and threadID_in_group t.
FRAGMENTS = {
    (32, 8): (  # tf32
        lambda g, t, i: (g + 8 * (i in (1, 3)), t + 4 * (i >= 2)),
        lambda g, t, i: (t + 4 * i, g),
    ),
    (16, 8): (
        lambda g, t, i: (g + 8 * (i >= 2), 2 * t + (i & 1)),
        lambda g, t, i: (2 * t + i, g),
    ),
    (16, 16): (
        lambda g, t, i: (g + 8 * (i in (2, 3, 6, 7)), 2 * t + (i & 1) + 8 * (i >= 4)),
        lambda g, t, i: (2 * t + (i & 1) + 8 * (i >= 2), g),
    ),
    (8, 16): (
        lambda g, t, i: (g + 8 * (i >= 4), 4 * t + (i & 3)),
        lambda g, t, i: (4 * t + i, g),
    ),
    (8, 32): (
        lambda g, t, i: (g + 8 * (4 <= i < 8 or i >= 12), 4 * t + (i & 3) + 16 * (i >= 8)),
        lambda g, t, i: (4 * t + (i & 3) + 16 * (i >= 4), g),
    ),
}


def by_formula(formula, count):
    return [[formula(lane >> 2, lane % 4, i) for i in range(count)] for lane in range(32)]


@pytest.mark.parametrize(("bits", "k"), FRAGMENTS)
def test_the_fragments_of_mma_are_the_manuals(bits, k):
    sums, (a, b) = fragments.accumulator((16, 8), ()), FRAGMENTS[bits, k]
    assert held(sums) == by_formula(lambda g, t, i: (g + 8 * (i >= 2), 2 * t + (i & 1)), 4)
    assert held(fragments.operand_a(sums, k, bits)) == by_formula(a, 16 * k // 32)
    assert held(fragments.operand_b(sums, k, bits)) == by_formula(b, 8 * k // 32)


@pytest.mark.parametrize(("m", "n"), [(64, 8), (64, 64), (128, 32)])
def test_the_accumulator_of_wgmma_is_the_manuals(m, n):
    layout = fragments.accumulator((m, n), fragments.wgmma_warps((m, n), m // 16))
    assert held(layout) == [
        [(16 * w + g + 8 * (i // 2 % 2), 8 * (i // 4) + 2 * t + i % 2) for i in range(n // 2)]
        for w, g, t in product(range(m // 16), range(8), range(4))
    ]


@pytest.mark.parametrize("warps", [1, 2, 4, 16])
def test_an_accumulator_has_every_element_equally_often(warps):
    for shape in (1, 1), (4, 64), (16, 8), (64, 2), (64, 64):
        layouts = [fragments.register_tiled(shape, warps, (2, 4))]
        for keeps_rows in False, True:
            sums = fragments.accumulator(shape, fragments.mma_warps(shape, warps, keeps_rows))
            layouts.append(fragments.without_copies(sums))
        for layout in layouts:
            counts = Counter(span(layout.register + layout.thread))
            assert len(layout.thread) == 4 + warps.bit_length()
            assert sorted(counts) == [*range(prod(shape))]
            assert len({*counts.values()}) == 1


@pytest.mark.parametrize(
    ("shape", "element_bytes", "count", "rows", "columns", "swizzle"),
    [
        ((64, 64), 2, 1, 64, 64, 128),
        ((16, 256), 2, 4, 16, 64, 128),
        ((8, 16), 4, 1, 8, 16, 64),
        ((512, 32), 1, 2, 256, 32, 32),
        ((2, 8, 32), 8, 2, 16, 16, 128),
        ((32, 8), 2, 1, 32, 8, 0),
        ((1, 512), 4, 2, 1, 256, 0),
        ((1024,), 2, 4, 1, 256, 0),
    ],
)
def test_panels_lie_as_tma_writes_them(shape, element_bytes, count, rows, columns, swizzle):
    panels = Panels.of(shape, element_bytes)
    assert (panels.count, panels.rows, panels.columns) == (count, rows, columns)
    assert panels.swizzle == swizzle
    height, width = prod(shape[:-1]), shape[-1]
    for offset, element in enumerate(span(panels.layout.offset)):
        row, column = divmod(element, width)
        byte = ((column // columns * height + row) * columns + column % columns) * element_bytes
        # The number of a 16-byte chunk is joined with that of its 128 bytes.
        by_hand = byte ^ byte // 128 % max(swizzle // 16, 1) * 16
        assert offset * element_bytes == by_hand == swizzled(byte, swizzle)


def worst_bank(layout, move, offsets, element_bytes):
    """The most words that one bank must serve in what should be one wavefront."""
    offset_of = {element: n for n, element in enumerate(span(offsets))}
    registers, lanes = span(move.vector), span(layout.lane)
    if move.kind == "vector":
        together = 128 // max(len(registers) * element_bytes, 4)
        phases = [(lanes[n : n + together], registers) for n in range(0, 32, together)]
        for start in span(layout.thread):
            first = offset_of[start]
            assert first % len(registers) == 0
            assert [offset_of[start ^ r] - first for r in registers] == [*range(len(registers))]
    else:
        # One matrix at a time, of which each lane holds a word.
        word = 4 // element_bytes
        phases = [(lanes, registers[n : n + word]) for n in range(0, len(registers), word)]
    worst = 0
    others = span([b for b in layout.register + layout.warp if b not in move.vector])
    for start, (group, part) in product({others[0], others[-1]}, phases):
        starts = [offset_of[start ^ lane ^ r] * element_bytes for lane in group for r in part]
        words = {(byte + n) // 4 for byte in starts for n in range(0, element_bytes, 4)}
        worst = max(worst, *Counter(word % 32 for word in words).values())
    return worst


def test_reading_a_column_of_plain_rows_conflicts():
    rows, columns = (1, 2, 4, 8, 16), (32, 64, 128, 256, 512)
    layout, move = LinearLayout((32, 32), rows, columns), Move("vector", (), columns, 1)
    assert worst_bank(layout, move, rows + columns, 4) == conflicts(move, rows + columns, 4) == 32


def checked_plan(source, target, element_bytes, matrices):
    plan = through_shared(source, target, element_bytes, matrices)
    offsets = plan.offsets + plan.rounds
    assert sorted(span(offsets)) == [*range(prod(source.shape))]
    assert {*plan.rounds} <= {*source.register} & {*target.register}
    for layout, move in (source, plan.write), (target, plan.read):
        assert worst_bank(layout, move, offsets, element_bytes) == 1, f"{source} to {target}"
    return plan


@pytest.mark.parametrize("element_bytes", [1, 2, 4, 8, 16])
@pytest.mark.parametrize("count", [60, pytest.param(500, marks=pytest.mark.long)])
def test_the_planned_shared_layout_is_a_bijection_without_bank_conflicts(element_bytes, count):
    rng = Random(element_bytes + count)
    for _ in range(count):
        shape, warps = (1 << rng.randint(2, 6), 1 << rng.randint(2, 6)), rng.choice([1, 2, 4, 8])
        matrices = rng.choice([(False, False), (False, True), (True, True)])
        checked_plan(*random_pair(rng, shape, warps, "anywhere"), element_bytes, matrices)


@pytest.mark.parametrize(
    ("element_bytes", "kind"), [(1, "matrix"), (2, "matrix"), (4, "matrix"), (2, "transposed")]
)
def test_a_fragment_moves_as_a_matrix_only_where_there_is_the_instruction(element_bytes, kind):
    rng = Random(2)
    for _ in range(5):
        wide, fragment = matrix_pair(rng, (32, 64), 2, element_bytes, kind == "transposed")
        loaded = checked_plan(wide, fragment, element_bytes, (False, True))
        stored = checked_plan(fragment, wide, element_bytes, (True, True))
        assert len(loaded.read.vector) == len(stored.write.vector) == 5 - element_bytes.bit_length()
        assert checked_plan(fragment, wide, element_bytes, (False, True)).write.kind == "vector"


def test_a_large_tile_takes_rounds():
    low, high, common = (1, 2, 4, 8, 16), (32, 64, 128, 256, 512), (1024, 2048, 4096, 8192, 16384)
    rows = LinearLayout((1024, 32), high[1:] + common, low, high[:1])
    columns = LinearLayout((1024, 32), low[1:] + common, high, low[:1])
    plan = checked_plan(rows, columns, 4, (True, True))
    assert 4 << len(plan.offsets) <= 2 * ROUND_BYTES


LANES = "lane = [[1], [2], [4], [8], [16]]"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#nv.layout<[24], offset = []>", "sides must be powers of two"),
        ("#nv.layout<[]>", "sides must be powers of two"),
        ("#nv.layout<[4], offset = [[1], [4]]>", "[4] is no element of the tile"),
        ("#nv.layout<[4], offset = [[1], [0, 2]]>", "[0, 2] is no element of the tile"),
        ("#nv.layout<[4], offset = [[1]]>", "needs an offset for each element"),
        ("#nv.layout<[4], offset = [[3], [3]]>", "needs an offset for each element"),
        ("#nv.layout<[2], register = [[1]]>", "without lanes it is for shared memory"),
        ("#nv.layout<[4], thread = [[1], [2]]>", "takes register, lane, warp, offset, once"),
        (f"#nv.layout<[32], {LANES}, {LANES}>", "takes register, lane, warp, offset, once"),
        ("#nv.layout<[4], lane = [[1], [2]]>", "needs 5 bases for the lanes"),
        (f"#nv.layout<[32], {LANES}, offset = [[1]]>", "and no offsets"),
        (f"#nv.layout<[32], {LANES}, warp = {[[0]] * 6}>", "at most 5 for the warps"),
        (f"#nv.layout<[64], {LANES}>", "must be one basis, but [32] is 0"),
        (f"#nv.layout<[32], {LANES}, warp = [[1]]>", "must be one basis, but [1] is 2"),
        (f"#nv.layout<[32], register = [[0]], {LANES}>", "[0] must be one bit of one coordinate"),
        ("!nv.tile<?x4xf32>", "needs constant sides"),
        ("!nv.tile<f32>", "has 1 to 8 axes, not 0"),
        (f"!nv.tile<{'2x' * 9}f32>", "has 1 to 8 axes, not 9"),
        ("!nv.tile<4x6xf32>", "powers of two, not 4 x 6"),
        ("!nv.tile<0xf32>", "powers of two, not 0"),
        ("!nv.tile<2048x1024xf32>", "more than a block can hold"),
        ("!nv.tile<4xvector<2xf32>>", "holds numbers or booleans"),
        (f"!nv.tile<64xf32, #nv.layout<[32], {LANES}>>", "a tile of 64 cannot have #nv.layout"),
        ("!nv.tile<64xf32, #nv.swizzle<32>>", "#nv.swizzle<32>"),
        ("#nv.schedule<warps = 3>", "warps must be 1, 2, 4, 8, 16 or 32, not 3"),
        ("#nv.schedule<warps = true>", "warps must be 1, 2, 4, 8, 16 or 32, not True"),
        ("#nv.schedule<stages = 0>", "stages must be from 1 to 16, not 0"),
        ("#nv.schedule<group = 1025>", "group must be from 1 to 1024"),
        ("#nv.schedule<split = 0>", "split must be from 1 to 1024, not 0"),
        ("#nv.schedule<split = [2]>", "split must be from 1 to 1024"),
        ("#nv.schedule<tile = 64>", "tile must list 1 to 3 powers of two"),
        ("#nv.schedule<tile = []>", "tile must list 1 to 3 powers of two"),
        ("#nv.schedule<tile = [48]>", "tile must list 1 to 3 powers of two"),
        ("#nv.schedule<tile = [2, 2, 2, 2]>", "tile must list 1 to 3 powers of two"),
        ("#nv.schedule<producer = 1>", "producer must be true or false, not 1"),
        ("#nv.schedule<threads = 32>", "expected warps, stages, producer"),
        ("#nv.schedule<warps = 4, warps = 4>", "each once"),
    ],
)
def test_malformed_text_is_refused(text, message):
    with pytest.raises((ParseError, VerifyException), match=re.escape(message)):
        parsed(text)


def test_what_is_printed_parses_to_the_same():
    rng = Random(3)
    layouts = [random_layout(rng, (8, 1, 32), warps) for warps in (1, 4, 32)]
    for layout in (*layouts, Panels.of((8, 64), 2).layout):
        assert parsed(str(LayoutAttr(layout))).data == layout
    text = "#nv.schedule<warps = 8, producer = false, group = 2, tile = [4, 64], split = 3>"
    assert parsed(text).data == Schedule(warps=8, producer=False, group=2, tile=(4, 64), split=3)
    assert str(parsed(text)) == text


def test_the_table_names_the_first_holder_or_the_offset():
    copies = LinearLayout((2, 4), register=(1,), lane=(0, 4, 0, 0, 2))
    assert copies.table() == " T0:0  T0:1 T16:0 T16:1\n T2:0  T2:1 T18:0 T18:1"
    assert LinearLayout((2, 2), offset=(1, 3)).table() == "0 1\n3 2"
    *rows, note = (
        LinearLayout((2, 256), offset=tuple(1 << n for n in range(9))).table().splitlines()
    )
    assert [row.split()[-1] for row in rows] == ["63", "319"]
    assert note == "The first 2 x 64 of 2 x 256 elements."


def test_the_drawing_has_the_tables_cells_and_a_colour_for_each_lane():
    layout = fragments.accumulator((16, 8), ())
    html = layout._repr_html_()
    cells = re.findall(r'<td style="background:([^;]*);[^>]*>T(\d+):(\d)</td>', html)
    assert [f"T{thread}:{register}" for _, thread, register in cells] == layout.table().split()
    assert len({cell[:2] for cell in cells}) == len({cell[0] for cell in cells}) == 32
    assert html.count("<tr>") == 16
    assert "#nv.layout&lt;[16, 8]" in html

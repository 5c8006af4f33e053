"""The C++ launcher chooses the fast variant that Python does."""

from pathlib import Path

import pytest
from numpy.lib.stride_tricks import as_strided

from support.launchers import TOOLS, build_launchers, compile_cpp, link_with_mock
from support.toolkit import run
from support.variants import (
    BOUNDED,
    CASES,
    FOUR_TIMES,
    MATMUL,
    MATRIX,
    PICK,
    PICKED,
    PICKS,
    TWICE,
    aligned,
    arrays_of,
)
from xdsl_nv.runtime import load

pytestmark = pytest.mark.long

MARKED = TWICE.replace("@twice", "@marked").replace(f"%x: {MATRIX}", f"%x: {MATRIX} {{nv.aligned}}")
FAMILY = TWICE.replace("@twice", "@family").replace(
    f"%y: {MATRIX})", f"%y: {MATRIX}, %n: index {{nv.specialize = #nv.range<1, 2>}})"
)
COLUMNS = (
    MATMUL.replace("@matmul", "@columns")
    .replace("[?, ?]", "[1, ?]")
    .replace("!", "!c")
    .replace("!cnv", "!nv")
)
REFUSALS = {
    "x misaligned": "starts past a multiple of 16 bytes",
    "odd rows": "has rows that are no multiple of 16 bytes",
    "rows reversed": "has a stride that is no multiple of 16 bytes from 0 to below 2^40",
    "every other column": "has a last stride other than 1",
}


def call(launcher, case, *more):
    shape, *layouts, _ = CASES[case]
    arrays = [each for at, *strides in layouts for each in (f"memory + {at}", *shape, *strides)]
    return f"report(launch_{launcher}({', '.join(map(str, [*arrays, *more]))}, nullptr));"


def test_it_agrees_with_python_on_every_kind_of_array(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    build_launchers(TWICE + FOUR_TIMES + MARKED + FAMILY + MATMUL + COLUMNS, "--variants")
    assert "twice_fast" not in Path("kernels.h").read_text()
    # Only the launcher of @marked has a mark to check; the others have just chosen by theirs.
    launchers = Path("kernels.cu").read_text().split("cudaError_t launch_")
    checking = {each.partition("(")[0] for each in launchers if "call.requireAlignedMark" in each}
    assert checking == {"marked"}
    twice, calls, expected = load(TWICE, "cpu", variants=True)["twice"], [], []
    for case, (*_, variant) in CASES.items():
        assert twice.variant_for(*arrays_of(case, aligned(256))) == variant
        calls += [call("twice", case), call("family", case, 2)]
        expected += [variant, variant.replace("twice", "family_n2")]
    calls += [call("four_times", "aligned"), call("four_times", "x misaligned")]
    expected += ["twice_fast", "twice_aligned", "twice", "twice_aligned"]
    # Its fast variants take tensor maps, and the general kernel none.
    for start, stride, variant in (0, 8, "matmul_fast"), (0, 9, "matmul_aligned"), (1, 8, "matmul"):
        x, y = f"memory + {start}, 8, 8, 8, 1", f"(float*)memory + 128, 8, 8, {stride}, 1"
        calls.append(f"report(launch_matmul({x}, {x}, {y}, nullptr));")
        expected.append(variant)
    columns, memory = load(COLUMNS, "cpu")["columns"], aligned(256)
    for rows, stride, variant in (8, 8, "fast"), (8, 9, "aligned"), (7, 8, "transposed"):
        x = as_strided(memory.view("f2"), (rows, 5), (2, 16))
        y = as_strided(memory[128:].view("f4"), (8, 3), (4, 4 * stride))
        assert columns.variant_for(x, x, y) == f"columns_{variant}"
        x, y = f"memory, {rows}, 5, 8", f"(float*)memory + 128, 8, 3, {stride}"
        calls.append(f"report(launch_columns({x}, {x}, {y}, nullptr));")
        expected.append(f"columns_{variant}")
    calls += [call("marked", case) for case in ("y misaligned", *REFUSALS)]
    expected += ["marked", *(f"%x is marked nv.aligned, but {why}" for why in REFUSALS.values())]
    Path("main.cpp").write_text(
        '#include <cstdio>\n#include "kernels.h"\n'
        "void report(cudaError_t status) { if (status) puts(xdsl_nv_host::refusal()); }\n"
        f"alignas(64) int32_t memory[256];\nint main() {{ {' '.join(calls)} }}\n"
    )
    link_with_mock(compile_cpp("main.cpp"), compile_cpp(TOOLS / "mock_runtime.cuh"))
    lines = run("./program", timeout=20).stdout.splitlines()
    assert [line if line[0] == "%" else line.split()[0] for line in lines] == expected


def test_it_agrees_with_python_on_size_classes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    build_launchers(PICK + BOUNDED)
    calls = []
    for (rows, columns), n, offset, option, _ in PICKS:
        given = f"options.{option} = 1;" if option else ""
        launch = f"launch_pick(memory + {offset}, {rows}, {columns}, {n}, nullptr, options)"
        calls.append(f"{{ xdsl_nv_host::Options options; {given} report({launch}); }}")
    calls += [f"report(launch_bounded(memory, 1, {columns}, 0, nullptr));" for columns in (4, 5)]
    Path("main.cpp").write_text(
        '#include <cstdio>\n#include "kernels.h"\n'
        "void report(cudaError_t status) { if (status) puts(xdsl_nv_host::refusal()); }\n"
        f"alignas(64) int32_t memory[2000];\nint main() {{ {' '.join(calls)} }}\n"
    )
    link_with_mock(compile_cpp("main.cpp"), compile_cpp(TOOLS / "mock_runtime.cuh"))
    *lines, refusal = run("./program", timeout=20).stdout.splitlines()
    assert [line.split()[0] for line in lines] == [*(PICKED[p[-1]] for p in PICKS), "bounded"]
    assert refusal == "dimension 1 of %y must be from 2 to 4, not 5"

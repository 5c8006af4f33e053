"""The benchmarks of examples/suite: their rivals, their arithmetic, and the GPU's report."""

from dataclasses import replace
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest

from benchmarks import released, schedules, suite_report
from benchmarks.rivals.suite import SUITE_RIVALS, launches_of
from benchmarks.suite_counts import Counts, counts_of, misses, regressions
from examples.suite.cases import CASES

GOOD = Counts(1, 1.05, 0.9, 1.1, 32, 132, 4.01, 0, 10)


@pytest.mark.long
@pytest.mark.parametrize("name", SUITE_RIVALS)
def test_a_triton_rival_matches_numpy(name):
    def launch(*arguments, **shape):
        for each in launches_of(name, arguments):
            each.simulated().run()

    # These loop over several rows or planes in a program, and over several chunks of a row.
    sizes = {
        "layer_norm_backward": (531, 272),
        "stencil": (35, 5, 528),
        "argmax": (3, 9001),
        "cross_entropy_50257": (3, 17001),
    }
    CASES[name].check(launch, "loops", sizes.get(name, CASES[name].small))


@pytest.mark.long
def test_the_rivals_in_pytorch_match_numpy():
    import torch

    from benchmarks.gpu_suite import as_tensor, unwrapped
    from benchmarks.rivals.in_torch import IN_TORCH

    def run(case, *inputs):
        found = IN_TORCH[case.name](*unwrapped([as_tensor(each, "cpu") for each in inputs]))
        return tuple(x.double().numpy() for x in ([found] if torch.is_tensor(found) else found))

    for case in map(CASES.get, IN_TORCH):
        # PyTorch may round twice.
        loose = replace(case, tolerance=tuple(2 * each for each in case.tolerance))
        loose.check(lambda *inputs, case=case: run(case, *inputs), "linalg", case.small)


def launch(blocks, read, small=0, in_flight=1 << 16, **others):
    fields = {
        "grid": (blocks, 1, 1),
        "blocks_per_sm": 2,
        "global_read_bytes": read + small,
        "read_bytes_by_buffer": {"x": read, "bias": small},
        "global_written_bytes": 0,
        "global_sectors": (read + small) // 16,
        "bytes_in_flight": in_flight,
    }
    zeros = "shared_wavefronts", "ideal_shared_wavefronts", "spill_bytes", "sass_instructions"
    return SimpleNamespace(**dict.fromkeys(zeros, 0) | fields | others)


def test_a_row_sums_its_launches_and_takes_the_worst_of_the_large_ones():
    launches = [
        launch(1320, 4096, small=4096, sass_instructions=128, spill_bytes=8),
        launch(297, 4096, in_flight=2048, shared_wavefronts=6, ideal_shared_wavefronts=4),
        launch(1, 64, in_flight=4, sass_instructions=64),
    ]
    counts = counts_of(CASES["bias_gelu"], (2, 1024), launches)
    assert counts == Counts(3, 2 + 1 / 64, 0.5, 1.5, 2, 297, 1.125, 8, 3)
    assert misses(CASES["bias_gelu"], counts) == {*Counts._fields[1:-1]} - {"blocks"}


@pytest.mark.parametrize(
    ("name", "most"),
    [("cross_entropy_32000", 1.05), ("cross_entropy_50257", 2.05), ("stencil", 1.5)],
)
def test_the_aim_for_reads_follows_the_row(name, most):
    assert misses(CASES[name], GOOD._replace(reads=most)) == set()
    assert misses(CASES[name], GOOD._replace(reads=most + 0.01)) == {"reads"}


def test_less_of_what_is_past_its_aim_is_no_regression():
    before = GOOD._replace(kib_in_flight=64, blocks=1000)
    assert regressions(GOOD, before) == []
    worse = GOOD._replace(kib_in_flight=24, sector_use=0.8, instructions=11)
    assert regressions(worse, before) == ["sector_use", "kib_in_flight", "instructions"]


def test_a_table_marks_each_miss(capsys):
    rows = {
        "loops": GOOD._replace(instructions=12),
        "linalg": GOOD._replace(blocks=8),
        "rival": GOOD,
    }
    for is_general in (False, True):
        (table := schedules.Table(is_general)).add(CASES["swiglu"], rows)
        table.print_totals()
    default, general = capsys.readouterr().out.split("! marks a miss")[1:]
    assert [word for word in default.split() if word.endswith("!")] == ["12.0!", "8!"]
    assert "loops, geometric mean of 1: 1.20x (at most 1.0: MISSED)" in default
    assert "0 of 2 rows" in default
    assert "WORSE: SASS" in general
    assert "swiglu (MISSED)" in general


@pytest.mark.long
def test_the_command_counts_a_general_kernel_beside_the_release(tmp_path, capsys):
    if not released.unpack(tmp_path):
        pytest.skip(f"needs commit {released.COMMIT} in git's history")
    schedules.show("sum_all", "loops", general=True, rival=True, dump=True, check=True)
    shown = capsys.readouterr().out
    _, ours, before = (line.split() for line in shown.splitlines()[:3])
    assert ours[2:4] == before[2:4] == ["1", "1.00"]
    assert "LDG" in shown
    assert "loops: matches NumPy" in shown


def test_the_report_draws_each_time_and_means_what_both_sides_ran(tmp_path, capsys):
    def passed(**seconds):
        return {"outcome": "passed", "figures": {"seconds": seconds}}

    results = {
        "suite/a": passed(loops=1, linalg=2, copy=1, Triton=4),
        "suite/b": passed(loops=4, linalg=2, copy=1),
        "suite/c": {"outcome": "failed"},
        "quantize": passed(copy=1),
    }
    suite_report.report(results, "A <GPU>", path := tmp_path / "new/suite.svg")
    shown = capsys.readouterr().out
    assert "loops over copy, geometric mean of 2: 0.50x (at least 0.95: MISSED)" in shown
    assert "linalg over Triton, geometric mean of 1: 2.00x (at least 1: met)" in shown
    assert "torch.compile" not in shown
    bars = [bar for bar in ElementTree.parse(path).findall("{*}rect") if len(bar)]
    widths = {bar[0].text.partition(":")[0]: float(bar.get("width")) for bar in bars}
    shares = {name: width / widths["a, loops"] for name, width in widths.items() if "," in name}
    assert shares == {
        **{"a, loops": 1, "a, linalg": 0.5, "a, Triton": 0.25},
        **{"b, loops": 0.25, "b, linalg": 0.5},
    }


@pytest.mark.long
@pytest.mark.parametrize("name", ["layer_norm_backward", "mxfp4_quantize", "mxfp8_dequantize"])
def test_the_gpu_benchmark_runs_on_the_simulator_with_given_times(name, monkeypatch, capsys):
    from benchmarks import gpu_suite

    def seconds_each(launches, rivals):
        for route in ("loops", "linalg"):
            launches[route]()
        return dict.fromkeys([*launches, *rivals], 2e-6) | {"copy": 1e-6}

    monkeypatch.setitem(CASES, name, case := replace(CASES[name], model=CASES[name].small))
    monkeypatch.setattr(gpu_suite, "seconds_each", seconds_each)
    monkeypatch.setattr(gpu_suite, "copy_of", lambda size: None)
    figures = gpu_suite.measure(name, "cpu")
    arrays = gpu_suite.unwrapped(case.random(case.model))
    large = [x for x in arrays if np.ndim(x)]
    assert 0.9 < figures["bytes"] / sum(x.nbytes for x in large) <= 1
    assert {"loops", "linalg", "copy", "Triton"} <= set(figures["seconds"])
    assert capsys.readouterr().out.count("0.50x (at least 0.95: MISSED)") == 2


@pytest.mark.long
def test_the_gpu_run_draws_what_passed_before_it_reports_a_failure(tmp_path, monkeypatch):
    from benchmarks import gpu

    given = {
        "suite/good": ("json:loads", '{"seconds": {"loops": 2, "linalg": 4, "copy": 1}}'),
        "suite/bad": ("json:loads", "{"),
    }
    monkeypatch.setattr(gpu, "BENCHMARKS", given)
    monkeypatch.setattr(gpu.Gpu, "open", lambda number: SimpleNamespace(name="a mock"))
    with pytest.raises(SystemExit, match=r"failed: suite/bad$"):
        gpu.main(drawing=(path := tmp_path / "suite.svg"))
    words = [text.text for text in ElementTree.parse(path).findall("{*}text")]
    assert "good" in words
    assert "bad" not in words

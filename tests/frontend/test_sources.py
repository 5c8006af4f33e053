"""Finding a kernel's source, and leading back to it."""

import functools
import re
import sys

import numpy as np
import pytest

from support.python_kernels import PRELUDE, imported
from xdsl_nv.frontend import language as nv

X = np.zeros(4, np.int32)
EDITED = """
def helper():
    return 20
@nv.kernel
def kernel(x):
    x[0] = 100 + helper()
"""


def stored(kernel, *arguments):
    """The one i32 constant in it."""
    ops = kernel.module(*arguments or [X]).walk()
    (number,) = [
        op.value.data.value
        for op in ops
        if op.name == "nv.constant" and str(op.result.type) == "i32"
    ]
    return number


def test_an_edit_on_disk_counts_once_python_has_read_it(tmp_path):
    old = imported(path := tmp_path / "edited.py", EDITED)
    path.write_text("def kernel(:\n")
    assert stored(old.kernel) == 120
    new = imported(path, EDITED.replace("100", "3000").replace("20", "40"))
    assert (stored(old.kernel), stored(new.kernel)) == (120, 3040)


def test_a_helper_whose_only_source_is_newer_is_refused(tmp_path):
    text = "def same():\n    return math.floor(5.5)\ndef changed():\n    return 6\n"
    helpers = imported(path := tmp_path / "helpers.py", text)
    path.write_text(f"{PRELUDE}\n\n{text.replace('6', '7')}")

    @nv.kernel
    def kernel(x, helper):
        x[0] = helper()

    assert stored(kernel, X, helpers.same) == 5
    with pytest.raises(nv.CompileError, match="source of changed has changed since Python read it"):
        kernel.module(X, helpers.changed)


def test_without_source_the_error_says_what_to_do():
    with pytest.raises(nv.CompileError, match=r"<string>:1:1: .* in a file or a notebook"):
        exec("@nv.kernel\ndef kernel(x): pass")


def test_indented_decorated_and_anonymous_functions():
    def doubled(function):
        @functools.wraps(function)
        def wrapper(x, *arguments, **keywords):
            return function(x, *arguments[:1], **keywords, by=2)

        return wrapper

    class Kernels:
        @staticmethod
        @nv.kernel
        @doubled
        def decorated(x, N: nv.Const, by=None):
            x[0] = N * by

    assert stored(Kernels.decorated, X, 7) == 14
    one, two = (lambda: 1), (lambda: 20)

    @nv.kernel
    def kernel(x, third=lambda: 300):
        """Its text
        is indented."""
        assert x.ndim == 1, """pytest
rewrites this"""
        x[0] = one() + two() + third() + cached(4)

    cached = functools.cache(doubled(lambda value, by: value * by * 1000))
    assert stored(kernel) == 8321


def test_annotations_may_be_strings(tmp_path):
    text = "from __future__ import annotations\n" + PRELUDE
    text += "@nv.kernel\ndef kernel(x: nv.Array, N: nv.Const, M: Missing.Const):\n"
    text += "    def product(a: int) -> int:\n        return a * M\n    x[0] = product(N)"
    (path := tmp_path / "postponed.py").write_text(text)
    exec(compile(text, path, "exec"), names := {})
    assert stored(names["kernel"], X, 6, 7) == 42


@nv.kernel
def faulty(x, mode):
    for i in nv.range(len(x), bind="TIDx"):
        twice = x[i] * 2
        if mode == 0:
            x[i + 1] += 0 * twice
        elif mode == 1:
            x[i] = twice + twice * x[i * 100]
        elif mode == 2:
            assert twice > 0, f"x[{i}] is not positive"
        elif mode == 3:
            raise ValueError("bad mode")
        else:
            print(f"{i:2d}%", (twice, "a"), sep="|", end=";")


def test_values_keep_their_names():
    source = faulty.source(X, 0)
    for part in ("void faulty(", "* x,", " mode)", " i = ", "const int twice = "):
        assert part in source


@pytest.mark.sweep
def test_faults_name_the_line_and_prints_reach_sys_stdout(capsys):
    for mode, kind, line in [
        (0, "race", "x[i + 1] += 0 * twice"),
        (1, "out of bounds", "x[i] = twice + twice * x[i * 100]"),
        (2, "failed assertion", 'assert twice > 0, f"x[{i}] is not positive"'),
        (3, "failed assertion", 'raise ValueError("bad mode")'),
    ]:
        with pytest.raises(nv.KernelFault) as caught:
            faulty(X.copy(), mode)
        places = {(each.position.file, each.position.text.strip()) for each in caught.value.parties}
        assert caught.value.kind == kind
        assert (__file__, line) in places
    assert "ValueError: bad mode" in str(caught.value)
    faulty(np.array([7], np.int32), 4)
    assert capsys.readouterr().out == " 0%|(14, 'a');"


@pytest.mark.long
def test_a_profile_names_the_line():
    @nv.kernel
    def strided(x, y):
        for i in nv.range(len(y), bind="TIDx"):
            y[i] = x[i * 32]

    profile = strided.profile(np.zeros(32 * 256, np.float32), np.zeros(256, np.float32))
    assert profile[0].global_read_bytes == 1024
    line = strided.function.__code__.co_firstlineno + 3
    assert re.search(rf"^ *{line} .* y\[i\] = x\[i \* 32\]$", str(profile), re.MULTILINE)


CELLS = [
    f"{PRELUDE}STEP = 1\ndef helper(i):\n    return math.floor(i * 1.5)",
    "@nv.kernel\ndef count(x):\n    for i in range(len(x)):\n        x[i] = helper(i) * STEP\n"
    "    print('last', x[-1])\ncount(x := np.zeros(3, np.int32))",
    "STEP = 10\ncount(x)",
    "%time pass\ndef helper(i):\n    return x_of(i)\ndef x_of(i):\n    return -i\ncount(x)",
    "def helper(i):\n    return i.nothing\ncount(x)",
]


@pytest.mark.long
def test_in_a_jupyter_kernel(tmp_path, monkeypatch):
    manager_class = pytest.importorskip("jupyter_client").KernelManager
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    manager = manager_class(transport="ipc", ip="socket", connection_file="connection.json")
    manager.kernel_spec.argv[0] = sys.executable
    # A socket's path must be short.
    monkeypatch.chdir(tmp_path)
    manager.start_kernel()
    client, outputs = manager.client(), []

    def keep(message):
        content = message["content"]
        outputs[-1] += content.get("text", "") + content.get("evalue", "")

    try:
        client.start_channels()
        client.wait_for_ready(120)
        for cell in CELLS:
            outputs.append("")
            client.execute_interactive(cell, timeout=120, output_hook=keep)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert [text.splitlines()[-1:] for text in outputs[:4]] == [
        [],
        ["last 3"],
        ["last 30"],
        ["last -20"],
    ]
    assert outputs[4].splitlines()[1:3] == ["    return i.nothing", "           ^"]

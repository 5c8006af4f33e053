"""What cannot have Python's meaning is refused, at its line and column."""

from textwrap import dedent, indent

import numpy as np
import pytest

from support.python_kernels import imported
from xdsl_nv.frontend import language as nv

OUTSIDE = """
import collections, random, time
SEEN, NUMBERS, QUEUE = [], iter([1, 2]), collections.deque([1])
class Counter:
    count = 0
COUNTER = Counter()
def sometimes(n):
    if n > 0:
        return 1
def endless(n):
    return endless(n - 1) if n > 0 else 0
def generates():
    yield 1
without_source = eval("lambda: 1")
"""
# § marks where the caret goes. x holds f32, h f16 and k i32; n is a Python int.
REFUSED = {
    "only one side of the branch": "if n:\n    a = 1\nx[0] = §a",
    "if the loop on line 17 has no iteration": "for i in range(n):\n    pass\nx[0] = §i",
    "no one value after the parallel loop": "for i in nv.range(4, bind='TIDx'): pass\nx[§i] = 0",
    "it is f16 before it, and f32 here": "a = h[0]\nfor i in range(4):\n    §a += x[i]",
    "it is tile<4xf32> before it, and tile<4x4xf32> here": (
        "a = nv.zeros(4)\nwhile a.sum() < n:\n    §a = a + nv.zeros((4, 4))"
    ),
    "it is None before it, and f32 here": (
        "a = None\nfor i in range(n):\n    §a = x[i] if a is None else a + x[i]"
    ),
    "a is f32 on one side of this branch and i32": (
        "§if n:\n    a = x[0]\nelse:\n    a = k[0]\nx[0] = a"
    ),
    "an Array on one side of this branch and another": "(§x if n else h)[0] = 1",
    "a tuple of 1 on one side": "a = §(1,) if n else (1, 2)",
    "no such value after `break`": (
        "for v in (1, 2):\n    if v == n:\n        break\n    a = v\nx[0] = §a"
    ),
    "a has no such value": "for i in range(2):\n    if x[i]:\n        break\n    a = 7\nx[0] = §a",
    "no such value": (
        "a = x[0]\nwhile x[1]:\n    if x[2]:\n        a = k[0]\n        break\nx[0] = §a"
    ),
    "change a list under a run-time loop": "a = []\nfor i in range(n):\n    §a.append(i)",
    "change a list under": "a = [0]\nif n:\n    §a[0] = 1",
    "change a list ": (
        "a = []\nfor i in range(4):\n    if not a:\n        §a.append(1)\n        x[i] = 1"
    ),
    "a list under": "a = [1]\nb = a if n else [2]\n§a[0] = 3",
    "change a dict under": "a = {}\nwhile x[0]:\n    §a |= {1: 2}",
    "change a Counter under": "a = Counter()\nif n:\n    §a.count += 1",
    "change a tuple_iterator under": "a = iter((1, 2))\nif n:\n    §next(a)",
    "a list from outside the kernel": "§SEEN.append(1)",
    "a Counter from outside": "§COUNTER.count = 1",
    "a list_iterator from outside": "x[0] = §next(NUMBERS)",
    "cannot call random;": "x[0] = §random.random()",
    "cannot call time;": "x[0] = §time.time()",
    "cannot call rand;": "x[0] = §np.random.rand()",
    "cannot do this with a deque": "x[0] = §QUEUE[0]",
    "source of <lambda> cannot be found": "x[0] = §without_source()",
    "a tuple exists only while": "x[0] = §(1, 2)[n]",
    "a dict exists only while": "x[0] = §{1: 2}.get(n, 3)",
    "a str exists only while": "print(§'%d' % n)",
    "str takes only constants": "print(§str(n))",
    "only print takes an f-string": "a = §len(f'{n}')",
    "`is` cannot compare": "a = §n is k[0]",
    "comprehension's `if` must be constant": "a = [v for v in (1, 2) if §v < n]",
    "only a `for` statement can go through a range": "x[0] = sum(§(x[i] for i in range(n)))",
    "cannot end early": "§for i in nv.range(n, bind='TIDx'):\n    if x[i]:\n        break",
    "can carry only reductions": (
        "a = 0\n§for i in nv.range(n, bind='TIDx'):\n    a = a * 2 + x[i]\nx[0] = a"
    ),
    "pass the running value first": (
        "a = x[0]\nfor i in nv.range(n, bind='TIDx'):\n    a = §max(x[i], a)"
    ),
    "bind must be": "for i in §nv.range(n, bind='x'):\n    pass",
    "step of a range must not be zero": "for i in §range(0, n, 0):\n    pass",
    "expected an integer, not f32": "for i in §range(x[0]):\n    pass",
    "annotated nv.Const": "a = §nv.arange(n)",
    "a tile is neither true nor false": "if §nv.arange(4) > n:\n    pass",
    "a tile is a value": "a = nv.zeros(4)\n§a[0] = 1",
    "for tiles, use nv.maximum": "a = §max(nv.zeros(4), 1)",
    "math takes scalars": "a = §math.exp(nv.zeros(4))",
    "one element cannot take a tile": "§x[0] = nv.zeros(4)",
    "takes no slices": "a = §x[1:]",
    "has 1 dimension, not 2": "a = §x[0, 0]",
    "a boolean is no index": "a = §x[n > 0]",
    "an array has no operators": "a = §x + 1",
    "~ of a Python bool": "a = §~(n > 0)",
    "4294967296": "a = §k[0] + 2**32",
    "expected 2 values to unpack, not 1": "§a, b = x.shape",
    "name 'é' is not defined": "ü = 1; x[0] = §é",
    "a is read before it is assigned": "b = §a\na = 1",
    "ZeroDivisionError": "a = §1 // 0",
    "this assertion fails: it has 1": "§assert x.ndim == 2, f'it has {x.ndim}'",
    "ValueError: no": "§raise ValueError('no')",
    "sometimes: missing a required argument": "§sometimes()",
    "cannot use `try`": "§try:\n    pass\nfinally:\n    pass",
    "cannot use `with`": "§with x:\n    pass",
    "cannot use `match`": "§match n:\n    case 1:\n        pass",
    "cannot use `import`": "§from os import path",
    "cannot use `global`": "if False:\n    §global SEEN",
    "cannot use `nonlocal`": "def inner():\n    §nonlocal n\ninner()",
}
ARGUMENTS = np.zeros(4, np.float32), np.zeros(4, np.float16), np.zeros(4, np.int32), 3


def error_of(path, body):
    text = f"{OUTSIDE}@nv.kernel\ndef kernel(x, h, k, n):\n{indent(body, '    ')}\n"
    with pytest.raises(nv.CompileError) as caught:
        imported(path, text.replace("§", "")).kernel.module(*ARGUMENTS)
    return caught.value, dedent(text).splitlines()


@pytest.mark.parametrize("words", REFUSED)
def test_it_is_refused_at_its_place(words, tmp_path):
    error, lines = error_of(path := tmp_path / "refused.py", REFUSED[words])
    ((number, line),) = [pair for pair in enumerate(lines, 1) if "§" in pair[1]]
    first, *rest = str(error).splitlines()
    assert words in first
    assert first.startswith(f"{path}:{number}:{line.index('§') + 1}: error: ")
    assert rest[:2] == [line.replace("§", ""), " " * line.index("§") + "^"]


@pytest.mark.parametrize(
    ("call", "words", "line"),
    [
        ("sometimes(n)", "the result is an int on some paths and None on others", "def some"),
        ("endless(n)", "a recursion must end on constants", "endless(n"),
        ("generates()", "cannot use `yield`", "yield 1"),
    ],
)
def test_an_error_in_a_helper_names_its_caller(call, words, line, tmp_path):
    error, _ = error_of(tmp_path / "refused.py", f"x[0] = {call}")
    assert words in error.message
    assert line in error.position.text
    assert str(error).splitlines()[-2:] == [f"    x[0] = {call}", "           ^"]


def test_a_kernel_returns_nothing(tmp_path):
    error, _ = error_of(tmp_path / "refused.py", "return x[0]")
    assert (error.position.line, error.message[:33]) == (17, "a kernel returns nothing, not f32")


def test_a_variable_that_is_not_read_may_have_any_type():
    @nv.kernel
    def reuses(x, h, k, n):
        value = h[0]
        for i in nv.range(n, bind="TIDx"):
            if i % 2:
                value = x[i]
                x[i] = value * 2
            else:
                value = k[i]
                k[i] = value + 1
        i = 0
        for i in nv.range(n, bind="TIDx"):
            h[i] = 0

    assert "iter_args" not in str(reuses.module(*ARGUMENTS))

"""What a call's arguments and options decide, and when a kernel is built again."""

import sys
import types
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

from support.mock_driver import mocked
from support.python_kernels import imported
from xdsl_nv import runtime
from xdsl_nv.frontend import language as nv


@pytest.fixture
def loads(monkeypatch):
    """Each module that a kernel loads, as text, with its device and options. Nothing runs."""
    loaded = []

    class Idle:
        variants = ()

        def __call__(self, *arguments, **options):
            pass

        def repeater(self, **options):
            return None

    def load(module, device, **options):
        loaded.append((str(module), device, options))
        return {module.ops.first.sym_name.data: Idle()}

    monkeypatch.setattr(runtime, "load", load)
    return loaded


@nv.kernel
def scale(x, y, by, bias=None, TIMES: nv.Const[int] = 1):
    for i in nv.range(x.shape[0], bind="BIDx"):
        for j in nv.range(x.shape[1], bind="TIDx"):
            y[i, j] = x[i, j] * by * TIMES + (0 if bias is None else bias[j])


@nv.kernel
def apply(x, function):
    x[0, 0] = function(x[0, 0])


def signature(module):
    return [str(argument.type) for argument in module.ops.first.args]


def test_array_types_come_from_the_arguments():
    x = np.zeros((4, 6), ml_dtypes.bfloat16)
    assert signature(scale.module(x, x[:, :3], 0.5, x[0, ::2])) == [
        "memref<?x?xbf16>",
        "memref<?x?xbf16, strided<[?, 1]>>",
        "f32",
        "memref<?xbf16, strided<[?]>>",
    ]
    packed = runtime.pack(np.zeros((2, 4), ml_dtypes.int4))
    assert signature(scale.module(packed, x.T, np.int8(2))) == [
        "memref<?x?xi4>",
        "memref<?x?xbf16, strided<[1, ?]>>",
        "i8",
    ]
    assert signature(scale.module(y := np.zeros((1, 1)), y, 0.5))[2] == "f64"


class Exported:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


@pytest.mark.long
@pytest.mark.sweep
def test_views_of_each_library_give_the_right_values():
    import torch

    x = np.arange(48, dtype=np.float16).reshape(6, 8)
    for view in (x, x[:, :5], x.T, x[::-2, ::3], np.broadcast_to(x[0], (3, 8))):
        scale(view, y := np.zeros(view.shape, np.float16), 0.1, TIMES=3)
        expected = (view.astype(np.float32) * np.float32(0.1)).astype(np.float16) * 3
        np.testing.assert_array_equal(y, expected)
    tensor = torch.from_numpy(x).T
    scale(tensor, y := torch.zeros(8, 6, dtype=torch.float16), 0.5, TIMES=3)
    assert torch.equal(y, tensor * 1.5)
    scale(Exported(x.T), Exported(y := np.zeros((8, 6), np.float16)), 0.5, TIMES=3)
    np.testing.assert_array_equal(y, x.T * 1.5)


def test_only_what_decides_the_code_is_in_the_key(loads):
    kernel, x = scale.with_options(), np.zeros((4, 6), np.float32)
    calls = [
        (1, lambda: kernel(x, x, 0.5)),
        (0, lambda: kernel(x[:2], by=7.0, y=x[2:], grid=3, TIMES=1)),
        (1, lambda: kernel(x, x, 2)),
        (1, lambda: kernel(x.T, x, 2)),
        (1, lambda: kernel(x, x, 2, x[0])),
        (1, lambda: kernel(x, x.view(np.int32), 2)),
        (1, lambda: kernel(Exported(x), x, 2)),
        (0, lambda: kernel(Exported(x[1:]), x, 2)),
        *((1, lambda n=n: kernel(x, x, 2, TIMES=n)) for n in (2, True, 1.0, 0.0, -0.0, np.nan)),
        (0, lambda: kernel(x, x, 2, TIMES=float("nan"))),
        (1, lambda: kernel(x, x, 2, fast_math=True)),
        (1, lambda: apply(x, lambda v: v + 1)),
        *((int(not n), lambda: apply(x, lambda v: v + 2)) for n in range(2)),
        *((1, lambda n=n: apply(x, lambda v: v + n)) for n in range(2)),
        (1, lambda: kernel(x, x, 2, schedule=nv.Schedule(warps=2))),
        (0, lambda: kernel(x, x, 2, schedule=nv.Schedule(warps=2))),
    ]
    for number, (count, call) in enumerate(calls):
        loads.clear()
        call()
        assert len(loads) == count, number


def test_options_reach_the_kernel_and_load(loads):
    x = np.zeros((4, 6), np.float32)
    kernel = nv.kernel(restrict=["y"], block_size=(32, 2), fast_math=True)(scale.function)
    kernel(x, x, 1, schedule=nv.Schedule(warps=8), device="ptx", checks=False)
    ((text, device, options),) = loads
    assert (device, options) == ("ptx", {"arch": "sm_90a", "fast_math": True, "checks": False})
    for part in ("%y: memref<?x?xf32> {nv.restrict}", "block_size(32, 2)", "schedule<warps = 8>"):
        assert part in text


def test_a_parameter_may_have_any_name(loads):
    @nv.kernel
    def max(self, /, block, *, restrict: nv.Const, type=1, größe=2):
        self[block] = restrict + type + größe

    max(np.zeros(1), 0, restrict=5)
    assert "@kernel_max(%self: memref<?xf64>, %block: index, %type: index" in loads[0][0]


@pytest.mark.parametrize(
    ("arguments", "options", "words"),
    [
        (([1], 1), {}, "%y is a list; annotate it nv.Const"),
        ((object(), 1), {}, "%y needs a NumPy array"),
        ((np.zeros(1, "U1"), 1), {}, "%y holds <U1"),
        ((np.zeros((1, 1)),), {}, r"scale\(\) missing 1 required positional argument: 'by'"),
        ((np.zeros((1, 1)), 1), {"warps": 4}, "no parameter or option warps"),
        ((np.zeros((1, 1)), 1), {"schedule": {}}, "takes an nv.Schedule"),
        ((np.zeros((1, 1)), 1), {"restrict": ["by"]}, "'by', which is none of its arrays"),
        ((np.zeros((1, 1)), 128), {}, "%by is 128, but takes a type that holds only -128 to 127"),
    ],
)
def test_a_bad_call_is_refused(loads, arguments, options, words):
    with pytest.raises(TypeError, match=words):
        scale.with_options()(np.zeros((1, 1), np.int8), *arguments, **options)


READER = """
import settings
GLOBAL, TABLE, ARRAY = 1, {"key": [2]}, np.array([3])
class Config:
    field = 4
    def method(self):
        return 5
CONFIG = Config()
def helper(default=6):
    return default + abs(-7)
def make():
    captured = 8
    def rebind(value):
        nonlocal captured
        captured = value
    @nv.kernel
    def reader(x, GIVEN: nv.Const):
        x[0] = GLOBAL + TABLE["key"][0] + ARRAY[0] + CONFIG.field + CONFIG.method() + helper()
        x[1] = captured + settings.value + GIVEN[0] + getattr(CONFIG, "later", 0)
    return reader, rebind
reader, rebind = make()
GIVEN = [9]
def other(self=0):
    return 1000
"""


@pytest.mark.parametrize(
    ("edit", "first", "second"),
    [
        ("GLOBAL = 100", 127, 17),
        ("TABLE['key'][0] = 100", 126, 17),
        ("ARRAY[0] = 100", 125, 17),
        ("CONFIG.field = 100", 124, 17),
        ("Config.field = 100", 124, 17),
        ("Config.method = other", 1023, 17),
        ("CONFIG.later = 100", 28, 117),
        ("helper = other", 1015, 17),
        ("helper.__code__ = other.__code__", 1015, 17),
        ("helper.__defaults__ = (100,)", 122, 17),
        ("abs = other", 1021, 17),
        ("rebind(100)", 28, 109),
        ("settings.value = 100", 28, 117),
        ("GIVEN[0] = 100", 28, 108),
    ],
)
def test_an_edit_to_what_it_reads_builds_it_again(
    loads, tmp_path, monkeypatch, edit, first, second
):
    monkeypatch.setitem(sys.modules, "settings", settings := types.ModuleType("settings"))
    settings.value = 0
    module, x = imported(tmp_path / "reader.py", READER), np.zeros(2, np.int64)
    for code in ("", "GLOBAL = int('1'); TABLE = {'key': [2]}", edit, ""):
        exec(code, vars(module))
        module.reader(x, module.GIVEN)
    assert len(loads) == 2
    for (text, *_), numbers in zip(loads, [(28, 17), (first, second)], strict=True):
        assert all(f"nv.constant {number} : i64" in text for number in numbers)


def test_threads_build_each_kernel_once(loads):
    kernel, x = scale.with_options(), np.zeros((1, 1))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: kernel(x, x, 1.0, TIMES=n % 4 + 2), range(16)))
    assert len({text for text, *_ in loads}) == len(loads) == 4


ON_THE_MOCK = """
import torch
torch.Tensor.is_cuda, torch.Tensor.get_device = True, lambda self: 0
torch.cuda.is_initialized, torch._C._cuda_getCurrentRawStream = lambda: True, lambda device: 0
sys.path.append({folder!r})
import filling
x, small = torch.zeros(600), torch.zeros(600, dtype=torch.int8)
for step in [
    "fill(x, 1)", "fill(x, 2)", "fill(x[:300], 3)", "fill(x, 4, block=64)", "fill(x, 5)",
    "filling.AXIS = 'BIDx'; fill(x, 6)", "fill(small, 7)", "fill(small, 8)", "fill(small, 300)",
    "fill(x, 300)",
]:
    attempt(exec, step, dict(globals(), fill=filling.fill))
"""


@pytest.mark.long
def test_repeated_calls_on_a_gpu_see_every_change(tmp_path):
    text = """
        AXIS = "TIDx"
        @nv.kernel
        def fill(x, value):
            for i in nv.range(len(x), bind=AXIS):
                x[i] = value
    """
    imported(tmp_path / "filling.py", text)
    lines = mocked(ON_THE_MOCK.format(folder=str(tmp_path)))
    assert [line.replace(" on 0 with", ":") for line in lines] == [
        "function fill",
        *("launch 1 of 256: 600, 1", "launch 1 of 256: 600, 2", "launch 1 of 128: 300, 3"),
        *("launch 1 of 64: 600, 4", "launch 1 of 256: 600, 5"),
        *("function fill", "launch 600 of 1: 600, 6"),
        *("function fill", "launch 600 of 1: 600, 7", "launch 600 of 1: 600, 8"),
        "ArgumentError @fill: %value is 300, but takes a type that holds only -128 to 127; "
        "convert it or the other operand with .to(dtype)",
        "launch 600 of 1: 600, 300",
    ]

"""The cache that is keyed on the input, and compiling in units."""

import io
import os
import re
import sys
import warnings
from dataclasses import replace

import numpy as np
import pytest
from xdsl.dialects.builtin import ModuleOp

from support import map_kernel
from support.programs_on_tensors import expected_sums, sums
from support.toolkit import run
from xdsl_nv.lowering import CudaOptions, emitter
from xdsl_nv.lowering.helpers import library
from xdsl_nv.passes import lower
from xdsl_nv.runtime import CompileError, KernelFault, load, loader
from xdsl_nv.runtime.compile import keys, units
from xdsl_nv.runtime.compile.compiler import compile_units
from xdsl_nv.runtime.compile.inputs import NamedText
from xdsl_nv.runtime.compile.source import read
from xdsl_nv.runtime.cpu.module import CpuBackend

NEGATE = map_kernel("negate", ["index"], "index", "nv.neg %x0 : index")
# Its only kernel has variants, so that loading it runs no compiler.
FILL = """nv.kernel @fill(%y: memref<?xi32>, %v: i32 {nv.specialize = #nv.range<1, 2>}) {
  %i = nv.id BIDx
  nv.store %v, %y[%i] : memref<?xi32>
}"""
UNKNOWN_CALL = "%more = func.call @elsewhere(%sum) : (i32) -> i32"
GATHER = """
func.func @gather(%x: tensor<?xi32>, %at: tensor<2xindex>) -> tensor<2xi32> {
  %table = arith.constant dense<[10, 20]> : tensor<2xi32>
  %y = linalg.map ins(%at, %table : tensor<2xindex>, tensor<2xi32>) outs(%table : tensor<2xi32>)
    (%i: index, %t: i32) {
      %v = tensor.extract %x[%i] : tensor<?xi32>
      %sum = arith.addi %v, %t : i32
      linalg.yield %sum : i32
    }
  return %y : tensor<2xi32>
}
"""


@pytest.fixture
def parses(monkeypatch, request):
    """Has an item for each time that a program is read. No earlier load counts."""
    seen, parsed = [], loader.parsed
    monkeypatch.setattr(loader, "parsed", lambda source: seen.append(source) or parsed(source))
    monkeypatch.setattr(keys, "_installation", lambda: request.node.nodeid + str(os.getpid()))
    monkeypatch.setattr(keys, "_IMPORTED_AT", float("inf"))
    for key, rule in list(emitter._RULES.items()):
        if not rule.__module__.startswith("xdsl_nv."):
            monkeypatch.delitem(emitter._RULES, key)  # Other tests have registered these.
    yield seen
    emitter._rule_for.cache_clear()


def is_hit(parses, source, device="cpu", **options):
    parses.clear()
    load(source, device, **options)
    return not parses


def test_the_key_has_the_text_its_name_the_device_and_each_option(parses, tmp_path):
    (path := tmp_path / "fill.mlir").write_text(FILL)
    loads = [(FILL, "cpu", {}), (FILL + " ", "cpu", {}), (path, "cpu", {})]
    loads += [(NamedText(FILL.encode(), "-"), "cpu", {}), (FILL, "ptx", {})]
    options = {"arch": "sm_80", "index_bits": 32, "fast_math": True, "fold": False}
    loads += [(FILL, "ptx", dict([pair])) for pair in options.items()]
    loads += [(FILL, "ptx", {"fmad": False}), (FILL, "ptx", {"lineinfo": True})]
    for expected in False, True:
        assert {is_hit(parses, text, device, **own) for text, device, own in loads} == {expected}
    path.write_text(FILL.replace("1, 2", "1, 3"))
    assert not is_hit(parses, path)
    assert not is_hit(parses, FILL, cache=False)


def test_the_key_has_our_source_and_the_helpers(parses, monkeypatch):
    load(FILL, "cpu")
    name, (piece, *others) = next(iter(library().pieces.items()))
    with monkeypatch.context() as patch:
        patch.setitem(library().pieces, name, [replace(piece, source="// new"), *others])
        assert [is_hit(parses, FILL), is_hit(parses, FILL)] == [False, True]
    assert is_hit(parses, FILL)
    monkeypatch.setattr(keys, "_installation", lambda: os.environ["PYTEST_CURRENT_TEST"])
    monkeypatch.setattr(keys, "_IMPORTED_AT", 0)  # So every file has been edited since.
    assert [is_hit(parses, FILL), is_hit(parses, FILL)] == [False, False]
    names = {path.name for path in keys._own_files()}
    assert {"pipeline.py", "reduce.cuh", "reserved_names.txt", "steps.py"} <= names


def test_what_cannot_be_hashed_bypasses_it(parses, monkeypatch):
    class Foreign(ModuleOp):
        pass

    module = read(FILL).module
    assert [is_hit(parses, module), is_hit(parses, module)] == [False, False]
    assert keys.has_only_known_dialects(module)
    assert not keys.has_only_known_dialects(ModuleOp([Foreign([])]))
    load(FILL, "cpu")
    monkeypatch.setitem(emitter._RULES, "my.op", lambda op, emitter: None)
    assert [is_hit(parses, FILL), is_hit(parses, FILL)] == [False, False]


def test_a_variant_is_compiled_on_first_use_from_the_text_that_was_loaded(parses, tmp_path):
    (path := tmp_path / "fill.mlir").write_text(FILL)
    load(path, "cpu")
    fill = load(path, "cpu")["fill"]
    path.unlink()
    assert len(parses) == 1
    fill(y := np.zeros(3, "i4"), 2, grid=3)
    assert y.tolist() == [2, 2, 2]


def test_warnings_and_a_functions_error_are_repeated(parses, monkeypatch):
    def warning(*arguments, usual=CpuBackend.lower):
        warnings.warn("one block", stacklevel=1)
        return usual(*arguments)

    monkeypatch.setattr(CpuBackend, "lower", warning)
    text = NEGATE + sums(1, "odd").replace("%more = arith.addi %sum, %by : i32", UNKNOWN_CALL)
    text += "func.func private @elsewhere(i32) -> i32"
    with warnings.catch_warnings(action="ignore"), pytest.raises(CompileError) as first:
        load(text, "cpu")["odd"]
    with pytest.warns(UserWarning, match="one block"), pytest.raises(CompileError) as second:
        load(text, "cpu")["odd"]
    assert (str(second.value), len(parses)) == (str(first.value), 1)


@pytest.mark.parametrize("device", ["cpu", "ptx"])
def test_units_give_the_same_results_faults_and_profiles_after_a_hit(device, parses, monkeypatch):
    monkeypatch.setattr(units.UnitSize, "count_for", lambda self, program: 2)
    text, x = GATHER + sums(2), np.arange(5, dtype="i4")
    miss = load(text, device)
    monkeypatch.setattr(units.UnitSize, "count_for", lambda self, program: 1)
    hit, faults = load(text, device), []
    for program in miss, hit:
        assert program["main"](x, 3).tolist() == expected_sums(2, x, 3)
        assert program["gather"](x, np.array([4, 1])).tolist() == [14, 21]
    assert (hit.source, hit.source.count("__global__"), len(parses)) == (miss.source, 3, 1)
    for program in miss, hit:
        with pytest.raises(KernelFault) as fault:
            program["gather"](x, np.array([1, 5]))
        faults.append(str(fault.value))
    assert faults[0] == faults[1]
    assert faults[0].startswith("<string>:6:")
    if device == "ptx":
        assert str(hit["main"].profile(x, 3)) == str(miss["main"].profile(x, 3))
    assert len(parses) == 2


def test_a_hit_in_a_new_process_imports_no_part_of_the_compiler():
    script = f"""
import sys, numpy as np
from xdsl_nv.runtime import load
load({NEGATE!r}, "cpu")["negate"](x := np.arange(3), x, grid=3)
print(x, *sys.modules)
"""
    *_, output = [run(sys.executable, "-c", script).stdout for _ in range(2)]
    assert output.startswith("[ 0 -1 -2]")
    assert not re.findall(r"xdsl_nv\.(?:syntax|analysis|passes|lowering)\S*", output)


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_each_kernel_is_lowered_once_and_only_a_terminal_shows_progress(monkeypatch):
    def emit(functions, options, usual=lower.emit_cuda):
        lowered.extend(function.sym_name.data for function in functions)
        return usual(functions, options)

    monkeypatch.setattr(lower, "emit_cuda", emit)
    monkeypatch.setattr(units, "core_count", lambda: 2)
    shown = []
    for stderr in io.StringIO(), Terminal():
        monkeypatch.setattr(sys, "stderr", stderr)
        lowered = []
        cubins = compile_units(read(sums(4)), CudaOptions())
        assert [len(cubin.resources) for cubin in cubins] == [2, 2]
        assert sorted(lowered) == sorted({name for cubin in cubins for name in cubin.abi})
        shown.append(stderr.getvalue().split("\r"))
    progress = [f"compiled {n} of 4 kernels" for n in (0, 2, 4)]
    assert shown == [[""], ["", *progress, "\x1b[K"]]

"""The single passes, one after another through text, do what the whole pipeline does."""

import numpy as np
import pytest
from xdsl.parser import Parser
from xdsl.utils.exceptions import PassFailedException

from support import ROOT, cuda
from xdsl_nv.passes.pipeline import loop_passes, pass_named
from xdsl_nv.runtime import load
from xdsl_nv.syntax.parser import make_context
from xdsl_nv.tools.plugin import UNIVERSE

SOURCE = (ROOT / "tests/stored/between_passes/source.mlir").read_text()


def after(each, text):
    module = Parser(context := make_context(), text).parse_module()
    module.verify()
    each().apply(context, module)
    return str(module)


def code(text):
    """Without the names, which printing renumbers."""
    return [line.count("(") + line.count("=") for line in cuda(text).split(";")]


@pytest.mark.long
def test_lowering_can_resume_after_any_pass_and_each_is_idempotent():
    text, expected = SOURCE, sum(code(SOURCE))
    for each in loop_passes():
        text = after(each, text)
        assert after(each, text).count("\n") == text.count("\n"), each.name
        assert sum(code(text)) == expected, each.name


def test_xdsl_opt_knows_every_pass():
    assert [each for each in loop_passes() if UNIVERSE.all_passes[each.name]() is not each] == []


SCRATCH = """!row = memref<8xi32>
!tile = memref<8xi32, #nv.memory<shared>>
nv.kernel @k(%x: !row {nv.restrict}, %y: !row) {
  %c0 = nv.constant 0 : index %c1 = nv.constant 1 : index
  %c3 = nv.constant 3 : index %c8 = nv.constant 8 : index
  nv.for %round = %c0 to %c3 step %c1 {
    nv.for BIDx %b = %c0 to %c8 step %c1 {
      %tile = nv.alloc : !tile
      nv.for TIDx %i = %c0 to %c8 step %c1 {
        %thrice = nv.mul %i, %c3 : index %j = nv.mod %thrice, %c8 : index
        %v = nv.load %x[%i] : !row
        nv.store %v, %tile[%j] : !tile
      }
      %w = nv.load %tile[%b] : !tile
      %old = nv.atomic add %w, %y[%b] : !row
    }
  }
}"""


def test_a_scratch_buffer_stays_legal_in_ir_that_is_saved_once_it_is_hoisted():
    """The stores cannot be proved to cover it, so only its place in the loop makes it legal."""
    text = SCRATCH
    for each in loop_passes():
        text = after(each, text)
        if each.name == "nv-hoist-shared":
            break
    load(text, "cpu")["k"](x := np.arange(1, 9, dtype="i4"), y := np.zeros(8, "i4"))
    assert (y[np.arange(8) * 3 % 8] == 3 * x).all()


def test_leaving_out_the_check_of_private_memory_does_not_evade_it():
    text = (ROOT / "tests/passes/faults/own_store.mlir").read_text()
    with pytest.raises(PassFailedException, match="each thread has its own copy"):
        after(pass_named("nv-split-kernels"), after(pass_named("nv-infer-axes"), text))


def test_an_id_in_a_callee_counts_although_inlining_is_left_out():
    text = """func.func @f() { %b = nv.id BIDx nv.print "{}", %b : index func.return }
    nv.kernel @k(%n: index) { nv.for TIDx %i = %n to %n step %n {} func.call @f() : () -> () }"""
    assert "nv.by_hand = #nv.axes<BIDx>" in after(pass_named("nv-infer-axes"), text)


def test_combiners_are_not_inlined_into_a_parallel_loop():
    text = (ROOT / "examples/parallel/layer_norm.mlir").read_text()
    with pytest.raises(PassFailedException, match="run nv-privatize-reductions first"):
        after(pass_named("nv-inline-combiners"), text)

"""What a larger compiler's own rules and helpers can rely on."""

import re

import numpy as np
import pytest
from xdsl.builder import ImplicitBuilder
from xdsl.dialects.builtin import MemRefType, ModuleOp, f32
from xdsl.irdl import IRDLOperation, irdl_op_definition, var_operand_def, var_result_def

from support import cuda
from xdsl_nv import dialect as nv
from xdsl_nv.lowering import lowers, register_helpers
from xdsl_nv.runtime import CompileError, KernelFault, load


def module_with(rule, results=1):
    """y[0] = the last result of an op that takes x + x, y and the thread's number."""

    @irdl_op_definition
    class OwnOp(IRDLOperation):
        name = "own.op"
        inputs = var_operand_def()
        outputs = var_result_def()

    lowers(OwnOp)(rule)
    kernel = nv.KernelOp("k", [MemRefType(f32, [1]), f32])
    y, x = kernel.args
    y.name_hint = "y"
    with ImplicitBuilder(kernel.body):
        i = nv.IdOp("TIDx")
        own = OwnOp(operands=[[nv.AddOp(x, x), y, i]], result_types=[[f32] * results])
        nv.StoreOp(own.outputs[-1], y, [i])
    return ModuleOp([kernel])


def test_an_operand_in_an_f_string_keeps_its_meaning():
    y = np.zeros(1, np.float32)
    load(module_with(lambda op, out: f"{out.value(op.inputs[0])} * 10"), "cpu")["k"](
        y, 1.0, block=1
    )
    assert y[0] == 20


def test_a_rules_own_access_is_checked_on_the_cpu():
    module = module_with(lambda op, out: out.element(op, op.inputs[1], op.inputs[2:], "Read"))
    with pytest.raises(KernelFault, match=r"thread 1 of block 0 uses index 1 .*, at own.op"):
        load(module, "cpu")["k"](np.zeros(1, np.float32), 1.0, block=2)


def test_a_faulty_rule_is_told_what_to_call():
    with pytest.raises(
        CompileError, match=r"own.op: %y is a memref, which a rule reaches by out\."
    ):
        cuda(module_with(lambda op, out: out.value(op.inputs[1])))
    with pytest.raises(CompileError, match=r"own.op: its rule gave result 1 no expression"):
        cuda(module_with(lambda op, out: "1.0f", results=2))


@pytest.mark.parametrize("test", ["#if NV_SM >= 90  // Hopper", "  # if NV_SM>=90 /* new */"])
def test_a_condition_may_be_spaced_and_commented(test, tmp_path):
    (tmp_path / "a.cuh").write_text(
        f"//@ which_branch\n{test}\nNEW\n#else // old\nOLD\n  #endif // x\n"
    )
    register_helpers(tmp_path / "a.cuh")
    for arch, branch in (("sm_90", "NEW"), ("sm_80", "OLD")):
        source = cuda(module_with(lambda op, out: "which_branch"), arch=arch)
        assert re.findall("NEW|OLD|#.*", source) == [branch]


@pytest.mark.parametrize(
    "lines",
    [
        "\n#if NV_SM < 90",
        "\n#if NV_SM >= 90 && NV_FAST_MATH",
        "\n#ifdef NV_CPU",
        "\nint sm = NV_SM;",
        "#if NV_CPU\n#elif OTHER",
        "#if OTHER\n#elif NV_CPU",
    ],
)
def test_a_condition_that_would_not_be_resolved_is_refused(lines, tmp_path):
    (tmp_path / "a.cuh").write_text(f"//@ refused\n{lines}\n#endif\n")
    with pytest.raises(ValueError, match=r"a.cuh:3: a setting is tested only as in"):
        register_helpers(tmp_path / "a.cuh")

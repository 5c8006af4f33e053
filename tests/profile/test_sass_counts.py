"""How often each SASS instruction is taken to run, and the reads of each buffer."""

import numpy as np

from examples.suite.cases import CASES
from xdsl_nv.runtime.profile.ptx_lines import ExecutedPtx
from xdsl_nv.runtime.profile.sass import Instruction
from xdsl_nv.runtime.profile.sass_counts import sass_executions

PTX = "mov\nloop:\nld.global\nadd\n@p bra loop\ndiv\nret"
RAN = {1: 4, 3: 400, 4: 400, 5: 400, 6: 4, 7: 4}


def counts(*rows):
    """A row is the expected count, the line of the PTX, the text, and any label."""
    code = [Instruction.parse(text, tuple(labels), line) for _, line, text, *labels in rows]
    found = sass_executions(code, ExecutedPtx(PTX, RAN))
    return [found[each] for each in code], [row[0] for row in rows]


def test_an_unrolled_loop_shares_its_lines_counts_and_a_moved_instruction_takes_its_blocks():
    found, expected = counts(
        (4, 1, "MOV R0, RZ"),
        (4, 4, "MOV R1, RZ"),
        (4, 1, "MOV R2, RZ"),
        (200, 3, "LDG.E R4, [R2.64]", ".L_x_0"),
        (200, 3, "LDG.E R5, [R2.64+0x4]"),
        (200, 4, "FADD R0, R4, R5"),
        (200, 5, "@P0 BRA `(.L_x_0)"),
        (0, 3, "LDG.E R4, [R2.64]", ".L_x_1"),
        (0, 5, "@P0 BRA `(.L_x_1)"),
        (4, 7, "EXIT"),
    )
    assert found == expected


def test_a_routine_runs_once_for_each_call_and_a_slow_path_never():
    found, expected = counts(
        (4, 6, "CALL.REL.NOINC `($__internal_0_$__cuda_sm20_div_s64)"),
        (4, 6, "@!P0 BRA `(.L_x_0)"),
        (0, 6, "MOV R2, 0x40"),
        (0, 6, "CALL.REL.NOINC `($__internal_1_$__cuda_sm3x_div_rn_noftz_f32_slowpath)"),
        (4, 7, "EXIT", ".L_x_0"),
        (4, 0, "RET.REL.NODEC R2 `(kernel)", "$__internal_0_$__cuda_sm20_div_s64"),
        (
            0,
            6,
            "RET.REL.NODEC R2 `(kernel)",
            "$__internal_1_$__cuda_sm3x_div_rn_noftz_f32_slowpath",
        ),
    )
    assert found == expected


def test_a_profile_has_the_reads_of_each_buffer_and_the_machine_code():
    case = CASES["bias_gelu"]
    x, bias, y = case.zeros((3, 512))
    (launch,) = case.load("loops", "ptx", variants=False).profile(x, bias, y)
    assert launch.read_bytes_by_buffer == {"x": x.nbytes, "bias": 3 * bias.nbytes}
    assert launch.sass[0][0] == np.prod([*launch.grid, *launch.block]) // 32
    assert sum(count for count, _ in launch.sass) == launch.sass_instructions

"""Bytes in flight, on listings that are small enough to work out by hand."""

import pytest

from xdsl_nv.runtime.profile.in_flight import hot_loads
from xdsl_nv.runtime.profile.ptx_lines import ExecutedPtx
from xdsl_nv.runtime.profile.sass import parse_listing


def hot(listing, executions=None, ptx=""):
    """An instruction comes from PTX line 1, unless it ends in `#line`. Line 1 ran 100 times."""
    text = ".text.k:\n"
    for line in [*map(str.strip, listing.strip().split("\n")), "EXIT", "BRA `(end)"]:
        instruction, _, number = line.partition(" #")
        located = f'//## File "ptx", line {number or 1}\n/*0000*/ {instruction} ;'
        text += f"{line if line.endswith(':') else located}\n"
    return hot_loads(parse_listing(text)["k"], ExecutedPtx(ptx, {1: 100} | (executions or {})))


@pytest.mark.parametrize(
    ("load", "between", "peak"),
    [
        ("LDG.E R5, [R2.64]", "FADD R0, R4, R6", 4 + 8),
        ("LDG.E R5, [R2.64]", "FADD R0, -|R5|.reuse, R6", 8),
        ("LDG.E R5, [R2.64]", "UIADD3 UR5, UR5, 0x1, URZ", 4 + 8),
        ("LDG.E.U16 R5, [R2.64]", "IADD3 R2, R2, 0x2, RZ", 2 + 8),
        ("LDG.E.S8.CONSTANT R5, desc[UR4][R2.64+0x10]", "NOP", 1 + 8),
        ("LDG.E.LTC128B.64 R4, [R2.64]", "MOV R0, R6", 8 + 8),
        ("LDG.E.ENL2.256 R12, R4, desc[UR4][R2.64]", "MOV R0, R8", 32 + 8),
        ("LDG.E.ENL2.256 R12, R4, desc[UR4][R2.64]", "MOV R0, R7", 32),
        ("LDG.E.128 R4, [R2.64]", "MOV R0, R7", 16),
        ("LDG.E.128 R4, [R2.64]", "MOV R0, R8", 16 + 8),
        # Operands of which only the first register is written out.
        ("LDG.E R7, [R2.64]", "STS.128 [R0], R4", 8),
        ("LDG.E R7, [R2.64]", "STS.64 [R0], R4", 4 + 8),
        ("LDG.E R7, [R2.64]", "STS.128 [R6], R8", 4 + 8),
        ("LDG.E R7, [R2.64]", "STG.E [R6.64], R0", 8),
        ("LDG.E R7, [R2.64]", "DADD R0, R0, R6", 8),
        ("LDG.E R7, [R2.64]", "HMMA.16816.F32 R12, R4, R8, R12", 8),
        ("LDG.E R7, [R2.64]", "HMMA.16816.F32 R12, R8, R4, R12", 4 + 8),
        ("LDG.E R7, [R2.64]", "IMAD.WIDE R0, R6, 0x4, R8", 4 + 8),
        ("LDG.E R7, [R2.64]", "IMAD.WIDE R0, R8, 0x4, R6", 8),
        ("LDG.E R7, [R2.64]", "F2F.F64.F32 R0, R6", 4 + 8),
        ("LDG.E R7, [R2.64]", "F2F.F32.F64 R0, R6", 8),
        ("@P0 LDG.E R5, [R2.64]", "@!P0 MOV R5, RZ", 4 + 8),
        ("@P0 LDG.E R5, [R2.64]", "@P0 MOV R0, R5", 8),
    ],
)
def test_a_load_is_in_flight_until_one_of_its_registers_is_touched(load, between, peak):
    assert hot(f"{load}\n{between}\nLDG.E.64 R20, [R22.64]").bytes == peak


def test_a_load_whose_address_was_loaded_has_waited_for_it():
    assert hot("LDG.E.64 R4, [R2.64]\nLDG.E R6, [R4.64]").bytes == 8


def test_a_prefetch_is_followed_around_the_back_edge():
    found = hot("""
        loop:
        LDG.E.128 R4, [R2.64]
        FFMA R0, R5, R8, R0
        LDG.E R8, [R10.64]
        @P0 BRA `(loop)""")
    assert (found.bytes, found.loads) == (20, 2)


TWO_LOOPS = """
    LDG.E.128 R20, [R2.64] #4
    wide:
    LDG.E.128 R4, [R2.64] #2
    FADD R0, R0, R4 #2
    @P0 BRA `(wide) #2
    narrow:
    LDG.E R4, [R2.64] #3
    FADD R0, R0, R4 #3
    @P0 BRA `(narrow) #3
    FADD R0, R0, R20"""


@pytest.mark.parametrize(
    ("wide", "narrow", "line", "peak"),
    [(100, 399, 2, 16), (100, 401, 3, 4), (0, 5, 3, 4), (0, 0, 4, 16)],
)
def test_the_loop_that_loads_the_most_counts(wide, narrow, line, peak):
    found = hot(TWO_LOOPS, {2: wide, 3: narrow, 4: 1})
    assert (found.ptx_line, found.bytes) == (line, peak)


def test_without_a_load_that_ran_there_is_nothing():
    assert hot(TWO_LOOPS) is None


@pytest.mark.parametrize(("executions", "peak"), [(0, 8), (100, 4)])
def test_a_use_counts_only_on_a_path_that_ran(executions, peak):
    listing = """
        LDG.E R4, [R2.64]
        @P0 BRA `(skip)
        STS [R0], R4 #2
        skip:
        LDG.E R5, [R2.64]"""
    assert hot(listing, {2: executions}).bytes == peak


def test_a_thread_takes_one_side_of_a_branch():
    listing = """
        @P0 BRA `(other)
        LDG.E R4, [R2.64] #2
        BRA `(join) #2
        other:
        LDG.E.64 R6, [R2.64] #3
        join:
        LDG.E.U8 R8, [R2.64]"""
    assert hot(listing, {2: 50, 3: 50}).bytes == 8 + 1
    assert hot(listing, {2: 90, 3: 10}).bytes == 4 + 1


def test_a_branch_back_from_a_rare_path_is_no_loop():
    listing = """
        BRA.DIV UR4, `(rare)
        back:
        LDG.E.128 R4, [R2.64]
        FADD R0, R0, R4
        LDG.E R8, [R2.64]
        EXIT
        rare:
        BRA `(back)"""
    assert hot(listing).bytes == 16


@pytest.mark.parametrize(("iterations", "peak"), [(1, 4), (2, 8), (3, 8), (4, 16), (50, 16)])
def test_an_unrolled_version_counts_only_if_the_loop_is_long_enough(iterations, peak):
    ptx = "mov.u32 %r1, 0;\n$L:\nld.global.f32 %f1, [%rd1];\n@%p1 bra $L;\nret;"
    loads = [f"LDG.E R{4 + n}, [R2.64] #3\n" for n in range(4)]
    use = "STS.128 [R0], R4 #3\n"
    listing = f"""
        @P0 BRA `(pair)
        four:\n{"".join(loads)}{use}@P0 BRA `(four) #4
        pair:
        @P0 BRA `(one)\n{"".join(loads[:2])}{use}one:
        @P0 EXIT
        rest:\n{loads[0]}{use}@P0 BRA `(rest) #4"""
    executions = {3: 100 * iterations, 4: 100 * iterations, 5: 100}
    assert hot(listing, executions, ptx).bytes == peak

"""The benchmarks of examples/tiles: their rivals, their references, and how they count SASS."""

from functools import partial

import pytest

from benchmarks.main_loops import main_loops
from benchmarks.rivals import tiles
from examples.tiles import check
from examples.tiles.attention import attention
from support import cuda
from support.wgmma import FROM_REGISTERS
from xdsl_nv.runtime import load
from xdsl_nv.runtime.compile.nvrtc import compile_cuda
from xdsl_nv.runtime.profile.sass import Instruction, disassemble

WGMMA = "HGMMA.64x256x16.F32.BF16 R24, gdesc[UR4], R24"
WAIT = "SYNCS.PHASECHK.TRANS64.TRYWAIT P0, [UR4], R2"
MMA, COPY = "HMMA.16816.F32.BF16 R4, R8, R12, R4", "UTMALDG.2D [UR8], [UR4]"


def code(text):
    """Instructions are parted by `;`, and `name:` labels one."""
    parts = (part.strip().rpartition(": ") for part in text.split(";"))
    return [Instruction.parse(rest, (label,) if label else ()) for label, _, rest in parts]


def test_a_producer_counts_for_one_warp_and_only_retries_are_left_out():
    loops = main_loops(
        code(f"""@P1 BRA `(produce);
            consume: {WAIT}; @!P0 BRA `(retry);
            ready: {WGMMA}; {WGMMA}, gsb0; WARPGROUP.DEPBAR.LE gsb0, 0x1; @P2 BRA `(consume); EXIT;
            produce: UMOV UR4, URZ; spin: {WAIT}; @!P0 BRA `(spin);
            {COPY}; {COPY}; @P2 BRA `(produce); EXIT;
            retry: {WAIT}; @!P0 BRA `(retry); BRA `(ready)"""),
        warps=12,
        products=128 * 256 * 16,
        copies=2,
    )
    # The consumers' loop is unrolled twice.
    assert loops.instructions == 8 * 6 / 2 + 6
    assert (loops.groups_in_flight, loops.is_serialized) == ([1, 1], False)


def test_a_prologue_is_no_producer_and_a_slow_path_is_left_out():
    loops = main_loops(
        code(f"""fill: {COPY}; @P0 BRA `(fill);
            step: @P1 BRA `(slow); LDGSTS.E.128 [R0], [R2.64];
            filled: {MMA}; @P2 BRA `(step); EXIT;
            slow: LDG.E R0, [R2.64]; STS [R1], R0; @P3 BRA `(slow); BRA `(filled)"""),
        warps=4,
        products=4 * 16 * 8 * 16,
        copies=1,
    )
    assert (loops.instructions, loops.groups_in_flight) == (4 * 4, [])


def test_a_loop_whose_work_is_not_known_is_refused():
    nested = code(f"step: {MMA}; inner: LDS R0, [R1]; @P0 BRA `(inner); @P1 BRA `(step); EXIT")
    with pytest.raises(ValueError, match="every iteration runs an inner loop"):
        main_loops(nested, 1, 16 * 8 * 16, 1)
    with pytest.raises(ValueError, match=r"makes 0\.5 steps"):
        main_loops(code(f"step: {MMA}; @P1 BRA `(step); EXIT"), 1, 16 * 8 * 32, 1)


@pytest.mark.long
@pytest.mark.parametrize("call", ["", '%ok = nv.ge %step, %least : index nv.assert %ok, "late"'])
def test_wgmma_is_called_serialised_just_where_ptxas_says_so(call):
    source = FROM_REGISTERS.replace("nv.wgmma_commit", f"nv.wgmma_commit {call}")
    source = source.replace("%steps: index", "%steps: index, %least: index")
    compiled = compile_cuda(cuda(source, arch="sm_90a"), "sm_90a")
    (instructions,) = disassemble(compiled.cubin).values()
    is_said = "are serialized" in compiled.log
    assert main_loops(instructions, 4, 1, 1).is_serialized == is_said == bool(call)


@pytest.mark.long
@pytest.mark.parametrize(
    ("rival", "arch", "checks"),
    [
        (tiles.matmul, "sm_90", partial(check.check_matmul, m=144, n=272, k=208)),
        (tiles.matmul_sm80, "sm_80", partial(check.check_matmul, m=144, n=272, k=208)),
        *(
            (
                partial(tiles.attention, base_2=base_2),
                "sm_90",
                partial(check.check_attention, heads=2, length=208, size=128),
            )
            for base_2 in (False, True)
        ),
    ],
    ids=["matmul", "matmul_sm80", "attention", "attention_exp2"],
)
def test_a_rival_matches_numpy(rival, arch, checks):
    checks(lambda *arguments: rival(*arguments).simulated(arch).run())


@pytest.mark.long
def test_the_gpu_benchmarks_cases_agree_with_pytorch_on_the_simulator():
    from benchmarks import gpu_tiles

    matmul = load(check.FOLDER / "matmul.mlir", "cpu", fast_math=True)["matmul"]
    gpu_tiles.require_close(matmul, gpu_tiles.matmul_case(128, "cpu", has_tma=True))
    kernel = load(attention(gpu_tiles.HEAD_SIZE), "cpu", fast_math=True)["attention"]
    gpu_tiles.require_close(kernel, gpu_tiles.attention_case(2, 128, "cpu"))

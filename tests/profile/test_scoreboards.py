"""Which instruction first uses a load, beside where ptxas makes the warp wait for it.

The high half of an instruction's encoding has the scoreboard that its result signals, in bits 46 to
48, and the mask of those that it waits for, in bits 52 to 57.
"""

import re

import pytest

from support import ROOT
from support.toolkit import run
from xdsl_nv.runtime import compile_cubin
from xdsl_nv.runtime.compile.toolkit import find_program
from xdsl_nv.runtime.profile.sass import Instruction

ENCODED = re.compile(r"/\*[0-9a-f]{4,}\*/\s+(.*?) ?;\s*/\* 0x\w+ \*/\s*/\* 0x(\w+) \*/")


@pytest.mark.long
@pytest.mark.parametrize("arch", ["sm_80", "sm_90", "sm_100a"])
@pytest.mark.parametrize("name", ["bias_gelu", "layer_norm", "rms_norm", "softmax", "sum_all"])
def test_a_warp_waits_where_a_load_is_first_touched(name, arch, tmp_path):
    cubin = tmp_path / "kernel.cubin"
    cubin.write_bytes(compile_cubin(ROOT / f"examples/parallel/{name}.mlir", arch).data)
    listing, waits = run(find_program("nvdisasm"), "-c", "-hex", cubin).stdout, 0
    for straight_line in re.split(r"\n\.L\w+:|BRA|EXIT", listing):
        pending = {}
        for text, high in ENCODED.findall(straight_line):
            instruction, control = Instruction.parse(text.strip()), int(high, 16)
            touched = instruction.registers()
            used = {load for load in pending if load.registers(addresses=False) & touched}
            # Loads that share a scoreboard are waited for together.
            awaited = {load for load, board in pending.items() if control >> 52 + board & 1}
            assert used <= awaited, text
            assert bool(used) == bool(awaited), text
            waits += bool(used)
            pending = {load: board for load, board in pending.items() if load not in awaited}
            if instruction.name == "LDG":
                pending[instruction] = control >> 46 & 7
    assert waits

"""The devices that tests of results run on. "ptx:sm_80" is "ptx" for that architecture."""

import re
from functools import wraps

from xdsl_nv.dialect import Arch
from xdsl_nv.runtime import CompileError, program

# NVVM optimises with another LLVM from sm_100.
PTX_DEVICES = ["ptx:sm_80", "ptx:sm_90a", "ptx:sm_100a"]


@wraps(program.load)
def load(source, device="auto", *, arch=None, **options):
    """A test's own arch wins if it is the older kind. Ops that the device's lacks raise it."""
    if not (isinstance(device, str) and device.startswith("ptx:sm_")):
        return program.load(source, device, arch=arch, **options)
    own = device.removeprefix("ptx:")
    if arch is None or 90 <= Arch.named(arch).number <= Arch.named(own).number:
        arch = own
    while True:
        try:
            return program.load(source, "ptx", arch=arch, **options)
        except CompileError as error:
            if not (needed := re.search(r"needs (sm_\d+) or later, but arch", error.message)):
                raise
            arch = needed[1]


def kind_of(device):
    """As `program.device` gives it."""
    return device.partition(":")[0]

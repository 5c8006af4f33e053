"""What an oracle answered on one machine, for another that lacks it. The GPU kit sets these:

XDSL_NV_RECORD_ORACLES  A folder to which each answer is also written.
XDSL_NV_REPLAY_ORACLES  A folder from which each answer is read, without asking the oracle.
"""

import hashlib
import os
import zlib
from pathlib import Path

import pytest

from xdsl_nv.runtime.files import write_atomically


def recorded(question, ask):
    """The bytes that `ask()` gives. The repr of `question` must hold all that they depend on."""
    replay, record = (os.environ.get(f"XDSL_NV_{mode}_ORACLES") for mode in ("REPLAY", "RECORD"))
    if not (replay or record):
        return ask()
    path = Path(replay or record, hashlib.sha256(repr(question).encode()).hexdigest())
    if not replay:
        write_atomically(path, zlib.compress(answer := ask()))
        return answer
    if not path.exists():
        pytest.fail(f"no answer of {question[0]} was recorded for this input; build the kit again")
    return zlib.decompress(path.read_bytes())

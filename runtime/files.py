"""Writing a file so that a failure leaves what was there."""

import os
import re
import shutil
from pathlib import Path

DRAFT_NAME = re.compile(r"\.[0-9a-f]{16}\.tmp")


def write_atomically(path: Path, data: bytes) -> None:
    if path.exists() and not path.is_file():
        # A pipe or a device cannot be replaced, and has nothing to lose.
        path.write_bytes(data)
        return
    target = path.resolve()
    draft = target.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        draft.write_bytes(data)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        if draft.exists():
            draft.unlink()

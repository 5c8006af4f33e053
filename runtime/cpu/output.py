"""Takes what a kernel prints to `sys.stdout`, which need not be a file."""

import codecs
import os
import sys
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any

_POLL_SECONDS = 0.02


class Output:
    """A pipe. The simulator's thread writes to it and closes its end; the caller's thread reads."""

    def __init__(self) -> None:
        self._reader, self.writer = os.pipe()
        os.set_blocking(self._reader, False)
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode

    def forward(self, run: Future[Any]) -> None:
        """Until the run has ended."""
        self._drain(run, lambda data: _write(self._decode(data)))
        _write(self._decode(b"", True))

    def close(self, run: Future[Any]) -> None:
        """Drops the rest, which a run that is being stopped may still have to write."""
        try:
            self._drain(run, lambda _: None)
        finally:
            os.close(self._reader)

    def _drain(self, run: Future[Any], take: Callable[[bytes], None]) -> None:
        # The end of the file is no signal: a process that was forked meanwhile holds the pipe open.
        is_done = False
        while not is_done:
            is_done = bool(wait([run], _POLL_SECONDS).done)
            with suppress(BlockingIOError):
                while data := os.read(self._reader, 1 << 16):
                    take(data)


def _write(text: str) -> None:
    if text and sys.stdout:
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        sys.stdout.write(text.encode(encoding, "replace").decode(encoding))
        sys.stdout.flush()

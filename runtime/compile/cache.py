"""Compiled code on disk, which any number of processes can share."""

import os
import re
import time
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from ..files import DRAFT_NAME, write_atomically

_DEFAULT_MEGABYTES = 512
_ENTRY_NAME = re.compile(r"[0-9a-f]{64}\.bin")
_SECONDS_UNTIL_ABANDONED = 3600


def _seal(path: Path, data: bytes) -> bytes:
    return sha256(path.stem.encode() + data).digest()


@dataclass(frozen=True)
class Cache:
    folder: Path
    limit: int
    """In bytes. At 0, nothing is read or written."""

    @staticmethod
    def from_environment(is_on: bool = True) -> "Cache":
        home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
        megabytes = os.environ.get("XDSL_NV_CACHE_MB") or str(_DEFAULT_MEGABYTES)
        if not megabytes.isdecimal():
            raise ValueError(f"XDSL_NV_CACHE_MB must be a whole number, not '{megabytes}'")
        folder = Path(os.environ.get("XDSL_NV_CACHE_DIR") or home / "xdsl-nv")
        return Cache(folder, int(megabytes) << 20 if is_on else 0)

    def get(self, key: Iterable[str], build: Callable[[], bytes]) -> bytes:
        """What `build` gives, which must depend on nothing but the key."""
        if not self.limit:
            return build()
        key = list(key)
        if (data := self.read(key)) is None:
            self.write(key, data := build())
        return data

    def read(self, key: Iterable[str]) -> bytes | None:
        path = self._path(key)
        with suppress(OSError):
            entry = path.read_bytes()
            if entry[:32] == _seal(path, data := entry[32:]):
                with suppress(OSError):
                    os.utime(path)
                return data
        return None

    def write(self, key: Iterable[str], data: bytes) -> None:
        if len(data) > self.limit:
            return
        path = self._path(key)
        try:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            write_atomically(path, _seal(path, data) + data)
            self._trim()
        except OSError as error:
            reason = f"{error.strerror}; set XDSL_NV_CACHE_DIR to another folder"
            warnings.warn(f"xdsl-nv cannot cache in {self.folder}: {reason}", stacklevel=1)

    def _path(self, key: Iterable[str]) -> Path:
        name = sha256(b"".join(sha256(part.encode()).digest() for part in key)).hexdigest()
        return self.folder / f"{name}.bin"

    def _trim(self) -> None:
        """Removes the least recently used entries, and what killed processes left half written."""
        entries: list[tuple[float, int, str]] = []
        with os.scandir(self.folder) as files:
            for file in files:
                # Another process may be trimming too.
                with suppress(FileNotFoundError):
                    status = file.stat()
                    if _ENTRY_NAME.fullmatch(file.name):
                        entries.append((status.st_mtime, status.st_size, file.path))
                    elif DRAFT_NAME.fullmatch(file.name) and _is_abandoned(status):
                        os.unlink(file)
        total = 0
        for _, size, path in sorted(entries, reverse=True):
            if size > self.limit or (total := total + size) > self.limit:
                Path(path).unlink(missing_ok=True)


def _is_abandoned(draft: os.stat_result) -> bool:
    return time.time() - draft.st_mtime > _SECONDS_UNTIL_ABANDONED

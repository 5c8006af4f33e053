"""Loads the programs of a graph."""

import warnings
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from threading import Lock
from typing import Any
from weakref import WeakValueDictionary
from zlib import crc32

import torch

from ... import runtime
from ...runtime.compile.inputs import NamedText
from ...runtime.compile.variants import on_every_core
from .conversion import ENTRY
from .options import Options

# A model's layers mostly give the same text.
_loaded = WeakValueDictionary[Hashable, Any]()
_lock = Lock()


class Program:
    """A function of linalg on tensors."""

    def __init__(self, text: str, device: torch.device, options: Options) -> None:
        self.name = f"program_{crc32(text.encode()):08x}"
        self.source = NamedText(text, f"{self.name}.mlir")
        self.device, self.settings = device, options.for_load(device)
        self.key = (text, *self.settings.values())
        self.function: Any = None
        """Once it is loaded."""

    def load(self) -> None:
        with _lock:
            self.function = _loaded.get(self.key)
        if self.function is None:
            function = runtime.load(self.source, **self.settings)[ENTRY]
            with _lock:
                self.function = _loaded.setdefault(self.key, function)

    def caller(self) -> Callable[..., Any]:
        """A plain function, for a node of a graph."""

        def call(*arguments: Any) -> Any:
            try:
                return self.function(*arguments)
            except runtime.KernelFault as fault:
                fault.add_note(f'The option "debug" writes out {self.source.name}.')
                raise

        call.__name__ = call.__qualname__ = self.name
        return call


def load_all(programs: Sequence[Program]) -> None:
    if any(program.device.type == "cpu" for program in programs):
        _warn_of_simulator()
    on_every_core([each.load for each in {each.key: each for each in programs}.values()], None)
    for program in programs:
        program.load()


@cache
def _warn_of_simulator() -> None:
    warnings.warn(
        "xdsl_nv runs CPU tensors on its GPU simulator, which is for checking results and is slow",
        stacklevel=1,
    )

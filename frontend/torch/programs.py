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

    def __init__(
        self, text: str, positions: Sequence[str], device: torch.device, options: Options
    ) -> None:
        self._text, self._positions = text, positions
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
                self._explain(fault)
                raise

        call.__name__ = call.__qualname__ = self.name
        return call

    def _explain(self, fault: runtime.KernelFault) -> None:
        """Each op's lines follow a comment that names it."""
        position = fault.parties[0].position if fault.parties else None
        before = self._text.splitlines()[: position.line] if position else []
        if ops := [line.strip("/ ") for line in before if line.lstrip().startswith("// ")]:
            own = self._positions[len(ops) - 1]
            fault.add_note(f"The op is {ops[-1]}" + f" ({own})" * bool(own) + ".")
        fault.add_note(f'The option "debug" writes out {self.source.name}.')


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

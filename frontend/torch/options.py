"""What `torch.compile` takes as `options`."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from types import NoneType
from typing import Any

import torch

from ...dialect.errors import either
from ...runtime.tuning.winners import budget_of

_FOR_LOAD = ("arch", "index_bits", "fast_math", "fmad", "checks", "cache", "lineinfo", "variants")
_MODES: dict[str, Mapping[str, Any]] = {
    "default": {},
    # A repeated call is replayed as a CUDA graph anyway.
    "reduce-overhead": {},
    "max-autotune": {"autotune": True},
    "max-autotune-no-cudagraphs": {"autotune": True},
}
_SIMULATORS = ("cpu", "ptx")
_KINDS: dict[str, tuple[Any, str]] = {
    "autotune": (bool | int | float, "True, False or a number of seconds"),
    "debug": ((bool, str, PathLike, NoneType), "True, False or a folder's path"),
    "device": (str, "a string"),
    "arch": (str | None, 'a name such as "sm_90a"'),
    "index_bits": (int | None, "32 or 64"),
    **dict.fromkeys(("tf32", "variants"), (bool | None, "True, False or None")),
}
"""Of the options that are not plain flags."""


@dataclass(frozen=True)
class Options:
    device: str = "auto"
    """For CPU tensors "cpu" or "ptx", and for CUDA tensors "cuda"."""
    fallback: bool = True
    """Whether an op that we lack runs in PyTorch. If not, it is an error."""
    libraries: bool = True
    """Whether large matmuls, convolutions and attention run in PyTorch, given `fallback`."""
    autotune: bool | float = False
    debug: bool | str | PathLike[str] = False
    """A folder for each graph's IR, CUDA and list of fallbacks; with True, `xdsl_nv_debug`."""
    tf32: bool | None = None
    """By default, as PyTorch's own matmuls on a GPU."""

    arch: str | None = None
    index_bits: int | None = None
    fast_math: bool = False
    fmad: bool = True
    checks: bool = True
    cache: bool = True
    lineinfo: bool = False
    variants: bool | None = None

    @classmethod
    def given(cls, mode: str | None, options: Mapping[str, Any] | None) -> "Options":
        if (mode := mode or "default") not in _MODES:
            raise ValueError(f"xdsl_nv: the mode must be {either(_MODES)}, not {mode!r}")
        known = {field.name: field.default for field in fields(cls)}
        for name, value in (options or {}).items():
            if name not in known:
                raise ValueError(f"xdsl_nv has no option {name!r}; it has {either(known)}")
            flag = (bool, "True or False") if isinstance(known[name], bool) else (object, "")
            kinds, wanted = _KINDS.get(name, flag)
            if not isinstance(value, kinds):
                raise ValueError(f"xdsl_nv: {name} must be {wanted}, not {value!r}")
        result = cls(**{**_MODES[mode], **(options or {})})
        if result.device not in (devices := ("auto", *_SIMULATORS, "cuda")):
            raise ValueError(f"xdsl_nv: device must be {either(devices)}, not {result.device!r}")
        budget_of(result.autotune)
        return result

    @property
    def debug_folder(self) -> Path | None:
        if not self.debug:
            return None
        return Path("xdsl_nv_debug" if self.debug is True else self.debug)

    def for_load(self, device: torch.device) -> dict[str, Any]:
        """The keywords of `load`, for tensors on this device."""
        is_cpu = device.type == "cpu"
        if self.device != "auto" and is_cpu != (self.device in _SIMULATORS):
            raise ValueError(
                f"xdsl_nv: the option device is {self.device!r}, but the tensors are on {device}; "
                "move them, or leave the option out"
            )
        matmuls: Any = torch.backends.cuda.matmul
        tf32 = not is_cpu and matmuls.fp32_precision == "tf32" if self.tf32 is None else self.tf32
        name = ("ptx" if self.device == "ptx" else "cpu") if is_cpu else str(device)
        own = {"device": name, "autotune": self.autotune, "tf32": tf32}
        return {name: getattr(self, name) for name in _FOR_LOAD} | own

"""Turning names from the IR into C++ identifiers that mean nothing else."""

import re
from collections.abc import Container
from functools import cache
from pathlib import Path

from ..dialect.types.compound import IDENTIFIER
from .helpers import OWN_NAMESPACE, library

_IMPLEMENTATION_PREFIX = re.compile(r"_[A-Z_]")
DEFAULT_NAMESPACE = "xdsl_nv"
PTX_PARAMETER = re.compile(r"(.+)_param_[0-9]+")
_NOT_ALPHANUMERIC = re.compile(r"[^A-Za-z0-9]+")


@cache
def _reserved(section: str) -> frozenset[str]:
    text = Path(__file__).with_name("reserved_names.txt").read_text()
    return frozenset(text.split(f"[{section}]")[1].split("[")[0].split())


@cache
def _unusable_anywhere() -> frozenset[str]:
    return _reserved("keywords") | _reserved("macros")


def global_name_problem(name: str) -> str | None:
    """Why a kernel, struct or namespace cannot have this name, if it cannot."""
    if not IDENTIFIER.fullmatch(name):
        return "a C++ name has only ASCII letters, digits and _, and no digit first"
    if name in _reserved("keywords"):
        return "it is a reserved word of CUDA C++"
    if name in _reserved("macros") or name in _reserved("globals"):
        return "CUDA or the C library already defines it"
    if _IMPLEMENTATION_PREFIX.match(name):
        return "C++ reserves names that begin with __, or with _ and a capital"
    return None


def is_kernel_name(name: str, namespace: str = DEFAULT_NAMESPACE) -> bool:
    """Whether a kernel can have this name, whatever its arguments and the other kernels are."""
    taken = {*library().top_level_names, *namespace.split("::"), OWN_NAMESPACE}
    return not (global_name_problem(name) or name in taken or PTX_PARAMETER.fullmatch(name))


class Names:
    """Hands out identifiers, each as near to its hint as those already in scope allow."""

    def __init__(self, *reserved: Container[str]) -> None:
        self._reserved = (_unusable_anywhere(), *reserved)
        self._in_scope: dict[str, None] = {}
        self._last_suffix: dict[str, int] = {}
        self.handed_out: set[str] = set()

    def fresh(self, hint: str) -> str:
        stem = _NOT_ALPHANUMERIC.sub("_", hint).strip("_") or "value"
        name = stem = f"v{stem}" if stem[0].isdigit() else stem
        while name in self._in_scope or any(name in names for names in self._reserved):
            suffix = self._last_suffix[stem] = self._last_suffix.get(stem, 0) + 1
            name = f"{stem}_{suffix}"
        self._in_scope[name] = None
        self.handed_out.add(name)
        return name

    def enter_scope(self) -> int:
        return len(self._in_scope)

    def leave_scope(self, mark: int) -> None:
        while len(self._in_scope) > mark:
            self._in_scope.popitem()

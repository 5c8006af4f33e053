"""Which of Python's objects a kernel may use as they are.

Code that the kernel's author wrote is always interpreted, so that all it reads gets a guard.
"""

# It handles any object at all.
# pyright: reportUnknownArgumentType=false, reportUnknownVariableType=false
# pyright: reportUnknownMemberType=false, reportUnknownLambdaType=false

from collections.abc import Iterator, Mapping
from enum import Enum
from functools import partial
from types import BuiltinFunctionType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np
from xdsl.ir import Attribute

from ...dialect.builder import Term
from .arrays import Array
from .ranges import Range
from .text import Text
from .trace import current
from .values import kind_of

_LIBRARIES = (f"{__name__.partition('.')[0]}.dialect.", f"{__package__}.", "xdsl.", "enum.")
VIEWS = (type({}.keys()), type({}.values()), type({}.items()))
CONTAINERS = (tuple, list, dict, set, frozenset, MappingProxyType, *VIEWS)
SCALARS = (
    int,
    float,
    complex,
    str,
    bytes,
    type(None),
    type(...),
    range,
    slice,
    np.generic,
    np.dtype,
)
_PLAIN = (
    *(*SCALARS, *CONTAINERS, np.ndarray, Enum, Attribute, Iterator, type, ModuleType, partial),
    *(FunctionType, BuiltinFunctionType, MethodType, np.ufunc, Term, Array, Range),
)


def is_library(thing: object) -> bool:
    """Whether it is a function, class or module that can run as it is."""
    name = thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", None)
    return f"{name}.".startswith(_LIBRARIES)


def is_numpys(thing: object) -> bool:
    return f"{getattr(thing, '__module__', '')}.".startswith("numpy.")


def is_dtype(value: object) -> bool:
    """Ours, NumPy's or PyTorch's."""
    if isinstance(value, type):
        return issubclass(value, np.generic)
    return isinstance(value, Attribute | np.dtype) or value.__class__.__name__ == "dtype"


def special(value: object, name: str) -> FunctionType | None:
    """The method of that name, if its author wrote one."""
    if isinstance(value, Term | Array | Enum) or value.__class__.__module__ == "builtins":
        return None
    found = current().guards.attribute(value.__class__, name, None)
    is_written = isinstance(found, FunctionType) and found.__code__.co_filename != "<string>"
    return found if is_written and not is_library(found) else None


def plain(value: Any) -> Any:
    """For an operation that Python itself carries out. Going through an iterator changes it."""
    if isinstance(value, Text):
        raise TypeError("only print takes an f-string with a run-time value")
    cls: type = value.__class__
    if not (isinstance(value, _PLAIN) or is_library(cls) or is_dtype(value)):
        raise TypeError(f"a kernel cannot do this with {kind_of(value)}; read its attributes")
    if isinstance(value, Iterator):
        current().mutate(value)
    return value


def holds_run_time(value: Any) -> bool:
    if isinstance(value, Mapping):
        return any(map(holds_run_time, value.values()))
    if isinstance(value, slice):
        return holds_run_time((value.start, value.stop, value.step))
    if isinstance(value, CONTAINERS):
        return any(map(holds_run_time, value))
    return isinstance(value, Term | Array | Range | Text)


def constant_key(key: Any, container: object) -> Any:
    if holds_run_time(key):
        raise TypeError(
            f"{kind_of(container)} exists only while the kernel is compiled, so it takes only "
            "constants here; pass an array, use nv.registers, or unroll with nv.static_range"
        )
    return key

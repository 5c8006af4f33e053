"""What a kernel has read from outside its arguments, and whether that is still the same."""

from collections.abc import Callable, Hashable, Mapping, MappingView
from dataclasses import fields
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any, cast

import numpy as np
from xdsl.ir import Attribute

_VALUES = frozenset({bool, int, str, bytes, range, type(None)})
_CHANGEABLE = (list, Mapping, MappingView, set, bytearray, np.ndarray)


class _Identity:
    """Keeps the object alive, so that no other gets its address."""

    def __init__(self, held: object) -> None:
        self._held = held

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and self._held is other._held

    def __hash__(self) -> int:
        return id(self._held)


def fingerprint(value: Any) -> Hashable:
    """Equal only for values that build the same kernel: not for 1 and 1.0, nor 0.0 and -0.0.

    Most objects count by their identity, since each attribute that is read has a guard of its own.
    """
    cls: type = value.__class__
    if cls in _VALUES:
        return cls, value
    if isinstance(value, float | complex | slice | bytearray | np.dtype):
        return cls, repr(cast(object, value))
    if isinstance(value, np.ndarray | np.generic):
        array = cast(Any, value)
        return cls, array.dtype, array.shape, array.tobytes()
    if isinstance(value, tuple | list | set | frozenset | MappingView):
        return cls, *map(fingerprint, cast(Any, value))
    if isinstance(value, Mapping):
        return cls, *map(fingerprint, cast(Any, value).items())
    if isinstance(value, MethodType | BuiltinMethodType):
        function = getattr(value, "__func__", value.__name__)
        return cls, fingerprint(function), fingerprint(value.__self__)
    if isinstance(value, Attribute):
        return value
    # These two are often made anew for each call.
    if getattr(getattr(cls, "__dataclass_params__", None), "frozen", False):
        # A subclass or __post_init__ may add attributes that are no fields.
        names = dict.fromkeys([*(f.name for f in fields(value)), *getattr(value, "__dict__", ())])
        return cls, *((name, fingerprint(getattr(value, name))) for name in names)
    if isinstance(value, FunctionType) and not (
        value.__closure__ or value.__defaults__ or value.__kwdefaults__ or value.__dict__
    ):
        return _Identity(value.__code__), _Identity(value.__globals__)
    return _Identity(value)


def _can_change(value: Any) -> bool:
    if isinstance(value, tuple):
        return any(map(_can_change, cast(Any, value)))
    if isinstance(value, BuiltinMethodType):
        return _can_change(value.__self__)
    return isinstance(value, _CHANGEABLE)


class Guards:
    def __init__(self) -> None:
        self._tests: dict[tuple[int, str], str] = {}
        self._held: dict[str, object] = {"fingerprint": fingerprint}

    def _name(self, value: object) -> str:
        self._held[name := f"_{len(self._held)}"] = value
        return name

    def _watch(self, holder: object, access: str, value: object) -> None:
        if (id(holder), access) not in self._tests:
            read = self._name(holder) + access
            test = f"fingerprint({read}) == {self._name(fingerprint(value))}"
            if not _can_change(value):
                test = f"({read} is {self._name(value)} or {test})"
            self._tests[id(holder), access] = test

    def item(self, names: Mapping[str, Any], name: str) -> Any:
        self._watch(names, f"[{name!r}]", value := names[name])
        return value

    def absence(self, names: Mapping[str, Any], name: str) -> None:
        self._tests[id(names), name] = f"{name!r} not in {self._name(names)}"

    def attribute(self, holder: object, name: str, *default: object) -> Any:
        value = getattr(holder, name, *default)
        if default or not name.isidentifier():
            absent = default[0] if default else None
            self._watch(lambda: getattr(holder, name, absent), "()", value)
        else:
            self._watch(holder, f".{name}", value)
        return value

    def compiled(self) -> Callable[[], bool]:
        """One expression, since every call of the kernel evaluates it."""
        tests = " and ".join(self._tests.values()) or "True"
        lines = ["def hold():", f" try: return {tests}", " except Exception: return False"]
        exec("\n".join(lines), self._held)
        return cast(Callable[[], bool], self._held["hold"])

"""Calling a specialised kernel: the arguments pick a variant, which is compiled on first use."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from threading import Lock
from typing import TYPE_CHECKING, Any

from ..dialect.abi.specialization import Family, Key
from ..dialect.errors import counted
from .compile.variants import key_by_name
from .errors import ArgumentError
from .kernel import Kernel
from .launch.array_dtypes import ir_type
from .launch.views import Refusal, view_of
from .tracing import Interface, Traceable, has_fakes, is_traced

if TYPE_CHECKING:
    from .profile.report import Profile
    from .tuning.schedules import Schedules


class SpecializedKernel(Traceable):
    """It is called as a `Kernel` is."""

    def __init__(
        self, family: Family, build: Callable[[Key], Kernel], interface: Callable[[], Interface]
    ) -> None:
        self.family = family
        self.compiled: dict[Key, Kernel] = {}
        self._build, self._make_interface = build, interface
        self._buffers = [choice.position for choice in family.types]
        self._numbers = [choice.position for choice in family.values]
        self._by_arguments: dict[tuple[object, ...], Kernel] = {}
        self._locks: dict[Key, Lock] = {}

    def __call__(self, *arguments: Any, **options: Any) -> None:
        if is_traced():
            return self._call_operator(arguments, options)
        try:
            seen = (
                *[arguments[n].dtype for n in self._buffers],
                *[arguments[n] for n in self._numbers],
            )
            kernel = self._by_arguments[seen]
        except (LookupError, AttributeError, TypeError):
            if has_fakes(arguments):
                return self._call_operator(arguments, options)
            kernel = self.chosen_by(arguments)
        kernel(*arguments, **options)

    def _interface(self, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Interface:
        """One serves all its variants, so that a graph need not know which a call takes."""
        return self._make_interface()

    def profile(self, *arguments: Any, **options: Any) -> "Profile":
        return self.chosen_by(arguments).profile(*arguments, **options)

    def variant_for(self, *arguments: Any, **options: Any) -> str:
        return self.chosen_by(arguments).variant_for(*arguments, **options)

    def schedules_for(self, *arguments: Any, **options: Any) -> "Schedules":
        return self.chosen_by(arguments).schedules_for(*arguments, **options)

    def chosen_by(self, arguments: Sequence[Any]) -> Kernel:
        family = self.family
        if len(arguments) != len(family.arguments):
            names = ", ".join(f"%{name}" for name in family.arguments)
            count = counted(len(family.arguments), "argument")
            raise ArgumentError(f"@{family.name} takes {count} ({names}), not {len(arguments)}")
        wanted = [_dtype_in(arguments[n]) for n in self._buffers]
        wanted += [arguments[n] for n in self._numbers]
        try:
            key = family.key_for(wanted)
        except ValueError as error:
            raise ArgumentError(error) from None
        kernel = self.for_key(key)
        # There is no end to the values that the fallback may see.
        if None not in key:
            with suppress(AttributeError, TypeError):
                dtypes = [arguments[n].dtype for n in self._buffers]
                self._by_arguments[*dtypes, *key[len(dtypes) :]] = kernel
        return kernel

    def for_key(self, key: Key) -> Kernel:
        with self._locks.setdefault(key, Lock()):
            if key not in self.compiled:
                self.compiled[key] = self._build(key)
        return self.compiled[key]

    def variant(self, /, **options: object) -> Kernel:
        """The one for these values and dtypes, by name."""
        try:
            key = key_by_name(self.family, options)
        except ValueError as error:
            raise ArgumentError(error) from None
        return self.for_key(key)

    def __repr__(self) -> str:
        choices = "; ".join(f"{choice.name} {choice.legal}" for choice in self.family.choices)
        counts = f"{len(self.compiled)} of {self.family.size} compiled"
        return f"<SpecializedKernel @{self.family.name}: {choices}; {counts}>"


def _dtype_in(array: object) -> object:
    try:
        dtype = view_of(array, None).form.dtype
    except Refusal:
        return array.__class__.__name__
    try:
        return ir_type(str(dtype).removesuffix("_x2"))
    except (ValueError, TypeError):
        return dtype

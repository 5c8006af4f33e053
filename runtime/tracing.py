"""How a kernel notices that PyTorch is recording a graph. This file never imports PyTorch."""

import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from xdsl.ir import Attribute

from ..dialect import KernelAbi
from .launch.steps import HostCode
from .launch.views import library_of

_F = TypeVar("_F", bound=Callable[..., Any])
_modules = sys.modules


class HostFunction(NamedTuple):
    code: HostCode
    index_bits: int
    kernels: Mapping[str, KernelAbi]
    others: Sequence[HostCode]
    """All those of its program, with which it shares globals."""


class Interface(NamedTuple):
    """What a graph must know of a call."""

    name: str
    parameters: Sequence[str]
    written: frozenset[str]
    identity: str
    """A digest of the code and its options, which is the same in every process."""
    types: Sequence[Attribute] | None = None
    """Of the parameters, unless each call decides them, and so what is written too."""
    host: HostFunction | None = None


class _Thread(threading.local):
    is_in_operator = False


_thread = _Thread()


def runs_while_tracing(function: _F) -> _F:
    """Dynamo calls it, guards on its arguments and keeps its result, and does not look inside.

    This is the mark of `torch.compiler.assume_constant_result`.
    """
    vars(function)["_dynamo_marked_constant"] = True
    return function


def is_traced() -> bool:
    """Whether an operator called here would be recorded or faked. Every call of a kernel asks."""
    try:
        state = _modules["torch"]._C
        if state._len_torch_dispatch_stack():
            # A mode that only watches, as a flop counter does, leaves the call as it is.
            keys = state._TorchDispatchModeKey
            modes = map(state._get_dispatch_mode, (keys.PROXY, keys.FAKE, keys.FUNCTIONAL))
            if any(mode is not None for mode in modes):
                return not _thread.is_in_operator
        elif not state._len_torch_function_stack():
            return False
    except (KeyError, AttributeError):
        return False
    # Modes that trace before the dispatcher have a stack of their own.
    is_early = state._dispatch_tls_is_dispatch_key_included(state.DispatchKey.PreDispatch)
    return is_early and not _thread.is_in_operator


def _always() -> bool:
    return True


# Dynamo reads this in its place.
vars(is_traced)["_torchdynamo_inline"] = _always


def has_fakes(values: Sequence[object]) -> bool:
    """A fake tensor stays one outside its mode."""
    for value in values:
        if library_of(value.__class__) == "torch" and hasattr(value, "fake_mode"):
            return True
    return False


class Traceable(ABC):
    """A kernel of any kind, as `torch_ops` sees it."""

    @abstractmethod
    def __call__(self, *arguments: Any, **keywords: Any) -> Any: ...

    @abstractmethod
    def _interface(self, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Interface:
        """Nothing is launched, nor compiled for a device."""

    def _is_compiled_in(self, argument: int | str) -> bool:
        """Whether the value at this position, or of this keyword, must be known when tracing."""
        return False

    def _call_operator(self, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        from .torch_ops.calls import call

        return call(self, arguments, keywords)

    def _is_recorded(self, arguments: Sequence[Any]) -> bool:
        return is_traced() or has_fakes(arguments)

    def _run_untraced(self, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        """A fake mode runs an operator on small constants without leaving the stack of modes."""
        earlier, _thread.is_in_operator = _thread.is_in_operator, True
        try:
            return self(*arguments, **keywords)
        finally:
            _thread.is_in_operator = earlier

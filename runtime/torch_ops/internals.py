"""The functions of PyTorch that we need, and that are private or have no annotations."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from importlib import import_module
from typing import Any, Protocol, TypeVar

_F = TypeVar("_F", bound=Callable[..., Any])
_torch: Any = import_module("torch")


class _Decorator(Protocol):
    def __call__(self, function: _F, /) -> _F: ...


assume_constant_result: _Decorator = _torch.compiler.assume_constant_result
without_dynamo: _Decorator = _torch.compiler.disable
graph_break: Callable[[str], None] = import_module("torch._dynamo").graph_break

without_dispatch_modes: Callable[[], AbstractContextManager[None]]
without_dispatch_modes = _torch.utils._python_dispatch._disable_current_modes
without_function_modes: Callable[[], AbstractContextManager[None]] = _torch._C.DisableTorchFunction
share_storage: Callable[[Any, Any], bool] = _torch._C._is_alias_of

fake_context: Callable[[], Any] = _torch.library.get_ctx
sym_min: Callable[[Any, Any], Any] = _torch.sym_min
sym_max: Callable[[Any, Any], Any] = _torch.sym_max

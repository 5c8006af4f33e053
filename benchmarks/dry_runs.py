"""Runs a model as far as its launches, without a GPU and without computing anything."""

from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from xdsl_nv.dialect import Arch
from xdsl_nv.runtime.compile.cache import Cache
from xdsl_nv.runtime.compile.inputs import NamedText
from xdsl_nv.runtime.cpu.module import CpuModule, SimulatedCall
from xdsl_nv.runtime.gpu.module import GpuBackend, GpuCode
from xdsl_nv.runtime.launch.arguments import Arguments
from xdsl_nv.runtime.launch.devices import Copy, Work
from xdsl_nv.runtime.loader import Loader, Settings
from xdsl_nv.runtime.profile.occupancy import GPUS
from xdsl_nv.runtime.program import Program

ARCH = Arch.named("sm_90a")


class Launched(NamedTuple):
    work: Work
    code: GpuCode | None
    """The unit that has the kernel. A copy has none."""

    @property
    def spill_bytes(self) -> int:
        return self.code.spills[self.work.kernel] if self.code else 0


class DryGpu(GpuBackend):
    """Compiles and caches just as for an H100, but only lists the launches, on CPU tensors."""

    def __init__(self) -> None:
        self.launched: list[Launched] = []
        gpu = SimpleNamespace(arch=ARCH, target=ARCH.name, number=0)
        super().__init__(True, gpu, Cache.from_environment())

    def program(self, source: NamedText, **_: object) -> Program:
        """In place of `load`, with its defaults."""
        settings = Settings(ARCH.name, None, False, True, False, variants=False, scheduled=True)
        return Program(Loader(source, settings, self, self._cache), "cuda", None)

    def load(self, code: GpuCode, lowered: object) -> Any:
        return SimpleNamespace(code=code)

    def module(self, units: Sequence[Any], arch: str, index_bits: int) -> Any:
        return _Module(units, index_bits, self.launched)


class _Module(CpuModule):
    def __init__(self, units: Sequence[Any], index_bits: int, launched: list[Launched]) -> None:
        super().__init__(units, ARCH.name, index_bits, checks=False)
        self._launched = launched

    def begin(self, name: str, arguments: Arguments) -> SimulatedCall:
        return _Call(self)

    def note(self, work: Work) -> None:
        code = None if isinstance(work, Copy) else self._units[work.kernel].code
        self._launched.append(Launched(work, code))


class _Call(SimulatedCall):
    multiprocessors = GPUS[ARCH.number].sms

    def submit(self, work: Sequence[Work]) -> None:
        for each in work:
            self._module.note(each)

    def read(self, view: object, size: int) -> bytes:
        raise NotImplementedError("the host waits for a result, which a dry run does not have")


class DryAten(TorchDispatchMode):
    """Lists the ATen ops that launch a kernel, and leaves their results unset."""

    def __init__(self, computes_integers: bool = True) -> None:
        """In eager mode, a model's Python looks at its masks and positions."""
        super().__init__()
        self._computes_integers = computes_integers
        self.launched: list[Any] = []
        self._fake = FakeTensorMode(allow_non_fake_inputs=True)

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    def __torch_dispatch__(
        self, op: Callable[..., Any], types: Any, arguments: Any = (), keywords: Any = None
    ) -> Any:
        keywords = keywords or {}
        operands = _tensors((arguments, keywords))
        if types or _is_free(op) or any(each.is_meta for each in operands):
            return op(*arguments, **keywords)
        self.launched.append(op)
        if op._schema.is_mutable:
            results = arguments[0]
        else:
            with self._fake:
                fakes = op(*arguments, **keywords)
            results = tree_map_only(torch.Tensor, _unset, fakes)
        if not self._computes_integers or _has_floats(results):
            return results
        if _has_floats(operands):
            # No test of an unset float holds, or redrawing a truncated normal would never end.
            return tree_map_only(torch.Tensor, torch.zeros_like, results)
        return op(*arguments, **keywords)


def _tensors(tree: Any) -> list[torch.Tensor]:
    return [each for each in tree_leaves(tree) if isinstance(each, torch.Tensor)]


def _has_floats(tree: Any) -> bool:
    return any(each.is_floating_point() for each in _tensors(tree))


def _is_free(op: Any) -> bool:
    """A view, an allocation, or a question."""
    name, gives_tensors = op.__name__, any("Tensor" in str(r.type) for r in op._schema.returns)
    is_view = op.is_view or torch.Tag.inplace_view in op.tags or name.startswith("_unsafe_view")
    return is_view or "empty" in name or not gives_tensors


def _unset(like: torch.Tensor) -> torch.Tensor:
    return torch.empty_strided(like.shape, like.stride(), dtype=like.dtype)

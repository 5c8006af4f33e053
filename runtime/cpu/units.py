"""Some of a program's kernels, as one library for the simulator."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...dialect import KernelAbi
from ..compile.cache import Cache
from ..errors import CompileError, Position
from ..launch.buffers import Buffer
from ..launch.shape import LaunchShape
from .build import BuildError
from .faults import Explainer, Label
from .simulation import Simulation


class SimulatedCode(NamedTuple):
    source: str
    abi: Mapping[str, KernelAbi]
    file: str
    text: str
    """What the C++ compiler gets: the source, or the translation of its PTX."""
    frame_bytes: Sequence[int]
    site_count: int
    registers: Mapping[str, int] = {}


@dataclass(frozen=True)
class Traced:
    """The code, with the op that each of its probes stands for."""

    code: SimulatedCode
    explainer: Explainer


class SimulatedUnit:
    def __init__(
        self,
        code: SimulatedCode,
        lowered: Callable[[], Traced],
        header: str,
        flags: Sequence[str],
        cache: Cache,
        refusal: str,
    ) -> None:
        """`lowered` is called only for a fault or a profile."""
        self.code, explainer = code, _LateExplainer(code, lowered)
        self.traced = explainer.traced
        try:
            self.simulation = Simulation(
                header, code.text, code.frame_bytes, explainer, cache, flags
            )
        except BuildError as error:
            raise CompileError(f"{refusal}:\n{error}", Position(code.file)) from None


class _LateExplainer(Explainer):
    def __init__(self, code: SimulatedCode, lowered: Callable[[], Traced]) -> None:
        unknown = Label(Position(code.file), "a buffer")
        super().__init__(lambda op: unknown.position, [unknown] * code.site_count, 64)
        self._code, self._lowered = code, lowered

    def traced(self) -> Traced:
        """A helper that was registered since may change the code, and then no op is blamed."""
        traced = self._lowered()
        return traced if traced.code.text == self._code.text else Traced(self._code, self)

    def explain(
        self, report: bytes, kernel: str, buffers: Sequence[Buffer], shape: LaunchShape
    ) -> Exception:
        return Explainer.explain(self.traced().explainer, report, kernel, buffers, shape)

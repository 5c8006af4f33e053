"""Chooses the fastest of several kernels that compute the same, each compiled on its own."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import closing
from typing import Any, NamedTuple, cast

from .gpu.module import GpuModule
from .kernel import Kernel
from .launch.executor import host_values
from .launch.shape import Request
from .launch.views import Stream
from .tuning.trials import ONE_AT_A_TIME, Candidate, Trials
from .tuning.winners import Record, SizeClass


class PendingCall:
    """Its arguments are checked and its variant is compiled, but nothing has run."""

    def __init__(self, kernel: Kernel, values: Sequence[Any], launch: Mapping[str, Any]) -> None:
        library, code = kernel._library, kernel._code  # pyright: ignore[reportPrivateUsage]
        module, given = library.module, dict(launch)
        self.name, self.variant = kernel.name, kernel.variant_for(*values, **launch)
        stream = module.stream_for(values, given.pop("stream", None))
        self.bound = kernel._signature.bind(values, module.device, stream)  # pyright: ignore[reportPrivateUsage]
        self.options = Request(**given).options(kernel.name)
        operands = host_values(code, values, self.bound, module.index_bits)
        self.candidate = Candidate(library, code, operands)
        self.sizes = SizeClass.of(library.compile(self.variant).abi, operands, self.options)

    @property
    def kind(self) -> Hashable:
        """Calls of one kind share a winner."""
        return self.variant, self.sizes

    @property
    def can_be_timed(self) -> bool:
        return isinstance(self.candidate.library.module, GpuModule) and not self.sizes.is_empty

    @property
    def stream(self) -> Stream:
        return cast(Stream, self.bound.stream)


class Alternative(NamedTuple):
    label: str
    prepare: Callable[[], PendingCall]


class Contest:
    def __init__(self, first: PendingCall, code: str, budget: float) -> None:
        """`code` stands for all the alternatives, in the disk cache."""
        library = first.candidate.library
        self._first, self._budget, self._module = first, budget, cast(GpuModule, library.module)
        code += self._module.code_of[first.variant].source
        self._record = Record(library.cache, self._module.gpu, first.variant, code, first.sizes)

    def earlier_winner(self) -> int | None:
        return self._record.read(self._budget)

    def winner(self, alternatives: Sequence[Alternative]) -> int:
        """Its position. The first alternative is the call that the contest was made with."""
        first, best = self._first, 0
        with ONE_AT_A_TIME, closing(self._module.begin(first.name, first.bound)) as call:
            trials = Trials(first.name, first.sizes, call, first.options, self._budget)
            with trials:
                trials.attempt(alternatives[0].label, first.candidate)
                for number, (label, prepare) in enumerate(alternatives[1:], 1):
                    if not trials.has_time():
                        break
                    pending = trials.compiled(label, prepare)
                    if pending and trials.attempt(label, pending.candidate):
                        best = number
        if trials.has_failed:
            return 0
        self._record.write(best, trials.cut_short_by)
        return best

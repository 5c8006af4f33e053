"""PTX, built for the simulator."""

from collections.abc import Mapping, Sequence
from math import prod

from ...compile.cache import Cache
from ...errors import CompileError
from ...launch.buffers import Buffer
from ...launch.shape import LaunchShape
from ...profile.counts import LaunchCounts
from ..build import BuildError
from ..faults import Explainer, Site
from ..simulation import Simulation
from .counting import Counts
from .dataflow import addresses_depend_on_data
from .source_map import SourceMap
from .syntax import Unsupported
from .translation import translate

# NVVM has optimised the code already, and a kernel can have tens of thousands of instructions.
_FLAGS = ("-O1",)


class Executable:
    def __init__(
        self,
        ptx: str,
        source: SourceMap,
        cache: Cache,
        is_foreign: bool = False,
        registers: Mapping[str, int] | None = None,
    ) -> None:
        """`is_foreign` tolerates what other compilers do against the PTX manual, to no harm.

        `registers` has what setmaxnreg starts from, by kernel; by default it is `.maxnreg`.
        """
        self._source = source
        try:
            translation = translate(ptx, source, registers or {})
        except Unsupported as error:
            site: Site = error.site or source.unknown
            raise CompileError(
                f'device="ptx" does not support {error}; a GPU can run it', source.position_of(site)
            ) from None
        self.parameters = translation.parameters
        """For each kernel, the bytes of each of its parameters."""
        self._steps, self._bodies = translation.steps, translation.bodies
        self._explainer = Explainer(source.position_of, translation.sites, source.index_bits)
        try:
            self._simulation = Simulation(
                "ptx/prelude.cuh",
                translation.text,
                translation.frame_bytes,
                self._explainer,
                cache,
                _FLAGS,
                is_foreign,
            )
        except BuildError as error:
            raise CompileError(
                f"the C++ compiler refused the translated PTX. This is a bug in xdsl-nv:\n{error}",
                source.unknown.position,
            ) from None

    def run(
        self,
        kernel: str,
        parameters: Sequence[bytes],
        buffers: Sequence[Buffer],
        shape: LaunchShape,
        checks: bool,
    ) -> None:
        """`parameters` has those of each stream."""
        self._simulation.run(kernel, parameters, buffers, shape, checks)

    def addresses_depend_on_data(self, kernel: str) -> bool:
        return addresses_depend_on_data(self._bodies[kernel])

    def count(
        self,
        kernel: str,
        parameters: bytes,
        buffers: Sequence[Buffer],
        shape: LaunchShape,
        may_sample: bool = True,
    ) -> LaunchCounts:
        """Runs the kernel, or a sample of its blocks."""
        counts = Counts.for_steps(self._steps, may_sample)
        self._simulation.run(kernel, [parameters], buffers, shape, False, counts)
        return counts.by_line(
            self._steps,
            prod(shape.grid),
            self._source.position_of,
            lambda number: self._explainer.name_of(number, buffers),
        )

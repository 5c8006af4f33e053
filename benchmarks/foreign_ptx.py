"""Another compiler's PTX, built for the simulator."""

from collections.abc import Sequence

from xdsl_nv.runtime.compile.cache import Cache
from xdsl_nv.runtime.cpu.faults import Explainer
from xdsl_nv.runtime.cpu.ptx.module import FLAGS, HEADER
from xdsl_nv.runtime.cpu.ptx.source_map import SourceMap
from xdsl_nv.runtime.cpu.ptx.translated import count_launch, located_translation
from xdsl_nv.runtime.cpu.simulation import Simulation
from xdsl_nv.runtime.launch.buffers import Buffer
from xdsl_nv.runtime.launch.shape import LaunchShape
from xdsl_nv.runtime.profile.counts import LaunchCounts


class Executable:
    def __init__(self, ptx: str, source: SourceMap, cache: Cache, is_foreign: bool) -> None:
        """`is_foreign` tolerates what other compilers do against the PTX manual, to no harm."""
        self._source, self._translation = source, (made := located_translation(ptx, source, {}))
        self.parameters = made.parameters
        """For each kernel, the bytes of each of its parameters."""
        self._explainer = Explainer(source.position_of, made.sites, source.index_bits)
        self._simulation = Simulation(
            HEADER, made.text, made.frame_bytes, self._explainer, cache, FLAGS, is_foreign
        )
        self.run = self._simulation.run

    def count(
        self, kernel: str, parameters: bytes, buffers: Sequence[Buffer], shape: LaunchShape
    ) -> LaunchCounts:
        code = self._simulation, self._translation, self._source, self._explainer
        return count_launch(*code, kernel, parameters, buffers, shape, may_sample=True)

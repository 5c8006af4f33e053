"""A module's source for a GPU, with what the simulator needs to explain the PTX made from it."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.ir import Operation

from ..dialect import KernelAbi
from .function import EmittedFunction
from .module import Unit
from .options import CudaOptions
from .probes import SiteLines


@dataclass(frozen=True)
class TracedSource:
    text: str
    """Line n + 1 of the file `SiteLines.FILE` stands for `sites[n]`."""
    abi: dict[str, KernelAbi]
    sites: list[Operation]
    functions: dict[str, EmittedFunction]


def emit_traced(functions: Sequence[Operation], options: CudaOptions) -> TracedSource:
    probes = SiteLines()
    unit = Unit(functions, options, probes)
    abi = {kernel.name: kernel for kernel in unit.abi()}
    return TracedSource(unit.text(options.arch), abi, list(probes.sites), unit.functions)

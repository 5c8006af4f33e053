"""A run of launches as a CUDA graph.

It is built node by node. Capturing a stream would make other threads' waits fail meanwhile.
"""

import weakref
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ..errors import DriverError
from ..launch.launcher import Launch
from .driver import Gpu, bindings, call, despite_capture
from .module import GpuModule


class Graph:
    def __init__(self, module: GpuModule, launches: Sequence[Launch]) -> None:
        """Within the GPU's context. Each launch follows the one before."""
        with despite_capture():
            graph, last = call("cuGraphCreate", 0), list[Any]()
            try:
                for launch in launches:
                    last = [module.add_node(graph, last, launch)]
                self._executable = call("cuGraphInstantiate", graph, 0)
            finally:
                bindings().cuGraphDestroy(graph)
        weakref.finalize(self, _destroy, module.gpu, self._executable).atexit = False

    def enqueue(self, stream: int) -> None:
        call("cuGraphLaunch", self._executable, stream)


def _destroy(gpu: Gpu, executable: object) -> None:
    """The driver lets a running graph finish. The garbage collector may call this at any time."""
    with suppress(DriverError), gpu, despite_capture():
        call("cuGraphExecDestroy", executable)

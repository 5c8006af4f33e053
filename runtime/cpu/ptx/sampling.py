"""Chooses which launches of a call a profile may sample.

A sample leaves most of a launch's results unwritten. That will not do before a launch whose
addresses depend on them, or one that faults.
"""

import ctypes
from collections.abc import Callable, Sequence
from itertools import chain

from ...errors import KernelFault
from ...launch.buffers import Buffer
from ...profile.report import LaunchProfile


def profile_in_turn(
    profile: Callable[[int, bool], list[LaunchProfile]],
    needs_data: Sequence[bool],
    buffers: Sequence[Buffer],
) -> list[LaunchProfile]:
    """`profile` takes a launch's number and whether to sample. `needs_data` is by launch."""
    spans = {buffer.span for buffer in buffers if buffer.is_written and len(needs_data) > 1}
    saved = {span: bytes(_memory(span)) for span in spans}
    in_full = max((number for number, needs in enumerate(needs_data) if needs), default=0)
    while True:
        done: list[list[LaunchProfile]] = []
        try:
            for number in range(len(needs_data)):
                done.append(profile(number, number >= in_full))
            return [*chain(*done)]
        except KernelFault:
            if not any(launch.sampled for launch in chain(*done)):
                raise
        in_full = len(done)
        for span, data in saved.items():
            _memory(span).raw = data


def _memory(span: range) -> "ctypes.Array[ctypes.c_char]":
    return (ctypes.c_char * len(span)).from_address(span.start)

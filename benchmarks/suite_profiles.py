"""Profiles of a case of examples/suite at model sizes: ours, Triton's and the last release's."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

from examples.suite.case import Case
from xdsl_nv.runtime import Kernel, LaunchProfile, load

from . import released
from .suite_counts import ARCH

Launches: TypeAlias = Sequence[LaunchProfile]


def kernel_of(case: Case, route: str, is_general: bool = False) -> Kernel:
    variants = False if is_general else None
    return case.load(route, "ptx", arch=ARCH, fast_math=case.fast_math, variants=variants)


def ours(case: Case, route: str, is_general: bool = False) -> Launches:
    profile = kernel_of(case, route, is_general).profile
    return case.call(profile, route, case.model, case.zeros(case.model))


def in_triton(case: Case) -> Launches:
    """None, if it has no rival."""
    from .rivals.suite import SUITE_RIVALS, launches_of

    launches = launches_of(case.name, case.zeros(case.model)) if case.name in SUITE_RIVALS else ()
    return [launch.simulated().profile() for launch in launches]


def as_released(case: Case, folder: Path) -> Launches:
    """`folder` is where the release was unpacked."""
    source = case.source("loops")
    text = source.read_text() if isinstance(source, Path) else str(source)
    program = load(released.lower(folder, text, ARCH, case.fast_math), "ptx", arch=ARCH)
    profile = program[case.sources["loops"][1]].profile
    return case.call(profile, "loops", case.model, case.zeros(case.model))

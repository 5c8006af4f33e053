"""What the launches of one call of the suite add up to, and which aims they miss."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from examples.suite.case import Case, Sizes
from xdsl_nv.runtime import LaunchProfile
from xdsl_nv.runtime.profile.occupancy import GPUS

ARCH = "sm_90a"
_GPU, _KIB, _SECTOR, _WARP = GPUS[90], 1024, 32, 32
_ON_CHIP_BYTES = 64 * _KIB


class Counts(NamedTuple):
    launches: int
    reads: float
    """Of all but the small inputs, so of temporaries too, over the bytes of the large inputs."""
    sector_use: float
    wavefronts: float
    """Over the ideal."""
    kib_in_flight: float
    blocks: int
    waves: float
    spill_bytes: int
    instructions: float
    """SASS, executed by a thread, for each element of the largest operand."""


def _moved(launch: LaunchProfile) -> int:
    return launch.global_read_bytes + launch.global_written_bytes


def has_idle_wave(waves: float) -> bool:
    """Whether the last of two or three waves is under a quarter full."""
    return 1 < waves < 3 and 0 < waves % 1 < 0.25


def counts_of(case: Case, sizes: Sizes, launches: Sequence[LaunchProfile]) -> Counts:
    """Bytes in flight, blocks and waves are the worst among the launches that move at least a tenth
    of the bytes. A smaller one, as for partial results, cannot fill a GPU.
    """

    def total(field: str) -> int:
        return sum(getattr(launch, field) for launch in launches)

    small = [operand.name for operand in case.arrays(sizes, "small")]
    exempt = sum(launch.read_bytes_by_buffer.get(name, 0) for launch in launches for name in small)
    moved = sum(map(_moved, launches))
    main = [
        launch for launch in launches if _moved(launch) >= min(moved / 10, moved / len(launches))
    ]
    waves = [prod(launch.grid) / (_GPU.sms * launch.blocks_per_sm) for launch in main]
    # A stencil's halo is no work.
    operands = case.arrays(sizes, "output") if case.is_stencil else case.arrays(sizes, "large")
    return Counts(
        len(launches),
        (total("global_read_bytes") - exempt) / sum(x.bytes for x in case.arrays(sizes, "large")),
        # An atomic's bytes count both as read and as written.
        min(moved / (total("global_sectors") * _SECTOR), 1),
        max(total("shared_wavefronts"), 1) / max(total("ideal_shared_wavefronts"), 1),
        min(launch.bytes_in_flight for launch in main) / _KIB,
        min(prod(launch.grid) for launch in main),
        min(waves, key=lambda each: (not has_idle_wave(each), each)),
        total("spill_bytes"),
        total("sass_instructions") * _WARP / max(prod(x.shape) for x in operands),
    )


def most_reads(case: Case) -> float:
    return 1.5 if case.is_stencil else 1.05 if case.row_bytes <= _ON_CHIP_BYTES else 2.05


def misses(case: Case, counts: Counts) -> set[str]:
    """The fields that miss their aims."""
    is_missed = {
        "reads": counts.reads > most_reads(case),
        "sector_use": counts.sector_use < 0.9,
        "wavefronts": counts.wavefronts > 1.1,
        "kib_in_flight": counts.kib_in_flight < _GPU.wanted_bytes_in_flight / _KIB,
        "blocks": counts.blocks < _GPU.sms,
        "waves": has_idle_wave(counts.waves),
        "spill_bytes": counts.spill_bytes > 0,
    }
    return {field for field, missed in is_missed.items() if missed}


def regressions(counts: Counts, before: Counts) -> list[str]:
    """The fields that are worse, by more than sampling can explain.

    More bytes in flight or more blocks than the aim gain nothing.
    """
    enough = {"kib_in_flight": _GPU.wanted_bytes_in_flight / _KIB, "blocks": _GPU.sms}
    is_worse = {"waves": has_idle_wave(counts.waves) and not has_idle_wave(before.waves)}
    for field in ("launches", "reads", "wavefronts", "spill_bytes", "instructions"):
        is_worse[field] = getattr(counts, field) > 1.01 * getattr(before, field)
    for field, aim in (enough | {"sector_use": 1}).items():
        is_worse[field] = getattr(counts, field) < 0.99 * min(getattr(before, field), aim)
    return [field for field in Counts._fields if is_worse[field]]

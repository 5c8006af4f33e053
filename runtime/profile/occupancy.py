"""Each architecture's SMs, and how many blocks one of them holds at a time."""

from dataclasses import dataclass

from ...dialect.arch import WARP_SIZE, Arch
from .resources import RESERVED_SHARED_BYTES

_PARTITIONS = 4
_REGISTERS_PER_PARTITION = 16384
_REGISTER_UNIT = 256
# What an H100 needs on each SM for 90% of its bandwidth.
_H100_BYTES_IN_FLIGHT = 32 * 1024


@dataclass(frozen=True)
class ReferenceGpu:
    """The GPU that stands for an architecture. The limits of an SM hold for all its GPUs."""

    name: str
    sms: int
    bandwidth: int
    """Of its memory, in GB/s."""
    warps_per_sm: int
    blocks_per_sm: int
    barriers_per_sm: int | None = None
    """None where named barriers do not limit occupancy."""

    @property
    def wanted_bytes_in_flight(self) -> int:
        """On each SM. By Little's law it grows with the bandwidth, if latencies are the same."""
        h100 = GPUS[90]
        ratio = (self.bandwidth / self.sms) / (h100.bandwidth / h100.sms)
        return round(_H100_BYTES_IN_FLIGHT * ratio / 1024) * 1024


GPUS = {
    75: ReferenceGpu("T4", 40, 320, 32, 16),
    80: ReferenceGpu("A100", 108, 2039, 64, 32),
    86: ReferenceGpu("A10", 72, 600, 48, 16),
    87: ReferenceGpu("Jetson AGX Orin", 16, 205, 48, 16),
    89: ReferenceGpu("L40S", 142, 864, 48, 24),
    90: ReferenceGpu("H100", 132, 3350, 64, 32, 64),
    100: ReferenceGpu("B200", 148, 8000, 64, 32, 64),
    103: ReferenceGpu("B300", 148, 8000, 64, 32, 32),
    110: ReferenceGpu("Jetson AGX Thor", 20, 273, 48, 24, 24),
    120: ReferenceGpu("RTX 5090", 170, 1792, 48, 24, 24),
    121: ReferenceGpu("GB10", 48, 273, 48, 24, 24),
}


@dataclass(frozen=True)
class Occupancy:
    blocks_per_sm: int
    limit: str
    """What keeps an SM from holding one more block, such as "registers"."""


def occupancy(arch: Arch, threads: int, registers: int, shared: int, barriers: int) -> Occupancy:
    """For blocks of `threads` with `shared` bytes, with as much of L1 given to them as can be."""
    gpu, warps = GPUS[arch.number], -(-threads // WARP_SIZE)
    limits = {"threads": gpu.warps_per_sm // warps, "block slots": gpu.blocks_per_sm}
    if registers:
        # A warp takes all its registers from the one partition of the SM that it runs on.
        units = -(-registers * WARP_SIZE // _REGISTER_UNIT)
        warps_per_partition = _REGISTERS_PER_PARTITION // _REGISTER_UNIT // units
        limits["registers"] = warps_per_partition * _PARTITIONS // warps
    reserved, unit = (RESERVED_SHARED_BYTES, 128) if arch.number >= 80 else (0, 256)
    if units := -(-(shared + reserved) // unit):
        limits["shared memory"] = (arch.shared_limit + reserved) // unit // units
    if barriers and gpu.barriers_per_sm:
        limits["named barriers"] = gpu.barriers_per_sm // barriers
    limit = min(limits, key=limits.__getitem__)
    return Occupancy(limits[limit], limit)

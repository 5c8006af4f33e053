"""The GPU architectures that we compile for."""

from dataclasses import dataclass

from .errors import either

STATIC_SHARED_LIMIT = 48 * 1024
PARAMETER_LIMIT = 32764
LOCAL_MEMORY_LIMIT = 512 * 1024
THREADS_PER_BLOCK_LIMIT = 1024
THREADS_PER_MULTIPROCESSOR_LIMIT = 2048
WARP_SIZE = 32


@dataclass(frozen=True, order=True)
class Arch:
    number: int
    suffix: str
    """`a` adds this architecture's own instructions, and `f` those of its family."""
    shared_limit: int
    """The most bytes of shared memory that one block can have."""

    @property
    def name(self) -> str:
        return f"sm_{self.number}{self.suffix}"

    def supports(self, needed: "Arch") -> bool:
        if needed.suffix == "a":
            return self == needed
        is_kin = self.suffix != "" and self.number // 10 == needed.number // 10
        return self.number >= needed.number and (is_kin or not needed.suffix)

    @staticmethod
    def named(name: str) -> "Arch":
        if name not in ARCHS:
            raise ValueError(f"unknown architecture '{name}'; use {either(ARCHS)}")
        return ARCHS[name]


ARCHS = {
    f"sm_{number}{suffix}": Arch(number, suffix, shared_kib * 1024)
    for number, suffixes, shared_kib in (
        (75, "", 64),
        (80, "", 163),
        (86, "", 99),
        (87, "", 163),
        (89, "", 99),
        (90, "a", 227),
        (100, "af", 227),
        (103, "af", 227),
        (110, "af", 227),
        (120, "af", 99),
        (121, "af", 99),
    )
    for suffix in ("", *suffixes)
}
OLDEST_ARCH = min(ARCHS.values())
SHARED_LIMIT = max(arch.shared_limit for arch in ARCHS.values())

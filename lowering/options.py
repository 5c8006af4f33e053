"""What the source is generated for."""

from dataclasses import dataclass

from ..dialect import Arch
from .names import DEFAULT_NAMESPACE, global_name_problem

DEFAULT_ARCH = "sm_90"


@dataclass(frozen=True)
class CudaOptions:
    arch: str = DEFAULT_ARCH
    index_bits: int = 64
    fast_math: bool = False
    """Approximate f32 exp, log and division."""
    namespace: str = DEFAULT_NAMESPACE
    helpers: bool = True
    """False leaves out the types and functions that nvFuser's runtime defines."""
    fold: bool = True
    """False keeps every op as it is written."""
    lineinfo: bool = False
    """Gives each statement the file and line of its op, for profilers and sanitizers."""
    variants: bool = False
    """Gives every kernel fast variants for aligned arrays, as kernels of tiles always get."""

    def __post_init__(self) -> None:
        Arch.named(self.arch)
        if self.index_bits not in (32, 64):
            raise ValueError(f"index-bits must be 32 or 64, not {self.index_bits}")
        for name in self.namespace.split("::"):
            if problem := global_name_problem(name):
                raise ValueError(f"the namespace cannot be '{self.namespace}': {problem}")

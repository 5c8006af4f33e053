"""Launch logic as host IR, and the C++ launchers that are printed from it."""

from .launchers import HostCode, host_code

__all__ = ["HostCode", "host_code"]

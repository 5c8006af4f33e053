"""Host functions in C++ that launch a module's kernels."""

from .launchers import HostCode, host_code

__all__ = ["HostCode", "host_code"]

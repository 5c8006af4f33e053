"""What a kernel asks of an SM, from the sections of its cubin, which is an ELF file."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

# Attributes of the .nv.info sections, which nvdisasm prints as EIATTR_*.
_MIN_STACK_SIZE, _REGCOUNT, _NUM_BARRIERS, _REG_RECONFIG = 0x12, 0x2F, 0x4C, 0x54
_FORMAT_WITH_PAYLOAD = 4
_SYMBOL_SIZE = 24
RESERVED_SHARED_BYTES = 1024
"""The shared memory that CUDA keeps for itself in each block, from sm_80."""


@dataclass(frozen=True)
class KernelResources:
    registers: int
    stack_bytes: int
    """A thread's local memory, spills included."""
    static_shared_bytes: int
    barriers: int
    """One more than the highest number of a named barrier that it uses."""
    changes_registers: bool = False
    """Whether ptxas kept its setmaxnreg."""


class _Section(NamedTuple):
    data: bytes
    size: int
    flags: int


def _string(table: bytes, start: int) -> str:
    return table[start : table.index(0, start)].decode()


def _arch_number(cubin: bytes) -> int:
    abi_version, flags = cubin[8], cubin[0x30:]
    return flags[1] if abi_version >= 8 else flags[0]


def _sections(cubin: bytes) -> dict[str, _Section]:
    start, stride, count, names_index = struct.unpack_from("<Q10xHHH", cubin, 0x28)
    headers = [struct.unpack_from("<I4xQ8xQQ", cubin, start + n * stride) for n in range(count)]
    names = cubin[headers[names_index][2] :]
    return {
        _string(names, name): _Section(cubin[offset : offset + size], size, flags)
        for name, flags, offset, size in headers
    }


def _attributes(data: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at < len(data):
        format, attribute, size = struct.unpack_from("<BBH", data, at)
        at += 4
        if format == _FORMAT_WITH_PAYLOAD:
            yield attribute, data[at : at + size]
            at += size
        else:
            yield attribute, data[at - 2 : at]


def kernel_resources(cubin: bytes) -> dict[str, KernelResources]:
    """By each kernel's name."""
    sections = _sections(cubin)
    values: dict[int, dict[str, int]] = {_REGCOUNT: {}, _MIN_STACK_SIZE: {}}
    for attribute, payload in _attributes(sections[".nv.info"].data):
        if attribute in values:
            symbol, value = struct.unpack("<II", payload)
            (name,) = struct.unpack_from("<I", sections[".symtab"].data, symbol * _SYMBOL_SIZE)
            values[attribute][_string(sections[".strtab"].data, name)] = value
    # From sm_90 a kernel's shared section, if it has one, starts with the reserved bytes.
    reserved = RESERVED_SHARED_BYTES if _arch_number(cubin) >= 90 else 0
    found: dict[str, KernelResources] = {}
    for name, registers in values[_REGCOUNT].items():
        shared = sections.get(f".nv.shared.{name}")
        own = dict(_attributes(sections[f".nv.info.{name}"].data))
        barriers = own.get(_NUM_BARRIERS)
        found[name] = KernelResources(
            registers,
            values[_MIN_STACK_SIZE].get(name, 0),
            max(shared.size - reserved, 0) if shared else 0,
            # Early releases of CUDA 12 keep the number in the code's section flags.
            barriers[0] if barriers else sections[f".text.{name}"].flags >> 20 & 0x1F,
            _REG_RECONFIG in own,
        )
    return found

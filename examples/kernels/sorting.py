"""Sorting rows, and finding their largest elements, with a bitonic network."""

import math

from xdsl_nv.frontend import language as nv


def merged(keys, run, is_descending):
    """Sorts each run of that many keys, which must rise and then fall, or the reverse."""
    (count,) = keys.shape
    for distance in [run >> n for n in range(1, run.bit_length())]:
        pairs = keys.reshape(count // (2 * distance), 2, distance)
        low, high = pairs.min(axis=1, keepdims=True), pairs.max(axis=1, keepdims=True)
        positions = nv.arange(count).reshape(pairs.shape)
        takes_high = (positions & distance != 0) ^ (positions & run != 0) ^ is_descending
        keys = nv.where(takes_high, high, low).reshape(count)
    return keys


def ascending(keys):
    for level in nv.static_range(1, keys.shape[0].bit_length()):
        keys = merged(keys, 1 << level, False)
    return keys


@nv.kernel
def sort(x, y, N: nv.Const):
    """Sorts rows of up to N floats, of which none is NaN."""
    for row in nv.range(x.shape[0], bind="BIDx"):
        nv.store(y, (row, 0), ascending(nv.load(x, (row, 0), (N,), fill=math.inf)))


@nv.kernel
def top_k(x, values, positions, N: nv.Const = 256):
    """Up to N of the largest f32s of each row, in order. The earlier of two equal ones is first."""
    for row in nv.range(x.shape[0], bind="BIDx"):
        best = nv.full((N,), -(2**63), nv.i64)
        for start in range(0, x.shape[1], N):
            # A key has bits that order as the float does, and then the position, counting down.
            bits = nv.load(x, (row, start), (N,), fill=-math.inf).bitcast(nv.i32)
            keys = (bits ^ (bits >> 31 & 0x7FFFFFFF)).to(nv.i64) << 32
            keys |= 0xFFFFFFFF - (start + nv.arange(N))
            best = merged(nv.maximum(best, ascending(keys)), N, True)
        found = 0xFFFFFFFF - (best & 0xFFFFFFFF)
        nv.store(positions, (row, 0), found)
        nv.store(values, (row, 0), x[row, found])

"""The uniform numbers of `lowering/cuda/random.cuh`, for folding."""

import math
from functools import partial

from .dtypes import F32, F64, DType
from .exact import rounded

PHILOX_WORDS = 4
"""How many 32-bit words one round gives."""

_WORD = 1 << 32


def _words(seed: int, subsequence: int, offset: int) -> tuple[int, int, int, int]:
    (b, a), (d, c), (high_key, low_key) = (divmod(n, _WORD) for n in (offset, subsequence, seed))
    for step in range(10):
        first, second = divmod(0xD2511F53 * a, _WORD), divmod(0xCD9E8D57 * c, _WORD)
        a, b = second[0] ^ b ^ ((low_key + step * 0x9E3779B9) % _WORD), second[1]
        c, d = first[0] ^ d ^ ((high_key + step * 0xBB67AE85) % _WORD), first[1]
    return a, b, c, d


def uniform(seed: int, offset: int, element: int, dtype: DType, low: float, high: float) -> int:
    """The code of a number from `low` up to `high`."""
    assert dtype.format is not None
    fl = partial(rounded, F64 if dtype is F64 else F32)
    subsequence, which = divmod(element, PHILOX_WORDS // 2 if dtype is F64 else PHILOX_WORDS)
    words = _words(seed, subsequence, offset)
    if dtype is F64:
        unit = (words[2 * which] ^ (words[2 * which + 1] << 21)) * 2**-53 + 2**-54
    else:
        unit = fl(fl(words[which]) * 2**-32 + 2**-33)
    unit %= 1
    if math.isinf(span := fl(high - low)):
        x = 2 * fl(fl(low / 2) + fl(fl(fl(high / 2) - fl(low / 2)) * unit))
    else:
        x = fl(low + fl(span * unit))
    x = rounded(dtype, x)
    return dtype.format.convert(low if (x >= high if low < high else x <= high) else x)

"""Test values and exact conversions, from NumPy and ml_dtypes alone.

A long double holds every value of every real dtype exactly.
"""

from functools import cache

import ml_dtypes
import numpy as np

assert np.finfo(np.longdouble).nmant >= 63

# fmt: off
NUMPY = {name: np.dtype(dtype) for name, dtype in {
    "i1": bool, "i8": "i1", "i16": "i2", "i32": "i4", "i64": "i8", "index": "i8",
    "ui8": "u1", "ui16": "u2", "ui32": "u4", "ui64": "u8",
    "f16": "f2", "bf16": ml_dtypes.bfloat16, "f32": "f4", "f64": "f8",
    "f8E4M3FN": ml_dtypes.float8_e4m3fn, "f8E5M2": ml_dtypes.float8_e5m2,
    "complex<f32>": "c8", "complex<f64>": "c16",
}.items()}
# fmt: on
NARROW = [NUMPY[name] for name in ("f16", "bf16", "f8E4M3FN", "f8E5M2")]


def is_float(dtype):
    return dtype.kind == "f" or dtype in NARROW


def bits(array):
    return array.view(f"u{min(array.itemsize, 8)}")


def every_code(dtype):
    return np.arange(256**dtype.itemsize, dtype=f"u{dtype.itemsize}").view(dtype)


def exact(array):
    with np.errstate(invalid="ignore"):
        return (array.astype("f4") if array.dtype in NARROW else array.real).astype(np.longdouble)


@cache
def ladder(dtype):
    """A narrow float's magnitudes by code, and one more step, which stands for overflow."""
    values = exact(every_code(dtype))
    finite = values[np.isfinite(values) & ~np.signbit(values)]
    return np.append(finite, 2 * finite[-1] - finite[-2])


def rounded(values, dtype, saturate):
    """To the nearest value of a narrow float; a tie goes to the even code."""
    steps = ladder(dtype)
    size = np.minimum(np.abs(values), steps[-1])
    above = np.searchsorted(steps, size).clip(1, len(steps) - 1)
    tie = (steps[above - 1] + steps[above]) / 2
    code = np.where(size == tie, above & ~1, above - (size < tie))
    code = np.minimum(code, len(steps) - 2) if saturate else code
    sign = np.signbit(values).astype(int) << (8 * dtype.itemsize - 1)
    result = (code | sign).astype(f"u{dtype.itemsize}").view(dtype)
    result[np.isnan(values)] = np.nan
    return result


@np.errstate(all="ignore")
def cast(array, dtype, mode=""):
    """What nv.cast gives, and where that is specified."""
    values, everywhere = exact(array), np.ones(len(array), bool)
    if array.dtype == dtype:
        return array, everywhere
    if dtype in NARROW:
        return rounded(values, dtype, dtype.itemsize == 1 and mode != "ieee"), everywhere
    if dtype.kind == "c" and array.dtype.kind == "c":
        return array.astype(dtype), everywhere
    if dtype.kind in "bfc":
        return values.astype(dtype), everywhere
    if array.dtype.kind in "biu" and mode != "saturate":
        return array.astype(dtype), everywhere
    low, high = (np.longdouble(n) for n in (np.iinfo(dtype).min, np.iinfo(dtype).max))
    whole = np.trunc(values)
    fits = (whole >= low) & (whole <= high)
    return np.nan_to_num(whole).clip(low, high).astype(dtype), fits | (mode == "saturate")


@np.errstate(all="ignore")
def edge_values(dtype):
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind == "c":
        parts = [0.0, -0.0, 1.0, -1.0, 0.3, -2.5, 1e-5, 30.0, np.inf, -np.inf, np.nan]
        return np.array([complex(real, imaginary) for real in parts for imaginary in parts], dtype)
    if dtype.kind in "iu":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        numbers = [0, 1, 2, 3, 7, 12, 31, 63, 100, 256, 2**16, 2**31, 2**53 + 1]
        numbers += [*(-n for n in numbers), low, low + 1, high - 1, high, high // 2 + 1]
        return np.array(sorted({n for n in numbers if low <= n <= high}), dtype)
    info = ml_dtypes.finfo(dtype)
    numbers = [0, 0.1, 0.5, 0.999, 1, 1.5, 2, 2.5, 3, 7.25, 100, np.inf]
    numbers += map(float, (info.smallest_subnormal, info.smallest_normal, info.eps, info.max))
    return np.array([*numbers, *(-float(n) for n in numbers), np.nan], "f8").astype(dtype)


@cache
@np.errstate(all="ignore")
def cast_inputs(dtype):
    """Every value of a narrow type; of a wide one, every tie of the narrower, with neighbours."""
    if dtype.kind == "b":
        return edge_values(dtype)
    if dtype.itemsize <= 2:
        return every_code(dtype)
    if dtype.kind == "c":
        real = cast_inputs(np.dtype(f"f{dtype.itemsize // 2}"))
        return np.stack([real, real[::-1]], axis=1).ravel().view(dtype)
    ties = [(steps[1:] + steps[:-1]) / 2 for steps in map(ladder, NARROW)]
    # f32 and f64 have too many to list: in each binade, the first two ties and the last.
    powers = np.longdouble(2) ** np.arange(-150, 128)
    for half_step in (np.longdouble(2) ** -24, np.longdouble(2) ** -53):
        ties += [powers * (1 + n * half_step) for n in (0, 1, 3)] + [powers * (2 - half_step)]
    ties = np.concatenate([*ties, powers[:26] + powers[0], powers[:26] + 3 * powers[0]])
    ties = np.concatenate([ties, -ties])
    if dtype.kind == "f":
        near = ties.astype(dtype)
        neighbours = [np.nextafter(near, dtype.type(side)) for side in (-np.inf, np.inf)]
    else:
        near = np.unique(ties.clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype))
        neighbours = [near - 1, near + 1]
    return np.concatenate([edge_values(dtype), near, *neighbours])


def differences(found, expected):
    """Where the bits differ, unless both are NaN."""
    if found.dtype.kind == "c":
        return differences(found.real, expected.real) | differences(found.imag, expected.imag)
    different = bits(found) != bits(expected)
    if different.any() and is_float(found.dtype):
        different &= ~(np.isnan(exact(found)) & np.isnan(exact(expected)))
    return different


def mismatches(wrong, *columns):
    """The first few rows at which `wrong` holds."""
    return [tuple(column[n].item() for column in columns) for n in np.flatnonzero(wrong)[:4]]

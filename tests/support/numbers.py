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
    "f8E4M3FNUZ": ml_dtypes.float8_e4m3fnuz, "f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
    "f8E8M0FNU": ml_dtypes.float8_e8m0fnu, "f6E2M3FN": ml_dtypes.float6_e2m3fn,
    "f6E3M2FN": ml_dtypes.float6_e3m2fn, "f4E2M1FN": ml_dtypes.float4_e2m1fn,
    "i4": ml_dtypes.int4, "ui4": ml_dtypes.uint4,
}.items()}
# fmt: on
NARROW = [NUMPY[name] for name in NUMPY if name.startswith(("f16", "bf16", "f8", "f6E", "f4"))]
INT4 = [NUMPY["i4"], NUMPY["ui4"]]
E8M0 = NUMPY["f8E8M0FNU"]


def is_float(dtype):
    return dtype.kind == "f" or dtype in NARROW


def is_integer(dtype):
    return dtype.kind in "iu" or dtype in INT4


def width(dtype):
    if dtype in NARROW:
        return ml_dtypes.finfo(dtype).bits
    return 4 if dtype in INT4 else 8 * dtype.itemsize


def bits(array):
    codes = array.view(f"u{min(array.itemsize, 8)}")
    return codes & 15 if array.dtype in INT4 else codes


def every_code(dtype):
    return np.arange(2 ** width(dtype), dtype=f"u{dtype.itemsize}").view(dtype)


def modes_to(dtype):
    """The casts to a type that differ from each other."""
    if dtype == E8M0:
        return ["", "ieee", "down", "nearest"]
    return ["", *["saturate"] * is_integer(dtype), *["ieee"] * (dtype in NARROW[2:6])]


def exact(array):
    with np.errstate(invalid="ignore"):
        is_foreign = array.dtype in NARROW + INT4
        return (array.astype("f4") if is_foreign else array.real).astype(np.longdouble)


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
    is_negative = np.signbit(values) & ((code != 0) | ("fnuz" not in dtype.name))
    result = (code | is_negative << (width(dtype) - 1)).astype(f"u{dtype.itemsize}").view(dtype)
    result[np.isnan(values)] = np.nan if width(dtype) >= 8 else float(steps[-2])
    return result


def power_of_two(values, mode):
    powers, size = np.longdouble(2) ** np.arange(-127, 128), np.abs(values)
    # How many of these a magnitude is past gives its code. NVIDIA's nearest takes a tie upward.
    limits = {"down": powers[1:], "nearest": powers[:-1] * 1.5, "ieee": powers, "": powers[:-1]}
    code = np.searchsorted(limits[mode], size, "right" if mode in ("down", "nearest") else "left")
    return np.where(np.isnan(values), 255, code).astype("u1").view(E8M0)


@np.errstate(all="ignore")
def cast(array, dtype, mode=""):
    """What nv.cast gives, and where that is specified."""
    values, everywhere = exact(array), np.ones(len(array), bool)
    if array.dtype == dtype:
        return array, everywhere
    if dtype == E8M0:
        return power_of_two(values, mode), everywhere
    if dtype in NARROW:
        return rounded(values, dtype, dtype.itemsize == 1 and mode != "ieee"), everywhere
    if dtype.kind == "c" and array.dtype.kind == "c":
        return array.astype(dtype), everywhere
    if dtype.kind in "bfc":
        return values.astype(dtype), everywhere
    plain = "i1" if dtype in INT4 else dtype
    if not is_float(array.dtype) and array.dtype.kind != "c" and mode != "saturate":
        numbers = array.astype("i1") if array.dtype in INT4 else array
        return numbers.astype(plain).astype(dtype), everywhere
    low, high = (np.longdouble(n) for n in (ml_dtypes.iinfo(dtype).min, ml_dtypes.iinfo(dtype).max))
    whole = np.trunc(values)
    fits = (whole >= low) & (whole <= high) | (mode == "saturate")
    return np.nan_to_num(whole).clip(low, high).astype(plain).astype(dtype), fits


@np.errstate(all="ignore")
def edge_values(dtype):
    if dtype.kind == "b":
        return np.array([False, True])
    if width(dtype) < 8:
        return every_code(dtype)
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

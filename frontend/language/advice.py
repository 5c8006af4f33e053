"""The way out of an error, for those who come with the habits of Triton, NumPy or PyTorch."""

import re


def _table(rows: dict[str, str]) -> dict[str, str]:
    return {name: advice for names, advice in rows.items() for name in names.split()}


_DTYPES = {
    **{"bool": "i1", "int1": "i1", "bfloat16": "bf16", "float8e4nv": "e4m3", "float8e5": "e5m2"},
    **{"float8_e4m3fn": "e4m3", "float8_e5m2": "e5m2"},
    **{f"float{bits}": f"f{bits}" for bits in (16, 32, 64)},
    **{f"{u}int{bits}": f"{u}i{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)},
}
_NEW_AXIS = "index the tile with None, as in t[:, None]"
_FUNCTIONS = {name: f"use nv.{ours}" for name, ours in _DTYPES.items()} | _table(
    {
        "program_id": 'loop over nv.range(n, bind="BIDx"), or use nv.thread_id("BIDx") with grid=',
        "num_programs": 'use nv.extent("BIDx")',
        "cdiv": "use nv.ceildiv",
        "jit": "use @nv.kernel; a helper needs no decorator",
        "constexpr": "use nv.Const",
        "next_power_of_2": "use 1 << (n - 1).bit_length()",
        "cast astype": "use nv.convert, or value.to(dtype)",
        "trans permute transpose": "use a tile's .T or .transpose(order)",
        "reshape view ravel": "use a tile's .reshape(shape)",
        "expand_dims unsqueeze newaxis": _NEW_AXIS,
        "cat join": "use nv.concatenate",
        "matmul": "use nv.dot or @",
        "associative_scan cumprod": "use nv.scan",
        "any all": "use a tile's .any() or .all()",
        "ones ones_like": "use nv.full or nv.full_like",
        "rand": "use nv.uniform",
        "randn": "use nv.normal",
        "atomic_xchg": "use nv.atomic_exchange",
        "debug_barrier syncthreads": "use nv.barrier",
        "device_print static_print": "use print",
        "device_assert static_assert": "use assert",
        "make_block_ptr make_tensor_descriptor advance": "use nv.load(array, position, shape)",
        "multiple_of max_contiguous": "leave it out, since alignment is checked at launch",
        "math libdevice": "its functions are nv's own, as in nv.exp",
        "inf nan pi": "use the math module's",
    }
)
_OF_ARRAYS = _table(
    {
        "T transpose permute": "pass the transposed array, or transpose a tile: nv.load(...).T",
        "reshape view ravel flatten": "pass the reshaped array, or reshape a tile of it",
        "stride strides data_ptr": "indices take strides into account, so write x[i, j]",
        "numel": "use .size",
        "dim": "use .ndim",
        "itemsize element_size": "use .dtype.itemsize",
    }
)
_OF_VALUES = _table(
    {
        "float half double long int": "use .to(dtype)",
        "permute trans t": "use .T or .transpose(order)",
        "view flatten ravel squeeze": "use .reshape(shape)",
        "unsqueeze expand_dims": _NEW_AXIS,
        "expand broadcast_to": "use nv.broadcast_to",
        "clamp": "use .clip(low, high)",
        "masked_fill": "use nv.where",
        "ndim dim": "use len(t.shape)",
        "size numel": "use t.shape, or math.prod(t.shape)",
    }
)
KEYWORDS = _table(
    {
        "dim": "use axis=",
        "keepdim keep_dims": "use keepdims=",
        "other padding_option": "use fill=",
        "boundary_check": "leave it out, since loads and stores always clip",
        "num_stages": "use stages= in nv.range, or schedule=nv.Schedule(stages=...)",
        "num_warps": "use schedule=nv.Schedule(warps=...)",
        "allow_tf32 input_precision": "use tf32=True",
        "acc out_dtype": "pass the accumulator as the third argument",
    }
)
LAUNCH_BY_SUBSCRIPT = (
    "a kernel takes no [grid]; call it as kernel(...), since its bound loops give the grid, or "
    "as kernel(..., grid=grid) if it reads nv.thread_id"
)
# The IR builder words its errors for its own users. Each row is a pattern and what replaces it.
_REWORDINGS = {
    r"^VerifyException: (?:!nv\.(?=tile))?": "",
    r"^tile needs": "a tile needs",
    r"<Weak %\w+: index>": "a run-time int",
    r"<Weak %\w+: [^>]*>": "a run-time number",
    r"<Term %\w+: (?:!nv\.)?(\w+(?:<[^>]*>)?)>": r"\1",
    r"^(?:Term|Weak)\.(?=\w+\(\))": "",
    r"^a tile is neither true nor false.*": (
        r"\g<0>; for masks, write &, | and ~ in place of `and`, `or` and `not`, with each "
        "comparison in brackets"
    ),
    r"^a tile's subscripts are Python integers.*": (
        r"\g<0>; a parameter annotated nv.Const is constant, as is the variable of nv.static_range"
    ),
    r"^a run-time int cannot be called": r"\g<0>; for x.size(0), write x.shape[0]",
}


def reworded(message: str) -> str:
    for pattern, replacement in _REWORDINGS.items():
        message = re.sub(pattern, replacement, message)
    keyword = re.search(r"unexpected keyword argument '(\w+)'", message)
    return advised(message, keyword and KEYWORDS.get(keyword[1]))


def advised(message: str, advice: str | None) -> str:
    return f"{message}; {advice}" if advice else message


def missing_function(name: str, names: list[str]) -> AttributeError:
    from difflib import get_close_matches  # Every kernel's first call imports this module.

    similar = next((f"did you mean nv.{n}?" for n in get_close_matches(name, names, 1, 0.75)), None)
    return AttributeError(advised(f"nv has no {name}", _FUNCTIONS.get(name, similar)))


def missing_of_array(name: str) -> AttributeError:
    advice = _OF_ARRAYS.get(name, "index it, or take a tile of it with nv.load")
    return AttributeError(f"an array in a kernel has no .{name}; {advice}")


def missing_of_value(name: str, kind: str, has_function: bool) -> AttributeError:
    advice = _OF_VALUES.get(name, f"use nv.{name}" if has_function else None)
    return AttributeError(advised(f"{kind} has no .{name}", advice))

"""The suite's cases for examples/block_formats.py."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from xdsl_nv.runtime import numpy_dtype

from .. import block_formats
from ..block_formats import FLOAT_FORMATS, INT4, Format
from .case import Case, Operand, Sizes, Source, normal


def _spread(rng: np.random.Generator, shape: Sizes) -> np.ndarray:
    """Blocks of very different sizes, of which the first are zero."""
    values = normal(rng, shape) * np.repeat(2.0 ** rng.integers(-12, 12, shape[0] // 32), 32)
    values[:64] = 0
    return values


def _codes(rng: np.random.Generator, shape: Sizes) -> np.ndarray:
    return rng.uniform(-6, 6, shape)


def _scales(rng: np.random.Generator, shape: Sizes) -> np.ndarray:
    return 2 ** rng.uniform(-6, 6, shape)


def _operands(format: Format, direction: str, count: int) -> Sequence[Operand | float]:
    wide, narrow = ("large", "output") if direction == "quantize" else ("output", "large")
    return (
        Operand("x", (count,), numpy_dtype(format.wide), wide, _spread),
        Operand("codes", (count,), numpy_dtype(format.element), narrow, _codes),
        Operand("scales", (count // format.block,), numpy_dtype(format.scale), narrow, _scales),
        0.37 if format.name == "nvfp4" else 1.0,
    )


def _restored(format: Format, codes: np.ndarray, scales: np.ndarray, unit: float) -> np.ndarray:
    steps = np.repeat(scales.astype(np.float32) * np.float32(unit), format.block)
    return (codes.astype(np.float32) * steps).astype(numpy_dtype(format.wide))


def _as_linalg(format: Format, direction: str) -> str:
    words = format._asdict() | {"widen": "arith.sitofp" if format is INT4 else "arith.extf"}
    if direction == "quantize":
        words["largest"] = format.largest
    template = Path(__file__).with_name("linalg").joinpath(f"{direction}.mlir.in").read_text()
    return re.sub(r"\{(\w+)\}", lambda word: str(words[word[1]]), template)


def _case(format: Format, direction: str) -> Case:
    name, build = f"{format.name}_{direction}", getattr(block_formats, direction)
    sources: dict[str, tuple[Source, str]] = {
        "loops": (lambda: ModuleOp([build(format).op]), name),
        "linalg": (partial(_as_linalg, format, direction), direction),
    }
    reference = block_formats.quantize_in_numpy if direction == "quantize" else _restored
    return Case(
        name,
        sources,
        partial(_operands, format, direction),
        partial(reference, format),
        model=(1 << 25,),
        moderate=(128 * 8219,),
        small=(128 * 37,),
        fast_math=False,
        launch_shape=partial(block_formats.launch_shape, format),
    )


FORMAT_CASES = (
    *(_case(format, "quantize") for format in FLOAT_FORMATS),
    *(_case(format, "dequantize") for format in (*FLOAT_FORMATS, INT4)),
)

"""The reader as a frontend of xDSL's: `xdsl-opt -f nv-mlir`."""

import math
import re
from dataclasses import dataclass
from typing import IO, Any, cast

from xdsl.context import Context
from xdsl.dialects.builtin import (
    BytesAttr,
    DenseIntOrFPElementsAttr,
    FloatAttr,
    IntegerAttr,
    ModuleOp,
)
from xdsl.ir import Attribute
from xdsl.utils.frontend import Frontend

from ..dialect import Constant, ConstantAttr, Kind, dtype_of
from ..dialect.errors import name_of
from .dense import DenseAttr, Elements, code_size
from .parser import parse


@dataclass(frozen=True)
class NvMlirFrontend(Frontend):
    """Reads MLIR's own syntax. Upstream's ops stay unregistered, so xDSL's passes skip them."""

    name = "nv-mlir"

    def parse(self, ctx: Context, input: IO[bytes], input_name: str) -> ModuleOp:
        text = re.sub(r"\r\n?", "\n", input.read().decode("utf-8-sig"))
        module = parse(text, input_name, allow_unregistered=ctx.allow_unregistered)
        for op in module.walk():
            value = op.properties.get("value")
            if isinstance(value, ConstantAttr) and name_of(op) == "arith.constant" and op.results:
                plain = printable(value.data, op.results[0].type)
                op.properties["value"] = value if plain is None else plain
        return module


def printable(constant: Constant, type: Attribute) -> Attribute | None:
    """An attribute with the same bits that mlir-opt can read back, where xDSL has one."""
    if (dtype := dtype_of(getattr(type, "element_type", type))) is None:
        return None
    if type.name != "vector":
        if constant.type != dtype.type:
            return None
        if dtype.kind in Kind.INTEGER | Kind.BOOL:
            return IntegerAttr(int(constant.value), cast(Any, type))
        is_exact = dtype.kind in Kind.FLOAT and not math.isnan(constant.value)
        return FloatAttr(constant.value, cast(Any, type)) if is_exact else None
    raw = b"".join(code.to_bytes(code_size(dtype), "little") for code in constant.codes)
    elements = Elements.of(type, raw)
    if dtype.kind not in Kind.INTEGER:
        return DenseAttr(elements)
    raw = (elements.raw or b"") * (elements.count if elements.is_splat else 1)
    return DenseIntOrFPElementsAttr(cast(Any, type), BytesAttr(raw))

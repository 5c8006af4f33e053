"""The names that mlir-opt makes up for values, which its generic form lacks.

They say nothing, and without them both printings of a program give the same CUDA. Those that may
name a kernel's parameter stay: of a function's arguments, and of `memref.alloc`.
"""

import re
from collections.abc import Iterable

from xdsl.ir import Operation, SSAValue

_RESULTS = {
    "arith": r"c-?\d+(_[su]?i\d+)?|cst|true|false|sum|overflow|low|high",
    "complex": "cst",
    "index": r"idx-?\d+|true|false",
    "gpu": r"\w+_(id|dim|dim_blocks)_[xyz]|shuffleResult|valid",
    "linalg": "mapped|reduced|transposed|broadcasted",
    "memref": "alloca|assume_align|cast|dim|rank|(collapse|expand)_shape|(sub)?view|reshape|"
    "transpose|reinterpret_cast|memspacecast|intptr|base_buffer|offset|sizes|strides",
    "tensor": "cast|dim|rank|collapsed|expanded|reshape|(extracted|inserted)(_slice)?|padded|"
    "concat|from_elements|generated|splat",
    "vector": "res[12]|dest|accumulated_value",
}
_BY_DIALECT = {dialect: re.compile(pattern) for dialect, pattern in _RESULTS.items()}
_ARGUMENTS = re.compile(r"arg\d+|in|out|init")


def forget_made_up_names(op: Operation, name: str) -> None:
    """In an op of upstream's or a function, but not in the ops inside it."""
    if pattern := _BY_DIALECT.get(name.partition(".")[0]):
        _forget(op.results, pattern)
    blocks = [block for region in op.regions for block in region.blocks]
    for block in blocks[1:] if name in ("func.func", "gpu.func") else blocks:
        _forget(block.args, _ARGUMENTS)


def _forget(values: Iterable[SSAValue], pattern: re.Pattern[str]) -> None:
    for value in values:
        if pattern.fullmatch(value.name_hint or ""):
            value.name_hint = None

"""The globals that launchers use, as definitions for global.cuh."""

from base64 import b64encode
from collections.abc import Iterable, Iterator

from xdsl.ir import Operation

from ...dialect import GetGlobalOp, GlobalOp
from ...dialect.types.layout import round_up
from ..names import Names

_TEXT_LENGTH = 16_000  # MSVC takes no longer literal.


class Globals:
    def __init__(self, ops: Iterable[Operation], namespace: str, index_bits: int) -> None:
        self._ops = {op.sym_name.data: op for op in ops if isinstance(op, GlobalOp)}
        self._namespace = f"xdsl_nv_host::globals::{namespace or 'unnamed'}"
        self._index_bits = index_bits
        self._names = Names()
        self._used: dict[str, str] = {}

    def name_for(self, op: GetGlobalOp) -> str:
        if op.text not in self._ops or self._ops[op.text].type != op.result.type:
            op.fail(f"needs an nv.global @{op.text} of {op.result.type}")
        if op.text not in self._used:
            self._used[op.text] = self._names.fresh(op.text)
        return f"{self._namespace}::{self._used[op.text]}"

    def definitions(self) -> str:
        lines = [line for each in self._used.items() for line in self._definition(*each)]
        return "\n".join([f"namespace {self._namespace} {{", *lines, "}\n"]) if lines else ""

    def _definition(self, symbol: str, name: str) -> Iterator[str]:
        op, bits = self._ops[symbol], self._index_bits
        size, data = op.size(bits), op.data
        if data is not None and len(data) != size:
            op.fail(f"was made for another width of index than index_bits={bits}")
        texts = "nullptr"
        if digits := b64encode((data or b"").rstrip(b"\0")).decode():
            yield f"static const char* const {(texts := self._names.fresh(f'{name}_data'))}[] = {{"
            for start in range(0, len(digits), _TEXT_LENGTH):
                yield f'    "{digits[start : start + _TEXT_LENGTH]}",'
            yield "    nullptr};"
        # Whole words, since that is what the atomics of a packed store reach.
        yield f"static ::xdsl_nv_host::support::Global {name}({round_up(size or 1, 4)}, {texts});"

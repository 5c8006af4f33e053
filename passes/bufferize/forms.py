"""Checks the form of the ops on tensors, since xDSL has no verifier for many of them."""

from xdsl.ir import Block, Operation, Region

from ...dialect.errors import counted, listed, name_of
from ..convert.properties import Unsupported
from .layouts import is_ranked, is_tensor
from .operands import first_init, is_structured_on_tensors

# A letter for each operand, result and region: a Ranked tensor, any Tensor, an Index, a value that
# is No tensor, Anything, or a Body. `*` repeats the last letter any number of times.
_FORMS = {
    "I*:R:": "tensor.empty",
    "TI:I:": "tensor.dim",
    "T:I:": "tensor.rank",
    "RI*:N:": "tensor.extract",
    "NRI*:R:": "tensor.insert",
    "RI*:R:": "tensor.extract_slice tensor.expand_shape",
    "RRI*:R:": "tensor.insert_slice linalg.unpack",
    "RRN*:R:": "linalg.pack",
    "RRI*::": "tensor.parallel_insert_slice",
    "R:R:": "tensor.collapse_shape tensor.bitcast",
    "RR:R:": "tensor.reshape linalg.softmax",
    "T:T:": "tensor.cast",
    "RI*:R:B": "tensor.pad",
    "RR*:R:": "tensor.concat",
    "N*:R:": "tensor.from_elements",
    "NI*:R:": "tensor.splat",
    "I*:R:B": "tensor.generate",
    ":R:": "arith.constant",
    "A*:R:": "bufferization.alloc_tensor",
    "N:R:": "bufferization.to_tensor",
    "T:N:": "bufferization.to_buffer bufferization.to_memref",
    "RA:R*:": "bufferization.materialize_in_destination",
    "T::": "bufferization.dealloc_tensor",
    "RN*:N:": "vector.transfer_read",
    "NRN*:R:": "vector.transfer_write",
    "NNNA*:A*:B": "scf.for",
    "A*:A*:B": "scf.forall affine.for",
    "A*:A*:BB": "scf.while",
    "N:A*:BB": "scf.if",
    "N:A*:BB*": "scf.index_switch",
    "N*:A*:BB": "affine.if",
}
_BY_NAME = {name: form.split(":") for form, names in _FORMS.items() for name in names.split()}
_NOUNS = {
    "R": "a ranked tensor",
    "T": "a tensor",
    "I": "an index",
    "N": "a value other than a tensor",
}


def terminator(part: Region | Block) -> Operation:
    block = part if isinstance(part, Block) else part.first_block
    if block is None or block.last_op is None:
        raise Unsupported("needs a terminator in each of its blocks")
    return block.last_op


def check_form(op: Operation) -> None:
    """For an op that takes or gives a tensor."""
    if (form := _BY_NAME.get(name_of(op))) is None:
        if not is_structured_on_tensors(op):
            return
        form = ["AA*", "R*", "B"]
    for letters, noun, types in zip(
        form, ("operand", "result"), (op.operand_types, op.result_types), strict=False
    ):
        for letter, type in zip(_spelled(letters, noun, len(types)), types, strict=True):
            fits = {"R": is_ranked(type), "T": is_tensor(type), "N": not is_tensor(type)}
            if not fits.get(letter, letter == "A" or type.name == "index"):
                raise Unsupported(f"needs {_NOUNS[letter]}, not {type}")
    _spelled(form[2], "region", len(op.regions))
    for region in op.regions:
        if len(region.blocks) != 1:
            raise Unsupported(f"needs one block in each region, not {len(region.blocks)}")
        terminator(region)
    if is_structured_on_tensors(op) or name_of(op) in ("scf.for", "scf.forall", "affine.for"):
        inits = op.operand_types[max(first_init(op), 0) :]
        if inits != op.result_types:
            raise Unsupported(f"needs inits of its result types, not {listed(inits)}")


def _spelled(letters: str, noun: str, count: int) -> str:
    if not letters.endswith("*"):
        if count != len(letters):
            raise Unsupported(f"needs {counted(len(letters), noun)}, not {count}")
        return letters
    if count < (least := len(letters) - 2):
        raise Unsupported(f"needs at least {counted(least, noun)}, not {count}")
    return letters[:least] + letters[-2] * (count - least)

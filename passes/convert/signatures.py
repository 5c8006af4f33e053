"""How many operands, results and regions each upstream op has.

xDSL has no class for many of them, and so no verifier. The rules rely on this check instead.
"""

from typing import NamedTuple

from xdsl.ir import Operation

from ...dialect.errors import counted, name_of
from ...dialect.types.layout import is_memref, type_problem
from .properties import Unsupported
from .vectors import flat_type


class Signature(NamedTuple):
    """Each count is exact, as in `2`, a range, as in `1-2`, or a minimum, as in `1+`."""

    operands: str
    results: str
    regions: str = "0"


_BY_DIALECT: dict[str, dict[Signature, str]] = {
    "affine": {
        Signature("0+", "1"): "apply min max",
        Signature("1+", "1"): "load vector_load linearize_index",
        Signature("2+", "0"): "store vector_store",
        Signature("1+", "1+"): "delinearize_index",
        Signature("0+", "0+", "1"): "for parallel",
        Signature("0+", "0+", "2"): "if",
    },
    "arith": {
        Signature("2", "1"): "*",
        Signature("0", "1"): "constant",
        Signature("1", "1"): "negf bitcast extf extsi extui truncf trunci index_cast index_castui "
        "fptosi fptoui sitofp uitofp",
        Signature("2", "2"): "addui_extended mulsi_extended mului_extended",
        Signature("3", "1"): "select",
    },
    "cf": {Signature("1", "0"): "assert"},
    "complex": {
        Signature("1", "1"): "*",
        Signature("0", "1"): "constant",
        Signature("2", "1"): "add sub mul div pow atan2 eq neq create",
    },
    "func": {Signature("0+", "0+"): "call"},
    "gpu": {
        Signature("0", "1"): "*",
        Signature("0", "0"): "barrier",
        Signature("0+", "0"): "printf",
        Signature("3", "2"): "shuffle",
        Signature("1", "1", "0-1"): "all_reduce",
        Signature("1", "1"): "subgroup_reduce",
        Signature("0", "0", "1"): "module func",
        Signature("6+", "0-1", "1"): "launch",
    },
    "index": {
        Signature("2", "1"): "*",
        Signature("0", "1"): "constant bool.constant sizeof",
        Signature("1", "1"): "casts castu",
    },
    "linalg": {Signature("1+", "0+", "0-1"): "*", Signature("0", "1"): "index"},
    "math": {
        Signature("1", "1"): "*",
        Signature("2", "1"): "atan2 copysign fpowi ipowi powf",
        Signature("3", "1"): "fma",
    },
    "memref": {
        Signature("0+", "1"): "alloc alloca",
        Signature("0", "1"): "get_global",
        Signature("1", "0"): "dealloc",
        Signature("1", "0-1"): "assume_alignment",
        Signature("1", "1"): "cast memory_space_cast collapse_shape rank transpose",
        Signature("1+", "1"): "load subview expand_shape reinterpret_cast",
        Signature("1", "2+"): "extract_strided_metadata",
        Signature("2", "0"): "copy",
        Signature("2", "1"): "dim reshape",
        Signature("2+", "0"): "store",
        Signature("2+", "1"): "atomic_rmw view",
        Signature("1+", "1", "1"): "generic_atomic_rmw",
        Signature("0", "0+", "1"): "alloca_scope",
    },
    "printf": {Signature("0+", "0"): "print_format", Signature("1", "0"): "print_char print_int"},
    "scf": {
        Signature("0", "0+", "1"): "execute_region",
        Signature("0+", "0+", "1"): "forall parallel",
        Signature("3+", "0+", "1"): "for",
        Signature("1", "0+", "2"): "if",
        Signature("0+", "0+", "2"): "while",
        Signature("1", "0+", "1+"): "index_switch",
    },
    "ub": {Signature("0", "1"): "poison"},
    "vector": {
        Signature("0", "1"): "step constant_mask",
        Signature("0-1", "0"): "print",
        Signature("1", "1"): "bitcast broadcast splat shape_cast transpose extract_strided_slice",
        Signature("1", "2"): "deinterleave",
        Signature("2", "2"): "scan",
        Signature("1", "1+"): "to_elements",
        Signature("1-2", "1"): "extractelement reduction",
        Signature("1+", "1"): "from_elements load extract create_mask",
        Signature("2", "1"): "shuffle interleave insert_strided_slice multi_reduction",
        Signature("2-3", "1"): "insertelement outerproduct",
        Signature("2+", "0"): "store transfer_write",
        Signature("2+", "1"): "transfer_read insert",
        Signature("3", "1"): "fma contract",
        Signature("1-2", "0-1", "1"): "mask",
        Signature("3+", "0"): "maskedstore compressstore",
        Signature("3+", "1"): "maskedload expandload",
        Signature("4+", "0"): "scatter",
        Signature("4+", "1"): "gather",
    },
}
_SIGNATURES = {
    f"{dialect}.{name}": signature
    for dialect, rows in _BY_DIALECT.items()
    for signature, names in rows.items()
    for name in names.split()
}
_LEFT_TO_RULES = ("tensor", "unranked_memref", "gpu.async.token")
"""Types that some rule accepts, or has advice for."""


def signature_of(name: str) -> Signature | None:
    return _SIGNATURES.get(name) or _SIGNATURES.get(f"{name.partition('.')[0]}.*")


def check_signature(op: Operation) -> None:
    """Also that CUDA has its types."""
    for type in (*op.operand_types, *op.result_types):
        value = type.element_type if is_memref(type) else type
        if value.name not in _LEFT_TO_RULES and (problem := type_problem(flat_type(value))):
            raise Unsupported(f"cannot be converted for {type}: {problem}")
    if any(len(region.blocks) > 1 for region in op.regions):
        raise Unsupported("has a region of several blocks, which only cf's branches may join")
    found = {"operand": op.operands, "result": op.results, "region": op.regions}
    for allowed, (noun, parts) in zip(signature_of(name_of(op)) or (), found.items(), strict=False):
        low, _, high = allowed.removesuffix("+").partition("-")
        is_open = allowed.endswith("+")
        if len(parts) < int(low) or (not is_open and len(parts) > int(high or low)):
            start = "at least " if is_open else f"{low} or " if high else ""
            raise Unsupported(f"needs {start}{counted(int(high or low), noun)}, not {len(parts)}")

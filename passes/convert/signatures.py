"""How many operands, results and regions each upstream op has.

xDSL has no class for many of them, and so no verifier. The rules rely on this check instead.
"""

from typing import NamedTuple

from xdsl.ir import Operation

from ...dialect.errors import counted, name_of
from ...dialect.types.elements import is_tile
from ...dialect.types.layout import is_memref, type_problem
from .properties import Unsupported
from .vectors import flat_type


class Arity(NamedTuple):
    """Each count is exact, as in `2`, a range, as in `1-2`, or a minimum, as in `1+`."""

    operands: str
    results: str
    regions: str = "0"


_BY_DIALECT: dict[str, dict[Arity, str]] = {
    "affine": {
        Arity("0+", "1"): "apply min max",
        Arity("1+", "1"): "load vector_load linearize_index",
        Arity("2+", "0"): "store vector_store",
        Arity("1+", "1+"): "delinearize_index",
        Arity("0+", "0+", "1"): "for parallel",
        Arity("0+", "0+", "2"): "if",
    },
    "arith": {
        Arity("2", "1"): "*",
        Arity("0", "1"): "constant",
        Arity("1", "1"): "negf bitcast extf extsi extui truncf trunci index_cast index_castui "
        "fptosi fptoui sitofp uitofp",
        Arity("2", "2"): "addui_extended mulsi_extended mului_extended",
        Arity("3", "1"): "select",
    },
    "cf": {Arity("1", "0"): "assert"},
    "complex": {
        Arity("1", "1"): "*",
        Arity("0", "1"): "constant",
        Arity("2", "1"): "add sub mul div pow atan2 eq neq create",
    },
    "func": {Arity("0+", "0+"): "call"},
    "gpu": {
        Arity("0", "1"): "*",
        Arity("0", "0"): "barrier",
        Arity("0+", "0"): "printf",
        Arity("3", "2"): "shuffle",
        Arity("1", "1", "0-1"): "all_reduce",
        Arity("1", "1"): "subgroup_reduce",
        Arity("0", "0", "1"): "module func",
        Arity("6+", "0-1", "1"): "launch",
    },
    "index": {
        Arity("2", "1"): "*",
        Arity("0", "1"): "constant bool.constant sizeof",
        Arity("1", "1"): "casts castu",
    },
    "linalg": {Arity("1+", "0+", "0-1"): "*", Arity("0", "1"): "index"},
    "math": {
        Arity("1", "1"): "*",
        Arity("2", "1"): "atan2 copysign fpowi ipowi powf",
        Arity("3", "1"): "fma",
    },
    "memref": {
        Arity("0+", "1"): "alloc alloca",
        Arity("0", "1"): "get_global",
        Arity("1", "0"): "dealloc",
        Arity("1", "0-1"): "assume_alignment",
        Arity("1", "1"): "cast memory_space_cast collapse_shape rank transpose",
        Arity("1+", "1"): "load subview expand_shape reinterpret_cast",
        Arity("1", "2+"): "extract_strided_metadata",
        Arity("2", "0"): "copy",
        Arity("2", "1"): "dim reshape",
        Arity("2+", "0"): "store",
        Arity("2+", "1"): "atomic_rmw view",
        Arity("1+", "1", "1"): "generic_atomic_rmw",
        Arity("0", "0+", "1"): "alloca_scope",
    },
    "printf": {Arity("0+", "0"): "print_format", Arity("1", "0"): "print_char print_int"},
    "scf": {
        Arity("0", "0+", "1"): "execute_region",
        Arity("0+", "0+", "1"): "forall parallel",
        Arity("3+", "0+", "1"): "for",
        Arity("1", "0+", "2"): "if",
        Arity("0+", "0+", "2"): "while",
        Arity("1", "0+", "1+"): "index_switch",
    },
    "ub": {Arity("0", "1"): "poison"},
    "vector": {
        Arity("0", "1"): "step constant_mask",
        Arity("0-1", "0"): "print",
        Arity("1", "1"): "bitcast broadcast splat shape_cast transpose extract_strided_slice",
        Arity("1", "2"): "deinterleave",
        Arity("2", "2"): "scan",
        Arity("1", "1+"): "to_elements",
        Arity("1-2", "1"): "extractelement reduction",
        Arity("1+", "1"): "from_elements load extract create_mask",
        Arity("2", "1"): "shuffle interleave insert_strided_slice multi_reduction",
        Arity("2-3", "1"): "insertelement outerproduct",
        Arity("2+", "0"): "store transfer_write",
        Arity("2+", "1"): "transfer_read insert",
        Arity("3", "1"): "fma contract",
        Arity("1-2", "0-1", "1"): "mask",
        Arity("3+", "0"): "maskedstore compressstore",
        Arity("3+", "1"): "maskedload expandload",
        Arity("4+", "0"): "scatter",
        Arity("4+", "1"): "gather",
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


def signature_of(name: str) -> Arity | None:
    return _SIGNATURES.get(name) or _SIGNATURES.get(f"{name.partition('.')[0]}.*")


def check_signature(op: Operation) -> None:
    """Also that CUDA has its types."""
    for type in (*op.operand_types, *op.result_types):
        value = type.element_type if is_memref(type) else type
        if is_tile(type) and op.name in ("func.call", "func.return"):
            continue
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

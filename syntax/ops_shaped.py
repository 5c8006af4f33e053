"""The syntax of memref, tensor and bufferization."""

from math import prod

from xdsl.dialects.builtin import AffineMapAttr, TensorType, UnitAttr
from xdsl.utils.mlir_lexer import MLIRTokenKind

from .constants import parse_constant
from .formats import KINDS, OpReader, element_of, form, numbered_enum, reads, shape_of

numbered_enum(
    "atomic",
    "addf addi assign maximumf maxs maxu minimumf mins minu mulf muli ori andi maxnumf minnumf",
)
KINDS["map"] = lambda r: AffineMapAttr(r.parser.parse_affine_map())

YIELD = "attrs (? %T* : T* )?"
FUNCTION_TYPE = ": ( T* ) -> R()"
_AT = "[ %index* ]"
_CAST = "%T attrs : T to R"
_SLICE = "$static_offsets:mixed $static_sizes:mixed $static_strides:mixed"
_RESHAPE = "%T $reassociation:list"

for _dialect in ("memref", "tensor"):
    form(_dialect, "cast", _CAST, "R")
    form(_dialect, "dim", "attrs %T , %index attrs : T", "index")
    form(_dialect, "rank", "%T attrs : T", "index")
    form(_dialect, "reshape", "attrs %T ( %S ) attrs : ( T , S ) -> R()", "R")
    form(_dialect, "collapse_shape", f"{_RESHAPE} attrs : T into R", "R")
    form(
        _dialect,
        "expand_shape",
        f"{_RESHAPE} output_shape $static_output_shape:mixed attrs : T into R",
        "R",
    )

form("memref", "alloc alloca", f"( %index* ) (? {_AT} )? attrs : T", "T", "alignment")
form("memref", "realloc", "%T (? ( %index ) )? attrs : T to R", "R", "alignment")
form("memref", "dealloc", "%T attrs : T")
form("memref", "load", f"%T {_AT} attrs : T", "element(T)", "nontemporal")
form("memref", "store", f"%element(T) , %T {_AT} attrs : T", "", "nontemporal")
form("memref", "copy", "%T , %R attrs : T to R")
form("memref", "memory_space_cast", _CAST, "R")
form("memref", "assume_alignment", "%T , $alignment:i32 attrs : T", "T")
form("memref", "get_global", "$name:symbol : T attrs", "T")
form("memref", "subview", f"%T {_SLICE} attrs : T to R", "R")
form("memref", "view", f"%T [ %index ] {_AT} attrs : T to R", "R")
form("memref", "transpose", "%T $permutation:map attrs : T to R", "R")
form("memref", "extract_strided_metadata", "%T : T -> R* attrs", "R")
form("memref", "extract_aligned_pointer_as_index", "%T : T -> R attrs", "R")
form(
    "memref",
    "reinterpret_cast",
    "%T to offset : $static_offsets:mixed , sizes : $static_sizes:mixed , "
    "strides : $static_strides:mixed attrs : T to R",
    "R",
)
form("memref", "atomic_rmw", f"$kind:atomic %V , %T {_AT} attrs : ( V , T ) -> R", "R")
form("memref", "generic_atomic_rmw", f"%T {_AT} : T region attrs", "element(T)")
form("memref", "atomic_yield", "%T attrs : T")
form("memref", "alloca_scope.return", YIELD)


@reads("memref", "alloca_scope")
def _alloca_scope(r: OpReader) -> None:
    r.read("(? -> R() )?")
    r.results += r.type_list("R")
    r.region(end="memref.alloca_scope.return")
    r.read("attrs")


@reads("memref", "global", "alignment")
def _global(r: OpReader) -> None:
    if r.parser.token.kind is MLIRTokenKind.STRING_LIT:
        r.read("$sym_visibility:string")
    r.read("$constant $sym_name:name : T")
    r.properties["type"] = type = r.type("T")
    if r.parser.accept("="):
        tensor = TensorType(element_of(type), shape_of(type))
        is_given = not r.parser.accept("uninitialized")
        r.properties["initial_value"] = (
            parse_constant(r.parser, tensor)[0] if is_given else UnitAttr()
        )
    r.read("attrs")


form("tensor", "empty", "( %index* ) attrs : T", "T")
form("tensor", "bitcast", _CAST, "R")
form("tensor", "extract", f"%T {_AT} attrs : T", "element(T)")
form("tensor", "insert", f"%element(T) into %T {_AT} attrs : T", "T")
form("tensor", "extract_slice", f"%T {_SLICE} attrs : T to R", "R")
form("tensor", "insert_slice", f"%S into %T {_SLICE} attrs : S into T", "T")
form("tensor", "parallel_insert_slice", f"%S into %T {_SLICE} attrs : S into T")
form("tensor", "concat", f"dim ( $dim:i64 ) %T* attrs {FUNCTION_TYPE}", "R")
form("tensor", "splat", f"%element(T) (? {_AT} )? attrs : T", "T")
form("tensor", "generate", "%index* region attrs : T", "T")
form("tensor", "yield", "attrs %T* attrs : T*")
form(
    "tensor",
    "pad",
    "%T $nofold low $static_low:mixed high $static_high:mixed region attrs : T to R",
    "R",
)


def from_elements(r: OpReader) -> None:
    r.read("%element(T)* attrs : T")
    if (count := prod(shape_of(r.type("T")))) != (given := len(r.groups[0][0])):
        raise ValueError(f"needs {count} operands for {r.type('T')}, not {given}")


form("tensor", "from_elements", from_elements, "T")

form(
    "bufferization",
    "alloc_tensor",
    "( %index* ) (? copy ( %T ) )? (? size_hint = %index )? attrs : T",
    "T",
    "memory_space",
)
form("bufferization", "clone", _CAST, "R")
form("bufferization", "dealloc_tensor", "%T attrs : T")
form("bufferization", "to_tensor", "%T $restrict $writable attrs : T to R", "R")
form("bufferization", "to_buffer", "%T $read_only attrs : attrs T to R", "R")
form(
    "bufferization",
    "materialize_in_destination",
    "%S in $restrict $writable %T attrs : ( S , T ) -> R()",
    "R",
)

"""The syntax of the vector dialect."""

from math import prod
from typing import cast

from xdsl.dialects.builtin import (
    AffineMapAttr,
    ArrayAttr,
    BoolAttr,
    DenseArrayBase,
    TensorType,
    VectorType,
    i1,
)
from xdsl.ir import Attribute
from xdsl.ir.affine import AffineDimExpr, AffineMap

from ..dialect.errors import name_of
from .formats import (
    KINDS,
    TYPE_FUNCTIONS,
    OpReader,
    case_of,
    create,
    element_of,
    form,
    named_enum,
    reads,
    shape_of,
)
from .ops_linalg import read_traits
from .ops_scalar import FAST, NOT_FAST
from .ops_shaped import YIELD, from_elements
from .unregistered import enum


def _in_angle_brackets(name: str, cases: str) -> None:
    def read(r: OpReader) -> Attribute:
        if r.parser.token.text != "<":
            return r.parser.parse_attribute()
        r.parser.require("<")
        case = case_of(r, name)
        r.parser.require(">")
        return enum(name, case)

    named_enum(name, name, cases)
    KINDS[name] = read


_in_angle_brackets(
    "vector.kind", "add mul minui minsi minnumf maxui maxsi maxnumf and or xor minimumf maximumf"
)
_in_angle_brackets("vector.punctuation", "no_punctuation newline comma open close")
TYPE_FUNCTIONS["lanes"] = lambda type: [element_of(type)] * prod(shape_of(type))

_ADD = ("vector.kind", "add")
_AT = "%T [ %index* ]"
_KIND = "$kind:vector.kind"

form("vector", "bitcast shape_cast broadcast type_cast", "%T attrs : T to R", "R")
form("vector", "splat", "%element(T) attrs : T", "T")
form("vector", "step", "attrs : T", "T")
form("vector", "from_elements", from_elements, "T")
form("vector", "to_elements", "%T attrs : T", "lanes(T)")
form("vector", "constant_mask", "$mask_dim_sizes:array attrs : T", "T")
form("vector", "create_mask", "%index* attrs : T", "T")
form("vector", "fma", "%T , %T , %T attrs : T", "T")
form("vector", "extract", "%T $static_position:mixed attrs : R from T", "R")
form("vector", "insert", "%S , %T $static_position:mixed attrs : S into T", "T")
form("vector", "extractelement", "%T [ (? %P : P )? ] attrs : T", "element(T)")
form("vector", "insertelement", "%element(T) , %T [ (? %P : P )? ] attrs : T", "T")
form("vector", "extract_strided_slice", "%T attrs : T to R", "R", "offsets sizes strides")
form("vector", "insert_strided_slice", "%S , %T attrs : S into T", "T", "offsets strides")
form("vector", "interleave", "%T , %T attrs : T -> R", "R")
form("vector", "deinterleave", "%T attrs : T -> R", "R R")
form("vector", "transpose", "%T , $permutation:array attrs : T to R", "R")
form("vector", "reduction", f"{_KIND} , %T (? , %R )? {FAST} : T into R", "R", fastmath=NOT_FAST)
form("vector", "multi_reduction", f"{_KIND} , %T , %R attrs $reduction_dims:array : T to R", "R")
form("vector", "scan", f"{_KIND} , %T , %R attrs : T , R", "T R", "reduction_dim inclusive")
form("vector", "load", f"{_AT} attrs : T , V", "V", "nontemporal")
form("vector", "store", f"%V , {_AT} attrs : T , V", "", "nontemporal")
form("vector", "maskedload expandload", f"{_AT} , %M , %V attrs : T , M , V into R", "R")
form("vector", "maskedstore compressstore", f"{_AT} , %M , %V attrs : T , M , V")
form("vector", "gather", f"{_AT} [ %I ] , %M , %V attrs : T , I , M , V into R", "R")
form("vector", "scatter", f"{_AT} [ %I ] , %M , %V attrs : T , I , M , V")
form("vector", "yield", YIELD)


@reads("vector", "print", "stringLiteral", punctuation=("vector.punctuation", "newline"))
def _print(r: OpReader) -> None:
    # Without an operand, the next op's results may follow.
    start = r.parser.pos
    if r.parser.is_at_operand():
        r.parser.operand()
        has_operand = r.parser.accept(":") and not r.parser.token.text.isdecimal()
        r.parser.resume_from(start)
        r.read("%T : T" if has_operand else "")
    text = "(? str $stringLiteral:string )?"
    r.read(f"{text} (? punctuation $punctuation:vector.punctuation )? {text} attrs")


@reads("vector", "shuffle")
def _shuffle(r: OpReader) -> None:
    r.read("%T , %S $mask:array attrs : T , S")
    count = len(cast(DenseArrayBase, r.properties["mask"]))
    r.results.append(VectorType(element_of(r.type("T")), [count, *shape_of(r.type("T"))[1:]]))


@reads("vector", "outerproduct", kind=_ADD)
def _outer_product(r: OpReader) -> None:
    r.read("%T , %S (? , %R )? attrs : T , S")
    left, right = r.type("T"), r.type("S")
    shape = shape_of(left) + (shape_of(right) if right.name == "vector" else ())
    r.types["R"] = VectorType(element_of(left), shape)
    r.results.append(r.type("R"))


@reads("vector", "contract", "indexing_maps iterator_types", kind=_ADD)
def _contract(r: OpReader) -> None:
    read_traits(r, "vector.iterator_type")
    r.read("%T , %S , %R attrs : T , S into R")
    r.results.append(r.type("R"))


@reads("vector", "mask")
def _mask(r: OpReader) -> None:
    r.read("%M (? , %P )? region attrs : M (? -> R() )?")
    r.results += r.type_list("R")
    r.types["P"] = r.results[:1]
    last = r.regions[0].blocks[0].last_op if r.regions[0].blocks else None
    if last and last.parent and name_of(last) != "vector.yield":
        last.parent.add_op(r.implied(create("vector.yield", last.results)))


def _transfer(r: OpReader) -> None:
    """Gives it the properties and the type of mask that follow from T and V."""
    source, shape = r.type("T"), shape_of(r.type("V"))
    rank, element = len(shape_of(source)), element_of(source)
    count = len(shape) - (len(shape_of(element)) if element.name == "vector" else 0)
    map = r.attributes.get("permutation_map")
    if map is None:
        is_scalar = (rank, shape) == (0, (1,))
        if count > rank and not is_scalar:
            raise ValueError(f"needs a permutation_map between {source} and {r.type('V')}")
        minor = AffineMap.constant_map(0) if is_scalar else AffineMap.minor_identity(rank, count)
        map = r.attributes["permutation_map"] = AffineMapAttr(minor)
    if not isinstance(map, AffineMapAttr):
        raise ValueError(f"needs an affine map for permutation_map, not {map}")
    results = map.data.results
    r.attributes.setdefault("in_bounds", ArrayAttr([BoolAttr.from_bool(False)] * len(results)))
    pairs = zip(results, shape, strict=False)
    sizes = sorted((axis.position, n) for axis, n in pairs if isinstance(axis, AffineDimExpr))
    r.types["M"] = VectorType(i1, [size for _, size in sizes] or [1])


@reads("vector", "transfer_read", "permutation_map in_bounds")
def _transfer_read(r: OpReader) -> None:
    r.read(f"{_AT} , %element(T) (? , %M )? attrs : T , V")
    _transfer(r)
    r.results.append(r.type("V"))


@reads("vector", "transfer_write", "permutation_map in_bounds")
def _transfer_write(r: OpReader) -> None:
    r.read(f"%V , {_AT} (? , %M )? attrs : V , T")
    _transfer(r)
    r.results += [r.type("T")] * isinstance(r.type("T"), TensorType)

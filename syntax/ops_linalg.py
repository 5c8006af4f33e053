"""The syntax of linalg."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import cast

from xdsl.dialects.builtin import AffineMapAttr, ArrayAttr, DictionaryAttr, StringAttr
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.irdl import IRDLOperation

from ..dialect.errors import name_of
from .formats import FORMS, OpReader, create, element_of, form, reads, shape_of
from .named_bodies import give_body
from .named_ops import MEMOIZED, NAMED_OPS, WITH_OWN_MAPS, default_maps
from .unregistered import enum, find

_OPERANDS = "(? ins ( (? %I* : I* )? ) )? (? outs ( (? %O* : O* )? ) )?"

form("linalg", "yield", "attrs (? %T* attrs : T* )?")
form("linalg", "index", "$dim:i64 attrs : T", "T")
form(
    "linalg",
    "softmax",
    "attrs dimension ( $dimension:i64 ) ins ( %I : I ) outs ( %O : O ) (? -> R* )?",
    "R",
)
_TILING = (
    "(? outer_dims_perm = $outer_dims_perm:array )? inner_dims_pos = $inner_dims_pos:array "
    "inner_tiles = $static_inner_tiles:mixed into %R attrs : T -> R"
)


@reads("linalg", "pack unpack", "outer_dims_perm inner_dims_pos static_inner_tiles")
def _packing(r: OpReader) -> None:
    r.read("%T (? padding_value ( %P : P ) )?" if r.name == "linalg.pack" else "%T")
    r.read(_TILING)
    r.groups.insert(1, r.groups.pop())  # The destination is written last.
    r.results.append(r.type("R"))


@lru_cache(256)
def _iterator_types(name: str, words: tuple[str, ...]) -> Attribute:
    return ArrayAttr([enum(name, word) for word in words])


def read_traits(r: OpReader, iterator_type: str) -> None:
    """A dictionary or its alias, in which iterator types may be strings."""
    if r.parser.token.text == "{":
        r.read("attrs")
    elif isinstance(traits := r.parser.parse_attribute(), DictionaryAttr):
        r.attributes.update(traits.data)
    kinds = r.attributes.get("iterator_types")
    if not isinstance(kinds, ArrayAttr) or "indexing_maps" not in r.attributes:
        raise ValueError("needs lists of indexing_maps and iterator_types")
    kinds = cast(ArrayAttr[Attribute], kinds).data
    words = tuple(kind.data for kind in kinds if isinstance(kind, StringAttr))
    if wrong := set(words) - {"parallel", "reduction", "window"}:
        raise ValueError(f"needs parallel or reduction for an iterator type, not {min(wrong)}")
    if len(words) == len(kinds):
        r.attributes["iterator_types"] = _iterator_types(iterator_type, words)


def _results(r: OpReader) -> None:
    r.read("(? -> R() (? , S* )? )?")  # xDSL also takes several without parentheses.
    r.results += r.type_list("R") + r.type_list("S")


@reads("linalg", "generic", "indexing_maps iterator_types doc library_call")
def _generic(r: OpReader) -> None:
    read_traits(r, "linalg.iterator_type")
    r.read(_OPERANDS)
    if r.parser.accept("attrs"):
        r.read("= attrs")
    r.region()
    _results(r)


def _named(r: OpReader) -> None:
    r.read("(? kind = $kind:attribute )? (? indexing_maps = $indexing_maps:attribute )?")
    r.read("(? < attrs > )? attrs")
    r.read(_OPERANDS)
    if r.parser.accept("attrs"):  # As xDSL writes them.
        r.read("=")
    r.read("attrs")
    _results(r)


def _destinations(r: OpReader, format: str) -> None:
    """For the ops that have no operand segments, and a result for each tensor that they write."""
    r.read(f"attrs {_OPERANDS} {format} attrs")
    r.varying = 0
    r.results += [type for type in r.type_list("O") if type.name == "tensor"]


for _name, _row in NAMED_OPS.items():
    form("linalg", _name.removeprefix("linalg."), _named, inherent=_row.inherent)
form("linalg", "transpose", lambda r: _destinations(r, "permutation = $permutation:array"))
form("linalg", "broadcast", lambda r: _destinations(r, "dimensions = $dimensions:array"))


def _payload(
    r: OpReader,
    name: str,
    attributes: Mapping[str, Attribute],
    operands: Sequence[SSAValue],
    results: Sequence[Attribute],
) -> Operation:
    if name in FORMS:
        return create(name, operands, results, attributes)
    if (known := r.parser.ctx.get_optional_op(name)) is None:
        raise ValueError(f"there is no op named {name}")
    own = known.get_irdl_definition().properties if issubclass(known, IRDLOperation) else ()
    return known.create(
        operands=operands,
        result_types=results,
        properties={key: value for key, value in attributes.items() if key in own},
        attributes={key: value for key, value in attributes.items() if key not in own},
    )


@reads("linalg", "map reduce")
def _with_payload(r: OpReader) -> None:
    """The short form, `{ arith.addf }`, names the one op of the body."""
    payload, is_reduce = None, r.name == "linalg.reduce"
    if r.parser.accept("{"):
        name = r.parser.parse_identifier()
        payload = name, r.parser.dictionary()
        r.parser.require("}")
    _destinations(r, "dimensions = $dimensions:array" if is_reduce else "")
    if payload is None:
        r.region(r.list_in("()", r.argument))
        return
    inputs, outputs = ([*map(element_of, r.type_list(group))] for group in "IO")
    block = Block(arg_types=inputs + outputs if is_reduce else inputs)
    operands = [*block.args[-1:], *block.args[:-1]] if is_reduce else block.args
    op = r.implied(_payload(r, *payload, operands, outputs[-1:]))
    block.add_ops([op, r.implied(create("linalg.yield", op.results))])
    r.regions.append(Region(block))


def _identities(types: Sequence[Attribute]) -> Attribute:
    identity = AffineMapAttr(AffineMap.identity(len(shape_of(types[-1])) if types else 0))
    return ArrayAttr([identity] * len(types))


def complete(op: Operation) -> None:
    """Gives a named op the body and the maps that its text leaves out."""
    name, maps = name_of(op), default_maps(op)
    if name not in WITH_OWN_MAPS:
        if maps is not None:
            op.attributes[MEMOIZED] = maps
    elif find(op, "indexing_maps") is None:
        if name == "linalg.contract":
            raise ValueError("needs indexing_maps")
        op.properties["indexing_maps"] = _identities(op.operand_types) if maps is None else maps
    give_body(op)

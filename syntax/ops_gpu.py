"""The syntax of the gpu dialect, and of xDSL's printf."""

import re
from collections.abc import Sequence
from typing import cast

from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    FunctionType,
    IntegerAttr,
    UnitAttr,
    i32,
    i64,
)
from xdsl.ir import Attribute, ParametrizedAttribute
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.utils.lexer import Input, Span

from .formats import INDEX, OpReader, form, named_enum, reads
from .ops_control import block_without_terminator
from .ops_shaped import YIELD

named_enum("dim", "gpu dim", "x y z")
named_enum("shuffle", "gpu shuffle_mode", "xor up down idx")
named_enum(
    "reduce",
    "gpu all_reduce_op",
    "add mul minui minsi minnumf maxui maxsi maxnumf and or xor minimumf maximumf",
)

_DESCRIPTION = re.compile(r"<block argument> of type '[^'\n]*' at index: (\d+) :")
_BOUND = "(? upper_bound $upper_bound:index )? attrs"
_POSITIONS = (
    "thread_id block_id block_dim grid_dim global_id cluster_id cluster_dim cluster_block_id "
    "cluster_dim_blocks"
)
form("gpu", _POSITIONS, f"$dimension:dim {_BOUND}", "index")
form("gpu", "lane_id", _BOUND, "index")
form("gpu", "subgroup_id subgroup_size num_subgroups", f"{_BOUND} : T", "T")
form("gpu", "barrier terminator", "attrs")
form("gpu", "return yield", YIELD)
form("gpu", "shuffle", "$mode:shuffle %T , %i32 , %i32 attrs : T", "T i1")
form("gpu", "all_reduce", "(? $op:reduce )? %T $uniform region attrs : ( T ) -> R()", "R")
form(
    "gpu",
    "subgroup_reduce",
    "$op:reduce %T $uniform "
    "(? cluster ( size = $cluster_size:i32 (? , stride = $cluster_stride:i32 )? ) )? "
    "attrs : ( T ) -> R()",
    "R",
    cluster_stride=IntegerAttr(1, i32),
)
form("gpu", "printf", "$format:string attrs (? , %T* : T* )?")
form("gpu", "host_register host_unregister", "%T attrs : T")
form("gpu", "dynamic_shared_memory", "attrs : T", "T")
form("gpu", "set_default_device", "attrs %i32")


def _dependencies(r: OpReader) -> list[Attribute]:
    """`async [%token]`. Gives the type of the op's own token, if it has one."""
    is_async = r.parser.accept("async")
    operands = r.list_in("[]", r.parser.operand) if r.parser.token.text == "[" else []
    if not (is_async or operands):
        r.add((), INDEX)
        return []
    token = cast(type[ParametrizedAttribute], r.parser.ctx.get_type("gpu.async.token")).new(())
    r.add(operands, token)
    return [token] * is_async


def _asynchronous(name: str, format: str, inherent: str = "") -> None:
    @reads("gpu", name, inherent)
    def _(r: OpReader) -> None:
        token = _dependencies(r)
        r.read(format)
        r.results += [r.type("R"), *token] if "R" in r.types else token


_asynchronous("wait", "attrs")
_asynchronous("dealloc", "%T attrs : T")
_asynchronous("memcpy memset", "%T , %S : T , S attrs")
_asynchronous(
    "alloc",
    "(? host_shared $hostShared:unit )? ( %index* ) (? [ %index* ] )? attrs : R",
    "hostShared",
)


def _pairs(r: OpReader, has_parentheses: bool) -> None:
    """`%a : f32, %b : i1`, as one group."""
    operands, types = list[UnresolvedOperand](), list[Attribute]()

    def pair() -> None:
        operands.append(r.parser.operand())
        r.parser.require(":")
        types.append(r.parser.parse_type())

    r.list_in("()", pair) if has_parentheses else r.parser.separated(pair)
    r.add(operands, types)


@reads("printf", "print_format", "format_str")
def _print_format(r: OpReader) -> None:
    r.read("$format_str:string")
    if r.parser.accept(","):
        _pairs(r, False)
    r.read("attrs")


@reads("gpu", "launch_func")
def _launch_func(r: OpReader) -> None:
    r.results += _dependencies(r)
    r.types["T"] = INDEX
    r.read("(? < %S : S > )? $kernel:attribute (? clusters in ( %T , %T , %T ) )?")
    r.read("blocks in ( %T , %T , %T ) threads in ( %T , %T , %T ) (? : T )?")
    r.read("(? dynamic_shared_memory_size %i32 )?")
    _pairs(r, True) if r.parser.accept("args") else r.add((), INDEX)
    r.read("attrs")
    waits, stream, *groups = r.groups
    r.groups = [waits, *groups[3:9], *groups[:3], *groups[9:], stream]


def _misprinted(r: OpReader, first: Parser.Argument) -> Parser.Argument:
    """MLIR 21 prints a description in place of the name of a gpu.launch's attribution.

    Arguments are numbered in order, so the name follows from that of the block's first.
    """
    match = _DESCRIPTION.match(r.parser.text, r.parser.pos)
    if not match or not (number := first.name.text.removeprefix("%arg")).isdecimal():
        r.parser.raise_error("expected a block argument")
    r.parser.resume_from(match.end())
    name = f"%arg{int(number) + int(match[1])}"
    return Parser.Argument(Span(0, len(name), Input(name, name)), r.parser.parse_type())


def _with_attributes(
    r: OpReader, name: str, first: Parser.Argument | None = None
) -> list[Parser.Argument]:
    """A list of arguments. Their dictionaries become the property `name`, if any has entries."""
    dictionaries: list[DictionaryAttr] = []

    def item() -> Parser.Argument:
        if first and r.parser.token.text == "<":
            return _misprinted(r, first)
        argument = r.parser.parse_argument()
        dictionaries.append(DictionaryAttr(r.parser.dictionary()))
        r.parser.parse_optional_location()
        return argument

    arguments = r.list_in("()", item)
    if any(dictionary.data for dictionary in dictionaries):
        r.properties[name] = ArrayAttr(dictionaries)
    return arguments


def _attributions(r: OpReader, first: Parser.Argument | None = None) -> list[Parser.Argument]:
    shared, private = (
        _with_attributes(r, f"{space}_attrib_attrs", first) if r.parser.accept(space) else []
        for space in ("workgroup", "private")
    )
    r.attributes["workgroup_attributions"] = IntegerAttr(len(shared), i64)
    return shared + private


def _level(
    r: OpReader, keyword: str
) -> tuple[Sequence[Parser.Argument], Sequence[Parser.Argument]]:
    """`blocks(%x, %y, %z) in (%sx = %a, %sy = %b, %sz = %c)`. Gives the ids and the sizes."""
    r.parser.require(keyword)
    ids = r.list_in("()", lambda: r.argument(INDEX))
    r.parser.require("in")
    sizes, operands = r.assignments()
    if not len(ids) == len(sizes) == 3:
        raise ValueError(f"needs three ids and three sizes for its {keyword}")
    r.groups += [([operand], INDEX) for operand in operands]
    return ids, r.typed(sizes, [INDEX] * 3)


@reads("gpu", "launch", "kernelFunc kernelModule")
def _launch(r: OpReader) -> None:
    r.results += _dependencies(r)
    has_clusters = r.parser.token.text == "clusters"
    cluster_ids, cluster_sizes = _level(r, "clusters") if has_clusters else ((), ())
    clusters, r.groups[1:] = r.groups[1:] or [((), INDEX)] * 3, []
    (block_ids, grid), (thread_ids, block) = _level(r, "blocks"), _level(r, "threads")
    r.groups += clusters
    r.read("(? dynamic_shared_memory_size %i32 )?")
    arguments = [*block_ids, *thread_ids, *grid, *block, *cluster_ids, *cluster_sizes]
    r.region(arguments + _attributions(r, arguments[0]))
    r.read("attrs")


@reads("gpu", "func", "known_block_size known_grid_size")
def _function(r: OpReader) -> None:
    r.attributes["sym_name"] = r.parser.parse_symbol_name()
    arguments = _with_attributes(r, "arg_attrs")
    r.read("(? -> R() )?")
    types = [argument.type for argument in arguments]
    r.properties["function_type"] = FunctionType.from_lists(types, r.type_list("R"))
    arguments += _attributions(r)
    if r.parser.accept("kernel"):
        r.attributes["gpu.kernel"] = UnitAttr()
    r.read("(? attributes attrs )?")
    r.region(arguments)


@reads("gpu", "module", "targets offloadingHandler")
def _module(r: OpReader) -> None:
    r.read("$sym_name:name (? < $offloadingHandler:attribute > )?")
    if r.parser.token.text == "[":
        r.read("$targets:attribute")
    r.read("(? attributes attrs )?")
    block_without_terminator(r)

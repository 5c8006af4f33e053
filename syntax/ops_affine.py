"""The syntax of the affine dialect."""

from xdsl.dialects.builtin import (
    AffineMapAttr,
    ArrayAttr,
    BoolAttr,
    DenseIntOrFPElementsAttr,
    IntegerAttr,
    TensorType,
    i32,
    i64,
)
from xdsl.ir import Attribute
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.parser import UnresolvedOperand
from xdsl.utils.mlir_lexer import MLIRTokenKind

from .affine import MapOfOperands
from .formats import INDEX, KINDS, OpReader, form, reads
from .ops_control import branches, carried, counters, results
from .ops_shaped import YIELD


def _subscripts(r: OpReader) -> Attribute:
    subscripts = MapOfOperands(r.parser)
    r.list_in("[]", subscripts.expression)
    r.add(subscripts.operands, INDEX)
    return subscripts.map


def _applied(r: OpReader) -> Attribute:
    """`#map(%dimensions)[%symbols]`, or the same of a set."""
    map, operands = r.parser.parse_attribute(), r.list_in("()", r.parser.operand)
    if r.parser.token.text == "[":
        operands += r.list_in("[]", r.parser.operand)
    r.add(operands, INDEX)
    return map


def _bound(r: OpReader) -> Attribute:
    if r.parser.is_at_operand():
        r.add([r.parser.operand()], INDEX)
        return AffineMapAttr(AffineMap(0, 1, (AffineExpr.symbol(0),)))
    if r.parser.token.kind not in (MLIRTokenKind.INTEGER_LIT, MLIRTokenKind.MINUS):
        return _applied(r)
    r.add((), INDEX)
    return AffineMapAttr(AffineMap.constant_map(r.parser.parse_integer()))


KINDS.update(subscripts=_subscripts, applied=_applied, bound=_bound)

form("affine", "apply min max", "$map:applied attrs", "index")
form("affine", "load", "%T $map:subscripts attrs : T", "element(T)")
form("affine", "store", "%element(T) , %T $map:subscripts attrs : T")
form("affine", "vector_load", "%T $map:subscripts attrs : T , V", "V")
form("affine", "vector_store", "%V , %T $map:subscripts attrs : T , V")
form("affine", "yield", YIELD)
form("affine", "delinearize_index", "%index into $static_basis:mixed() attrs : R*", "R")
form(
    "affine",
    "linearize_index",
    "$disjoint [ %index* ] by $static_basis:mixed() attrs : R",
    "R",
    disjoint=BoolAttr.from_bool(False),
)


@reads("affine", "for")
def _for(r: OpReader) -> None:
    counter = r.argument(INDEX)
    r.properties["step"] = IntegerAttr(1, INDEX)
    r.read("= (? max )? $lowerBoundMap:bound to (? min )? $upperBoundMap:bound")
    r.read("(? step $step:index )?")
    r.region([counter, *carried(r, "iter_args")], "affine.yield")
    r.read("attrs")


@reads("affine", "if")
def _if(r: OpReader) -> None:
    r.read("$condition:applied")
    branches(r, "affine.yield")


def _parallel_bounds(r: OpReader, side: str, keyword: str) -> list[UnresolvedOperand]:
    bounds = MapOfOperands(r.parser)

    def group() -> int:
        if r.parser.accept(keyword):
            return len(r.list_in("()", bounds.expression))
        bounds.expression()
        return 1

    sizes = r.list_in("()", group)
    type = TensorType(i32, [len(sizes)])
    r.properties[f"{side}BoundsGroups"] = DenseIntOrFPElementsAttr.from_list(type, sizes)
    r.properties[f"{side}BoundsMap"] = bounds.map
    return bounds.operands


@reads("affine", "parallel")
def _parallel(r: OpReader) -> None:
    arguments = counters(r)
    r.read("=")
    lower = _parallel_bounds(r, "lower", "max")
    r.read("to")
    r.add(lower + _parallel_bounds(r, "upper", "min"), INDEX)
    has_steps = r.parser.accept("step")
    steps = r.list_in("()", r.parser.parse_integer) if has_steps else [1] * len(arguments)
    r.properties["steps"] = ArrayAttr([IntegerAttr(step, i64) for step in steps])
    kinds = r.list_in("()", lambda: KINDS["atomic"](r)) if r.parser.accept("reduce") else []
    r.properties["reductions"] = ArrayAttr(kinds)
    results(r)
    r.region(arguments, "affine.yield")
    r.read("attrs")

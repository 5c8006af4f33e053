"""CUDA for the elements of vectors, arrays and structs."""

from xdsl.ir import Attribute

from ..dialect import ConstructOp, ExtractOp, InsertOp, SplatOp, StructType
from ..dialect.aggregates import ElementOp, element_count
from .emitter import Emitter, lowers
from .expr import ATOM, Expr, atom, subscript
from .literals import index_literal


@lowers(SplatOp)
def splat(op: SplatOp, out: Emitter) -> None:
    out.bind(op.result, out.named(op.input)._replace(per_lane=True))


@lowers(ConstructOp)
def construct(op: ConstructOp, out: Emitter) -> None:
    elements = ", ".join(out.value(element).plain for element in op.elements)
    if not isinstance(op.result.type, StructType):
        elements = f"{{{elements}}}"
    out.constant(op.result, atom(f"{out.type(op.result.type)}{{{elements}}}"))


def _element(op: ElementOp, out: Emitter, aggregate: Expr, type: Attribute) -> Expr:
    where = op.where
    if not isinstance(where, int | str):
        count = index_literal(element_count(type) or 0)
        return subscript(aggregate, out.probes.index(op, out.value(where), count))
    if isinstance(type, StructType):
        return atom(f"{aggregate.within(ATOM)}.{out.module.types.field(type, where)}")
    return subscript(aggregate, index_literal(int(where)))


@lowers(ExtractOp)
def extract(op: ExtractOp, out: Emitter) -> Expr:
    return _element(op, out, out.value(op.aggregate), op.aggregate.type)


@lowers(InsertOp)
def insert(op: InsertOp, out: Emitter) -> None:
    value = out.value(op.value)
    copy = out.variable(op.result, out.value(op.aggregate))
    out.line(f"{_element(op, out, atom(copy), op.aggregate.type)} = {value.plain};")

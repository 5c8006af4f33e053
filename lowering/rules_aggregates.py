"""CUDA for the elements of vectors, arrays and structs."""

from collections.abc import Sequence

from xdsl.ir import Attribute

from ..dialect import ConstructOp, ExtractOp, InsertOp, SplatOp, StructType
from ..dialect.ops.scalar.aggregates import ElementOp, element_count
from .emitter import Emitter, lowers
from .expr import Expr, atom, subscript
from .literals import index_literal
from .vectors import lanes_of


@lowers(SplatOp)
def splat(op: SplatOp, out: Emitter) -> None:
    out.bind(op.result, out.named(op.input)._replace(per_lane=True))


@lowers(ConstructOp)
def construct(op: ConstructOp, out: Emitter) -> None:
    elements = [out.value(element).plain for element in op.elements]
    out.constant(op.result, made_of(op.result.type, elements, out))


def made_of(type: Attribute, elements: Sequence[str], out: Emitter) -> Expr:
    if isinstance(type, StructType):
        return atom(f"{out.type(type)}{{{', '.join(elements)}}}")
    return atom(lanes_of(type).made_of(out.type(type), elements))


def _position(op: ElementOp, out: Emitter, type: Attribute) -> Expr:
    where = op.where
    if isinstance(where, int | str):
        return index_literal(int(where))
    return out.probes.index(op, out.value(where), index_literal(element_count(type) or 0))


def _field(op: ElementOp, out: Emitter, struct: StructType) -> str:
    return out.module.types.field(struct, op.known_position(struct) or 0)


@lowers(ExtractOp)
def extract(op: ExtractOp, out: Emitter) -> Expr:
    whole, type = out.value(op.aggregate), op.aggregate.type
    if isinstance(type, StructType):
        return atom(f"{whole}.{_field(op, out, type)}")
    return subscript(whole, _position(op, out, type))


@lowers(InsertOp)
def insert(op: InsertOp, out: Emitter) -> None:
    value, type = out.value(op.value).plain, op.aggregate.type
    copy = out.variable(op.result, out.value(op.aggregate))
    if isinstance(type, StructType):
        out.line(f"{copy}.{_field(op, out, type)} = {value};")
    else:
        out.line(lanes_of(type).assignment(copy, _position(op, out, type).plain, value))

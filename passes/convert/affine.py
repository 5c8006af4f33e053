"""Affine maps as arithmetic."""

from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
    AffineSymExpr,
)

from ... import dialect as nv
from ...dialect.builder import Term
from ...dialect.builder.control import Terms, index, make
from .properties import Unsupported


def evaluated(expr: AffineExpr, dims: Terms, symbols: Terms = ()) -> Term:
    if isinstance(expr, AffineConstantExpr):
        return index(expr.value)
    if isinstance(expr, AffineDimExpr | AffineSymExpr):
        return (dims if isinstance(expr, AffineDimExpr) else symbols)[expr.position]
    assert isinstance(expr, AffineBinaryOpExpr)
    a, b = (evaluated(side, dims, symbols) for side in (expr.lhs, expr.rhs))
    ops = {"Add": nv.AddOp, "Mul": nv.MulOp, "Mod": nv.RemainderOp, "CeilDiv": nv.CeilDivOp}
    return make(ops[expr.kind.name], a, b) if expr.kind.name in ops else a // b


def applied(map: AffineMap, operands: Terms) -> list[Term]:
    if len(operands) != map.num_dims + map.num_symbols:
        raise Unsupported(f"has {len(operands)} operands for {map}")
    dims, symbols = operands[: map.num_dims], operands[map.num_dims :]
    return [evaluated(result, dims, symbols) for result in map.results]

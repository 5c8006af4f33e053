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
from ...dialect.numerics.dtypes import INDEX
from .properties import Unsupported


def evaluated(expr: AffineExpr, dims: Terms, symbols: Terms = ()) -> Term:
    if isinstance(expr, AffineConstantExpr):
        return index(expr.value)
    if isinstance(expr, AffineDimExpr | AffineSymExpr):
        operands = dims if isinstance(expr, AffineDimExpr) else symbols
        if expr.position >= len(operands):
            raise Unsupported(f"has no operand for {expr}")
        return operands[expr.position]
    assert isinstance(expr, AffineBinaryOpExpr)
    a, b = (evaluated(side, dims, symbols) for side in (expr.lhs, expr.rhs))
    ops = {"Add": nv.AddOp, "Mul": nv.MulOp, "Mod": nv.RemainderOp, "CeilDiv": nv.CeilDivOp}
    return make(ops[expr.kind.name], a, b) if expr.kind.name in ops else a // b


def require_indices(terms: Terms) -> Terms:
    for term in terms:
        if term.type != INDEX.type:
            raise Unsupported(f"needs an index, not {term.type}")
    return terms


def applied(map: AffineMap, operands: Terms) -> list[Term]:
    if len(operands) != map.num_dims + map.num_symbols:
        raise Unsupported(f"has {len(operands)} operands for {map}")
    require_indices(operands)
    dims, symbols = operands[: map.num_dims], operands[map.num_dims :]
    return [evaluated(result, dims, symbols) for result in map.results]

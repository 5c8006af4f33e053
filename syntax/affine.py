"""Affine expressions, of named dimensions or of operands."""

from xdsl.dialects.builtin import AffineMapAttr
from xdsl.ir.affine import AffineBinaryOpExpr, AffineBinaryOpKind, AffineExpr, AffineMap
from xdsl.parser import UnresolvedOperand

from ..dialect.xdsl_internals import ExtensibleAffineParser
from .scanner import Scanner


class SemiAffineParser(ExtensibleAffineParser):
    def semi_affine(self, lhs: AffineExpr, rhs: AffineExpr, operator: str) -> AffineExpr:
        # xDSL will not multiply or divide by a symbol, though it can hold the result.
        (kind,) = (kind for kind in AffineBinaryOpKind if kind.get_token() == operator)
        return AffineBinaryOpExpr(kind, lhs, rhs)


class MapOfOperands:
    """Reads expressions such as `%i * 2 + symbol(%n)`, which make one map."""

    def __init__(self, parser: Scanner) -> None:
        self._parser = parser
        self._dims: list[UnresolvedOperand] = []
        self._symbols: list[UnresolvedOperand] = []
        self._known: dict[tuple[str, int], AffineExpr] = {}
        self._results: list[AffineExpr] = []

    def expression(self) -> None:
        self._results.append(SemiAffineParser(self._parser.state).expression(self._leaf))

    def _leaf(self) -> AffineExpr | None:
        if is_symbol := self._parser.accept("symbol"):
            self._parser.require("(")
        elif not self._parser.is_at_operand():
            return None
        operand = self._parser.operand()
        if is_symbol:
            self._parser.require(")")
        if (key := (operand.operand_name, operand.index)) not in self._known:
            own = self._symbols if is_symbol else self._dims
            self._known[key] = (AffineExpr.symbol if is_symbol else AffineExpr.dimension)(len(own))
            own.append(operand)
        return self._known[key]

    @property
    def operands(self) -> list[UnresolvedOperand]:
        return self._dims + self._symbols

    @property
    def map(self) -> AffineMapAttr:
        return AffineMapAttr(AffineMap(len(self._dims), len(self._symbols), tuple(self._results)))

"""Which `index` values cannot be negative, and the cheaper division that they allow."""

from xdsl.ir import Operation, SSAValue

from .. import dialect as nv
from ..dialect.dtypes import INDEX, UI32, UI64, dtype_of
from ..dialect.rewriting import Replacement
from ..dialect.values import constant_integer

# Overflow of an index is undefined, so sums and products keep their sign.
_IF_ALL_ARE = (
    nv.AddOp,
    nv.MulOp,
    nv.DivOp,
    nv.CeilDivOp,
    nv.MinOp,
    nv.BitwiseOrOp,
    nv.BitwiseXorOp,
)
_IF_ANY_IS = (nv.MaxOp, nv.BitwiseAndOp)
_IF_THE_FIRST_IS = (nv.ModOp, nv.FmodOp, nv.LShiftOp, nv.RShiftOp)
_ALWAYS = (nv.IdOp, nv.ExtentOp, nv.DimOp, nv.AbsOp, nv.ReluOp)
_DIVISIONS = (nv.DivOp, nv.ModOp, nv.FmodOp, nv.RemainderOp)


class Signs:
    def __init__(self, index_bits: int) -> None:
        self._index_bits = index_bits
        self._known: set[SSAValue] = set()

    def learn(self, op: Operation) -> None:
        """Takes the ops in order, each before those in its regions."""
        if isinstance(op, nv.ForOp):
            if op.lower in self._known:
                self._known.add(op.body.block.args[0])
        elif len(op.results) == 1 and dtype_of(op.results[0].type) is INDEX and self._follows(op):
            self._known.add(op.results[0])

    def _follows(self, op: Operation) -> bool:
        known = [value in self._known for value in op.operands]
        if isinstance(op, nv.ConstantOp):
            return (constant_integer(op.result) or 0) >= 0
        if isinstance(op, nv.CastOp):
            source = dtype_of(op.input.type)
            is_unsigned = source is not None and source.kind in nv.Kind.UNSIGNED | nv.Kind.BOOL
            return source is not None and is_unsigned and source.width() < self._index_bits
        if isinstance(op, nv.WhereOp):
            return all(known[1:])
        return (
            isinstance(op, _ALWAYS)
            or (isinstance(op, _IF_ALL_ARE) and all(known))
            or (isinstance(op, _IF_ANY_IS) and any(known))
            or (isinstance(op, _IF_THE_FIRST_IS) and known[0])
            or (isinstance(op, nv.RemainderOp) and known[1])
        )

    def cheaper(self, op: Operation) -> Replacement | None:
        """A shift or a mask for a power of two; else unsigned division, which needs no fix-up."""
        if not isinstance(op, _DIVISIONS) or op.lhs not in self._known or op.rhs not in self._known:
            return None
        is_quotient, divisor = isinstance(op, nv.DivOp), constant_integer(op.rhs)
        ops: list[Operation]
        if divisor is not None and divisor.bit_count() == 1:
            number = divisor.bit_length() - 1 if is_quotient else divisor - 1
            ops = [nv.ConstantOp(number, INDEX.type)]
            ops.append((nv.RShiftOp if is_quotient else nv.BitwiseAndOp)(op.lhs, ops[0]))
        else:
            unsigned = (UI64 if self._index_bits == 64 else UI32).type
            ops = [nv.CastOp(value, unsigned) for value in op.operands]
            ops.append((nv.DivOp if is_quotient else nv.ModOp)(*ops))
            ops.append(nv.CastOp(ops[-1], INDEX.type))
            self._known.add(ops[-1].results[0])
        for new in ops:
            new.location = op.location
        return Replacement(ops, ops[-1].results)

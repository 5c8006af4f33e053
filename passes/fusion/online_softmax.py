"""Writes attention as bound loops, with one pass over the keys for each element of the result.

That is right as it stands. It is fast once `passes/tile/raising/attention.py` has made tiles of it.
"""

from collections.abc import Callable, Mapping, Sequence
from math import e, inf, log2

from ... import dialect as nv
from ...dialect.builder import Term, apply, constant, where
from ...dialect.builder.control import Terms, branch, index, known, make
from ...dialect.numerics.dtypes import F32
from ..convert.converter import Converter, on_behalf_of
from ..convert.indices import materialize
from ..convert.kinds import joined
from . import tiles
from .attention import Attention
from .expressions import Evaluator, Loaded, Reduced
from .softmax_weights import Step, Weights
from .statements import Write


def emit_attention(attention: Attention, c: Converter) -> None:
    nest = attention.nest
    layout = [
        tiles.LoopTile(attention.batch, tiles.BIDY),
        tiles.LoopTile([attention.row], tiles.BIDX),
        tiles.LoopTile([attention.column], None, tiles.TIDX),
    ]

    def element(own: Mapping[int, Term], _: Terms) -> Terms:
        counters = [own[axis] if axis in own else index(0) for axis in range(len(nest.sizes))]
        values = Evaluator(c, counters, {})
        _Row(attention, values, length, c).finish()
        results = [values[each] for each in attention.softmax.results]
        statistics = [values[each] for each in attention.softmax.statistics]

        def store(writes: Sequence[Write], results: Terms) -> Terms:
            for write, result in zip(writes, results, strict=True):
                if write.is_stored:
                    storage, indices = write.access
                    storage.memory.store(storage.place(materialize(indices, counters)), result)
            return ()

        store(attention.writes[: len(results)], results)
        if of_rows := attention.writes[len(results) :]:
            branch(counters[attention.column] == 0, lambda: store(of_rows, statistics), lambda: ())
        return ()

    with on_behalf_of(nest.op):
        length = _key_count(attention)
        tiles.run_tiles(layout, dict(enumerate(nest.sizes)), (), element)
        nv.SegmenterSetOp()


def _key_count(attention: Attention) -> Term:
    """If it can, as a size of the values' own array, whose edge then clips their tiles."""
    softmax = attention.softmax
    if known(softmax.output.length) is None and isinstance(softmax.values, Loaded):
        storage, indices = softmax.values.read.access
        if softmax.keys in indices and not storage.home:
            return storage.memory.dim(indices.index(softmax.keys))
    return softmax.output.length


def _number(value: float) -> Term:
    return constant(value, F32.type)


def _exp(value: Term) -> Term:
    return apply(nv.Exp2Op, value * _number(log2(e)))


def _summing_loop(length: Term, initial: Terms, step: Callable[[Term, Terms], Terms]) -> Terms:
    def inside(counters: Mapping[int, Term], carried: Terms) -> Terms:
        return step(counters[0], carried)

    return tiles.run_tiles([tiles.LoopTile([0])], {0: length}, initial, inside, any_order=True)


class _Row:
    def __init__(self, attention: Attention, values: Evaluator, length: Term, c: Converter) -> None:
        self._attention, self._softmax, self._values = attention, attention.softmax, values
        self._length, self._c = length, c
        initial = [_number(-inf), _number(0), _number(0)]
        self._largest, self._total, self._output = _summing_loop(length, initial, self._step)

    def _step(self, key: Term, carried: Terms) -> Terms:
        largest, total, output = carried
        softmax, values = self._softmax, self._values.inside(key.named("key"))
        values.known[softmax.product] = self._product(values)
        score = values[softmax.scores].to(F32.type).named("score")
        new = joined(softmax.largest.kind, largest, score, self._c).named("largest")
        # A row may start with -inf and go on with numbers, so -inf - -inf must not make it NaN.
        shift = where(new == _number(-inf), _number(0), new).named("shift")
        weight, shrink = _exp(score - shift).named("weight"), _exp(largest - shift).named("shrink")
        kept = weight * values[softmax.dropout].to(F32.type) if softmax.dropout else weight
        rounded = kept.to(softmax.weight_type()).to(F32.type)
        share = rounded * values[softmax.values].to(F32.type)
        return new, total * shrink + weight, output * shrink + share

    def _product(self, values: Evaluator) -> Term:
        attention, product = self._attention, self._softmax.product

        def step(position: Term, carried: Terms) -> Terms:
            inner = values.inside(position)
            query, key = (inner[each].to(F32.type) for each in (attention.queries, attention.keys))
            return [carried[0] + query * key]

        scale = None
        for each in attention.scales:
            number = values[next(x for x in each.operands[::-1] if x.number is not None)]
            combine = nv.DivOp if each.name == "arith.divf" else nv.MulOp
            scale = make(combine, _number(1) if scale is None else scale, number.to(F32.type))
        (total,) = _summing_loop(product.length, [_number(0)], step)
        return _completed(product, total if scale is None else total * scale, values)

    def finish(self) -> None:
        """Gives each of the program's reductions its value."""
        softmax, values = self._softmax, self._values
        start, found = values[softmax.largest.initial], self._largest.to(softmax.largest.type)
        values.known[softmax.largest] = joined(softmax.largest.kind, start, found, self._c)
        # The largest score has a weight of 1, and a NaN makes the total NaN.
        is_masked = (self._total == _number(0)).named("is_masked")
        for test, answer in softmax.row_tests.items():
            values.known[test] = is_masked if answer else ~is_masked
        for each, weights in softmax.sums.items():
            found = self._output if each is softmax.output else self._total
            values.known[each] = _completed(each, self._rescaled(found, weights, is_masked), values)

    def _rescaled(self, found: Term, weights: Weights, is_masked: Term) -> Term:
        # As a rule this multiplies by 1, and for a row that is all -inf by NaN.
        result = found * _exp(self._largest - self._values[weights.shift].to(F32.type))
        for step, operand in weights.steps:
            if step is Step.ZERO_IF_MASKED:
                result = where(is_masked, found, result)
            elif step is not Step.DROPOUT:
                factor = self._values[operand].to(F32.type)
                result = result * factor if step is Step.TIMES else result / factor
        return result if known(self._length) else where(self._length > 0, result, _number(0))


def _completed(reduction: Reduced, total: Term, values: Evaluator) -> Term:
    if reduction.initial.number != 0:
        total = values[reduction.initial].to(F32.type) + total
    return total.to(reduction.type)

"""The choice among a kernel's fast variants, as host IR.

nv.launch @k(%x, %y)   =>   %aligned = nv.host.is_aligned %x, %y
                            %disjoint = nv.host.is_disjoint %y, %x
                            nv.if (%aligned and %disjoint) { nv.launch @k_fast(%x, %y) }
                            else { nv.launch @k(%x, %y) }
"""

from collections import ChainMap
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import takewhile
from typing import cast

from xdsl.dialects.builtin import MemRefType, UnitAttr, i1
from xdsl.ir import Attribute, Block, Region, SSAValue

from ... import dialect as nv
from ...dialect import KernelAbi, SizeRange
from ...dialect.abi.alignment import transposed_type
from ...dialect.abi.formula import parse_formula
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.ops.constant import constant_integer
from ...dialect.ops.host.arithmetic import evaluate
from ...dialect.ops.host.conditions import BufferTestOp
from ...dialect.types.layout import given_strides, is_memref, sizes_of
from .formulas import Formulas, Number


def choose_variant(launch: nv.LaunchOp, abi: Mapping[str, KernelAbi]) -> None:
    """The launch itself stays, in the last branch."""
    general = abi[launch.text]
    choice = _Choice(launch, general)
    variants = [each for name in general.variants if choice.may_take(each := abi[name])]
    if len(scheduled := [*takewhile(lambda each: each.own_shape, variants)]) > 1:
        choice.add_group(scheduled)
        del variants[: len(scheduled)]
    for variant in variants:
        choice.add(variant)
    if choice.builder.anchor is not launch:
        choice.builder.move(launch)


class _Choice(Formulas):
    """Each variant's branch is in the `else` of the one before, so it can use the earlier tests."""

    def __init__(self, launch: nv.LaunchOp, general: KernelAbi) -> None:
        super().__init__(OpBuilder.before(launch), launch.arguments, ChainMap())
        self._launch, self._general = launch, general

    def may_take(self, variant: KernelAbi) -> bool:
        """False if a constant breaks one of its ranges, or the launch's shape rules it out."""
        if variant.own_shape and self._launch.shape:
            return False

        def constant(name: str, positions: Sequence[int]) -> int | None:
            value = self._launch.arguments[positions[0]]
            if name == "argument":
                return constant_integer(value)
            return sizes_of(cast(MemRefType, value.type))[positions[1]]

        numbers = (
            (each, evaluate(parse_formula(each.formula), constant)) for each in variant.sizes
        )
        return all(number is None or each.has(number) for each, number in numbers)

    def add(self, variant: KernelAbi, tested: Collection[Number] = ()) -> None:
        """Given what is already `tested`, the branch yields whether it launches anything."""
        views = [self._transposed(n, each.transposed) for n, each in enumerate(variant.given)]
        tests = [*self._buffer_tests(variant, views), *self._number_tests(variant, variant.sizes)]
        fast = self._branch([each for each in tests if each not in tested], yields=bool(tested))
        pairs = zip(views, variant.given, strict=True)
        arguments = [_seen_as(view, each.type, each.name, fast) for view, each in pairs]
        fast.insert(nv.LaunchOp(variant.name, arguments, self._launch.shape)).chosen = UnitAttr()
        fast.yield_([fast.constant(True, i1)] if tested else [])

    def add_group(self, variants: Sequence[KernelAbi]) -> None:
        """The first range that all have is as a rule their least size. It is tested first, so
        that a small call skips the rest."""
        common = [each for each in variants[0].sizes if all(each in v.sizes for v in variants)]
        tests, outer = self._number_tests(variants[0], common[:1]), self.builder
        group = outer.insert(_conditional(self._all(tests), yields=True))
        self.builder, otherwise = (outer.inside(region.block) for region in group.regions)
        self._made = self._made.new_child()
        for variant in variants:
            # In one order, the conjunctions of the common ranges are made once.
            sizes = (*common, *(each for each in variant.sizes if each not in common))
            self.add(replace(variant, sizes=sizes), tests)
        for builder in self.builder, otherwise:
            builder.yield_([builder.constant(False, i1)])
        self.builder, self._made = outer, self._made.parents
        rest = outer.insert(nv.IfOp(outer.value(nv.LogicalNotOp(group.results[0])), []))
        self.builder = outer.inside(rest.then_region.block)

    def _branch(self, tests: Sequence[Number], yields: bool) -> OpBuilder:
        """Gives a builder for where they hold, and goes on where they do not."""
        branch = self.builder.insert(_conditional(self._all(tests), yields))
        self.builder.yield_(branch.results)
        taken, self.builder = (self.builder.inside(region.block) for region in branch.regions)
        return taken

    def _number_tests(self, variant: KernelAbi, ranges: Sequence[SizeRange]) -> list[Number]:
        is_free = [self.apply(nv.EqOp, self.option("shaped", 0), 0)] if variant.own_shape else []
        return [*is_free, *(test for each in ranges for test in self.bounds(each))]

    def _all(self, tests: Sequence[Number]) -> SSAValue:
        """Those that are folded hold."""
        unknown = [each for each in tests if not isinstance(each, int)]
        return reduce(self._both, unknown) if unknown else self.builder.all(())

    def _buffer_tests(self, variant: KernelAbi, views: Sequence[SSAValue]) -> list[Number]:
        """What the general kernel needs too decides nothing. Each launch checks that for itself."""
        wanted, given = variant.conditions, self._general.conditions
        aligned = [views[n] for n in wanted.aligned if n not in given.aligned]
        tests: list[Number] = (
            [self._test(nv.IsAlignedOp, "are_aligned", *aligned)] if aligned else []
        )
        # Workspaces come after the views, and overlap nothing.
        for position in (n for n in wanted.restrict if n not in given.restrict and n < len(views)):
            others = [v for n, v in enumerate(views) if n != position and is_memref(v.type)]
            if others:
                tests.append(self._test(nv.IsDisjointOp, "is_disjoint", views[position], *others))
        return tests

    def _test(self, op: type[BufferTestOp], name: str, *buffers: SSAValue) -> SSAValue:
        result = self.once((op, *buffers), lambda: op(*buffers))
        result.name_hint = name
        return result

    def _both(self, a: SSAValue, b: SSAValue) -> SSAValue:
        return self.once((nv.LogicalAndOp, a, b), lambda: nv.LogicalAndOp(a, b))

    def _transposed(self, position: int, order: tuple[int, ...]) -> SSAValue:
        buffer, name = self._launch.arguments[position], self._general.given[position].name
        if (key := ("transposed", position, order)) not in self._made:
            type = transposed_type(buffer.type, order)
            self._made[key] = _seen_as(buffer, type, name, self.builder, order)
        return self._made[key]


def _conditional(condition: SSAValue, yields: bool) -> nv.IfOp:
    regions = [Region(Block()), Region(Block())]
    branch = nv.IfOp.create(operands=[condition], result_types=[i1] * yields, regions=regions)
    for result in branch.results:
        result.name_hint = "is_launched"
    return branch


def _seen_as(
    buffer: SSAValue, type: Attribute, name: str, builder: OpBuilder, order: Sequence[int] = ()
) -> SSAValue:
    """With its dimensions in that order; or aligned, so that its last stride is not dynamic."""
    if buffer.type == type and not order:
        return buffer
    memref = cast(MemRefType, type)
    extents = [
        builder.value(op(buffer, order[n] if order else n))
        for op, numbers in ((nv.DimOp, sizes_of(memref)), (nv.HostStrideOp, given_strides(memref)))
        for n, number in enumerate(numbers or ())
        if number is None
    ]
    view = nv.HostViewOp(type, buffer, builder.constant(0), extents)
    return builder.value(view, name)

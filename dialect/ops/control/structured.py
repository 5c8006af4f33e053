"""Structured control flow."""

from collections.abc import Sequence
from typing import ClassVar, Self, TypeGuard

from xdsl.dialects.builtin import I64, IntAttr, IntegerAttr, StringAttr, UnitAttr, i1, i64
from xdsl.ir import Attribute, Block, IRNode, Operation, Region, SSAValue
from xdsl.irdl import (
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    region_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer
from xdsl.traits import (
    IsTerminator,
    MemoryWriteEffect,
    NoTerminator,
    Pure,
    RecursiveMemoryEffect,
)

from ...errors import OpError, listed
from ...marks import ONCE
from ...numerics.dtypes import INDEX
from ...traversal import ancestors, ops_within
from ...types.attributes import ParallelType, ParallelTypeAttr, Predicate, parse_choice
from ...types.axes import ParallelTypeBitmapAttr
from ...types.elements import is_tile
from ..base import (
    Inlined,
    NvOp,
    ReplicableOp,
    Simpler,
    Value,
    parse_types,
    print_word,
    type_of,
    word_property,
)
from ..constant import constant_integer
from ..folding import Simplifies
from ..functions import reject_memrefs_on_device

_MOST_STAGES = 16


class _TerminatorOp(NvOp):
    TAKES_TILES: ClassVar[bool] = True

    traits = traits_def(IsTerminator(), Pure())

    def is_structurally_equivalent(
        self, other: IRNode, context: dict[IRNode | SSAValue, IRNode | SSAValue] | None = None
    ) -> bool:
        # Other dialects' ops in the region do not compare their result types, so we do it for them.
        return (
            isinstance(other, Operation)
            and _result_types_in(self.parent) == _result_types_in(other.parent)
            and super().is_structurally_equivalent(other, context)
        )


def _result_types_in(block: Block | None) -> list[Attribute]:
    return [] if block is None else [type for op in block.walk() for type in op.result_types]


@irdl_op_definition
class YieldOp(_TerminatorOp):
    """Ends a region and passes values out of it. It can be left out where there are none.

    Example:
        %r = nv.if %condition -> (f32) {
          nv.yield %a : f32
        } else {
          nv.yield %b : f32
        }
    """

    name = "nv.yield"

    values = var_operand_def()

    def __init__(self, *values: Value) -> None:
        super().__init__(operands=[values])

    def check(self) -> None:
        reject_memrefs_on_device(self, "yield")
        parent = self.parent_op()
        if parent is not None and not isinstance(parent, RegionOp):
            self.fail(f"ends a region of nv.for, nv.if or nv.while, not of {parent.name}")


@irdl_op_definition
class ConditionOp(_TerminatorOp):
    """Ends the first region of `nv.while`. Its values go to the body, or become the results.

    Example:
        %last = nv.while (%x = %start) : (i32) -> (i32) {
          %more = nv.lt %x, %limit : i32
          nv.condition(%more) %x : i32
        } do (%y) {
          %next = nv.add %y, %y : i32
          nv.yield %next : i32
        }
    """

    name = "nv.condition"

    condition = operand_def()
    values = var_operand_def()

    def __init__(self, condition: Value, *values: Value) -> None:
        super().__init__(operands=[condition, values])

    def check(self) -> None:
        self.require_type(self.condition, i1, "the condition")
        reject_memrefs_on_device(self, "pass on")
        parent = self.parent_op()
        if parent is not None and not (
            isinstance(parent, WhileOp) and self.parent_region() is parent.regions[0]
        ):
            self.fail("ends the first region of nv.while, and nothing else; use nv.yield")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        with parser.in_parens():
            condition = cls.resolve_any(parser, parser.parse_unresolved_operand(), i1)
        values, attributes = cls.parse_typed_operands(parser)
        return cls(condition, *values).with_attributes(attributes)

    def print(self, printer: Printer) -> None:
        with printer.in_parens():
            printer.print_ssa_value(self.condition)
        self.print_typed_operands(printer, self.values)


def yielded(region: Region) -> Sequence[SSAValue]:
    """What a region's `nv.yield` passes out; nothing if it has none."""
    last = region.last_block.last_op if region.last_block else None
    return last.operands if isinstance(last, YieldOp) else ()


def _as_region(body: Region | Sequence[Operation]) -> Region:
    return body if isinstance(body, Region) else Region(Block(body))


class RegionOp(NvOp):
    res = var_result_def()

    traits = traits_def(NoTerminator(), RecursiveMemoryEffect(), Simplifies())

    def before_replacement(self) -> None:
        """Code beside a parallel loop is executed once, and stays so when the loop is folded."""
        if any(isinstance(op, ForOp) and op.binding.is_parallel for op in self.walk()):
            for outer in ancestors(self):
                if "sym_name" in outer.properties:
                    # Once a kernel's axes are inferred, its properties say all that matters.
                    if "nv.by_hand" not in outer.properties:
                        is_ours = isinstance(outer, NvOp)
                        (outer.properties if is_ours else outer.attributes)[ONCE] = UnitAttr()
                    break

    def check_region(self, region: Region, role: str, arguments: Sequence[Attribute]) -> None:
        if region.first_block is None:
            self.fail(f"{role} needs a block")
        if list(region.block.arg_types) != list(arguments):
            self.fail(f"{role} must take {listed(arguments)}, not {listed(region.block.arg_types)}")
        last = region.block.last_op
        if last and last.has_trait(IsTerminator) and not isinstance(last, _TerminatorOp):
            raise OpError(last, f"cannot end a region of {self.name}; use nv.yield")

    def check_yield(self, region: Region, role: str, types: Sequence[Attribute]) -> None:
        found = [value.type for value in yielded(region)]
        if found != list(types):
            self.fail(f"{role} must end in an nv.yield of {listed(types)}, not {listed(found)}")

    @staticmethod
    def parse_assignments(
        parser: Parser,
    ) -> tuple[list[Parser.UnresolvedArgument], list[UnresolvedOperand]]:
        """Parses `(%a = %x, %b = %y)`."""

        def parse_one() -> tuple[Parser.UnresolvedArgument, UnresolvedOperand]:
            argument = parser.parse_argument(expect_type=False)
            parser.parse_punctuation("=")
            return argument, parser.parse_unresolved_operand()

        pairs = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parse_one)
        return [pair[0] for pair in pairs], [pair[1] for pair in pairs]

    @staticmethod
    def print_assignments(
        printer: Printer, arguments: Sequence[SSAValue], values: Sequence[SSAValue]
    ) -> None:
        def print_one(pair: tuple[SSAValue, SSAValue]) -> None:
            printer.print_list(pair, printer.print_ssa_value, " = ")

        with printer.in_parens():
            printer.print_list(zip(arguments, values, strict=False), print_one)

    @staticmethod
    def parse_type_list(parser: Parser) -> list[Attribute]:
        types = parser.parse_optional_comma_separated_list(
            parser.Delimiter.PAREN, parser.parse_type
        )
        return parse_types(parser) if types is None else list(types)

    @classmethod
    def parse_results(cls, parser: Parser) -> list[Attribute]:
        return cls.parse_type_list(parser) if parser.parse_optional_punctuation("->") else []

    def print_results(self, printer: Printer) -> None:
        if self.results:
            printer.print_string(" -> ")
            with printer.in_parens():
                printer.print_list(self.result_types, printer.print_attribute)

    @staticmethod
    def print_body(printer: Printer, region: Region) -> None:
        printer.print_string(" ")
        printer.print_region(region, print_entry_block_args=False, print_empty_block=False)


@irdl_op_definition
class ForOp(RegionOp):
    """A loop over `index` values from a lower bound up to, not including, an upper one.

    The step must be positive. `iter_args` carries values from one iteration to the next and out.
    A parallel type before the counter binds the loop: `nv.for TIDx %i = ...`. `stages(3)` after the
    step pipelines the copies to shared memory with which the body starts.

    Example:
        %total = nv.for %i = %c0 to %n step %c1 iter_args(%sum = %zero) -> (f32) {
          %value = nv.load %x[%i] : memref<?xf32>
          %more = nv.add %sum, %value : f32
          nv.yield %more : f32
        }
    """

    name = "nv.for"
    TAKES_TILES: ClassVar[bool] = True

    parallel = opt_prop_def(ParallelTypeAttr)
    stages = opt_prop_def(IntAttr)
    lower = operand_def()
    upper = operand_def()
    step = operand_def()
    initial = var_operand_def()
    body = region_def()

    privatized = opt_prop_def(UnitAttr, prop_name="nv.private")
    """Each thread carries its own values through its own iterations."""
    cyclic = opt_prop_def(UnitAttr, prop_name="nv.cyclic")
    """Of n threads, thread k mod n executes iteration k. Without it, any thread may."""
    vectorized = opt_prop_def(UnitAttr, prop_name="nv.vectorized")
    """The vectoriser has made it, or has already tried it."""
    any_shape = opt_prop_def(UnitAttr, prop_name="nv.any_shape")
    """Its trip count does not affect the launch shape."""
    any_order = opt_prop_def(UnitAttr, prop_name="nv.any_order")
    """Its reductions may be made in any order and in a wider type, as linalg's may."""
    unroll = opt_prop_def(IntegerAttr[I64], prop_name="nv.unroll")
    """The count for `#pragma unroll`."""
    batch = opt_prop_def(IntegerAttr[I64], prop_name="nv.batch")
    """How many iterations load together. None of them writes what a later one loads."""
    remark = opt_prop_def(StringAttr, prop_name="nv.remark")
    """Becomes a comment."""

    def __init__(
        self,
        lower: Value,
        upper: Value,
        step: Value,
        initial: Sequence[Value] = (),
        body: Region | None = None,
        binding: ParallelType | str | None = None,
        stages: int | None = None,
    ) -> None:
        """Without `body`, makes an empty one that takes the counter and the carried values."""
        types = [type_of(value) for value in initial]
        super().__init__(
            operands=[lower, upper, step, initial],
            result_types=[types],
            regions=[body or Region(Block(arg_types=[INDEX.type, *types]))],
            properties={
                "parallel": ParallelTypeAttr(ParallelType(binding)) if binding else None,
                "stages": None if stages is None else IntAttr(stages),
            },
        )

    @property
    def binding(self) -> ParallelType:
        bound = self.properties.get("parallel")
        return bound.data if isinstance(bound, ParallelTypeAttr) else ParallelType.Serial

    @property
    def counter(self) -> SSAValue:
        return self.body.block.args[0]

    @property
    def unroll_count(self) -> int | None:
        return None if self.unroll is None else self.unroll.value.data

    @unroll_count.setter
    def unroll_count(self, count: int) -> None:
        self.unroll = IntegerAttr(count, i64)

    def limits_constant(self, position: int) -> bool:
        return self.operands[position] is self.step

    def check(self) -> None:
        if self.unroll_count is not None and self.unroll_count < 1:
            self.fail(f"nv.unroll must be at least 1, not {self.unroll_count}")
        if self.batch is not None and self.batch.value.data < 2:
            self.fail(f"nv.batch must be at least 2, not {self.batch.value.data}")
        if self.cyclic and not self.binding.is_thread:
            self.fail(f"nv.cyclic is for a loop bound to threads, not to {self.binding}")
        if self.stages and self.stages.data not in range(1, _MOST_STAGES + 1):
            self.fail(f"can have 1 to {_MOST_STAGES} stages, not {self.stages.data}")
        if self.stages and self.binding is not ParallelType.Serial:
            self.fail(f"only a serial loop can have stages, not one bound to {self.binding}")
        self.require_type(self.lower, INDEX.type, "the lower bound")
        self.require_type(self.upper, INDEX.type, "the upper bound")
        self.require_type(self.step, INDEX.type, "the step")
        if (step := constant_integer(self.step)) is not None and step < 1:
            self.fail(f"the step must be positive, not {step}")
        reject_memrefs_on_device(self, "carry")
        types = self.initial.types
        if self.binding.is_parallel and any(map(is_tile, types)):
            self.fail(
                f"is bound to {self.binding}, so it cannot carry a tile; carry it in a serial "
                "loop, or add it to a buffer with nv.atomic"
            )
        if types != self.result_types:
            self.fail(f"the results must be {listed(types)}, not {listed(self.result_types)}")
        self.check_region(self.body, "the body", [INDEX.type, *types])
        self.check_yield(self.body, "the body", types)

    def simplified(self) -> Simpler:
        lower, upper = constant_integer(self.lower), constant_integer(self.upper)
        never_runs = self.lower is self.upper or (
            lower is not None and upper is not None and lower >= upper
        )
        first, (_, *carried) = self.body.block.first_op, self.body.block.args
        is_idle = first is None or (isinstance(first, YieldOp) and list(first.values) == carried)
        return tuple(self.initial) if never_runs or is_idle else None

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        binding = None
        if parser.lexer.input.at(parser.pos) != "%":
            binding = parse_choice(parser, tuple(ParallelType), "nv.for: expected a binding")
        counter = parser.parse_argument(expect_type=False).resolve(INDEX.type)
        bounds: list[SSAValue] = []
        for word in ("=", "to", "step"):
            parser.parse_characters(word)
            bounds.append(cls.resolve_any(parser, parser.parse_unresolved_operand(), INDEX.type))
        properties: dict[str, Attribute] = (
            {"parallel": ParallelTypeAttr(binding)} if binding else {}
        )
        if parser.parse_optional_keyword("stages"):
            with parser.in_parens():
                properties["stages"] = IntAttr(parser.parse_integer(allow_boolean=False))
        carries = parser.parse_optional_keyword("iter_args")
        carried, operands = cls.parse_assignments(parser) if carries else ([], [])
        types = cls.parse_results(parser)
        initial = cls.resolve_all(parser, operands, types)
        arguments = [name.resolve(type) for name, type in zip(carried, types, strict=True)]
        body = parser.parse_region([counter, *arguments])
        return cls.create(
            operands=[*bounds, *initial],
            result_types=types,
            properties=properties,
            regions=[body],
            attributes=parser.parse_optional_attr_dict(),
        )

    def print(self, printer: Printer) -> None:
        counter, *carried = self.body.block.args
        if self.parallel:
            printer.print_string(f" {self.parallel.data}")
        for word, value in zip(
            (" ", " = ", " to ", " step "), (counter, *self.operands), strict=False
        ):
            printer.print_string(word)
            printer.print_ssa_value(value)
        if self.stages:
            printer.print_string(f" stages({self.stages.data})")
        if carried:
            printer.print_string(" iter_args")
            self.print_assignments(printer, carried, self.initial)
        self.print_results(printer)
        self.print_body(printer, self.body)
        self.print_attributes(printer)


@irdl_op_definition
class IfOp(RegionOp, ReplicableOp):
    """A branch. With results, both sides yield them; without, `else` is optional.

    Passes say before the condition why they made one: `nv.if Unswitch %inside`.

    Example:
        nv.if %inside {
          nv.store %value, %y[%i] : memref<?xf32>
        }
    """

    name = "nv.if"
    TAKES_TILES: ClassVar[bool] = True

    predicate = opt_prop_def(StringAttr)
    condition = operand_def()
    then_region = region_def()
    else_region = region_def()

    only_first = opt_prop_def(ParallelTypeBitmapAttr, prop_name="nv.only_first")
    """The condition holds just at position 0 of these axes."""
    remark = opt_prop_def(StringAttr, prop_name="nv.remark")
    """Becomes a comment."""

    def __init__(
        self,
        condition: Value,
        then_region: Region | Sequence[Operation] = (),
        else_region: Region | Sequence[Operation] | None = None,
        predicate: Predicate | None = None,
    ) -> None:
        """The results take the types that `then_region` yields. `[]` makes an empty branch."""
        then_region = _as_region(then_region)
        super().__init__(
            operands=[condition],
            result_types=[[value.type for value in yielded(then_region)]],
            regions=[then_region, Region() if else_region is None else _as_region(else_region)],
            properties={"predicate": word_property(predicate and predicate.value)},
        )

    def check(self) -> None:
        self.require_word(self.predicate, tuple(Predicate), "the predicate's kind")
        self.require_type(self.condition, i1, "the condition")
        self.check_region(self.then_region, "the first branch", ())
        self.check_yield(self.then_region, "the first branch", self.result_types)
        if self.else_region.first_block is not None:
            self.check_region(self.else_region, "the else branch", ())
        self.check_yield(self.else_region, "the else branch", self.result_types)

    def simplified(self) -> Simpler:
        if (condition := constant_integer(self.condition)) is None:
            return None
        block = (self.then_region if condition else self.else_region).first_block
        return () if block is None else Inlined(block)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        kind = parser.parse_optional_identifier()
        condition = cls.resolve_any(parser, parser.parse_unresolved_operand(), i1)
        types = cls.parse_results(parser)
        then_region = parser.parse_region(())
        else_region = parser.parse_region(()) if parser.parse_optional_keyword("else") else Region()
        return cls.create(
            operands=[condition],
            result_types=types,
            properties={"predicate": StringAttr(kind)} if kind else {},
            regions=[then_region, else_region],
            attributes=parser.parse_optional_attr_dict(),
        )

    def print(self, printer: Printer) -> None:
        print_word(printer, self.predicate)
        printer.print_string(" ")
        printer.print_ssa_value(self.condition)
        self.print_results(printer)
        self.print_body(printer, self.then_region)
        if self.else_region.first_block is not None:
            printer.print_string(" else")
            self.print_body(printer, self.else_region)
        self.print_attributes(printer)


@irdl_op_definition
class WhileOp(RegionOp):
    """A loop whose first region decides whether to run the body, and what to pass to it.

    Example:
        nv.while {
          %flag = nv.load volatile %flags[%i] : memref<?xi32>
          %waiting = nv.eq %flag, %zero : i32
          nv.condition(%waiting)
        } do {
        }
    """

    name = "nv.while"
    TAKES_TILES: ClassVar[bool] = True

    initial = var_operand_def()
    before = region_def()
    after = region_def()

    # A loop that only reads may be waiting for another thread, and must not be deleted.
    traits = traits_def(MemoryWriteEffect())

    def __init__(
        self, initial: Sequence[Value], before: Region | None = None, after: Region | None = None
    ) -> None:
        """The results take the types that `after` does; left out, it takes those of `initial`."""
        types = [type_of(value) for value in initial]
        before, after = (region or Region(Block(arg_types=types)) for region in (before, after))
        super().__init__(
            operands=[initial], result_types=[after.block.arg_types], regions=[before, after]
        )

    def check(self) -> None:
        reject_memrefs_on_device(self, "carry")
        self.check_region(self.before, "the first region", self.initial.types)
        condition = self.before.block.last_op
        if not isinstance(condition, ConditionOp):
            self.fail("the first region must end in nv.condition")
        if condition.values.types != self.result_types:
            self.fail(
                f"nv.condition must pass on {listed(self.result_types)}, "
                f"not {listed(condition.values.types)}"
            )
        self.check_region(self.after, "the body", self.result_types)
        self.check_yield(self.after, "the body", self.initial.types)

    def simplified(self) -> Simpler:
        test = self.before.block.last_op
        ends = test is not None and constant_integer(test.operands[0]) == 0
        return Inlined(self.before.block, self.initial, skipped=1) if ends else None

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        carried: list[Parser.UnresolvedArgument] = []
        operands: list[UnresolvedOperand] = []
        types: list[Attribute] = []
        if parser.lexer.input.at(parser.pos) == "(":
            carried, operands = cls.parse_assignments(parser)
            parser.parse_punctuation(":", " and the carried values' types")
            types = cls.parse_type_list(parser)
        initial = cls.resolve_all(parser, operands, types)
        results = cls.parse_results(parser)
        before = parser.parse_region([n.resolve(t) for n, t in zip(carried, types, strict=True)])
        parser.parse_keyword("do")
        position = parser.pos
        names = parser.parse_optional_comma_separated_list(
            parser.Delimiter.PAREN, lambda: parser.parse_argument(expect_type=False)
        )
        if len(names or ()) != len(results):
            parser.raise_error(
                f"nv.while: `do (...)` must name a value for each of {listed(results)}", position
            )
        after = parser.parse_region(
            [n.resolve(t) for n, t in zip(names or (), results, strict=True)]
        )
        return cls(initial, before, after).with_attributes(parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        if self.initial:
            printer.print_string(" ")
            self.print_assignments(printer, self.before.block.args, self.initial)
            printer.print_string(" : ")
            with printer.in_parens():
                printer.print_list(self.initial.types, printer.print_attribute)
        self.print_results(printer)
        self.print_body(printer, self.before)
        printer.print_string(" do")
        if self.results:
            printer.print_string(" ")
            with printer.in_parens():
                printer.print_list(self.after.block.args, printer.print_ssa_value)
        self.print_body(printer, self.after)
        self.print_attributes(printer)


def loops_in(op: Operation) -> list[ForOp]:
    """Each before those inside it."""
    return [inner for inner in ops_within(op) if isinstance(inner, ForOp)]


def is_control_flow(op: Operation) -> TypeGuard[ForOp | IfOp | WhileOp]:
    """Whether it does nothing but what the ops in its regions do."""
    return isinstance(op, ForOp | IfOp | WhileOp)

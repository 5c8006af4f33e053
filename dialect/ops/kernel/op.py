"""The kernel: a function that the host launches."""

from collections.abc import Collection, Mapping, Sequence
from math import prod
from typing import Literal, Self, TypeAlias

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, IntAttr, ModuleOp, StringAttr, UnitAttr
from xdsl.ir import Attribute, Block, BlockArgument, Region
from xdsl.irdl import irdl_op_definition, opt_prop_def, prop_def, region_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsolatedFromAbove, IsTerminator, NoTerminator, SymbolOpInterface

from ...abi import alignment
from ...abi.formula import check_formula
from ...abi.size_ranges import SizeRange, SizeRangeAttr
from ...abi.specialization import Family, family_of
from ...arch import SHARED_LIMIT, THREADS_PER_BLOCK_LIMIT, THREADS_PER_MULTIPROCESSOR_LIMIT
from ...errors import OpError, describe
from ...marks import (
    ALIGNED,
    ARGUMENT_TYPES,
    COMPUTED,
    FALLBACK,
    RESTRICT,
    SPECIALIZE,
    STAGE,
    TRANSPOSED,
    numbers_in,
    texts_in,
)
from ...types.attributes import Memory
from ...types.axes import ParallelTypeBitmapAttr
from ...types.layout import element_bits, is_memref, memory_of
from ...types.schedule import Schedule, ScheduleAttr
from ...xdsl_internals import parent_with_advice
from ..base import NvOp, parse_word, word_property
from ..constant import constant_of
from ..functions import verify_device_function
from ..memory.buffers import AllocOp
from .bindings import verify_bindings
from .byte_counts import verify_byte_counts
from .constant_indices import verify_constant_indices
from .shared_memory import plan_shared_memory

Synchronization: TypeAlias = Literal["auto", "manual"]
_SYNCHRONIZATIONS = ("auto", "manual")
_BLOCK_LIMITS = (1024, 1024, 64)


@irdl_op_definition
class KernelOp(NvOp):
    """A function that the host launches on a grid of blocks of threads.

    `{nv.restrict}` promises that a buffer overlaps no other argument. `{nv.aligned}` promises that
    its last stride is 1, and that its address, its rows and its other strides are multiples of 16
    bytes. Launchers check both. `launch_bounds` gives the most threads that a block will have and,
    optionally, how many blocks a multiprocessor should hold at once.
    `{nv.specialize = #nv.range<1, 4>}` on an integer asks for a variant for each value, and
    `attributes {nv.fallback}` for one more that takes any other.
    `attributes {nv.sizes = [#nv.size_range<"size(0, 1)", 1, 4096>]}` promises that dimension 1 of
    argument 0 is from 1 to 4096, which launchers check too.

    `block_size(128, 2)` requires exactly that block of every launch. `synchronization(auto)` has
    the compiler insert the barriers that the kernel's accesses need, and `manual` leaves them to
    you. Left out, it is `manual` if the kernel uses the `nv.id` of a thread axis, or has warp ops
    and no thread-bound loop, or has no parallel loop, tile copy or `Mma` loop. Otherwise it is
    `auto`. The three clauses may come in any order.

    A constant index that is out of bounds is an error where it is sure to be used: directly in the
    body, or in loops whose constant bounds give at least one iteration.

    Example:
        nv.kernel @fill(%y: memref<?xf32> {nv.restrict}, %value: f32) launch_bounds(256, 2) {
          %i = nv.id TIDx
          nv.store %value, %y[%i] : memref<?xf32>
        }
    """

    name = "nv.kernel"

    sym_name = prop_def(StringAttr)
    arg_attrs = opt_prop_def(ArrayAttr[DictionaryAttr])
    max_threads = opt_prop_def(IntAttr)
    min_blocks = opt_prop_def(IntAttr)
    block_size = opt_prop_def(ArrayAttr[IntAttr])
    synchronization = opt_prop_def(StringAttr)
    body = region_def()

    schedule = opt_prop_def(ScheduleAttr, prop_name="nv.schedule")
    """For a kernel of tiles."""
    scheduled = opt_prop_def(UnitAttr, prop_name="nv.scheduled")
    """`nv-raise-loops` is to raise this kernel to tiles."""
    sizes = opt_prop_def(ArrayAttr[SizeRangeAttr], prop_name="nv.sizes")
    """Read and set it as `size_ranges`."""
    private = opt_prop_def(UnitAttr, prop_name="nv.private")
    """Only the module's host functions launch it."""
    variant_of = opt_prop_def(StringAttr, prop_name="nv.family")
    runs_once = opt_prop_def(UnitAttr, prop_name="nv.once")
    """Code outside its parallel loops is to be executed once, and is not yet predicated."""
    explicit_axes = opt_prop_def(ParallelTypeBitmapAttr, prop_name="nv.by_hand")
    """Those whose ids the program itself uses, in any of its launches."""
    bound_axes = opt_prop_def(ParallelTypeBitmapAttr, prop_name="nv.bound")
    """Those that its loops bind, until the loops are distributed."""
    idle_axes = opt_prop_def(ParallelTypeBitmapAttr, prop_name="nv.idle")
    """Those that it has no use for. It is there once the kernel is a single launch."""
    stream_axis = opt_prop_def(ParallelTypeBitmapAttr, prop_name="nv.stream")
    """The block axis that stands for Stream in analyses."""

    # As in KernelAbi.
    grid_formulas = opt_prop_def(ArrayAttr[StringAttr], prop_name="nv.grid")
    block_formulas = opt_prop_def(ArrayAttr[StringAttr], prop_name="nv.block")
    streams_formula = opt_prop_def(StringAttr, prop_name="nv.streams")
    equal_formulas = opt_prop_def(ArrayAttr[StringAttr], prop_name="nv.equal")
    next_kernels = opt_prop_def(ArrayAttr[StringAttr], prop_name="nv.then")
    fast_variants = opt_prop_def(ArrayAttr[StringAttr], prop_name="nv.variants")
    stands_for = opt_prop_def(StringAttr, prop_name="nv.stands_for")
    own_shape = opt_prop_def(UnitAttr, prop_name="nv.own_shape")

    traits = traits_def(IsolatedFromAbove(), NoTerminator(), SymbolOpInterface())

    parent = parent_with_advice(
        "this kernel is in a module already; pass its clone(), or call a KernelBuilder's module()"
    )

    def __init__(
        self,
        name: str,
        body: Region | Sequence[Attribute],
        restrict: Collection[int] = (),
        max_threads: int | None = None,
        min_blocks: int | None = None,
        block_size: Sequence[int] | None = None,
        synchronization: Synchronization | str | None = None,
    ) -> None:
        """Given the arguments' types as `body`, makes an empty one. `restrict` lists positions."""
        region = body if isinstance(body, Region) else Region(Block(arg_types=body))
        positions = range(len(region.block.args))
        if missing := set(restrict).difference(positions):
            raise ValueError(f"@{name} has no argument at position {min(missing)} to restrict")
        marks = [DictionaryAttr({RESTRICT: UnitAttr()} if p in restrict else {}) for p in positions]
        super().__init__(
            regions=[region],
            properties={
                "sym_name": StringAttr(name),
                "arg_attrs": ArrayAttr(marks) if restrict else None,
                "max_threads": None if max_threads is None else IntAttr(max_threads),
                "min_blocks": None if min_blocks is None else IntAttr(min_blocks),
                "block_size": None if block_size is None else ArrayAttr(map(IntAttr, block_size)),
                "synchronization": word_property(synchronization),
            },
        )

    @property
    def args(self) -> tuple[BlockArgument, ...]:
        return self.body.block.args

    @property
    def required_block(self) -> tuple[int, ...] | None:
        """Three sizes, if `block_size` gives any."""
        sizes = [size.data for size in self.block_size or ()]
        return (*sizes, 1, 1)[:3] if sizes else None

    @property
    def thread_limit(self) -> int | None:
        """The most threads that a block can have, if the kernel says so."""
        if block := self.required_block:
            return prod(block)
        return None if self.max_threads is None else self.max_threads.data

    @property
    def needs_barriers(self) -> bool:
        return self.synchronization == StringAttr("auto")

    def marks_of(self, argument: BlockArgument) -> Mapping[str, Attribute]:
        return {} if self.arg_attrs is None else self.arg_attrs.data[argument.index].data

    def is_restrict(self, argument: BlockArgument) -> bool:
        return RESTRICT in self.marks_of(argument)

    def is_aligned(self, argument: BlockArgument) -> bool:
        return ALIGNED in self.marks_of(argument)

    @property
    def size_ranges(self) -> tuple[SizeRange, ...]:
        """What every launch is checked for."""
        return tuple(each.data for each in self.sizes or ())

    @size_ranges.setter
    def size_ranges(self, ranges: Sequence[SizeRange]) -> None:
        self.sizes = ArrayAttr(map(SizeRangeAttr, ranges)) if ranges else None

    @property
    def choices(self) -> Schedule:
        return Schedule() if self.schedule is None else self.schedule.data

    @property
    def family(self) -> Family | None:
        """The variants that it asks for, if any."""
        names = [argument.name_hint or f"arg{argument.index}" for argument in self.args]
        marks = [self.marks_of(argument).get(SPECIALIZE) for argument in self.args]
        types = self.body.block.arg_types
        try:
            return family_of(self.sym_name.data, names, types, marks, FALLBACK in self.attributes)
        except ValueError as error:
            self.fail(str(error))

    def check(self) -> None:
        parent = self.parent_op()
        if parent is not None and not isinstance(parent, ModuleOp):
            self.fail(f"belongs directly in a module, not in {parent.name}")
        verify_device_function(self)
        verify_bindings(self)
        last = self.body.block.last_op
        if last is not None and last.has_trait(IsTerminator):
            raise OpError(last, "a kernel has no terminator; it ends with its last op")
        self._check_arguments()
        self._check_formulas()
        self._check_variants()
        self._check_block_size()
        self.require_word(self.synchronization, _SYNCHRONIZATIONS, "the synchronization")
        if (
            self.max_threads is not None
            and not 1 <= self.max_threads.data <= THREADS_PER_BLOCK_LIMIT
        ):
            self.fail(
                f"launch_bounds allows 1 to {THREADS_PER_BLOCK_LIMIT} threads, "
                f"not {self.max_threads.data}"
            )
        if self.min_blocks is not None and not (
            self.max_threads and 1 <= self.min_blocks.data <= 32
        ):
            self.fail(
                f"launch_bounds allows 1 to 32 blocks after the threads, not {self.min_blocks.data}"
            )
        if self.max_threads and self.min_blocks:
            threads = self.max_threads.data * self.min_blocks.data
            if threads > THREADS_PER_MULTIPROCESSOR_LIMIT:
                self.fail(
                    f"launch_bounds asks for {threads} threads at once, but no multiprocessor "
                    f"holds more than {THREADS_PER_MULTIPROCESSOR_LIMIT}"
                )
        # The narrowest index and the roomiest GPU; lowering checks again for the real ones.
        allocs = [op for op in self.walk() if isinstance(op, AllocOp)]
        plan_shared_memory(allocs, 32, SHARED_LIMIT, "any architecture")
        verify_byte_counts(allocs)
        # A variant may never be launched, and lowering takes pure ops out of their branches.
        if self.variant_of is None and self.explicit_axes is None:
            verify_constant_indices(self.body.block)

    def _check_block_size(self) -> None:
        if self.block_size is None:
            return
        sizes = [size.data for size in self.block_size]
        most = self.max_threads.data if self.max_threads else THREADS_PER_BLOCK_LIMIT
        fits = all(1 <= n <= limit for n, limit in zip(sizes, _BLOCK_LIMITS, strict=False))
        if not (1 <= len(sizes) <= 3 and fits):
            self.fail(f"block_size takes 1 to 3 sizes, from 1 up to {_BLOCK_LIMITS}, not {sizes}")
        if prod(sizes) > most:
            limit = f"launch_bounds({most})" if self.max_threads else f"the limit of {most}"
            self.fail(f"block_size asks for {prod(sizes)} threads, which is past {limit}")

    def _check_variants(self) -> None:
        for mark, value in self.attributes.items():
            if mark.startswith("nv.") and mark not in (FALLBACK, STAGE):
                self.fail(f"has an unknown attribute {mark}; use {FALLBACK} or nv.schedule")
            if mark == FALLBACK and value != UnitAttr():
                self.fail(f"{{{FALLBACK}}} takes no value; leave it out for none")
        family = self.family
        for op in self.walk() if family and family.has_fallback else ():
            if isinstance(op, AllocOp) and not all(map(constant_of, op.sizes)):
                op.fail("needs constant sizes, which a fallback lacks; give it its largest size")

    def _check_formulas(self) -> None:
        holders = [self.marks_of(argument).get(COMPUTED) for argument in self.args]
        holders += (
            self.grid_formulas,
            self.block_formulas,
            self.streams_formula,
            self.equal_formulas,
        )
        try:
            for formula in (text for holder in holders for text in texts_in(holder)):
                check_formula(formula, self.body.block.arg_types)
            for each in self.size_ranges:
                each.check(self.body.block.arg_types)
        except ValueError as error:
            self.fail(str(error))

    def mark(self, argument: BlockArgument, name: str, value: Attribute) -> None:
        """Also serves an argument that was just added."""
        marks = list(self.arg_attrs or ())
        marks += [DictionaryAttr({})] * (len(self.args) - len(marks))
        marks[argument.index] = DictionaryAttr({**marks[argument.index].data, name: value})
        self.arg_attrs = ArrayAttr(marks)

    def _check_arguments(self) -> None:
        if self.arg_attrs is not None and len(self.arg_attrs) != len(self.args):
            self.fail(f"arg_attrs needs {len(self.args)} entries, not {len(self.arg_attrs)}")
        for argument in self.args:
            type = argument.type
            if is_memref(type) and memory_of(type) is not Memory.GLOBAL:
                self.fail(
                    f"{describe(argument)} is in {memory_of(type)} memory, but a kernel's "
                    "arguments are global; make the buffer with nv.alloc"
                )
            marks = self.marks_of(argument)
            for mark, value in marks.items():
                if not isinstance(value, ARGUMENT_TYPES.get(mark, Attribute)):
                    self.fail(f"{mark} cannot be {value}, as it is on {describe(argument)}")
                if mark.startswith("nv.") and mark not in ARGUMENT_TYPES:
                    self.fail(
                        f"{describe(argument)} has an unknown mark {mark}; "
                        f"use {RESTRICT}, {ALIGNED} or {SPECIALIZE}"
                    )
            if RESTRICT in marks and not (is_memref(type) and marks[RESTRICT] == UnitAttr()):
                self.fail(
                    f"{{{RESTRICT}}} takes no value and marks a memref, "
                    f"unlike on {describe(argument)}"
                )
            if ALIGNED in marks:
                self._check_aligned(argument)
            if TRANSPOSED in marks and not (
                self.stands_for and alignment.can_transpose(type, numbers_in(marks[TRANSPOSED]))
            ):
                self.fail(
                    f"{TRANSPOSED} orders the dimensions of a fast variant's strided memref, "
                    f"unlike on {describe(argument)}"
                )

    def _check_aligned(self, argument: BlockArgument) -> None:
        if not is_memref(type := argument.type):
            self.fail(f"{{{ALIGNED}}} marks a memref, unlike {describe(argument)}")
        if problem := alignment.type_problem(type, element_bits(type.element_type)):
            self.fail(f"{describe(argument)} is marked {ALIGNED}, but {type} {problem}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def parse_argument() -> tuple[Parser.Argument, DictionaryAttr]:
            argument = parser.parse_argument()
            marks = DictionaryAttr(parser.parse_optional_attr_dict())
            argument.location = parser.parse_optional_location()
            return argument, marks

        start = parser.pos
        name = parser.parse_symbol_name()
        arguments = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parse_argument)
        if parser.parse_optional_punctuation("->"):
            parser.raise_error("nv.kernel: a kernel returns nothing; store results in a buffer")
        clauses = cls._parse_clauses(parser)
        attributes = parser.parse_optional_attr_dict_with_keyword()
        position = parser.pos
        if word := parser.parse_optional_identifier():
            parser.raise_error(
                f"nv.kernel: unexpected '{word}'; before the body come launch_bounds, block_size "
                "and synchronization, each at most once, and then attributes",
                position,
            )
        body = parser.parse_region([argument for argument, _ in arguments])
        if (last := body.blocks[-1].last_op) is not None and last.name == "func.return":
            parser.raise_error(
                "nv.kernel: a kernel ends with its last op; remove func.return", start
            )
        op = cls(name.data, body, (), *clauses)
        if any(marks.data for _, marks in arguments):
            op.arg_attrs = ArrayAttr(marks for _, marks in arguments)
        return op.with_attributes(attributes.data if attributes else {})

    @classmethod
    def _parse_clauses(
        cls, parser: Parser
    ) -> tuple[int | None, int | None, list[int] | None, str | None]:
        def parse_size() -> int:
            return parser.parse_integer(allow_boolean=False)

        max_threads = min_blocks = block_size = synchronization = None
        while True:
            if max_threads is None and parser.parse_optional_keyword("launch_bounds"):
                with parser.in_parens():
                    max_threads = parse_size()
                    min_blocks = parse_size() if parser.parse_optional_punctuation(",") else None
            elif block_size is None and parser.parse_optional_keyword("block_size"):
                block_size = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parse_size)
            elif synchronization is None and parser.parse_optional_keyword("synchronization"):
                with parser.in_parens():
                    synchronization = parse_word(parser, cls.name, _SYNCHRONIZATIONS).data
            else:
                return max_threads, min_blocks, block_size, synchronization

    def print(self, printer: Printer) -> None:
        def print_argument(argument: BlockArgument) -> None:
            printer.print_ssa_value(argument)
            printer.print_string(": ")
            printer.print_attribute(argument.type)
            printer.print_op_attributes(self.marks_of(argument))

        printer.print_string(" ")
        printer.print_symbol_name(self.sym_name)
        with printer.in_parens():
            printer.print_list(self.args, print_argument)
        if self.max_threads:
            blocks = f", {self.min_blocks.data}" if self.min_blocks else ""
            printer.print_string(f" launch_bounds({self.max_threads.data}{blocks})")
        if self.block_size is not None:
            printer.print_string(f" block_size({', '.join(str(n.data) for n in self.block_size)})")
        if self.synchronization:
            printer.print_string(f" synchronization({self.synchronization.data})")
        self.print_attributes(printer, with_keyword=True)
        printer.print_string(" ")
        printer.print_region(self.body, print_entry_block_args=False, print_empty_block=False)

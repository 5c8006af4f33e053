"""Converts a function that stands for a whole grid's work into bound loops, fusing its linalg."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Generator
from contextlib import contextmanager
from typing import ClassVar, NamedTuple, cast

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, SymbolRefAttr, UnitAttr
from xdsl.ir import Attribute, Block, BlockArgument, Operation

from ... import dialect as nv
from ...dialect import Memory, marks
from ...dialect.builder import Term
from ...dialect.builder.control import Nest, Terms, building, current, nested_loops
from ...dialect.errors import name_of
from ...dialect.traversal import block_of
from ...dialect.types.axes import TIDS
from ...dialect.types.layout import memory_of, sizes_of
from ..convert.converter import Converted, Converter, allocated, on_behalf_of
from ..convert.properties import DYNAMIC, find, items, same_length
from ..convert.purity import only_computes
from ..convert.rules_control import PARALLEL_LOOPS, mixed
from ..convert.signatures import check_signature
from ..convert.structured import is_structured, structured
from ..convert.symbols import Symbols
from ..convert.views import Storage, View, converted_type
from .emission import emit_group
from .groups import Group
from .layouts import Temporaries
from .nests import distribute_nest, linear_mapping_of, mapping_of
from .pins import joined_pins, pinned_ops
from .runs import Run
from .statements import Statement

_OPENED = ("func.call", "scf.execute_region", "memref.alloca_scope")
"""What these hold is converted in their place, op by op."""
_UNSEEN = ("memref.alloc", "memref.alloca", "memref.dealloc", "cf.assert")


def is_parallel_work(op: Operation) -> bool:
    is_linalg = name_of(op).startswith("linalg.") and not only_computes(op)
    return is_linalg or name_of(op) in PARALLEL_LOOPS or is_structured(op)


class Callees(NamedTuple):
    """The functions that hold each thing, themselves or through calls."""

    with_work: Collection[Operation]
    with_effects: Collection[Operation]
    all: Collection[Operation]


class Planner(Converter, ABC):
    """Linalg ops that follow each other are gathered into runs, and fused when all are known."""

    FOR_HOST: ClassVar[bool] = False
    """Whether its kernels are private, so that their parameters and blocks may be chosen freely."""

    def __init__(self, body: Block, symbols: Symbols, index_bits: int, callees: Callees) -> None:
        super().__init__(symbols, index_bits, must_inline=callees.all)
        self._body, self._callees = body, callees
        self._grid_blocks = {body}
        """Where a launch can begin."""
        self._memory = Memory.GLOBAL
        """Whose code this is: the grid's, a block's or a thread's."""
        self._run = Run()
        self._runs: list[tuple[Run, Operation]] = []
        """Each with the op before which its code belongs."""
        self.first_in_one_block: Operation | None = None
        """The first of the grid's parallel ops to get one block, for want of a launch."""

    @abstractmethod
    def _require_equal(self, pairs: list[tuple[Term, Term]]) -> None:
        """Has a call refused unless the two sizes of each pair are equal."""

    @abstractmethod
    def _temporary(self, type: MemRefType, shape: Terms, name: str | None) -> Converted:
        """A buffer that all blocks share."""

    @property
    def _is_at_grid_level(self) -> bool:
        return current().block in self._grid_blocks and self._memory is Memory.GLOBAL

    def convert(self, op: Operation) -> None:
        if self._is_at_grid_level:
            with on_behalf_of(op):
                check_signature(op)
                if is_structured(op) and self._join_run(
                    Statement(structured(op, self), self.FOR_HOST)
                ):
                    return
                if not self._may_pass_run(op):
                    self._end_run()
                    if self._holds_work(op, with_itself=True):
                        self._pin(nv.SegmenterSetOp(), [op] * (marks.SCHEDULE in op.attributes))
        super().convert(op)

    def _join_run(self, statement: Statement) -> bool:
        self._require_equal(statement.nest.agreements)
        is_fusible = (
            statement.is_regular
            and not statement.may_read_own_stores
            # Fusion takes different indices, and different buffers, for different elements.
            and not any(write.access.storage.overlaps_itself for write in statement.writes)
            and not Run([statement]).may_alias(statement)
            and all(map(self._is_harmless, statement.ops))
        )
        if is_fusible:
            if self._run.may_alias(statement):
                self._end_run()
            self._run.add(statement)
        return is_fusible

    def _is_harmless(self, op: Operation) -> bool:
        if (callee := self.symbols.callee(op)) is not None:
            return callee not in self._callees.with_effects
        if name_of(op) == "memref.get_global":
            # A statement knows only of the buffers that its body names from outside.
            return self._is_constant(find(op, "name"))
        return only_computes(op) or name_of(op) in ("scf.if", "memref.load")

    def _is_constant(self, name: Attribute | None) -> bool:
        is_symbol = isinstance(name, SymbolRefAttr)
        symbol = self.symbols.by_name.get(name.root_reference.data) if is_symbol else None
        return symbol is not None and find(symbol, "constant") is not None

    def _may_pass_run(self, op: Operation) -> bool:
        if name_of(op) != "memref.load":
            return only_computes(op) or name_of(op) in (*_OPENED, *_UNSEEN)
        is_untouched = not self._run.may_write(self.view(op.operands[0]).storage)
        self._run.was_passed |= is_untouched and bool(self._run.statements)
        return is_untouched

    def _holds_work(self, op: Operation, with_itself: bool) -> bool:
        ops = (each for each in op.walk() if with_itself or each is not op)
        with_work = self._callees.with_work
        return any(is_parallel_work(op) or self.symbols.callee(op) in with_work for op in ops)

    def _end_run(self) -> None:
        if self._run.statements:
            self._runs.append((self._run, nv.SegmenterSetOp()))
            self._run = Run()

    @contextmanager
    def _within(self, memory: Memory) -> Generator[None]:
        outer, self._memory = self._memory, memory
        yield
        self._memory = outer

    def distribute(self, op: Operation, nest: Nest) -> Terms:
        has_inner = self._holds_work(op, with_itself=False)
        if level := linear_mapping_of(op):
            is_block = level == "block"
            with self._within(Memory.SHARED if is_block and has_inner else Memory.REGISTER):
                return distribute_nest(op, nest, is_block, not is_block)
        if bindings := mapping_of(op):
            same_length("loops and mappings", nest.bounds, bindings)
            has_threads = self._memory is Memory.REGISTER or any(b in TIDS for b in bindings if b)
            inside = Memory.SHARED if any(bindings) else self._memory
            with self._within(Memory.REGISTER if has_threads or not has_inner else inside):
                return nested_loops(nest, bindings)
        # Blocks cannot wait for each other inside a loop or a branch, so one does all there.
        has_blocks = current().block in self._grid_blocks
        is_mapped_inside = any(items(find(each, "mapping")) for each in op.walk())
        if self._memory is Memory.REGISTER or is_mapped_inside or (has_inner and not has_blocks):
            return nested_loops(nest)
        if nest.bounds and not has_blocks and self._memory is Memory.GLOBAL:
            self.first_in_one_block = self.first_in_one_block or op
        with self._within(Memory.SHARED if has_inner else Memory.REGISTER):
            return distribute_nest(op, nest, has_blocks, not has_inner)

    def allocate(self, type: MemRefType, sizes: Terms, name: str | None) -> Converted:
        if memory_of(cast(MemRefType, converted_type(type, self._memory))) is not Memory.GLOBAL:
            return allocated(type, self._memory, sizes)
        if self._memory is not Memory.GLOBAL:
            # It is marked as global, but each parallel iteration needs a buffer of its own.
            unmarked = MemRefType(type.element_type, type.shape, type.layout)
            return allocated(unmarked, self._memory, sizes)
        shape = mixed([DYNAMIC if size is None else size for size in sizes_of(type)], sizes)
        return self._temporary(type, shape, name)

    def _temporary_like(self, storage: Storage, sizes: Terms) -> Storage:
        view = self._temporary(
            MemRefType(storage.element, [DYNAMIC_INDEX] * len(sizes)), sizes, None
        )
        assert isinstance(view, View)
        return view.storage

    def _pin(self, start: nv.SegmenterSetOp, ops: list[Operation]) -> None:
        """Passes on the schedule that these ops give to the launch that begins there."""
        start.schedule = joined_pins(ops)

    def emit_runs(self) -> list[BlockArgument]:
        """Gives the arguments that must overlap no other. Call it while building the body."""
        self._end_run()
        read_later, fused = set[Storage](), list[list[Group]]()

        def is_needed_later(storage: Storage) -> bool:
            return storage.has_memory or storage in read_later or storage.home in read_later

        runs_with = Counter(each for run, _ in self._runs for each in {*run.read, *run.written})
        own = {each for each, runs in runs_with.items() if runs == 1 and not each.has_memory}
        temporaries = Temporaries(own, self._temporary_like)
        for run, end in reversed(self._runs):
            with building(block_of(end), end):
                fused.append(run.fuse(is_needed_later, temporaries, self.FOR_HOST))
            read_later.update(run.read)
        self._memory, apart = Memory.REGISTER, list[Storage]()
        for (run, end), groups in zip(self._runs, reversed(fused), strict=True):
            with building(block_of(end), end):
                for before, group in zip((None, *groups), groups, strict=False):
                    with on_behalf_of(group.leader.nest.op):
                        self._pin(split := nv.SegmenterSetOp(), pinned_ops(group.sharing.members))
                    if self.FOR_HOST and not split.schedule and before and before.could_take(group):
                        split.keeps_kernel = UnitAttr()
                    emit_group(group, self)
            block_of(end).erase_op(end)
            apart += run.needs_to_be_apart(groups)
        buffers = {storage.memory.value for storage in apart if not storage.is_temporary}
        return [argument for argument in self._body.args if argument in buffers]


def callees_in(symbols: Symbols) -> Callees:
    def has_effect(op: Operation) -> bool:
        is_structure = symbols.callee(op) or name_of(op) in ("func.func", "scf.if")
        return not (only_computes(op) or is_structure)

    with_work, with_effects = map(symbols.reaching, (is_parallel_work, has_effect))
    return Callees(with_work, with_effects, set(symbols.functions))


def has_parallel_loop(op: Operation) -> bool:
    return any(isinstance(each, nv.ForOp) and each.binding.is_parallel for each in op.walk())

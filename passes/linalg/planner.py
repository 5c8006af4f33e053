"""Converts a function that stands for a whole grid's work into one kernel of several launches."""

from collections.abc import Collection, Generator
from contextlib import contextmanager
from functools import reduce
from typing import cast

from xdsl.dialects.builtin import ArrayAttr, MemRefType, StringAttr, UnitAttr
from xdsl.ir import BlockArgument, Operation

from ... import dialect as nv
from ...dialect import Memory, marks
from ...dialect.builder import Term
from ...dialect.errors import name_of
from ...dialect.layout import memory_of, sizes_of
from ...dialect.parallel import TIDS
from ..parallel.building import add_workspace
from ..parallel.splitting import spreads
from ..parallel.trips import Trips
from ..upstream.converter import Converted, Converter, allocated, on_behalf_of
from ..upstream.indices import Terms, index
from ..upstream.properties import DYNAMIC, Unsupported
from ..upstream.rules_control import PARALLEL_LOOPS, mixed
from ..upstream.structure import BLOCK, Nest, building, nested_loops
from ..upstream.structured import is_structured, structured
from ..upstream.symbols import Symbols
from ..upstream.views import Storage, View, converted_type
from .emission import emit_group
from .groups import group_roots
from .inlining import inline_producers
from .nests import mapping_of, spread_nest
from .statements import Statement

_IN_NO_ORDER = (
    *("arith.", "math.", "complex.", "affine.apply", "affine.min", "affine.max", "func.call"),
    *("scf.execute_region", "memref.alloc", "memref.dealloc", "memref.get_global", "memref.dim"),
    *("memref.rank", "memref.subview", "memref.cast", "memref.assume_alignment"),
    *("memref.expand_shape", "memref.collapse_shape"),
)
"""Statements may pass these. What a call or a region holds is looked at op by op."""


def is_parallel_work(op: Operation) -> bool:
    return name_of(op) in PARALLEL_LOOPS or name_of(op).startswith("linalg.") or is_structured(op)


class Planner(Converter):
    """Linalg ops that follow each other are gathered into runs, and fused when all are known."""

    def __init__(
        self,
        kernel: nv.KernelOp,
        symbols: Symbols,
        index_bits: int,
        must_inline: Collection[Operation],
        with_work: Collection[Operation],
    ) -> None:
        super().__init__(symbols, index_bits, must_inline)
        self._kernel, self._with_work, self._trips = kernel, with_work, Trips(())
        self._memory = Memory.GLOBAL
        """Whose code this is: the grid's, a block's or a thread's."""
        self._run: list[Statement] = []
        self._written: set[Storage] = set()
        self._is_reordered = False
        self._runs: list[tuple[list[Statement], Operation]] = []
        self._equal: dict[tuple[str, str], None] = {}

    def convert(self, op: Operation) -> None:
        if BLOCK.get() is not self._kernel.body.block or self._memory is not Memory.GLOBAL:
            return super().convert(op)
        with on_behalf_of(op):
            if is_structured(op):
                statement = Statement(structured(op, self))
                self._require_equal(statement.nest.agreements)
                if statement.is_regular:
                    self._run.append(statement)
                    self._written.update(write.access.storage for write in statement.writes)
                    return
            if (
                name_of(op) == "memref.load"
                and self.view(op.operands[0]).storage not in self._written
            ):
                self._is_reordered |= bool(self._run)
            elif not name_of(op).startswith(_IN_NO_ORDER):
                self._end_run()
                if self._holds_work(op, with_itself=True):
                    nv.SegmenterSetOp()
        super().convert(op)

    def _holds_work(self, op: Operation, with_itself: bool) -> bool:
        ops = (each for each in op.walk() if with_itself or each is not op)
        return any(
            (is_parallel_work(each) and name_of(each) not in ("linalg.yield", "linalg.index"))
            or self.symbols.callee(each) in self._with_work
            for each in ops
        )

    def _require_equal(self, pairs: list[tuple[Term, Term]]) -> None:
        for a, b in pairs:
            one, other = (self._trips.formula(size.value) for size in (a, b))
            if one and other and one != other and (other, one) not in self._equal:
                self._equal[one, other] = None

    def _end_run(self) -> None:
        if self._run:
            self._runs.append((self._run, nv.SegmenterSetOp()))
        if len(self._run) > 1 or self._is_reordered:
            for storage in self._written:
                buffer = None if storage.is_temporary else storage.memory.value
                if isinstance(buffer, BlockArgument):
                    self._kernel.mark(buffer, marks.RESTRICT, UnitAttr())
        self._run, self._written, self._is_reordered = [], set(), False

    @contextmanager
    def _within(self, memory: Memory) -> Generator[None]:
        outer, self._memory = self._memory, memory
        yield
        self._memory = outer

    def spread(self, op: Operation, nest: Nest) -> Terms:
        has_inner = self._holds_work(op, with_itself=False)
        if bindings := mapping_of(op):
            has_threads = self._memory is Memory.REGISTER or any(b in TIDS for b in bindings if b)
            inside = Memory.SHARED if any(bindings) else self._memory
            with self._within(Memory.REGISTER if has_threads or not has_inner else inside):
                return nested_loops(nest, bindings)
        # Blocks cannot wait for each other inside a loop or a branch, so one does all there.
        has_blocks = BLOCK.get() is self._kernel.body.block
        is_mapped_inside = any(map(mapping_of, op.walk()))
        if self._memory is Memory.REGISTER or is_mapped_inside or (has_inner and not has_blocks):
            return nested_loops(nest)
        with self._within(Memory.SHARED if has_inner else Memory.REGISTER):
            return spread_nest(op, nest, has_blocks, not has_inner)

    def allocate(self, type: MemRefType, sizes: Terms, name: str | None) -> Converted:
        if memory_of(cast(MemRefType, converted_type(type, self._memory))) is not Memory.GLOBAL:
            return allocated(type, self._memory, sizes)
        shape = mixed([DYNAMIC if size is None else size for size in sizes_of(type)], sizes)
        length = reduce(Term.__mul__, shape or [index(1)])

        def workspace() -> Term:
            if (formula := self._trips.formula(length.value)) is None:
                raise Unsupported(
                    f"needs a temporary {type}, whose size must follow from the arguments alone"
                )
            unique = f"{name or 'temporary'}_buffer{len(self._kernel.args)}"
            buffer = add_workspace(self._kernel, type.element_type, unique, formula)
            self._kernel.mark(self._kernel.args[-1], marks.TEMPORARY, UnitAttr())
            return Term(buffer)

        return View.whole(Storage(workspace, type.element_type, shape, is_temporary=True))

    def finish(self) -> None:
        """Call it while building the kernel's block."""
        self._end_run()
        block, read_later = self._kernel.body.block, set[Storage]()
        for run, _ in reversed(self._runs):
            inline_producers(run, lambda storage: storage.has_memory or storage in read_later)
            read_later.update(read.access.storage for each in run for read in each.reads)
        self._memory = Memory.REGISTER
        for run, end in self._runs:
            with building(block, end):
                for group in group_roots(run):
                    nv.SegmenterSetOp()
                    emit_group(group, self)
            block.erase_op(end)
        _drop_needless_splits(self._kernel)
        self._kernel.attributes[marks.ONCE] = UnitAttr()
        if self._equal:
            formulas = (StringAttr(formula) for pair in self._equal for formula in pair)
            self._kernel.attributes[marks.EQUAL] = ArrayAttr(formulas)


def _drop_needless_splits(kernel: nv.KernelOp) -> None:
    """What no loop is spread in needs no launch of its own."""
    has_work = False
    for op in list(kernel.body.block.ops):
        if isinstance(op, nv.SegmenterSetOp):
            if not has_work:
                kernel.body.block.erase_op(op)
            has_work = False
        else:
            has_work |= (isinstance(op, nv.ForOp) and op.binding.spreads) or spreads(op)

"""Converts a function that stands for a whole grid's work into one kernel of several launches."""

from collections.abc import Collection, Generator
from contextlib import contextmanager
from functools import reduce
from typing import NamedTuple, cast

from xdsl.dialects.builtin import ArrayAttr, MemRefType, StringAttr, UnitAttr
from xdsl.ir import BlockArgument, Operation

from ... import dialect as nv
from ...analysis.indices.formulas import Formulas
from ...dialect import Memory, marks
from ...dialect.builder import Term
from ...dialect.builder.control import Nest, Terms, building, current, index, nested_loops
from ...dialect.errors import name_of
from ...dialect.types.axes import TIDS
from ...dialect.types.layout import memory_of, sizes_of
from ..convert.converter import Converted, Converter, allocated, on_behalf_of
from ..convert.properties import DYNAMIC, Unsupported, find, items, same_length
from ..convert.purity import only_computes
from ..convert.rules_control import PARALLEL_LOOPS, mixed
from ..convert.signatures import check_signature
from ..convert.structured import is_structured, structured
from ..convert.symbols import Symbols
from ..convert.views import Storage, View, converted_type
from ..rewriting import add_workspace
from ..simt.splitting import MOST_LAUNCHES
from .emission import emit_group
from .groups import Group
from .nests import linear_mapping_of, mapping_of, spread_nest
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


class Planner(Converter):
    """Linalg ops that follow each other are gathered into runs, and fused when all are known."""

    def __init__(
        self, kernel: nv.KernelOp, symbols: Symbols, index_bits: int, callees: Callees
    ) -> None:
        super().__init__(symbols, index_bits, must_inline=set(symbols.functions))
        self._kernel, self._callees, self._formulas = kernel, callees, Formulas(())
        self._memory = Memory.GLOBAL
        """Whose code this is: the grid's, a block's or a thread's."""
        self._run = Run()
        self._runs: list[tuple[Run, Operation]] = []
        """Each with the op before which its code belongs."""
        self._equal: dict[tuple[str, str], None] = {}

    def convert(self, op: Operation) -> None:
        if current().block is self._kernel.body.block and self._memory is Memory.GLOBAL:
            with on_behalf_of(op):
                check_signature(op)
                if is_structured(op) and self._join_run(op):
                    return
                if not self._may_pass_run(op):
                    self._end_run()
                    if self._holds_work(op, with_itself=True):
                        nv.SegmenterSetOp()
        super().convert(op)

    def _join_run(self, op: Operation) -> bool:
        statement = Statement(structured(op, self))
        self._require_equal(statement.nest.agreements)
        is_fusible = (
            statement.is_regular
            and not statement.may_read_own_stores
            # Fusion takes different indices for different elements.
            and not any(write.access.storage.overlaps_itself for write in statement.writes)
            and all(map(self._is_harmless, statement.ops))
        )
        if is_fusible:
            self._run.add(statement)
        return is_fusible

    def _is_harmless(self, op: Operation) -> bool:
        if (callee := self.symbols.callee(op)) is not None:
            return callee not in self._callees.with_effects
        return only_computes(op) or name_of(op) in ("scf.if", "memref.load")

    def _may_pass_run(self, op: Operation) -> bool:
        if name_of(op) != "memref.load":
            return only_computes(op) or name_of(op) in (*_OPENED, *_UNSEEN)
        is_untouched = self.view(op.operands[0]).storage not in self._run.written
        self._run.was_passed |= is_untouched and bool(self._run.statements)
        return is_untouched

    def _holds_work(self, op: Operation, with_itself: bool) -> bool:
        ops = (each for each in op.walk() if with_itself or each is not op)
        with_work = self._callees.with_work
        return any(is_parallel_work(op) or self.symbols.callee(op) in with_work for op in ops)

    def _require_equal(self, pairs: list[tuple[Term, Term]]) -> None:
        for a, b in pairs:
            one, other = (self._formulas.formula(size.value) for size in (a, b))
            if one and other and one != other and (other, one) not in self._equal:
                self._equal[one, other] = None

    def _end_run(self) -> None:
        if self._run.statements:
            self._runs.append((self._run, nv.SegmenterSetOp()))
            self._run = Run()

    @contextmanager
    def _within(self, memory: Memory) -> Generator[None]:
        outer, self._memory = self._memory, memory
        yield
        self._memory = outer

    def spread(self, op: Operation, nest: Nest) -> Terms:
        has_inner = self._holds_work(op, with_itself=False)
        if level := linear_mapping_of(op):
            is_block = level == "block"
            with self._within(Memory.SHARED if is_block and has_inner else Memory.REGISTER):
                return spread_nest(op, nest, is_block, not is_block)
        if bindings := mapping_of(op):
            same_length("loops and mappings", nest.bounds, bindings)
            has_threads = self._memory is Memory.REGISTER or any(b in TIDS for b in bindings if b)
            inside = Memory.SHARED if any(bindings) else self._memory
            with self._within(Memory.REGISTER if has_threads or not has_inner else inside):
                return nested_loops(nest, bindings)
        # Blocks cannot wait for each other inside a loop or a branch, so one does all there.
        has_blocks = current().block is self._kernel.body.block
        is_mapped_inside = any(items(find(each, "mapping")) for each in op.walk())
        if self._memory is Memory.REGISTER or is_mapped_inside or (has_inner and not has_blocks):
            return nested_loops(nest)
        with self._within(Memory.SHARED if has_inner else Memory.REGISTER):
            return spread_nest(op, nest, has_blocks, not has_inner)

    def allocate(self, type: MemRefType, sizes: Terms, name: str | None) -> Converted:
        if memory_of(cast(MemRefType, converted_type(type, self._memory))) is not Memory.GLOBAL:
            return allocated(type, self._memory, sizes)
        if self._memory is not Memory.GLOBAL:
            # It is marked as global, but each parallel iteration needs a buffer of its own.
            unmarked = MemRefType(type.element_type, type.shape, type.layout)
            return allocated(unmarked, self._memory, sizes)
        shape = mixed([DYNAMIC if size is None else size for size in sizes_of(type)], sizes)
        length = reduce(Term.__mul__, shape or [index(1)])

        def workspace() -> Term:
            if (formula := self._formulas.formula(length.value)) is None:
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
        block, read_later, fused = self._kernel.body.block, set[Storage](), list[list[Group]]()
        for run, _ in reversed(self._runs):
            fused.append(run.fuse(lambda storage: storage.has_memory or storage in read_later))
            read_later.update(run.read)
        self._memory = Memory.REGISTER
        for (run, end), groups in zip(self._runs, reversed(fused), strict=True):
            with building(block, end):
                for group in groups:
                    nv.SegmenterSetOp()
                    emit_group(group, self)
            block.erase_op(end)
            for storage in run.needs_to_be_apart(groups):
                if not storage.is_temporary and isinstance(storage.memory.value, BlockArgument):
                    self._kernel.mark(storage.memory.value, marks.RESTRICT, UnitAttr())
        _drop_needless_splits(self._kernel)
        launches = 1 + sum(isinstance(op, nv.SegmenterSetOp) for op in block.ops)
        if launches > MOST_LAUNCHES:
            raise Unsupported(
                f"needs {launches} launches, but a kernel can make {MOST_LAUNCHES}; "
                "split it into functions, and call them in turn"
            )
        self._kernel.runs_once = UnitAttr()
        if self._equal:
            formulas = (StringAttr(formula) for pair in self._equal for formula in pair)
            self._kernel.equal_formulas = ArrayAttr(formulas)


def _drop_needless_splits(kernel: nv.KernelOp) -> None:
    """What no loop is spread in needs no launch of its own."""
    has_work = False
    for op in list(kernel.body.block.ops):
        if isinstance(op, nv.SegmenterSetOp):
            if not has_work:
                kernel.body.block.erase_op(op)
            has_work = False
        else:
            has_work |= any(
                isinstance(each, nv.ForOp) and each.binding.spreads for each in op.walk()
            )

"""Builds a function anew on memrefs, by asking each op's rule."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias, TypeVar

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from ...dialect import OpError
from ...dialect.errors import describe, listed, name_of
from ...dialect.traversal import block_of
from ...dialect.types.layout import is_memref
from ..convert.properties import Unsupported, find, integers
from ..convert.purity import only_computes
from .buffers import AliasSet, TensorBuffer, Unranked
from .builder import INDEX, Index, MemRefBuilder, memref_type
from .forms import terminator
from .gathers import Gather
from .globals import Globals
from .layouts import buffer_type, has_identity_layout, is_tensor
from .liveness import Liveness, Span, blocks_in_order, touches_tensor

Tensor: TypeAlias = TensorBuffer | Unranked
Bufferized: TypeAlias = SSAValue | Tensor
Rule: TypeAlias = Callable[[Operation, "Bufferizer"], Bufferized | Sequence[Bufferized] | None]
_Rule = TypeVar("_Rule", bound=Rule)

RULES: dict[str, Rule] = {}
"""For the ops that take or give a tensor."""


def bufferizes(dialect: str, names: str) -> Callable[[_Rule], _Rule]:
    def register(rule: _Rule) -> _Rule:
        RULES.update({f"{dialect}.{name}": rule for name in names.split()})
        return rule

    return register


def no_bufferization() -> Unsupported:
    return Unsupported("cannot be bufferized; docs/bufferization.md lists the ops that can")


class Bufferizer:
    def __init__(self, function: Operation, globals: Globals) -> None:
        self.function, self.globals = function, globals
        self.live = Liveness(function)
        self.build = MemRefBuilder(Block(), function)
        self.op = function
        """The one that is being bufferized."""
        self.gathers: dict[SSAValue, Gather] = {}
        """The results inside a chain of insert_slice, which get no memory."""
        self.loans: dict[Operation, AliasSet] = {}
        """For an insert_slice, the slice that was free to be written since it was extracted."""
        self.not_taken: list[Span] = []
        """The later branches of the conditionals around `op`."""
        self._values: dict[SSAValue, SSAValue] = {}
        self._tensors: dict[SSAValue, Tensor] = {}
        self._to_move: list[tuple[Region, Region]] = []
        self._blocks: dict[Block, tuple[Block, AliasSet]] = {}

    def get(self, value: SSAValue) -> Bufferized:
        found = self._values.get(value) or self._tensors.get(value)
        if found is None:
            raise Unsupported(f"{describe(value)} is used before it is defined")
        return found

    def value(self, value: SSAValue) -> SSAValue:
        if isinstance(found := self.get(value), Tensor):
            raise Unsupported(f"cannot take {value.type} there")
        return found

    def values(self, values: Sequence[SSAValue]) -> list[SSAValue]:
        return [self.value(value) for value in values]

    def indices(self, numbers: Sequence[Index]) -> list[Index]:
        return [number if isinstance(number, int) else self.value(number) for number in numbers]

    def buffer(self, value: SSAValue) -> TensorBuffer:
        if not isinstance(found := self.get(value), TensorBuffer):
            raise Unsupported(f"needs a ranked tensor, not {value.type}")
        return found

    def bind(self, values: Sequence[SSAValue], given: Sequence[Bufferized]) -> None:
        if len(values) != len(given):
            raise Unsupported(f"has {len(values)} values, but needs {len(given)}")
        for value, new in zip(values, given, strict=True):
            if isinstance(new, Tensor):
                self._tensors[value], named = new, new.memref
                new.aliases.add_reads(self.live.reads.get(value, ()))
            else:
                self._values[value], named = new, new
            if new.type is not (type := buffer_type(value.type)) and new.type != type:
                raise Unsupported(f"gives {new.type} where {value.type} is written")
            if named is not None and value.name_hint and not named.name_hint:
                named.name_hint = value.name_hint

    def wrap(self, old: SSAValue, new: SSAValue, aliases: AliasSet) -> Bufferized:
        """For a block argument or a result of `buffer_type`."""
        if not is_tensor(old.type):
            return new
        if not is_memref(new.type):
            return Unranked(new, aliases)
        return TensorBuffer(new.type, self.build.sizes(new), new, aliases)

    # Memory

    def allocate(self, type: MemRefType, sizes: Sequence[Index]) -> TensorBuffer:
        return TensorBuffer(type, sizes, self.build.alloc(type, sizes), AliasSet(is_own=True))

    def filled(self, type: MemRefType, sizes: Sequence[Index], scalar: SSAValue) -> TensorBuffer:
        """It is never updated in place: filling another buffer costs less than copying this."""
        if scalar.type != type.element_type:
            raise Unsupported(f"needs a value of type {type.element_type}, not {scalar.type}")
        self.build.fill(scalar, memref := self.build.alloc(type, sizes))
        return TensorBuffer(type, sizes, memref, AliasSet(is_own=False), fill=scalar)

    def memref(self, buffer: TensorBuffer) -> SSAValue:
        return buffer.memref or self.build.alloc(buffer.type, buffer.sizes)

    def write(self, source: TensorBuffer, target: SSAValue) -> None:
        if source.fill is not None:
            self.build.fill(source.fill, target)
        elif source.memref is not None:
            self.build.copy_into(source.memref, target)

    def copied(self, buffer: TensorBuffer) -> TensorBuffer:
        copy = self.allocate(buffer.type, buffer.sizes)
        self.write(buffer, self.memref(copy))
        return copy

    def whole(self, buffer: TensorBuffer) -> TensorBuffer:
        """In memory of the identity layout."""
        memref = None if buffer.fill else buffer.memref
        return (
            buffer if memref and has_identity_layout(memref_type(memref)) else self.copied(buffer)
        )

    def passed(self, given: Bufferized) -> tuple[SSAValue, AliasSet]:
        """As a function, a loop or a branch takes it, with what that may alias."""
        if isinstance(given, SSAValue):
            return given, AliasSet(is_own=True)
        if isinstance(given, Unranked):
            return given.memref, given.aliases
        whole = self.whole(given)
        return self.memref(whole), whole.aliases

    def element(self, buffer: TensorBuffer, indices: Sequence[Index]) -> SSAValue:
        if len(indices) != len(buffer.sizes):
            raise Unsupported(f"needs {len(buffer.sizes)} indices, not {len(indices)}")
        if buffer.elements and len(indices) == 1:
            position = known_index(indices[0])
            if position is not None and position in range(len(buffer.elements)):
                return buffer.elements[position]
        if buffer.memref is None:
            return self.build.pure("ub.poison", [], buffer.type.element_type)
        return buffer.fill or self.build.load(buffer.memref, indices)

    # Updates in place

    def reads_left(self, buffer: TensorBuffer) -> int:
        """Of any tensor that may share its memory, by `op` and by all that can run after it."""
        count = buffer.aliases.count_reads
        return count(self.live.spans[self.op].start) - sum(count(*span) for span in self.not_taken)

    def may_update(self, buffer: TensorBuffer, reads: int = 1) -> bool:
        """Whether it can be written in place, given how many of the reads left are harmless."""
        if buffer.memref is None or not buffer.aliases.is_own:
            return False
        is_slice = buffer.is_view and not has_identity_layout(memref_type(buffer.memref))
        return not is_slice and self.reads_left(buffer) == reads

    def writable(self, buffer: TensorBuffer) -> TensorBuffer:
        """Itself if `op` is the last to read it, and otherwise a copy."""
        if self.may_update(buffer):
            return replace(buffer, elements=(), is_view=False)
        return self.copied(buffer)

    # Ops and regions

    def body(self, block: Block) -> Sequence[SSAValue]:
        """Bufferizes all but its terminator, and gives the operands of that."""
        end = terminator(block)
        for op in block.ops:
            if op is not end:
                self._visit(op)
        return end.operands

    def finish(self, block: Block, operands: Sequence[SSAValue]) -> None:
        """Adds the terminator."""
        end = terminator(block)
        self.build.like(end, operands).location = end.location

    def region(self, region: Region, merged: AliasSet | None = None) -> Region:
        """Tensors that go from block to block join `merged`, which is never written."""
        merged, blocks = merged or AliasSet(is_own=False), blocks_in_order(region)
        for block in blocks:
            new = Block(arg_types=map(buffer_type, block.arg_types))
            new.name_hint, self._blocks[block] = block.name_hint, (new, merged)
        for block in blocks:
            with self.build.within(new := self._blocks[block][0]):
                pairs = zip(block.args, new.args, strict=True)
                self.bind(block.args, [self.wrap(old, own, merged) for old, own in pairs])
                for op in block.ops:
                    self._visit(op)
        return Region([self._blocks[block][0] for block in blocks])

    def leave_block(self, op: Operation) -> None:
        """For a terminator in what `region` builds."""
        if (block := block_of(op)) not in self._blocks or op.next_op or op.results or op.regions:
            raise no_bufferization()
        if any(each.parent is not op.parent_region() for each in op.successors):
            raise Unsupported("branches to a block of another region")
        passed = [self.passed(self.get(value)) for value in op.operands]
        for _, aliases in passed:
            self._blocks[block][1].merge(aliases)
        successors = [self._blocks[each][0] for each in op.successors]
        self.build.like(op, [value for value, _ in passed], successors=successors)

    def regions(self, op: Operation) -> list[Region]:
        """Those without tensors stay where they are until `take_regions`."""
        if op in self.live.holding_tensors:
            return [self.region(region) for region in op.regions]
        self.values(self.live.captured.get(op, ()))  # Checks that they are defined.
        self._to_move += zip(op.regions, regions := [Region() for _ in op.regions], strict=True)
        return regions

    def take_regions(self) -> None:
        """Completes the new function, and ruins the old."""
        for old, new in self._to_move:
            old.move_blocks(new)
            for op in new.walk():
                if any(value in self._values for value in op.operands):
                    op.operands = [self._values.get(value, value) for value in op.operands]
        self.build.erase_unused()

    def _visit(self, op: Operation) -> None:
        if op not in self.live.spans:
            return
        outer = self.op
        self.op = self.build.origin = op
        try:
            results = self._bufferize(op)
            if results is not None:
                self.bind(op.results, results if isinstance(results, Sequence) else [results])
        except Unsupported as error:
            raise OpError(op, str(error)) from None
        self.op = self.build.origin = outer

    def _bufferize(self, op: Operation) -> Bufferized | Sequence[Bufferized] | None:
        if op in self.live.with_tensors and touches_tensor(op):
            name = name_of(op)
            if (rule := RULES.get(name) or RULES.get(f"{name.partition('.')[0]}.*")) is None:
                raise no_bufferization()
            return rule(op, self)
        if op.successors:
            return self.leave_block(op)
        copy = self.build.like(op, self.values(op.operands), op.result_types, self.regions(op))
        if op.results and only_computes(op):
            self.build.optional.append(copy)
        return copy.results


def known_index(number: Index) -> int | None:
    if isinstance(number, int):
        return number
    op = number.owner
    if isinstance(op, Operation) and name_of(op) == "arith.constant" and number.type == INDEX:
        return next(iter(integers(find(op, "value"))), None)
    return None


def require_types(what: str, values: Sequence[SSAValue], types: Sequence[Attribute]) -> None:
    if (found := [value.type for value in values]) != list(types):
        raise Unsupported(f"needs {what} of types {listed(types)}, not {listed(found)}")

"""Which ops matter, and where in a function each tensor is read.

Ops are numbered in program order, and an op with regions has a second number for its end. A read
in a loop of a tensor from outside it also counts at the loop's end, since the next iteration
repeats it. So a tensor with no read after an op's number is dead there on every path.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import FunctionType
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from ...dialect import OpError
from ...dialect.errors import describe, name_of
from ...dialect.traversal import blocks_of
from ..convert.properties import Unsupported, find
from ..convert.purity import only_computes
from .forms import check_form, terminator
from .layouts import is_tensor
from .operands import feeds_only_itself, first_init, is_structured_on_tensors, needs_init

BRANCHES = ("scf.if", "scf.index_switch", "affine.if")
_RUN_ONCE = (*BRANCHES, "scf.execute_region", "scf.forall.in_parallel")
_SERIAL = (*_RUN_ONCE, "scf.for", "scf.while", "affine.for", "memref.alloca_scope")
_WITHOUT_EFFECTS = {
    *(*_SERIAL, "scf.forall", "scf.condition", "affine.yield", "memref.load", "affine.load"),
    *("cf.br", "cf.cond_br", "cf.switch"),
    *(f"bufferization.{name}" for name in ("alloc_tensor", "to_tensor", "dealloc_tensor")),
}
_SHAPE_QUERIES = ("tensor.dim", "tensor.rank")
_UPDATES = ("tensor.insert", "tensor.insert_slice", "vector.transfer_write")


def mentions_tensor(type: Attribute) -> bool:
    if isinstance(type, FunctionType):
        return any(map(mentions_tensor, (*type.inputs, *type.outputs)))
    return is_tensor(type)


def touches_tensor(op: Operation) -> bool:
    return any(is_tensor(value.type) for value in op.operands) or any(
        mentions_tensor(value.type) for value in op.results
    )


def blocks_in_order(region: Region) -> list[Block]:
    """Those that can be reached, each after the blocks that dominate it."""

    def successors(block: Block) -> Iterator[Block]:
        return iter(reversed(block.last_op.successors if block.last_op else ()))

    if (first := region.first_block) is None:
        return []
    order, seen, stack = list[Block](), {first}, [(first, successors(first))]
    while stack:
        if (block := next((each for each in stack[-1][1] if each not in seen), None)) is None:
            order.append(stack.pop()[0])
        else:
            seen.add(block)
            stack.append((block, successors(block)))
    return order[::-1]


class Span(NamedTuple):
    start: int
    end: int


class Liveness:
    def __init__(self, function: Operation) -> None:
        self.with_tensors: set[Operation] = set()
        """The ops that take or give a tensor, or hold one that does."""
        self.holding_tensors: set[Operation] = set()
        """The ops whose regions cannot be kept as they are."""
        self.with_effects: set[Operation] = set()
        self.in_parallel: set[Operation] = set()
        """The ops in a parallel loop, where memory is scarce and no memref can be carried."""
        self.origins: dict[SSAValue, SSAValue] = {}
        """The tensor of which each is an updated version, and so has the sizes."""
        self.spans: dict[Operation, Span] = {}
        """Only live ops have one."""
        self.region_ends: dict[Region, int] = {}
        self.reads: dict[SSAValue, list[int]] = {}
        self.used: set[SSAValue] = set()
        self.captured: dict[Operation, list[SSAValue]] = {}
        """What the regions without tensors use from outside."""
        self.needed_inits: set[SSAValue] = set()
        """The results of linalg ops that depend on their inits."""
        self._position = 0
        self._loop_ends: list[int] = []
        self._open: dict[Block, int] = {}
        """The blocks around the current op, with the number of loops around each."""
        self._survey(function, is_parallel=False)
        self._number(function.regions[0], None)

    def origin(self, value: SSAValue) -> SSAValue:
        return self.origins.get(value, value)

    def _survey(self, outer: Operation, is_parallel: bool) -> None:
        for block in (block for region in outer.regions for block in blocks_in_order(region)):
            if any(is_tensor(argument.type) for argument in block.args):
                self.holding_tensors.add(outer)
            for op in block.ops:
                name, touches = name_of(op), touches_tensor(op)
                if op.regions:
                    self._survey(op, is_parallel or name not in _SERIAL)
                if name in ("tensor.generate", "tensor.pad"):
                    self.holding_tensors.add(op)
                if touches and is_parallel:
                    self.in_parallel.add(op)
                if touches:
                    try:
                        check_form(op)
                        self._find_origins(op, name, is_parallel)
                    except Unsupported as error:
                        raise OpError(op, str(error)) from None
                if touches or op in self.holding_tensors:
                    self.with_tensors.add(op)
                    self.holding_tensors.add(outer)
                if op in self.with_effects or self._has_own_effects(op, name):
                    self.with_effects.update((op, outer))

    def _has_own_effects(self, op: Operation, name: str) -> bool:
        if name.startswith("tensor.") or name in _WITHOUT_EFFECTS or only_computes(op):
            return False
        if name == "bufferization.materialize_in_destination" and op.results:
            return written_memref(self.origin(op.operands[1])) is not None
        is_on_values = name.startswith("linalg.") or name.startswith("vector.transfer_")
        return not (is_on_values and op.results)

    def _find_origins(self, op: Operation, name: str, is_parallel: bool) -> None:
        found: list[tuple[SSAValue, SSAValue]] = []
        inits = list(zip(op.results, op.operands[first_init(op) :], strict=False))
        if is_structured_on_tensors(op):
            self.needed_inits.update(r for r in op.results if needs_init(op, r.index))
            found = [pair for pair in inits if is_parallel or pair[0] in self.needed_inits]
        elif name in _UPDATES:
            found = [(op.results[0], op.operands[1])]
        elif name == "tensor.cast":
            found = [(op.results[0], op.operands[0])]
        elif name == "scf.forall":
            found = list(inits)
        elif name in ("scf.for", "affine.for"):
            found = [inits[n] for n in self.updated_in_loop(op)]
        elif name == "scf.while":
            found = [(op.results[m], op.operands[n]) for n, m in self.updated_in_while(op).items()]
        elif name in BRANCHES:
            ends = (terminator(region).operands for region in op.regions)
            for result, *yielded in zip(op.results, *ends, strict=False):
                if len({*map(self.origin, yielded)}) == 1:
                    found.append((result, yielded[0]))
        self.origins.update((result, self.origin(value)) for result, value in found)

    def updated_in_loop(self, op: Operation) -> list[int]:
        """The carried tensors for which the body yields a version of its own argument."""
        pairs = zip(op.regions[0].block.args[1:], terminator(op.regions[0]).operands, strict=False)
        return [
            n
            for n, (argument, yielded) in enumerate(pairs)
            if n < len(op.results) and is_tensor(argument.type) and self.origin(yielded) is argument
        ]

    def updated_in_while(self, op: Operation) -> dict[int, int]:
        """The same, from a position among the inits to one among the results."""
        before, after = (region.block for region in op.regions)
        passed = zip(after.args, terminator(before).operands[1:], op.results, strict=False)
        sources: dict[SSAValue, tuple[SSAValue, int]] = {
            argument: (self.origin(value), argument.index) for argument, value, _ in passed
        }
        pairs = zip(before.args, terminator(after).operands, op.operands, strict=False)
        return {
            argument.index: source[1]
            for argument, yielded, _ in pairs
            if is_tensor(argument.type)
            and (source := sources.get(self.origin(yielded)))
            and source[0] is argument
        }

    def _next_position(self) -> int:
        self._position -= 1
        return self._position

    def _number(self, region: Region, loop_end: int | None) -> None:
        """Backwards, so that an op's users are known before it."""
        blocks = blocks_in_order(region)
        self.region_ends[region] = self._next_position()
        if len(blocks) > 1 and loop_end is None:
            loop_end = self.region_ends[region]
        if loop_end is not None:
            self._loop_ends.append(loop_end)
        for block in reversed(blocks):
            self._open[block] = len(self._loop_ends)
            for op in reversed(block.ops):
                if (
                    not self.used.isdisjoint(op.results)
                    or op in self.with_effects
                    or op is block.last_op
                    or name_of(op) == "tensor.parallel_insert_slice"
                ):
                    self._visit(op)
            del self._open[block]
        if loop_end is not None:
            self._loop_ends.pop()

    def _visit(self, op: Operation) -> None:
        end = self._next_position()
        if op in self.holding_tensors:
            for region in reversed(op.regions):
                self._number(region, None if name_of(op) in _RUN_ONCE else end)
        elif op.regions:
            self.used.update(self.captured.setdefault(op, _captured(op)))
        self.spans[op] = Span(start := self._next_position(), end)
        self.used.update(op.operands)
        if op in self.with_tensors:
            for value in self._read_operands(op):
                if is_tensor(value.type):
                    self.reads.setdefault(value, []).extend((start, *self._again_at(op, value)))

    def _read_operands(self, op: Operation) -> Sequence[SSAValue]:
        if name_of(op) in _SHAPE_QUERIES:
            return ()
        if not is_structured_on_tensors(op) or op in self.in_parallel:
            return op.operands
        first, read = first_init(op), list[SSAValue]()
        for result in op.results:
            if result in self.needed_inits:
                if result not in self.used and feeds_only_itself(op, result.index):
                    self.needed_inits.remove(result)
                else:
                    read.append(op.operands[first + result.index])
        return [*op.operands[:first], *read]

    def _again_at(self, op: Operation, value: SSAValue) -> list[int]:
        """The end of the outermost loop that repeats the read, but not the definition."""
        block = value.owner if isinstance(value.owner, Block) else value.owner.parent
        if block is not None and block in self._open:
            return self._loop_ends[self._open[block] :][:1]
        # It is from another block of a region with branches, which may lead back here.
        if block is None or block.parent is None or block.parent not in self.region_ends:
            raise OpError(op, f"{describe(value)} is used before it is defined")
        return [self.region_ends[block.parent]]


def _captured(outer: Operation) -> list[SSAValue]:
    own, used = set[SSAValue](), list[SSAValue]()
    for block in (blocks := blocks_of(outer)):
        own.update(block.args)
        for op in block.ops:
            own.update(op.results)
            used += op.operands
            blocks += blocks_of(op) if op.regions else ()
    return [value for value in used if value not in own]


def written_memref(tensor: SSAValue) -> SSAValue | None:
    """The memref that a tensor stands for, if the program allows writes to it."""
    op = tensor.owner
    if not isinstance(op, Operation) or name_of(op) != "bufferization.to_tensor":
        return None
    return op.operands[0] if find(op, "writable") is not None else None

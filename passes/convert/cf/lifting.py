"""Writes a graph of blocks as `scf.if`s and `scf.while`s, without repeating any op.

Each block is placed as soon as all edges that lead to it have been. Until then the edges are
pending: a selector says which of their targets control is bound for, and slots hold its arguments.

    cf.cond_br %c, ^a, ^b            %x = scf.if %c { A; yield %1 } else { yield %0 }
    ^a: A; cf.br ^b(%1)              B
    ^b(%x): B                        (both ways lead to ^b, which so needs no selector)

A block that is not the only pending target goes under a test of the selector. New ops use values
wherever those are; `scopes.py` then passes them out of the regions in between.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from xdsl.dialects import arith, func, scf
from xdsl.dialects.builtin import FunctionType, UnregisteredOp, i1
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from ....dialect.builder.op_builder import OpBuilder
from ....dialect.errors import name_of
from ..properties import find
from .graph import (
    BRANCHES,
    Constants,
    Edge,
    Graph,
    Loop,
    Node,
    Slot,
    reachable_blocks,
    slots_of,
    terminator_of,
)
from .scopes import Scopes

_DEEPEST = 16
"""Past this depth, blocks follow each other under tests of the selector, and nest no further."""
_RETURNS = {
    "func.func": "func.return",
    "gpu.func": "gpu.return",
    "gpu.launch": "gpu.terminator",
    "scf.execute_region": "scf.yield",
}


def lift_region(region: Region) -> None:
    owner, blocks = region.parent, reachable_blocks(region)
    assert owner is not None
    allowed = (*BRANCHES, _RETURNS.get(name_of(owner)))
    if not allowed[-1] or not all(b.last_op and name_of(b.last_op) in allowed for b in blocks):
        return
    constants = Constants(owner)
    ends = (op for op in map(terminator_of, blocks) if name_of(op) not in BRANCHES)
    end = next(ends, None) or _never_reached(owner, constants)
    graph, entry = Graph(blocks, end, constants), blocks[0]
    branch = entry.detach_op(terminator_of(entry))
    lifter = _Lifter(graph, constants)
    pending = lifter.all_from(graph.entry, [], entry, 0)
    if pending.targets:
        graph.bind(graph.exit, pending.arguments_of(graph.exit))
    last = end.clone_without_regions()
    last.operands = graph.results if pending.targets else end.operands
    entry.add_op(last)
    _, *others = region.blocks
    for old in (branch, end, *(op for block in others for op in block.walk())):
        old.operands, old.successors = (), ()
    for block in others:
        region.detach_block(block)
    scopes = Scopes(lifter.made, graph.resolved)
    scopes.repair(entry)
    scopes.finish(constants)
    for op in lifter.made:
        if isinstance(op, scf.IfOp) and not op.results and len(op.false_region.block.ops) == 1:
            op.false_region.detach_block(0)
    start = OpBuilder(entry, entry.first_op, owner)
    for op in list(constants.block.ops):
        start.move(op)


def _never_reached(owner: Operation, constants: Constants) -> Operation:
    """A terminator for a region that ends in an endless loop."""
    type = find(owner, "function_type")
    types: Sequence[Attribute] = type.outputs.data if isinstance(type, FunctionType) else ()
    name = _RETURNS[name_of(owner)]
    if name == "scf.yield":
        return scf.YieldOp(*map(constants.poison, owner.result_types))
    cls = func.ReturnOp if name == "func.return" else UnregisteredOp.with_name(name)
    return cls.create(operands=[*map(constants.poison, types)])


class _Flag(NamedTuple):
    """The selector between two targets."""

    value: SSAValue
    if_true: Node


@dataclass
class _Pending:
    targets: dict[Node, int] = field(default_factory=dict[Node, int])
    """Each with a count of the edges to it."""
    ready: list[Node] = field(default_factory=list[Node])
    slots: dict[Slot, SSAValue] = field(default_factory=dict[Slot, SSAValue])
    readers: Counter[Slot] = field(default_factory=Counter[Slot])
    """How many of the targets take each slot."""
    selector: _Flag | SSAValue | None = None
    """A value is the number of a target. One target needs none."""

    def arguments_of(self, node: Node) -> list[SSAValue]:
        return [self.slots[slot] for slot in slots_of(node.arguments)]

    def remove(self, node: Node) -> None:
        del self.targets[node]
        for slot in slots_of(node.arguments):
            self.readers[slot] -= 1
            if not self.readers[slot]:
                del self.slots[slot]
        if len(self.targets) < 2:
            self.selector = None


class _Arm(NamedTuple):
    block: Block
    pending: _Pending


class _Lifter:
    def __init__(self, graph: Graph, constants: Constants) -> None:
        self._graph, self._constants = graph, constants
        self._loop: Loop | None = None
        self._numbers: dict[Node, int] = {}
        self.made: list[Operation] = []

    def all_from(
        self, node: Node, values: Sequence[SSAValue], block: Block, depth: int
    ) -> _Pending:
        """Places a node and the rest of its loop, or of the region."""
        return self._drain(self._place(node, values, block, depth), block, depth)

    def _drain(self, pending: _Pending, block: Block, depth: int) -> _Pending:
        while pending.ready:
            node = pending.ready.pop()
            values = pending.arguments_of(node)
            if len(pending.targets) == 1:
                pending = self._place(node, values, block, depth)
                continue
            builder = OpBuilder(block, None, node.origin)
            is_taken = self._test(pending, node, builder)
            pending.remove(node)
            taken = self._arm(self._place(node, values, then := Block(), depth + 1), then, depth)
            pending = self._join(is_taken, taken, _Arm(Block(), pending), builder)
        return pending

    def _arm(self, pending: _Pending, block: Block, depth: int) -> _Arm:
        return _Arm(block, self._drain(pending, block, depth + 1) if depth < _DEEPEST else pending)

    def _place(self, node: Node, values: Sequence[SSAValue], block: Block, depth: int) -> _Pending:
        builder = OpBuilder(block, None, node.origin)
        if isinstance(node, Loop):
            return self._while(node, values, builder, depth + 1)
        self._move(node, values, builder)
        if node.condition is None:
            return self._jump(node.edges[0])
        first, second = (self._arm(self._jump(edge), Block(), depth) for edge in node.edges)
        return self._join(node.condition, first, second, builder)

    def _move(self, node: Node, values: Sequence[SSAValue], builder: OpBuilder) -> None:
        self._graph.bind(node, values)
        for op in node.ops:
            builder.move(op)

    def _jump(self, edge: Edge) -> _Pending:
        values = map(self._graph.resolved, edge.values)
        pending = _Pending(slots=dict(zip(slots_of(edge.values), values, strict=True)))
        self._count(pending, edge.target, 1)
        return pending

    def _count(self, pending: _Pending, node: Node, edges: int) -> None:
        if node not in pending.targets:
            pending.readers.update(slots_of(node.arguments))
        pending.targets[node] = pending.targets.get(node, 0) + edges
        if pending.targets[node] == node.predecessors and node.parent is self._loop:
            pending.ready.append(node)

    def _join(self, condition: SSAValue, first: _Arm, second: _Arm, builder: OpBuilder) -> _Pending:
        """Makes the `scf.if`. It yields only what differs between its arms."""
        a, b = first.pending, second.pending
        smaller, merged = sorted((a, b), key=lambda pending: len(pending.targets))
        count = len(merged.targets) + sum(node not in merged.targets for node in smaller.targets)
        slots = [slot for slot, value in a.slots.items() if b.slots.get(slot, value) is not value]
        pairs = [(a.slots[slot], b.slots[slot]) for slot in slots]
        inner = [builder.inside(arm.block) for arm in (first, second)]
        if_true = next(iter(a.targets), None)
        needs_selector = bool(smaller.targets) and len(merged.targets) > 1
        if needs_selector and if_true and count == 2:
            pairs.append((self._test(a, if_true, inner[0]), self._test(b, if_true, inner[1])))
        elif needs_selector:
            pairs.append((self._number(a, inner[0]), self._number(b, inner[1])))
        results: list[SSAValue] = []
        if pairs or first.block.first_op or second.block.first_op:
            for n, each in enumerate(inner):
                each.insert(scf.YieldOp(*(pair[n] for pair in pairs)))
            types = [pair[0].type for pair in pairs]
            self.made.append(
                builder.insert(scf.IfOp(condition, types, [first.block], [second.block]))
            )
            results += self.made[-1].results
        merged.slots = a.slots | b.slots | dict(zip(slots, results, strict=False))
        if smaller.targets and if_true and count > 1:
            chosen = results[-1] if needs_selector else condition
            merged.selector = _Flag(chosen, if_true) if count == 2 else chosen
        for node, edges in smaller.targets.items():
            self._count(merged, node, edges)
        return merged

    def _test(self, pending: _Pending, node: Node, builder: OpBuilder) -> SSAValue:
        """Whether control is bound for this node."""
        selector = pending.selector
        if selector is None or node not in pending.targets:
            return self._constants.number(-(node in pending.targets), i1)
        if isinstance(selector, _Flag):
            return self._is(selector.value, node is selector.if_true, builder)
        return builder.value(arith.CmpiOp(selector, self._number_of(node), "eq"))

    def _is(self, flag: SSAValue, wanted: bool, builder: OpBuilder) -> SSAValue:
        return flag if wanted else builder.value(arith.XOrIOp(flag, self._constants.number(-1, i1)))

    def _number(self, pending: _Pending, builder: OpBuilder) -> SSAValue:
        selector = pending.selector
        if not isinstance(selector, _Flag):
            return selector or self._number_of(next(iter(pending.targets)))
        ordered = sorted(pending.targets, key=lambda node: node is not selector.if_true)
        return builder.value(arith.SelectOp(selector.value, *map(self._number_of, ordered)))

    def _number_of(self, node: Node) -> SSAValue:
        return self._constants.number(self._numbers.setdefault(node, len(self._numbers)))

    def _while(
        self, loop: Loop, initial: Sequence[SSAValue], builder: OpBuilder, depth: int
    ) -> _Pending:
        before, after = Block(arg_types=[value.type for value in initial]), Block()
        header, in_before = loop.header, builder.inside(before)
        outer, self._loop = self._loop, loop
        if header.condition and len(loop.exits) == 1 and loop.exits[0] in header.edges:
            self._move(header, before.args, in_before)
            stays = header.edges[0] is not loop.exits[0]
            goes_on = self._is(header.condition, stays, in_before)
            body = self._drain(self._jump(header.edges[not stays]), after, depth)
            passed, pending = body.arguments_of(loop.latch), self._jump(loop.exits[0])
        else:
            pending = self.all_from(header, before.args, before, depth)
            goes_on = self._test(pending, loop.latch, in_before)
            passed = pending.arguments_of(loop.latch)
            pending.remove(loop.latch)
        self._loop = outer
        in_before.insert(scf.ConditionOp(goes_on))
        builder.inside(after).insert(scf.YieldOp(*passed))
        self.made.append(builder.insert(scf.WhileOp(initial, [], [before], [after])))
        for node in pending.targets:
            self._count(pending, node, 0)
        return pending

"""A region's blocks as a graph whose branches have at most two ways, and whose loops nest."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias, TypeVar, cast

from xdsl.dialects import arith, ub
from xdsl.dialects.builtin import IndexType, IntegerAttr, IntegerType, i1, i32
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from ....analysis.call_graph import propagate
from ....analysis.graphs import components, dominance, reverse_postorder
from ....dialect import OpError
from ....dialect.errors import describe, listed, name_of
from ....dialect.ops.functions import MAX_NESTING
from ..converter import on_behalf_of
from ..properties import Unsupported, find, groups, integers, same_length, segments

BRANCHES = ("cf.br", "cf.cond_br", "cf.switch")
_CASES_IN_A_CHAIN = 4
_Op = TypeVar("_Op", bound=Operation)

Slot: TypeAlias = tuple[Attribute, int]
"""A type, and a count of the values of that type that come before it in a list."""


def slots_of(values: Sequence[SSAValue]) -> Iterator[Slot]:
    """Control goes to one block at a time, so the arguments of several can share variables."""
    counts = Counter[Attribute]()
    for value in values:
        yield value.type, counts[value.type]
        counts[value.type] += 1


@dataclass(eq=False)
class Edge:
    target: "Node"
    values: Sequence[SSAValue]


@dataclass(eq=False)
class Node:
    origin: Operation
    """The op whose location the new ones get."""
    arguments: Sequence[SSAValue] = ()
    ops: list[Operation] = field(default_factory=list[Operation])
    condition: SSAValue | None = None
    edges: list[Edge] = field(default_factory=list[Edge])
    """With a condition, the first is taken if it is true."""
    predecessors: int = 0
    """The edges that lead here. Left at 0 for the ends of a region and of an iteration."""
    parent: "Loop | None" = None


class Loop(Node):
    """Stands for its nodes in the graph around it. Their back edges lead to `latch`."""

    def __init__(self, header: Node) -> None:
        super().__init__(header.origin, header.arguments)
        self.header, self.latch = header, Node(header.origin, header.arguments)
        self.exits: list[Edge] = []


class Constants:
    """One of each, in a block that is to start the region."""

    def __init__(self, origin: Operation) -> None:
        self.block, self._origin = Block(), origin
        self._made: dict[tuple[Attribute, int | None], SSAValue] = {}

    def number(self, number: int, type: IntegerType | IndexType = i32) -> SSAValue:
        if (type, number) not in self._made:
            self._add(number, arith.ConstantOp(IntegerAttr(number, type)))
        return self._made[type, number]

    def poison(self, type: Attribute) -> SSAValue:
        if (type, None) not in self._made:
            self._add(None, ub.PoisonOp(type, ub.PoisonAttr()))
        return self._made[type, None]

    def _add(self, number: int | None, op: Operation) -> None:
        self.block.add_op(_located(op, self._origin))
        self._made[op.results[0].type, number] = op.results[0]


def _located(op: _Op, origin: Operation) -> _Op:
    op.location = origin.location
    return op


def terminator_of(block: Block) -> Operation:
    assert block.last_op is not None
    return block.last_op


def reachable_blocks(region: Region) -> list[Block]:
    """In reverse postorder."""
    return reverse_postorder(region.blocks[0], _successors)


def _successors(block: Block) -> Sequence[Block]:
    return block.last_op.successors if block.last_op else ()


class Graph:
    """Reading it leaves the region as it is."""

    def __init__(self, blocks: Sequence[Block], end: Operation, constants: Constants) -> None:
        """Each block ends in a branch, or else in an op like `end`."""
        self._constants, self._replaced = constants, dict[SSAValue, SSAValue]()
        self._by_block = {b: Node(terminator_of(b), b.args, [*b.ops][:-1]) for b in blocks}
        self._nodes = list(self._by_block.values())
        self.entry = self._nodes[0]
        self.entry.ops, self.entry.arguments = [], ()  # These stay in the first block.
        self.exit = Node(end, Block(arg_types=end.operand_types).args)
        self.results = self.exit.arguments
        """What the region returns. Not all stay arguments of the exit."""
        for node in self._by_block.values():
            with on_behalf_of(node.origin):
                self._read_terminator(node)
        _check_dominance(blocks)
        self._drop_redundant_arguments()
        self._ends = {self.exit}
        self._find_loops(list(self._nodes), self.entry, None, 0)
        for edge in (edge for node in self._nodes for edge in node.edges):
            edge.target.predecessors += edge.target not in self._ends

    def resolved(self, value: SSAValue) -> SSAValue:
        """What now stands for a block argument."""
        chain: list[SSAValue] = []
        while value in self._replaced:
            chain.append(value)
            value = self._replaced[value]
        self._replaced.update(dict.fromkeys(chain, value))
        return value

    def bind(self, node: Node, values: Sequence[SSAValue]) -> None:
        for argument, value in zip(node.arguments, values, strict=True):
            self._replaced[argument] = value
            value.name_hint = value.name_hint or argument.name_hint

    # Branches

    def _read_terminator(self, node: Node) -> None:
        op, name = node.origin, name_of(node.origin)
        if name not in BRANCHES:
            node.edges = [self._edge(self.exit, op.operands)]
            return
        if not all(
            self._by_block.get(block, self.entry) is not self.entry for block in op.successors
        ):
            raise Unsupported("can only lead to a block of its region other than the first")
        first, *passed = ((), op.operands) if name == "cf.br" else segments(op, op.operands, 3)
        if name == "cf.switch":
            sizes = integers(find(op, "case_operand_segments"))
            if sum(sizes) != len(passed[1]) or min(sizes, default=0) < 0:
                raise Unsupported(f"has case_operand_segments of {sizes}, which do not fit")
            passed[1:] = groups(passed[1], sizes)
        same_length("successors and operand lists", op.successors, passed)
        pairs = zip(op.successors, passed, strict=True)
        edges = [self._edge(self._by_block[block], values) for block, values in pairs]
        if name == "cf.switch":
            if len(first) != 1 or first[0].type.name not in (IntegerType.name, IndexType.name):
                raise Unsupported("needs an integer to switch on")
            same_length(
                "case values and cases", cases := integers(find(op, "case_values")), edges[1:]
            )
            # Of two equal cases, the first counts.
            by_value = dict(
                [*zip((_signed(n, first[0].type) for n in cases), edges[1:], strict=True)][::-1]
            )
            self._switch(node, first[0], sorted(by_value.items()), edges[0])
        elif name == "cf.cond_br" and [value.type for value in first] != [i1]:
            raise Unsupported("needs an i1 for its condition")
        else:
            node.condition, node.edges = next(iter(first), None), edges

    @staticmethod
    def _edge(target: Node, values: Sequence[SSAValue]) -> Edge:
        given, wanted = ([value.type for value in each] for each in (values, target.arguments))
        if given != wanted:
            raise Unsupported(f"passes {listed(given)} where {listed(wanted)} is needed")
        return Edge(target, values)

    def _switch(
        self, node: Node, flag: SSAValue, cases: Sequence[tuple[int, Edge]], default: Edge
    ) -> None:
        """By halves, so that many cases nest only a little."""

        def among(some: Sequence[tuple[int, Edge]]) -> Edge:
            if not some:
                return Edge(default.target, default.values)
            self._nodes.append(inner := Node(node.origin))
            self._switch(inner, flag, some, default)
            return Edge(inner, ())

        if not cases:
            node.edges = [default]
            return
        is_chain, half = len(cases) <= _CASES_IN_A_CHAIN, len(cases) // 2
        number = self._constants.number(
            cases[0 if is_chain else half][0], cast(IntegerType, flag.type)
        )
        node.ops.append(
            _located(arith.CmpiOp(flag, number, "eq" if is_chain else "slt"), node.origin)
        )
        node.condition = node.ops[-1].results[0]
        if is_chain:
            node.edges = [cases[0][1], among(cases[1:])]
        else:
            node.edges = [among(cases[:half]), among(cases[half:])]

    # Block arguments

    def _drop_redundant_arguments(self) -> None:
        """Those that can only be one value, as a memref that is passed along."""
        edges = [edge for node in self._nodes for edge in node.edges]
        given: dict[SSAValue, list[SSAValue]] = {}
        passed_to: dict[SSAValue, list[SSAValue]] = {}
        for edge in edges:
            for argument, value in zip(edge.target.arguments, edge.values, strict=True):
                given.setdefault(argument, []).append(value)
                passed_to.setdefault(value, []).append(argument)
        # Up to two of the values from which each comes. This sees through any cycle of arguments.
        sources: dict[SSAValue, Sequence[SSAValue]] = {
            v: () if v in given else (v,) for v in (*passed_to, *given)
        }
        propagate(sources, passed_to, _first_two)
        self._replaced = {a: sources[a][0] for a in given if len(sources[a]) == 1}
        count = -1
        while count < len(self._replaced):
            count = len(self._replaced)
            for argument in (each for each in given if each not in self._replaced):
                if len(others := {*map(self.resolved, given[argument])} - {argument}) == 1:
                    self._replaced[argument] = others.pop()
        for edge in edges:
            pairs = zip(edge.target.arguments, edge.values, strict=True)
            edge.values = [value for argument, value in pairs if argument not in self._replaced]
        for node in (*self._nodes, self.exit):
            node.arguments = [each for each in node.arguments if each not in self._replaced]

    # Loops

    def _find_loops(self, nodes: list[Node], entry: Node, parent: Loop | None, depth: int) -> None:
        """Among nodes that only `entry` leads into, and that have no edge back to it."""
        if depth == MAX_NESTING:
            raise OpError(entry.origin, f"loops are nested more than {MAX_NESTING} deep")
        inside = set(nodes)
        found = components(entry, lambda n: (e.target for e in n.edges if e.target in inside))
        numbers = {node: n for n, members in enumerate(found) for node in members}
        entering: list[list[Edge]] = [[] for _ in found]
        for node in nodes:
            node.parent = parent
            for edge in node.edges:
                if numbers.get(edge.target, numbers[node]) != numbers[node]:
                    entering[numbers[edge.target]].append(edge)
        for members, edges in zip(found, entering, strict=True):
            if len(members) > 1 or any(edge.target is members[0] for edge in members[0].edges):
                loop = self._loop(members, edges)
                loop.parent = parent
                self._find_loops(members, loop.header, loop, depth + 1)

    def _loop(self, members: list[Node], entering: Sequence[Edge]) -> Loop:
        headers, inside = dict.fromkeys(edge.target for edge in entering), set(members)
        own = [edge for node in members for edge in node.edges]
        back = [edge for edge in own if edge.target in headers]
        exits = [edge for edge in own if edge.target not in inside]
        header = next(iter(headers))
        if len(headers) > 1:
            known = len(self._nodes)
            header = self._dispatch(list(headers), [*entering, *back])
            members += self._nodes[known:]
        loop = Loop(header)
        loop.exits = exits
        self._ends.add(loop.latch)
        for edge in entering:
            edge.target = loop
        for edge in back:
            edge.target = loop.latch
        return loop

    def _dispatch(self, headers: Sequence[Node], edges: Sequence[Edge]) -> Node:
        """One header for an irreducible loop. Each edge tells it which of the others is meant."""
        slots = dict.fromkeys(slot for node in headers for slot in slots_of(node.arguments))
        which, *values = arguments = Block(arg_types=[i32, *(type for type, _ in slots)]).args
        numbers, held = {h: n for n, h in enumerate(headers)}, dict(zip(slots, values, strict=True))
        for edge in edges:
            given = dict(zip(slots_of(edge.values), edge.values, strict=True))
            padded = (given.get(slot) or self._constants.poison(slot[0]) for slot in slots)
            edge.values = [self._constants.number(numbers[edge.target]), *padded]
        *cases, last = (Edge(h, [held[slot] for slot in slots_of(h.arguments)]) for h in headers)
        self._nodes.append(node := Node(headers[0].origin, arguments))
        self._switch(node, which, list(enumerate(cases)), last)
        return node


def _first_two(a: Sequence[SSAValue], b: Sequence[SSAValue]) -> Sequence[SSAValue]:
    return tuple(dict.fromkeys((*a, *b)))[:2]


def _signed(number: int, type: Attribute) -> int:
    half = 1 << (type.bitwidth if isinstance(type, IntegerType) else 64) - 1
    return (number + half) % (2 * half) - half


def _check_dominance(blocks: Sequence[Block]) -> None:
    """xDSL does not, and a value that had not been computed would silently become poison."""
    ranges, region = dominance(blocks, _successors), blocks[0].parent
    for block in blocks:
        for op in block.walk():
            for value in op.operands:
                home = value.owner if isinstance(value.owner, Block) else value.owner.parent
                if (
                    home
                    and home.parent is region
                    and ranges[block].start not in ranges.get(home, ())
                ):
                    raise OpError(op, f"{describe(value)} is not defined on every path to it")

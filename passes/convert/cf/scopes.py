"""Passes values out of the new regions, to the uses that their blocks used to dominate."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from xdsl.ir import Block, Operation, OpResult, SSAValue, SSAValues

from .graph import Constants, terminator_of


@dataclass
class _Additions:
    results: dict[SSAValue, OpResult] = field(default_factory=dict[SSAValue, OpResult])
    arguments: dict[SSAValue, SSAValue] = field(default_factory=dict[SSAValue, SSAValue])
    """Of a loop's second region."""


def _home(value: SSAValue) -> Block | None:
    return value.owner if isinstance(value.owner, Block) else value.owner.parent


class Scopes:
    def __init__(self, made: Sequence[Operation], resolved: Callable[[SSAValue], SSAValue]) -> None:
        """`made` has the new `scf.if`s and `scf.while`s, each with two blocks."""
        self._owners = {region.block: op for op in made for region in op.regions}
        self._additions = {op: _Additions() for op in made}
        self._resolved, self._open = resolved, set[Block]()

    def repair(self, block: Block) -> None:
        self._open.add(block)
        for op in block.ops:
            if (operands := tuple(map(self._visible, op.operands))) != tuple(op.operands):
                op.operands = operands
            for inner in (inner for region in op.regions for inner in region.blocks):
                self.repair(inner)
        self._open.remove(block)

    def _visible(self, value: SSAValue) -> SSAValue:
        value = self._resolved(value)
        while (home := _home(value)) and home in self._owners and home not in self._open:
            op = self._owners[home]
            added, second = self._additions[op], op.regions[1].block
            if value not in added.results:
                added.results[value] = OpResult(
                    value.type, op, len(op.results) + len(added.results)
                )
                added.results[value].name_hint = value.name_hint
                if op.name == "scf.while":
                    added.arguments[value] = second.insert_arg(value.type, len(second.args))
                    added.arguments[value].name_hint = value.name_hint
            value = added.arguments[value] if second in self._open else added.results[value]
        return value

    def finish(self, constants: Constants) -> None:
        """A branch that does not define a value gives poison for it."""
        for op, added in self._additions.items():
            op.results = SSAValues((*op.results, *added.results.values()))
            for region in op.regions[: 1 if op.name == "scf.while" else 2]:
                end, block = terminator_of(region.block), region.block
                more = (v if _home(v) is block else constants.poison(v.type) for v in added.results)
                end.operands = [*end.operands, *more]

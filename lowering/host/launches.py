"""The launch logic, as host IR: what Python executes, and what C++ is printed from.

A kernel's ABI stores how its shape follows from its arguments. This turns that into ops:

    nv.launch @k(%x)   =>   %threads = nv.host.option "block.x" %c256
                            %blocks = nv.ceildiv %n, %threads
                            ...
                            nv.host.enqueue @k(%x) grid(%blocks, ...) block(%threads, ...) ...

The launch of a kernel with fast variants first becomes a chain of `nv.if`, with a launch of each.
"""

from collections import ChainMap
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from xdsl.dialects.builtin import UnitAttr, i64
from xdsl.ir import Block

from ... import dialect as nv
from ...dialect import KernelAbi
from ...dialect.abi.size_ranges import SizeRange
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.errors import listed
from ...dialect.traversal import block_of, blocks_of, ops_within
from ...dialect.types.attributes import THREAD_AXES
from ...dialect.types.layout import is_memref
from .formulas import Formulas, Made, Number
from .variants import choose_variant


def parts_of(kernel: KernelAbi, abi: Mapping[str, KernelAbi]) -> list[KernelAbi]:
    """The launches of one call."""
    return [kernel, *(abi[name] for name in kernel.then)]


def reachable_from(kernel: KernelAbi, abi: Mapping[str, KernelAbi]) -> list[KernelAbi]:
    """All that a call may launch, whichever variant it takes."""
    choices = (kernel, *(abi[name] for name in kernel.variants))
    return [part for choice in choices for part in parts_of(choice, abi)]


def as_called(kernel: KernelAbi, abi: Mapping[str, KernelAbi]) -> KernelAbi:
    """With only the arguments that a caller passes, and what all its launches need of them."""
    columns = zip(*(part.given for part in parts_of(kernel, abi)), strict=False)
    arguments = (
        replace(
            column[0],
            written=any(each.written for each in column),
            alignment=max(each.alignment for each in column),
        )
        for column in columns
    )
    return replace(kernel, arguments=tuple(arguments))


def launcher_of(
    kernel: KernelAbi,
    abi: Mapping[str, KernelAbi],
    deferred: Collection[str] = (),
    takes_shape: bool = False,
) -> nv.HostFuncOp:
    """The host function that calls one kernel with its own arguments.

    With `takes_shape`, the shape of an `nv.launch` follows those.
    """
    types = [argument.type for argument in kernel.given]
    shape = [i64] * sum(nv.LaunchOp.CLAUSES.values()) * takes_shape
    function = nv.HostFuncOp(kernel.name, [*types, *shape])
    builder = OpBuilder(function.body.block, None, function)
    launch = nv.LaunchOp(kernel.name, function.args[: len(types)], function.args[len(types) :])
    # A variant's launcher is reached only from a choice among the variants.
    builder.insert(launch).chosen = UnitAttr() if kernel.stands_for else None
    builder.insert(nv.HostReturnOp())
    expand_launches(function, abi, deferred)
    return function


def expand_launches(
    function: nv.HostFuncOp, abi: Mapping[str, KernelAbi], deferred: Collection[str] = ()
) -> None:
    """The `deferred` kernels are not lowered yet, so a launch of one stays once it is chosen."""
    for op in [op for op in ops_within(function) if isinstance(op, nv.LaunchOp)]:
        if op.text not in abi:
            op.fail(f"@{op.text} is no kernel that lower-nv-to-cuda has lowered")
        if (types := tuple(a.type for a in abi[op.text].given)) != op.arguments.types:
            op.fail(f"@{op.text} takes {listed(types)}")
        choose_variant(op, abi)

    def expand(block: Block, made: Made) -> None:
        for op in list(block.ops):
            for inner in blocks_of(op):
                expand(inner, made.new_child())
            if isinstance(op, nv.LaunchOp) and op.text not in deferred:
                for part in parts_of(abi[op.text], abi):
                    _Launch(op, part, made).enqueue()
                block_of(op).erase_op(op)

    expand(function.body.block, ChainMap())


class _Launch(Formulas):
    def __init__(self, op: nv.LaunchOp, abi: KernelAbi, made: Made) -> None:
        super().__init__(OpBuilder.before(op), op.arguments, made)
        self._op, self._abi = op, abi
        self._extents: dict[str, list[Number]] = {"threads": [], "blocks": []}
        self._streams: Number = 1

    def enqueue(self) -> None:
        abi, given, extents = self._abi, self._op.shape, self._extents
        for range in () if self._op.chosen else abi.sizes:
            self._require(range)
        if abi.own_shape and not self._op.chosen:
            self._refuse_shape()
        if given:
            extents["blocks"], extents["threads"] = list(given[:3]), list(given[3:6])
            shared = self.apply(nv.MaxOp, given[6], abi.dynamic_shared_bytes)
        else:
            shared = self.option(
                "shared", None if abi.takes_more_shared else abi.dynamic_shared_bytes
            )
            self._choose("threads", "block", abi.block, abi.ignores_block)
            self._choose("blocks", "grid", abi.grid, abi.ignores_grid)
        if abi.streams:
            self._streams = self.option("streams", self.number(abi.streams))
        # All but position 0 of an idle axis would leave at once.
        shape = [
            self.apply(nv.MinOp, size, 1) if axis in abi.idle else size
            for axis, size in zip(
                THREAD_AXES, (*extents["blocks"], *extents["threads"]), strict=True
            )
        ]
        extents["blocks"], extents["threads"] = shape[:3], shape[3:]
        for pair in abi.equal_sizes:
            sides = (self.value(self.number(formula)) for formula in pair)
            self.builder.insert(nv.AssertEqualOp(abi.unequal(*reversed(pair)), *sides))
        arguments = list(self._op.arguments)
        for argument in (each for each in abi.arguments if each.computed):
            number = self.value(self.number(argument.computed))
            if is_memref(argument.type):
                label = f"{self._op.text} {argument.name}"
                number = self.builder.value(nv.WorkspaceOp(label, argument.type, number))
            arguments.append(number)
        numbers = [*map(self.value, (*shape, shared, self._streams))]
        self.builder.insert(nv.EnqueueOp(abi.name, arguments, numbers)).chosen = self._op.chosen

    def _choose(self, extents: str, option: str, formulas: Sequence[str], is_ignored: bool) -> None:
        """A formula can use the extents before it."""
        for n, axis in enumerate("xyz"):
            default = self.number(formulas[n]) if n < len(formulas) else 1
            is_needed = not (formulas or is_ignored)
            self._extents[extents].append(
                self.option(f"{option}.{axis}", None if is_needed else default)
            )

    def _refuse_shape(self) -> None:
        if self._op.shape:
            self._op.fail(f"@{self._abi.name} has nv.own_shape, so it takes no other")
        is_free = self.value(self.apply(nv.EqOp, self.option("shaped", 0), 0))
        message = f"@{self._abi.name} has nv.own_shape, so it takes no grid, block or shared"
        self.builder.insert(nv.AssertOp(is_free, message))

    def _require(self, range: SizeRange) -> None:
        found = self.number(range.formula)
        if not (isinstance(found, int) and range.has(found)):
            message = f"{self._abi.in_words(range.formula)} must be {range.legal}"
            numbers = map(self.value, (found, range.low, range.high))
            self.builder.insert(nv.AssertWithinOp(message, *numbers))

    def leaf(self, name: str, positions: Sequence[int]) -> Number:
        if name in self._extents:
            return dict(enumerate(self._extents[name])).get(positions[0], 1)
        if name in ("size", "argument"):
            return super().leaf(name, positions)
        if name in ("rank", "ranks"):
            return self.option(name, int(name == "ranks"))
        if name == "multiprocessors":
            return self.option(name, None)
        # The launches of a Stream loop each get their own number as they are made.
        return self._streams if name == "streams" else 0

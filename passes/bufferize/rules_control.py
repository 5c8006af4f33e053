"""Calls, branches and loops that carry tensors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from ...dialect.errors import name_of
from ..convert.properties import Unsupported, find, integers
from .bufferizer import Bufferized, Bufferizer, bufferizes, require_types
from .buffers import AliasSet, TensorBuffer, Unranked
from .builder import segment_sizes
from .forms import terminator
from .layouts import buffer_type, is_ranked, is_static, is_tensor, memref_for
from .liveness import Span
from .operands import first_init
from .rules_linalg import elementwise
from .rules_views import casted, is_in_place_already, matching_inserts, write_slice


@bufferizes("func", "return")
@bufferizes("cf", "br cond_br switch")
def leave_block(op: Operation, b: Bufferizer) -> None:
    b.leave_block(op)


@bufferizes("scf", "yield")
def leave_region(op: Operation, b: Bufferizer) -> None:
    """The rules of other ops build their own terminators."""
    if (outer := op.parent_op()) is None or name_of(outer) != "scf.execute_region":
        raise Unsupported("yields a tensor that is no result of the op around it")
    b.leave_block(op)


def _results(op: Operation, new: Operation, aliases: AliasSet, b: Bufferizer) -> list[Bufferized]:
    return [b.wrap(*pair, aliases) for pair in zip(op.results, new.results, strict=True)]


@bufferizes("func", "call")
def call(op: Operation, b: Bufferizer) -> list[Bufferized]:
    passed, returned = [b.passed(b.get(value)) for value in op.operands], AliasSet(is_own=False)
    # The callee may return an argument or a constant as it is.
    for _, aliases in passed if any(map(is_tensor, op.result_types)) else ():
        returned.merge(aliases)
    types = [buffer_type(type) for type in op.result_types]
    return _results(op, b.build.like(op, [value for value, _ in passed], types), returned, b)


@bufferizes("scf", "execute_region")
def execute_region(op: Operation, b: Bufferizer) -> list[Bufferized]:
    if len(op.regions) != 1 or op.operands:
        raise Unsupported("needs one region and no operands")
    if len((region := op.regions[0]).blocks) == 1:
        return [b.get(value) for value in b.body(region.block)]
    merged, types = AliasSet(is_own=False), [buffer_type(type) for type in op.result_types]
    return _results(op, b.build.like(op, [], types, [b.region(region, merged)]), merged, b)


@bufferizes("arith", "select")
def select(op: Operation, b: Bufferizer) -> Sequence[Bufferized]:
    """With one condition, the two tensors may differ in their dynamic sizes."""
    if len(op.operands) != 3 or len(op.results) != 1:
        raise Unsupported("needs 3 operands and 1 result")
    condition, type = op.operands[0], op.results[0].type
    if is_tensor(condition.type) or is_static(type):
        return elementwise(op, b)
    require_types("to choose between values", op.operands[1:], [type] * 2)
    merged = AliasSet(is_own=True)

    def give(value: SSAValue) -> SSAValue:
        memref, aliases = b.passed(b.get(value))
        merged.merge(aliases)
        return memref

    _, then, otherwise = op.operands
    chosen = b.build.branch(b.value(condition), lambda: give(then), lambda: give(otherwise))
    return [b.wrap(op.results[0], chosen, merged)]


@bufferizes("scf", "if index_switch")
@bufferizes("affine", "if")
def conditional(op: Operation, b: Bufferizer) -> list[Bufferized]:
    blocks, yields = [Block() for _ in op.regions], list[list[Bufferized]]()
    for region, block in zip(op.regions, blocks, strict=True):
        b.not_taken.append(Span(b.live.region_ends[region] + 1, b.live.spans[op].end))
        with b.build.within(block):
            require_types("to yield values", yielded := b.body(region.block), op.result_types)
        b.not_taken.pop()
        yields.append([b.get(value) for value in yielded])
    same = {n: given for n, given in enumerate(map(_common, zip(*yields, strict=True))) if given}
    copies = {
        n: _allocated(op.result_types[n], b) for n in _fixed(op, op.result_types, b) - {*same}
    }
    same |= copies
    merged = {n: AliasSet(is_own=True) for n in range(len(op.results)) if n not in same}
    for region, block, given in zip(op.regions, blocks, yields, strict=True):
        with b.build.within(block):
            for n, copy in copies.items():
                b.write(b.buffer(terminator(region).operands[n]), b.memref(copy))
            passed = {n: b.passed(given[n]) for n in merged}
            b.finish(region.block, [value for value, _ in passed.values()])
        for n, (_, aliases) in passed.items():
            merged[n].merge(aliases)
    types = [buffer_type(op.results[n].type) for n in merged]
    new = b.build.like(op, b.values(op.operands), types, [Region(block) for block in blocks])
    results: dict[int, Bufferized] = {
        n: replace(each, sizes=b.build.sizes(b.memref(each)), fill=None, elements=())
        for n, each in same.items()
    }
    for n, value in zip(merged, new.results, strict=True):
        results[n] = b.wrap(op.results[n], value, merged[n])
    return [results[n] for n in range(len(op.results))]


def _fixed(op: Operation, types: Sequence[Attribute], b: Bufferizer) -> set[int]:
    """A thread cannot choose between memrefs, so there a tensor of static shape gets one buffer."""
    return {n for n, type in enumerate(types) if op in b.live.in_parallel and is_static(type)}


def _allocated(type: Attribute, b: Bufferizer) -> TensorBuffer:
    return b.allocate(plain := memref_for(type), plain.get_shape())


def _common(yielded: Sequence[Bufferized]) -> TensorBuffer | None:
    """A buffer that every branch yields, updated or not, need not be a result."""
    memrefs = {each.memref if isinstance(each, TensorBuffer) else None for each in yielded}
    is_common = len(memrefs) == 1 < len(yielded) and None not in memrefs
    return first if is_common and isinstance(first := yielded[0], TensorBuffer) else None


class _Staying(NamedTuple):
    buffer: TensorBuffer
    is_written: bool


@dataclass
class _Edge:
    """The values that a loop passes to the start of one of its regions.

    A tensor that each iteration only updates stays in one buffer, and is no longer passed.
    """

    staying: Mapping[int, _Staying]
    count: int
    aliases: dict[int, list[AliasSet]] = field(default_factory=dict[int, list[AliasSet]])
    """What each of the others may alias. They are merged only once the loop is done."""

    @property
    def carried(self) -> list[int]:
        return [n for n in range(self.count) if n not in self.staying]

    def send(self, given: Mapping[int, Bufferized], b: Bufferizer) -> list[SSAValue]:
        passed = {n: b.passed(given[n]) for n in self.carried}
        for n, (_, aliases) in passed.items():
            self.aliases.setdefault(n, []).append(aliases)
        return [value for value, _ in passed.values()]

    def enter(self, old: Block, counters: int, b: Bufferizer) -> Block:
        if len(old.args) != counters + self.count:
            raise Unsupported(f"needs {counters + self.count} block arguments, not {len(old.args)}")
        kept = [*old.args[:counters], *(old.args[counters + n] for n in self.carried)]
        new = Block(arg_types=[buffer_type(argument.type) for argument in kept])
        with b.build.within(new):
            for argument, own in zip(kept, new.args, strict=True):
                # It may be an argument of the function, so the body must not write it.
                (aliases := AliasSet(is_own=True)).add_reads([b.live.spans[b.op].end])
                self.aliases.setdefault(argument.index - counters, []).append(aliases)
                b.bind([argument], [b.wrap(argument, own, aliases)])
            for n, (buffer, _) in self.staying.items():
                type = memref_for((argument := old.args[counters + n]).type)
                b.bind([argument], [casted(buffer, type, b)])
        return new

    def leave(self, values: Sequence[SSAValue], b: Bufferizer) -> list[SSAValue]:
        given = dict(enumerate(map(b.get, values)))
        written = {n: each.buffer for n, each in self.staying.items() if each.is_written}
        roots = {buffer.aliases.root for buffer in written.values()}

        def safe(value: SSAValue) -> TensorBuffer:
            buffer = b.buffer(value)
            return b.copied(buffer) if buffer.aliases.root in roots else buffer

        given |= {n: safe(values[n]) for n in self.carried if is_ranked(values[n].type)}
        for each in given.values():
            if isinstance(each, Unranked) and each.aliases.root in roots:
                raise Unsupported("cannot carry an unranked cast of a tensor that it updates")
        # Where the body could not work in place after all, its result is copied back.
        moved = [n for n, each in written.items() if b.buffer(values[n]).place is not each.place]
        for n, source in [(n, safe(values[n])) for n in moved]:
            b.write(source, b.memref(written[n]))
        return self.send(given, b)

    def merge(self) -> dict[int, AliasSet]:
        for first, *others in self.aliases.values():
            for other in others:
                first.merge(other)
        return {n: first for n, (first, *_) in self.aliases.items()}

    def results(self, op: Operation, new: Operation, b: Bufferizer) -> list[Bufferized]:
        merged = self.merge()
        results: dict[int, Bufferized] = {
            n: casted(buffer, memref_for(op.results[n].type), b)
            for n, (buffer, _) in self.staying.items()
        }
        for n, value in zip(self.carried, new.results, strict=True):
            results[n] = b.wrap(op.results[n], value, merged[n])
        return [results[n] for n in range(self.count)]


def _staying(init: SSAValue, is_unchanged: bool, b: Bufferizer) -> _Staying:
    if not is_unchanged:
        return _Staying(b.writable(b.buffer(init)), is_written=True)
    (buffer := b.buffer(init)).aliases.add_reads([b.live.spans[b.op].end])
    return _Staying(buffer, is_written=False)


def _like_with_inits(
    op: Operation, inits: Sequence[SSAValue], block: Block, b: Bufferizer
) -> Operation:
    operands = [*b.values(op.operands[: first_init(op)]), *inits]
    new = b.build.like(op, operands, [init.type for init in inits], [Region(block)])
    if sizes := integers(find(op, "operandSegmentSizes")):
        holder = new.properties if "operandSegmentSizes" in new.properties else new.attributes
        holder.update(segment_sizes(*sizes[:-1], len(inits)))
    return new


@bufferizes("scf", "for")
@bufferizes("affine", "for")
def counted_loop(op: Operation, b: Bufferizer) -> list[Bufferized]:
    old, inits = op.regions[0].block, op.operands[first_init(op) :]
    require_types("block arguments", old.args[1:], op.result_types)
    require_types("to yield values", yielded := terminator(old).operands, op.result_types)
    staying = {
        n: _staying(inits[n], yielded[n] is old.args[n + 1], b)
        for n in sorted({*b.live.updated_in_loop(op), *_fixed(op, op.result_types, b)})
        if is_ranked(inits[n].type)
    }
    edge = _Edge(staying, len(inits))
    first = edge.send(dict(enumerate(map(b.get, inits))), b)
    with b.build.within(block := edge.enter(old, 1, b)):
        b.finish(old, edge.leave(b.body(old), b))
    return edge.results(op, _like_with_inits(op, first, block, b), b)


@bufferizes("scf", "while")
def while_loop(op: Operation, b: Bufferizer) -> list[Bufferized]:
    before, after = (region.block for region in op.regions)
    condition, yielded = terminator(before).operands, terminator(after).operands
    require_types("block arguments", before.args, op.operand_types)
    require_types("to yield values", yielded, op.operand_types)
    require_types("block arguments", after.args, op.result_types)
    require_types("to pass values", condition[1:], op.result_types)
    pairs = {
        n: m
        for n, m in b.live.updated_in_while(op).items()
        if is_ranked(op.operands[n].type) and is_ranked(op.results[m].type)
    }
    staying = {
        n: _staying(
            op.operands[n], condition[m + 1] is before.args[n] and yielded[n] is after.args[m], b
        )
        for n, m in pairs.items()
    }
    onward = {m: staying[n] for n, m in pairs.items()}
    # A tensor that is carried one way might alias a buffer that is written on the other.
    if all(is_static(type) for type in (*op.operand_types, *op.result_types) if is_tensor(type)):
        for n in sorted(_fixed(op, op.operand_types, b) - {*staying}):
            staying[n] = _staying(op.operands[n], False, b)
        for m in sorted(_fixed(op, op.result_types, b) - {*onward}):
            onward[m] = _Staying(_allocated(op.result_types[m], b), is_written=True)
    back, forth = _Edge(staying, len(op.operands)), _Edge(onward, len(op.results))
    first = back.send(dict(enumerate(map(b.get, op.operands))), b)
    with b.build.within(test := back.enter(before, 0, b)):
        b.body(before)
        b.finish(before, [*b.values(condition[:1]), *forth.leave(condition[1:], b)])
    with b.build.within(step := forth.enter(after, 0, b)):
        b.finish(after, back.leave(b.body(after), b))
    back.merge()
    types = [buffer_type(op.results[m].type) for m in forth.carried]
    return forth.results(op, b.build.like(op, first, types, [Region(test), Region(step)]), b)


@bufferizes("scf", "forall")
def forall(op: Operation, b: Bufferizer) -> list[TensorBuffer]:
    old, outputs = op.regions[0].block, dict[SSAValue, TensorBuffer]()
    counters, end = old.args[: len(old.args) - len(op.results)], terminator(old)
    require_types("block arguments", shared := old.args[len(counters) :], op.result_types)
    if len(end.regions) != 1 or len(end.regions[0].blocks) != 1:
        raise Unsupported("must end in scf.forall.in_parallel")
    for argument, value in zip(shared, op.operands[first_init(op) :], strict=True):
        init = b.buffer(value)
        if _reads_only_own_slices(argument, b):
            outputs[argument] = seen = b.writable(init)
        else:
            # No iteration may see what another has written.
            outputs[argument], seen = b.copied(init), init
            init.aliases.add_reads([b.live.spans[op].end])
        b.bind([argument], [seen])
    with b.build.within(block := Block(arg_types=[counter.type for counter in counters])):
        b.bind(counters, block.args)
        b.body(old)
        _write_slices(list(end.regions[0].block.ops), outputs, b)
        b.build.like(end, [], (), [Region(Block())])
    _like_with_inits(op, [], block, b)
    return list(outputs.values())


def _reads_only_own_slices(shared: SSAValue, b: Bufferizer) -> bool:
    def is_harmless(user: Operation, position: int) -> bool:
        if (name := name_of(user)) == "tensor.extract_slice":
            return any(not insert.results for insert in matching_inserts(user, b))
        return name == "tensor.dim" or (name, position) == ("tensor.parallel_insert_slice", 1)

    uses = (use for use in shared.uses if use.operation in b.live.spans)
    return all(is_harmless(use.operation, use.index) for use in uses)


def _write_slices(
    inserts: Sequence[Operation], outputs: Mapping[SSAValue, TensorBuffer], b: Bufferizer
) -> None:
    for op in inserts:
        if name_of(op) != "tensor.parallel_insert_slice" or op.operands[1] not in outputs:
            raise Unsupported("must end in tensor.parallel_insert_slice ops into its shared_outs")
    left = [op for op in inserts if not is_in_place_already(op, outputs[op.operands[1]], b)]
    written = {buffer.aliases.root for buffer in outputs.values()}
    sources = [b.buffer(op.operands[0]) for op in left]
    sources = [b.copied(each) if each.aliases.root in written else each for each in sources]
    for op, source in zip(left, sources, strict=True):
        write_slice(op, source, outputs[op.operands[1]], b)

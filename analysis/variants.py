"""Which promises about its arrays would make a kernel faster, and so deserve a variant.

The answers only guide a choice: a launcher checks whatever a variant assumes. For a matmul with a
bias, `y = x @ w + bias`, they are, in order of preference:

    x, w and y are aligned, and y is restrict     the bias is too small to matter
    x and w are aligned                           the main loop is fast, whatever y is like
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from xdsl.ir import Attribute, Operation, SSAValue

from .. import dialect as nv
from ..dialect.abi.alignment import ALIGNMENT, type_problem
from ..dialect.abi.records import Conditions, KernelAbi
from ..dialect.ops.control.structured import is_control_flow
from ..dialect.ops.memory.buffers import TransferOp
from ..dialect.traversal import ancestors, arguments_of, blocks_of, is_terminator, ops_within
from ..dialect.types.compound import parts_of, representation
from ..dialect.types.layout import element_bits, is_memref, memory_of
from .call_graph import CallGraph
from .effects import is_opaque
from .indices.index_analysis import IndexAnalysis
from .tiles import is_tile, touches_tiles

_ASKS_FOR_VECTORS = (nv.ParallelType.Vectorize, nv.ParallelType.MisalignedVectorize)
_ONLY_ORDER = ("func.call", "func.return", "nv.segmenter_set")


def worthwhile_conditions(
    kernel: nv.KernelOp, abi: KernelAbi, graph: CallGraph, index_bits: int
) -> list[Conditions]:
    """At most two, best first. Each includes what the kernel's own marks promise."""
    flow = _Flow(kernel, graph, index_bits)
    if flow.has_tiles:
        aligned, essential = flow.tile_arrays()
    elif not (aligned := (essential := flow.vectorizable_arrays())):
        return []
    buffers = [n for n, argument in enumerate(abi.arguments) if is_memref(argument.type)]
    can_restrict = len(buffers) > 1 and not flow.may_use_pointers()
    written = {n for n in buffers if abi.arguments[n].written and can_restrict}
    own = abi.conditions
    found = (
        Conditions(
            tuple(sorted({*own.aligned, *arrays})),
            tuple(sorted({*own.restrict, *apart})),
            own.sizes,
        )
        for arrays, apart in ((aligned, written), (essential, set[int]()))
    )
    return [conditions for conditions in dict.fromkeys(found) if conditions != own]


def can_be_restricted(kernel: nv.KernelOp, graph: CallGraph, index_bits: int) -> bool:
    """Whether a launcher sees all the memory that it reaches."""
    return not _Flow(kernel, graph, index_bits).may_use_pointers()


class _Flow:
    """Where the buffers and tiles of a kernel and its callees come from, whichever the call."""

    def __init__(self, kernel: nv.KernelOp, graph: CallGraph, index_bits: int) -> None:
        self._kernel, self._index_bits = kernel, index_bits
        self._ops = [op for each in graph.reachable_from([kernel]) for op in ops_within(each)]
        self.has_tiles = any(map(touches_tiles, self._ops))
        self._sources = defaultdict[SSAValue, list[SSAValue]](list)
        for op in self._ops:
            for targets, sources in _flows(op, graph.callee(op)):
                for target, source in zip(targets, sources, strict=False):
                    if is_memref(source.type) or is_tile(source.type):
                        self._sources[target].append(source)

    def _arrays_behind(self, values: Iterable[SSAValue]) -> set[int]:
        """The positions of the arguments that they come from, if those can be aligned."""
        found = list(seen := set(values))
        for value in found:
            new = set(self._sources.get(value, ())) - seen
            seen |= new
            found += new
        return {
            argument.index
            for argument in self._kernel.args
            if argument in seen
            and is_memref(type := argument.type)
            and not type_problem(type, element_bits(type.element_type, self._index_bits))
        }

    def tile_arrays(self) -> tuple[set[int], set[int]]:
        """Those whose tiles gain from wide accesses; and of those, the ones that feed any dots."""
        accesses = [
            op
            for op in self._ops
            if isinstance(op, nv.TileAccessOp) and memory_of(op.memref) is nv.Memory.GLOBAL
        ]
        # Beside matrices, a vector of biases, scales or indices is too small to matter.
        wide = self._arrays_behind(
            op.buffer
            for op in [*filter(_moves_a_matrix, accesses)] or accesses
            if op.tile_type.shape[-1] * element_bits(op.tile_type.element, self._index_bits)
            >= 8 * ALIGNMENT
        )
        factors = [v for op in self._ops if isinstance(op, nv.DotOp) for v in (op.a, op.b)]
        return wide, wide & self._arrays_behind(factors) if factors else wide

    def vectorizable_arrays(self) -> set[int]:
        """Those that a thread-bound or `Vectorize` loop walks along their last dimension."""
        indices = IndexAnalysis()

        def is_contiguous(access: TransferOp) -> bool:
            return any(
                indices.is_invariant(indices.of(last) - indices.of(loop.counter), loop)
                for last in access.subscripts[-1:]
                for loop in ancestors(access)
                if isinstance(loop, nv.ForOp)
                and (loop.binding.is_thread or loop.binding in _ASKS_FOR_VECTORS)
            )

        accesses = (op for op in self._ops if isinstance(op, TransferOp) and is_contiguous(op))
        return self._arrays_behind(op.accessed for op in accesses)

    def may_use_pointers(self) -> bool:
        """A launcher cannot tell what a pointer overlaps, nor what inline PTX reaches."""
        types = {
            *self._kernel.body.block.arg_types,
            *(t for op in self._ops for t in op.result_types),
        }
        return any(map(_has_pointer, types)) or any(
            is_opaque(op) for op in self._ops if op.name not in _ONLY_ORDER
        )


def _moves_a_matrix(access: nv.TileAccessOp) -> bool:
    return len(access.memref.shape) > 1 and sum(side > 1 for side in access.tile_type.shape) > 1


def _has_pointer(type: Attribute) -> bool:
    return isinstance(representation(type), nv.PointerType) or any(
        map(_has_pointer, parts_of(type))
    )


def _flows(
    op: Operation, callee: Operation | None
) -> Iterator[tuple[Sequence[SSAValue], Sequence[SSAValue]]]:
    """Values, each with one that it is made from."""
    if callee is not None:
        yield arguments_of(callee), op.operands
        yield from ((op.results, end.operands) for b in blocks_of(callee) if (end := b.last_op))
    elif isinstance(op, nv.TileAccessOp):
        yield op.results, [op.buffer]
        if not op.results and memory_of(op.memref) is nv.Memory.SHARED:
            yield [op.buffer], op.operands
    elif is_control_flow(op):
        # Carried values come last, after any bounds, counter or condition.
        ends = (end.operands for b in blocks_of(op) if (end := b.last_op) and is_terminator(end))
        for sources in (op.operands, *ends):
            for targets in (op.results, *(block.args for block in blocks_of(op))):
                yield targets[::-1], sources[::-1]
    else:
        yield from (([result] * len(op.operands), op.operands) for result in op.results)

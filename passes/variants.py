"""Makes a kernel's fast variants: copies that assume what a launcher can check of its arrays."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeAlias, cast

from xdsl.context import Context
from xdsl.dialects.builtin import (
    ArrayAttr,
    FunctionType,
    MemRefType,
    ModuleOp,
    StringAttr,
    SymbolRefAttr,
    UnitAttr,
)
from xdsl.ir import Attribute, Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from ..analysis.buffer_uses import BufferUses
from ..analysis.call_graph import CallGraph
from ..dialect import ArgumentAbi, KernelAbi, KernelOp, SizeRange, marks
from ..dialect.abi.alignment import ALIGNMENT, variant_types
from ..dialect.abi.formula import parse_formula
from ..dialect.abi.records import Conditions
from ..dialect.abi.size_ranges import LOWEST, intersected
from ..dialect.ops.control.structured import loops_in
from ..dialect.ops.host.arithmetic import evaluate
from ..dialect.traversal import arguments_of, callee_name, ops_within, symbol_name
from ..dialect.types.layout import given_strides, is_memref, sizes_of
from ..dialect.types.tile import TileType
from ..lowering.abi import parameter_offsets, signature_of
from ..lowering.options import CudaOptions
from .device_code import rewrite_device_code

_SizeClass: TypeAlias = tuple[str, Sequence[int], Sequence[SizeRange]]
"""The suffix of a scheduled variant's name, its aligned arrays and its ranges."""


class FastVariants:
    def __init__(
        self,
        functions: Sequence[Operation],
        index_bits: int,
        for_all: bool,
        scheduled: bool = False,
    ) -> None:
        """Without `for_all`, only kernels of tiles get any, and with `scheduled` the others get
        their scheduled variants."""
        self._functions = {symbol_name(function): function for function in functions}
        self._index_bits, self._for_all, self._schedules = index_bits, for_all, for_all or scheduled
        self._graph = CallGraph(functions)
        self._names = set(self._functions)
        self._retyped: dict[tuple[str, tuple[Attribute, ...]], Operation] = {}

    def anew(self) -> "FastVariants":
        """With the same signatures, and no memory of the kernels that were made."""
        names, maker = {*self._functions, *self.signatures}, copy(self)
        maker._names, maker._retyped = names, {}
        return maker

    @cached_property
    def _has_tiles(self) -> dict[Operation, bool]:
        return self._graph.with_callees(
            {op: _makes_tiles(op) for op in self._functions.values()}, max
        )

    @cached_property
    def candidates(self) -> list[KernelOp]:
        """The kernels that ask for variants, and whose lowering has not begun."""
        kernels = [op for op in self._functions.values() if isinstance(op, KernelOp)]
        later_parts = {name for op in kernels for name in marks.texts_in(op.next_kernels)}
        return [
            op
            for op in kernels
            if (self._schedules or self._has_tiles[op])
            and op.sym_name.data not in later_parts
            and _is_original(op)
        ]

    @cached_property
    def signatures(self) -> dict[str, KernelAbi]:
        """Of each kernel that gets variants, and of those. A specialised kernel is left out."""
        found: dict[str, KernelAbi] = {}
        for kernel in (op for op in self.candidates if op.family is None):
            classes, gets_fast = self._size_classes(kernel), self.gets_fast(kernel)
            if not (classes or gets_fast):
                continue
            general = signature_of(kernel, self._buffers, self._index_bits)
            scheduled = (self._scheduled(general, *each) for each in classes)
            variants = [abi for abi in scheduled if all(r.low <= r.high for r in abi.sizes)]
            variants += self._fast(kernel, general) if gets_fast else ()
            if variants:
                general = replace(general, variants=tuple(each.name for each in variants))
                found |= {each.name: each for each in (general, *variants)}
        return found

    def gets_fast(self, kernel: KernelOp) -> bool:
        """Whether it may get other variants than scheduled ones."""
        return self._for_all or self._has_tiles[kernel]

    @cached_property
    def _buffers(self) -> BufferUses:
        return BufferUses(self._functions, self._index_bits)

    def _fast(self, kernel: KernelOp, general: KernelAbi) -> list[KernelAbi]:
        from ..analysis.variants import worthwhile_conditions  # Most programs have no use for it.

        model, plain = self._model(kernel), general
        if model is not kernel:
            plain = replace(general, arguments=_transposed_arguments(general, model))
        wanted = worthwhile_conditions(model, plain, self._graph, self._index_bits)
        fast = [*map(partial(self._signature, plain), wanted, ("fast", "aligned"))]
        if model is not kernel:
            fast.append(self._signature(plain, general.conditions, "transposed"))
        return fast

    def _size_classes(self, kernel: KernelOp) -> Sequence[_SizeClass]:
        """Without those that the kernel's types rule out, nor the ranges that they settle."""
        if (
            not self._schedules
            or self._has_tiles[kernel]
            or kernel.scheduled
            or not any(loop.binding.is_parallel for loop in loops_in(kernel))
        ):
            return []
        from ..analysis.variants import can_be_restricted
        from .tile.raising.size_classes import scheduled_variants

        classes = [
            (suffix, aligned, unsettled)
            for suffix, aligned, sizes in scheduled_variants(kernel, self._index_bits, self._graph)
            if (unsettled := _unsettled(sizes, kernel)) is not None
        ]
        return (
            classes if classes and can_be_restricted(kernel, self._graph, self._index_bits) else []
        )

    def _scheduled(
        self, general: KernelAbi, suffix: str, aligned: Sequence[int], sizes: Sequence[SizeRange]
    ) -> KernelAbi:
        own, arguments = general.conditions, enumerate(general.arguments)
        written = (n for n, each in arguments if each.written and is_memref(each.type))
        conditions = Conditions(
            tuple(sorted({*own.aligned, *aligned})),
            tuple(sorted({*own.restrict, *written})),
            intersected((*own.sizes, *sizes, *_offset_limits(general, aligned))),
        )
        return replace(self._signature(general, conditions, suffix), own_shape=True)

    def _model(self, kernel: KernelOp) -> KernelOp:
        """What its variants are copies of."""
        from .transposed_arrays import with_transposed_arrays

        return with_transposed_arrays(kernel, self._index_bits)

    def _signature(self, general: KernelAbi, conditions: Conditions, suffix: str) -> KernelAbi:
        types = variant_types([argument.type for argument in general.arguments], conditions.aligned)
        offsets, size = parameter_offsets(types, self._index_bits)
        arguments = tuple(
            replace(
                argument,
                type=types[n],
                offset=offsets[n],
                alignment=max(argument.alignment, ALIGNMENT * (n in conditions.aligned)),
                aligned=n in conditions.aligned,
                restrict=n in conditions.restrict,
            )
            for n, argument in enumerate(general.arguments)
        )
        name = self._fresh(f"{general.name}_{suffix}")
        return replace(
            general,
            name=name,
            parameter_bytes=size,
            arguments=arguments,
            stands_for=general.name,
            sizes=conditions.sizes,
        )

    def _fresh(self, name: str) -> str:
        while name in self._names:
            name += "x"
        self._names.add(name)
        return name

    def kernel(self, name: str) -> KernelOp:
        """One of the `signatures`, in no module, which will get no variants of its own."""
        abi = self.signatures[name]
        general = cast(KernelOp, self._functions[abi.stands_for or name])
        kernel = (self._model(general) if abi.stands_for and not abi.own_shape else general).clone()
        if not abi.stands_for:
            kernel.fast_variants = ArrayAttr(())
            return kernel
        kernel.sym_name, kernel.stands_for = StringAttr(name), StringAttr(abi.stands_for)
        for mark, positions in zip(
            (marks.ALIGNED, marks.RESTRICT), abi.conditions[:2], strict=True
        ):
            for position in positions:
                kernel.mark(kernel.args[position], mark, UnitAttr())
        kernel.size_ranges = abi.sizes
        if abi.own_shape:
            kernel.scheduled = kernel.own_shape = UnitAttr()
            kernel.grid_formulas = None
        self._retype(kernel, [argument.type for argument in abi.arguments])
        return kernel

    def _retype(self, function: Operation, types: Sequence[Attribute]) -> None:
        """Callees are copied for the new types, since a cast would hide what is known."""
        calls: dict[Operation, None] = {}
        for argument, type in zip(arguments_of(function), types, strict=True):
            if type != argument.type:
                calls |= {u.operation: None for u in argument.uses if callee_name(u.operation)}
                Rewriter.replace_value_with_new_type(argument, type)
        for call in calls:
            name, inputs = callee_name(call) or "", tuple(call.operand_types)
            if (name, inputs) not in self._retyped:
                callee = self._retyped[name, inputs] = self._functions[name].clone()
                outputs = cast(FunctionType, callee.properties["function_type"]).outputs.data
                callee.properties["function_type"] = FunctionType.from_lists(inputs, outputs)
                callee.properties["sym_name"] = StringAttr(self._fresh(f"{name}_contiguous"))
                self._retype(callee, inputs)
            call.properties["callee"] = SymbolRefAttr(symbol_name(self._retyped[name, inputs]))

    @property
    def functions(self) -> list[Operation]:
        """All that the kernels made so far may call."""
        return [*self._functions.values(), *self._retyped.values()]

    def with_all(self) -> list[Operation]:
        """The device code, with each kernel's variants after it."""
        added = {
            name: [*map(self.kernel, abi.variants)]
            for name, abi in self.signatures.items()
            if abi.variants
        }
        for name, variants in added.items():
            general = cast(KernelOp, self._functions[name])
            general.fast_variants = ArrayAttr(variant.sym_name for variant in variants)
        copies = defaultdict[str, list[Operation]](list)
        for (name, _), callee in self._retyped.items():
            copies[name].append(callee)
        return [
            each
            for name, function in self._functions.items()
            for each in (function, *added.get(name, copies[name]))
        ]


def _unsettled(ranges: Sequence[SizeRange], kernel: KernelOp) -> list[SizeRange] | None:
    """Those that a launch must test; None if the kernel's types or fixed values break one."""

    def known(name: str, positions: Sequence[int]) -> int | None:
        argument = kernel.args[positions[0]]
        if name == "size":
            return sizes_of(cast(MemRefType, argument.type))[positions[1]]
        return next(iter(marks.numbers_in(kernel.marks_of(argument).get(marks.FIXED))), None)

    numbers = {each: evaluate(parse_formula(each.formula), known) for each in ranges}
    if any(number is not None and not each.has(number) for each, number in numbers.items()):
        return None
    return [each for each, number in numbers.items() if number is None]


def _offset_limits(abi: KernelAbi, aligned: Sequence[int]) -> Iterator[SizeRange]:
    """Offsets in 32 bits save up to half the instructions. A larger array fills a GPU anyway."""
    for n, type in enumerate(argument.type for argument in abi.arguments):
        if is_memref(type) and given_strides(type) is None and None in sizes_of(type):
            sizes = [f"size({n}, {dimension})" for dimension in range(len(type.shape))]
            if len(sizes) > 1 or n not in aligned:
                yield SizeRange(" * ".join(sizes), LOWEST, 2**31 - 1)


def _transposed_arguments(general: KernelAbi, model: KernelOp) -> tuple[ArgumentAbi, ...]:
    return tuple(
        replace(
            argument,
            type=value.type,
            transposed=marks.numbers_in(model.marks_of(value).get(marks.TRANSPOSED)),
        )
        for argument, value in zip(general.arguments, model.args, strict=True)
    )


def _makes_tiles(function: Operation) -> bool:
    return any(r.type.__class__ is TileType for op in ops_within(function) for r in op.results)


def _is_original(kernel: KernelOp) -> bool:
    made_by_passes = (
        *(kernel.fast_variants, kernel.stands_for, kernel.explicit_axes, kernel.next_kernels),
        *(
            kernel.marks_of(a).get(m)
            for a in kernel.args
            for m in (marks.COMPUTED, marks.TENSOR_MAP)
        ),
    )
    return all(each is None for each in made_by_passes)


@dataclass(frozen=True)
class MakeVariantsPass(ModulePass):
    """Puts fast variants beside each kernel of tiles, and with `variants=true` beside any other."""

    name = "nv-make-variants"

    index_bits: int = 64
    variants: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        CudaOptions(index_bits=self.index_bits)  # Checks it.

        def rewrite(functions: list[Operation], for_host: list[str]) -> list[Operation]:
            maker = FastVariants(functions, self.index_bits, self.variants)
            for kernel in (kernel for kernel in maker.candidates if kernel.family):
                kernel.fail(f"is not ready for {self.name}; run nv-specialize first")
            return maker.with_all()

        rewrite_device_code(op, rewrite)

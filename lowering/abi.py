"""Works out a kernel's ABI."""

from collections.abc import Sequence
from dataclasses import replace

from xdsl.ir import Attribute

from ..analysis.buffer_uses import BufferUses
from ..dialect import Arch, ArgumentAbi, KernelAbi, KernelOp, PointerType, layout_of, marks
from ..dialect.abi.alignment import ALIGNMENT
from ..dialect.arch import OLDEST_ARCH, PARAMETER_LIMIT
from ..dialect.marks import numbers_in, texts_in
from ..dialect.numerics.dtypes import INDEX
from ..dialect.ops.base import axes_in
from ..dialect.ops.kernel.shared_memory import SharedPlan
from ..dialect.types.compound import parts_of, representation
from ..dialect.types.layout import POINTER_LAYOUT, Layout, dynamic_parameter_count, is_memref, pack
from .context import ModuleContext


def kernel_abi(
    kernel: KernelOp,
    module: ModuleContext,
    shared: SharedPlan,
    lowest_arch: Arch,
    ignores: tuple[bool, bool],
) -> KernelAbi:
    block = tuple(map(str, kernel.required_block or ()))
    required = (text for n, size in enumerate(block) for text in (size, f"threads({n})"))
    return replace(
        signature_of(kernel, module.buffers, module.options.index_bits),
        lowest_arch=lowest_arch.name,
        max_threads=kernel.thread_limit or 0,
        min_blocks=kernel.min_blocks.data if kernel.min_blocks else 0,
        static_shared_bytes=shared.static_bytes,
        dynamic_shared_bytes=shared.dynamic_bytes,
        takes_more_shared=shared.rest is not None,
        ignores_grid=ignores[0],
        ignores_block=ignores[1],
        grid=texts_in(kernel.grid_formulas),
        block=block or texts_in(kernel.block_formulas),
        idle=tuple(axis.value for axis in axes_in(kernel.idle_axes)),
        streams="".join(texts_in(kernel.streams_formula)),
        then=texts_in(kernel.next_kernels),
        equal=(*required, *texts_in(kernel.equal_formulas)),
    )


def signature_of(kernel: KernelOp, buffers: BufferUses, index_bits: int) -> KernelAbi:
    """The part of its ABI that is known before it is lowered."""
    layouts = _parameter_layouts(kernel.body.block.arg_types, index_bits)
    offsets, size = pack(layouts)
    if size > PARAMETER_LIMIT:
        kernel.fail(
            f"the arguments take {size} bytes, past CUDA's limit of {PARAMETER_LIMIT}; "
            "pass large ones in a buffer"
        )
    arguments = tuple(
        ArgumentAbi(
            argument.name_hint or f"arg{argument.index}",
            argument.type,
            offset,
            max(
                buffers.alignment.get(argument, layout.alignment),
                ALIGNMENT * kernel.is_aligned(argument),
            ),
            kernel.is_restrict(argument),
            bool(buffers.written.get(argument)) or holds_pointer(argument.type),
            "".join(texts_in(kernel.marks_of(argument).get(marks.COMPUTED))),
            numbers_in(kernel.marks_of(argument).get(marks.APART)),
            numbers_in(kernel.marks_of(argument).get(marks.FIXED)),
            "".join(texts_in(kernel.marks_of(argument).get(marks.DECIDES))),
            numbers_in(kernel.marks_of(argument).get(marks.TENSOR_MAP)),
            kernel.is_aligned(argument),
            numbers_in(kernel.marks_of(argument).get(marks.TRANSPOSED)),
        )
        for argument, layout, offset in zip(kernel.args, layouts, offsets, strict=True)
    )
    return KernelAbi(
        kernel.sym_name.data,
        OLDEST_ARCH.name,
        size,
        arguments,
        family="".join(texts_in(kernel.variant_of)),
        private=kernel.private is not None,
        variants=texts_in(kernel.fast_variants),
        stands_for="".join(texts_in(kernel.stands_for)),
        sizes=kernel.size_ranges,
        own_shape=kernel.own_shape is not None,
    )


def _parameter_layouts(types: Sequence[Attribute], index_bits: int) -> list[Layout]:
    index = layout_of(INDEX.type, index_bits)
    return [
        Layout(POINTER_LAYOUT.bits + index.bits * dynamic_parameter_count(type), 8)
        if is_memref(type)
        else layout_of(type, index_bits)
        for type in types
    ]


def parameter_offsets(types: Sequence[Attribute], index_bits: int) -> tuple[list[int], int]:
    """And the bytes of them all."""
    return pack(_parameter_layouts(types, index_bits))


def holds_pointer(type: Attribute) -> bool:
    return isinstance(representation(type), PointerType) or any(map(holds_pointer, parts_of(type)))

"""CUDA for buffers, pointers and atomics."""

from dataclasses import replace
from math import isfinite

from xdsl.ir import SSAValue

from ..dialect import (
    AddressOp,
    AllocOp,
    AssignOp,
    AtomicCasOp,
    AtomicOp,
    BitAddressOp,
    BufferCastOp,
    DereferenceOp,
    DimOp,
    FenceOp,
    LoadOp,
    Memory,
    OffsetOp,
    SmemAddressOp,
    StoreOp,
    TableOp,
    dtype_of,
)
from ..dialect.numerics.dtypes import lane_count, lane_dtype
from ..dialect.ops.memory.access import AccessOp
from ..dialect.ops.memory.buffers import TransferOp
from ..dialect.types.compound import representation
from ..dialect.types.layout import (
    element_bits,
    given_strides,
    is_packed,
    layout_of,
    memory_of,
    round_up,
    sizes_of,
    span_of,
)
from .buffers import BufferVariables, swizzle_function
from .emitter import Emitter, lowers
from .expr import Expr, address_of, atom, infix, prefix
from .literals import index_literal, literal
from .probes import CpuProbes, Use

_REGISTER_BYTES = 1024
_ATOMICS = {"and": "bitAnd", "or": "bitOr", "xor": "bitXor"}
_FENCES = {
    "block": "__threadfence_block",
    "device": "__threadfence",
    "system": "__threadfence_system",
}


@lowers(AllocOp)
def alloc(op: AllocOp, out: Emitter) -> None:
    if op.sizes:
        op.fail("needs constant sizes; mark the arguments that they come from nv.specialize")
    memref, name = op.memref, out.name_of(op.result)
    element, layout = out.module.types.stored(memref), op.layout(out.options.index_bits)
    sizes = [index_literal(size or 0) for size in sizes_of(memref)]
    is_shared = memory_of(memref) is Memory.SHARED
    is_read = any(not isinstance(use.operation, StoreOp | DimOp) for use in op.result.uses)
    unused = "" if is_read else "[[maybe_unused]] "
    size = str(layout.size)
    if op.takes_the_rest:
        sizes[0] = atom(out.names.fresh(f"{name}_size0"))
        per_row = f"* 8 / {layout.bits}" if layout.bits % 8 else f"/ {layout.size}"
        rows = f"(dynamicSharedBytes() - {out.dynamic_offsets[op]}) {per_row}"
        out.line(f"[[maybe_unused]] const nvfuser_index_t {sizes[0]} = {rows};")
        size = f"({layout.bits} * {sizes[0]} + 7) / 8"
    if is_shared and isinstance(out.probes, CpuProbes):
        start = out.probes.call("shared", op, size, layout.alignment)
        out.line(f"{element}* const {name} = ({element}*){start};")
    elif op in out.dynamic_offsets:
        start = f"({out.dynamic_shared_array} + {out.dynamic_offsets[op]})"
        out.line(f"{unused}{element}* const {name} = ({element}*){start};")
    else:
        qualifiers = f"alignas({layout.alignment}) {unused}{'__shared__ ' if is_shared else ''}"
        # Whole words, since that is what the atomics of a packed store reach.
        count = round_up(layout.size, 4) if is_packed(memref) else span_of(memref)
        # Reading what was never written is undefined in C++. In registers, zeros that are
        # overwritten cost nothing; a larger buffer is hidden from the compiler instead.
        is_zeroed = not is_shared and (is_packed(memref) or layout.size <= _REGISTER_BYTES)
        out.line(f"{qualifiers}{element} {name}[{count}]{' = {}' if is_zeroed else ''};")
        if not (is_shared or is_zeroed or out.probes.is_cpu):
            out.line(f'asm volatile("" :: "l"({name}) : "memory");')
        out.line(*out.probes.guard("Own", op, name, size))
    strides = given_strides(memref)
    out.buffers[op.result] = BufferVariables(
        atom(name),
        sizes,
        None if strides is None else [index_literal(stride or 0) for stride in strides],
        sizes[:1] if op.takes_the_rest else (),
        is_restrict=True,
        swizzle=swizzle_function(memref),
    )


@lowers(TableOp)
def table(op: TableOp, out: Emitter) -> None:
    memref, values, name = op.memref, op.values.data, out.name_of(op.result)
    element, dtype = out.module.types.stored(memref), lane_dtype(memref.element_type)
    if out.options.index_bits < 64 and values.wide_index is not None:
        op.fail(f"{values.wide_index} does not fit an index with index-bits=32")
    # A static array cannot be initialised by calls, which the other literals are.
    is_plain = dtype.is_native and not dtype.part and all(map(isfinite, values.numbers))
    if is_plain:
        array, type, items = name, element, [literal(code, dtype).plain for code in values.codes]
    else:
        bits = values.code_dtypes[0].width() if not dtype.is_sub_byte else 8
        size = -(-len(values.codes) * values.code_dtypes[0].width() // 8)
        words = values.bits.to_bytes(size, "little") if dtype.is_sub_byte else values.codes
        array, type, items = out.names.fresh(f"{name}_bits"), f"uint{bits}_t", map(hex, words)
    out.line(f"alignas(16) static const {type} {array}[] = {{{', '.join(items)}}};")
    if not is_plain:
        out.line(f"const {element}* const {name} = (const {element}*){array};")
    sizes = [index_literal(size or 0) for size in sizes_of(memref)]
    out.buffers[op.result] = BufferVariables(atom(name), sizes, None, is_restrict=True)


@lowers(DimOp)
def dim(op: DimOp, out: Emitter) -> Expr:
    return out.buffers[op.buffer].sizes[op.dimension.data]


@lowers(BufferCastOp)
def buffer_cast(op: BufferCastOp, out: Emitter) -> None:
    known, memref = out.buffers[op.input], op.memref
    wanted = given_strides(memref)
    strides = None if wanted is None else known.strides or known.row_major_strides()
    numbers = zip(
        (*sizes_of(memref), *(wanted or ())), (*known.sizes, *(strides or ())), strict=True
    )
    dynamic = [expr for number, expr in numbers if number is None]
    out.buffers[op.result] = replace(known, strides=strides, dynamic=dynamic)


def _address(op: AccessOp, out: Emitter) -> Expr:
    """Unchecked, since a pointer may point past the end as long as it is not followed."""
    return address_of(out.buffers[op.accessed].element([*map(out.value, op.subscripts)]))


def _place(op: AccessOp, out: Emitter, use: Use) -> Expr:
    lanes = op.lanes if isinstance(op, TransferOp) else None
    return out.element(op, op.accessed, op.subscripts, use, lanes or 0)


def _packed_element(op: TransferOp, out: Emitter, use: Use) -> list[Expr] | None:
    """The buffer and the element's number, for a scalar that shares its byte."""
    if op.lanes or not is_packed(op.memref):
        return None
    bytes, bits = out.buffers[op.accessed].pointer, element_bits(op.memref.element_type)
    element = out.offset(op, op.accessed, op.subscripts)
    return [bytes, out.probes.packed(op, bytes, element, bits, use)]


def _hint(op: TransferOp) -> str:
    if op.hint is None:
        return "hint::none"
    return "hint::volatileAccess" if op.hint.data == "volatile" else f"hint::{op.hint.data}"


def _moves_as_words(op: TransferOp, out: Emitter) -> bool:
    is_vector = op.lanes or lane_count(op.memref.element_type)
    return (
        not out.options.helpers and bool(is_vector) and memory_of(op.memref) is not Memory.REGISTER
    )


def _is_unsplit_shared(op: TransferOp) -> bool:
    is_shared = op.unsplit is not None and memory_of(op.memref) is Memory.SHARED
    return is_shared and layout_of(op.moved_type).size in (4, 8, 16)


def _read(result: SSAValue, place: Expr, out: Emitter) -> Expr | None:
    if dtype_of(representation(result.type)) is not None:
        return place
    # Inlined, an aggregate could be read in pieces, or be copied onto itself.
    return out.constant(result, place)


@lowers(LoadOp)
def load(op: LoadOp, out: Emitter) -> Expr | None:
    if packed := _packed_element(op, out, "Read"):
        return out.call(f"loadPacked<{out.type(op.result.type)}>", packed)
    place = _place(op, out, "VolatileRead" if op.is_volatile else "Read")
    if op.hint is not None:
        return out.call(f"loadWith<{_hint(op)}>", [address_of(place)])
    if _is_unsplit_shared(op):
        return out.constant(op.result, out.call("loadShared", [address_of(place)]))
    if _moves_as_words(op, out):
        return out.constant(op.result, out.call("loadWhole", [address_of(place)]))
    return _read(op.result, place, out)


@lowers(StoreOp)
def store(op: StoreOp, out: Emitter) -> Expr | str:
    value = out.value(op.value)
    if packed := _packed_element(op, out, "Write"):
        is_own = memory_of(op.memref) is Memory.REGISTER
        return out.call(f"storePacked<{'false' if is_own else 'true'}>", [*packed, value])
    place = _place(op, out, "VolatileWrite" if op.is_volatile else "Write")
    if op.hint is not None or (op.unsplit and memory_of(op.memref) is Memory.GLOBAL):
        return out.call(f"storeWith<{_hint(op)}>", [address_of(place), value])
    if _is_unsplit_shared(op):
        return out.call("storeShared", [address_of(place), value])
    if _moves_as_words(op, out):
        return out.call("storeWhole", [address_of(place), value])
    return f"{place.text} = {value.plain}"


@lowers(AddressOp)
def address(op: AddressOp, out: Emitter) -> Expr:
    return _address(op, out)


@lowers(BitAddressOp)
def bit_address(op: BitAddressOp, out: Emitter) -> Expr:
    buffer, bits = (
        out.buffers[op.buffer],
        element_bits(op.memref.element_type, out.options.index_bits),
    )
    element = buffer.offset([*map(out.value, op.indices)])
    return out.call(f"bitAddress<{bits}>", [buffer.pointer, element.plain])


@lowers(SmemAddressOp)
def smem_address(op: SmemAddressOp, out: Emitter) -> Expr:
    return out.call("toSmem", [_address(op, out)])


@lowers(DereferenceOp)
def dereference(op: DereferenceOp, out: Emitter) -> Expr | None:
    pointee = out.probes.place(op, prefix("*", out.value(op.pointer)), "follow", "Read")
    return _read(op.result, pointee, out)


@lowers(AssignOp)
def assign(op: AssignOp, out: Emitter) -> str:
    pointee = out.probes.place(op, prefix("*", out.value(op.pointer)), "follow", "Write")
    return f"{pointee.text} = {out.value(op.value).plain}"


@lowers(OffsetOp)
def pointer_offset(op: OffsetOp, out: Emitter) -> Expr:
    return infix(out.value(op.pointer), "+", out.value(op.count))


@lowers(AtomicOp)
def atomic(op: AtomicOp, out: Emitter) -> Expr:
    function = f"atomic::{_ATOMICS.get(op.kind.data, op.kind.data)}"
    # An exchange whose result is dropped may be what initialises shared memory.
    is_blind = op.kind.data == "exchange" and not out.usage.is_used(op.result)
    use = "VolatileWrite" if is_blind and memory_of(op.memref) is Memory.SHARED else "Atomic"
    arguments = address_of(_place(op, out, use)), out.value(op.value)
    return out.call(function, arguments, dtype_of(op.result.type))


@lowers(AtomicCasOp)
def atomic_cas(op: AtomicCasOp, out: Emitter) -> Expr:
    arguments = address_of(_place(op, out, "Atomic")), out.value(op.expected), out.value(op.desired)
    return out.call("atomic::compareAndSwap", arguments)


@lowers(FenceOp)
def fence(op: FenceOp, out: Emitter) -> Expr:
    return out.call(_FENCES[op.scope.data], ())

"""CUDA for buffers, pointers and atomics."""

from dataclasses import replace

from xdsl.ir import SSAValue

from ..dialect import (
    AddressOp,
    AllocOp,
    AssignOp,
    AtomicCasOp,
    AtomicOp,
    BufferCastOp,
    DereferenceOp,
    DimOp,
    FenceOp,
    LoadOp,
    Memory,
    OffsetOp,
    SmemAddressOp,
    StoreOp,
    dtype_of,
)
from ..dialect.access import AccessOp
from ..dialect.layout import given_strides, memory_of, sizes_of, span_of
from ..dialect.memory import TransferOp
from ..dialect.types import representation
from .buffers import Buffer
from .emitter import Emitter, lowers
from .expr import Expr, address_of, atom, infix, prefix
from .literals import index_literal
from .probes import CpuProbes, Use

_ATOMICS = {"and": "bitAnd", "or": "bitOr", "xor": "bitXor"}
_FENCES = {
    "block": "__threadfence_block",
    "device": "__threadfence",
    "system": "__threadfence_system",
}


@lowers(AllocOp)
def alloc(op: AllocOp, out: Emitter) -> None:
    memref, name = op.memref, out.name_of(op.result)
    element, layout = out.type(memref.element_type), op.layout(out.options.index_bits)
    sizes = [index_literal(size or 0) for size in sizes_of(memref)]
    is_shared = memory_of(memref) is Memory.SHARED
    is_read = any(not isinstance(use.operation, StoreOp | DimOp) for use in op.result.uses)
    unused = "" if is_read else "[[maybe_unused]] "
    size = str(layout.size)
    if op.takes_the_rest:
        sizes[0] = atom(out.names.fresh(f"{name}_size0"))
        rows = f"(dynamicSharedBytes() - {out.dynamic_offsets[op]}) / {layout.size}"
        out.line(f"[[maybe_unused]] const nvfuser_index_t {sizes[0]} = {rows};")
        size += f" * {sizes[0]}"
    if is_shared and isinstance(out.probes, CpuProbes):
        start = out.probes.call("shared", op, size, layout.alignment)
        out.line(f"{element}* const {name} = ({element}*){start};")
    elif op.dynamic:
        start = f"({out.dynamic_shared_array} + {out.dynamic_offsets[op]})"
        out.line(f"{unused}{element}* const {name} = ({element}*){start};")
    else:
        qualifiers = f"alignas({layout.alignment}) {unused}{'__shared__ ' if is_shared else ''}"
        out.line(f"{qualifiers}{element} {name}[{span_of(memref)}];")
        out.line(*out.probes.guard("Own", op, name, size))
    strides = given_strides(memref)
    out.buffers[op.result] = Buffer(
        atom(name),
        sizes,
        None if strides is None else [index_literal(stride or 0) for stride in strides],
        sizes[:1] if op.takes_the_rest else (),
        is_restrict=True,
    )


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


def _hint(op: TransferOp) -> str:
    assert op.hint is not None
    return "hint::volatileAccess" if op.hint.data == "volatile" else f"hint::{op.hint.data}"


def _read(result: SSAValue, place: Expr, out: Emitter) -> Expr | None:
    if dtype_of(representation(result.type)) is not None:
        return place
    # Inlined, an aggregate could be read in pieces, or be copied onto itself.
    return out.constant(result, place)


@lowers(LoadOp)
def load(op: LoadOp, out: Emitter) -> Expr | None:
    place = _place(op, out, "VolatileRead" if op.is_volatile else "Read")
    if op.hint is not None:
        return out.call(f"loadWith<{_hint(op)}>", [address_of(place)])
    return _read(op.result, place, out)


@lowers(StoreOp)
def store(op: StoreOp, out: Emitter) -> Expr | str:
    value = out.value(op.value)
    place = _place(op, out, "VolatileWrite" if op.is_volatile else "Write")
    if op.hint is not None:
        return out.call(f"storeWith<{_hint(op)}>", [address_of(place), value])
    return f"{place.text} = {value.plain}"


@lowers(AddressOp)
def address(op: AddressOp, out: Emitter) -> Expr:
    return _address(op, out)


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
    arguments = address_of(_place(op, out, "Atomic")), out.value(op.value)
    return out.call(function, arguments, dtype_of(op.result.type))


@lowers(AtomicCasOp)
def atomic_cas(op: AtomicCasOp, out: Emitter) -> Expr:
    arguments = address_of(_place(op, out, "Atomic")), out.value(op.expected), out.value(op.desired)
    return out.call("atomic::compareAndSwap", arguments)


@lowers(FenceOp)
def fence(op: FenceOp, out: Emitter) -> Expr:
    return out.call(_FENCES[op.scope.data], ())

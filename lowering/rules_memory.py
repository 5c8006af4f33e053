"""CUDA for buffers, pointers and atomics."""

from ..dialect import (
    AddressOp,
    AllocOp,
    AssignOp,
    AtomicCasOp,
    AtomicOp,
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
from .expr import Expr, atom, c_cast, const_qualified, infix, prefix
from .literals import index_literal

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
    is_read = any(not isinstance(use.operation, StoreOp | DimOp) for use in op.result.uses)
    unused = "" if is_read else "[[maybe_unused]] "
    if op.dynamic:
        base, offset = out.dynamic_shared[op]
        out.line(f"{unused}{element}* const {name} = ({element}*)({base} + {offset});")
        if op.takes_the_rest:
            sizes[0] = atom(out.names.fresh(f"{name}_size0"))
            rows = f"(dynamicSharedBytes() - {offset}) / {layout.size}"
            out.line(f"[[maybe_unused]] const nvfuser_index_t {sizes[0]} = {rows};")
    else:
        shared = "__shared__ " if memory_of(memref) is Memory.SHARED else ""
        out.line(
            f"alignas({layout.alignment}) {unused}{shared}{element} {name}[{span_of(memref)}];"
        )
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


def _element(op: AccessOp, out: Emitter) -> Expr:
    return out.buffers[op.accessed].element([out.value(index) for index in op.subscripts])


def _address(op: TransferOp, out: Emitter, pointee: str) -> Expr:
    """A pointer to all that `op` moves."""
    address = prefix("&", _element(op, out))
    return address if op.lanes is None else c_cast(f"{pointee}*", address)


def _hint(op: TransferOp) -> str:
    assert op.hint is not None
    return "hint::volatileAccess" if op.hint.data == "volatile" else f"hint::{op.hint.data}"


@lowers(LoadOp)
def load(op: LoadOp, out: Emitter) -> Expr | None:
    type = op.result.type
    if op.hint is not None:
        address = _address(op, out, const_qualified(out.type(type)))
        return out.call(f"loadWith<{_hint(op)}>", [address])
    if dtype_of(representation(type)) is not None:
        return _element(op, out)
    # Inlined, it could be read in pieces, or be copied onto itself.
    if op.lanes is None:
        out.constant(op.result, _element(op, out))
    else:
        out.constant(op.result, prefix("*", _address(op, out, const_qualified(out.type(type)))))
    return None


@lowers(StoreOp)
def store(op: StoreOp, out: Emitter) -> Expr | str:
    value, type = out.value(op.value), out.type(op.value.type)
    if op.hint is not None:
        return out.call(f"storeWith<{_hint(op)}>", [_address(op, out, type), value])
    target = _element(op, out) if op.lanes is None else prefix("*", _address(op, out, type))
    return f"{target} = {value.plain}"


@lowers(AddressOp)
def address(op: AddressOp, out: Emitter) -> Expr:
    return prefix("&", _element(op, out))


@lowers(SmemAddressOp)
def smem_address(op: SmemAddressOp, out: Emitter) -> Expr:
    return out.call("toSmem", [prefix("&", _element(op, out))])


@lowers(DereferenceOp)
def dereference(op: DereferenceOp, out: Emitter) -> Expr | None:
    pointee = prefix("*", out.value(op.pointer))
    if dtype_of(representation(op.result.type)) is not None:
        return pointee
    return out.constant(op.result, pointee)


@lowers(AssignOp)
def assign(op: AssignOp, out: Emitter) -> str:
    return f"{prefix('*', out.value(op.pointer))} = {out.value(op.value).plain}"


@lowers(OffsetOp)
def pointer_offset(op: OffsetOp, out: Emitter) -> Expr:
    return infix(out.value(op.pointer), "+", out.value(op.count))


@lowers(AtomicOp)
def atomic(op: AtomicOp, out: Emitter) -> Expr:
    function = f"atomic::{_ATOMICS.get(op.kind.data, op.kind.data)}"
    arguments = prefix("&", _element(op, out)), out.value(op.value)
    return out.call(function, arguments, dtype_of(op.result.type))


@lowers(AtomicCasOp)
def atomic_cas(op: AtomicCasOp, out: Emitter) -> Expr:
    arguments = prefix("&", _element(op, out)), out.value(op.expected), out.value(op.desired)
    return out.call("atomic::compareAndSwap", arguments)


@lowers(FenceOp)
def fence(op: FenceOp, out: Emitter) -> Expr:
    return out.call(_FENCES[op.scope.data], ())

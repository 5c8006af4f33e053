"""The memref ops that speak of a buffer's offset and strides, or of its bytes."""

from dataclasses import replace
from functools import partial

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, NoneAttr, i8
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr

from ... import dialect as nv
from ...dialect.builder import Term, maximum
from ...dialect.builder.control import Terms, flattened, index, unflattened
from ...dialect.builder.terms import apply, placed
from ...dialect.errors import name_of
from ...dialect.numerics.dtypes import INDEX
from ...dialect.types.layout import element_bits, given_strides, is_memref, sizes_of, type_problem
from .converter import Converted, Converter, converts
from .indices import Computed
from .properties import DYNAMIC, Unsupported, affine_map, integers, need, same_length, segments
from .rules_arith import INTEGERS, require
from .rules_control import mixed
from .rules_memory import memref_of
from .strided import Number, as_index, folded, position, position_in, row_major, strided_view
from .vectors import flat_type
from .views import View


def _marked(numbers: list[int | None]) -> list[int]:
    return [DYNAMIC if number is None else number for number in numbers]


def _as_view(buffer: Converted) -> View:
    return View.of(buffer) if isinstance(buffer, Term) else buffer


@converts("memref", "alloc alloca")
def alloc(op: Operation, c: Converter) -> Converted:
    type, operands, name = memref_of(op.results[0]), c.indices(op.operands), op.results[0].name_hint
    element, count = flat_type(type.element_type), sizes_of(type).count(None)

    def flat(element: Attribute, length: Number) -> View:
        size, given = (length, []) if isinstance(length, int) else (DYNAMIC_INDEX, [length])
        plain = MemRefType(element, [size], memory_space=type.memory_space)
        return _as_view(c.allocate(plain, given, name))

    if (viewed := _viewed_as(op.results[0])) is not None:
        size = folded(mixed(_marked(sizes_of(type)), operands)[0])
        return flat(viewed, _divided(size, _bytes_of(viewed, c)))
    native = MemRefType(element, type.shape, type.layout, type.memory_space)
    if (strides := given_strides(type)) is None:
        return c.allocate(native, operands, name)
    if not operands and type.get_offset() == 0:
        # nv.alloc keeps such strides, but a temporary is always row-major.
        found = _as_view(c.allocate(native, (), name))
        if not found.storage.is_temporary or strides == row_major(found.sizes):
            return found
    sizes = mixed(_marked(sizes_of(type)), operands[:count])
    start, *steps = map(folded, mixed(_marked([type.get_offset(), *strides]), operands[count:]))
    same_length("sizes and strides", sizes, steps)
    if any(isinstance(number, int) and number < 0 for number in steps):
        raise Unsupported(f"cannot allocate {type}, whose stride is negative")
    # xDSL's stencil passes give a negative offset to a buffer whose indices start above 0.
    first = max(start, 0) if isinstance(start, int) else maximum(start, 0)
    length = position(first + 1, steps, [folded(size) - 1 for size in sizes])
    whole = flat(element, max(length, 0) if isinstance(length, int) else maximum(length, 0))
    return strided_view(whole.storage, start, sizes, steps)


def _divided(count: Number, by: int) -> Number:
    return count // by if isinstance(count, int) else apply(nv.DivOp, count, by)


def _viewed_as(buffer: SSAValue) -> Attribute | None:
    """For bytes that only memref.view takes, and always to one element type."""
    users = [use.operation for use in buffer.uses if name_of(use.operation) != "memref.dealloc"]
    if not all(name_of(user) == "memref.view" and len(user.results) == 1 for user in users):
        return None
    elements = {t.element_type for user in users if is_memref(t := user.results[0].type)}
    return flat_type(elements.pop()) if len(elements) == 1 and _is_bytes(buffer) else None


def _is_bytes(buffer: SSAValue) -> bool:
    type = memref_of(buffer)
    return type.element_type == i8 and len(type.shape) == 1 and isinstance(type.layout, NoneAttr)


def _bytes_of(element: Attribute, c: Converter) -> int:
    if problem := type_problem(element):
        raise Unsupported(problem)
    if (bits := element_bits(element, c.index_bits)) % 8:
        raise Unsupported(f"cannot view bytes as {element}, which is packed")
    return bits // 8


@converts("memref", "view")
def view_of_bytes(op: Operation, c: Converter) -> View:
    source, type = c.view(op.operands[0]), memref_of(op.results[0])
    shift, *dynamic = c.indices(op.operands[1:])
    element, sizes = flat_type(type.element_type), mixed(_marked(sizes_of(type)), dynamic)
    if not _is_bytes(op.operands[0]) or source.storage.element != element:
        raise Unsupported(
            f"can only make {type} of a row of bytes that is allocated in the same function, "
            f"and is used only through views of {element}; allocate each buffer with its own type"
        )
    size, message = _bytes_of(element, c), f"the view's offset must be aligned for {element}"
    if isinstance(start := folded(shift), int) and start % size:
        raise Unsupported(message)
    if isinstance(start, Term) and size > 1:
        placed(nv.AssertOp((start % size == 0).value, message))
    start = position(position_in(source, [0]), [1], [_divided(start, size)])
    return replace(strided_view(source.storage, start, sizes, row_major(sizes)), base=start)


def _same_elements(op: Operation, c: Converter) -> tuple[View, MemRefType]:
    source, type = c.view(op.operands[0]), memref_of(op.results[0])
    if flat_type(type.element_type) != source.storage.element:
        raise Unsupported(f"cannot make {type} of {op.operands[0].type}")
    return source, type


@converts("memref", "reinterpret_cast")
def reinterpret(op: Operation, c: Converter) -> View:
    source, type = _same_elements(op, c)
    static = [integers(need(op, f"static_{name}")) for name in ("offsets", "sizes", "strides")]
    offsets, sizes, strides = map(mixed, static, map(c.terms, segments(op, op.operands, 4)[1:]))
    same_length("sizes, strides and dimensions", sizes, strides, type.shape)
    if len(offsets) != 1:
        raise Unsupported(f"needs one offset, not {len(offsets)}")
    start = position(source.base, [1], offsets)
    view = strided_view(source.storage, start, sizes, [*map(folded, strides)])
    return replace(view, base=source.base)


@converts("memref", "extract_strided_metadata")
def metadata(op: Operation, c: Converter) -> list[Converted]:
    view, type = c.view(op.operands[0]), memref_of(op.operands[0])
    rank, strides = len(view.sizes), given_strides(type)
    if len(op.results) != 2 + 2 * rank:
        raise Unsupported(f"needs {2 + 2 * rank} results, not {len(op.results)}")
    if not isinstance(type.layout, NoneAttr) and len(strides or ()) != rank:
        raise Unsupported(f"needs a row-major or strided memref, not {type}")
    # The others may be beyond a buffer whose sizes alone are wanted.
    is_used = [result.first_use is not None for result in op.results]

    def stride(axis: int) -> Number:
        if strides is None:
            return row_major(view.sizes)[axis]
        if (given := strides[axis]) is not None or not is_used[2 + rank + axis]:
            return given or 0
        step = [int(n == axis) for n in range(rank)]
        return position_in(view, step) - position_in(view, [0] * rank)

    offset = 0 if strides is None or not is_used[1] else type.get_offset()
    if offset is None:
        offset = position_in(view, [0] * rank) - view.base
    base = (
        replace(strided_view(view.storage, view.base, [], []), base=view.base)
        if is_used[0]
        else view
    )
    return [base, as_index(offset), *view.sizes, *(as_index(stride(n)) for n in range(rank))]


@converts("memref", "transpose")
def transpose(op: Operation, c: Converter) -> View:
    (source, type), map = _same_elements(op, c), affine_map(need(op, "permutation"))
    order = [each.position for each in map.results if isinstance(each, AffineDimExpr)]
    if sorted(order) != list(range(len(source.sizes))) or len(order) != len(type.shape):
        raise Unsupported(f"needs a permutation of {len(source.sizes)} dimensions, not {map}")
    indices = tuple(order.index(n) for n in range(len(order)))
    return source.through(indices, [source.sizes[n] for n in order])


@converts("memref", "reshape")
def reshape(op: Operation, c: Converter) -> View:
    (source, type), shape = _same_elements(op, c), c.view(op.operands[1])
    require(shape.storage.element, INTEGERS)
    sizes = [
        shape.load([index(n)]).to(INDEX.type) if size is None else index(size)
        for n, size in enumerate(sizes_of(type))
    ]
    whole = Computed(partial(flattened, sizes=sizes), tuple(range(len(sizes))), bool(sizes))

    def digit(n: int, at: Terms) -> Term:
        return unflattened(at[0], source.sizes)[n]

    rank = len(source.sizes)
    digits = (Computed(partial(digit, n), (whole,), n == rank - 1) for n in range(rank))
    return source.through(tuple(digits), sizes)

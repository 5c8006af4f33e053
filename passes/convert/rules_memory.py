"""memref, and affine's accesses."""

from collections.abc import Callable
from functools import reduce
from math import prod
from typing import cast

from xdsl.dialects.builtin import MemRefType, SymbolRefAttr, UnrankedMemRefType
from xdsl.ir import Attribute, Operation, SSAValue

from ... import dialect as nv
from ...dialect.arch import LOCAL_MEMORY_LIMIT
from ...dialect.builder import Term, where
from ...dialect.builder.control import (
    Terms,
    index,
    is_same,
    known,
    moved,
    repeat,
    values_of,
)
from ...dialect.builder.terms import checked
from ...dialect.errors import counted
from ...dialect.ops.constant import constant_integer
from ...dialect.ops.memory.atomics import ATOMIC_DTYPES, AtomicKind
from ...dialect.types.layout import is_memref, is_packed, memory_of, sizes_of
from .affine import applied
from .converter import Converter, converts
from .indices import Computed, Index, shifted
from .kinds import atomic_kind, joined
from .properties import (
    Unsupported,
    affine_map,
    find,
    integer,
    integers,
    items,
    need,
    numbers_of,
    same_length,
    segments,
)
from .reduction_results import stores_block_total
from .reshapes import Digit, Flattening, Radices
from .rules_arith import given_constant, unsigned_type
from .rules_control import mixed
from .symbols import is_private
from .vectors import flat_type
from .views import View

_IN_HARDWARE: dict[str, AtomicKind] = {
    **{"add": "add", "and": "and", "or": "or", "xor": "xor", "assign": "exchange"},
    **{"maximumf": "max", "maxsi": "max", "minimumf": "min", "minsi": "min"},
}


def subscripts(op: Operation, c: Converter, first: int) -> Terms:
    """The indices from this operand on, through the op's map if it has one."""
    terms, map = c.indices(op.operands[first:]), find(op, "map")
    return terms if map is None else applied(affine_map(map), terms)


def memref_of(value: SSAValue) -> MemRefType:
    if not is_memref(value.type):
        raise Unsupported(f"needs a ranked memref, not {value.type}")
    return value.type


@converts("memref", "load")
@converts("affine", "load")
def load(op: Operation, c: Converter) -> Term:
    return c.view(op.operands[0]).load(subscripts(op, c, 1))


@converts("memref", "store")
@converts("affine", "store")
def store(op: Operation, c: Converter) -> None:
    view, indices, value = c.view(op.operands[1]), subscripts(op, c, 2), c.term(op.operands[0])
    if value.type == view.storage.element and stores_block_total(op):
        memory, at = view.place(indices)
        if _takes_volatile_stores(memory):
            # Plain stores of one value to one place would still be a race.
            return memory.store(at, value, "volatile")
    view.store(indices, value)


def _takes_volatile_stores(memory: Term) -> bool:
    type = memref_of(memory.value)
    return memory_of(type) is not nv.Memory.REGISTER and not is_packed(type)


@converts("memref", "dim")
def dim(op: Operation, c: Converter) -> Term:
    sizes, which = c.view(op.operands[0]).sizes, c.indices(op.operands[1:])[0]
    if (number := constant_integer(which.value)) is None and sizes:
        return reduce(
            lambda rest, pair: where(which == pair[0], pair[1], rest), enumerate(sizes), sizes[0]
        )
    if number is None or number not in range(len(sizes)):
        raise Unsupported(f"{op.operands[0].type} has no dimension {number}")
    return sizes[number]


@converts("memref", "rank")
def rank(op: Operation, c: Converter) -> Term:
    return index(len(c.view(op.operands[0]).sizes))


@converts("memref", "dealloc")
def dealloc(op: Operation, c: Converter) -> None:
    c.view(op.operands[0])


@converts("memref", "cast memory_space_cast assume_alignment")
def same_buffer(op: Operation, c: Converter) -> list[View]:
    view = c.view(op.operands[0])
    for result in op.results:
        if (type := result.type).name == UnrankedMemRefType.name:
            element, rank = cast(UnrankedMemRefType[Attribute], type).element_type, len(view.sizes)
        else:
            element, rank = memref_of(result).element_type, len(memref_of(result).shape)
        if (flat_type(element), rank) != (view.storage.element, len(view.sizes)):
            found = f"{counted(len(view.sizes), 'dimension')} of {view.storage.element}"
            raise Unsupported(f"cannot make {result.type} of a memref with {found}")
    return [view] * len(op.results)


@converts("memref", "subview")
def subview(op: Operation, c: Converter) -> View:
    source, type = c.view(op.operands[0]), memref_of(op.results[0])
    static = [integers(need(op, f"static_{name}")) for name in ("offsets", "sizes", "strides")]
    offsets, sizes, strides = map(mixed, static, map(c.terms, segments(op, op.operands, 4)[1:]))
    same_length("offsets, sizes and strides", offsets, sizes, strides)
    kept = _kept_dimensions(static[1], sizes_of(type))
    if len(offsets) != len(source.sizes):
        raise Unsupported(f"needs {len(source.sizes)} offsets, not {len(offsets)}")

    def along(n: int) -> Index:
        own = kept.index(n) if n in kept else None
        offset, stride = offsets[n], strides[n]
        if known(offset) == 0 and known(stride) == 1 and is_same(sizes[n], source.sizes[n]):
            return own
        if own is None:
            return Computed(lambda _: offset)
        if static[0][n] >= 0 and known(stride) == 1:
            return shifted(own, static[0][n])
        return Computed(lambda at: moved(offset, at[0], stride), (own,), known(stride) == 1)

    return source.through(tuple(map(along, range(len(offsets)))), [sizes[n] for n in kept])


def _kept_dimensions(sizes: list[int], result: list[int | None]) -> list[int]:
    """A subview may drop dimensions of size 1."""
    kept: list[int] = []
    for n, size in enumerate(sizes):
        if size != 1 or (len(kept) < len(result) and result[len(kept)] == 1):
            kept.append(n)
    kept = kept if len(sizes) > len(result) else list(range(len(sizes)))
    if len(kept) != len(result):
        raise Unsupported(f"has {len(kept)} sizes for a result of rank {len(result)}")
    return kept


def _reassociation(op: Operation, expanded: int, collapsed: int) -> list[list[int]]:
    """The dimensions of the expanded type for each of the collapsed one, given their ranks."""
    found = [integers(group) for group in items(need(op, "reassociation"))]
    listed = [n for group in found for n in group]
    if len(found) != collapsed or (found and listed != list(range(expanded))):
        raise Unsupported(f"has a reassociation that does not fit ranks {expanded} and {collapsed}")
    return found


@converts("memref", "expand_shape")
def expand_shape(op: Operation, c: Converter) -> View:
    source, type = c.view(op.operands[0]), memref_of(op.results[0])
    static = integers(need(op, "static_output_shape"))
    sizes = mixed(static, c.terms(op.operands[1:]))
    same_length("sizes and result dimensions", sizes, type.shape)
    indices: list[Index] = []
    for n, group in enumerate(_reassociation(op, len(sizes), len(source.sizes))):
        match [each for each in group if static[each] != 1]:
            case []:
                indices.append(None)
            case [only]:
                indices.append(only)
                sizes[only] = source.sizes[n]
            case several:
                function = Flattening(Radices.of([sizes[each] for each in several]))
                indices.append(Computed(function, tuple(several), True, is_flattening=True))
    return source.through(tuple(indices), sizes)


@converts("memref", "collapse_shape")
def collapse_shape(op: Operation, c: Converter) -> View:
    source, sizes = c.view(op.operands[0]), list[Term]()
    indices: list[Index] = [None] * len(source.sizes)
    for own, group in enumerate(
        _reassociation(op, len(indices), len(memref_of(op.results[0]).shape))
    ):
        several = [each for each in group if known(source.sizes[each]) != 1]
        parts = [source.sizes[each] for each in several]
        sizes.append(reduce(Term.__mul__, parts) if parts else index(1))
        for n, each in enumerate(several):
            digit = Computed(Digit(Radices.of(parts), n), (own,), each == several[-1])
            indices[each] = own if len(several) == 1 else digit
    return source.through(tuple(indices), sizes)


@converts("memref", "get_global")
def get_global(op: Operation, c: Converter) -> Term | View:
    if not isinstance(reference := need(op, "name"), SymbolRefAttr):
        raise Unsupported(f"needs the name of a global, not {reference}")
    name, type = reference.root_reference.data, memref_of(op.results[0])
    symbol = c.symbols.by_name.get(name)
    is_constant = symbol is not None and find(symbol, "constant") is not None
    numbers = numbers_of(need(symbol, "initial_value")) if symbol and is_constant else []
    if symbol is None or not numbers:
        raise Unsupported(
            f"@{name} must be a constant given by dense<...>; pass any other as an argument"
        )
    sizes = [size for size in sizes_of(type) if size is not None]
    if len(sizes) < len(type.shape) or len(numbers) not in (1, prod(sizes)):
        raise Unsupported(f"@{name} has {len(numbers)} elements, which do not make {type}")
    numbers = [given_constant(number, type.element_type) for number in numbers[:1]] + numbers[1:]
    if is_private(symbol):
        c.absorbed.add(symbol)
    if len(numbers) == 1:
        single = View.of(checked(nv.TableOp(numbers[0], MemRefType(type.element_type, []))))
        return single.through((), [*map(index, sizes)])
    if len(numbers) * nv.layout_of(type.element_type).size > LOCAL_MEMORY_LIMIT:
        raise Unsupported(f"@{name} is past {LOCAL_MEMORY_LIMIT} bytes; pass it as an argument")
    return checked(nv.TableOp(numbers, MemRefType(type.element_type, type.shape)))


@converts("memref", "atomic_rmw")
def atomic(op: Operation, c: Converter) -> Term:
    value, (memory, at) = c.term(op.operands[0]), c.view(op.operands[1]).place(subscripts(op, c, 2))
    kind = atomic_kind(integer(op, "kind"))
    is_store = kind == "assign" and not any(result.first_use for result in op.results)
    if is_store and value.type == memref_of(memory.value).element_type:
        # A volatile store is a relaxed atomic one, and unlike an exchange takes any scalar's width.
        dtype = nv.dtype_of(value.type)
        if dtype and not dtype.part and _takes_volatile_stores(memory):
            memory.store(at, value, "volatile")
            return value
    direct = _IN_HARDWARE.get(kind)
    if direct and nv.dtype_of(value.type) in ATOMIC_DTYPES[direct]:
        return checked(nv.AtomicOp(direct, value.value, memory.value, values_of(at)))
    return _swap_until_kept(memory, at, lambda old: joined(kind, old, value, c), c)


@converts("memref", "generic_atomic_rmw")
def any_atomic(op: Operation, c: Converter) -> Term:
    memory, at = c.view(op.operands[0]).place(subscripts(op, c, 1))

    def update(old: Term) -> Term:
        new = c.inline(op.regions[0], [old])
        if [term.type for term in new] != [old.type]:
            raise Unsupported(f"must yield one {old.type}")
        return new[0]

    return _swap_until_kept(memory, at, update, c)


def _swap_until_kept(
    memory: Term, at: tuple[Term, ...], update: Callable[[Term], Term], c: Converter
) -> Term:
    def bits(term: Term) -> Term:
        dtype = nv.dtype_of(term.type)
        return term.bitcast(unsigned_type(dtype.width())) if dtype and dtype.format else term

    def attempt(guess: Terms) -> Terms:
        values = values_of([guess[0], update(guess[0]), memory])
        found = checked(nv.AtomicCasOp(values[0], values[1], values[2], values_of(at)))
        return [bits(found) != bits(guess[0]), found]

    return repeat([memory.load(at, hint="volatile")], attempt, lambda found: found)[0]

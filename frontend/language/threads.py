"""Ids, buffers, barriers, atomics, warp ops and random numbers."""

from collections.abc import Callable, Sequence
from typing import Any, cast

from xdsl.ir import Attribute, SSAValue

from ... import dialect as nv
from ...dialect.builder import Term, Variable, terms, tiles
from ...dialect.builder.terms import as_type, checked, placed, tile_shape_of
from ...dialect.numerics.dtypes import F32, I1, I32, INDEX, UI32, UI64
from ...dialect.ops.memory.atomics import AtomicKind, FenceScope
from ...dialect.ops.sync.threads import ShuffleMode, VoteMode
from .arrays import Array
from .branches import branch
from .joins import Mismatch, flattened, join, rebuilt
from .ranges import Axis
from .tiles import Position, Shape, checked_array, interpreted, optional
from .trace import current
from .values import (
    Value,
    Weak,
    applied,
    as_dtype,
    as_index,
    as_value,
    constant_shape,
    converted,
    is_true,
)


def _axis(axis: Any) -> Axis:
    if not isinstance(axis, str | nv.ParallelType):
        raise TypeError(
            f'an axis is a name, not {axis!r}: "TIDx", "TIDy" or "TIDz" for threads, and "BIDx", '
            '"BIDy" or "BIDz" for blocks'
        )
    return cast(Axis, axis)


def thread_id(axis: Axis) -> Term:
    """This thread's or block's position. Every position along that axis then runs the kernel."""
    return Weak(terms.thread_id(_axis(axis)).value)


def extent(axis: Axis) -> Term:
    """How many threads or blocks the launch has along the axis."""
    return Weak(terms.extent(_axis(axis)).value)


def shared(
    shape: Shape,
    dtype: Attribute = F32.type,
    *,
    swizzle: int | None = None,
    dynamic: bool = False,
    alignment: int | None = None,
) -> Array:
    """The block's own uninitialised array. Past 48 KiB in all, some must be `dynamic`."""
    sizes, allocate = constant_shape(shape), current().kernel.shared
    return Array(
        allocate(as_dtype(dtype), *sizes, swizzle=swizzle, dynamic=dynamic, alignment=alignment)
    )


def registers(shape: Shape, dtype: Attribute = F32.type) -> Array:
    """The thread's own uninitialised array."""
    return Array(current().kernel.registers(as_dtype(dtype), *constant_shape(shape)))


def combine(accumulator: Any, value: Any, combiner: Callable[[Any, Any], Any]) -> Any:
    """`combiner(accumulator, value)`, as a reduction that a parallel loop may carry.

    They are two scalars or two tuples of them. The combiner must be associative and commutative.
    """
    is_one = not isinstance(accumulator, tuple | list)
    sides = [(side,) if is_one else tuple(side) for side in (accumulator, value)]
    try:
        form = join(sides, is_carried=True)
    except Mismatch as mismatch:
        raise TypeError("cannot combine {} with {}; {}".format(*mismatch.args)) from None
    left, right = (flattened(form, side) for side in sides)
    variables = [Variable(each, True) for each in left]

    def on_parts(a: Sequence[Term], b: Sequence[Term]) -> Any:
        return current().call(combiner, *(rebuilt(form, (t.value for t in s)) for s in (a, b)))

    def on_one(a: Sequence[Term], b: Sequence[Term]) -> Any:
        return (current().call(combiner, *(rebuilt(form, iter([s[0].value]))[0] for s in (a, b))),)

    current().kernel.combine(variables, right, interpreted(on_one if is_one else on_parts))
    results = rebuilt(form, (variable.value for variable in variables))
    return results[0] if is_one else results


# Synchronisation


def _predicate(value: Value) -> SSAValue:
    return as_type(is_true(value) if isinstance(value, Term) else bool(value), I1.type).value


def _lanes(mask: Value | None) -> SSAValue | None:
    return None if mask is None else converted(mask, UI32.type).value


def barrier() -> None:
    """Waits for every thread of the block. Between bound loops, the compiler places these."""
    placed(nv.BarrierOp())


def barrier_any(predicate: Value) -> Term:
    """A barrier that tells whether the predicate holds in any thread."""
    return checked(nv.BarrierAnyOp(_predicate(predicate)))


def warp_barrier(mask: Value | None = None) -> None:
    """Waits for the lanes of the warp whose bits are in `mask`, or else for all."""
    placed(nv.WarpBarrierOp(_lanes(mask)))


def fence(scope: FenceScope = "device") -> None:
    """Orders this thread's accesses, as the block, the device or the system sees them."""
    placed(nv.FenceOp(scope))


# Warps


def _shuffled(mode: ShuffleMode, value: Value, lane: Value, width: int | None, mask: Any) -> Term:
    def build(term: Term) -> Term:
        source = converted(as_index(lane) if isinstance(lane, int) else lane, I32.type).value
        return checked(nv.ShuffleOp(mode, term.value, source, width, _lanes(mask)))

    return applied(build, value)


def shuffle(value: Value, lane: Value, width: int | None = None, mask: Value | None = None) -> Term:
    """The value in that lane of the warp, or of this lane's group of `width`."""
    return _shuffled("idx", value, lane, width, mask)


def shuffle_up(
    value: Value, by: Value, width: int | None = None, mask: Value | None = None
) -> Term:
    """The value in the lane `by` below, or this lane's own if there is none."""
    return _shuffled("up", value, by, width, mask)


def shuffle_down(
    value: Value, by: Value, width: int | None = None, mask: Value | None = None
) -> Term:
    """The value in the lane `by` above, or this lane's own if there is none."""
    return _shuffled("down", value, by, width, mask)


def shuffle_xor(
    value: Value, bits: Value, width: int | None = None, mask: Value | None = None
) -> Term:
    """The value in the lane whose number differs from this one's in `bits`."""
    return _shuffled("xor", value, bits, width, mask)


def _vote(mode: VoteMode, predicate: Value, mask: Value | None) -> Term:
    return checked(nv.VoteOp(mode, _predicate(predicate), _lanes(mask)))


def warp_any(predicate: Value, mask: Value | None = None) -> Term:
    """Whether the predicate holds in any lane."""
    return _vote("any", predicate, mask)


def warp_all(predicate: Value, mask: Value | None = None) -> Term:
    """Whether the predicate holds in every lane."""
    return _vote("all", predicate, mask)


def ballot(predicate: Value, mask: Value | None = None) -> Term:
    """A ui32 with a bit for each lane in which the predicate holds."""
    return _vote("ballot", predicate, mask)


# Atomics


def _atomic(kind: AtomicKind, array: Array, at: Position, value: Value, mask: Value | None) -> Term:
    buffer, new = checked_array(array).buffer, converted(value, array.dtype)
    if tile_shape_of((*(at if isinstance(at, tuple) else (at,)), new, mask)):
        indices = array.indices(at, wraps=False)
        if not tile_shape_of(indices):
            raise TypeError("the indices must be tiles too, as in start + nv.arange(n)")
        return tiles.atomic(kind, buffer, indices, new, optional(mask))

    def update() -> Term:
        return checked(
            nv.AtomicOp(kind, new.value, buffer.value, terms.as_indices(array.indices(at)))
        )

    wanted = True if mask is None else is_true(mask) if isinstance(mask, Term) else bool(mask)
    return branch(wanted, update, lambda: converted(0, array.dtype))


def atomic_add(array: Array, at: Position, value: Value, mask: Value | None = None) -> Term:
    """Adds to `array[at]` in one step, and gives the old value, or zero if it is masked off.

    `at`, the value and the mask may be tiles, as for `scatter`.
    """
    return _atomic("add", array, at, value, mask)


def atomic_min(array: Array, at: Position, value: Value, mask: Value | None = None) -> Term:
    """Keeps the smaller. Otherwise as `atomic_add`."""
    return _atomic("min", array, at, value, mask)


def atomic_max(array: Array, at: Position, value: Value, mask: Value | None = None) -> Term:
    """Keeps the larger. Otherwise as `atomic_add`."""
    return _atomic("max", array, at, value, mask)


def atomic_exchange(array: Array, at: Position, value: Value, mask: Value | None = None) -> Term:
    """Replaces the element. Otherwise as `atomic_add`."""
    return _atomic("exchange", array, at, value, mask)


def atomic_and(array: Array, at: Position, value: Value, mask: Value | None = None) -> Term:
    """Bitwise and. Otherwise as `atomic_add`."""
    return _atomic("and", array, at, value, mask)


def atomic_or(array: Array, at: Position, value: Value, mask: Value | None = None) -> Term:
    """Bitwise or. Otherwise as `atomic_add`."""
    return _atomic("or", array, at, value, mask)


def atomic_xor(array: Array, at: Position, value: Value, mask: Value | None = None) -> Term:
    """Bitwise exclusive or. Otherwise as `atomic_add`."""
    return _atomic("xor", array, at, value, mask)


def atomic_cas(array: Array, at: Position, expected: Value, desired: Value) -> Term:
    """Writes `desired` if the element's bits are those of `expected`. Gives the old value."""
    buffer, indices = checked_array(array).buffer.value, terms.as_indices(array.indices(at))
    old, new = (converted(value, array.dtype).value for value in (expected, desired))
    return checked(nv.AtomicCasOp(old, new, buffer, indices))


# Random numbers


def _random(op: Any, seed: Value, element: Value, offset: Value, dtype: Attribute) -> Term:
    operands = [as_type(as_value(each), UI64.type) for each in (seed, offset)]
    operands.append(converted(as_index(element), INDEX.type))
    return checked(op(*(operand.value for operand in operands), as_dtype(dtype)))


def uniform(seed: Value, element: Value, offset: Value = 0, dtype: Attribute = F32.type) -> Term:
    """Philox's number in [0, 1) for this element, which may be a tile of them."""
    return _random(nv.RngUniformOp, seed, element, offset, dtype)


def normal(seed: Value, element: Value, offset: Value = 0, dtype: Attribute = F32.type) -> Term:
    """A standard normal number, as for `uniform`."""
    return _random(nv.RngNormalStandardOp, seed, element, offset, dtype)

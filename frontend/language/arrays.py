"""Arrays in a kernel: its arguments, and its shared and register buffers."""

from collections.abc import Sequence
from functools import reduce
from operator import mul
from typing import TYPE_CHECKING, Any, NoReturn, cast

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Attribute

from ...dialect.builder import Term, tiles
from ...dialect.errors import counted
from ...dialect.numerics.dtypes import I1, INDEX
from ...dialect.types.layout import sizes_of
from .values import BOOL, Value, Weak, as_index, category_of, converted, is_tile, row_of


def item_size(dtype: Attribute) -> int:
    """In bytes, as NumPy's `itemsize`."""
    if (row := row_of(dtype)) is INDEX or (row is not I1 and row.width() % 8):
        raise TypeError(f"{dtype} has no fixed size in whole bytes")
    return -(-row.width() // 8)


class Array:
    """`x[i, j]` is an element, and `x[i]` a view of a row. Tiles as indices gather and scatter.

    A negative constant counts from the end. Any other index must be within the array.
    """

    def __init__(self, buffer: Term, leading: Sequence[Term | int] = ()) -> None:
        self.buffer, self._leading = buffer, tuple(leading)
        self._type = cast(MemRefType, buffer.type)

    @property
    def dtype(self) -> Attribute:
        return self._type.element_type

    @property
    def ndim(self) -> int:
        return len(self._type.shape) - len(self._leading)

    @property
    def shape(self) -> tuple[int, ...]:
        """An argument's sizes are known only at run time."""
        return tuple(map(self._size, range(self.ndim)))

    @property
    def size(self) -> int:
        """The number of its elements."""
        return reduce(mul, self.shape) if self.ndim else 1

    def _size(self, axis: int) -> Any:
        axis += len(self._leading)
        size = sizes_of(self._type)[axis]
        return Weak(self.buffer.dim(axis).value) if size is None else size

    def _given(self, at: object, wraps: bool) -> list[Term | int]:
        given = cast(Sequence[Any], at if isinstance(at, tuple) else (at,))
        if len(given) > self.ndim:
            raise IndexError(f"this array has {counted(self.ndim, 'dimension')}, not {len(given)}")
        if any(isinstance(index, slice) or index is ... or index is None for index in given):
            raise TypeError("an array takes no slices; nv.load and nv.store move a tile of it")
        if any(isinstance(index, Term | bool) and category_of(index) == BOOL for index in given):
            raise TypeError("a boolean is no index; use `if`, or the mask= of nv.gather")
        return [
            self._size(axis) + index if wraps and isinstance(index, int) and index < 0 else index
            for axis, index in enumerate(map(as_index, given))
        ]

    def indices(self, at: object, wraps: bool = True) -> tuple[Term | int, ...]:
        """Those of an element in `buffer`."""
        if len(given := self._given(at, wraps)) < self.ndim:
            needed = counted(self.ndim, "index", "indices")
            raise IndexError(f"this array needs {needed} here, not {len(given)}")
        return *self._leading, *given

    def __getitem__(self, at: object) -> "Item":
        return self._item(at)

    def _item(self, at: object) -> Any:
        indices = (*self._leading, *self._given(at, True))
        is_gather = any(map(is_tile, indices))
        if len(indices) < len(self._type.shape) and not is_gather:
            return Array(self.buffer, indices)
        if is_gather:
            return tiles.gather(self.buffer, self.indices(at))
        return self.buffer.load(indices)

    def __setitem__(self, at: object, value: Value) -> None:
        indices, value = self.indices(at), converted(value, self.dtype)
        if any(map(is_tile, indices)):
            tiles.scatter(self.buffer, indices, value)
        elif is_tile(value):
            raise TypeError("one element cannot take a tile; use nv.store, or reduce the tile")
        else:
            self.buffer.store(indices, value)

    if TYPE_CHECKING:
        # Python's own `len` could not give a run-time value; a kernel's does.
        def __len__(self) -> int: ...

    def __iter__(self) -> Any:
        if not self.ndim or isinstance(size := self._size(0), Term):
            raise TypeError("only a `for` statement can go through an array of run-time size")
        return (self[n] for n in range(size))

    def __bool__(self) -> NoReturn:
        raise TypeError("an array is neither true nor false; index it, or test `is None`")

    def __repr__(self) -> str:
        return f"<Array of {self.dtype}, {counted(self.ndim, 'dimension')}>"


if TYPE_CHECKING:

    class Item(Array, Term):  # pyright: ignore
        """An element or a view, depending on a rank that no annotation gives."""

        # Python's `min` and `max` take only what compares to a bool.
        def __lt__(self, other: Any) -> Any: ...  # pyright: ignore
        def __gt__(self, other: Any) -> Any: ...  # pyright: ignore

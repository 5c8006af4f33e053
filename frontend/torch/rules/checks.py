"""What eager mode demands of sizes, for the ops whose tracing does not check it.

For constants, the op is left to PyTorch, which raises its own error. Others are checked in each
call.
"""

from ..linalg.scalars import index, require
from ..linalg.sizes import Shape, Size, are_equal, is_nonnegative, is_static
from ..linalg.types import Unsupported


def require_same(shape: Shape, wanted: Shape, message: str) -> None:
    if len(shape) != len(wanted):
        raise Unsupported(message)
    for own, size in zip(shape, wanted, strict=True):
        if not are_equal(own, size):
            if is_static(own, size):
                raise Unsupported(message)
            require(index(own).equals(size), message)


def require_broadcasts(shape: Shape, wanted: Shape, message: str) -> None:
    """It may have more dimensions, if those are of size 1."""
    pairs = zip([*[1] * len(wanted), *shape][::-1], [*[1] * len(shape), *wanted][::-1], strict=True)
    for own, size in pairs:
        if own != 1:
            require_same([own], [size], message)


def require_some(size: Size, message: str) -> None:
    if size == 0:
        raise Unsupported(message)
    if not is_nonnegative(size - 1):
        require(index(size) > 0, message)

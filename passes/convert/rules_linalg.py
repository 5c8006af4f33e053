"""linalg, as the loops of one thread."""

from xdsl.ir import Operation

from ...dialect.builder import Term
from .converter import RULES, Converter, converts, no_conversion
from .properties import Unsupported, integer
from .structured import STRUCTURED, is_structured, structured


@converts("memref", "copy")
@converts("linalg", "*")
def loop_nest(op: Operation, c: Converter) -> None:
    if not is_structured(op):
        raise no_conversion(op)
    c.distribute(op, structured(op, c).as_nest(c))


RULES.update(dict.fromkeys(STRUCTURED, loop_nest))


@converts("linalg", "index")
def loop_index(op: Operation, c: Converter) -> Term:
    if (axis := integer(op, "dim")) not in range(len(c.loop_indices)):
        raise Unsupported(f"is in no linalg op that has a loop {axis}")
    return c.loop_indices[axis]

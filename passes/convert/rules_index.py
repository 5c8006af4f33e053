"""The index dialect, most of whose ops are arith's under other names."""

from xdsl.ir import Operation

from ...dialect.builder import Term
from ...dialect.builder.control import index
from .converter import RULES, Converter, converts
from .properties import choice
from .rules_arith import INTEGER_PREDICATES, compared

_IN_ARITH = {
    **{name: f"{name}i" for name in ("add", "sub", "mul", "shl", "and", "or", "xor", "floordivs")},
    **{
        f"{name}{s}": f"{name}{s}i"
        for name in ("div", "ceildiv", "rem", "min", "max", "shr")
        for s in "su"
    },
    **{"casts": "index_cast", "castu": "index_castui"},
    **{"constant": "constant", "bool.constant": "constant"},
}
RULES.update({f"index.{name}": RULES[f"arith.{other}"] for name, other in _IN_ARITH.items()})


@converts("index", "cmp")
def compare(op: Operation, c: Converter) -> Term:
    return compared(choice(op, "pred", INTEGER_PREDICATES), op, c)


@converts("index", "sizeof")
def width(op: Operation, c: Converter) -> Term:
    return index(c.index_bits)

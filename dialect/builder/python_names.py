"""What the Python code that is building a kernel calls its terms."""

import warnings
from types import FrameType

from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from ..positions import location_of
from ..types.layout import is_memref
from .terms import Term


def terms_in(frame: FrameType) -> dict[str, Term]:
    return {name: value for name, value in frame.f_locals.items() if isinstance(value, Term)}


def name_buffers(frame: FrameType) -> None:
    """So that a fault can say which it was."""
    for name, term in terms_in(frame).items():
        if is_memref(term.type) and not term.value.name_hint and name.isascii():
            term.named(name)


def _is_made_from(value: SSAValue, source: SSAValue, body: Block) -> bool:
    pending, seen = [value], set[SSAValue]()
    while pending:
        if (value := pending.pop()) is source:
            return True
        if value not in seen and not isinstance(value, BlockArgument):
            seen.add(value)
            op = value.owner
            pending += op.operands if isinstance(op, Operation) and body.is_ancestor(op) else ()
    return False


def warn_of_lost_update(frame: FrameType, name: str, old: Term, body: Block, carries: bool) -> None:
    """`name` was `old` when the loop began. Python's `=` does not reach the next iteration."""
    new = terms_in(frame).get(name, old)
    if new is old or not (carries or _is_made_from(new.value, old.value, body)):
        return
    op = new.value.owner
    place = location_of(op) if isinstance(op, Operation) and body.is_ancestor(op) else None
    is_here = place is not None and place.filename.data == frame.f_code.co_filename
    advice = "" if carries else f"make {name} with `variable`, and "
    warnings.warn_explicit(
        f"`{name} = ...` gives the name to another term, so the loop's next iteration does not "
        f"see it; {advice}write {name}.set(...), or use another name",
        UserWarning,
        frame.f_code.co_filename,
        place.line.data if place and is_here else frame.f_lineno,
    )

"""Branches and loops, which may give and carry scalars or tensors."""

from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from .function import current, names, terminator, types
from .scalars import Operand, Scalar, index
from .types import INDEX


def if_else(
    condition: Scalar,
    if_true: Callable[[], Sequence[Any]],
    if_false: Callable[[], Sequence[Any]] | None = None,
) -> list[Any]:
    """Without results, `if_false` may be left out."""
    lines, results = _region(if_true)
    head = f"scf.if {condition.name}" + f" -> ({types(results)})" * bool(results) + " {"
    if if_false:
        lines += ["} else {", *_region(if_false)[0]]
    return _results([head, *lines, "}"], results)


def for_range(
    start: Operand,
    stop: Operand,
    initial: Sequence[Any],
    body: Callable[..., Sequence[Any]],
    step: Operand = 1,
) -> list[Any]:
    """The body takes the counter and the carried values, and gives the next ones."""
    counter = Scalar(current().fresh(), INDEX)
    carried = [replace(each, name=current().fresh()) for each in initial]
    first, end, stride = (index(each).name for each in (start, stop, step))
    head = f"scf.for {counter.name} = {first} to {end} step {stride}"
    if initial:
        pairs = (f"{new.name} = {old.name}" for new, old in zip(carried, initial, strict=True))
        head += f" iter_args({', '.join(pairs)}) -> ({types(initial)})"
    return _results([f"{head} {{", *_region(lambda: body(counter, *carried))[0], "}"], initial)


@contextmanager
def parallel(*stops: Operand) -> Generator[list[Scalar]]:
    """Gives the counters. Of two that are nested, blocks take the outer and threads the inner."""
    counters = [Scalar(current().fresh(), INDEX) for _ in stops]
    bounds = ([0] * len(stops), stops, [1] * len(stops))
    starts, ends, steps = (names([*map(index, each)]) for each in bounds)
    with current().nested() as lines:
        yield counters
    head = f"scf.parallel ({names(counters)}) = ({starts}) to ({ends}) step ({steps}) {{"
    current().add(head, *lines, "}")


@contextmanager
def when(condition: Scalar) -> Generator[None]:
    """A branch without results."""
    with current().nested() as lines:
        yield
    current().add(f"scf.if {condition.name} {{", *lines, "}")


def _region(body: Callable[[], Sequence[Any]]) -> tuple[list[str], Sequence[Any]]:
    with current().nested() as lines:
        if results := body():
            current().add(terminator("scf.yield", results))
    return lines, results


def _results(lines: Sequence[str], like: Sequence[Any]) -> list[Any]:
    names = current().define_all(len(like), lines)
    return [replace(each, name=name) for each, name in zip(like, names, strict=True)]

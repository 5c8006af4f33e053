"""Run-time branches, and the variables that come out of them."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, cast

from xdsl.ir import Block, Region, SSAValue

from ... import dialect as nv
from .joins import ANYTHING, Form, Mismatch, flattened, is_same, join, name_values, rebuilt
from .scopes import AT_BREAK, AT_EXIT, FLAGS, PARTIAL, RESULT, RETURNS, SKIPS, Unbound
from .trace import current
from .values import Weak, negated

Condition: TypeAlias = Weak | bool
_Variables: TypeAlias = dict[str, Any]
_VALUE = "$value"
_MISSING = Unbound("")
_SUBJECTS = {RESULT: "the result", _VALUE: "this"}


def branch(condition: Condition, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
    """Gives what the side that is taken gives."""
    if isinstance(condition, bool):
        return then() if condition else otherwise()
    trace = current()
    scope, site, blocks = trace.scope, trace.site, (Block(), Block())
    before = scope.variables
    sides: list[_Variables] = []
    trace.branches += 1
    for block, side in zip(blocks, (then, otherwise), strict=True):
        scope.variables = dict(before)
        with trace.inside(block):
            value = side()
        sides.append({**scope.variables, _VALUE: value})
    trace.branches -= 1
    trace.site = site
    scope.variables = _merged(condition, blocks, before, sides)
    if isinstance(value := scope.variables.pop(_VALUE, None), Unbound):
        raise trace.error(value.reason)
    return value


def unless(flag: str, run: Callable[[], Any]) -> None:
    """Runs code on the paths that have not left by `break`, `continue` or `return`."""
    scope = current().scope
    condition = scope.variables[flag]

    def skip() -> None:
        variables = scope.variables
        variables |= {name: True for name in FLAGS if is_same(variables[name], condition)}

    def go_on() -> None:
        if condition is not False:
            resume()
        run()

    branch(condition, skip, go_on)


def resume() -> None:
    """On a path that is known not to have left."""
    scope = current().scope
    kept = {name: value for name, value in scope.variables.items() if not name.startswith(AT_EXIT)}
    scope.variables = kept | dict.fromkeys(FLAGS, False) | {PARTIAL: frozenset[str]()}


def rejoin(flag: str) -> None:
    """The paths that skipped meet the others again, apart from those that have set `flag`."""
    variables = current().scope.variables
    if not is_same(variables[SKIPS], variables[flag]):
        for name in variables[PARTIAL]:
            reason = f"{name} has no such value after `break` or `continue`; assign it first"
            variables[name] = Unbound(reason)
        variables[PARTIAL] = frozenset[str]()
    variables |= dict.fromkeys(FLAGS[: FLAGS.index(flag)], variables[flag])


def _merged(
    condition: Weak, blocks: Sequence[Block], before: _Variables, sides: Sequence[_Variables]
) -> _Variables:
    trace = current()
    partial: set[str] = {*sides[0].pop(PARTIAL), *sides[1].pop(PARTIAL)}
    merged: _Variables = {}
    # Names that hold the same values share their results.
    passed: dict[tuple[int, ...], tuple[Form, list[Any], list[str]]] = {}
    flags: dict[bool, Condition] = {True: condition}
    for name in sides[0] | sides[1]:
        values = [_needed(name, side) for side in sides]
        if is_same(*values):
            merged[name] = before.get(name, _MISSING) if values[0] is ANYTHING else values[0]
        elif all(isinstance(value, bool) for value in values):
            if values[0] not in flags:
                flags[False] = negated(condition)
            merged[name] = flags[values[0]]
        elif isinstance(form := _form(name, values, before, sides, partial), Unbound):
            merged[name] = form
        elif form is None:
            merged[name] = before[name]
        else:
            passed.setdefault(tuple(map(id, values)), (form, values, []))[2].append(name)
    yielded: list[list[SSAValue]] = []
    for n, block in enumerate(blocks):
        with trace.inside(block):
            if leaves := [v for form, pair, _ in passed.values() for v in flattened(form, pair[n])]:
                nv.YieldOp(*leaves)
        yielded.append(leaves)
    results = _if_op(condition, blocks)
    for result, *sources in zip(results, *yielded, strict=True):
        if not trace.accumulators.isdisjoint(sources):
            trace.accumulators.add(result)
    remaining = iter(results)
    for form, _, names in passed.values():
        merged |= dict.fromkeys(names, value := rebuilt(form, remaining))
        if names[0] != _VALUE:
            name_values(value, names[0])
    for side in sides:
        if side[RETURNS] is not False:
            lost = (n for n in trace.scope.names if not is_same(side.get(n), merged.get(n)))
            trace.scope.dropped.update(lost)
    return {n: v for n, v in merged.items() if v is not _MISSING} | {PARTIAL: frozenset(partial)}


def _needed(name: str, side: _Variables) -> Any:
    if name.startswith(AT_EXIT):
        return side.get(name, ANYTHING)
    if side[RETURNS] is True and name not in FLAGS:
        return ANYTHING
    return side.get(name, _MISSING)


def _form(
    name: str, values: list[Any], before: _Variables, sides: Sequence[_Variables], partial: set[str]
) -> Form | Unbound | None:
    """None if it keeps its value from before. A side that need not pass it gets ANYTHING."""
    needed = [value for value in values if value is not ANYTHING]
    if len(needed) == 1 and needed[0] is before.get(name, ANYTHING):
        return None
    problem = next((value for value in needed if isinstance(value, Unbound)), None)
    if problem is _MISSING:
        line = current().site.node.lineno
        problem = Unbound(
            f"{name} is assigned on only one side of the branch on line {line}; assign it before"
        )
    if problem is None:
        try:
            return join(needed)
        except Mismatch as mismatch:
            one, other, advice = mismatch.args
            sentence = f"is {one} on one side of this branch and {other} on the other"
            if name == RESULT:
                sentence = f"is {one} on some paths and {other} on others"
            if len(needed) == 1:
                sentence = f"is {one} that was made inside this branch"
            problem = Unbound(
                f"{_SUBJECTS.get(name, name.removeprefix(AT_BREAK))} {sentence}; {advice}",
                current().site,
            )
    skips = [side[SKIPS] is True for side in sides]
    if len(needed) == 2 and sum(skips) == 1 and not name.startswith(AT_EXIT):
        values[skips.index(True)] = ANYTHING
        partial.add(name)
        return _form(name, values, before, sides, partial)
    return problem


def _if_op(condition: Weak, blocks: Sequence[Block]) -> Sequence[SSAValue]:
    first, second = blocks
    if first.is_empty:
        if second.is_empty:
            return ()
        first, second, condition = second, first, cast(Weak, negated(condition))
    op = nv.IfOp(condition.value, Region(first), None if second.is_empty else Region(second))
    return op.results

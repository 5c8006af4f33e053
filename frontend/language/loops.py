"""Run-time loops, and the variables that they carry.

The body is built again until each variable has one type at both its ends. In

    total = 0
    for i in range(n):
        total += x[i]

`total` first enters as a Python int and leaves as an f32. The second time, it enters as an f32. A
variable for which there is no such type enters unbound, which is an error only if it is read.
"""

from collections.abc import Callable, Sequence
from typing import Any

from xdsl.ir import Block, Region, SSAValue

from ... import dialect as nv
from ...dialect.builder.terms import as_indices, as_type
from ...dialect.numerics.dtypes import I1, INDEX
from .branches import Condition, branch, rejoin, resume
from .joins import ANYTHING, Form, Mismatch, flattened, join, name_values, rebuilt, slots_in
from .ranges import Range
from .scopes import AT_BREAK, AT_EXIT, FLAGS, PARTIAL, RESULT, RETURNS, SKIPS, STOPS, Unbound
from .trace import current
from .values import Weak, is_weak

_MOST_ROUNDS = 16


class _EndsEarly(BaseException):
    pass


class _Loop:
    def __init__(self, names: Sequence[str], runs_once: bool, is_parallel: bool = False) -> None:
        """`names` are all that the body may assign."""
        self._trace = trace = current()
        self._scope, self._site, self._names = trace.scope, trace.site, names
        self._runs_once, self._is_parallel = runs_once, is_parallel
        self._before = dict(self._scope.variables)
        self._lost: dict[str, Unbound] = {}
        self._forms: dict[str, Form] = {}
        for name in names:
            if name in self._before and not isinstance(value := self._before[name], Unbound):
                self._forms[name] = join([value, value], is_carried=True)

    def enter(self, leading: int) -> Block:
        """A new block that takes the variables, after `leading` indices."""
        types = [slot.type for form in self._forms.values() for slot in slots_in(form)]
        block = Block(arg_types=[*[INDEX.type] * leading, *types])
        arguments = iter(block.args[leading:])
        self._scope.variables = self._before | self._lost
        for name, form in self._forms.items():
            name_values(value := rebuilt(form, arguments), name)
            self._scope.variables[name] = value
        return block

    def body(self, leading: int, run: Callable[[Block], None]) -> Block:
        trace, scope = self._trace, self._scope
        is_rebuilt = trace.guesses is not None
        for round in range(_MOST_ROUNDS):
            block = self.enter(leading)
            resume()
            self._entering = dict(scope.variables)
            trace.accumulators.update(self._accumulators(block.args[leading:]))
            scope.loops += 1
            if not is_rebuilt and round == 0:
                trace.guesses = 0
            try:
                with trace.inside(block):
                    run(block)
            except _EndsEarly:
                block.drop_all_references()
                raise
            finally:
                has_guessed = not is_rebuilt and bool(trace.guesses)
                trace.guesses = trace.guesses if is_rebuilt else None
            scope.loops -= 1
            trace.site = self._site
            rejoin(STOPS)
            self._leaving = scope.variables
            if self._is_settled() and not has_guessed:
                return block
            block.drop_all_references()
        raise trace.error("the types of this loop's variables never settle; give them dtypes")

    def _accumulators(self, arguments: Sequence[SSAValue]) -> list[SSAValue]:
        known = self._trace.accumulators
        before = (self._before[name] for name, form in self._forms.items() for _ in slots_in(form))
        pairs = zip(arguments, before, strict=True)
        return [a for a, old in pairs if self._is_parallel or getattr(old, "value", 0) in known]

    def _is_settled(self) -> bool:
        old = dict(self._forms)
        for name in old:
            first, last = self._before[name], self._leaving.get(name, self._unassigned(name))
            if last is self._entering[name]:
                continue
            if not isinstance(last, Unbound):
                try:
                    self._forms[name] = join([first, last], is_carried=True)
                    continue
                except Mismatch as mismatch:
                    one, other, advice = mismatch.args
                    last = Unbound(
                        f"{name} changes its type in the loop on line {self._site.node.lineno}: it "
                        f"is {one} before it, and {other} here; {advice}",
                        self._scope.assignments.get(name),
                    )
            self._lost[name] = last
            del self._forms[name]
        return old == self._forms

    def _unassigned(self, name: str) -> Unbound:
        line = self._site.node.lineno
        if self._is_parallel:
            return Unbound(f"{name} has no one value after the parallel loop on line {line}")
        return Unbound(
            f"{name} has no value if the loop on line {line} has no iteration; assign it before"
        )

    def close(self, body: Block) -> list[SSAValue]:
        """Ends the body, and gives the initial values."""
        exits = [name for name in self._leaving if name.startswith(AT_EXIT)]
        for name in (*self._names, *exits):
            value = self._leaving.get(name, ANYTHING)
            if name in self._forms or value is ANYTHING:
                continue
            if isinstance(value, Unbound):
                self._lost[name] = value
            elif self._runs_once or name in exits:
                self._pass_out(name, value, body)
            else:
                self._lost.setdefault(name, self._unassigned(name))
        forms = self._forms.items()
        initial = [v for n, form in forms for v in flattened(form, self._before.get(n, ANYTHING))]
        with self._trace.inside(body):
            final = [v for name, form in forms for v in flattened(form, self._leaving[name])]
            if final:
                nv.YieldOp(*final)
        carried = body.args[len(body.args) - len(final) :]
        for argument, first, last in zip(carried, initial, final, strict=True):
            if argument is last:
                argument.replace_all_uses_with(first)
        return initial

    def _pass_out(self, name: str, value: Any, body: Block) -> None:
        """The loop does not read what it has before."""
        try:
            self._forms[name] = form = join([value])
        except Mismatch as mismatch:
            kind, _, advice = mismatch.args
            subject = "the result" if name == RESULT else name.removeprefix(AT_BREAK)
            self._lost[name] = Unbound(f"{subject} is {kind} that was made in a loop; {advice}")
            return
        self._before.pop(name, None)
        self._lost.pop(name, None)
        for slot in slots_in(form):
            body.insert_arg(slot.type, len(body.args))

    def leave(self, op: nv.ForOp | nv.WhileOp) -> None:
        op.check()
        known = self._trace.accumulators
        known.update(r for r, old in zip(op.results, op.initial, strict=True) if old in known)
        variables, results = self._before | self._lost, iter(op.results)
        for name, form in self._forms.items():
            value = rebuilt(form, results)
            if name not in self._before or self._leaving[name] is not self._entering[name]:
                name_values(value, name)
                variables[name] = value
        self._scope.variables = variables | {PARTIAL: self._leaving[PARTIAL]}

    def refuse_conversions(self) -> None:
        """A reduction must keep one type."""
        for name in self._forms:
            value = self._entering.get(name)
            if not isinstance(value, Weak) or is_weak(self._leaving[name]):
                continue
            users = [use.operation for use in value.value.uses]
            if any(isinstance(op, nv.CastOp) and op.results[0].first_use for op in users):
                raise self._trace.error(
                    f"{name} stays a Python number, whose start the other operand's type may not "
                    "hold, so a parallel loop cannot reduce it; start it with nv.convert(value, "
                    "dtype)"
                )


def for_loop(numbers: Range, names: Sequence[str], run: Callable[[Any], None]) -> None:
    """`run` assigns the loop's variable, and builds the body."""
    trace, numbers = current(), numbers.ascending()
    is_parallel = bool(numbers.binding and numbers.binding.is_parallel)
    runs_once = bool(numbers.constant) and not is_parallel
    node = trace.site.node

    def build(block: Block) -> None:
        run(numbers.element(Weak(block.args[0])))
        if trace.scope.variables[STOPS] is not False:
            raise _EndsEarly

    if node not in trace.breaking or numbers.binding or numbers.stages:
        with trace.undone_on(_EndsEarly) as caught:
            loop = _Loop(names, runs_once, is_parallel)
            body = loop.body(1, build)
            start, stop, step = as_indices((numbers.start, numbers.stop, numbers.step))
            initial = loop.close(body)
            if is_parallel:
                loop.refuse_conversions()
            loop.leave(
                nv.ForOp(start, stop, step, initial, Region(body), numbers.binding, numbers.stages)
            )
        if not caught:
            return
    if numbers.binding or numbers.stages:
        kind = f"bound to {numbers.binding}" if numbers.binding else "with stages"
        raise trace.error(f"a loop {kind} cannot end early by `break` or `return`; use `continue`")
    trace.breaking.add(node)
    _for_as_while(numbers, names, run, runs_once)


def _for_as_while(
    numbers: Range, names: Sequence[str], run: Callable[[Any], None], runs_once: bool
) -> None:
    scope = current().scope
    counter = f"$next_{scope.loops}"
    scope.variables[counter] = numbers.start

    def iterate() -> None:
        number = scope.variables[counter]
        scope.variables[counter] = number + numbers.step
        run(numbers.element(number))

    while_loop(
        lambda: scope.variables[counter] < numbers.stop, [counter, *names], iterate, runs_once
    )
    scope.variables.pop(counter, None)


def while_loop(
    test: Callable[[], Condition], names: Sequence[str], run: Callable[[], None], runs_once: bool
) -> bool:
    """`test` assigns nothing. Gives whether it is always true."""
    trace, loop = current(), _Loop([*names, STOPS, RETURNS], runs_once)
    body = loop.body(0, lambda block: run())
    ends_early = trace.scope.variables[STOPS] is not False
    initial = loop.close(body)
    head, tests = loop.enter(0), list[Condition]()
    with trace.inside(head):
        stops = trace.scope.variables[STOPS] if ends_early else False
        trace.scope.variables |= dict.fromkeys(FLAGS, False)
        goes_on = branch(stops, lambda: False, lambda: tests.append(test()) or tests[0])
        nv.ConditionOp(as_type(goes_on, I1.type).value, *head.args)
    loop.leave(nv.WhileOp(initial, Region(head), Region(body)))
    trace.scope.variables[SKIPS] = trace.scope.variables[STOPS]
    return tests[0] is True

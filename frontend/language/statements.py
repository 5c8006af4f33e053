"""Python's statements."""

import ast
from collections.abc import Sequence
from functools import partial
from typing import Any

from ... import dialect as nv
from ...dialect.builder import Term
from ...dialect.builder.terms import as_type, placed
from ...dialect.numerics.dtypes import I1
from .branches import branch, rejoin, resume, unless
from .expressions import OPERATORS, Evaluator, attribute, calculate, subscript
from .loops import for_loop, while_loop
from .objects import constant_key, plain, special, used_up
from .ranges import Range
from .scopes import (
    AT_BREAK,
    FLAGS,
    RESULT,
    RETURNS,
    SKIPS,
    STOPS,
    Unbound,
    assigned_in,
    first_of,
    has_break,
)
from .text import pieces_of
from .values import kind_of

_EXITS = (ast.Break, ast.Continue, ast.Return)
_KEYWORDS = {"ImportFrom": "import", "ClassDef": "class", "TryStar": "try"}


def refusal_of(node: ast.AST) -> str:
    name = node.__class__.__name__
    return f"a kernel cannot use `{_KEYWORDS.get(name, name.lower().removesuffix('from'))}`"


def refusal_of_result(result: object) -> str:
    return f"a kernel returns nothing, not {kind_of(result)}; store it in an array"


class Executor(Evaluator):
    _first_assigned: Sequence[str] = ()
    """The variables that have no value before the innermost loop."""

    def run(self, statements: Sequence[ast.stmt]) -> None:
        for n, node in enumerate(statements):
            outer = self.at(node)
            if self.scope.variables[SKIPS] is not False:
                unless(SKIPS, partial(self.run, statements[n:]))
            elif isinstance(node, ast.If) and isinstance(node.body[-1], _EXITS):
                # What follows is the other side, which needs no flag at run time.
                self._If(node, statements[n + 1 :])
            elif method := getattr(self, f"_{node.__class__.__name__}", None):
                method(node)
                self.trace.site = outer
                continue
            else:
                raise self.trace.error(refusal_of(node))
            self.trace.site = outer
            return

    def _Pass(self, node: ast.Pass) -> None:
        pass

    def _Expr(self, node: ast.Expr) -> None:
        value = node.value
        # The sides of `ready and store()` need no common type.
        if isinstance(value, ast.BoolOp):
            first = ast.copy_location(ast.BoolOp(value.op, value.values[:-1]), value)
            sides = partial(self._Expr, ast.Expr(value.values[-1])), lambda: None
            branch(self.test(first), *(sides if isinstance(value.op, ast.And) else sides[::-1]))
        else:
            self.evaluate(value)

    # Assignments

    def _Assign(self, node: ast.Assign) -> None:
        value = self.evaluate(node.value)
        for target in node.targets:
            self.assign(target, value)

    def _AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self.assign(node.target, self.evaluate(node.value))

    def _AugAssign(self, node: ast.AugAssign) -> None:
        target, trace = node.target, self.trace
        if isinstance(target, ast.Name):
            self.bind(target.id, self._updated(self.evaluate(target), node))
        elif isinstance(target, ast.Subscript):
            holder, index = self.evaluate(target.value), self.evaluate(target.slice)
            self.set_item(holder, index, self._updated(subscript(trace, holder, index), node))
        else:
            holder = self.evaluate(target.value)
            new = self._updated(attribute(trace, holder, target.attr), node)
            self.set_attribute(holder, target.attr, new)

    def _updated(self, old: Any, node: ast.AugAssign) -> Any:
        name, other = OPERATORS[node.op.__class__], self.evaluate(node.value)
        if method := special(old, f"__i{name}__"):
            return self.trace.call(method, old, other)
        if isinstance(old, Term) or not hasattr(old, f"__i{name}__"):
            return calculate(self.trace, name, old, other)
        self.trace.mutate(old)
        return getattr(old, f"__i{name}__")(plain(other))

    def _Delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            self.at(target)
            if isinstance(target, ast.Name):
                del self.scope.variables[target.id]
            elif isinstance(target, ast.Subscript):
                self.trace.mutate(holder := plain(self.evaluate(target.value)))
                del holder[constant_key(self.evaluate(target.slice), holder)]
            else:
                raise self.trace.error("a kernel can delete only names and items")

    def _FunctionDef(self, node: ast.FunctionDef) -> None:
        decorators, function = self.items(node.decorator_list), self.define(node)
        for decorator in reversed(decorators):
            function = self.trace.call(decorator, function)
        self.bind(node.name, function)

    # Branches and exits

    def _If(self, node: ast.If, rest: Sequence[ast.stmt] = ()) -> None:
        sides = partial(self.run, node.body), partial(self.run, [*node.orelse, *rest])
        self.choose(node.test, *sides)

    def _leave(self, flag: str) -> None:
        self.scope.variables |= dict.fromkeys(FLAGS[: FLAGS.index(flag) + 1], True)

    def _Continue(self, node: ast.Continue) -> None:
        self._leave(SKIPS)

    def _Break(self, node: ast.Break) -> None:
        variables = self.scope.variables
        for name in self._first_assigned:
            missing = Unbound(f"{name} has no value at this `break`", self.trace.site)
            variables[AT_BREAK + name] = variables.get(name, missing)
        self._leave(STOPS)

    def _Return(self, node: ast.Return) -> None:
        result = node.value and self.evaluate(node.value)
        if result is not None and len(self.trace.callers) == 1:
            raise self.trace.error(refusal_of_result(result))
        self.finish(result)

    def finish(self, result: Any) -> None:
        self.scope.variables[RESULT] = result
        self._leave(RETURNS)

    def _Assert(self, node: ast.Assert) -> None:
        if not __debug__ or (condition := self.test(node.test)) is True:
            return
        if condition is False and not (self.trace.branches and isinstance(node.test, ast.Constant)):
            message = f": {self._message(node.msg)}" if node.msg else ""
            raise self.trace.error(f"this assertion fails{message}")
        message = self._message(node.msg) if node.msg else ast.unparse(node.test)
        placed(nv.AssertOp(as_type(condition, I1.type).value, message))

    def _Raise(self, node: ast.Raise) -> None:
        exception = node.exc or ast.copy_location(ast.Constant("RuntimeError"), node)
        if isinstance(exception, ast.Call):
            parts = [ast.unparse(exception.func), *map(self._message, exception.args)]
        else:
            parts = [ast.unparse(exception)]
        if not self.trace.branches:
            raise self.trace.error(": ".join(parts))
        placed(nv.AssertOp(as_type(False, I1.type).value, ": ".join(parts)))
        # Nothing follows on this path. A loop that could return would be a slower one.
        self._leave(SKIPS if self.scope.loops else RETURNS)

    def _message(self, node: ast.expr) -> str:
        """A message is constant, so a run-time value in it is shown as its code."""
        if isinstance(node, ast.JoinedStr):
            return "".join(map(self._message, node.values))
        pieces: list[Any] = []
        is_known = self.trace.folds(lambda: pieces.extend(pieces_of(self.evaluate(node))))
        is_known = is_known and all(isinstance(piece, str) for piece in pieces)
        if is_known:
            return "".join(pieces)
        code = ast.unparse(node.value if isinstance(node, ast.FormattedValue) else node)
        return f"<the run-time value of {code}>"

    # Loops

    def _loop(self, node: ast.For | ast.While) -> None:
        before, outer = self.scope.variables, self._first_assigned
        names = assigned_in([node.target if isinstance(node, ast.For) else node.test, *node.body])
        self._first_assigned = [n for n in names if isinstance(before.get(n, Unbound("")), Unbound)]
        try:
            is_endless = (
                self._for(node, names) if isinstance(node, ast.For) else self._while(node, names)
            )
        finally:
            self._first_assigned = outer
        variables = self.scope.variables
        stopped = True if is_endless else variables[STOPS]
        if is_endless and not has_break(node):
            self._leave(RETURNS)
        at_break = {n: variables.pop(n) for n in list(variables) if n.startswith(AT_BREAK)}

        def after_break() -> None:
            rejoin(RETURNS)
            self.scope.variables |= {n.removeprefix(AT_BREAK): v for n, v in at_break.items()}

        def otherwise() -> None:
            resume()
            self.run(node.orelse)

        if node.orelse or stopped is True:
            branch(stopped, after_break, otherwise)
        else:
            rejoin(RETURNS)

    _For = _While = _loop

    def _for(self, node: ast.For, names: list[str]) -> bool:
        iterable = used_up(self.evaluate(node.iter))

        def iterate(value: Any) -> None:
            self.assign(node.target, value)
            self.run(node.body)

        def unroll(values: Any) -> None:
            items, ends = self.iterate(values), list[bool]()

            # A generator may load its next item, which it must not do after a `break`.
            def step() -> None:
                for value in items:
                    return iterate(value)
                ends.append(True)

            while not ends and self.scope.variables[STOPS] is not True:
                if self.trace.is_folding:
                    self.trace.count_iteration()
                unless(STOPS, step)
                rejoin(STOPS)

        if (numbers := Range.of(iterable)) is None:
            unroll(iterable)
            if isinstance(self.scope.variables[STOPS], Term) and iter(iterable) is iterable:
                self.trace.freeze(iterable)
        elif not (isinstance(iterable, range) and self.trace.folds(partial(unroll, iterable))):
            for_loop(numbers, names, iterate)
        return False

    def _while(self, node: ast.While, names: list[str]) -> bool:
        """Gives whether only `break` or `return` can end it."""
        trace, first_tests = self.trace, list[Any]()

        def unroll() -> None:
            while self.scope.variables[STOPS] is False:
                first_tests.append(condition := self.test(node.test))
                if condition is False:
                    return
                if condition is not True:
                    trace.give_up_folding()
                trace.count_iteration()
                self.run(node.body)
                rejoin(STOPS)

        if trace.folds(unroll):
            return False
        if first_of([node.test], ast.NamedExpr):
            self._while_that_assigns(node, names)
            return False
        runs_once = bool(first_tests) and first_tests[0] is True
        return while_loop(
            partial(self.test, node.test), names, partial(self.run, node.body), runs_once
        )

    def _while_that_assigns(self, node: ast.While, names: list[str]) -> None:
        """Its test is built twice: before the loop, and at the end of the body."""
        name = f"$goes_on_{self.scope.loops}"
        is_and = isinstance(node.test, ast.BoolOp) and isinstance(node.test.op, ast.And)
        # What a true test assigns is carried beside it, for the body.
        copies = {each: f"{name}_{each}" for each in assigned_in([node.test]) if is_and}

        def test() -> None:
            condition, assigned = self.test_in_full(node.test)
            self.scope.variables[name] = condition
            self.scope.variables |= {copies[n]: assigned[n] for n in assigned if n in copies}

        def iterate() -> None:
            variables = self.scope.variables
            variables |= {n: variables[copy] for n, copy in copies.items() if copy in variables}
            self.run(node.body)
            rejoin(STOPS)
            unless(STOPS, test)

        test()
        own = name, *copies.values()
        while_loop(lambda: self.scope.variables[name], [*own, *names], iterate, False)
        for each in own:
            self.scope.variables.pop(each, None)

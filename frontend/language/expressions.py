"""Python's expressions. Constants are computed now, and the rest becomes ops."""

# It handles any object at all.
# pyright: reportUnknownArgumentType=false, reportUnknownVariableType=false
# pyright: reportUnknownMemberType=false, reportUnknownLambdaType=false

import ast
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from inspect import getattr_static
from itertools import islice
from types import MethodType, ModuleType
from typing import Any, cast

import numpy as np
from xdsl.ir import Attribute, BlockArgument

from ...dialect.builder import Term, tiles
from ...dialect.errors import counted
from . import scalars
from .advice import missing_of_array, missing_of_value
from .arrays import Array, item_size
from .branches import Condition, branch
from .joins import name_values
from .numpy_names import clip
from .objects import (
    COMPARING,
    CONTAINERS,
    CONVERTING,
    SCALARS,
    constant_key,
    holds_run_time,
    inspected,
    is_dtype,
    is_library,
    is_numpys,
    plain,
    special,
)
from .ranges import Range
from .scopes import AT_TEST, Scope, Unbound, assigned_in, first_of
from .source import Definition, Node, Site
from .text import Field, Text, pieces_of
from .trace import Trace
from .values import as_dtype, as_value, is_number, is_tile, is_true, kind_of, negated, operate

OPERATORS: dict[type, str] = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.Mod: "mod"},
    **{ast.FloorDiv: "floordiv", ast.Pow: "pow", ast.MatMult: "matmul", ast.BitXor: "xor"},
    **{ast.BitAnd: "and", ast.BitOr: "or", ast.LShift: "lshift", ast.RShift: "rshift"},
    **{ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge", ast.Eq: "eq", ast.NotEq: "ne"},
    **{ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert"},
}
_REFLECTED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}
_CONVERSIONS: dict[int, Callable[[Any], str]] = {ord("s"): str, ord("r"): repr, ord("a"): ascii}
_ABSENT = object()


def truth(trace: Trace, value: Any) -> Condition:
    if isinstance(value, Term):
        return is_true(value)
    if isinstance(value, Range):
        return trace.owns(value) or truth(trace, value.count())
    if method := special(value, "__bool__") or special(value, "__len__"):
        return truth(trace, trace.call(method, value))
    if hasattr(value, "__bool__") or hasattr(value, "__len__"):
        plain(value)
    return bool(value)


def calculate(trace: Trace, name: str, *operands: Any) -> Any:
    """The operator whose method is `__name__`."""
    reflected = _REFLECTED.get(name, f"r{name}")
    for own, values in ((name, operands), (reflected, operands[::-1]))[: len(operands)]:
        method = special(values[0], f"__{own}__")
        if method and (result := trace.call(method, *values)) is not NotImplemented:
            return result
    function, first, last = getattr(operator, f"__{name}__"), operands[0], operands[-1]
    if any(isinstance(operand, Array) for operand in operands):
        raise TypeError("an array has no operators; index it, or take a tile of it with nv.load")
    if name == "mod" and isinstance(first, str):
        constant_key(last, first)
    if not any(isinstance(operand, Term) for operand in operands):
        operands = _comparable(operands)
        if name in ("eq", "ne") and holds_run_time(operands):
            equal = _are_equal(trace, first, last)
            return equal if name == "eq" else negated(equal)
        if name in _REFLECTED and isinstance(first, CONTAINERS):
            inspected(operands, COMPARING)
        result = function(*map(plain, operands))
        return trace.made(result) if isinstance(result, list | dict | set) else result
    if name in ("eq", "ne") and any(each is None or isinstance(each, str) for each in operands):
        return name == "ne"
    if name == "matmul":
        return tiles.dot(*cast(tuple[Term, Term], [*map(as_value, operands)]))
    return first if name == "pos" else operate(function, *operands)


def _comparable(operands: Sequence[Any]) -> tuple[Any, ...]:
    """So that `x.dtype == np.float32` holds where it does in NumPy."""
    is_ours = any(isinstance(operand, Attribute) for operand in operands)
    return tuple(map(_named_dtype, operands) if is_ours else operands)


def _named_dtype(value: Any) -> Any:
    if isinstance(value, str | type):
        with suppress(TypeError, ValueError):
            return as_dtype(value if isinstance(value, str) else np.dtype(value))
    return as_dtype(value) if is_dtype(value) else value


def _is_argument(value: object) -> bool:
    return isinstance(value, Array) and isinstance(value.buffer.value, BlockArgument)


def _are_equal(trace: Trace, a: Any, b: Any) -> Condition:
    if not all(isinstance(each, tuple | list) for each in (a, b)):
        raise TypeError(f"{kind_of(a)} that holds run-time values cannot be compared")
    if isinstance(a, list) != isinstance(b, list) or len(a) != len(b):
        return False
    pairs = zip(a, b, strict=True)
    return short_circuit(trace, (calculate(trace, "eq", *pair) for pair in pairs), False)


def short_circuit(trace: Trace, values: Iterator[Any], ends_on: bool) -> Condition:
    """`any` if it ends on True, and otherwise `all`."""
    for value in values:
        if isinstance(condition := truth(trace, value), Term):
            sides = (lambda: ends_on), (lambda: short_circuit(trace, values, ends_on))
            return branch(condition, *(sides if ends_on else sides[::-1]))
        if condition == ends_on:
            return ends_on
    return not ends_on


def attribute(trace: Trace, holder: Any, name: str) -> Any:
    cls: type = holder.__class__
    if isinstance(holder, Term):
        if not hasattr(cls, name):
            raise missing_of_value(name, kind_of(holder), callable(getattr(scalars, name, None)))
        # Its bounds may be weak, which the builder's own method does not know.
        return MethodType(clip, holder) if name == "clip" else getattr(holder, name)
    if isinstance(holder, Array) and not (hasattr(cls, name) or name in vars(holder)):
        raise missing_of_array(name)
    if isinstance(holder, Attribute) and name == "itemsize":
        return item_size(holder)
    if isinstance(holder, Array | Attribute) or cls in (*SCALARS, *CONTAINERS):
        return getattr(holder, name)
    if isinstance(holder, ModuleType) and is_library(holder):
        return getattr(holder, name)
    declared = getattr_static(cls, name, _ABSENT)
    if isinstance(declared, property) and not (is_library(declared.fget) or is_numpys(cls)):
        return trace.call(trace.guards.attribute(cls, name).fget, holder)
    if not trace.owns(holder):
        return trace.guards.attribute(holder, name)
    is_computed = getattr_static(holder, name, _ABSENT) is _ABSENT and special(
        holder, "__getattr__"
    )
    if is_computed or special(declared, "__get__") or special(holder, "__getattribute__"):
        raise TypeError(f"a kernel cannot read {name} through a descriptor or __getattr__")
    if declared is not _ABSENT:
        trace.guards.attribute(cls, name, None)
    return getattr(holder, name)


def subscript(trace: Trace, holder: Any, index: Any) -> Any:
    if method := special(holder, "__getitem__"):
        return trace.call(method, holder, index)
    if isinstance(holder, Term | Array):
        return holder[index]
    result = plain(holder)[constant_key(index, holder)]
    return trace.made(result) if isinstance(index, slice) and isinstance(result, list) else result


class Evaluator(ABC):
    def __init__(self, trace: Trace, scope: Scope) -> None:
        self.trace, self.scope = trace, scope

    @abstractmethod
    def define(self, node: Definition) -> object: ...

    def at(self, node: Node) -> Site:
        """Ops and errors are now the node's. Gives the site before."""
        outer, self.trace.site = self.trace.site, Site(self.scope.source, node)
        return outer

    def evaluate(self, node: ast.expr) -> Any:
        outer = self.at(node)
        if (method := getattr(self, f"_{node.__class__.__name__}", None)) is None:
            raise self.trace.error(f"a kernel cannot use `{ast.unparse(node).split()[0]}` here")
        value = method(node)
        self.trace.site = outer
        return value

    def test(self, node: ast.expr) -> Condition:
        """Only the truth of `a and b` matters here, so their types may differ."""
        outer = self.at(node)
        if isinstance(node, ast.BoolOp):
            is_or = isinstance(node.op, ast.Or)
            condition = short_circuit(self.trace, map(self.test, node.values), is_or)
        else:
            condition = truth(self.trace, self.evaluate(node))
        self.trace.site = outer
        return condition

    def test_in_full(self, node: ast.expr) -> tuple[Condition, dict[str, Any]]:
        """Also gives what `:=` has assigned if `and` is true, or if `or` is false."""
        scope = self.trace.scope
        if not (isinstance(node, ast.BoolOp) and (names := assigned_in([node]))):
            return self.test(node), {}

        def tests() -> Iterator[Condition]:
            yield from map(self.test, node.values[:-1])
            last, variables = self.test(node.values[-1]), scope.variables
            for name in names:
                variables[AT_TEST + name] = variables.get(name, Unbound(f"{name} has no value"))
            yield last

        condition = short_circuit(self.trace, tests(), isinstance(node.op, ast.Or))
        found = [name for name in names if AT_TEST + name in scope.variables]
        return condition, {name: scope.variables.pop(AT_TEST + name) for name in found}

    def choose(self, node: ast.expr, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        (condition, assigned), sides = self.test_in_full(node), [then, otherwise]
        in_full = int(isinstance(node, ast.BoolOp) and isinstance(node.op, ast.Or))

        def with_assigned(run: Callable[[], Any] = sides[in_full]) -> Any:
            self.trace.scope.variables |= assigned
            return run()

        if assigned:
            sides[in_full] = with_assigned
        return branch(condition, *sides)

    # Names

    def _Name(self, node: ast.Name) -> Any:
        name, scope, guards = node.id, self.scope, self.trace.guards
        while scope is not None and name not in scope.names:
            scope = scope.parent
        if scope is not None:
            value = scope.variables.get(name, Unbound(f"{name} is read before it is assigned"))
            if isinstance(value, Unbound):
                error = self.trace.error(value.reason, value.site)
                if value.site and value.site.node.lineno != node.lineno:
                    error.add_note(self.trace.site.position.annotate("note: it is read here"))
                raise error
            return value
        function = self.scope.function
        if name in (free := function.__code__.co_freevars) and function.__closure__:
            return guards.attribute(function.__closure__[free.index(name)], "cell_contents")
        if name in function.__globals__:
            return guards.item(function.__globals__, name)
        guards.absence(function.__globals__, name)
        if name not in function.__builtins__:
            raise self.trace.error(f"name '{name}' is not defined")
        return function.__builtins__[name]

    def bind(self, name: str, value: Any) -> None:
        scope = self.scope
        while scope.is_comprehension and name not in scope.names and scope.parent:
            scope = scope.parent
        name_values(value, name)
        scope.variables[name], scope.assignments[name] = value, self.trace.site

    def assign(self, target: ast.expr, value: Any) -> None:
        outer = self.at(target)
        match target:
            case ast.Name():
                self.bind(target.id, value)
            case ast.Tuple() | ast.List():
                for each, part in zip(target.elts, self._unpacked(target.elts, value), strict=True):
                    self.assign(each.value if isinstance(each, ast.Starred) else each, part)
            case ast.Subscript():
                self.set_item(self.evaluate(target.value), self.evaluate(target.slice), value)
            case _:
                assert isinstance(target, ast.Attribute)
                self.set_attribute(self.evaluate(target.value), target.attr, value)
        self.trace.site = outer

    def set_item(self, holder: Any, index: Any, value: Any) -> None:
        if method := special(holder, "__setitem__"):
            self.trace.call(method, holder, index, value)
            return
        if isinstance(holder, Term):
            raise TypeError("a tile is a value, and cannot be changed; make another with nv.where")
        if not isinstance(holder, Array):
            self.trace.mutate(holder)
            constant_key(index, holder)
        holder[index] = value

    def set_attribute(self, holder: Any, name: str, value: Any) -> None:
        self.trace.mutate(holder)
        if special(holder, "__setattr__") or hasattr(getattr(type(holder), name, 0), "fset"):
            raise TypeError("a kernel cannot assign through a property or __setattr__")
        setattr(holder, name, value)

    def _unpacked(self, targets: Sequence[ast.expr], value: Any) -> list[Any]:
        star = next((n for n, t in enumerate(targets) if isinstance(t, ast.Starred)), None)
        parts = list(islice(self.iterate(value), len(targets) + 1 if star is None else None))
        if star is not None and len(parts) >= len(targets) - 1:
            end = len(parts) - (len(targets) - 1 - star)
            parts[star:end] = [self.trace.made(parts[star:end])]
        if len(parts) != len(targets):
            found = "more" if len(parts) > len(targets) else len(parts)
            raise ValueError(f"expected {counted(len(targets), 'value')} to unpack, not {found}")
        return parts

    def iterate(self, value: Any) -> Iterator[Any]:
        if isinstance(value, Term) and (is_tile(value) or not value.shape):
            raise TypeError(f"{kind_of(value)} has no items to go through")
        return iter(plain(value))

    def _NamedExpr(self, node: ast.NamedExpr) -> Any:
        self.bind(node.target.id, value := self.evaluate(node.value))
        return value

    def _Attribute(self, node: ast.Attribute) -> Any:
        return attribute(self.trace, self.evaluate(node.value), node.attr)

    def _Subscript(self, node: ast.Subscript) -> Any:
        return subscript(self.trace, self.evaluate(node.value), self.evaluate(node.slice))

    # Operators

    def _BinOp(self, node: ast.BinOp) -> Any:
        operands = self.evaluate(node.left), self.evaluate(node.right)
        return calculate(self.trace, OPERATORS[node.op.__class__], *operands)

    def _UnaryOp(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return negated(self.test(node.operand))
        return calculate(self.trace, OPERATORS[node.op.__class__], self.evaluate(node.operand))

    def _BoolOp(self, node: ast.BoolOp, first: int = 0) -> Any:
        value = self.evaluate(node.values[first])
        if first == len(node.values) - 1:
            return value
        sides = (lambda: value), (lambda: self._BoolOp(node, first + 1))
        is_or = isinstance(node.op, ast.Or)
        return branch(truth(self.trace, value), *(sides if is_or else sides[::-1]))

    def _IfExp(self, node: ast.IfExp) -> Any:
        sides = (lambda: self.evaluate(node.body)), (lambda: self.evaluate(node.orelse))
        return self.choose(node.test, *sides)

    def _Compare(self, node: ast.Compare) -> Any:
        def from_link(n: int, left: Any) -> Any:
            result = self._compared(node.ops[n], left, right := self.evaluate(node.comparators[n]))
            if n == len(node.ops) - 1:
                return result
            return branch(truth(self.trace, result), lambda: from_link(n + 1, right), lambda: False)

        return from_link(0, self.evaluate(node.left))

    def _compared(self, op: ast.cmpop, left: Any, right: Any) -> Any:
        trace = self.trace
        if isinstance(op, ast.Is | ast.IsNot):
            if is_number(left) and is_number(right) and holds_run_time((left, right)):
                raise TypeError("`is` cannot compare run-time values; use ==")
            if left is not right and all(map(_is_argument, (left, right))):
                raise TypeError("a call may pass one array twice, so `is` cannot tell; pass a flag")
            if trace.is_frozen(left) and isinstance(right, tuple | list):
                raise TypeError("which object this is depends on a run-time value")
            if isinstance(left, Attribute) or isinstance(right, Attribute):
                return calculate(trace, "eq", left, right) == isinstance(op, ast.Is)
            return (left is right) == isinstance(op, ast.Is)
        if not isinstance(op, ast.In | ast.NotIn):
            return calculate(trace, OPERATORS[op.__class__], left, right)
        is_dtypes = isinstance(left, Attribute)
        if is_dtypes or holds_run_time((left, right)) or isinstance(right, Iterator):
            equalities = (calculate(trace, "eq", left, item) for item in self.iterate(right))
            found = short_circuit(trace, equalities, True)
            if isinstance(right, Iterator):
                trace.freeze(right)
        else:
            keys = right.keys() if isinstance(plain(right), Mapping) else right
            inspected((left, keys), COMPARING)
            found = left in right
        return found if isinstance(op, ast.In) else negated(found)

    # Displays

    def _Constant(self, node: ast.Constant) -> Any:
        return node.value

    def _Slice(self, node: ast.Slice) -> slice:
        return slice(
            *(each and self.evaluate(each) for each in (node.lower, node.upper, node.step))
        )

    def items(self, nodes: Sequence[ast.expr]) -> list[Any]:
        items: list[Any] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                items += self.iterate(self.evaluate(node.value))
            else:
                items.append(self.evaluate(node))
        return items

    def _Tuple(self, node: ast.Tuple) -> tuple[Any, ...]:
        return tuple(self.items(node.elts))

    def _List(self, node: ast.List) -> list[Any]:
        return self.trace.made(self.items(node.elts))

    def _Set(self, node: ast.Set) -> set[Any]:
        return self.trace.made(set(constant_key(self.items(node.elts), set[Any]())))

    def _Dict(self, node: ast.Dict) -> dict[Any, Any]:
        made: dict[Any, Any] = {}
        for key, value in zip(node.keys, node.values, strict=True):
            if key is None:
                made.update(plain(self.evaluate(value)))
            else:
                made.update({constant_key(self.evaluate(key), made): self.evaluate(value)})
        return self.trace.made(made)

    def _JoinedStr(self, node: ast.JoinedStr) -> str | Text:
        pieces = [piece for each in node.values for piece in pieces_of(self.evaluate(each))]
        texts = [piece for piece in pieces if isinstance(piece, str)]
        return "".join(texts) if len(texts) == len(pieces) else Text(pieces)

    def _FormattedValue(self, node: ast.FormattedValue) -> str | Text:
        value = self.evaluate(node.value)
        specification = plain(self.evaluate(node.format_spec)) if node.format_spec else ""
        if not holds_run_time(value):
            value = inspected(plain(value), CONVERTING)
            convert = _CONVERSIONS.get(node.conversion)
            return format(convert(value) if convert else value, specification)
        if specification and not (isinstance(value, Term) and not is_tile(value)):
            raise TypeError(f"{kind_of(value)} takes no format")
        return Text([Field(value, specification)] if specification else [*pieces_of(value)])

    # Comprehensions and functions

    def _generated(self, loops: Sequence[ast.comprehension], element: ast.expr) -> Iterator[Any]:
        outer, names = self.scope, frozenset(assigned_in(loop.target for loop in loops))
        inner = self.__class__(self.trace, Scope(outer.source, outer.function, names, outer, True))

        def generate(depth: int, items: Iterator[Any]) -> Iterator[Any]:
            for item in items:
                inner.assign(loops[depth].target, item)
                if not all(map(inner._is_kept, loops[depth].ifs)):
                    continue
                if depth + 1 == len(loops):
                    yield inner.evaluate(element)
                else:
                    yield from generate(depth + 1, inner._items_of(loops[depth + 1]))

        return generate(0, self._items_of(loops[0]))

    def _items_of(self, loop: ast.comprehension) -> Iterator[Any]:
        return self.iterate(self.evaluate(loop.iter))

    def _is_kept(self, condition: ast.expr) -> bool:
        if isinstance(kept := self.test(condition), Term):
            self.at(condition)
            raise TypeError("a comprehension's `if` must be constant; write a loop")
        return kept

    def _GeneratorExp(self, node: ast.GeneratorExp) -> Iterator[Any]:
        if found := first_of([node], ast.NamedExpr):
            self.at(found)
            raise TypeError("a generator expression cannot use := in a kernel; write a loop")
        return self.trace.made(self._generated(node.generators, node.elt))

    def _ListComp(self, node: ast.ListComp) -> list[Any]:
        return self.trace.made(list(self._generated(node.generators, node.elt)))

    def _SetComp(self, node: ast.SetComp) -> set[Any]:
        items = list(self._generated(node.generators, node.elt))
        return self.trace.made(set(constant_key(items, set[Any]())))

    def _DictComp(self, node: ast.DictComp) -> dict[Any, Any]:
        pair = ast.copy_location(ast.Tuple([node.key, node.value], ast.Load()), node)
        pairs = self._generated(node.generators, pair)
        return self.trace.made({constant_key(key, {}): value for key, value in pairs})

    def _Lambda(self, node: ast.Lambda) -> object:
        return self.define(node)

    def _Call(self, node: ast.Call) -> Any:
        function, arguments = self.evaluate(node.func), self.items(node.args)
        keywords: dict[str, Any] = {}
        for keyword in node.keywords:
            value = self.evaluate(keyword.value)
            more = {keyword.arg: value} if keyword.arg else plain(value)
            if twice := keywords.keys() & more.keys():
                raise TypeError(f"the keyword {min(twice)} is given twice")
            keywords |= more
        return self.trace.call(function, *arguments, **keywords)

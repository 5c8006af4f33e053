"""Calls. A Python function is interpreted where it is called, so it is always inlined."""

# It handles any object at all.
# pyright: reportUnknownArgumentType=false, reportUnknownVariableType=false
# pyright: reportUnknownMemberType=false, reportUnknownLambdaType=false

import ast
import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from enum import Enum
from inspect import Parameter, Signature
from types import BuiltinFunctionType, FunctionType, MethodDescriptorType, MethodType
from typing import Any, cast

import numpy as np
from xdsl.ir import Attribute

from ...dialect.builder import Term
from ...runtime.errors import CompileError
from ...runtime.launch.array_dtypes import numpy_dtype
from .branches import unless
from .joins import name_values
from .numpy_names import OF_NUMPY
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
    is_written,
    plain,
    special,
)
from .python_library import ALWAYS, AT_RUN_TIME, numpy_function
from .scalars import convert
from .scopes import RESULT, SKIPS, Scope, Unbound, assigned_in, first_of
from .source import Definition, Source, definition_of
from .statements import Executor, refusal_of
from .trace import Trace, current
from .values import as_dtype, kind_of

_NEVER = (ast.Global, ast.Nonlocal, ast.Yield, ast.YieldFrom)
_ON_ANYTHING: set[object] = {
    *(tuple, list, dict, slice, iter, next, functools.partial, itertools.chain, itertools.islice),
    *(itertools.product, itertools.pairwise, itertools.combinations, itertools.permutations),
    *(itertools.repeat, itertools.zip_longest),
}
_TAKE_FUNCTIONS = {map, filter, sorted, functools.reduce, itertools.accumulate, itertools.starmap}
_ON_DTYPES = {np.finfo, np.iinfo, np.dtype}
_ON_CONSTANTS: set[object] = {
    *(str, repr, format, set, frozenset, complex, ord, chr, bin, hex, issubclass, np.prod),
    *(*_ON_DTYPES, *AT_RUN_TIME),
}
_MUTATORS = {
    *("append", "extend", "insert", "pop", "remove", "clear", "sort", "reverse", "popitem"),
    *("update", "setdefault", "add", "discard"),
}
_TAKE_KEYS = {"get", "pop", "setdefault", "add", "remove", "discard", "index", "count", "insert"}


@dataclasses.dataclass(frozen=True, eq=False)
class _Function:
    source: Source
    node: Definition
    outermost: Any
    parent: Scope | None
    signature: Signature


def _signature(node: Definition, defaults: Any, named: Mapping[str, Any]) -> Signature:
    own, empty = node.args, Parameter.empty
    kinds = [Parameter.POSITIONAL_ONLY] * len(own.posonlyargs)
    kinds += [Parameter.POSITIONAL_OR_KEYWORD] * len(own.args)
    values = [*[empty] * len(kinds), *defaults][len(defaults) :]
    rows = zip((*own.posonlyargs, *own.args), kinds, values, strict=True)
    parameters = [Parameter(each.arg, kind, default=value) for each, kind, value in rows]
    if own.vararg:
        parameters.append(Parameter(own.vararg.arg, Parameter.VAR_POSITIONAL))
    for each in own.kwonlyargs:
        default = named.get(each.arg, empty)
        parameters.append(Parameter(each.arg, Parameter.KEYWORD_ONLY, default=default))
    if own.kwarg:
        parameters.append(Parameter(own.kwarg.arg, Parameter.VAR_KEYWORD))
    return Signature(parameters)


class _Interpreter(Executor):
    def define(self, node: Definition) -> _Function:
        own, defaults = node.args, self.items(node.args.defaults)
        pairs = zip(own.kwonlyargs, own.kw_defaults, strict=True)
        named = {each.arg: self.evaluate(default) for each, default in pairs if default}
        scope = self.scope
        return _Function(
            scope.source, node, scope.function, scope, _signature(node, defaults, named)
        )


def _read(trace: Trace, function: FunctionType) -> _Function:
    guards = trace.guards
    guards.attribute(function, "__code__")
    try:
        source, node = definition_of(function)
    except CompileError as error:
        raise trace.error(error.message) from None
    # A function with no defaults hardly gains any without new code.
    defaults = guards.attribute(function, "__defaults__") if function.__defaults__ else ()
    named = guards.attribute(function, "__kwdefaults__") if function.__kwdefaults__ else {}
    return _Function(source, node, function, None, _signature(node, defaults, named))


def _interpret(trace: Trace, function: _Function, arguments: Any, keywords: Any) -> Any:
    node, signature = function.node, function.signature
    try:
        bound = signature.bind(*arguments, **keywords)
    except TypeError as error:
        raise TypeError(f"{getattr(node, 'name', 'the lambda')}: {error}") from None
    bound.apply_defaults()
    body = node.body if isinstance(node, ast.FunctionDef) else [node.body]
    names = frozenset((*signature.parameters, *assigned_in(body)))
    scope = Scope(function.source, function.outermost, names, function.parent)
    for name, value in bound.arguments.items():
        name_values(value, name)
        is_new = signature.parameters[name].kind is Parameter.VAR_KEYWORD
        scope.variables[name] = trace.made(value) if is_new else value
    outer, interpreter = trace.scope, _Interpreter(trace, scope)
    trace.callers.append(interpreter.at(node))
    trace.scope = scope
    if refused := first_of(body, *_NEVER):
        interpreter.at(refused)
        raise trace.error(refusal_of(refused))
    if isinstance(node, ast.Lambda):
        interpreter.finish(interpreter.evaluate(node.body))
    else:
        interpreter.run(node.body)
        unless(SKIPS, lambda: interpreter.finish(None))
    if isinstance(result := scope.variables.get(RESULT), Unbound):
        raise trace.error(result.reason, result.site)
    # A closure may outlive the call.
    for name in scope.dropped:
        scope.variables[name] = Unbound(f"{name} depends on which `return` ran; return it too")
    trace.scope, trace.site = outer, trace.callers.pop()
    return result


def call(function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    trace = current()
    if isinstance(function, _Function):
        return _interpret(trace, function, arguments, keywords)
    if isinstance(function, functools.partial):
        own = [trace.guards.attribute(function, name) for name in ("func", "args", "keywords")]
        return call(own[0], *own[1], *arguments, **own[2] | keywords)
    if isinstance(function, MethodType):
        return _call_bound(trace, function, arguments, keywords)
    if is_dtype(function):
        (value,) = arguments
        return convert(value, function, **keywords)
    if is_numpys(function) or isinstance(function, type):
        return _call_built_in(trace, function, arguments, keywords)
    if isinstance(function, FunctionType):
        if is_library(function):
            return function(*arguments, **keywords)
        return _interpret(trace, _read(trace, function), arguments, keywords)
    if method := special(function, "__call__"):
        return call(method, function, *arguments, **keywords)
    # Another kernel, or a function with a cache.
    if hasattr(function, "__wrapped__"):
        return call(function.__wrapped__, *arguments, **keywords)
    if not callable(function):
        raise TypeError(f"{kind_of(function)} cannot be called")
    return _call_built_in(trace, function, arguments, keywords)


def _call_bound(trace: Trace, method: MethodType, arguments: Any, keywords: Any) -> Any:
    if isinstance(method.__self__, Term):
        return method(*(as_dtype(a) if is_dtype(a) else a for a in arguments), **keywords)
    if method.__module__ == "collections" and method.__name__ in ("_replace", "_make", "_asdict"):
        return trace.made(method(*arguments, **keywords))
    return call(method.__func__, method.__self__, *arguments, **keywords)


def _call_built_in(trace: Trace, function: Any, arguments: Any, keywords: Any) -> Any:
    if isinstance(function, MethodDescriptorType):
        function, arguments = getattr(arguments[0], function.__name__), arguments[1:]
    owner = function.__self__ if isinstance(function, BuiltinFunctionType) else None
    if owner is not None and isinstance(owner, (*CONTAINERS, *SCALARS)):
        return _call_method(trace, function, arguments, keywords)
    if function in ALWAYS:
        return ALWAYS[function](*arguments, **keywords)
    is_run_time = holds_run_time((arguments, keywords))
    if is_run_time and (
        ours := AT_RUN_TIME.get(function) or OF_NUMPY.get(function) or numpy_function(function)
    ):
        return ours(*arguments, **keywords)
    is_pure = function in _ON_CONSTANTS or owner is math
    is_pure |= isinstance(function, np.ufunc) and len(arguments) == function.nin and not keywords
    if function in _ON_ANYTHING or function in _TAKE_FUNCTIONS or (is_pure and not is_run_time):
        return _call_natively(trace, function, arguments, keywords)
    is_class = isinstance(function, type) and function.__module__ != "builtins"
    if is_class and (made := _construct(trace, function, arguments, keywords)) is not None:
        return made
    name = getattr(function, "__name__", kind_of(function))
    if is_pure:
        raise TypeError(f"{name} takes only constants in a kernel")
    raise TypeError(f"a kernel cannot call {name}; call it outside, and pass what it gives")


def _call_natively(trace: Trace, function: Any, arguments: Any, keywords: Any) -> Any:
    compares = function in (set, frozenset) or (function is sorted and not keywords.get("key"))

    def passed(value: Any) -> Any:
        if function is sorted and (callable(value) or isinstance(value, _Function)):
            return lambda item: inspected(call(value, item), COMPARING)
        if function in _TAKE_FUNCTIONS and (callable(value) or isinstance(value, _Function)):
            return functools.partial(call, value)
        if function in _ON_DTYPES and isinstance(value, Attribute):
            return numpy_dtype(value, 64)
        if function is functools.partial:
            return value
        value = plain(value)
        if compares:
            return inspected(list(value) if isinstance(value, Iterator) else value, COMPARING)
        is_converted = function in _ON_CONSTANTS or getattr(function, "__self__", None) is math
        return inspected(value, CONVERTING) if is_converted else value

    result = function(*map(passed, arguments), **{k: passed(v) for k, v in keywords.items()})
    if function is dict:
        constant_key(list(result), result)
    is_new = function is not next and function is not functools.reduce
    return (
        trace.made(result)
        if is_new and isinstance(result, list | dict | set | Iterator)
        else result
    )


def _call_method(trace: Trace, method: Any, arguments: Any, keywords: Any) -> Any:
    owner, name = method.__self__, method.__name__
    if name.startswith("__") or "key" in keywords:
        raise TypeError(f"a kernel cannot call {name} like this; use an operator, or sorted")
    if isinstance(owner, list | dict | set) and (name in _MUTATORS or name.endswith("_update")):
        trace.mutate(owner)
    if not isinstance(owner, tuple | list | dict):
        constant_key((arguments, keywords), owner)
    elif name in _TAKE_KEYS:
        constant_key(arguments[:1], owner)
    if name in ("index", "count", "remove", "sort"):
        inspected(owner, COMPARING)
    is_kept = name in ("append", "insert", "setdefault", "get")
    result = method(*(arguments if is_kept else map(plain, arguments)), **keywords)
    return trace.made(result) if name in ("copy", "split") else result


def _construct(trace: Trace, cls: Any, arguments: Any, keywords: Any) -> object:
    """None for a class that may do more than hold values."""
    if issubclass(cls, Enum) or is_library(cls):
        return cls(*arguments, **keywords)
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        return None if is_written(cls.__new__) else trace.made(cls(*arguments, **keywords))
    if cls.__new__ is not object.__new__:
        return None
    made = trace.made(object.__new__(cls))
    if method := special(made, "__init__"):
        call(method, made, *arguments, **keywords)
    elif dataclasses.is_dataclass(cls) and hasattr(cls, "__post_init__"):
        raise TypeError("a kernel cannot make a dataclass with __post_init__; write its __init__")
    else:
        initialize = cast(Callable[..., None], made.__init__)
        initialize(*arguments, **keywords, **_from_factories(cls, arguments, keywords))
    return made


def _from_factories(cls: Any, arguments: Any, keywords: Any) -> dict[str, Any]:
    """A dataclass's missing arguments. Its own `__init__` would compute them with no guard."""
    if not dataclasses.is_dataclass(cls):
        return {}
    given = Signature.from_callable(cast(Any, cls)).bind(*arguments, **keywords).arguments
    fields = [f for f in dataclasses.fields(cls) if f.default_factory is not dataclasses.MISSING]
    if not all(field.init for field in fields):
        raise TypeError("a kernel cannot make a field with default_factory and init=False")
    return {f.name: call(f.default_factory) for f in fields if f.name not in given}

"""A module's functions and globals by name, and who calls whom."""

from collections.abc import Callable, Iterable, Mapping

from xdsl.dialects.builtin import ModuleOp, StringAttr, SymbolRefAttr
from xdsl.ir import Operation

from ...analysis.call_graph import CallGraph
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.errors import name_of
from ...dialect.traversal import block_of, callee_name
from ..device_code import symbols_used
from .properties import find

HOST_OPS = {
    *(f"gpu.{name}" for name in ("launch", "launch_func", "alloc", "dealloc", "memcpy", "memset")),
    *(f"gpu.{name}" for name in ("host_register", "host_unregister", "wait")),
}


def symbol_of(op: Operation) -> str | None:
    name = find(op, "sym_name")
    return name.data if isinstance(name, StringAttr) else None


def has_body(op: Operation | None) -> bool:
    return op is not None and op.name in ("func.func", "nv.kernel") and bool(op.regions[0].blocks)


def is_private(op: Operation) -> bool:
    return find(op, "sym_visibility") == StringAttr("private")


def fresh_name(stem: str, taken: set[str]) -> str:
    names = (f"{stem}{number or ''}" for number in range(len(taken) + 1))
    name = next(name for name in names if name not in taken)
    taken.add(name)
    return name


class Symbols:
    def __init__(self, module: ModuleOp) -> None:
        self.by_name = {name: op for op in module.ops if (name := symbol_of(op)) is not None}
        self.functions = [op for op in module.ops if has_body(op)]
        self._ops = {function: list(function.walk()) for function in self.functions}
        self._graph = CallGraph(self.functions, self._ops.__getitem__)

    def callee(self, op: Operation) -> Operation | None:
        """The function with a body that it calls, if any."""
        return self._graph.callee(op)

    def called(self) -> set[Operation]:
        return {callee for ops in self._ops.values() for op in ops if (callee := self.callee(op))}

    def holding(self, test: Callable[[Operation], bool]) -> list[Operation]:
        return [function for function, ops in self._ops.items() if any(map(test, ops))]

    def reaching(self, test: Callable[[Operation], bool]) -> set[Operation]:
        """The functions that hold such an op, or call one that does."""
        own = {function: any(map(test, ops)) for function, ops in self._ops.items()}
        return {function for function, has in self._graph.with_callees(own, max).items() if has}

    def reached_from(self, functions: Iterable[Operation]) -> set[Operation]:
        return set(self._graph.reachable_from(functions))

    def reaching_recursion(self) -> set[Operation]:
        """What is left once the functions that call nothing are peeled off, again and again."""
        left = {function: {*self._graph.callees_of(function)} for function in self.functions}
        callers: dict[Operation, list[Operation]] = {function: [] for function in left}
        for function, callees in left.items():
            for callee in callees:
                callers[callee].append(function)
        leaves = [function for function, callees in left.items() if not callees]
        for leaf in leaves:
            for caller in callers[leaf]:
                left[caller].remove(leaf)
                leaves += [] if left[caller] else [caller]
        return {*left} - {*leaves}

    def host_only(self) -> set[Operation]:
        """The functions that launch kernels, or call what is defined elsewhere."""
        return self.reaching(
            lambda op: name_of(op) in HOST_OPS or (bool(callee_name(op)) and not self.callee(op))
        )


def erase_if_unused(module: ModuleOp, ops: Iterable[Operation]) -> None:
    """For functions that were inlined, and globals that became tables."""
    optional = {symbol_of(op): op for op in ops if op.parent is module.body.block}
    pending = [op for op in module.ops if optional.get(symbol_of(op)) is not op]
    while pending and optional:
        pending += [optional.pop(name) for name in symbols_used(pending.pop()) if name in optional]
    for op in optional.values():
        module.body.block.erase_op(op, safe_erase=False)


def replace_functions(
    module: ModuleOp,
    symbols: Symbols,
    made: Mapping[Operation, Operation],
    staying: Iterable[Operation],
    absorbed: Iterable[Operation],
) -> None:
    """An original that one of `staying` still calls is kept under another name."""
    still_called = symbols.reached_from(staying)
    taken, renamed = set(symbols.by_name), dict[Operation, str]()
    for old, new in made.items():
        OpBuilder.before(old).move(new)
        if old in still_called:
            renamed[old] = fresh_name(f"{symbol_of(old)}_host", taken)
            old.properties["sym_name"] = StringAttr(renamed[old])
        else:
            block_of(old).erase_op(old, safe_erase=False)
    for call in (op for function in still_called for op in function.walk()):
        if (callee := symbols.callee(call)) and callee in renamed:
            call.properties["callee"] = SymbolRefAttr(renamed[callee])
    erase_if_unused(module, absorbed)

"""Replaces the upstream ops in a module's device code with nv's."""

from collections.abc import Collection, Sequence
from typing import cast

from xdsl.dialects import func
from xdsl.dialects.builtin import FunctionType, ModuleOp, StringAttr, SymbolRefAttr
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.utils.exceptions import VerifyException

from ... import dialect as nv
from ...dialect import OpError
from ...dialect.builder.control import terms_of, values_of
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.errors import listed, name_of
from ...dialect.numerics.dtypes import INDEX
from ...dialect.ops.functions import verify_device_function
from ...dialect.ops.upstream import is_upstream
from ...dialect.traversal import block_of, ops_within
from ...dialect.types.layout import is_memref, memory_of
from ...lowering.usage import Usage
from ..device_code import is_device_op
from ..rewriting import replace
from ..simplify import simplify
from .converter import Converter, on_behalf_of
from .gpu_modules import dissolve_gpu_modules, outline_launches
from .preparation import prepare
from .properties import Unsupported, need
from .signatures import check_signature
from .symbols import Symbols, erase_if_unused, fresh_name, has_body, symbol_of
from .vectors import flat_type
from .views import converted_type
from .wrapping import wrap_index_arithmetic


def convert_module(module: ModuleOp, index_bits: int, all_functions: bool) -> None:
    """With `all_functions`, each function that is not the host's counts as device code."""
    taken = set(filter(None, (symbol_of(op) for op in module.ops if name_of(op) != "gpu.module")))
    for op in [op for op in module.walk() if name_of(op) in ("gpu.module", "gpu.launch")]:
        prepare(op)
    moved = dissolve_gpu_modules(module, taken)
    outline_launches(module, taken)
    symbols = Symbols(module)
    own = {*symbols.holding(is_device_op), *filter(has_body, moved)}
    if all_functions:
        # Linalg stands for a whole grid's work, which convert-linalg-to-nv spreads.
        others = symbols.host_only() | symbols.reaching(lambda op: "linalg." in name_of(op))
        own |= set(symbols.functions) - symbols.reached_from(others)
    for function in symbols.reached_from(own):
        prepare(function)
    for_host = symbols.reached_from(set(symbols.functions) - symbols.reached_from(own))
    functions = _Functions(module, symbols, index_bits, for_host - own, taken)
    functions.convert([f for f in symbols.functions if f in own and f not in functions.must_inline])
    functions.finish([op for op in moved if not has_body(op) or op in functions.must_inline])


def convert_callees(module: ModuleOp, c: Converter, taken: set[str]) -> None:
    """Gives the calls that `c` did not inline a device copy of their function."""
    for call, callee in c.calls:
        outputs = tuple(map(flat_type, cast(FunctionType, need(callee, "function_type")).outputs))
        if call.result_types != outputs:
            raise OpError(call, f"must give {listed(outputs)}, as @{symbol_of(callee)} does")
    if c.calls:
        functions = _Functions(module, c.symbols, c.index_bits, {*c.symbols.functions}, taken)
        functions.calls += c.calls
        functions.convert([callee for _, callee in c.calls])
        functions.finish()
        c.absorbed |= c.symbols.reached_from(callee for _, callee in c.calls)


def _needs_a_kernel(op: Operation) -> bool:
    """Whether a function that has it can only be inlined."""
    if isinstance(op, func.FuncOp):
        return any(type.name == "unranked_memref" for type in op.function_type.inputs)
    if name_of(op) == "func.return":
        return any(type.name in ("memref", "unranked_memref") for type in op.operand_types)
    if name_of(op) not in ("memref.alloc", "memref.alloca"):
        return name_of(op) == "gpu.all_reduce"
    with on_behalf_of(op):
        check_signature(op)
        type = converted_type(op.results[0].type)
        return is_memref(type) and memory_of(type) is nv.Memory.SHARED


class _Functions:
    """Converts functions and all that they call. One that the host calls too gets a copy."""

    def __init__(
        self,
        module: ModuleOp,
        symbols: Symbols,
        index_bits: int,
        for_host: set[Operation],
        taken: set[str],
    ) -> None:
        self._module, self._symbols, self._index_bits = module, symbols, index_bits
        self._for_host, self._taken = for_host, taken
        self._stale = symbols.reaching(is_upstream)
        called = {
            symbols.callee(op) for function in symbols.functions for op in ops_within(function)
        }
        self.must_inline = symbols.reaching(_needs_a_kernel) & self._stale & called
        self._made: dict[Operation, Operation] = {}
        self.calls: list[tuple[Operation, Operation]] = []
        self._absorbed: set[Operation] = set()
        self._must_wrap: set[Operation] = set()

    def convert(self, functions: Sequence[Operation]) -> None:
        pending = list(reversed(functions))
        while pending:
            if (old := pending.pop()) in self._stale and old not in self._made:
                c = Converter(self._symbols, self._index_bits, self.must_inline)
                self._made[old] = self._rebuilt(old, c)
                self.calls += c.calls
                self._absorbed |= c.absorbed
                self._must_wrap |= c.must_wrap
                pending += [callee for _, callee in c.calls]

    def _rebuilt(self, old: Operation, c: Converter) -> Operation:
        new = old.clone_without_regions()
        with on_behalf_of(old):
            types = [converted_type(type) for type in old.regions[0].blocks[0].arg_types]
            with OpBuilder(block := Block(arg_types=types), None, old).active():
                results = c.inline(old.regions[0], terms_of(block.args))
                if isinstance(new, func.FuncOp):
                    func.ReturnOp(*values_of(results))
                    outputs = tuple(map(flat_type, new.function_type.outputs))
                    if outputs != tuple(term.type for term in results):
                        raise Unsupported(f"must return {listed(outputs)}")
                    new.function_type = FunctionType.from_lists(types, outputs)
                elif results:
                    raise Unsupported("a kernel returns nothing; store results in a buffer")
        new.regions[0].add_block(block)
        return new

    def finish(self, optional: Sequence[Operation] = ()) -> None:
        """Puts the new functions in the module, and drops what nothing uses any more."""
        names: dict[Operation, str] = {}
        for old, new in self._made.items():
            OpBuilder.before(old).move(new)
            if old in self._for_host:
                names[old] = fresh_name(f"{symbol_of(old)}_device", self._taken)
                new.properties["sym_name"] = StringAttr(names[old])
            else:
                block_of(old).erase_op(old, safe_erase=False)
        for call, callee in self.calls:
            if callee in names:
                call.properties["callee"] = SymbolRefAttr(names[callee])
        erase_if_unused(self._module, [*optional, *self._absorbed])
        for new in self._made.values():
            verify_converted(new)
            tidy(new, self._must_wrap, self._index_bits)


def _gather_numbers(function: Operation) -> None:
    """Leaves one of each unnamed index constant, at the start."""
    block, numbers = function.regions[0].block, dict[Attribute, SSAValue]()
    for op in list(ops_within(function)):
        if (
            isinstance(op, nv.ConstantOp)
            and op.result.type == INDEX.type
            and not op.result.name_hint
        ):
            if (first := numbers.setdefault(op.value, op.result)) is not op.result:
                replace(op, [first])
            elif op is not block.first_op:
                OpBuilder(block, block.first_op, op).move(op)


def verify_converted(function: Operation) -> None:
    """Its ops were verified as they were made, but not yet in their surroundings."""
    verify_device_function(function)
    for op in (*ops_within(function), function):
        if isinstance(op, func.CallOp) and function.parent is None:
            continue  # Its verifier needs the module; `convert_callees` has checked it.
        try:
            op.verify(verify_nested_ops=False)
        except OpError:
            raise
        except VerifyException as error:
            raise OpError(op, str(error)) from None


def tidy(function: Operation, must_wrap: Collection[Operation], index_bits: int) -> None:
    """Takes the repeated and unused values of the rules out of a new function."""
    wrap_index_arithmetic(function, must_wrap, index_bits)
    _gather_numbers(function)
    simplify(function, index_bits, folds=False)
    dead = Usage(function.regions[0].block).dead
    for op in reversed(list(ops_within(function))):
        if op in dead:
            block_of(op).erase_op(op)

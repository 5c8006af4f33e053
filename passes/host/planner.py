"""Converts a function into an `nv.host` whose device code still stands in line."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import lru_cache
from math import prod
from typing import TypeAlias, cast

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, NoneAttr
from xdsl.ir import Attribute, Block, BlockArgument, Operation, Region, SSAValue

from ... import dialect as nv
from ...dialect import Memory
from ...dialect.builder import Term
from ...dialect.builder.control import (
    Terms,
    building,
    current,
    index,
    known,
    terms_of,
    values_of,
)
from ...dialect.builder.terms import checked
from ...dialect.errors import describe, name_of
from ...dialect.ops.effects import is_pure
from ...dialect.types.layout import element_bits, is_memref, sizes_of
from ..convert.converter import Converted, allocated, on_behalf_of
from ..convert.properties import Unsupported
from ..convert.structured import Operand, Structured
from ..convert.symbols import HOST_OPS, Symbols
from ..convert.views import Storage, View, converted_type
from ..fusion.planner import Callees, Planner
from ..fusion.statements import Statement
from .views import host_buffer

HostRule: TypeAlias = Callable[[Operation, "HostPlanner"], Sequence[Converted] | None]

_CONTROL = (
    *("scf.for", "scf.if", "scf.while", "scf.index_switch"),
    *("affine.for", "affine.if"),
)
_MOST_REGISTER_BITS = 8 << 10


def needs_the_host(symbols: Symbols, op: Operation) -> bool:
    """Whether a kernel cannot do it."""
    name = name_of(op)
    if name in (*_CONTROL, "arith.select", "ub.poison"):
        return any(map(is_memref, (*op.operand_types, *op.result_types)))
    if name in ("memref.alloc", "memref.alloca"):
        return not all(map(_fits_registers, op.result_types))
    return name in HOST_OPS or (name == "func.call" and symbols.callee(op) is None)


def _fits_registers(type: Attribute) -> bool:
    if not is_memref(type) or not isinstance(type.memory_space, NoneAttr):
        return True
    sizes = [size or 0 for size in sizes_of(type)]
    return 0 < prod(sizes) * element_bits(type.element_type) <= _MOST_REGISTER_BITS


class HostPlanner(Planner):
    """A serial loop or a branch around parallel work is the host's, and so may carry buffers."""

    FOR_HOST = True

    def __init__(
        self,
        function: nv.HostFuncOp,
        symbols: Symbols,
        index_bits: int,
        callees: Callees,
        rules: Mapping[str, HostRule],
        for_host: Collection[Operation],
    ) -> None:
        """`for_host` has the functions that hold an op which needs the host."""
        super().__init__(function.body.block, symbols, index_bits, callees)
        self._function, self._rules, self._for_host = function, rules, for_host
        self.globals: dict[str, nv.GlobalOp] = {}
        self._global_views: dict[str, View] = {}
        self._open: list[Operation | None] = []
        """The ops being converted; None for one that is no control flow of the host's."""
        self._newest_outside_loop = -1
        self._newest = -1
        self._asserted: set[tuple[Block, frozenset[object]]] = set()

    def convert_function(self, old: Operation) -> None:
        results = self.block(old.regions[0], terms_of(self._function.args))
        end = old.regions[0].block.last_op or old
        with on_behalf_of(end):
            outputs = self._function.function_type.outputs.data
            if len(results) != len(outputs):
                raise Unsupported(f"must return {len(outputs)} values")
            returned = [self._result(end, *pair) for pair in zip(results, outputs, strict=True)]
            self._end_run()
            nv.HostReturnOp(*values_of(returned))
        self._function.restrict(*self.emit_runs())

    def _result(self, end: Operation, value: SSAValue, type: Attribute) -> Term:
        if not is_memref(type):
            return self.term(value)
        view = self.view(value)
        if not isinstance(cast(MemRefType, value.type).layout, NoneAttr):
            source, view = view, self._temporary(type, view.sizes, "result")
            self.copy_elements(end, source, view)
        if view.storage.is_temporary and view.storage.memory.value.name_hint == "temporary":
            view.storage.memory.named("result")
        return host_buffer(view, type)

    def convert(self, op: Operation) -> None:
        name = name_of(op)
        is_control = name in _CONTROL and self._is_at_grid_level and self._holds_host_code(op)
        self._open.append(op if is_control else None)
        with on_behalf_of(op):
            self._require_known_offset(op)
            if is_control:
                self._convert_control(op)
            elif name == "memref.get_global" or (
                name in self._rules and needs_the_host(self.symbols, op)
            ):
                self._convert_host_op(op)
            else:
                super().convert(op)
                if name == "memref.cast" and self._is_at_grid_level:
                    self._check_cast(op)
        self._open.pop()

    def _require_known_offset(self, op: Operation) -> None:
        """A carried view is its first element's address, and has lost that of its allocation."""
        is_used = name_of(op) == "memref.extract_strided_metadata" and any(
            result.first_use for result in op.results[:2]
        )
        if (is_used or name_of(op) == "memref.reinterpret_cast") and op.operands:
            storage = self.view(op.operands[0]).storage
            if storage.is_carried and cast(MemRefType, storage.memory.type).get_offset() is None:
                raise Unsupported(
                    "needs the offset of a view that comes out of a loop, a branch or a select; "
                    "use memref.subview, or pass the whole buffer and the offset along instead"
                )

    def _check_cast(self, op: Operation) -> None:
        """What follows relies on the sizes that the new type states."""
        if is_memref(type := op.results[0].type):
            pairs = zip(sizes_of(type), self.view(op.results[0]).sizes, strict=True)
            self._require_equal([(index(n), size) for n, size in pairs if n is not None])

    def _holds_host_code(self, op: Operation) -> bool:
        return self._holds_work(op, with_itself=False) or any(
            needs_the_host(self.symbols, each) or self.symbols.callee(each) in self._for_host
            for each in op.walk()
        )

    def _convert_control(self, op: Operation) -> None:
        self._end_run()
        outer = self._newest_outside_loop
        if name_of(op).endswith(("for", "while")):
            self._newest_outside_loop = self._newest
        self._convert(op)
        self._newest_outside_loop = outer

    def _convert_host_op(self, op: Operation) -> None:
        if name_of(op) != "memref.get_global" and not self._is_at_grid_level:
            raise Unsupported("is for the host, so it cannot stand in a parallel loop or in linalg")
        results = self._rules[name_of(op)](op, self) or ()
        self.bind(op.results[: len(results)], results)
        # All work goes to one stream, so a gpu.async.token says nothing.
        self.values.update({token: index(0) for token in op.results[len(results) :]})

    def block(
        self,
        region: Region,
        arguments: Sequence[Converted] = (),
        skipping: Collection[Operation] = (),
    ) -> Sequence[SSAValue]:
        if not (self._open and self._open[-1] is region.parent):
            return super().block(region, arguments, skipping)
        self._grid_blocks.add(current().block)
        nv.SegmenterSetOp()
        passed = super().block(region, arguments, skipping)
        self._end_run()
        return passed

    def term(self, value: SSAValue) -> Term:
        if self._open and self._open[-1] and is_memref(value.type):
            return host_buffer(self.view(value), cast(MemRefType, converted_type(value.type)))
        return super().term(value)

    def bind(self, values: Sequence[SSAValue], converted: Sequence[Converted]) -> None:
        super().bind(values, converted)
        for value, new in zip(values, converted, strict=True):
            if isinstance(new, Term) and is_memref(new.type):
                storage, buffer = self.view(value).storage, new.value
                if self._open:
                    # A switch with no cases leaves no branch, but still gives a second name.
                    storage.is_carried = bool(self._open[-1]) or isinstance(buffer.owner, nv.IfOp)
                elif isinstance(buffer, BlockArgument):
                    storage.is_unmarked_argument = not self._function.is_restrict(buffer)

    def end_run(self) -> None:
        """Call it before a host op that reads or writes a buffer."""
        self._end_run()

    def copy_elements(self, op: Operation, source: Converted, target: View) -> None:
        """As a linalg.copy would, or a linalg.fill."""
        axes = tuple(range(len(target.sizes)))
        is_view = isinstance(source, View)
        nest = Structured(
            op,
            [Operand(source, axes if is_view else ())],
            [Operand(target, axes)],
            list(target.sizes),
            [True] * len(axes),
            list(zip(target.sizes, source.sizes, strict=True)) if is_view else [],
            kept=[0],
        )
        if not self._join_run(Statement(nest, self.FOR_HOST)):
            self._end_run()
            nv.SegmenterSetOp()
            self.distribute(op, nest.as_nest(self))

    def global_view(self, name: str, make: Callable[[], nv.GlobalOp]) -> View:
        if name not in self._global_views:
            with building(self._body, self._body.first_op):
                # It goes into the module once the whole function has been converted.
                self.globals[name] = op = make()
                self._body.detach_op(op)
                view = View.of(checked(nv.GetGlobalOp(name, op.type)).named(name))
            view.storage.serial_number = -1
            self._global_views[name] = view
        return self._global_views[name]

    def _join_run(self, statement: Statement) -> bool:
        for storage in statement.written:
            if storage.serial_number <= self._newest_outside_loop:
                _ = storage.memory  # The next iteration may read it.
        # As one kernel, a function fuses nothing in a loop or a branch, and so takes any arrays.
        is_joined = super()._join_run(statement)
        self._run.arguments_may_alias = any(self._open)
        return is_joined

    def _is_harmless(self, op: Operation) -> bool:
        return name_of(op) == "cf.assert" or is_pure(type(op)) or super()._is_harmless(op)

    def _require_equal(self, pairs: list[tuple[Term, Term]]) -> None:
        for pair in pairs:
            sides = frozenset(term.value if known(term) is None else known(term) for term in pair)
            if len(sides) > 1 and (key := (current().block, sides)) not in self._asserted:
                self._asserted.add(key)
                expected, found = sorted(pair, key=lambda term: known(term) is None)
                message = f"{_in_words(found)} must equal {_in_words(expected)}"
                nv.AssertEqualOp(message, expected.value, found.value)

    def _temporary(self, type: MemRefType, shape: Terms, name: str | None) -> View:
        if current().block not in self._grid_blocks:
            return View.of(allocated(type, Memory.REGISTER))
        sizes = [None if (size := known(each)) is None or size < 0 else size for each in shape]
        dynamic = [each for each, size in zip(shape, sizes, strict=True) if size is None]
        dense = _row_major(type.element_type, tuple(sizes))
        buffer = Term(nv.HostAllocOp(dense, values_of(dynamic)))
        buffer.value.name_hint = name or "temporary"
        storage = Storage(lambda: buffer, type.element_type, shape, is_temporary=True)
        self._newest = storage.serial_number
        return View.whole(storage)


@lru_cache(256)
def _row_major(element: Attribute, sizes: tuple[int | None, ...]) -> MemRefType:
    return MemRefType(element, [DYNAMIC_INDEX if size is None else size for size in sizes])


def _in_words(size: Term) -> str:
    op = size.value.owner
    if isinstance(op, nv.DimOp) and isinstance(buffer := op.buffer, BlockArgument):
        return f"dimension {op.dimension.data} of %{buffer.name_hint or f'arg{buffer.index}'}"
    if (number := known(size)) is not None:
        return str(number)
    return describe(size.value) if size.value.name_hint else "an operand's size"

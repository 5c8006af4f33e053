"""Builds a function anew in nv ops, by asking each upstream op's rule."""

from collections.abc import Callable, Collection, Generator, Sequence
from contextlib import contextmanager
from typing import TypeAlias, TypeVar

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.utils.exceptions import VerifyException

from ... import dialect as nv
from ...dialect import OpError
from ...dialect.builder import Term
from ...dialect.builder.control import (
    Nest,
    Terms,
    building,
    nested_loops,
    terms_of,
    values_of,
)
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.builder.terms import checked
from ...dialect.errors import describe, listed, name_of
from ...dialect.ops.functions import MAX_NESTING
from ...dialect.ops.memory.access import AccessOp
from ...dialect.ops.upstream import is_upstream
from ...dialect.types.layout import is_memref
from ...lowering.emitter import has_rule
from .affine import require_indices
from .properties import Unsupported
from .signatures import check_signature
from .symbols import Symbols
from .vectors import flat_type
from .views import View, converted_type

Converted: TypeAlias = Term | View
Rule: TypeAlias = Callable[[Operation, "Converter"], Converted | Sequence[Converted] | None]
_Rule = TypeVar("_Rule", bound=Rule)

RULES: dict[str, Rule] = {}
_TERMINATORS = {
    *("scf.yield", "scf.condition", "scf.reduce", "scf.reduce.return", "scf.forall.in_parallel"),
    *("affine.yield", "linalg.yield", "memref.alloca_scope.return", "memref.atomic_yield"),
    *("gpu.yield", "gpu.return", "gpu.terminator", "func.return"),
}


def converts(dialect: str, names: str) -> Callable[[_Rule], _Rule]:
    def register(rule: _Rule) -> _Rule:
        RULES.update({f"{dialect}.{name}": rule for name in names.split()})
        return rule

    return register


def no_conversion(op: Operation) -> Unsupported:
    if name_of(op) in ("memref.extract_aligned_pointer_as_index", "bufferization.dealloc"):
        return Unsupported(
            "has no conversion to nv; if mlir-opt's buffer deallocation made it, leave that out, "
            "since buffers are freed without it"
        )
    return Unsupported("has no conversion to nv; docs/upstream.md lists the ops that have")


class _Refusal(OpError):
    """An error that already names an op of the user's."""


@contextmanager
def on_behalf_of(op: Operation) -> Generator[None]:
    """Gives the op's location to the ops that are built inside, and to errors about the input.

    Any other exception is a bug in a rule, and passes through.
    """
    outer = OpBuilder.current()
    origin = outer and outer.origin
    if outer:
        outer.origin = op
    try:
        yield
    except _Refusal:
        raise
    except Unsupported as error:
        raise _Refusal(op, str(error)) from None
    # An nv op's verifier has rejected the types that the upstream op was written with.
    except VerifyException as error:
        types = f" as {listed(op.operand_types)} -> {listed(op.result_types)}"
        types *= bool(op.operands or op.results)
        raise _Refusal(op, f"cannot be converted{types}: {error}") from None
    finally:
        if outer:
            outer.origin = origin


class Converter:
    """Makes the code of one thread."""

    def __init__(
        self, symbols: Symbols, index_bits: int, must_inline: Collection[Operation]
    ) -> None:
        self.symbols, self.index_bits, self.must_inline = symbols, index_bits, must_inline
        self.calls: list[tuple[Operation, Operation]] = []
        """Each call that was made, and its function."""
        self.absorbed: set[Operation] = set()
        """The functions and globals that were copied in."""
        self.values: dict[SSAValue, Converted] = {}
        self.inlining: list[Operation] = []
        self.inlined_ops = 0
        self.must_wrap: set[Operation] = set()
        """The nv ops on `index` whose upstream originals wrap on overflow."""
        self.loop_indices: Terms = ()
        """What linalg.index gives."""
        self._depth = 0

    def distribute(self, op: Operation, nest: Nest) -> Terms:
        """Runs a nest whose iterations are independent."""
        return nested_loops(nest)

    def allocate(self, type: MemRefType, sizes: Terms, name: str | None) -> Converted:
        return allocated(type, nv.Memory.REGISTER, sizes)

    def get(self, value: SSAValue) -> Converted:
        if value not in self.values:
            raise Unsupported(f"{describe(value)} is used before it is defined")
        return self.values[value]

    def term(self, value: SSAValue) -> Term:
        if isinstance(found := self.get(value), View):
            raise Unsupported(
                f"cannot take or yield a memref ({value.type}); where a branch only broadcasts a "
                "size that may be 1, static sizes and canonicalize take it out"
            )
        return found

    def terms(self, values: Sequence[SSAValue]) -> list[Term]:
        return [self.term(value) for value in values]

    def indices(self, values: Sequence[SSAValue]) -> list[Term]:
        return list(require_indices(self.terms(values)))

    def view(self, value: SSAValue) -> View:
        if not isinstance(found := self.get(value), View):
            raise Unsupported(f"needs a ranked memref, not {value.type}")
        return found

    def bind(self, values: Sequence[SSAValue], converted: Sequence[Converted]) -> None:
        if len(values) != len(converted):
            raise Unsupported(f"has {len(values)} values, but needs {len(converted)}")
        for value, new in zip(values, converted, strict=True):
            if isinstance(new, Term):
                if new.type != flat_type(value.type) and not is_memref(new.type):
                    raise Unsupported(f"gives {new.type} where {value.type} is written")
                new.value.name_hint = new.value.name_hint or value.name_hint
                new = View.of(new) if is_memref(new.type) else new
            self.values[value] = new

    def block(
        self,
        region: Region,
        arguments: Sequence[Converted] = (),
        skipping: Collection[Operation] = (),
    ) -> Sequence[SSAValue]:
        """Converts a region's ops in place of the op, and gives its terminator's own operands."""
        if len(region.blocks) > 1:
            raise Unsupported("has a region of several blocks, which only cf's branches may join")
        if self._depth == MAX_NESTING:
            raise Unsupported(f"regions and calls are nested more than {MAX_NESTING} deep")
        if region.first_block is None:
            return ()
        self.bind(region.block.args, arguments)
        self._depth += 1
        ops = list(region.block.ops)
        end = ops.pop() if ops and name_of(ops[-1]) in _TERMINATORS else None
        for op in ops:
            if op not in skipping:
                self.convert(op)
        self._depth -= 1
        return end.operands if end else ()

    def inline(self, region: Region, arguments: Sequence[Converted] = ()) -> list[Term]:
        return self.terms(self.block(region, arguments))

    def convert(self, op: Operation) -> None:
        with on_behalf_of(op):
            self._convert(op)

    def _convert(self, op: Operation) -> None:
        # A lowering that the user registered for an upstream op comes first.
        if not (is_upstream(op) and not has_rule(op)) and op.name != "func.call":
            return self.copy(op)
        name = name_of(op)
        if (rule := RULES.get(name) or RULES.get(f"{name.partition('.')[0]}.*")) is None:
            raise no_conversion(op)
        check_signature(op)
        results = rule(op, self)
        self.bind(op.results, [results] if isinstance(results, Term | View) else results or ())

    def copy(self, op: Operation) -> None:
        """For an nv op, or one of the user's own."""
        operands = [self.get(operand) for operand in op.operands]
        if isinstance(op, AccessOp) and isinstance(view := self.get(op.accessed), View):
            memory, at = view.place(self.terms(op.subscripts))
            operands[op.operands.index(op.accessed) :] = [memory, *at]
        elif isinstance(op, nv.TileAccessOp) and not (view := self.view(op.buffer)).is_plain:
            from .tile_views import access_through  # Few programs need it.

            return self.bind(op.results, access_through(view, op, self.term))
        elif isinstance(op, nv.DimOp):
            return self.bind(op.results, [self.view(op.buffer).sizes[op.dimension.data]])
        copy = op.clone_without_regions(clone_operands=False)
        copy.operands = [whole(operand).value for operand in operands]
        for old, new in zip(op.regions, copy.regions, strict=True):
            for block in old.blocks:
                with building(inner := Block(arg_types=block.arg_types)):
                    self.block(old, terms_of(inner.args))
                new.add_block(inner)
        self.bind(op.results, terms_of(copy.results))


def whole(value: Converted) -> Term:
    if isinstance(value, Term):
        return value
    if not value.is_plain:
        raise Unsupported("takes a view of a buffer, which only loads, stores and calls can")
    return value.storage.memory


def allocated(type: MemRefType, unmarked: nv.Memory, sizes: Terms = ()) -> Term:
    return checked(nv.AllocOp(converted_type(type, unmarked), sizes=values_of(sizes)))

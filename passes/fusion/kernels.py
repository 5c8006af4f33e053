"""Replaces each function that stands for a grid's work with one kernel, of several launches."""

from functools import reduce

from xdsl.dialects.builtin import (
    ArrayAttr,
    MemRefType,
    ModuleOp,
    StringAttr,
    UnitAttr,
)
from xdsl.ir import Operation

from ... import dialect as nv
from ...analysis.indices.formulas import Formulas
from ...dialect import OpError, marks
from ...dialect.builder import Term
from ...dialect.builder.control import Terms, index, terms_of
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.errors import listed, warn
from ...lowering.names import is_kernel_name
from ..convert.converter import on_behalf_of
from ..convert.functions import tidy, verify_converted
from ..convert.properties import Unsupported, find, items
from ..convert.symbols import Symbols, is_private, replace_functions, symbol_of
from ..convert.views import Storage, View, converted_type
from ..device_code import is_device_op
from ..rewriting import add_workspace
from ..simt.splitting import MOST_LAUNCHES
from .pins import joined_pins
from .planner import Callees, Planner, callees_in, has_parallel_loop

_ADVICE = "nv-make-host-programs makes a host function and its kernels of it"


def make_kernels(
    module: ModuleOp, index_bits: int, only_callable: bool, warns: bool
) -> dict[str, OpError]:
    """A function that cannot become one is left as it is; the result says why, by its name."""
    symbols = Symbols(module)
    callees = callees_in(symbols)
    device = symbols.reached_from(symbols.holding(is_device_op))
    host = symbols.host_only() - device
    candidates = set(callees.with_work) - device - host
    inlined = {symbols.callee(op) for function in candidates for op in function.walk()}
    kernels: dict[Operation, Operation] = {}
    failures: dict[str, OpError] = {}
    absorbed: set[Operation] = set()
    for old in (function for function in symbols.functions if function in candidates):
        if old in inlined and (is_private(old) or _returned(old)):
            continue
        try:
            with on_behalf_of(old):
                kernel = _empty_kernel(old)
                if only_callable and not is_kernel_name(kernel.sym_name.data):
                    raise Unsupported(f"has a name that no kernel can have; {_ADVICE}")
                c = _KernelPlanner(kernel, symbols, index_bits, callees)
                with OpBuilder(kernel.body.block, None, old).active():
                    c.block(old.regions[0], terms_of(kernel.args))
                    c.finish()
            verify_converted(kernel)
            tidy(kernel, c.must_wrap, index_bits)
        except OpError as error:
            failures[symbol_of(old) or ""] = error
        else:
            kernels[old] = kernel
            absorbed |= c.absorbed
            if warns and c.first_in_one_block:
                _warn_of_one_block(c.first_in_one_block, kernel)
    staying = [*host, *(symbols.by_name[name] for name in failures)]
    replace_functions(module, symbols, kernels, staying, absorbed)
    return failures


def _warn_of_one_block(op: Operation, kernel: nv.KernelOp) -> None:
    warn(
        op,
        "runs on one block, since it is in a serial loop or a branch and "
        f"@{kernel.sym_name.data} is kept as one kernel; for a launch at each step, call it "
        "through load, or run nv-make-host-programs first",
    )


class _KernelPlanner(Planner):
    """Temporaries become workspaces, and a serial loop around parallel work gets one block."""

    def __init__(
        self, kernel: nv.KernelOp, symbols: Symbols, index_bits: int, callees: Callees
    ) -> None:
        super().__init__(kernel.body.block, symbols, index_bits, callees)
        self._kernel, self._formulas = kernel, Formulas(())
        self._equal: dict[tuple[str, str], None] = {}
        self._pinned: list[Operation] = []

    def _pin(self, start: nv.SegmenterSetOp, ops: list[Operation]) -> None:
        self._pinned += ops
        self._kernel.schedule = joined_pins(self._pinned)

    def _require_equal(self, pairs: list[tuple[Term, Term]]) -> None:
        for a, b in pairs:
            one, other = (self._formulas.formula(size.value) for size in (a, b))
            if one and other and one != other and (other, one) not in self._equal:
                self._equal[one, other] = None

    def _temporary(self, type: MemRefType, shape: Terms, name: str | None) -> View:
        length = reduce(Term.__mul__, shape or [index(1)])

        def workspace() -> Term:
            if (formula := self._formulas.formula(length.value)) is None:
                raise Unsupported(
                    f"needs a temporary {type}, whose size must follow from the arguments alone"
                )
            unique = f"{name or 'temporary'}_buffer{len(self._kernel.args)}"
            buffer = add_workspace(self._kernel, type.element_type, unique, formula)
            self._kernel.mark(self._kernel.args[-1], marks.TEMPORARY, UnitAttr())
            return Term(buffer)

        storage = Storage(workspace, type.element_type, shape, is_temporary=True, is_flat=True)
        return View.whole(storage)

    def finish(self) -> None:
        """Call it while building the kernel's block."""
        for argument in self.emit_runs():
            self._kernel.mark(argument, marks.RESTRICT, UnitAttr())
        _drop_needless_splits(self._kernel)
        launches = 1 + sum(isinstance(op, nv.SegmenterSetOp) for op in self._body.ops)
        if launches > MOST_LAUNCHES:
            raise Unsupported(
                f"needs {launches} launches, but a kernel can make {MOST_LAUNCHES}; {_ADVICE}"
            )
        self._kernel.runs_once = UnitAttr()
        if self._equal:
            formulas = (StringAttr(formula) for pair in self._equal for formula in pair)
            self._kernel.equal_formulas = ArrayAttr(formulas)


def _drop_needless_splits(kernel: nv.KernelOp) -> None:
    """Code without a parallel loop needs no launch of its own."""
    has_work = False
    for op in list(kernel.body.block.ops):
        if isinstance(op, nv.SegmenterSetOp):
            if not has_work:
                kernel.body.block.erase_op(op)
            has_work = False
        else:
            has_work |= has_parallel_loop(op)


def _returned(function: Operation) -> list[object]:
    end = function.regions[0].blocks[-1].last_op
    return list(end.operand_types) if end else []


def _empty_kernel(function: Operation) -> nv.KernelOp:
    types = function.regions[0].blocks[0].arg_types
    if any(type.name == "tensor" for type in types):
        raise Unsupported(f"takes tensors, which a kernel cannot; {_ADVICE}")
    if returned := _returned(function):
        raise Unsupported(f"returns {listed(returned)}, but a kernel returns nothing; {_ADVICE}")
    kernel = nv.KernelOp(symbol_of(function) or "", [*map(converted_type, types)])
    kernel.location = function.location
    if given := items(find(function, "arg_attrs")):
        kernel.properties["arg_attrs"] = ArrayAttr(given)
    return kernel

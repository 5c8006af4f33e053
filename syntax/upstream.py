"""Reads MLIR's ops in either form, whether or not xDSL has them and their attributes.

Both forms give the same unregistered op. xDSL's class is used only for text that we cannot read.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any, cast

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import Attribute, Operation, Region
from xdsl.ir.affine import AffineMap, AffineSet
from xdsl.irdl import IRDLOperation
from xdsl.parser import Parser
from xdsl.utils.exceptions import ParseError

from ..dialect.ops.upstream import UPSTREAM_DIALECTS
from .affine import SemiAffineParser
from .constants import attribute_of, parse_constant, resource_bytes
from .dense import DenseAttr, Elements
from .formats import FORMS, Form, OpReader
from .named_ops import NAMED_OPS
from .names import forget_made_up_names
from .scanner import Scanner
from .transform_scripts import SCRIPT, skip_script
from .unregistered import attribute_class, find, op_class

_GENERIC = re.compile(r'(?:%[\w$.-]++|[\s\d,:=]++|//[^\n]*+)*+"')
_CONSTANTS = {"arith.constant": "value", "memref.global": "initial_value"}


def is_upstream_name(name: str) -> bool:
    return name.partition(".")[0] in UPSTREAM_DIALECTS


@cache
def forms() -> Mapping[str, Form]:
    """A program of nv ops does not pay for the tables."""
    for family in ("scalar", "shaped", "control", "affine", "gpu", "vector", "linalg"):
        import_module(f".ops_{family}", __package__)
    return FORMS


class UpstreamContext(Context):
    """Outside xDSL's own syntax, upstream's attributes are kept as text, since xDSL lacks some."""

    is_in_xdsl_syntax = is_in_upstream_op = False

    def get_optional_attr(self, name: str) -> type[Attribute] | None:
        if not is_upstream_name(name):
            known = super().get_optional_attr(name)
            # Such as a gpu.module's #nvvm.target, which has no bearing on us.
            is_passed_over = self.is_in_upstream_op and not name.startswith("nv.")
            return known or (attribute_class(name, False) if is_passed_over else None)
        known = super().get_optional_attr(name) if self.is_in_xdsl_syntax else None
        return known or attribute_class(name, False)


@dataclass
class OpenOp:
    """An op that is being parsed."""

    start: int
    name: str = ""
    is_custom: bool = False
    has_region: bool = False
    end: int = -1
    """Where the token after it is."""


class _CustomSyntax:
    """What xDSL's parser asks of an op's class."""

    def __init__(self, name: str) -> None:
        self._name = name

    def dialect_name(self) -> str:
        return self._name.partition(".")[0]

    def parse(self, parser: "UpstreamParser") -> Operation:
        return parser.parse_custom(self._name)


class UpstreamParser(Scanner):
    def __init__(
        self, context: UpstreamContext, text: str, name: str, native: Collection[str] = ()
    ) -> None:
        """The ops named in `native` get xDSL's classes, where they are in custom syntax."""
        super().__init__(context, text, name)
        self._context, self._native = context, native
        context.is_in_upstream_op = True  # For aliases.
        self.open_ops: list[OpenOp] = []
        self.last_op = OpenOp(0)
        # The kernel that is outlined from one names its parameters after the values that it uses.
        self._keeps_names = re.search(r"gpu\.launch\b", text) is not None
        self._resources: dict[str, str] = {}
        self._awaiting: list[tuple[Operation, OpenOp, Elements]] = []
        self._scripts: list[Operation] = []
        """What stands for each transform script until the module is complete."""

    def parse_operation(self) -> Operation:
        if SCRIPT.match(self.text, self.pos):
            skip_script(self)
            self._scripts.append(script := op_class("transform.sequence").create())
            return script
        context, own = self._context, OpenOp(self.pos)
        self.open_ops.append(own)
        outer = context.is_in_xdsl_syntax, context.is_in_upstream_op
        op = super().parse_operation()
        op.location = self.op_location()
        self._complete(op, own)
        if not self._keeps_names and (is_upstream_name(own.name) or own.name == "func.func"):
            forget_made_up_names(op, own.name)
        context.is_in_xdsl_syntax, context.is_in_upstream_op = outer
        own.end, self.last_op = self.pos, self.open_ops.pop()
        return op

    def _complete(self, op: Operation, own: OpenOp) -> None:
        if own.name in NAMED_OPS and op.name != own.name:
            from .ops_linalg import complete

            complete(op)
        elif own.name in _CONSTANTS:
            value = find(op, _CONSTANTS[own.name])
            if isinstance(value, DenseAttr) and value.data.raw is None:
                self._awaiting.append((op, own, value.data))
        elif own.name.startswith(("func.", "builtin.")) and isinstance(op, IRDLOperation):
            # Such as no_inline, for which xDSL's verifier would refuse the op.
            for key in op.properties.keys() - op.get_irdl_definition().properties.keys():
                op.attributes[key] = op.properties.pop(key)

    def parse_optional_region(
        self, arguments: Sequence[Parser.Argument] | None = None
    ) -> Region | None:
        if self.open_ops:
            self.open_ops[-1].has_region = True
        return super().parse_optional_region(arguments)

    def _in_full(self, name: str) -> str:
        """An op may leave out the dialect of one around it, as `return` does."""
        for dialect in reversed(self.state.dialect_stack):
            full = f"{dialect}.{name}"
            if full in forms() if is_upstream_name(full) else self.ctx.get_optional_op(full):
                return full
        return name

    def op_named(self, name: str, usual: Callable[[str], type[Operation]]) -> type[Operation]:
        own, context = self.open_ops[-1], self._context
        own.is_custom = not _GENERIC.match(self.text, own.start)
        if "." not in name and not context.allow_unregistered:
            name = self._in_full(name)
        own.name, is_upstream = name, is_upstream_name(name)
        context.is_in_upstream_op = is_upstream or name.startswith(("func.", "builtin."))
        context.is_in_xdsl_syntax = False
        if not is_upstream:
            return usual(name)
        if not own.is_custom:
            return op_class(name)
        if name in forms() and name not in self._native:
            return cast(Any, _CustomSyntax(name))
        context.is_in_xdsl_syntax = True
        return usual(name)

    def parse_custom(self, name: str) -> Operation:
        start = self.pos
        try:
            FORMS[name].read(reader := OpReader(self, name))
        except (ParseError, ValueError):
            # xDSL writes some ops in a syntax of its own. A region cannot be read twice.
            end = self.pos
            if not self.open_ops[-1].has_region and (op := self._as_xdsl_reads(name, start)):
                return op
            self.resume_from(end)
            raise
        return reader.finish()

    def _as_xdsl_reads(self, name: str, start: int) -> Operation | None:
        self.resume_from(start)
        self._context.is_in_xdsl_syntax, depth = True, len(self.open_ops)
        try:
            return self.ctx.get_op(name).parse(self)
        # Its parsers raise all sorts, and our own error says more.
        except Exception:
            del self.open_ops[depth:]
            return None

    def parse_affine_map(self) -> AffineMap:
        return SemiAffineParser(self.state).parse_affine_map()

    def parse_affine_set(self) -> AffineSet:
        return SemiAffineParser(self.state).parse_affine_set()

    def attribute_entry(self, usual: Callable[[], tuple[str, Attribute]]) -> tuple[str, Attribute]:
        name = self.token.text
        if not self.open_ops or _CONSTANTS.get(self.open_ops[-1].name) != name:
            return usual()
        self.consume()
        return name, parse_constant(self)[0] if self.accept("=") else UnitAttr()

    def alias(self, usual: Callable[[], None]) -> None:
        start, name = self.pos, self.consume().text
        self.accept("=")
        value = self.pos
        self.resume_from(start)
        usual()
        self.alias_positions[name] = value

    def file_metadata(self) -> None:
        def entries(end: str, path: tuple[str, ...]) -> None:
            while not self.accept(end):
                key = self.parse_identifier_or_str_literal()
                self.require(":")
                if len(path) < 2:
                    self.require("{")
                    entries("}", (*path, key))
                elif path == ("dialect_resources", "builtin"):
                    self._resources[key] = self.consume().text[1:-1]
                else:
                    self.consume()
                self.accept(",")

        self.require("{-#")
        entries("#-}", ())

    def parse_module(self, allow_implicit_module: bool = True) -> ModuleOp:
        module = super().parse_module(allow_implicit_module)
        for script in self._scripts:
            script.detach()
        data = cache(resource_bytes)
        for op, own, elements in self._awaiting:
            if (key := elements.resource) in self._resources:
                try:
                    value = attribute_of(Elements.of(elements.type, data(self._resources[key])))
                except ValueError as error:
                    self.raise_error(f"{own.name}: in the resource {key}: {error}", own.start)
                op.properties[_CONSTANTS[own.name]] = value
        return module

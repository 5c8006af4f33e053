"""Defines the custom operator for one way of calling one kernel.

PyTorch's caches on disk know an operator by its name alone. So the name ends in a digest of its
schema and of the formulas for its results, and one that we choose has the kernel's code in it too.
"""

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from enum import Enum
from hashlib import sha256
from itertools import count
from keyword import iskeyword
from threading import RLock
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
import torch
from torch._library.custom_ops import CustomOpDef
from torch._library.effects import EffectType

from ...dialect.errors import counted
from ..errors import ArgumentError
from .internals import without_dispatch_modes, without_function_modes
from .memory import may_overlap, reach
from .outputs import Outputs
from .templates import OPERANDS, Node, Plain, joined

if TYPE_CHECKING:
    from ..tracing import Interface, Traceable

NAMESPACE = "xdsl_nv"
_SCHEMA_TYPES = {"tensor": "Tensor", "boxed float": "Tensor", "int": "SymInt"}
_EXAMPLES = {"bool": True, "int": 1, "float": 1.0, "complex": 1j}


class Template(NamedTuple):
    """A call without its operands."""

    arguments: tuple[Node, ...]
    keywords: tuple[tuple[str, Node], ...]

    @staticmethod
    def of(plain: Plain) -> "Template":
        arguments, keywords = plain
        return Template((*map(Node.of, arguments),), tuple((n, Node.of(v)) for n, v in keywords))

    def walk(self) -> Iterator[Node]:
        for node in (*self.arguments, *(node for _, node in self.keywords)):
            yield from node.walk()

    def joined(
        self, operands: Sequence[Any], constants: Sequence[Any]
    ) -> tuple[list[Any], dict[str, Any]]:
        arguments = [joined(node, operands, constants) for node in self.arguments]
        return arguments, {name: joined(node, operands, constants) for name, node in self.keywords}


class _Operand(NamedTuple):
    name: str
    kind: str
    is_written: bool


class Operator:
    """It lasts as long as the process, and so does its kernel: any graph may refer to it."""

    name: str
    definition: CustomOpDef

    def __init__(
        self,
        kernel: "Traceable",
        interface: "Interface",
        template: Template,
        constants: Sequence[Any],
    ) -> None:
        self._kernel, self._interface = kernel, interface
        self._template, self._constants = template, constants
        self._operands = _operands_of(interface, template)
        self._tensors = [n for n, each in enumerate(self._operands) if each.kind == "tensor"]
        self.outputs = Outputs(interface, template.arguments, constants)
        if self.outputs.has_arrays and not self._tensors:
            raise ArgumentError(
                f"@{interface.name} takes no tensor, so its results would be NumPy's, which a "
                "graph cannot hold; call it before tracing"
            )
        written = tuple(n for n, each in enumerate(self._operands) if each.is_written)
        # PyTorch keeps the order only of operators that mutate nothing.
        self.copied = written if self.outputs.has_state else ()
        """The operands of which it writes a copy, and returns that after its results."""
        self._mutated = () if self.copied else written
        self._pairs = [(r, w) for r in self._tensors if r not in written for w in self._mutated]

    @property
    def _schema(self) -> str:
        parameters = (
            f"{_SCHEMA_TYPES.get(kind, 'Scalar')}{f'(a{n}!)' * (n in self._mutated)} {name}"
            for n, (name, kind, _) in enumerate(self._operands)
        )
        results = ["Tensor"] * (len(self.outputs.results) + len(self.copied))
        returned = "Tensor" if len(results) == 1 else f"({', '.join(results)})"
        return f"({', '.join(parameters)}) -> {returned}"

    @property
    def contract(self) -> str:
        """All that PyTorch's compilers take from it."""
        return _digest(self._schema, self.outputs.contract, self.copied)

    def define(self, name: str) -> None:
        self.name = name
        self.definition = torch.library.custom_op(
            f"{NAMESPACE}::{name}",
            self._run,
            mutates_args=[self._operands[n].name for n in self._mutated],
            schema=self._schema,
            tags=[torch.Tag.needs_exact_strides],
        )
        self.definition.register_fake(self._fake)  # pyright: ignore[reportUnknownMemberType]
        if self.outputs.has_state or not (self._mutated or self.outputs.results):
            self.definition.register_effect(EffectType.ORDERED)

    def _run(self, *given: Any) -> Any:
        operands = list(given)
        for n in self.copied:
            operands[n] = _copy(given[n])
        # Inductor drops the copy in `y = x.clone(); kernel(x, y)`, and passes x for both. In a
        # graph without mutation, what is only read has the values from before the call.
        for read, written in self._pairs:
            if may_overlap(operands[read], given[written]):
                operands[read] = _copy(given[read])
        arguments, keywords = self._template.joined(operands, self._constants)
        if self._interface.types is None:
            self._check_writes(arguments, keywords)
        returned = self._kernel._run_untraced(arguments, keywords)  # pyright: ignore[reportPrivateUsage]
        return _bare([*self.outputs.as_tensors(returned), *(operands[n] for n in self.copied)])

    def _check_writes(self, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> None:
        """A Python kernel is built again if a global changes, of which a graph knows nothing."""
        now = self._kernel._interface(arguments, keywords)  # pyright: ignore[reportPrivateUsage]
        if others := now.written - self._interface.written:
            raise ArgumentError(
                f"@{now.name} now writes %{min(others)}, which it "
                f"did not when it became the operator {NAMESPACE}::{self.name}; trace it again, "
                "after torch.compiler.reset(), or pass what has changed as an nv.Const"
            )

    def _fake(self, *operands: Any) -> Any:
        device = operands[self._tensors[0]].device if self._tensors else None
        originals = (operands[n] for n in self.copied)
        copies = (each.new_empty_strided(each.shape, each.stride()) for each in originals)
        return _bare([*self.outputs.empty(operands, device), *copies])


def _copy(tensor: torch.Tensor) -> torch.Tensor:
    """With the same strides, which `clone` keeps only if they leave no gaps."""
    span = tensor.as_strided((reach(tensor),), (1,))
    return span.clone().as_strided(tensor.shape, tensor.stride())


def _bare(tensors: Sequence[torch.Tensor]) -> Any:
    return tuple(tensors) if len(tensors) > 1 else next(iter(tensors), None)


def _digest(*parts: object) -> str:
    return sha256(ascii(parts).encode()).hexdigest()[:12]


def _identifier(text: str) -> str:
    name = re.sub(r"[^0-9A-Za-z]+", "_", text).strip("_")
    return name if name[:1].isalpha() and not iskeyword(name) else f"arg_{name}"


def _named(interface: "Interface", template: Template) -> list[tuple[str, Node]]:
    return [*zip(interface.parameters, template.arguments, strict=False), *template.keywords]


def _operands_of(interface: "Interface", template: Template) -> list[_Operand]:
    operands: dict[int, _Operand] = {}
    # PyTorch passes operands by keyword to functions that have these parameters of their own.
    taken = {"self", "keyset", "op", "func", "mode", "ctx", "cls", "target", "args", "kwargs"}
    for parameter, root in _named(interface, template):
        nodes = [node for node in root.walk() if node.kind in OPERANDS]
        for number, node in enumerate(nodes):
            name = _identifier(parameter) + f"_{number}" * (len(nodes) > 1)
            while name in taken:
                name += "_"
            taken.add(name)
            is_written = node.kind == "tensor" and parameter in interface.written
            first = operands.get(node.detail, _Operand(name, node.kind, False))
            operands[node.detail] = first._replace(is_written=first.is_written or is_written)
    return [*operands.values()]


def _described(value: Any) -> tuple[str, int | None]:
    """Text that another process would give too, and the address if that does not say it all."""
    if isinstance(value, np.ndarray | np.generic):
        array = cast(Any, value)
        address = id(array) if isinstance(value, np.ndarray) else None
        return _digest(array.dtype, array.shape, array.tobytes()), address
    plain = (int, float, complex, str, bytes, range, Enum, np.dtype, torch.dtype, type(None))
    return (repr(value), None) if isinstance(value, plain) else ("", id(value))  # pyright: ignore[reportUnknownArgumentType]


def _interface_of(
    kernel: "Traceable", template: Template, forms: Sequence[Any], constants: Sequence[Any]
) -> "Interface":
    """From small real tensors of the same dtypes and ranks."""
    kinds = {node.detail: node.kind for node in template.walk() if node.kind in OPERANDS}
    with without_dispatch_modes(), without_function_modes():
        examples = [
            torch.zeros((1,) * form[1], dtype=form[0], device="cpu") if form else _EXAMPLES[kind]
            for kind, form in zip(kinds.values(), forms, strict=True)
        ]
        return kernel._interface(*template.joined(examples, constants))  # pyright: ignore[reportPrivateUsage]


def _check(interface: "Interface", template: Template, constants: Sequence[Any]) -> None:
    name, given = f"@{interface.name}", len(template.arguments)
    if interface.types is not None and given != len(interface.types):
        names = ", ".join(f"%{each}" for each in interface.parameters)
        wanted = counted(len(interface.types), "argument")
        raise ArgumentError(f"{name} takes {wanted} ({names}), not {given}")
    for parameter, root in _named(interface, template):
        for node in (each for each in root.walk() if each.kind == "object"):
            real = cast(object, constants[node.detail])
            found = [repr(vars(real).get(each)) for each in node.names]
            if found != [repr(constants[part.detail]) for part in node.parts]:
                raise ArgumentError(
                    f"{name}: %{parameter} is made or changed in the compiled function; "
                    "do that outside it, or use a frozen dataclass"
                )
    passed = dict(_named(interface, template))
    stream = None if "stream" in interface.parameters else passed.get("stream")
    if stream and not (stream.kind == "constant" and constants[stream.detail] is None):
        raise ArgumentError(
            f"{name}: a graph runs on PyTorch's current stream, so a traced call takes no stream=; "
            "use `with torch.cuda.stream(stream)`"
        )
    for parameter in sorted(interface.written - passed.keys()):
        raise ArgumentError(f"{name}: %{parameter} is written, so a traced call must pass it")


_lock = RLock()
_operators: dict[Hashable, Operator] = {}
_names: set[str] = set()


def operator_for(
    kernel: "Traceable",
    plain: Plain,
    forms: Sequence[Any],
    constants: Sequence[Any],
    name: str | None = None,
) -> Operator:
    """`forms` has the dtype and the rank of each operand that is a tensor, and else None."""
    template = Template.of(plain)
    for label, root in (*enumerate(template.arguments, 1), *template.keywords):
        for node in (each for each in root.walk() if each.kind == "refused"):
            raise ArgumentError(f"in a traced call of {kernel!r}, argument {label} {node.detail}")
    interface = _interface_of(kernel, template, forms, constants)
    _check(interface, template, constants)
    described = [*map(_described, constants)]
    key = id(kernel), interface.identity, template, *described, name
    with _lock:
        if key not in _operators:
            operator = Operator(kernel, interface, template, constants)
            if name is None:
                texts = [text for text, _ in described]
                own = _digest(
                    interface.name, interface.identity, operator.contract, template, texts
                )
                operator.define(_unused(f"{_identifier(interface.name)}_{own}"))
            else:
                operator.define(f"{_claimed(name)}.v{operator.contract}")
            _operators[key] = operator
        _operators[key].outputs.check_ranks(forms)
        return _operators[key]


def _unused(name: str) -> str:
    """A program that is loaded twice has two sets of globals, perhaps on two devices."""
    names = (f"{name}_{n}" if n else name for n in count())
    return _claimed(next(each for each in names if each not in _names))


def _claimed(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) or iskeyword(name):
        raise ValueError(f"an operator's name must be an identifier, not {name!r}")
    if name in _names or hasattr(getattr(torch.ops, NAMESPACE), name):
        raise ValueError(
            f"{NAMESPACE}::{name} already stands for another kernel or another call of it; "
            "choose another name"
        )
    _names.add(name)
    return name

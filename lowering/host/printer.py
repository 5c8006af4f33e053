"""Prints a host function, with its launches expanded, as the statements of a C++ function.

They are calls of call.cuh, which makes the checks that the Python executor makes. An error is kept
in the call and makes the rest do nothing, so only loops and the end must ask for it.
"""

import re
from collections import ChainMap, defaultdict
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import cast

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Block, Operation, SSAValue

from ... import dialect as nv
from ...dialect import ArgumentAbi, KernelAbi, PointerType
from ...dialect.abi.alignment import ALIGNMENT
from ...dialect.arch import THREADS_PER_BLOCK_LIMIT
from ...dialect.numerics.dtypes import BF16, F16, INDEX, dtype_of
from ...dialect.ops.constant import constant_integer
from ...dialect.ops.host.arithmetic import is_integer
from ...dialect.positions import location_of
from ...dialect.traversal import body_of, is_terminator, ops_within
from ...dialect.types.layout import element_bits, given_strides, is_memref, layout_of, sizes_of
from ...dialect.types.tensor_maps import TensorMap, element_code
from ..literals import string_literal
from .globals import Globals
from .parameters import Parameters, Passed
from .scalars import expression, function_for, is_expression, name_hint

_SIMPLE = re.compile(r"-?\w+(\.(size|stride)\(\d+\))?")
_LONGEST_IN_PLACE = 60
_ALLOCATION_ALIGNMENT = 64


@dataclass
class Module:
    """What the launchers of one source share."""

    abi: Mapping[str, KernelAbi]
    namespace: str
    globals: Globals
    support: set[str] = field(default_factory=set[str])
    """The optional .cuh files that they need."""

    def address(self, kernel: str) -> str:
        return f"(const void*){f'::{self.namespace}' if self.namespace else ''}::{kernel}"


def _braced(items: Iterable[object]) -> str:
    return f"{{{', '.join(map(str, items))}}}"


def _position(op: Operation) -> str:
    at = location_of(op)
    return f"{at.filename.data}:{at.line.data}:{at.column.data}: " if at else ""


def _passed_on(block: Block) -> Sequence[SSAValue]:
    return end.operands if (end := block.last_op) and is_terminator(end) else ()


class Printer:
    def __init__(self, module: Module, parameters: Parameters, variant: Sequence[str] = ()) -> None:
        """`variant` has the kernels that a family's launcher has chosen, and put in `kernels`."""
        self._module, self._parameters, self._variant = module, parameters, variant
        self._names, self._bits = parameters.names, parameters.index_bits
        self._lines: list[str] = []
        self._depth = 0
        self._texts: dict[SSAValue, str] = {}
        self._users = defaultdict[SSAValue, list[Operation]](list)
        self._kernels: dict[str, str] = {}
        self._labels: dict[str, str] = {}
        self._checked = ChainMap[object, int]()
        """The checks that are in scope, and the alignment that each buffer is known to have."""

    def print(self, function: nv.HostFuncOp, signature: KernelAbi) -> list[str]:
        ops = list(ops_within(function))
        for op in reversed(ops):
            if not is_expression(op) or self._users[op.results[0]]:
                for operand in op.operands:
                    self._users[operand].append(op)
        for op in ops:
            if isinstance(op, nv.EnqueueOp) and op.text not in self._kernels:
                self._declare_kernel(op)
        passed = self._parameters.arguments
        for value, argument, parts in zip(function.args, signature.given, passed, strict=True):
            self._argument(value, argument, parts)
        self._check(signature.given, function.args)
        self._block(function.body.block)
        self._return(_passed_on(function.body.block))
        return self._lines

    # Values

    def _line(self, text: str) -> None:
        self._lines.append("  " * self._depth + text)

    def _of(self, values: Iterable[SSAValue]) -> list[str]:
        return [self._texts[value] for value in values]

    def _type(self, value: SSAValue) -> str:
        return self._parameters.value_type(value.type)

    def _define(self, value: SSAValue, text: str, hint: str = "") -> None:
        if not self._users[value]:
            return self._line(f"{text};")
        name = self._texts[value] = self._names.fresh(hint or name_hint(value))
        type = self._type(value)
        self._line(f"{f'{type} const' if type[-1] == '*' else f'const {type}'} {name} = {text};")

    def _expression(self, op: Operation) -> None:
        if not (users := self._users[result := op.results[0]]):
            return
        text = expression(op, self._of(op.operands), self._parameters)
        is_in_place = len(users) == 1 and users[0].parent is op.parent and not result.name_hint
        is_short = len(text) <= _LONGEST_IN_PLACE and not isinstance(op, nv.OptionOp)
        if _SIMPLE.fullmatch(text) or (is_in_place and is_short and not users[0].regions):
            self._texts[result] = text
        else:
            self._define(result, text)

    def _variables(
        self, values: Sequence[SSAValue], initial: Sequence[SSAValue] | None = None
    ) -> list[str]:
        for n, value in enumerate(values):
            hint = value.name_hint or ("carried" if initial else "chosen")
            name = self._texts[value] = self._names.fresh(hint)
            start = f" = {self._texts[initial[n]]}" if initial else "{}"
            unused = "" if self._users[value] else "[[maybe_unused]] "
            self._line(f"{unused}{self._type(value)} {name}{start};")
        return self._of(values)

    def _assign(self, names: Sequence[str], values: Sequence[SSAValue]) -> None:
        changed = {n: text for n, text in zip(names, self._of(values), strict=True) if n != text}
        left, right = ", ".join(changed), ", ".join(changed.values())
        if len(changed) > 1:
            self._line(f"std::tie({left}) = std::make_tuple({right});")
        elif changed:
            self._line(f"{left} = {right};")

    def _argument(self, value: SSAValue, argument: ArgumentAbi, passed: Passed) -> None:
        self._texts[value], label = passed.name, string_literal(f"%{argument.name}")
        if is_memref(type := value.type):
            layout = [str(self._element_bits(value)), _braced(passed.sizes)]
            layout += [_braced(passed.strides)] if passed.strides else []
            name = self._texts[value] = self._names.fresh(f"{passed.name}_buffer")
            made = f"call.buffer({label}, {passed.name}, {', '.join(layout)})"
            self._line(f"const host::Buffer {name} = {made};")
        elif isinstance(type, PointerType):
            if (alignment := layout_of(type.pointee, self._bits).alignment) > 1:
                self._line(f"call.requireAligned({label}, {passed.name}, {alignment});")
        elif not self._parameters.plain_type(type) and self._users[value]:
            copied = f"host::fromBytes<{self._type(value)}>({passed.name})"
            self._define(value, copied, f"{passed.name}_bytes")

    def _return(self, values: Sequence[SSAValue]) -> None:
        given: list[str] = []
        for value, result in zip(values, self._parameters.results, strict=True):
            text = self._texts[value]
            if is_memref(value.type):
                owned = self._names.fresh(f"{result}_buffer")
                self._line(f"const host::Buffer {owned} = call.owned({text});")
                given.append(f"call.give({owned}, {result});")
            elif not self._parameters.plain_type(value.type):
                given.append(f"*({self._type(value)}*){result} = {text};")
            elif dtype_of(value.type) is INDEX and self._bits == 32:
                narrow = self._names.fresh(f"{result}_narrowed")
                self._line(f"const int32_t {narrow} = {self._index(text)};")
                given.append(f"{result} = {narrow};")
            else:
                given.append(f"{result} = {text};")
        for line in ("if (call.finish()) return call.status;", *given) if given else ():
            self._line(line)
        self._line("return cudaSuccess;" if given else "return call.finish();")

    # Statements

    def _block(self, block: Block) -> None:
        for op in body_of(block):
            if is_expression(op):
                self._expression(op)
            else:
                self._statement(op)

    def _statement(self, op: Operation) -> None:
        operands, position = self._of(op.operands), _position(op)
        match op:
            case nv.ForOp() if not op.binding.is_parallel:
                self._for(op)
            case nv.IfOp():
                self._if(op)
            case nv.WhileOp():
                self._while(op)
            case nv.OptionOp():
                self._define(op.result, expression(op, operands, self._parameters))
            case nv.AssertOp():
                why = string_literal(f"{position}assertion failed: {op.message.data}")
                self._line(f"call.require({operands[0]}, {why});")
            case nv.AssertEqualOp():
                self._once(f"call.requireEqual({', '.join(operands)}, {string_literal(op.text)});")
            case nv.AssertWithinOp():
                self._once(f"call.requireWithin({', '.join(operands)}, {string_literal(op.text)});")
            case nv.HostAllocOp():
                sizes, _ = self._layout(op.result, operands)
                self._buffer(op.result, "alloc", "buffer", [sizes])
            case nv.HostViewOp():
                layout = [*self._layout(op.result, operands[2:]), string_literal(position)]
                self._buffer(op.result, "view", "view", layout, operands[:2])
            case nv.GetGlobalOp():
                self._module.support.add("global")
                data = f"{self._module.globals.name_for(op)}.onDevice(call)"
                self._buffer(op.result, "buffer", op.text, self._layout(op.result, ())[:1], [data])
            case nv.WorkspaceOp():
                self._workspace(op)
            case nv.HostCopyOp():
                self._line(f"call.copy({', '.join(operands)});")
            case nv.LoadOp() if op.result.type == op.memref.element_type:
                type = self._parameters.plain_type(op.result.type) or self._type(op.result)
                arguments = f"{operands[0]}, {_braced(operands[1:])}, {string_literal(position)}"
                hint = op.result.name_hint or "loaded"
                self._define(op.result, f"call.load<{type}>({arguments})", hint)
            case nv.HostPrintOp():
                self._module.support.add("print")
                self._line(f"host::print<{self._printed_type(op.buffer)}>(call, {operands[0]});")
            case nv.EnqueueOp():
                self._enqueue(op)
            case _:
                message = "is device code in a host function; run nv-outline-kernels first"
                raise nv.OpError(op, message)

    @contextmanager
    def _scope(self, head: str) -> Generator[None]:
        self._line(f"{head} {{")
        self._depth, self._checked = self._depth + 1, self._checked.new_child()
        yield
        self._depth, self._checked = self._depth - 1, self._checked.parents
        self._line("}")

    def _for(self, op: nv.ForOp) -> None:
        block, (lower, upper, step) = op.body.block, self._of(op.operands[:3])
        type, carried = self._type(op.counter), block.args[1:]
        if (constant_integer(op.step) or 0) < 1:
            why = string_literal(f"{_position(op)}a step must be positive, not ")
            self._line(f"call.require({function_for('gt', type)}({step}, 0), {why}, {step});")
        for argument, result in zip(carried, op.results, strict=True):
            self._users[argument] += self._users[result]
        names = self._variables(carried, op.initial)
        self._texts.update(zip(op.results, names, strict=True))
        counter = self._texts[op.counter] = self._names.fresh(op.counter.name_hint or "i")
        test = f"call.isOk() && {function_for('lt', type)}({counter}, {upper})"
        advance = f"{counter} = {function_for('next', type)}({counter}, {step}, {upper})"
        with self._scope(f"for ({type} {counter} = {lower}; {test}; {advance})"):
            self._block(block)
            self._assign(names, _passed_on(block))

    def _if(self, op: nv.IfOp) -> None:
        names, head = self._variables(op.results), f"if ({self._texts[op.operands[0]]})"
        for n, block in enumerate(block for region in op.regions for block in region.blocks):
            with self._scope(f"{self._lines.pop().strip()} else" if n else head):
                self._block(block)
                self._assign(names, _passed_on(block))

    def _while(self, op: nv.WhileOp) -> None:
        before, after = op.before.block, op.after.block
        carried = self._variables(before.args, op.initial)
        for argument, result in zip(after.args, op.results, strict=True):
            self._users[result] += self._users[argument]
        passed = self._variables(op.results)
        self._texts.update(zip(after.args, passed, strict=True))
        with self._scope("while (call.isOk())"):
            self._block(before)
            condition, *values = _passed_on(before)
            self._assign(passed, values)
            self._line(f"if (!{self._texts[condition]}) break;")
            self._block(after)
            self._assign(carried, _passed_on(after))

    # Buffers

    def _element_bits(self, buffer: SSAValue) -> int:
        return element_bits(cast(MemRefType, buffer.type).element_type, self._bits)

    def _layout(self, buffer: SSAValue, dynamic: Sequence[str]) -> list[str]:
        """The sizes and the strides."""
        type, given = cast(MemRefType, buffer.type), iter(dynamic)
        return [
            _braced([next(given) if number is None else number for number in numbers])
            for numbers in (sizes_of(type), given_strides(type) or ())
        ]

    def _buffer(
        self,
        value: SSAValue,
        method: str,
        hint: str,
        rest: Sequence[str],
        first: Sequence[str] = (),
    ) -> None:
        hint = value.name_hint or hint
        arguments = [string_literal(f"%{hint}"), *first, str(self._element_bits(value)), *rest]
        self._define(value, f"call.{method}({', '.join(arguments)})", hint)
        if method != "view" and value in self._texts:
            self._checked[value] = _ALLOCATION_ALIGNMENT

    def _workspace(self, op: nv.WorkspaceOp) -> None:
        # Without its kernel's name, so that the variants of a kernel print alike.
        hint = op.text.rpartition(" ")[2]
        label = string_literal(self._labels.setdefault(op.text, f"{hint} {len(self._labels)}"))
        arguments = f"{label}, {self._element_bits(op.result)}, {self._texts[op.length]}"
        self._define(op.result, f"call.workspace({arguments})", hint)

    def _printed_type(self, buffer: SSAValue) -> str:
        element = cast(MemRefType, buffer.type).element_type
        dtype = dtype_of(element)
        if dtype and dtype.part:
            return f"host::Complex<{dtype.part.cuda}>"
        if dtype in (F16, BF16):
            return f"host::{str(element).upper()}"
        return self._parameters.plain_type(element) or ""

    # Launches

    def _once(self, check: str) -> None:
        if check not in self._checked:
            self._checked[check] = 1
            self._line(check)

    def _check(self, arguments: Sequence[ArgumentAbi], values: Sequence[SSAValue]) -> None:
        buffers = {n: self._texts[v] for n, v in enumerate(values) if is_memref(v.type)}
        by_alignment = defaultdict[int, list[str]](list)
        for n, name in buffers.items():
            if arguments[n].aligned:
                self._once(f"call.requireAlignedMark({name});")
                self._checked[values[n]] = max(self._checked.get(values[n], 1), ALIGNMENT)
            if (alignment := arguments[n].alignment) > self._checked.get(values[n], 1):
                self._checked[values[n]] = alignment
                by_alignment[alignment].append(name)
        for alignment, names in by_alignment.items():
            self._line(f"call.requireAligned({_braced(names)}, {alignment});")
        restricted, others = (
            [name for n, name in buffers.items() if arguments[n].restrict == is_marked]
            for is_marked in (True, False)
        )
        if restricted and len(buffers) > 1:
            self._once(f"call.requireRestrict({_braced(restricted)}, {_braced(others)});")
        for n, name in buffers.items():
            for other in filter(buffers.__contains__, arguments[n].apart):
                pair = ", ".join(buffers[each] for each in sorted((n, other)))
                self._once(
                    f"call.requireInjective({name});"
                    if other == n
                    else f"call.requireApart({pair});"
                )

    def _declare_kernel(self, op: nv.EnqueueOp) -> None:
        if (kernel := self._module.abi.get(name := op.text)) is None:
            op.fail(f"@{name} is no kernel that lower-nv-to-cuda has lowered")
        is_chosen = name in self._variant
        address = (
            f"kernels[{self._variant.index(name)}]" if is_chosen else self._module.address(name)
        )
        self._kernels[name] = self._names.fresh("kernel" if is_chosen else name)
        limits = kernel.max_threads or THREADS_PER_BLOCK_LIMIT, kernel.dynamic_shared_bytes
        self._line(f"const host::Kernel {self._kernels[name]} = {_braced((address, *limits))};")

    def _index(self, text: str) -> str:
        if self._bits == 32:
            return f"call.narrowed({text})"
        return text if text.endswith(")") and text[0] != "(" else f"int64_t{{{text}}}"

    def _parameters_for(self, value: SSAValue, argument: ArgumentAbi) -> list[str]:
        """A kernel's parameters are copied byte by byte, so each must have its exact type."""
        text = self._texts[value]
        if is_memref(type := value.type):
            return [text] + [
                self._index(f"{text}.{role}({n})")
                for role, numbers in (("size", sizes_of(type)), ("stride", given_strides(type)))
                for n, number in enumerate(numbers or ())
                if number is None
            ]
        if argument.computed == "stream()":
            return ["host::StreamNumber()"]
        if argument.computed or dtype_of(type) is INDEX:
            return [self._index(text)]
        return [f"{self._type(value)}{{{text}}}" if is_integer(type) else text]

    def _tensor_map(self, op: nv.EnqueueOp, map: TensorMap) -> str:
        self._module.support.add("tensor_map")
        array = op.arguments[map.argument]
        code = element_code(cast(MemRefType, array.type).element_type)
        form = _braced((code, map.swizzle_code, int(map.fills_nan), int(map.stores)))
        return f"host::tensorMap(call, {self._texts[array]}, {form}, {_braced(map.box)})"

    def _unchecked(self, op: nv.EnqueueOp, kernel: KernelAbi) -> Sequence[ArgumentAbi]:
        """The choice of a variant has tested what it asks beyond the general kernel."""
        if not (op.chosen and (general := self._module.abi.get(kernel.stands_for))):
            return kernel.given
        return [
            replace(
                own,
                aligned=plain.aligned,
                restrict=plain.restrict,
                alignment=1 if own.aligned and own.alignment == ALIGNMENT else own.alignment,
            )
            for own, plain in zip(kernel.given, general.given, strict=True)
        ]

    def _enqueue(self, op: nv.EnqueueOp) -> None:
        kernel = self._module.abi[op.text]
        if (count := sum(not each.tensor_map for each in kernel.arguments)) != len(op.arguments):
            op.fail(f"@{op.text} takes {count} arguments, not {len(op.arguments)}")
        self._check(self._unchecked(op, kernel), op.arguments[: len(kernel.given)])
        values, parameters = iter(op.arguments), list[str]()
        for argument in kernel.arguments:
            if argument.tensor_map:
                parameters.append(self._tensor_map(op, TensorMap.from_numbers(argument.tensor_map)))
                continue
            parameters += self._parameters_for(value := next(values), argument)
            if argument.fixed and not self._variant:
                why = f"@{op.text}: this variant is for %{argument.name} = {argument.fixed[0]}"
                test = f"host::eq({self._texts[value]}, {argument.fixed[0]})"
                self._line(f"call.require({test}, {string_literal(why)});")
        shape = self._of(op.shape)
        arguments = self._kernels[op.text], _braced(shape[:3]), _braced(shape[3:6]), *shape[6:]
        self._line(f"call.enqueue({', '.join(arguments)}, {_braced(parameters)});")

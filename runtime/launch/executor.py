"""Executes a host function, on any device.

Launches and copies are gathered, and submitted only when the host needs a value from the device, or
at the end. So as a rule all the checks of a call come before its first launch.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NoReturn, cast

import numpy as np
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Attribute

from ...dialect.numerics.dtypes import dtype_of, lane_type
from ...dialect.ops.host.arithmetic import ARITHMETIC
from ...dialect.types.layout import is_memref, layout_of, round_up
from ..errors import ArgumentError, FaultKind, KernelFault, Party, Position
from .arguments import Arguments, Raw
from .array_dtypes import numpy_dtype
from .buffers import Extent, Memory, alignment_problem, extent_of, overlap, row_major
from .devices import Copy, DeviceCall, DeviceModule, Work
from .launcher import Launcher
from .libraries import Arrays
from .memref_text import memref_text
from .shape import missing_option
from .steps import Body, BufferShape, HostCode, Step, integer_range
from .temporaries import Lease, Temporaries
from .views import ArrayView, Refusal


def _wrapped(number: int, values: range) -> int:
    if values.stop == 2:
        return bool(number & 1)
    return (number - values.start) % (values.stop - values.start) + values.start


def host_values(
    code: HostCode, values: Sequence[Any], bound: Arguments, index_bits: int
) -> list[Any]:
    """A call's arguments as the host function computes with them."""
    buffers = {buffer.offset: buffer for buffer in bound.buffers}
    arguments: list[Any] = []
    for value, argument in zip(values, code.abi.arguments, strict=True):
        if is_memref(argument.type):
            buffer = buffers[argument.offset]
            value = Memory(buffer.view, buffer.extent, buffer.view.address)
        elif (numbers := integer_range(argument.type, index_bits)) is not None:
            data = bound.data[argument.offset : argument.offset + 8]
            value = _wrapped(int.from_bytes(data, "little"), numbers)
        elif argument.type in code.result_types and dtype_of(lane_type(argument.type)):
            # If it is returned, it must have been rounded to its type.
            size = layout_of(argument.type, index_bits).size
            value = Raw(bound.data[argument.offset : argument.offset + size])
        arguments.append(value)
    return arguments


class Execution:
    """One call."""

    def __init__(
        self,
        code: HostCode,
        module: DeviceModule,
        launchers: Callable[[str], Launcher],
        globals: Mapping[str, ArrayView],
        call: DeviceCall,
        options: Mapping[str, int],
        deferred: Callable[[str, bool], HostCode],
    ) -> None:
        """`deferred` compiles a kernel, and gives the code that launches it."""
        self._deferred = deferred
        self._code, self._module, self._launchers = code, module, launchers
        self._globals, self._call, self._options = globals, call, options
        self._name, self._bits = code.abi.name, module.index_bits
        self._registers: list[Any] = list(code.registers)
        self.queue: list[Work] = []
        """What has not been submitted; at the end, what was submitted last."""
        self.has_begun = self._must_wait = False
        self._workspaces: dict[str, ArrayView] = {}

    def run(self, values: Sequence[Any], bound: Arguments) -> list[Any]:
        """`bound` has the arguments as the function's signature has checked them."""
        self._stream, self._values = bound.stream, values
        arguments = host_values(self._code, values, bound, self._bits)
        returned = self._body(self._code.body, arguments)
        makers = [*map(self._result, returned, self._code.result_types)]
        self._call.finish(self.queue, self._must_wait)
        return [make() for make in makers]

    def _body(self, body: Body, arguments: Sequence[object]) -> list[Any]:
        registers = self._registers
        for number, value in zip(body.arguments, arguments, strict=True):
            registers[number] = value
        for step in body.steps:
            operands = [registers[number] for number in step.operands]
            results = _HANDLERS[step.name](self, step, *operands)
            for number, value in zip(step.results, results or (), strict=True):
                registers[number] = value
        return [registers[number] for number in body.passed]

    def _fail(self, kind: FaultKind, message: str, position: Position) -> NoReturn:
        if self.has_begun:
            raise KernelFault(kind, self._name, (Party((0, 0, 0), (), position, message),))
        raise ArgumentError(position.annotate(f"@{self._name}: {message}"))

    # Numbers and control flow

    def _arithmetic(self, step: Step, *operands: int) -> list[int]:
        name, numbers = step.detail
        if name == "nv.cast" and numbers.stop == 2:
            return [bool(operands[0])]
        return [_wrapped(ARITHMETIC[name](*operands), numbers)]

    def _option(self, step: Step, default: int | None = None) -> list[int]:
        if step.detail == "multiprocessors":
            return [self._call.multiprocessors]
        if (number := self._options.get(step.detail, default)) is None:
            raise missing_option(self._name, step.detail)
        return [number]

    def _for(self, step: Step, lower: int, upper: int, stride: int, *initial: object) -> list[Any]:
        if stride < 1:
            self._fail(FaultKind.BAD_OPERAND, f"a step must be positive, not {stride}", step.detail)
        carried = list(initial)
        for counter in range(lower, upper, stride):
            carried = self._body(step.bodies[0], [counter, *carried])
        return carried

    def _if(self, step: Step, condition: bool) -> list[Any]:
        bodies = step.bodies if condition else step.bodies[1:]
        return self._body(bodies[0], ()) if bodies else []

    def _while(self, step: Step, *initial: object) -> list[Any]:
        condition, *passed = self._body(step.bodies[0], initial)
        while condition:
            condition, *passed = self._body(step.bodies[0], self._body(step.bodies[1], passed))
        return passed

    def _assert(self, step: Step, condition: bool) -> None:
        if not condition:
            message, position = step.detail
            self._fail(FaultKind.ASSERTION, f"assertion failed: {message}", position)

    def _assert_equal(self, step: Step, expected: int, found: int) -> None:
        if expected != found:
            message, is_computed = step.detail
            message += f", which is {expected}" * is_computed
            raise ArgumentError(f"@{self._name}: {message}, not {found}")

    def _assert_within(self, step: Step, found: int, low: int, high: int) -> None:
        if not low <= found <= high:
            raise ArgumentError(f"@{self._name}: {step.detail}, not {found}")

    # Buffers

    @cached_property
    def arrays(self) -> Arrays:
        return Arrays(self._values, self._module.device, self._stream)

    @cached_property
    def _temporaries(self) -> Temporaries:
        return Temporaries((self.arrays if self.arrays.has_allocator else self._call).allocate)

    def _extent(self, shape: BufferShape, dynamic: Sequence[int]) -> Extent:
        given = iter(dynamic)
        sizes = tuple(next(given) if size is None else size for size in shape.sizes)
        if min(sizes, default=0) < 0:
            raise ArgumentError(f"@{self._name}: a buffer would have the shape {sizes}")
        strides = shape.strides or row_major(sizes)
        steps = tuple(next(given) if stride is None else stride for stride in strides)
        try:
            return extent_of(sizes, steps, shape.bits, dynamic, shape.index_bits)
        except Refusal as refusal:
            raise ArgumentError(f"@{self._name}: a buffer {refusal}") from None

    def _alloc(self, step: Step, *sizes: int) -> list[Memory]:
        self._registers[step.results[0]] = None  # An earlier iteration's buffer may now be free.
        extent = self._extent(step.detail[0], sizes)
        # Whole words, since that is what the atomics of a packed store reach.
        lease = self._temporaries.lease(round_up(extent.high, 4))
        return [Memory(lease.view, extent, lease.view.address, lease)]

    def _view(self, step: Step, base: Memory, offset: int, *dynamic: int) -> list[Memory]:
        shape, position = step.detail
        extent = self._extent(shape, dynamic)
        start, rest = divmod(offset * base.extent.element_bits, 8) if extent.high else (0, 0)
        if rest:
            self._fail(FaultKind.MISALIGNED, "this view starts inside a byte", position)
        if start + extent.low < base.extent.low or start + extent.high > base.extent.high:
            self._fail(FaultKind.OUT_OF_BOUNDS, "this view reaches outside its buffer", position)
        view = base.view._replace(address=base.view.address + start)
        is_bytes = base.extent.element_bits != shape.bits
        return [Memory(view, extent, view.address if is_bytes else base.origin, base.lease)]

    def _dim(self, step: Step, buffer: Memory) -> list[int]:
        return [buffer.extent.shape[step.detail]]

    def _stride(self, step: Step, buffer: Memory) -> list[int]:
        return [buffer.extent.strides[step.detail]]

    def _is_aligned(self, step: Step, *buffers: Memory) -> list[bool]:
        return [not any(map(alignment_problem, step.detail, buffers))]

    def _is_disjoint(self, step: Step, buffer: Memory, *others: Memory) -> list[bool]:
        return [not any(overlap(buffer, other) for other in others)]

    def _get_global(self, step: Step) -> list[Memory]:
        view = self._globals[step.detail[0]]
        return [Memory(view, self._extent(step.detail[1], ()), view.address)]

    def _workspace(self, step: Step, length: int) -> list[Memory]:
        label, shape = step.detail
        extent = self._extent(shape, [length])
        view = self._workspace_bytes(label, round_up(max(extent.high, 1), 4))
        return [Memory(view, extent, view.address)]

    def _workspace_bytes(self, label: str, size: int) -> ArrayView:
        if label not in self._workspaces or self._workspaces[label].form.shape[0] < size:
            self._workspaces[label] = self._new_workspace(label, size)
        return self._workspaces[label]

    def _new_workspace(self, label: str, size: int) -> ArrayView:
        return self._module.workspace((self._name, label), size, self._stream)

    # Work for the device

    def _code_for(self, step: Step, operands: Sequence[object]) -> HostCode:
        return self._deferred(*step.detail)

    def _launch(self, step: Step, *operands: object) -> None:
        code, outer = self._code_for(step, operands), self._registers
        self._registers = list(code.registers)
        self._body(code.body, operands)
        self._registers = outer

    def _enqueue(self, step: Step, *operands: object) -> None:
        launcher, device = self._launchers(step.detail), self._module.device
        self._add(launcher.prepare(operands, device, self._stream, self._workspace_bytes))

    def _copy(self, step: Step, source: Memory, target: Memory) -> None:
        if (shapes := (source.extent.shape, target.extent.shape))[0] != shapes[1]:
            raise ArgumentError(f"@{self._name}: cannot copy the shape {shapes[0]} to {shapes[1]}")
        self._add(Copy(source.view, target.view, source.extent.high))

    def _add(self, work: Work) -> None:
        if len(self.queue) >= self._call.most_queued:
            self._submit()
        self.queue.append(work)

    def _submit(self) -> None:
        work, self.queue = self.queue, []
        self.has_begun |= bool(work)
        self._call.submit(work)

    def _read(self, buffer: Memory, start: int, stop: int) -> bytes:
        self._submit()
        view = buffer.view._replace(address=buffer.view.address + start)
        return self._call.read(view, stop - start)

    def _load(self, step: Step, buffer: Memory, *indices: int) -> list[object]:
        (numbers, position), (shape, strides, bits, *_) = step.detail, buffer.extent
        if not all(index in range(size) for index, size in zip(indices, shape, strict=True)):
            message = f"the indices {indices} are outside the shape {shape}"
            self._fail(FaultKind.OUT_OF_BOUNDS, message, position)
        first = bits * sum(index * stride for index, stride in zip(indices, strides, strict=True))
        data = self._read(buffer, first // 8, -(-(first + bits) // 8))
        code = int.from_bytes(data, "little") >> first % 8 & (1 << bits) - 1
        is_raw = numbers is None
        return [Raw(code.to_bytes(-(-bits // 8), "little")) if is_raw else _wrapped(code, numbers)]

    def _print(self, step: Step, buffer: Memory) -> None:
        data = self._read(buffer, buffer.extent.low, buffer.extent.high)
        print(memref_text(buffer, data, numpy_dtype(step.detail, self._bits)), end="", flush=True)

    # Results

    def _result(self, value: Any, type: Attribute) -> Callable[[], object]:
        """An array can be made only once the call's work is done, since that may copy it."""
        if not isinstance(value, Memory):
            return partial(_number, value, type, self._bits)
        element, arrays = cast(MemRefType, type).element_type, self.arrays
        view, lease, size = value.view, cast(Lease | None, value.lease), value.extent.high
        is_whole = lease and (lease.view.address, lease.size) == (view.address, round_up(size, 4))
        if lease and is_whole and arrays.has_allocator and not lease.is_result:
            lease.is_result = True
        else:
            self._must_wait |= not arrays.has_allocator
            if made := arrays.empty_on_gpu(value.extent.shape, element, self._bits):
                self._add(Copy(view, made[1], size))
                return lambda: made[0]
            self._add(Copy(value.view, view := arrays.allocate(size), size))
        return partial(arrays.typed, view.owner, size, value.extent.shape, element, self._bits)


def _number(value: Any, type: Attribute, index_bits: int) -> object:
    if not isinstance(value, Raw):
        return value
    found = np.frombuffer(value, numpy_dtype(type, index_bits))[0]
    return found.copy() if found.shape else found.item()


_HANDLERS: dict[str, Callable[..., Sequence[object] | None]] = {
    name: getattr(Execution, f"_{name.rpartition('.')[2]}")
    for name in (
        *("arithmetic", "nv.for", "nv.if", "nv.while", "nv.assert", "nv.dim", "nv.load"),
        *(f"nv.host.{name}" for name in ("option", "assert_equal", "enqueue", "copy", "print")),
        *(f"nv.host.{name}" for name in ("alloc", "view", "stride", "get_global", "workspace")),
        *("nv.launch", "nv.host.is_aligned", "nv.host.is_disjoint", "nv.host.assert_within"),
    )
}

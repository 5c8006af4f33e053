"""A program's host functions and globals, as the executor takes them."""

from collections.abc import Collection, Iterator, Mapping

from ..dialect import GlobalOp, KernelAbi
from ..dialect.types.layout import round_up
from ..lowering.host.launches import as_called, expand_launches, launcher_of
from ..lowering.host.signature import abi_of
from ..passes.device_code import modules_in
from ..passes.host.passes import host_functions_in
from .compile.source import ParsedProgram
from .errors import Position
from .launch.steps import HostCode, host_code


def _globals(program: ParsedProgram) -> dict[str, GlobalOp]:
    ops = (op for module in modules_in(program.module) for op in module.ops)
    return {op.sym_name.data: op for op in ops if isinstance(op, GlobalOp)}


def global_data(program: ParsedProgram, index_bits: int) -> Iterator[tuple[str, bytes]]:
    with program.locating_errors():
        for name, op in _globals(program).items():
            size, data = op.size(index_bits), op.data
            if data is not None and len(data) != size:
                op.fail(f"was made for another width of index than index_bits={index_bits}")
            # Whole words, since that is what the atomics of a packed store reach.
            yield name, (data or b"").ljust(round_up(size, 4), b"\0")


def host_codes(
    program: ParsedProgram, abi: Mapping[str, KernelAbi], index_bits: int, deferred: Collection[str]
) -> Iterator[HostCode]:
    """`abi` has the program's kernels, as they were lowered unless they are `deferred`."""
    types = {name: op.type for name, op in _globals(program).items()}
    with program.locating_errors():
        for function in host_functions_in(program.module):
            expand_launches(function, abi, deferred)
            own = abi_of(function, abi, index_bits)
            yield host_code(function, own, types, index_bits, program.position_of)


def launcher_code(
    kernel: KernelAbi,
    abi: Mapping[str, KernelAbi],
    index_bits: int,
    deferred: Collection[str] = (),
    takes_shape: bool = False,
) -> HostCode:
    """The host function that only launches the kernel."""
    function, own = launcher_of(kernel, abi, deferred, takes_shape), as_called(kernel, abi)
    return host_code(function, own, {}, index_bits, lambda _: Position(""))

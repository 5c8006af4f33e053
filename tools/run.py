"""Run a kernel on .npy files and scalars, and save the buffers that it writes."""

import re
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from xdsl.ir import Attribute

from ..dialect import ArgumentAbi, GenericType, KernelAbi
from ..dialect.errors import either
from ..dialect.generics import generics_of, substituted
from ..dialect.specialization import Family
from ..runtime import ArgumentError
from .arguments import UsageError, add_program_arguments, read_program, refuse_to_overwrite


def _size(text: str) -> tuple[int, ...]:
    try:
        return tuple(map(int, text.replace("x", ",").split(",")))
    except ValueError:
        raise ArgumentTypeError(f"expected a size such as 128 or 32x8, not '{text}'") from None


def add_arguments(parser: ArgumentParser) -> None:
    add_program_arguments(parser)
    parser.add_argument(
        "values",
        nargs="*",
        metavar="[NAME=]VALUE",
        help="each argument, by name or in order: FILE.npy, zeros, zeros:4x8, or a scalar",
    )
    parser.add_argument("--kernel", help="which kernel, if there are several")
    parser.add_argument(
        "--type",
        action="append",
        default=[],
        metavar="NAME=DTYPE",
        help="the dtype for a generic type, such as T=f16 (default: its first)",
    )
    parser.add_argument("--grid", type=_size, help="blocks, such as 4 or 4x2")
    parser.add_argument("--block", type=_size, help="threads in a block, such as 128 or 32x8")
    parser.add_argument("--shared", type=int, help="bytes of dynamic shared memory")
    parser.add_argument("--device", default="auto", help="cpu, cuda, cuda:N or auto (the default)")
    parser.add_argument(
        "--no-checks",
        dest="checks",
        action="store_false",
        help="on the CPU, do not look for races and unwritten reads",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("results"),
        metavar="FOLDER",
        help="gets a NAME.npy for each buffer that the kernel writes (default: results)",
    )


def _outline(family: Family, dtypes: dict[str, str]) -> KernelAbi:
    """The arguments' names and types, which are known before a variant is chosen."""
    chosen: dict[GenericType, Attribute] = {}
    for generic in generics_of(family.signature):
        options = {str(option): option for option in generic.options}
        name = dtypes.pop(generic.variable.data, next(iter(options)))
        if name not in options:
            raise UsageError(f"{generic.variable.data} must be {either(options)}, not {name}")
        chosen[generic] = options[name]
    if dtypes:
        raise UsageError(f"@{family.name} has no generic type {min(dtypes)}")
    types = (substituted(type, chosen) for type in family.signature)
    arguments = (ArgumentAbi(*pair, 0, 1) for pair in zip(family.arguments, types, strict=True))
    return KernelAbi(family.name, "", 0, tuple(arguments))


def execute(arguments: Namespace) -> None:
    # These need NumPy, which `xdsl-nv build` does not.
    from ..runtime import SpecializedKernel, load
    from .values import assign, read_value, save

    try:
        program = load(
            read_program(arguments),
            arguments.device,
            arch=arguments.arch,
            index_bits=arguments.index_bits,
            fast_math=arguments.fast_math,
            fmad=arguments.fmad,
            fold=arguments.fold,
            checks=arguments.checks,
        )
    except ValueError as error:
        raise UsageError(error) from None
    names = [name for name in program if arguments.kernel in (None, name)]
    if len(names) != 1:
        choice = f"--kernel must be {either(program)}"
        raise UsageError(choice if program else "there is no nv.kernel to run")
    kernel = program[names[0]]
    dtypes = dict(text.partition("=")[::2] for text in arguments.type)
    if dtypes and not isinstance(kernel, SpecializedKernel):
        raise UsageError(f"--type is for a generic kernel, unlike @{names[0]}")
    abi = _outline(kernel.family, dtypes) if isinstance(kernel, SpecializedKernel) else kernel.abi
    texts = assign(abi, arguments.values)
    values = [read_value(a, text, program.index_bits) for a, text in texts]
    if isinstance(kernel, SpecializedKernel):
        try:
            abi = kernel.chosen_by(values).abi
        except ArgumentError as error:
            raise UsageError(error) from None

    inputs = [Path(text) for _, text in texts]
    outputs: dict[Path, object] = {}
    for number, (argument, value) in enumerate(zip(abi.arguments, values, strict=True)):
        if argument.written:
            path = arguments.output / f"{argument.name}.npy"
            outputs[path.with_stem(f"{path.stem}_{number}") if path in outputs else path] = value
    for path in outputs:
        refuse_to_overwrite(path, [Path(arguments.input), *inputs])

    try:
        kernel(*values, grid=arguments.grid, block=arguments.block, shared=arguments.shared)
    except ArgumentError as error:
        raise UsageError(re.sub(r"needs (\w+)=", r"needs --\1", str(error))) from None
    for path, value in outputs.items():
        save(path, value)
    saved = f"; saved {', '.join(map(str, outputs))}" if outputs else ""
    print(f"ran @{names[0]} on {program.device}{saved}", file=sys.stderr)

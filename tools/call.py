"""A call of a kernel, as `xdsl-nv run` and `xdsl-nv profile` read it from the command line."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from xdsl.ir import Attribute

from ..dialect import ArgumentAbi, GenericType, KernelAbi
from ..dialect.abi.specialization import Family
from ..dialect.errors import either
from ..dialect.types.generics import generics_of, substituted
from ..dialect.types.layout import is_memref
from ..runtime import ArgumentError
from .arguments import UsageError, add_program_arguments, read_input, refuse_to_overwrite

if TYPE_CHECKING:
    from ..runtime import Program

_Result = TypeVar("_Result")


def _size(text: str) -> tuple[int, ...]:
    try:
        return tuple(map(int, text.replace("x", ",").split(",")))
    except ValueError:
        raise ArgumentTypeError(f"expected a size such as 128 or 32x8, not '{text}'") from None


def add_call_arguments(parser: ArgumentParser) -> None:
    add_program_arguments(parser)
    parser.add_argument(
        "values",
        nargs="*",
        metavar="[NAME=]VALUE",
        help="each argument, by name or in order: FILE.npy, zeros, zeros:4x8, or a scalar; "
        "or one FILE.npz that holds them all",
    )
    parser.add_argument(
        "--kernel", help="which kernel or function (default: @main, or the only one)"
    )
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
    parser.add_argument(
        "--no-checks",
        dest="checks",
        action="store_false",
        help="on the CPU, do not look for races and unwritten reads",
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


def _entry_point(program: "Program", arguments: Namespace) -> str:
    """@main, unless the command line is clearly meant for the module's only kernel."""
    if (name := arguments.kernel) is not None:
        names = [name, name.removeprefix("@")]
    else:
        others = [name for name in program if name != "main"]
        names = ["main", *others] if len(others) == 1 else ["main"]
        if len(others) == 1 and _is_meant_over_main(program, others[0], arguments.values):
            return others[0]
    for name in names:
        with suppress(KeyError):
            _ = program[name]  # One that could not be converted says why.
            return name
    raise UsageError(
        f"--kernel must be {either(program)}" if program else "there is no nv.kernel to run"
    )


def _is_meant_over_main(program: "Program", name: str, values: Sequence[str]) -> bool:
    """A kernel is, beside a @main that is its test or its host, and that takes no such values."""
    from ..runtime import SpecializedKernel

    def count(name: str) -> int:
        found = program[name]
        is_family = isinstance(found, SpecializedKernel)
        return len(found.family.arguments if is_family else found.arguments)

    if not isinstance(found := program[name], SpecializedKernel) and found.result_types:
        return False
    is_archive = any(value.lower().endswith(".npz") for value in values)
    if "main" not in list(program):
        return not is_archive and len(values) == count(name) > 0
    if is_archive or len(values) == count("main"):
        return False
    return len(values) == count(name) or not count("main")


class Call:
    """The kernel is loaded and its arguments are read, but nothing has run."""

    def __init__(self, arguments: Namespace, device: str, autotune: bool | float = False) -> None:
        # These need NumPy, which `xdsl-nv --help` does not.
        from ..runtime import SpecializedKernel, load
        from .values import read_values

        try:
            program = load(
                read_input(arguments),
                device,
                arch=arguments.arch,
                index_bits=arguments.index_bits,
                fast_math=arguments.fast_math,
                fmad=arguments.fmad,
                fold=arguments.fold,
                checks=arguments.checks,
                lineinfo=arguments.lineinfo,
                variants=arguments.variants,
                autotune=autotune,
                tf32=arguments.tf32,
            )
        except ValueError as error:
            raise UsageError(error) from None
        kernel = program[name := _entry_point(program, arguments)]
        dtypes = dict(text.partition("=")[::2] for text in arguments.type)
        if dtypes and not isinstance(kernel, SpecializedKernel):
            raise UsageError(f"--type is for a generic kernel, unlike @{name}")
        is_family = isinstance(kernel, SpecializedKernel)
        abi = (
            _outline(kernel.family, dtypes)
            if is_family
            else KernelAbi(name, "", 0, kernel.arguments)
        )
        self._values = read_values(abi, arguments.values, program.index_bits)
        try:
            self.kernel = kernel.chosen_by(self._values) if is_family else kernel
        except ArgumentError as error:
            raise UsageError(error) from None
        self.name, self.device = name, program.device
        files = (
            part for text in arguments.values for part in (text, text.partition("=")[2]) if part
        )
        self.inputs = [Path(arguments.input), *arguments.include, *map(Path, files)]
        """The files that were read, which nothing may overwrite."""
        self._shape = {name: getattr(arguments, name) for name in ("grid", "block", "shared")}

    def outputs(self, folder: Path) -> dict[Path, object]:
        """A file for each buffer that the kernel writes."""
        outputs: dict[Path, object] = {}
        pairs = zip(self.kernel.arguments, self._values, strict=True)
        for number, (argument, value) in enumerate(pairs):
            if argument.written:
                path = folder / f"{argument.name}.npy"
                outputs[path.with_stem(f"{path.stem}_{number}") if path in outputs else path] = (
                    value
                )
        for path in outputs:
            refuse_to_overwrite(path, self.inputs)
        return outputs

    def result_files(self, folder: Path, taken: Collection[Path]) -> dict[int, Path]:
        """For each result that is a buffer, by its position."""
        files: dict[int, Path] = {}
        for number, type in enumerate(self.kernel.result_types):
            if is_memref(type):
                path = folder / f"result{number}.npy"
                while path in taken:
                    path = path.with_stem(f"{path.stem}_")
                refuse_to_overwrite(path, self.inputs)
                files[number] = path
        return files

    def make(self, function: Callable[..., _Result]) -> _Result:
        """Calls the kernel, or its `profile`, with the arguments and the launch's shape."""
        try:
            return function(*self._values, **self._shape)
        except ArgumentError as error:
            raise UsageError(re.sub(r"needs (\w+)=", r"needs --\1", str(error))) from None

"""Compile an MLIR file to CUDA source, PTX or a cubin."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..dialect import CudaSourceOp
from ..dialect.errors import either
from ..lowering.host import host_code
from ..lowering.options import DEFAULT_NAMESPACE
from ..passes.lower import cuda_source_of
from ..runtime.compile.compiler import compile_program, lower, options_for
from ..runtime.compile.inputs import parsed
from ..runtime.compile.source import ParsedProgram
from ..runtime.files import write_atomically
from .arguments import UsageError, add_program_arguments, read_input, refuse_to_overwrite

_FORMATS = ("cu", "ptx", "cubin")


def add_arguments(parser: ArgumentParser) -> None:
    add_program_arguments(parser)
    parser.add_argument(
        "-o", "--output", default="-", help="a .cu, .ptx or .cubin file (default: standard output)"
    )
    parser.add_argument("--emit", choices=_FORMATS, help="the format, if the name does not say")
    parser.add_argument(
        "--header",
        type=Path,
        metavar="FILE.h",
        help="add a C++ launcher for each kernel and program to the .cu, and declare them here",
    )
    parser.add_argument("--namespace", default=DEFAULT_NAMESPACE)
    parser.add_argument(
        "--no-helpers",
        dest="helpers",
        action="store_false",
        help="leave out what nvFuser's runtime defines",
    )
    parser.add_argument(
        "-v", "--verbose", action="store_true", help="report each kernel's registers and spills"
    )


def _report_failures(program: ParsedProgram, source: CudaSourceOp) -> None:
    """A @main beside kernels that callers can launch may be meant for another host."""
    if "main" in program.failures and all(kernel.private for kernel in source.abi.values()):
        raise program.failures["main"]
    for name, error in program.failures.items():
        warning = f"warning: @{name} is left out: {error.message}"
        print(error.position.annotate(warning), file=sys.stderr)


def execute(arguments: Namespace) -> None:
    output = None if arguments.output == "-" else Path(arguments.output)
    format = arguments.emit or ("cu" if output is None else output.suffix[1:].lower())
    if format not in _FORMATS:
        raise UsageError(
            f"cannot tell what to write to {output}; "
            f"end its name in {either(f'.{name}' for name in _FORMATS)}, or give --emit"
        )
    if format == "cu" and not arguments.fmad:
        raise UsageError("source cannot carry --no-fmad; give --fmad=false to its compiler")
    if arguments.header and format != "cu":
        raise UsageError("--header adds host code, which only a .cu file can hold")
    if arguments.header and output and arguments.header.resolve() == output.resolve():
        raise UsageError("--header and -o name the same file")
    for path in filter(None, (output, arguments.header)):
        refuse_to_overwrite(path, [Path(arguments.input), *arguments.include])
    program = parsed(read_input(arguments))
    try:
        options = options_for(
            program,
            arguments.arch,
            arguments.index_bits,
            arguments.fast_math,
            arguments.namespace,
            arguments.helpers,
            arguments.fold,
            arguments.lineinfo,
            bool(arguments.variants),
        )
    except ValueError as error:
        raise UsageError(error) from None

    program.convert(options.index_bits, prefers_kernels=not arguments.header, tf32=arguments.tf32)
    if format == "cu" and not arguments.verbose:
        data = lower(program, options).text.data.encode()
    else:
        cubin = compile_program(program, options, arguments.fmad)
        data = {"cu": cubin.source.encode(), "ptx": cubin.ptx.encode(), "cubin": cubin.data}[format]
        for name, used in cubin.resources.items() if arguments.verbose else ():
            print(
                f"{name}: {used.registers} registers, {used.stack_bytes} bytes of local memory, "
                f"{used.spill_store_bytes} spilled, {used.spill_load_bytes} reloaded",
                file=sys.stderr,
            )
    _report_failures(program, source := cuda_source_of(program.module))
    if arguments.header:
        with program.locating_errors():
            host = host_code(source)
        data += host.launchers.encode()
        write_atomically(arguments.header, host.header.encode())
    if output is None:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    else:
        write_atomically(output, data)

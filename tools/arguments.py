"""The command-line arguments that name a program and say how to lower it."""

import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path

from ..lowering import register_helpers
from ..runtime.compile.inputs import NamedText


class UsageError(Exception):
    """A command line that cannot be carried out."""


def add_program_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("input", help="an MLIR file, or - for standard input")
    parser.add_argument(
        "--arch", help="sm_75 to sm_121a (default: sm_90, or that of the GPU run on)"
    )
    parser.add_argument("--index-bits", type=int, choices=(32, 64), help="(default: 64)")
    parser.add_argument(
        "--fast-math", action="store_true", help="approximate f32 exp, log and division"
    )
    parser.add_argument(
        "--tf32", action="store_true", help="let linalg's large matmuls of f32 use tensor cores"
    )
    parser.add_argument(
        "--no-fmad", dest="fmad", action="store_false", help="never fuse a multiply and an add"
    )
    parser.add_argument(
        "--no-fold", dest="fold", action="store_false", help="keep every op as it is written"
    )
    parser.add_argument(
        "--lineinfo",
        action="store_true",
        help="let Nsight Compute and compute-sanitizer show the input's lines",
    )
    parser.add_argument(
        "--variants",
        action=BooleanOptionalAction,
        help="give every kernel all its fast variants, or none; kernels of tiles always get them "
        "(default: only scheduled variants, and only to run on a GPU or on ptx)",
    )
    parser.add_argument(
        "--include",
        action="append",
        default=[],
        type=Path,
        metavar="FILE.cuh",
        help="your own helpers and opaque types, each after a line `//@ name`",
    )


def read_input(arguments: Namespace) -> NamedText:
    """Unparsed, so that the cache can answer for it. It also registers the helpers."""
    for path in arguments.include:
        try:
            register_helpers(path)
        except UnicodeDecodeError:
            raise UsageError(f"{path} is not UTF-8 text; save it as UTF-8") from None
        except ValueError as error:
            raise UsageError(error) from None
    if arguments.input == "-":
        return NamedText(sys.stdin.buffer.read(), "<stdin>")
    return NamedText(Path(arguments.input).read_bytes(), str(Path(arguments.input)))


def refuse_to_overwrite(output: Path, inputs: list[Path]) -> None:
    for path in inputs:
        if output.exists() and path.exists() and output.samefile(path):
            raise UsageError(f"the output {output} is the input {path}; name another file")

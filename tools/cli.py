"""The `xdsl-nv` command."""

import argparse
import sys
from collections.abc import Sequence

from ..runtime import ArgumentError, CompileError, DriverError, KernelFault, MissingDependency
from . import build, run
from .arguments import UsageError

__all__ = ["main"]


_COMMANDS = {"build": build, "run": run}


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="xdsl-nv", description="The CUDA back end for xDSL.")
    commands = parser.add_subparsers(required=True, metavar="command")
    for name, command in _COMMANDS.items():
        subparser = commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        command.add_arguments(subparser)
        subparser.set_defaults(execute=command.execute)
        if name in argv[:1]:
            # Only called directly does it let options come between the positional arguments.
            return subparser.parse_intermixed_args(argv[1:])
    return parser.parse_args(argv)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parse(sys.argv[1:] if argv is None else argv)
    try:
        arguments.execute(arguments)
    except (CompileError, KernelFault) as error:
        message = str(error)
    except (ArgumentError, DriverError, MemoryError, MissingDependency, UsageError) as error:
        message = f"xdsl-nv: error: {error}"
    except BrokenPipeError:
        sys.stdout = None  # Keeps Python from failing again as it flushes at exit.
        return 1
    except OSError as error:
        message = f"{error.filename or 'xdsl-nv'}: error: {error.strerror}"
    except KeyboardInterrupt:
        return 130
    else:
        return 0
    print(message, file=sys.stderr)
    return 1

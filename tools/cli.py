"""The `xdsl-nv` command."""

import argparse
import sys
from collections.abc import Sequence

from ..runtime import CompileError, MissingDependency
from . import build
from .arguments import UsageError

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="xdsl-nv", description="The CUDA back end for xDSL.")
    commands = parser.add_subparsers(required=True, metavar="command")
    for name, command in (("build", build),):
        subparser = commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        command.add_arguments(subparser)
        subparser.set_defaults(execute=command.execute)
    arguments = parser.parse_args(argv)
    try:
        arguments.execute(arguments)
    except CompileError as error:
        message = str(error)
    except (MissingDependency, UsageError) as error:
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

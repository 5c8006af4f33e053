"""The `xdsl-nv` command."""

import argparse
import re
import sys
from collections.abc import Sequence
from importlib import import_module

from ..runtime import CompileError, DriverError, KernelFault, MissingDependency
from .arguments import UsageError

__all__ = ["main"]


_COMMANDS = ("build", "run", "profile")
# A space keeps argparse from taking -1e-3 or -inf for an option.
_NEGATIVE = re.compile(r"^-(?=[0-9.]|inf$|nan$)")


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="xdsl-nv", description="The CUDA back end for xDSL.")
    commands = parser.add_subparsers(required=True, metavar="command")
    # Only the command that was asked for is imported.
    for name in [name for name in _COMMANDS if name in argv[:1]] or _COMMANDS:
        command = import_module(f".{name}", __package__)
        subparser = commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        command.add_arguments(subparser)
        subparser.set_defaults(execute=command.execute)
        if name in argv[:1]:
            # Only called directly does it let options come between the positional arguments.
            return subparser.parse_intermixed_args([_NEGATIVE.sub(" -", word) for word in argv[1:]])
    return parser.parse_args(argv)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parse(sys.argv[1:] if argv is None else argv)
    try:
        arguments.execute(arguments)
    except (CompileError, KernelFault) as error:
        message = str(error)
    except (DriverError, MemoryError, MissingDependency, UsageError) as error:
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

"""Run a kernel's PTX on the CPU, and show what each launch and each source line costs."""

import sys
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

from ..runtime.files import write_atomically
from .arguments import UsageError, refuse_to_overwrite
from .call import Call, add_call_arguments

_STDOUT = Path("-")


def add_arguments(parser: ArgumentParser) -> None:
    add_call_arguments(parser)
    parser.add_argument("--device", default="ptx", help="ptx, the only one that counts")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FOLDER",
        help="gets a NAME.npy for each buffer that the kernel writes, unless the grid is sampled",
    )
    parser.add_argument(
        "--json",
        type=Path,
        metavar="FILE",
        help="also write the counts as JSON; - prints only that",
    )
    parser.add_argument(
        "--no-sample", dest="sample", action="store_false", help="run every block of a large grid"
    )
    parser.add_argument(
        "--html", type=Path, metavar="FILE", help="also write a page with the annotated source"
    )


def execute(arguments: Namespace) -> None:
    if arguments.device not in ("ptx", "auto"):
        raise UsageError(f"a profile is counted on --device ptx, not {arguments.device}")
    call = Call(arguments, "ptx")
    from .values import save  # It needs NumPy, whose absence `Call` has explained.

    outputs = call.outputs(arguments.output) if arguments.output else {}
    taken = {path.resolve() for path in outputs}
    for path in filter(None, (arguments.json, arguments.html)):
        if path != _STDOUT:
            refuse_to_overwrite(path, call.inputs)
        if path.resolve() in taken:
            raise UsageError(f"{path} is named for two outputs; name another file")
        taken.add(path.resolve())

    profile = call.make(partial(call.kernel.profile, sample=arguments.sample))
    # The files come first, since whatever reads the text may close the pipe.
    shown = str(profile)
    for path, text in (arguments.json, profile.to_json), (arguments.html, profile.to_html):
        if path == _STDOUT:
            shown = text().rstrip("\n")
        elif path:
            write_atomically(path, text().encode())
    if outputs and profile.sampled:
        print(f"saved nothing in {arguments.output}, since not all blocks ran", file=sys.stderr)
    else:
        for path, value in outputs.items():
            save(path, value)
    print(shown, flush=True)

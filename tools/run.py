"""Run a program or a kernel on .npy files and scalars, and save what it returns or writes."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from xdsl.dialects.builtin import f32

from .call import Call, add_call_arguments


def add_arguments(parser: ArgumentParser) -> None:
    add_call_arguments(parser)
    parser.add_argument(
        "--device",
        default="auto",
        help="cpu, ptx (the GPU's own PTX, on the CPU), cuda, cuda:N or auto (the default)",
    )
    parser.add_argument(
        "--autotune",
        action="store_true",
        help="on a GPU, time several schedules for each kernel of tiles, and cache the fastest",
    )
    parser.add_argument(
        "--budget",
        type=float,
        metavar="SECONDS",
        help="for tuning each kernel; it implies --autotune (default: 10)",
    )
    parser.add_argument(
        "--schedules",
        action="store_true",
        help="print the schedule that each kernel of tiles takes, as the IR pins it",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("results"),
        metavar="FOLDER",
        help="gets a NAME.npy for each buffer that is written, and a resultN.npy for each that is "
        "returned (default: results)",
    )


def execute(arguments: Namespace) -> None:
    autotune = arguments.autotune if arguments.budget is None else arguments.budget
    call = Call(arguments, arguments.device, autotune)
    from .values import save  # It needs NumPy, whose absence `Call` has explained.

    outputs = call.outputs(arguments.output)
    files = call.result_files(arguments.output, outputs)
    returned = call.make(call.kernel)
    count = len(call.kernel.result_types)
    # mlir-runner has a format for this one kind of function, which its tests expect.
    is_runner_entry = [*call.kernel.result_types] == [f32] and not call.kernel.arguments
    for number, result in enumerate(returned if count > 1 else [returned] * count):
        if number in files:
            outputs[files[number]] = result
        elif is_runner_entry:
            print(f"{result:e}")
        else:
            print(result)
    for path, value in outputs.items():
        save(path, value)
    if arguments.schedules:
        none = "no kernel of tiles ran"
        if call.device == "cpu" and arguments.variants is None:
            none += "; on cpu, loops get their schedules only with --variants"
        print(call.make(call.kernel.schedules_for) or none, file=sys.stderr)
    saved = f"; saved {', '.join(map(str, outputs))}" if outputs else ""
    print(f"ran @{call.name} on {call.device}{saved}", file=sys.stderr)

"""The matmul and the attention of examples/tiles beside Triton's, without a GPU.

With --counts, only the machine code of the variant that a call takes, which is quick.
"""

import argparse
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from ml_dtypes import bfloat16
from xdsl.parser import Parser

from examples.tiles.attention import attention
from examples.tiles.check import FOLDER, normal
from xdsl_nv.runtime import Cubin, LaunchProfile, compile_cubin, load
from xdsl_nv.runtime.compile.source import read
from xdsl_nv.runtime.profile.resources import kernel_resources
from xdsl_nv.runtime.profile.sass import disassemble
from xdsl_nv.syntax.parser import make_context

from .main_loops import MainLoops, main_loops
from .measure import cpu_seconds, medians, triton_without_cache, try_each, verdict
from .rivals import tiles
from .rivals.launch import Launch
from .triton_ptx import TritonCall
from .workloads import WORKLOADS, path_of

_SIDE, _OURS, _BY_HAND = 1024, "xdsl-nv", "gemm_sm80.mlir"


class Case(NamedTuple):
    kernel: str
    arch: str
    source: Callable[[], str]
    arguments: Callable[[], tuple[object, ...]]
    rivals: dict[str, Callable[..., Launch]]
    products: int
    """In one step of K."""
    copies: int
    """How many boxes of 64 columns, the widest that TMA swizzles, a step loads."""
    compile_time: float | None
    """The aim, as a ratio to Triton's."""


def _matmul_arguments() -> tuple[object, ...]:
    return normal(_SIDE, _SIDE), normal(_SIDE, _SIDE), np.zeros((_SIDE, _SIDE), bfloat16)


def _attention_arguments() -> tuple[object, ...]:
    q, k, v = (normal(2, _SIDE, 128) for _ in range(3))
    return q, k, v, np.zeros_like(q), 128**-0.5


_MATMUL = Case(
    "matmul",
    "sm_90a",
    (FOLDER / "matmul.mlir").read_text,
    _matmul_arguments,
    {"Triton": tiles.matmul},
    products=128 * 256 * 64,
    copies=5,
    compile_time=1.0,
)
CASES = {
    "matmul": _MATMUL,
    "attention": Case(
        "attention",
        "sm_90a",
        lambda: str(attention()),
        _attention_arguments,
        {"Triton": tiles.attention},
        products=2 * 128 * 64 * 128,
        copies=4,
        compile_time=1.5,
    ),
    "matmul_sm80": _MATMUL._replace(
        arch="sm_80", rivals={"Triton": tiles.matmul_sm80}, compile_time=None
    ),
}
CASES["attention_exp2"] = CASES["attention"]._replace(
    source=lambda: str(attention(base_2=True)),
    rivals={"Triton": partial(tiles.attention, base_2=True)},
)


class Code(NamedTuple):
    loops: MainLoops
    registers: int
    stack_bytes: int


def _code(case: Case, cubin: bytes, warps: int, parts: int = 1) -> Code:
    """`parts` is how many iterations of its loop make one step of the case's K."""
    (code,), (used,) = disassemble(cubin).values(), kernel_resources(cubin).values()
    loops = main_loops(code, warps, case.products // parts, case.copies)
    roles = [role._replace(steps=role.steps / parts) for role in loops.roles]
    return Code(MainLoops(roles), used.registers, used.stack_bytes)


def _our_code(case: Case, cubin: Cubin, parts: int = 1) -> Code:
    (abi,) = cubin.abi.values()
    return _code(case, cubin.data, abi.max_threads // 32, parts)


def _compiled(case: Case, text: str) -> Cubin:
    """The variant for aligned arrays that do not overlap. Triton approximates by default."""
    return compile_cubin(text, case.arch, fast_math=True, variant=0)


def _in_triton(case: Case, rival: str, arguments: Sequence[object]) -> TritonCall:
    return case.rivals[rival](*arguments).simulated(case.arch.removesuffix("a"))


def their_code(case: Case, rival: str) -> Code:
    compiled = _in_triton(case, rival, case.arguments()).compiled
    return _code(case, compiled.asm["cubin"], compiled.metadata.num_warps)


def codes(case: Case, text: str) -> dict[str, Code]:
    found = {_OURS: _our_code(case, _compiled(case, text))}
    found |= {rival: their_code(case, rival) for rival in case.rivals}
    if case.arch == "sm_80":
        # Its tiles are 32 deep, and it takes w transposed.
        found[_BY_HAND] = _our_code(case, compile_cubin(path_of("gemm_sm80"), case.arch), parts=2)
    return found


def _print_counts(case: Case, text: str, dump: bool) -> None:
    found = codes(case, text)
    for who, (loops, registers, stack) in found.items():
        line = (
            f"{loops.instructions:6.0f} instructions a step ({' + '.join(map(str, loops.roles))})"
        )
        line += f", {registers} registers, {stack} bytes of local memory"
        if groups := loops.groups_in_flight:
            line += f"\n{'':19}wgmma: {'SERIALISED' if loops.is_serialized else 'not serialised'}, "
            line += (
                f"groups in flight: {groups[:-1]} after its waits, {groups[-1]} at the loop's end"
            )
        print(f"    {who:15}{line}")
        if dump:
            print(loops.listing())
    aims = {_BY_HAND: 1.0} if _BY_HAND in found else {"Triton": 1.1}
    ours = found.pop(_OURS).loops.instructions
    for who, code in found.items():
        print(
            f"    instructions, to {who}: {verdict(ours / code.loops.instructions, aims.get(who))}"
        )


def _wavefronts(launch: LaunchProfile, at_most: float | None = None) -> str:
    if not launch.ideal_shared_wavefronts:
        return "no thread touches shared memory"
    return verdict(launch.shared_wavefronts / launch.ideal_shared_wavefronts, at_most)


def _print_rest(case: Case, text: str) -> None:
    every = compile_cubin(text, case.arch, fast_math=True)
    spills = {n: r.spill_store_bytes + r.spill_load_bytes for n, r in every.resources.items()}
    listed = ", ".join(f"{name} {count}" for name, count in spills.items())
    print(f"    bytes spilled: {listed} (none: {'MISSED' if every.spill_bytes else 'met'})")

    arguments = case.arguments()
    (launch,) = load(text, "ptx", arch=case.arch, fast_math=True)[case.kernel].profile(*arguments)
    assert [launch.kernel] == list(_compiled(case, text).abi), "a call takes another variant"
    others = {"Triton": _in_triton(case, "Triton", arguments).profile()}
    if case.arch == "sm_80":
        by_hand = load(path_of("gemm_sm80"), "ptx", arch=case.arch)["gemm_sm80"]
        (others[_BY_HAND],) = by_hand.profile(*WORKLOADS["gemm_sm80"](_SIDE, _SIDE).arguments)
    theirs = "".join(f"; {who} {_wavefronts(each)}" for who, each in others.items())
    print(f"    shared wavefronts over the ideal: {_wavefronts(launch, 1.05)}{theirs}")
    sectors = (
        f"{who} {verdict(each.global_sectors / each.ideal_global_sectors)}"
        for who, each in ({_OURS: launch} | others).items()
    )
    print(f"    global sectors over the ideal: {'; '.join(sectors)}")

    compilers = {
        _OURS: partial(_compiled, case, text),
        "Triton": partial(_in_triton, case, "Triton", arguments),
    }
    ours, rival = (time * 1000 for time in medians(compilers, 5, cpu_seconds).values())
    ratio = verdict(ours / rival, case.compile_time)
    print(f"    compile time: {ours:.0f} ms, Triton's {rival:.0f}: {ratio}")


def _scheduled(text: str, fields: str) -> str:
    (kernel,) = (module := read(text).module).ops
    schedule = Parser(make_context(), f"#nv.schedule<{fields}>").parse_attribute()
    kernel.properties["nv.schedule"] = schedule
    return str(module)


def _compare(name: str, counts: bool = False, dump: bool = False, schedule: str = "") -> None:
    case = CASES[name]
    text = _scheduled(case.source(), schedule) if schedule else case.source()
    print(f"  {case.kernel} on {case.arch}")
    _print_counts(case, text, dump)
    if not (counts or dump):
        _print_rest(case, text)


def main() -> None:
    print("\nTiles beside Triton, with fast-math. Instructions are SASS, summed over all warps.")
    with triton_without_cache():
        try_each(CASES, _compare)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tile_kernels", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(CASES)} (the default)")
    parser.add_argument("--counts", action="store_true", help="only count the machine code")
    parser.add_argument("--dump", action="store_true", help="as --counts, and print the main loops")
    parser.add_argument("--schedule", default="", help='ours, as in "stages = 4, producer = true"')
    options = vars(parser.parse_args())
    if unknown := set(names := options.pop("names") or CASES).difference(CASES):
        parser.error(f"there is no {min(unknown)}; choose from {', '.join(CASES)}")
    if options["counts"] or options["dump"]:
        try_each(names, partial(_compare, **options))
    else:
        with triton_without_cache():
            try_each(names, partial(_compare, **options))

"""Source text to an sm_90 cubin, with every cache off. Each rival imports only what it needs."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from .disassembly import INCLUDES
from .measure import QUANTIZE, ROOT, medians, triton_without_cache, verdict


def ours() -> bytes:
    from xdsl_nv.runtime import compile_cubin

    return compile_cubin(QUANTIZE.read_text(), "sm_90").data


def triton() -> bytes:
    from triton import compile
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    from .rivals.elementwise import BLOCK, quantize_kernel

    types = {"x": "*bf16", "y": "*fp8e4nv", "scale": "fp32", "n": "i64", "BLOCK": "constexpr"}
    aligned = {(position,): [["tt.divisibility", 16]] for position in (0, 1, 3)}
    source = ASTSource(quantize_kernel, types, {"BLOCK": BLOCK}, aligned)
    return compile(source, target=GPUTarget("cuda", 90, 32)).asm["cubin"]


def nvrtc(source: str) -> bytes:
    from cuda.bindings import nvrtc

    flags = [b"-arch=sm_90", b"--minimal", b"--no-cache", INCLUDES[0].encode()]
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"kernel.cu", 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, len(flags), flags)
    assert not status, status
    cubin = bytearray(nvrtc.nvrtcGetCUBINSize(program)[1])
    nvrtc.nvrtcGetCUBIN(program, cubin)
    nvrtc.nvrtcDestroyProgram(program)
    return bytes(cubin)


def rivals(folder: Path) -> dict[str, Callable[[], bytes]]:
    return {
        "xdsl-nv": ours,
        "Triton": triton,
        "CUDA's headers": lambda: nvrtc((ROOT / "benchmarks/quantize_headers.cu").read_text()),
        "NVRTC alone": lambda: nvrtc(Path(folder, "ours.cu").read_text()),
    }


def report(title: str, times: dict[str, float], targets: dict[str, float]) -> None:
    print(f"\n{title}\n  {'xdsl-nv':16}{times['xdsl-nv'] * 1000:7.1f} ms")
    for name, time in list(times.items())[1:]:
        ratio = verdict(times["xdsl-nv"] / time, targets.get(name))
        print(f"  {name:16}{time * 1000:7.1f} ms   ours is {ratio}")


def main() -> None:
    from xdsl_nv.runtime import compile_cubin

    with triton_without_cache() as folder:
        Path(folder, "ours.cu").write_text(compile_cubin(QUANTIZE).source)
        warm = medians(rivals(folder), 30)
        report("quantize.mlir to a cubin, warm", warm, {"Triton": 0.85, "NVRTC alone": 1.4})
        command = [sys.executable, "-m", __spec__.name, folder]
        processes = {n: partial(subprocess.check_call, [*command, n], cwd=ROOT) for n in warm}
        report("The same as a new process, start to exit", medians(processes, 7), {"Triton": 0.85})


if __name__ == "__main__":
    rivals(Path(sys.argv[1]))[sys.argv[2]]()

"""Rewrites the macros and globals of lowering/reserved_names.txt by asking nvcc.

Run it in the development environment after moving to a new CUDA release.
"""

import re
import subprocess
import sysconfig
import tempfile
import textwrap
from pathlib import Path

NVCC = Path(sysconfig.get_path("purelib")) / "nvidia/cu13/bin/nvcc"
LIST = Path(__file__).parent.parent / "lowering/reserved_names.txt"
HEADERS = "".join(
    f"#include <{name}>\n" for name in ("cuda_fp16.h", "cuda_bf16.h", "cuda_fp8.h", "complex")
)
NAME = r"(?:[A-Za-z]|_[a-z0-9])\w*"
# What NVRTC, ptxas or the linker reserve, beyond what nvcc's headers declare.
OTHER_GLOBALS = {"_", "A7", "WARP_SZ", "function_name", "inlined_at", "main", "nv", "std"}


def nvcc(source: str, *options: str) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "names.cu").write_text(source)
        command = [NVCC, "-arch=sm_90", "names.cu", *options]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def refused_as_kernels(names: list[str]) -> set[str]:
    """A name is refused if a kernel cannot have it, or if the global namespace already does."""
    lines = (
        f'namespace n {{ extern "C" __global__ void {name}(float**) {{}} }} namespace {name} {{}}'
        for name in names
    )
    source = HEADERS + "#line 1\n" + "\n".join(lines)
    log = nvcc(source, "-c", "-Xcudafe=--error_limit=100000").stderr
    return {names[int(line) - 1] for line in re.findall(r"names\.cu\((\d+)\): error", log)}


def main() -> None:
    head = LIST.read_text().split("[macros]")[0]
    keywords = set(head.split("[keywords]")[1].split())
    macros = set(re.findall(rf"#define ({NAME})", nvcc(HEADERS, "-E", "-Xcompiler=-dM").stdout))
    candidates = set(re.findall(rf"\b{NAME}", nvcc(HEADERS, "-E").stdout)) - macros - keywords
    refused = refused_as_kernels(sorted(candidates)) | OTHER_GLOBALS
    sections = (
        f"[{title}]\n{textwrap.fill(' '.join(sorted(names)), 100)}\n"
        for title, names in (("macros", macros - keywords), ("globals", refused))
    )
    LIST.write_text(head + "\n".join(sections))


if __name__ == "__main__":
    main()

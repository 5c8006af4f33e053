"""sm_90 instructions in a kernel that converts 32 lanes of fp4 or fp6, beside NVIDIA's headers."""

from xdsl_nv.runtime import compile_cubin
from xdsl_nv.runtime.compile.nvrtc import compile_cuda

from .disassembly import INCLUDES, machine_code
from .measure import ROOT, verdict


def our_kernel(name: str) -> str:
    source, target = (f"vector<32x{type}>" for type in name.split("_"))
    return f"""nv.kernel @{name}(%in: memref<?x{source}>, %out: memref<?x{target}>) {{
      %i = nv.id BIDx
      %x = nv.load %in[%i] : memref<?x{source}>
      %y = nv.cast %x : {source} to {target}
      nv.store %y, %out[%i] : memref<?x{target}>
    }}"""


def count() -> dict[str, tuple[int, int]]:
    """Ours and theirs, by the kernel's name."""
    text = (ROOT / "benchmarks/packed_headers.cu").read_text()
    theirs = machine_code(compile_cuda(text, "sm_90", INCLUDES).cubin)
    ours = machine_code(compile_cubin("".join(map(our_kernel, theirs))).data)
    return {name: (len(ours[name]), len(theirs[name])) for name in sorted(theirs)}


def main() -> None:
    print("\nInstructions to convert 32 lanes on sm_90, beside cuda_fp4.h and cuda_fp6.h")
    for name, (ours, theirs) in count().items():
        label = name.replace("_", " to ")
        print(f"  {label:18}{ours:5} and {theirs:5}: {verdict(ours / theirs, 0.5)}")

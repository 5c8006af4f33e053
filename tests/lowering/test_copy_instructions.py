"""The instructions of copies and tensor cores, beside those of <cuda/ptx> and CuTe."""

import re
from pathlib import Path

import pytest

from support import cuda
from support.copies import MATRIX_FORMS, MMA_FORMS, matrix_kernel, mma_kernel
from support.cute import CUTE
from support.toolkit import INCLUDES, machine_code, nvcc, opcodes
from xdsl_nv.lowering.helpers import Selection, library
from xdsl_nv.runtime import compile_cubin

OF_INTEREST = re.compile(r"cp\.async|fence|ldmatrix|stmatrix|mma|st\.global")


def traced(ptx):
    """The instructions of interest, with each register replaced by how it was computed."""
    origins, found = {}, []
    ptx = re.sub(r"//.*|(ours|theirs)_\w+_(?=param)|_ZZ\d+(ours|theirs)_\w*E(?=\d[a-z]+)", "", ptx)
    for name, operands in re.findall(r"^\s*([a-z][\w.:]+)\s*([^;]*);", ptx, re.MULTILINE):
        first = re.match(r"(\{[^}]*\}|%\w+), *", operands)
        sources = operands[first.end() :] if first else operands
        sources = re.sub(r"%\w+", lambda r: origins.get(r[0], r[0]), re.sub(r"\s", "", sources))
        # L2::128B is a hint. The order of a name's parts is free, but for the types of an mma.
        parts = name.replace(".L2::128B", "").replace("global.f32", "global.u32").split(".")
        name = ".".join(parts if parts[0] == "mma" else sorted(parts))
        for n, target in enumerate(re.findall(r"%\w+", first[1]) if first else ()):
            origins[target] = sources if "mov" in parts else f"{name}#{n}({sources})"
        if OF_INTEREST.match(".".join(parts)):
            found.append((name, sources))
    return sorted(found)


def test_each_helper_is_the_instruction_that_nvidias_wrapper_is(tmp_path):
    helpers = Selection({"NV_SM": 90, "NV_CPU": 0, "NV_INDEX_BITS": 64}, True)
    names = (name for name in library().pieces if name.startswith(("asyncCopy", "tensorCore")))
    helpers.include((name, frozenset()) for name in names)
    pairs = Path(__file__).with_name("wrapper_pairs.cuh").read_text()
    (tmp_path / "pairs.cu").write_text(
        "\n".join(["namespace ours {", *helpers.render(), "}", pairs])
    )
    nvcc("-arch=sm_90", "-w", CUTE, *INCLUDES, "-ptx", tmp_path / "pairs.cu", "-o", tmp_path / "p")
    parts = re.split(r"\.entry (ours|theirs)_(\w+)\(", (tmp_path / "p").read_text())[1:]
    kernels = {"ours": {}, "theirs": {}}
    for whose, name, ptx in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        kernels[whose][name] = traced(ptx)
    assert len(kernels["theirs"]) == 42
    assert all(kernels["theirs"].values())
    assert kernels["ours"] == kernels["theirs"]


@pytest.mark.parametrize("arch", ["sm_75", "sm_80", "sm_89", "sm_90", "sm_100a", "sm_120a"])
def test_every_form_compiles_from_the_architecture_that_the_ptx_manual_gives(arch):
    def first_arch(a, b, c, k):
        return 89 if "f8" in a else 75 if (a, k) == ("f16", 8) else 80

    number = int(arch[3:].rstrip("a"))
    kernels = [mma_kernel(*form) for form in MMA_FORMS if first_arch(*form) <= number]
    for op in ("ldmatrix", "stmatrix")[: 1 + (number >= 90)]:
        kernels += [matrix_kernel(op, *form) for form in MATRIX_FORMS]
    for name, code in machine_code(compile_cubin("".join(kernels), arch=arch).data).items():
        wanted = {"mma": "MMA", "ldm": "LDSM", "stm": "STSM"}[name[:3]]
        assert wanted in " ".join(opcodes(code))


def test_only_turing_gets_the_address_fix():
    for arch, is_fixed in (("sm_75", True), ("sm_80", False)):
        text = cuda(matrix_kernel("ldmatrix", 2, ""), arch=arch)
        assert ("Turing::adjustPartialLdMatrixAddrInTuring" in text) == is_fixed

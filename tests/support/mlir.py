"""MLIR 21 as an oracle: its own lowering to the CPU, called with NumPy's arrays."""

import ctypes
import io
import os
import shutil
import tempfile
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pytest

from .recorded import recorded
from .toolkit import run

_LOWERING = """
    convert-linalg-to-loops scf-forall-to-parallel lower-vector-multi-reduction lower-vector-mask
    convert-vector-to-scf expand-strided-metadata affine-expand-index-ops
    lower-affine convert-complex-to-standard convert-math-to-llvm convert-math-to-funcs
    convert-math-to-libm convert-arith-to-llvm convert-vector-to-llvm memref-expand
    convert-scf-to-cf convert-to-llvm reconcile-unrealized-casts
"""


def _prefix():
    """CI names the installation, so that there its absence is a failure."""
    if given := os.environ.get("MLIR_PREFIX"):
        return Path(given)
    found = shutil.which("mlir-opt")
    if not found or "version 21" not in run(found, "--version").stdout:
        pytest.skip("needs MLIR 21; put its mlir-opt on the PATH, or set MLIR_PREFIX")
    return Path(found).parents[1]


def mlir_opt(text, *flags):
    def ask():
        return run(_prefix() / "bin/mlir-opt", *flags, input=text).stdout.encode()

    return recorded(("mlir-opt", text, flags), ask).decode()


def generic(text, *flags):
    return mlir_opt(text, *flags, "--mlir-print-op-generic")


def _lowered(text):
    return mlir_opt(text, *(f"--{name}" for name in _LOWERING.split()))


def printed_by_mlir(text):
    """What mlir-runner prints for @main."""

    def ask():
        libraries = ",".join(map(str, _prefix().glob("lib/libmlir_[cf]*_utils.so.21*")))
        flags = ["-O0", "--entry-point-result=void", f"--shared-libs={libraries}"]
        return run(_prefix() / "bin/mlir-runner", *flags, input=_lowered(text)).stdout.encode()

    return recorded(("mlir-runner", text), ask).decode()


class OnTheHost:
    """A module's functions, as MLIR compiles them."""

    def __init__(self, text):
        self._text = text

    @cached_property
    def _library(self):
        prefix = _prefix()
        lowered = _lowered(self._text)
        llvm = run(prefix / "bin/mlir-translate", "--mlir-to-llvmir", input=lowered).stdout
        with tempfile.TemporaryDirectory() as folder:
            flags = ["-O0", "-relocation-model=pic", "-filetype=obj", "-o", f"{folder}/a.o"]
            run(prefix / "bin/llc", *flags, input=llvm)
            utilities = [*prefix.glob("lib/libmlir_[cf]*_utils.so.21*"), f"-Wl,-rpath,{prefix}/lib"]
            run("gcc", "-shared", f"{folder}/a.o", *utilities, "-lm", "-o", f"{folder}/a.so")
            return ctypes.CDLL(f"{folder}/a.so")

    def __getitem__(self, name):
        return partial(self._call, name)

    def _call(self, name, *values):
        arrays = [value for value in values if isinstance(value, np.ndarray)]

        def ask():
            self._library[name](*(c for v in values for c in _passed(v)))
            return b"".join(array.tobytes() for array in arrays)

        given = [(v.shape, v.tobytes()) if isinstance(v, np.ndarray) else v for v in values]
        after = io.BytesIO(recorded(("MLIR", self._text, name, given), ask))
        for array in arrays:
            data = after.read(array.nbytes)
            if data != array.tobytes():
                array[...] = np.frombuffer(data, array.dtype).reshape(array.shape)


def _passed(value):
    if not isinstance(value, np.ndarray):
        return [ctypes.c_float(value) if isinstance(value, float) else ctypes.c_int64(value)]
    strides = [stride // value.itemsize for stride in value.strides]
    address = value.ctypes.data
    return map(ctypes.c_int64, (address, address, 0, *value.shape, *strides))

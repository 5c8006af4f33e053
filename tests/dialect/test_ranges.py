"""Every value that a kernel computes lies in the interval that the analysis gives it."""

import random

import numpy as np
import pytest

from support import long_after
from support.numbers import NUMPY
from xdsl_nv import dialect as nv
from xdsl_nv.analysis.indices.ranges import Ranges
from xdsl_nv.runtime import load
from xdsl_nv.runtime.compile.source import read

pytestmark = pytest.mark.sweep

OPS = "add sub mul min max div ceildiv mod fmod remainder lshift rshift bitwise_and bitwise_or"
OPS = [*OPS.split(), "bitwise_xor", "abs", "relu", "where", "cast", "constant", "constant"]
COUNT = 200


def random_kernel(type, rng):
    """Stores COUNT values, computed from the ids of the thread and of the block."""
    memref = f"memref<{COUNT}x32x32x{type}>"
    lines = [
        f"%t = nv.id TIDx %b = nv.id BIDx %odd = nv.lt %t, %b : index %k = nv.constant 37 : {type}",
        f"%x = nv.cast %t : index to {type} %y = nv.cast %b : index to {type}",
        f"%p = nv.mul %x, %k : {type} %q = nv.mul %y, %k : {type}",
    ]
    names = ["%x", "%y", "%p", "%q"]
    for n in range(COUNT):
        op, a, b = rng.choice(OPS), rng.choice(names), rng.choice(names[-8:])
        if op == "cast":
            narrow = rng.choice(["i8", "ui8", "i1"])
            lines.append(f"%narrow{n} = nv.cast {a} : {type} to {narrow}")
        number = rng.randint(-4 * (type[0] == "i"), 9)
        operands = {"abs": a, "relu": a, "where": f"%odd, {a}, {b}", "constant": number}
        text = f"{operands.get(op, f'{a}, {b}')} :"
        lines += [
            f"%v{n} = nv.{op} {f'%narrow{n} : {narrow} to' if op == 'cast' else text} {type}",
            f"%n{n} = nv.constant {n} : index nv.store %v{n}, %out[%n{n}, %b, %t] : {memref}",
        ]
        names.append(f"%v{n}")
    return f"nv.kernel @k(%out: {memref}) {{\n" + "\n".join(lines) + "\n}"


@pytest.mark.parametrize("type", ["i8", "ui8", "i32", "ui64"])
@pytest.mark.parametrize("seed", long_after(1, range(8)))
def test_values_lie_in_their_intervals(type, seed, device):
    text = random_kernel(type, random.Random(f"{type}{seed}"))
    out = np.zeros((COUNT, 32, 32), NUMPY[type])
    load(text, device, fold=False)["k"](out, grid=32, block=32)
    ranges = Ranges(64)
    stores = [op for op in read(text).module.walk() if isinstance(op, nv.StoreOp)]
    intervals = [ranges.of(store.value) for store in stores]
    for store, values, (low, high) in zip(stores, out, intervals, strict=True):
        assert low <= int(values.min()) <= int(values.max()) <= high, store.value.name_hint
    # Intervals that held everything would pass too.
    assert sum(0 < high - low < 200 for low, high in intervals) >= 10

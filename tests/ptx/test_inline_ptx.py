"""Instructions that only users' inline PTX has, against the PTX manual's formulas."""

import math
from fractions import Fraction
from itertools import product

import numpy as np
import pytest

from support import kernel
from xdsl_nv.runtime import CompileError, KernelFault, load

WORDS = "memref<?xui32>"
EDGES = [0, 1, 7, 31, 32, 40, 0x80, 0x7FFF, 0x80FF8001, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF]
EDGES += [0x3F800001, 0xBFC00003, 0x4B7FFFFF, 0x12345678]


def signed(x, bits=32):
    return (x + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def fields(x, bits, is_signed=False):
    parts = [x >> n & (1 << bits) - 1 for n in range(0, 32, bits)]
    return [signed(part, bits) for part in parts] if is_signed else parts


def clamp(x, low, high):
    return max(low, min(x, high))


def permuted(a, b, c):
    source = fields(a, 8) + fields(b, 8)
    picked = (255 * (source[s % 8] >> 7) if s > 7 else source[s] for s in fields(c, 4)[:4])
    return int.from_bytes(bytes(picked), "little")


def extracted(a, start, length, is_signed):
    start, length = start % 256, length % 256
    sign = is_signed and length and a >> min(start + length - 1, 31) & 1
    bits = (a >> start + n & 1 if n < length and start + n < 32 else sign for n in range(32))
    return sum(bit << n for n, bit in enumerate(bits))


def inserted(a, b, c):
    mask = (1 << 5) - 1 << c % 256
    return b & ~mask | a << c % 256 & mask


def as_float(x):
    return float(np.uint32(x).view("f4"))


def directed(function, towards):
    """Exact arithmetic, then the neighbour on that side. None where the test has nothing to say."""

    def result(*words):
        numbers = [*map(as_float, words)]
        if not all(map(math.isfinite, numbers)) or not (exact := function(*map(Fraction, numbers))):
            return None
        near = np.float32(exact)
        side = towards or -np.sign(exact) * np.inf
        if (Fraction(float(near)) - exact) * np.sign(side) < 0:
            near = np.nextafter(near, np.float32(side))
        return int(near.view("u4"))

    return result


FORMULAS = {
    "prmt.b32 %0, %1, %2, %3;": permuted,
    "prmt.b32.f4e %0, %1, %2, %3;": lambda a, b, c: (b << 32 | a) >> c % 4 * 8,
    "prmt.b32.rc8 %0, %1, %2, %3;": lambda a, b, c: fields(a, 8)[c % 4] * 0x01010101,
    "lop3.b32 %0, %1, %2, %3, 0x1a;": lambda a, b, c: (a & b | c) ^ a,
    "shf.l.wrap.b32 %0, %1, %2, %3;": lambda a, b, c: (b << 32 | a) << c % 32 >> 32,
    "shf.r.clamp.b32 %0, %1, %2, %3;": lambda a, b, c: (b << 32 | a) >> min(c, 32),
    "shl.b32 %0, %1, %2;": lambda a, b, c: a << min(b, 32),
    "shr.s32 %0, %1, %2;": lambda a, b, c: signed(a) >> min(b, 32),
    "bfe.u32 %0, %1, %2, %3;": lambda a, b, c: extracted(a, b, c, False),
    "bfe.s32 %0, %1, %2, %3;": lambda a, b, c: extracted(a, b, c, True),
    "bfi.b32 %0, %1, %2, %3, 5;": inserted,
    "brev.b32 %0, %1;": lambda a, b, c: int(f"{a:032b}"[::-1], 2),
    "bfind.u32 %0, %1;": lambda a, b, c: a.bit_length() - 1,
    "bfind.s32 %0, %1;": lambda a, b, c: max(signed(a), ~signed(a)).bit_length() - 1,
    "bfind.shiftamt.u32 %0, %1;": lambda a, b, c: 32 - a.bit_length() if a else -1,
    "szext.wrap.s32 %0, %1, %2;": lambda a, b, c: b % 32 and signed(a, b % 32),
    "bmsk.clamp.b32 %0, %1, %2;": lambda a, b, c: (1 << min(b, 32)) - 1 << min(a, 32),
    "mul.hi.s32 %0, %1, %2;": lambda a, b, c: signed(a) * signed(b) >> 32,
    "mad.hi.u32 %0, %1, %2, %3;": lambda a, b, c: (a * b >> 32) + c,
    "mul24.hi.s32 %0, %1, %2;": lambda a, b, c: signed(a, 24) * signed(b, 24) >> 16,
    "sad.s32 %0, %1, %2, %3;": lambda a, b, c: abs(signed(a) - signed(b)) + c,
    "sub.sat.s32 %0, %1, %2;": lambda a, b, c: clamp(signed(a) - signed(b), -(2**31), 2**31 - 1),
    "add.cc.u32 %0, %1, %2; addc.u32 %0, %3, 0;": lambda a, b, c: c + (a + b >> 32),
    "sub.cc.u32 %0, %1, %2; subc.u32 %0, %3, 0;": lambda a, b, c: c - (a < b),
    "dp4a.u32.s32 %0, %1, %2, %3;": lambda a, b, c: c + np.dot(fields(a, 8), fields(b, 8, True)),
    "dp2a.hi.s32.u32 %0, %1, %2, %3;": lambda a, b, c: (
        c + np.dot(fields(a, 16, True), fields(b, 8)[2:])
    ),
    "max.s16x2 %0, %1, %2;": lambda a, b, c: sum(
        max(x, y) % 65536 << shift
        for x, y, shift in zip(fields(a, 16, True), fields(b, 16, True), (0, 16), strict=True)
    ),
    "cvt.pack.sat.u8.s32.b32 %0, %1, %2, %3;": lambda a, b, c: (
        c << 16 | clamp(signed(a), 0, 255) << 8 | clamp(signed(b), 0, 255)
    ),
    "cvt.sat.s8.s32 %0, %1;": lambda a, b, c: clamp(signed(a), -128, 127),
    "set.lt.u32.s32 %0, %1, %2;": lambda a, b, c: -(signed(a) < signed(b)),
    "set.geu.u32.f32 %0, %1, %2;": lambda a, b, c: -(not as_float(a) < as_float(b)),
    "slct.b32.s32 %0, %1, %2, %3;": lambda a, b, c: a if signed(c) >= 0 else b,
    "copysign.f32 %0, %1, %2;": lambda a, b, c: a & 1 << 31 | b % 2**31,
    "add.rm.f32 %0, %1, %2;": directed(lambda a, b, c: a + b, -np.inf),
    "mul.rp.f32 %0, %1, %2;": directed(lambda a, b, c: a * b, np.inf),
    "fma.rz.f32 %0, %1, %2, %3;": directed(lambda a, b, c: a * b + c, 0),
    "{ .reg .pred p; mov.u32 %0, 0; again: add.u32 %0, %0, 3; setp.lt.u32 p, %0, 10;"
    " @p bra again; @!p add.u32 %0, %0, %1; }": lambda a, b, c: 12 + a,
}
# Of the lane's number, and of the values of all its warp.
COLLECTIVES = {
    "redux.sync.add.u32 %0, %1, -1;": lambda lane, xs: sum(xs),
    "redux.sync.min.s32 %0, %1, -1;": lambda lane, xs: min(map(signed, xs)),
    "match.any.sync.b32 %0, %1, -1;": lambda lane, xs: sum(
        (x == xs[lane]) << n for n, x in enumerate(xs)
    ),
    "shfl.sync.up.b32 %0, %1, 3, 0x1800, -1;": lambda lane, xs: xs[lane - 3 * (lane % 8 >= 3)],
    "shfl.sync.idx.b32 %0, %1, 9, 0x181f, -1;": lambda lane, xs: xs[lane // 8 * 8 + 1],
    "mov.u32 %0, %lanemask_le;": lambda lane, xs: 2 ** (lane + 1) - 1,
}


def applying(text, name="k"):
    loads = " ".join(f"%x{n} = nv.load %in{n}[%i] : {WORDS}" for n in range(3))
    body = f""" %size = nv.extent TIDx %start = nv.mul %b, %size : index
      %i = nv.add %start, %t : index {loads}
      %r = nv.inline_ptx "{text}" (%x0, %x1, %x2) : (ui32, ui32, ui32) -> ui32
      nv.store %r, %out[%i] : {WORDS}"""
    arguments = ", ".join(f"%{name}: {WORDS}" for name in ("in0", "in1", "in2", "out"))
    return kernel(arguments, body).replace("@k(", f"@{name}(")


@pytest.fixture(scope="module")
def kernels():
    texts = {text: f"k{n}" for n, text in enumerate(FORMULAS | COLLECTIVES)}
    program = load("".join(applying(*pair) for pair in texts.items()), "ptx", arch="sm_90")
    return {text: program[name] for text, name in texts.items()}


def results(kernel, rows):
    found = np.zeros(len(rows), "u4")
    kernel(*np.array(rows, "u4").T.copy(), found, grid=len(rows) // 32, block=32)
    return found.tolist()


@pytest.mark.parametrize("text", FORMULAS)
def test_an_instruction_follows_its_formula(kernels, text):
    rows = [*product(EDGES, repeat=3)]
    expected = {row: FORMULAS[text](*row) for row in rows}
    expected = {row: int(value) % 2**32 for row, value in expected.items() if value is not None}
    found = dict(zip(rows, results(kernels[text], rows), strict=True))
    assert len(expected) > len(rows) / 3
    assert [(row, found[row], x) for row, x in expected.items() if found[row] != x][:5] == []


@pytest.mark.parametrize("text", COLLECTIVES)
def test_an_instruction_of_a_whole_warp(kernels, text):
    values = np.random.default_rng(0).choice(EDGES, 32).tolist()
    expected = [COLLECTIVES[text](lane, values) % 2**32 for lane in range(32)]
    assert results(kernels[text], [(x, 0, 0) for x in values]) == expected


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("fns.b32 %0, %1, %2, 1;", "fns.b32"),
        ("barrier.cluster.arrive; mov.u32 %0, 0;", "barrier.cluster.arrive"),
        ("mov.u32 %0, %clusterid.x;", "mov.u32 with the operand %clusterid.x"),
    ],
)
def test_an_unsupported_instruction_is_named_with_its_line(text, named):
    with pytest.raises(CompileError, match=rf"<string>:3:\d+: .* does not support {named};"):
        load(applying(text), "ptx", arch="sm_90")


def test_a_fault_in_inline_ptx_has_its_line():
    k = load(applying("mov.u32 %0, 0; trap;"), "ptx")["k"]
    with pytest.raises(KernelFault, match=r"<string>:3:\d+: error: trap"):
        results(k, [(0, 0, 0)] * 32)

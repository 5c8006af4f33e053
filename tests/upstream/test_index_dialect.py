import numpy as np

from support.mlir import OnTheHost, generic
from xdsl_nv.runtime import load

BINARY = (
    "add sub mul divs divu ceildivs ceildivu floordivs rems remu maxs maxu mins minu and or xor"
)
PREDICATES = "eq ne slt sle sgt sge ult ule ugt uge"
STEPS = [
    *(f"%r = index.{name} %a, %b" for name in BINARY.split()),
    *(f"%r = index.{name} %a, %three" for name in ("shl", "shrs", "shru")),
    *(f"%t = index.cmp {p}(%a, %b) %r = index.castu %t : i1 to index" for p in PREDICATES.split()),
    *(f"%t = index.cast{s} %a : index to i8 %r = index.cast{s} %t : i8 to index" for s in "su"),
    "%t = index.bool.constant true %r = index.casts %t : i1 to index",
    "%r = index.sizeof",
]
BUFFER = f"memref<{len(STEPS)}xindex>"


def test_every_op_agrees_with_mlir(device):
    body = "%three = index.constant 3\n" + "\n".join(
        f"{step} %i = index.constant {n} memref.store %r, %out[%i] : {BUFFER}".replace(
            "%r", f"%r{n}"
        )
        .replace("%t ", f"%t{n} ")
        .replace("%i", f"%i{n}")
        for n, step in enumerate(STEPS)
    )
    signature = f"@f(%out: {BUFFER}, %a: index, %b: index)"
    theirs = OnTheHost(f"func.func {signature} {{ {body}\n return }}")["f"]
    text = f"gpu.module @m {{ gpu.func {signature} kernel {{ {body}\n gpu.return }} }}"
    ours = load(generic(text), device)["f"]
    for a, b in (7, 2), (-7, 2), (7, -2), (-200, -200), (0, 5), (2**63 - 1, 3):
        found, expected = np.zeros((2, len(STEPS)), "i8")
        ours(found, a, b, block=1)
        theirs(expected, a, b)
        assert found.tolist() == expected.tolist()

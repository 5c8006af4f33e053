"""Barriers that join only some of a block's warps."""

import numpy as np
import pytest

from support import kernel, shared
from xdsl_nv.runtime import CompileError, KernelFault, load

X, TILE = "memref<32xindex>", shared("32xindex")


def hand_over(producer, consumer):
    """Warp 0 writes, warp 2 reads, and warp 1 takes no part."""
    text = kernel(f"%x: {X}", f"""
      %tile = nv.alloc : {TILE} %c2 = nv.constant 2 : index %c32 = nv.constant 32 : index
      %warp = nv.div %t, %c32 : index %lane = nv.mod %t, %c32 : index
      %writes = nv.eq %warp, %c0 : index %reads = nv.eq %warp, %c2 : index
      nv.if %writes {{
        nv.store %t, %tile[%lane] : {TILE}
        nv.inline_ptx "{producer};" () : () -> ()
      }}
      nv.if %reads {{
        nv.inline_ptx "{consumer};" () : () -> ()
        %v = nv.load %tile[%lane] : {TILE} nv.store %v, %x[%lane] : {X}
      }}""")  # fmt: skip
    load(text, "ptx")["k"](x := np.zeros(32, "i8"), block=96)
    return x.tolist()


@pytest.mark.parametrize("producer", ["bar.arrive 1, 64", "bar.sync 1, 64"])
def test_an_arrival_comes_before_what_follows_the_wait(producer):
    assert hand_over(producer, "bar.sync 1, 64") == [*range(32)]


@pytest.mark.parametrize(
    ("producer", "consumer", "kind"),
    [
        ("bar.sync 1, 64", "bar.arrive 1, 64", "race"),
        ("bar.sync 1, 32", "bar.sync 1, 32", "race"),
        ("bar.arrive 2, 64", "bar.sync 1, 64", "deadlock"),
        ("bar.arrive 1, 96", "bar.sync 1, 96", "deadlock"),
        ("bar.arrive 1, 96", "bar.sync 1, 64", "bad operand"),
    ],
)
def test_mistakes(producer, consumer, kind):
    with pytest.raises(KernelFault) as caught:
        hand_over(producer, consumer)
    assert caught.value.kind == kind


def test_setmaxnreg_starts_from_the_registers_that_ptxas_chose():
    text = """nv.kernel @k(%x: memref<256xindex>) launch_bounds(256, 1) {
      %t = nv.id TIDx %half = nv.constant 128 : index %is_low = nv.lt %t, %half : index
      nv.if %is_low { nv.inline_ptx "setmaxnreg.dec.sync.aligned.u32 40;" () : () -> () }
      else { nv.inline_ptx "setmaxnreg.inc.sync.aligned.u32 232;" () : () -> () }
      nv.store %t, %x[%t] : memref<256xindex> }"""
    load(text, "ptx", arch="sm_90a")["k"](x := np.zeros(256, "i8"), block=256)
    assert x.tolist() == [*range(256)]
    with pytest.raises(CompileError, match="need the arch sm_90a"):
        load(text, "ptx", arch="sm_90")

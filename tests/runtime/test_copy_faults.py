"""Each mistake around an asynchronous copy, planted in a kernel that is otherwise correct."""

import numpy as np
import pytest

from support import kernel, shared
from support.copies import ADDRESS, constants
from xdsl_nv.runtime import KernelFault, load

X, TILE, SLOT = "memref<?xf32>", shared("128xf32"), shared("1xui64")
# A step is left out when a test names it, or if it starts with + is put in.
CP_ASYNC = {
    "load": f"nv.cp_async 16 %x[%own] to %tile[%own] : {X}, {TILE}",
    "commit": "nv.cp_async_commit",
    "+overwrite": f"nv.store %zero, %tile[%own] : {TILE}",
    "+change_source": f"nv.store %zero, %x[%own] : {X}",
    "wait": "nv.cp_async_wait 0",
    "+wait_for_less": "nv.cp_async_wait 1",
    "barrier": "nv.barrier",
    "read": f"%v = nv.load %tile[%t] : {TILE} nv.store %v, %y[%t] : {X}",
}
BULK = {
    "init": f"nv.if %first {{ nv.mbarrier_init %full, %one : {ADDRESS}, ui32 }} nv.barrier",
    "expect": f"nv.if %first {{ nv.mbarrier_arrive_expect_tx %full, %bytes : {ADDRESS}, ui32 }}",
    "load": f"nv.if %first {{ nv.tma_copy %x[%start] to %tile[] barrier %full : {X}, {TILE} }}",
    "wait": f"nv.mbarrier_wait_parity %full, %parity : {ADDRESS}, ui32",
    "double": f"%v = nv.load %tile[%t] : {TILE} %w = nv.add %v, %v : f32 "
    f"nv.store %w, %tile[%t] : {TILE}",
    "+fence_other_memory": "nv.proxy_fence global",
    "fence": "nv.proxy_fence shared",
    "barrier": "nv.barrier",
    "store": f"nv.if %first {{ nv.tma_copy %tile[] to %y[%c0] : {TILE}, {X} nv.bulk_commit }}",
    "+overwrite": f"nv.store %zero, %tile[%t] : {TILE}",
    "wait_for_store": "nv.bulk_wait read 0",
    "+read_target": f"nv.if %first {{ %r = nv.load %y[%c0] : {X} nv.print %r : f32 }}",
}


def planter(steps, device):
    head = (
        f"{constants(4)} %own = nv.mul %t, %c4 : index %zero = nv.constant 0.0 : f32 "
        f"%one = nv.constant 1 : ui32 %tile = nv.alloc align(128) : {TILE} "
        f"%slot = nv.alloc : {SLOT} %full = nv.smem_address %slot[%c0] : {SLOT}"
    )
    flags = "".join(f", %do{n}: i1" for n in range(len(steps)))
    lines = "".join(f"\nnv.if %do{n} {{ {step} }}" for n, step in enumerate(steps.values()))
    arguments = f"%x: {X}, %y: {X}, %start: index, %bytes: ui32, %parity: ui32{flags}"
    launch = load(kernel(arguments, f" {head}{lines}"), device)["k"]

    def run(*changed, start=0, size=512, parity=0):
        x, y = np.arange(128, dtype="f4"), np.zeros(128, "f4")
        flags = (name.startswith("+") == (name in changed) for name in steps)
        try:
            launch(x, y, start, size, parity, *flags, block=32)
        except KernelFault as fault:
            lines = {party.position.line for party in fault.parties if party.position}
            return fault.kind, {name for n, name in enumerate(steps, 2) if n in lines}
        return y[:32].tolist()

    return run


@pytest.fixture(scope="module")
def cp_async(simulated):
    return planter(CP_ASYNC, simulated)


@pytest.fixture(scope="module")
def bulk(simulated):
    return planter(BULK, simulated)


def test_without_a_mistake_there_is_no_fault(cp_async, bulk):
    assert cp_async() == [*range(32)]
    assert bulk() == [*range(0, 64, 2)]


@pytest.mark.parametrize(
    ("changed", "kind", "blamed"),
    [
        (["wait"], "copy in flight", {"read", "load"}),
        (["commit"], "copy in flight", {"read", "load"}),
        (["wait", "+wait_for_less"], "copy in flight", {"read", "load"}),
        (["barrier"], "race", {"read", "load"}),
        (["+overwrite"], "copy in flight", {"+overwrite", "load"}),
        (["+change_source"], "copy in flight", {"+change_source", "load"}),
    ],
)
def test_mistakes_with_cp_async(cp_async, changed, kind, blamed):
    assert cp_async(*changed) == (kind, blamed)


@pytest.mark.parametrize(
    ("changed", "values", "kind", "blamed"),
    [
        (["wait"], {}, "copy in flight", {"double", "load"}),
        (["+overwrite"], {}, "copy in flight", {"+overwrite", "store"}),
        (["wait_for_store"], {}, "copy in flight", {"store"}),
        (["+read_target"], {}, "copy in flight", {"+read_target", "store"}),
        ([], {"size": 256}, "wrong byte count", {"expect", "load"}),
        ([], {"size": 1024}, "wrong byte count", {"expect", "load"}),
        ([], {"parity": 1}, "wrong parity", {"wait", "double", "load"}),
        (["fence"], {}, "missing proxy fence", {"store", "double"}),
        (["fence", "+fence_other_memory"], {}, "missing proxy fence", {"store", "double"}),
        ([], {"start": 3}, "bad copy", {"load"}),
    ],
)
def test_mistakes_with_tma(bulk, changed, values, kind, blamed):
    assert bulk(*changed, **values) == (kind, blamed)


def test_an_index_past_32_bits_is_refused():
    """PTX has only what is left of it."""
    assert planter(BULK, "cpu")(start=2**32) == ("bad copy", {"load"})


def test_a_parity_that_is_never_flipped_is_blamed(simulated):
    slots = shared("2xui64")
    text = kernel(
        "",
        f""" %slots = nv.alloc : {slots}
        %full = nv.smem_address %slots[%c0] : {slots}
        %empty = nv.smem_address %slots[%c1] : {slots}
        %even = nv.constant 0 : ui32 %one = nv.constant 1 : ui32 %two = nv.constant 2 : ui32
        nv.if %first {{
          nv.mbarrier_init %full, %one : {ADDRESS}, ui32
          nv.mbarrier_init %empty, %two : {ADDRESS}, ui32
          nv.mbarrier_arrive %full : {ADDRESS}
        }}
        nv.barrier {constants(2)}
        nv.for %trip = %c0 to %c2 step %c1 {{
          nv.mbarrier_wait_parity %full, %even : {ADDRESS}, ui32
          nv.mbarrier_arrive %empty : {ADDRESS}
        }}""",
    )
    with pytest.raises(KernelFault, match=r"^<string>:12:\d+: error: wrong parity"):
        load(text, simulated)["k"](block=2)

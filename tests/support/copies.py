"""Kernels of single copy and tensor-core ops."""

from itertools import product

from . import identifier, shared

ADDRESS = "!nv.smem_address"
MMA_FORMS = [
    *((a, a, c, k) for a, c in (("f16", "f32"), ("f16", "f16"), ("bf16", "f32")) for k in (8, 16)),
    *((a, b, "i32", k) for a, b, k in product(("i8", "ui8"), ("i8", "ui8"), (16, 32))),
    *((a, b, "f32", 32) for a, b in product(("f8E4M3FN", "f8E5M2"), repeat=2)),
    *(("f32", "f32", "f32", k) for k in (4, 8)),
]
MATRIX_FORMS = list(product((1, 2, 4), ("", "trans")))


def constants(*numbers):
    return " ".join(f"%c{n} = nv.constant {n} : index" for n in dict.fromkeys(numbers))


def mma_kernel(a, b, c, k):
    """Each lane takes its fragments from a row of each argument."""
    lanes = {"a": (k // 2, a), "b": (k // 4, b), "c": (4, c)}
    memref, vector = (
        {name: f"{kind}{n}x{type}>" for name, (n, type) in lanes.items()}
        for kind in ("memref<32x", "vector<")
    )
    loads = (f"%of_{n} = nv.load %{n}[%t, %c0] : {memref[n]}, {vector[n]}" for n in "abc")
    return f"""nv.kernel @{identifier("mma", a, b, c, k)}(
        {", ".join(f"%{name}: {type}" for name, type in memref.items())}) {{
      %t = nv.id TIDx {constants(0)} {" ".join(loads)}
      %d = nv.mma %of_a, %of_b, %of_c : {", ".join(vector.values())}
      nv.store %d, %c[%t, %c0] : {memref["c"]}, {vector["c"]}
    }}"""


def matrix_kernel(op, blocks, trans):
    """Lane n names row n of %rows, and has its fragment in row n of %held."""
    rows, held, tile = "memref<32x8xui16>", f"memref<32x{2 * blocks}xui16>", shared("32x8xui16")
    row, fragment = "vector<8xui16>", f"vector<{2 * blocks}xui16>"
    loads = f"""%f = nv.ldmatrix {trans} %tile[%t, %c0] : {tile}, {fragment}
      nv.store %f, %held[%t, %c0] : {held}, {fragment}"""
    stores = f"""%f = nv.load %held[%t, %c0] : {held}, {fragment}
      nv.stmatrix {trans} %f, %tile[%t, %c0] : {tile}, {fragment}
      nv.barrier
      %after = nv.load %tile[%t, %c0] : {tile}, {row}
      nv.store %after, %rows[%t, %c0] : {rows}, {row}"""
    return f"""nv.kernel @{identifier(op, blocks, trans)}(%rows: {rows}, %held: {held}) {{
      %t = nv.id TIDx {constants(0)}
      %tile = nv.alloc : {tile}
      %row = nv.load %rows[%t, %c0] : {rows}, {row}
      nv.store %row, %tile[%t, %c0] : {tile}, {row}
      nv.barrier
      {loads if op == "ldmatrix" else stores}
    }}"""


def expecting(size):
    """Makes %full, and has it expect so many bytes."""
    return f"""%slot = nv.alloc : {shared("1xui64")}
      %full = nv.smem_address %slot[%c0] : {shared("1xui64")}
      %even = nv.constant 0 : ui32 %odd = nv.constant 1 : ui32
      nv.mbarrier_init %full, %odd : {ADDRESS}, ui32
      nv.proxy_fence shared
      {f"%bytes = nv.constant {size} : ui32" if size else ""}
      nv.mbarrier_arrive_expect_tx %full, %bytes : {ADDRESS}, ui32"""


WAIT = f"nv.mbarrier_wait_parity %full, %even : {ADDRESS}, ui32"


def tma_kernel(name, box, type, size, layout="", fill=""):
    """Loads the tile at %i of %x, and stores it at %j of %y."""
    array = f"memref<{'?x' * len(box)}{type}, strided<[{'?, ' * (len(box) - 1)}1]>>"
    tile = shared("x".join([*map(str, box), type]) + layout)
    i, j = ([f"%{letter}{n}" for n in range(len(box))] for letter in "ij")
    return f"""nv.kernel @{name}(%x: {array}, %y: {array}, {": index, ".join(i + j)}: index) {{
      {constants(0)}
      %tile = nv.alloc {"" if layout else "align(128)"} : {tile}
      {expecting(size)}
      nv.tma_copy {fill} %x[{", ".join(i)}] to %tile[] barrier %full : {array}, {tile}
      {WAIT}
      nv.tma_copy %tile[] to %y[{", ".join(j)}] : {tile}, {array}
      nv.bulk_commit
      nv.bulk_wait 0
    }}"""

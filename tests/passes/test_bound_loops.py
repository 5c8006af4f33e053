"""What each binding and reduction means, run against the serial result."""

import operator
import re
from functools import reduce

import ml_dtypes
import numpy as np
import pytest
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, ModuleOp, f32, i64

from benchmarks.disassembly import machine_code, opcodes
from support import cuda, launch, lowered, shared
from support.numbers import NUMPY, differences, edge_values
from support.oracle import compute
from xdsl_nv.dialect.builder import KernelBuilder, where
from xdsl_nv.runtime import ArgumentError, CompileError, compile_cubin, load

ROW = "memref<?xi32>"


def kernel(arguments, body, name="k"):
    """With %c0, %c1, %zero and %one defined, and %n as the first size of the first argument."""
    first, type = re.match(r"(%\w+): (memref<.*?>)", arguments).groups()
    return f"""nv.kernel @{name}({arguments}) {{
      %c0 = nv.constant 0 : index
      %c1 = nv.constant 1 : index
      %zero = nv.constant 0 : i32
      %one = nv.constant 1 : i32
      %n = nv.dim {first}, 0 : {type}
      {body}
    }}"""


def loop(binding, body, counter="%i", end="%n"):
    return f"nv.for {binding} {counter} = %c0 to {end} step %c1 {{ {body} }}\n"


REDUCTIONS = {
    "add": ("i32", operator.add),
    "mul": ("i64", operator.mul),
    "min": ("f16", min),
    "max": ("ui8", max),
    "fmax": ("f64", max),
    "bitwise_and": ("i16", operator.and_),
    "bitwise_or": ("i32", operator.or_),
    "bitwise_xor": ("i64", operator.xor),
    "logical_or": ("i1", operator.or_),
}


@pytest.mark.parametrize("binding", ["TIDx", "TIDz", "BIDy", "Stream"])
def test_each_kind_of_reduction_counts_the_initial_value_once(binding, device):
    def source(op, type):
        return kernel(
            f"%x: memref<?x{type}>, %y: memref<{type}>",
            f"""%start = nv.load %y[] : memref<{type}>
            %r = nv.for {binding} %i = %c0 to %n step %c1 iter_args(%a = %start) -> ({type}) {{
              %v = nv.load %x[%i] : memref<?x{type}>
              %b = nv.{op} %v, %a : {type}
              nv.yield %b : {type}
            }}
            nv.store %r, %y[] : memref<{type}>""",
            f"reduce_{op}",
        )

    program = load("".join(source(op, type) for op, (type, _) in REDUCTIONS.items()), device)
    for op, (type, function) in REDUCTIONS.items():
        for count, shape in [(0, {}), (21, {}), (150, {"grid": (2, 7), "block": (33, 1, 5)})]:
            values = np.random.default_rng(count).choice([7, 13, 15, 31], count + 1)
            values = values.astype(NUMPY[type]) if type != "i1" else values == 31
            result = values[:1].reshape(()).copy()
            program[f"reduce_{op}"](values[1:], result, **shape)
            with np.errstate(over="ignore"):
                assert result == reduce(function, values), (op, count)


def test_a_sum_of_minus_zeros_keeps_its_sign(device):
    with KernelBuilder("k", x=MemRefType(f32, [3])) as k:
        (x,), total = k.args, k.variable(-0.0, f32)
        with k.loop(0, 3, bind="TIDx") as i:
            total += x[i]
        x[0] = total
    load(ModuleOp([k.op]), device)["k"](x := np.full(3, -0.0, "f4"), block=64)
    assert np.signbit(x[0])


@pytest.mark.parametrize("outer", ["BIDx", "Group", "TIDy"])
def test_argmax_of_each_row_by_the_builder(outer, device):
    def first_largest(a, b):
        wins = (b[0] > a[0]) | ((b[0] == a[0]) & (b[1] < a[1]))
        return [where(wins, *pair) for pair in zip(b, a, strict=True)]

    types = MemRefType(f32, [DYNAMIC_INDEX] * 2), MemRefType(i64, [DYNAMIC_INDEX])
    with KernelBuilder("k", x=types[0], at=types[1]) as k:
        x, at = k.args
        with k.loop(0, x.dim(0), bind=outer) as r:
            best = [k.variable(-np.inf, f32), k.variable(-1, i64)]
            with k.loop(0, x.dim(1), bind="TIDx") as c:
                k.combine(best, [x[r, c], c], first_largest)
            at[r] = best[1]
    x = np.random.default_rng(0).integers(0, 40, (11, 300)).astype("f4")
    load(ModuleOp([k.op]), device)["k"](x, found := np.zeros(11, "i8"))
    assert found.tolist() == x.argmax(1).tolist()


def test_a_group_shares_one_reduction(device):
    with KernelBuilder("k", x=MemRefType(f32, [4, 100]), sums=MemRefType(f32, [4])) as k:
        x, sums = k.args
        with k.loop(0, 4, bind="Group") as r:
            total = k.variable(0, f32)
            with k.loop(0, 100, bind="TIDx") as c:
                total += x[r, c]
            sums[r] = total
    (code,) = machine_code(compile_cubin(module := ModuleOp([k.op])).data).values()
    assert sum(opcode.startswith("BAR") for opcode in opcodes(code)) == 1
    x = np.arange(400, dtype="f4").reshape(4, 100)
    load(module, device)["k"](x, sums := np.zeros(4, "f4"))
    assert sums.tolist() == x.sum(1).tolist()


def test_code_outside_an_axis_runs_once_and_all_threads_get_its_result(capfd, simulated):
    inner = loop("TIDx", f"nv.store %ticket, %y[%i] : {ROW}", end="%end").replace("%c0", "%begin")
    source = kernel(
        f"%y: {ROW} {{nv.restrict}}, %count: memref<i32>",
        'nv.print "begun"'
        + loop(
            "BIDx",
            """%ticket = nv.atomic add %one, %count[] : memref<i32>
            %c5 = nv.constant 5 : index
            %begin = nv.mul %b, %c5 : index
            %end = nv.add %begin, %c5 : index """
            + inner,
            "%b",
            "%c4",
        ).replace("nv.for", "%c4 = nv.constant 4 : index nv.for", 1),
    )
    y, count = np.zeros(20, "i4"), np.zeros((), "i4")
    load(source, simulated)["k"](y, count, grid=(3, 2), block=(7, 2))
    assert (capfd.readouterr().out, count) == ("begun\n", 4)
    assert sorted(y.reshape(4, 5).tolist()) == [[n] * 5 for n in range(4)]


def test_it_still_runs_once_when_its_only_bound_loop_folds_away(device):
    body = f"nv.atomic add %one, %y[%c0] : {ROW}" + loop("TIDx", "", end="%c0")
    load(kernel(f"%y: {ROW}", body), device)["k"](y := np.zeros(1, "i4"), grid=2, block=8)
    assert y[0] == 1


def test_a_reduction_inside_loops_of_uneven_length(device):
    """Each row halves until its sum is small, so threads along TIDy loop for different times."""
    with KernelBuilder("k", x=MemRefType(i64, [9, 50]), steps=MemRefType(i64, [9])) as k:
        x, steps = k.args
        with k.loop(0, 9, bind="TIDy") as r:
            total, count = k.variable(1000), k.variable(0)
            with k.while_(lambda: total > 60):
                total.set(0)
                with k.loop(0, 50, bind="TIDx") as c:
                    total += x[r, c] >> count
                count += 1
            steps[r] = count
    x = np.arange(450).reshape(9, 50) ** 2
    load(ModuleOp([k.op]), device)["k"](x, steps := np.zeros(9, "i8"), block=(13, 4))
    assert steps.tolist() == [1 + min(s for s in range(64) if (r >> s).sum() <= 60) for r in x]


def test_a_function_may_hold_bound_loops(device):
    source = f"""func.func @fill(%y: {ROW}, %v: i32) {{
      %c0 = nv.constant 0 : index
      %c1 = nv.constant 1 : index
      %n = nv.dim %y, 0 : {ROW}
      {loop("TIDx", f"nv.store %v, %y[%i] : {ROW}")}
      func.return
    }}""" + kernel(f"%y: {ROW}", f"func.call @fill(%y, %one) : ({ROW}, i32) -> ()")
    load(source, device)["k"](y := np.zeros(77, "i4"))
    assert y.tolist() == [1] * 77


def copy_loop(binding, source, target, index="%i"):
    return loop(
        binding,
        f"""%last = nv.sub %n, %c1 : index
        %mirror = nv.sub %last, %i : index
        %v = nv.load {source}[{index}] : {ROW}
        %w = nv.add %v, %one : i32
        nv.store %w, {target}[%i] : {ROW}""",
    )


@pytest.mark.parametrize(
    ("binding", "index", "between", "barriers", "launches"),
    [
        ("TIDx", "%i", "", 0, 1),
        ("TIDx", "%mirror", "", 1, 1),
        ("TIDx", "%mirror", "nv.barrier", 1, 1),
        ("BIDx", "%i", "", 0, 1),
        ("BIDx", "%mirror", "", 0, 2),
        ("Stream", "%mirror", "", 0, 2),
        ("TIDx", "%mirror", "nv.segmenter_set", 0, 2),
    ],
)
def test_a_later_loop_waits_only_if_it_reads_anothers_work(
    binding, index, between, barriers, launches, device
):
    arguments = ", ".join(f"%{name}: {ROW} {{nv.restrict}}" for name in "xyz")
    body = copy_loop(binding, "%x", "%y") + between + "\n" + copy_loop(binding, "%y", "%z", index)
    source = lowered(kernel(arguments, body))
    assert (source.text.data.count("__syncthreads"), len(source.abi)) == (barriers, launches)
    x, y, z = np.arange(300, dtype="i4").reshape(3, 100)
    program = load(kernel(arguments, body), device)
    program["k"](x, y, z)
    assert list(program) == ["k"]
    assert z.tolist() == (x + 2)[:: 1 if index == "%i" else -1].tolist()


def test_a_grid_reductions_result_reaches_every_block_of_a_later_loop(device):
    with KernelBuilder("k", x=MemRefType(f32, [DYNAMIC_INDEX])) as k:
        (x,), total = k.args, k.variable(0, f32)
        with k.loop(0, x.dim(0), bind="BIDx") as i:
            total += x[i]
        with k.loop(0, x.dim(0), bind="BIDx") as i:
            x[i] /= total
    load(ModuleOp([k.op]), device)["k"](x := np.arange(40, dtype="f4"))
    assert x.tolist() == (np.arange(40, dtype="f4") / np.float32(780)).tolist()


def test_arguments_that_blocks_would_race_on_are_refused(device):
    body = f"%v = nv.load %s[%c0] : {ROW}" + loop("BIDx", f"nv.store %v, %y[%i] : {ROW}")
    fill, y = load(kernel(f"%y: {ROW}, %s: {ROW}", body), device)["k"], np.arange(9, dtype="i4")
    with pytest.raises(ArgumentError, match="%s overlaps %y, and different blocks use the two"):
        fill(y, y[3:])
    fill(y[:3], y[3:])
    assert y[:4].tolist() == [3, 3, 3, 3]


def test_processes_take_their_shares_and_only_the_first_the_initial_value(device):
    body = f"""%r = nv.for DIDx %i = %c0 to %n step %c1 iter_args(%a = %one) -> (i32) {{
      %v = nv.load %x[%i] : {ROW}
      %b = nv.add %a, %v : i32
      nv.yield %b : i32
    }}
    nv.store %r, %y[%c0] : {ROW}"""
    source, x, y = (
        kernel(f"%x: {ROW}, %y: {ROW}", body),
        np.arange(10, dtype="i4"),
        np.zeros(3, "i4"),
    )
    share = load(source, device)["k"]
    for rank in range(3):
        share(x, y[rank:], rank=rank, ranks=3)
    assert y.tolist() == [1 + x[0::3].sum(), x[1::3].sum(), x[2::3].sum()]
    assert "deviceIdx.x" in cuda(source)
    with pytest.raises(ArgumentError, match="rank must be from 0 to ranks - 1, not 3 of 3"):
        share(x, y, rank=3, ranks=3)


@pytest.mark.parametrize("binding", ["Vectorize", "MisalignedVectorize", "TIDx"])
def test_vectors_give_the_serial_result_however_buffers_lie(binding, device):
    copy = load(kernel(f"%x: {ROW}, %y: {ROW}", copy_loop(binding, "%x", "%y")), device)["k"]
    for source, target, count in np.ndindex(6, 6, 4):
        for gap in (0, 32):
            count_now = (0, 3, 8, 23)[count]
            found = np.zeros(128, "i4")
            found = found[-found.ctypes.data // 4 % 4 :]
            found[:] = np.arange(len(found)) * 3
            expected = found.copy()
            for i in range(count_now):
                expected[target + gap + i] = expected[source + i] + 1
            copy(found[source:][:count_now], found[target + gap :][:count_now], block=1)
            assert found.tolist() == expected.tolist(), (source, target + gap, count_now)


def test_a_vector_loop_carries_any_value_in_order(device):
    with KernelBuilder("k", x=MemRefType(f32, [DYNAMIC_INDEX])) as k:
        (x,), total = k.args, k.variable(0, f32)
        with k.loop(0, x.dim(0), bind="Vectorize") as i:
            x[i] = total.set(total + x[i])
    x = np.random.default_rng(0).normal(size=35).astype("f4")
    expected = np.cumsum(x)
    load(module := ModuleOp([k.op]), device)["k"](x)
    assert x.tolist() == expected.tolist()
    assert "Array<float, 4, 4>" in cuda(module)


@pytest.mark.parametrize("type", ["f4E2M1FN", "f6E2M3FN", "f8E4M3FN"])
def test_narrow_rows_that_start_anywhere(type, device):
    wide, narrow = "memref<?x?xbf16>", f"memref<?x?x{type}>"
    body = f"""%v = nv.load %x[%r, %i] : {wide}
    %w = nv.cast %v : bf16 to {type}
    nv.store %w, %y[%r, %i] : {narrow}"""
    rows = loop("BIDx", loop("TIDx", body, end="%m"), "%r")
    source = kernel(f"%x: {wide}, %y: {narrow}", f"%m = nv.dim %x, 1 : {wide} {rows}")
    x = np.random.default_rng(0).normal(size=(33, 71)).astype(ml_dtypes.bfloat16)
    launch(load(source, device)["k"], x, y := np.zeros(x.shape, NUMPY[type]))
    assert y.tobytes() == x.astype(y.dtype).tobytes()
    assert "LDG.E.128" in opcodes(machine_code(compile_cubin(source).data)["k"])


@pytest.mark.parametrize("type", ["f16", "bf16"])
def test_half_arithmetic_takes_two_lanes_at_once_with_the_same_bits(type, device):
    row, ops = f"memref<?x{type}>", ["add", "sub", "mul", "max", "min"]

    def source(op):
        body = f"""%a = nv.load %x[%i] : {row}
        %b = nv.load %y[%i] : {row}
        %c = nv.{op} %a, %b : {type}
        nv.store %c, %x[%i] : {row}"""
        return kernel(f"%x: {row}, %y: {row}", loop("TIDx", body), f"pairs_{op}")

    text, values = "".join(map(source, ops)), edge_values(NUMPY[type])
    program, code = load(text, device), machine_code(compile_cubin(text).data)
    for op in ops:
        x, y = (grid.flatten() for grid in np.meshgrid(values, values))
        expected = compute(op, x, y)[0]
        program[f"pairs_{op}"](x, y)
        assert not differences(x, expected).any(), op
        paired = [o for o in code[f"pairs_{op}"] if re.match(r"H(ADD|MUL|FMA|MNMX)2(?!\.F32)", o)]
        assert len(paired) >= 4, code[f"pairs_{op}"]


def test_a_kernel_that_indexes_threads_by_hand_keeps_its_own_synchronisation(device):
    tile = shared("64xi32")
    body = f"""%t = nv.id TIDx
    %tile = nv.alloc : {tile}
    nv.store %one, %tile[%t] : {tile}
    %v = nv.load %tile[%c0] : {tile}
    """ + loop("BIDx", f"%old = nv.atomic add %v, %y[%i] : {ROW}")
    assert "__syncthreads" not in cuda(kernel(f"%y: {ROW}", body))
    synchronised = load(kernel(f"%y: {ROW}", body.replace("%v =", "nv.barrier %v =")), device)["k"]
    with pytest.raises(ArgumentError, match="needs block="):
        synchronised(y := np.zeros(3, "i4"))
    synchronised(y, block=64)
    assert y.tolist() == [64] * 3


def test_unrolling_is_capped():
    def source(length):
        steps = "".join(f"%v{n + 1} = nv.sin %v{n} : f32\n" for n in range(length))
        body = f"""%v0 = nv.load %x[%i] : memref<?xf32>
        {steps} nv.store %v{length}, %x[%i] : memref<?xf32>"""
        trips = "%trips = nv.constant 160 : index "
        return cuda(kernel("%x: memref<?xf32>", trips + loop("Unroll", body, end="%trips")))

    assert "#pragma unroll 160" in source(0)
    assert "#pragma unroll 2\n" in source(50)


def test_a_restrict_buffer_is_read_again_after_a_barrier():
    body = f"""%old = nv.load %count[%c0] : {ROW}
    %new = nv.add %old, %one : i32
    nv.store %new, %count[%c0] : {ROW}
    %again = nv.load %count[%c0] : {ROW}
    %both = nv.add %old, %again : i32
    """ + loop("TIDx", f"nv.store %both, %y[%i] : {ROW}")
    ptx = compile_cubin(
        kernel(f"%y: {ROW} {{nv.restrict}}, %count: {ROW} {{nv.restrict}}", body)
    ).ptx
    assert "ld.global" in ptx.rpartition("bar.sync")[2]


@pytest.mark.parametrize(("binding", "memory"), [("BIDx", "shared"), ("TIDx", "register")])
def test_a_scattered_buffer_is_read_only_by_its_writers(binding, memory, device):
    own = f"memref<8xi32, #nv.memory<{memory}>>"

    def source(index):
        fill = f"%v = nv.load %x[%i] : {ROW} nv.store %v, %own[%i] : {own}"
        use = f"%v = nv.load %own[{index}] : {own} nv.store %v, %y[%i] : {ROW}"
        body = f"%own = nv.alloc : {own}\n{loop(binding, fill)}{loop(binding, use)}"
        return kernel(f"%x: {ROW} {{nv.restrict}}, %y: {ROW} {{nv.restrict}}", body)

    load(source("%i"), device)["k"](
        np.arange(8, dtype="i4"), y := np.zeros(8, "i4"), grid=3, block=3
    )
    assert y.tolist() == list(range(8))
    with pytest.raises(
        CompileError, match="has its own copy of %own, and this may read what an earlier"
    ):
        cuda(source("%c0"))


def test_a_chosen_pointer_into_shared_memory_is_written_in_every_block(device):
    tile = shared("2xi32")
    body = f"""%tile = nv.alloc : {tile}
    %a = nv.address %tile[%c0] : {tile}
    %b = nv.address %tile[%c1] : {tile}
    %long = nv.gt %n, %c1 : index
    %p = nv.where %long, %a, %b : !nv.ptr<i32>
    nv.assign %one, %p : !nv.ptr<i32>
    """ + loop("BIDx", f"%v = nv.dereference %p : !nv.ptr<i32> nv.store %v, %y[%i] : {ROW}")
    load(kernel(f"%y: {ROW}", body), device)["k"](y := np.zeros(5, "i4"))
    assert y.tolist() == [1] * 5


def test_loops_that_keep_to_their_own_cells_are_vectorised_alike(device):
    types = {"x": MemRefType(f32, [DYNAMIC_INDEX] * 2), "y": MemRefType(f32, [DYNAMIC_INDEX])}
    with KernelBuilder("k", restrict=types, **types) as k:
        x, y = k.args
        with k.loop(0, x.dim(0)) as r, k.loop(0, x.dim(1), bind="TIDx") as c:
            y[c] += x[r, c]
    source, x = cuda(module := ModuleOp([k.op])), np.arange(515, dtype="f4").reshape(5, 103)
    assert ("Array<float, 4, 4>" in source, "__syncthreads" in source) == (True, False)
    load(module, device)["k"](x, y := np.zeros(103, "f4"), block=7)
    assert y.tolist() == x.sum(0).tolist()


def test_many_accesses_and_many_reductions(device):
    with KernelBuilder("k", y=MemRefType(f32, [6, 70])) as k:
        (y,) = k.args
        with k.loop(0, 2), k.loop(0, 6, bind="BIDx") as r:
            for column in range(70):
                y[r, column] += 1
        sums = [k.variable(0, f32) for _ in range(14)]
        with k.loop(0, 6, bind="TIDy") as r:
            for column, total in enumerate(sums):
                total += y[r, column]
        for column, total in enumerate(sums):
            y[0, column] = total
    load(ModuleOp([k.op]), device)["k"](y := np.zeros((6, 70), "f4"))
    assert y[0].tolist() == [12] * 14 + [2] * 56

"""Kernels, called as they are, inside PyTorch's tracers and compilers."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest
import torch
from torch._dynamo.exc import Unsupported
from torch._dynamo.testing import CompileCounterWithBackend
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.flop_counter import FlopCounterMode

from support.programs_on_tensors import ACCUMULATED, DOUBLED, KINDS, expected_sums
from support.traced_kernels import KERNELS, PROGRAMS, affine, doubled
from xdsl_nv.frontend import language as nv
from xdsl_nv.frontend.torch import custom_op
from xdsl_nv.runtime import ArgumentError, PackedArray, load, pack, unpack
from xdsl_nv.runtime.loader import Loader

long = pytest.mark.long
BACKENDS = [
    pytest.param(name, marks=long) for name in ("eager", "aot_eager", "inductor", "xdsl_nv")
]
FUNCTIONALISING = BACKENDS[1:]


@cache
def loaded(source):
    return load(source, "cpu")


@pytest.fixture(autouse=True)
def fresh_dynamo():
    torch.compiler.reset()


def compiled(function, backend="aot_eager", **options):
    """And what counts its compilations."""
    counter = CompileCounterWithBackend(backend)
    return torch.compile(function, backend=counter, fullgraph=True, **options), counter


def ours(graph):
    targets = (node.target for node in graph.nodes)
    return [target for target in targets if getattr(target, "namespace", None) == "xdsl_nv"]


def mutated(op):
    return [each.name for each in op._schema.arguments if each.is_write]


class Mixed(torch.nn.Module):
    """A kernel of each kind, by each way of reaching one."""

    def __init__(self):
        super().__init__()
        self.program, self.either = loaded(KERNELS), loaded(KERNELS)["either"]

    def forward(self, x, a=0.5):
        n, y, z = x.shape[0], torch.empty_like(x), torch.empty_like(x)
        self.program["flip"](x, y, a, n, grid=(n + 1) // 2)
        affine(y, z, shift=1 / n, scale=a, POWER=2)
        self.either(z[1:2], x[:1], 1)
        return z


def mixed(x, a=0.5):
    z = (x.flip(0) * a + len(x)) ** 2 * a + 1 / len(x)
    x[0] = z[1]
    return z


def assert_mixed(function, n, *a):
    x, own = torch.arange(float(n)), torch.arange(float(n))
    torch.testing.assert_close((function(x, *a), x), (mixed(own, *a), own))


def test_kernels_of_each_kind_compile_into_one_graph_for_all_sizes_and_numbers():
    function, counter = compiled(Mixed(), dynamic=True)
    for n, a in (5, 0.5), (8, -1.25), (11, 3.0):
        assert_mixed(function, n, a)
    assert counter.frame_count == 1
    assert [*map(mutated, ours(counter.graphs[0].graph))] == [["y"]] * 3


@pytest.mark.parametrize("dynamic", [False, None, True])
@pytest.mark.parametrize("backend", BACKENDS)
def test_each_backend_matches_eager(backend, dynamic):
    function, counter = compiled(Mixed(), backend, dynamic=dynamic)
    for n, a in (5, 0.5), (8, -1.25), (11, 3.0):
        assert_mixed(function, n, a)
    assert counter.frame_count == {False: 3, None: 2, True: 1}[dynamic]


@pytest.mark.parametrize("pre_dispatch", [False, pytest.param(True, marks=long)])
@pytest.mark.parametrize("mode", ["real", "fake", "symbolic"])
def test_make_fx_records_every_call(mode, pre_dispatch):
    module = Mixed()
    trace = make_fx(lambda x: module(x), tracing_mode=mode, pre_dispatch=pre_dispatch)
    graph = trace(torch.ones(5))
    graph.graph.eliminate_dead_code()
    graph.recompile()
    assert len(ours(graph.graph)) == 3
    assert_mixed(graph, 9 if mode == "symbolic" else 5)


@long
@pytest.mark.parametrize("strict", [False, True])
def test_export_keeps_the_calls_and_the_dynamic_size(strict):
    shapes = [{0: torch.export.Dim("n", min=3, max=1000)}]
    program = torch.export.export(Mixed(), (torch.ones(5),), dynamic_shapes=shapes, strict=strict)
    assert len(ours(program.graph)) == 3
    assert_mixed(program.module(), 9)
    assert_mixed(program.run_decompositions().module(), 12)


def test_fake_tensors_need_no_device_and_compile_nothing(monkeypatch):
    either, main = loaded(KERNELS)["either"], loaded(PROGRAMS)["main"]
    monkeypatch.setattr(Loader, "load_units", lambda self: pytest.fail("it compiles"))
    with FakeTensorMode():
        x, y = (torch.empty(7, dtype=torch.int32, device="cuda") for _ in range(2))
        affine(x, y, 3)
    # Outside the mode too.
    doubled(x, y, y)
    either(x, y, 0)
    result = main(x, 1)
    assert (result.shape, result.dtype, result.device.type) == ((7,), torch.int32, "cuda")
    assert (x._version, y._version > 2) == (0, True)


@pytest.mark.parametrize("backend", ["make_fx", *BACKENDS])
def test_sizes_and_numbers_of_results_follow_from_the_arguments(backend):
    programs = loaded(PROGRAMS)

    def sliced(x, count):
        head, length, is_all = programs["head"](programs["main"](x, 2), count)
        return head * (2 if is_all else 3), length + 1

    function = compiled(sliced, backend, dynamic=True)[0] if backend != "make_fx" else None
    cases = [(9, 2), (12, 3), (5, 4)]
    if function is None:
        function = make_fx(sliced, tracing_mode="symbolic")(torch.ones(7, dtype=torch.int32), 3)
        cases.pop()  # make_fx keeps the branch that it took.
    for n, count in cases:
        head, length = function(torch.arange(n, dtype=torch.int32), count)
        expected = expected_sums(2, range(n), 2)[: 2 * count]
        assert head.tolist() == [v * (2 if 2 * count >= n else 3) for v in expected]
        assert length == len(expected) + 1


@pytest.mark.parametrize("backend", BACKENDS)
def test_results_may_depend_on_the_data(backend):
    prefix, twice = loaded(PROGRAMS)["prefix"], loaded(DOUBLED)["doubled"]

    def function(x):
        head, second = prefix(x)
        # The loop's count is data, but it leaves the size as it was.
        return head + second, twice(x, 10) + x

    function, counter = compiled(function, backend)
    for values, head, factor in ([3, 10, 5, 7], [13, 20, 15], 5), ([1, -2, 5, 7], [-1], 17):
        found = function(torch.tensor(values, dtype=torch.int32))
        assert [each.tolist() for each in found] == [head, [v * factor for v in values]]
    assert counter.frame_count == 1


@pytest.mark.parametrize("backend", BACKENDS)
def test_results_of_every_kind_are_those_of_an_eager_call(backend):
    kinds = loaded(KINDS)["kinds"]
    function, _ = compiled(lambda x: kinds(x), backend, dynamic=True)
    for n in 5, 8:
        floats, seven, none, nibbles, odd, length = function(x := torch.arange(n).int())
        torch.testing.assert_close((floats, odd), (x.bfloat16(), x % 2 == 1))
        assert (seven.shape, seven.item(), none.shape, length) == ((), 7, (0, 3), n)
        assert unpack(nibbles).tolist() == x.tolist()


@pytest.mark.parametrize("backend", FUNCTIONALISING)
def test_calls_that_share_a_global_all_run_and_in_order(backend):
    accumulated = load(ACCUMULATED, "cpu")["accumulated"]

    def function(x, y):
        accumulated(x, torch.empty_like(x))
        first, _ = accumulated(x, torch.empty_like(x))
        second, length = accumulated(x, y)
        return second, first, length

    function, y = compiled(function, backend)[0], torch.zeros(2, dtype=torch.int32)
    for start in 100, 109:
        second, first, length = function(torch.tensor([1, 2], dtype=torch.int32), y)
        assert (first, second, length, y.tolist()) == (start + 6, start + 9, 2, [start + 9] * 2)


@pytest.mark.parametrize("backend", FUNCTIONALISING)
def test_a_kernel_that_only_prints_is_kept(backend, capsys):
    greet = loaded(KERNELS)["greet"]

    def function(x):
        greet(1)
        greet(x.shape[0])
        return x

    compiled(function, backend, dynamic=True)[0](torch.ones(6))
    assert capsys.readouterr().out == "hello 1\nhello 6\n"


@pytest.mark.parametrize("backend", FUNCTIONALISING)
def test_a_compiler_leaves_arrays_apart_and_their_strides_as_they_were(backend):
    flip = loaded(KERNELS)["flip"]
    strided = """nv.kernel @corner(%x: memref<3x4xf32, strided<[1, 3]>>, %y: memref<3x4xf32>) {
      %c1 = nv.constant 1 : index
      %v = nv.load %x[%c1, %c1] : memref<3x4xf32, strided<[1, 3]>>
      nv.store %v, %y[%c1, %c1] : memref<3x4xf32>
    }"""
    corner = loaded(strided)["corner"]

    def function(x, m):
        t, first, second = x + 1, torch.zeros_like(x), torch.zeros_like(x)
        flip(t, copy := t.clone(), 1.0, 0)
        flip(x, first, 2.0, 0)
        flip(first, second, 1.0, 0)
        corner((m + 1).t(), y := (m.t() * 0).contiguous())
        return copy, first, second, y

    x, m, y = torch.arange(6.0), torch.arange(12.0).view(4, 3), torch.zeros(3, 4)
    y[1, 1] = m[1, 1] + 1
    found = compiled(function, backend)[0](x, m)
    torch.testing.assert_close(found, ((x + 1).flip(0), 2 * x.flip(0), 2 * x, y))


@nv.kernel
def count_up(a, b, seen):
    a[0] += 1
    b[0] += 10
    b[1] = seen[0]


@pytest.mark.parametrize("backend", FUNCTIONALISING)
def test_a_tensor_passed_twice_is_one_array_and_its_copies_are_two(backend):
    def function(x):
        t = x * 2
        count_up(a := t.clone(), b := t.clone(), t)
        count_up(c := x + 1, d := x + 1, c)
        count_up(x[:2], x[2:], x[1:2])
        return a, b, c, d

    x = torch.arange(1.0, 5.0)
    found = [each[:2].tolist() for each in compiled(function, backend)[0](x)]
    assert (found, x.tolist()) == ([[3, 4], [12, 2], [3, 3], [12, 3]], [2, 2, 13, 2])


def adder(amount):
    return lambda value: value + amount


def test_another_kernel_or_function_in_the_same_place_compiles_again():
    def run(kernel, finish, x):
        kernel(x, y := torch.empty_like(x), 2.0, finish=finish)
        return y

    @nv.kernel
    def other(x, y, scale, finish):
        y[0] = finish(x[0] - scale)

    (function, counter), one, x = compiled(run, "eager"), adder(1), torch.tensor([5.0])
    calls = (affine, one), (other, one), (other, adder(2)), (affine, one)
    assert [function(*call, x).item() for call in calls] == [11, 4, 5, 11]
    assert counter.frame_count == 3


@long
def test_another_program_or_attribute_in_the_same_place_compiles_again():
    module, negated = Mixed(), load(KERNELS.replace("nv.add %w", "nv.sub %w"), "cpu")
    function, _ = compiled(module, "eager")
    assert_mixed(function, 5)
    module.program, x = negated, torch.arange(5.0)
    torch.testing.assert_close(function(x.clone()), (x.flip(0) / 2 - 5) ** 2 / 2 + 0.2)
    module.either = load(KERNELS.replace("nv.gt", "nv.lt"), "cpu")["either"]
    function(x)
    assert x[0] == 0


@dataclass(frozen=True)
class Frozen:
    amount: int = 0


class Plain:
    amount = 0


@nv.kernel
def configured(y, settings: nv.Const, sizes: nv.Const = (), dtype=nv.f32):
    y[0] = nv.convert(settings.amount + sum(sizes) + 0.5, dtype).to(nv.f32)


@long
def test_constants_and_options_are_guarded_wherever_they_are_made():
    plain, y = Plain(), torch.zeros(4)

    def function(y, amount):
        configured(y[:1], Frozen(amount), sizes=y.shape, fast_math=True, dtype=torch.int32)
        configured(y[1:], plain, [amount, 1], schedule=nv.Schedule(warps=4), block=None)
        affine(y[:1], y[2:], 1, POWER=amount, finish=lambda value: -value)
        configured(y[3:], Frozen(), dtype=nv.i32)

    function, _ = compiled(function, "eager", dynamic=True)
    for amount, own in (2, 10), (3, 10), (3, 20):
        plain.amount = own
        function(y, amount)
        assert y.tolist() == [amount + 4, own + amount + 1.5, -((amount + 4) ** amount), 0]

    def changing(y):
        plain.amount = 7
        configured(y, plain)

    with pytest.raises(Unsupported, match="is made or changed in the compiled function"):
        compiled(changing, "eager")[0](y)


@long
def test_structs_packed_arrays_and_wide_numbers_are_arguments():
    pair = "!nv.struct<a: f32, n: i64>"
    source = f"""nv.kernel @mix(%x: memref<?xi4>, %y: memref<2xi64>, %p: {pair}, %seed: ui64) {{
      %c0 = nv.constant 0 : index
      %c1 = nv.constant 1 : index
      %v = nv.load %x[%c1] : memref<?xi4>
      %w = nv.cast %v : i4 to i64
      %n = nv.extract %p[n] : {pair}
      %sum = nv.add %w, %n : i64
      nv.store %sum, %y[%c0] : memref<2xi64>
      %bits = nv.bitcast %seed : ui64 to i64
      nv.store %bits, %y[%c1] : memref<2xi64>
    }}"""
    mix, own = loaded(source)["mix"], pack(np.array([1, -3, 2], "int4"))
    x, y = PackedArray(torch.from_numpy(own.data), own.shape, own.dtype), torch.zeros(2).long()
    for pair in (0.5, 10), {"n": 20, "a": 0.5}:
        compiled(lambda x, y, pair: mix(x, y, pair, 2**64 - 2))[0](x, y, pair)
        assert y.tolist() == [7 if isinstance(pair, tuple) else 17, -2]


def test_mutations_are_those_of_any_variant_or_config():
    x = torch.ones(2)
    assert mutated(custom_op(loaded(KERNELS)["either"])._opoverload) == ["y"]
    assert mutated(custom_op(doubled, x, x, x)._opoverload) == ["y", "scratch"]
    assert mutated(custom_op(doubled, x, x, x, STEP=1)._opoverload) == ["y"]
    make_fx(lambda x, y: doubled(x, y, x.clone()), tracing_mode="fake")(x, x + 1)(x, y := x * 0)
    assert y.tolist() == [2, 2]


def test_a_kernel_that_comes_to_write_more_is_refused():
    target = 0

    @nv.kernel
    def fill(a, b):
        (a, b)[target][0] = 1

    a, b = torch.zeros(2, 1)
    graph, target = make_fx(lambda a, b: fill(a, b), tracing_mode="fake")(a, b), 1
    with pytest.raises(ArgumentError, match="now writes %b, which it did not"):
        graph(a, b)
    assert mutated(custom_op(fill, a, b)._opoverload) == ["b"]


def test_what_no_graph_can_hold_is_refused():
    flip, main, x = loaded(KERNELS)["flip"], loaded(PROGRAMS)["main"], torch.ones(2)
    for message, function in {
        "argument 1 is NumPy's": lambda y: flip(np.ones(2, "f4"), y, 1.0, 0),
        "takes no stream=": lambda y: flip(y + 1, y, 1.0, 0, stream=0),
        "takes 4 arguments": lambda y: flip(y),
        "has rank 0, not 1": lambda y: main(y[0].int(), 1),
        "needs a tensor": lambda y: main(1, y),
        "cannot be a constant": lambda y: affine(y, y, 1, POWER=y),
        "no parameter or option warps": lambda y: affine(y, y, 1, warps=4),
    }.items():
        with pytest.raises(ArgumentError, match=message):
            make_fx(function)(x)
    # With no tensor, it is no part of the graph.
    make_fx(lambda y: flip(np.ones(2, "f4"), table, 3.0, 0))((table := np.zeros(2, "f4"), x)[1])
    assert table.tolist() == [3, 3]


@long
def test_dynamo_runs_such_a_call_outside_its_graph():
    flip, table = loaded(KERNELS)["flip"], np.arange(3, dtype="f4")

    def function(x):
        flip(table, y := torch.empty_like(x), 2.0, 0)
        return x + y

    with pytest.raises(Unsupported, match="argument 1 is NumPy's"):
        compiled(function)[0](torch.ones(3))
    assert torch.compile(function, backend="aot_eager")(torch.ones(3)).tolist() == [5, 3, 1]


def test_opcheck_passes():
    custom = custom_op(loaded(KERNELS)["flip"], grid=1)
    torch.library.opcheck(custom, (torch.arange(4.0), torch.zeros(4), 2.0, 3, 2))


@long
def test_opcheck_passes_for_every_kind():
    x, ints = torch.arange(4.0), torch.tensor([3, 1, 4, 1], dtype=torch.int32)
    for op, operands in [
        (custom_op(loaded(KERNELS)["either"]), (x[1:2], torch.zeros(1), 1)),
        (custom_op(affine, x, x, 1.0, POWER=2), (x, torch.zeros(4), 2.0)),
        (custom_op(doubled, x, x, x), (x, torch.zeros(4), torch.zeros(4))),
        (custom_op(loaded(PROGRAMS)["main"]), (ints, 2)),
        (custom_op(loaded(PROGRAMS)["head"]), (ints, 1)),
        (custom_op(loaded(PROGRAMS)["prefix"]), (ints,)),
        (custom_op(loaded(KINDS)["kinds"]), (ints,)),
    ]:
        assert set(torch.library.opcheck(op, operands).values()) == {"SUCCESS"}


def test_a_name_stands_for_one_kernel():
    flip, x = loaded(KERNELS)["flip"], torch.arange(3.0)
    named = custom_op(flip, op_name="flipped")
    torch.ops.xdsl_nv.flipped(x, y := torch.empty(3), 1.0, b=1)
    assert y.tolist() == [3, 2, 1]
    assert custom_op(flip, op_name="flipped") is named
    assert ours(make_fx(lambda x, y: flip(x, y, 1.0, 1))(x, y).graph) == [
        custom_op(flip)._opoverload
    ]
    with pytest.raises(ValueError, match="already stands for another kernel"):
        custom_op(affine, x, y, 1.0, op_name="flipped")
    with pytest.raises(ValueError, match="must be an identifier"):
        custom_op(flip, op_name="a::b")
    with pytest.raises(TypeError, match="not a Program"):
        custom_op(loaded(KERNELS))


@pytest.mark.parametrize("backend", [None, *BACKENDS])
def test_autograd_sees_a_call_only_through_a_function(backend):
    class Scaled(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            affine(x, y := torch.empty_like(x), 3.0)
            return y

        @staticmethod
        def backward(ctx, gradient):
            affine(gradient, y := torch.empty_like(gradient), 3.0)
            return y

    def function(x, weight):
        affine(x, unseen := torch.empty_like(x), 5.0)
        affine(x, weight, 2.0)
        return (Scaled.apply(x) * x + unseen).sum()

    x, weight = torch.arange(4.0, requires_grad=True), torch.zeros(4, requires_grad=True)
    (compiled(function, backend)[0] if backend else function)(x, weight).backward()
    torch.testing.assert_close((x.grad, weight.data), (6 * x.data, 2 * x.data))


@pytest.mark.parametrize("backend", [pytest.param(None, marks=long), *FUNCTIONALISING])
def test_a_programs_operator_takes_a_gradient(backend):
    source = """func.func @square(%x: tensor<?xf64>) -> tensor<?xf64> {
      %y = arith.mulf %x, %x : tensor<?xf64>
      return %y : tensor<?xf64>
    }"""
    op = custom_op(square := loaded(source)["square"])
    op.register_autograd(
        lambda ctx, gradient: 2 * ctx.saved_tensors[0] * gradient,
        setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
    )

    def function(x):
        return op(x).sum(), square(x)

    x = torch.arange(4.0, dtype=torch.float64, requires_grad=True)
    total, unseen = (compiled(function, backend)[0] if backend else function)(x)
    total.backward()
    assert (x.grad.tolist(), unseen.tolist()) == ([0, 2, 4, 6], [0, 1, 4, 9])
    assert not unseen.requires_grad


@long
def test_a_call_works_in_a_checkpoint_a_branch_and_a_frame_that_dynamo_skips():
    flip, x = loaded(KERNELS)["flip"], torch.arange(3.0, requires_grad=True)

    def flipped(x):
        flip(x, y := torch.empty_like(x), 1.0, 0)
        return y * x

    def function(x):
        y = torch.utils.checkpoint.checkpoint(flipped, x + 1, use_reentrant=False)
        return y + torch.cond(x.sum() > 0, flipped, lambda x: -x, (x.detach(),))

    found = compiled(function)[0](x)
    found.sum().backward()
    assert (found.tolist(), x.grad.tolist()) == ([3, 5, 3], [3, 2, 1])

    def looping(x, y):
        for n in range(3):
            torch._dynamo.graph_break()
            affine(y, y, 2.0, n)
            flip(x, y, 1.0, n) if n == 0 else None

    torch.compile(looping, backend="aot_eager")(x.detach(), y := torch.zeros(3))
    assert y.tolist() == [12, 8, 4]
    torch.compile(affine, backend="aot_eager", fullgraph=True)(x.detach(), y, 3.0)
    assert y.tolist() == [0, 3, 6]


def test_small_constants_and_modes_that_only_watch_change_nothing():
    def function(x):
        affine(torch.tensor([2.0]), y := torch.tensor([0.0]), 3.0)
        return x + y

    for mode in "real", "fake":
        graph = make_fx(function, tracing_mode=mode)(torch.ones(2))
        assert graph(torch.ones(2)).tolist() == [7, 7]
    with torch.device("cpu"), FlopCounterMode(display=False):
        affine(np.ones(1, "f4"), y := torch.zeros(1), 3.0)
    assert y.item() == 3

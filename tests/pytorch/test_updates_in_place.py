"""Updates of an input write only what changes, unless its old value is still needed."""

import random

import pytest
import torch

from support.compiled import assert_matches_eager, compiled, copied
from xdsl_nv.frontend.torch import programs
from xdsl_nv.frontend.torch.backend import traced
from xdsl_nv.frontend.torch.options import Options
from xdsl_nv.frontend.torch.partition import Partition

POSITIONS = torch.tensor([3, 1])


def numbered(*shape, dtype=torch.float32):
    return torch.arange(torch.Size(shape).numel()).reshape(shape).to(dtype)


def reinplaced(function, *arguments, dynamic=False):
    """Checks the rewritten graph in PyTorch alone, and gives the shapes that it writes."""
    found = []

    def finish(partition: Partition, _):
        partition.module = module = partition._old
        module.recompile()
        for node in module.graph.nodes:
            if getattr(getattr(node.target, "_schema", None), "is_mutable", False):
                found.append((node.target.overloadpacket.__name__, *node.meta["val"].shape))

    torch.compiler.reset()
    ours = torch.compile(
        function,
        backend=lambda module, inputs: traced(module, inputs, Options(), finish),
        fullgraph=True,
        dynamic=dynamic,
    )
    assert_matches_eager(function, *arguments, ours=ours)
    return found


def test_each_update_is_one_write_of_a_view():
    def update(x, k, positions):
        x[1:3] += 1
        x[0, :, positions] = k
        x.view(-1, 6)[positions] = 1
        x.transpose(0, 1)[1:2, :, 2].zero_()
        x.unbind()[2].index_copy_(1, positions, k)
        x.diagonal(0, 1, 2).mul_(2)
        return x[:2], x * 2

    assert reinplaced(update, numbered(4, 5, 6), -numbered(5, 2), POSITIONS) == [
        ("copy_", 2, 5, 6),
        ("index_put_", 5, 6),
        ("index_put_", 20, 6),
        ("copy_", 1, 4),
        ("index_copy_", 5, 6),
        ("copy_", 4, 5),
    ]


def old_value_is_read(x):
    new = x.index_fill(0, POSITIONS, -1)
    change = new - x.t().t()
    x.copy_(new)
    return change


def new_value_is_returned(x):
    new = x.index_fill(0, POSITIONS, -1)
    x.copy_(new)
    return new


@pytest.mark.parametrize("update", [old_value_is_read, new_value_is_returned])
def test_the_whole_is_copied_where_a_write_would_be_seen(update):
    assert reinplaced(update, numbered(4, 5)) == [("copy_", 4, 5)]


def test_a_scatter_is_in_place_only_if_its_result_goes_back_there():
    def update(x, y):
        x[0] = x[1].index_fill(0, POSITIONS, -1)
        y[1] = y[1].index_fill(0, POSITIONS, -1)

    assert reinplaced(update, numbered(4, 5), numbered(4, 5)) == [("copy_", 5), ("index_fill_", 5)]


@pytest.mark.long
def test_a_value_that_the_backward_needs_outlives_the_next_update():
    def step(cache, weight):
        cache[1] += 1
        return (cache * weight).sum()

    ours, cache, weight = compiled(step), torch.zeros(3, 4), torch.ones(4, requires_grad=True)
    first = ours(cache, weight)
    ours(cache, weight)
    assert torch.autograd.grad(first, weight)[0].tolist() == [1] * 4


def decode(keys, values, counts, k, positions, start):
    keys[:, :, positions] = k
    values[:, :, start : start + k.shape[2]] = 2 * k
    counts[positions] += 1
    return (keys * values)[:, :, : start + k.shape[2]].sum(-1)


def decode_arguments(length, new=2):
    cache = numbered(2, 3, length, 8) / 64
    counts, positions = numbered(length, dtype=torch.int64), torch.arange(new, 0, -1)
    return cache, -cache, counts, numbered(2, 3, new, 8), positions, length // 2


def test_a_cache_is_read_after_its_update():
    assert_matches_eager(decode, *decode_arguments(10))


@pytest.mark.long
def test_a_cache_of_any_size_is_compiled_once():
    ours = compiled(decode, dynamic=True)
    assert_matches_eager(decode, *decode_arguments(14, 5), ours=ours)
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_matches_eager(decode, *decode_arguments(22, 4), ours=ours)


@pytest.mark.long
@pytest.mark.parametrize("dynamic", [False, True])
def test_only_the_changed_bytes_are_written(monkeypatch, dynamic):
    launches = []

    def caller(program):
        def call(*arguments):
            profile = program.function.profile(*(copy_of(each) for each in arguments))
            launches.extend(profile)
            return program.function(*arguments)

        return call

    def copy_of(value):
        return copied(value) if isinstance(value, torch.Tensor) else value

    def step(keys, values, others, k, positions, start):
        keys[:, :, positions] = k
        values[:, :, start : start + 2] = k
        others.index_copy_(2, positions, k)

    monkeypatch.setattr(programs.Program, "caller", caller)
    caches, k = torch.randn(3, 3, 4, 256, 64).half(), torch.randn(3, 4, 2, 64).half()
    ours = compiled(step, dynamic=dynamic, device="ptx")
    assert_matches_eager(step, *map(torch.clone, caches), k, POSITIONS, 7, ours=ours)
    assert sum(launch.global_written_bytes for launch in launches) == 3 * k.nbytes


@pytest.mark.long
def test_pytorch_may_stand_between_an_update_and_its_readers():
    def step(cache, k, positions):
        before = torch.linalg.matrix_exp(cache[0])
        cache[0, positions] = k
        between = torch.linalg.matrix_exp(cache[0])
        cache[:, positions[0:1]] += between[0]
        return before, between, cache.sum(0)

    arguments = torch.randn(2, 4, 4) / 4, torch.randn(2, 4) / 4, POSITIONS
    assert [op for op, *_ in reinplaced(step, *arguments)] == ["index_put_"] * 2
    assert_matches_eager(step, *arguments, ours=compiled(step, fallback=True))


@pytest.mark.long
def test_a_position_may_come_from_the_data():
    def step(cache, k, position):
        start = position.item()
        torch._check(start >= 0)
        torch._check(start + 2 <= cache.shape[1])
        cache[:, start : start + 2] = k
        return cache.sum(1)

    arguments = numbered(3, 8), -numbered(3, 2), torch.tensor(4)
    assert reinplaced(step, *arguments) == [("copy_", 3, 2)]
    assert_matches_eager(step, *arguments)


@pytest.mark.long
def test_layouts_and_dtypes():
    def update(transposed, gaps, flags, narrow, octets, shuffled, positions):
        transposed.index_add_(1, positions, transposed[:, :2].clone())
        gaps[positions] = 7
        gaps[0, 1] = -1
        flags[positions, 1] = True
        narrow.index_put_((positions,), narrow[:2].clone(), accumulate=True)
        octets.scatter_(0, positions, 200)
        shuffled.copy_(shuffled[shuffled])
        return transposed + 1, octets > 100

    assert_matches_eager(
        update,
        numbered(5, 4).t(),
        numbered(5, 8)[1:, ::2],
        torch.zeros(4, 3, dtype=torch.bool),
        numbered(4, 3, dtype=torch.bfloat16),
        numbered(4, dtype=torch.uint8),
        torch.randperm(700, generator=torch.Generator().manual_seed(0)),
        POSITIONS,
    )


# Each view of a (4, 4, 4) tensor is (4, 4), so that any can be assigned to any other.
VIEWS = [
    *("x[0]", "x[1]", "x[:, 2]", "x[..., -1]", "x[1].t()", "x.view(16, 4)[2:6]", "x.unbind(1)[2]"),
    *("x.view(16, 4)[::4]", "x.diagonal()", "x.permute(2, 0, 1)[3]", "x.chunk(4)[1][0]"),
]
STATEMENTS = [
    "{a}[:] = {b} + 1",
    "{a}[i] = {b}[:2] * 2",
    "{a}[i] += 3",
    "{a}[1:3] *= -1",
    "{a}.index_add_(1, i, {b}[:, 2:].clone())",
    "{a}.copy_({b}.clone().index_fill(0, i, 5))",
    "{a}.copy_({a}.index_fill(1, i, 6))",
    "new = {a}.index_fill(1, i, 7); out.append({b} + 0); {a}.copy_(new)",
    "new = {a}.index_fill(1, i, 8); {a}.copy_(new); y[0] += 1; out.append(new)",
    "out.append({a}.clone())",
    "out.append({a})",
    "view = {a}",
    "out.append(view * 2)",
    "y[1] = {a}",
    "{a}.copy_(y[0])",
    "y[0, i] = view[2:]",
]


def random_updates(seed):
    choose = random.Random(seed).choice
    lines = [choose(STATEMENTS).format(a=choose(VIEWS), b=choose(VIEWS)) for _ in range(6)]
    lines = ["def update(x, y, i):", "out, view = [], x[2]", *lines, "return out"]
    exec("\n    ".join(lines), scope := {})
    return scope["update"], numbered(4, 4, 4), -numbered(2, 4, 4), POSITIONS


@pytest.mark.long
def test_random_updates_keep_their_meaning():
    writes = [write for seed in range(30) for write in reinplaced(*random_updates(seed))]
    assert len(writes) > 60
    assert ("copy_", 4, 4, 4) not in writes


@pytest.mark.long
@pytest.mark.parametrize("seed", range(30, 34))
def test_random_updates_in_programs(seed):
    assert_matches_eager(*random_updates(seed))

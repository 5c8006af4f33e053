"""Gathers, scatters and searches, beside eager mode."""

import pytest
import torch
from torch.nn import functional

from support.compiled import assert_matches_eager, compiled
from xdsl_nv.runtime import KernelFault

aten = torch.ops.aten
NAN, INF = float("nan"), float("inf")


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def assert_matches_at_all_sizes(function, arguments_of, **tolerances):
    """With constant sizes, and with dynamic ones that must not compile again."""
    assert_matches_eager(function, *arguments_of(0), **tolerances)
    ours = compiled(function, dynamic=True)
    assert_matches_eager(function, *arguments_of(0), ours=ours, **tolerances)
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_matches_eager(function, *arguments_of(11), ours=ours, **tolerances)


def test_an_embedding_and_its_gradient():
    def embed(weight, tokens):
        return functional.embedding(tokens, weight, padding_idx=2)

    weight = torch.randn(5, 6, requires_grad=True)
    assert_matches_eager(embed, weight, torch.tensor([[4, 2, 4], [0, 4, 1]]))


@pytest.mark.long
def test_gathers():
    def gathers(x, rows, columns, places):
        return (
            *(x[rows, :, columns], x[:, rows, columns], x.transpose(0, 2)[..., rows]),
            *(x[1:, columns.int()], x.gather(-2, places), x.take(rows * 3)),
            x.permute(2, 0, 1)[1::2].flatten(1).index_select(1, places[0, 0]),
        )

    def arguments(more):
        x = torch.randn(4 + more, 5 + more, 6 + more, requires_grad=True)
        rows, columns = torch.randint(-4, 4, (7 + more, 1)), torch.randint(-5, 5, (3 + more,))
        return x, rows, columns, torch.randint(5, (2 + more, 8 + more, 3 + more))

    assert_matches_at_all_sizes(gathers, arguments)


@pytest.mark.long
def test_scalars_and_empty_tensors():
    def edges(scalar, x, zero, none):
        return (
            *(scalar.gather(0, zero), scalar.index_select(0, zero), scalar.take(zero)),
            *(scalar.scatter_add(0, zero, scalar), scalar.index_copy(0, zero, scalar + 1)),
            *(
                x[none],
                x[:0, zero[None]],
                x.index_add(0, none, x[:0]),
                x.index_fill(1, zero, scalar),
            ),
            *(x.scatter(1, none, 1), x.put(zero, scalar), torch.searchsorted(x[0, :0], x)),
            x.masked_scatter(x != x, x[:0]),
        )

    none = torch.zeros(0, dtype=torch.int64)
    assert_matches_eager(edges, torch.tensor(2.5), torch.randn(2, 3), torch.tensor(0), none)


@pytest.mark.long
def test_an_unsafe_index_is_not_read_where_it_is_masked():
    def masked(x, places):
        is_inside = places < len(x)
        taken = aten._unsafe_masked_index(x, is_inside, [places], -2)
        return taken, aten._unsafe_masked_index_put_accumulate(x, is_inside, [places], taken)

    assert_matches_eager(masked, torch.randn(4), torch.tensor([1, 4000, -1, 1]))


@pytest.mark.long
@pytest.mark.parametrize(
    ("op", "function", "place"),
    [
        ("embedding", lambda x, i: functional.embedding(i, x), -1),
        ("index", lambda x, i: x[i], -5),
        ("gather", lambda x, i: x.gather(0, i[None]), 4),
        ("index_select", lambda x, i: x.index_select(0, i), 1 << 32),
        ("index_put", lambda x, i: x.index_put_((i,), x.sum()), 4),
        ("scatter", lambda x, i: x.scatter_add(0, i[None], x), -1),
        ("embedding_bag", lambda x, i: functional.embedding_bag(i[None], x), 4),
    ],
)
def test_an_index_out_of_range_is_an_assertion(op, function, place):
    with pytest.raises(KernelFault, match=f"{op}: an index is out of range for .* size 4"):
        compiled(function)(torch.zeros(4, 3), torch.tensor([0, place]))


@pytest.mark.long
def test_sizes_that_the_data_contradict_are_assertions():
    def assign(x, mask):
        return x.index_put((mask,), x[:2])

    x, mask = torch.zeros(4), torch.tensor([True, True, False, True])
    for message, function in {
        "as many values as the mask": assign,
        "more true elements than the source": lambda x, mask: x.masked_scatter(mask, x[:2]),
        "not the sum of the repeats": lambda x, mask: x.repeat_interleave(mask + 1, output_size=8),
        "offsets must rise": lambda x, mask: functional.embedding_bag(
            x.long(), x[None], 1 - mask.long()
        ),
    }.items():
        with pytest.raises(KernelFault, match=message):
            compiled(function)(x, mask)


@pytest.mark.long
def test_scatters():
    def scatters(x, source, places, rows):
        return (
            *(x.scatter_add(1, places, source), x.scatter(-1, places, 2.5)),
            x.scatter_reduce(1, places, source[:, : places.shape[1]], "mean", include_self=False),
            x.index_put((rows, rows - 3), source[0, 0], accumulate=True),
            x.index_add(0, rows, x[rows] + 1, alpha=-2),
            x.index_copy(1, torch.arange(2, 0, -1), source[:, :2]),
            x.diagonal_scatter(source[:, 0], 1),
        )

    def arguments(more):
        x, source = (torch.randn(4 + more, n + more, requires_grad=True) for n in (6, 9))
        return x, source, torch.randint(6, source.shape), torch.randint(4, (7 + more,))

    assert_matches_at_all_sizes(scatters, arguments)


@pytest.mark.long
@pytest.mark.filterwarnings("ignore:index_reduce")
@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16, torch.uint8, torch.int64])
def test_reductions(dtype):
    def reductions(x, places, source):
        kinds = ("sum", "prod", "mean", "amax", "amin")
        return [
            *(x.scatter_reduce(0, places, source, kind, include_self=False) for kind in kinds),
            *(x.index_reduce(0, places, source, kind) for kind in kinds[1:]),
        ]

    source = torch.tensor([-3, 2, 100, 100, -2, 5, 1, 7, 3]).to(dtype)
    if dtype.is_floating_point:
        source[5], source[7] = NAN, -INF
    x, places = (
        torch.tensor([1, -4, 2, 0, 9, 6]).to(dtype),
        torch.tensor([0, 0, 1, 1, 1, 3, 3, 4, 4]),
    )
    assert_matches_eager(reductions, x, places, source)


@pytest.mark.long
def test_narrow_floats_accumulate_in_f32():
    ones = torch.ones(3000, dtype=torch.bfloat16)
    total = compiled(lambda x, places: x[:1].index_add(0, places, x))(ones, (0 * ones).long())
    assert total == torch.tensor(3001.0).bfloat16()


@pytest.mark.long
def test_one_of_several_values_for_an_element_is_written():
    def assign(places, sources):
        return [each.new_zeros(4).index_put((places,), each) for each in sources]

    places, numbers = torch.arange(600) % 3, torch.arange(600) % 120 + 3
    dtypes = (torch.int8, torch.float16, torch.float32, torch.int64)
    *results, flags = compiled(assign)(places, [*map(numbers.to, dtypes), places == 1])
    for result in results:
        assert all(result[n] in numbers[places == n] for n in range(3))
        assert result[3] == 0
    assert flags.tolist() == [False, True, False, False]


@pytest.mark.long
def test_masks():
    def assign(x, mask, source):
        filled, added, listed = x.clone(), x.clone(), x.clone()
        filled[:, mask[0]] = -1
        added.index_put_((mask[:, 0],), source[: x.shape[1]], accumulate=True)
        listed.index_put_((mask,), source[:5])
        return filled.detach(), added.detach(), listed.detach()

    def arguments(more):
        mask = torch.zeros(3 + more, 4 + more, dtype=torch.bool)
        mask[0, 1:] = mask[2, :2] = True
        mask[0, 4:] = False
        return torch.randn(mask.shape), mask, torch.randn(9 + more)

    assert_matches_at_all_sizes(assign, arguments)
    x, mask, source = arguments(0)
    inputs = x.requires_grad_(), mask[0], source.view(3, 3).t().requires_grad_()
    assert_matches_eager(lambda x, mask, source: x.masked_scatter(mask, source), *inputs)


@pytest.mark.long
def test_deterministic_mode_leaves_unordered_atomics_to_pytorch():
    def exact(x, places):
        return x.scatter_reduce(0, places, x, "amax"), places.index_add(0, places, places)

    def rounded(x, places):
        return x.index_add_(0, places, x * 2)

    arguments = torch.randn(50), torch.randint(3, (50,))
    torch.use_deterministic_algorithms(True)
    try:
        assert_matches_eager(exact, *arguments)
        with pytest.raises(Exception, match=r"index_add.*deterministic algorithms are on"):
            compiled(rounded)(*arguments)
        ours = compiled(rounded, fallback=True)
        assert_matches_eager(rounded, *arguments, ours=ours, rtol=0, atol=0)
    finally:
        torch.use_deterministic_algorithms(False)


@pytest.mark.long
def test_searches():
    def searches(edges, values, repeats):
        shuffled, order = edges.flip(-1), torch.arange(edges.shape[1] - 1, -1, -1)
        return (
            torch.searchsorted(edges, values),
            torch.searchsorted(shuffled[0], values, side="right", sorter=order, out_int32=True),
            torch.bucketize(repeats, edges[1], right=True),
            torch.searchsorted(repeats.cumsum(0), 2.5),
            repeats.repeat_interleave(repeats, output_size=len(repeats) + 1),
        )

    def arguments(more):
        edges = (torch.randint(-6, 6, (2, 8 + more)) / 2).sort().values
        values = torch.randint(-8, 8, (2, 9 + more)) / 2
        values[0, :3] = torch.tensor([NAN, INF, -INF])
        return edges, values, torch.tensor([0, 3, 0, 2, 1] + [1] * more)

    assert_matches_at_all_sizes(searches, arguments)


@pytest.mark.long
def test_embedding_bags():
    def bags(weight, scales, tokens, offsets):
        return (
            functional.embedding_bag(tokens, weight, offsets, mode="mean", padding_idx=1),
            functional.embedding_bag(tokens, weight, offsets, mode="max", include_last_offset=True),
            functional.embedding_bag(
                tokens, weight, offsets, mode="sum", per_sample_weights=scales
            ),
        )

    def arguments(more):
        weight, scales = torch.randn(6, 3), torch.randn(9 + more)
        tokens = torch.tensor([1, 1, 0, 5, 1, 5, 2, 3, 0] + [4] * more)
        offsets = torch.tensor([0, 2, 2, 6, *range(9, 10 + more)])
        return weight.requires_grad_(), scales.requires_grad_(), tokens, offsets

    assert_matches_at_all_sizes(bags, arguments)


@pytest.mark.long
def test_gradients_are_scaled_by_frequency():
    def rows(weight, tokens):
        return functional.embedding(tokens, weight, scale_grad_by_freq=True).sum(1)

    def bags(weight, tokens):
        return functional.embedding_bag(tokens, weight, mode="sum", scale_grad_by_freq=True)

    arguments = torch.randn(5, 3, requires_grad=True), torch.tensor([[4, 0, 4], [1, 4, 0]])
    assert_matches_eager(rows, *arguments)
    assert_matches_eager(rows, *arguments, ours=compiled(bags))


@pytest.mark.long
def test_places_in_storage():
    def strided(x):
        return (x.t() * 2).as_strided_scatter(x[:2, :2], (2, 2), (1, 5), 3)

    def resized(x):
        return aten.resize(x * 2, (2, 5)), aten.resize(x.t() * 2, (20,))[:12].clone()

    assert_matches_at_all_sizes(strided, lambda more: [torch.randn(3 + more, 4 + more)])
    assert_matches_eager(resized, torch.randn(3, 4))

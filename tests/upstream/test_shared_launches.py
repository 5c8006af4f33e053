"""Which ops share a launch in the graphs that frameworks give, and what is stored between them."""

import random

import pytest

from support.linalg_models import Model, check, ops_of
from xdsl_nv import dialect as nv

pytestmark = pytest.mark.sweep


def summed(model, x, formula):
    body = f"%r = arith.addf %x0, %x1 : {x.element}"
    before, after = formula.split("->")
    axes = tuple(n for n, axis in enumerate(before) if axis not in after)
    return model.generic(formula, [x], body, lambda x: x.sum(axes))


def less(model, x, y, formula):
    """`y` has some of the axes of `x`, in their order."""
    own, some = formula.split(",")
    missing = tuple(None if axis not in some else slice(None) for axis in own)
    body = f"%r = arith.subf %x0, %x1 : {x.element}"
    return model.generic(f"{formula}->{own}", [x, y], body, lambda x, y: x - y[missing])


def stores_of(model, *results):
    """The types of the buffers that each kernel writes."""
    (kernels,) = ops_of(model.text(*results), nv.KernelOp)
    return [
        sorted({str(op.buffer.type)[7:-1] for op in each.walk() if isinstance(op, nv.StoreOp)})
        for each in kernels
    ]


def test_an_unrelated_op_does_not_part_the_sums_of_rows_from_their_readers():
    model = Model()
    x = model.expand(model.argument(6, 40, element="f32"), 0, 2)
    one = summed(model, x, "abc->ab")
    weight = model.cast("truncf", model.argument(7, 50, element="f32"), "f16")
    other = summed(model, model.apply("mulf", x, x), "abc->ab")
    y = less(model, less(model, x, one, "abc,ab"), other, "abc,ab")
    assert stores_of(model, y, weight) == [["2x3x40xf32"], ["7x50xf16"]]


def test_a_channels_last_result_is_stored_once_and_so_is_what_leads_to_it():
    model = Model()
    x, y = (model.transpose(model.argument(2, 30, 16), (0, 2, 1)) for _ in range(2))
    wide = model.cast("extf", total := model.apply("addf", x, y), "f32")
    centred = less(model, wide, summed(model, wide, "ncp->c"), "ncp,c")
    result = model.transpose(centred, (0, 2, 1))
    for results in [result], [result, model.transpose(total, (0, 2, 1))]:
        stores = [each for kernel in stores_of(model, *results) for each in kernel]
        assert sorted(each for each in stores if "30" in each) == ["2x30x16xf16", "2x30x16xf32"]


def test_a_matmul_stores_its_narrowest_result_and_is_given_its_factor():
    model = Model(computes=False)
    x, weight = model.argument(256, 128, element="f32"), model.argument(128, 512)
    x = model.cast("truncf", less(model, x, summed(model, x, "mk->m"), "mk,m"), "f16")
    y = model.cast("truncf", model.contract("mk,kn->mn", x, weight), "f16")
    wide = model.cast("extf", y, "f32")
    sums = summed(model, wide, "mn->m"), summed(model, model.apply("mulf", wide, wide), "mn->m")
    (launches,) = ops_of(model.text(*sums), nv.LaunchOp)
    buffers = [sorted(str(each.type)[7:-1] for each in op.operands) for op in launches]
    assert buffers == [
        ["256x128xf16", "256x128xf32"],
        ["128x512xf16", "256x128xf16", "256x512xf16"],
        ["256x512xf16", "256xf32", "256xf32"],
    ]


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.long) for n in range(1, 9))]
)
def test_random_graphs_with_transpositions_and_reshapes_match_numpy(seed):
    """All sides are equal, so that a mistaken axis gives wrong numbers rather than an error."""
    rng, model = random.Random(seed), Model(seed)
    orders = [(0, 2, 1), (0, 2, 1), (1, 2, 0), (2, 0, 1), (1, 0, 2)]
    values = [
        model.expand(model.argument(81, 9, element="f32"), 0, 9),
        model.expand(model.argument(9, 81, element="f32"), 1, 9),
        model.cast("extf", model.argument(9, 9, 9), "f32"),
        *(model.transpose(model.argument(9, 9, 9, element="f32"), orders[0]) for _ in range(2)),
    ]
    results = []
    for _ in range(24):
        x, y = rng.choices([each for each in values if abs(each.array).max() < 2000], k=2)
        match rng.choice(["add", "add", "centre", "centre", "transpose", "reshape", "narrow"]):
            case "add":
                x = model.apply(rng.choice(["subf", "maximumf"]), x, y)
            case "centre":
                kept = rng.choice(["ab", "ab", "c", "b", "bc"])
                x = less(model, x, summed(model, y, f"abc->{kept}"), f"abc,{kept}")
            case "transpose":
                x = model.transpose(x, rng.choice(orders))
            case "reshape":
                x = model.expand(model.collapse(x, axis := rng.randrange(2)), axis, 9)
            case _:
                x = model.cast("extf", model.cast("truncf", x, "f16"), "f32")
        values.append(x)
        if rng.random() < 0.4:
            results.append(model.transpose(x, rng.choice(orders)) if rng.random() < 0.7 else x)
    check(model, values[-1], *results)

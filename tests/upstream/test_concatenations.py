"""The producers of a concatenation's pieces are computed in its place."""

import random

import pytest

from support.linalg_models import Model, check, ops_of
from xdsl_nv import dialect as nv

pytestmark = pytest.mark.sweep


def test_a_rotation_of_halves_is_one_launch_that_loads_each_element_once():
    model = Model()
    x, sign = model.argument(5, 3, 24, element="f32"), model.argument(12, element="f32")
    cos, sin = (model.argument(3, 24, element="f32") for _ in range(2))
    turned = model.concat(model.apply("mulf", model.slice(x, 12, 24), sign), model.slice(x, 0, 12))
    y = model.apply("addf", model.apply("mulf", x, cos), model.apply("mulf", turned, sin))
    launches, branches, loads, stores = ops_of(
        model.text(y), nv.LaunchOp, nv.IfOp, nv.LoadOp, nv.StoreOp
    )
    assert (len(launches), branches) == (1, [])
    assert len([op for op in loads if op.buffer.name_hint == "a0"]) == len(stores) == 2
    check(model, y)


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.long) for n in range(1, 12))]
)
def test_random_pieces_match_numpy(seed):
    rng, model = random.Random(seed), Model(seed)
    values = [model.argument(5, 12, element="f32") for _ in range(2)]

    def piece(size):
        start = rng.choice([0, 12 - size, rng.randint(0, 12 - size)])
        return model.slice(rng.choice(values), start, start + size)

    for _ in range(4):
        sizes = rng.choice([(6, 6), (6, 6), (4, 4, 4), (1, 11), (3, 2, 7), (2,) * 6])
        pieces = [
            model.apply("subf", piece(n), piece(n)) if rng.random() < 0.6 else piece(n)
            for n in sizes
        ]
        values.append(model.concat(*pieces))
        if rng.random() < 0.5:
            values.append(model.apply("maximumf", values[-1], rng.choice(values)))
    body = "%r = arith.addf %x0, %x1 : f32"
    sums = model.generic("rc->r", [rng.choice(values[2:])], body, lambda x: x.sum(1))
    check(model, *rng.sample([values[-1], rng.choice(values[2:-1]), sums], rng.randint(1, 3)))

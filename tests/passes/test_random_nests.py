import re

import numpy as np
import pytest
from xdsl.dialects.builtin import ModuleOp

from support import long_after
from support.random_nests import RandomNest
from support.random_phases import RandomPhases
from support.random_rows import RandomRows
from xdsl_nv.passes.base import DeviceFunctions
from xdsl_nv.passes.pipeline import UnrollPass
from xdsl_nv.passes.simplify import SimplifyPass
from xdsl_nv.runtime import ArgumentError, CompileError, KernelFault, compile_cubin, load
from xdsl_nv.runtime.compile.source import read

pytestmark = pytest.mark.sweep

SHAPES = [
    {},
    {"grid": 1, "block": 1},
    {"grid": (3, 2, 2), "block": (5, 3, 2), "streams": 3},
    {"grid": (2, 3), "block": (35, 2)},
]
OPTIONS = [{}, {}, {"index_bits": 32}, {"fold": False}]
ACROSS_BLOCKS = ["blocks can wait for each other only", "only the last block to arrive"]
REFUSALS = {
    RandomNest: ACROSS_BLOCKS,
    RandomRows: ACROSS_BLOCKS,
    RandomPhases: [
        *ACROSS_BLOCKS,
        "has its own copy of",
        "from before a split into two launches",
        "does not reach, since it differs",
    ],
}
LEAST_ACCEPTED = {RandomNest: 0.6, RandomPhases: 0.5, RandomRows: 0.8}
BATCH = 50


def generate(generator, seed, options):
    if generator is RandomPhases:
        return generator(f"k{seed}", seed, options.get("index_bits", 64))
    return generator(f"k{seed}", seed)


def per_thread_kernels(program, options):
    """None if it is refused. Lowering each alone tells which are, and need not be repeated."""
    parsed = read(program.text)
    device = DeviceFunctions([parsed.module.body.block.first_op], [])
    try:
        with parsed.locating_errors():
            for each in (SimplifyPass, UnrollPass) if options.get("fold", True) else (UnrollPass,):
                each(**options).run(device)
    except CompileError as error:
        pattern = rf":\d+:\d+: error: .*({'|'.join(REFUSALS[type(program)])})"
        if not re.search(pattern, str(error)):
            raise
        return None
    device.all[0].detach()
    return device.all


def disagreement(program, kernel, shapes):
    for each in shapes:
        found, expected, shape = program.case(each)
        try:
            kernel(*found, **shape)
            for one, other in zip(found, expected, strict=True):
                if isinstance(one, np.ndarray):
                    np.testing.assert_allclose(one, other, 1e-5 * (one.dtype.kind == "f"))
        except (AssertionError, ArgumentError, KernelFault) as error:
            return f"{shape}, {[n for n in found if isinstance(n, int)]}\n{error}\n{program.text}"
    return None


def check_seeds(generator, seeds, device, options, shapes=SHAPES):
    programs = {seed: generate(generator, seed, options) for seed in seeds}
    kernels = {seed: per_thread_kernels(each, options) for seed, each in programs.items()}
    programs = {seed: each for seed, each in programs.items() if kernels[seed]}
    assert len(programs) > LEAST_ACCEPTED[generator] * len(seeds)
    module = load(ModuleOp([op for seed in programs for op in kernels[seed]]), device, **options)
    found = {n: disagreement(each, module[f"k{n}"], shapes) for n, each in programs.items()}
    wrong = [seed for seed, problem in found.items() if problem]
    assert not wrong, f"seeds {wrong}; the first with {found[wrong[0]]}"
    return list(programs.values())


@pytest.mark.parametrize(("batch", "options"), long_after(2, enumerate(OPTIONS)), ids=str)
def test_loops_bound_at_random_give_the_serial_result(batch, options, device):
    nests = check_seeds(RandomNest, range(batch, 24, 4), device, options)
    assert compile_cubin("".join(nest.text for nest in nests[:3]), **options).data


@pytest.mark.parametrize(("batch", "options"), long_after(1, list(enumerate(OPTIONS))[1:]), ids=str)
def test_buffers_passed_between_random_loops_give_the_serial_result(batch, options, device):
    assert check_seeds(RandomPhases, range(8 * batch, 8 * batch + 8), device, options)


@pytest.mark.parametrize(("batch", "options"), long_after(1, enumerate(OPTIONS)), ids=str)
def test_vectors_and_batches_along_random_rows_give_the_serial_result(batch, options, device):
    shapes = [{}, *[{"block": 1}, {"block": (5, 2, 2)}] * 8]
    assert check_seeds(RandomRows, range(12 * batch, 12 * batch + 12), device, options, shapes)


@pytest.mark.long
@pytest.mark.parametrize(
    ("generator", "batch"),
    [(RandomNest, n) for n in range(8)] + [(RandomPhases, n) for n in range(34)],
)
def test_thousands_of_random_programs_give_the_serial_result(generator, batch):
    seeds = range(BATCH * batch, BATCH * (batch + 1))
    shapes = [SHAPES[0], SHAPES[2 + batch // 4 % 2]]
    assert check_seeds(generator, seeds, "cpu", OPTIONS[batch % 4], shapes)

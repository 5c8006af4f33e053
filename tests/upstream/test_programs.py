"""Whole functions, beside MLIR's own lowering."""

import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from support import long_after
from support.mlir import OnTheHost, generic
from support.numbers import NUMPY, differences
from support.random_linalg import RandomFunction
from xdsl_nv.runtime import compile_cubin, load

pytestmark = pytest.mark.sweep

FOLDER = Path(__file__).parent / "programs"
CONTROL, PARALLEL = ((FOLDER / f"{name}.mlir").read_text() for name in ("control", "parallel"))
DEPENDENCES = (FOLDER / "dependences.mlir").read_text()
VECTORS, VIEWS = ((FOLDER / f"{name}.mlir").read_text() for name in ("vectors", "views"))
IN_A_THREAD = {
    name: text
    for text in (CONTROL, VECTORS, VIEWS)
    for name in re.findall(r"func.func @(\w+)", text)
}
PLANS = {
    name: (int(launches), int(temporaries))
    for launches, temporaries, name in re.findall(r"// (\d+) (\d+)\nfunc.func @(\w+)", PARALLEL)
}


def signatures(text):
    found = re.findall(r'function_type = \(([^\n]*)\) -> \(\), sym_name = "(\w+)"}', generic(text))
    return {name: re.findall(r"memref<((?:\d+x)*)(\w+(?:<\w+>)?)>", types) for types, name in found}


def arrays_for(signature):
    rng = np.random.default_rng(0)
    return [
        np.array(
            rng.integers(-999, 999, [*map(int, re.findall(r"\d+", shape))]) / 64 ** (type[0] == "f")
        ).astype(NUMPY[type])
        for shape, type in signature
    ]


def as_transfers(text):
    """MLIR lowers vector.load and vector.store in one dimension only."""

    def transfer(match):
        start, name, operands, memref, element, vector = match.groups()
        if vector != "!v" and vector.count("x") != 2:
            return match[0]
        promise = "{in_bounds = [true, true]}"
        if name == "store":
            return f"vector.transfer_write {operands} {promise} : {vector}, {memref}"
        padding = f"{start.split()[0]}_padding"
        return f"""{padding} = ub.poison : {element or "i32"}
          {start}vector.transfer_read {operands}, {padding} {promise} : {memref}, {vector}"""

    access = r"(%\w+ = )?vector\.(load|store) (.*) : (!\w+|memref<.*x(\w+)>), (\S+)"
    return re.sub(access, transfer, text)


@cache
def in_one_thread(device, source=CONTROL):
    kernels = ""
    for name, signature in signatures(source).items():
        types = [f"memref<{shape}{type}>" for shape, type in signature]
        names = [f"%a{n}" for n in range(len(types))]
        kernels += f"""nv.kernel @run_{name}({", ".join(map("{}: {}".format, names, types))}) {{
          func.call @{name}({", ".join(names)}) : ({", ".join(types)}) -> () }}\n"""
    text = generic(source, "--mlir-print-debuginfo")
    text = text.replace('"builtin.module"() ({\n', f'"builtin.module"() ({{\n{kernels}')
    return text, load(text, device, fmad=False), OnTheHost(as_transfers(source)), signatures(source)


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.long] * (text is VECTORS))
        for name, text in IN_A_THREAD.items()
    ],
)
def test_a_thread_does_what_mlir_does(name, device):
    _, ours, theirs, types = in_one_thread(device, IN_A_THREAD[name])
    found, expected = arrays_for(types[name]), arrays_for(types[name])
    ours[f"run_{name}"](*found)
    theirs[name](*expected)
    assert [
        n for n, pair in enumerate(zip(found, expected, strict=True)) if differences(*pair).any()
    ] == []
    assert any(
        differences(*pair).any() for pair in zip(found, arrays_for(types[name]), strict=True)
    )


@cache
def on_a_grid(device):
    return load(generic(PARALLEL), device, fmad=False), OnTheHost(PARALLEL), signatures(PARALLEL)


@pytest.mark.parametrize("name", PLANS)
def test_a_grid_does_what_mlir_does(name, device):
    ours, theirs, types = on_a_grid(device)
    expected = arrays_for(types[name])
    theirs[name](*expected)
    for shape in {}, {"grid": (2, 3, 1), "block": (5, 3, 1)}:
        ours[name](*(found := arrays_for(types[name])), **shape)
        for a, b in zip(found, expected, strict=True):
            np.testing.assert_allclose(a, b, 1e-5 * (a.dtype.kind == "f"), 1e-4)


@pytest.mark.filterwarnings("ignore:.*runs on one block")
@pytest.mark.long
def test_each_compiles_to_the_launches_and_temporaries_that_it_states():
    abi = compile_cubin(generic(PARALLEL)).abi
    found = {
        name: (1 + len(abi[name].then), sum("_buffer" in a.name for a in abi[name].arguments))
        for name in PLANS
    }
    assert found == PLANS
    assert compile_cubin(in_one_thread("cpu")[0]).abi.keys() >= {"run_constants"}


@cache
def with_dependences(device):
    return load(generic(DEPENDENCES), device), OnTheHost(DEPENDENCES), signatures(DEPENDENCES)


@pytest.mark.parametrize("name", re.findall(r"func.func @(\w+)", DEPENDENCES))
def test_hidden_dependences_and_overflow_give_what_mlir_does(name, device):
    ours, theirs, types = with_dependences(device)
    ours[name](*(found := arrays_for(types[name])))
    theirs[name](*(expected := arrays_for(types[name])))
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_array_equal(a, b)


@pytest.mark.parametrize("seed", long_after(1, range(2)))
def test_random_functions_give_what_mlir_does(seed, device):
    compare_with_mlir(range(100 * seed, 100 * seed + 12), device)


@pytest.mark.long
@pytest.mark.parametrize("first", range(1000, 2000, 25))
def test_a_thousand_random_functions_give_what_mlir_does(first):
    compare_with_mlir(range(first, first + 25), "cpu")


def test_an_op_may_overwrite_what_a_reduction_over_blocks_has_read():
    compare_with_mlir([1748], "cpu")


def compare_with_mlir(seeds, device):
    functions = [RandomFunction(f"f{seed}", seed) for seed in seeds]
    text = "".join(function.text for function in functions)
    ours, theirs = load(generic(text), device), OnTheHost(text)
    for function in functions:
        ours[function.name](*(found := function.arrays()))
        theirs[function.name](*(expected := function.arrays()))
        assert all(map(np.array_equal, found, expected)), function.text

"""nv-bufferize, with MLIR's own lowering to run what it gives, and NumPy to say what is right."""

import io
import random
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from xdsl.context import Context
from xdsl.dialects.builtin import (
    ArrayAttr,
    DenseArrayBase,
    IndexType,
    IntegerAttr,
    MemRefType,
    TensorType,
    UnrankedTensorType,
    f32,
    i32,
    i64,
)
from xdsl.ir import Block, Region
from xdsl.printer import Printer

from support.data import data_file
from support.mlir import OnTheHost, mlir_opt
from support.random_tensors import RandomFunction
from xdsl_nv.dialect.errors import name_of
from xdsl_nv.passes.bufferize import bufferize
from xdsl_nv.runtime import load
from xdsl_nv.syntax.frontend import NvMlirFrontend

CASES = (Path(__file__).parent / "tensors/cases.mlir").read_text()
EXPORTED = ["linear_f16", "mlp_dyn", "sdpa", "xent", "resnet", "gpt2", "gpt2x12"]
EXPORTED += ["jax_train", "jax_heat", "jax_argmax", "jax_conv"]
FIVE = np.float32([1, -2, 3, -4, 5])
NINE_FIRST = np.float32([9, 2, -3, 4, -5])
WIDE = np.float32([[1, 7, 3], [6, 5, -4]])
TALL = np.arange(24, dtype="f4").reshape(6, 4)
BITS = FIVE.view("u4").astype("u8")
CALLS = [
    (
        "constants",
        [],
        [
            *np.uint32([[0x4B800000] * 2, [0, 1 << 31], [0xFF800000] * 2, [0x7FC00001] * 2]).view(
                "f4"
            ),
            np.int8([1, 0, 1]),
            np.int8([-1, -1]),
        ],
    ),
    ("scalar_ops", [FIVE], [abs(FIVE), FIVE.view("i4"), (BITS * BITS >> 32).astype("i4")]),
    ("shapes", [WIDE, 1], [np.int64([2, 3])]),
    ("shapes", [WIDE, 0], [np.int64([2, 2])]),
    ("unranked", [WIDE], [WIDE[:, 1:]]),
    ("through_rank_zero", [np.float32([[7]])], [np.array(7, "f4"), np.float32([[[7]]])]),
    ("no_elements", [WIDE], [WIDE]),
    ("last_or_init", [WIDE, FIVE[:2], 0], [FIVE[:2]]),
    ("last_or_init", [WIDE, FIVE[:2], 2], [WIDE[:, 1]]),
    ("doubling", [FIVE, 2], [np.concatenate([FIVE, -FIVE, -FIVE, FIVE])]),
    ("either", [FIVE, WIDE[0], 0], [FIVE]),
    ("either", [FIVE, WIDE[0], 1], [WIDE[0]]),
    ("running_sums", [FIVE], [FIVE.cumsum()]),
    ("tiled_matmul", [TALL.T.copy(), TALL], [TALL.T @ TALL]),
    ("reversed_in_parallel", [FIVE], [-FIVE[::-1]]),
    ("switched", [FIVE, 0], [-FIVE, -FIVE]),
    ("switched", [FIVE, 1], [NINE_FIRST, -FIVE]),
    ("beside_memrefs", [FIVE], [FIVE, np.float32([9, -2, 3, -4, 5]), -FIVE]),
    ("cropped", [FIVE, -2], [FIVE[[2, 3, 4, 0]]]),
    ("cropped", [FIVE, 1], [FIVE[[0, 0, 1, 2, 3, 4, 0]]]),
    (
        "corners",
        [WIDE, np.ones((4, 6), "f4")],
        [
            np.block([[WIDE, -WIDE], [-WIDE, WIDE]]),
            np.block([[WIDE, np.ones_like(WIDE)], [-WIDE, -WIDE]]),
        ],
    ),
    ("same_destination", [FIVE], [np.float32([-1, 2, 9, 4, -5])]),
    ("carries_the_old_version", [FIVE], np.float32([[9, 9, 3, -4, 5], [9, -2, 3, -4, 5]])),
    (
        "aliased_by_results",
        [FIVE, 0],
        [
            -FIVE,
            -NINE_FIRST,
            np.r_[-NINE_FIRST[:1], -FIVE[1:]],
            -NINE_FIRST,
            np.r_[NINE_FIRST[:1], FIVE[1:]],
        ],
    ),
    ("deferred_reads", [FIVE], [np.float32([-1, 2, -4, 1, -2]), NINE_FIRST, np.float32([9, -4])]),
    ("slice_outlives_its_insertion", [FIVE], [np.float32([-1, 4, -6, 4, -5]), -FIVE[1:3]]),
    ("shifted", [FIVE], [-FIVE[[0, 0, 1, 2, 3]]]),
    ("exchanged_in_parallel", [FIVE], [-FIVE, FIVE]),
    ("while_in_parallel", [FIVE], [FIVE * np.float32([1, 1, 2, 3, 5])]),
    ("argmax", [WIDE], [WIDE.max(1), np.int64([0, 0])]),
]


def read(text):
    return NvMlirFrontend().parse(Context(), io.BytesIO(text.encode()), "test.mlir")


def printed(module):
    Printer(text := io.StringIO(), print_generic_format=True).print_op(module)
    return text.getvalue()


def bufferized(text):
    module = read(text)
    assert bufferize(module) == {}
    module.verify()
    return module


def caller(function):
    """A function that stores the other's results, and each of their sizes, in its arguments."""
    name, type = function.sym_name.data, function.function_type
    arguments, results = [*map(str, type.inputs)], [*map(str, type.outputs)]
    inputs = [f"%x{n}" for n in range(len(arguments))]
    typed = [f"%x{n}: {each}" for n, each in enumerate(arguments + results)]
    lines = [
        f"func.func @call_{name}({', '.join(typed)}, %sizes: memref<?x8xindex>) {{",
        *(f"%c{n} = arith.constant {n} : index" for n in range(8)),
        f"%r:{len(results)} = func.call @{name}({', '.join(inputs)}) : "
        f"({', '.join(arguments)}) -> ({', '.join(results)})",
    ]
    for n, each in enumerate(type.outputs):
        lines.append(f"linalg.copy ins(%r#{n} : {each}) outs(%x{len(inputs) + n} : {each})")
        for axis in range(len(each.shape)):
            lines.append(f"%d{n}_{axis} = memref.dim %r#{n}, %c{axis} : {each}")
            lines.append(f"memref.store %d{n}_{axis}, %sizes[%c{n}, %c{axis}] : memref<?x8xindex>")
    return "\n".join([*lines, "return\n}\n"])


class WithResults:
    """Public functions as MLIR compiles their bufferized form."""

    def __init__(self, text):
        module = bufferized(text)
        functions = [op for op in module.ops if op.name == "func.func"]
        callers = (
            caller(op) for op in functions if getattr(op.sym_visibility, "data", "") != "private"
        )
        head, brace, tail = printed(module).rpartition("})")
        self._host = OnTheHost(head + "".join(callers) + brace + tail)

    def __call__(self, name, arguments, like):
        found, sizes = [np.zeros(x.shape, x.dtype) for x in like], np.zeros((len(like), 8), "i8")
        self._host[f"call_{name}"](*arguments, *found, sizes)
        assert [(*row[: x.ndim],) for row, x in zip(sizes, like, strict=True)] == [
            x.shape for x in like
        ]
        return found


def check(run, name, arguments, expected):
    given = [x.copy() if isinstance(x, np.ndarray) else x for x in arguments]
    for found, wanted in zip(run(name, given, expected), expected, strict=True):
        np.testing.assert_array_equal(found, wanted, f"a result of {name}", strict=True)
        assert found.tobytes() == wanted.tobytes(), name
    np.testing.assert_equal(given, arguments, f"the arguments of {name}")


def seed_ranges(short, step, end):
    longer = (range(start, start + step) for start in range(short, end, step))
    return [range(short), *(pytest.param(seeds, marks=pytest.mark.long) for seeds in longer)]


def test_each_op_agrees_with_numpy():
    run = WithResults(CASES)
    assert {name for name, _, _ in CALLS} == {*re.findall(r"func.func @(\w+)", CASES)}
    for call in CALLS:
        check(run, *call)


@pytest.mark.parametrize("seeds", seed_ranges(16, 50, 166), ids=str)
def test_random_programs_agree_with_numpy(seeds):
    functions = [RandomFunction(f"f{seed}", seed) for seed in seeds]
    run = WithResults("".join(function.text for function in functions))
    for function in functions:
        for arguments in function.calls():
            check(run, function.name, arguments, function.expected(*arguments))


def loaded(text):
    program = load(text, "cpu")

    def run(name, arguments, like):
        found = program[name](*arguments)
        return found if len(like) > 1 else [found]

    return run


@pytest.mark.long
def test_each_op_agrees_with_numpy_on_the_simulator():
    run = loaded(CASES)
    for call in CALLS:
        check(run, *call)


@pytest.mark.parametrize("seeds", seed_ranges(1, 10, 21), ids=str)
def test_random_programs_agree_with_numpy_on_the_simulator(seeds):
    for seed in seeds:
        function = RandomFunction("f", seed)
        run = loaded(function.text)
        for arguments in function.calls():
            check(run, "f", arguments, function.expected(*arguments))


@pytest.mark.long
@pytest.mark.parametrize("name", EXPORTED)
def test_an_exported_program_gives_its_frameworks_results(name):
    data = np.load(data_file(f"programs/{name}.npz"))
    inputs, expected = (
        [data[f"{prefix}{n}"] for n in range(sum(key.startswith(prefix) for key in data))]
        for prefix in ("arr_", "out")
    )
    run = WithResults(data_file(f"programs/{name}.mlir").read_text())
    given = [x.copy() for x in inputs]
    for ours, theirs in zip(run("main", given, expected), expected, strict=True):
        # In f16 the program rounds each partial sum, and the framework does not.
        tolerance = 1e-2 if theirs.dtype == np.float16 else 1e-4
        np.testing.assert_allclose(ours, theirs, tolerance, tolerance * abs(theirs).max())
    np.testing.assert_equal(given, inputs)


def test_a_function_that_cannot_be_done_keeps_its_tensors_and_fails_its_callers():
    module = read("""
        func.func @good(%x: tensor<4xf32>) -> tensor<4xf32> { return %x : tensor<4xf32> }
        func.func @bad(%x: tensor<4xf32>, %at: tensor<4x1xindex>) -> tensor<4xf32> {
          %c = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
          %y = func.call @good(%c) : (tensor<4xf32>) -> tensor<4xf32>
          %z = "tensor.gather"(%y, %at) <{gather_dims = array<i64: 0>}>
            : (tensor<4xf32>, tensor<4x1xindex>) -> tensor<4xf32>
          return %z : tensor<4xf32>
        }
        func.func @caller(%x: tensor<4xf32>, %at: tensor<4x1xindex>) -> tensor<4xf32> {
          %y = func.call @bad(%x, %at) : (tensor<4xf32>, tensor<4x1xindex>) -> tensor<4xf32>
          return %y : tensor<4xf32>
        }""")
    errors = bufferize(module)
    assert {name: error.op.location.line.data for name, error in errors.items()} == {
        "bad": 6,
        "caller": 6,
    }
    assert str(errors["bad"]).startswith("tensor.gather: cannot be bufferized")
    text = mlir_opt(printed(module))
    assert re.findall(r"func.func @(\w+)\(%arg0: (\w+)", text) == [
        ("good", "memref"),
        ("bad", "tensor"),
        ("caller", "tensor"),
    ]
    assert "memref.global" not in text


def test_new_ops_have_the_positions_and_names_of_the_old():
    module = bufferized("""func.func @f(%x: tensor<4xf32>) -> tensor<2xf32> {
        %half = tensor.extract_slice %x[2] [2] [1] : tensor<4xf32> to tensor<2xf32>
        %negated = arith.negf %half : tensor<2xf32>
        return %negated : tensor<2xf32> }""")
    ops = [*module.walk()][2:]
    assert [op.location.line.data for op in ops] == [2, 3, 3, 3, 3, 4]
    assert [op.results[0].name_hint for op in ops[:2]] == ["half", "negated"]


TYPES = [f32, i32, IndexType(), MemRefType(f32, [4]), UnrankedTensorType(f32), TensorType(f32, [])]
TYPES += [TensorType(i32, [4, 6]), TensorType(f32, [5]), TensorType(i32, [-(2**63)] * 2)]
ATTRIBUTES = [IntegerAttr(99, i64), IntegerAttr(-1, i64), ArrayAttr([]), ArrayAttr([ArrayAttr([])])]
ATTRIBUTES += [DenseArrayBase.from_list(i64, list) for list in ([], [0], [9, -1], [-(2**63)])]


def damage(function, rng):
    """Makes one thing wrong in an op on tensors, or in a terminator."""
    ops = [
        op
        for op in function.walk()
        if "tensor" in str((op.operand_types, op.result_types)).lower() or not op.next_op
    ]
    op = rng.choice([op for op in ops if op is not function and op.name != "func.call"])
    other = function.body.blocks[0].insert_arg(rng.choice(TYPES), 0)
    function.update_function_type()
    operands, results = [*op.operands], [*op.result_types]
    properties, regions = dict(op.properties), [op.detach_region(each) for each in op.regions]
    match rng.choice(
        ["operand"] * 3 + ["result"] + ["property"] * 2 * bool(properties) + ["region"]
    ):
        case "operand":
            n = rng.randint(0, len(operands))
            operands[n : n + 1] = rng.choice([[], [other], [other]])
        case "result":
            n = rng.randint(0, len(results))
            results[n : n + 1] = [other.type]
        case "property":
            del properties[name := rng.choice(sorted(properties))]
            properties |= rng.choice([{}, *({name: each} for each in ATTRIBUTES)])
        case _ if regions and rng.random() < 0.5:
            rng.choice(regions).blocks[0].insert_arg(other.type, 0)
        case _:
            regions[-1:] = rng.choice([[], [Region()], [Region(Block())]])
    broken = op.create(
        operands=operands,
        result_types=results,
        properties=properties,
        attributes=op.attributes,
        regions=regions,
        successors=op.successors,
    )
    op.parent.insert_op_before(broken, op)
    for old, new in zip(op.results, broken.results, strict=False):
        old.replace_all_uses_with(new)
    op.parent.erase_op(op)


@pytest.mark.parametrize("seeds", seed_ranges(4, 40, 44), ids=str)
def test_a_damaged_op_is_refused_with_a_position(seeds):
    """xDSL verifies no unregistered op. Any exception fails the test."""
    refused = total = 0
    for seed in seeds:
        others = (RandomFunction(f"f{n}", n + 3 * seed, without=["call"]).text for n in range(3))
        module = read(CASES + "".join(others))
        for n, function in enumerate(module.ops):
            damage(function, random.Random(100 * seed + n))
        total += len(module.ops)
        refused += len(bufferize(module))
    # Some damage is harmless, or is left for the conversion to find.
    assert refused > 0.3 * total


def chain(kind, length):
    type = f"tensor<{length}xf32>"
    step = {
        "linalg": "linalg.add ins(%t{0}, %x : $, $) outs(%x : $) -> $",
        "slices": "tensor.insert_slice %one into %t{0}[{0}] [1] [1] : tensor<1xf32> into $",
        "branches": "scf.if %c -> $ {{ %u = tensor.insert %f into %t{0}[%i] : $\n"
        "scf.yield %u : $ }} else {{ scf.yield %t{0} : $ }}",
    }[kind]
    lines = (f"%t{n + 1} = {step.format(n)}" for n in range(length))
    return (
        "func.func @f(%x: $, %one: tensor<1xf32>, %c: i1, %f: f32, %i: index) -> $ {\n"
        f"%t0 = {'tensor.empty()' if kind == 'slices' else 'arith.negf %x'} : $\n"
        + "\n".join(lines)
        + f"\nreturn %t{length} : $ }}"
    ).replace("$", type)


@pytest.mark.parametrize("kind", ["linalg", "slices", "branches"])
def test_work_grows_linearly(kind):
    def calls(length):
        module, count = read(chain(kind, length)), [0]
        sys.setprofile(lambda *_: count.__setitem__(0, count[0] + 1))
        try:
            assert bufferize(module) == {}
        finally:
            sys.setprofile(None)
        return count[0]

    calls(2)
    assert calls(128) < 5 * calls(32)


def test_a_long_chain_of_slices_is_one_shallow_gather():
    module = bufferized(chain("slices", 200))
    names = [name_of(op) for op in module.walk()]
    assert names.count("memref.alloc") == names.count("linalg.generic") == 1
    depths = re.findall(r'^( *)%\S+ = "memref.load"', printed(module), re.MULTILINE)
    assert len(depths) == 200
    assert max(map(len, depths)) <= 2 * (3 + 8)

import re

import numpy as np
import pytest

from support import cuda, map_kernel
from support.numbers import NUMPY, cast, differences, exact
from xdsl_nv.runtime import compile_cubin, load

# From the known-answer file of Random123 (D. E. Shaw Research): counter, key and result.
PUBLISHED = [
    ("00000000 " * 4, "00000000 " * 2, "6627e8d5 e169c58d bc57ac4c 9b00dbd8"),
    ("ffffffff " * 4, "ffffffff " * 2, "408f276d 41c83b0e a20bc7c6 6d5451fd"),
    (
        "243f6a88 85a308d3 13198a2e 03707344",
        "a4093822 299f31d0",
        "d16cfe09 94fdcceb 5001e420 24126ea1",
    ),
]
FLOATS = ["f16", "bf16", "f32", "f64"]
SEED, OFFSET, COUNT = 0x299F31D0A4093822, 2**40 + 5, 1 << 16


def words_of(text):
    return [int(word, 16) for word in text.split()]


def philox(counter, key):
    (a, b, c, d), (k0, k1) = counter, key
    for _ in range(10):
        (high0, low0), (high1, low1) = divmod(0xD2511F53 * a, 2**32), divmod(0xCD9E8D57 * c, 2**32)
        a, b, c, d = high1 ^ b ^ k0, low1, high0 ^ d ^ k1, low0
        k0, k1 = (k0 + 0x9E3779B9) % 2**32, (k1 + 0xBB67AE85) % 2**32
    return [a, b, c, d]


@pytest.mark.parametrize(("counter", "key", "result"), PUBLISHED)
def test_the_reference_gives_the_published_vectors(counter, key, result):
    assert philox(words_of(counter), words_of(key)) == words_of(result)


def units(words, type):
    """Each subsequence's uniform numbers in (0, 1], a row each."""
    words = np.array(words, np.uint64).T
    if type == "f64":
        return (words[:, ::2] ^ (words[:, 1::2] << 21)).astype("f8") * 2.0**-53 + 2.0**-54
    return words.astype("f4") * np.float32(2**-32) + np.float32(2**-33)


def stream(type):
    subsequence = np.arange(COUNT // (2 if type == "f64" else 4), dtype=np.uint64)
    counter = [OFFSET % 2**32, OFFSET >> 32, subsequence, 0]
    return units(philox(counter, [SEED % 2**32, SEED >> 32]), type)


def source(op, type, parameters=0):
    operands = ", ".join(f"%x{n}" for n in range(3 + parameters))
    inputs = ["ui64", "ui64", "index", *[type] * parameters]
    return map_kernel("k", inputs, type, f"nv.{op} {operands} : {type}")


def draw(op, type, device, *parameters, seed=SEED, offset=OFFSET, elements=None):
    elements = np.arange(COUNT) if elements is None else np.array(elements)
    inputs = [np.full(len(elements), n, np.uint64) for n in (seed, offset)]
    inputs += [elements, *(np.full(len(elements), p, NUMPY[type]) for p in parameters)]
    found = np.zeros(len(elements), NUMPY[type])
    load(source(op, type, len(parameters)), device, fmad=False)["k"](
        *inputs, found, grid=len(found)
    )
    return found


# No element reaches the second vector's subsequence, which is 2^64 - 1.
@pytest.mark.parametrize(("counter", "key", "result"), PUBLISHED[::2])
@pytest.mark.parametrize("type", ["f32", "f64"])
def test_kernels_give_the_published_vectors(counter, key, result, type, device):
    offset, subsequence, seed = np.array(words_of(f"{counter} {key}"), "u4").view("u8").tolist()
    expected = units([[word] for word in words_of(result)], type).ravel()
    elements = [subsequence * len(expected) + n for n in range(len(expected))]
    found = draw("rng_uniform", type, device, seed=seed, offset=offset, elements=elements)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("type", FLOATS)
def test_uniform_numbers_never_reach_their_upper_end(type, device):
    unit = stream(type).ravel()
    for op, parameters in (("rng_uniform", ()), ("rng_uniform_range", (-2, 6))):
        low, high = parameters or (0, 1)
        expected, _ = cast(low + (high - low) * unit, NUMPY[type])
        assert (expected == high).any() == (expected.itemsize == 2)
        expected[expected == high] = low
        assert not differences(draw(op, type, device, *parameters), expected).any()


@pytest.mark.parametrize("type", FLOATS)
def test_normal_numbers_follow_box_and_muller(type, device):
    u, v = exact(stream(type)).reshape(-1, 2).T
    angle = 2 * np.arccos(np.longdouble(-1)) * v
    expected = (np.sqrt(-2 * np.log(u)) * [np.sin(angle), np.cos(angle)]).T.ravel()
    error = {"f16": 1e-3, "bf16": 8e-3, "f32": 2e-6, "f64": 4e-15}[type]
    standard = exact(draw("rng_normal_standard", type, device))
    general = exact(draw("rng_normal_general", type, device, 3, 0.5))
    np.testing.assert_allclose(standard, expected, rtol=error, atol=error)
    np.testing.assert_allclose(general, 3 + expected / 2, rtol=error, atol=error)


def test_a_uniform_one_becomes_zero_but_leaves_its_normal_finite(device):
    # Found by search: the first word of this element's subsequence rounds up to 2^32.
    subsequence = 50893511
    assert units(philox([0, 0, np.array([subsequence], "u8"), 0], [0, 0]), "f32")[0, 0] == 1
    where = {"seed": 0, "offset": 0, "elements": [4 * subsequence]}
    assert draw("rng_uniform", "f32", device, **where)[0] == 0
    assert draw("rng_normal_standard", "f32", device, **where)[0] == 0


@pytest.mark.parametrize("type", FLOATS)
def test_random_numbers_need_no_local_memory(type):
    ops = {"uniform": 0, "uniform_range": 2, "normal_standard": 0, "normal_general": 2}
    text = "".join(source(f"rng_{op}", type, n).replace("@k", f"@{op}") for op, n in ops.items())
    assert [used.stack_bytes for used in compile_cubin(text, "sm_75").resources.values()] == [0] * 4


@pytest.mark.parametrize("type", ["f32", "f64"])
def test_the_folder_draws_the_same_stream(type):
    expected = stream(type).ravel()
    for element in (0, 1, 2, 3, 4, 1001):
        text = cuda(f"""func.func @f() -> {type} {{
          %seed = nv.constant {SEED} : ui64
          %offset = nv.constant {OFFSET} : ui64
          %element = nv.constant {element} : index
          %r = nv.rng_uniform %seed, %offset, %element : {type}
          func.return %r : {type}
        }}""")
        (literal,) = re.findall(r"return ([\d.e-]+)f?;", text)
        assert NUMPY[type].type(literal) == expected[element]


IN_LINALG = """
func.func @noise(%x: tensor<?xf32>, %seed: i64, %offset: i64) -> tensor<?xf32> {
  %noise = linalg.map ins(%x : tensor<?xf32>) outs(%x : tensor<?xf32>) (%element: f32) {
    %i = linalg.index 0 : index
    %number = nv.rng_uniform %seed, %offset, %i : f32
    %larger = nv.max %element, %number : f32
    linalg.yield %larger : f32
  }
  %sum = arith.addf %noise, %x : tensor<?xf32>
  return %sum : tensor<?xf32>
}
"""


def test_the_linalg_of_a_program_may_hold_scalar_ops():
    x = np.full(100, 0.25, np.float32)
    found = load(IN_LINALG, "cpu")["noise"](x, SEED, OFFSET)
    np.testing.assert_array_equal(found, np.maximum(x, stream("f32").ravel()[:100]) + x)
    assert len(compile_cubin(IN_LINALG, "sm_90").resources) == 1

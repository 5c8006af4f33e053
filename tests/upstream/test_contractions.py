"""Large matmuls and convolutions in linalg, which become kernels of tiles."""

import ml_dtypes
import numpy as np
import pytest

from xdsl_nv.runtime import compile_cubin, load

pytestmark = pytest.mark.sweep

DTYPES = {
    **{"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64},
    **{"i8": np.int8, "i16": np.int16, "i32": np.int32},
}
rng = np.random.default_rng(0)


def tensor(shape, element):
    return f"tensor<{'x'.join(map(str, shape))}x{element}>"


def numbers(shape, element):
    return rng.integers(-3, 4, shape).astype(np.float32).astype(DTYPES[element])


def program(types, body):
    """Its arguments are %a, %b and %c, of the types !a, !b and !c. It returns %r."""
    aliases = "".join(f"!{name} = {type}\n" for name, type in zip("abc", types, strict=True))
    return f"{aliases}func.func @main(%a: !a, %b: !b, %c: !c) -> !c {{\n{body}\nreturn %r : !c\n}}"


def check(device, body, shapes, elements, reference, static=True, has_tiles=True):
    pairs = list(zip(shapes, elements, strict=True))
    types = [tensor(shape if static else "?" * len(shape), element) for shape, element in pairs]
    arrays = [numbers(*pair) for pair in pairs]
    main = load(program(types, body), device)["main"]
    expected = reference(*(array.astype(float) for array in arrays))
    np.testing.assert_array_equal(main(*arrays), expected.astype(arrays[-1].dtype))
    if device == "ptx:sm_90a":
        (launch,) = main.profile(*arrays)
        assert launch.spill_bytes == 0
        # A thread for each result would read two elements for each product.
        assert (launch.global_read_bytes < 1 << 21) == has_tiles


OPERANDS = "ins(%a, %b : !a, !b) outs(%c : !c) -> !c"
MATMUL = f"%r = linalg.matmul {OPERANDS}"


@pytest.mark.parametrize(
    "elements",
    [
        ("f16", "f16", "f32"),
        *(
            pytest.param(each, marks=pytest.mark.long)
            for each in [("bf16",) * 3, ("i8", "i8", "i32"), ("f32",) * 3, ("f64",) * 3]
        ),
    ],
    ids="-".join,
)
def test_a_matmul_adds_to_its_output(elements, device):
    shapes = (131, 200), (200, 88), (131, 88)
    check(device, MATMUL, shapes, elements, lambda a, b, c: a @ b + c)


@pytest.mark.long
@pytest.mark.sweep
def test_sizes_that_are_not_known_may_be_anything(device):
    for m, n, k in ((70, 33, 129), (1, 8, 0)):
        shapes = (m, k), (k, n), (m, n)
        check(
            device, MATMUL, shapes, ("f16", "f16", "f32"), lambda a, b, c: a @ b + c, static=False
        )


@pytest.mark.long
def test_a_sum_that_no_dot_has_keeps_its_loops(device):
    shapes = (131, 200), (200, 88), (131, 88)
    check(device, MATMUL, shapes, ["i16"] * 3, lambda a, b, c: a @ b + c, has_tiles=False)


@pytest.mark.long
def test_heads_between_the_rows_and_k_with_a_transposed_result(device):
    maps = ", ".join(
        f"affine_map<(h, m, n, k) -> ({at})>" for at in ("m, h, k", "k, h, n", "h, n, m")
    )
    body = f"%r = linalg.contract indexing_maps = [{maps}] {OPERANDS}"
    shapes = (100, 3, 72), (72, 3, 104), (3, 104, 100)
    check(
        device,
        body,
        shapes,
        ("bf16", "bf16", "f32"),
        lambda a, b, c: np.einsum("mhk,khn->hnm", a, b) + c,
    )


@pytest.mark.long
def test_a_slice_and_a_producer_add_nothing_past_k(device):
    """Past K, the slice has other data, and the producer turns zeros into ones."""
    body = """
      %part = tensor.extract_slice %a[3, 8] [131, 200] [1, 1] : !a to tensor<131x200xf16>
      %one = arith.constant dense<1.0> : !b
      %more = linalg.add ins(%b, %one : !b, !b) outs(%one : !b) -> !b
      %r = linalg.matmul ins(%part, %more : tensor<131x200xf16>, !b) outs(%c : !c) -> !c"""
    shapes = (140, 272), (200, 88), (131, 88)
    check(
        device, body, shapes, ("f16", "f16", "f32"), lambda a, b, c: a[3:134, 8:208] @ (b + 1) + c
    )


@pytest.mark.long
@pytest.mark.parametrize("layout", ["nhwc_hwcf", "nchw_fchw"])
def test_a_padded_convolution_is_an_implicit_matmul(layout, device):
    image, weights = layout.split("_")
    sizes = {"n": 2, "h": 13, "w": 13, "c": 32, "f": 40}
    padded = tensor([sizes[axis] + 2 * (axis in "hw") for axis in image], "f16")
    edges = [int(axis in "hw") for axis in image]
    body = f"""
      %two = arith.constant 2.0 : f16
      %padded = tensor.pad %a low{edges} high{edges} {{
      ^bb0(%i: index, %j: index, %k: index, %l: index):
        tensor.yield %two : f16
      }} : !a to {padded}
      %r = linalg.conv_2d_{layout} ins(%padded, %b : {padded}, !b) outs(%c : !c) -> !c"""
    result = image.replace("c", "f")

    def reference(a, b, c):
        a = np.pad(a, [(edge, edge) for edge in edges], constant_values=2)
        windows = np.lib.stride_tricks.sliding_window_view(a, (3, 3), [*map(image.index, "hw")])
        taps = weights.replace("h", "y").replace("w", "x")
        return np.einsum(f"{image}yx,{taps}->{result}", windows, b) + c

    shapes = [[sizes[axis] for axis in each] for each in (image, result)]
    shapes.insert(1, [3 if axis in "hw" else sizes[axis] for axis in weights])
    check(device, body, shapes, ("f16", "f16", "f32"), reference)


def test_only_a_large_matmul_takes_tensor_cores():
    for side, is_large in ((64, False), (256, True)):
        types = [tensor((side, side), element) for element in ("f16", "f16", "f32")]
        ptx = compile_cubin(program(types, MATMUL), "sm_90a", variant=0).ptx
        assert ("wgmma.mma_async" in ptx) == is_large


@pytest.mark.long
def test_a_sum_may_be_an_index_of_the_epilogue(device):
    types = [tensor((131, 131), "i32")] * 3
    body = f"""%sums = linalg.matmul {OPERANDS}
      %r = linalg.generic {{
          indexing_maps = [affine_map<(m, n) -> (m, n)>, affine_map<(m, n) -> (m, n)>],
          iterator_types = ["parallel", "parallel"]}} ins(%sums : !c) outs(%c : !c) {{
      ^bb0(%sum: i32, %old: i32):
        %row = arith.index_cast %sum : i32 to index
        %m = linalg.index 0 : index
        %found = tensor.extract %a[%row, %m] : !a
        linalg.yield %found : i32
      }} -> !c"""
    a, b, c = rng.integers(0, 2, (3, 131, 131), "i4")
    found = load(program(types, body), device)["main"](a, b, c)
    np.testing.assert_array_equal(found, a[a @ b + c, np.arange(131)[:, None]])


@pytest.mark.long
def test_small_products_of_fp8_are_not_lost_beside_a_large_one(device):
    types = [tensor((128, 128), element) for element in ("f8E4M3FN", "f8E4M3FN", "f32")]
    a = np.ones((128, 128))
    a[:, 0] = 256
    factors = (each.astype(ml_dtypes.float8_e4m3fn) for each in (a, a.T.copy()))
    found = load(program(types, MATMUL), device)["main"](*factors, np.zeros((128, 128), "f4"))
    np.testing.assert_array_equal(found, a @ a.T)

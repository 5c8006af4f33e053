"""The C++ form of a program against the Python executor, and its support code against NumPy."""

import itertools
import re
import struct
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from support.data import data_file
from support.launchers import TOOLS, build_launchers, compile_cpp, link_with_mock
from support.toolkit import run
from xdsl_nv.runtime import load
from xdsl_nv.runtime.launch.devices import DeviceCall
from xdsl_nv.runtime.launch.launcher import Launch
from xdsl_nv.runtime.launch.shape import Request

pytestmark = pytest.mark.long

PROGRAMS = [
    *("linear_f16", "mlp_dyn", "sdpa", "xent", "resnet", "gpt2", "gpt2x12"),
    *("jax_train", "jax_argmax", "jax_conv", "jax_heat"),
]


@pytest.fixture(scope="module")
def mock(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("mock"))
        return Path(compile_cpp(TOOLS / "mock_runtime.cuh")).resolve()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def output_of(statements, mock, sanitize=False):
    Path("main.cpp").write_text(
        '#include <cstdio>\n#include "kernels.h"\n#include "mock_controls.cuh"\n'
        "struct Memory {\n"
        "  void* start = nullptr;\n"
        "  Memory(size_t bytes) { cudaMalloc(&start, bytes); }\n"
        "  ~Memory() { cudaFree(start); }\n"
        "  template <typename T> operator T*() const { return (T*)start; }\n"
        f"}};\nint main() {{\n{statements}\n}}\n"
    )
    checks = ["-Xcompiler=-fsanitize=undefined,-fno-sanitize-recover=all"] * sanitize
    link_with_mock(compile_cpp("main.cpp"), mock, *checks)
    return run("./program", timeout=60).stdout


class Recording(DeviceCall):
    def __init__(self):
        self.launches = []

    def submit(self, work):
        self.launches += [w for w in work if isinstance(w, Launch) and 0 not in w.shape.grid]

    def allocate(self, size):
        raise AssertionError("NumPy has an allocator")

    def read(self, view, size):
        raise AssertionError("the mock runs no kernel, so nothing may depend on one")

    def close(self):
        pass


def described(launches, parameters):
    """Each pointer is numbered by its first use, and a tensor map is left out."""
    numbers = {}
    for launch, data in zip(launches, map(bytearray, parameters), strict=True):
        for buffer in launch.arguments.buffers:
            place = slice(buffer.offset, buffer.offset + 8)
            data[place] = numbers.setdefault(bytes(data[place]), len(numbers)).to_bytes(8, "little")
        for first in launch.arguments.tensor_maps[:1]:
            # They come last. ptxas aligns them in its constant bank, up to 16 bytes earlier.
            del data[first.offset - 16 :]
        yield data


@pytest.mark.parametrize("name", PROGRAMS)
def test_an_exported_program_makes_the_launches_that_python_makes(name, mock, monkeypatch):
    # No kernel is run, and building them for the simulator would double the time.
    monkeypatch.setattr("xdsl_nv.runtime.cpu.units.Simulation", lambda *_: None)
    text, data = data_file(f"programs/{name}.mlir").read_text(), data_file(f"programs/{name}.npz")
    arrays = np.load(data)
    inputs = [arrays[f"arr_{n}"] for n in range(sum(key.startswith("arr_") for key in arrays))]
    outputs = [arrays[f"out{n}"] for n in range(sum(key.startswith("out") for key in arrays))]
    kernel, python = load(text, "ptx", arch="sm_90")["main"], Recording()
    kernel._execute(inputs, None, Request(), lambda *_: python)

    build_launchers(text)
    results = re.findall(r"(\S*Result<.*>)& (\w+)", Path("kernels.h").read_text())
    arguments = [
        each
        for array, argument in zip(inputs, kernel.abi.arguments, strict=True)
        for each in (
            f"Memory({array.nbytes})",
            *(
                str(n)
                for n, size in zip(array.shape, argument.type.get_shape(), strict=True)
                if size < 0
            ),
        )
    ]
    call = f"launch_main({', '.join([*arguments, *(name for _, name in results)])}, nullptr)"
    sizes = (f'for (long n : {name}.sizes) printf(" %ld", n);' for _, name in results)
    # The second call shows a leak, since the first also leaves the globals.
    output = output_of(
        f"""for (const bool isFirst : {{true, false}}) {{
          const size_t before = liveAllocations();
          {{
            {" ".join(f"{type} {name};" for type, name in results)}
            showsBytes = isFirst;
            if ({call}) return puts(xdsl_nv_host::refusal()), 1;
            printf("sizes"); {" ".join(sizes)} puts("");
          }}
          if (!isFirst && liveAllocations() != before) return puts("leak"), 1;
        }}""",
        mock,
    )
    lines = [line.split()[1:] for line in output.splitlines() if line.startswith("launch ")]
    assert lines
    assert [(line[0], *map(int, line[1:-1])) for line in lines] == [
        (w.kernel, *w.shape.grid, *w.shape.block, w.shape.shared) for w in python.launches
    ]
    assert [*described(python.launches, [bytes.fromhex(line[-1][2:]) for line in lines])] == [
        *described(python.launches, [launch.arguments.data for launch in python.launches])
    ]
    assert " ".join(["sizes", *(str(n) for out in outputs for n in out.shape)]) in output


INTEGERS = {"i8": np.int8, "ui16": np.uint16, "i32": np.int32, "i64": np.int64, "ui64": np.uint64}
OPS = (
    "add sub mul div ceildiv mod remainder min max bitwise_and bitwise_or bitwise_xor lshift rshift"
)


@pytest.mark.parametrize("bits", [32, 64])
def test_arithmetic_is_that_of_the_python_executor(bits, mock):
    texts, calls, cases = [], [], []
    for type, dtype in {**INTEGERS, "index": np.dtype(f"int{bits}")}.items():
        lines = {f"nv.{op} %a, %b : {type}": type for op in OPS.split()}
        lines |= {f"nv.{op} %a, %b : {type}": "i1" for op in ("eq", "ne", "lt", "le", "gt", "ge")}
        lines |= {f"nv.{op} %a : {type}": type for op in ("neg", "bitwise_not")}
        lines |= {
            f"nv.cast %a : {type} to {to}": to for to in (*INTEGERS, "i1", "index") if to != type
        }
        # An index is computed in 64 bits, and need not fit the caller's type.
        wide = {n for n, to in enumerate(lines.values()) if to == "index"}
        types = ["i64" if to == "index" else to for to in lines.values()]
        body = [f"%r{n} = {line}" for n, line in enumerate(lines)]
        body += [f"%w{n} = nv.cast %r{n} : index to i64" for n in wide]
        values = ", ".join(f"%{'w' if n in wide else 'r'}{n}" for n in range(len(lines)))
        body.append(f"nv.host.return {values} : {', '.join(types)}")
        head = f"nv.host @of_{type}(%a: {type}, %b: {type}) -> ({', '.join(types)}) {{"
        texts.append("\n".join([head, *body, "}\n"]))
        limits = np.iinfo(dtype)
        numbers = [n for n in (limits.min, -7, -1, 0, 1, 2, 7, 65, limits.max) if n >= limits.min]
        cases += [(type, a, b) for a, b in itertools.product(numbers, numbers)]
        cuda = ["bool" if to == "i1" else f"{np.dtype(INTEGERS[to])}_t" for to in types]
        names = [f"r{n}" for n in range(len(types))]
        listed = ", ".join(f"{n % 2**64}ULL" for n in numbers)
        calls.append(
            f"for (auto a : {{{listed}}}) for (auto b : {{{listed}}}) {{"
            f"{' '.join(f'{t} {name};' for t, name in zip(cuda, names, strict=True))}"
            f"if (launch_of_{type}(a, b, {', '.join(names)}, nullptr)) return 1;"
            f"""{" ".join(f'printf("%llu ", (unsigned long long){name});' for name in names)}"""
            'puts(""); }'
        )
    build_launchers("".join(texts), "--index-bits", str(bits))
    found = output_of("\n".join(calls), mock, sanitize=True).splitlines()
    program = load("".join(texts), "cpu", index_bits=bits)
    for (type, a, b), line in zip(cases, found, strict=True):
        expected = [int(n) % 2**64 for n in program[f"of_{type}"](a, b)]
        assert [*map(int, line.split())] == expected, (type, a, b)


PRINTED = {
    **{"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64},
    **{"complex<f32>": np.complex64, "i8": np.int8, "ui8": np.uint8, "index": np.int64},
}


def test_globals_print_and_load_as_in_python(mock, capsys):
    globals_, body = [], []
    for n, (type, dtype) in enumerate(PRINTED.items()):
        numbers = (
            [1.5, -0.0, 6e-8, np.inf, np.nan, -65504, 1e-3, 3] if "f" in type else range(65, 73)
        )
        shape = ["2x2x2x", "8x", "4x2x"][n % 3]
        memref, data = f"memref<{shape}{type}>", np.array(numbers).astype(dtype).tobytes().hex()
        globals_.append(f'nv.global constant @g{n} : {memref} = "{data}"')
        body += [f"%g{n} = nv.host.get_global @g{n} -> {memref}", f"nv.host.print %g{n} : {memref}"]
    # Several texts of base64, with every digit.
    large = np.random.default_rng(0).integers(0, 256, 50_001, np.uint8)
    text = "\n".join([
        *globals_,
        f'nv.global @large : memref<50001xui8> = "{large.tobytes().hex()}"',
        'nv.global @packed : memref<4xf6E2M3FN> = "c1a2fd"',
        "nv.global @zero : memref<i32>",
        "nv.host @show(%at: index, %pair: complex<f32>) -> (f6E2M3FN, complex<f32>, f32) {",
        *body,
        "%large = nv.host.get_global @large -> memref<50001xui8>",
        "nv.host.print %large : memref<50001xui8>",
        "%zero = nv.host.get_global @zero -> memref<i32>",
        "nv.host.print %zero : memref<i32>",
        "%empty = nv.host.alloc -> memref<2x0xf32>",
        "nv.host.print %empty : memref<2x0xf32>",
        "%packed = nv.host.get_global @packed -> memref<4xf6E2M3FN>",
        "%code = nv.load %packed[%at] : memref<4xf6E2M3FN>",
        "%half = nv.constant 0.5 : f32",
        "nv.host.return %code, %pair, %half : f6E2M3FN, complex<f32>, f32\n}",
    ])  # fmt: skip
    build_launchers(text)
    found = output_of(
        """uint8_t code; float pair[] = {1, 2}, same[2], half;
        if (launch_show(2, pair, code, same, half, nullptr)) return 1;
        printf("%d %g %g %g\\n", code, same[0], same[1], half);""",
        mock,
    )
    load(text, "cpu")["show"](2, 1 + 2j)
    expected = f"{capsys.readouterr().out}{0xFDA2C1 >> 12 & 63} 1 2 0.5\n"
    noise = re.compile(r"0x\w+|^(upload|set) .*\n", re.MULTILINE)
    assert noise.sub("", found) == noise.sub("", expected)


def test_overlap_is_that_of_numpy(mock):
    """Both are exact for small views. The last cases are large, and interleaved."""
    rng, memory, cases = np.random.default_rng(0), np.zeros(1 << 14, np.uint8), []
    for _ in range(20_000):
        views = [
            (int(rng.integers(-24, 24)) * size, *rng.integers(0, 6, 3), *rng.integers(-20, 21, 3))
            for size in (2, 8)
        ]
        arrays = [
            np.ndarray(view[1:4], f"V{size}", memory, 8192 + view[0], [n * size for n in view[4:]])
            for view, size in zip(views, (2, 8), strict=True)
        ]
        cases.append(([*views[0], *views[1]], np.shares_memory(*arrays)))
    many = 10**8
    cases += [
        ([8, 1, 1, many, 0, 0, 8, 0, 1, 1, many, 0, 0, 2], False),
        ([8, 1, 1, many, 0, 0, 16, 0, 1, 1, many, 0, 0, 6], False),
        ([800, 1, many, 400, 0, 800, 1, 0, 1, many, 100, 0, 200, 1], False),
        ([798, 1, many, 400, 0, 800, 1, 0, 1, many, 100, 0, 200, 1], True),
    ]
    Path("cases").write_text("\n".join(" ".join(map(str, numbers)) for numbers, _ in cases))
    layout = "memref<?x?x?x{}, strided<[?, ?, ?]>>".format
    arguments = f"%x: {layout('i16')} {{nv.restrict}}, %y: {layout('i64')}"
    build_launchers(f"nv.host @apart({arguments}) {{ nv.host.return }}")
    found = output_of(
        """FILE* const file = fopen("cases", "r");
        for (long n[14]; fscanf(file, "%ld", n) == 1;) {
          for (int k = 1; k < 14; ++k) fscanf(file, "%ld", n + k);
          launch_apart((int16_t*)(0x100000 + n[0]), n[1], n[2], n[3], n[4], n[5], n[6],
                       (int64_t*)(0x100000 + n[7]), n[8], n[9], n[10], n[11], n[12], n[13], 0);
          puts(xdsl_nv_host::refusal());
        }""",
        mock,
        sanitize=True,
    )
    why = "%x is marked nv.restrict, but overlaps %y; pass a copy"
    assert found.splitlines() == [why * overlaps for _, overlaps in cases]


ODD_TYPES = """!view = memref<?x?xf32, strided<[?, ?]>>
!rows = memref<2x64xindex, strided<[?, 1]>>
!record = !nv.struct<a: i8, b: f64>
nv.kernel @odd(%flag: i1, %half: f16, %n: index, %record: !record, %small: i4, %p: !nv.ptr<i64>,
    %lanes: vector<4xf32>, %call: ui8, %host: !view, %packed: memref<?xf4E2M1FN>) {}

nv.host @passes(%record: !record, %p: !nv.ptr<i64>, %x: !view, %n: index) -> index {
  %flag = nv.constant true : i1
  %half = nv.constant 1.0 : f16
  %small = nv.constant -2 : i4
  %lanes = nv.constant [1.0, 2.0, 3.0, 4.0] : vector<4xf32>
  %byte = nv.constant 200 : ui8
  %square = nv.mul %n, %n : index
  %packed = nv.host.alloc %n : index -> memref<?xf4E2M1FN>
  nv.launch @odd(%flag, %half, %square, %record, %small, %p, %lanes, %byte, %x, %packed)
      : i1, f16, index, !record, i4, !nv.ptr<i64>, vector<4xf32>, ui8, !view, memref<?xf4E2M1FN>
  nv.host.return %square : index
}

// No barrier parts the loops, since each thread has its own elements unless the two rows overlap.
nv.kernel @rows(%x: !rows) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c64 = nv.constant 64 : index
  nv.for TIDx %i = %c0 to %c64 step %c1 {
    nv.store %i, %x[%c0, %i] : !rows
  }
  nv.for TIDx %i = %c0 to %c64 step %c1 {
    nv.store %i, %x[%c1, %i] : !rows
  }
}

// Every block reads the element of %x, so none may write it.
nv.kernel @fill(%x: memref<1xf32>, %y: memref<8xf32>) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %c8 = nv.constant 8 : index
  %value = nv.load %x[%c0] : memref<1xf32>
  nv.for BIDx %i = %c0 to %c8 step %c1 {
    nv.store %value, %y[%i] : memref<8xf32>
  }
}
"""


def test_parameters_of_every_kind_and_refusals_with_32_bit_indices(mock):
    build_launchers(ODD_TYPES, "--index-bits", "32")
    found = output_of(
        """showsBytes = true;
        struct { int64_t a; double b; } record = {5, 0.25};
        float *const x = (float*)0x1000;
        int32_t square = 0;
        const auto report = [](cudaError_t status) { if (status) puts(xdsl_nv_host::refusal()); };
        report(launch_passes(&record, (int64_t*)64, x, 2, 3, -5, 7, 9, square, nullptr));
        printf("%d\\n", square);
        report(launch_passes(&record, (int64_t*)64, x, 2, 3, 5, 7, 1 << 16, square, nullptr));
        report(launch_passes(&record, (int64_t*)68, x, 2, 3, 5, 7, 9, square, nullptr));
        report(launch_passes(&record, nullptr, x, 3, 3, 1 << 30, 1, 9, square, nullptr));
        report(launch_fill(x + 7, x, nullptr));
        report(launch_rows((int32_t*)x, 63, nullptr));
        printf("%zu live\\n", liveAllocations());""",
        mock,
        sanitize=True,
    )
    launch, *rest = found.splitlines()
    # The last but one, an allocation's address, is left out.
    *fields, _, length = struct.unpack(
        "?eiqdBQ8x4fBQ4iQi", bytes.fromhex(launch.partition("0x")[2])
    )
    assert fields == [True, 1, 81, 5, 0.25, 14, 64, 1, 2, 3, 4, 200, 0x1000, 2, 3, -5, 7]
    assert length == 9
    assert rest == [
        *["free 8", "81", "free 32768", "the launch is too large for the kernel's index type"],
        "%p must be aligned to 8 bytes",
        "%x reaches too many elements for index_bits=32",
        "%x overlaps %y; pass a copy",
        "%x has strides by which it may overlap itself",
        "0 live",
    ]

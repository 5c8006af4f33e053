import ctypes
import io
from contextlib import redirect_stdout

import pytest

from support.mlir import generic, printed_by_mlir
from xdsl_nv.runtime import CompileError, load

LONG = ", ".join(f"{n}.5" for n in range(40))
VALUES = [
    *("3.0 : f32", "1.0e-7 : f32", "123456789.0 : f64", "0.1 : f16", "0.1 : bf16", "-0.0 : f32"),
    *("0x7F800000 : f32", "0x7FC00000 : f32", "-1 : i8", "-1 : i4", "-1 : index", "1 : i1"),
    *("-9000000000 : i64", "dense<[1, -2]> : vector<2xi16>", "dense<[true, false]> : vector<2xi1>"),
    *("dense<[[[1, 2, 3]], [[4, 5, 6]]]> : vector<2x1x3xi32>", "dense<2.5> : vector<f32>"),
    f"dense<[{LONG}]> : vector<40xf32>",
]
# A conversion, a constant, and the same for C.
FIELDS = [
    ("%f", "3.0 : f32", ctypes.c_double(3)),
    ("%-8.2f|", "2.5 : f16", ctypes.c_double(2.5)),
    ("%+e %%", "12345.678 : f64", ctypes.c_double(12345.678)),
    ("%G", "1.0e-10 : f64", ctypes.c_double(1e-10)),
    ("%a", "0.75 : f32", ctypes.c_double(0.75)),
    ("{%5d}", "-42 : i32", ctypes.c_int(-42)),
    ("%u", "-1 : i32", ctypes.c_int(-1)),
    ("%#06x", "255 : i32", ctypes.c_int(255)),
    ("%hhX", "-2 : i8", ctypes.c_int(-2)),
    ("%hd", "70000 : i32", ctypes.c_int(70000)),
    ("%c", "65 : i8", ctypes.c_int(65)),
    ("%d", "1 : i1", ctypes.c_int(1)),
    ("%ld", "-9000000000 : i64", ctypes.c_long(-9000000000)),
    ("%zu größe", "7 : index", ctypes.c_size_t(7)),
    ("%llo", "-1 : i64", ctypes.c_longlong(-1)),
]


def kernel(body):
    return generic(f"gpu.module @m {{ gpu.func @k() kernel {{\n{body}\ngpu.return }} }}")


def printed(text, device):
    """Through an object that is no file, as in a notebook."""
    with redirect_stdout(io.StringIO()) as out:
        print("<", end="")
        load(text, device)["k"](block=1)
        print(">", end="")
    assert out.getvalue()[0] + out.getvalue()[-1] == "<>"
    return out.getvalue()[1:-1]


def each(template, constants):
    return "\n".join(
        f"%v{n} = arith.constant {value}\n"
        + template(n).format(f"%v{n}", value.rpartition(" : ")[2])
        for n, value in enumerate(constants)
    )


def test_vector_print_is_that_of_mlirs_runner(simulated):
    body = each(lambda _: "vector.print {} : {}", VALUES)
    body += """
      vector.print str "100% {} text"
      vector.print punctuation <open>
      vector.print %v0 : f32 punctuation <comma>
      vector.print %v13 : vector<2xi16> punctuation <no_punctuation>
      vector.print punctuation <close>
      vector.print"""
    expected = printed_by_mlir(f"func.func @main() {{ {body}\n return }}")
    assert printed(kernel(body), simulated) == expected


def test_gpu_printf_is_that_of_c(simulated):
    formats, constants, values = zip(*FIELDS, strict=True)
    braced = [format.replace("{", "{{").replace("}", "}}") for format in formats]
    body = each(lambda n: f'gpu.printf "{braced[n]} ", {{}} : {{}}', constants)
    text = ctypes.create_string_buffer(1000)
    ctypes.CDLL(None).snprintf(text, 1000, "".join(f"{f} " for f in formats).encode(), *values)
    assert printed(kernel(body), simulated) == text.value.decode()


def test_xdsls_printf_and_more_text_than_a_pipe_holds():
    text = """nv.kernel @k() {
      %n = arith.constant -3 : i32  %x = arith.constant 1.5 : f32  %c = arith.constant 33 : i8
      printf.print_format "{}% of {}\\n", %n : i32, %x : f32
      %c0 = arith.constant 0 : index  %c1 = arith.constant 1 : index
      %count = arith.constant 40000 : index
      scf.for %i = %c0 to %count step %c1 {
        "printf.print_int"(%n) : (i32) -> ()
        "printf.print_char"(%c) : (i8) -> ()
      }
    }"""
    assert printed(text, "cpu") == "-3% of 1.500000\n" + "-3!" * 40000


@pytest.mark.parametrize("format", ["%s", "%*d", "%n", "%d %d", "%"])
def test_what_cuda_cannot_print_is_refused(format):
    op = f'"gpu.printf"(%n) <{{format = "{format}"}}> : (i32) -> ()'
    with pytest.raises(CompileError, match=r":2:.*gpu\.printf: .*(cannot print|has no value)"):
        load(f"nv.kernel @k(%n: i32) {{\n{op} }}", "cpu")

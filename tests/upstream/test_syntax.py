"""Each op reads the same as it was written, as mlir-opt prints it, and in generic form."""

import random
import re
from functools import cache
from pathlib import Path

import pytest
from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.parser import Parser

from support import ROOT, cuda
from support.data import data_file
from support.mlir import generic, mlir_opt
from support.reading import assert_read_alike, outline
from xdsl_nv.dialect.errors import name_of
from xdsl_nv.passes.conversion import convert_to_nv
from xdsl_nv.passes.convert.converter import RULES
from xdsl_nv.runtime import CompileError
from xdsl_nv.runtime.compile.source import read
from xdsl_nv.syntax.named_ops import NAMED_OPS
from xdsl_nv.syntax.parser import parse
from xdsl_nv.syntax.upstream import forms

HERE = Path(__file__).parent
C = "complex<f32>"
PLAIN_OPS = {
    ("arith", "%f, %f : f32", "f32"): "addf subf mulf divf remf maximumf minimumf maxnumf minnumf",
    ("arith", "%f : f32", "f32"): "negf",
    ("arith", "%n, %n : i32", "i32"): "addi subi muli shli andi ori xori divsi divui ceildivsi "
    "ceildivui floordivsi remsi remui maxsi maxui minsi minui shrsi shrui",
    ("arith", "%n, %n : i32", "i32 i32"): "mulsi_extended mului_extended",
    ("arith", "%f : f32 to i32", "i32"): "bitcast fptosi fptoui",
    ("arith", "%n : i32 to f32", "f32"): "sitofp uitofp",
    ("arith", "%n : i32 to index", "index"): "index_cast index_castui",
    ("arith", "%b : i1 to i32", "i32"): "extsi extui",
    ("math", "%f : f32", "f32"): "absf acos acosh asin asinh atan atanh cbrt ceil cos cosh erf "
    "erfc exp exp2 expm1 floor log log10 log1p log2 round roundeven rsqrt sin sinh sqrt tan tanh "
    "trunc",
    ("math", "%f, %f : f32", "f32"): "atan2 copysign powf",
    ("math", "%f, %f, %f : f32", "f32"): "fma",
    ("math", "%f, %n : f32, i32", "f32"): "fpowi",
    ("math", "%f : f32", "i1"): "isfinite isinf isnan isnormal",
    ("math", "%n : i32", "i32"): "absi ctlz cttz ctpop",
    ("math", "%n, %n : i32", "i32"): "ipowi",
    ("complex", f"%z : {C}", C): "conj cos exp expm1 log log1p neg rsqrt sign sin sqrt tan tanh",
    ("complex", f"%z : {C}", "f32"): "abs angle re im",
    ("complex", f"%z, %z : {C}", C): "add sub mul div pow atan2",
    ("complex", f"%z, %z : {C}", "i1"): "eq neq",
    ("complex", f"%f, %f : {C}", C): "create",
    ("complex", f"%z : {C} to i64", "i64"): "bitcast",
    ("index", "%i, %i", "index"): "add sub mul divs divu ceildivs ceildivu floordivs rems remu "
    "maxs maxu mins minu shl shrs shru and or xor",
    ("index", "%i : index to i32", "i32"): "casts castu",
}
PREDICATES = {
    "arith.cmpi {}, %n, %n : i32": "eq ne slt sle sgt sge ult ule ugt uge",
    "arith.cmpf {}, %f, %f : f32": "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno "
    "true",
}


def plain_ops(among):
    """A kernel that stores the result of each."""
    ops = [
        (f"{dialect}.{name} {rest}", types.split())
        for (dialect, rest, types), names in PLAIN_OPS.items()
        for name in names.split()
        if f"{dialect}.{name}" in among
    ]
    ops += [(op.format(p), ["i1"]) for op, words in PREDICATES.items() for p in words.split()]
    stored = sorted({types[-1] for _, types in ops})
    body = "".join(
        f"%r{n}:{len(types)} = {op}\n%c{n} = arith.constant {n} : index\n"
        f"memref.store %r{n}#0, %out{stored.index(types[0])}[%c{n}] : memref<?x{types[0]}>\n"
        for n, (op, types) in enumerate(ops)
    )
    buffers = ", ".join(f"%out{n}: memref<?x{type}>" for n, type in enumerate(stored))
    scalars = f"%f: f32, %n: i32, %i: index, %b: i1, %z: {C}"
    return f"gpu.module @m {{ gpu.func @k({scalars}, {buffers}) kernel {{\n{body}gpu.return }} }}"


def keywords():
    """The enums that are held as numbers."""
    kinds = {"f32": "addf assign maximumf minimumf mulf maxnumf minnumf"}
    kinds["i32"] = "addi maxs maxu mins minu muli ori andi"
    ops = [
        f"memref.atomic_rmw {kind} %{t}, %m{t}[] : ({t}, memref<{t}>) -> {t}"
        for t, words in kinds.items()
        for kind in words.split()
    ]
    modes = "to_nearest_even downward upward toward_zero to_nearest_away"
    ops += [f"arith.truncf %f32 {mode} : f32 to f16" for mode in modes.split()]
    arguments = ", ".join(f"%{t}: {t}, %m{t}: memref<{t}>" for t in kinds)
    return f"func.func @f({arguments}) {{\n" + "\n".join(ops) + "\nreturn }"


CORPUS = {path.stem: path.read_text() for path in sorted((HERE / "syntax").glob("*.mlir"))}
CORPUS |= {"plain": plain_ops(forms()), "keywords": keywords()}


@cache
def printed(name):
    return mlir_opt(CORPUS[name])


@pytest.mark.parametrize("name", CORPUS)
def test_all_printings_read_alike(name):
    text = CORPUS[name]
    local = mlir_opt(text, "--mlir-print-debuginfo", "--mlir-print-local-scope")
    assert_read_alike(generic(text), printed(name), mlir_opt(text, "--mlir-print-debuginfo"))
    # Printed locally, a file has no resources. MLIR rewrites the affine expressions that it reads.
    assert_read_alike(printed(name), *[local] * ("{-#" not in text), *[text] * (name != "control"))


def test_the_corpus_has_every_op_that_we_read_or_convert():
    names = {name_of(op) for text in CORPUS.values() for op in parse(text, "").walk()}
    converted = {name for name in RULES if not name.endswith("*")}
    # MLIR does not have xDSL's printf, and test_named_ops.py has the named ops.
    missing = {*forms(), *converted} - names - {*NAMED_OPS}
    assert [name for name in missing if not name.startswith("printf.")] == []


def without_parameter_names(text):
    """Generic form numbers arguments through the whole module, and does not name an allocation."""
    return re.sub(r"%(arg|alloc_?)(\d*)\b", lambda m: f"%9{len(m[1])}{m[2]}", text)


def device_functions(text):
    convert_to_nv(module := read(text).module, 64, all_functions=True)
    return cuda(module)


PROGRAMS = [*sorted(ROOT.glob("examples/upstream/*.mlir")), *sorted(HERE.glob("programs/*.mlir"))]


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(plain_ops(RULES), id="plain"),
        *(
            pytest.param(path.read_text(), id=path.stem, marks=pytest.mark.long)
            for path in PROGRAMS
            if "stencil." not in path.read_text()
        ),
    ],
)
def test_both_printings_give_the_same_cuda(text):
    printings = [mlir_opt(text), generic(text)]
    if text.count(".func ") > 1 or "memref.alloc(" in text:
        printings = map(without_parameter_names, printings)
    is_serial = not re.search(r"linalg\.|gpu\.|nv\.kernel|\.parallel|\.forall", text)
    first, second = map(device_functions if is_serial else cuda, printings)
    assert (re.findall(r"func @(\w+)", text)[-1] if is_serial else "__global__") in first
    assert first == second


@pytest.mark.long
def test_exported_models_read_alike():
    paths = sorted(data_file("programs").glob("*.mlir"))
    assert paths
    for path in paths:
        assert_read_alike(generic(path.read_text()), path.read_text())


XDSL_ONLY = """func.func @f(%t: tensor<4xf32>, %m: memref<4xf32>, %i: index, %f: f32) {
  printf.print_format "{} and {}", %i : index, %f : f32
  printf.print_format "nothing"
  %0 = bufferization.to_buffer %t : {note} tensor<4xf32> to memref<4xf32>
  %1 = memref.dim %m, %i {note} : memref<4xf32>
  memref.assume_alignment %m, 16 : memref<4xf32>
  scf.for %k = %i to %i step %i { yield }
  %2 = arith.addf  // Not "arith.addf", the generic form.
    %f, %f : f32
  return
}"""


def test_xdsls_own_syntax_keeps_its_meaning():
    context = Context()
    for name, factory in get_all_dialects().items():
        context.register_dialect(name, factory)

    def meaning(module):
        lines = outline(module)
        return [
            (name, operands, sorted(own + others)) for name, _, operands, _, own, others, _ in lines
        ]

    assert meaning(parse(XDSL_ONLY, "")) == meaning(Parser(context, XDSL_ONLY).parse_module())


PYTHONS_OWN = r"object|to unpack|cannot unpack|out of range$|Error\(|argument \d|error: \S+ '\w'$"


def refusals(seeds):
    """Drops, repeats or replaces one word. Any exception but CompileError fails the test."""
    messages = []
    for seed in seeds:
        rng = random.Random(seed)
        words = re.findall(
            r"[%#^@]?[\w.]+|\s+|.", printed(rng.choice(sorted(CORPUS.keys() - {"plain"})))
        )
        solid = [n for n, word in enumerate(words) if not word.isspace()]
        n = rng.choice(solid)
        words[n] = rng.choice(["", f"{words[n]} {words[n]}", words[rng.choice(solid)]])
        try:
            read("".join(words))
        except CompileError as error:
            messages.append(str(error).partition("\n")[0])
    return messages


@pytest.mark.parametrize(
    "seeds",
    [range(60), pytest.param(range(60, 1500), marks=pytest.mark.long)],
    ids=["few", "many"],
)
def test_damaged_text_gets_a_located_error(seeds):
    messages = refusals(seeds)
    assert len(messages) > 0.7 * len(seeds)
    assert [each for each in messages if not re.match(r"<string>:\d+:\d+: error: ", each)] == []
    assert [each for each in messages if re.search(PYTHONS_OWN, each)] == []

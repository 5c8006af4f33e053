"""IR that is saved after any pass on a kernel of tiles lowers to the same code."""

import re
from collections import Counter

import pytest
from xdsl.parser import Parser

from support import ROOT, cuda
from xdsl_nv.passes import MakeVariantsPass
from xdsl_nv.passes.pipeline import loop_passes
from xdsl_nv.syntax.parser import make_context

MATMUL = (ROOT / "examples/tiles/matmul.mlir").read_text()
SOURCES = {
    "matmul": lambda: MATMUL.replace("x256x", "x64x").replace("constant 256", "constant 64"),
    "cumsum": (ROOT / "examples/tiles/cumsum.mlir").read_text,
}


def after(each, text):
    module = Parser(context := make_context(), text).parse_module()
    module.verify()
    each.apply(context, module)
    module.verify()
    return str(module)


def calls(text, arch):
    """How often each function and keyword is used. Printing and parsing renames values."""
    code = re.sub(r"//.*", "", cuda(text, arch=arch))
    return Counter(re.findall(r"(\w+)(?:<[^<>()]*>)? ?\(", code))


@pytest.mark.long
@pytest.mark.parametrize(("name", "arch"), [("matmul", "sm_90a"), ("cumsum", "sm_80")])
def test_lowering_can_resume_after_any_pass(name, arch):
    source = SOURCES[name]()
    text, expected = after(MakeVariantsPass(), source), calls(source, arch)
    for each in loop_passes():
        before, text = text, after(each(arch=arch), text)
        if text != before:
            assert calls(text, arch) == expected, each.name
    assert "!nv.tile" not in text

"""The single passes, one after another through text, do what the whole pipeline does."""

import pytest
from xdsl.parser import Parser

from support import ROOT, cuda
from xdsl_nv.passes.pipeline import loop_passes
from xdsl_nv.syntax.parser import make_context
from xdsl_nv.tools.plugin import UNIVERSE

SOURCE = (ROOT / "tests/stored/between_passes/source.mlir").read_text()


def after(each, text):
    module = Parser(context := make_context(), text).parse_module()
    module.verify()
    each().apply(context, module)
    return str(module)


def code(text):
    """Without the names, which printing renumbers."""
    return [line.count("(") + line.count("=") for line in cuda(text).split(";")]


@pytest.mark.long
def test_lowering_can_resume_after_any_pass_and_each_is_idempotent():
    text, expected = SOURCE, sum(code(SOURCE))
    for each in loop_passes():
        text = after(each, text)
        assert after(each, text).count("\n") == text.count("\n"), each.name
        assert sum(code(text)) == expected, each.name


def test_xdsl_opt_knows_every_pass():
    assert [each for each in loop_passes() if UNIVERSE.all_passes[each.name]() is not each] == []

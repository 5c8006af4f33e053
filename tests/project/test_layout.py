import ast
import re
import sys
from importlib import import_module

import pytest

from support import LAYERS, ROOT
from support.toolkit import run


@pytest.mark.parametrize("layer", LAYERS)
def test_a_folder_imports_only_from_those_above_it(layer):
    imported = set()
    for path in (ROOT / layer).rglob("*.py"):
        depth = len(path.relative_to(ROOT).parts)
        assert not re.search(r"^\s*(from|import) xdsl_nv", path.read_text(), re.MULTILINE)
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level == depth:
                imported.add((node.module or node.names[0].name).partition(".")[0])
    assert imported <= set(LAYERS[: LAYERS.index(layer) + 1])


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_every_public_name_exists(layer):
    package = import_module(f"xdsl_nv.{layer}")
    assert [name for name in package.__all__ if not hasattr(package, name)] == []


def modules_after(code):
    return set(run(sys.executable, "-c", f"{code}\nimport sys; print(*sys.modules)").stdout.split())


def test_other_users_of_xdsl_opt_load_only_the_plugin():
    modules = modules_after("from xdsl.xdsl_opt_main import xDSLOptMain; xDSLOptMain(args=[])")
    ours = {name for name in modules if name.startswith("xdsl_nv.")}
    assert ours == {"xdsl_nv.tools", "xdsl_nv.tools.plugin"}


def test_compiling_loads_nothing_heavy():
    modules = modules_after(
        "from pathlib import Path; from xdsl_nv.runtime import compile_cubin\n"
        f"compile_cubin(Path({str(ROOT / 'examples/quantize.mlir')!r}))"
    )
    heavy = {"numpy", "ml_dtypes", "cuda.core", "xdsl.dialects.arith", "xdsl.dialects.func"}
    assert "cuda.bindings.nvrtc" in modules
    assert not modules & heavy

import ast
import re
import sys
from collections import defaultdict
from graphlib import TopologicalSorter
from importlib import import_module

import pytest

from support import LAYERS, ROOT
from support.toolkit import run


def imports_in(node):
    """Those that run: also inside functions, but not under TYPE_CHECKING."""
    if isinstance(node, ast.ImportFrom) and node.level:
        yield node
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imports_in(child)


def imports():
    """Pairs of paths. A package's own `__init__` only gathers names, and is left out."""
    for path in (path for layer in LAYERS for path in (ROOT / layer).rglob("*.py")):
        assert not re.search(r"^\s*(from|import) xdsl_nv", path.read_text(), re.MULTILINE)
        own = path.relative_to(ROOT).with_suffix("").parts
        for node in imports_in(ast.parse(path.read_text())):
            module = (*own[: -node.level], *filter(None, (node.module or "").split(".")))
            for alias in node.names:
                place = ROOT.joinpath(*module, alias.name)
                is_module = place.is_dir() or place.with_suffix(".py").exists()
                yield own, (*module, alias.name) if is_module else module


def test_a_folder_imports_only_from_those_above_it():
    assert [p for p in imports() if LAYERS.index(p[0][0]) < LAYERS.index(p[1][0])] == []


def test_within_a_folder_files_and_subfolders_import_one_way():
    needs = defaultdict(set)
    for source, target in imports():
        pairs = enumerate(zip(source, target, strict=False), 1)
        if depth := next((n for n, (a, b) in pairs if a != b), None):
            needs[source[:depth]].add(target[:depth])
    assert len([*TopologicalSorter(needs).static_order()]) > 200


@pytest.mark.parametrize(
    "package",
    [
        *("dialect", "dialect.builder", "lowering", "lowering.host", "passes", "runtime"),
        *("runtime.cpu", "frontend.language"),
    ],
)
def test_every_public_name_exists(package):
    package = import_module(f"xdsl_nv.{package}")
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

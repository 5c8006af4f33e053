"""Runs the documentation's examples.

An mlir block that starts with `// name` becomes that file. A console block's commands run, and a
python block runs; the text block after it is what it prints. In output, `...` stands for any text.
"""

import re
import subprocess
import sys
from doctest import ELLIPSIS, OutputChecker
from pathlib import Path

import pytest

from scripts import upstream_ops
from support import ROOT
from support.toolkit import run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SLOW = {"pipelining.md", "softmax.md", "matmul.md", "attention.md"}
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.MULTILINE | re.DOTALL)


def assert_shown(shown, output):
    assert OutputChecker().check_output(shown, output, ELLIPSIS), f"{output}\nis not\n{shown}"


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.long] * (page.name in SLOW))
        for page in PAGES
        if re.search("```(console|python)", page.read_text())
    ],
)
def test_the_examples_do_what_the_page_shows(page, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(ROOT / "examples")
    variables = {"__name__": "__main__"}
    for number, (language, code, shown) in enumerate(BLOCK.findall(page.read_text())):
        if language == "mlir" and (name := re.match(r"// (\S+\.mlir)\n", code)):
            Path(name[1]).write_text(code)
        elif language == "python":
            # From a file, since @nv.kernel reads its function's source.
            (script := Path(f"example_{number}.py")).write_text(code)
            exec(compile(code, script.resolve(), "exec"), variables)
            assert_shown(shown, capfd.readouterr().out)
        elif language == "console":
            for step in re.split(r"^\$ ", code, flags=re.MULTILINE)[1:]:
                command, _, shown = step.partition("\n")
                result = subprocess.run(command, shell=True, check=False)
                assert_shown(shown, "".join(capfd.readouterr()))
                assert (result.returncode != 0) == ("error" in shown)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!https:)([^)#]+)", BLOCK.sub("", page.read_text()))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_reference_is_current():
    written = run(sys.executable, ROOT / "scripts/reference.py").stdout
    assert written == (ROOT / "docs/reference.md").read_text(), "run `make docs`"


def test_the_table_of_upstream_ops_is_current():
    assert upstream_ops.updated() == upstream_ops.PAGE.read_text(), "run `make docs`"

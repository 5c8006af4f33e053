"""A profile as text, JSON and HTML, from Python and from `xdsl-nv profile`."""

import json
import re
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

from support import ROOT
from xdsl_nv.runtime import LaunchProfile, Profile, load
from xdsl_nv.tools.cli import main

COMMENT = "// <script>alert('&amp;')</script> \x1b[2J"
SOURCE = f"""nv.kernel @gather(%x: memref<?x8xf32>, %y: memref<?xf32>) {{
  %c0 = nv.constant 0 : index
  %t = nv.id TIDx
  %v = nv.load %x[%t, %c0] : memref<?x8xf32> {COMMENT}
  nv.store %v, %y[%t] : memref<?xf32>
}}
"""
X = np.arange(64 * 8, dtype=np.float32).reshape(64, 8)
ARGUMENTS = "gather.mlir x.npy zeros:64 --block 64"


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.open, self.tags, self.attributes, self.rows, self.style = [], set(), set(), [], ""
        self.feed(text)
        assert self.open == []

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)
        self.open += [tag] * (tag != "meta")
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        if "style" in self.open:
            self.style += data
        elif {"td", "th"} & set(self.open):
            self.rows[-1][-1] += data


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    path = tmp_path_factory.mktemp("source") / "<b>.mlir"
    path.write_text(SOURCE)
    return load(path, "ptx")["gather"].profile(X, np.zeros(64, np.float32), block=64)


def test_it_is_a_sequence_of_launches(profile):
    (launch,) = profile
    assert isinstance(profile, Profile)
    assert isinstance(launch, LaunchProfile)
    assert (launch.kernel, launch.grid, launch.block) == ("gather", (1, 1, 1), (64, 1, 1))
    assert (list(profile[:1]), profile[-1]) == ([launch], launch)
    assert str(profile[1:]) == "Nothing was launched."


def test_text_names_the_line_and_keeps_control_characters_out(profile):
    text = str(profile)
    assert "256 B read, 256 B written, in 72 sectors, 4.5x the ideal" in text
    assert re.search(r"1\. \S+<b>\.mlir:4:\d+: uncoalesced access\n +\| %v = nv\.load", text)
    assert text.replace("\n", "").isprintable()


def test_json_has_the_counts_of_each_line(profile):
    (launch,) = json.loads(profile.to_json())["launches"]
    assert (launch["kernel"], launch["arch"], launch["block"]) == ("gather", "sm_90", [64, 1, 1])
    sectors = {x["line"]: x["global_sectors"] for x in launch["lines"] if x["global_requests"]}
    assert sectors == {4: 64, 5: 8}
    assert [(x["cause"], x["line"]) for x in launch["findings"]] == [("uncoalesced access", 4)]


def test_the_page_has_the_source_as_text_and_needs_nothing_else(profile):
    page = Page(profile.to_html())
    assert not page.tags & {"script", "link", "img", "iframe", "b"}
    assert not page.attributes & {"src", "href"}
    assert not re.search(r"url\(|@import", page.style)
    titles, *rows = page.rows
    lines = [dict(zip(titles, row, strict=True)) for row in rows if len(row) == len(titles)]
    assert [line[titles[-1]] for line in lines] == SOURCE.replace("\x1b", " ").splitlines()
    assert (lines[3]["sectors"], lines[4]["sectors"]) == ("(8x) 64", "8")
    assert rows[4][-1].startswith("Uncoalesced access")


def test_a_notebook_gets_the_same_with_scoped_styles(profile):
    for shown in (profile, profile[0]):
        fragment = Page(shown._repr_html_())
        assert fragment.rows == Page(profile.to_html()).rows
        assert not fragment.tags & {"html", "body"}
        rules = re.findall(r"([^{}]+)\{", re.sub(r"/\*.*?\*/", "", fragment.style))
        assert {s.split()[0] for rule in rules for s in rule.split(",")} == {".xdsl-nv-profile"}


def test_a_page_without_the_files_text_shows_the_lines_that_ran(profile):
    rows = Page(replace(profile[0], source={})._repr_html_()).rows
    assert "  nv.store %v, %y[%t] : memref<?xf32>" in [row[-1] for row in rows]


@pytest.mark.parametrize("show", [str, repr, lambda x: x._repr_html_().partition("</style>")[2]])
def test_a_sampled_profile_says_so_everywhere(profile, show):
    sampled = Profile([replace(profile[0], grid=(1000, 1, 1))])
    for whole, part in ((profile, sampled), (profile[0], sampled[0])):
        assert "sampled" in show(part).lower()
        assert "sampled" not in show(whole).lower()
    assert "<title>Sampled profile" in sampled.to_html()
    assert [json.loads(x.to_json())["sampled"] for x in (profile, sampled)] == [False, True]


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("gather.mlir").write_text(SOURCE)
    np.save("x.npy", X)
    return lambda arguments: (main(["profile", *arguments.split()]), *capsys.readouterr())


def test_the_command_prints_the_text_and_writes_what_is_asked(command):
    status, text, errors = command(ARGUMENTS)
    assert (status, errors) == (0, "")
    assert "gather.mlir:4:" in text
    assert {path.name for path in Path().iterdir()} == {"gather.mlir", "x.npy"}
    assert command(f"{ARGUMENTS} --json p.json --html p.html -o out --arch sm_80")[0] == 0
    assert json.loads(Path("p.json").read_text())["launches"][0]["arch"] == "sm_80"
    assert Page(Path("p.html").read_text()).rows[0][-1] == "gather.mlir"
    assert (np.load("out/y.npy") == X[:, 0]).all()


def test_the_command_saves_no_buffer_of_a_sampled_grid(command):
    status, text, errors = command(
        f"{ROOT}/examples/parallel/softmax.mlir zeros:8192x512 zeros:8192x512 -o out --no-variants"
    )
    assert (status, errors) == (0, "saved nothing in out, since not all blocks ran\n")
    assert "of 8,192 blocks ran" in text
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--html gather.mlir", "is the input gather.mlir"),
        ("--json ./x.npy", "is the input x.npy"),
        ("--json same --html ./same", "same is named for two outputs"),
        ("--json out/y.npy -o out", "out/y.npy is named for two outputs"),
        ("--device cuda", "counted on --device ptx, not cuda"),
        ("--block 2048", "block.x must be from 1 to 1024"),
    ],
)
def test_what_the_command_refuses(command, options, message):
    status, text, errors = command(f"{ARGUMENTS} {options}")
    assert (status, text) == (1, "")
    assert message in errors
    assert Path("gather.mlir").read_text() == SOURCE
    assert (np.load("x.npy") == X).all()


def test_a_dash_prints_the_json(command):
    status, text, _ = command(f"{ARGUMENTS} --no-sample --json -")
    assert (status, json.loads(text)["sampled"], Path("-").exists()) == (0, False, False)

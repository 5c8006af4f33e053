"""The helper library: `.cuh` files cut into pieces, of which the source gets only those it uses.

A line `//@ name` starts a piece. `//@ name: tags` starts one overload, wanted only for operands of
those C++ types, or `integer` or `complex`. `//@ own name` marks what nvFuser's runtime lacks or
defines otherwise; beside that runtime, such a piece goes in a namespace of its own.
A piece gets the pieces that its code names, and those of a line `//+ name`, as an operator needs.
`#if`, `#elif` and `#else` on one NV_ setting, alone or as in `NV_SM >= 80`, are resolved here.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import NamedTuple, TypeAlias

from ..dialect.numerics.dtypes import Kind, dtypes_in

_MARKER = re.compile(r"^//@ (own )?([\w:]+?)(?:: (.*))?\n", re.MULTILINE)
_DIRECTIVE = re.compile(r"\s*#\s*(ifdef|ifndef|if|elif|else|endif)\b\s*(.*?)\s*(?://.*|/\*.*)?")
_CONDITION = re.compile(r"(NV_(?:SM|SM_SPECIFIC|CPU|INDEX_BITS|FAST_MATH))(?:\s*>=\s*(\d+))?")
_SETTING = re.compile(r"\bNV_(?:SM|SM_SPECIFIC|CPU|INDEX_BITS|FAST_MATH)\b")
_NAME_OUTSIDE_TEXT = re.compile(
    r'"(?:[^"\\]++|\\.)*+"|//[^\n]*|(?<![\w.])(?<!::)(?<!->)([A-Za-z_]\w*+(?:::\w+)*+)', re.ASCII
)
_FILES = (
    "types",
    "storage_types",
    "array",
    "packed",
    "float_codec",
    "saturate",
    "half",
    "bfloat",
    "fp8",
    "other_fp8",
    "sub_byte",
    "storage_casts",
    "integer",
    "float",
    "half_pairs",
    "complex",
    "predicates",
    "memory",
    "atomic",
    "warp",
    "reduce",
    "mbarrier",
    "copies",
    "matrices",
    "random",
    "assert",
)
# These files are repeated for each dtype of these kinds, and give way to its own helpers.
_PATTERNS = {"storage_types": Kind.STORAGE | Kind.SMALL, "storage_casts": Kind.STORAGE}

OWN_NAMESPACE = "xdsl"
"""Beside nvFuser's runtime, it keeps our helpers from clashing with those of the same name."""

THIS_ARCH_ONLY = 1000
"""Stands for the NV_SM of a helper that took a branch under NV_SM_SPECIFIC."""

Request: TypeAlias = tuple[str, frozenset[str] | None]
"""A name, and the tags of the overloads wanted; None wants them all."""


def names_in(code: str) -> set[str]:
    """The identifiers, with their namespaces, that are neither members nor in strings."""
    return set(_NAME_OUTSIDE_TEXT.findall(code)) - {""}


def qualified(code: str, defined: str = "") -> str:
    """The code with our own helpers named in full, but for the one that it defines.

    Hiding nvFuser's would not do: C++ also looks in the namespaces of a call's arguments.
    """
    own = library().own_names

    def in_full(match: re.Match[str]) -> str:
        is_own = match[1] in own and match[1] != defined
        return f"{OWN_NAMESPACE}::{match[0]}" if is_own else match[0]

    return _NAME_OUTSIDE_TEXT.sub(in_full, code)


@dataclass(frozen=True, eq=False)
class _Piece:
    name: str
    tags: frozenset[str]
    is_own: bool
    source: str
    order: int


class _Resolved(NamedTuple):
    code: str
    names: frozenset[str]
    needed_sm: int


@dataclass
class Library:
    pieces: dict[str, list[_Piece]] = field(default_factory=dict[str, list[_Piece]])
    own_names: set[str] = field(default_factory=set[str])
    """Those marked `own` in our files. Users' helpers stay where their own code can name them."""
    count: int = 0

    def add(self, text: str, is_users: bool = False, is_default: bool = False) -> None:
        fields = _MARKER.split(text)[1:]
        for own, name, tags, source in zip(*[iter(fields)] * 4, strict=True):
            if is_default and name in self.pieces:
                continue
            self.count += 1
            if own and not is_users:
                self.own_names.add(name)
            piece = _Piece(
                name, frozenset((tags or "").split()), is_users or bool(own), source, self.count
            )
            others = [old for old in self.pieces.get(name, ()) if old.tags != piece.tags]
            self.pieces[name] = [*others, piece]

    def is_function(self, name: str) -> bool:
        return any(f" {name}(" in piece.source for piece in self.pieces.get(name, ()))

    @property
    def top_level_names(self) -> set[str]:
        return {name.partition("::")[0] for name in self.pieces}


@cache
def library() -> Library:
    loaded = Library()
    for name in _FILES:
        text = (Path(__file__).parent / "cuda" / f"{name}.cuh").read_text()
        if name not in _PATTERNS:
            loaded.add(text)
        for dtype in dtypes_in(_PATTERNS[name]) if name in _PATTERNS else ():
            own = text.replace("FORMAT", dtype.cast_to).replace("WIDTH", str(dtype.bits))
            loaded.add(own, is_default=True)
    return loaded


def register_helpers(path: str | PathLike[str]) -> None:
    """Adds a `.cuh` file's pieces to the library, replacing those of the same name and tags."""
    text = Path(path).read_text(encoding="utf-8-sig")
    if not _MARKER.search(text):
        raise ValueError(f"{path} defines no helpers; put a line `//@ name` before each")
    _check_conditions(text, str(path))
    library().add(text, is_users=True)


def _directive(line: str) -> tuple[str, str]:
    """The word and the condition of a line such as `#if`; empty for any other line."""
    match = _DIRECTIVE.fullmatch(line) if "#" in line else None
    return (match[1], match[2]) if match else ("", "")


def _check_conditions(text: str, path: str) -> None:
    """The C++ compiler knows no setting, and would silently take one for 0."""
    are_ours: list[bool] = []
    for number, line in enumerate(text.splitlines(), 1):
        word, condition = _directive(line)
        is_ours = word in ("if", "elif") and _CONDITION.fullmatch(condition) is not None
        if word.startswith("if"):
            are_ours.append(is_ours)
        elif word == "endif":
            del are_ours[-1:]
        is_mixed = word == "elif" and are_ours[-1:] != [is_ours]
        if is_mixed or (not is_ours and _SETTING.search(line.partition("//")[0])):
            raise ValueError(
                f"{path}:{number}: a setting is tested only as in `#if NV_SM >= 80` or "
                "`#if NV_CPU`, and then so is every #elif; nest them to test more"
            )


class Selection:
    """The pieces that one module needs."""

    def __init__(self, settings: Mapping[str, int], with_nvfusers: bool) -> None:
        self._settings = settings
        self._with_nvfusers = with_nvfusers
        self._chosen: dict[_Piece, _Resolved] = {}
        self._needed_sm: dict[Request, int] = {}

    def include(self, requests: Iterable[Request]) -> int:
        """Takes these helpers and all that they use; returns the highest NV_SM relied on."""
        pieces = library().pieces
        return max((self._include(r) for r in requests if r[0] in pieces), default=0)

    def _include(self, request: Request) -> int:
        if request not in self._needed_sm:
            self._needed_sm[request] = needed = 0
            name, tags = request
            for piece in library().pieces[name]:
                is_wanted = tags is None or not piece.tags or piece.tags & tags
                if is_wanted and (piece.is_own or self._with_nvfusers):
                    needed = max(needed, self._take(piece, tags))
            self._needed_sm[request] = needed
        return self._needed_sm[request]

    def _take(self, piece: _Piece, tags: frozenset[str] | None) -> int:
        if piece not in self._chosen:
            self._chosen[piece] = _resolve(piece.source, self._settings)
        _, names, needed_sm = self._chosen[piece]
        # A piece calls the overloads for its own operand, or for a type that it mentions.
        passed_on = None if tags is None else tags | (names & _TYPE_TAGS)
        uses = ((name, passed_on) for name in names if name != piece.name)
        return max(needed_sm, self.include(uses))

    def render(self) -> list[str]:
        """The chosen pieces as paragraphs, in the order of the library."""
        paragraphs: list[str] = []
        ordered = sorted(self._chosen, key=lambda piece: piece.order)
        for namespace, pieces in groupby(ordered, self._namespace_of):
            codes = [code for piece in pieces if (code := self._code_of(piece))]
            if namespace and codes:
                codes = [f"namespace {namespace} {{", *codes, f"}}  // namespace {namespace}"]
            for code in codes:
                if paragraphs and _is_alias(code) and _is_alias(paragraphs[-1]):
                    paragraphs[-1] += "\n" + code
                else:
                    paragraphs.append(code)
        return paragraphs

    def _namespace_of(self, piece: _Piece) -> str:
        return (piece.name if self._with_nvfusers else qualified(piece.name)).rpartition("::")[0]

    def _code_of(self, piece: _Piece) -> str:
        code = self._chosen[piece].code
        return code if self._with_nvfusers else qualified(code, piece.name.rpartition("::")[2])


_TYPE_TAGS = frozenset(("float", "double", "int"))


def _is_alias(code: str) -> bool:
    return code.startswith("using ")


def _resolve(source: str, settings: Mapping[str, int]) -> _Resolved:
    lines: list[str] = []
    also: list[str] = []
    needed_sm = 0
    # For each open #if: None if it is not ours, else (this branch is on, some branch has been).
    stack: list[tuple[bool, bool] | None] = []
    for line in source.splitlines():
        word, test = _directive(line)
        condition = _CONDITION.fullmatch(test)
        if word.startswith("if"):
            stack.append((False, False) if condition else None)
        state = stack[-1] if stack else None
        if state is not None and (condition or word == "else"):
            threshold = int(condition[2] or 1) if condition else 0
            is_on = not state[1] and (not condition or settings.get(condition[1], 0) >= threshold)
            stack[-1] = (is_on, is_on or state[1])
            if condition and all(s is None or s[0] for s in stack):
                needs = {"NV_SM": threshold, "NV_SM_SPECIFIC": THIS_ARCH_ONLY}
                needed_sm = max(needed_sm, needs.get(condition[1], 0))
        elif word == "endif" and stack and stack.pop() is not None:
            continue
        elif all(s is None or s[0] for s in stack):
            (also if line.startswith("//+ ") else lines).append(line.removeprefix("//+ "))
    code = "\n".join(lines).strip()
    return _Resolved(code, frozenset(names_in(code)).union(also), needed_sm)

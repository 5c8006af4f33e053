"""All that a compiled program depends on, besides its options and its device."""

import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from hashlib import sha256
from importlib import import_module
from pathlib import Path
from typing import Any, cast

import xdsl
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr
from xdsl.ir import Attribute, Operation, ParametrizedAttribute

from .inputs import NamedText

_PACKAGE = __name__.partition(".")[0]
_FOLDERS = ("dialect", "analysis", "syntax", "lowering", "passes", "runtime")
_RULE_TABLES = {
    "lowering.emitter": "_RULES",
    "passes.bufferize.bufferizer": "RULES",
    "passes.convert.converter": "RULES",
    "passes.host.rules": "RULES",
    "runtime.cpu.ptx.operands": "RULES",
}
_IMPORTED_AT = time.time()


def input_key(text: NamedText) -> list[str] | None:
    """None if the result may depend on code that cannot be hashed."""
    if _has_foreign_rules() or (installation := _installation()) is None:
        return None
    data = text.data
    encoded = data if isinstance(data, bytes) else data.encode(errors="surrogatepass")
    described = ascii((data.__class__, text.name, _users_helpers()))
    return [installation, described, sha256(encoded).hexdigest()]


@cache
def _own_files() -> list[Path]:
    root = Path(__file__).parents[2]
    paths = (path for folder in _FOLDERS for path in sorted((root / folder).rglob("*.*")))
    return [path for path in paths if path.suffix in (".py", ".cuh", ".txt")]


def _xdsl_version() -> str:
    """importlib.metadata takes as long to import as all the rest of a hit."""
    beside = list(Path(xdsl.__path__[0]).parent.glob("xdsl-*.dist-info"))
    if len(beside) == 1:
        return beside[0].name
    return import_module("importlib.metadata").version("xdsl")


@cache
def _installation() -> str | None:
    """The content of our files, since an editable install changes without a new version."""
    try:
        digests = [sha256(path.read_bytes()).hexdigest() for path in _own_files()]
        return repr((sys.version, _xdsl_version(), digests)) if digests else None
    except (ImportError, OSError):
        return None


def was_edited_since_import() -> bool:
    """If so, this process may run other code than the key says."""
    try:
        return any(_IMPORTED_AT < path.stat().st_mtime <= time.time() for path in _own_files())
    except OSError:
        return True


def _if_imported(name: str) -> Any:
    """Nothing can have been registered with a module that was never imported."""
    return sys.modules.get(f"{_PACKAGE}.{name}")


def _is_known(thing: object) -> bool:
    return getattr(thing, "__module__", "").partition(".")[0] in (_PACKAGE, "xdsl")


def _has_foreign_rules() -> bool:
    tables = (getattr(_if_imported(name), table, {}) for name, table in _RULE_TABLES.items())
    rules = (rule for table in tables for rule in list(cast(Mapping[object, Any], table).values()))
    return not all(_is_known(getattr(rule, "func", rule)) for rule in rules)


def _pieces(library: Any) -> Iterator[tuple[object, ...]]:
    for piece in (piece for pieces in list(library.pieces.values()) for piece in pieces):
        yield piece.order, piece.name, tuple(sorted(piece.tags)), piece.is_own, piece.source


@cache
def _own_helpers(load: Any) -> set[tuple[object, ...]]:
    return set(_pieces(load.__wrapped__()))


def _users_helpers() -> list[tuple[object, ...]]:
    """In order, but not with their numbers, which grow when a file is registered again."""
    load = getattr(_if_imported("lowering.helpers"), "library", None)
    changed = set(_pieces(load())) - _own_helpers(load) if load else ()
    return [piece[1:] for piece in sorted(changed)]


def has_only_known_dialects(module: Operation) -> bool:
    """Whether no other package's code has had a part in reading it, or will in lowering it."""
    classes: set[type] = set()
    pending: list[Attribute] = []
    for op in module.walk():
        classes.add(op.__class__)
        pending += (*op.result_types, *op.properties.values(), *op.attributes.values())
        pending += (type for r in op.regions for block in r.blocks for type in block.arg_types)
    seen: set[int] = set()
    while pending:
        if id(attribute := pending.pop()) not in seen:
            seen.add(id(attribute))
            classes.add(attribute.__class__)
            pending += _parts_of(attribute)
    return all(map(_is_known, classes))


def _parts_of(attribute: Attribute) -> Iterable[Attribute]:
    if isinstance(attribute, ParametrizedAttribute):
        return attribute.parameters
    if isinstance(attribute, DictionaryAttr):
        return attribute.data.values()
    return cast(ArrayAttr[Attribute], attribute).data if isinstance(attribute, ArrayAttr) else ()

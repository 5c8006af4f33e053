"""Prints docs/reference.md from the dialect's own tables and docstrings."""

import inspect
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from importlib import import_module

from xdsl_nv.dialect import DTYPES, NV, Call, DType, Kind, NeedsArch, ScalarOp, layout_of
from xdsl_nv.dialect.numerics.cast_rules import apply_steps, cast_steps, cast_via
from xdsl_nv.dialect.numerics.dtypes import F32
from xdsl_nv.dialect.ops.memory.access import TILE_FORMS
from xdsl_nv.dialect.ops.memory.atomics import ATOMIC_DTYPES, AtomicOp
from xdsl_nv.dialect.ops.memory.buffers import TransferOp

GROUPS = {
    "integers": Kind.INTEGER,
    "floats": Kind.FLOAT,
    "complex": Kind.COMPLEX,
}


def description_and_example(cls: type) -> tuple[str, str]:
    description, _, example = inspect.cleandoc(cls.__doc__ or "").partition("Example:")
    return description.strip(), textwrap.dedent(example).strip()


def table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [heads, ["---"] * len(heads), *rows]
    cells = ((str(cell).replace("|", "\\|").replace("\n", " ") for cell in line) for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def named(dtypes: Iterable[DType]) -> str:
    """The dtypes, with each complete group by its name."""
    left, names = list(dtypes), []
    for name, kinds in GROUPS.items():
        group = [dtype for dtype in DTYPES if dtype.kind in kinds]
        if set(group) <= set(left):
            names.append(name)
            left = [dtype for dtype in left if dtype not in group]
    return ", ".join([*names, *(f"`{dtype}`" for dtype in left)])


def scalar_row(op: type[ScalarOp]) -> list[str]:
    spellings = {dtype: spelling for dtype in DTYPES if (spelling := op.spelling(dtype))}
    written = dict.fromkeys(
        spelling.name_for(F32 if dtype.kind is Kind.HALF else dtype)
        if isinstance(spelling, Call)
        else spelling.symbol
        for dtype, spelling in spellings.items()
    )
    description, example = description_and_example(op)
    syntax = example.partition(" = ")[2].partition(" : ")[0]
    cuda = ", ".join(f"`{name}`" for name in written)
    return [f"`{syntax}`", description, named(spellings), cuda, f"`{op.__name__}`"]


def entry(cls: type, title: str) -> Iterator[str]:
    description, example = description_and_example(cls)
    yield from (f"### `{title}`", description, f"```mlir\n{example}\n```")


def op_entry(op: type) -> Iterator[str]:
    yield from entry(op, op.name)
    parameters = list(inspect.signature(op.__init__).parameters.values())[1:]
    bare = (str(parameter.replace(annotation=parameter.empty)) for parameter in parameters)
    yield f"In Python: `{op.__name__}({', '.join(bare)})`"
    if issubclass(op, TransferOp):
        yield table(["Hint", "Meaning"], ((f"`{hint}`", text) for hint, text in op.HINTS.items()))
    if op is AtomicOp:
        yield table(["Kind", "Types"], ((f"`{k}`", named(d)) for k, d in ATOMIC_DTYPES.items()))
    needs = [trait.arch for trait in op.get_traits_of_type(NeedsArch) if type(trait) is NeedsArch]
    if needs:
        yield f"Needs {max(needs)} or later."


def cast_rows() -> Iterator[list[str]]:
    for source in DTYPES:
        targets: dict[str, list[DType]] = defaultdict(list)
        for target in DTYPES:
            if via := cast_via(source, target):
                targets[f"none; go through `{via}`"].append(target)
            elif target is not source:
                text = apply_steps(cast_steps(source, target), "x")
                general = text.replace(f"({target.cast_type or target.cuda})", "(T)")
                targets[f"`{general}`"].append(target)
        for spelling, group in targets.items():
            yield [f"`{source}`", named(group), spelling]


def paragraphs() -> Iterator[str]:
    yield "# Reference"
    yield "`make docs` writes this page from the code."
    yield "## Scalar types"
    yield table(
        ["Type", "CUDA", "Bytes"],
        ((f"`{d}`", f"`{d.cuda}`", layout_of(d.type).size if d.bits else "8 or 4") for d in DTYPES),
    )
    yield (
        "Below, "
        + "; ".join(
            f"*{name}* means {', '.join(f'`{d}`' for d in DTYPES if d.kind in kinds)}"
            for name, kinds in GROUPS.items()
        )
        + "."
    )
    yield "## Other types and attributes"
    for attribute in sorted(NV.attributes, key=lambda cls: cls.name):
        yield from entry(attribute, attribute.name)
    yield "## Scalar ops"
    yield "Each is written `%r = nv.add %a, %b : f32`, and also works on vectors and tiles."
    operations = sorted([*NV.operations, *TILE_FORMS.values()], key=lambda cls: cls.name)
    scalars = [op for op in operations if issubclass(op, ScalarOp)]
    yield table(["Op", "Meaning", "Types", "CUDA", "Python"], map(scalar_row, scalars))
    by_module: dict[str, list[type]] = defaultdict(list)
    for op in operations:
        if op not in scalars:
            by_module[op.__module__].append(op)
    for module, ops in by_module.items():
        yield f"## {module.rpartition('.')[2].replace('_', ' ').capitalize()}"
        yield import_module(module).__doc__ or ""
        for op in ops:
            yield from op_entry(op)
    yield "## Casts"
    yield "`T` is the CUDA name of the result's type."
    yield table(["From", "To", "CUDA"], cast_rows())


if __name__ == "__main__":
    print("\n\n".join(paragraphs()))

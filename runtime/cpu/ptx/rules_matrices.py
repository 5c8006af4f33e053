"""Tensor cores, and their fragments."""

import re

from .operands import Op, flag, translates, width_of

_FACTORS = {"f16": 16, "bf16": 16, "tf32": 32, "e4m3": 8, "e5m2": 8, "s8": 8, "u8": 8}


@translates("ldmatrix", "stmatrix")
def move_matrices(op: Op) -> None:
    op.ignore("sync|aligned|x[124]")
    if not op.take("m8n8") or op.type != "b16":
        op.refuse()
    is_load, space = op.name == "ldmatrix", op.take_space()
    registers = op.parts(0 if is_load else 1)
    values = "" if is_load else ", ".join(op.read(register, "b32") for register in registers)
    address, use = op.address(1 if is_load else 0, space), "Read" if is_load else "Write"
    form = f"{len(registers)}, {flag(op.take('trans'))}"
    op.line(f"u32 words[4] = {{{values}}}")
    op.line(f"moveMatrices({op.where(space)}, words, {form}, {address}, {use})")
    for n, register in enumerate(registers if is_load else ()):
        op.write(register, f"words[{n}]")


def _shape(op: Op) -> list[int]:
    return [*map(int, re.findall(r"\d+", op.take_matching(r"m\d+n\d+k\d+") or op.refuse()))]


@translates("mma")
def multiply(op: Op) -> None:
    op.ignore("sync|aligned")
    (rows, _, depth), layouts = _shape(op), (op.take("row", "col"), op.take("row", "col"))
    result, a, b, accumulator, *_ = op.types
    if rows != 16 or layouts != ("row", "col") or result != accumulator or a not in _FACTORS:
        op.refuse()
    if a[0] == "e" and (depth, accumulator) != (32, "f32"):
        op.refuse()
    words: list[str] = []
    for operand in (3, 1, 2):
        registers = [op.read(register, "b32") for register in op.parts(operand)]
        words += registers + ["0"] * (4 - len(registers))
    types = ", ".join(f'".{type}"' for type in (a, b, accumulator))
    op.line(f"u32 words[] = {{{', '.join(words)}}}")
    op.line(f"multiply({op.site}, {depth}, {types}, {flag(op.take('satfinite'))}, words)")
    for n, register in enumerate(op.parts(0)):
        op.write(register, f"words[{n}]")


@translates("wgmma")
def warpgroup(op: Op) -> None:
    op.ignore("sync|aligned")
    kind = op.take("fence", "commit_group", "wait_group", "mma_async")
    if kind == "fence":
        op.line("++machine->running->wgmma.fences")
    elif kind == "commit_group":
        op.line(op.call("commitWgmma"))
    elif kind == "wait_group":
        op.line(op.call("waitForWgmma", op.constant(0)))
    else:
        _start(op)


def _start(op: Op) -> None:
    (_, columns, depth), (accumulator, a, b, *_) = _shape(op), op.types
    if a not in _FACTORS or depth * _FACTORS[a] != 256 or "sp" in op.modifiers:
        op.refuse()
    in_registers = op.operands[1][0] == "{"
    sums, factors = op.parts(0), op.parts(1) if in_registers else []
    if len(sums) * 32 != columns * width_of(accumulator) // 2:
        op.refuse()
    numbers = [op.function.wgmma_number(op.variable(name)) for name in (*sums, *factors)]
    immediates = [op.constant(n) for n in range(4, len(op.operands))]
    negates = immediates[:2].count(-1) == 1
    # Only what is in shared memory says whether it is transposed, and only for 16 bits.
    *_, transposes_a, transposes_b = 0, 0, *immediates[2:]
    fields = (
        f'{{{depth}, {{".{a}"}}, {{".{b}"}}, {{".{accumulator}"}}, {flag(op.take("satfinite"))}}}',
        columns,
        0 if in_registers else op.read(1, "u64"),
        op.read(2, "u64"),
        *map(flag, (transposes_a, transposes_b, negates)),
    )
    op.line(f"static const u16 numbers[] = {{{', '.join(map(str, numbers))}}}")
    own, counts = f"{{{', '.join(map(str, fields))}}}", f"{len(sums)}, {len(numbers)}"
    op.line(f"startWgmma({op.site}, {own}, held, numbers, {counts}, {op.read(3, 'pred')})")

"""Asynchronous copies and mbarriers."""

from .operands import Op, flag, translates


@translates("cp")
def copy(op: Op) -> None:
    if not op.take("async") or "reduce" in op.modifiers or "mbarrier" in op.modifiers:
        op.refuse()
    is_bulk = bool(op.take("bulk"))
    if op.take("prefetch"):
        op.ignore(".*")
    elif op.take("commit_group"):
        op.line(f"machine->commitCopies({flag(is_bulk)})")
    elif op.take("wait_all"):
        op.line("machine->commitCopies(false)", op.call("waitForCopies", "false", 0, "false"))
    elif op.take("wait_group"):
        op.line(op.call("waitForCopies", flag(is_bulk), op.constant(0), flag(op.take("read"))))
    else:
        # A cache policy is the last operand.
        op.operands = op.operands[: -1 if op.take("L2::cache_hint") else None]
        (_bulk if is_bulk else _small)(op)


def _small(op: Op) -> None:
    op.ignore(r"ca|cg|L2::\w+|shared(::cta)?|global")
    size = read = str(op.constant(2))
    if len(op.operands) > 3:
        variable = op.variable(op.operands[3].lstrip("!"))
        is_flag = variable is not None and variable.type == "pred"
        read = f"{op.read(3, 'pred')} ? 0 : {size}" if is_flag else op.read(3, "u32")
    ends = f"{op.address(0, 'Shared')}, {op.address(1, 'Global')}"
    op.line(f"copySmall({op.where('Global', steps=2)}, {ends}, {size}, {read})")


def _bulk(op: Op) -> None:
    target, source = op.take_space(), op.take_space()
    if {target, source} != {"Shared", "Global"}:
        op.refuse()
    is_load = target == "Shared"
    op.take("mbarrier::complete_tx::bytes" if is_load else "bulk_group")
    start = f"{op.where('Global')}, {op.address(0 if is_load else 1, 'Shared')}"
    end = f"{flag(is_load)}, {op.address(-1, 'Shared') if is_load else 0}"
    in_global = 1 if is_load else 0
    if not op.take("tensor"):
        size = op.read(2, "u32")
        return op.line(f"copyBulk({start}, {op.address(in_global, 'Global')}, {size}, {end})")
    op.ignore(r"[1-5]d|tile")
    map, index = op.parts(in_global)
    coordinates = [op.read(coordinate, "s32") for coordinate in op.parts(index)]
    op.line(f"const s64 index[] = {{{', '.join(coordinates)}}}")
    op.line(f"copyTile({start}, {op.address(map, 'Generic')}, index, {len(coordinates)}, {end})")


@translates("mbarrier")
def mbarrier(op: Op) -> None:
    kind = op.take("init", "inval", "expect_tx", "arrive", "test_wait", "try_wait") or op.refuse()
    op.ignore("release|acquire|cta|cluster")
    has_result = kind in ("arrive", "test_wait", "try_wait")
    address = op.shared_address(has_result, op.take_space())
    if kind == "arrive":
        number = op.read(2, "u32") if len(op.operands) > 2 else "1"
        size, count = (number, "1") if op.take("expect_tx") else ("0", number)
        op.line(f'if (!({count})) machine->refuse({op.site}, "arrive{{s}} with a count of 0")')
        op.line(f"for (u32 n = 1; n < {count}; ++n) {op.call('mbarrierArrive', address, 0)}")
        op.write(0, op.call("mbarrierArrive", address, size))
    elif has_result:
        is_parity = op.take("parity")
        awaited = op.read(2, "u32" if is_parity else "u64")
        op.write(0, op.call("mbarrierTryWait", address, awaited, flag(is_parity)))
    else:
        method = f"mbarrier{kind.removesuffix('_tx').title()}"
        op.line(op.call(method, address, *op.reads("u32")))

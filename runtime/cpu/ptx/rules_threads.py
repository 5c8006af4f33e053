"""Barriers, what a warp's lanes do together, and calls."""

from .operands import Op, cpp_type, flag, translates
from .syntax import Unsupported, integer

_SHUFFLES = {"up": "ShuffleUp", "down": "ShuffleDown", "bfly": "ShuffleXor", "idx": "ShuffleIdx"}
_REDUCTIONS = {
    "add": "a + b",
    "min": "least(a, b)",
    "max": "greatest(a, b)",
    "and": "a & b",
    "or": "a | b",
    "xor": "a ^ b",
}


def is_whole_block_barrier(opcode: str, operands: list[str]) -> bool:
    """Whether it is what __syncthreads gives, which all threads must reach at one place."""
    numbers = operands[1:-1] if ".red" in opcode else operands
    is_aligned = opcode.startswith("bar.") or ".aligned" in opcode
    return is_aligned and [*map(integer, numbers)] == [0]


@translates("bar", "barrier")
def barrier(op: Op) -> None:
    if op.take("warp"):
        op.take("sync")
        return op.line(f"meet({op.site}, WarpBarrier, {op.read(0, 'u32')})")
    op.ignore("cta|aligned")
    kind = ("cluster" not in op.modifiers and op.take("sync", "arrive", "red")) or op.refuse()
    reduction = op.take("popc", "and", "or") if kind == "red" else None
    vote = f"{'!' * (reduction == 'and')}{op.read(-1, 'pred')}" if reduction else "false"
    op.line(f"step({op.function.add_step(op.instruction, is_barrier=True)})")
    is_plain = is_whole_block_barrier(op.instruction.opcode, op.operands)
    if is_plain and not op.function.module.shares_barrier_zero:
        votes = op.call("barrier", vote)
    else:
        number, *count = op.reads("u32")[:-1] if reduction else op.reads("u32", 0)
        threads = count[0] if count else "allThreads"
        votes = op.call(
            "namedBarrier", number, threads, flag(kind != "arrive"), vote, flag(is_plain)
        )
    op.write(0 if reduction else "_", f"{'!' * (reduction == 'and')}{votes}")


@translates("shfl")
def shuffle(op: Op) -> None:
    kind = _SHUFFLES[(op.take("sync") and op.take(*_SHUFFLES)) or op.refuse()]
    op.line(f"const u64 both = shuffle({op.site}, {kind}, {', '.join(op.reads('b32'))})")
    for target, value in zip(op.parts(0), ("(u32)both", "both >> 32"), strict=False):
        op.write(target, value)


@translates("vote")
def vote(op: Op) -> None:
    mode = (op.take("sync") and op.take("all", "any", "uni", "ballot")) or op.refuse()
    voters = f"meet({op.site}, {{}}, {op.read(2, 'u32')}, {op.read(1, 'pred')})".format
    if mode == "uni":
        op.write(0, f"{voters('All')} || !{voters('Ballot')}")
    else:
        op.write(0, voters("All" if mode == "all" else "Ballot"))


@translates("elect")
def elect(op: Op) -> None:
    op.take("sync")
    lane, is_elected = op.parts(0)
    op.line(f"const u32 leader = __builtin_ctz(meet({op.site}, Ballot, {op.read(1, 'u32')}))")
    op.write(lane, "leader")
    op.write(is_elected, "leader == laneId()")


@translates("match")
def match_lanes(op: Op) -> None:
    mode = (op.take("sync") and op.take("any", "all")) or op.refuse()
    start = f"{op.site}, {op.read(2, 'u32')}"
    op.line(f"const u32 equal = matchAny({start}, {op.read(1, op.type)})")
    values = ["equal"]
    if mode == "all":
        op.line(f"const bool isAll = equal == meet({op.site}, Ballot, {op.read(2, 'u32')})")
        values = ["isAll ? equal : 0", "isAll"]
    for target, value in zip(op.parts(0), values, strict=False):
        op.write(target, value)


@translates("redux")
def reduce(op: Op) -> None:
    kind = (op.take("sync") and op.take(*_REDUCTIONS)) or op.refuse()
    form, type = _REDUCTIONS[kind], cpp_type(op.type)
    value = op.read(1, op.type) + " & 0x7fffffff" * bool(op.take("abs"))
    if op.type == "f32":
        extremum = f"extremum<{flag(kind == 'max')}, {flag(op.take('NaN'))}>"
        form = f"bitsOf({extremum}(asFloat(a), asFloat(b)))"
    combine = f"[]({type} a, {type} b) -> {type} {{ return {form}; }}"
    op.write(0, f"reduce<{type}>({op.site}, {op.read(2, 'u32')}, {value}, {combine})")


@translates("activemask")
def active_mask(op: Op) -> None:
    op.write(0, f"machine->converge({op.function.add_step(op.instruction)})")


@translates("setmaxnreg")
def set_registers(op: Op) -> None:
    increases = op.take("inc", "dec") == "inc"
    op.ignore("sync|aligned")
    change = op.call("setMaxRegisters", op.constant(0), flag(increases), "registersAtLaunch")
    op.line(f"if (registersAtLaunch) {change}")


@translates("nanosleep", "griddepcontrol")
def pause(op: Op) -> None:
    op.ignore("wait|launch_dependents")


@translates("trap")
def trap(op: Op) -> None:
    op.line(f"machine->trap({op.site})")


@translates("call")
def call(op: Op) -> None:
    op.take("uni")
    (name, *others), lists = (
        [t for t in op.operands if t[0] != "("],
        [t for t in op.operands if t[0] == "("],
    )
    variables = [op.variable(part) for text in lists for part in op.parts(text)]
    pointers = [op.function.pointer_to(v) for v in variables if v and v.space == "param"]
    if others or len(pointers) < len(variables):
        op.refuse()
    if name == "vprintf":
        format, values = (f"*(const char**){pointer}" for pointer in pointers[-2:])
        op.line(f"{f'*(int*){pointers[0]} = ' * (len(pointers) == 3)}print({format}, {values})")
    elif name == "__assertfail":
        op.line(f"assertFail({op.site}, *(const char**){pointers[0]})")
    elif name in op.function.module.names:
        op.function.callees.add(name)
        # Its own step keeps lanes from running on into a second call.
        op.line(f"step({op.function.add_step(op.instruction)})", f"at({op.site})")
        op.line(f"{op.function.module.names[name]}({', '.join(pointers)})")
    else:
        raise Unsupported(f"a call of {name}")

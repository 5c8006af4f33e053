"""Loads, stores, atomics and fences."""

from .operands import Op, cpp_type, flag, translates, width_of
from .rules_float import Float, packed
from .rules_integer import is_integer

_CACHE_HINTS = r"ca|cg|cs|lu|cv|wb|wt|nc|weak|L[12]::\w+"
_SCOPES = {"cta": "BlockScope", "cluster": "BlockScope", "gpu": "DeviceScope", "sys": "DeviceScope"}
_ATOMICS = {
    "and": "old & {}",
    "or": "old | {}",
    "xor": "old ^ {}",
    "add": "old + {}",
    "min": "least(old, {})",
    "max": "greatest(old, {})",
    "inc": "old >= {} ? 0 : old + 1",
    "dec": "old == 0 || old > {0} ? {0} : old - 1",
    "exch": "{}",
    "cas": "old == {} ? {} : old",
}


class _Order:
    """An acquire is taken as the access and then a fence that only acquires."""

    def __init__(self, op: Op) -> None:
        word = op.take("volatile", "relaxed", "acquire", "release", "acq_rel")
        self._scope = _SCOPES[op.take(*_SCOPES) or "gpu"]
        self._releases = word in ("release", "acq_rel")
        self.prefix = "Volatile" if word else ""
        fence = f"machine->fence({self._scope}, true, false)"
        self.after = [fence] * (word in ("acquire", "acq_rel"))
        op.ignore(rf"{_CACHE_HINTS}|v[248]")

    def before(self, space: str, address: str) -> list[str]:
        return [
            f"machine->releaseAt(pointerTo({space}, {address}), {self._scope})"
        ] * self._releases


def _parameter(op: Op, operand: int) -> str | None:
    """A parameter that is named outright needs no check."""
    variable, offset = op.direct(operand)
    is_parameter = variable is not None and variable.space == "param"
    return f"{op.function.pointer_to(variable)} + {offset}" if variable and is_parameter else None


@translates("ld", "ldu")
def load(op: Op) -> None:
    space, order, targets = op.take_space(), _Order(op), op.parts(0)
    pointer, writer, width = _parameter(op, 1), op.function, width_of(op.type) // 8
    registers, size = [*map(op.variable, targets)], len(targets) * width
    masks = [writer.flow.bytes_read(register) % (1 << width) for register in registers]
    used = sum(mask << n * width for n, mask in enumerate(masks))
    is_speculated = False
    if pointer is None:
        start = f"{op.where(space)}, {op.address(1, space)}, {size}"
        if writer.is_packed(op.instruction):
            pointer = f"loadPacked({start}, {order.prefix}Read)"
        elif is_speculated := op.instruction in writer.speculation.loads:
            pointer = f"loadSpeculated({start}, {used})"
        elif order.prefix or op.instruction.is_inline or used in (0, (1 << size) - 1):
            pointer = f"load({start}, {order.prefix}Read)"
        else:
            pointer = f"loadWidened({start}, {used})"
    op.line(f"const auto* const from = (const {cpp_type(op.type)}*)({pointer})")
    for n, target in enumerate(targets):
        op.write(target, f"from[{n}]")
        if is_speculated and (register := registers[n]):
            doubt = writer.speculation.doubts[register]
            op.line(f"{doubt} = speculate({op.site}, from + {n}, {masks[n]})")
    op.line(*order.after)


@translates("st")
def store(op: Op) -> None:
    space, order, type = op.take_space(), _Order(op), cpp_type(op.type)
    values = [op.read(value, op.type) for value in op.parts(1)]
    if pointer := _parameter(op, 0):
        return op.line(*(f"(({type}*)({pointer}))[{n}] = {v}" for n, v in enumerate(values)))
    start, use = f"{op.where(space)}, {op.address(0, space)}", f"{order.prefix}Write"
    op.line(*order.before(space, op.address(0, space)))
    if len(values) == 1:
        op.line(f"storeScalar({start}, {values[0]}, {use})")
    else:
        op.line(f"const {type} values[] = {{{', '.join(values)}}}")
        op.line(f"store({start}, values, sizeof values, {use})")


@translates("atom", "red")
def atomic(op: Op) -> None:
    space, order, kind = op.take_space(), _Order(op), op.take(*_ATOMICS) or op.refuse()
    first = op.name == "atom"
    targets = op.parts(0) if first else []
    is_blind = not any(map(op.function.is_read, map(op.variable, targets)))
    start = f"{op.where(space)}, {op.address(first, space)}"
    if is_blind and kind in ("and", "or") and op.function.is_packed(op.instruction):
        return op.line(f"storePacked({start}, {op.read(first + 1, 'u32')}, {flag(kind == 'and')})")
    values, type = op.parts(first + 1), cpp_type(op.type)
    # An exchange whose result is dropped may be what initialises shared memory.
    use = "VolatileWrite" if is_blind and kind == "exch" and space == "Shared" else "Atomic"
    size = len(values) * width_of(op.type) // 8
    op.line(*order.before(space, op.address(first, space)))
    op.line(f"{type}* place = ({type}*)load({start}, {size}, {use})", f"{type} old")
    op.take("noftz")
    for n, value in enumerate(values):
        others = op.operands[first + 2 : first + 3] if kind == "cas" else []
        op.line("old = *place", f"replace<{type}>(place, {_updated(op, kind, value, *others)})")
        if targets:
            op.write(targets[n], "old")
        op.line("++place")
    op.line(*order.after)


def _updated(op: Op, kind: str, *operands: str) -> str:
    if is_integer(op.type):
        return _ATOMICS[kind].format(*(op.read(operand, op.type) for operand in operands))
    if op.type == "f32":
        return f"atomicSum(place, {op.read(operands[0], 'f32')})"
    type = Float.of(op, op.type, False)
    olds = (type.number(f"(u{type.width})(old >> {n * type.width})") for n in range(type.lanes))
    form = f"extremum<{flag(kind == 'max')}, false>({{}}, {{}})"
    if kind == "add":
        form = "{} + {}" if op.type == "f64" else "fusedToOdd({}, 1, {})"
    pairs = zip(olds, type.numbers(op, operands[0]), strict=True)
    return packed([type.bits(form.format(*pair)) for pair in pairs], type.width)


@translates("fence", "membar")
def fence(op: Op) -> None:
    if op.take("proxy"):
        space = op.take_space() if op.take("async") else op.refuse()
        return op.line(f"machine->proxyFence({flag(space != 'Global')}, {flag(space != 'Shared')})")
    word = op.take("sc", "acq_rel", "acquire", "release")
    scope = _SCOPES[op.take(*_SCOPES) or (op.take("gl") and "gpu") or op.refuse()]
    # That one orders inits only for the other blocks of a cluster.
    if not op.take("mbarrier_init"):
        op.line(f"machine->fence({scope}, {flag(word != 'release')}, {flag(word != 'acquire')})")


@translates("cvta")
def convert_address(op: Op) -> None:
    is_from_generic, space = op.take("to"), op.take_space()
    if is_from_generic:
        op.write(0, f"{op.read(1, op.type)} - windowOf({space})")
    else:
        op.write(0, f"(u64)pointerTo({space}, {op.read(1, op.type)})")


@translates("isspacep")
def is_in_space(op: Op) -> None:
    space = op.take_space()
    if space in ("Constant", "Parameter"):
        op.refuse()
    op.write(0, f"spaceOf((void*){op.read(1, 'u64')}) == {space}")


@translates("prefetch", "prefetchu", "applypriority")
def hint(op: Op) -> None:
    op.ignore(".*")


@translates("createpolicy")
def cache_policy(op: Op) -> None:
    hint(op)
    op.write(0, "0")

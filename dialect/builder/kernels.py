"""A kernel's loops and branches as `with` blocks, and the variables that they carry."""

from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from operator import index
from typing import NamedTuple, Self, cast

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ArrayAttr,
    IntAttr,
    MemRefType,
    ModuleOp,
    NoneAttr,
    StringAttr,
    UnitAttr,
    i1,
)
from xdsl.ir import Attribute, Block, Region, SSAValue

from ... import dialect as nv
from .. import marks
from ..numerics.dtypes import INDEX, dtype_of
from ..numerics.promotion import category
from ..ops.kernel.op import Synchronization
from ..positions import location_of
from ..types.elements import is_tile, scalar_type
from ..xdsl_internals import implicitly
from .op_builder import OpBuilder, python_line, users_frame
from .python_names import name_buffers, terms_in, warn_of_lost_update
from .terms import (
    Operand,
    Term,
    as_indices,
    as_term,
    as_type,
    checked,
    placed,
    require_type,
    tile_shape_of,
)

# Every other keyword of KernelBuilder is an argument's name, so these properties have methods.
_SETTERS = {"block_size": "require_block", "synchronization": "set_synchronization"}


def _in_place(
    operator: Callable[[Term, Operand], Term],
) -> Callable[["Variable", Operand], "Variable"]:
    return lambda variable, other: variable.set(operator(variable, other))


class Variable(Term):
    """A term that `set`, `+=` and the like can change, also inside loops and branches."""

    def __init__(self, value: SSAValue, has_given_type: bool) -> None:
        super().__init__(value)
        self._has_given_type = has_given_type
        self.has_ended = False

    def get(self) -> Term:
        """Its value now, which a later `set` leaves as it is."""
        return Term(self.value)

    def set(self, value: Operand) -> Self:
        """Casts the value to the variable's type."""
        if self.has_ended:
            raise RuntimeError("this variable ended with its `with` block; make it outside")
        if not self._has_given_type:
            before, after = (dtype_of(scalar_type(t)) for t in (self.type, as_term(value).type))
            if before and after and category(after) > category(before):
                raise TypeError(
                    f"this variable is {before}, like its first value, and cannot hold {after}; "
                    "give `variable` a type"
                )
        self.rebind(as_type(value, self.type).value)
        return self

    __iadd__, __isub__, __imul__ = map(_in_place, (Term.__add__, Term.__sub__, Term.__mul__))
    __itruediv__, __ifloordiv__ = map(_in_place, (Term.__truediv__, Term.__floordiv__))
    __imod__, __ipow__ = map(_in_place, (Term.__mod__, Term.__pow__))
    __iand__, __ior__, __ixor__ = map(_in_place, (Term.__and__, Term.__or__, Term.__xor__))
    __ilshift__, __irshift__ = map(_in_place, (Term.__lshift__, Term.__rshift__))

    def rebind(self, value: SSAValue) -> None:
        value.name_hint = value.name_hint or self._value.name_hint
        self._value = value


class _Branch(NamedTuple):
    op: nv.IfOp
    before: list[SSAValue]
    taken: list[SSAValue]
    after: list[SSAValue]
    """With the two above, the variables' values."""


class KernelBuilder:
    """Inside `with KernelBuilder(...) as k`, ops go into the kernel `k.op`."""

    def __init__(
        self,
        name: str,
        /,
        *,
        restrict: Collection[str] = (),
        max_threads: int | None = None,
        specialize: Mapping[str, Sequence[int]] = {},
        fallback: bool = False,
        **arguments: Attribute,
    ) -> None:
        """Each other keyword is an argument's name, with its type."""
        if unknown := set(restrict).difference(arguments):
            raise ValueError(f"@{name} has no argument {min(unknown)} to restrict")
        for argument, type in arguments.items():
            if argument in _SETTERS and not isinstance(cast(object, type), Attribute):
                raise TypeError(f"to set {argument}, call {_SETTERS[argument]}({type!r})")
            require_type(type)
        positions = [n for n, argument in enumerate(arguments) if argument in restrict]
        self.op = nv.KernelOp(name, list(arguments.values()), positions, max_threads)
        self.op.location = python_line()
        self.args = [Term(value).named(n) for value, n in zip(self.op.args, arguments, strict=True)]
        for argument, values in specialize.items():
            if argument not in arguments:
                raise ValueError(f"@{name} has no argument {argument} to specialise")
            if isinstance(values, range) and values.step == 1:
                mark = nv.RangeAttr((values.start, values.stop - 1))
            else:
                mark = nv.ValuesAttr(tuple(map(index, values)))
            self.op.mark(self.op.args[list(arguments).index(argument)], marks.SPECIALIZE, mark)
        if fallback:
            self.op.attributes[marks.FALLBACK] = UnitAttr()
        self._variables: list[Variable] = []
        self._last_branch: _Branch | None = None
        self._blocks: list[Block] = []
        self._open = ExitStack()

    def __enter__(self) -> Self:
        self._open.enter_context(self._inside(self.op.body.block))
        return self

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        self._open.close()
        try:
            if kind is None:
                self.op.verify()
        except nv.OpError as error:
            if place := location_of(error.op):
                error.add_note(f"It was built at {place.filename.data}:{place.line.data}.")
            raise

    def module(self) -> ModuleOp:
        """A new module with a copy of the kernel, for `load` or `compile_cubin`."""
        with implicitly(None):
            return ModuleOp([self.op.clone()])

    def require_block(self, *sizes: int | Sequence[int]) -> None:
        """Sets `block_size`, from one to three sizes or a tuple of them."""
        flat = (n for size in sizes for n in (size if isinstance(size, Sequence) else [size]))
        self.op.block_size = ArrayAttr(IntAttr(index(n)) for n in flat)

    def set_synchronization(self, mode: Synchronization) -> None:
        """With "auto", the compiler inserts barriers; with "manual", you do."""
        self.op.synchronization = StringAttr(str(mode))

    def set_schedule(self, **fields: int | bool | tuple[int, ...] | None) -> None:
        """Overrides the compiler's choices for tiles, as in `set_schedule(warps=8, stages=4)`."""
        self.op.schedule = nv.ScheduleAttr(replace(self.op.choices, **fields))

    def variable(self, initial: Operand, type: Attribute | None = None) -> Variable:
        """It lives until the end of the enclosing `with` block."""
        if type is not None and not is_tile(type) and (shape := tile_shape_of([initial])):
            type = nv.TileType(shape, type)
        term = as_term(initial) if type is None else as_type(initial, type)
        self._variables.append(Variable(term.value, type is not None))
        return self._variables[-1]

    def shared(
        self,
        element: Attribute,
        *sizes: Operand,
        swizzle: int | None = None,
        dynamic: bool = False,
        alignment: int | None = None,
    ) -> Term:
        """A size is a number, or follows from specialised arguments."""
        layout = None if swizzle is None else nv.SwizzleAttr(swizzle)
        return _allocate(element, sizes, nv.Memory.SHARED, layout, dynamic, alignment)

    def registers(self, element: Attribute, *sizes: Operand) -> Term:
        """A thread's own buffer, sized as for `shared`."""
        return _allocate(element, sizes, nv.Memory.REGISTER)

    def barrier(self) -> None:
        placed(nv.BarrierOp())

    def combine(
        self,
        variables: Sequence[Variable],
        values: Sequence[Operand],
        combiner: Callable[[Sequence[Term], Sequence[Term]], Sequence[Operand]],
    ) -> None:
        """Combines the values with the variables as one reduction. `combiner` is called once."""
        types = [variable.type for variable in variables]
        others = [as_type(*pair).value for pair in zip(values, types, strict=True)]
        body = Block(arg_types=types * 2)
        sides = [Term(argument) for argument in body.args]
        with self._inside(body):
            combined = combiner(sides[: len(types)], sides[len(types) :])
            nv.YieldOp(*(as_type(*pair).value for pair in zip(combined, types, strict=True)))
        placed(op := nv.CombineOp([variable.value for variable in variables], others, Region(body)))
        for variable, result in zip(variables, op.results, strict=True):
            variable.set(result)

    @contextmanager
    def loop(
        self,
        lower: Operand,
        upper: Operand,
        step: Operand = 1,
        bind: nv.ParallelType | str | None = None,
        stages: int | None = None,
    ) -> Generator[Term]:
        """Gives the counter."""
        start, stop, stride = as_indices((lower, upper, step))
        initial = self._values()
        body = Block(arg_types=[INDEX.type, *(value.type for value in initial)])
        counter, *carried = body.args
        self._rebind(carried)
        with self._inside(body), self._watching_names(body):
            yield Term(counter)
        final = self._values()
        changed = self._keep_changed(initial, final, carried, [body])
        self._end(body, final, changed)
        op = nv.ForOp(
            start, stop, stride, [initial[n] for n in changed], Region(body), bind, stages
        )
        self._leave(initial, changed, op.results)

    @contextmanager
    def while_(self, condition: Callable[[], Operand]) -> Generator[None]:
        """`condition` is called once, to build the test that comes before every iteration."""
        if not callable(cast(object, condition)):
            raise TypeError("while_ takes a function, as in while_(lambda: n < 3)")
        initial = self._values()
        test, body = (Block(arg_types=[value.type for value in initial]) for _ in range(2))
        self._rebind(test.args)
        with self._inside(test):
            end = nv.ConditionOp(as_type(condition(), i1).value)
        if any(a is not b for a, b in zip(self._values(), test.args, strict=True)):
            raise RuntimeError("the condition of while_ cannot set a variable")
        self._rebind(body.args)
        with self._inside(body), self._watching_names(body):
            yield
        final = self._values()
        changed = self._keep_changed(initial, final, body.args, [test, body])
        end.operands = [end.condition, *test.args]
        self._end(body, final, changed)
        op = nv.WhileOp([initial[n] for n in changed], Region(test), Region(body))
        self._leave(initial, changed, op.results)

    @contextmanager
    def if_(self, condition: Operand) -> Generator[None]:
        test, before, block = as_type(condition, i1).value, self._values(), Block()
        with self._inside(block):
            yield
        self._branch(test, before, block, self._values(), Block(), before)

    @contextmanager
    def else_(self) -> Generator[None]:
        """Comes directly after an `if_`."""
        last, self._last_branch = self._last_branch, None
        if last is None or last.op is not self._blocks[-1].last_op or last.after != self._values():
            raise RuntimeError("else_ must come directly after an if_")
        self._blocks[-1].detach_op(last.op)
        condition, first, second = last.op.condition, last.op.then_region.detach_block(0), Block()
        if isinstance(first.last_op, nv.YieldOp):
            first.erase_op(first.last_op)
        last.op.erase()
        self._rebind(last.before)
        with self._inside(second):
            yield
        self._branch(condition, last.before, first, last.taken, second, self._values())
        self._last_branch = None

    def _branch(
        self,
        condition: SSAValue,
        before: list[SSAValue],
        first: Block,
        if_true: list[SSAValue],
        second: Block,
        if_false: list[SSAValue],
    ) -> None:
        changed = [n for n, old in enumerate(before) if not (old is if_true[n] is if_false[n])]
        self._end(first, if_true, changed)
        self._end(second, if_false, changed)
        op = nv.IfOp(condition, Region(first), None if second.is_empty else Region(second))
        self._leave(before, changed, op.results)
        self._last_branch = _Branch(op, before, if_true, self._values())

    @contextmanager
    def _inside(self, block: Block) -> Generator[None]:
        count = len(self._variables)
        self._blocks.append(block)
        try:
            with OpBuilder(block, None, None).active():
                yield
        finally:
            self._blocks.pop()
            name_buffers(users_frame())
            while len(self._variables) > count:
                self._variables.pop().has_ended = True

    @contextmanager
    def _watching_names(self, body: Block) -> Generator[None]:
        frame, outer = users_frame(), set(self._variables)
        before = terms_in(frame)
        yield
        # A name may be used again for a variable of the body's own.
        own = set(self._variables) - outer
        for name in (n for n, term in terms_in(frame).items() if n in before and term not in own):
            warn_of_lost_update(frame, name, before[name], body, before[name] in outer)

    def _values(self) -> list[SSAValue]:
        return [variable.value for variable in self._variables]

    def _rebind(self, values: Sequence[SSAValue]) -> None:
        for variable, value in zip(self._variables, values, strict=True):
            variable.rebind(value)

    @staticmethod
    def _keep_changed(
        initial: Sequence[SSAValue],
        final: list[SSAValue],
        carried: Sequence[SSAValue],
        blocks: Sequence[Block],
    ) -> list[int]:
        """A loop first carries every variable; this drops those that its body left alone."""
        changed = [n for n, value in enumerate(carried) if final[n] is not value]
        dropped = {carried[n]: initial[n] for n in set(range(len(initial))).difference(changed)}
        final[:] = [dropped.get(value, value) for value in final]
        for block in blocks:
            for value, argument in zip(
                carried, block.args[len(block.args) - len(carried) :], strict=True
            ):
                if value in dropped:
                    argument.replace_all_uses_with(dropped[value])
                    block.erase_arg(argument)
        return changed

    @staticmethod
    def _end(block: Block, values: Sequence[SSAValue], changed: Sequence[int]) -> None:
        if changed:
            with OpBuilder(block, None, None).active():
                nv.YieldOp(*(values[n] for n in changed))

    def _leave(
        self, before: Sequence[SSAValue], changed: Sequence[int], results: Sequence[SSAValue]
    ) -> None:
        updates = dict(zip(changed, results, strict=True))
        self._rebind([updates.get(n, value) for n, value in enumerate(before)])


def _allocate(
    element: Attribute,
    sizes: Sequence[Operand],
    memory: nv.Memory,
    layout: nv.SwizzleAttr | None = None,
    dynamic: bool = False,
    alignment: int | None = None,
) -> Term:
    shape = [size if isinstance(size, int) else DYNAMIC_INDEX for size in sizes]
    given = as_indices(tuple(size for size in sizes if not isinstance(size, int)))
    type = MemRefType(element, shape, layout or NoneAttr(), nv.MemoryAttr(memory))
    return checked(nv.AllocOp(type, dynamic, alignment, given))

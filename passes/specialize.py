"""Makes a kernel's variants: copies with dtypes put in, and constants in place of arguments."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    IntegerAttr,
    ModuleOp,
    StringAttr,
    SymbolRefAttr,
    i64,
)
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.passes import ModulePass

from .. import dialect as nv
from ..analysis.call_graph import CallGraph
from ..dialect import GenericType, OpError, marks
from ..dialect.abi.specialization import Family, Key, generic_choices
from ..dialect.builder.op_builder import OpBuilder
from ..dialect.ops.effects import is_pure
from ..dialect.ops.tiles.base import touches_tiles
from ..dialect.traversal import arguments_of, callee_name, ops_within, symbol_name
from ..dialect.types.generics import generics_of, instantiate
from .device_code import rewrite_device_code
from .simplify import simplify


def _is_generic(function: Operation) -> bool:
    return bool(generics_of(argument.type for argument in arguments_of(function)))


class Specializer:
    def __init__(self, functions: Sequence[Operation], index_bits: int) -> None:
        self._functions = {symbol_name(function): function for function in functions}
        self._index_bits = index_bits
        self._names = set(self._functions)
        self._instances: dict[tuple[str, tuple[Attribute, ...]], Operation] = {}

    def variant(self, kernel: nv.KernelOp, family: Family, key: Key) -> nv.KernelOp:
        generics = generic_choices(kernel.body.block.arg_types)
        dtypes = {g: t for g, t in zip(generics, key, strict=False) if isinstance(t, Attribute)}
        variant = instantiate(kernel, dtypes)
        self._redirect_calls(variant, dtypes)
        variant.arg_attrs = ArrayAttr(
            DictionaryAttr({n: m for n, m in kernel.marks_of(a).items() if n != marks.SPECIALIZE})
            for a in kernel.args
        )
        variant.attributes.pop(marks.FALLBACK, None)
        variant.variant_of = kernel.sym_name
        words, fixed = [family.name], set[SSAValue]()
        for choice, option in zip(family.choices, key, strict=True):
            argument = variant.args[choice.position]
            if isinstance(option, Attribute):
                variant.mark(argument, marks.DECIDES, StringAttr(choice.name))
                words.append(str(option))
            elif option is not None:
                variant.mark(argument, marks.FIXED, ArrayAttr([IntegerAttr(option, i64)]))
                fixed.add(_fix(variant, argument, option))
                words.append(f"{choice.name}{option}".replace("-", "m"))
        variant.sym_name = self._fresh([*words, *["any"] * (None in key)])
        _unroll_what_is_fixed(variant, fixed)
        simplify(variant, self._index_bits)
        return variant

    def _fresh(self, words: Sequence[str]) -> StringAttr:
        name = re.sub(r"[\W_]+", "_", "_".join(words[1:]), flags=re.ASCII).strip("_")
        name = f"{words[0]}_{name}"
        while name in self._names:
            name += "x"
        self._names.add(name)
        return StringAttr(name)

    def _redirect_calls(self, root: Operation, dtypes: Mapping[GenericType, Attribute]) -> None:
        pending = [root] if dtypes else []
        while pending:
            for call in ops_within(pending.pop()):
                callee = self._functions.get(name := callee_name(call) or "")
                wanted = generics_of(a.type for a in arguments_of(callee)) if callee else {}
                if callee is None or not wanted:
                    continue
                own = {generic: dtypes[generic] for generic in wanted}
                if (key := (name, tuple(own.values()))) not in self._instances:
                    copy = self._instances[key] = instantiate(callee, own)
                    copy.properties["sym_name"] = self._fresh([name, *map(str, own.values())])
                    pending.append(copy)
                call.properties["callee"] = SymbolRefAttr(symbol_name(self._instances[key]))

    def all_variants(self, needed_by_host: Collection[str] = ()) -> list[Operation]:
        """The device code, with variants in place of the kernels and functions that have any."""
        made: dict[str, list[Operation]] = {}
        for name, kernel in self._functions.items():
            if isinstance(kernel, nv.KernelOp) and (family := kernel.family):
                made[name] = [self.variant(kernel, family, key) for key in family.all_keys()]
        for (name, _), instance in self._instances.items():
            made.setdefault(name, []).append(instance)
        for name, function in self._functions.items():
            if _is_generic(function) and (name not in made or name in needed_by_host):
                raise OpError(
                    function, "takes an !nv.generic, so only a generic kernel can call it"
                )
        return [each for name, op in self._functions.items() for each in made.get(name, [op])]

    def alone(self, kernels: Sequence[Operation]) -> ModuleOp:
        """A module of these kernels, which are in none, and of copies of all that they call."""
        graph = CallGraph((*self._functions.values(), *self._instances.values()))
        callees = graph.reachable_from(kernels)[len(kernels) :]
        return ModuleOp([*kernels, *(callee.clone() for callee in callees)])


def _fix(kernel: nv.KernelOp, argument: SSAValue, value: int) -> SSAValue:
    """The argument stays, so that all variants take the same parameters."""
    block = kernel.body.block
    constant = OpBuilder(block, block.first_op, kernel).insert(nv.ConstantOp(value, argument.type))
    argument.replace_all_uses_with(constant.result)
    constant.result.name_hint = None  # So that it prints as a number.
    return constant.result


def _unroll_what_is_fixed(kernel: nv.KernelOp, fixed: set[SSAValue]) -> None:
    """Binds to Unroll the unbound loops whose iterations the variant's values settle.

    Only a serial loop can be pipelined, so those with stages or tiles are left alone.
    """
    constants: set[SSAValue] = set()
    for op in ops_within(kernel):
        inputs = op.operands[:3] if isinstance(op, nv.ForOp) else op.operands
        if isinstance(op, nv.ConstantOp):
            constants.add(op.result)
        elif not fixed.isdisjoint(inputs) and all(v in fixed or v in constants for v in inputs):
            if isinstance(op, nv.ForOp):
                if not (op.parallel or op.stages or any(map(touches_tiles, ops_within(op)))):
                    op.parallel = nv.ParallelTypeAttr(nv.ParallelType.Unroll)
            elif is_pure(type(op)) or isinstance(op, nv.AllocOp):
                fixed.update(op.results)


@dataclass(frozen=True)
class SpecializePass(ModulePass):
    """Replaces each kernel that asks for variants with all of them."""

    name = "nv-specialize"

    index_bits: int = 64

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        rewrite_device_code(
            op,
            lambda functions, for_host: Specializer(functions, self.index_bits).all_variants(
                for_host
            ),
        )

"""Makes upstream's ops, in MLIR's generic form."""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import contextmanager
from functools import reduce
from operator import add, mul, sub
from typing import TypeAlias

from xdsl.dialects.builtin import (
    AffineMapAttr,
    ArrayAttr,
    IndexType,
    IntegerAttr,
    MemRefType,
    i1,
    i32,
    i64,
)
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineMap

from ...dialect.builder.op_builder import OpBuilder
from ...dialect.errors import name_of
from ...dialect.types.layout import is_memref, sizes_of
from ...syntax.unregistered import array, enum, op_class
from ..convert.properties import DYNAMIC
from .layouts import Static, shape_of

Index: TypeAlias = int | SSAValue
INDEX = IndexType()
_PREDICATES = {"eq": 0, "slt": 2, "sge": 5}
_PARALLEL = enum("linalg.iterator_type", "parallel")


def static(numbers: Iterable[Index]) -> list[Static]:
    return [number if isinstance(number, int) else None for number in numbers]


def dynamic(numbers: Iterable[Index]) -> list[SSAValue]:
    return [number for number in numbers if not isinstance(number, int)]


def static_array(numbers: Iterable[Index]) -> Attribute:
    return array(shape_of(static(numbers)))


def segment_sizes(*sizes: int) -> dict[str, Attribute]:
    return {"operandSegmentSizes": array(sizes, i32)}


def memref_type(value: SSAValue) -> MemRefType:
    assert is_memref(value.type)
    return value.type


class MemRefBuilder(OpBuilder):
    """Appends to one block after another. Arithmetic on indices folds what is known."""

    def __init__(self, block: Block, origin: Operation) -> None:
        super().__init__(block, None, origin)
        self.optional: list[Operation] = []
        """Ops to erase in the end, if nothing has come to use what they give or write."""

    @contextmanager
    def within(self, block: Block) -> Generator[None]:
        outer, self.block = self.block, block
        yield
        self.block = outer

    def op(
        self,
        name: str,
        operands: Sequence[SSAValue] = (),
        types: Sequence[Attribute] = (),
        properties: Mapping[str, Attribute] = {},
        regions: Sequence[Region] = (),
    ) -> Operation:
        create = op_class(name).create
        return self.insert(
            create(operands=operands, result_types=types, properties=properties, regions=regions)
        )

    def like(
        self,
        op: Operation,
        operands: Sequence[SSAValue],
        types: Sequence[Attribute] = (),
        regions: Sequence[Region] = (),
        successors: Sequence[Block] = (),
    ) -> Operation:
        """An op of the same class, with the same properties and attributes."""
        return self.insert(
            op.create(
                operands=operands,
                result_types=types,
                properties=op.properties,
                attributes=op.attributes,
                regions=regions,
                successors=successors,
            )
        )

    def pure(
        self,
        name: str,
        operands: Sequence[SSAValue],
        type: Attribute,
        properties: Mapping[str, Attribute] = {},
    ) -> SSAValue:
        self.optional.append(op := self.op(name, operands, [type], properties))
        return op.results[0]

    def erase_unused(self) -> None:
        for op in reversed(self.optional):
            # An op without results writes its last operand, as all but linalg's rarer ones do.
            if op.results:
                is_unused = not any(result.first_use for result in op.results)
            else:
                owner = op.operands[-1].owner
                is_own = isinstance(owner, Operation) and name_of(owner) == "memref.alloc"
                is_unused = is_own and op.operands[-1].has_one_use()
            if is_unused and op.parent is not None:
                op.parent.erase_op(op)

    def index(self, number: Index) -> SSAValue:
        if not isinstance(number, int):
            return number
        return self.pure("arith.constant", [], INDEX, {"value": IntegerAttr(number, INDEX)})

    def arithmetic(self, name: str, a: Index, b: Index) -> Index:
        folder = {"addi": add, "subi": sub, "muli": mul}.get(name)
        if folder and isinstance(a, int) and isinstance(b, int):
            return folder(a, b)
        neutral = {"addi": 0, "subi": 0, "muli": 1, "divsi": 1}.get(name)
        if b == neutral:
            return a
        if a == neutral and name in ("addi", "muli"):
            return b
        return self.pure(f"arith.{name}", [self.index(a), self.index(b)], INDEX)

    def flat(self, indices: Sequence[Index], sizes: Sequence[Index]) -> Index:
        """The position in row-major order."""
        position = indices[0]
        for index, size in zip(indices[1:], sizes[1:], strict=True):
            position = self.arithmetic("addi", self.arithmetic("muli", position, size), index)
        return position

    def compare(self, predicate: str, a: Index, b: Index) -> SSAValue:
        properties = {"predicate": IntegerAttr(_PREDICATES[predicate], i64)}
        return self.pure("arith.cmpi", [self.index(a), self.index(b)], i1, properties)

    def logical(self, name: str, conditions: Sequence[SSAValue]) -> SSAValue:
        """`andi` or `ori` of them all."""
        if not conditions:
            value = IntegerAttr.from_bool(name == "andi")
            return self.pure("arith.constant", [], i1, {"value": value})
        return reduce(lambda a, b: self.pure(f"arith.{name}", [a, b], i1), conditions)

    def branch(
        self, condition: SSAValue, then: Callable[[], SSAValue], otherwise: Callable[[], SSAValue]
    ) -> SSAValue:
        regions, types = list[Region](), list[Attribute]()
        for give in (then, otherwise):
            with self.within(block := Block()):
                types = self.op("scf.yield", [give()]).operand_types
            regions.append(Region(block))
        return self.op("scf.if", [condition], types, regions=regions).results[0]

    def sizes(self, memref: SSAValue) -> list[Index]:
        return [
            self.pure("memref.dim", [memref, self.index(n)], INDEX) if size is None else size
            for n, size in enumerate(sizes_of(memref_type(memref)))
        ]

    def alloc(self, type: MemRefType, sizes: Sequence[Index]) -> SSAValue:
        pairs = zip(sizes, type.shape.data, strict=True)
        given = [self.index(size) for size, written in pairs if written.data == DYNAMIC]
        return self.pure("memref.alloc", given, type, segment_sizes(len(given), 0))

    def cast(self, memref: SSAValue, type: Attribute) -> SSAValue:
        return memref if memref.type == type else self.pure("memref.cast", [memref], type)

    def load(self, memref: SSAValue, indices: Sequence[Index]) -> SSAValue:
        element = memref_type(memref).element_type
        return self.pure("memref.load", [memref, *map(self.index, indices)], element)

    def copy_into(self, source: SSAValue, target: SSAValue) -> None:
        self._pass_on("linalg.copy", source, target)

    def fill(self, scalar: SSAValue, target: SSAValue) -> None:
        self._pass_on("linalg.fill", scalar, target)

    def _pass_on(self, name: str, source: SSAValue, target: SSAValue) -> None:
        with self.within(block := Block(arg_types=[memref_type(target).element_type] * 2)):
            self.op("linalg.yield", block.args[:1])
        self.optional.append(
            self.op(name, [source, target], (), segment_sizes(1, 1), [Region(block)])
        )

    def generic(
        self,
        inputs: Sequence[SSAValue],
        outputs: Sequence[SSAValue],
        body: Callable[[Sequence[SSAValue]], Sequence[SSAValue]],
    ) -> Operation:
        """An elementwise op. `body` is given the inputs' elements."""
        operands = [*inputs, *outputs]
        block = Block(arg_types=[memref_type(each).element_type for each in operands])
        with self.within(block):
            self.op("linalg.yield", body(block.args[: len(inputs)]))
        rank = len(memref_type(outputs[0]).shape)
        properties = {
            "indexing_maps": ArrayAttr([AffineMapAttr(AffineMap.identity(rank))] * len(operands)),
            "iterator_types": ArrayAttr([_PARALLEL] * rank),
            **segment_sizes(len(inputs), len(outputs)),
        }
        return self.op("linalg.generic", operands, (), properties, [Region(block)])

    def generate(
        self, target: SSAValue, element: Callable[[Sequence[SSAValue]], SSAValue]
    ) -> Operation:
        """Gives each element of `target` a value that is computed from its indices."""

        def body(_: Sequence[SSAValue]) -> list[SSAValue]:
            axes = (IntegerAttr(axis, i64) for axis in range(len(memref_type(target).shape)))
            return [element([self.pure("linalg.index", [], INDEX, {"dim": n}) for n in axes])]

        return self.generic([], [target], body)

"""The syntax of scf and cf."""

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, IntegerType, UnitAttr, VectorType, i32
from xdsl.ir import Block, Region
from xdsl.parser import Parser, UnresolvedOperand

from .formats import INDEX, OpReader, form, reads
from .ops_shaped import YIELD
from .unregistered import array

form("scf", "yield", YIELD)
form("scf", "condition", f"( %i1 ) {YIELD}")
form("scf", "reduce.return", "%T attrs : T")
form("scf", "execute_region", "(? -> R() )? $no_inline region attrs", "R")
form("cf", "assert", "%i1 , $msg:string attrs")
form("cf", "br", "^ (? ( %T* : T* ) )? attrs")
form(
    "cf",
    "cond_br",
    "%i1 (? weights ( $branch_weights:array32 ) )? , "
    "^ (? ( %T* : T* ) )? , ^ (? ( %F* : F* ) )? attrs",
)


def results(r: OpReader) -> None:
    r.read("(? -> R() )?")
    r.results += r.type_list("R")


def carried(r: OpReader, keyword: str) -> list[Parser.Argument]:
    """`iter_args(%a = %x) -> (f32)`, which gives a group of operands, and the results."""
    arguments, operands = r.assignments() if r.parser.accept(keyword) else ([], [])
    results(r)
    r.add(operands, "R")
    return r.typed(arguments, r.results)


def counters(r: OpReader) -> list[Parser.Argument]:
    return r.list_in("()", lambda: r.argument(INDEX))


def branches(r: OpReader, end: str) -> None:
    results(r)
    r.region(end=end)
    r.region(end=end) if r.parser.accept("else") else r.regions.append(Region())
    r.read("attrs")


@reads("scf", "for", "unsignedCmp")
def _for(r: OpReader) -> None:
    if r.parser.accept("unsigned"):
        r.properties["unsignedCmp"] = UnitAttr()
    counter = r.parser.parse_argument(expect_type=False)
    r.types["T"] = INDEX
    r.read("= %T to %T step %T")
    arguments = carried(r, "iter_args")
    r.read("(? : T )?")
    r.region([counter.resolve(r.type("T")), *arguments], "scf.yield")
    r.read("attrs")


@reads("scf", "if")
def _if(r: OpReader) -> None:
    r.read("%i1")
    branches(r, "scf.yield")


@reads("scf", "while")
def _while(r: OpReader) -> None:
    arguments, operands = r.assignments() if r.parser.token.text == "(" else ([], [])
    r.add(operands, "T")
    r.read(": ( T* )")
    results(r)
    r.region(r.typed(arguments, r.type_list("T")))
    r.read("do region (? attributes attrs )?")


@reads("scf", "index_switch")
def _index_switch(r: OpReader) -> None:
    r.read("%index attrs (? -> R* )?")
    r.results += r.type_list("R")
    cases: list[int] = []
    while r.parser.accept("case"):
        cases.append(r.parser.parse_integer())
        r.region(end="scf.yield")
    r.properties["cases"] = array(cases)
    r.read("default")
    r.region(end="scf.yield")
    r.regions.insert(0, r.regions.pop())


@reads("scf", "parallel")
def _parallel(r: OpReader) -> None:
    arguments = counters(r)
    r.read("= ( %index* ) to ( %index* ) step ( %index* ) (? init ( %R* ) )?")
    results(r)
    r.region(arguments, "scf.reduce")
    r.read("attrs")


@reads("scf", "reduce")
def _reduce(r: OpReader) -> None:
    r.read("(? ( %T* : T* ) )?")
    if r.type_list("T"):
        r.parser.separated(r.region)
    r.read("attrs")


@reads("scf", "forall", "mapping")
def _forall(r: OpReader) -> None:
    arguments = counters(r)
    if r.parser.accept("in"):
        r.add((), INDEX)
        r.read("$staticUpperBound:mixed()")
        r.add((), INDEX)
        r.properties["staticLowerBound"] = array([0] * len(arguments))
        r.properties["staticStep"] = array([1] * len(arguments))
    else:
        r.read("= $staticLowerBound:mixed() to $staticUpperBound:mixed() step $staticStep:mixed()")
    r.region([*arguments, *carried(r, "shared_outs")], "scf.forall.in_parallel")
    r.read("attrs")


def block_without_terminator(r: OpReader) -> None:
    if not (region := r.region()).blocks:
        region.add_block(Block())


@reads("scf", "forall.in_parallel")
def _in_parallel(r: OpReader) -> None:
    block_without_terminator(r)
    r.read("attrs")


@reads("cf", "switch")
def _switch(r: OpReader) -> None:
    r.read("%F : F , [ default : ^ (? ( %D* : D* ) )?")
    values, sizes, operands = list[int](), list[int](), list[UnresolvedOperand]()
    while r.parser.accept(","):
        values.append(r.parser.parse_integer())
        r.read(": ^")
        case = OpReader(r.parser, r.name)
        case.read("(? ( %T* : T* ) )?")
        sizes.append(len(case.groups[0][0]))
        operands += case.groups[0][0]
        r.types["T"] = r.type_list("T") + case.type_list("T")
    r.add(operands, "T")
    r.read("] attrs")
    if not isinstance(type := r.type("F"), IntegerType):
        raise ValueError(f"needs an integer, not {type}")
    if values:
        vector = VectorType(type, [len(values)])  # pyright: ignore
        r.properties["case_values"] = DenseIntOrFPElementsAttr.from_list(vector, values)  # pyright: ignore
    r.properties["case_operand_segments"] = array(sizes, i32)

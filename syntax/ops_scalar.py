"""The syntax of arith, math, complex, index and ub."""

from xdsl.dialects.builtin import BoolAttr, i32

from .constants import parse_constant
from .formats import KINDS, OpReader, form, named_enum, numbered_enum, reads
from .unregistered import enum


def _flags(r: OpReader) -> list[str]:
    return r.list_in("<>", r.parser.parse_identifier)


KINDS["fastmath"] = lambda r: enum("arith.fastmath", ",".join(_flags(r)))
KINDS["overflow"] = lambda r: enum("arith.overflow", ", ".join(_flags(r)))
KINDS["bool"] = lambda r: BoolAttr.from_bool(r.parser.parse_boolean())
_INTEGER_PREDICATES = "eq ne slt sle sgt sge ult ule ugt uge"
numbered_enum("cmpi", _INTEGER_PREDICATES)
numbered_enum("cmpf", "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true")
numbered_enum("rounding", "to_nearest_even downward upward toward_zero to_nearest_away", i32)
named_enum("index.cmp", "index cmp_predicate", _INTEGER_PREDICATES)

FAST = "(? fastmath $fastmath:fastmath )? attrs"
NOT_FAST = ("arith.fastmath", "none")
_OVERFLOW = "(? overflow $overflowFlags:overflow )? attrs"
_WRAPS = ("arith.overflow", "none")
_ROUNDING = "(? $roundingmode:rounding )?"
_UNARY, _BINARY = f"%T {FAST} : T", f"%T , %T {FAST} : T"
_CAST = "%T attrs : T to R"


@reads("arith", "constant", "value")
def _constant(r: OpReader) -> None:
    r.read("attrs")
    r.properties["value"], type = parse_constant(r.parser)
    r.results.append(type)


@reads("arith", "select")
def _select(r: OpReader) -> None:
    r.read("%C , %T , %T attrs : T*")
    *condition, type = r.type_list("T")
    r.types.update(C=condition or r.types_of("i1"), T=type)
    r.results.append(type)


_FLOAT_OPS = "addf subf mulf divf remf maximumf minimumf maxnumf minnumf"
_INTEGER_OPS = (
    "andi ori xori divsi divui ceildivsi ceildivui floordivsi remsi remui maxsi maxui minsi minui "
    "shrsi shrui"
)
form("arith", _FLOAT_OPS, _BINARY, "T", fastmath=NOT_FAST)
form("arith", "negf", _UNARY, "T", fastmath=NOT_FAST)
form("arith", "addi subi muli shli", f"%T , %T {_OVERFLOW} : T", "T", overflowFlags=_WRAPS)
form("arith", _INTEGER_OPS, "%T , %T attrs : T", "T")
form("arith", "addui_extended", "%T , %T attrs : T , R", "T R")
form("arith", "mulsi_extended mului_extended", "%T , %T attrs : T", "T T")
form("arith", "cmpi", "$predicate:cmpi , %T , %T attrs : T", "bool(T)")
form("arith", "cmpf", f"$predicate:cmpf , {_BINARY}", "bool(T)", fastmath=NOT_FAST)
form("arith", "bitcast extsi extui fptosi fptoui sitofp uitofp", _CAST, "R")
form("arith", "index_cast index_castui", _CAST, "R")
form("arith", "trunci", f"%T {_OVERFLOW} : T to R", "R", overflowFlags=_WRAPS)
form("arith", "extf", f"%T {FAST} : T to R", "R")
form("arith", "truncf", f"%T {_ROUNDING} {FAST} : T to R", "R")
form("arith", "scaling_extf", f"%T , %S {FAST} : T , S to R", "R")
form("arith", "scaling_truncf", f"%T , %S {_ROUNDING} {FAST} : T , S to R", "R")

_FUNCTIONS = (
    "absf acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 floor log "
    "log10 log1p log2 round roundeven rsqrt sin sinh sqrt tan tanh trunc"
)
form("math", _FUNCTIONS, _UNARY, "T", fastmath=NOT_FAST)
form("math", "atan2 copysign powf", _BINARY, "T", fastmath=NOT_FAST)
form("math", "fma", f"%T , {_BINARY}", "T", fastmath=NOT_FAST)
form("math", "fpowi", f"%T , %N {FAST} : T , N", "T", fastmath=NOT_FAST)
form("math", "isfinite isinf isnan isnormal", _UNARY, "bool(T)", fastmath=NOT_FAST)
form("math", "absi ctlz cttz ctpop", "%T attrs : T", "T")
form("math", "ipowi", "%T , %T attrs : T", "T")

_COMPLEX_FUNCTIONS = "conj cos exp expm1 log log1p neg rsqrt sign sin sqrt tan tanh"
form("complex", _COMPLEX_FUNCTIONS, _UNARY, "T", fastmath=NOT_FAST)
form("complex", "abs angle re im", _UNARY, "part(T)", fastmath=NOT_FAST)
form("complex", "add sub mul div pow atan2", _BINARY, "T", fastmath=NOT_FAST)
form("complex", "eq neq", "%T , %T attrs : T", "i1")
form("complex", "create", "%part(T) , %part(T) attrs : T", "T")
form("complex", "constant", "$value:attribute attrs : T", "T")
form("complex", "bitcast", _CAST, "R")

_INDEX_OPS = (
    "add sub mul divs divu ceildivs ceildivu floordivs rems remu maxs maxu mins minu shl shrs shru "
    "and or xor"
)
form("index", _INDEX_OPS, "%index , %index attrs", "index")
form("index", "cmp", "$pred:index.cmp ( %index , %index ) attrs", "i1")
form("index", "casts castu", _CAST, "R")
form("index", "constant", "attrs $value:index", "index")
form("index", "bool.constant", "attrs $value:bool", "i1")
form("index", "sizeof", "attrs", "index")

form("ub", "poison", "attrs (? < $value:attribute > )? : T", "T", value=("ub.poison", ""))

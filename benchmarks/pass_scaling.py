"""How the time to lower bound loops grows with the program: ten times the ops, in CPU time."""

import gc
from collections.abc import Callable
from time import process_time

from xdsl.parser import Parser

from xdsl_nv.passes import LowerNvToCudaPass
from xdsl_nv.syntax.parser import make_context

from .measure import verdict

_ROW = "memref<?xf32>"
_ROUNDS, _AIM = 5, 13


def _kernel(body: str) -> str:
    buffers = f"%x: {_ROW} {{nv.restrict}}, %y: {_ROW} {{nv.restrict}}"
    return f"""nv.kernel @k({buffers}, %n: index, %v: f32) {{
      %c0 = nv.constant 0 : index %c1 = nv.constant 1 : index {body}
    }}"""


def _loop(binding: str, body: str, counter: str = "%i") -> str:
    return f"nv.for {binding} {counter} = %c0 to %n step %c1 {{ {body} }}\n"


def _copy(number: int, start: str) -> str:
    return f"""%k{number} = nv.constant {number} : index
      %at{number} = nv.add {start}, %k{number} : index
      %v{number} = nv.load %x[%at{number}] : {_ROW}
      nv.store %v{number}, %y[%at{number}] : {_ROW}\n"""


def pairs_in_a_loop(count: int) -> str:
    start = f"%width = nv.constant {count} : index %start = nv.mul %i, %width : index\n"
    return _kernel(_loop("TIDx", start + "".join(_copy(n, "%start") for n in range(count))))


def accesses_after_a_loop(count: int) -> str:
    fill = _loop("BIDx", f"nv.store %v, %x[%i] : {_ROW}")
    return _kernel(fill + "".join(_copy(n, "%c0") for n in range(count // 2)))


def loops(count: int) -> str:
    return _kernel("".join(_loop("TIDx", _copy(n, "%i")) for n in range(count)))


def unroll_nest(depth: int) -> str:
    """Each level has a check on loaded data, which no level can hoist."""
    body = f"nv.store %v, %y[%s{depth}] : {_ROW}"
    for n in range(depth, 0, -1):
        start = f"%s{n} = nv.add {f'%s{n - 1}' if n > 1 else '%c0'}, %i{n} : index "
        check = f"""%w{n} = nv.load %x[%s{n}] : {_ROW} %u{n} = nv.cast %w{n} : f32 to index
          %in{n} = nv.lt %s{n}, %u{n} : index nv.if %in{n} {{ nv.store %v, %y[%s{n}] : {_ROW} }} """
        body = _loop("Unroll", start + check + body, f"%i{n}")
    return _kernel(body)


SHAPES = {pairs_in_a_loop: 50, accesses_after_a_loop: 100, loops: 20, unroll_nest: 6}


def _seconds(shape: Callable[[int], str], size: int) -> float:
    context, times = make_context(), []
    for _ in range(_ROUNDS):
        module = Parser(context, shape(size)).parse_module()
        gc.collect()
        start = process_time()
        LowerNvToCudaPass().apply(context, module)
        times.append(process_time() - start)
    return min(times)


def main() -> None:
    print("\nLowering ten times as much, in CPU time")
    for shape, size in SHAPES.items():
        small, large = _seconds(shape, size), _seconds(shape, 10 * size)
        print(
            f"  {shape.__name__:22}{size:4}: {small * 1e3:5.0f} ms, {10 * size:5}: "
            f"{large * 1e3:5.0f} ms, {verdict(large / small, _AIM)}"
        )

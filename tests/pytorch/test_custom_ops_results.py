"""The formulas for a program's results, on symbolic sizes, against Python's own arithmetic."""

from random import Random

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

from xdsl_nv.runtime import load

OPS = {
    "addi": lambda a, b: a + b,
    "subi": lambda a, b: a - b,
    "muli": lambda a, b: a * b,
    "minsi": min,
    "maxsi": max,
    "divsi": lambda a, b: int(a / b),
    "ceildivsi": lambda a, b: -(-a // b),
    "floordivsi": lambda a, b: a // b,
    "remsi": lambda a, b: a - b * int(a / b),
    "andi": lambda a, b: a & b,
    "xori": lambda a, b: a ^ b,
}
DIVISIONS = ("divsi", "ceildivsi", "floordivsi", "remsi")


def random_function(seed):
    """Its text, and what computes its results from the size and the number."""
    random, lines, steps = Random(seed), [], []
    for n in range(3, 9):
        name = random.choice([*OPS, "select", "narrow"])
        a, b = random.randrange(n), 2 if name in DIVISIONS else random.randrange(n)
        steps.append((name, a, b))
        if name == "select":
            lines.append(f"%less{n} = arith.cmpi slt, %v{a}, %v{b} : index")
            lines.append(f"%v{n} = arith.select %less{n}, %v0, %v1 : index")
        elif name == "narrow":
            lines.append(f"%byte{n} = arith.index_cast %v{a} : index to i8")
            lines.append(f"%v{n} = arith.index_cast %byte{n} : i8 to index")
        else:
            lines.append(f"%v{n} = arith.{name} %v{a}, %v{b} : index")

    def expected(*values):
        values = [*values, 3]
        for name, a, b in steps:
            own = {
                "select": lambda a, b: values[0 if a < b else 1],
                "narrow": lambda a, _: (a + 128) % 256 - 128,
            }
            values.append((OPS | own)[name](values[a], values[b]))
        return (min(max(values[-1], 0), values[0]),), *values[-3:]

    body, types = "\n".join(lines), "tensor<?xi32>, index, index, index"
    text = f"""func.func @f{seed}(%x: tensor<?xi32>, %v1: index) -> ({types}) {{
      %c0 = arith.constant 0 : index
      %v0 = tensor.dim %x, %c0 : tensor<?xi32>
      %v2 = arith.constant 3 : index
      {body}
      %positive = arith.maxsi %v8, %c0 : index
      %size = arith.minsi %positive, %v0 : index
      %y = tensor.extract_slice %x[0] [%size] [1] : tensor<?xi32> to tensor<?xi32>
      return %y, %v6, %v7, %v8 : {types}
    }}\n"""
    return text, expected


def shape_and_numbers(kernel):
    def function(x, number):
        y, *numbers = kernel(x, number)
        return tuple(y.shape), *numbers

    return function


@pytest.mark.long
def test_random_formulas_give_what_python_does():
    functions = [*map(random_function, range(16))]
    program = load("".join(text for text, _ in functions), "cpu")
    for seed, (_, expected) in enumerate(functions):
        function = shape_and_numbers(program[f"f{seed}"])
        for size, number in (7, -20), (150, 5):
            x = torch.zeros(size, dtype=torch.int32)
            graph = make_fx(function, tracing_mode="symbolic")(x, number)
            assert tuple(graph(x, number)) == expected(size, number), seed
            if seed < 6:
                torch.compiler.reset()
                compiled = torch.compile(function, backend="eager", fullgraph=True, dynamic=True)
                assert compiled(x, number) == expected(size, number), seed
                assert compiled(x[2:], -number) == expected(size - 2, -number), seed

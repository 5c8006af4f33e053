"""Upstream ops that no verifier has seen get a located error, and a bug in a rule stays a bug."""

import random
from functools import cache
from pathlib import Path

import pytest
from xdsl.dialects import func
from xdsl.dialects.builtin import (
    AffineMapAttr,
    ArrayAttr,
    DenseArrayBase,
    FloatAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
    MemRefType,
    ModuleOp,
    StringAttr,
    VectorType,
    f32,
    i1,
    i32,
    i64,
)
from xdsl.ir import Block, Region
from xdsl.ir.affine import AffineMap

from support import ROOT
from support.mlir import generic
from xdsl_nv.dialect import OpError
from xdsl_nv.dialect.errors import name_of
from xdsl_nv.passes.conversion import convert_linalg_to_nv, convert_to_nv
from xdsl_nv.passes.convert.converter import RULES
from xdsl_nv.passes.convert.signatures import signature_of
from xdsl_nv.runtime import load
from xdsl_nv.runtime.compile.source import read

SOURCES = [
    *sorted((Path(__file__).parent / "programs").glob("*.mlir")),
    *(ROOT / f"tests/filecheck/passes/convert_{name}.mlir" for name in ("math", "vector")),
]
TYPES = [i1, i32, f32, IndexType(), IntegerType(7), MemRefType(f32, []), MemRefType(i32, [4, 4])]
TYPES += [VectorType(i1, [2]), VectorType(f32, [3]), VectorType(i32, [4]), VectorType(f32, [2, 2])]
ATTRIBUTES = [IntegerAttr(99, i64), IntegerAttr(-1, i64), FloatAttr(1.5, f32), StringAttr("")]
ATTRIBUTES += [DenseArrayBase.from_list(i64, list) for list in ([], [0], [9, -1], [1, 0, 0, 1])]
ATTRIBUTES += [
    ArrayAttr([]),
    AffineMapAttr(AffineMap(0, 0, ())),
    AffineMapAttr(AffineMap.identity(2)),
]
GPU = """gpu.module @m { gpu.func @k(%n: i32) kernel {
  %t = gpu.thread_id x
  %got, %valid = gpu.shuffle xor %n, %n, %n : i32
  %sum = gpu.all_reduce add %n {} : (i32) -> i32
  %part = gpu.subgroup_reduce add %n cluster(size = 4) : (i32) -> i32
  %same = index.cmp eq(%t, %t)
  %twice = index.add %t, %t
  vector.print %n : i32
  cf.assert %same, "differs"
  gpu.printf "%u\\n", %n : i32
  gpu.return
} }"""


@cache
def specimens():
    """Up to two valid ops of each name."""
    by_name = {}
    for text in [*(path.read_text() for path in SOURCES), GPU]:
        for op in read(generic(text)).module.walk():
            if name_of(op) in RULES:
                by_name.setdefault(name_of(op), []).append(op)
    return [op for ops in by_name.values() for op in dict.fromkeys([ops[0], ops[-1]])]


def damaged(specimen, rng):
    """A function that holds the op with one thing wrong, and takes all that the op uses."""
    outside = [
        v for op in specimen.walk() for v in op.operands if not specimen.is_ancestor(v.owner)
    ]
    block = Block(arg_types=[value.type for value in dict.fromkeys(outside)])
    op = specimen.clone(dict(zip(dict.fromkeys(outside), block.args, strict=True)))
    operands, results, regions = [*op.operands], [*op.result_types], [*op.regions]
    properties = dict(op.properties)
    for region in regions:
        op.detach_region(region)
    other = block.insert_arg(rng.choice(TYPES), 0)
    inner = [b for region in regions for b in region.blocks]
    match rng.choice(
        ["operand"] * 3 + ["result"] * 2 + ["property"] * 3 * bool(properties) + ["region"]
    ):
        case "operand":
            n = rng.randint(0, len(operands))
            operands[n : n + 1] = rng.choice([[], [other], [other]])
        case "result":
            n = rng.randint(0, len(results))
            results[n : n + 1] = rng.choice([[], [other.type], [other.type]])
        case "property":
            del properties[name := rng.choice(sorted(properties))]
            properties |= rng.choice([{}, *({name: each} for each in ATTRIBUTES)])
        case _ if inner and rng.random() < 0.4:
            rng.choice(inner).insert_arg(other.type, 0)
        case _ if inner and rng.random() < 0.6:
            end = rng.choice(inner).last_op
            end.operands = rng.choice([[], [other], [*end.operands, other]])
        case _:
            regions[-1:] = rng.choice([[], [Region()], [Region(Block())]])
    op.operands = []
    broken = type(op).create(
        operands=operands,
        result_types=results,
        properties=properties,
        attributes=op.attributes,
        regions=regions,
    )
    block.add_ops([broken, func.ReturnOp()])
    return ModuleOp([func.FuncOp("f", (block.arg_types, []), Region(block))])


def count_refusals(seeds):
    """Any exception but OpError, which has a position, fails the test."""
    refused = 0
    for seed in seeds:
        for n, specimen in enumerate(specimens()):
            module = damaged(specimen, random.Random(1000 * seed + n))
            try:
                refused += bool(convert_linalg_to_nv(module, 64))
                convert_to_nv(module, 64, all_functions=True)
            except OpError:
                refused += 1
    return refused


@pytest.mark.parametrize(
    "seeds", [range(4), pytest.param(range(4, 200), marks=pytest.mark.long)], ids=["few", "many"]
)
def test_a_damaged_op_is_refused_with_a_position(seeds):
    # Some damage is harmless, as to a property that no rule reads.
    assert count_refusals(seeds) > 0.6 * len(seeds) * len(specimens())


def test_every_rule_has_a_signature():
    assert [name for name in RULES if signature_of(name) is None] == []


@pytest.mark.parametrize("bug", [ValueError, TypeError, KeyError, AttributeError])
def test_a_bug_in_a_rule_is_not_blamed_on_the_program(bug, monkeypatch):
    def rule(op, converter):
        raise bug("in the rule")

    monkeypatch.setitem(RULES, "arith.negf", rule)
    with pytest.raises(bug, match="in the rule"):
        load("nv.kernel @k(%x: f32) { %y = arith.negf %x : f32 }", "cpu")

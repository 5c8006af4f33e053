"""Each op's documented example, and its Python constructor."""

import inspect
import textwrap
from io import StringIO

import pytest
from xdsl.builder import ImplicitBuilder
from xdsl.dialects.builtin import MemRefType, ModuleOp, VectorType, f16, f32, i1, i32
from xdsl.ir import Block, Region
from xdsl.parser import Parser
from xdsl.printer import Printer

from support import cuda
from xdsl_nv import dialect as nv
from xdsl_nv.dialect.numerics.dtypes import C32, INDEX, UI32, UI64
from xdsl_nv.dialect.ops.memory.access import TILE_FORMS
from xdsl_nv.runtime import compile_cubin
from xdsl_nv.runtime.compile.source import read
from xdsl_nv.syntax.parser import make_context


def example_of(cls):
    return textwrap.dedent(inspect.cleandoc(cls.__doc__).partition("Example:")[2]).strip()


def program_around(op):
    """The example in a function that takes its undefined values and returns its results."""
    example, name = example_of(op), op.name.replace(".", "_")
    if op in (nv.KernelOp, nv.CudaSourceOp, nv.HostFuncOp, nv.GlobalOp):
        return example
    if op in (nv.AllocOp, nv.SegmenterSetOp):
        return f"nv.kernel @{name}() {{\n{example}\n}}"
    parser = Parser(make_context(), example)
    results = [r for parsed in iter(parser.parse_optional_operation, None) for r in parsed.results]
    results = [result for result in results if not isinstance(result.type, MemRefType)]
    arguments = ", ".join(f"%{n}: {v[0].type}" for n, v in parser.forward_ssa_references.items())
    if op is nv.HostReturnOp:
        return f"nv.host @{name}({arguments}) -> (memref<8xf32>, i32) {{\n{example}\n}}"
    if issubclass(op, nv.HostOp):
        return f"nv.host @{name}({arguments}) {{\n{example}\nnv.host.return\n}}"
    if op in (nv.TmaCopyOp, nv.TileCopyOp, nv.RowCopyOp):
        tile = next(n for n in parser.forward_ssa_references if n.startswith("tile"))
        tile_type = parser.forward_ssa_references[tile][0].type
        others = arguments.replace(f", %{tile}: {tile_type}", "")
        return f"nv.kernel @{name}({others}) {{\n%{tile} = nv.alloc : {tile_type}\n{example}\n}}"
    types = ", ".join(str(result.type) for result in results)
    returned = ", ".join(f"%{result.name_hint}" for result in results)
    return f"""func.func @{name}({arguments}) -> ({types}) {{
      {example}
      func.return {f"{returned} : {types}" if results else ""}
    }}"""


def printed(module, **options):
    Printer(stream := StringIO(), **options).print_op(module)
    return stream.getvalue()


@pytest.mark.parametrize("op", [*nv.NV.operations, *TILE_FORMS.values()], ids=lambda op: op.name)
def test_the_documented_example_round_trips(op):
    module = read(program_around(op)).module
    assert any(type(inner) is op for inner in module.walk())
    for text in (printed(module), printed(module, print_generic_format=True)):
        again = read(text).module
        assert again.is_structurally_equivalent(module)
        assert printed(again) == printed(module)


def test_the_documented_examples_compile():
    ops = [op for op in nv.NV.operations if op is not nv.CudaSourceOp]
    # A function on tiles exists only inlined in a kernel.
    ops = [op for op in ops if "!nv.tile<" not in example_of(op)]
    ops = [op for op in ops if op not in FOR_WARPGROUPS]
    assert "fill" in compile_cubin("\n".join(map(program_around, ops))).resources


FOR_WARPGROUPS = (
    nv.SetMaxRegistersOp,
    nv.WgmmaFenceOp,
    nv.WgmmaOp,
    nv.WgmmaCommitOp,
    nv.WgmmaWaitOp,
)


def test_the_documented_warpgroup_examples_compile_in_one_kernel():
    tile = "memref<64x64xf16, #nv.swizzle<128>, #nv.memory<shared>>"
    sums, examples = "memref<32xf32, #nv.memory<register>>", map(example_of, FOR_WARPGROUPS)
    text = f"""nv.kernel @k(%y: memref<1xf32>, %k: index, %j: index, %is_later: i1)
        block_size(256) {{
      %i = nv.constant 0 : index
      %a = nv.alloc : {tile} %b = nv.alloc : {tile} %acc = nv.alloc : {sums}
      {" ".join(examples)}
      nv.wgmma_wait 0
      %sum = nv.load %acc[%i] : {sums}
      nv.store %sum, %y[%i] : memref<1xf32>
    }}"""
    ptx = compile_cubin(text, arch="sm_90a").ptx
    for name in ("setmaxnreg", "wgmma.fence", "wgmma.mma_async", "wgmma.commit", "wgmma.wait"):
        assert name in ptx


@pytest.mark.parametrize("attribute", list(nv.NV.attributes), ids=lambda cls: cls.name)
def test_the_documented_attribute_round_trips(attribute):
    example = example_of(attribute)
    assert attribute.name in example
    assert str(Parser(make_context(), example).parse_attribute()) == example


def test_constructors_infer_their_result_types():
    pair = nv.StructType({"key": i32, "value": f32})
    kernel = nv.KernelOp("k", [MemRefType(f32, [8]), f32, i32, C32.type], restrict=[0])
    buffer, x, n, z = kernel.args
    with ImplicitBuilder(kernel.body):
        i, count = nv.IdOp("TIDx"), nv.ConstantOp(1, UI32.type)
        vector = nv.LoadOp(buffer, [i], lanes=4, hint="nc")
        both = nv.ConstructOp([n, x], pair)
        pointer = nv.AddressOp(buffer, [i])
        slots = nv.AllocOp(MemRefType(UI64.type, [1], memory_space=nv.MemoryAttr(nv.Memory.SHARED)))
        barrier = nv.SmemAddressOp(slots, [i])
        less = nv.LtOp(x, x)
        loop = nv.ForOp(i, i, i, [x])
        with ImplicitBuilder(loop.body) as (_, carried):
            nv.YieldOp(carried)
        before, after = Region(Block(arg_types=[f32])), Region(Block(arg_types=[i32]))
        with ImplicitBuilder(before):
            nv.ConditionOp(less, n)
        with ImplicitBuilder(after):
            nv.YieldOp(x)
        inferred = [
            (i, INDEX.type),
            (vector, VectorType(f32, [4])),
            (nv.CastOp(vector, f16), VectorType(f16, [4])),
            (nv.IsNanOp(vector), VectorType(i1, [4])),
            (nv.AbsOp(z), f32),
            (nv.ComplexOp(x, x), C32.type),
            (nv.ClampOp(n, n, n), i32),
            (nv.WhereOp(less, both, both), pair),
            (nv.SplatOp(n, 3), VectorType(i32, [3])),
            (nv.ConstructOp([x, x]), nv.ArrayType(2, f32)),
            (nv.ExtractOp(both, "value"), f32),
            (nv.InsertOp(x, vector, i), VectorType(f32, [4])),
            (nv.OffsetOp(pointer, i), nv.PointerType(f32)),
            (nv.DereferenceOp(pointer), f32),
            (nv.DimOp(buffer, 0), INDEX.type),
            (nv.AtomicOp("add", x, buffer, [i]), f32),
            (nv.AtomicCasOp(x, x, buffer, [i]), f32),
            (nv.ShuffleOp("xor", z, n, width=8, mask=count), C32.type),
            (nv.VoteOp("ballot", less), UI32.type),
            (nv.ElectSyncOp(), i1),
            (nv.MBarrierArriveExpectTxOp(barrier, count), UI64.type),
            (loop, f32),
            (nv.WhileOp([x], before, after), i32),
        ]
    assert [op.results[0].type for op, _ in inferred] == [type for _, type in inferred]
    assert "k" in compile_cubin(ModuleOp([kernel])).resources


def test_signed_and_signless_integers_lower_alike():
    text = "func.func @f(%a: T) -> T {\n %r = nv.div %a, %a : T\n func.return %r : T\n}"
    assert cuda(text.replace("T", "si16")) == cuda(text.replace("T", "i16"))

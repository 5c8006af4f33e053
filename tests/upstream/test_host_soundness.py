"""Cases in which a host program must not assume the best about its buffers, sizes and scalars."""

import sys
import warnings
from functools import cache

import numpy as np
import pytest

from support.mlir import OnTheHost
from support.random_hosts import RandomHost
from xdsl_nv.runtime import ArgumentError, CompileError, KernelFault, compile_cubin, load
from xdsl_nv.runtime.compile.source import read

SAME, REVERSED = "affine_map<(i) -> (i)>", "affine_map<(i) -> (599 - i)>"
MAPS = 'indexing_maps = [{}], iterator_types = ["parallel"]'.format
NUMBERS = "\n".join(f"%c{n} = arith.constant {n} : index" for n in (0, 1, 2, 599, 600))
TYPES = """!v = memref<600xi32>
!d = memref<?xi32>
!s = memref<4xi32, strided<[1], offset: ?>>
"""
REVERSE = f"""linalg.generic {{{MAPS(f"{REVERSED}, {SAME}")}}} ins(%u : !v) outs(%y : !v) {{
  ^bb0(%a: i32, %o: i32): linalg.yield %a : i32 }}"""
TEXT = f"""{TYPES}
memref.global "private" @state : !v = dense<0>
func.func @global_in_body(%x: !v, %y: !v) {{
  %g = memref.get_global @state : !v
  linalg.copy ins(%x : !v) outs(%g : !v)
  linalg.generic {{{MAPS(SAME)}}} outs(%y : !v) {{ ^bb0(%o: i32):
    %h = memref.get_global @state : !v
    %i = linalg.index 0 : index
    %j = affine.apply {REVERSED}(%i)
    %v = memref.load %h[%j] : !v
    linalg.yield %v : i32
  }}
  return
}}
func.func @switch(%x: !v, %y: !v) {{ {NUMBERS}
  %t = memref.alloc() : !v
  %u = scf.index_switch %c1 -> !v default {{ scf.yield %t : !v }}
  linalg.copy ins(%x : !v) outs(%t : !v)
  {REVERSE}
  return
}}
func.func @select(%x: !v, %y: !v, %c: i1, %n: i32) {{ {NUMBERS}
  %u = arith.select %c, %x, %x : !v
  memref.store %n, %x[%c0] : !v
  scf.parallel (%i) = (%c0) to (%c600) step (%c1) {{
    %j = affine.apply {REVERSED}(%i)
    %v = memref.load %u[%j] : !v
    memref.store %v, %y[%i] : !v
  }}
  return
}}
func.func @steps(%x: !v, %y: !v, %z: !v) {{ {NUMBERS}
  scf.for %i = %c0 to %c2 step %c1 {{
    linalg.add ins(%x, %x : !v, !v) outs(%y : !v)
    linalg.add ins(%x, %y : !v, !v) outs(%z : !v)
    %last = memref.load %z[%c599] : !v
    memref.store %last, %x[%c0] : !v
  }}
  return
}}
func.func @permute(%x: !v, %y: !v) {{
  %u = memref.alloc() : !v
  linalg.generic {{{MAPS(SAME)}}} outs(%u : !v) {{ ^bb0(%o: i32):
    %i = linalg.index 0 : index
    %j = affine.apply affine_map<(i) -> (i * 7 mod 600)>(%i)
    %v = memref.load %x[%j] : !v
    linalg.yield %v : i32
  }}
  {REVERSE}
  return
}}
func.func @checked(%at: !v, %table: !v, %y: !v) {{
  %limit = arith.constant 600 : i32
  %t = memref.alloc() : !v
  linalg.generic {{{MAPS(f"{SAME}, {SAME}")}}} ins(%at : !v) outs(%t : !v) {{
  ^bb0(%a: i32, %o: i32):
    %fits = arith.cmpi ult, %a, %limit : i32
    cf.assert %fits, "bad index"
    linalg.yield %a : i32
  }}
  linalg.generic {{{MAPS(f"{SAME}, {REVERSED}, {SAME}")}}} ins(%at, %at : !v, !v) outs(%y : !v) {{
  ^bb0(%a: i32, %b: i32, %o: i32):
    %i = arith.index_cast %b : i32 to index
    %v = memref.load %table[%i] : !v
    %sum = arith.addi %a, %v : i32
    linalg.yield %sum : i32
  }}
  return
}}
func.func @scalars(%a: f32, %b: f16, %v: vector<3xf32>, %t: tensor<1xi8>)
    -> (f32, f16, vector<3xf32>) {{
  return %a, %b, %v : f32, f16, vector<3xf32>
}}
func.func @slices(%x: tensor<?xi32>, %n: index) -> (tensor<?xi32>, tensor<?xi32>, tensor<?xi32>) {{
  %y = arith.addi %x, %x : tensor<?xi32>
  %s = tensor.extract_slice %y[0] [%n] [1] : tensor<?xi32> to tensor<?xi32>
  return %s, %y, %y : tensor<?xi32>, tensor<?xi32>, tensor<?xi32>
}}
func.func @guarded(%y: memref<i32>, %steps: index, %n: index, %fits: i1) {{ {NUMBERS}
  %one = arith.constant 1 : i32
  %first = memref.alloc() : !v
  linalg.fill ins(%one : i32) outs(%first : !v)
  scf.for %i = %c0 to %steps step %c1 {{
    %t = memref.alloc(%n) : !d
    memref.store %one, %t[%i] : !d
  }}
  cf.assert %fits, "too long"
  %u = memref.alloc(%n) : !d
  memref.store %one, %u[%c0] : !d
  %v = memref.load %first[%c0] : !v
  memref.store %v, %y[] : memref<i32>
  return
}}"""


@cache
def program(device):
    return load(TEXT, device)


@pytest.fixture
def x():
    return np.arange(600, dtype="i4")


@pytest.mark.parametrize("name", ["global_in_body", "switch"])
def test_a_second_name_for_a_buffer_is_not_fused_with_the_first(name, x, device):
    program(device)[name](x, y := np.zeros_like(x))
    assert (y == x[::-1]).all()


def test_a_store_and_a_parallel_loop_may_reach_one_buffer_under_two_names(x, device):
    program(device)["select"](x, y := np.zeros_like(x), True, 77)
    assert y.tolist() == [*range(599, 0, -1), 77]


def test_arguments_may_overlap_where_one_kernel_allows_it(x, device):
    a, z = x.copy(), np.zeros_like(x)
    program(device)["steps"](a, a, z)
    assert a.tolist() == [8 * 599, *(4 * x[1:])]
    assert z.tolist() == [16 * 599, *(8 * x[1:])]
    program(device)["permute"](a := x.copy(), a)
    assert (a == x[x * 7 % 600][::-1]).all()


@pytest.mark.parametrize("position", [0, 599])
def test_an_assertion_guards_an_access_that_another_thread_makes(position, x):
    (at := x.copy())[position] = 1 << 20
    with pytest.raises(KernelFault, match="fails the assertion: bad index"):
        program("cpu")["checked"](at, x, np.zeros_like(x))


def test_a_scalar_argument_is_returned_as_its_type_holds_it():
    a, b, v = program("cpu")["scalars"](0.1, 0.1, [0.1, 2, 3], np.zeros(1, "i1"))
    assert (a, b) == (float(np.float32(0.1)), float(np.float16(0.1)))
    assert v.tobytes() == np.float32([0.1, 2, 3]).tobytes()


@pytest.mark.parametrize(("length", "kept"), [(0, 0), (5, 0), (5, 2), (5, 5)])
def test_results_share_no_memory(length, kept, x):
    part, one, other = program("cpu")["slices"](x[:length], kept)
    assert one.tolist() == other.tolist() == (2 * x[:length]).tolist()
    assert part.tolist() == (2 * x[:kept]).tolist()
    assert not any(np.shares_memory(*pair) for pair in [(part, one), (one, other), (part, other)])


def test_a_size_is_not_allocated_ahead_of_what_guards_it():
    guarded, y = program("cpu")["guarded"], np.zeros((), "i4")
    with pytest.raises(ArgumentError, match="too long"):
        guarded(y, 0, 1 << 55, False)
    guarded(y, 2, 2, True)
    assert y == 1


@pytest.mark.parametrize(
    "use",
    [
        """%r = memref.reinterpret_cast %p to offset: [0], sizes: [4], strides: [1]
          : !s to memref<4xi32>
        %v = memref.load %r[%n] : memref<4xi32>""",
        """%r:4 = memref.extract_strided_metadata %p : !s -> memref<i32>, index, index, index
        %v = arith.index_cast %r#1 : index to i32""",
    ],
    ids=["reinterpret_cast", "metadata"],
)
def test_the_offset_of_a_carried_view_is_refused(use):
    text = f"""{TYPES} func.func @main(%x: !v, %c: i1, %n: index) -> i32 {{
      %a = memref.subview %x[%n] [4] [1] : !v to !s
      %p = arith.select %c, %a, %a : !s
      {use}
      return %v : i32
    }}"""
    with pytest.raises(CompileError, match=r"(?s)<string>:7:.*needs the offset of a view"):
        load(text, "cpu")


def test_temporaries_may_have_more_bytes_together_than_index_bits_count():
    large = "memref<400000000xi32>"
    text = f"""func.func @main(%c: i1, %n: i32) -> i32 {{ {NUMBERS}
      %a = memref.alloc() : {large}
      %b = memref.alloc() : {large}
      memref.store %n, %a[%c1] : {large}
      memref.store %n, %b[%c1] : {large}
      %u = memref.load %a[%c1] : {large}
      %v = memref.load %b[%c1] : {large}
      %sum = arith.addi %u, %v : i32
      return %sum : i32
    }}"""
    assert load(text, "cpu", index_bits=32, checks=False)["main"](True, 21) == 42


def _fills(count, type="memref<8xi32>"):
    parameters = "".join(f", %y{n}: {type}" for n in range(count))
    fills = "\n".join(f"linalg.fill ins(%x : i32) outs(%y{n} : {type})" for n in range(count))
    return f"func.func @f(%x: i32{parameters}) {{\n{fills}\nreturn\n}}"


def _converted(text):
    (parsed := read(text)).convert(64, prefers_kernels=False)
    return parsed.module


def test_fusion_leaves_room_in_a_launch_for_its_parameters():
    launches = [op for op in _converted(_fills(300)).walk() if op.name == "nv.launch"]
    assert [len(op.arguments) for op in launches] == [129, 129, 45]


TIME_LOOP = f"""{TYPES} func.func @heat(%u: !v, %y: !v) {{ {NUMBERS.replace(chr(10), " ")}
  scf.for %t = %c0 to %c2 step %c1 {{
    {REVERSE}
    linalg.copy ins(%y : !v) outs(%u : !v)
  }}
  return
}}"""


def test_a_kernel_whose_parallel_work_gets_one_block_gives_a_warning():
    message = r"<string>:6:5: linalg.generic: runs on one block.*@heat.*nv-make-host-programs"
    with pytest.warns(UserWarning, match=message) as given:
        compile_cubin(read(TIME_LOOP), "sm_80")
    assert len(given) == 1


def test_work_that_gets_the_whole_grid_gives_no_warning():
    tiled = TIME_LOOP.replace("scf.for %t = %c0 to %c2 step %c1", "scf.forall (%t) in (1)")
    with warnings.catch_warnings(action="error"):
        _converted(TIME_LOOP)
        for text in (tiled, _fills(2)):
            read(text).convert(64, prefers_kernels=True)


def _calls_to_convert(text):
    """A count of Python's calls is a measure of time that does not depend on the machine."""
    calls, parsed = 0, read(text)

    def count(*_):
        nonlocal calls
        calls += 1

    sys.setprofile(count)
    try:
        parsed.convert(64, prefers_kernels=False)
    finally:
        sys.setprofile(None)
    return calls


def _in_a_loop(count):
    updates = "\n".join(
        f"%t{n + 1} = memref.alloc() : !v\nlinalg.add ins(%t{n}, %t0 : !v, !v) outs(%t{n + 1} : !v)"
        for n in range(count)
    )
    return f"""{TYPES} func.func @f(%x: !v) {{ {NUMBERS}
      %r = scf.for %i = %c0 to %c2 step %c1 iter_args(%t0 = %x) -> !v {{
        {updates}
        scf.yield %t{count} : !v
      }}
      linalg.copy ins(%r : !v) outs(%x : !v)
      return
    }}"""


@pytest.mark.long
@pytest.mark.parametrize("make", [_fills, _in_a_loop])
def test_the_time_to_convert_is_linear(make):
    _converted(make(2))  # The rules are imported.
    assert _calls_to_convert(make(800)) < 4.2 * _calls_to_convert(make(200))


def _compare_with_mlir(seeds, **options):
    functions = [*map(RandomHost, seeds)]
    text = "".join(function.text for function in functions)
    ours, theirs = load(text, "cpu", **options), OnTheHost(text)
    for function in functions:
        for seed in range(3):
            found, expected = function.arguments(seed), function.arguments(seed)
            ours[function.name](*found)
            theirs[function.name](*expected)
            np.testing.assert_array_equal(found[:-1], expected[:-1], function.name)


def test_random_host_programs_give_what_mlir_does():
    _compare_with_mlir([4])


@pytest.mark.long
@pytest.mark.parametrize(("first", "index_bits"), [(10, 64), (20, 32)])
def test_more_random_host_programs_give_what_mlir_does(first, index_bits):
    _compare_with_mlir(range(first, first + 10), index_bits=index_bits)

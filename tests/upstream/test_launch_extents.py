"""Each launch of a kernel has its own shape, so no extent is passed from one to the next."""

from xdsl_nv.runtime import compile_cubin


def test_two_launches_take_only_the_arguments_and_the_temporary():
    text = """!m = memref<40x40xf32>
    func.func @f(%x: !m) {
      %t = memref.alloc() : !m
      linalg.transpose ins(%x : !m) outs(%t : !m) permutation = [1, 0]
      linalg.sub ins(%t, %x : !m, !m) outs(%x : !m)
      return
    }"""
    abi = compile_cubin(text).abi
    assert {name: len(kernel.arguments) for name, kernel in abi.items()} == {"f": 2, "f_part2": 2}

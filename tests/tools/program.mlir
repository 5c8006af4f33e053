!ints = memref<?xi32>
!spaced = memref<?xi32, strided<[?]>>

// The mock of the driver does what this kernel does.
nv.kernel @add(%x: !ints, %y: !ints {nv.restrict}, %amount: i32) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %count = nv.dim %x, 0 : !ints
  nv.for TIDx %i = %c0 to %count step %c1 {
    %value = nv.load %x[%i] : !ints
    %sum = nv.add %value, %amount : i32
    nv.store %sum, %y[%i] : !ints
  }
}

nv.global constant @amounts : memref<4xi32> = "01000000fbffff7fecffffff00000000"

// Adds amounts[which] in each step. Gives the sums and the first of them.
nv.host @"add.steps"(%x: !ints, %steps: index, %which: index) -> (!ints, i32) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %count = nv.dim %x, 0 : !ints
  %amounts = nv.host.get_global @amounts -> memref<4xi32>
  %amount = nv.load %amounts[%which] : memref<4xi32>
  %sums = nv.for %step = %c0 to %steps step %c1 iter_args(%old = %x) -> (!ints) {
    %new = nv.host.alloc %count : index -> !ints
    nv.launch @add(%old, %new, %amount) : !ints, !ints, i32
    nv.yield %new : !ints
  }
  %is_short = nv.lt %steps, %count : index
  nv.assert %is_short, "too many steps"
  %first = nv.load %sums[%c0] : !ints
  nv.host.return %sums, %first : !ints, i32
}

// Adds each power of two below the limit, from one buffer to the other and back.
nv.host @reach(%x: !ints {nv.restrict}, %y: !ints, %limit: i32, %start: index) {
  %c0 = nv.constant 0 : index
  %back = nv.constant -2 : index
  %one = nv.constant 1 : i32
  %last, %other, %past = nv.while (%a = %x, %b = %y, %power = %one)
      : (!ints, !ints, i32) -> (!ints, !ints, i32) {
    %is_low = nv.lt %power, %limit : i32
    nv.condition(%is_low) %a, %b, %power : !ints, !ints, i32
  } do (%from, %to, %amount) {
    nv.launch @add(%from, %to, %amount) : !ints, !ints, i32
    %twice = nv.add %amount, %amount : i32
    nv.yield %to, %from, %twice : !ints, !ints, i32
  }
  %is_zero = nv.eq %start, %c0 : index
  nv.if %is_zero {
    nv.host.copy %last, %other : !ints, !ints
  } else {
    %some = nv.host.view %last, %start, %back : !ints, index, index -> memref<2xi32, strided<[?]>>
    nv.host.print %some : memref<2xi32, strided<[?]>>
  }
  nv.host.return
}

nv.kernel @interleaved(%x: !spaced, %y: !spaced {nv.restrict}) {}

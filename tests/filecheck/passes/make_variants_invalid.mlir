// RUN: not xdsl-opt -p 'nv-make-variants{variants=true}' %s 2>&1 | filecheck %s

// CHECK: is not ready for nv-make-variants; run nv-specialize first
nv.kernel @k(%n: index {nv.specialize = #nv.values<2, 5>}) {}

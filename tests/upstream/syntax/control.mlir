module @named attributes {torch.debug_module_name = "M", dlti.dl_spec = #dlti.dl_spec<index = 32 : i32>} {
func.func private @declared(memref<*xf32>) attributes {llvm.emit_c_interface}

func.func public @"any name"(%x: f32 {jax.arg_info = "x"}) -> (f32 {jax.result_info = ""})
    attributes {no_inline, linkage = #llvm.linkage<internal>} {
  %0 = call @"any name"(%x) {no_inline} : (f32) -> f32
  return %0 : f32
}

func.func @structured(%i: index, %n: i32, %b: i1, %f: f32, %t: tensor<8xf32>) {
  scf.for %k = %i to %i step %i { } {note}
  %0:2 = scf.for %k = %n to %n step %n iter_args(%p = %f, %q = %b) -> (f32, i1) : i32 {
    scf.yield %p, %q : f32, i1
  }
  scf.if %b { }
  scf.if %b { func.call @structured(%i, %n, %b, %f, %t) : (index, i32, i1, f32, tensor<8xf32>) -> () } else { }
  %1 = scf.if %b -> f32 { scf.yield %f : f32 } else { scf.yield %0#0 : f32 }
  %2 = scf.while (%p = %f) : (f32) -> i32 {
    scf.condition(%b) %n : i32
  } do {
  ^bb0(%q: i32):
    scf.yield %f : f32
  } attributes {note}
  scf.while : () -> () { scf.condition(%b) } do { scf.yield }
  %3 = scf.execute_region -> f32 { cf.br ^end  ^end: scf.yield %f : f32 }
  %4 = scf.index_switch %i -> f32
    case 2 { scf.yield %f : f32 }
    case -5 { scf.yield %1 : f32 }
    default { scf.yield %3 : f32 }
  scf.index_switch %i case 1 { scf.yield } default { }
  scf.parallel (%k, %l) = (%i, %i) to (%i, %i) step (%i, %i) { }
    {mapping = [#gpu.loop_dim_map<processor = block_x, map = (d0) -> (d0), bound = (d0) -> (d0)>]}
  %5:2 = scf.parallel (%k) = (%i) to (%i) step (%i) init (%f, %n) -> (f32, i32) {
    scf.reduce(%f, %n : f32, i32) {
    ^bb0(%p: f32, %q: f32):
      scf.reduce.return %p : f32
    }, {
    ^bb0(%p: i32, %q: i32):
      scf.reduce.return %q : i32
    }
  }
  scf.forall (%k, %l) in (4, %i) { } {mapping = [#gpu.block<y>, #gpu.block<x>]}
  %6 = scf.forall (%k) = (%i) to (8) step (2) shared_outs(%o = %t) -> (tensor<8xf32>) {
    %part = tensor.extract_slice %o[%k] [2] [1] : tensor<8xf32> to tensor<2xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %part into %o[%k] [2] [1] : tensor<2xf32> into tensor<8xf32>
    }
  }
  return
}

func.func @branches(%n: i32, %b: i1, %f: f32) {
  cf.assert %b, "café \"closed\"\n"
  cf.br ^defines
^uses(%p: f32):
  %sum = arith.addf %later, %p : f32
  cf.cond_br %b weights([1, 9]), ^uses(%sum : f32), ^choose
^defines:
  %later = arith.negf %f : f32
  cf.cond_br %b, ^choose, ^uses(%f : f32)
^choose:
  cf.switch %n : i32, [default: ^uses(%f : f32), -1: ^last, 7: ^two(%n, %later : i32, f32)]
^two(%q: i32, %r: f32):
  cf.switch %q : i32, [default: ^last]
^last:
  return
}

func.func @affine(%x: memref<?x?xf32>, %i: index, %j: index, %f: f32) {
  %0 = affine.apply affine_map<(d)[s] -> (d * s + 1)>(%i)[%j]
  %1 = affine.min affine_map<()[s] -> (s, 4)>()[%j]
  %2 = affine.max affine_map<(d) -> (d, -d)>(%j)
  affine.for %k = -2 to %i step 3 {
    %v = affine.load %x[symbol(%j) + %k floordiv 2, %k * 3 - 1] : memref<?x?xf32>
    affine.store %v, %x[%k mod 4, 0] : memref<?x?xf32>
    %w = affine.vector_load %x[%k, %k] : memref<?x?xf32>, vector<4xf32>
    affine.vector_store %w, %x[symbol(%i), %k] : memref<?x?xf32>, vector<4xf32>
    affine.if affine_set<(d)[s] : (d - s >= 0, d == 0)>(%k)[%i] { }
    %u = affine.if affine_set<(d) : (d >= 0)>(%k) -> f32 { affine.yield %v : f32 } else { affine.yield %f : f32 }
    %3 = affine.for %l = max affine_map<(d) -> (d, 0)>(%k) to min affine_map<(d)[s] -> (d + 4, s)>(%k)[%j]
        iter_args(%p = %f) -> f32 {
      affine.yield %p : f32
    }
    %4:2 = affine.parallel (%l, %m) = (max(%k, 0), 1) to (symbol(%i), min(%k + 2, symbol(%i), 9))
        step (2, 1) reduce ("addf", "maximumf") -> (f32, f32) {
      affine.yield %f, %v : f32, f32
    }
  }
  affine.parallel (%k) = (0) to (8) { }
  %5:3 = affine.delinearize_index %i into (2, %j, 4) : index, index, index
  %6 = affine.linearize_index disjoint [%i, %j] by (%j, 4) : index
  %7 = affine.linearize_index [%i, %j] by (4) : index
  return
}
}

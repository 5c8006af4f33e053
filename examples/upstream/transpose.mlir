// y = x transposed, through a padded tile in workgroup memory (space 3). Launch it on a grid of
// (columns / 32, rows / 32), rounded up. xDSL reads the gpu dialect only in generic form.
!matrix = memref<?x?xf32>
!tile = memref<32x33xf32, 3>

"builtin.module"() ({
  "gpu.module"() <{sym_name = "kernels"}> ({
    "gpu.func"() <{function_type = (!matrix, !matrix) -> ()}> ({
    ^bb0(%x: !matrix, %y: !matrix):
      %tile = memref.alloc() : !tile
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c8 = arith.constant 8 : index
      %c32 = arith.constant 32 : index
      %rows = memref.dim %x, %c0 : !matrix
      %cols = memref.dim %x, %c1 : !matrix
      %lane = "gpu.thread_id"() <{dimension = #gpu<dim x>}> : () -> index
      %first = "gpu.thread_id"() <{dimension = #gpu<dim y>}> : () -> index
      %across = "gpu.block_id"() <{dimension = #gpu<dim x>}> : () -> index
      %down = "gpu.block_id"() <{dimension = #gpu<dim y>}> : () -> index
      %left = arith.muli %across, %c32 : index
      %top = arith.muli %down, %c32 : index
      scf.for %step = %c0 to %c32 step %c8 {
        %line = arith.addi %first, %step : index
        %r = arith.addi %top, %line : index
        %c = arith.addi %left, %lane : index
        %has_row = arith.cmpi slt, %r, %rows : index
        %has_col = arith.cmpi slt, %c, %cols : index
        %is_inside = arith.andi %has_row, %has_col : i1
        scf.if %is_inside {
          %value = memref.load %x[%r, %c] : !matrix
          memref.store %value, %tile[%line, %lane] : !tile
        }
      }
      "gpu.barrier"() : () -> ()
      scf.for %step = %c0 to %c32 step %c8 {
        %line = arith.addi %first, %step : index
        %r = arith.addi %top, %lane : index
        %c = arith.addi %left, %line : index
        %has_row = arith.cmpi slt, %r, %rows : index
        %has_col = arith.cmpi slt, %c, %cols : index
        %is_inside = arith.andi %has_row, %has_col : i1
        scf.if %is_inside {
          %value = memref.load %tile[%lane, %line] : !tile
          memref.store %value, %y[%c, %r] : !matrix
        }
      }
      "gpu.return"() : () -> ()
    }) {gpu.kernel, sym_name = "transpose", gpu.known_block_size = array<i32: 32, 8, 1>} : () -> ()
  }) : () -> ()
}) {gpu.container_module} : () -> ()

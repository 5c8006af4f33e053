// For each query, its k nearest points and their squared distances, nearest first. There is a
// variant for each dimension and each k, in which the loops over them unroll, so that the query
// and the list so far stay in registers.
!points = memref<?x?xf32>
!numbers = memref<?x?xi32>
!own = memref<?xf32, #nv.memory<register>>
!own_numbers = memref<?xi32, #nv.memory<register>>

nv.kernel @nearest(%queries: !points, %points: !points, %distances: !points, %found: !numbers,
                   %d: index {nv.specialize = #nv.range<1, 8>},
                   %k: index {nv.specialize = #nv.range<1, 32>}) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  %chunk = nv.constant 128 : index
  %zero = nv.constant 0.0 : f32
  %far = nv.constant inf : f32
  %none = nv.constant -1 : i32
  %query_count = nv.dim %queries, 0 : !points
  %point_count = nv.dim %points, 0 : !points
  %last = nv.sub %k, %c1 : index
  nv.for BIDx %begin = %c0 to %query_count step %chunk {
    %past = nv.add %begin, %chunk : index
    %end = nv.min %past, %query_count : index
    nv.for TIDx %q = %begin to %end step %c1 {
      %query = nv.alloc (%d) : !own
      %best = nv.alloc (%k) : !own
      %which = nv.alloc (%k) : !own_numbers
      nv.for %i = %c0 to %d step %c1 {
        %coordinate = nv.load %queries[%q, %i] : !points
        nv.store %coordinate, %query[%i] : !own
      }
      nv.for %j = %c0 to %k step %c1 {
        nv.store %far, %best[%j] : !own
        nv.store %none, %which[%j] : !own_numbers
      }
      nv.for %p = %c0 to %point_count step %c1 {
        %distance = nv.for %i = %c0 to %d step %c1 iter_args(%sum = %zero) -> (f32) {
          %theirs = nv.load %points[%p, %i] : !points
          %ours = nv.load %query[%i] : !own
          %gap = nv.sub %theirs, %ours : f32
          %square = nv.mul %gap, %gap : f32
          %more = nv.add %sum, %square : f32
          nv.yield %more : f32
        }
        %worst = nv.load %best[%last] : !own
        %enters = nv.lt %distance, %worst : f32
        nv.if %enters {
          // It takes the first place that it beats, and each later one moves down.
          %number = nv.cast %p : index to i32
          %dropped:2 = nv.for %j = %c0 to %k step %c1
              iter_args(%held = %distance, %held_number = %number) -> (f32, i32) {
            %old = nv.load %best[%j] : !own
            %old_number = nv.load %which[%j] : !own_numbers
            %moves = nv.lt %distance, %old : f32
            nv.if %moves {
              nv.store %held, %best[%j] : !own
              nv.store %held_number, %which[%j] : !own_numbers
            }
            %next = nv.where %moves, %old, %held : f32
            %next_number = nv.where %moves, %old_number, %held_number : i32
            nv.yield %next, %next_number : f32, i32
          }
        }
      } {nv.unroll = 1}
      nv.for %j = %c0 to %k step %c1 {
        %distance = nv.load %best[%j] : !own
        %number = nv.load %which[%j] : !own_numbers
        nv.store %distance, %distances[%q, %j] : !points
        nv.store %number, %found[%q, %j] : !numbers
      }
    }
  }
}

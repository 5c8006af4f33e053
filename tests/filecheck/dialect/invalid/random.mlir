// RUN: %errors %s | filecheck %s

// CHECK: nv.rng_uniform: gives f16, bf16, f32 or f64, not i32
nv.kernel @k(%s: ui64, %i: index) {
  %r = nv.rng_uniform %s, %s, %i : i32
}

// -----

// CHECK: nv.rng_uniform: the seed must be ui64 or i64, not index
nv.kernel @k(%s: ui64, %i: index) {
  %r = nv.rng_uniform %i, %s, %i : f32
}

// -----

// CHECK: nv.rng_uniform: the offset must be ui64 or i64, not index
nv.kernel @k(%s: ui64, %i: index) {
  %r = nv.rng_uniform %s, %i, %i : f32
}

// -----

// CHECK: nv.rng_normal_standard: the element must be index, not ui64
nv.kernel @k(%s: ui64, %i: index) {
  %r = nv.rng_normal_standard %s, %s, %s : f32
}

// -----

// CHECK: nv.rng_uniform_range: takes the seed, the offset, the element, the low end, the high end
nv.kernel @k(%s: ui64, %i: index) {
  %r = nv.rng_uniform_range %s, %s, %i : f32
}

// -----

// CHECK: nv.rng_uniform: takes the seed, the offset, the element
nv.kernel @k(%s: ui64, %i: index) {
  %r = "nv.rng_uniform"(%s, %s, %i, %i) : (ui64, ui64, index, index) -> f32
}

// -----

// CHECK: nv.rng_normal_general: the mean must be f32, not f64
nv.kernel @k(%s: ui64, %i: index, %x: f64) {
  %r = nv.rng_normal_general %s, %s, %i, %x, %x : f32
}

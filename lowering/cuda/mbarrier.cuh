// Barriers in shared memory.

//@ mbarrier::init
__device__ inline void init(uint32_t barrier, uint32_t count) {
#if NV_CPU
  __cpu::machine->mbarrierInit(barrier, count);
#else
  asm volatile("mbarrier.init.shared.b64 [%0], %1;" :: "r"(barrier), "r"(count) : "memory");
#endif
}

//@ mbarrier::inval
__device__ inline void inval(uint32_t barrier) {
#if NV_CPU
  __cpu::machine->mbarrierInval(barrier);
#else
  asm volatile("mbarrier.inval.shared.b64 [%0];" :: "r"(barrier) : "memory");
#endif
}

//@ mbarrier::arrive
__device__ inline uint64_t arrive(uint32_t barrier) {
#if NV_CPU
  return __cpu::machine->mbarrierArrive(barrier, 0);
#else
  uint64_t state;
  asm volatile("mbarrier.arrive.shared.b64 %0, [%1];" : "=l"(state) : "r"(barrier) : "memory");
  return state;
#endif
}

//@ mbarrier::arriveExpectTX
__device__ inline uint64_t arriveExpectTX(uint32_t barrier, uint32_t bytes) {
#if NV_CPU
  return __cpu::machine->mbarrierArrive(barrier, bytes);
#else
  uint64_t state;
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 %0, [%1], %2;"
               : "=l"(state) : "r"(barrier), "r"(bytes) : "memory");
  return state;
#endif
}

//@ own mbarrier::isComplete
__device__ inline bool isComplete(uint32_t barrier, uint64_t state) {
  uint32_t done;
#if NV_SM >= 90
  asm volatile("{ .reg .pred p; mbarrier.try_wait.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
               : "=r"(done) : "r"(barrier), "l"(state) : "memory");
#else
  // ptxas crashes if the state is a kernel parameter; this mask is never 0, but hides its origin.
  uint32_t ownLane;
  asm("mov.u32 %0, %%lanemask_eq;" : "=r"(ownLane));
  asm volatile("{ .reg .pred p; mbarrier.test_wait.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
               : "=r"(done) : "r"(barrier), "l"(ownLane ? state : 0) : "memory");
#endif
  return done != 0;
}

//@ mbarrier::wait
__device__ inline void wait(uint32_t barrier, uint64_t state) {
#if NV_CPU
  __cpu::machine->mbarrierWait(barrier, state);
#else
  while (!mbarrier::isComplete(barrier, state)) {}
#endif
}

//@ own mbarrier::isParityComplete
__device__ inline bool isParityComplete(uint32_t barrier, uint32_t parity) {
  uint32_t done;
#if NV_SM >= 90
  asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2;"
               " selp.u32 %0, 1, 0, p; }" : "=r"(done) : "r"(barrier), "r"(parity) : "memory");
#else
  asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], %2;"
               " selp.u32 %0, 1, 0, p; }" : "=r"(done) : "r"(barrier), "r"(parity) : "memory");
#endif
  return done != 0;
}

//@ mbarrier::waitParity
__device__ inline void waitParity(uint32_t barrier, uint32_t parity) {
#if NV_CPU
  __cpu::machine->mbarrierWaitParity(barrier, parity);
#else
  while (!mbarrier::isParityComplete(barrier, parity)) {}
#endif
}

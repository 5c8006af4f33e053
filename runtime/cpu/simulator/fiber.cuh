// Stacks, and switching between them.
#pragma once
#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <functional>
#include <new>

#include "../machine.cuh"

namespace __cpu {

// Address space that takes memory only where it is touched.
class Mapping {
 public:
  const u64 bytes;
  char* const begin;

  explicit Mapping(u64 bytes)
      : bytes(bytes),
        begin((char*)mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) {
    if (begin == MAP_FAILED) throw std::bad_alloc();
#ifdef MADV_NOHUGEPAGE
    madvise(begin, bytes, MADV_NOHUGEPAGE);
#endif
  }
  Mapping(const Mapping&) = delete;
  ~Mapping() { munmap(begin, bytes); }
};

// A context only starts a fiber. Switching by _longjmp spares swapcontext's two system calls.
class Fiber {
 public:
  const Mapping stack;

  // `body` must never return.
  Fiber(u64 stackBytes, std::function<void(Fiber&)> body) : stack(stackBytes), body(body) {}

  // Runs the fiber until it pauses.
  __attribute__((noinline)) void resume() {
    if (_setjmp(outside)) return;
    if (hasStarted) _longjmp(inside, 1);
    hasStarted = true;
    ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = stack.begin;
    context.uc_stack.ss_size = stack.bytes;
    context.uc_link = nullptr;
    // Its arguments are ints.
    makecontext(&context, (void (*)())start, 2, (u32)((u64)this >> 32), (u32)(u64)this);
    setcontext(&context);
  }

  // A fiber may be dropped while paused, so its stack must own nothing then.
  __attribute__((noinline)) void pause() {
    if (!_setjmp(inside)) _longjmp(outside, 1);
  }

 private:
  std::function<void(Fiber&)> body;
  jmp_buf inside, outside;
  bool hasStarted = false;

  static void start(u32 high, u32 low) {
    Fiber& fiber = *(Fiber*)((u64)high << 32 | low);
    fiber.body(fiber);
  }
};

}  // namespace __cpu

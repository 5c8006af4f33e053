// The probes that lowering/probes.py writes into a kernel, and the kernel's entry.
#pragma once
#include "machine.cuh"

namespace __cpu {

static Machine* machine;

template <int Bytes, int Alignment>
struct alignas(Alignment) Opaque {
  char bytes[Bytes];
};

// Keeps the compiler from dropping a check because the program would be undefined if it failed.
template <typename T>
inline T unknown(T x) {
  asm("" : "+r"(x));
  return x;
}

inline void at(int site) { machine->running->site = site; }

inline u32 linearThreadId() {
  const Dim at = machine->running->threadIdx, size = machine->blockDim;
  return (at.z * size.y + at.y) * size.x + at.x;
}

inline long long within(int site, long long index, long long size, int dimension, int lanes) {
  index = unknown(index);
  if (__builtin_expect(index < 0 || index > size - lanes, 0)) {
    machine->outOfBounds(site, index, size, dimension, lanes);
    __builtin_unreachable();
  }
  return index;
}

template <Use use, typename T>
inline T& accessOwn(int site, T& place) {
  if (__builtin_expect(unknown((u64)&place) % alignof(T), 0)) {
    machine->misaligned(site, &place, alignof(T), use);
    __builtin_unreachable();
  }
  // An atomic counts only if it changes the value, which `update` sees.
  if (use == Write || use == VolatileWrite) ++machine->changes;
  return place;
}

template <Use use>
inline void countRead(const void* address) {
  if (use == Write || use == VolatileWrite) return;
  ThreadState& thread = *machine->running;
  thread.lastRead = address;
  ++thread.reads;
  if (use != Read) ++thread.polls;
}

template <Use use, typename T>
inline T& access(int site, T& place) {
  countRead<use>(&accessOwn<use>(site, place));
  if (machine->checksOrder) machine->record(site, 8 * (u64)&place, 8 * sizeof(T), use);
  return place;
}

template <Use use, typename T>
inline T& follow(int site, T& place) {
  T* const address = unknown(&place);
  machine->follow(site, address, sizeof(T), alignof(T), use);
  countRead<use>(address);
  return accessOwn<use>(site, *address);
}

template <Use use>
inline long long accessPacked(int site, const unsigned char* bytes, long long element, int bits) {
  countRead<use>(&accessOwn<use>(site, bytes[element * bits >> 3]));
  if (machine->checksOrder) machine->record(site, 8 * (u64)bytes + element * bits, bits, use);
  return element;
}

inline long long wholeBytes(int site, long long element, int bits) {
  if (element * bits % 8) machine->insideByte(site, element);
  return element;
}

inline void* shared(int site, u64 bytes, u32 alignment) {
  return machine->shared(site, bytes, alignment);
}

inline void inlinePtx(int site) { machine->inlinePtx(site); }

inline int printf(const char* format, ...) {
  __builtin_va_list values;
  __builtin_va_start(values, format);
  const int count = machine->print(format, values);
  __builtin_va_end(values);
  return count;
}

inline void assertFail(int site, const char* message) { machine->assertFail(site, message); }

inline void iteration(int) {
  if (__builtin_expect(--machine->turnLeft < 0, 0)) machine->endTurn();
}

inline u64 mix(u64 hash, u64 value) {
  hash = (hash ^ value) * 0x9E3779B97F4A7C15;
  return (hash ^ (hash >> 29)) + 1;
}

struct Own : OwnBuffer {
  Own(int site, const void* begin, u64 bytes)
      : OwnBuffer{site, begin, bytes, machine->running->ownBuffers,
                  machine->running->wgmma.fences} {
    machine->running->ownBuffers = this;
  }
  ~Own() { machine->running->ownBuffers = outer; }
};

struct Call {
  const u64 outerPath = machine->running->callPath;

  explicit Call(int site) {
    ThreadState& thread = *machine->running;
    if ((const char*)__builtin_frame_address(0) < thread.stackLimit) machine->stackOverflow();
    thread.callPath = mix(outerPath, thread.site);
    ++thread.callDepth;
    iteration(site);
  }
  ~Call() {
    machine->running->callPath = outerPath;
    --machine->running->callDepth;
  }
};

// Tells when a loop is waiting for another thread. An iteration that ends with the values and the memory
// that it began with is stuck: it will repeat until another thread changes something.
struct Spin {
  const int site;
  u64 iterations = 0, values = 0, changes, reads, polls, traced;
  const void* lastRead;

  explicit Spin(int site) : site(site) {}

  template <typename... T>
  void iteration(const T&... carried) {
    __cpu::iteration(site);
    // Looking at one iteration in eight keeps ordinary loops fast.
    const u64 phase = iterations++ % 8;
    if (phase != 1 && phase != 2) return;
    const u64 hash = hashOf(carried...);
    const ThreadState& thread = *machine->running;
    if (phase == 2) {
      if (thread.polls == polls && (thread.reads == reads || thread.lastRead != lastRead)) return;
      const bool isStuck = hash == values && changes == machine->changes;
      // How often such an iteration is repeated depends only on our schedule.
      if (isStuck && machine->isCounting) machine->untrace(thread.traced - traced);
      machine->spin(site, isStuck);
      if (!isStuck) return;
      iterations = 2;
    }
    values = hash, changes = machine->changes, traced = thread.traced;
    reads = thread.reads, polls = thread.polls, lastRead = thread.lastRead;
  }

  // For a loop that tests an mbarrier.
  template <typename... T>
  void retry(const T&... carried) {
    const u64 hash = hashOf(carried...);
    if (hash != lastTry) machine->noteProgress();
    lastTry = hash;
  }

 private:
  u64 lastTry = 0;

  template <typename... T>
  static u64 hashOf(const T&... carried) {
    u64 hash = 0;
    [[maybe_unused]] const auto add = [&](const void* bytes, u64 count) {
      for (u64 i = 0; i < count; ++i) hash = mix(hash, ((const unsigned char*)bytes)[i]);
    };
    (add(&carried, sizeof carried), ...);
    return hash;
  }
};

template <typename T>
inline T nextParameter(const char* parameters, u64& offset) {
  offset += -offset % alignof(T) + sizeof(T);
  T value;
  __builtin_memcpy((void*)&value, parameters + offset - sizeof(T), sizeof(T));
  return value;
}

template <typename... T>
struct Invoke {
  // Unlike a call's arguments, those in braces are evaluated in order.
  Invoke(void (*kernel)(T...), T... arguments) { kernel(arguments...); }
};

template <typename... T>
inline void invoke(void (*kernel)(T...), const char* parameters) {
  [[maybe_unused]] u64 offset = 0;
  Invoke<T...>{kernel, nextParameter<T>(parameters, offset)...};
}

}  // namespace __cpu

#define NV_CPU_ENTRY(name, ...)                                                                   \
  extern "C" __attribute__((visibility("default"))) void __run_##name(__cpu::Machine* __machine,  \
                                                                      const char* __parameters) { \
    __cpu::machine = __machine;                                                                   \
    __cpu::invoke(static_cast<void (*)(__VA_ARGS__)>(name), __parameters);                        \
  }

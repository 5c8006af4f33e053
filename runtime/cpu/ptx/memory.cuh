// PTX's state spaces and accesses.
//
// A generic, global or constant address is the host's own. The others must fit 32 bits, so they
// count from the block's shared memory, the end of the thread's stack, and the first parameter.
#pragma once
#include "../probes.cuh"
#include "floats.cuh"

namespace __cpu::ptx {

enum Space { Generic, Global, Shared, Local, Constant, Parameter };

inline u64 windowOf(Space space) {
  const ThreadState& thread = *machine->running;
  if (space == Parameter) return (u64)thread.parameters;
  return space == Shared ? (u64)thread.sharedMemory : space == Local ? (u64)thread.stackLimit : 0;
}

inline char* pointerTo(Space space, u64 address) {
  return (char*)(windowOf(space) + (space == Shared ? (u32)address : address));
}

inline Space spaceOf(const void* address) {
  if (machine->isShared(address)) return Shared;
  return (u64)address - windowOf(Local) < machine->running->stackBytes ? Local : Global;
}

// Where an access is: its op, its number among the kernel's steps, and its state space.
struct Where {
  int site;
  u32 step : 24;
  Space space : 8;
};

inline void step(u32 number) {
  if (__builtin_expect(machine->isCounting, 0)) machine->trace(number);
}

inline void count(Where where, const void* address, u32 bytes, Use use) {
  if (!machine->isCounting) return;
  const Space space = where.space == Generic ? spaceOf(address) : where.space;
  if (space != Global && space != Shared) return;
  machine->trace(where.step, space == Shared ? SharedTraffic : GlobalTraffic, address, bytes, use);
}

inline char* reach(Where where, u64 address, u32 bytes, Use use) {
  char* const pointer = pointerTo(where.space, address);
  const Space space = spaceOf(pointer);
  if (where.space == Global ? space != Global
                            : where.space != Generic && (where.space == Shared) != (space == Shared)) {
    machine->wrongSpace(where.site, pointer, use);
  }
  count(where, pointer, bytes, use);
  return pointer;
}

NV_CALLED char* load(Where where, u64 address, u32 bytes, Use use) {
  char* const pointer = reach(where, address, bytes, use);
  machine->follow(where.site, pointer, bytes, bytes, use);
  use == Read ? countRead<Read>(pointer) : countRead<Atomic>(pointer);
  return pointer;
}

NV_CALLED void store(Where where, u64 address, const void* value, u32 bytes, Use use) {
  machine->store(where.site, reach(where, address, bytes, use), value, bytes, use);
}

template <typename T>
NV_CALLED void storeScalar(Where where, u64 address, T value, Use use) {
  store(where, address, &value, sizeof value, use);
}

// No other thread runs between the load of an atomic and this.
template <typename T>
inline void replace(T* place, T value) {
  machine->changes += *place != value;
  *place = value;
}

// In global memory, atom.add.f32 flushes subnormal operands and results.
NV_CALLED u32 atomicSum(const u32* place, u32 value) {
  if (machine->isShared(place)) return bitsOf(asFloat(*place) + asFloat(value));
  constexpr u32 exponent = 0x7f800000;
  return flush(bitsOf(asFloat(flush(*place, exponent)) + asFloat(flush(value, exponent))), exponent);
}

// A packed element shares its byte with others, which may be changing, or not yet written.
NV_CALLED char* loadPacked(Where where, u64 address, u32 bytes, Use use) {
  char* const pointer = reach(where, address, bytes, use);
  machine->checkInside(where.site, pointer, bytes, use);
  countRead<Read>(pointer);
  return pointer;
}

// One is stored by two atomics on its word, of which the first clears its bits.
NV_CALLED void storePacked(Where where, u64 address, u32 operand, bool clears) {
  u8* const word = (u8*)reach(where, address, 4, Atomic);
  const u32 bits = clears ? ~operand : operand;
  if (!bits) return;
  const int first = __builtin_ctz(bits), end = 32 - __builtin_clz(bits);
  machine->checkInside(where.site, word + first / 8, (end + 7) / 8 - first / 8, Write);
  if (clears && machine->checksOrder) {
    machine->record(where.site, 8 * (u64)word + first, end - first, Write);
  }
  for (int n = first / 8; 8 * n < end; ++n) {
    replace<u8>(word + n, clears ? word[n] & operand >> 8 * n : word[n] | operand >> 8 * n);
  }
}

NV_CALLED void copySmall(Where where, u64 to, u64 from, u32 bytes, u32 bytesRead) {
  char* const target = pointerTo(Shared, to);
  at(where.site);
  machine->copySmall(target, (void*)from, bytes, bytesRead);
  if (bytesRead) count({where.site, where.step, Global}, (void*)from, bytesRead, Read);
  count({where.site, where.step + 1U, Shared}, target, bytes, Write);
}

NV_CALLED void copyBulk(Where where, u64 inShared, u64 inGlobal, u32 bytes, bool isLoad, u32 barrier) {
  void *const shared = pointerTo(Shared, inShared), *const global = (void*)inGlobal;
  at(where.site), step(where.step);
  isLoad ? machine->copyBulk(shared, global, bytes, &barrier)
         : machine->copyBulk(global, shared, bytes, nullptr);
}

NV_CALLED void copyTile(Where where, u64 tile, u64 map, const s64* coordinates, u32 rank, bool isLoad,
                        u32 barrier) {
  TensorMap own;
  at(where.site), step(where.step);
  machine->follow(where.site, (void*)map, sizeof own, 64, Read);
  __builtin_memcpy(&own, (void*)map, sizeof own);
  if (own.rank != rank) machine->refuse(where.site, "use{s} a tensor map of another rank");
  machine->copyTile(own, coordinates, pointerTo(Shared, tile), isLoad ? &barrier : nullptr);
}

}  // namespace __cpu::ptx

// Checks each access: that it is inside a buffer, and ordered with those that it conflicts with.
#pragma once
#include <cstring>

#include "counting.cuh"

namespace __cpu {

class Memory : public Counting {
 public:
  using Counting::Counting;

  void* shared(int site, u64 bytes, u32 alignment) override {
    auto& buffers = block().sharedBuffers;
    for (const Region& buffer : buffers) {
      if (buffer.buffer == site) return (void*)buffer.begin;
    }
    // Gaps keep a pointer that runs off one buffer from landing in the next.
    const u64 gap = buffers.size() < 48 ? 256 << 10 : 128;
    u64 begin =
        gap + (buffers.empty() ? sharedBase() : buffers.back().begin + buffers.back().bytes);
    begin += -begin % alignment;
    return addShared(site, begin, bytes);
  }

  void placeShared(const SharedBuffer* buffers, u32 count) override {
    thread().sharedMemory = (char*)sharedBase();
    if (!block().sharedBuffers.empty()) return;
    for (const SharedBuffer* next = buffers; next < buffers + count; ++next) {
      const u32 bytes = next->takesTheRest ? dynamicSharedBytes - next->bytes : next->bytes;
      addShared(next->site, sharedBase() + next->address, bytes);
    }
  }

  u32 sharedAddress(const void* address) override { return (u64)address - sharedBase(); }

  bool isShared(const void* address) override {
    const auto& memory = block().sharedMemory;
    return memory && (u64)address - (u64)memory->begin < sharedSpace;
  }

  void follow(int site, const void* address, u64 bytes, u32 alignment, Use use) override {
    const bool isOwn = requireInside(site, address, bytes, use);
    if ((u64)address % alignment) misaligned(site, address, alignment, use);
    if (checksOrder && !isOwn) record(site, 8 * (u64)address, 8 * bytes, use);
  }

  void store(int site, void* address, const void* value, u32 bytes, Use use) override {
    storing = launch.isForeign ? Storing{address, value, bytes} : Storing{};
    follow(site, address, bytes, bytes, use);
    storing = {};
    memcpy(address, value, bytes);
    ++changes;
  }

  void checkInside(int site, const void* address, u64 bytes, Use use) override {
    requireInside(site, address, bytes, use);
  }

  void record(int site, u64 firstBit, u64 bits, Use use) override {
    check(site, firstBit, bits, use, true);
  }

  void fence(Scope scope, bool acquires, bool releases) override {
    if (!checksOrder) return;
    Knowledge& knows = thread().knows;
    for (int s = BlockScope; acquires && s <= scope; ++s) acquire(thread(), knows.offered[s]);
    if (releases) release(scope, knows.fenced);
  }

  void releaseAt(const void* address, Scope scope) override {
    if (checksOrder) release(scope, thread().released[(u64)address].data());
  }

  void outOfBounds(int site, long long index, long long size, int dimension, int lanes) override {
    const std::string which =
        lanes == 1 ? text("index ", index)
                   : text("indices ", index, " to ", (long long)((u64)index + lanes - 1));
    const std::string deed =
        text("use{s} ", which, " in dimension ", dimension, " of {}, whose size is ", size);
    throw Report{"out of bounds", {party(site, deed)}, ""};
  }

  void misaligned(int site, const void* address, u32 alignment, Use use) override {
    const std::string deed = text(verb(use), " {}, which is ", (u64)address % alignment,
                                  " bytes past a multiple of ", alignment);
    throw Report{"misaligned access",
                 {party(site, deed, placeOf(address))},
                 "a vector's address must be a multiple of its size, up to 16 bytes"};
  }

  void insideByte(int site, long long element) override {
    throw Report{
        "misaligned access",
        {party(site, text("start{s} a vector at element ", element, " of {}, inside a byte"))},
        "a vector access covers whole bytes"};
  }

  void wrongSpace(int site, const void* address, Use use) override {
    const std::string deed = text(verb(use), " {} as if it were in another state space");
    throw Report{"out of bounds", {party(site, deed, placeOf(address))}, ""};
  }

 protected:
  virtual void check(int site, u64 firstBit, u64 bits, Use use, bool remembers) {
    const u64 address = firstBit / 8;
    const bool inShared = isShared((void*)address);
    if (!inShared && !canBeWritten(address, (firstBit % 8 + bits + 7) / 8)) return;
    Shadow& shadow = inShared ? block().sharedShadow : globalShadow;
    const auto finding = shadow.record(observer(site), firstBit, bits, use, remembers);
    if (finding && finding->rival) {
      // Triton has several threads store one value to one place.
      const bool isRepeat = storing.bytes && finding->rivalUse == Write &&
                            !memcmp(storing.address, storing.value, storing.bytes);
      if (isRepeat) return;
      throw race(site, use, *finding);
    }
    if (finding && inShared && !suspicion) {
      const Party reader = party(site, text(verb(use), " {}"), placeOfBit(finding->address));
      suspicion = {"uninitialised read",
                   {reader},
                   "no thread has written it, and shared memory starts with any value"};
    }
    if (use != Read && use != Write && hasFenced) passOrder(address, use);
  }

  static Party partyOf(Access access, std::string deed, std::optional<Place> place) {
    return {(int)access.site, access.block(), {access.thread()}, deed, place};
  }

  u64 sharedBase() {
    auto& memory = block().sharedMemory;
    if (!memory && spareSharedMemory.empty()) {
      memory = std::make_unique<Mapping>(sharedSpace);
    } else if (!memory) {
      memory = std::move(spareSharedMemory.back());
      spareSharedMemory.pop_back();
    }
    return (u64)memory->begin;
  }

  Observer observer(int site) {
    const Block& own = block();
    return {{agentOf(own.number, thread().number), (u64)site, own.time},
            thread().knows.before,
            own.barrierTime,
            seals};
  }

  // Stands for all that this thread has done so far, and for nothing that it does later.
  static Clock stamp(Thread& thread) {
    return {agentOf(thread.block->number, thread.number), thread.block->time++};
  }

  // Threads that wait together mostly knew the same before, so the last join is kept.
  void acquire(Thread& thread, const Clock& clock) {
    Clock& before = thread.knows.before;
    if (!(lastJoin.a == before && lastJoin.b == clock)) lastJoin = {before, clock, before | clock};
    before = lastJoin.both;
  }

  // The buffer that the address is in, or else one that it is near.
  std::optional<Place> placeOf(const void* address) {
    std::optional<Place> nearest;
    u64 least = 1 << 20;
    forEachRegion([&](const Region& region, bool) {
      const long long offset = (u64)address - region.begin;
      // A pointer runs off a buffer's end more often than off its start.
      const u64 distance =
          offset < 0 ? -(u64)offset + 64 : offset - std::min<u64>(offset + 1, region.bytes) + 1;
      if (distance < least) least = distance, nearest = Place{region.buffer, 8 * offset};
    });
    return nearest;
  }

  std::optional<Place> placeOfBit(u64 bit) {
    auto place = placeOf((void*)(bit / 8));
    if (place) place->offset += bit % 8;
    return place;
  }

  // Gives whether it is in one of the thread's own buffers.
  bool requireInside(int site, const void* address, u64 bytes, Use use) {
    bool isInside = false, isOwn = false;
    forEachRegion([&](const Region& region, bool own) {
      const u64 offset = (u64)address - region.begin;
      if (offset > region.bytes || bytes > region.bytes - offset) return;
      isInside |= region.isWritable || !writes(use);
      isOwn |= own;
    });
    if (!isInside) {
      const auto place = address ? placeOf(address) : std::nullopt;
      const char* what = place ? " {} through a pointer" : " through a pointer into no buffer";
      throw Report{"out of bounds", {party(site, text(verb(use), what), place)}, ""};
    }
    return isOwn;
  }

  static const char* verb(Use use) {
    return use == Atomic ? "update{s}" : writes(use) ? "write{s}" : "read{s}";
  }

  bool canBeWritten(u64 address, u64 bytes) const {
    return std::any_of(launch.regions, launch.regions + launch.regionCount, [&](const Region& r) {
      return r.isWritable && address < r.begin + r.bytes && r.begin < address + bytes;
    });
  }

  Shadow& shadowOf(u64 address) {
    return isShared((void*)address) ? block().sharedShadow : globalShadow;
  }

  virtual Report race(int site, Use use, const Finding& finding) {
    const Access rival = *finding.rival;
    const auto place = placeOfBit(finding.address);
    return {"race",
            {party(site, text(verb(use), " {}"), place),
             partyOf(rival, text(verb(finding.rivalUse), " {}"), place)},
            rival.block() == block().number
                ? "nothing orders the two; put an nv.barrier between them"
            : rival.block() / gridSize != block().number / gridSize
                ? "nothing orders the two; the launches of a Stream loop may run at the same time"
                : "nothing orders the two; blocks are ordered only by an atomic or volatile flag, "
                  "with `nv.fence device` before its write and after its read"};
  }

 private:
  static constexpr u64 sharedSpace = 16 << 20;

  Shadow globalShadow;
  std::unordered_map<u64, Clock> passedOn;  // By address, for the whole grid.
  struct {
    Clock a, b, both;
  } lastJoin;
  bool hasFenced = false;
  struct Storing {
    const void *address, *value;
    u32 bytes;
  } storing = {};

  void* addShared(int site, u64 begin, u64 bytes) {
    block().sharedBuffers.push_back({begin, bytes, site, true});
    // With checks off, unwritten memory reads as NaN or -1, not as a lucky zero.
    return memset((void*)begin, 0xff, bytes);
  }

  template <typename Visit>
  void forEachRegion(Visit visit) {
    for (u32 n = 0; n < launch.regionCount; ++n) visit(launch.regions[n], false);
    for (const Region& buffer : block().sharedBuffers) visit(buffer, false);
    for (const OwnBuffer* own = thread().ownBuffers; own; own = own->outer) {
      visit(Region{(u64)own->begin, own->bytes, own->site, true}, true);
    }
  }

  void release(Scope scope, Clock* byScope) {
    Clock all = thread().knows.before | stamp(thread());
    if (scope == DeviceScope) {
      all |= Clock(agentOf(block().number, wholeBlock), block().barrierTime);
      block().hasReleased = true;
    }
    for (int s = BlockScope; s <= scope; ++s) byScope[s] = all;
    hasFenced = true;
  }

  void passOrder(u64 address, Use use) {
    Knowledge& knows = thread().knows;
    const auto own = thread().released.find(address);
    for (int scope : {BlockScope, DeviceScope}) {
      auto& clocks = scope == BlockScope ? block().passedOn : passedOn;
      // An atomic continues what earlier writes passed on; a store starts afresh.
      if (use == VolatileWrite) {
        clocks.erase(address);
      } else if (const auto found = clocks.find(address); found != clocks.end()) {
        knows.offered[scope] |= found->second;
      }
      if (!writes(use)) continue;
      if (knows.fenced[scope]) clocks[address] |= knows.fenced[scope];
      if (own != thread().released.end()) clocks[address] |= own->second[scope];
    }
  }
};

}  // namespace __cpu

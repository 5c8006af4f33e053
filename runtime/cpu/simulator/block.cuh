// The state of a launch, a block and a thread.
#pragma once
#include <atomic>
#include <deque>
#include <map>

#include "fiber.cuh"
#include "shadow.cuh"

namespace __cpu {

struct Region {
  u64 begin, bytes;
  int buffer;  // As in Place.
  int isWritable;
};

// module.py fills this in.
struct Launch {
  Entry entry;
  const char* parameters;
  const Region* regions;
  u64 stackBytes;
  u64 stackReserve;  // What must be left for a function to be called.
  u32 regionCount;
  Dim grid, block;
  u32 dynamicSharedBytes;
  int checksOrder;
  std::atomic<int> isStopped;
};

// Fences make volatile and atomic accesses carry order. The two arrays are by Scope.
struct Knowledge {
  Clock before;      // What happened before the thread's next access.
  Clock fenced[2];   // What its last fence lets a volatile or atomic write pass on.
  Clock offered[2];  // What such reads have brought, which its next fence takes in.

  void operator|=(const Knowledge& other) {
    before |= other.before;
    for (int scope : {BlockScope, DeviceScope}) {
      fenced[scope] |= other.fenced[scope];
      offered[scope] |= other.offered[scope];
    }
  }
};

enum class Status { Runnable, Spinning, AtBarrier, AtMeeting, AtMbarrier, Halted, Finished };

struct Block;

struct ParityWait {
  Access at;
  u32 address, parity;
  bool isRepeated;  // The thread had seen that phase end before.
};

struct Thread : ThreadState {
  Block* block;
  u32 number;
  Status status;
  Fiber* fiber;
  Knowledge knows;
  struct {
    Meeting kind;
    u32 mask, lane, width;
    u64 value, result;
  } meeting;
  u32 mbarrier;
  ParityWait lastWait;
};

// Bytes that a copy in flight reads or writes, by their first address.
struct Claim {
  u64 end;
  Access issue;
  bool writes;
  u32 barrier = 0, parity = 0;  // Of the phase that it completes, if any.
};
using Claims = std::multimap<u64, Claim>;

struct Copy {
  struct Piece {
    void* to;
    const void* from;  // Null for the fill.
    u32 bytes;
  };

  Access issue;
  u64 bytes;
  bool isBulk = false;
  int fill = 0;
  std::vector<Piece> pieces = {};
  std::vector<Claims::iterator> claims = {};
};

struct OwnCopies {
  using Groups = std::deque<std::vector<Copy>>;

  // Those of cp.async, and the bulk ones. The last group of each is not yet committed.
  Groups groups[2] = {Groups(1), Groups(1)};
  std::vector<Copy> unwritten;  // Stores that are known only to have read their sources.
};

struct ProxyFence {
  Access at;
  Clock before;
  u32 barrierTime;
  bool shared, global;
};

struct Mbarrier {
  Access init;
  u32 expected, pending;
  u64 bytesAwaited = 0, bytesCopied = 0, phase = 0;
  Access expectation = {};
  std::vector<Copy> copies = {};
  Clock arrived, completed;
  Crowd arrivals, lastArrivals;
  std::vector<Thread*> waiters;
  std::vector<u64> phasesSeen;  // By thread.
  ParityWait suspect = {};      // A repeated wait that came before an arrival.
};

struct Block {
  u64 number;
  std::vector<Thread> threads;
  u32 unfinished, atBarrier = 0, atMeetings = 0;
  u32 active;  // Those that wait for no other thread of the block.

  u32 time = 1, barrierTime = 0;
  bool hasReleased = false;
  std::unordered_map<u64, Clock> passedOn;  // By address, for this block's own threads.

  std::unique_ptr<Mapping> sharedMemory;
  std::vector<Region> sharedBuffers;
  Shadow sharedShadow;
  std::map<u32, Mbarrier> mbarriers;

  std::map<u32, OwnCopies> copiesByThread;
  u64 copiesOnMbarriers = 0;
  std::map<u32, u32> copiers;   // By mbarrier, the thread number that its copies land under.
  std::map<u32, Claim> landed;  // By that number, the last of them.
  std::vector<ProxyFence> proxyFences;
};

}  // namespace __cpu

// The state of a launch, a block and a thread.
#pragma once
#include <array>
#include <atomic>
#include <deque>
#include <map>
#include <utility>

#include "fiber.cuh"
#include "report.cuh"
#include "requests.cuh"
#include "shadow.cuh"

namespace __cpu {

struct Region {
  u64 begin, bytes;
  int buffer;  // As in Place.
  int isWritable;
  u64 skew = 0;  // Its sectors are counted as if it lay so many bytes lower.
};

struct Counts {
  Tally *tallies, *ends;  // By step. `ends` has the share of the first and the last block.
  u64 steps;
  u64 workLimit;  // Past it, no more blocks are started.
  u64 blocksRun, peakInFlight;
};

// simulation.py fills this in.
struct Launch {
  Entry entry;
  const char* const* parameters;  // By stream.
  const Region* regions;
  Counts* counts;  // Null unless it is profiled.
  u64 stackBytes;
  u64 stackReserve;  // What must be left for a function to be called.
  u32 regionCount;
  u32 streams;  // Each has a whole grid, whose blocks are numbered on from the one before.
  Dim grid, block;
  u32 dynamicSharedBytes;
  int checksOrder;
  int isForeign;  // Tolerates what other compilers do against the PTX manual, to no harm.
  int output;     // The file descriptor that printf writes to.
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

enum class Status {
  Runnable, Spinning, AtBarrier, AtNamedBarrier, AtMeeting, AtWarpgroup, AtMbarrier, AtRegisters,
  Halted, Finished
};

struct Block;

struct ParityWait {
  Access at;
  u32 address, parity;
  bool isRepeated;  // The thread had seen that phase end before.
};

struct Step {
  u32 order;
  unsigned short bytes;
  Traffic traffic;
  unsigned char use;
  u64 address;
};

struct InFlight {
  u64 bytes = 0, peak = 0;
};

struct SpeculatedRead {
  Access at;
  Clock before;
  u32 barrierTime;
  u64 firstBit, bits;
  std::optional<Report> fault = {}, suspicion = {};
};

// One read, or two doubts, or nothing once it has been judged.
struct DoubtNode {
  Doubt a, b;
  std::unique_ptr<SpeculatedRead> read;
};

// The last use of a word of a thread's own buffer.
struct RegisterState {
  u32 group;   // It is in flight until so many have completed; 0 if the use was no wgmma.
  u32 fences;  // How many came before the use.
  int site;
  u32 shape;
  bool isAccumulator;
};

struct Thread : ThreadState {
  Block* block;
  u32 number;
  Status status;
  Fiber* fiber;
  Knowledge knows;
  std::map<u64, std::array<Clock, 2>> released;  // As `fenced`, for one address each.
  std::vector<DoubtNode> doubts;
  struct {
    Meeting kind;
    u32 mask, lane, width;
    u64 value, result;
  } meeting;
  u32 convergesAt, convergedLanes;  // A step's order while it waits there, or else 0.
  u32 mbarrier, namedBarrier;
  ParityWait lastWait;
  bool hasFailedToWait, mayTimeOut;
  u32 registers;  // Since a setmaxnreg.
  std::map<int, std::vector<RegisterState>> wgmmaRegisters;  // By the buffer's site.
  u32 lastStep;
  std::vector<Step> trace;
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
  u64 globalBytes = 0, globalSectors = 0;
  std::vector<Piece> pieces = {};
  std::vector<Claims::iterator> claims = {};
};

// The last group is not yet committed.
using CopyGroups = std::deque<std::vector<Copy>>;

struct OwnCopies {
  CopyGroups groups[2] = {CopyGroups(1), CopyGroups(1)};  // Those of cp.async, and the bulk ones.
  std::vector<Copy> unwritten;  // Stores that are known only to have read their sources.
  InFlight inFlight;
};

struct NamedBarrier {
  u32 expected = 0, arrived = 0, votes = 0;
  u32 warps = 0;  // A bit for each that has arrived.
  bool isForAll = false, isPlain = true;
  Knowledge knows;
  std::vector<Thread*> waiters;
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
  InFlight bulkInFlight;
  u64 peakInFlight = 0;
  u32 timeouts = 0;  // Since an mbarrier's phase last ended.

  std::map<u32, NamedBarrier> namedBarriers;
  u32 atWarpgroupMeeting[8] = {};
  int spareRegisters = 0;            // For each thread of one warpgroup.
  std::map<u32, CopyGroups> wgmmas;  // By warpgroup, their reads of shared memory.
};

}  // namespace __cpu

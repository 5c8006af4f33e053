// What a kernel asks of the simulator. The two are compiled apart, and share only this file.
#pragma once

namespace __cpu {

using u32 = unsigned;
using u64 = unsigned long long;

struct Dim {
  u32 x, y, z;
};

enum Use { Read, Write, VolatileRead, VolatileWrite, Atomic };
enum Scope { BlockScope, DeviceScope };
enum Meeting {
  WarpBarrier, Elect, Ballot, All, ShuffleIdx, ShuffleUp, ShuffleDown, ShuffleXor, Together,
  Arrival
};
enum Traffic : unsigned char { GlobalTraffic, SharedTraffic, MatrixTraffic };

// Stands for the speculated reads that a value came from; 0 for none.
using Doubt = u32;

// As a named barrier's count.
constexpr u32 allThreads = ~0U;

constexpr bool writes(Use use) { return use != Read && use != VolatileRead; }

// A buffer of one thread's own, in a list of all that are in scope.
struct OwnBuffer {
  int site;
  const void* begin;
  u64 bytes;
  const OwnBuffer* outer;
  u32 fences;  // How many wgmma fences came before it.
};

// As runtime/launch/tensor_maps.py packs it, with the innermost dimension first.
struct alignas(128) TensorMap {
  u64 address, strides[5];
  u32 sizes[5], box[5];
  u32 rank, elementBytes, swizzle, fillsNan;
};

// A lane's part of a matrix.
struct Fragment {
  const char* type;  // As PTX names it.
  void* lanes;
};

// The result replaces `c`.
struct Mma {
  int depth;
  Fragment a, b, c;
  bool saturates = false;
};

// A factor without lanes is in shared memory.
struct Wgmma : Mma {
  u32 columns;
  u64 descriptorA, descriptorB;
  bool transposesA, transposesB, negates;
  // What the descriptors count from, if not the start of shared memory.
  const void *originA, *originB;
};

// How many of each a thread has come to.
struct WgmmaState {
  u32 fences, committed, completed;
};

// Where a kernel's PTX has a shared buffer.
struct SharedBuffer {
  int site;
  u32 address, bytes;
  bool takesTheRest;  // Then `bytes` is its offset in dynamic shared memory.
};

// A site is the number of an op.
struct ThreadState {
  Dim threadIdx, blockIdx;
  int site;      // The last op at which the thread could wait.
  u64 callPath;  // A hash of the calls that it is in.
  u32 callDepth;
  WgmmaState wgmma;
  const char* parameters;
  char* sharedMemory;  // Set by placeShared.
  const OwnBuffer* ownBuffers;
  const char* stackLimit;
  u64 stackBytes;  // Above that limit.
  const void* lastRead;
  u64 reads, polls;  // It counts its reads of memory that others can write; polls are volatile.
  u64 traced;        // Its steps, while counting.
};

// The functions that find a fault do not return.
struct Machine {
  ThreadState* running;
  Dim gridDim, blockDim;
  u32 dynamicSharedBytes;
  bool checksOrder, isCounting;
  long turnLeft;  // Loop iterations until another thread runs.
  u64 changes;    // Counts all that could end another thread's spinning.

  virtual void* shared(int site, u64 bytes, u32 alignment) = 0;
  virtual void placeShared(const SharedBuffer* buffers, u32 count) = 0;
  virtual u32 sharedAddress(const void* address) = 0;
  virtual bool isShared(const void* address) = 0;
  virtual void follow(int site, const void* address, u64 bytes, u32 alignment, Use use) = 0;
  virtual void store(int site, void* address, const void* value, u32 bytes, Use use) = 0;
  virtual void checkInside(int site, const void* address, u64 bytes, Use use) = 0;
  virtual void record(int site, u64 firstBit, u64 bits, Use use) = 0;
  virtual void fence(Scope scope, bool acquires = true, bool releases = true) = 0;
  // A fence that only the thread's writes to this address pass on.
  virtual void releaseAt(const void* address, Scope scope) = 0;

  virtual Doubt speculate(int site, const void* address, u32 bytes) = 0;
  virtual Doubt joinDoubts(Doubt a, Doubt b) = 0;
  virtual void judge(Doubt doubt) = 0;

  // Only while counting. A step without bytes is no access.
  virtual void trace(u32 step, Traffic = {}, const void* = {}, u32 bytes = 0, Use = Read) = 0;
  virtual void untrace(u64 steps) = 0;

  virtual void endTurn() = 0;
  virtual void spin(int site, bool isStuck) = 0;
  // The thread may yet stop waiting by itself, since it counts its tries or reads a clock.
  virtual void noteProgress() = 0;
  // Both give how many threads voted true. A plain one is what __syncthreads gives.
  virtual u32 barrier(bool vote) = 0;
  virtual u32 namedBarrier(u32 number, u32 count, bool waits, bool vote, bool isPlain) = 0;
  virtual u64 meet(Meeting kind, u32 mask, u64 value = 0, u32 lane = 0, u32 width = 32) = 0;
  // Gives the lanes that come to this step together.
  virtual u32 converge(u32 step) = 0;
  // Once all 32 lanes are here, `work` runs once on what they brought.
  virtual void together(void* own, void (*work)(void* const* lanes)) = 0;
  virtual void setMaxRegisters(u32 count, bool increases, u32 atLaunch) = 0;

  virtual void mbarrierInit(u32 address, u32 count) = 0;
  virtual void mbarrierInval(u32 address) = 0;
  virtual void mbarrierExpect(u32 address, u32 bytes) = 0;
  virtual u64 mbarrierArrive(u32 address, u32 expectedBytes) = 0;
  virtual void mbarrierWait(u32 address, u64 state) = 0;
  virtual void mbarrierWaitParity(u32 address, u32 parity) = 0;
  virtual bool mbarrierTryWait(u32 address, u64 stateOrParity, bool isParity) = 0;

  // Without a barrier, a bulk copy is a store, and joins the thread's next group.
  virtual void copySmall(void* to, const void* from, u32 bytes, u32 bytesRead) = 0;
  virtual void copyBulk(void* to, const void* from, u32 bytes, const u32* barrier) = 0;
  virtual void copyTile(const TensorMap&, const long long* at, void* tile, const u32* barrier) = 0;
  virtual void commitCopies(bool isBulk) = 0;
  virtual void waitForCopies(bool isBulk, u32 pending, bool onlyReads) = 0;
  virtual void proxyFence(bool shared, bool global) = 0;

  virtual void mma(const Mma& own) = 0;
  virtual void wgmma(const Wgmma& own) = 0;
  virtual void commitWgmma() = 0;
  virtual void waitForWgmma(u32 pending) = 0;
  virtual void registerInFlight(int site, int wgmmaSite) = 0;
  virtual void unfencedRegister(int site) = 0;
  // For registers that are a thread's own buffers: an ordinary access, and that of a wgmma.
  virtual void useRegisters(int site, const void* address, u64 bytes, Use use) = 0;
  virtual void holdRegisters(const void* address, u32 words, bool isAccumulator, u32 shape) = 0;
  virtual void badWgmmaIndex(int site, const char* buffer, int dimension, long long index,
                             long long size, int length, int multiple) = 0;

  virtual int print(const char* format, __builtin_va_list values) = 0;

  virtual void outOfBounds(int site, long long index, long long size, int dimension, int lanes) = 0;
  virtual void misaligned(int site, const void* address, u32 alignment, Use use) = 0;
  virtual void insideByte(int site, long long element) = 0;
  virtual void stackOverflow() = 0;
  virtual void inlinePtx(int site) = 0;
  virtual void trap(int site) = 0;
  virtual void assertFail(int site, const char* message) = 0;
  virtual void refuse(int site, const char* deed) = 0;
  virtual void wrongSpace(int site, const void* address, Use use) = 0;
};

using Entry = void (*)(Machine*, const char* parameters);

}  // namespace __cpu

// Counts what warps do, although threads run one at a time.
//
// Each thread leaves a trace of steps: the basic blocks that it enters, and its accesses. A warp's
// traces are replayed together, always taking the lanes whose next step has the lowest number.
// ptx/flow.py numbers the steps so that this joins lanes again as early as they can be joined.
#pragma once
#include <numeric>

#include "scheduler.cuh"

namespace __cpu {

class Counting : public Scheduler {
 public:
  explicit Counting(const Launch& launch) : Scheduler(launch) {
    isCounting = launch.counts != nullptr;
    // Short turns keep the lanes of a warp close together, and so their traces short.
    if (isCounting) turnTrips = 1 << 8;
    // Steps of the golden ratio spread any number of blocks evenly over the grid.
    stride = innerCount * 0.6180339887;
    while (std::gcd(stride, innerCount) != 1) ++stride;
    isSampling = isCounting && launch.counts->workLimit != ~0ULL;
  }

  void trace(u32 step, Traffic traffic, const void* address, u32 bytes, Use use) override {
    Thread& self = thread();
    self.lastStep = step;
    if (bytes) noteBuffer(launch.counts->tallies[step], (u64)address, use);
    const u64 at = bytes && traffic == GlobalTraffic ? onGpu(address) : (u64)address;
    self.trace.push_back({orderOf(step), (unsigned short)bytes, traffic, (unsigned char)use, at});
    ++work, ++self.traced;
    if (self.trace.size() % 1024 == 0) replay(self, self.trace.size() >= longestTrace);
  }

  void untrace(u64 steps) override {
    auto& trace = thread().trace;
    trace.resize(trace.size() - std::min<u64>(steps, trace.size()));
  }

 protected:
  // Steps traced, and as many more as take the same time as the tensor cores' arithmetic.
  u64 work = 0;

  // A function's steps come before its caller's next.
  u32 orderOf(u32 step) { return (255 - std::min(thread().callDepth, 254U)) << stepBits | step; }

  u64 onGpu(const void* address) const {
    for (const Region* next = launch.regions; next < launch.regions + launch.regionCount; ++next) {
      if ((u64)address - next->begin < next->bytes) return (u64)address - next->skew;
    }
    return (u64)address;
  }

  void countCopy(Use use, u64 bytes, u64 sectors) {
    if (isCounting) launch.counts->tallies[thread().lastStep].addGlobal(use, bytes, sectors);
  }

  // `peak` is that of a thread or of the block, and the block's peak is the sum of all of those.
  void countInFlight(InFlight& own, long long bytes) {
    own.bytes += bytes;
    if (!isCounting || own.bytes <= own.peak) return;
    block().peakInFlight += own.bytes - std::exchange(own.peak, own.bytes);
    launch.counts->peakInFlight = std::max(launch.counts->peakInFlight, block().peakInFlight);
  }

  void onExit() override {
    if (isCounting) replay(thread(), false);
  }

  std::optional<u64> chooseBlock() override {
    if (!isCounting) return Scheduler::chooseBlock();
    Counts& counts = *launch.counts;
    if (counts.blocksRun == 2) {
      std::copy_n(counts.tallies, counts.steps, counts.ends);
      work = 0;
    }
    const bool isEnough = counts.blocksRun >= 4 && work >= counts.workLimit;
    // Blocks that wait for others need those before them, or all; a sample will not do.
    isSampling &= resident.empty();
    if (counts.blocksRun == blockCount || (isSampling && isEnough)) return {};
    ++counts.blocksRun;
    if (isSampling) return *sampled.insert(nextSampled(counts.blocksRun)).first;
    std::optional<u64> next = Scheduler::chooseBlock();
    while (sampled.count(*next)) next = Scheduler::chooseBlock();
    return next;
  }

 private:
  static constexpr int stepBits = 24;
  static constexpr u64 longestTrace = 1 << 18;

  const u64 innerCount = std::max<u64>(blockCount, 3) - 2;
  u64 stride, lastSampled = innerCount / 2;
  bool isSampling;
  std::unordered_set<u64> sampled;

  // The first and the last block often have work of their own, so they stand for no others.
  u64 nextSampled(u64 count) {
    if (count <= 2) return count == 1 ? 0 : blockCount - 1;
    return 1 + (lastSampled = (lastSampled + stride) % innerCount);
  }

  void noteBuffer(Tally& tally, u64 address, Use use) {
    if (tally.hasAccessed) return;
    const auto note = [&](const Region& region) {
      if (address - region.begin >= region.bytes) return;
      tally.hasAccessed = true, tally.firstUse = use, tally.buffer = region.buffer;
    };
    std::for_each_n(launch.regions, launch.regionCount, note);
    std::for_each(block().sharedBuffers.begin(), block().sharedBuffers.end(), note);
  }

  // Goes as far as every lane's next step is known, or, if `isForced`, as any lane's is.
  void replay(Thread& member, bool isForced) {
    Thread* const warp = warpOf(member);
    const u32 count = laneCount(member);
    const Step *next[32], *end[32];
    for (u32 lane = count; lane-- > 0;) {
      const auto& trace = warp[lane].trace;
      if (trace.empty() && warp[lane].status != Status::Finished && !isForced) return;
      next[lane] = trace.data(), end[lane] = trace.data() + trace.size();
    }
    while (true) {
      u32 least = ~0U;
      bool isKnown = true;
      for (u32 lane = 0; lane < count; ++lane) {
        if (next[lane] != end[lane]) {
          least = std::min(least, next[lane]->order);
        } else if (warp[lane].status != Status::Finished) {
          isKnown = isForced;
        }
      }
      if (!isKnown || least == ~0U) break;
      Request global, shared;
      const Step* last = nullptr;
      for (u32 lane = 0; lane < count; ++lane) {
        if (next[lane] == end[lane] || next[lane]->order != least) continue;
        last = next[lane]++;
        if (!last->bytes) continue;
        (last->traffic == GlobalTraffic ? global : shared).add(lane, last->address, last->bytes);
      }
      Tally& tally = launch.counts->tallies[least % (1 << stepBits)];
      ++tally.executions;
      if (global.lanes) global.countGlobal(tally, (Use)last->use);
      if (shared.lanes) shared.countShared(tally, (Use)last->use, last->traffic == MatrixTraffic);
    }
    for (u32 lane = 0; lane < count; ++lane) {
      auto& trace = warp[lane].trace;
      trace.erase(trace.begin(), trace.begin() + (next[lane] - trace.data()));
    }
  }
};

}  // namespace __cpu

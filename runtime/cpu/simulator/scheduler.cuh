// Runs a grid's threads one at a time. A block runs to its end before the next starts, unless it
// spins, as it does when it waits for another block.
#pragma once
#include <deque>

#include "block.cuh"
#include "report.cuh"

namespace __cpu {

class Scheduler : public Machine {
 public:
  explicit Scheduler(const Launch& launch)
      : launch(launch),
        gridSize((u64)launch.grid.x * launch.grid.y * launch.grid.z),
        blockCount(gridSize * launch.streams),
        blockSize(launch.block.x * launch.block.y * launch.block.z) {
    gridDim = launch.grid;
    blockDim = launch.block;
    dynamicSharedBytes = launch.dynamicSharedBytes;
    checksOrder = launch.checksOrder;
    changes = 0;
  }

  std::optional<Report> run() {
    while (!fault && !launch.isStopped) {
      if (starting) {
        idleFiber().resume();
      } else if (!ready.empty()) {
        Thread& next = *ready.front();
        ready.pop_front();
        give(next);
        next.fiber->resume();
      } else if (!wakeSpinners() && !admit() && !timeOutAny()) {
        if (resident.empty()) break;
        fault = suspicion ? *suspicion : stuck(resident.begin()->second.get());
      }
    }
    return fault;
  }

  void endTurn() override {
    wakeSpinners();
    ready.push_back(&thread());
    thread().fiber->pause();
  }

  void spin(int site, bool isStuck) override {
    beforeGivingWay();
    if (isStuck) {
      if (spinners.empty()) changesAtSpin = changes;
      spinners.push_back(&thread());
      thread().site = site;
      thread().status = Status::Spinning;
      thread().fiber->pause();
    } else {
      // It cannot be shown to be stuck, but may still be waiting for a block that has not started,
      // or for a thread whose test of an mbarrier has yet to fail.
      if (++spunTurns > 4 * (ready.size() + 1) && !starting && !admit()) {
        for (auto& [number, other] : resident) other->timeouts = 0, timeOut(*other);
        spunTurns = 0;
      }
      endTurn();
    }
  }

  void noteProgress() override {
    ++changes;
    block().timeouts = 0;
  }

 protected:
  const Launch& launch;
  const u64 gridSize, blockCount;
  long turnTrips = 1 << 14;
  std::map<u64, std::unique_ptr<Block>> resident;
  Seals seals;
  std::vector<std::unique_ptr<Mapping>> spareSharedMemory;
  // A fault that is reported when its block ends, unless running on shows its cause first.
  std::optional<Report> suspicion;

  Thread& thread() { return *static_cast<Thread*>(running); }
  Block& block() { return *thread().block; }

  static Thread* warpOf(Thread& member) { return &member - member.number % 32; }

  static u32 laneCount(const Thread& member) {
    return std::min<u32>(32, member.block->threads.size() - member.number / 32 * 32);
  }

  Party party(int site, std::string deed, std::optional<Place> place = {}) {
    return {site, block().number, {thread().number}, deed, place};
  }

  // Why this block cannot go on.
  virtual Report stuck(Block* block) = 0;
  // Makes the block's waits fail that can, and gives whether there were any.
  virtual bool timeOut(Block& block) = 0;
  virtual void onExit() = 0;
  virtual void beforeGivingWay() = 0;
  virtual void beforeBlockEnds() = 0;

  virtual std::optional<u64> chooseBlock() {
    return nextBlock < blockCount ? std::optional(nextBlock++) : std::nullopt;
  }

  void startWaiting(Status status) {
    ++changes;
    thread().status = status;
    --block().active;
    beforeGivingWay();
  }

  void wake(Thread& waiter) {
    waiter.status = Status::Runnable;
    ++waiter.block->active;
    ready.push_back(&waiter);
  }

  // Follows startWaiting, and returns when the thread has been woken.
  void wait() {
    if (!block().active && !timeOut(block())) throw stuck(&block());
    thread().fiber->pause();
  }

 private:
  // An H100 holds this many at once.
  static constexpr u64 residentThreadLimit = 132 * 2048, residentBlockLimit = 132 * 32;

  const u32 blockSize;
  u64 nextBlock = 0;
  Block* starting = nullptr;
  u32 nextThread = 0;
  std::deque<Thread*> ready;
  std::vector<Thread*> spinners;
  u64 changesAtSpin = 0, spunTurns = 0;
  std::deque<Fiber> fibers;
  std::vector<Fiber*> idleFibers;
  std::optional<Report> fault;

  void give(Thread& next) {
    running = &next;
    turnLeft = turnTrips;
  }

  bool wakeSpinners() {
    if (spinners.empty() || changes == changesAtSpin) return false;
    for (Thread* spinner : spinners) {
      spinner->status = Status::Runnable;
      ready.push_back(spinner);
    }
    spinners.clear();
    return true;
  }

  bool timeOutAny() {
    return std::any_of(resident.begin(), resident.end(),
                       [&](auto& entry) { return timeOut(*entry.second); });
  }

  bool admit() {
    const u64 limit = std::min(residentBlockLimit, residentThreadLimit / blockSize);
    const auto chosen = resident.size() < limit ? chooseBlock() : std::nullopt;
    if (!chosen) return false;
    const u64 number = *chosen, row = number % gridSize / gridDim.x;
    const Dim blockIdx = {(u32)(number % gridDim.x), (u32)(row % gridDim.y),
                          (u32)(row / gridDim.y)};
    Block& added = *(resident[number] = std::make_unique<Block>());
    added.number = number;
    added.unfinished = added.active = blockSize;
    added.threads.resize(blockSize);
    Dim at = {0, 0, 0};
    for (u32 n = 0; n < blockSize; ++n) {
      Thread& member = added.threads[n];
      member.threadIdx = at;
      member.blockIdx = blockIdx;
      member.parameters = launch.parameters[number / gridSize];
      member.block = &added;
      member.number = n;
      if (++at.x == blockDim.x)
        at = at.y + 1 < blockDim.y ? Dim{0, at.y + 1, at.z} : Dim{0, 0, at.z + 1};
    }
    seals[number] = 0;
    starting = &added;
    nextThread = spunTurns = 0;
    return true;
  }

  Fiber& idleFiber() {
    if (idleFibers.empty()) {
      return fibers.emplace_back(launch.stackBytes, [this](Fiber& fiber) { serve(fiber); });
    }
    Fiber& fiber = *idleFibers.back();
    idleFibers.pop_back();
    return fiber;
  }

  // Threads that never wait run one after another on the same fiber, with no switch between.
  void serve(Fiber& fiber) {
    while (true) {
      try {
        while (starting && !fault) runNextThread(fiber);
        idleFibers.push_back(&fiber);
      } catch (const std::bad_alloc&) {
        fault = Report{"memory", {}, ""};
      }
      fiber.pause();
    }
  }

  void runNextThread(Fiber& fiber) {
    Thread& next = starting->threads[nextThread];
    if (++nextThread == blockSize) starting = nullptr;
    next.fiber = &fiber;
    next.stackLimit = fiber.stack.begin + launch.stackReserve;
    next.stackBytes = launch.stackBytes - launch.stackReserve;
    give(next);
    try {
      launch.entry(this, next.parameters);
      finish();
    } catch (Report& report) {
      if (!suspicion || report.kind == "race") {
        fault = std::move(report);
      } else if (next.status != Status::Runnable || --next.block->active == 0) {
        fault = suspicion;
      }
      next.status = Status::Halted;
    }
  }

  void finish() {
    Block& own = block();
    startWaiting(Status::Finished);
    onExit();
    if (--own.unfinished) {
      if (!own.active && !timeOut(own)) throw stuck(&own);
    } else if (suspicion) {
      throw *suspicion;
    } else {
      beforeBlockEnds();
      if (!own.hasReleased) seals.erase(own.number);
      if (own.sharedMemory) spareSharedMemory.push_back(std::move(own.sharedMemory));
      resident.erase(u64{own.number});
      spunTurns = 0;
    }
  }
};

}  // namespace __cpu

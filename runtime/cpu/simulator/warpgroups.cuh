// Named barriers, which join some of a block's warps, and what a warpgroup does as one.
#pragma once
#include "barriers.cuh"

namespace __cpu {

class Warpgroups : public Barriers {
 public:
  using Barriers::Barriers;

  // The hardware counts whole warps, and even a warp that does not wait arrives as one.
  u32 namedBarrier(u32 number, u32 count, bool waits, bool vote, bool isPlain) override {
    const bool isForAll = count == allThreads;
    if (isForAll) count = (block().threads.size() + 31) / 32 * 32;
    if (number > 15 || !count || count % 32) {
      throw badOperand(text("use{s} barrier ", number, " for ", count, " threads"),
                       "a barrier's number is below 16, and its count a multiple of 32");
    }
    const u32 present = meet(Arrival, ~0U, true, 0, 32);
    Thread& self = thread();
    NamedBarrier& barrier = block().namedBarriers[number];
    if (barrier.arrived && barrier.expected != count) {
      throw badOperand(text("use{s} barrier ", number, " for ", count, " threads"),
                       text("those that have arrived gave ", barrier.expected));
    }
    barrier.expected = count;
    barrier.votes += vote;
    barrier.isForAll |= isForAll;
    barrier.isPlain &= isPlain;
    if (checksOrder) {
      barrier.knows |= self.knows;
      barrier.knows.before |= stamp(self);
    }
    if (waits) {
      barrier.waiters.push_back(&self);
      self.namedBarrier = number;
      startWaiting(Status::AtNamedBarrier);
    }
    // The lanes go on from their meeting in order, with no other thread between them.
    if (present >> self.number % 32 == 1) {
      barrier.arrived += 32;
      barrier.warps |= 1U << self.number / 32;
      tryRelease(barrier);
    }
    if (waits) wait();
    return self.meeting.result;
  }

  void setMaxRegisters(u32 count, bool increases, u32 atLaunch) override {
    Thread& self = thread();
    if (!self.registers) self.registers = atLaunch;
    if (increases ? count < self.registers : count > self.registers) {
      throw badOperand(text("ask{s} to ", increases ? "increase" : "decrease", " the registers to ",
                            count, ", with ", self.registers, " already"),
                       "setmaxnreg.inc cannot lower a thread's registers, nor .dec raise them");
    }
    const int more = count - std::exchange(self.registers, count);
    if (meetWarpgroup()) {
      while (block().spareRegisters < more) {
        startWaiting(Status::AtRegisters);
        wait();
      }
      block().spareRegisters -= more;
      for (Thread& member : block().threads) {
        if (member.status == Status::AtRegisters) wake(member);
      }
    }
    meetWarpgroup();
  }

 protected:
  static constexpr u32 warpgroupSize = 128;

  static Thread* warpgroupOf(Thread& member) { return &member - member.number % warpgroupSize; }

  void onExit() override {
    Barriers::onExit();
    for (auto& [number, barrier] : block().namedBarriers) {
      if (barrier.isForAll) tryRelease(barrier);
    }
  }

  Report badOperand(std::string deed, std::string advice) {
    return {"bad operand", {party(thread().site, deed)}, advice};
  }

  // Gives true to the last to come, which goes on first, and finds what each brought in its
  // `meeting.value`. It orders no memory.
  bool meetWarpgroup(const void* brought = nullptr) {
    Thread& self = thread();
    self.meeting.value = (u64)brought;
    if (++block().atWarpgroupMeeting[self.number / warpgroupSize] < warpgroupSize) {
      startWaiting(Status::AtWarpgroup);
      wait();
      return false;
    }
    block().atWarpgroupMeeting[self.number / warpgroupSize] = 0;
    for (Thread* other = warpgroupOf(self); other < warpgroupOf(self) + warpgroupSize; ++other) {
      if (other->site != self.site) {
        throw Report{"divergent barrier",
                     {party(self.site, "wait{s} for the warpgroup"),
                      {other->site, block().number, {other->number}, "wait{s} for it here", {}}},
                     "all 128 threads of a warpgroup must reach the same instruction"};
      }
      if (other != &self) wake(*other);
    }
    return true;
  }

 private:
  void tryRelease(NamedBarrier& barrier) {
    auto& threads = block().threads;
    const auto isAwaited = [&](const Thread& member) {
      return member.status != Status::Finished && !(barrier.warps >> member.number / 32 & 1);
    };
    // Only a barrier without a count stops waiting for warps that exit.
    if (barrier.arrived != barrier.expected &&
        (!barrier.isForAll || std::any_of(threads.rbegin(), threads.rend(), isAwaited))) {
      return;
    }
    const auto diverges = [&](const Thread& member) {
      return member.status == Status::Finished || member.site != threads[0].site ||
             member.callPath != threads[0].callPath;
    };
    if (barrier.isPlain && std::any_of(threads.begin(), threads.end(), diverges)) {
      for (Thread* waiter : barrier.waiters) waiter->status = Status::AtBarrier;
      throw stuck(&block());
    }
    for (Thread* waiter : barrier.waiters) {
      waiter->knows = barrier.knows;
      waiter->meeting.result = barrier.votes;
      wake(*waiter);
    }
    barrier = {};
  }
};

}  // namespace __cpu

// The block barrier, and the ops in which a warp's lanes meet.
#pragma once
#include "memory.cuh"

namespace __cpu {

class Barriers : public Memory {
 public:
  using Memory::Memory;

  u32 barrier(bool vote) override {
    Block& own = block();
    Thread& self = thread();
    self.meeting.value = vote;
    startWaiting(Status::AtBarrier);
    if (++own.atBarrier == own.threads.size()) releaseBarrier(own);
    wait();
    return self.meeting.result;
  }

  u64 meet(Meeting kind, u32 mask, u64 value, u32 lane, u32 width) override {
    Thread& self = thread();
    if (!(mask >> self.number % 32 & 1)) {
      throw Report{"wrong mask",
                   {party(self.site, text("give{s} the mask ", hexadecimal(mask)))},
                   text("a mask must hold the lane that gives it, here lane ", self.number % 32)};
    }
    self.meeting = {kind, mask, lane, width, value, 0};
    startWaiting(Status::AtMeeting);
    ++block().atMeetings;
    tryMeeting(self);
    wait();
    return self.meeting.result;
  }

  // Once no lane can run, those furthest behind go on, as in counting.cuh. A lane waits only so
  // long, since the others may be spinning on what it does next.
  u32 converge(u32 step) override {
    Thread &self = thread(), *const warp = warpOf(self);
    self.convergesAt = orderOf(step);
    for (int turns = 0; self.convergesAt; ++turns) {
      u32 least = self.convergesAt;
      for (u32 lane = 0; turns < patientTurns && lane < laneCount(self); ++lane) {
        if (warp[lane].status == Status::Runnable) least = std::min(least, warp[lane].convergesAt);
      }
      u32 lanes = 0;
      for (u32 lane = 0; least && lane < laneCount(self); ++lane) {
        lanes |= (u32)(warp[lane].convergesAt == least) << lane;
      }
      for (u32 rest = lanes; rest; rest &= rest - 1) {
        Thread& member = warp[__builtin_ctz(rest)];
        member.convergesAt = 0, member.convergedLanes = lanes;
      }
      if (self.convergesAt) endTurn();
    }
    return self.convergedLanes;
  }

  void together(void* own, void (*work)(void* const*)) override {
    Thread* const warp = warpOf(thread());
    if (laneCount(thread()) < 32) throw partialWarp(thread().site);
    if (!meet(Together, ~0U, (u64)own, 0, 32)) return;
    void* lanes[32];
    for (u32 lane = 0; lane < 32; ++lane) lanes[lane] = (void*)warp[lane].meeting.value;
    work(lanes);
  }

 protected:
  static std::string hexadecimal(u32 mask) {
    char digits[16];
    snprintf(digits, sizeof digits, "0x%08x", mask);
    return digits;
  }

  // A mask may name lanes that have exited, and those are not waited for.
  void onExit() override {
    Memory::onExit();
    if (!block().atMeetings) return;
    Thread* const warp = warpOf(thread());
    for (u32 lane = 0; lane < laneCount(thread()); ++lane) {
      if (warp[lane].status == Status::AtMeeting) tryMeeting(warp[lane]);
    }
  }

 private:
  static constexpr int patientTurns = 1 << 12;

  Report partialWarp(int site) {
    return {"wrong mask",
            {party(site, "come{s} here without all of the warp")},
            "all 32 lanes must reach the same ldmatrix, stmatrix or mma"};
  }

  void releaseBarrier(Block& own) {
    const Thread& first = own.threads[0];
    for (const Thread& member : own.threads) {
      if (member.site != first.site || member.callPath != first.callPath) return;
    }
    Knowledge all;
    u64 votes = 0;
    for (const Thread& member : own.threads) {
      all |= member.knows;
      votes += member.meeting.value;
    }
    own.atBarrier = 0;
    own.barrierTime = own.time++;
    if (!own.hasReleased) seals[own.number] = own.barrierTime;
    for (Thread& member : own.threads) {
      member.knows = all;
      member.meeting.result = votes;
      wake(member);
    }
  }

  void tryMeeting(Thread& caller) {
    Thread* const warp = warpOf(caller);
    const Meeting kind = caller.meeting.kind;
    const u32 mask = caller.meeting.mask;
    u32 present = 0, votes = 0;
    // Lanes mostly come in order, so the last is the likeliest to be missing.
    for (u32 lane = laneCount(caller); lane-- > 0;) {
      const Thread& other = warp[lane];
      if (!(mask >> lane & 1) || other.status == Status::Finished) continue;
      const auto& theirs = other.meeting;
      if (other.status != Status::AtMeeting || theirs.kind != kind || theirs.mask != mask) return;
      present |= 1U << lane;
      votes |= (u32)(theirs.value != 0) << lane;
    }
    for (u32 lane = 0; kind == Together && lane < 32; ++lane) {
      if (~present || warp[lane].site != caller.site) throw partialWarp(caller.site);
    }
    // Of these ops, only the warp barrier orders memory.
    const bool orders = kind == WarpBarrier && checksOrder;
    Knowledge all;
    for (u32 rest = orders ? present : 0; rest; rest &= rest - 1) {
      Thread& member = warp[__builtin_ctz(rest)];
      all |= member.knows;
      all.before |= stamp(member);
    }
    for (u32 rest = present; rest; rest &= rest - 1) {
      const u32 lane = __builtin_ctz(rest);
      warp[lane].meeting.result = resultFor(warp, lane, present, votes);
      if (orders) warp[lane].knows = all;
      --caller.block->atMeetings;
      wake(warp[lane]);
    }
  }

  static u64 resultFor(const Thread* warp, u32 lane, u32 present, u32 votes) {
    const auto& own = warp[lane].meeting;
    const int given = own.lane % 32, first = lane & -own.width, last = first + own.width - 1;
    int source = lane;
    switch (own.kind) {
      case WarpBarrier: return 0;
      case Together: return lane == 0;  // It is woken first.
      case Elect: return lane == (u32)__builtin_ctz(present);
      case Arrival:
      case Ballot: return votes;
      case All: return votes == present;
      case ShuffleIdx: source = first + given % own.width; break;
      case ShuffleUp:
        if (source - given >= first) source -= given;
        break;
      case ShuffleDown:
        if (source + given <= last) source += given;
        break;
      case ShuffleXor:
        if ((source ^ given) <= last) source ^= given;
        break;
    }
    // An absent lane gives any value. That is no fault, since the kernel may discard it.
    return present >> source & 1 ? warp[source].meeting.value : ~0ULL;
  }
};

}  // namespace __cpu

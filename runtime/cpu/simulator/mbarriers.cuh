// Barriers in shared memory, with phases and transaction counts.
#pragma once
#include "warpgroups.cuh"

namespace __cpu {

class Mbarriers : public Warpgroups {
 public:
  using Warpgroups::Warpgroups;

  void mbarrierInit(u32 address, u32 count) override {
    if (earlyUse == std::make_pair(block().number, address) && suspicion->parties.size() == 1) {
      suspicion->parties.push_back(party(thread().site, "initialise{s} {}", placeAt(address)));
      suspicion->advice = orderAdvice;
    }
    if (count < 1 || count > countLimit) {
      throw misuse(address, text("initialise{s} {} with a count of ", count),
                   countAdvice("count", 1));
    }
    const auto old = block().mbarriers.find(address);
    if (old != block().mbarriers.end()) requireNoWaiter(address, old->second);
    touch(address, Write);
    block().mbarriers[address] = {observer(thread().site).now, count, count};
  }

  void mbarrierInval(u32 address) override {
    requireNoWaiter(address, initialised(address));
    touch(address, Write);
    block().mbarriers.erase(address);
  }

  void mbarrierExpect(u32 address, u32 bytes) override {
    expect(address, initialised(address), bytes);
  }

  u64 mbarrierArrive(u32 address, u32 expectedBytes) override {
    Mbarrier& barrier = initialised(address);
    expect(address, barrier, expectedBytes);
    if (!barrier.pending) {
      throw misuse(address, "arrive{s} at {}",
                   text("its phase has had all ", barrier.expected,
                        " arrivals, and still waits for ", barrier.bytesAwaited, " bytes"));
    }
    ++changes;
    if (checksOrder) {
      if (thread().lastWait.isRepeated) barrier.suspect = thread().lastWait;
      // Otherwise the schedule would decide which phase each arrival counts for.
      if (const Access* rival = barrier.lastArrivals.unordered(observer(thread().site))) {
        const Report report = misuse(
            address, text("arrive{s} at {} in phase ", barrier.phase), *rival,
            "arrive{s} in the phase before",
            "nothing orders the two; the count may be too low, or a wait missing");
        if (!barrier.suspect.isRepeated) throw report;
        throw blameParity(report, barrier.suspect,
                          "that wait was for a phase that had ended already; flip the parity");
      }
      barrier.arrivals.add(observer(thread().site));
      barrier.arrived |= thread().knows.before | stamp(thread());
    }
    const u64 phase = barrier.phase;
    --barrier.pending;
    requireNoSurplus(address, barrier);
    if (!barrier.pending && !barrier.bytesAwaited && barrier.copies.empty()) complete(barrier);
    return phase;
  }

  void mbarrierWait(u32 address, u64 state) override {
    Mbarrier& barrier = initialised(address);
    if (barrier.phase - state > 1) {
      throw misuse(address,
                   text("wait{s} for phase ", state, " of {}, which is in phase ", barrier.phase),
                   "a state must be that of the current phase, or of the one before");
    }
    waitUnless(state < barrier.phase, address, barrier);
  }

  void mbarrierWaitParity(u32 address, u32 parity) override {
    Mbarrier& barrier = initialised(address);
    if (parity > 1)
      throw misuse(address, text("wait{s} for parity ", parity, " of {}"), "a parity is 0 or 1");
    barrier.phasesSeen.resize(block().threads.size());
    const u64 awaited = barrier.phase + (barrier.phase % 2 == parity);
    const u64 seen = std::exchange(barrier.phasesSeen[thread().number], awaited);
    thread().lastWait = {observer(thread().site).now, address, parity, seen && seen == awaited};
    waitUnless(barrier.phase % 2 != parity, address, barrier);
  }

  // A thread's first try at an unfinished phase fails, so that a result that is ignored shows.
  // Its next waits until the phase ends, or until nothing else in the block can happen.
  bool mbarrierTryWait(u32 address, u64 awaited, bool isParity) override {
    Thread& self = thread();
    Mbarrier& barrier = initialised(address);
    const bool isPending = awaited == (isParity ? barrier.phase % 2 : barrier.phase);
    if (isPending && !isCounting && !std::exchange(self.hasFailedToWait, true)) return false;
    self.mayTimeOut = true;
    isParity ? mbarrierWaitParity(address, awaited) : mbarrierWait(address, awaited);
    self.hasFailedToWait = !std::exchange(self.mayTimeOut, false);
    return !self.hasFailedToWait;
  }

 protected:
  // Threads that keep trying in vain are at last taken to be waiting for good.
  bool timeOut(Block& own) override {
    if (own.timeouts == mostTimeouts) return false;
    bool isAnyWoken = false;
    for (Thread& member : own.threads) {
      if (member.status != Status::AtMbarrier || !member.mayTimeOut) continue;
      Mbarrier& barrier = own.mbarriers.at(member.mbarrier);
      barrier.waiters.erase(std::find(barrier.waiters.begin(), barrier.waiters.end(), &member));
      if (!barrier.phasesSeen.empty()) barrier.phasesSeen[member.number] = 0;
      member.mayTimeOut = false;
      wake(member);
      isAnyWoken = true;
    }
    own.timeouts += isAnyWoken;
    return isAnyWoken;
  }

  std::optional<Place> placeAt(u32 address) { return placeOf((void*)(sharedBase() + address)); }

  Mbarrier& initialised(u32 address) {
    const auto found = block().mbarriers.find(address);
    if (found == block().mbarriers.end()) {
      pointerTo(address);
      // The thread halts, and the others run on to show whether an init was still to come.
      const Report report =
          misuse(address, "use{s} {} before it is initialised", "it needs an nv.mbarrier_init");
      if (!suspicion) suspicion = report, earlyUse = {block().number, address};
      throw report;
    }
    Mbarrier& barrier = found->second;
    if (!checksOrder) return barrier;
    if (!observer(0).isAfter(barrier.init)) {
      throw misuse(address, "use{s} {} before its init is visible", barrier.init,
                   "initialise{s} {}", orderAdvice);
    }
    const Access last = block().sharedShadow.lastPlainWrite(8 * (sharedBase() + address));
    if (last.site != barrier.init.site) {
      throw misuse(address, "use{s} {} after it was overwritten", last, "write{s} {}",
                   "only mbarrier ops may touch it between its init and its inval");
    }
    touch(address, Atomic);
    return barrier;
  }

  void complete(Mbarrier& barrier) {
    ++barrier.phase;
    block().timeouts = 0;
    barrier.pending = barrier.expected;
    barrier.completed = barrier.arrived;
    barrier.lastArrivals = std::exchange(barrier.arrivals, {});
    for (Thread* waiter : barrier.waiters) {
      acquire(*waiter, barrier.completed);
      wake(*waiter);
    }
    barrier.waiters.clear();
  }

  Report wrongByteCount(u32 address, const Mbarrier& barrier) {
    Report report = {"wrong byte count", {}, "a phase must expect just the bytes that are copied"};
    const std::string counts = text(barrier.bytesAwaited, " bytes in phase ", barrier.phase,
                                    ", but ", barrier.bytesCopied);
    const Access first = barrier.bytesAwaited ? barrier.expectation : barrier.copies[0].issue;
    report.parties = {
        partyOf(first, text("leave{s} {} expecting ", counts, " come"), placeAt(address))};
    for (const Copy& copy : barrier.copies) {
      report.parties.push_back(partyOf(copy.issue, text("start{s} a copy of ", copy.bytes), {}));
    }
    return report;
  }

  Report blameParity(Report report, const ParityWait& last, std::string advice) {
    const std::string deed = text("last wait{s} for parity ", last.parity, " of {}");
    report.parties.insert(report.parties.begin(), partyOf(last.at, deed, placeAt(last.address)));
    return {"wrong parity", report.parties, advice};
  }

  void requireNoSurplus(u32 address, const Mbarrier& barrier) {
    if (!barrier.pending && barrier.bytesCopied > barrier.bytesAwaited) {
      throw wrongByteCount(address, barrier);
    }
  }

  static Report unfinished(const Copy& copy, const char* cure) {
    return {"copy in flight",
            {partyOf(copy.issue, "start{s} a copy that no thread waits for", {})},
            text("its shared memory must outlive it; add ", cure)};
  }

  void requireNoCopy(u32 address, const Mbarrier& barrier) {
    if (barrier.copies.empty()) return;
    if (barrier.bytesCopied != barrier.bytesAwaited) throw wrongByteCount(address, barrier);
    throw unfinished(barrier.copies[0], "a wait for its mbarrier, of the right parity");
  }

 private:
  static constexpr u32 countLimit = (1 << 20) - 1, mostTimeouts = 1000;
  static constexpr const char* orderAdvice = "put an nv.barrier between the init and the first use";

  std::optional<std::pair<u64, u32>> earlyUse;  // The block and the address under suspicion.

  static std::string countAdvice(const char* what, int least) {
    return text("a ", what, " is from ", least, " to ", countLimit);
  }

  Report misuse(u32 address, std::string deed, std::string advice) {
    return {"mbarrier misuse", {party(thread().site, deed, placeAt(address))}, advice};
  }

  Report misuse(u32 address, std::string deed, Access other, const char* theirs,
                const char* advice) {
    Report report = misuse(address, deed, advice);
    report.parties.push_back(partyOf(other, theirs, placeAt(address)));
    return report;
  }

  void expect(u32 address, Mbarrier& barrier, u32 bytes) {
    if ((barrier.bytesAwaited += bytes) > countLimit) {
      throw misuse(address, text("make{s} {} expect ", barrier.bytesAwaited, " bytes"),
                   countAdvice("byte count", 0));
    }
    if (bytes) barrier.expectation = observer(thread().site).now;
  }

  void requireNoWaiter(u32 address, const Mbarrier& barrier) {
    requireNoCopy(address, barrier);
    if (barrier.waiters.empty()) return;
    throw misuse(
        address,
        text("end{s} the life of {} while thread ", barrier.waiters[0]->number, " waits on it"),
        "put an nv.barrier after the last wait");
  }

  const void* pointerTo(u32 address) {
    const void* const bytes = (void*)(sharedBase() + address);
    if (isShared(bytes)) return bytes;
    throw misuse(address, text("use{s} the address ", address), "it is outside shared memory");
  }

  void touch(u32 address, Use use) { follow(thread().site, pointerTo(address), 8, 8, use); }

  void waitUnless(bool isComplete, u32 address, Mbarrier& barrier) {
    if (isComplete) return acquire(thread(), barrier.completed);
    barrier.waiters.push_back(&thread());
    thread().mbarrier = address;
    startWaiting(Status::AtMbarrier);
    wait();
  }
};

}  // namespace __cpu

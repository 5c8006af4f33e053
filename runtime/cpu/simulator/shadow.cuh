// For each piece of memory, the accesses that a later one could race with.
#pragma once
#include <algorithm>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "clock.cuh"

namespace __cpu {

struct __attribute__((packed)) Access {
  u64 agent : 43;
  u64 site : 21;
  u32 time;  // On its block's own clock; 0 for no access.

  u64 block() const { return agent >> threadBits; }
  u32 thread() const { return agent & ((1 << threadBits) - 1); }
};

// For each block that runs or has fenced, the time of its last barrier before its first device
// fence. Other blocks learn of its accesses up to then all at once, or not at all.
using Seals = std::unordered_map<u64, u32>;

// The running thread's view of earlier accesses.
struct Observer {
  Access now;
  const Clock& clock;
  u32 barrierTime;
  const Seals& seals;

  // As is every thread of its block that has the same clock.
  bool isAfterWithPeers(Access a) const {
    return (a.block() == now.block() && a.time <= barrierTime) || clock[a.agent] >= a.time ||
           clock[agentOf(a.block(), wholeBlock)] >= a.time;
  }

  bool isAfter(Access a) const { return !a.time || a.agent == now.agent || isAfterWithPeers(a); }

  // Its block ended without a fence, so that nothing can ever be ordered after it.
  bool isLost(Access a) const { return a.block() != now.block() && !seals.count(a.block()); }

  bool isSealed(Access a) const {
    const auto seal = seals.find(a.block());
    return seal != seals.end() && a.time <= seal->second;
  }
};

// Accesses of one kind that do not race with each other, less those that another stands for.
class Crowd {
 public:
  bool empty() const { return members.empty(); }
  const std::vector<Access>& all() const { return members; }

  void clear() {
    members.clear();
    cleared.reset();
  }

  const Access* unordered(const Observer& observer) {
    if (cleared && cleared->clock == observer.clock && cleared->block == observer.now.block()) {
      return nullptr;
    }
    bool holdsForPeers = members.size() > few;
    for (const Access& member : members) {
      if (observer.isAfterWithPeers(member)) continue;
      if (member.agent != observer.now.agent) return &member;
      holdsForPeers = false;
    }
    if (holdsForPeers) {
      thin(observer);
      cleared = std::make_shared<Cleared>(Cleared{observer.clock, observer.now.block()});
    }
    return nullptr;
  }

  void add(const Observer& observer) {
    cleared.reset();
    if (!empty() && observer.isLost(members.back())) {
      if (members.size() > 1) members = std::vector<Access>{members.back()};
      return;
    }
    if (!empty() && observer.isAfter(members.back())) members.pop_back();
    if (members.size() >= 128 && members.size() == members.capacity()) {
      thin(observer);
      members.reserve(2 * members.size());
    }
    members.push_back(observer.now);
  }

 private:
  static constexpr u64 few = 8;

  struct Cleared {
    Clock clock;
    u64 block;
  };

  std::vector<Access> members;
  std::shared_ptr<const Cleared> cleared;  // Who was last seen to be after all the members.

  // Keeps the latest of each thread, and of each block's sealed accesses.
  void thin(const Observer& observer) {
    std::unordered_set<u64> seen;
    const auto isRepeat = [&](Access a) {
      return !seen.insert(observer.isSealed(a) ? agentOf(a.block(), wholeBlock) : a.agent).second;
    };
    members.erase(members.begin(),
                  std::remove_if(members.rbegin(), members.rend(), isRepeat).base());
  }
};

struct Finding {
  u64 address;
  std::optional<Access> rival;  // Without one, the memory was read before any write.
  Use rivalUse;
};

// Its addresses count bits, since elements can share a byte.
class Shadow {
 public:
  // Records an access, and gives its first race, or else its first read of unwritten memory.
  std::optional<Finding> record(const Observer& observer, u64 address, u64 bits, Use use,
                                bool remembers) {
    std::optional<Finding> found;
    forEachCell(address, bits, [&](Cell& cell, u64 at) {
      if (!found && use != Write && use != VolatileWrite && !isWritten(cell)) {
        found = Finding{at, {}, Read};
      }
      Use rivalUse;
      const Access* const rival = findRival(cell, observer, use, rivalUse);
      if (rival) found = Finding{at, *rival, rivalUse};
      if (!rival && remembers) remember(cell, observer, use);
      return !rival;
    });
    return found;
  }

  // For an access that was checked when it began.
  void note(const Observer& observer, u64 address, u64 bits, Use use) {
    forEachCell(address, bits,
                [&](Cell& cell, u64) { return remember(cell, observer, use), true; });
  }

  // The accesses that such a use conflicts with, ordered before it or not.
  template <typename Visit>
  void forEachConflict(u64 address, u64 bits, Use use, Visit visit) {
    forEachCell(address, bits, [&](Cell& cell, u64 at) {
      if (cell.write.time) visit(cell.write, at, Write);
      const Since& since = sinces[cell.since];
      for (Access update : since.atomics.all()) visit(update, at, Atomic);
      if (!writes(use)) return true;
      for (Access read : since.reads.all()) visit(read, at, Read);
      for (Access read : since.volatileReads.all()) visit(read, at, VolatileRead);
      return true;
    });
  }

  Access lastPlainWrite(u64 address) {
    const Page& page = pageOf(address, __builtin_ctzll(widestCell));
    return page.cells[address % pageBits >> page.shift].write;
  }

 private:
  static constexpr u64 pageBits = 8 * 4096, widestCell = 128;

  // What came since a cell's last plain write. Volatile writes count as atomics.
  struct Since {
    Crowd reads, volatileReads, atomics;
  };
  struct Cell {
    Access write;
    u32 since;
  };
  // A page's cells are as wide as its narrowest access so far.
  struct Page {
    int shift;
    std::vector<Cell> cells;
  };

  std::unordered_map<u64, Page> pages;
  struct {
    u64 number;
    Page* page;
  } recent[16] = {};
  std::vector<Since> sinces{1};  // Number 0 stays empty.
  std::vector<u32> spareSinces;

  // Until `visit` gives false.
  template <typename Visit>
  void forEachCell(u64 address, u64 bits, Visit visit) {
    for (const u64 end = address + bits; address < end;) {
      const u64 stop = std::min(end, (address | (pageBits - 1)) + 1);
      Page& page = pageOf(address, __builtin_ctzll(address | stop | widestCell));
      for (; address < stop; address += 1 << page.shift) {
        if (!visit(page.cells[address % pageBits >> page.shift], address)) return;
      }
    }
  }

  bool isWritten(const Cell& cell) const {
    return cell.write.time || !sinces[cell.since].atomics.empty();
  }

  const Access* findRival(Cell& cell, const Observer& observer, Use use, Use& rivalUse) {
    rivalUse = Write;
    if (!observer.isAfter(cell.write)) return &cell.write;
    if (!cell.since) return nullptr;
    Since& since = sinces[cell.since];
    const auto among = [&](bool conflicts, Crowd& crowd, Use crowdUse) {
      rivalUse = crowdUse;
      return conflicts ? crowd.unordered(observer) : nullptr;
    };
    if (const Access* rival = among(writes(use), since.reads, Read)) return rival;
    if (const Access* rival = among(use == Write, since.volatileReads, VolatileRead)) return rival;
    return among(use == Write || use == Read, since.atomics, Atomic);
  }

  void remember(Cell& cell, const Observer& observer, Use use) {
    if (use == Write) {
      if (cell.since) spareSinces.push_back(cell.since);
      cell = {observer.now, 0};
      return;
    }
    if (!cell.since) cell.since = newSince();
    Since& since = sinces[cell.since];
    (use == Read ? since.reads : writes(use) ? since.atomics : since.volatileReads).add(observer);
  }

  u32 newSince() {
    if (spareSinces.empty()) {
      sinces.emplace_back();
      return sinces.size() - 1;
    }
    const u32 number = spareSinces.back();
    spareSinces.pop_back();
    Since& since = sinces[number];
    for (Crowd* crowd : {&since.reads, &since.volatileReads, &since.atomics}) crowd->clear();
    return number;
  }

  Page& pageOf(u64 address, int shift) {
    const u64 number = address / pageBits;
    auto& slot = recent[number * 0x9E3779B97F4A7C15 >> 60];
    if (!slot.page || slot.number != number) slot = {number, &pages[number]};
    Page& page = *slot.page;
    if (page.cells.empty()) page = {shift, std::vector<Cell>(pageBits >> shift)};
    if (shift < page.shift) narrow(page, shift);
    return page;
  }

  void narrow(Page& page, int shift) {
    std::vector<Cell> cells(pageBits >> shift);
    const u64 parts = 1 << (page.shift - shift);
    for (u64 i = 0; i < cells.size(); ++i) {
      const Cell whole = cells[i] = page.cells[i / parts];
      if (whole.since && i % parts) {
        cells[i].since = newSince();
        sinces[cells[i].since] = sinces[whole.since];
      }
    }
    page = {shift, std::move(cells)};
  }
};

}  // namespace __cpu

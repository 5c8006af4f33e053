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

// The running thread's view of earlier accesses.
struct Observer {
  Access now;
  const Clock& clock;
  u32 barrierTime;
  bool blockHasReleased;
  const std::unordered_set<u64>& reachableBlocks;

  bool isOwnBeforeBarrier(Access a) const {
    return a.block() == now.block() && a.time <= barrierTime;
  }

  bool isAfter(Access a) const {
    return a.time == 0 || a.agent == now.agent || isOwnBeforeBarrier(a) ||
           clock[a.agent] >= a.time || clock[agentOf(a.block(), wholeBlock)] >= a.time;
  }

  // Its block ended without a fence, so that nothing can ever be ordered after it.
  bool isLost(Access a) const {
    return a.block() != now.block() && !reachableBlocks.count(a.block());
  }
};

// Accesses of one kind that do not race with each other, less those that another stands for.
class Crowd {
 public:
  bool empty() const { return members.empty(); }
  void clear() { members.clear(); }

  const Access* unordered(const Observer& observer) {
    thin(observer);
    for (const Access& member : members) {
      if (!observer.isAfter(member)) return &member;
    }
    return nullptr;
  }

  void add(const Observer& observer) {
    thin(observer);
    if (!empty() && observer.isLost(members.back())) return;
    if (!empty() && observer.isAfter(members.back())) members.pop_back();
    if (members.size() >= 2048 && members.size() == members.capacity()) keepLatestOfEach();
    members.push_back(observer.now);
  }

 private:
  std::vector<Access> members;

  void thin(const Observer& observer) {
    if (members.size() < 2) return;
    const Access last = members.back();
    if (observer.isLost(last)) {
      members = std::vector<Access>{last};
    } else if (observer.isOwnBeforeBarrier(last) && !observer.blockHasReleased) {
      // Whoever learns of one of these will learn of the barrier, and so of all.
      while (!empty() && members.back().block() == last.block()) members.pop_back();
      members.push_back(last);
    }
  }

  // Threads that take turns in a loop would otherwise grow the crowd without end.
  void keepLatestOfEach() {
    std::unordered_set<u64> seen;
    const auto isRepeat = [&](const Access& a) { return !seen.insert(u64{a.agent}).second; };
    members.erase(members.begin(),
                  std::remove_if(members.rbegin(), members.rend(), isRepeat).base());
    members.reserve(2 * members.size());
  }
};

struct Finding {
  u64 address;
  std::optional<Access> rival;  // Without one, the memory was read before any write.
  Use rivalUse;
};

class Shadow {
 public:
  // Records an access, and gives its first race, or else its first read of unwritten memory.
  std::optional<Finding> record(const Observer& observer, u64 address, u64 bytes, Use use) {
    std::optional<Finding> unwritten;
    for (const u64 end = address + bytes; address < end;) {
      const u64 stop = std::min(end, (address | (pageBytes - 1)) + 1);
      Page& page = pageOf(address, __builtin_ctzll(address | stop | widestCell));
      for (; address < stop; address += 1 << page.shift) {
        Cell& cell = page.cells[address % pageBytes >> page.shift];
        if (!unwritten && use != Write && use != VolatileWrite && !isWritten(cell)) {
          unwritten = Finding{address, {}, Read};
        }
        Use rivalUse;
        if (const Access* rival = findRival(cell, observer, use, rivalUse)) {
          return Finding{address, *rival, rivalUse};
        }
        remember(cell, observer, use);
      }
    }
    return unwritten;
  }

  Access lastPlainWrite(u64 address) {
    const Page& page = pageOf(address, __builtin_ctzll(widestCell));
    return page.cells[address % pageBytes >> page.shift].write;
  }

 private:
  static constexpr u64 pageBytes = 4096, widestCell = 16;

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
    const u64 number = address / pageBytes;
    auto& slot = recent[number * 0x9E3779B97F4A7C15 >> 60];
    if (!slot.page || slot.number != number) slot = {number, &pages[number]};
    Page& page = *slot.page;
    if (page.cells.empty()) page = {shift, std::vector<Cell>(pageBytes >> shift)};
    if (shift < page.shift) narrow(page, shift);
    return page;
  }

  void narrow(Page& page, int shift) {
    std::vector<Cell> cells(pageBytes >> shift);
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

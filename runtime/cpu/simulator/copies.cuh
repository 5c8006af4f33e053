// Asynchronous copies. Each lands as late as it may: when a thread waits for it.
#pragma once
#include "proxies.cuh"

namespace __cpu {

class Copies : public Proxies {
 public:
  using Proxies::Proxies;

  void copySmall(void* to, const void* from, u32 bytes, u32 bytesRead) override {
    if (bytesRead > bytes)
      throw badCopy(text("read{s} ", (int)bytesRead, " of ", bytes, " bytes"), "");
    Copy copy = {observer(thread().site).now, bytes};
    if (bytesRead) claim(copy, from, bytesRead, bytes, Read);
    claim(copy, to, bytes, bytes, Write);
    copy.pieces = {{to, from, bytesRead}, {(char*)to + bytesRead, nullptr, bytes - bytesRead}};
    countInFlight(ownCopies().inFlight, copy.globalBytes);
    groupsOf(false).back().push_back(std::move(copy));
  }

  void copyBulk(void* to, const void* from, u32 bytes, const u32* barrier) override {
    if (bytes % 16)
      throw badCopy(text("move{s} ", bytes, " bytes"), "the size is a multiple of 16");
    Copy copy = asyncOperation(bytes);
    if (bytes) claim(copy, from, bytes, 16, Read), claim(copy, to, bytes, 16, Write);
    copy.pieces = {{to, from, bytes}};
    start(std::move(copy), barrier);
  }

  void copyTile(const TensorMap& map, const long long* at, void* tile,
                const u32* barrier) override {
    const long long size = map.elementBytes, width = map.box[0];
    u64 rows = 1;
    for (u32 n = 0; n < map.rank; ++n) {
      rows *= n ? map.box[n] : 1;
      if (at[n] != (int)at[n] || (at[n] < 0 && !barrier) || (!n && at[n] * size % 16)) {
        throw badCopy(text("start{s} a tile at index ", at[n], " of dimension ", map.rank - 1 - n),
                      "TMA's indices fit 32 bits, those of a store are not negative, and the last "
                      "is a multiple of 16 bytes");
      }
    }
    Copy copy = asyncOperation(rows * width * size);
    copy.fill = map.fillsNan ? 0xff : 0;
    claim(copy, tile, copy.bytes, 128, barrier ? Write : Read);
    // The bytes of a tile's row that are inside the array.
    const long long low = std::clamp(-at[0], 0LL, width) * size;
    const long long high = std::clamp(map.sizes[0] - at[0], 0LL, width) * size;
    for (u64 row = 0; row < rows; ++row) {
      char* const outside = rowInArray(map, at, row);
      const bool isInside = outside && low < high;
      if (isInside) claim(copy, outside + low, high - low, 1, barrier ? Read : Write);
      for (long long byte = 0; byte < width * size; byte += 16) {
        const u64 plain = (u64)tile + row * width * size + byte;
        char* const inside = (char*)(map.swizzle ? swizzled(plain, map.swizzle) : plain);
        const u32 used = isInside && byte >= low ? std::clamp(high - byte, 0LL, 16LL) : 0;
        if (used && barrier) copy.pieces.push_back({inside, outside + byte, used});
        if (used && !barrier) copy.pieces.push_back({outside + byte, inside, used});
        if (used < 16 && barrier) copy.pieces.push_back({inside + used, nullptr, 16 - used});
      }
    }
    start(std::move(copy), barrier);
  }

  void commitCopies(bool isBulk) override { groupsOf(isBulk).emplace_back(); }

  void waitForCopies(bool isBulk, u32 pending, bool onlyReads) override {
    auto& groups = groupsOf(isBulk);
    for (; groups.size() > pending + 1; groups.pop_front()) {
      for (Copy& copy : groups.front()) {
        land(copy, observer(thread().site), onlyReads);
        if (!isBulk) countInFlight(ownCopies().inFlight, -copy.globalBytes);
        if (onlyReads) ownCopies().unwritten.push_back(std::move(copy));
      }
    }
    if (!isBulk || onlyReads) return;
    for (Copy& copy : std::exchange(ownCopies().unwritten, {})) land(copy, observer(thread().site));
  }

 protected:
  // Past a block's threads come the agents of its mbarriers' copies, and then of its warpgroups.
  static constexpr u32 firstWgmmaAgent = (1 << threadBits) - 8;

  std::set<int> wgmmaSites;

  static u64 swizzled(u64 address, u32 span) { return address ^ (address >> 3 & (span - 16)); }

  void check(int site, u64 firstBit, u64 bits, Use use, bool remembers) override {
    if (!claims.empty()) requireUnclaimed(site, firstBit / 8, (firstBit % 8 + bits + 7) / 8, use);
    Proxies::check(site, firstBit, bits, use, remembers);
  }

  // A thread that gives way can start no more copies for now, so those waited for may land.
  void beforeGivingWay() override {
    if (!block().copiesOnMbarriers) return;
    for (auto& [address, barrier] : block().mbarriers) {
      if (!barrier.waiters.empty()) settle(address, barrier);
    }
  }

  // Lands its copies, if they are all that its phase lacks.
  void settle(u32 address, Mbarrier& barrier) {
    if (barrier.pending || barrier.copies.empty() || barrier.bytesCopied < barrier.bytesAwaited)
      return;
    // Each mbarrier's copies count as one more thread, which only its waiters hear from.
    const Access landing = {agentOf(block().number, copierOf(address)), 0, block().time++};
    for (Copy& copy : barrier.copies) {
      block().landed[landing.thread()] = {0, copy.issue, true, address, (u32)barrier.phase % 2};
      countInFlight(block().bulkInFlight, -copy.globalBytes);
      land(copy, {{landing.agent, copy.issue.site, landing.time}, barrier.arrived, 0, seals});
    }
    block().copiesOnMbarriers -= std::exchange(barrier.copies, {}).size();
    barrier.arrived |= Clock(landing.agent, landing.time);
    barrier.bytesAwaited = barrier.bytesCopied = 0;
    complete(barrier);
  }

  void beforeBlockEnds() override {
    for (auto& [address, barrier] : block().mbarriers) requireNoCopy(address, barrier);
    for (auto& [number, own] : block().copiesByThread) {
      for (auto& group : own.groups[true]) {
        if (!group.empty()) throw unfinished(group[0], "nv.bulk_commit and nv.bulk_wait read");
      }
      const Observer last = {
          {agentOf(block().number, number), 0, block().time}, thread().knows.before, 0, seals};
      for (Copy& copy : own.unwritten) land(copy, last);
      for (auto& group : own.groups[false]) {
        for (Copy& copy : group) land(copy, last);
      }
    }
    Proxies::beforeBlockEnds();
  }

  Report race(int site, Use use, const Finding& finding) override {
    const auto copied = block().landed.find(finding.rival->thread());
    if (copied == block().landed.end() || finding.rival->block() != block().number) {
      return Proxies::race(site, use, finding);
    }
    Claim claim = copied->second;
    claim.issue.site = finding.rival->site;
    claim.writes = writes(finding.rivalUse);
    return early(site, use, finding.address / 8, claim);
  }

  Copy asyncOperation(u64 bytes) {
    asyncSites.insert(thread().site);
    return {observer(thread().site).now, bytes, true};
  }

  void requireReady(const Copy& copy, u64 begin, u64 bytes, Use use, bool remembers) {
    const int site = copy.issue.site;
    const auto unfenced = copy.isBulk ? findUnfenced(begin, bytes, use) : std::nullopt;
    check(site, 8 * begin, 8 * bytes, use, remembers);
    if (!unfenced) return;
    const auto place = placeOf((void*)(unfenced->address / 8));
    const char* const access = writes(unfenced->rivalUse) ? "write" : "read";
    throw Report{"missing proxy fence",
                 {party(site, copyDeed(site, use == Write), place),
                  partyOf(*unfenced->rival, text(verb(unfenced->rivalUse), " {}"), place)},
                 text("only an nv.proxy_fence orders that ", access, " before it; put one after the ",
                      access, ", before the barrier")};
  }

  void hold(Copy& copy, u64 begin, u64 bytes, Use use) {
    for (u64 at = begin, end = begin + bytes; at < end; at += longestClaim) {
      const Claim part = {std::min(end, at + longestClaim), copy.issue, use == Write};
      copy.claims.push_back(claims.emplace(at, part));
    }
  }

  void land(Copy& copy, const Observer& by, bool onlyReads = false) {
    for (const auto& [to, from, bytes] : std::exchange(copy.pieces, {})) {
      from ? memcpy(to, from, bytes) : memset(to, copy.fill, bytes);
    }
    ++changes;
    const Observer named = {
        {by.now.agent, copy.issue.site, by.now.time}, by.clock, by.barrierTime, seals};
    for (const auto& held : std::exchange(copy.claims, {})) {
      const auto& [begin, claim] = *held;
      if (onlyReads && claim.writes) {
        copy.claims.push_back(held);
        continue;
      }
      shadowOf(begin).note(named, 8 * begin, 8 * (claim.end - begin), claim.writes ? Write : Read);
      claims.erase(held);
    }
  }

 private:
  static constexpr u64 longestClaim = 256;

  Claims claims;

  OwnCopies& ownCopies() { return block().copiesByThread[thread().number]; }
  CopyGroups& groupsOf(bool isBulk) { return ownCopies().groups[isBulk]; }

  u32 copierOf(u32 address) {
    auto& copiers = block().copiers;
    constexpr u32 first = wholeBlock + 1, count = firstWgmmaAgent - first;
    return copiers.emplace(address, first + copiers.size() % count).first->second;
  }

  Report badCopy(std::string deed, std::string advice) {
    return {"bad copy", {party(thread().site, deed)}, advice};
  }

  // Where the row's first element would be; null if the row is outside the array.
  static char* rowInArray(const TensorMap& map, const long long* at, u64 row) {
    u64 address = map.address + at[0] * map.elementBytes;
    for (u32 n = 1; n < map.rank; row /= map.box[n++]) {
      const long long index = at[n] + row % map.box[n];
      if (index < 0 || index >= map.sizes[n]) return nullptr;
      address += index * map.strides[n];
    }
    return (char*)address;
  }

  void start(Copy copy, const u32* address) {
    countCopy(address ? Read : Write, copy.globalBytes, copy.globalSectors);
    if (!address) return groupsOf(true).back().push_back(std::move(copy));
    countInFlight(block().bulkInFlight, copy.globalBytes);
    Mbarrier& barrier = initialised(*address);
    for (const auto& claim : copy.claims)
      claim->second.barrier = *address, claim->second.parity = barrier.phase % 2;
    barrier.bytesCopied += copy.bytes;
    barrier.copies.push_back(std::move(copy));
    ++block().copiesOnMbarriers;
    ++changes;
    requireNoSurplus(*address, barrier);
  }

  // Checks an access now, and keeps others off the bytes until the copy lands.
  void claim(Copy& copy, const void* address, u64 bytes, u32 alignment, Use use) {
    const int site = copy.issue.site;
    requireInside(site, address, bytes, use);
    if ((u64)address % alignment) {
      throw Report{"misaligned access",
                   {party(site, "start{s} a copy at {}", placeOf(address))},
                   text("its addresses must be multiples of ", alignment, " bytes")};
    }
    const u64 begin = (u64)address;
    if (isCounting && !isShared(address)) {
      copy.globalBytes += bytes;
      copy.globalSectors += sectorsOf(onGpu(address), onGpu(address) + bytes);
    }
    if (!checksOrder || !(isShared(address) || canBeWritten(begin, bytes))) return;
    requireReady(copy, begin, bytes, use, true);
    hold(copy, begin, bytes, use);
  }

  void requireUnclaimed(int site, u64 begin, u64 bytes, Use use) {
    auto next = claims.upper_bound(begin - longestClaim);
    for (; next != claims.end() && next->first < begin + bytes; ++next) {
      const Claim& claim = next->second;
      if (claim.end > begin && (claim.writes || writes(use))) {
        throw early(site, use, std::max(begin, next->first), claim);
      }
    }
  }

  const char* copyDeed(int site, bool writes) {
    if (wgmmaSites.count(site)) return "start{s} a wgmma that reads {}";
    return writes ? "start{s} a copy to {}" : "start{s} a copy from {}";
  }

  Report early(int site, Use use, u64 address, const Claim& claim) {
    const auto place = placeOf((void*)address);
    Report report = {"copy in flight",
                     {party(site, text(verb(use), " {}"), place),
                      partyOf(claim.issue, copyDeed(claim.issue.site, claim.writes), place)},
                     "nothing shows that the copy has ended; wait for its group and then at a "
                     "barrier, or wait for its mbarrier"};
    if (wgmmaSites.count(claim.issue.site)) {
      return {"wgmma in flight", report.parties,
              "nothing shows that the wgmma has ended; wait for its group, and then at a barrier"};
    }
    const auto& last = thread().lastWait;
    if (claim.barrier && last.address == claim.barrier && last.parity != claim.parity) {
      return blameParity(report, last,
                         text("the copy belongs to a phase of parity ", last.parity ^ 1,
                              "; the wait has the wrong parity, or one is missing"));
    }
    return report;
  }
};

}  // namespace __cpu

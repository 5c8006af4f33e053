// Bulk copies and wgmma reach memory through the async proxy. An ordinary access that conflicts
// with theirs is ordered before it only through a proxy fence.
#pragma once
#include <set>

#include "mbarriers.cuh"

namespace __cpu {

class Proxies : public Mbarriers {
 public:
  using Mbarriers::Mbarriers;

  void proxyFence(bool shared, bool global) override {
    if (!checksOrder) return;
    const Observer now = observer(0);
    fences[block().number].push_back({now.now, now.clock, now.barrierTime, shared, global});
    stamp(thread());
  }

 protected:
  // The sites whose accesses need no fence before them.
  std::set<int> asyncSites;

  // An earlier access that lacks its fence before this use of the async proxy.
  std::optional<Finding> findUnfenced(u64 begin, u64 bytes, Use use) {
    const bool inShared = isShared((void*)begin);
    std::optional<Finding> found;
    std::unordered_map<u64, u32> fencedUntil;  // By agent.
    const auto visit = [&](Access earlier, u64 bit, Use theirs) {
      if (found || asyncSites.count(earlier.site)) return;
      u32& until = fencedUntil[earlier.agent];
      if (earlier.time <= until) return;
      isFenced(earlier, inShared) ? void(until = earlier.time) : void(found = {bit, earlier, theirs});
    };
    shadowOf(begin).forEachConflict(8 * begin, 8 * bytes, use, visit);
    return found;
  }

  void beforeBlockEnds() override {
    // Otherwise no other block can be ordered after its fences.
    if (!block().hasReleased) fences.erase(block().number);
  }

 private:
  struct Fence {
    Access at;
    Clock before;
    u32 barrierTime;
    bool shared, global;
  };

  std::unordered_map<u64, std::vector<Fence>> fences;  // By block.

  // The fence may be in any thread on the way from the access to this one.
  bool isFenced(Access earlier, bool inShared) {
    const Observer now = observer(0);
    const auto isAmong = [&](u64 number) {
      const auto found = fences.find(number);
      if (found == fences.end()) return false;
      for (auto fence = found->second.rbegin(); fence != found->second.rend(); ++fence) {
        if (number == earlier.block() && fence->at.time < earlier.time) break;
        const Observer then = {fence->at, fence->before, fence->barrierTime, seals};
        const bool covers = inShared ? fence->shared : fence->global;
        if (covers && then.isAfter(earlier) && now.isAfter(fence->at)) return true;
      }
      return false;
    };
    return isAmong(block().number) || isAmong(earlier.block()) ||
           std::any_of(fences.begin(), fences.end(), [&](auto& all) { return isAmong(all.first); });
  }
};

}  // namespace __cpu

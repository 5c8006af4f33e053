// Reads that a compiler may have speculated. Each is judged as of when it was made, but only once
// its value is used. ptx/speculation.py follows the values through registers.
#pragma once
#include "wgmma_registers.cuh"

namespace __cpu {

class Speculation : public WgmmaRegisters {
 public:
  using WgmmaRegisters::WgmmaRegisters;

  Doubt speculate(int site, const void* address, u32 bytes) override {
    if (!checksOrder || thread().doubts.size() >= mostDoubts) return 0;
    const Observer now = observer(site);
    auto read = std::make_unique<SpeculatedRead>(
        SpeculatedRead{now.now, now.clock, now.barrierTime, 8 * (u64)address, 8 * bytes});
    auto earlier = std::exchange(suspicion, std::nullopt);
    try {
      check(site, read->firstBit, read->bits, Read, false);
    } catch (Report& report) {
      read->fault = std::move(report);
    }
    read->suspicion = std::exchange(suspicion, std::move(earlier));
    thread().doubts.push_back({0, 0, std::move(read)});
    return thread().doubts.size();
  }

  Doubt joinDoubts(Doubt a, Doubt b) override {
    auto& doubts = thread().doubts;
    const auto adds = [&](Doubt part, Doubt whole) {
      const DoubtNode &own = doubts[part - 1], &other = doubts[whole - 1];
      return (own.read || own.a) && other.a != part && other.b != part;
    };
    if (!adds(b, a)) return a;
    if (!adds(a, b) || doubts.size() >= mostDoubts) return b;
    doubts.push_back({a, b, nullptr});
    return doubts.size();
  }

  void judge(Doubt doubt) override {
    const DoubtNode node = std::exchange(thread().doubts[doubt - 1], {});
    if (node.a) judge(node.a), judge(node.b);
    if (!node.read) return;
    const SpeculatedRead& read = *node.read;
    if (read.fault) throw *read.fault;
    // The block's time moves on with all that could order a later write after the read.
    Shadow& shadow = block().sharedShadow;
    const Access write = shadow.lastPlainWrite(read.firstBit);
    if (write.time == read.at.time && write.agent != read.at.agent) {
      throw race(read.at.site, Read, {read.firstBit, write, Write});
    }
    if (!suspicion) suspicion = read.suspicion;
    shadow.note({read.at, read.before, read.barrierTime, seals}, read.firstBit, read.bits, Read);
  }

 private:
  // For each thread, so that a long loop does not fill the memory.
  static constexpr u64 mostDoubts = 1024;
};

}  // namespace __cpu

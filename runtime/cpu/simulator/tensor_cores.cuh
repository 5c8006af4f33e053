// mma, which a warp does at once, and wgmma, which a warpgroup starts and later waits for.
#pragma once
#include "copies.cuh"
#include "dot_products.cuh"

namespace __cpu {

class TensorCores : public Copies {
 public:
  using Copies::Copies;

  void mma(const Mma& own) override {
    work += own.depth / 4;
    together((void*)&own, multiplyFragments);
  }

  // The result is worked out at once. That cannot be seen, since until the wait it is a fault to
  // use its registers or to change its operands.
  void wgmma(const Wgmma& own) override {
    work += own.depth * own.columns / 64;
    if (!meetWarpgroup(&own)) return;
    Thread* const members = warpgroupOf(thread());
    const auto partOf = [&](int number) -> const Wgmma& {
      return *(const Wgmma*)members[number].meeting.value;
    };
    for (u32 number = 0; number < warpgroupSize; ++number) {
      if (partOf(number).descriptorA != own.descriptorA ||
          partOf(number).descriptorB != own.descriptorB) {
        throw badOperand("give{s} wgmma a descriptor that others in the warpgroup do not", "");
      }
    }
    const NumberType &ofA = NumberType::named(own.a.type), &ofB = NumberType::named(own.b.type);
    const NumberType& ofD = NumberType::named(own.c.type);
    std::vector<Factors> a(8), b(own.columns / 8);
    std::vector<u64> chunks;
    if (!own.a.lanes) locate(own.originA, own.descriptorA, own.transposesA, 64, chunks);
    const u64 chunksOfA = chunks.size();
    locate(own.originB, own.descriptorB, own.transposesB, own.columns, chunks);
    claimOperands(chunks);
    if (!own.a.lanes) gather(a, chunks.data(), own.transposesA, ofA);
    gather(b, chunks.data() + chunksOfA, own.transposesB, ofB);
    for (Factors& columns : b) {
      if (own.negates) columns.negate(own.depth);
    }
    const DotProducts products = {ofD, own.depth, ofA.bits == 8, own.saturates};
    for (int warp = 0; warp < 4; ++warp) {
      void* accumulators[32];
      for (int lane = 0; lane < 32; ++lane) {
        const Wgmma& part = partOf(32 * warp + lane);
        accumulators[lane] = part.c.lanes;
        if (own.a.lanes) readA(&a[2 * warp], lane, part.a.lanes, ofA, own.depth);
      }
      for (u32 n = 0; n < b.size(); ++n) accumulate(products, &a[2 * warp], b[n], accumulators, n);
    }
  }

  void commitWgmma() override {
    ++thread().wgmma.committed;
    if (meetWarpgroup()) groupsOfWarpgroup().emplace_back();
  }

  void waitForWgmma(u32 pending) override {
    WgmmaState& state = thread().wgmma;
    if (state.committed > state.completed + pending) state.completed = state.committed - pending;
    if (!meetWarpgroup()) return;
    // The reads count as those of one more thread, which only the warpgroup hears from.
    const u32 reader = firstWgmmaAgent + thread().number / warpgroupSize;
    const Access now = {agentOf(block().number, reader), 0, block().time++};
    for (auto& groups = groupsOfWarpgroup(); groups.size() > pending + 1; groups.pop_front()) {
      for (Copy& reads : groups.front()) {
        block().landed[reader] = {0, reads.issue, false};
        land(reads, {now, thread().knows.before, block().barrierTime, seals});
      }
    }
    const Clock completion(now.agent, now.time);
    for (u32 n = 0; checksOrder && n < warpgroupSize; ++n) {
      acquire(warpgroupOf(thread())[n], completion);
    }
  }

  void registerInFlight(int site, int wgmmaSite) override {
    throw Report{"wgmma in flight",
                 {party(site, "use{s} a register"), party(wgmmaSite, "start{s} a wgmma on it")},
                 "it is free only after wgmma.commit_group and a wgmma.wait_group for that group"};
  }

  void unfencedRegister(int site) override {
    throw Report{"missing wgmma fence",
                 {party(site, "start{s} a wgmma on a register that was written since the last "
                              "wgmma.fence, or before any")},
                 ""};
  }

 protected:
  void beforeBlockEnds() override {
    for (auto& [number, groups] : block().wgmmas) {
      for (auto& group : groups) {
        if (group.empty()) continue;
        throw Report{"wgmma in flight",
                     {partyOf(group[0].issue, "start{s} a wgmma that no thread waits for", {})},
                     "its shared memory must outlive it; add wgmma.commit_group and wait_group"};
      }
    }
    Copies::beforeBlockEnds();
  }

 private:
  static constexpr u32 chunkBytes = 16;

  CopyGroups& groupsOfWarpgroup() {
    return block().wgmmas.try_emplace(thread().number / warpgroupSize, 1).first->second;
  }

  // The addresses of a matrix's 16-byte chunks. They come in core matrices of eight: for each
  // eight rows, the first half of K and then the second. A chunk runs along K, or, if the matrix
  // is transposed, along the rows.
  void locate(const void* origin, u64 descriptor, bool isTransposed, u32 rows,
              std::vector<u64>& chunks) {
    const auto field = [&](int bit) { return (u32)(descriptor >> bit & 0x3fff) * chunkBytes; };
    const u32 start = field(0), leading = field(16), stride = field(32);
    const u32 mode = descriptor >> 62, span = mode ? 256 >> mode : chunkBytes;
    if (mode && descriptor >> 49 & 7) {
      throw badOperand("give{s} wgmma a descriptor with a base offset",
                       "the simulator takes only swizzle patterns that are aligned to their size");
    }
    const u32 inSpan = span / chunkBytes;
    const u64 base = origin ? (u64)origin : sharedBase();
    for (u32 group = 0; group < rows / 8; ++group) {
      for (u32 half = 0; half < 2; ++half) {
        u32 core = group * stride + half * (mode ? chunkBytes : leading);
        if (isTransposed && mode) {
          core = group % inSpan * chunkBytes + group / inSpan * leading + half * stride;
        }
        for (u32 n = 0; n < 8; ++n) {
          chunks.push_back(base + swizzled(start + core + n * span, span));
        }
      }
    }
  }

  static void gather(std::vector<Factors>& matrix, const u64* chunks, bool isTransposed,
                     const NumberType& type) {
    const int inChunk = 8 * chunkBytes / type.bits;
    for (Factors& rows : matrix) {
      for (int chunk = 0; chunk < 16; ++chunk, ++chunks) {
        for (int n = 0; n < inChunk; ++n) {
          const u32 code = type.code((const void*)*chunks, n);
          isTransposed ? rows.set(n, chunk, type, code)
                       : rows.set(chunk % 8, chunk / 8 * inChunk + n, type, code);
        }
      }
    }
  }

  // Each warp reads them, so each must be ordered after their writes.
  void claimOperands(std::vector<u64> chunks) {
    Thread& last = thread();
    Copy reads = asyncOperation(0);
    wgmmaSites.insert(last.site);
    std::sort(chunks.begin(), chunks.end());
    chunks.erase(std::unique(chunks.begin(), chunks.end()), chunks.end());
    for (u64 first = 0, end = 1; first < chunks.size(); first = end++) {
      while (end < chunks.size() && chunks[end] == chunks[end - 1] + chunkBytes) ++end;
      const u64 begin = chunks[first], bytes = (end - first) * chunkBytes;
      // A run may cross from A's buffer into B's.
      for (u64 n = first; n < end; ++n) requireInside(last.site, (void*)chunks[n], chunkBytes, Read);
      if (!checksOrder) continue;
      for (u32 warp = 0; warp < 4; ++warp) {
        running = warpgroupOf(last) + 32 * warp;
        requireReady(reads, begin, bytes, Read, false);
      }
      running = &last;
      hold(reads, begin, bytes, Read);
    }
    groupsOfWarpgroup().back().push_back(std::move(reads));
  }

  static void readA(Factors* halves, int lane, const void* fragment, const NumberType& type,
                    int depth) {
    const int inWord = 32 / type.bits;
    for (int n = 0; n < depth / 2; ++n) {
      const int word = n / inWord, k = (word / 2 * 4 + lane % 4) * inWord + n % inWord;
      halves[word % 2].set(lane / 4, k, type, type.code(fragment, n));
    }
  }

  // For one tile of 16 x 8, of which each lane holds two columns in two rows.
  static void accumulate(const DotProducts& products, const Factors* a, const Factors& b,
                         void* const* lanes, int tile) {
    for (int row = 0; row < 16; ++row) {
      void* const* const quad = lanes + row % 8 * 4;
      const int first = 4 * tile + row / 8 * 2;
      u32 codes[8];
      for (int n = 0; n < 8; ++n) codes[n] = products.accumulator.code(quad[n / 2], first + n % 2);
      products.add(a[row / 8], row % 8, b, codes);
      for (int n = 0; n < 8; ++n) products.accumulator.write(quad[n / 2], first + n % 2, codes[n]);
    }
  }

  static void multiplyTile(const Mma* lanes) {
    const NumberType &ofA = NumberType::named(lanes->a.type);
    const NumberType &ofB = NumberType::named(lanes->b.type);
    const int depth = lanes->depth, inWord = 32 / ofB.bits;
    Factors a[2], b;
    void* accumulators[32];
    for (int lane = 0; lane < 32; ++lane) {
      accumulators[lane] = lanes[lane].c.lanes;
      readA(a, lane, lanes[lane].a.lanes, ofA, depth);
      for (int n = 0; n < depth / 4; ++n) {
        const int k = (n / inWord * 4 + lane % 4) * inWord + n % inWord;
        b.set(lane / 4, k, ofB, ofB.code(lanes[lane].b.lanes, n));
      }
    }
    const NumberType& ofC = NumberType::named(lanes->c.type);
    accumulate({ofC, depth, false, lanes->saturates}, a, b, accumulators, 0);
  }

  // An H100 has no mma of fp8. Its machine code widens the low halves of the registers to f16 and
  // multiplies them, starting from zero; then the high halves; and then adds the accumulator.
  static void multiplyFp8(const Mma* lanes) {
    const NumberType &ofA = NumberType::named(lanes->a.type);
    const NumberType &ofB = NumberType::named(lanes->b.type);
    struct {
      unsigned short a[8], b[4];
      float sums[4];
    } wide[32] = {};
    Mma steps[32];
    for (int half = 0; half < 2; ++half) {
      const auto widened = [&](const NumberType& type, const void* fragment, int n) {
        return formats::f16.encode(type.decode(type.code(fragment, n / 2 * 4 + 2 * half + n % 2)));
      };
      for (int lane = 0; lane < 32; ++lane) {
        auto& own = wide[lane];
        for (int n = 0; n < 8; ++n) own.a[n] = widened(ofA, lanes[lane].a.lanes, n);
        for (int n = 0; n < 4; ++n) own.b[n] = widened(ofB, lanes[lane].b.lanes, n);
        steps[lane] = {16, {".f16", own.a}, {".f16", own.b}, {".f32", own.sums}};
      }
      multiplyTile(steps);
    }
    for (int n = 0; n < 128; ++n) ((float*)lanes[n / 4].c.lanes)[n % 4] += wide[n / 4].sums[n % 4];
  }

  static void multiplyFragments(void* const* brought) {
    Mma lanes[32];
    for (int lane = 0; lane < 32; ++lane) lanes[lane] = *(const Mma*)brought[lane];
    const NumberType& ofA = NumberType::named(lanes->a.type);
    ofA.bits == 8 && !ofA.isInteger() ? multiplyFp8(lanes) : multiplyTile(lanes);
  }
};

}  // namespace __cpu

// The rules for the registers of a wgmma, where they are a thread's own buffers. The PTX run has no
// buffers, and keeps the same state with each register: see ptx/wgmma.cuh.
#pragma once
#include "tensor_cores.cuh"

namespace __cpu {

class WgmmaRegisters : public TensorCores {
 public:
  using TensorCores::TensorCores;

  void useRegisters(int site, const void* address, u64 bytes, Use use) override {
    const WgmmaState& state = thread().wgmma;
    forEachWord(address, bytes, [&](RegisterState& word, Place place) {
      if (word.group > state.completed) {
        throw inFlight(party(site, text(verb(use), " {}"), place), word);
      }
      word = {0, state.fences, site};
    });
  }

  void holdRegisters(const void* address, u32 words, bool isAccumulator, u32 shape) override {
    const WgmmaState& state = thread().wgmma;
    const int site = thread().site;
    forEachWord(address, 4 * words, [&](RegisterState& word, Place place) {
      const bool isInFlight = word.group > state.completed;
      const auto start = [&] { return party(site, "start{s} a wgmma on {}", place); };
      if (isInFlight && word.isAccumulator != isAccumulator) throw inFlight(start(), word);
      if (!state.fences) {
        throw Report{"missing wgmma fence", {start()}, "the first needs nv.wgmma_fence before it"};
      }
      // Only wgmmas of one shape are ordered on an accumulator without a fence.
      const bool isOrdered = word.group && (!isInFlight || !isAccumulator || word.shape == shape);
      if (word.fences == state.fences && !isOrdered) {
        const char* deed = word.group ? "start{s} one of another shape on it" : "use{s} it before";
        throw Report{"missing wgmma fence",
                     {start(), party(word.site, deed)},
                     "nothing orders the two; put an nv.wgmma_fence between them"};
      }
      word = {state.committed + 1, state.fences, site, shape, isAccumulator};
    });
  }

  void badWgmmaIndex(int site, const char* buffer, int dimension, long long index, long long size,
                     int length, int multiple) override {
    const std::string deed =
        text("start{s} a wgmma at index ", index, " in dimension ", dimension, " of ", buffer);
    if (index < 0 || index > size - length) {
      const std::string extent = text(", whose size is ", size, ", and take{s} ", length);
      throw Report{"out of bounds", {party(site, deed + extent)}, ""};
    }
    throw Report{
        "misaligned access", {party(site, deed)}, text("it must be a multiple of ", multiple)};
  }

 private:
  Report inFlight(Party user, const RegisterState& word) {
    return {"wgmma in flight",
            {user, party(word.site, "start{s} a wgmma on it")},
            "it is free only after nv.wgmma_commit and an nv.wgmma_wait for that group"};
  }

  // A buffer that a loop allocates anew stays in the same registers.
  template <typename Visit>
  void forEachWord(const void* address, u64 bytes, Visit visit) {
    for (const OwnBuffer* own = thread().ownBuffers; own; own = own->outer) {
      const u64 offset = (u64)address - (u64)own->begin;
      if (offset >= own->bytes) continue;
      auto& words = thread().wgmmaRegisters[own->site];
      words.resize((own->bytes + 3) / 4);
      for (u64 n = offset / 4; 4 * n < offset + bytes; ++n) {
        RegisterState& word = words[n];
        if (word.group <= thread().wgmma.completed && word.fences < own->fences) {
          word = {0, own->fences, own->site};  // Allocating it zeroed it.
        }
        visit(word, Place{own->site, (long long)(8 * std::max(4 * n, offset))});
      }
      return;
    }
  }
};

}  // namespace __cpu

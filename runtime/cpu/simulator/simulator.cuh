// The whole machine, and the library's entry.
#include <cfenv>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <tuple>

#include "speculation.cuh"

namespace __cpu {

class Simulator final : public Speculation {
 public:
  using Speculation::Speculation;

  int print(const char* format, va_list values) override {
    return vdprintf(launch.output, format, values);
  }

  void stackOverflow() override {
    throw Report{"stack overflow", {party(thread().site, "call{s} too deep")}, ""};
  }

  void inlinePtx(int site) override {
    throw Report{"inline PTX", {party(site, "come{s} to PTX")}, "the device 'ptx' or a GPU runs it"};
  }

  void trap(int site) override { throw Report{"trap", {party(site, "abort{s} the kernel")}, ""}; }

  void assertFail(int site, const char* message) override {
    throw Report{"failed assertion", {party(site, "fail{s} the assertion")}, message};
  }

  void refuse(int site, const char* deed) override {
    thread().site = site;
    throw badOperand(deed, "");
  }

 private:
  // Groups the block's threads by where they wait, and for what.
  Report stuck(Block* own) override {
    running = &own->threads[0];
    for (const auto& [address, barrier] : own->mbarriers) {
      const bool isShort = !barrier.pending && barrier.bytesCopied < barrier.bytesAwaited;
      if (isShort && barrier.bytesCopied) return wrongByteCount(address, barrier);
    }
    std::vector<Party> parties;
    std::map<std::tuple<Status, int, u64, std::string>, u64> numbers;
    bool isOnlyBarriers = true, hasSpinner = false, mayBeLapped = false;
    for (Thread& member : own->threads) {
      Party one = waitOf(member);
      const auto key = std::make_tuple(member.status, one.site, member.callPath, one.deed);
      const auto [entry, isNew] = numbers.emplace(key, parties.size());
      if (isNew) parties.push_back(one);
      parties[entry->second].threads.push_back(member.number);
      isOnlyBarriers &= member.status == Status::AtBarrier || member.status == Status::Finished;
      mayBeLapped |=
          member.status == Status::AtMbarrier && own->mbarriers.at(member.mbarrier).phase >= 2;
      hasSpinner |= member.status == Status::Spinning;
    }
    std::stable_partition(parties.begin(), parties.end(), [](Party& p) { return p.site >= 0; });
    if (isOnlyBarriers) {
      return {"divergent barrier", parties,
              "every thread of a block must reach the same nv.barrier, through the same calls"};
    }
    std::string advice;
    if (hasSpinner && resident.size() > 1) {
      advice = text("all ", resident.size(), " running blocks are stuck, and no more can start");
    } else if (mayBeLapped) {
      advice =
          "a parity also fits the phase two before; if that was meant, the arrivals ran ahead of "
          "the wait";
    }
    return {"deadlock", parties, advice};
  }

  Party waitOf(const Thread& member) {
    Party party = {member.site, member.block->number, {}, "", {}};
    if (member.status == Status::AtBarrier) {
      party.deed = "wait{s} for the whole block";
    } else if (member.status == Status::AtNamedBarrier) {
      const NamedBarrier& barrier = member.block->namedBarriers.at(member.namedBarrier);
      party.deed = text("wait{s} at barrier ", member.namedBarrier, ", where ", barrier.arrived,
                        " of ", barrier.expected, " threads have arrived");
    } else if (member.status == Status::AtWarpgroup) {
      party.deed = "wait{s} for the warpgroup";
    } else if (member.status == Status::AtRegisters) {
      party.deed = "wait{s} for registers, which no other warpgroup gives up";
    } else if (member.status == Status::AtMeeting) {
      party.deed = text("wait{s} for the lanes ", hexadecimal(member.meeting.mask));
    } else if (member.status == Status::AtMbarrier) {
      const Mbarrier& barrier = member.block->mbarriers.at(member.mbarrier);
      party.place = placeAt(member.mbarrier);
      party.deed = text("wait{s} for phase ", barrier.phase, " of {}, which lacks ",
                        barrier.pending, " of its ", barrier.expected, " arrivals",
                        barrier.bytesAwaited ? text(" and ", barrier.bytesAwaited, " bytes") : "");
    } else if (member.status == Status::Spinning) {
      party.place = placeOf(member.lastRead);
      party.deed = party.place ? "spin{s} on {}, which no thread can change" : "spin{s} for ever";
    } else {
      party.site = -1;
      party.deed = "exited";
    }
    return party;
  }
};

}  // namespace __cpu

// Gives null, or a fault as JSON for xdsl_nv_free.
extern "C" __attribute__((visibility("default"))) char* xdsl_nv_run(const __cpu::Launch* launch) {
  // Another library may have made subnormals flush in the thread that started this one.
  fesetenv(FE_DFL_ENV);
  std::optional<__cpu::Report> fault;
  try {
    fault = __cpu::Simulator(*launch).run();
  } catch (const std::bad_alloc&) {
    fault = {"memory", {}, ""};
  }
  fflush(stdout);
  return fault ? strdup(fault->json().c_str()) : nullptr;
}

extern "C" __attribute__((visibility("default"))) void xdsl_nv_free(char* fault) { free(fault); }

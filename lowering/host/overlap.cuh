#ifndef XDSL_NV_HOST_OVERLAP
#define XDSL_NV_HOST_OVERLAP
#include <algorithm>
#include <numeric>
#include <vector>

namespace xdsl_nv_host::support {

// Decides whether two buffers share a byte. Count up from the first byte of one, and down from the
// last byte of the other: they meet if some sum of their strides is the distance between the two.
// For the f32 views x[0:6:2] and x[1:6:2], that asks for
//
//     8 i + 8 j + u + v = 23     with i, j <= 2, and the bytes u, v <= 3,
//
// which has no solution. The problem is NP-complete, so a search that takes long answers yes.
class OverlapSearch {
 public:
  OverlapSearch(const Buffer& a, const Buffer& b) {
    std::vector<Term> all;
    for (const Buffer* buffer : {&a, &b}) {
      const int64_t bytes = buffer->bits / 8;
      all.push_back({1, bytes - 1});
      for (size_t n = 0; n < buffer->sizes.size(); ++n) {
        const int64_t last = buffer->size(n) - 1, stride = buffer->stride(n);
        if (last && stride) all.push_back({max(stride, -stride) * bytes, last});
      }
    }
    std::sort(all.begin(), all.end(), [](Term x, Term y) { return x.step < y.step; });
    for (const Term& term : all) addTerm(term);
    for (const Term& term : terms) reaches.push_back(reaches.back() + term.step * term.last);
  }

  bool maySumTo(int64_t distance) { return search(terms.size(), distance); }

 private:
  struct Term {
    int64_t step, last;
  };

  std::vector<Term> terms;              // From the shortest step.
  std::vector<int64_t> reaches = {0};  // The greatest sum of the first so many terms.
  int effort = 100000;

  // A step that continues a shorter one without a gap only makes that one longer.
  void addTerm(Term term) {
    for (Term& shorter : terms) {
      if (term.step % shorter.step == 0 && term.step / shorter.step <= shorter.last + 1) {
        shorter.last += term.step / shorter.step * term.last;
        return;
      }
    }
    terms.push_back(term);
  }

  bool search(size_t count, int64_t distance) {
    if (!count) return !distance;
    if (--effort < 0) return true;
    // The longer steps leave a remainder, which the shorter ones must be able to cover.
    int64_t divisor = 0;
    for (size_t n = count; n-- > 0;) {
      divisor = std::gcd(divisor, terms[n].step);
      if (distance % divisor > reaches[n]) return false;
    }
    const Term term = terms[count - 1];
    const int64_t first = max(ceildiv(distance - reaches[count - 1], term.step), 0);
    for (int64_t n = first; n <= min(distance / term.step, term.last); ++n) {
      if (search(count - 1, distance - n * term.step)) return true;
    }
    return false;
  }
};

inline bool overlap(const Buffer& a, const Buffer& b) {
  if (a.isEmpty() || b.isEmpty()) return false;
  const uintptr_t first = a.address + a.low, last = b.address + b.high - 1;
  if (first > last || b.address + b.low >= a.address + a.high) return false;
  return a.bits < 8 || b.bits < 8 || OverlapSearch(a, b).maySumTo((int64_t)(last - first));
}

// False if each stride is longer than all that the shorter ones reach.
inline bool overlapsItself(const Buffer& buffer) {
  std::vector<std::pair<int64_t, int64_t>> steps;
  for (size_t n = 0; n < buffer.sizes.size() && !buffer.isEmpty(); ++n) {
    const int64_t last = buffer.size(n) - 1, stride = buffer.stride(n);
    if (last) steps.emplace_back(max(stride, -stride), last);
  }
  std::sort(steps.begin(), steps.end());
  int64_t reach = 0;
  for (const auto& [stride, last] : steps) {
    if (stride <= reach) return true;
    reach += stride * last;
  }
  return false;
}

}  // namespace xdsl_nv_host::support
#endif

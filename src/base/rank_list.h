#pragma once

#include <ostream>
#include <set>

namespace transom {

/// Ranks for a log line, as in `1,4-7,9`. A list too long to read ends in `...`.
class RankList {
 public:
  RankList() = default;
  /// For other numbers that come in ranges, such as those of processors.
  explicit RankList(const std::set<unsigned>& numbers) : ranks_(numbers.begin(), numbers.end()) {}

  void add(int rank) { ranks_.insert(rank); }
  [[nodiscard]] std::size_t size() const noexcept { return ranks_.size(); }

  friend std::ostream& operator<<(std::ostream& out, const RankList& list) {
    constexpr int kMaxRanges = 16;
    if (list.ranks_.empty()) return out << "none";
    int ranges = 0;
    for (auto next = list.ranks_.begin(); next != list.ranks_.end(); ++ranges) {
      if (ranges == kMaxRanges) return out << ",...";
      const int first = *next;
      int last = first;
      while (++next != list.ranks_.end() && *next == last + 1) ++last;
      out << (ranges != 0 ? "," : "") << first;
      if (last != first) out << '-' << last;
    }
    return out;
  }

 private:
  std::set<int> ranks_;
};

}  // namespace transom

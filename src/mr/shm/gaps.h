#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <map>

namespace transom::mr {

/// The unused ranges of a file that can grow without end. The lowest is used first, to keep the file short.
class Gaps {
 public:
  /// Where `take` would put that many bytes.
  [[nodiscard]] std::uint64_t find(std::uint64_t bytes) const noexcept {
    return std::find_if(ends_.begin(), ends_.end(), [&](auto gap) { return gap.second - gap.first >= bytes; })
        ->first;
  }

  /// `offset` comes from `find`.
  void take(std::uint64_t offset, std::uint64_t bytes) {
    auto gap = ends_.extract(offset);
    gap.key() += bytes;
    if (gap.key() != gap.mapped()) ends_.insert(std::move(gap));
  }

  void give_back(std::uint64_t offset, std::uint64_t bytes) {
    const auto above = ends_.extract(offset + bytes);
    const std::uint64_t end = above ? above.mapped() : offset + bytes;
    const auto next = ends_.lower_bound(offset);
    const bool joins = next != ends_.begin() && std::prev(next)->second == offset;
    ends_[joins ? std::prev(next)->first : offset] = end;
  }

 private:
  std::map<std::uint64_t, std::uint64_t> ends_{{0, UINT64_MAX}};  ///< By their starts.
};

}  // namespace transom::mr

#pragma once

#include <atomic>
#include <span>
#include <vector>

#include "mr/shm/mapping.h"

namespace transom::osc {

class Target;

/// A window's targets by rank, all null at first. A large table takes memory only for the pages that are
/// written.
class TargetArray {
 public:
  using Entry = std::atomic<Target*>;

  TargetArray() = default;
  explicit TargetArray(std::size_t ranks) {
    if (ranks <= kMaxOnHeap) {
      heap_ = std::vector<Entry>(ranks);
      entries_ = heap_;
    } else {
      pages_ = mr::Mapping(ranks * sizeof(Entry));
      entries_ = {reinterpret_cast<Entry*>(pages_.data()), ranks};
    }
  }

  [[nodiscard]] std::size_t size() const noexcept { return entries_.size(); }
  Entry& operator[](std::size_t rank) const noexcept { return entries_[rank]; }
  [[nodiscard]] auto begin() const noexcept { return entries_.begin(); }
  [[nodiscard]] auto end() const noexcept { return entries_.end(); }

 private:
  static constexpr std::size_t kMaxOnHeap = 1024;

  std::span<Entry> entries_;
  std::vector<Entry> heap_;
  mr::Mapping pages_;
};

}  // namespace transom::osc

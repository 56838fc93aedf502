#pragma once

#include <algorithm>
#include <bit>
#include <map>

#include "races/model/shape.h"

namespace transom::races {

/// Finds the values whose ranges intersect a given one. Ranges are kept by the power of two of their length,
/// which bounds how far before the given range one of them can begin.
template <class Value>
class IntervalIndex {
  struct Entry {
    Address end;
    Value value;
  };
  using Entries = std::multimap<std::pair<int, Address>, Entry>;

 public:
  /// Valid until it is erased.
  using Position = typename Entries::iterator;

  static Value& at(Position position) noexcept { return position->second.value; }

  Position insert(const Bounds& range, Value value) {
    return entries_.emplace(std::pair{static_cast<int>(std::bit_width(range.bytes())), range.begin},
                            Entry{range.end, std::move(value)});
  }
  void erase(Position position) { entries_.erase(position); }

  [[nodiscard]] std::size_t size() const noexcept { return entries_.size(); }

  /// Calls `visit` with each such value until it returns true, and returns whether it has.
  template <class Visit>
  bool any_of(const Bounds& range, const Visit& visit) const {
    for (auto next = entries_.begin(); next != entries_.end();) {
      const int width = next->first.first;
      const Address earliest = width < 62 ? range.begin - (Address{1} << width) : INT64_MIN;
      next = entries_.lower_bound({width, earliest});
      for (; next != entries_.end() && next->first < std::pair{width, range.end}; ++next) {
        if (next->second.end > range.begin && visit(next->second.value)) return true;
      }
      next = entries_.lower_bound({width + 1, INT64_MIN});
    }
    return false;
  }

 private:
  Entries entries_;
};

}  // namespace transom::races

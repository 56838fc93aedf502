#pragma once

#include <map>
#include <optional>
#include <set>

#include "datatype/layout.h"

namespace transom::osc {

/// The memory that is attached to a dynamic window. Not thread-safe.
class Attachments {
 public:
  /// Throws if the memory overlaps some that is attached.
  void attach(Address base, std::uint64_t bytes);
  /// Returns what was attached at `base`. Throws if nothing was.
  Bounds detach(Address base);

  /// The one region that holds all of `bounds`, if there is one.
  [[nodiscard]] std::optional<Bounds> region_around(Bounds bounds) const noexcept;
  /// Regions that touch count as one.
  [[nodiscard]] bool hold(Bounds bounds) const noexcept;
  /// The blocks may lie in different regions.
  [[nodiscard]] bool hold(const Run& run) const noexcept;

 private:
  std::map<Address, Address> ends_;
  std::multiset<Address> empty_;
};

}  // namespace transom::osc

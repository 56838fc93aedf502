#pragma once

#include <map>
#include <memory>
#include <vector>

#include "base/on_demand.h"
#include "osc/context/rank_table.h"
#include "osc/protocol/records.h"

namespace transom::osc {

/// What this rank knows of each rank's part of one window. Not thread-safe.
///
/// A small window gathers all parts when it is created. A large one learns only each rank's handle for
/// it, which is most often the same everywhere, and asks a rank for the rest when it first needs that.
class Parts {
 public:
  Parts() = default;
  /// Collective. If any rank brings a `failure`, all throw. `keeper` is as for a RankTable.
  Parts(const Communicator& communicator, const Part& own, const std::unique_ptr<Error>& failure, bool gather,
        std::optional<int> keeper);

  [[nodiscard]] bool gathered() const noexcept { return !gathered_.empty(); }

  /// The reference stays valid. A part that is not this rank's, and was not gathered, starts with only
  /// `window`.
  Part& of(int rank);

 private:
  std::vector<Part> gathered_;
  OnDemand<std::map<int, Part>> requested_;
  Handle common_window_ = Handle::none;
  OnDemand<RankTable> windows_;  ///< Unused unless they differ.
};

}  // namespace transom::osc

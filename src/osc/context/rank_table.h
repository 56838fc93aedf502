#pragma once

#include <optional>
#include <span>
#include <vector>

#include "mr/shm/mapping.h"
#include "osc/context/host.h"

namespace transom::osc {

/// A row of the same length from each rank of a communicator. The ranks of a node may share one copy, which
/// lasts as long as any of them has it. Immutable.
class RankTable {
 public:
  RankTable() = default;
  /// Collective. All ranks name a `keeper`, or none: the rank of their node that fills its copy. A rank that
  /// cannot map that copy, as when /dev/shm is full or not the same, gets its own.
  RankTable(const Communicator& communicator, Bytes own_row, std::optional<int> keeper);

  [[nodiscard]] bool empty() const noexcept { return row_bytes_ == 0; }
  [[nodiscard]] Bytes row(int rank) const noexcept { return {data() + rank * row_bytes_, row_bytes_}; }

 private:
  [[nodiscard]] const std::byte* data() const noexcept { return own_.empty() ? shared_.data() : own_.data(); }

  std::size_t row_bytes_ = 0;
  mr::Mapping shared_;
  std::vector<std::byte> own_;
};

}  // namespace transom::osc

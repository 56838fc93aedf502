#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "base/error.h"
#include "mr/gpu/driver.h"

namespace transom::osc {

/// Copies that no one queue can make, since a side is ordinary memory or on a GPU that the other's does not
/// reach. They pass in order through pinned memory of each GPU involved. Nothing here waits. One thread at a
/// time.
class Relay {
 public:
  static constexpr std::size_t kBounceBytes = 256 * kKiB;

  /// A GPU's queue, and `kBounceBytes` of its pinned memory.
  struct Stop {
    mr::CopyQueue* queue = nullptr;
    std::byte* bounce = nullptr;
  };

  /// Returns the same stop for a GPU until the relay is done.
  using StopOf = std::function<Stop(mr::Gpu&)>;

  explicit Relay(StopOf stop_of) noexcept : stop_of_(std::move(stop_of)) {}

  /// A side's GPU is null if that side is system memory. One of them is not.
  void add(const mr::Rows& rows, mr::Gpu* to, mr::Gpu* from) { waiting_.push_back({rows, to, from}); }
  [[nodiscard]] std::size_t backlog() const noexcept { return waiting_.size(); }
  [[nodiscard]] bool done() const noexcept { return waiting_.empty() && batch_.empty() && busy_ == nullptr; }

  /// Changes whenever a copy has ended.
  [[nodiscard]] std::uint64_t steps() const noexcept { return steps_; }

  /// Does what can be done now, and returns `done`. A failure drops the rest, and is thrown once no copy
  /// runs.
  bool advance();
  /// Starts nothing more, and writes no more to system memory.
  void cancel() noexcept;

 private:
  struct Copy {
    mr::Rows rows;
    mr::Gpu* to;
    mr::Gpu* from;
  };

  void take_batch();
  void gather();
  void scatter();

  StopOf stop_of_;
  std::deque<Copy> waiting_;
  /// Those that are in the bounce buffer, packed, or on their way there. All have the same two GPUs.
  std::vector<Copy> batch_;
  std::size_t batch_bytes_ = 0;
  std::uint64_t steps_ = 0;
  mr::CopyQueue* busy_ = nullptr;
  std::unique_ptr<Error> failure_;
};

}  // namespace transom::osc

// The summary that TRANSOM_STATS prints in MPI_Finalize.
#pragma once

#include <array>
#include <mutex>
#include <span>
#include <unordered_map>

#include "base/bytes.h"
#include "telemetry/counters.h"

namespace transom {

/// What one rank adds to the job's summary. Ranks are those of MPI_COMM_WORLD.
struct Digest {
  struct Load {
    std::int64_t target;
    std::uint64_t operations;
    std::uint64_t bytes;
  };

  struct Wait {
    std::int64_t nanoseconds;
    std::int32_t waiter;
    std::int32_t peer;
    WaitReason reason;
    FixedText<63> window;
  };

  std::array<std::uint64_t, kCounters> counts{};
  std::array<Load, 16> hottest{};
  std::array<Wait, 3> longest{};  ///< The longest first.
};

/// What TRANSOM_STATS needs beyond the counters. Thread-safe.
class Statistics {
 public:
  void enable() noexcept {
    enabled_ = true;
    counters.enable();
  }
  [[nodiscard]] bool enabled() const noexcept { return enabled_; }

  void note_operation(int target, std::uint64_t bytes);
  void note_wait(const Digest::Wait& wait);

  [[nodiscard]] Digest digest() const;

 private:
  std::atomic<bool> enabled_{false};
  mutable std::mutex mutex_;
  std::unordered_map<int, Digest::Load> loads_;
  decltype(Digest::longest) longest_{};
};

Statistics& statistics();

void log_summary(std::span<const Digest> ranks);
/// The summary of this rank alone, where the others cannot be asked.
void log_own_summary();

}  // namespace transom

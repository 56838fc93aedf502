// The summary that TRANSOM_STATS prints in MPI_Finalize.
#pragma once

#include <array>
#include <mutex>
#include <span>
#include <unordered_map>

#include "base/bytes.h"
#include "stack/stack_table.h"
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
    std::int32_t peer;  ///< The cause.
    WaitReason reason;
    FixedText<63> window;
  };

  /// A rank that others have waited for.
  struct Cause {
    std::int64_t rank;
    std::uint64_t waits;
    std::uint64_t nanoseconds;
  };

  /// A place in the program, with its waits and their nanoseconds, or its operations and their bytes.
  struct Site {
    std::uint64_t count;
    std::uint64_t amount;
    FixedText<32> call;
    FixedText<64> site;
  };

  std::array<std::uint64_t, kCounters> counts{};
  std::array<Load, 16> hottest{};
  std::array<Wait, 3> longest{};  ///< The longest first.
  std::array<Cause, 8> causes{};
  std::array<Site, 4> slowest{};
  std::array<Site, 4> busiest{};
};

/// What TRANSOM_STATS needs beyond the counters. Thread-safe.
class Statistics {
 public:
  void enable() noexcept {
    enabled_ = true;
    counters.enable_attribution();
  }
  [[nodiscard]] bool enabled() const noexcept { return enabled_; }

  void note_operation(int target, std::uint64_t bytes, StackId stack);
  /// Without `has_cause`, the wait is not charged to its peer.
  void note_wait(const Digest::Wait& wait, StackId stack, bool has_cause);

  /// It looks the places up, which takes a while.
  [[nodiscard]] Digest digest() const;

 private:
  struct Tally {
    const char* call;
    std::uint64_t count;
    std::uint64_t amount;
  };
  using Tallies = std::unordered_map<StackId, Tally>;

  static void keep_top_sites(const Tallies& tallies, std::span<Digest::Site> top);

  std::atomic<bool> enabled_{false};
  mutable std::mutex mutex_;
  std::unordered_map<int, Digest::Load> loads_;
  std::unordered_map<int, Digest::Cause> causes_;
  Tallies waits_;
  Tallies operations_;
  decltype(Digest::longest) longest_{};
};

Statistics& statistics();

void log_summary(std::span<const Digest> ranks);
/// The summary of this rank alone, where the others cannot be asked.
void log_own_summary();

}  // namespace transom

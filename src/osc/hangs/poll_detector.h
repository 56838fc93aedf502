// Finds a loop that reads one word, which never changes, at no cost to the calls.
//
// Eight times in each TRANSOM_WARN_AFTER, it turns the tools' hook on for a few operations: a probe. While
// these read one word from one place in the program, it asks the word's owner whether that has changed. After
// half of the time it leaves the hook on, since a program may do other work between its polls.
#pragma once

#include <mutex>

#include "osc/hangs/stall_reporter.h"

namespace transom::osc {

/// Thread-safe.
class PollDetector {
 public:
  /// What one call has read.
  struct Read {
    bool operator==(const Read&) const = default;

    int owner = kNoRank;  ///< In MPI_COMM_WORLD.
    Handle window = Handle::none;
    std::int64_t offset = 0;  ///< An address, if `by_sync`.
    std::uint64_t bytes = 0;
    bool by_sync = false;  ///< These are the rank's own bytes, as after MPI_Win_sync, or a counter's.
    StackId stack{};
    const char* call = nullptr;
  };

  PollDetector(const Settings& settings, LocationClient& client, StallReporter& reporter) noexcept
      : warn_after_(settings.warn_after), client_(client), reporter_(reporter) {}
  PollDetector(const PollDetector&) = delete;
  PollDetector& operator=(const PollDetector&) = delete;
  ~PollDetector();

  /// `now` is Watchdog::awake.
  void tick(Duration now);
  // For the hook, while `counters.probing()`.
  void note(const Read& read);
  void note_other_operation();

 private:
  void end_probe(bool succeeded);
  std::optional<Stall> examine(const Read& read, Duration now);

  const Duration warn_after_;
  LocationClient& client_;
  StallReporter& reporter_;
  std::mutex mutex_;
  Duration probe_start_{};
  Read probed_;
  int samples_ = 0;  ///< Equal to `probed_`, since the probe's start.
  // The loop that the last probes have agreed on.
  std::optional<Read> loop_;
  std::optional<std::uint64_t> digest_;
  Duration loop_start_{};
  Duration next_warning_{};
  bool stays_on_ = false;
  bool examining_ = false;
};

}  // namespace transom::osc

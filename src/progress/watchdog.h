#pragma once

#include <algorithm>
#include <mutex>
#include <set>

#include "base/settings.h"
#include "progress/streams.h"

namespace transom::progress {

/// Tells a slow peer from a silent one, and both from a broken transport. It watches every peer
/// that owes an answer or is suspected, and asks that peer's engine for a sign of life. Guarded by the
/// engine's lock.
class Watchdog {
 public:
  Watchdog(const Settings& settings, Streams& streams);

  /// For every poll.
  void run(Time now) {
    if (now - last_tick_ >= period_) tick(now);
  }

  /// A clock that stands still while this process is stopped.
  [[nodiscard]] Duration awake() const noexcept {
    return awake_ + std::min(Clock::now() - last_tick_, period_);
  }
  /// How long a wait goes on before anyone is asked about it.
  [[nodiscard]] Duration patience() const noexcept { return kTicksOfPatience * period_; }

  /// How often the user has asked, by SIGURG, what this process is waiting for.
  [[nodiscard]] std::uint32_t looks() const noexcept { return looks_; }

  /// The launcher says that a process has ended badly. Any thread may call it, without the lock.
  void note_death(std::uint32_t job, std::int32_t rank);

 private:
  static constexpr int kTicksOfPatience = 4;

  void tick(Time now);
  void examine(Peer& peer, Duration elapsed);
  void watch_inbound_peers();
  void check_transport(Peer& peer, Duration elapsed);
  void check_refusal(Peer& peer);
  void await_transfers(Peer& peer, Duration elapsed);
  void check_silence(Peer& peer, Duration elapsed);
  void report_status() const;

  const Settings& settings_;
  Streams& streams_;
  const Duration period_;
  Time last_tick_ = Clock::now();
  Duration awake_{};
  std::uint32_t looks_;
  std::mutex deaths_mutex_;
  std::set<std::pair<std::uint32_t, std::int32_t>> deaths_;
};

}  // namespace transom::progress

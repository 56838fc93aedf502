#pragma once

#include <memory>
#include <optional>

#include "osc/diagnostics/instrument.h"
#include "osc/diagnostics/stall_monitor.h"
#include "osc/origin/channel.h"
#include "osc/origin/target_paths.h"

namespace transom::osc {

/// Owns the failure of one target, as one window sees it, and watches every wait for that target. Guarded by
/// the engine's lock.
///
/// A target fails when its peer does, or when the window gives it up after a timeout. If another rank was at
/// fault, as the holder of a lock may be, the target recovers between epochs.
class TargetHealth {
 public:
  /// `any_recoverable` is the window's; it is set when some target has something to `recover` from.
  TargetHealth(Channel& channel, const TargetPaths& paths, const Part& part, RankLookup& ranks,
               std::atomic<bool>& any_recoverable) noexcept
      : channel_(channel), paths_(paths), part_(part), ranks_(ranks), any_recoverable_(any_recoverable) {}

  /// Polls until `done`. Throws if the target fails first.
  template <class Done>
  void wait(Lock& lock, const Wait& wait, const Done& done) {
    TRANSOM_ASSERT(lock.owns_lock());
    if (done()) return;
    const WindowContext& context = channel_.context();
    const TimedWait timed(context, wait.reason, channel_.rank(), route_of(wait.reason));
    std::optional<StallMonitor> monitor;
    context.engine().wait(
        lock, [&] { return done() || (channel_.failed() && (check(), false)); },
        [&] { review(lock, monitor, wait); });
  }
  /// One look at a long wait. It may give the target up, or throw if the wait is in mapped memory.
  void review(Lock& lock, std::optional<StallMonitor>& monitor, const Wait& wait);

  /// Fails all that this window has aimed, or will aim, at the target.
  void give_up(const Error& error);
  [[nodiscard]] bool given_up() const noexcept { return given_up_ != nullptr; }
  /// Between epochs: undoes `give_up`, if another rank was at fault.
  void recover();
  /// True if the point's operations were dropped before a `recover`.
  [[nodiscard]] bool dropped(const FlushPoint& point) const noexcept {
    return point.mark.frame <= dropped_up_to_ && channel_.peer->transfers_done >= point.mark.transfer;
  }

  /// Returns the failure, but only once nothing that was issued can touch the program's buffers any more.
  [[nodiscard]] std::optional<Error> failure() const;
  /// Waits until there is a `failure`, and throws it. The channel has failed.
  [[noreturn]] void fail(Lock& lock);
  void require_alive(Lock& lock) {
    if (channel_.failed()) fail(lock);
  }

  /// The last operation and the way that it took, for a log line.
  [[nodiscard]] Fields fields() const;

 private:
  [[nodiscard]] Route route_of(WaitReason reason) const noexcept {
    if (reason == WaitReason::operations) return channel_.transfers_pending() ? Route::direct : Route::frames;
    return reason == WaitReason::accumulate ? Route::mapped : Route::sync;
  }
  void check();

  Channel& channel_;
  const TargetPaths& paths_;
  const Part& part_;
  RankLookup& ranks_;
  std::atomic<bool>& any_recoverable_;
  std::unique_ptr<Error> given_up_;
  std::uint64_t dropped_up_to_ = 0;  ///< The last frame before the target was given up.
  bool blameless_ = false;           ///< The target was given up on another rank's account.
};

}  // namespace transom::osc

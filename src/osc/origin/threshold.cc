#include "osc/origin/threshold.h"

#include "osc/hangs/hangs.h"
#include "telemetry/statistics.h"
#include "telemetry/trace.h"

namespace transom::osc {

Threshold::Threshold(const WindowContext& context, std::shared_ptr<const NotificationCounters> all,
                     std::size_t index, std::int64_t value)
    : runtime_(context.runtime),
      name_(context.name),
      counters_(std::move(all)),
      index_(index),
      value_(value),
      seen_(current()),
      changed_(Duration::min()),
      next_warning_(context.runtime.settings().warn_after) {
  if (!counters.enabled()) return;
  timed_from_ = Clock::now();
  if (statistics().enabled()) known_name_ = name_();
  if (counters.attributing()) stack_ = current_stack();
  event_ = trace::recorder.begin_wait(WaitReason::notification, Route::sync, kNoRank, context.window, stack_);
}

bool Threshold::test(std::optional<Error>& error, WindowName& window) {
  if (current() < value_) {
    if (const Error* broken = runtime_.engine().failure()) {
      error = *broken;
    } else if (counters_->retired) {
      error = Error(Errc::sync, concat("counter ", index_, " was replaced or freed at ", current(),
                                       ", before it reached ", value_));
    } else {
      return false;
    }
    window = name_;
  }
  if (timed_from_ != Time{}) record_wait();
  return true;
}

void Threshold::record_wait() const {
  const std::chrono::nanoseconds waited = Clock::now() - timed_from_;
  counters.add(Counter::sync_wait_ns, waited.count());
  if (event_ != 0) trace::recorder.end_wait(event_);
  if (!statistics().enabled()) return;
  const CallSite outer = std::exchange(current_call, {"MPIX_Win_notify_threshold"});
  statistics().note_wait({waited.count(), runtime_.engine().node().proc().world_rank, kNoRank,
                          WaitReason::notification, decltype(Digest::Wait::window)::of(known_name_)},
                         stack_, false);
  current_call = outer;
}

void Threshold::review(Lock& lock) {
  const Duration now = runtime_.engine().watchdog().awake();
  if (const std::int64_t value = current(); value != seen_ || changed_ == Duration::min()) {
    seen_ = value;
    changed_ = now;
    next_warning_ = runtime_.settings().warn_after;
  }
  const Duration waited = now - changed_;
  if (waited < next_warning_) return;
  next_warning_ = 2 * waited;
  Stall stall{.fields{},
              .hint = concat("waiting for counter ", index_, " to reach ", value_, ": it stays at ", seen_),
              .stack = current_stack(),
              .waited = waited};
  stall.fields.add("status", "not_notified")
      .add("waited_s", in_seconds(waited))
      .add("call", "MPIX_Win_notify_threshold");
  const WindowName name = name_;  // Another thread may free the window meanwhile.
  const Unlocked unlocked(lock);
  stall.fields.add("window", name());
  runtime_.hangs->reporter.report(stall);
}

}  // namespace transom::osc

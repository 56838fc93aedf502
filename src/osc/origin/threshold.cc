#include "osc/origin/threshold.h"

#include <algorithm>

#include "osc/hangs/hangs.h"
#include "telemetry/statistics.h"
#include "telemetry/trace.h"

namespace transom::osc {
namespace {

constexpr const char* kThresholdCall = "MPIX_Win_notify_threshold";

}  // namespace

Threshold::Threshold(const WindowContext& context, std::shared_ptr<NotificationCounters> all,
                     std::size_t index, std::int64_t value)
    : runtime_(context.runtime),
      name_(context.name),
      known_name_(context.known_name),
      window_(context.window),
      counters_(std::move(all)),
      goal_(std::make_shared<NotificationCounters::Goal>(NotificationCounters::Goal{index, value})) {
  TRANSOM_ASSERT(engine_locked());
  auto& awaited = counters_->awaited;
  if (awaited.size() == awaited.capacity())
    std::erase_if(awaited, [](const auto& goal) { return goal.expired(); });
  awaited.push_back(goal_);
  counters_->any_awaited = true;
  if (counters.attributing()) stack_ = current_stack();
}

std::string Threshold::need() const {
  return concat("counter ", goal_->index, " is at ", current(), ", and a request needs ", goal_->value);
}

bool Threshold::test(std::optional<Error>& error, WindowName& window) {
  if (counters.enabled()) note_test();
  if (!goal_->reached && current() < goal_->value) {
    if (const Error* broken = runtime_.engine().failure()) {
      error = *broken;
    } else if (counters_->retired) {
      error = Error(Errc::sync, "the counters were replaced or freed, while " + need());
    } else if (timeout_) {
      error = timeout_;
    } else {
      return false;
    }
    window = name_;
  }
  if (counters.enabled()) record_wait();
  return true;
}

/// Of several requests that are tested together, the first gets the time.
void Threshold::note_test() {
  const Time now = Clock::now();
  const Duration gap = now - std::exchange(counters_->last_tested, now);
  if (gap < progress::intervals::kReviewGap) waited_ += gap;
  if (event_ == 0)
    event_ = trace::recorder.begin_wait(WaitReason::notification, Route::sync, kNoRank, window_, stack_);
}

void Threshold::record_wait() const {
  const std::chrono::nanoseconds waited = waited_;
  counters.add(Counter::sync_wait_ns, waited.count());
  if (event_ != 0) trace::recorder.end_wait(event_);
  if (!statistics().enabled()) return;
  const CallSite outer = std::exchange(current_call, {kThresholdCall});
  statistics().note_wait({waited.count(), runtime_.engine().node().proc().world_rank, kNoRank,
                          WaitReason::notification, decltype(Digest::Wait::window)::of(known_name_)},
                         stack_, false);
  current_call = outer;
}

void Threshold::review(Lock& lock) {
  constexpr std::size_t kMaxSummed = 4096;
  const Settings& settings = runtime_.settings();
  const Duration now = runtime_.engine().watchdog().awake();
  auto sum = static_cast<std::uint64_t>(current());
  for (const NotificationCounter& one :
       counters_->values.first(std::min(counters_->values.size(), kMaxSummed)))
    sum += one.load(std::memory_order_relaxed);
  const StackId stack = current_stack();
  if (!standstill_ || standstill_->sum != sum || standstill_->stack != stack)
    standstill_ = {stack, sum, now, settings.warn_after};
  const Duration waited = now - standstill_->since;
  const bool expired = waited >= settings.sync_timeout.value_or(Duration::max());
  if (!expired && waited < standstill_->next_warning) return;
  standstill_->next_warning = 2 * waited;
  Stall stall{.fields{}, .hint = "no notification comes: " + need(), .stack = stack, .waited = waited};
  stall.fields.add("status", "not_notified").add("waited_s", in_seconds(waited));
  if (expired)
    return void(timeout_.emplace(Errc::timeout, stall.hint + "; see TRANSOM_SYNC_TIMEOUT", stall.fields));
  const WindowName name = name_;  // Another thread may finish the request meanwhile.
  const Unlocked unlocked(lock);
  stall.fields.add("call", kThresholdCall).add("window", name());
  runtime_.hangs->reporter.report(stall);
}

}  // namespace transom::osc

#include "osc/diagnostics/stall_monitor.h"

#include <algorithm>
#include <numeric>

#include "osc/diagnostics/instrument.h"
#include "osc/hangs/hangs.h"

namespace transom::osc {

StallMonitor::StallMonitor(Runtime& runtime, const Wait& wait)
    : runtime_(runtime),
      wait_(wait),
      start_(runtime.engine().watchdog().awake() - progress::review_gap({})),
      next_routine_(counters.attributing() && wait.reason == WaitReason::lock
                        ? Duration{}
                        : runtime.engine().watchdog().patience()),
      next_warning_(runtime.settings().warn_after),
      looks_(runtime.engine().watchdog().looks()),
      shown_(runtime.hangs->server.waits.emplace(runtime.hangs->server.waits.end())) {
  shown_->seen = {};
}

StallMonitor::~StallMonitor() {
  TRANSOM_ASSERT(engine_locked());
  runtime_.hangs->server.waits.erase(shown_);
}

/// Until a poll has found a lock's holder, the wait is for its target.
void StallMonitor::show(const WindowContext& context, std::span<const int> awaited) {
  shown_->call = current_call.name;
  shown_->stack = current_stack();
  shown_->barrier = wait_.in_barrier() ? context.fingerprint + wait_.barrier : 0;
  shown_->seen = Clock::now();
  if (shown_->awaited != kNoRank && (awaits_target(wait_.reason) || wait_.in_barrier())) return;
  shown_->awaited = context.comm.proc(awaited.front()).world_rank;
  if (wait_.reason == WaitReason::complete) TimedWait::charge(wait_.reason, shown_->awaited);
}

std::optional<WaitFailure> StallMonitor::review(Lock& lock, RankLookup& lookup,
                                                std::span<const int> awaited) {
  if (awaited.empty()) return std::nullopt;
  for (const int rank : awaited) lookup.suspect(lock, rank);
  show(lookup.context(), awaited);
  if (!poll_) {
    const std::optional<Occasion> occasion = due();
    if (!occasion) return std::nullopt;
    occasion_ = *occasion;
    start_poll(lookup.context(), awaited,
               wait_.in_barrier() && (occasion_ != Occasion::stall || awaited.size() > 1));
  }
  if (enough_known()) poll_->cut_short();
  if (!poll_->advance(lock, lookup)) return std::nullopt;
  // If any rank is absent from a barrier, some rank waits for an absent one. Only such ranks ask all.
  const StatusReply* sender = poll_->reply(awaited.front());
  if (!wait_.in_barrier() || asks_all_ || (sender != nullptr && sender->entered))
    return conclude(lock, lookup, awaited);
  start_poll(lookup.context(), awaited, /*ask_all=*/true);
  return std::nullopt;
}

std::optional<StallMonitor::Occasion> StallMonitor::due() {
  const progress::Watchdog& watchdog = runtime_.engine().watchdog();
  const Duration so_far = waited();
  if (std::exchange(looks_, watchdog.looks()) != watchdog.looks()) return Occasion::look;
  if (awaits_call(wait_.reason) && !wait_.by_tests &&
      so_far >= runtime_.settings().sync_timeout.value_or(Duration::max()))
    return Occasion::timeout;
  if (so_far >= next_warning_) {
    next_warning_ = 2 * so_far;
    return Occasion::stall;
  }
  if (!awaits_target(wait_.reason) || so_far < next_routine_) return std::nullopt;
  const bool samples = counters.attributing() && wait_.reason == WaitReason::lock;
  next_routine_ = so_far + (samples ? std::min(so_far / 4, watchdog.patience()) : watchdog.patience());
  return Occasion::routine;
}

void StallMonitor::start_poll(const WindowContext& context, std::span<const int> awaited, bool ask_all) {
  std::vector<int> ranks(awaited.begin(), awaited.end());
  asks_all_ = ask_all;
  if (ask_all) {
    ranks.resize(context.comm.size());
    std::iota(ranks.begin(), ranks.end(), 0);
  }
  const bool claim = occasion_ == Occasion::stall && (!wait_.in_barrier() || ask_all);
  poll_.emplace(runtime_, std::move(ranks),
                StatusQuery{.reason = wait_.reason,
                            .claim = static_cast<std::uint8_t>(claim),
                            .round = wait_.round,
                            .lock = wait_.lock,
                            .barrier = wait_.barrier,
                            .waited_ns = std::chrono::nanoseconds(waited()).count()});
}

/// Spares a large window the rest of a poll. True if another rank is reporting, or more are absent than a
/// line can hold.
bool StallMonitor::enough_known() const {
  constexpr int kMaxNamed = 256;
  int absent = 0;
  for (const int rank : wait_.in_barrier() ? poll_->asked() : std::span<const int>()) {
    const StatusReply* reply = poll_->reply(rank);
    if (reply == nullptr || reply->entered) continue;
    if ((absent == 0 && reply->reported) || ++absent == kMaxNamed) return true;
  }
  return false;
}

std::optional<WaitFailure> StallMonitor::conclude(Lock& lock, RankLookup& lookup,
                                                  std::span<const int> awaited) {
  Diagnosis diagnosis = diagnose(lock, lookup, wait_, awaited, *poll_);
  poll_.reset();
  shown_->awaited = diagnosis.peer;
  // While a grant is on its way, the target names this rank as the holder.
  if (wait_.reason != WaitReason::lock || diagnosis.peer != runtime_.engine().node().proc().world_rank)
    TimedWait::charge(wait_.reason, diagnosis.peer);
  Fields& fields = diagnosis.fields.add("vendor_err", 0).add("waited_s", in_seconds(waited()));
  if (diagnosis.error != Errc::none || occasion_ == Occasion::timeout) {
    const bool hopeless = diagnosis.error != Errc::none;
    if (!hopeless) diagnosis.hint += "; see TRANSOM_SYNC_TIMEOUT";
    if (diagnosis.error == Errc::timeout) diagnosis.hint += "; see TRANSOM_PEER_TIMEOUT";
    return WaitFailure{{hopeless ? diagnosis.error : Errc::timeout, diagnosis.hint, fields},
                       diagnosis.culprit,
                       diagnosis.culprit_lives};
  }
  if (occasion_ == Occasion::routine || (occasion_ == Occasion::stall && diagnosis.quiet)) {
    return std::nullopt;
  }
  const WindowName name = lookup.context().name;  // Another thread may free the window meanwhile.
  const std::string hint = concat("waiting for ", wait_.what, ": ", diagnosis.hint);
  Stall stall{fields, hint, shown_->stack, diagnosis.peer, shown_->barrier, waited()};
  const Unlocked unlocked(lock);
  stall.fields.add("call", current_call.name).add("window", name());
  if (occasion_ == Occasion::look) {
    log_always(LogLevel::info, "status", stall.fields.add("hint", hint));
  } else {
    runtime_.hangs->reporter.report(stall);
  }
  return std::nullopt;
}

}  // namespace transom::osc

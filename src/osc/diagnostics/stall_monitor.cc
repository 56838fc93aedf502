#include "osc/diagnostics/stall_monitor.h"

#include <algorithm>
#include <numeric>

#include "osc/origin/target.h"

namespace transom::osc {

Vigil::Vigil(Runtime& runtime, const Wait& wait)
    : runtime_(runtime),
      wait_(wait),
      start_(runtime.engine().watchdog().awake() - progress::Pacer::kReviewGap),
      next_routine_(runtime.engine().watchdog().patience()),
      next_warning_(runtime.settings().warn_after),
      looks_(runtime.engine().watchdog().looks()) {}

std::optional<Verdict> Vigil::review(Lock& lock, Origin& origin, std::span<const int> awaited) {
  if (awaited.empty()) return std::nullopt;
  for (const int rank : awaited) origin.reach(lock, rank).suspect();
  if (!call_) {
    const std::optional<Occasion> occasion = due();
    if (!occasion) return std::nullopt;
    occasion_ = *occasion;
    call_roll(origin, awaited);
  }
  if (enough_known()) call_->cut_short();
  return call_->advance(lock, origin) ? conclude(lock, origin, awaited) : std::nullopt;
}

std::optional<Vigil::Occasion> Vigil::due() {
  const progress::Watchdog& watchdog = runtime_.engine().watchdog();
  const Duration so_far = waited();
  if (std::exchange(looks_, watchdog.looks()) != watchdog.looks()) return Occasion::look;
  const bool for_a_call = wait_.subject >= Subject::lock && wait_.subject != Subject::lease;
  if (for_a_call && so_far >= runtime_.settings().sync_timeout.value_or(Duration::max()))
    return Occasion::timeout;
  if (so_far >= next_warning_) {
    next_warning_ = 2 * so_far;
    return Occasion::stall;
  }
  // Only the target can tell that a lock's holder has died or fallen silent, and only when asked.
  if (wait_.subject > Subject::post || so_far < next_routine_) return std::nullopt;
  next_routine_ = so_far + watchdog.patience();
  return Occasion::routine;
}

void Vigil::call_roll(const Origin& origin, std::span<const int> awaited) {
  std::vector<int> ranks(awaited.begin(), awaited.end());
  // If any rank is absent from a barrier, some rank is stuck in its first round. Only those go round.
  if (wait_.in_barrier() && (wait_.round == 0 || occasion_ != Occasion::stall)) {
    ranks.resize(origin.team.size());
    std::iota(ranks.begin(), ranks.end(), 0);
  }
  const bool claim = occasion_ == Occasion::stall && (!wait_.in_barrier() || wait_.round == 0);
  call_.emplace(runtime_, std::move(ranks),
                Inquiry{.subject = wait_.subject,
                        .claim = static_cast<std::uint8_t>(claim),
                        .round = wait_.round,
                        .barrier = wait_.barrier,
                        .waited_ns = std::chrono::nanoseconds(waited()).count()});
}

/// In a large window: if another rank is reporting, or more are absent than a line can hold.
bool Vigil::enough_known() const {
  constexpr int kMostNamed = 256;
  int absent = 0;
  for (const int rank : wait_.in_barrier() ? call_->asked() : std::span<const int>()) {
    const Finding* finding = call_->finding(rank);
    if (finding == nullptr || finding->entered) continue;
    if ((absent == 0 && finding->reported) || ++absent == kMostNamed) return true;
  }
  return false;
}

std::optional<Verdict> Vigil::conclude(Lock& lock, Origin& origin, std::span<const int> awaited) {
  Diagnosis diagnosis = diagnose(lock, origin, wait_, awaited, *call_);
  call_.reset();
  Fields& fields = diagnosis.fields.add("vendor_err", 0).add("waited_s", in_seconds(waited()));
  if (diagnosis.verdict != Errc::none || occasion_ == Occasion::timeout) {
    const bool hopeless = diagnosis.verdict != Errc::none;
    if (!hopeless) diagnosis.hint += "; see TRANSOM_SYNC_TIMEOUT";
    if (diagnosis.verdict == Errc::timeout) diagnosis.hint += "; see TRANSOM_PEER_TIMEOUT";
    return Verdict{{hopeless ? diagnosis.verdict : Errc::timeout, diagnosis.hint, fields},
                   diagnosis.culprit,
                   diagnosis.culprit_lives};
  }
  if (occasion_ == Occasion::routine || (occasion_ == Occasion::stall && diagnosis.quiet)) {
    return std::nullopt;
  }
  const WindowName name = origin.name;
  const Unlocked unlocked(lock);
  fields.add("call", current_call).add("window", name());
  fields.add("hint", concat("waiting for ", wait_.what, ": ", diagnosis.hint));
  if (occasion_ == Occasion::look) {
    log_always(LogLevel::info, "status", fields);
  } else {
    log(LogLevel::warn, "stall", fields);
  }
  return std::nullopt;
}

}  // namespace transom::osc

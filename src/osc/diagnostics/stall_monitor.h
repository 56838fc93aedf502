#pragma once

#include <optional>

#include "osc/diagnostics/diagnosis.h"

namespace transom::osc {

/// Why a wait must end, though the peer that it expects something from has not failed.
struct Verdict {
  Error error;
  int culprit;  ///< See Diagnosis.
  bool culprit_lives;
};

/// Looks after one wait that has become long: sets the watchdog on the awaited ranks, finds the
/// cause, reports a stall, and keeps the time. Its whole life needs the engine's lock.
class Vigil {
 public:
  Vigil(Runtime& runtime, const Wait& wait);

  [[nodiscard]] Subject subject() const noexcept { return wait_.subject; }

  /// To be called every few milliseconds. It lets go of the lock for a moment now and then.
  std::optional<Verdict> review(Lock& lock, Origin& origin, std::span<const int> awaited);

 private:
  /// Why the ranks are being asked.
  enum class Occasion : std::uint8_t { routine, stall, look, timeout };

  [[nodiscard]] Duration waited() const noexcept { return runtime_.engine().watchdog().awake() - start_; }
  std::optional<Occasion> due();
  void call_roll(const Origin& origin, std::span<const int> awaited);
  [[nodiscard]] bool enough_known() const;
  std::optional<Verdict> conclude(Lock& lock, Origin& origin, std::span<const int> awaited);

  Runtime& runtime_;
  Wait wait_;
  Duration start_;
  Duration next_routine_;
  Duration next_warning_;
  std::uint32_t looks_;
  Occasion occasion_ = Occasion::routine;
  std::optional<RollCall> call_;
};

}  // namespace transom::osc

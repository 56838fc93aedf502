#pragma once

#include <optional>

#include "osc/diagnostics/diagnosis.h"
#include "osc/hangs/location_server.h"

namespace transom::osc {

/// Why a wait must end, though the peer that it expects something from has not failed.
struct WaitFailure {
  Error error;
  int culprit;  ///< See Diagnosis.
  bool culprit_lives;
};

/// Looks after one wait that has become long: sets the watchdog on the awaited ranks, finds the
/// cause, reports a stall, and keeps the time. The monitor's whole life needs the engine's lock.
class StallMonitor {
 public:
  StallMonitor(Runtime& runtime, const Wait& wait);
  StallMonitor(const StallMonitor&) = delete;
  StallMonitor& operator=(const StallMonitor&) = delete;
  ~StallMonitor();

  [[nodiscard]] WaitReason reason() const noexcept { return wait_.reason; }

  /// Call it every few milliseconds. Returns a failure if the wait must end.
  std::optional<WaitFailure> review(Lock& lock, RankLookup& lookup, std::span<const int> awaited);

 private:
  /// Why the ranks are being asked.
  enum class Occasion : std::uint8_t { routine, stall, look, timeout };

  [[nodiscard]] Duration waited() const noexcept { return runtime_.engine().watchdog().awake() - start_; }
  std::optional<Occasion> due();
  void show(const WindowContext& context, std::span<const int> awaited);
  void start_poll(const WindowContext& context, std::span<const int> awaited, bool ask_all);
  [[nodiscard]] bool enough_known() const;
  std::optional<WaitFailure> conclude(Lock& lock, RankLookup& lookup, std::span<const int> awaited);

  Runtime& runtime_;
  Wait wait_;
  Duration start_;
  Duration next_routine_;
  Duration next_warning_;
  std::uint32_t looks_;
  Occasion occasion_ = Occasion::routine;
  bool asks_all_ = false;
  std::optional<StatusPoll> poll_;
  std::list<OpenWait>::iterator shown_;  ///< To other ranks.
};

}  // namespace transom::osc

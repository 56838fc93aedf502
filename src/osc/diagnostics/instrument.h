// Tells the counters, the statistics and the trace what a window does.
#pragma once

#include "osc/context/window_context.h"
#include "telemetry/counters.h"

namespace transom::osc {

[[gnu::cold]] void record_operation(const WindowContext& context, int target, Route route, Opcode opcode,
                                    std::uint64_t bytes);

inline void note_operation(const WindowContext& context, int target, Route route, Opcode opcode,
                           std::uint64_t bytes) {
  if (counters.enabled()) [[unlikely]]
    record_operation(context, target, route, opcode, bytes);
}

/// Asks the host for the window's name, for what follows. The engine's lock must be free.
void note_name(WindowContext& context);

/// A wait for a rank of the window, for as long as this lives. It ends under the engine's lock.
class TimedWait {
 public:
  TimedWait(const WindowContext& context, WaitReason reason, int rank, Route route = Route::sync) noexcept
      : context_(context), reason_(reason), route_(route), rank_(rank) {
    if (counters.enabled()) [[unlikely]]
      begin();
  }
  TimedWait(const TimedWait&) = delete;
  TimedWait& operator=(const TimedWait&) = delete;
  ~TimedWait() {
    if (start_ != Time{}) [[unlikely]]
      end();
  }

 private:
  void begin() noexcept;
  void end() noexcept;

  const WindowContext& context_;
  WaitReason reason_;
  Route route_;
  int rank_;
  Time start_;
  std::uint64_t event_ = 0;
};

}  // namespace transom::osc

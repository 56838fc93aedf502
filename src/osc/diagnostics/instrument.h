// Tells the counters, the statistics and the trace what a window does.
#pragma once

#include "osc/context/window_context.h"
#include "telemetry/counters.h"

namespace transom::osc {

/// One operation, or one slice of it, as it is issued.
struct IssuedOperation {
  int target;
  Route route;
  Opcode opcode;
  std::uint64_t bytes;
  Bounds range;  ///< Of the target's memory, from the window's base. Gaps in the datatype are included.
};

/// The one hook for operations. Call it only if `counters.enabled()`, as Target::note does.
[[gnu::cold]] void record_operation(const WindowContext& context, const IssuedOperation& operation);

/// Asks the host MPI for the window's name, for later events. The engine's lock must be free.
void note_name(WindowContext& context);

/// Times a wait for a rank of the window, from construction to destruction. The latter needs the engine's
/// lock.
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

// Tells the counters, the statistics and the trace what a window does.
#pragma once

#include "osc/context/window_context.h"
#include "stack/stack_table.h"
#include "telemetry/counters.h"

namespace transom::osc {

/// One operation, or one slice of it, as it is issued.
struct IssuedOperation {
  int target;
  Handle window;  ///< The target's handle for it.
  Route route;
  Opcode opcode;
  std::uint64_t bytes;
  Bounds range;  ///< Of the target's memory, from the window's base. Gaps in the datatype are included.
};

/// The one hook for operations. Call it only if `counters.hooked()`, as Target::note does.
[[gnu::cold]] void record_operation(const WindowContext& context, const IssuedOperation& operation);
/// Likewise for MPI_Win_sync or a look at a counter, after which the program may load from `memory`.
[[gnu::cold]] void record_sync(const WindowContext& context, Bytes memory);
void record_window(const WindowContext& context);

/// Asks the host MPI for the window's name, for later events. The engine's lock must be free.
void note_name(WindowContext& context);

/// Times a wait for a rank of the window, from construction to destruction. The latter needs the engine's
/// lock. The wait is charged to that rank, unless another is found to cause it.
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
    if (state_) [[unlikely]]
      end();
  }

  /// For a wait that is timed.
  [[nodiscard]] Duration elapsed() const noexcept { return Clock::now() - state_->start; }
  void charge_all(int world_rank) noexcept;
  /// That rank has held up this thread's wait since the last such call. The one that does so longest is
  /// charged.
  static void charge(WaitReason reason, int world_rank) noexcept;

 private:
  struct State {
    Time start;
    Time sampled;
    Duration lead;  ///< Of the cause over all others.
    int cause;
    bool has_cause;  ///< Not so for a copy of the rank's own, or for a lock whose holder is not known.
    StackId stack;
    std::uint64_t event;
    TimedWait* outer;
  };

  void begin() noexcept;
  void end() noexcept;

  static inline thread_local TimedWait* innermost = nullptr;

  const WindowContext& context_;
  WaitReason reason_;
  Route route_;
  int rank_;
  mutable std::optional<State> state_;  ///< Empty unless the wait is timed.
};

}  // namespace transom::osc

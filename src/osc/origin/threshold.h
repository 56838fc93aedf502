#pragma once

#include "osc/context/window_context.h"
#include "stack/stack_table.h"

namespace transom::osc {

/// A request's wait for one of this rank's counters to reach a value. It fails once they are retired. Guarded
/// by the engine's lock.
///
/// A program may post such a request long before it needs it. So only time in which the request is tested
/// counts as waiting, and a stall is a program that stays in one call while no counter of the window changes.
class Threshold {
 public:
  Threshold(const WindowContext& context, std::shared_ptr<NotificationCounters> all, std::size_t index,
            std::int64_t value);

  /// As Request::test.
  bool test(std::optional<Error>& error, WindowName& window);
  /// Reports a stall, or has the request time out, when that is due.
  void review(Lock& lock);

 private:
  /// How long nothing has changed.
  struct Standstill {
    StackId stack{};
    std::uint64_t sum = 0;  ///< Of the counters.
    Duration since{};
    Duration next_warning{};
  };

  [[nodiscard]] std::int64_t current() const noexcept { return counters_->values[goal_->index].load(); }
  [[nodiscard]] std::string need() const;
  void note_test();
  void record_wait() const;

  Runtime& runtime_;
  const WindowName name_;
  const std::string known_name_;
  const Handle window_;
  const std::shared_ptr<NotificationCounters> counters_;
  const std::shared_ptr<NotificationCounters::Goal> goal_;
  std::optional<Standstill> standstill_;
  std::optional<Error> timeout_;
  // Only if waits are timed.
  StackId stack_{};
  Duration waited_{};
  std::uint64_t event_ = 0;
};

}  // namespace transom::osc

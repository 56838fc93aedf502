#pragma once

#include "osc/context/window_context.h"
#include "stack/stack_table.h"

namespace transom::osc {

/// A request's wait for one of this rank's counters to reach a value. It fails once they are retired. Guarded
/// by the engine's lock.
class Threshold {
 public:
  Threshold(const WindowContext& context, std::shared_ptr<const NotificationCounters> all, std::size_t index,
            std::int64_t value);

  /// As Request::test.
  bool test(std::optional<Error>& error, WindowName& window);
  /// Reports a stall when that is due.
  void review(Lock& lock);

 private:
  [[nodiscard]] std::int64_t current() const noexcept { return counters_->values[index_].load(); }
  void record_wait() const;

  Runtime& runtime_;
  const WindowName name_;
  std::string known_name_;  ///< For the statistics.
  const std::shared_ptr<const NotificationCounters> counters_;
  const std::size_t index_;
  const std::int64_t value_;
  Time timed_from_;  ///< Only if waits are timed.
  StackId stack_{};
  std::uint64_t event_ = 0;
  // A counter that grows is no stall.
  std::int64_t seen_;
  Duration changed_;
  Duration next_warning_;
};

}  // namespace transom::osc

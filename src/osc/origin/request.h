#pragma once

#include <memory>

#include "osc/origin/target.h"
#include "osc/origin/threshold.h"

namespace transom::osc {

/// The local completion of what had been issued to one target when the request was made, or else a Threshold.
///
/// The owner tests the request. No completion refers to a request, so one may be dropped at any time. A
/// request is complete once its window is closed, and must be tested a last time before the window is
/// destroyed.
class Request {
 public:
  /// Makes a request that is complete.
  Request() = default;
  /// Within the operation's RequestScope. Needs the engine's lock.
  explicit Request(Target& target);
  explicit Request(std::shared_ptr<Threshold> threshold) noexcept : threshold_(std::move(threshold)) {}

  [[nodiscard]] bool pending() const noexcept { return target_ != nullptr || awaits_counter(); }
  [[nodiscard]] bool awaits_counter() const noexcept { return threshold_ != nullptr; }
  /// For a request that has been pending for long. See StallMonitor.
  void review(Lock& lock, std::optional<StallMonitor>& monitor) const;

  /// True once the request is complete, or has failed and set `error` and `window`. Needs the engine's lock.
  bool test(std::optional<Error>& error, WindowName& window);

 private:
  std::shared_ptr<Target> target_;
  std::shared_ptr<Threshold> threshold_;
  FlushPoint point_;
  RequestId id_ = RequestId::none;
  progress::Mark issued_;  ///< Up to the request's operation.
};

}  // namespace transom::osc

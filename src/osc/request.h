#pragma once

#include <memory>

#include "osc/target.h"

namespace transom::osc {

/// The local completion of what had been issued to one target when the request was made.
///
/// Its owner asks it; no completion refers to it. So it may be dropped at any time, and it may
/// outlive its window.
class Request {
 public:
  /// One that is complete.
  Request() = default;
  /// Needs the engine's lock.
  explicit Request(Target& target);

  [[nodiscard]] bool pending() const noexcept { return target_ != nullptr; }
  /// The request is pending.
  [[nodiscard]] const progress::Peer& peer() const noexcept { return *target_->peer; }

  /// True once the request is complete, or has failed and set `error`. With `take_error`, the next
  /// synchronisation does not report that again. Needs the engine's lock.
  bool test(std::optional<Error>& error, bool take_error);

 private:
  std::shared_ptr<Target> target_;
  Receipt receipt_;
};

}  // namespace transom::osc

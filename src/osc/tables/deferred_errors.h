#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>

#include "base/error.h"
#include "osc/tables/request_id.h"

namespace transom::osc {

/// Errors of operations whose calls have returned: the first of each request, and under RequestId::none the
/// first for the next synchronisation. Guarded by the engine's lock.
class DeferredErrors {
 public:
  /// Needs no lock.
  [[nodiscard]] bool any() const noexcept { return any_.load(std::memory_order_relaxed); }

  /// How many have come, taken or not. Needs no lock.
  [[nodiscard]] std::uint32_t count() const noexcept { return count_.load(std::memory_order_relaxed); }

  [[nodiscard]] bool has(RequestId request) const { return any() && errors_->contains(request); }

  void keep(RequestId request, const Error& error) {
    if (!errors_) errors_ = std::make_unique<Errors>();
    errors_->try_emplace(request, error);
    count_.store(count() + 1, std::memory_order_relaxed);
    any_.store(true, std::memory_order_relaxed);
  }

  std::optional<Error> take(RequestId request) {
    if (!any()) return std::nullopt;
    auto taken = errors_->extract(request);
    any_.store(!errors_->empty(), std::memory_order_relaxed);
    return taken ? std::optional(std::move(taken.mapped())) : std::nullopt;
  }

 private:
  using Errors = std::map<RequestId, Error>;

  std::unique_ptr<Errors> errors_;  ///< Few targets ever have any.
  std::atomic<bool> any_{false};
  std::atomic<std::uint32_t> count_{0};
};

}  // namespace transom::osc

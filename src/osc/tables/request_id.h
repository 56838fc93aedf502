#pragma once

#include <atomic>
#include <cstdint>

namespace transom::osc {

/// Names one operation of this process, so that its waiter gets that operation's error and no other.
enum class RequestId : std::uint64_t { none };

/// While a scope exists, the reads that its thread issues have errors of their own, apart from those that the
/// next synchronisation reports. Those errors go to a Request made within the scope, or to a wait within it.
class RequestScope {
 public:
  RequestScope() noexcept {
    if (last % kShare == 0) [[unlikely]]
      last = shared_out.fetch_add(kShare, std::memory_order_relaxed);
    id = RequestId{++last};
  }
  RequestScope(const RequestScope&) = delete;
  RequestScope& operator=(const RequestScope&) = delete;
  ~RequestScope() { id = outer_; }

  [[nodiscard]] static RequestId current() noexcept { return id; }

 private:
  /// Threads take numbers in bulk, since an atomic operation would show in the time of a mapped get.
  static constexpr std::uint64_t kShare = 1U << 20U;

  static inline std::atomic<std::uint64_t> shared_out{0};
  [[gnu::tls_model("initial-exec")]] static inline thread_local std::uint64_t last = 0;
  [[gnu::tls_model("initial-exec")]] static inline thread_local RequestId id = RequestId::none;

  RequestId outer_ = id;
};

}  // namespace transom::osc

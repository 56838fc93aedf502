#pragma once

#include <atomic>
#include <cstdint>

namespace transom::osc {

/// Names one request-based call of this process, so that its request gets its error and no other.
enum class RequestId : std::uint64_t { none };

/// While one exists, what its thread issues belongs to a request.
class RequestScope {
 public:
  /// Unless `named`, errors are left for the next synchronisation.
  explicit RequestScope(bool named) noexcept {
    if (!named) return;
    if (last % kShare == 0) [[unlikely]]
      last = shared_out.fetch_add(kShare, std::memory_order_relaxed);
    id = RequestId{++last};
  }
  RequestScope(const RequestScope&) = delete;
  RequestScope& operator=(const RequestScope&) = delete;
  ~RequestScope() { id = RequestId::none; }

  [[nodiscard]] static RequestId current() noexcept { return id; }

 private:
  /// Threads take numbers in bulk, since an atomic operation would show in the time of a mapped get.
  static constexpr std::uint64_t kShare = 1U << 20U;

  static inline std::atomic<std::uint64_t> shared_out{0};
  [[gnu::tls_model("initial-exec")]] static inline thread_local std::uint64_t last = 0;
  [[gnu::tls_model("initial-exec")]] static inline thread_local RequestId id = RequestId::none;
};

}  // namespace transom::osc

// The event counters that MPI_T, the log and the summary show.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "base/bytes.h"
#include "base/log.h"
#include "telemetry/route.h"

namespace transom {

/// counters.cc says what each counts.
enum class Counter : std::uint8_t {
  windows,
  // In the order of Route.
  mapped_ops,
  cma_ops,
  ipc_ops,
  frame_ops,
  direct_ops,
  mapped_bytes,
  cma_bytes,
  ipc_bytes,
  frame_bytes,
  direct_bytes,
  mapped_wait_ns,
  cma_wait_ns,
  ipc_wait_ns,
  frame_wait_ns,
  direct_wait_ns,
  sync_wait_ns,

  fi_writes,
  fi_reads,
  fi_atomics,
  gpu_copies,
  frames_sent,
  pmix_lookups,
  part_lookups,
  stale_completions,
  dropped_frames,
  registrations,
  registration_hits,
  registration_failures,
  providers_passed_over,
  wakeups,
  late_wakeups,
  helped_bytes,
  confirming_reads,
  connections,
  notifications,
  gpu_flushes,
};

inline constexpr std::size_t kCounters = static_cast<std::size_t>(Counter::gpu_flushes) + 1;

/// The route's counter in the group that starts with `of_mapped`.
constexpr Counter by_route(Counter of_mapped, Route route) noexcept {
  return static_cast<Counter>(static_cast<int>(of_mapped) + static_cast<int>(route));
}

struct CounterName {
  const char* name;
  const char* help;
};

/// By Counter.
extern const std::array<CounterName, kCounters> kCounterNames;

/// Event counts of this process. Any thread may add. Off unless asked for, since threads that
/// share nothing else would share these cache lines.
class Counters {
 public:
  void enable() noexcept {
    enabled_.store(true, std::memory_order_relaxed);
    hook_users_.fetch_or(kCounting, std::memory_order_relaxed);
  }
  [[nodiscard]] bool enabled() const noexcept { return enabled_.load(std::memory_order_relaxed); }

  /// For statistics and traces, which also need each call's place and each wait's cause.
  void enable_attribution() noexcept {
    attributing_.store(true, std::memory_order_relaxed);
    enable();
  }
  [[nodiscard]] bool attributing() const noexcept { return attributing_.load(std::memory_order_relaxed); }

  /// See osc::PollDetector.
  void set_probing(bool on) noexcept {
    on ? hook_users_.fetch_or(kProbing, std::memory_order_relaxed)
       : hook_users_.fetch_and(kCounting, std::memory_order_relaxed);
  }
  [[nodiscard]] bool probing() const noexcept {
    return hook_users_.load(std::memory_order_relaxed) >= kProbing;
  }

  /// True if operations must be reported to the tools' hook.
  [[nodiscard]] bool hooked() const noexcept { return hook_users_.load(std::memory_order_relaxed) != 0; }

  void add(Counter counter, std::uint64_t amount = 1) noexcept {
    if (enabled()) [[unlikely]] {
      values_[static_cast<std::size_t>(counter)].fetch_add(amount, std::memory_order_relaxed);
    }
  }

  [[nodiscard]] const std::atomic<std::uint64_t>& operator[](std::size_t index) const noexcept {
    return values_[index];
  }
  [[nodiscard]] Fields fields() const;

 private:
  static constexpr std::uint8_t kCounting = 1;
  static constexpr std::uint8_t kProbing = 2;

  std::atomic<bool> enabled_{false};
  std::atomic<bool> attributing_{false};
  std::atomic<std::uint8_t> hook_users_{0};
  alignas(kCacheLine) std::array<std::atomic<std::uint64_t>, kCounters> values_{};
};

inline constinit Counters counters;

}  // namespace transom

#pragma once

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "os/engine_lock.h"

namespace transom::osc {

class Target;

/// The locks, on any window, that threads have taken without waiting for the grant; see locks/lock_frames.h.
/// Guarded by the engine's lock.
class LazyLocks {
 public:
  /// Needs no lock.
  [[nodiscard]] bool any() const noexcept { return any_.load(std::memory_order_relaxed); }

  void add(Target& target) {
    TRANSOM_ASSERT(engine_locked());
    entries_.push_back({std::this_thread::get_id(), &target});
    any_.store(true, std::memory_order_relaxed);
  }

  void forget(const Target& target) noexcept {
    TRANSOM_ASSERT(engine_locked());
    std::erase_if(entries_, [&](const Entry& entry) { return entry.target == &target; });
    any_.store(!entries_.empty(), std::memory_order_relaxed);
  }

  /// Null if the calling thread has none.
  [[nodiscard]] Target* of_this_thread() const noexcept {
    TRANSOM_ASSERT(engine_locked());
    const auto found = std::ranges::find(entries_, std::this_thread::get_id(), &Entry::thread);
    return found != entries_.end() ? found->target : nullptr;
  }

 private:
  struct Entry {
    std::thread::id thread;
    Target* target;
  };

  std::vector<Entry> entries_;
  std::atomic<bool> any_{false};
};

}  // namespace transom::osc

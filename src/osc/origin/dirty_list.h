#pragma once

#include <atomic>
#include <span>
#include <vector>

#include "os/engine_lock.h"

namespace transom::osc {

/// The targets of one window that have operations not known to be complete. A flush of all targets visits
/// only these. Guarded by the engine's lock.
class DirtyList {
 public:
  /// One target's link into the list.
  class Entry {
   public:
    explicit Entry(int of_rank) noexcept : rank(of_rank) {}

    /// Needs no lock, if it acquires: a thread whose flush finds nothing to do takes none.
    [[nodiscard]] bool listed(std::memory_order order) const noexcept { return listed_.load(order); }

    const int rank;

   private:
    friend DirtyList;

    std::uint32_t index_ = 0;
    std::atomic<bool> listed_{false};
  };

  /// Needs no lock.
  [[nodiscard]] bool any() const noexcept { return any_.load(std::memory_order_acquire); }
  [[nodiscard]] std::span<Entry* const> entries() const noexcept { return entries_; }

  /// The entry is not listed.
  [[gnu::noinline]] void add(Entry& entry) {
    TRANSOM_ASSERT(engine_locked() && !entry.listed_);
    entry.index_ = static_cast<std::uint32_t>(entries_.size());
    entries_.push_back(&entry);
    entry.listed_.store(true, std::memory_order_relaxed);
    any_.store(true, std::memory_order_relaxed);
  }

  /// The entry is listed.
  void remove(Entry& entry) noexcept {
    TRANSOM_ASSERT(engine_locked() && entry.listed_);
    Entry* last = entries_.back();
    entries_[entry.index_] = last;
    last->index_ = entry.index_;
    entries_.pop_back();
    entry.listed_.store(false, std::memory_order_release);
    any_.store(!entries_.empty(), std::memory_order_release);
  }

 private:
  std::vector<Entry*> entries_;
  std::atomic<bool> any_{false};
};

}  // namespace transom::osc

#pragma once

#include <atomic>

#include "osc/origin/target_table.h"

namespace transom::osc {

/// The assertions of MPI's synchronisation calls that change anything here.
struct Asserts {
  bool no_check = false;
  bool no_succeed = false;
};

/// The access epoch that covers the whole window. Locks on single targets are in each TargetSync.
enum class Epoch : std::uint8_t {
  none,
  start,
  // From here on, every rank may be a target.
  fence_idle,  ///< A fence opens its epoch only at the first operation that passes its checks.
  fence,
  lock_all,
};

/// Owns which epochs of one window are open, and says which calls they allow. Any thread may read it; MPI's
/// rules order the calls that change it. Each `require_` method throws Errc::sync.
class EpochState {
 public:
  explicit EpochState(const TargetTable& targets) noexcept : targets_(targets) {}

  [[nodiscard]] Epoch access() const noexcept { return access_.load(std::memory_order_relaxed); }
  void set_access(Epoch epoch) noexcept { access_.store(epoch, std::memory_order_relaxed); }

  /// True if an operation on the target need not wait for its epoch.
  [[nodiscard, gnu::always_inline]] bool open_to(const TargetSync& target) const noexcept {
    return access() >= Epoch::fence_idle || target.locked() || (target.started() && target.posted());
  }
  /// True if the target takes part in the synchronisation of an operation that is issued now.
  [[nodiscard, gnu::always_inline]] bool active_target() const noexcept {
    const Epoch epoch = access();
    return epoch >= Epoch::start && epoch <= Epoch::fence;
  }
  /// For an operation that has passed all its checks.
  [[gnu::always_inline]] void note_operation() noexcept {
    if (access() == Epoch::fence_idle) set_access(Epoch::fence);
  }

  /// For MPI_Win_lock, which also ends a fence that no operation has followed.
  void note_lock(const TargetSync& target) noexcept {
    set_access(Epoch::none);
    last_locked_.store(&target, std::memory_order_release);
  }
  /// True in a passive-target epoch.
  [[nodiscard]] bool passive() const noexcept { return access() == Epoch::lock_all || holds_a_lock(); }

  /// True from MPI_Win_post until its MPI_Win_wait.
  [[nodiscard]] bool exposed() const noexcept { return exposed_; }
  void set_exposed(bool exposed) noexcept { exposed_ = exposed; }

  [[nodiscard]] bool closed() const noexcept { return closed_; }
  void close() noexcept {
    closed_ = true;
    set_access(Epoch::none);
  }

  /// The host MPI runs a window's attribute callbacks after `close`, when other ranks' memory may be gone.
  void require_open() const {
    if (closed_) [[unlikely]]
      fail(Errc::sync, "the window is being freed");
  }
  /// Throws if an access epoch is open, other than a fence that no operation has followed.
  void require_no_access();
  void require_exposed() const {
    if (!exposed_) fail(Errc::sync, "no exposure epoch is open; MPI_Win_post is missing");
  }

 private:
  [[nodiscard]] bool holds_a_lock() const noexcept {
    const TargetSync* last = last_locked_.load(std::memory_order_acquire);
    return last != nullptr && (last->locked() || targets_.any_locked());
  }

  std::atomic<Epoch> access_{Epoch::none};
  bool closed_ = false;
  std::atomic<bool> exposed_{false};
  /// The target last locked by MPI_Win_lock. Null proves that no lock is held; otherwise `holds_a_lock` must
  /// look. A count of locks would cost two atomic operations for each.
  std::atomic<const TargetSync*> last_locked_{nullptr};
  const TargetTable& targets_;
};

}  // namespace transom::osc

#pragma once

#include <atomic>

#include "osc/protocol/shared_state.h"

namespace transom::osc {

/// This process's lock on a target.
enum class LockState : std::uint8_t {
  none,
  /// The epoch is open, with nothing to release: under MPI_MODE_NOCHECK, on a failed target, or once the
  /// unlock has been sent.
  unchecked,
  lazy,   ///< The request will travel with the first operation.
  taken,  ///< Requested, and perhaps granted.
};

/// The epochs that this process has open to one target. MPI's rules let one thread at a time open or close
/// them, and any thread read them, with no lock. Within an epoch, a thread that holds the engine's lock may
/// turn `lazy` into `taken`, or note the post.
class TargetSync {
 public:
  [[nodiscard]] LockState lock_state() const noexcept { return lock_state_.load(std::memory_order_relaxed); }
  void set_lock_state(LockState state) noexcept { lock_state_.store(state, std::memory_order_relaxed); }
  [[nodiscard]] bool locked() const noexcept { return lock_state() != LockState::none; }

  [[nodiscard]] bool locked_exclusively() const noexcept {
    return locked() && lock_mode == LockMode::exclusive;
  }

  /// True while the target is in the group of MPI_Win_start.
  [[nodiscard]] bool started() const noexcept { return started_.load(std::memory_order_relaxed); }
  /// True once the target's matching MPI_Win_post has been seen.
  [[nodiscard]] bool posted() const noexcept { return posted_.load(std::memory_order_acquire); }

  void start(bool already_posted) noexcept {
    started_.store(true, std::memory_order_relaxed);
    posted_.store(already_posted, std::memory_order_relaxed);
  }
  void note_post() noexcept { posted_.store(true, std::memory_order_release); }
  void complete() noexcept { started_.store(false, std::memory_order_relaxed); }

  LockMode lock_mode = LockMode::shared;
  bool under_global_lock = false;  ///< The epoch counts as a user of the window's global lock.

 private:
  std::atomic<LockState> lock_state_{LockState::none};
  std::atomic<bool> started_{false};
  std::atomic<bool> posted_{false};
};

}  // namespace transom::osc

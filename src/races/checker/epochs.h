#pragma once

#include "races/checker/operations.h"

namespace transom::races {

/// The order that locks, and post, start, complete and wait give. Ranks are those of MPI_COMM_WORLD, and no
/// target stands for all. Needs the checker's lock.
class Epochs {
 public:
  Epochs(Timeline& timeline, Board& board, Mailbox& mailbox, LocalMemory& memory, Operations& operations)
      : timeline_(timeline), board_(board), mailbox_(mailbox), memory_(memory), operations_(operations) {}

  /// Once the lock is held.
  void locked(WindowState& window, std::optional<int> target, WindowState::Lock lock);
  /// While it still is.
  void unlocking(WindowState& window, std::optional<int> target);
  [[nodiscard]] static bool holds(const WindowState& window, std::optional<int> target) noexcept {
    return target ? window.locks.contains(*target) : window.lock_all.has_value();
  }

  /// Each comes after its call has succeeded.
  void posted(WindowState& window, std::vector<int> origins);
  static void started(WindowState& window, std::vector<int> targets);
  void completed(WindowState& window);
  void waited(WindowState& window);
  /// Before an operation. Waits for the target's MPI_Win_post, if it has to come.
  void await_post(WindowState& window, int target);

 private:
  void receive(const Mailbox::Topic& topic);

  Timeline& timeline_;
  Board& board_;
  Mailbox& mailbox_;
  LocalMemory& memory_;
  Operations& operations_;
};

}  // namespace transom::races

#pragma once

#include <unordered_map>

#include "base/log.h"
#include "races/checker/window_state.h"

namespace transom::races {

/// The program's windows, and their memory. Needs the checker's lock.
class Windows {
 public:
  Windows(int rank, Timeline& timeline, Board& board, LocalMemory& memory, Tally& tally, bool concurrent)
      : rank_(rank),
        timeline_(timeline),
        board_(board),
        memory_(memory),
        tally_(tally),
        concurrent_(concurrent) {}

  /// Collective, for a window that has just been made on `comm`.
  std::shared_ptr<WindowState> add(Word handle, Word comm, Communicator& communicator,
                                   const WindowState::Part& own, bool shared);
  /// Before MPI_Win_free, and after it. The handle may be used again at once.
  void withdraw(WindowState& window);
  void restore(const std::shared_ptr<WindowState>& window);
  void erase(const WindowState& window) { by_id_.erase(window.id); }

  void attach(WindowState& window, const Bounds& bytes);
  void detach(WindowState& window, Address base);

  /// Null for one that is not checked.
  [[nodiscard]] std::shared_ptr<WindowState> find(Word handle) const;
  [[nodiscard]] const std::map<WindowId, std::shared_ptr<WindowState>>& all() const noexcept {
    return by_id_;
  }
  [[nodiscard]] bool is_shared(const WindowState& window) const noexcept {
    return shared_.contains(window.id);
  }
  [[nodiscard]] bool any_shared() const noexcept { return !shared_.empty(); }
  /// Asks MPI for the name, unless the window has been withdrawn.
  void refresh_name(WindowState& window) const;
  Fields describe(WindowId id, Address address);

  /// Ranks that share memory can order each other at any time, unseen. So each MPI call of theirs follows all
  /// that the others have returned from. `leave_call` returns what the others will know.
  void enter_call();
  std::optional<Event> leave_call();

 private:
  int rank_;
  Timeline& timeline_;
  Board& board_;
  LocalMemory& memory_;
  Tally& tally_;
  bool concurrent_;  ///< Threads may call MPI at once.
  std::uint32_t created_ = 0;
  std::unordered_map<Word, std::shared_ptr<WindowState>> by_handle_;
  std::map<WindowId, std::shared_ptr<WindowState>> by_id_;
  std::map<WindowId, Board::Slot> shared_;
};

}  // namespace transom::races

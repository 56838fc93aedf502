#pragma once

#include "races/checker/tally.h"
#include "races/exchange/board.h"
#include "races/model/history.h"
#include "races/traps/instruction.h"
#include "races/traps/touch_log.h"
#include "races/watch/watch.h"

namespace transom::races {

/// The slot through which the writers of some bytes of a rank reach their readers.
Board::Slot signal_slot(const Board& board, int rank, const Bounds& bytes) noexcept;

/// This process's memory: its windows, the buffers of its pending operations, and the accesses to both. Needs
/// the checker's lock.
class LocalMemory {
 public:
  struct Region {
    Bounds bytes;
    WindowId window;
  };
  using RegionPosition = IntervalIndex<Region>::Position;
  struct Buffer {
    IntervalIndex<Access>::Position position;
    bool writes;
  };

  /// How the loads and stores since the last MPI call are to be taken.
  struct Stretch {
    bool beside_sync = false;  ///< MPI_Win_sync comes before or after them.
    std::optional<Event>
        ends_at;  ///< They may have been handed on through shared memory, so they count as over by then.
  };

  LocalMemory(int rank, Timeline& timeline, Board& board, Tally& tally, const RaceHandler& report,
              bool instrumented);

  RegionPosition expose(const Region& region);
  void withdraw(RegionPosition position);
  /// Null if no window has any of the bytes.
  [[nodiscard]] const Region* region_at(const Bounds& bytes) const;

  /// From an operation's call to its local completion.
  Buffer hold(Access access);
  void let_go(const Buffer& buffer, const Event& end);
  /// For an access of this rank's that is over at once.
  void touch(Access access);

  /// Stamps and checks the loads and stores that have been logged.
  void drain(const Stretch& stretch);
  /// True if the program may have seen a flag change, without this having seen it look.
  [[nodiscard]] bool after_unseen() const noexcept { return after_unseen_; }
  void forget_unseen() noexcept { after_unseen_ = false; }

  History history;
  Watch watch;

 private:
  struct Site {
    StackId id;
    bool mpis_own;
    LoadUse use;
    bool copies;
    std::int64_t operations = -1;  ///< How many the rank had issued at the site's last load.
  };

  void compare_with_buffers(const Access& access);
  void remember(Access access);
  std::optional<Access> access_of(const Touch& touch, const Stretch& stretch);
  void check(Access access, int strand, const Stretch& stretch);
  Site& site_of(const Touch& touch);
  bool is_polling(const Touch& touch, Site& site, bool beside_sync) const;

  int rank_;
  Timeline& timeline_;
  Board& board_;
  Tally& tally_;
  RaceHandler report_;
  IntervalIndex<Region> regions_;
  std::array<IntervalIndex<Access>, 2> buffers_;  ///< Those that are read, and those that are written.
  std::map<Touch::Frames, Site> sites_;
  std::vector<Touch> touches_;
  bool after_unseen_ = false;
};

}  // namespace transom::races

#pragma once

#include "races/checker/courier.h"
#include "races/exchange/sites.h"

namespace transom::races {

/// The arguments of a one-sided call.
struct Operation {
  struct Data {
    Address address = 0;
    std::int64_t count = 0;
    Word datatype = 0;
  };

  const char* call;
  int rank;
  Data target;  ///< The address is a displacement.
  std::array<Data, 2> sources{};
  Data result{};
  bool writes = false;
  bool atomic = false;
  std::optional<int> notification{};
};

/// Follows this rank's operations from their calls to their completion. Needs the checker's lock.
class Operations {
 public:
  /// An operation that is being called.
  struct Started {
    int target;
    Access access;
    std::vector<Access> buffers{};
    std::optional<Board::Slot> signal{};
  };

  Operations(int rank, Timeline& timeline, Board& board, Sites& sites, LocalMemory& memory, Courier& courier,
             Tally& tally)
      : rank_(rank),
        timeline_(timeline),
        board_(board),
        sites_(sites),
        memory_(memory),
        courier_(courier),
        tally_(tally) {}

  /// Before the call, since whoever sees its effect must find its clock.
  Started start(WindowState& window, int target, const Operation& operation, StackId site);
  /// After it has succeeded.
  void commit(WindowState& window, Started started);

  /// Each is about one target, or about all.
  void complete_locally(WindowState& window, std::optional<int> target);
  void complete(WindowState& window, std::optional<int> target);
  void complete_request(WindowState& window, int target, std::uint64_t operation);
  /// For MPI_Win_complete, after which only the target can tell when the writes end.
  Batch take_writes(WindowState& window, int target);

  /// True if an operation's completion would acquire a clock.
  [[nodiscard]] static bool awaits_signal(const WindowState& window, std::optional<int> target);

 private:
  Shape shape_of(const Operation::Data& data, Cause* cause = nullptr);
  void announce(int target, const Bounds& bytes);
  void notify(WindowState& window, Started& started, int index);
  void finish(int target, Issued& issued, std::uint64_t first, std::uint64_t last);
  void finish_writes(int target, Issued& issued);

  int rank_;
  Timeline& timeline_;
  Board& board_;
  Sites& sites_;
  LocalMemory& memory_;
  Courier& courier_;
  Tally& tally_;
  std::uint64_t last_operation_ = 0;
  std::size_t held_bytes_ = 0;
  std::uint64_t announced_version_ = 0;
  std::set<Board::Slot> announced_;  ///< The slots that have the clock of that version.
};

}  // namespace transom::races

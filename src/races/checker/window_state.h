// What the checker keeps for each of the program's windows. Ranks are those of MPI_COMM_WORLD, unless they
// index `parts`. Needs the checker's lock.
#pragma once

#include <deque>
#include <set>

#include "races/checker/local_memory.h"
#include "races/exchange/communicators.h"

namespace transom::races {

/// An operation until its local completion.
struct Pending {
  Moment begin;
  std::optional<Access> read;  ///< At the target, if it has happened there by then.
  std::vector<LocalMemory::Buffer> buffers;
  std::optional<Board::Slot> signal;  ///< Which the value that it fetches may have come with.
};

/// What this rank has issued to one target.
struct Issued {
  std::map<std::uint64_t, Pending> pending;  ///< By operation.
  std::deque<Access> writes;                 ///< Until they are complete at the target.
  std::uint64_t notified = 0;                ///< The last operation with a notification.
  bool has_untracked = false;                ///< Some operations found no room in `pending`.
};

struct WindowState {
  struct Part {
    Address base;
    std::int64_t bytes;
    std::int64_t unit;
  };
  enum class Lock : std::uint8_t { shared, exclusive, unchecked };
  /// What a slot of the board is used for.
  enum class Use : std::uint8_t { exclusive, shared, any_exclusive, lock_all, shared_memory, notification };

  /// Nothing for MPI_PROC_NULL, or a rank that the window lacks.
  [[nodiscard]] std::optional<int> world_rank(int rank) const noexcept {
    return rank >= 0 && rank < std::ssize(members->peers) ? std::optional(members->peers[rank])
                                                          : std::nullopt;
  }
  [[nodiscard]] std::uint64_t key(Use use, int index = 0) const noexcept {
    return hash(bytes_of(id)) / 2 + static_cast<std::uint64_t>(use) + index;
  }

  WindowId id;
  Word handle;
  std::string name;  ///< As it was last seen.
  std::shared_ptr<const Members> members;
  std::shared_ptr<PrivateComm> comm;
  std::vector<Part> parts;
  std::multimap<Address, LocalMemory::RegionPosition> regions{};
  std::map<int, Issued> issued{};
  std::map<int, Lock> locks{};
  std::optional<Lock> lock_all{};
  std::vector<int> access_group{};
  std::set<int> unseen_posts{};  ///< Of the access group.
  std::vector<int> exposure_group{};
};

}  // namespace transom::races

#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <vector>

#include "races/exchange/host_mpi.h"

namespace transom::races {

/// The ranks in MPI_COMM_WORLD of a group's members, in their order. MPI_UNDEFINED for another job's.
std::vector<int> world_ranks_of(Word group);

/// A communicator with the same ranks as another, which the program does not know of.
class PrivateComm {
 public:
  /// Collective, so the checker's lock must be free.
  explicit PrivateComm(Word like);
  PrivateComm(const PrivateComm&) = delete;
  PrivateComm& operator=(const PrivateComm&) = delete;
  ~PrivateComm();

  [[nodiscard]] Word handle() const noexcept { return handle_; }

 private:
  HandleSlot handle_ = 0;
};

/// Who takes part in a communicator. Immutable, and shared with its duplicates.
struct Members {
  [[nodiscard]] bool has(int world_rank) const noexcept {
    return std::ranges::binary_search(sorted, world_rank);
  }

  std::vector<int>
      peers;  ///< The world ranks that its ranks stand for; of the remote group, if there is one.
  std::vector<int> sorted;  ///< Of both groups.
  bool inter = false;
  bool foreign = false;  ///< Some belong to another job, so the checker sends nothing here.
};

/// What the checker keeps for a communicator of the program's. Needs the checker's lock.
struct Communicator {
  struct Envelope {
    int source;
    int tag;
  };

  std::uint64_t context;  ///< The same on all its ranks.
  std::shared_ptr<const Members> members;
  std::atomic<std::uint64_t> children{0};
  std::map<std::uint64_t, Envelope>
      receives{};           ///< Those that are not finished, in the order of their posting.
  bool lost_count = false;  ///< Clocks can no longer be matched to its messages.
  std::shared_ptr<PrivateComm> for_fences{};
};

/// Hangs a Communicator on each handle, as an attribute.
class Communicators {
 public:
  Communicators();

  /// Null for MPI_COMM_NULL, and for what is no communicator.
  std::shared_ptr<Communicator> find(Word comm) const { return find(comm, 0); }
  /// For one that has just been made. All its ranks must pass the same `lineage`.
  std::shared_ptr<Communicator> find(Word comm, std::uint64_t lineage) const;
  /// For each rank of a communicator from which another is being made.
  static std::uint64_t next_lineage(Communicator& parent) noexcept;
  /// Collective, for a communicator whose ranks have no parent in common.
  std::uint64_t agree_on_context(Word comm);

 private:
  int keyval_ = 0;
  std::uint32_t agreements_ = 0;
};

}  // namespace transom::races

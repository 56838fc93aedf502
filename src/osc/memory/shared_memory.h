#pragma once

#include <vector>

#include "mr/shm/arena.h"
#include "mr/shm/local_peer.h"
#include "osc/context/window_context.h"

namespace transom::osc {

/// The memory of MPI_Win_allocate_shared: one block of rank 0's, which all ranks map. It lies in that rank's
/// arena or, if some rank cannot open that, in /dev/shm.
class SharedMemory {
 public:
  /// Collective.
  SharedMemory(Runtime& runtime, const CommContext& comm, const Communicator& communicator,
               const WindowSpec& spec);

  [[nodiscard]] std::byte* of(int rank) const noexcept { return data_ + offsets_[rank]; }
  [[nodiscard]] Bytes all() const noexcept { return {data_, bytes_}; }
  /// See mr::Block.
  void abandon() noexcept { block_.abandon(); }

 private:
  bool share_arena(progress::Node& node, mr::LocalPeer* owner, const Communicator& communicator,
                   std::uint64_t bytes);
  void share_by_name(const CommContext& comm, const Communicator& communicator, std::uint64_t bytes);

  std::vector<std::uint64_t> offsets_;
  mr::Block block_;
  mr::View view_;
  std::byte* data_ = nullptr;
  std::uint64_t bytes_ = 0;
};

}  // namespace transom::osc

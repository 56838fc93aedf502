#pragma once

#include <vector>

#include "mr/gpu/driver.h"
#include "mr/shm/arena.h"
#include "mr/shm/local_peer.h"
#include "osc/context/window_context.h"

namespace transom::osc {

enum class Flavor : std::uint8_t { create, allocate, shared, dynamic };

/// The arguments of a call that creates a window.
struct WindowSpec {
  Flavor flavor = Flavor::create;
  void* base = nullptr;
  std::int64_t size = 0;
  std::int64_t disp_unit = 1;
  bool page_per_rank = false;                    ///< MPI's alloc_shared_noncontig.
  std::uint64_t alignment = 1;                   ///< Of allocated memory; a power of two.
  mr::MemoryKind kind = mr::MemoryKind::system;  ///< Of allocated memory.
  bool system_buffers_only = false;              ///< The program's promise, which covers `base` too.
  std::uint8_t accumulate_orders = fabric::kAllOrders;
  WindowName name = [] { return std::string(); };
  std::shared_ptr<const Error> failure{};  ///< Of this rank's host, which the others must hear of.

  /// Throws if there is a failure, or if the arguments are wrong.
  void check() const;
  /// What to allocate beyond the size, so that `skip` can align the base.
  [[nodiscard]] std::uint64_t slack() const noexcept { return alignment > kCacheLine ? alignment : 0; }
  [[nodiscard]] std::uint64_t skip(const std::byte* block) const noexcept {
    return slack() != 0 ? round_up(address_of(block), alignment) - address_of(block) : 0;
  }
};

/// The memory of MPI_Win_allocate_shared: one block of rank 0's, which all ranks map. It lies in that rank's
/// arena or, if some rank cannot open that, in /dev/shm.
class SharedMemory {
 public:
  /// Collective.
  SharedMemory(Runtime& runtime, const CommContext& comm, const Communicator& communicator,
               const WindowSpec& spec);

  [[nodiscard]] std::byte* of(int rank) const noexcept { return data_ + offsets_[rank]; }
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
};

}  // namespace transom::osc

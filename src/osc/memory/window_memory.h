#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "osc/diagnostics/rank_lookup.h"
#include "osc/gpu/gpu_wait.h"
#include "osc/memory/shared_memory.h"

namespace transom::osc {

/// Owns this rank's memory of one window, its registration, and the Exposure through which the engine serves
/// it. Methods need the engine's lock free, unless they say otherwise.
class WindowMemory {
 public:
  /// Collective for a shared window, whose memory it maps. Nothing is exposed yet.
  WindowMemory(WindowContext& context, const Communicator& communicator, const WindowSpec& spec);

  /// Allocates and registers, and sets the context's handle. With `on_request`, origins will ask for the
  /// returned Part instead of gathering it. Call `withdraw` afterwards, even if this throws.
  Part expose(const WindowSpec& spec, bool on_request);
  /// Ends all access through the engine and the provider. Needs the engine's lock.
  void withdraw() noexcept;
  /// Waits for the copies that the engine has queued on a GPU, to or from this memory.
  void await_copies(Lock& lock);
  /// Leaks the memory, because a rank that was stopped may come back and write to it. The lock may be held.
  void abandon();

  /// Guarded by the engine's lock, but for `base`, `size` and `shared_state`, which `expose` sets for good.
  [[nodiscard]] Exposure& exposure() noexcept { return exposure_; }
  [[nodiscard]] void* base() const noexcept { return pointer_to(exposure_.base); }
  /// Null unless the window's flavor is `shared`.
  [[nodiscard]] const SharedMemory* shared() const noexcept { return shared_.get(); }

  /// True if the program may have addresses in other ranks' memory, and store there by itself.
  [[nodiscard]] bool addresses_given() const noexcept {
    return addresses_given_.load(std::memory_order_relaxed);
  }
  void note_addresses_given() noexcept { addresses_given_ = true; }

  void attach(void* base, std::int64_t bytes, bool in_system_memory);
  /// Waits for the leases on the region to end.
  void detach(const void* base, RankLookup& ranks);
  /// Throws unless all of the buffer is attached.
  void require_attached(const Buffer& buffer);

  /// What the program can reach by loads: all ranks' parts of a shared window, and nothing of a dynamic one.
  [[nodiscard]] Bytes loadable() const noexcept {
    return shared_ ? shared_->all()
                   : Bytes(pointer_to(exposure_.base), exposure_.attachments ? 0 : exposure_.size);
  }

 private:
  [[nodiscard]] GpuLimits gpu_limits() const noexcept { return GpuLimits(context_.runtime.settings()); }
  std::uint64_t allocate(const WindowSpec& spec);
  void export_to_local_peers(const mr::Allocation& allocation);
  std::optional<MemoryLocation> admit(Bounds bounds, bool in_system_memory);
  [[nodiscard]] std::unique_ptr<mr::Registration> register_memory(
      const std::optional<MemoryLocation>& on_gpu) const;
  [[nodiscard]] std::unique_ptr<Exposure::RegisteredLock> register_lock() const;
  [[nodiscard]] bool in_arena() const noexcept { return context_.flavor == Flavor::allocate && !gpu_memory_; }

  WindowContext& context_;
  std::atomic<bool> addresses_given_;
  mr::Block block_;                              ///< As Part::memory.
  std::shared_ptr<const mr::Block> heap_block_;  ///< In its place, for a window on MPI_Alloc_mem's memory.
  mr::GpuMemory gpu_memory_;
  std::unique_ptr<SharedMemory> shared_;
  mr::Block shared_state_;
  Exposure exposure_;
};

}  // namespace transom::osc

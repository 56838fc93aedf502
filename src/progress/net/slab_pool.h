#pragma once

#include <memory>
#include <vector>

#include "fabric/endpoint.h"
#include "mr/registry.h"

namespace transom::progress {

/// Buffers of one size, cut from slabs that are each registered once, if the provider pins memory. It never
/// shrinks. Guarded by the engine's lock.
class SlabPool {
 public:
  SlabPool(mr::Registry& registry, const fabric::Endpoint& endpoint, std::size_t slot_bytes,
           std::size_t slots_per_slab) noexcept
      : registry_(registry), endpoint_(endpoint), slot_bytes_(slot_bytes), slots_per_slab_(slots_per_slab) {}

  /// Makes sure that a slot is idle. Throws if that takes a new slab, and it cannot be registered.
  void reserve() {
    if (idle_.empty()) grow();
  }
  /// Throws as `reserve` does.
  fabric::LocalSpan take() {
    reserve();
    const fabric::LocalSpan slot = idle_.back();
    idle_.pop_back();
    return slot;
  }
  void give_back(fabric::LocalSpan slot) { idle_.push_back(slot); }

  [[nodiscard]] bool exhausted() const noexcept { return idle_.empty(); }

  /// No slot may be used afterwards.
  void close_regions() noexcept;

 private:
  struct alignas(kCacheLine) Line {
    std::array<std::byte, kCacheLine> bytes;
  };
  struct Slab {
    std::unique_ptr<Line[]> memory;
    std::unique_ptr<mr::Registration> registration;
  };

  void grow();

  mr::Registry& registry_;
  const fabric::Endpoint& endpoint_;
  const std::size_t slot_bytes_;  ///< A multiple of the cache line.
  const std::size_t slots_per_slab_;
  std::vector<Slab> slabs_;
  std::vector<fabric::LocalSpan> idle_;
};

}  // namespace transom::progress

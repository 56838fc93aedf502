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
  struct Slab {
    struct alignas(kCacheLine) Line {
      std::array<std::byte, kCacheLine> bytes;
    };

    std::unique_ptr<Line[]> memory;
    std::unique_ptr<mr::Registration> registration;
  };

  SlabPool(mr::Registry& registry, const fabric::Endpoint& endpoint, std::size_t slot_bytes,
           std::size_t slots_per_slab) noexcept
      : registry_(registry), endpoint_(endpoint), slot_bytes_(slot_bytes), slots_per_slab_(slots_per_slab) {}

  /// Needs the engine's lock free. Throws if the memory cannot be registered.
  [[nodiscard]] Slab make_slab() const;
  void add(Slab slab);
  [[nodiscard]] bool has_slab() const noexcept { return !slabs_.empty(); }

  [[nodiscard]] bool exhausted() const noexcept { return idle_.empty(); }
  /// What `take` will return. For both, the pool must not be exhausted.
  [[nodiscard]] const fabric::LocalSpan& next() const noexcept { return idle_.back(); }
  fabric::LocalSpan take() noexcept {
    const fabric::LocalSpan slot = next();
    idle_.pop_back();
    return slot;
  }
  void give_back(fabric::LocalSpan slot) { idle_.push_back(slot); }

  /// No slot may be used afterwards.
  void close_regions() noexcept;

 private:
  mr::Registry& registry_;
  const fabric::Endpoint& endpoint_;
  const std::size_t slot_bytes_;  ///< A multiple of the cache line.
  const std::size_t slots_per_slab_;
  std::vector<Slab> slabs_;
  std::vector<fabric::LocalSpan> idle_;
};

}  // namespace transom::progress

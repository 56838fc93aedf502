#include "progress/net/slab_pool.h"

namespace transom::progress {

void SlabPool::grow() {
  const std::size_t bytes = slot_bytes_ * slots_per_slab_;
  Slab slab{std::make_unique_for_overwrite<Line[]>(bytes / kCacheLine), nullptr};
  auto* memory = reinterpret_cast<std::byte*>(slab.memory.get());
  slab.registration = registry_.pin({memory, bytes}, &endpoint_);
  void* descriptor = mr::descriptor_of(slab.registration);
  slabs_.push_back(std::move(slab));
  for (std::size_t at = 0; at < bytes; at += slot_bytes_)
    idle_.push_back({memory + at, slot_bytes_, descriptor});
}

void SlabPool::close_regions() noexcept {
  for (Slab& slab : slabs_) slab.registration.reset();
}

}  // namespace transom::progress

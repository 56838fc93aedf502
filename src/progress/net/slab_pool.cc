#include "progress/net/slab_pool.h"

namespace transom::progress {

SlabPool::Slab SlabPool::make_slab() const {
  const std::size_t bytes = slot_bytes_ * slots_per_slab_;
  Slab slab{std::make_unique_for_overwrite<Slab::Line[]>(bytes / kCacheLine), nullptr};
  slab.registration = registry_.pin({reinterpret_cast<std::byte*>(slab.memory.get()), bytes}, &endpoint_);
  return slab;
}

void SlabPool::add(Slab slab) {
  auto* memory = reinterpret_cast<std::byte*>(slab.memory.get());
  void* descriptor = mr::descriptor_of(slab.registration);
  slabs_.push_back(std::move(slab));
  for (std::size_t slot = 0; slot < slots_per_slab_; ++slot)
    idle_.push_back({memory + slot * slot_bytes_, slot_bytes_, descriptor});
}

void SlabPool::close_regions() noexcept {
  for (Slab& slab : slabs_) slab.registration.reset();
}

}  // namespace transom::progress

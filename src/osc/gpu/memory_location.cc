#include "osc/gpu/memory_location.h"

#include "base/error.h"
#include "datatype/cursor.h"
#include "mr/gpu/detector.h"
#include "os/engine_lock.h"

namespace transom::osc {

std::optional<MemoryLocation> locate_memory(Bounds bounds) {
  TRANSOM_ASSERT(engine_unlocked());
  const auto found = bounds.bytes() != 0 ? mr::GpuDetector::find(bounds.begin) : std::nullopt;
  if (!found) return std::nullopt;
  return MemoryLocation{*found, found->covers(bounds.begin, bounds.end)};
}

std::optional<MemoryLocation> locate_memory(const Buffer& buffer, bool absolute) {
  const std::optional<Bounds> bounds = buffer.bounds();
  if (!bounds) fail(Errc::buffer, "the buffer reaches beyond the address space");
  const std::optional<MemoryLocation> first = locate_memory(*bounds);
  if (first || !absolute || buffer.contiguous() || mr::GpuDetector::driver() == nullptr) return first;
  Cursor cursor(buffer);
  for (std::uint64_t left = buffer.bytes(); left != 0;) {
    const Run block = cursor.take(cursor.contiguous());
    if (const auto found = mr::GpuDetector::find(block.offset)) return MemoryLocation{*found, false};
    left -= block.bytes();
  }
  return std::nullopt;
}

std::optional<MemoryLocation> GpuRegions::find(Bounds bounds) const noexcept {
  if (empty()) return std::nullopt;
  const auto found = by_end_->upper_bound(bounds.begin);
  if (found == by_end_->end() || found->second.begin >= bounds.end) return std::nullopt;
  const mr::Allocation& allocation = found->second.location.allocation;
  return MemoryLocation{allocation, allocation.covers(bounds.begin, bounds.end)};
}

}  // namespace transom::osc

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
  if (first || !absolute || buffer.contiguous() || !mr::GpuDetector::any()) return first;
  const std::vector<mr::Allocation> all = allocations_of(buffer);
  return all.empty() ? std::nullopt : std::optional(MemoryLocation{all.front(), false});
}

std::vector<mr::Allocation> allocations_of(const Buffer& buffer) {
  std::vector<mr::Allocation> all;
  Cursor cursor(buffer);
  for (std::uint64_t left = buffer.bytes(); left != 0;) {
    const Address at = cursor.address();
    const auto found = !all.empty() && all.back().covers(at, at + 1) ? all.back() : mr::GpuDetector::find(at);
    if (found && (all.empty() || all.back().begin != found->begin)) all.push_back(*found);
    left -=
        cursor
            .take(found ? std::min<std::uint64_t>(cursor.contiguous(), found->end - at) : cursor.contiguous())
            .bytes();
  }
  return all;
}

std::optional<MemoryLocation> GpuRegions::find(Bounds bounds) const noexcept {
  if (empty()) return std::nullopt;
  const auto found = by_end_->upper_bound(bounds.begin);
  if (found == by_end_->end() || found->second.begin >= bounds.end) return std::nullopt;
  const mr::Allocation& allocation = found->second.location.allocation;
  return MemoryLocation{allocation, allocation.covers(bounds.begin, bounds.end)};
}

}  // namespace transom::osc

#include "osc/gpu/memory_location.h"

#include "base/error.h"
#include "datatype/cursor.h"
#include "mr/gpu/detector.h"

namespace transom::osc {

std::optional<Residence> residence_of(Bounds bounds) {
  const auto found = bounds.bytes() != 0 ? mr::GpuWatch::find(bounds.begin) : std::nullopt;
  if (!found) return std::nullopt;
  return Residence{*found, found->covers(bounds.begin, bounds.end)};
}

std::optional<Residence> residence_of(const Buffer& buffer, bool absolute) {
  const std::optional<Bounds> bounds = buffer.bounds();
  if (!bounds) fail(Errc::buffer, "the buffer reaches beyond the address space");
  const std::optional<Residence> first = residence_of(*bounds);
  if (first || !absolute || buffer.contiguous() || mr::GpuWatch::driver() == nullptr) return first;
  Cursor cursor(buffer);
  for (std::uint64_t left = buffer.bytes(); left != 0;) {
    const Run block = cursor.take(cursor.contiguous());
    if (const auto found = mr::GpuWatch::find(block.offset)) return Residence{*found, false};
    left -= block.bytes();
  }
  return std::nullopt;
}

std::optional<Residence> GpuRegions::find(Bounds bounds) const noexcept {
  const auto found = by_end_.upper_bound(bounds.begin);
  if (found == by_end_.end() || found->second.begin >= bounds.end) return std::nullopt;
  const mr::Allocation& allocation = found->second.residence.allocation;
  return Residence{allocation, allocation.covers(bounds.begin, bounds.end)};
}

}  // namespace transom::osc

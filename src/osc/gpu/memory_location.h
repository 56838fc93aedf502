// Where memory is: in system memory, or on which GPU.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "datatype/layout.h"
#include "mr/gpu/driver.h"

namespace transom::osc {

/// The location of memory that is not wholly system memory.
struct MemoryLocation {
  mr::Allocation allocation;  ///< One allocation that the memory overlaps.
  bool whole;                 ///< The memory lies within that allocation.

  [[nodiscard]] mr::Gpu& gpu() const noexcept { return *allocation.gpu; }
  /// What to tell a provider, if the memory can be registered at all.
  [[nodiscard]] std::optional<fabric::Device> device() const noexcept {
    return whole && !allocation.managed && gpu().takes_rdma() ? std::optional(gpu().device()) : std::nullopt;
  }
};

// These ask the driver, if one is loaded. The engine's lock must be free.

std::optional<MemoryLocation> locate_memory(Bounds bounds);
/// Only a buffer of absolute addresses may reach several objects, so only there is each block looked up.
std::optional<MemoryLocation> locate_memory(const Buffer& buffer, bool absolute);
/// The allocations in which the buffer's blocks lie. One may recur.
std::vector<mr::Allocation> allocations_of(const Buffer& buffer);

/// The parts of a window's memory that are on GPUs. Not thread-safe.
class GpuRegions {
 public:
  [[nodiscard]] bool empty() const noexcept { return by_end_ == nullptr; }
  void add(Bounds bounds, const MemoryLocation& location) {
    if (empty()) by_end_ = std::make_unique<std::map<Address, Region>>();
    by_end_->emplace(bounds.end, Region{bounds.begin, location});
  }
  void remove(Bounds bounds) {
    if (!empty() && bounds.bytes() != 0 && by_end_->erase(bounds.end) != 0 && by_end_->empty())
      by_end_.reset();
  }

  /// Nothing if none of these addresses is on a GPU.
  [[nodiscard]] std::optional<MemoryLocation> find(Bounds bounds) const noexcept;

 private:
  struct Region {
    Address begin;
    MemoryLocation location;
  };

  std::unique_ptr<std::map<Address, Region>>
      by_end_;  ///< Null in place of an empty one, to keep windows small.
};

}  // namespace transom::osc

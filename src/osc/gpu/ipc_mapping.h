#pragma once

#include <mutex>
#include <optional>

#include "mr/gpu/driver.h"

namespace transom::osc {

/// What a rank whose window is on a GPU leaves in its arena, for its local peers.
struct IpcExport {
  mr::IpcHandle handle;
  std::uint64_t offset;  ///< From the allocation's start to the window's base.
};

/// A local peer's window on a GPU. It is mapped at its first use with a context. Thread-safe.
class IpcMapping {
 public:
  struct View {
    mr::Gpu* gpu;  ///< In whose context.
    Address base;
  };

  explicit IpcMapping(const IpcExport& exported) noexcept : export_(exported) {}

  /// Nothing if the window is not mapped yet, and cannot be mapped on `gpu`, which may be null.
  std::optional<View> view(mr::Gpu* gpu);
  /// Must come before the owner frees the memory. No copy may be under way.
  void unmap();

 private:
  const IpcExport export_;
  std::mutex mutex_;
  mr::Gpu* gpu_ = nullptr;  ///< Set by the one attempt to map.
  mr::GpuMemory memory_;
};

}  // namespace transom::osc

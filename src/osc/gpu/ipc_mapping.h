#pragma once

#include <mutex>
#include <optional>

#include "osc/gpu/gpu_wait.h"

namespace transom::osc {

/// What a rank whose window is on a GPU leaves in its arena, for its local peers.
struct IpcExport {
  mr::IpcHandle handle;
  std::uint64_t offset;  ///< From the allocation's start to the window's base.
  fabric::Vendor vendor;
};

/// A local peer's window on a GPU. It is mapped at its first use by a thread that has a GPU of that vendor.
/// Thread-safe.
class IpcMapping {
 public:
  struct View {
    mr::Gpu* gpu;  ///< In whose context.
    Address base;
  };

  IpcMapping(const IpcExport& exported, const mr::LocalPeer& owner) noexcept
      : export_(exported), owner_(owner) {}

  /// Nothing if the window is not mapped yet, and cannot be now. `preferred` may be null.
  std::optional<View> view(mr::Gpu* preferred, const GpuLimits& limits);
  /// Must come before the owner frees the memory. No copy may be under way.
  void unmap();

 private:
  const IpcExport export_;
  const mr::LocalPeer& owner_;
  std::mutex mutex_;
  mr::Gpu* gpu_ = nullptr;  ///< Set by the one attempt to map.
  mr::GpuMemory memory_;
};

}  // namespace transom::osc

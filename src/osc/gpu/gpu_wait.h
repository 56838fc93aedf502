// Reports and bounds each wait for a GPU, behind which there may be a kernel that never ends.
#pragma once

#include <functional>

#include "base/settings.h"
#include "mr/gpu/driver.h"

namespace transom::osc {

/// The settings that a wait obeys. A copy, since memory may be freed after the runtime has gone.
struct GpuLimits {
  explicit GpuLimits(const Settings& settings) noexcept
      : warn_after(settings.warn_after), timeout(settings.gpu_timeout) {}

  Duration warn_after;
  std::optional<Duration> timeout;
};

/// One wait, from its construction on.
class GpuWait {
 public:
  /// `what` is awaited: "a copy on the GPU".
  GpuWait(mr::Gpu& gpu, const GpuLimits& limits, const char* what) noexcept
      : gpu_(gpu), what_(what), timeout_(limits.timeout), next_warning_(limits.warn_after) {}

  [[nodiscard]] Duration waited() const noexcept { return Clock::now() - since_; }
  [[nodiscard]] bool expired() const noexcept { return expired_; }

  /// Logs a stall when one is due. Throws Errc::gpu from the timeout on.
  void review();
  /// Comes between two looks at the GPU, and gives the processor away once the wait is long.
  void pause() const;

  template <class Done>
  void until(const Done& done) {
    for (; !done(); pause()) review();
  }

 private:
  mr::Gpu& gpu_;
  const char* what_;
  std::optional<Duration> timeout_;
  Duration next_warning_;
  Time since_ = Clock::now();
  bool expired_ = false;
};

/// Makes the calls of mr::Gpu that may wait for a kernel. Nothing can interrupt those, so each runs on a
/// thread of its own, which is left behind at the timeout. The same goes for the release of what they return.
/// The engine's lock must be free.
class WatchedGpu {
 public:
  WatchedGpu(mr::Gpu& gpu, const GpuLimits& limits) noexcept : gpu_(gpu), limits_(limits) {}

  [[nodiscard]] std::unique_ptr<mr::CopyQueue> open_queue() const;
  [[nodiscard]] mr::GpuMemory allocate(mr::MemoryKind kind, std::uint64_t bytes) const;
  [[nodiscard]] std::optional<mr::IpcHandle> handle_of(const mr::Allocation& allocation) const;
  [[nodiscard]] mr::GpuMemory map(const mr::IpcHandle& handle, const mr::LocalPeer& owner) const;

 private:
  template <class Call>
  auto run(const char* what, Call call) const;
  [[nodiscard]] mr::GpuMemory with_watched_release(mr::GpuMemory memory) const;

  mr::Gpu& gpu_;
  GpuLimits limits_;
};

}  // namespace transom::osc

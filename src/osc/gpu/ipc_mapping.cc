#include "osc/gpu/ipc_mapping.h"

#include "base/error.h"
#include "mr/gpu/detector.h"
#include "os/engine_lock.h"

namespace transom::osc {

std::optional<IpcMapping::View> IpcMapping::view(mr::Gpu* preferred, const GpuLimits& limits) {
  TRANSOM_ASSERT(engine_unlocked());
  const std::lock_guard lock(mutex_);
  if (gpu_ == nullptr) {
    const bool fits = preferred != nullptr && preferred->device().vendor == export_.vendor;
    const std::vector<mr::Gpu*> gpus = fits ? std::vector{preferred} : mr::GpuDetector::gpus(export_.vendor);
    if (gpus.empty()) return std::nullopt;
    gpu_ = gpus.front();
    // The two GPUs may have no way between them, or the launcher may hide the other.
    if (const auto failure =
            capture_error([&] { memory_ = WatchedGpu(*gpu_, limits).map(export_.handle, owner_); })) {
      log(LogLevel::info, "gpu",
          Fields().add("hint", concat(failure->what(), "; frames will carry the data")));
    }
  }
  if (!memory_) return std::nullopt;
  return View{gpu_, address_of(memory_.get() + export_.offset)};
}

void IpcMapping::unmap() {
  const std::lock_guard lock(mutex_);
  memory_.reset();
  gpu_ = nullptr;
}

}  // namespace transom::osc

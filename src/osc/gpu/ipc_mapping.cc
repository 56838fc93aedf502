#include "osc/gpu/ipc_mapping.h"

#include "base/error.h"
#include "os/engine_lock.h"

namespace transom::osc {

std::optional<IpcMapping::View> IpcMapping::view(mr::Gpu* gpu) {
  TRANSOM_ASSERT(engine_unlocked());
  const std::lock_guard lock(mutex_);
  if (gpu_ == nullptr && gpu != nullptr) {
    gpu_ = gpu;
    // The two GPUs may have no way between them, or the launcher may hide the other.
    if (const auto failure = capture_error([&] { memory_ = gpu->map(export_.handle); })) {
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

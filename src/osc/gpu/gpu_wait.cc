#include "osc/gpu/gpu_wait.h"

#include <future>
#include <thread>

#include "base/error.h"
#include "mr/gpu/vendors.h"
#include "os/engine_lock.h"
#include "os/thread.h"

namespace transom::osc {

void GpuWait::review() {
  const Duration so_far = waited();
  expired_ = timeout_ && so_far >= *timeout_;
  if (!expired_ && so_far < next_warning_) return;
  Fields fields;
  fields.add("status", expired_ ? "gpu_timeout" : "gpu_busy")
      .add("vendor", mr::vendor_of(gpu_.device().vendor).name);
  fields.add("gpu", gpu_.number()).add("waited_s", in_seconds(so_far));
  if (expired_) {
    throw Error(Errc::gpu,
                concat("gave up waiting for ", what_, ", which may yet happen; see TRANSOM_GPU_TIMEOUT"),
                fields);
  }
  next_warning_ = 2 * so_far;
  log(LogLevel::warn, "stall",
      fields.add("hint", concat("waiting for ", what_, "; a kernel may be in its way")));
}

void GpuWait::pause() const {
  using namespace std::chrono_literals;
  if (const Duration so_far = waited(); so_far > 10ms) {
    std::this_thread::sleep_for(100us);
  } else if (so_far > 100us) {
    std::this_thread::yield();
  }
}

/// `call` may outlive this object and its caller.
template <class Call>
auto WatchedGpu::run(const char* what, Call call) const {
  TRANSOM_ASSERT(engine_unlocked());
  constexpr std::chrono::milliseconds kReviewGap{10};
  const auto task = std::make_shared<std::packaged_task<decltype(call())()>>(std::move(call));
  auto result = task->get_future();
  const pthread_t thread = start_thread("transom-gpu", [task] { (*task)(); });
  GpuWait wait(gpu_, limits_, what);
  try {
    while (result.wait_for(kReviewGap) != std::future_status::ready) wait.review();
  } catch (...) {
    ::pthread_detach(thread);
    throw;
  }
  ::pthread_join(thread, nullptr);
  return result.get();
}

mr::GpuMemory WatchedGpu::with_watched_release(mr::GpuMemory memory) const {
  std::byte* data = memory.get();
  return {data, [*this, owner = new mr::GpuMemory(std::move(memory))](std::byte* /*data*/) {
            const auto failure =
                capture_error([&] { run("the GPU's driver to release memory", [owner] { delete owner; }); });
            if (failure) failure->report();
          }};
}

std::unique_ptr<mr::CopyQueue> WatchedGpu::open_queue() const {
  return run("the GPU's driver to open a queue", [&gpu = gpu_] { return gpu.open_queue(); });
}

mr::GpuMemory WatchedGpu::allocate(mr::MemoryKind kind, std::uint64_t bytes) const {
  return with_watched_release(
      run("the GPU's driver to allocate memory", [=, &gpu = gpu_] { return gpu.allocate(kind, bytes); }));
}

std::optional<mr::IpcHandle> WatchedGpu::handle_of(const mr::Allocation& allocation) const {
  return run("the GPU's driver to export memory", [=, &gpu = gpu_] { return gpu.handle_of(allocation); });
}

mr::GpuMemory WatchedGpu::map(const mr::IpcHandle& handle, const mr::LocalPeer& owner) const {
  return with_watched_release(run("the GPU's driver to map a local peer's memory",
                                  [handle, &owner, &gpu = gpu_] { return gpu.map(handle, owner); }));
}

}  // namespace transom::osc

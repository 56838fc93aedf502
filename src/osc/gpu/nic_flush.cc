#include "osc/gpu/nic_flush.h"

#include <map>
#include <mutex>

#include "os/engine_lock.h"

namespace transom::osc {
namespace {

struct FlushQueue {
  FlushQueue(std::unique_ptr<mr::CopyQueue> opened, const GpuLimits& given) noexcept
      : queue(std::move(opened)), limits(given) {}

  std::mutex in_use;
  const std::unique_ptr<mr::CopyQueue> queue;
  const GpuLimits limits;
};

struct FlushQueues {
  std::mutex mutex;  ///< Never held across a call to the driver.
  std::map<const mr::Gpu*, FlushQueue> by_gpu;
};

FlushQueues& flush_queues() {
  static auto& only = *new FlushQueues;
  return only;
}

}  // namespace

void prepare_nic_flush(mr::Gpu& gpu, const GpuLimits& limits) {
  std::unique_lock lock(flush_queues().mutex);
  if (!gpu.device().needs_flush || flush_queues().by_gpu.contains(&gpu)) return;
  lock.unlock();
  auto queue = WatchedGpu(gpu, limits).open_queue();
  lock.lock();
  flush_queues().by_gpu.try_emplace(&gpu, std::move(queue), limits);
}

void flush_nic_writes(const fabric::Device& device) {
  TRANSOM_ASSERT(engine_unlocked());
  mr::Gpu& gpu = mr::Gpu::of(device);
  std::unique_lock lock(flush_queues().mutex);
  FlushQueue& own = flush_queues().by_gpu.at(&gpu);
  lock.unlock();

  GpuWait wait(gpu, own.limits, "the GPU to take in the NIC's writes");
  std::unique_lock turn(own.in_use, std::defer_lock);
  wait.until([&] { return turn.try_lock(); });
  own.queue->flush_nic_writes();
  wait.until([&] { return own.queue->idle(); });
}

}  // namespace transom::osc

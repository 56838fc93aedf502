#include "osc/hangs/worker.h"

#include "base/error.h"
#include "os/thread.h"

namespace transom::osc {

bool Worker::post(std::function<void()> job) noexcept {
  const std::lock_guard lock(mutex_);
  return !finishing_ && !capture_error([&] {
    if (!thread_)
      thread_ = start_thread(
          "transom-hangs", [this] { run(); }, stack_bytes_);
    jobs_.push_back(std::move(job));
    changed_.notify_all();
  });
}

void Worker::drain(Duration limit) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, limit, [this] { return jobs_.empty(); });
}

void Worker::finish() noexcept {
  {
    const std::lock_guard lock(mutex_);
    if (std::exchange(finishing_, true) || !thread_) return;
    changed_.notify_all();
  }
  ::pthread_join(*thread_, nullptr);
}

void Worker::run() {
  for (std::unique_lock lock(mutex_);; changed_.notify_all()) {
    changed_.wait(lock, [this] { return finishing_ || !jobs_.empty(); });
    if (jobs_.empty()) return;
    std::function<void()> job = std::move(jobs_.front());
    lock.unlock();
    std::ignore = capture_error(job);
    job = nullptr;
    lock.lock();
    jobs_.pop_front();
  }
}

}  // namespace transom::osc

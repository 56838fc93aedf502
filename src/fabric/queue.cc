#include "fabric/queue.h"

#include <poll.h>
#include <rdma/fi_domain.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <array>
#include <thread>

#include "base/error.h"
#include "fabric/api/contexts.h"
#include "fabric/api/library.h"

namespace transom::fabric {
namespace {

using namespace std::chrono_literals;

bool is_empty(ssize_t result) {
  return result == -FI_EAGAIN || result == -FI_ETIMEDOUT || result == -FI_EINTR || result == -FI_ECANCELED;
}

}  // namespace

CompletionQueue::CompletionQueue(fid_fabric* fabric, fid_domain* domain, Contexts& contexts,
                                 const Traits& traits)
    : fabric_(fabric),
      contexts_(contexts),
      multi_receive_(traits.multi_receive),
      unlocked_regions_(traits.unlocked_regions),
      sleep_(traits.sleep) {
  fi_cq_attr attributes{};
  attributes.size = kDepth;
  attributes.format = FI_CQ_FORMAT_DATA;
  attributes.wait_obj = FI_WAIT_FD;
  fid_cq* queue = nullptr;
  const int result = sleep_ != Sleep::never ? fi_cq_open(domain, &attributes, &queue, nullptr) : -FI_ENOSYS;
  if (result != 0) {
    sleep_ = Sleep::never;
    attributes.wait_obj = FI_WAIT_NONE;
    check(fi_cq_open(domain, &attributes, &queue, nullptr), "fi_cq_open");
  }
  queue_.reset(queue);
}

CompletionQueue::~CompletionQueue() {
  if (doorbell_ >= 0) ::close(doorbell_);
}

int CompletionQueue::try_wait() {
  fid* queue = &queue_->fid;
  return fi_trywait(fabric_, &queue, 1);
}

Sleep CompletionQueue::try_sleep() {
  ssize_t result = 0;
  if (sleep_ == Sleep::in_read) {
    fi_cq_data_entry entry{};
    result = fi_cq_sread(queue_.get(), &entry, 1, nullptr, 0);
  } else if (sleep_ == Sleep::on_descriptor) {
    doorbell_ = ::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    check(doorbell_ < 0 ? -errno : 0, "eventfd");
    result = fi_control(&queue_->fid, FI_GETWAIT, &wait_descriptor_);
    if (result == 0) result = try_wait();
  }
  if (result < 0 && !is_empty(result)) sleep_ = Sleep::never;
  return sleep_;
}

Event CompletionQueue::event_of(void* context, std::uint64_t flags) const {
  return {.context = context, .buffer_released = !multi_receive_ || (flags & FI_MULTI_RECV) != 0};
}

/// A multi-receive buffer has many events, but its providers need no scratch, so its context stays good.
void CompletionQueue::close_contexts(std::span<Event> events) noexcept {
  for (Event& event : events) event.handle = contexts_.close(event.context);
}

std::span<Event> CompletionQueue::read_error(Batch events) {
  std::array<char, 256> details{};
  Padded<fi_cq_err_entry> padded{};
  fi_cq_err_entry& entry = padded.known;
  entry.err_data = details.data();
  entry.err_data_size = details.size();
  if (fi_cq_readerr(queue_.get(), &entry, 0) != 1) return {};  // Another thread took it.
  Event& event = events[0] = event_of(entry.op_context, entry.flags);
  event.error = entry.err != 0 ? entry.err : FI_EOTHER;
  event.vendor_error = entry.prov_errno;
  std::array<char, 256> buffer{};
  const char* text = entry.prov_errno == 0 ? nullptr
                                           : fi_cq_strerror(queue_.get(), entry.prov_errno, entry.err_data,
                                                            buffer.data(), buffer.size());
  if (text != nullptr) event.error_text = text;
  return events.first(1);
}

std::span<Event> CompletionQueue::read(Batch events, int timeout_ms) {
  std::array<fi_cq_data_entry, kBatch> entries;
  const ssize_t count = timeout_ms == 0
                            ? fi_cq_read(queue_.get(), entries.data(), entries.size())
                            : fi_cq_sread(queue_.get(), entries.data(), entries.size(), nullptr, timeout_ms);
  if (is_empty(count)) return {};
  if (count == -FI_EAVAIL) return read_error(events);
  if (count < 0) fail(Errc::transport, "cannot read completions: ", error_text(static_cast<int>(-count)));
  for (ssize_t i = 0; i < count; ++i) {
    events[i] = event_of(entries[i].op_context, entries[i].flags);
    events[i].data = static_cast<const std::byte*>(entries[i].buf);
    events[i].bytes = entries[i].len;
  }
  return events.first(count);
}

std::span<Event> CompletionQueue::poll(Batch events) {
  // On cxi a read turns the interrupts off, and the sleeper would hear nothing more until it arms them again.
  if (std::exchange(armed_, false)) wake();
  const auto lock = unlocked_regions_ ? std::unique_lock(poll_mutex_) : std::unique_lock<std::mutex>();
  const std::span<Event> arrived = read(events, 0);
  close_contexts(arrived);
  return arrived;
}

bool CompletionQueue::arm() {
  if (sleep_ != Sleep::on_descriptor) return true;
  const int result = try_wait();
  if (result != 0 && result != -FI_EAGAIN) fail(Errc::transport, "fi_trywait failed: ", error_text(-result));
  return armed_ = result == 0;
}

CompletionQueue::Waking CompletionQueue::sleep(Batch events, Duration limit) {
  if (sleep_ == Sleep::on_descriptor) {
    std::array<pollfd, 2> sources{{{wait_descriptor_, POLLIN, 0}, {doorbell_, POLLIN, 0}}};
    const timespec time{limit / 1s, limit % 1s / 1ns};
    const int ready = ::ppoll(sources.data(), sources.size(), &time, nullptr);
    if (eventfd_t rings = 0; sources[1].revents != 0) ::eventfd_read(doorbell_, &rings);
    return {{}, sources[0].revents != 0, ready == 0};
  }
  if (sleep_ == Sleep::never || limit < 1ms) {
    std::this_thread::sleep_for(limit);
    return {};
  }
  // Not the wait descriptor: with `net`, fi_trywait never lets a thread sleep again.
  const std::lock_guard lock(sleep_mutex_);
  const std::span<Event> arrived = read(events, static_cast<int>(limit / 1ms));
  return {arrived, !arrived.empty()};
}

void CompletionQueue::disarm(const Waking& waking) noexcept {
  armed_ = false;
  close_contexts(waking.events);
}

std::unique_lock<std::mutex> CompletionQueue::keep_awake() noexcept {
  std::unique_lock lock(sleep_mutex_, std::defer_lock);
  // fi_cq_sread erases a signal that comes just before it blocks, so one may not be enough.
  while (!lock.try_lock()) {
    wake();
    std::this_thread::yield();
  }
  return lock;
}

CompletionQueue::RegionsLock CompletionQueue::lock_regions() noexcept {
  if (!unlocked_regions_) return {};
  // In this order the sleeper, which polls before each sleep, cannot get ahead again.
  return {std::unique_lock(poll_mutex_), keep_awake()};
}

void CompletionQueue::wake() noexcept {
  if (sleep_ == Sleep::on_descriptor) ::eventfd_write(doorbell_, 1);
  if (sleep_ == Sleep::in_read) fi_cq_signal(queue_.get());
}

}  // namespace transom::fabric

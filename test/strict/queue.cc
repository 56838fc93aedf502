#include <sys/eventfd.h>
#include <unistd.h>

#include <utility>

#include "objects.h"

namespace strict {
namespace {

using Lock = std::unique_lock<std::mutex>;

bool advance_all(Domain& domain) {
  bool busy = false;
  for (Endpoint* endpoint : domain.endpoints) busy |= advance(*endpoint);
  return busy;
}

/// Progress is manual: nothing moves but in here.
void drive(Queue& queue, Lock& lock, int timeout_ms) {
  const bool busy = advance_all(queue.domain);
  if (queue.sleeping) return;
  std::array<fi_cq_msg_entry, 16> entries{};
  ssize_t count = 0;
  if (timeout_ms == 0 || !queue.entries.empty()) {
    count = fi_cq_read(queue.real, entries.data(), entries.size());
  } else {
    queue.sleeping = true;
    lock.unlock();
    count = fi_cq_sread(queue.real, entries.data(), entries.size(), nullptr, busy ? 1 : timeout_ms);
    lock.lock();
    queue.sleeping = false;
  }
  fi_cq_err_entry error{};
  if (count == -FI_EAVAIL && fi_cq_readerr(queue.real, &error, 0) == 1) {
    on_real_completion(queue.domain, error.op_context, 0, error.err);
  }
  for (ssize_t i = 0; i < count; ++i)
    on_real_completion(queue.domain, entries[i].op_context, entries[i].len, 0);
  advance_all(queue.domain);
}

void act_as_nic(Queue& queue) {
  Lock lock(queue.domain.mutex);
  while (!queue.closing) {
    if (!queue.armed) {
      queue.changed.wait(lock);
    } else if (queue.entries.empty()) {
      drive(queue, lock, 20);
    } else {
      queue.armed = false;
      ::eventfd_write(queue.interrupt, 1);
    }
  }
}

ssize_t read(fid_cq* handle, void* buffer, std::size_t most, int timeout_ms) {
  auto& queue = object_of<Queue>(handle);
  Lock lock(queue.domain.mutex);
  if (profile()->waiting == Waiting::until_next_read) {
    require(!queue.sleeping || queue.nic.joinable(), "a read has made the thread in fi_cq_sread deaf");
    queue.armed = false;
  }
  if (queue.sleeping && queue.nic.joinable()) fi_cq_signal(queue.real);
  drive(queue, lock, timeout_ms);
  require(queue.entries.size() <= queue.size, "the completion queue has overrun");
  std::size_t count = 0;
  for (; count < most && !queue.entries.empty() && queue.entries.front().err == 0;
       queue.entries.pop_front()) {
    const fi_cq_err_entry& entry = queue.entries.front();
    if (queue.format == FI_CQ_FORMAT_MSG) {
      static_cast<fi_cq_msg_entry*>(buffer)[count++] = {entry.op_context, entry.flags, entry.len};
    } else {
      static_cast<fi_cq_data_entry*>(buffer)[count++] = {entry.op_context, entry.flags, entry.len, entry.buf,
                                                         0};
    }
  }
  if (count != 0) return static_cast<ssize_t>(count);
  return queue.entries.empty() ? -FI_EAGAIN : -FI_EAVAIL;
}

ssize_t read_error(fid_cq* handle, fi_cq_err_entry* entry, std::uint64_t /*flags*/) {
  auto& queue = object_of<Queue>(handle);
  const Lock lock(queue.domain.mutex);
  if (queue.entries.empty() || queue.entries.front().err == 0) return -FI_EAGAIN;
  *entry = queue.entries.front();
  queue.entries.pop_front();
  return 1;
}

int close_queue(fid* handle) {
  auto* queue = &object_of<Queue>(handle);
  require(queue->domain.endpoints.empty(), "a completion queue is closed before its endpoints");
  if (queue->nic.joinable()) {
    Lock lock(queue->domain.mutex);
    queue->closing = true;
    lock.unlock();
    queue->changed.notify_one();
    fi_cq_signal(queue->real);
    queue->nic.join();
    ::close(queue->interrupt);
  }
  --queue->domain.queues;
  fi_close(&queue->real->fid);
  delete queue;
  return 0;
}

int control_queue(fid* handle, int command, void* argument) {
  auto& queue = object_of<Queue>(handle);
  if (command != FI_GETWAIT || !queue.may_sleep || profile()->waiting == Waiting::never) return -FI_ENOSYS;
  if (!queue.nic.joinable()) {
    queue.interrupt = ::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    queue.nic = std::thread(act_as_nic, std::ref(queue));
  }
  *static_cast<int*>(argument) = queue.interrupt;
  return 0;
}

fi_ops_cq make_ops() {
  fi_ops_cq ops{};
  ops.read = [](fid_cq* queue, void* buffer, std::size_t most) { return read(queue, buffer, most, 0); };
  ops.readerr = read_error;
  ops.sread = [](fid_cq* queue, void* buffer, std::size_t most, const void*, int timeout_ms) {
    require(object_of<Queue>(queue).may_sleep, "fi_cq_sread on a queue with no wait object");
    return profile()->waiting != Waiting::never ? read(queue, buffer, most, timeout_ms) : -FI_ENOSYS;
  };
  ops.signal = [](fid_cq* queue) {
    return profile()->waiting != Waiting::until_next_read ? fi_cq_signal(object_of<Queue>(queue).real)
                                                          : -FI_ENOSYS;
  };
  ops.strerror = [](fid_cq*, int, const void*, char*, std::size_t) { return "an injected fault"; };
  return ops;
}

}  // namespace

int open_queue(fid_domain* handle, fi_cq_attr* attributes, fid_cq** result, void* /*context*/) {
  static fi_ops ops{sizeof(fi_ops), close_queue, nullptr, control_queue, nullptr, nullptr, nullptr};
  static fi_ops_cq queue_ops = make_ops();
  auto& domain = object_of<Domain>(handle);
  const bool may_sleep = attributes->wait_obj != FI_WAIT_NONE;
  const bool remote_only = (domain.info->caps & (FI_REMOTE_COMM | FI_LOCAL_COMM)) == FI_REMOTE_COMM;
  if ((attributes->format != FI_CQ_FORMAT_MSG && attributes->format != FI_CQ_FORMAT_DATA) ||
      (may_sleep && profile()->waiting == Waiting::if_remote_only && !remote_only)) {
    return -FI_ENOSYS;
  }
  fi_cq_attr real_attributes = *attributes;
  real_attributes.format = FI_CQ_FORMAT_MSG;
  fid_cq* real = nullptr;
  if (const int error = fi_cq_open(domain.real, &real_attributes, &real, nullptr); error != 0) return error;
  *result = &(new Queue{{{FI_CLASS_CQ, nullptr, &ops}, &queue_ops},
                        domain,
                        real,
                        attributes->size,
                        attributes->format,
                        may_sleep})
                 ->handle;
  ++domain.queues;
  return 0;
}

int try_wait(fid_fabric* /*fabric*/, fid** queues, int count) {
  require(count == 1 && queues[0]->fclass == FI_CLASS_CQ, "fi_trywait is not for one queue");
  auto& queue = object_of<Queue>(queues[0]);
  const Lock lock(queue.domain.mutex);
  if (!queue.nic.joinable()) return -FI_ENOSYS;
  eventfd_t raised = 0;
  ::eventfd_read(queue.interrupt, &raised);
  if (!queue.entries.empty()) return -FI_EAGAIN;
  queue.armed = true;
  queue.changed.notify_one();
  return 0;
}

}  // namespace strict

#pragma once

#include <mutex>
#include <span>

#include "base/clock.h"
#include "fabric/api/types.h"

struct fid_cq;
struct fid_domain;
struct fid_fabric;

namespace transom::fabric {

class Contexts;

/// A completion queue, and the ways to sleep on it. One thread at a time sleeps. `sleep`, `wake` and
/// `lock_regions` need no lock; the caller serialises the rest.
class CompletionQueue {
 public:
  /// The caller keeps fewer operations in flight.
  static constexpr std::size_t kDepth = 8192;
  /// What RxM takes from the NIC at each read. With fewer, it would have to buffer the rest of a flood.
  static constexpr std::size_t kBatch = 32;
  using Batch = std::span<Event, kBatch>;

  CompletionQueue(fid_fabric* fabric, fid_domain* domain, Contexts& contexts, const Traits& traits);
  CompletionQueue(const CompletionQueue&) = delete;
  CompletionQueue& operator=(const CompletionQueue&) = delete;
  ~CompletionQueue();

  [[nodiscard]] fid_cq* handle() const noexcept { return queue_.get(); }

  /// Tries the way of sleeping once, with an endpoint bound, and returns the one that works.
  Sleep try_sleep();

  /// Drives the provider, and returns the events that it wrote to the front of `events`.
  std::span<Event> poll(Batch events);

  /// Comes before each `sleep`. False if there is something to poll for first.
  bool arm();
  struct Waking {
    std::span<Event> events;  ///< Only Sleep::in_read brings any. They have no handles before `disarm`.
    bool by_traffic = false;
    bool by_limit = false;  ///< Only Sleep::on_descriptor tells.
  };
  /// Returns at traffic, at `wake` or at the limit; with Sleep::never, only at the limit.
  Waking sleep(Batch events, Duration limit);
  /// Comes after each `sleep`.
  void disarm(const Waking& waking) noexcept;
  void wake() noexcept;
  /// Keeps `sleep` out of the provider. RxM crashes if it runs while an endpoint is half open.
  [[nodiscard]] std::unique_lock<std::mutex> keep_awake() noexcept;
  /// Keeps all other threads from opening, closing or looking up a region, if the provider does not; see
  /// Traits::unlocked_regions. It looks keys up while the queue is read.
  struct RegionsLock {
    std::unique_lock<std::mutex> polls;
    std::unique_lock<std::mutex> sleep;
  };
  [[nodiscard]] RegionsLock lock_regions() noexcept;

 private:
  std::span<Event> read(Batch events, int timeout_ms);
  std::span<Event> read_error(Batch events);
  [[nodiscard]] Event event_of(void* context, std::uint64_t flags) const;
  void close_contexts(std::span<Event> events) noexcept;
  int try_wait();

  fid_fabric* const fabric_;
  Contexts& contexts_;
  const bool multi_receive_;
  const bool unlocked_regions_;
  Sleep sleep_;
  Owned<fid_cq> queue_;
  int wait_descriptor_ = -1;  ///< The provider's.
  int doorbell_ = -1;         ///< An eventfd, since cxi has no fi_cq_signal.
  bool armed_ = false;
  std::mutex poll_mutex_;  ///< Only for `lock_regions`. Taken before the next.
  std::mutex sleep_mutex_;
};

}  // namespace transom::fabric

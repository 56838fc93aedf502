#pragma once

#include <memory>
#include <unordered_set>

#include "fabric/domain.h"
#include "os/engine_lock.h"
#include "progress/net/slab_pool.h"
#include "progress/peer/transfer.h"

namespace transom::progress {

struct Peer;

/// The endpoint from which transfers leave, and the bounce buffers that are registered for it.
/// Guarded by the engine's lock.
class RmaEndpoint {
 public:
  /// Bounce buffers have two sizes. A transfer that fits one is copied rather than registered. That also
  /// stands in for FI_INJECT, which RxM emulates by such a copy, and without which cxi sends short data
  /// inline anyway.
  static constexpr std::size_t kShortSlotBytes = 512;
  static constexpr std::size_t kSlotBytes = 8 * kKiB;
  static constexpr std::size_t kShortSlots = 256;
  static constexpr std::size_t kLongSlots = 32;
  static constexpr std::size_t kSlabBytes = kShortSlots * kShortSlotBytes + kLongSlots * kSlotBytes;
  /// The number of the RMA endpoint that shares the endpoint of the frames.
  static constexpr std::uint32_t kShared = 0;

  RmaEndpoint(fabric::Domain& domain, mr::Registry& registry, std::uint32_t endpoint_number);
  RmaEndpoint(const RmaEndpoint&) = delete;
  RmaEndpoint& operator=(const RmaEndpoint&) = delete;
  /// Ends its transfers, and drops them from the outbound peers' queues. A shared endpoint must have been
  /// closed.
  ~RmaEndpoint();

  [[nodiscard]] bool shared() const noexcept { return number == kShared; }
  [[nodiscard]] fabric::Endpoint& endpoint() const noexcept { return endpoint_; }

  /// Where the reads go that only confirm an admitted write.
  [[nodiscard]] const fabric::LocalSpan& sink() const noexcept { return sink_; }

  [[nodiscard]] SlabPool& slots_for(std::size_t bytes) noexcept {
    return bytes <= kShortSlotBytes ? short_slots_ : long_slots_;
  }
  /// Registers the bounce buffers now, and not at their first use. Only before other threads know the
  /// endpoint.
  void make_slots() { add(make_slabs()); }
  /// True if the transfer should get a bounce buffer, and all are in use.
  [[nodiscard]] bool lacks_slot(const Transfer& transfer) noexcept {
    return suits_slot(transfer) && slots_for(transfer.buffer_bytes()).exhausted();
  }

  /// Finds the transfer a buffer that the provider accepts, and releases the lock to register one. Throws if
  /// that fails.
  void prepare(Lock& lock, Transfer& transfer);
  /// True while a thread has released the lock in `prepare`. The endpoint must stay open meanwhile.
  [[nodiscard]] bool preparing() const noexcept { return preparing_ != 0; }
  /// Follows `prepare` under the same hold of the lock. Takes the buffer, and copies what is to be sent.
  void admit(Transfer& transfer) noexcept;
  /// Brings a finished read out of its bounce buffer.
  static void deliver(const Transfer& transfer) noexcept;
  /// Takes the bounce buffer back.
  void dismiss(Transfer& transfer);
  /// Call it before the endpoint closes, where regions are bound to it.
  void close_regions() noexcept;

  const std::uint32_t number;
  std::unordered_set<Peer*> outbound_peers;  ///< To whom transfers have left from here.
  std::unordered_set<Peer*> inbound_peers;   ///< Who have been given the address.

 private:
  using Slabs = std::pair<SlabPool::Slab, SlabPool::Slab>;

  [[nodiscard]] bool suits_slot(const Transfer& transfer) const noexcept;
  [[nodiscard]] Slabs make_slabs() const { return {short_slots_.make_slab(), long_slots_.make_slab()}; }
  void add(Slabs slabs);
  void without_lock(Lock& lock, const std::function<void()>& step);

  const std::unique_ptr<fabric::Endpoint> own_endpoint_;
  fabric::Endpoint& endpoint_;
  mr::Registry& registry_;
  SlabPool short_slots_;
  SlabPool long_slots_;
  fabric::LocalSpan sink_{};
  int preparing_ = 0;
};

}  // namespace transom::progress

#pragma once

#include <memory>
#include <unordered_set>

#include "fabric/domain.h"
#include "progress/net/slab_pool.h"
#include "progress/peer/transfer.h"

namespace transom::progress {

struct Peer;

/// The endpoint from which transfers leave, and the bounce buffers that are registered for it.
/// Guarded by the engine's lock.
class RmaEndpoint {
 public:
  /// The largest transfer that is copied rather than registered.
  static constexpr std::size_t kSlotBytes = 512;
  static constexpr std::size_t kSlabBytes = 64 * kKiB;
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
  [[nodiscard]] fabric::LocalSpan sink() const noexcept { return sink_; }

  /// Gives the transfer a buffer that the provider accepts. Throws if none can be registered.
  void admit(Transfer& transfer);
  /// Brings a finished read out of its bounce buffer.
  static void deliver(const Transfer& transfer) noexcept;
  /// Takes the bounce buffer back.
  void dismiss(const Transfer& transfer);
  /// Call it before the endpoint closes, where regions are bound to it.
  void close_regions() noexcept;

  const std::uint32_t number;
  std::unordered_set<Peer*> outbound_peers;  ///< To whom transfers have left from here.
  std::unordered_set<Peer*> inbound_peers;   ///< Who have been given the address.

 private:
  const std::unique_ptr<fabric::Endpoint> own_endpoint_;
  fabric::Endpoint& endpoint_;
  mr::Registry& registry_;
  SlabPool slots_;
  fabric::LocalSpan sink_{};
};

}  // namespace transom::progress

#pragma once

#include <deque>

#include "progress/net/rma_endpoint.h"
#include "progress/peer/listener.h"

namespace transom::progress {

/// Opens, lends and closes the RMA endpoints. Guarded by the engine's lock.
///
/// A transfer cannot be cancelled: only closing its endpoint keeps late data out of the user's
/// buffers. So transfers leave from an RMA endpoint, and arrive at one, whose address a peer asks for, unless
/// the provider ties keys to the first endpoint. When a peer fails, its RMA endpoint is retired: new
/// transfers take a new one, and the old one closes once all living peers have left it.
///
///   origin -> target  endpoint_wanted    before its first transfer
///   target -> origin  endpoint_granted   the endpoint's number and address
///   target -> origin  endpoint_revoked   when the endpoint is retired
///   origin -> target  endpoint_released  once nothing is in flight to that endpoint
///
/// A NIC cannot spare an endpoint. Its one RMA endpoint shares that of the frames, and is never retired.
class RmaEndpoints {
 public:
  RmaEndpoints(fabric::Domain& domain, mr::Registry& registry, Listener& listener) noexcept
      : domain_(domain), registry_(registry), listener_(listener) {}
  RmaEndpoints(const RmaEndpoints&) = delete;
  RmaEndpoints& operator=(const RmaEndpoints&) = delete;
  ~RmaEndpoints();

  /// Opens one if there is none. Throws if that fails.
  RmaEndpoint& current();
  /// The same, but if that fails, all transfers share the endpoint of the frames from now on.
  RmaEndpoint& current_or_shared();
  [[nodiscard]] bool is_current(const RmaEndpoint* rma) const noexcept { return rma == current_.get(); }
  /// Opens the shared RMA endpoint with its bounce buffers, for a NIC that moves data. Before any other use.
  void open_for_offload() {
    bouncing_ = &current();
    bouncing_->make_slots();
  }
  /// That endpoint, or null.
  [[nodiscard]] RmaEndpoint* bouncing() const noexcept { return bouncing_; }
  /// Call it before the endpoint of the frames closes, where regions are bound to it.
  void close_regions() noexcept {
    if (current_) current_->close_regions();
  }

  /// Where transfers to the peer must go, if that is known; if not, asks the peer.
  std::optional<fabric::Destination> destination(Peer& peer);
  void on_control(Peer& from, ControlMessage control, Bytes body);
  /// For a peer to which nothing is in flight any more.
  void on_idle(Peer& peer);

  /// Retires the current RMA endpoint if the peer, which has failed, can reach memory through it.
  void shut_out(Peer& peer);
  /// The oldest retired RMA endpoint if only failed peers are left on it; otherwise null.
  [[nodiscard]] const RmaEndpoint* drained() const;
  void close_oldest() noexcept;
  [[nodiscard]] bool retiring() const noexcept { return !retired_.empty(); }

 private:
  void grant(Peer& inbound);

  fabric::Domain& domain_;
  mr::Registry& registry_;
  Listener& listener_;
  std::uint32_t opened_ = 0;
  std::unique_ptr<RmaEndpoint> current_;
  RmaEndpoint* bouncing_ = nullptr;
  std::deque<std::unique_ptr<RmaEndpoint>> retired_;
};

}  // namespace transom::progress

#pragma once

#include <deque>

#include "progress/net/rma_endpoint.h"
#include "progress/peer/listener.h"

namespace transom::progress {

/// Opens, lends and closes the lanes. Guarded by the engine's lock.
///
/// A transfer cannot be cancelled: only closing its endpoint keeps late data out of the user's
/// buffers. So transfers leave from a lane, and arrive at one, whose address a peer asks for, unless
/// the provider ties keys to the first endpoint. When a peer fails, its lane is retired: new transfers
/// take a new one, and the old one closes once all living peers have left it.
///
/// A NIC cannot spare an endpoint. Its one lane shares that of the frames, and is never retired.
class Lanes {
 public:
  Lanes(fabric::Domain& domain, mr::Registry& registry, Listener& listener) noexcept
      : domain_(domain), registry_(registry), listener_(listener) {}
  Lanes(const Lanes&) = delete;
  Lanes& operator=(const Lanes&) = delete;
  ~Lanes();

  /// Opens one if there is none. Throws if that fails.
  Lane& current();
  /// The same, but if that fails, all transfers share the endpoint of the frames from now on.
  Lane& current_or_shared();
  /// Comes before the endpoint of the frames closes, where regions are bound to it.
  void close_regions() noexcept {
    if (current_) current_->close_regions();
  }

  /// Where transfers to the peer must go, if that is known; if not, it is asked.
  std::optional<fabric::Destination> destination(Peer& peer);
  void on_notice(Peer& from, Notice notice, Bytes body);
  /// For a peer to which nothing is in flight any more.
  void on_idle(Peer& peer);

  /// Retires the current lane if the peer, which has failed, can reach memory through it.
  void shut_out(Peer& peer);
  /// The oldest retired lane if only failed peers are left on it; otherwise null.
  [[nodiscard]] const Lane* deserted() const;
  void close_oldest() noexcept;
  [[nodiscard]] bool retiring() const noexcept { return !retired_.empty(); }

 private:
  void grant(Peer& guest);

  fabric::Domain& domain_;
  mr::Registry& registry_;
  Listener& listener_;
  std::uint32_t opened_ = 0;
  std::unique_ptr<Lane> current_;
  std::deque<std::unique_ptr<Lane>> retired_;
};

}  // namespace transom::progress

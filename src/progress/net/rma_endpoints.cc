#include "progress/net/rma_endpoints.h"

#include <algorithm>

namespace transom::progress {

RmaEndpoints::~RmaEndpoints() {
  while (retiring()) close_oldest();
}

RmaEndpoint& RmaEndpoints::current() {
  if (current_) return *current_;
  const auto awake = domain_.queue().keep_awake();
  current_ = std::make_unique<RmaEndpoint>(
      domain_, registry_, domain_.traits().cheap_endpoints ? ++opened_ : RmaEndpoint::kShared);
  return *current_;
}

RmaEndpoint& RmaEndpoints::current_or_shared() {
  if (const auto failure = capture_error([this] { current(); })) {
    log(LogLevel::warn, "setup",
        Fields().add("hint", concat(failure->what(), "; transfers will share the endpoint of the frames")));
    current_ = std::make_unique<RmaEndpoint>(domain_, registry_, RmaEndpoint::kShared);
  }
  return *current_;
}

void RmaEndpoints::close_oldest() noexcept {
  const auto awake = domain_.queue().keep_awake();
  retired_.pop_front();
}

std::optional<fabric::Destination> RmaEndpoints::destination(Peer& peer) {
  if (!peer.rma.destination && !peer.rma.release_due && !std::exchange(peer.rma.asked, true)) {
    listener_.send_control(peer, {ControlMessage::Kind::endpoint_wanted}, {});
  }
  return peer.rma.destination;
}

void RmaEndpoints::grant(Peer& inbound) {
  if (const auto failure = capture_error([this] { current(); })) {
    log(LogLevel::warn, "setup",
        inbound.fields().add("hint", concat(failure->what(),
                                            "; the peer's transfers will share the endpoint of "
                                            "the frames, which cannot shut it out")));
    return listener_.send_control(inbound, {ControlMessage::Kind::endpoint_granted, 0},
                                  bytes_of(domain_.endpoint().name()));
  }
  if (!current_->shared() && current_->inbound_peers.insert(&inbound).second) ++inbound.endpoints_lent;
  listener_.send_control(inbound, {ControlMessage::Kind::endpoint_granted, current_->number},
                         bytes_of(current_->endpoint().name()));
}

void RmaEndpoints::on_control(Peer& from, ControlMessage control, Bytes body) {
  RemoteEndpoint& theirs = from.rma;
  switch (control.kind) {
    case ControlMessage::Kind::endpoint_wanted: return grant(from);
    case ControlMessage::Kind::endpoint_granted:
      theirs.asked = false;
      // The revocation may have overtaken the grant.
      if (body.size() == sizeof(fabric::Name) && (control.value == 0 || control.value > theirs.revoked)) {
        theirs.destination = domain_.insert(load<fabric::Name>(body.data()));
        theirs.number = control.value;
      }
      return listener_.on_room(from);
    case ControlMessage::Kind::endpoint_revoked:
      theirs.revoked = std::max(theirs.revoked, control.value);
      if (theirs.number <= theirs.revoked) theirs.destination.reset();
      theirs.release_due = true;
      if (from.pieces_in_flight == 0) on_idle(from);
      return;
    case ControlMessage::Kind::endpoint_released:
      for (const auto& rma : retired_) {
        if (rma->number <= control.value) from.endpoints_lent -= rma->inbound_peers.erase(&from);
      }
      return;
    default: return;
  }
}

void RmaEndpoints::on_idle(Peer& peer) {
  if (!std::exchange(peer.rma.release_due, false)) return;
  listener_.send_control(peer, {ControlMessage::Kind::endpoint_released, peer.rma.revoked}, {});
  listener_.on_room(peer);
}

void RmaEndpoints::shut_out(Peer& peer) {
  const bool has_transfers = !peer.transfers.empty() && peer.transfers.back().rma == current_.get();
  if (!current_ || current_->shared() || !(has_transfers || current_->inbound_peers.contains(&peer))) return;
  const RmaEndpoint& rma = *retired_.emplace_back(std::move(current_));
  for (Peer* inbound : rma.inbound_peers)
    listener_.send_control(*inbound, {ControlMessage::Kind::endpoint_revoked, rma.number}, {});
}

const RmaEndpoint* RmaEndpoints::drained() const {
  if (retired_.empty()) return nullptr;
  const RmaEndpoint* rma = retired_.front().get();
  bool needed = rma->preparing();
  for (const Peer* inbound : rma->inbound_peers) needed |= !inbound->failure;
  for (const Peer* outbound : rma->outbound_peers) {
    needed |= !outbound->failure && !outbound->transfers.empty() && outbound->transfers.front().rma == rma;
  }
  return needed ? nullptr : rma;
}

}  // namespace transom::progress

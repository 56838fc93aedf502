#include "progress/net/rma_endpoints.h"

#include <algorithm>

namespace transom::progress {

Lanes::~Lanes() {
  while (retiring()) close_oldest();
}

Lane& Lanes::current() {
  if (current_) return *current_;
  const auto awake = domain_.queue().keep_awake();
  current_ = std::make_unique<Lane>(domain_, registry_, domain_.traits().lanes ? ++opened_ : Lane::kShared);
  return *current_;
}

Lane& Lanes::current_or_shared() {
  if (const auto failure = attempt([this] { current(); })) {
    log(LogLevel::warn, "setup",
        Fields().add("hint", concat(failure->what(), "; transfers will share the endpoint of the frames")));
    current_ = std::make_unique<Lane>(domain_, registry_, Lane::kShared);
  }
  return *current_;
}

void Lanes::close_oldest() noexcept {
  const auto awake = domain_.queue().keep_awake();
  retired_.pop_front();
}

std::optional<fabric::Destination> Lanes::destination(Peer& peer) {
  if (!peer.lane.destination && !peer.lane.release_due && !std::exchange(peer.lane.asked, true)) {
    listener_.notify(peer, {Notice::Kind::lane_wanted}, {});
  }
  return peer.lane.destination;
}

void Lanes::grant(Peer& guest) {
  if (const auto failure = attempt([this] { current(); })) {
    log(LogLevel::warn, "setup",
        guest.fields().add("hint", concat(failure->what(),
                                          "; the peer's transfers will share the endpoint of "
                                          "the frames, which cannot shut it out")));
    return listener_.notify(guest, {Notice::Kind::lane_granted, 0}, bytes_of(domain_.endpoint().name()));
  }
  if (!current_->shared() && current_->guests.insert(&guest).second) ++guest.lanes_lent;
  listener_.notify(guest, {Notice::Kind::lane_granted, current_->number},
                   bytes_of(current_->endpoint().name()));
}

void Lanes::on_notice(Peer& from, Notice notice, Bytes body) {
  RemoteLane& theirs = from.lane;
  switch (notice.kind) {
    case Notice::Kind::lane_wanted: return grant(from);
    case Notice::Kind::lane_granted:
      theirs.asked = false;
      // The revocation may have overtaken the grant.
      if (body.size() == sizeof(fabric::Name) && (notice.value == 0 || notice.value > theirs.revoked)) {
        theirs.destination = domain_.insert(load<fabric::Name>(body.data()));
        theirs.number = notice.value;
      }
      return listener_.on_room(from);
    case Notice::Kind::lane_revoked:
      theirs.revoked = std::max(theirs.revoked, notice.value);
      if (theirs.number <= theirs.revoked) theirs.destination.reset();
      theirs.release_due = true;
      if (from.pieces_in_flight == 0) on_idle(from);
      return;
    case Notice::Kind::lane_released:
      for (const auto& lane : retired_) {
        if (lane->number <= notice.value) from.lanes_lent -= lane->guests.erase(&from);
      }
      return;
    default: return;
  }
}

void Lanes::on_idle(Peer& peer) {
  if (!std::exchange(peer.lane.release_due, false)) return;
  listener_.notify(peer, {Notice::Kind::lane_released, peer.lane.revoked}, {});
  listener_.on_room(peer);
}

void Lanes::shut_out(Peer& peer) {
  const bool has_transfers = !peer.transfers.empty() && peer.transfers.back().lane == current_.get();
  if (!current_ || current_->shared() || !(has_transfers || current_->guests.contains(&peer))) return;
  const Lane& lane = *retired_.emplace_back(std::move(current_));
  for (Peer* guest : lane.guests) listener_.notify(*guest, {Notice::Kind::lane_revoked, lane.number}, {});
}

const Lane* Lanes::deserted() const {
  if (retired_.empty()) return nullptr;
  const Lane* lane = retired_.front().get();
  bool needed = false;
  for (const Peer* guest : lane->guests) needed |= !guest->failure;
  for (const Peer* user : lane->users) {
    needed |= !user->failure && !user->transfers.empty() && user->transfers.front().lane == lane;
  }
  return needed ? nullptr : lane;
}

}  // namespace transom::progress

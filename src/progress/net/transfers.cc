// Transfers, from their queue to their retirement.

#include <algorithm>

#include "progress/net/network.h"
#include "telemetry/counters.h"

namespace transom::progress {
namespace {

// Some providers take any number of posts, and hold 16 KiB for each, so Transom must set the limits.
constexpr std::size_t kPiecesPerPeer = 64;
/// The rest of the completion queue is kept for frames.
constexpr std::size_t kPiecesInAll = fabric::CompletionQueue::kDepth / 2;
constexpr std::size_t kBytesPerPeer = 4 * kMiB;
/// Going by its source, `sockets` can deadlock when atomics fill a connection in both directions.
constexpr std::size_t kAtomicBytesPerPeer = 16 * kKiB;
/// Each piece that finishes shows the watchdog that the peer lives.
constexpr std::size_t kPieceBytes = kMiB;
/// Over TCP, pieces that just fit two of the kernel's 64 KiB packets arrive sooner than longer ones.
constexpr std::size_t kStreamPieceBytes = 127 * kKiB;

void count(const Transfer& transfer) {
  constexpr std::array kCounters{Counter::fi_writes, Counter::fi_reads, Counter::fi_atomics};
  counters.add(kCounters.at(static_cast<std::size_t>(transfer.kind)));
}

void retire_transfers(Peer& peer) {
  while (peer.transfers_posted != 0 && peer.transfers.front().pieces_in_flight == 0 && !peer.failure) {
    const Transfer done = std::move(peer.transfers.front());
    peer.transfers.pop_front();
    --peer.transfers_posted;
    ++peer.transfers_done;
    RmaEndpoint::deliver(done);
    if (done.on_complete) done.on_complete(done);
    done.rma->dismiss(done);
  }
}

}  // namespace

void Network::submit(Peer& peer, Transfer transfer) {
  // Frames can stand in for a write or a read, but not for an atomic.
  RmaEndpoint& rma =
      transfer.kind == Transfer::Kind::atomic ? rma_endpoints_.current_or_shared() : rma_endpoints_.current();
  if (peer.transfers.empty() || peer.transfers.back().rma != &rma) rma.outbound_peers.insert(&peer);
  try {
    rma.admit(transfer);
  } catch (const Error& error) {
    if (!std::exchange(faults_.registration_failed, true)) {
      log(LogLevel::warn, "key",
          Fields()
              .add("bytes", transfer.remote.bytes())
              .add("hint", concat(error.what(), "; frames will carry what cannot be registered")));
    }
    throw;
  }
  peer.transfers.push_back(std::move(transfer));
}

bool Network::post_transfers(Peer& peer) {
  active_ = true;
  while (peer.transfers_posted < peer.transfers.size() && peer.pieces_in_flight < kPiecesPerPeer &&
         peer.bytes_in_flight < kBytesPerPeer) {
    Transfer& transfer = peer.transfers[peer.transfers_posted];
    // The provider orders atomics only within one endpoint.
    if (transfer.rma != peer.transfers.front().rma) return true;
    if (transfer.kind == Transfer::Kind::atomic && traits().software &&
        peer.bytes_in_flight >= kAtomicBytesPerPeer)
      return true;
    const auto to = traits().bound_regions || transfer.rma->shared() ? destination(peer)
                                                                     : rma_endpoints_.destination(peer);
    if (!to || peer.failure) return true;
    if (postings_.size() >= kPiecesInAll || !post_piece(peer, *to, transfer)) return false;
    if (transfer.remote.bytes() == 0 && !transfer.unconfirmed) ++peer.transfers_posted;
  }
  return true;
}

bool Network::post_piece(Peer& peer, fabric::Destination to, Transfer& transfer) {
  using enum Transfer::Kind;
  fabric::Endpoint& endpoint = transfer.rma->endpoint();
  const bool confirms = transfer.unconfirmed.has_value();
  const std::size_t limit = std::min(traits().stream ? kStreamPieceBytes : kPieceBytes,
                                     transfer.kind == write ? traits().write_bytes : traits().message_bytes);
  fabric::RemoteSpan rest = transfer.remote;
  const fabric::RemoteSpan piece = confirms ? *transfer.unconfirmed : rest.take(limit);
  const fabric::LocalSpan local{transfer.buffer.data + transfer.posted_bytes, piece.bytes(),
                                transfer.buffer.descriptor};
  const Handle handle = postings_.insert({.peer = &peer, .transfer = &transfer, .bytes = piece.bytes()});
  fabric::Posted posted;
  if (confirms || transfer.kind == read) {
    posted = endpoint.read(to, confirms ? transfer.rma->sink() : local, piece, handle);
  } else if (transfer.kind == write) {
    posted = endpoint.write(to, local, piece, handle);
  } else {
    posted = endpoint.atomic(to, transfer.atomic, local, piece, handle);
  }
  if (!posted.accepted()) {
    postings_.erase(handle);
    if (posted.again) return false;
    throw transport_error(peer, &transfer, piece.bytes(), {.error = posted.error});
  }

  if (confirms) {
    transfer.unconfirmed.reset();
  } else {
    count(transfer);
    transfer.remote = rest;
    transfer.posted_bytes += piece.bytes();
    if (transfer.kind == write && !traits().delivery_complete) transfer.unconfirmed = piece.last_byte();
  }
  ++transfer.pieces_in_flight;
  ++peer.pieces_in_flight;
  peer.bytes_in_flight += piece.bytes();
  return true;
}

bool Network::offloads(Transfer::Kind kind) const noexcept {
  const fabric::Offload nic = traits().offload;
  return kind == Transfer::Kind::write ? nic.write : kind == Transfer::Kind::read ? nic.read : nic.atomics;
}

void Network::finish_piece(const Posting& posting) {
  Peer& peer = *posting.peer;
  --posting.transfer->pieces_in_flight;
  --peer.pieces_in_flight;
  peer.bytes_in_flight -= posting.bytes;
  if (peer.failure) return;
  // A NIC answers for a stopped process too.
  peer.liveness.heard |= !offloads(posting.transfer->kind);
  peer.liveness.transfers_stuck = {};
  retire_transfers(peer);
  if (peer.pieces_in_flight == 0) rma_endpoints_.on_idle(peer);
  if (peer.transfers_posted < peer.transfers.size()) listener_.on_room(peer);
}

/// The transfers stay queued, since their completions may yet come.
void Network::abandon_transfers(Peer& peer) {
  peer.transfers_abandoned = true;
  const bool revoked =
      traits().revokes && traits().local_registration && domain_.monitor() != fabric::Monitor::named;
  bool at_risk = false;
  for (Transfer& transfer : peer.transfers) {
    if (revoked) transfer.registration.reset();
    at_risk |= !revoked && transfer.pieces_in_flight != 0 && transfer.buffer.data == transfer.local;
  }
  if (revoked) domain_.empty_cache();
  if (!at_risk) return;
  log(LogLevel::warn, "stall",
      peer.fields()
          .add(way_to(peer, &peer.transfers.front()))
          .add("status", "not_cancelled")
          .add("hint",
               "the provider has not ended its transfers with this failed rank, and may yet touch their "
               "buffers"));
}

bool Network::close_drained_endpoints() {
  bool closed = false;
  for (; const RmaEndpoint* rma = rma_endpoints_.drained(); closed = true) {
    postings_.erase_if(
        [&](const Posting& posting) { return posting.transfer != nullptr && posting.transfer->rma == rma; });
    rma_endpoints_.close_oldest();
  }
  return closed;
}

}  // namespace transom::progress

// Transfers, from their queue to their retirement.

#include <algorithm>
#include <memory>

#include "progress/net/network.h"
#include "telemetry/counters.h"

namespace transom::progress {
namespace {

// Some providers take any number of posts, and hold 16 KiB for each, so Transom must set the limits.
constexpr std::size_t kPiecesPerPeer = 64;
constexpr std::size_t kPiecesInAll = fabric::CompletionQueue::kDepth / 2;
/// Beyond that, only a peer with nothing in flight gets a piece, so that silent ones do not hold it up. The
/// rest of the completion queue is kept for frames.
constexpr std::size_t kFirstPiecesInAll = kPiecesInAll + fabric::CompletionQueue::kDepth / 8;
constexpr std::size_t kBytesPerPeer = 4 * kMiB;
/// Going by its source, `sockets` can deadlock when atomics fill a connection in both directions.
constexpr std::size_t kAtomicBytesPerPeer = 16 * kKiB;
/// Each piece that finishes shows the watchdog that the peer lives.
constexpr std::size_t kPieceBytes = kMiB;
/// Over TCP, pieces that just fit two of the kernel's 64 KiB packets arrive sooner than longer ones.
constexpr std::size_t kStreamPieceBytes = 127 * kKiB;

constexpr std::size_t kMaxSpareTransfers = 512;

bool write_to_same_gpu(const Transfer& one, const Transfer& other) noexcept {
  if (one.kind != other.kind) return false;
  if (one.kind == Transfer::Kind::write) return one.remote.key() == other.remote.key();
  return one.device && other.device && one.device->gpu == other.device->gpu;
}

}  // namespace

bool Network::lacks_slot(const Transfer& transfer) const noexcept {
  RmaEndpoint* rma = rma_endpoints_.bouncing();
  return rma != nullptr && rma->lacks_slot(transfer);
}

void Network::prepare(Lock& lock, Transfer& transfer) {
  // Again if a peer has failed meanwhile, and the endpoint has been retired.
  do {
    transfer.registration.reset();
    // Frames can stand in for a write or a read, but not for an atomic.
    RmaEndpoint& rma = transfer.kind == Transfer::Kind::atomic ? rma_endpoints_.current_or_shared()
                                                               : rma_endpoints_.current();
    const auto failure = capture_error([&] { rma.prepare(lock, transfer); });
    if (!failure) continue;
    if (!std::exchange(faults_.registration_failed, true)) {
      log(LogLevel::warn, "key",
          Fields()
              .add("bytes", transfer.remote.bytes())
              .add("hint", concat(failure->what(), "; frames will carry what cannot be registered")));
    }
    throw Error(*failure);
  } while (!rma_endpoints_.is_current(transfer.rma));
}

/// Moves a spare entry to the end of the peer's queue.
Transfer& Network::enqueue(Peer& peer, RmaEndpoint& rma) {
  if (peer.outbound_on != rma.number) [[unlikely]] {
    rma.outbound_peers.insert(&peer);
    peer.outbound_on = rma.number;
  }
  const auto entry = spare_transfers_.begin();
  if (!peer.has_unposted()) peer.unposted = entry;
  peer.transfers.splice(peer.transfers.end(), spare_transfers_, entry);
  if (spare_transfers_.empty()) spare_transfers_.emplace_back();
  return *entry;
}

void Network::submit(Peer& peer, Transfer transfer) {
  Transfer& queued = enqueue(peer, *transfer.rma);
  queued = std::move(transfer);
  queued.number = peer.transfers_submitted();
  queued.rma->admit(queued);
}

void Network::note_bounced(Peer& peer, Transfer::Kind kind, std::byte* local,
                           const fabric::RemoteSpan& remote) {
  RmaEndpoint& rma = *rma_endpoints_.bouncing();
  Transfer& transfer = enqueue(peer, rma);
  transfer.kind = kind;
  transfer.local = local;
  transfer.remote = remote;
  transfer.rma = &rma;
  transfer.bounced = true;
  transfer.buffer = rma.slots_for(remote.bytes()).take();
  transfer.number = peer.transfers_submitted();
  track(peer, {.transfer = &transfer, .bytes = remote.bytes(), .reads = kind == Transfer::Kind::read}, {});
  note_posted(peer, transfer, remote.bytes());
}

bool Network::may_post(const Peer& peer) const noexcept {
  if (!peer.has_unposted() || peer.pieces_in_flight >= kPiecesPerPeer ||
      peer.bytes_in_flight >= kBytesPerPeer)
    return false;
  // The provider orders atomics only within one endpoint.
  if (peer.unposted->rma != peer.transfers.front().rma) return false;
  return peer.unposted->kind != Transfer::Kind::atomic || !traits().software ||
         peer.bytes_in_flight < kAtomicBytesPerPeer;
}

bool Network::post_transfers(Peer& peer) {
  active_ = true;
  for (;;) {
    const bool confirms = peer.confirmation_due();
    if (!confirms && !may_post(peer)) return true;
    const auto to = traits().bound_regions || peer.transfers.front().rma->shared()
                        ? destination(peer)
                        : rma_endpoints_.destination(peer);
    if (!to || peer.failure) return true;
    if (postings_.size() >= (peer.pieces_in_flight == 0 ? kFirstPiecesInAll : kPiecesInAll)) return false;
    if (!(confirms ? post_confirmation(peer, *to) : post_piece(peer, *to, *peer.unposted))) return false;
  }
}

bool Network::post_piece(Peer& peer, fabric::Destination to, Transfer& transfer) {
  using enum Transfer::Kind;
  fabric::Endpoint& endpoint = transfer.rma->endpoint();
  const std::size_t limit = std::min(traits().stream ? kStreamPieceBytes : kPieceBytes,
                                     transfer.kind == write ? traits().write_bytes : traits().message_bytes);
  fabric::RemoteSpan rest = transfer.remote;
  rest.take(transfer.posted_bytes);
  const fabric::RemoteSpan piece = rest.take(limit);
  const fabric::LocalSpan local{transfer.buffer.data + transfer.posted_bytes, piece.bytes(),
                                transfer.buffer.descriptor};
  const Handle handle = postings_.next_handle();
  const fabric::Posted posted = transfer.kind == read ? endpoint.read(to, local, piece, handle)
                                : transfer.kind == write
                                    ? endpoint.write(to, local, piece, handle)
                                    : endpoint.atomic(to, transfer.atomic, local, piece, handle);
  if (!track(peer, {.transfer = &transfer, .bytes = piece.bytes(), .reads = transfer.kind == read}, posted))
    return false;
  note_posted(peer, transfer, piece.bytes());
  return true;
}

/// The read counts as a piece of the last write, whose key is sure to be open.
bool Network::post_confirmation(Peer& peer, fabric::Destination to) {
  Transfer& write = *peer.confirmation.last_write;
  const fabric::Posted posted =
      write.rma->endpoint().read(to, write.rma->sink(), write.remote.last_byte(), postings_.next_handle());
  if (!track(peer, {.transfer = &write, .bytes = 1, .reads = true}, posted)) return false;
  counters.add(Counter::confirming_reads);
  return true;
}

/// Takes the provider's answer to a piece that was posted with `postings_.next_handle()`. False if it has
/// pushed back.
bool Network::track(Peer& peer, Posting piece, fabric::Posted posted) {
  if (posted.again) return false;
  if (posted.error != 0) throw transport_error(peer, piece.transfer, piece.bytes, {.error = posted.error});
  active_ = true;
  ++piece.transfer->pieces_in_flight;
  ++peer.pieces_in_flight;
  peer.bytes_in_flight += piece.bytes;
  if (piece.reads) {
    peer.confirmation.last_write = nullptr;
    peer.confirmation.posted = piece.transfer->number;
  }
  piece.peer = &peer;
  postings_.insert(std::move(piece));
  return true;
}

void Network::note_posted(Peer& peer, Transfer& transfer, std::size_t bytes) noexcept {
  constexpr std::array kCalls{Counter::fi_writes, Counter::fi_reads, Counter::fi_atomics};
  counters.add(kCalls[static_cast<std::size_t>(transfer.kind)]);
  if ((transfer.posted_bytes += bytes) != transfer.remote.bytes()) return;
  ++peer.unposted;
  if (transfer.kind == Transfer::Kind::write && !traits().delivery_complete)
    peer.confirmation.last_write = &transfer;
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
  if (peer.failure) {
    if (posting.transfer->pieces_in_flight == 0) posting.transfer->rma->dismiss(*posting.transfer);
    return;
  }
  if (posting.reads) peer.confirmation.done = std::max(peer.confirmation.done, posting.transfer->number);
  // A NIC answers for a stopped process too.
  peer.liveness.heard |= !offloads(posting.transfer->kind);
  peer.liveness.connected = true;
  peer.liveness.transfers_stuck = {};
  retire_transfers(peer);
  if (peer.pieces_in_flight == 0) rma_endpoints_.on_idle(peer);
  if (peer.has_posts()) listener_.on_room(peer);
}

void Network::retire_transfers(Peer& peer) {
  while (peer.transfers.begin() != peer.unposted && !peer.failure) {
    Transfer& oldest = peer.transfers.front();
    const bool arrived = oldest.kind != Transfer::Kind::write || traits().delivery_complete ||
                         oldest.number <= peer.confirmation.done;
    if (oldest.pieces_in_flight != 0 || !arrived) return;
    if (oldest.flush != Transfer::Flush::none && !flush_gpu(peer)) return;
    std::list<Transfer> done;
    done.splice(done.begin(), peer.transfers, peer.transfers.begin());
    ++peer.transfers_done;
    RmaEndpoint::deliver(oldest);
    if (oldest.on_complete) oldest.on_complete(oldest);
    oldest.rma->dismiss(oldest);
    // Cheaper than an assignment, which would make, move and destroy a second one.
    std::destroy_at(&oldest);
    std::construct_at(&oldest);
    if (spare_transfers_.size() < kMaxSpareTransfers) spare_transfers_.splice(spare_transfers_.begin(), done);
  }
}

/// A NIC's report that it has written to a GPU travels to system memory, and may overtake the data. So a
/// transfer to a GPU that keeps no such order is retired only once the data has been flushed:
///
/// - After a write, by reading its last byte back through the same NIC. The target does nothing, so this also
///   covers what it learns by a message of the host MPI's.
/// - After a read, by the driver of the origin's GPU.
///
/// This flushes the peer's oldest transfer, which has no piece in flight, and returns true once that is done.
/// One flush serves all that have ended by then.
bool Network::flush_gpu(Peer& peer) {
  Transfer& oldest = peer.transfers.front();
  const bool remote = oldest.kind == Transfer::Kind::write;
  if (remote && !traits().delivery_complete) return true;  // A read has confirmed it already.
  if (oldest.flush == Transfer::Flush::running) return remote && peer.confirmation.last_write == nullptr;

  for (auto later = std::next(peer.transfers.begin()); later != peer.unposted; ++later) {
    if (later->pieces_in_flight == 0 && write_to_same_gpu(*later, oldest))
      later->flush = Transfer::Flush::none;
  }
  oldest.flush = Transfer::Flush::running;
  if (remote) {
    peer.confirmation.last_write = &oldest;
    listener_.on_room(peer);
    return false;
  }
  listener_.defer([this, &peer, flush = oldest.flush_device, device = oldest.device](Lock& lock) {
    counters.add(Counter::gpu_flushes);
    const auto failure = capture_error([&] {
      const Unlocked unlocked(lock);
      flush(device.value());
    });
    if (peer.failure) return;
    if (failure) return listener_.on_failure(peer, failure->with(peer.fields()));
    peer.transfers.front().flush = Transfer::Flush::none;
    peer.liveness.transfers_stuck = {};
    retire_transfers(peer);
    listener_.on_room(peer);
  });
  return false;
}

void Network::on_failure(Peer& peer) {
  rma_endpoints_.shut_out(peer);
  // No error need wait for transfers that can touch only Transom's own buffers.
  peer.transfers_abandoned = std::ranges::all_of(peer.transfers, [](const Transfer& transfer) {
    return transfer.pieces_in_flight == 0 ||
           (transfer.rma->shared() && transfer.buffer.data != transfer.local);
  });
  // Its transfers will never be retired, and the others need their bounce buffers.
  for (Transfer& transfer : peer.transfers) {
    if (transfer.pieces_in_flight == 0) transfer.rma->dismiss(transfer);
  }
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

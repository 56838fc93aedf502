// A NIC's report that it has written to a GPU travels to system memory, and may overtake the data. So a
// transfer to a GPU that keeps no such order is retired only once the data has been flushed:
//
// - After a write, by reading its last byte back through the same NIC. The target does nothing, so this also
// covers
//   what it learns by a message of the host MPI's.
// - After a read, by the driver of the origin's GPU.
//
// Transfers are flushed as they become the oldest. One flush serves all that have ended by then.

#include "progress/net/network.h"
#include "telemetry/counters.h"

namespace transom::progress {
namespace {

bool write_to_same_gpu(const Transfer& one, const Transfer& other) noexcept {
  if (one.kind != other.kind) return false;
  if (one.kind == Transfer::Kind::write) return one.remote.key() == other.remote.key();
  return one.device && other.device && one.device->gpu == other.device->gpu;
}

}  // namespace

/// The peer's oldest transfer has no piece in flight. Returns true once it has been flushed.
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

}  // namespace transom::progress

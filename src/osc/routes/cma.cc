// Puts and gets on a local peer by cross-memory attach: one copy, by the kernel, without the target's engine.

#include <array>

#include "osc/routes/lease.h"
#include "osc/routes/routes.h"

namespace transom::osc {
namespace {

/// Returns false if the kernel refuses any piece.
bool copy_across(const Target& target, const Operation& operation) {
  constexpr std::size_t kBatch = 256;
  std::array<iovec, kBatch> local;
  std::array<iovec, kBatch> remote;
  std::size_t count = 0;
  bool copied = true;
  const auto copy_batch = [&] {
    if (target.paths.shared_state->freed.load()) fail(Errc::invalid_key, "the target has freed the window");
    const auto copy = operation.opcode == Opcode::put ? &mr::LocalPeer::write : &mr::LocalPeer::read;
    copied =
        copied && (target.channel.peer->local_peer->*copy)({local.data(), count}, {remote.data(), count});
    count = 0;
  };
  operation.for_each_piece([&](std::byte* here, Address there, std::uint64_t bytes) {
    local[count] = {here, bytes};
    remote[count] = {pointer_to(target.part.base + there), bytes};
    if (++count == kBatch) copy_batch();
  });
  copy_batch();
  return copied;
}

}  // namespace

bool issue_cma(Target& target, const Operation& operation) {
  progress::Peer& peer = *target.channel.peer;
  if (!peer.local_peer->attachable()) return false;
  Lock lock = target.channel.lock();
  bool copied = false;
  with_direct_access(lock, target, operation, LeaseKey::none, [&](const Lease&) {
    const auto failure = capture_error([&] {
      const TimedWait timed = target.time_copy(Route::cma);
      const Unlocked unlocked(lock);
      copied = copy_across(target, operation);
    });
    if (copied) return operation.note(target, Route::cma);
    if (!peer.local_peer->alive()) {
      target.channel.streams().note_death(peer, {});
      target.health.fail(lock);
    }
    if (failure) throw failure->with(peer.fields());
  });
  return copied;
}

}  // namespace transom::osc

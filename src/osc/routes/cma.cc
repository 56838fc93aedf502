// Puts and gets on a local peer by cross-memory attach: one copy, by the kernel, without the target's engine.

#include <array>

#include "osc/routes/joint_copy.h"
#include "osc/routes/lease.h"
#include "osc/routes/routes.h"

namespace transom::osc {
namespace {

/// This and the next two return false if the kernel refuses any piece.
bool copy_pieces(const Target& target, Opcode opcode, std::span<iovec> here, std::span<iovec> there) {
  if (target.paths.shared_state->freed.load()) fail(Errc::invalid_key, "the target has freed the window");
  mr::LocalPeer& local_peer = *target.channel.peer->local_peer;
  return opcode == Opcode::put ? local_peer.write(here, there) : local_peer.read(here, there);
}

bool copy_across_jointly(Target& target, const Operation& operation) {
  return copy_jointly(target, operation, [&](std::byte* here, Address there, std::uint64_t bytes) {
    iovec local{here, bytes};
    iovec remote{pointer_to(target.part.base + there), bytes};
    return copy_pieces(target, operation.opcode, {&local, 1}, {&remote, 1});
  });
}

bool copy_across(Target& target, const Operation& operation) {
  if (operation.bytes >= kJointCmaBytes && operation.contiguous())
    return copy_across_jointly(target, operation);
  constexpr std::size_t kBatch = 256;
  std::array<iovec, kBatch> local;
  std::array<iovec, kBatch> remote;
  std::size_t count = 0;
  bool copied = true;
  const auto copy_batch = [&] {
    copied = copied && copy_pieces(target, operation.opcode, {local.data(), count}, {remote.data(), count});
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
  const auto has_polled = [&](Duration span) { return progress::Streams::is_polling(peer, span); };
  if (operation.bytes < kAlwaysCmaBytes && target.channel.guess.is_waiting(Clock::now(), has_polled))
    return false;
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

// The two routes that move data with no copy and without the target's engine.

#include <algorithm>
#include <array>

#include "datatype/cursor.h"
#include "osc/routes/routes.h"

namespace transom::osc {
namespace {

using progress::Transfer;

/// A dynamic window lends memory for one operation at a time. A key that was kept longer could
/// outlive a detach, and a new attach at the same address would hide that.
Lease ask_for_lease(Lock& lock, Target& target, Bounds bounds, LeaseKey key) {
  Lease lease;
  std::byte* body = target.begin_request(lock, {Opcode::lease, static_cast<std::uint8_t>(key)}, sizeof lease);
  const Handle read = target.expect(lease);
  store(body, LeaseRequest{read, bounds});
  target.await_reply(lock, read, "a key to attached memory");
  return lease;
}

/// Ends the lease as soon as the transfers that have been submitted are done.
void return_lease(Target& target, Handle lease) {
  progress::Peer& peer = *target.peer;
  const auto send_end = [&streams = target.runtime().streams(), &peer,
                         end = LeaseEnd{target.part.window, lease}] {
    constexpr RecordHeader kHeader{Opcode::end_lease};
    store(store(streams.append(peer, record_bytes(kHeader)), kHeader), end);
    streams.send(peer);
  };
  if (peer.transfers.empty()) return send_end();
  auto& on_complete = peer.transfers.back().on_complete;
  on_complete = [send_end, earlier = std::move(on_complete)](const Transfer& transfer) {
    if (earlier) earlier(transfer);
    send_end();
  };
}

/// Calls `move(lease)`, under a lease if the window is dynamic. False if there is none to be had.
template <class Move>
bool with_access(Lock& lock, Target& target, const Operation& operation, LeaseKey key, const Move& move) {
  target.await_direct_access(lock);
  if (!target.part.dynamic) {
    move(Lease{});
    return true;
  }
  const Lease lease = ask_for_lease(lock, target, *operation.target.bounds(), key);
  if (lease.handle == Handle::none) return false;
  const auto failure = capture_error([&] { move(lease); });
  return_lease(target, lease.handle);
  if (failure) throw Error(*failure);
  return true;
}

/// Calls `move(here, there, bytes)` for each piece that is contiguous on both sides.
template <class Move>
void for_each_piece(const Operation& operation, const Move& move) {
  Cursor here(operation.local());
  Cursor there(operation.target);
  for (std::uint64_t left = operation.bytes; left != 0;) {
    const std::uint64_t bytes = std::min({left, here.contiguous(), there.contiguous()});
    move(pointer_to(here.take(bytes).offset), there.take(bytes).offset, bytes);
    left -= bytes;
  }
}

/// False if the kernel refuses any of it.
bool copy_across(const Target& target, const Operation& operation) {
  constexpr std::size_t kIovecs = 256;
  std::array<iovec, kIovecs> local;
  std::array<iovec, kIovecs> remote;
  std::size_t count = 0;
  bool copied = true;
  const auto copy_batch = [&] {
    if (target.shared_state->freed.load()) fail(Errc::invalid_key, "the target has freed the window");
    const auto copy = operation.opcode == Opcode::put ? &mr::LocalPeer::write : &mr::LocalPeer::read;
    copied = copied && (target.peer->local_peer->*copy)({local.data(), count}, {remote.data(), count});
    count = 0;
  };
  for_each_piece(operation, [&](std::byte* here, Address there, std::uint64_t bytes) {
    local[count] = {here, bytes};
    remote[count] = {pointer_to(target.part.base + there), bytes};
    if (++count == kIovecs) copy_batch();
  });
  copy_batch();
  return copied;
}

/// A lone small get is the NIC's to do, but each of a burst would cost a post, where a frame takes hundreds.
bool joins_crowd(const Target& target, const Operation& operation) noexcept {
  constexpr std::size_t kCrowd = 16;
  return target.runtime().settings().route == RouteChoice::automatic &&
         operation.bytes <= progress::RmaEndpoint::kSlotBytes && target.peer->transfers.size() >= kCrowd;
}

void submit_pieces(Lock& lock, Target& target, const Operation& operation, const mr::RemoteKey& key,
                   Address start) {
  const auto kind = operation.opcode == Opcode::put ? Transfer::Kind::write : Transfer::Kind::read;
  const auto device = operation.local_gpu != nullptr ? operation.local_gpu->device() : std::nullopt;
  for_each_piece(operation, [&](std::byte* here, Address there, std::uint64_t bytes) {
    target.submit(lock,
                  {.kind = kind, .local = here, .remote = key.span(there - start, bytes), .device = device});
  });
  target.note(Route::direct, operation.opcode, operation.bytes);
}

}  // namespace

bool issue_cma(Target& target, const Operation& operation) {
  Lock lock = target.runtime().engine().lock();
  bool copied = false;
  with_access(lock, target, operation, LeaseKey::none, [&](const Lease&) {
    const auto failure = capture_error([&] {
      const TimedWait timed = target.time_copy(Route::cma);
      const Unlocked unlocked(lock);
      copied = copy_across(target, operation);
    });
    if (copied) return target.note(Route::cma, operation.opcode, operation.bytes);
    progress::Peer& peer = *target.peer;
    if (!peer.local_peer->alive()) {
      target.runtime().streams().note_death(peer, {});
      target.fail(lock);
    }
    if (failure) throw failure->with(peer.fields());
  });
  // Otherwise frames will move all of it again, which harms neither a put nor a get.
  return copied;
}

bool issue_direct(Target& target, const Operation& operation) {
  Lock lock = target.runtime().engine().lock();
  if (joins_crowd(target, operation)) return false;
  const LeaseKey wanted =
      target.runtime().streams().network()->traits().device_memory ? LeaseKey::any : LeaseKey::host;
  try {
    return with_access(lock, target, operation, wanted, [&](const Lease& lease) {
      if (target.key) return submit_pieces(lock, target, operation, *target.key, 0);
      const Bounds bounds = *operation.target.bounds();
      mr::Registry& registry = target.runtime().streams().network()->registry();
      const mr::RemoteKey key = registry.accept(
          lease.key, {target.peer->proc.world_rank, target.part.window, mr::KeyUse::lease, bounds.bytes()});
      registry.note_closed(lease.key);  // It is good for this operation alone.
      submit_pieces(lock, target, operation, key, bounds.begin);
    });
  } catch (const Error& error) {
    const bool unregistered = error.code() == Errc::no_memory || error.code() == Errc::setup;
    if (!unregistered || target.runtime().settings().route == RouteChoice::direct) throw;
    // Frames will move all of it again, which harms neither a put nor a get.
    target.await_transfers(lock);
    return false;
  }
}

}  // namespace transom::osc

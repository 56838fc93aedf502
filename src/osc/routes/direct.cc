// Puts and gets by fi_write and fi_read: no copy, and no record for the target's engine.

#include "osc/gpu/nic_flush.h"
#include "osc/routes/lease.h"
#include "osc/routes/routes.h"

namespace transom::osc {
namespace {

/// See offload.h.
bool joins_frame(const Target& target, const Operation& operation) noexcept {
  if (!target.paths.by_nic || operation.bytes > target.paths.traits.small_bytes) return false;
  // A write that must follow another would wait a round trip for each, where frames wait once.
  const Channel& channel = target.channel;
  const bool queues = !reads(operation.opcode) &&
                      channel.order.transfer_before(operation.updates()) > channel.peer->transfers_done;
  return in_crowd(target, operation.active_target) || awaits_frames(target) || queues;
}

/// `start` is the offset in the window at which the key's region begins.
void submit_pieces(Lock& lock, Target& target, const Operation& operation, const mr::RemoteKey& key,
                   Address start, bool kept = false) {
  using progress::Transfer;
  const auto kind = reads(operation.opcode) ? Transfer::Kind::read : Transfer::Kind::write;
  const auto device = operation.local_gpu != nullptr ? operation.local_gpu->device() : std::nullopt;
  // Only the target knows where attached memory is, but it lets no lease on a GPU's be kept.
  const bool on_gpu =
      target.part.on_gpu || (target.part.dynamic && target.paths.traits.device_memory && !kept);
  const bool flushes = kind == Transfer::Kind::read
                           ? device && device->needs_flush
                           : on_gpu && (target.part.needs_flush || target.part.dynamic);
  operation.for_each_piece([&](std::byte* here, Address there, std::uint64_t bytes) {
    target.submit(lock, {.kind = kind,
                         .local = here,
                         .remote = key.span(there - start, bytes),
                         .device = device,
                         .remote_on_gpu = on_gpu,
                         .flush = flushes ? Transfer::Flush::due : Transfer::Flush::none,
                         .flush_device = flush_nic_writes});
  });
  if (operation.bytes <= target.paths.traits.small_bytes) count_in_burst(target.channel);
  operation.note(target, Route::direct);
}

void submit_under_lease(Lock& lock, Target& target, const Operation& operation, const Lease& lease) {
  const Bounds bounds = *operation.target.bounds();
  mr::Registry& registry = target.channel.streams().network()->registry();
  const mr::RemoteKey key = registry.accept(
      lease.key,
      {target.channel.peer->proc.world_rank, target.part.window, mr::KeyUse::lease, bounds.bytes()});
  registry.note_closed(lease.key);  // The key is good for this operation alone.
  submit_pieces(lock, target, operation, key, bounds.begin);
}

/// The lease may be recalled while this waits, and then ends afterwards.
void submit_under_kept_lease(Lock& lock, Target& target, const Operation& operation,
                             KeptLeases::Entry& lease) {
  ++lease.users;
  const auto failure = capture_error(
      [&] { submit_pieces(lock, target, operation, lease.key, lease.region.begin, /*kept=*/true); });
  --lease.users;
  end_recalled_leases(target.channel.streams(), *target.channel.peer, *target.channel.replies.leases);
  if (failure) throw Error(*failure);
}

bool submit_operation(Lock& lock, Target& target, const Operation& operation) {
  const TargetPaths& paths = target.paths;
  const bool keeps_leases = target.part.dynamic && paths.by_nic;
  const bool has_lease = keeps_leases && ask_for_kept_lease(target, *operation.target.bounds());
  if (joins_frame(target, operation)) {
    // It has begun a crowd, which the fast path can add to until the next flush.
    target.channel.burst.store(paths.traits.burst, std::memory_order_relaxed);
    return false;
  }
  if (has_lease) {
    // Before the lease is in use: the holder of the window's lock may be waiting in MPI_Win_detach.
    target.await_direct_access(lock, operation.updates());
    if (KeptLeases::Entry* kept = target.channel.replies.leases->find(*operation.target.bounds()))
      return submit_under_kept_lease(lock, target, operation, *kept), true;
  }
  // A lease of its own costs a round trip, which only long blocks repay.
  if (keeps_leases && paths.traits.setting == RouteChoice::automatic &&
      operation.block_bytes() < kDirectBlockBytes)
    return false;
  const LeaseKey wanted = paths.traits.device_memory ? LeaseKey::any : LeaseKey::system;
  return with_direct_access(lock, target, operation, wanted, [&](const Lease& lease) {
    paths.key ? submit_pieces(lock, target, operation, *paths.key, 0)
              : submit_under_lease(lock, target, operation, lease);
  });
}

}  // namespace

bool issue_direct(Target& target, const Operation& operation) {
  if (target.paths.key_failure) throw Error(*target.paths.key_failure);
  Channel& channel = target.channel;
  Lock lock = channel.lock();
  // Even with accumulate_ordering=none, an origin's accumulates must not meet. The earlier ones are in
  // frames, or RouteOrder knows of them.
  const bool ordered = accumulates(operation.opcode);
  if (ordered) channel.order.keep_behind_frame(channel.issued().frame);
  try {
    if (!submit_operation(lock, target, operation)) return false;
  } catch (const Error& error) {
    const bool unregistered = error.code() == Errc::no_memory || error.code() == Errc::setup;
    if (!unregistered || target.paths.traits.setting == RouteChoice::direct) throw;
    target.await_transfers(lock);
    return false;
  }
  if (ordered) {
    const std::uint64_t last = channel.issued().transfer;
    operation.updates() ? channel.order.keep_behind_transfer(last) : channel.order.keep_updates_behind(last);
  }
  return true;
}

}  // namespace transom::osc

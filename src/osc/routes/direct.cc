// Puts and gets by fi_write and fi_read: no copy, and no record for the target's engine.

#include "osc/routes/lease.h"
#include "osc/routes/routes.h"

namespace transom::osc {
namespace {

/// A lone small get is the NIC's to do, but each of a burst would cost a post, where a frame takes hundreds.
bool joins_crowd(const Target& target, const Operation& operation) noexcept {
  constexpr std::size_t kCrowd = 16;
  return target.paths.traits.setting == RouteChoice::automatic &&
         operation.bytes <= progress::RmaEndpoint::kSlotBytes &&
         target.channel.peer->transfers.size() >= kCrowd;
}

/// `start` is the offset in the window at which the key's region begins.
void submit_pieces(Lock& lock, Target& target, const Operation& operation, const mr::RemoteKey& key,
                   Address start) {
  using progress::Transfer;
  const auto kind = operation.opcode == Opcode::put ? Transfer::Kind::write : Transfer::Kind::read;
  const auto device = operation.local_gpu != nullptr ? operation.local_gpu->device() : std::nullopt;
  operation.for_each_piece([&](std::byte* here, Address there, std::uint64_t bytes) {
    target.submit(lock,
                  {.kind = kind, .local = here, .remote = key.span(there - start, bytes), .device = device});
  });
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

}  // namespace

bool issue_direct(Target& target, const Operation& operation) {
  const TargetPaths& paths = target.paths;
  if (paths.key_failure) throw Error(*paths.key_failure);
  Lock lock = target.channel.lock();
  if (joins_crowd(target, operation)) return false;
  const LeaseKey wanted = paths.traits.device_memory ? LeaseKey::any : LeaseKey::system;
  try {
    return with_direct_access(lock, target, operation, wanted, [&](const Lease& lease) {
      paths.key ? submit_pieces(lock, target, operation, *paths.key, 0)
                : submit_under_lease(lock, target, operation, lease);
    });
  } catch (const Error& error) {
    const bool unregistered = error.code() == Errc::no_memory || error.code() == Errc::setup;
    if (!unregistered || paths.traits.setting == RouteChoice::direct) throw;
    target.await_transfers(lock);
    return false;
  }
}

}  // namespace transom::osc

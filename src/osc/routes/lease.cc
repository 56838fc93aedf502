#include "osc/routes/lease.h"

namespace transom::osc {

Lease request_lease(Lock& lock, Target& target, Bounds bounds, LeaseKey key) {
  Lease lease;
  std::byte* body = target.begin_request(lock, {Opcode::lease, static_cast<std::uint8_t>(key)}, sizeof lease);
  const Handle read = target.channel.expect(sizeof lease, address_of(&lease));
  store(body, LeaseRequest{read, bounds});
  target.await_reply(lock, read, "a key to attached memory");
  return lease;
}

bool ask_for_kept_lease(Target& target, Bounds bounds) {
  std::unique_ptr<KeptLeases>& leases = target.channel.replies.leases;
  if (!leases) leases = std::make_unique<KeptLeases>(target.part.window);
  if (leases->find(bounds) != nullptr) return true;
  if (leases->respite > 0) {
    --leases->respite;
  } else if (!std::exchange(leases->asking, true)) {
    store(target.channel.append_sync(Opcode::keep_lease), bounds);
  }
  return false;
}

}  // namespace transom::osc

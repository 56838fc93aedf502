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

void return_lease(Target& target, Handle lease) {
  progress::Peer& peer = *target.channel.peer;
  // The window may be gone when this runs, so it refers only to the stream.
  const auto send_end = [&streams = target.channel.streams(), &peer,
                         end = LeaseEnd{target.part.window, lease}] {
    constexpr RecordHeader kHeader{Opcode::end_lease};
    store(store(streams.append(peer, record_bytes(kHeader)), kHeader), end);
    streams.send(peer);
  };
  if (peer.transfers.empty()) return send_end();
  auto& on_complete = peer.transfers.back().on_complete;
  on_complete = [send_end, earlier = std::move(on_complete)](const progress::Transfer& transfer) {
    if (earlier) earlier(transfer);
    send_end();
  };
}

}  // namespace transom::osc

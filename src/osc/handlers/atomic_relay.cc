#include "osc/handlers/atomic_relay.h"

namespace transom::osc {
namespace {

using RelayStep = Exposure::Relay::Step;

fabric::Atomic fetching(const RelayedAtomic& atomic) noexcept { return {atomic.type, atomic.op, true, 1}; }

std::size_t bytes_in(const RelayedAtomic& atomic) {
  return fabric::kAtomicTypeBytes.at(static_cast<std::size_t>(atomic.type));
}

void post_to_self(Lock& lock, Tables& tables, progress::Streams& streams, const mr::KeyDescriptor& own_key,
                  RelayedAtomic atomic, const std::shared_ptr<Exposure::Relay>& relay) {
  progress::Network& network = *streams.network();
  const mr::RemoteKey key =
      network.registry().accept(own_key, {own_key.owner, own_key.window, mr::KeyUse::window, own_key.length});
  progress::Transfer transfer{progress::Transfer::Kind::atomic, atomic.operand.data(),
                              key.span(atomic.offset, bytes_in(atomic)), fetching(atomic),
                              [relay](const progress::Transfer& done) {
                                std::memcpy(relay->old_value.data(), done.results(), done.remote.bytes());
                                relay->step = RelayStep::done;
                              }};
  network.prepare(lock, transfer);
  if (tables.exposure_of(own_key.window) != nullptr)
    streams.submit(streams.connect_self(), std::move(transfer));
}

}  // namespace

bool may_relay(progress::Streams& streams, const Exposure& exposure, const RelayedAtomic& atomic) {
  return exposure.registration && atomic.type <= fabric::AtomicType::c32 &&
         atomic.op <= fabric::AtomicOp::swap_if_equal &&
         within(atomic.offset, bytes_in(atomic), exposure.size) &&
         streams.network()->domain().endpoint().atomic_limit(fetching(atomic)) != 0;
}

bool relay_atomic(Tables& tables, progress::Streams& streams, const Sender& sender,
                  const RelayedAtomic& atomic) {
  Exposure& exposure = *sender.exposure;
  std::shared_ptr<Exposure::Relay>& relay = (*exposure.relays)[sender.selection.rank];
  // Frames cannot stand in if no buffer can be registered, but other transfers will free theirs.
  if (!relay || relay->step == RelayStep::refused) {
    relay = std::make_shared<Exposure::Relay>();
    streams.defer([&tables, &streams, key = exposure.registration->key(), atomic, relay](Lock& lock) {
      if (capture_error([&] { post_to_self(lock, tables, streams, key, atomic, relay); }))
        relay->step = RelayStep::refused;
    });
    return false;
  }
  if (relay->step == RelayStep::pending) {
    const std::optional<Error>& failure = streams.connect_self().failure;
    if (!failure) return false;
    failure->report();
    streams.on_failure(sender.peer, *failure);
  } else if (atomic.read != Handle::none) {
    const auto bytes = static_cast<std::uint32_t>(bytes_in(atomic));
    std::memcpy(append_data(streams, sender.peer, atomic.read, bytes), relay->old_value.data(), bytes);
  }
  exposure.relays->erase(sender.selection.rank);
  return true;
}

}  // namespace transom::osc

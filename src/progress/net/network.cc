#include "progress/net/network.h"

#include <algorithm>
#include <bit>

#include "fabric/cache/pinning.h"
#include "fabric/providers/provider.h"
#include "telemetry/counters.h"

namespace transom::progress {
namespace {

static_assert(kSmallPayload + kFrameOverhead == fabric::Endpoint::kMaxMessageBytes);

/// Frames on their way to one peer, where each has a pinned copy. The limit bounds what a peer can pin here.
constexpr std::size_t kSendsPerPeer = 16;

/// The rest of the completion queue is for Network::post_bounced, which only its buffers limit.
constexpr std::size_t kMaxPostings =
    fabric::CompletionQueue::kDepth - RmaEndpoint::kShortSlots - RmaEndpoint::kLongSlots;

/// By how much RxM's pools of buffers grow.
constexpr std::size_t kProviderPoolBytes = 17 * kMiB;

std::size_t frame_bytes(const fabric::Traits& traits) {
  return (traits.stream ? kLargePayload : kSmallPayload) + kFrameOverhead;
}

std::size_t receive_bytes(const fabric::Traits& traits) {
  return traits.multi_receive ? kMiB : frame_bytes(traits);
}

std::size_t receive_count(const fabric::Traits& traits) {
  // Each posted receive is a list entry on cxi, and Slurm gives a job 16,384 of those.
  if (traits.multi_receive) return 3;
  // A stream waits in its socket for a buffer, so a few will do, and they stay in the cache.
  return std::min<std::size_t>(traits.stream ? 16 : 128, traits.receive_depth);
}

std::size_t first_slabs_bytes(const fabric::Traits& traits) {
  return receive_count(traits) * receive_bytes(traits) + kSendsPerPeer * frame_bytes(traits) +
         RmaEndpoint::kSlabBytes;
}

}  // namespace

Network::Network(fabric::Offer offer, const Settings& settings, int world_rank, int world_size,
                 FramePool& pool, Listener& listener)
    : domain_({std::move(offer.info), offer.traits}, settings, world_size, first_slabs_bytes(offer.traits)),
      registry_(domain_, world_rank),
      pool_(pool),
      listener_(listener),
      payload_(frame_bytes(traits()) - kFrameOverhead),
      receive_count_(receive_count(traits())),
      receive_slots_(registry_, domain_.endpoint(), receive_bytes(traits()), receive_count_),
      send_slots_(registry_, domain_.endpoint(), frame_bytes(traits()), kSendsPerPeer),
      rma_endpoints_(domain_, registry_, listener),
      spare_transfers_(1) {
  if (traits().message_bytes < frame_bytes(traits())) {
    fail(Errc::setup, traits().provider, " sends at most ", traits().message_bytes, " bytes at once");
  }
  if (settings.route == RouteChoice::direct && traits().write_bytes == 0) {
    fail(Errc::setup, "TRANSOM_ROUTE=direct, but with these settings ", traits().provider,
         " cannot tell when a write has arrived");
  }
  if (settings.keys == KeysChoice::provider) registry_.require_provider_keys();
  // All is registered before any receive is posted: a failure leaves the provider nothing.
  if (traits().pins) send_slots_.add(send_slots_.make_slab());
  if (traits().offload.rma() && !traits().cheap_endpoints) rma_endpoints_.open_for_offload();
  receive_slots_.add(receive_slots_.make_slab());
  while (!receive_slots_.exhausted()) unposted_receives_.push_back(receive_slots_.take());
  post_receives();
}

Network::~Network() {
  if (traits().bound_regions) {
    receive_slots_.close_regions();
    send_slots_.close_regions();
    rma_endpoints_.close_regions();
  }
  domain_.endpoint().close();
}

Fields Network::description() const {
  Fields fields;
  fields.add("provider", traits().provider)
      .add("device", traits().device)
      .add("local", domain_.describe(name()));
  fields.add("key_kind", name_of(registry_.rules().kind)).add("key_bytes", int{traits().key_bytes});
  fields.add("flush", traits().delivery_complete ? "delivery" : "read");
  fields.add("gpu_direct", traits().device_memory ? "on" : "off");
  fields.add("offload", name_of(traits().offload)).add("sleep", name_of(traits().sleep));
  return fields.add("cache_monitor", name_of(domain_.monitor())).add("libfabric", fabric::library_version());
}

fabric::Destination Network::destination(Peer& peer) {
  if (!peer.destination) {
    if (peer.name.length == 0) throw Error(Errc::transport, "the peer has given no address", peer.fields());
    peer.destination = domain_.insert(peer.name);
    counters.add(Counter::connections);
  }
  return *peer.destination;
}

void Network::post_receives() {
  for (; !unposted_receives_.empty(); unposted_receives_.pop_back()) {
    const Handle handle = postings_.insert({.slot = unposted_receives_.back()});
    const fabric::Posted posted = domain_.endpoint().receive(unposted_receives_.back(), handle);
    if (posted.accepted()) continue;
    postings_.erase(handle);
    if (posted.again) return;
    fail(Errc::transport, "fi_recv failed: ", fabric::error_text(posted.error));
  }
}

/// Takes the frame if the provider accepts it.
fabric::Posted Network::post_frame(Peer& peer, fabric::Destination to, FramePtr& frame) {
  Posting posting{.peer = &peer, .bytes = frame->size};
  fabric::LocalSpan message{frame->data.data(), frame->size, nullptr};
  if (traits().pins) {
    posting.slot = send_slots_.take();
    message = {posting.slot.data, frame->size, posting.slot.descriptor};
    std::memcpy(message.data, frame->data.data(), frame->size);
  }
  const Handle handle = postings_.insert(std::move(posting));
  const fabric::Posted posted = domain_.endpoint().send(to, message, handle);
  Posting& kept = *postings_.find(handle);
  if (!posted.accepted()) {
    if (traits().pins) send_slots_.give_back(kept.slot);
    postings_.erase(handle);
    return posted;
  }
  ++peer.sends_in_flight;
  traits().pins ? pool_.give_back(std::move(frame)) : void(kept.frame = std::move(frame));
  return posted;
}

/// Has another slab made if there is none. If that cannot be registered, the sends in flight will free their
/// slots.
bool Network::has_send_slot() {
  if (!send_slots_.exhausted()) return true;
  if (std::exchange(faults_.slab_wanted, true)) return false;
  listener_.defer([this](Lock& lock) {
    SlabPool::Slab slab;
    const auto failure = capture_error([&] {
      const Unlocked unlocked(lock);
      slab = send_slots_.make_slab();
    });
    faults_.slab_wanted = false;
    if (!failure) return send_slots_.add(std::move(slab));
    if (!std::exchange(faults_.slab_failed, true))
      log(LogLevel::warn, "setup",
          Fields().add("hint", concat(failure->what(), "; frames wait for each other's buffers")));
  });
  return false;
}

std::string Network::shortage(const Peer& peer) const {
  // Without a shared receive queue, RxM pins more for a new connection, and only pushes back if it may not.
  const bool connecting = traits().pins && !traits().refusal_means_loss && !peer.liveness.connected;
  if (connecting && peer.liveness.pushed_back) return fabric::pinning_shortfall(kProviderPoolBytes);
  const bool lacks_slot = faults_.slab_failed && send_slots_.exhausted();
  return lacks_slot ? fabric::pinning_shortfall(kSendsPerPeer * frame_bytes(traits())) : "";
}

bool Network::send(Peer& peer, FramePtr& frame) {
  const fabric::Destination to = destination(peer);
  const std::size_t bytes = frame->size;
  fabric::Posted posted;
  active_ = true;
  peer.liveness.pushed_back = false;
  // The error of an injected message names no peer. On a NIC, nothing else would tell of a dead link.
  if (traits().software && bytes <= traits().inject_bytes) {
    posted = domain_.endpoint().inject(to, {frame->data.data(), bytes});
    if (posted.accepted()) pool_.give_back(std::move(frame));
  } else {
    if (postings_.size() >= kMaxPostings) return false;
    if (traits().pins && (peer.sends_in_flight >= kSendsPerPeer || !has_send_slot())) return false;
    posted = post_frame(peer, to, frame);
  }
  if (posted.error != 0) throw transport_error(peer, nullptr, bytes, {.error = posted.error});
  peer.liveness.pushed_back = posted.again;
  peer.liveness.connected |= !posted.again;
  return !posted.again;
}

bool Network::poll() {
  post_receives();
  const std::span<fabric::Event> events = domain_.queue().poll(events_);
  handle(events);
  return (rma_endpoints_.retiring() && close_drained_endpoints()) || !events.empty();
}

void Network::handle(std::span<const fabric::Event> events) {
  for (const fabric::Event& event : events) {
    active_ = true;
    Posting* found = postings_.find(event.handle);
    if (found == nullptr) {
      on_stray(event);
    } else if (found->peer == nullptr) {
      on_receive(event, found->slot);
    } else {
      Posting posting = std::move(*found);
      postings_.erase(event.handle);
      finish(std::move(posting), event);
    }
  }
  // The replies are more urgent, and the next poll will post the receives.
  if (unposted_receives_.size() > std::min<std::size_t>(2, receive_count_ / 2)) post_receives();
}

/// Some providers repeat an error, or report one with no context.
void Network::on_stray(const fabric::Event& event) {
  counters.add(Counter::stale_completions);
  const bool unexplained = event.error != 0 && event.handle == Handle::none;
  if (unexplained && !std::has_single_bit(++faults_.stray_errors)) return;
  Fields fields;
  fields.add("provider", traits().provider).add("device", traits().device);
  fields.add("status", fabric::error_text(event.error)).add("vendor_err", event.vendor_error);
  if (!event.error_text.empty()) fields.add("vendor_text", event.error_text);
  log(unexplained ? LogLevel::warn : LogLevel::debug, "completion",
      fields.add("hint", "ignored: it names no operation in flight"));
}

void Network::on_receive(const fabric::Event& event, fabric::LocalSpan buffer) {
  if (event.buffer_released) {
    postings_.erase(event.handle);
    unposted_receives_.push_back(buffer);
  }
  // A multi-receive buffer may be released by an event of its own.
  if (traits().multi_receive && event.error == 0 && event.bytes == 0) return;
  const std::byte* message = traits().multi_receive ? event.data : buffer.data;
  const bool whole =
      event.error == 0 && within(address_of(message) - address_of(buffer.data), event.bytes, buffer.bytes);
  // A failed receive does not say who sent it. If a peer did, the gap in its frames will tell.
  listener_.on_frame({message, whole ? event.bytes : 0});
}

void Network::finish(Posting posting, const fabric::Event& event) {
  Peer& peer = *posting.peer;
  if (event.error != 0 && !peer.failure) {
    listener_.on_failure(peer, transport_error(peer, posting.transfer, posting.bytes, event));
  }
  if (posting.transfer != nullptr) return finish_piece(posting);
  --peer.sends_in_flight;
  posting.frame ? pool_.give_back(std::move(posting.frame)) : send_slots_.give_back(posting.slot);
}

Fields Network::way_to(const Peer& peer, const Transfer* transfer) const {
  Fields fields;
  fields.add("provider", traits().provider).add("device", traits().device);
  fields.add("endpoint", transfer != nullptr ? transfer->rma->number : 0);
  fields.add("local", domain_.describe(transfer != nullptr ? transfer->rma->endpoint().name() : name()));
  fields.add("remote", peer.name.length != 0 ? domain_.describe(peer.name) : "unknown");
  if (transfer != nullptr) {
    fields.add("key", Hex{transfer->remote.key()}).add("key_kind", name_of(registry_.rules().kind));
  }
  return fields;
}

Error Network::transport_error(const Peer& peer, const Transfer* transfer, std::size_t bytes,
                               const fabric::Event& event) const {
  constexpr std::array kCalls{"fi_write", "fi_read", "fi_atomic"};
  // What a limit of this process's has caused is not the peer's fault.
  std::string limit = fabric::limit_behind(event.error);
  if (event.error == ENOMEM && traits().pins)
    limit = fabric::pinning_shortfall(std::max(bytes, kProviderPoolBytes));
  Fields fields = limit.empty() ? peer.fields() : Fields().add("target", peer.proc.world_rank);
  fields.add(way_to(peer, transfer));
  fields.add("fi_op", transfer == nullptr ? "fi_send" : kCalls.at(static_cast<std::size_t>(transfer->kind)));
  fields.add("fi_bytes", bytes).add("status", fabric::error_text(event.error));
  fields.add("vendor_err", event.vendor_error);
  if (!event.error_text.empty()) fields.add("vendor_text", event.error_text);
  if (!limit.empty()) return {Errc::setup, limit, fields};
  return {Errc::transport, concat("rank ", peer.proc.world_rank, " has died or its connection broke"),
          fields};
}

}  // namespace transom::progress

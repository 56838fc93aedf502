#include "progress/network.h"

#include <algorithm>

#include "base/counters.h"

namespace transom::progress {
namespace {

// Some providers take any number of posts, and hold 16 KiB for each, so the limits must be ours.
constexpr std::size_t kPiecesPerPeer = 64;
constexpr std::size_t kBytesPerPeer = 4 * kMiB;
/// On TCP, frames wait behind a piece.
constexpr std::size_t kPieceBytes = kMiB;

const char* call_name(const Transfer* transfer) {
  constexpr std::array kNames{"fi_write", "fi_read", "fi_atomic"};
  return transfer == nullptr ? "fi_send" : kNames.at(static_cast<std::size_t>(transfer->kind));
}

void count(const Transfer& transfer) {
  constexpr std::array kCounters{Counter::fi_writes, Counter::fi_reads, Counter::fi_atomics};
  counters.add(kCounters.at(static_cast<std::size_t>(transfer.kind)));
}

void* descriptor_of(const std::unique_ptr<mr::Registration>& registration) {
  return registration ? registration->descriptor() : nullptr;
}

void retire_transfers(Peer& peer) {
  while (peer.transfers_posted != 0 && peer.transfers.front().pieces_in_flight == 0) {
    const Transfer done = std::move(peer.transfers.front());
    peer.transfers.pop_front();
    --peer.transfers_posted;
    ++peer.transfers_done;
    if (done.sequel) done.sequel(done);
  }
}

}  // namespace

Network::Network(const Settings& settings, int world_rank, FramePool& pool, Listener& listener)
    : endpoint_(settings),
      registry_(endpoint_, world_rank),
      pool_(pool),
      listener_(listener),
      payload_(endpoint_.traits().stream ? kLargePayload : kSmallPayload),
      // A stream waits in its socket for a buffer, so a few will do, and they stay in the cache.
      receives_(
          std::min<std::size_t>(endpoint_.traits().stream ? 16 : 128, endpoint_.traits().receive_depth)) {
  const fabric::Traits& traits = endpoint_.traits();
  if (traits.message_bytes < payload_ + kFrameOverhead) {
    fail(Errc::setup, traits.provider, " sends at most ", traits.message_bytes, " bytes at once");
  }
  if (settings.keys == KeysChoice::provider) registry_.require_provider_keys();
  for (std::size_t i = 0; i < receives_; ++i) unposted_receives_.push_back(pool_.take());
  post_receives();
}

Network::~Network() {
  pool_.clear();
  if (endpoint_.traits().bound_regions) {
    unposted_receives_.clear();
    postings_.for_each([](Posting& posting) {
      if (posting.frame) posting.frame->registration.reset();
    });
  }
  endpoint_.close();
}

bool Network::has_room() const noexcept { return postings_.size() < fabric::Endpoint::kQueueDepth; }

fabric::Destination Network::destination(Peer& peer) {
  if (!peer.destination) {
    if (peer.name.length == 0) throw Error(Errc::transport, "the peer has given no address", peer.fields());
    peer.destination = endpoint_.insert(peer.name);
  }
  return *peer.destination;
}

fabric::LocalSpan Network::local_span(Frame& frame, std::size_t bytes) {
  if (!frame.registration) {
    frame.registration =
        registry_.prepare(frame.data.data(), payload_ + kFrameOverhead, fabric::Access::destination);
  }
  return {frame.data.data(), bytes, descriptor_of(frame.registration)};
}

void Network::post_receives() {
  while (!unposted_receives_.empty()) {
    const fabric::LocalSpan buffer = local_span(*unposted_receives_.back(), payload_ + kFrameOverhead);
    const Handle handle = postings_.insert({});
    const fabric::Posted posted = endpoint_.receive(buffer, handle);
    if (!posted.accepted()) {
      postings_.erase(handle);
      if (posted.again) return;
      fail(Errc::transport, "fi_recv failed: ", fabric::Endpoint::error_text(posted.error));
    }
    postings_.find(handle)->frame = std::move(unposted_receives_.back());
    unposted_receives_.pop_back();
  }
}

bool Network::send(Peer& peer, FramePtr& frame) {
  const fabric::Destination to = destination(peer);
  const std::size_t bytes = frame->size;
  fabric::Posted posted{.again = true};
  if (bytes <= endpoint_.traits().inject_bytes) {
    posted = endpoint_.inject(to, {frame->data.data(), bytes});
    if (posted.accepted()) pool_.give_back(std::move(frame));
  } else if (has_room()) {
    const fabric::LocalSpan message = local_span(*frame, bytes);
    const Handle handle = postings_.insert({&peer, nullptr, nullptr, bytes});
    posted = endpoint_.send(to, message, handle);
    if (posted.accepted()) {
      postings_.find(handle)->frame = std::move(frame);
    } else {
      postings_.erase(handle);
    }
  }
  if (posted.error != 0)
    throw transport_error(peer, nullptr, bytes, {.error = posted.error, .error_text = {}});
  return posted.accepted();
}

bool Network::post_transfers(Peer& peer) {
  while (peer.transfers_posted < peer.transfers.size() && peer.pieces_in_flight < kPiecesPerPeer &&
         peer.bytes_in_flight < kBytesPerPeer) {
    Transfer& transfer = peer.transfers[peer.transfers_posted];
    if (!has_room() || !post_piece(peer, transfer)) return false;
    if (transfer.remote.bytes() == 0) ++peer.transfers_posted;
  }
  return true;
}

bool Network::post_piece(Peer& peer, Transfer& transfer) {
  const fabric::Destination to = destination(peer);
  fabric::RemoteSpan rest = transfer.remote;
  const fabric::RemoteSpan piece = rest.take(std::min(kPieceBytes, endpoint_.traits().message_bytes));
  const fabric::LocalSpan local{transfer.local, piece.bytes(), descriptor_of(transfer.registration)};
  const Handle handle = postings_.insert({&peer, nullptr, &transfer, piece.bytes()});
  fabric::Posted posted;
  switch (transfer.kind) {
    case Transfer::Kind::write: posted = endpoint_.write(to, local, piece, handle); break;
    case Transfer::Kind::read: posted = endpoint_.read(to, local, piece, handle); break;
    case Transfer::Kind::atomic: posted = endpoint_.atomic(to, transfer.atomic, local, piece, handle); break;
  }
  if (!posted.accepted()) {
    postings_.erase(handle);
    if (posted.again) return false;
    throw transport_error(peer, &transfer, piece.bytes(), {.error = posted.error, .error_text = {}});
  }
  count(transfer);
  transfer.remote = rest;
  transfer.local += piece.bytes();
  ++transfer.pieces_in_flight;
  ++peer.pieces_in_flight;
  peer.bytes_in_flight += piece.bytes();
  return true;
}

bool Network::poll() {
  const std::span<fabric::Event> events = endpoint_.poll(events_);
  handle(events);
  return !events.empty();
}

void Network::handle(std::span<const fabric::Event> events) {
  for (const fabric::Event& event : events) {
    Posting* found = postings_.find(event.handle);
    if (found == nullptr) {
      // Some providers repeat an error, or report one for an injected message, with no context.
      counters.add(Counter::stale_completions);
      log(LogLevel::debug, "completion",
          Fields().add("status", event.error).add("hint", "ignored: it names no operation in flight"));
      continue;
    }
    Posting posting = std::move(*found);
    postings_.erase(event.handle);
    finish(std::move(posting), event);
  }
  post_receives();
}

void Network::finish(Posting posting, const fabric::Event& event) {
  if (posting.peer == nullptr) {
    const Frame& frame = *unposted_receives_.emplace_back(std::move(posting.frame));
    // A failed receive does not say who sent it. If it was a peer, the peer's send fails too.
    listener_.on_frame({frame.data.data(), event.error == 0 ? std::min(event.bytes, frame.data.size()) : 0});
    return;
  }
  Peer& peer = *posting.peer;
  if (event.error != 0 && !peer.failure) {
    listener_.on_failure(peer, transport_error(peer, posting.transfer, posting.bytes, event));
  }
  if (posting.transfer == nullptr) {
    pool_.give_back(std::move(posting.frame));
    return;
  }
  --posting.transfer->pieces_in_flight;
  --peer.pieces_in_flight;
  peer.bytes_in_flight -= posting.bytes;
  if (peer.failure) return;
  retire_transfers(peer);
  if (peer.transfers_posted < peer.transfers.size()) listener_.on_room(peer);
}

Error Network::transport_error(const Peer& peer, const Transfer* transfer, std::size_t bytes,
                               const fabric::Event& event) const {
  const fabric::Traits& traits = endpoint_.traits();
  Fields fields = peer.fields();
  fields.add("op", call_name(transfer)).add("bytes", bytes);
  if (transfer != nullptr) {
    fields.add("key", Hex{transfer->remote.key()}).add("key_kind", name_of(registry_.rules().kind));
  }
  fields.add("provider", traits.provider).add("device", traits.device);
  fields.add("local", endpoint_.describe(endpoint_.name())).add("remote", endpoint_.describe(peer.name));
  fields.add("status", fabric::Endpoint::error_text(event.error)).add("vendor_err", event.vendor_error);
  if (!event.error_text.empty()) fields.add("vendor_text", event.error_text);
  return {Errc::transport, concat("rank ", peer.card.world_rank, " has died or its connection broke"),
          fields};
}

}  // namespace transom::progress

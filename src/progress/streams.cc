#include "progress/streams.h"

#include <algorithm>

#include "progress/intervals.h"
#include "telemetry/counters.h"

namespace transom::progress {
namespace {

using namespace std::chrono_literals;
using intervals::kLinger;

/// How long polls leave a frame open for more records.
constexpr Duration kSweepGap = 200us;
/// Frames taken from one ring in one poll, so that no local peer starves another.
constexpr int kRingQuantum = 4;
/// Far more frames than the credits of both sides allow to be under way.
constexpr std::uint64_t kMaxHeld = 1 << 16;

/// Room for many short records, yet little for a frame to carry in vain.
std::size_t reserved_bytes(const Peer& peer) noexcept { return std::min(4 * kKiB, peer.batch / 4); }

Outbox& outbox_of(Peer& peer) noexcept {
  return peer.outbox ? *peer.outbox : peer.outbox.emplace(*peer.local_peer, peer.proc.mailbox);
}

}  // namespace

// Before the peers go: the provider may still point into their transfers.
Streams::~Streams() { network_.reset(); }

std::unique_ptr<Network> Streams::open_network(fabric::Offer offer, const Settings& settings,
                                               int world_size) {
  Listener& listener = *this;
  return std::make_unique<Network>(std::move(offer), settings, node_.proc().world_rank, world_size, pool_,
                                   listener);
}

Peer* Streams::find(ProcessId id) const noexcept {
  TRANSOM_ASSERT(engine_locked());
  return peers_.find(id);
}

Peer& Streams::connect(const ProcInfo& proc, const fabric::Name& name) {
  TRANSOM_ASSERT(engine_locked());
  Peer& peer = peers_.find_or_add(proc.id);
  if (!peer.known) {
    peer.proc = proc;
    peer.local_peer = node_.local_peer(proc);
    // Both sides come to the same size, even if only one can open the other's mailbox.
    if (network_ && !node_.may_share_memory(proc)) {
      peer.payload = network_->payload();
      peer.batch = std::min(peer.payload, kLargeBatch);
    }
    peer.known = true;
  }
  if (peer.name.length == 0) peer.name = name;
  return peer;
}

void Streams::activate(Peer& peer) {
  if (!std::exchange(peer.active, true)) active_.push_back(&peer);
}

void Streams::note_traffic(Time now) noexcept {
  now_ = now;
  last_traffic_.store(now, std::memory_order_relaxed);
  version_.store(version() + 1, std::memory_order_relaxed);
}

bool Streams::sending() const noexcept {
  return std::ranges::any_of(peers(), [](const auto& peer) {
    return !peer->failure && (peer->open || !peer->backlog.empty() || peer->sends_in_flight != 0);
  });
}

bool Streams::in_use() const noexcept {
  if (network_ && network_->registry().busy()) return true;
  return std::ranges::any_of(peers(), [](const auto& peer) {
    return std::ranges::any_of(peer->reservations, &Reservation::in_use);
  });
}

FramePtr Streams::start_frame(bool with_hello) {
  FramePtr frame = pool_.take();
  frame->size = sizeof(FrameHeader);
  if (with_hello) {
    store(&frame->data[frame->size], Hello{node_.proc(), network_ ? network_->name() : fabric::Name{}});
    frame->size += sizeof(Hello);
  }
  return frame;
}

void Streams::open_next(Peer& peer) {
  send(peer);
  peer.open = start_frame(peer.open_number == 1);
  activate(peer);
}

void Streams::reserve(Peer& peer, Reservation& reservation) {
  TRANSOM_ASSERT(engine_locked());
  if (reservation.granted()) {
    settle(peer, reservation);
    std::erase(peer.reservations, &reservation);
  }
  if (!peer.open || peer.open->size + reserved_bytes(peer) > peer.payload + kFrameOverhead) return;
  peer.reservations.push_back(&reservation);
  reservation.grant({append(peer, reserved_bytes(peer)), reserved_bytes(peer)});
}

/// Revokes the reservation, and leaves the frame with no hole.
void Streams::settle(Peer& peer, Reservation& reservation) noexcept {
  const std::span<std::byte> unused = reservation.revoke();
  peer.credits.spend(reserved_bytes(peer) - unused.size());
  if (unused.data() + unused.size() == peer.open->data.data() + peer.open->size) {
    peer.open->size -= unused.size();
  } else if (!unused.empty()) {
    receiver_->pad(unused);
  }
}

void Streams::revoke(Peer& peer) noexcept {
  TRANSOM_ASSERT(engine_locked());
  for (; !peer.reservations.empty(); peer.reservations.pop_back()) settle(peer, *peer.reservations.back());
}

void Streams::send(Peer& peer) {
  TRANSOM_ASSERT(engine_locked());
  if (!peer.open) return;
  revoke(peer);
  const std::uint64_t number = peer.open_number++;
  const bool wants_ack = peer.credits.seal(number, std::exchange(peer.open_wants_ack, false));
  if (wants_ack) peer.ack_asked = number;
  store(peer.open->data.data(),
        FrameHeader{peer.proc.id, node_.proc().id, static_cast<std::uint32_t>(number),
                    static_cast<std::uint32_t>(peer.executed),
                    (wants_ack ? FrameHeader::kAckWanted : 0) | (number == 1 ? FrameHeader::kHello : 0), 0});
  peer.due = false;
  peer.backlog.push_back(std::move(peer.open));
  transmit(peer);
  counters.add(Counter::frames_sent);
  peer.last_sent = Clock::now();
  note_traffic(peer.last_sent);
}

void Streams::send_soon(Peer& peer) {
  TRANSOM_ASSERT(engine_locked());
  if (!peer.open) open_next(peer);
  peer.due = true;
}

bool Streams::want_ack(Peer& peer, std::uint64_t number) {
  TRANSOM_ASSERT(engine_locked());
  if (peer.acked >= number || peer.ack_asked >= number) return false;
  send_soon(peer);
  peer.open_wants_ack = true;
  return true;
}

void Streams::submit(Peer& peer, Transfer transfer) {
  TRANSOM_ASSERT(engine_locked());
  network_->submit(peer, std::move(transfer));
  note_traffic(Clock::now());
  if (!serve(peer)) activate(peer);
}

void Streams::note_bounced(Peer& peer, Transfer::Kind kind, std::byte* local,
                           const fabric::RemoteSpan& remote) {
  TRANSOM_ASSERT(engine_locked());
  network_->note_bounced(peer, kind, local, remote);
  note_traffic(Clock::now());
}

void Streams::confirm(Peer& peer, std::uint64_t number) {
  TRANSOM_ASSERT(engine_locked());
  peer.confirmation.wanted = number;
  if (peer.confirmation_due() && !serve(peer)) activate(peer);
}

void Streams::run_deferred(Lock& lock) {
  for (const Deferred& work : std::exchange(deferred_, {})) work(lock);
  note_change();  // The work may have completed a request.
  serve_active();
}

bool Streams::is_polling(Peer& peer, Duration span) {
  TRANSOM_ASSERT(engine_locked() && peer.local_peer != nullptr);
  return peer.backlog.empty() && outbox_of(peer).has_polled_within(span);
}

/// Takes the frame, unless the ring or the provider pushes back.
bool Streams::hand_over(Peer& peer, FramePtr& frame) {
  if (peer.local_peer == nullptr) {
    if (!network_) throw Error(Errc::transport, "there is no way to the peer", peer.fields());
    return network_->send(peer, frame);
  }
  Outbox& outbox = outbox_of(peer);
  rouser_.watch(outbox);
  if (!outbox.send({frame->data.data(), frame->size})) return false;
  pool_.give_back(std::move(frame));
  return true;
}

/// True if the backlog is empty now.
bool Streams::transmit(Peer& peer) {
  try {
    for (; !peer.backlog.empty() && !peer.failure; peer.backlog.pop_front()) {
      if (!hand_over(peer, peer.backlog.front())) return false;
      peer.liveness.frames_refused = {};
    }
  } catch (const Error& error) {
    // If the frame was a reply, no call of this process will ever come to report the error.
    if (error.code() != Errc::transport) error.report(peer.fields());
    on_failure(peer, error);
  }
  peer.backlog.clear();
  return true;
}

/// Sends what is ready. True if only an event can give the peer more to do.
bool Streams::serve(Peer& peer) {
  // Emulated transfers raise no event at their target. A frame now and then keeps a target that waits in the
  // host MPI polling, or its progress thread would have to share the core with that wait.
  if (peer.has_unposted() && !peer.failure && peer.backlog.empty() && now_ - peer.last_sent > kLinger / 3 &&
      !network_->offloads(peer.unposted->kind)) {
    send_soon(peer);
  }
  if (peer.due) send(peer);
  bool done = transmit(peer);
  if (peer.has_posts()) {
    try {
      done &= network_->post_transfers(peer);
    } catch (const Error& error) {
      on_failure(peer, error);
    }
  }
  return done && !peer.open && peer.backlog.empty() && peer.resume_at == 0;
}

void Streams::serve_active() {
  TRANSOM_ASSERT(engine_locked());
  if (receiver_unfinished_) receiver_unfinished_ = receiver_->resume();
  // By index, since serving one peer may activate another.
  for (std::size_t i = 0; i < active_.size();) {
    Peer& peer = *active_[i];
    if (peer.resume_at != 0) execute_held(peer);
    if (serve(peer)) {
      peer.active = false;
      active_[i] = active_.back();
      active_.pop_back();
    } else {
      ++i;
    }
  }
  // Peers that wait for the same thing, such as a GPU, take turns at being first.
  if (active_.size() > 1) std::rotate(active_.begin(), active_.begin() + 1, active_.end());
}

void Streams::sweep() {
  for (Peer* peer : active_) peer->due = peer->open != nullptr;
  last_sweep_ = now_;
  serve_active();
}

void Streams::on_failure(Peer& peer, const Error& error) {
  TRANSOM_ASSERT(engine_locked());
  if (peer.failure) return;
  peer.failure = error;
  peer.held.clear();
  peer.resume_at = 0;
  if (peer.outbox) rouser_.forget(*peer.outbox);
  if (network_) network_->on_failure(peer);
  receiver_->on_failure(peer);
  note_change();
}

Fields Streams::way_to(const Peer& peer) const {
  if (!network_ || (peer.local_peer != nullptr && peer.transfers.empty())) {
    return Fields().add("provider", "local").add("device", "shm");
  }
  return network_->way_to(peer, peer.transfers.empty() ? nullptr : &peer.transfers.front());
}

void Streams::give_up(Peer& peer, Errc code, const char* status, Duration waited, const std::string& hint) {
  Fields fields = peer.fields().add(way_to(peer));
  fields.add("status", status).add("vendor_err", 0).add("waited_s", in_seconds(waited));
  on_failure(peer, Error(code, hint, fields));
}

bool Streams::poll(Time now, Sources sources) {
  TRANSOM_ASSERT(engine_locked());
  now_ = now;
  bool arrived = false;
  for (Ring& ring : node_.mailbox().rings()) {
    for (int i = 0; i < kRingQuantum && ring.has_message(); ++i) {
      const Bytes frame = ring.front();
      on_frame(frame);
      ring.pop(frame);
      arrived = true;
    }
  }
  if (arrived) serve_active();  // Answer local peers before the provider takes its time.
  if (network_ && sources == Sources::all) arrived |= network_->poll();

  if (arrived) {
    note_traffic(now_);
  } else if (last_traffic() != Time{} && now - last_traffic() > kLinger) {
    last_traffic_.store(Time{}, std::memory_order_relaxed);
  }
  rouser_.run(now);
  if (unfinished()) now - last_sweep_ > kSweepGap ? sweep() : serve_active();
  return arrived;
}

void Streams::handle(std::span<const fabric::Event> events, Time now) {
  TRANSOM_ASSERT(engine_locked());
  note_traffic(now);
  network_->handle(events);
  serve_active();
}

void Streams::on_frame(Bytes frame) {
  const auto header = frame.size() >= sizeof(FrameHeader) ? load<FrameHeader>(frame.data()) : FrameHeader{};
  const bool has_hello = (header.flags & FrameHeader::kHello) != 0;
  const bool has_control = (header.flags & FrameHeader::kControl) != 0;
  const std::size_t preamble = sizeof header + (has_hello ? sizeof(Hello) : 0);
  if (header.to != node_.proc().id) return drop("it does not come from this job");
  if (frame.size() < preamble + (has_control ? sizeof(ControlMessage) : 0) || (has_control && !has_hello)) {
    return drop("it is cut short");
  }
  const auto hello = has_hello ? std::optional(load<Hello>(frame.data() + sizeof header)) : std::nullopt;
  if (hello && (hello->proc.id != header.from || hello->name.length > hello->name.bytes.size())) {
    return drop("its sender's address is malformed");
  }
  if (last_sender_ == nullptr || last_sender_->proc.id != header.from)
    last_sender_ = &peers_.find_or_add(header.from);
  Peer& peer = *last_sender_;
  if (hello) connect(hello->proc, hello->name);
  const std::uint64_t number = widen(header.number, peer.executed);
  peer.liveness.heard = true;
  peer.liveness.connected |= peer.known && !node_.may_share_memory(peer.proc);
  peer.liveness.announced = std::max(peer.liveness.announced, number);

  if (has_control) {
    on_control(peer, frame.subspan(preamble));
  } else if (peer.failure) {
    dismiss(peer);
  } else if (number <= peer.executed || number - peer.executed > kMaxHeld) {
    drop("its number is out of place");
  } else if (number != peer.executed + 1 || !execute(peer, frame)) {
    // Two threads reading one queue can reorder frames even where the provider does not.
    peer.held.try_emplace(number, frame.begin(), frame.end());
  } else if (!peer.held.empty()) {
    execute_held(peer);
  }
}

/// False if the receiver could not finish the frame.
bool Streams::execute(Peer& peer, Bytes frame) {
  const auto header = load<FrameHeader>(frame.data());
  std::size_t done = std::exchange(peer.resume_at, 0);
  if (done == 0) done = sizeof header + ((header.flags & FrameHeader::kHello) != 0 ? sizeof(Hello) : 0);
  if (done < frame.size()) {
    done += receiver_->execute(peer, frame.subspan(done));
    receiver_unfinished_ = receiver_->resume();
  }
  if (peer.failure) return true;
  if (done < frame.size() || peer.copying) {
    peer.resume_at = done;
    activate(peer);
    return false;
  }
  ++peer.executed;
  // Only now, because the replies to the acknowledged frames were among these records.
  peer.acked = widen(header.ack, peer.acked);
  peer.credits.acknowledge(peer.acked);
  if ((header.flags & FrameHeader::kAckWanted) != 0) send_soon(peer);
  return true;
}

void Streams::execute_held(Peer& peer) {
  while (auto next = peer.held.extract(peer.executed + 1)) {
    if (!execute(peer, next.mapped())) {
      peer.held.insert(std::move(next));
      return;
    }
    note_traffic(now_);
  }
}

}  // namespace transom::progress

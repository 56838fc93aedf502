// The stream of frames to one peer, over a ring in shared memory or over the provider's messages:
//
//   sender -> receiver  frame 1, with a Hello  so that the receiver never has to look the sender up
//   sender -> receiver  frames 2, 3, ...       executed in the order of their numbers; any may ask for an ack
//   receiver -> sender  any frame              acknowledges what has been executed, which returns credit
//
// Control messages pass the frames; see wire.h.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "os/engine_lock.h"
#include "progress/net/network.h"
#include "progress/node.h"
#include "progress/peer/peer_table.h"
#include "progress/shm/rouser.h"

namespace transom::progress {

/// The layer that gives records their meaning. It is called under the engine's lock, on any thread,
/// and never blocks.
class Receiver {
 public:
  /// Executes records in order, and returns the bytes that it has dealt with. The rest, and all that
  /// the peer sends after it, is offered again later.
  virtual std::size_t execute(Peer& from, Bytes records) = 0;
  /// Takes up work that had to be put off. True if some is still left.
  virtual bool resume() = 0;
  /// True if that work will be ready sooner than a thread could sleep.
  [[nodiscard]] virtual bool expects_work() const noexcept { return false; }
  /// Called several times a second.
  virtual void on_tick() {}
  /// Writes a record of that length, a multiple of eight bytes, which the peer's receiver will pass over.
  virtual void pad(std::span<std::byte> gap) const noexcept = 0;
  /// What the peer's receiver has given to `Streams::send_message`.
  virtual void on_message(Peer& from, Bytes message) = 0;
  /// May be called from within any call to the streams.
  virtual void on_failure(Peer& peer) = 0;

 protected:
  ~Receiver() = default;
};

enum class Sources : std::uint8_t { all, rings };

/// Owns the Peers and the Network: the ordered, acknowledged stream of frames to and from each peer, and the
/// transfers beside it. Nothing here blocks. Guarded by the engine's lock.
class Streams final : private Listener {
 public:
  explicit Streams(Node& node) noexcept : node_(node) {}
  Streams(const Streams&) = delete;
  Streams& operator=(const Streams&) = delete;
  ~Streams();

  /// Once, before the first poll.
  void set_receiver(Receiver& receiver) noexcept { receiver_ = &receiver; }

  /// A network that these streams do not use yet. It needs no lock. Throws if the provider does not open.
  std::unique_ptr<Network> open_network(fabric::Offer offer, const Settings& settings, int world_size);
  /// At most once.
  void adopt(std::unique_ptr<Network> network) noexcept { network_ = std::move(network); }
  [[nodiscard]] Network* network() const noexcept { return network_.get(); }

  [[nodiscard]] Peer* find(ProcessId id) const noexcept;
  [[nodiscard]] const std::vector<std::unique_ptr<Peer>>& peers() const noexcept { return peers_.all(); }
  /// `name` is empty if the provider is not needed to reach the peer.
  Peer& connect(const ProcInfo& proc, const fabric::Name& name);
  /// This process, as the provider reaches it.
  Peer& connect_self() { return connect(node_.proc(), network_->name()); }
  /// Null unless the process is a local peer. Such a peer may use only shared memory, and not be known yet.
  Peer* connect_local_peer(const ProcInfo& proc) {
    return node_.local_peer(proc) != nullptr ? &connect(proc, {}) : nullptr;
  }

  /// Room for a record in the peer's open frame, whose number is `peer.open_number` afterwards.
  /// The frame leaves when it is full, on request, or after a short while.
  [[gnu::always_inline]] std::byte* append(Peer& peer, std::size_t bytes) {
    TRANSOM_ASSERT(engine_locked());
    if (!peer.open || peer.open->size + bytes > peer.payload + kFrameOverhead) open_next(peer);
    return peer.open->data.data() + std::exchange(peer.open->size, peer.open->size + bytes);
  }

  /// Grants `reservation` anew at the end of the open frame, if there is one and it has room. What is filled
  /// in is paid for when the reservation is revoked.
  void reserve(Peer& peer, Reservation& reservation);
  /// Revokes all reservations in the peer's open frame.
  void revoke(Peer& peer) noexcept;

  /// Sends the open frame, if there is one.
  void send(Peer& peer);
  /// Sends a frame at the end of this poll, or of the next.
  void send_soon(Peer& peer);
  /// Makes sure that the next frame sent will bring the ack for frame `number`. False if one is
  /// already on its way, and nothing needs to be sent.
  bool want_ack(Peer& peer, std::uint64_t number);

  /// True if that local peer's ring has had room for every frame, and an application thread of the peer's has
  /// polled within `span`.
  static bool is_polling(Peer& peer, Duration span);

  /// As Network::submit, and posts what can be.
  void submit(Peer& peer, Transfer transfer);
  /// As Network::note_bounced.
  void note_bounced(Peer& peer, Transfer::Kind kind, std::byte* local, const fabric::RemoteSpan& remote);
  /// Makes sure that the transfers up to `number` will be done. See Confirmation.
  void want_transfers(Peer& peer, std::uint64_t number) {
    if (number > peer.transfers_done && number > peer.confirmation.wanted) confirm(peer, number);
  }

  void defer(Deferred work) override { deferred_.push_back(std::move(work)); }
  [[nodiscard]] bool has_deferred() const noexcept { return !deferred_.empty(); }
  void run_deferred(Lock& lock);

  /// Sends a control message, which may overtake frames, and which no frame can hold up.
  void send_control(Peer& peer, ControlMessage control, Bytes body) override;
  void send_message(Peer& peer, Bytes message) {
    send_control(peer, {ControlMessage::Kind::message}, message);
  }

  /// Fails all that is, or will be, aimed at the peer.
  void on_failure(Peer& peer, const Error& error) override;
  /// The same for a peer that the provider has reported nothing about.
  void give_up(Peer& peer, Errc code, const char* status, Duration waited, const std::string& hint);
  void note_death(Peer& peer, Duration waited) {
    peer.liveness.ended = true;
    give_up(peer, Errc::transport, "ended", waited, concat("rank ", peer.proc.world_rank, " has died"));
  }

  /// The way to the peer, for a log line.
  [[nodiscard]] Fields way_to(const Peer& peer) const;

  /// Receives and sends what can be. False if nothing arrived.
  bool poll(Time now, Sources sources = Sources::all);
  /// The same for events that a sleeping thread got.
  void handle(std::span<const fabric::Event> events, Time now);
  /// Has the receiver resume its work at the next poll, or now.
  void resume_receiver_soon() noexcept { receiver_unfinished_ = true; }
  void resume_receiver() {
    resume_receiver_soon();
    serve_active();
  }
  void tick_receiver() { receiver_->on_tick(); }
  /// Sends all open frames.
  void sweep();

  /// True if there is work that no event will announce, such as a post that was pushed back.
  [[nodiscard]] bool unfinished() const noexcept { return !active_.empty() || receiver_unfinished_; }

  /// True if that work is worth polling for without a pause.
  [[nodiscard]] bool expects_work() const noexcept { return receiver_->expects_work(); }

  /// True while a frame has not left this process.
  [[nodiscard]] bool sending() const noexcept;

  /// True while a thread is at work outside the lock: on a reservation, or on a registration.
  [[nodiscard]] bool in_use() const noexcept;

  /// Changes `version`, so that pending requests are looked at again.
  void note_change() noexcept { note_traffic(now_); }

  // Any thread may ask these.
  /// When a frame or a transfer last came or went; the epoch if that was long ago.
  [[nodiscard]] Time last_traffic() const noexcept { return last_traffic_.load(std::memory_order_relaxed); }
  /// Changes whenever a mark may have been reached.
  [[nodiscard]] std::uint64_t version() const noexcept { return version_.load(std::memory_order_relaxed); }

 private:
  FramePtr start_frame(bool with_hello);
  void open_next(Peer& peer);
  void settle(Peer& peer, Reservation& reservation) noexcept;
  void activate(Peer& peer);
  void confirm(Peer& peer, std::uint64_t number);
  bool hand_over(Peer& peer, FramePtr& frame);
  bool transmit(Peer& peer);
  bool serve(Peer& peer);
  void serve_active();
  void note_traffic(Time now) noexcept;

  void on_frame(Bytes frame) override;
  void on_room(Peer& peer) override { activate(peer); }
  bool execute(Peer& peer, Bytes frame);
  void execute_held(Peer& peer);

  // control_messages.cc
  FramePtr make_control(const Peer& peer, ControlMessage control, Bytes body);
  void on_control(Peer& from, Bytes control);
  void dismiss(Peer& peer);
  void drop(const char* why);

  Node& node_;
  Receiver* receiver_ = nullptr;
  FramePool pool_;
  std::unique_ptr<Network> network_;
  PeerTable peers_;
  Peer* last_sender_ = nullptr;
  std::vector<Peer*> active_;
  Rouser rouser_;
  std::vector<Deferred> deferred_;
  bool receiver_unfinished_ = false;
  std::uint64_t dropped_ = 0;
  Time now_;
  Time last_sweep_;
  std::atomic<Time> last_traffic_{};
  std::atomic<std::uint64_t> version_{0};
};

}  // namespace transom::progress

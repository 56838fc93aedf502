#pragma once

#include <list>
#include <span>
#include <vector>

#include "base/slot_table.h"
#include "fabric/domain.h"
#include "mr/registry.h"
#include "progress/net/rma_endpoints.h"

namespace transom::progress {

/// The engine's use of the provider: what has been posted, and what each completion means.
/// Guarded by the engine's lock.
class Network {
 public:
  /// Throws if the provider does not open. It uses neither `pool` nor `listener` before the first poll or
  /// send.
  Network(fabric::Offer offer, const Settings& settings, int world_rank, int world_size, FramePool& pool,
          Listener& listener);
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;
  /// No other registration may be left, but those of transfers.
  ~Network();

  // network.cc

  [[nodiscard]] fabric::Domain& domain() noexcept { return domain_; }
  [[nodiscard]] const fabric::Traits& traits() const noexcept { return domain_.traits(); }
  [[nodiscard]] const fabric::Name& name() const noexcept { return domain_.endpoint().name(); }
  [[nodiscard]] mr::Registry& registry() noexcept { return registry_; }
  [[nodiscard]] RmaEndpoints& rma_endpoints() noexcept { return rma_endpoints_; }
  [[nodiscard]] std::size_t payload() const noexcept { return payload_; }

  /// True if so much is in flight that the provider may have no room for more.
  [[nodiscard]] bool congested() const noexcept { return postings_.size() > receive_count_ + kQuietPostings; }
  /// True if anything is in flight, or has been posted or has completed since the last call.
  bool take_activity() noexcept { return std::exchange(active_, false) || postings_.size() > receive_count_; }
  /// Names the limit on locked memory, if that may be why no frame leaves for the peer. Otherwise empty.
  [[nodiscard]] std::string shortage(const Peer& peer) const;
  /// The fields of the log line that says what was opened.
  [[nodiscard]] Fields description() const;
  /// The way to the peer, for a log line: that of `transfer`, or else of the frames.
  [[nodiscard]] Fields way_to(const Peer& peer, const Transfer* transfer) const;

  /// Takes the frame, unless the provider pushes back. Throws if the peer cannot be reached.
  bool send(Peer& peer, FramePtr& frame);

  /// False if nothing happened.
  bool poll();
  void handle(std::span<const fabric::Event> events);

  // transfers.cc

  /// True if the transfer had better wait for an earlier one's bounce buffer than be registered.
  [[nodiscard]] bool lacks_slot(const Transfer& transfer) const noexcept;
  /// Finds the transfer an endpoint and a buffer, for which it may release the lock. Throws if it gets either
  /// not.
  void prepare(Lock& lock, Transfer& transfer);
  /// Queues a transfer that has been prepared under the same hold of the lock.
  void submit(Peer& peer, Transfer transfer);
  /// The fast path for a read or write of system memory that fits a bounce buffer: posts it before all
  /// bookkeeping. Does nothing, and returns false, if the transfer would have to wait for anything.
  template <Transfer::Kind kKind>
  [[gnu::always_inline]] bool post_bounced(Peer& peer, const std::byte* local,
                                           const fabric::RemoteSpan& remote);
  /// That bookkeeping. It follows each such post, before any other call.
  void note_bounced(Peer& peer, Transfer::Kind kind, std::byte* local, const fabric::RemoteSpan& remote);
  /// Posts pieces of the peer's transfers while its window allows. False if the provider pushed
  /// back. Throws if the peer cannot be reached.
  bool post_transfers(Peer& peer);
  /// True if the target's CPU takes no part in such a transfer.
  [[nodiscard]] bool offloads(Transfer::Kind kind) const noexcept;
  /// For a peer that has failed: keeps it from reaching memory here, as far as can be done.
  void on_failure(Peer& peer);
  /// Stops waiting for a failed peer's transfers on the shared RMA endpoint, which the provider has not
  /// ended.
  void abandon_transfers(Peer& peer);

 private:
  static constexpr std::size_t kQuietPostings = 64;

  /// A receive has only a slot. A send has a peer, and a frame or the slot with its copy. A piece has a peer
  /// and a transfer.
  struct Posting {
    Peer* peer = nullptr;
    FramePtr frame{};
    fabric::LocalSpan slot{};
    Transfer* transfer = nullptr;
    std::size_t bytes = 0;
    bool reads = false;  ///< The piece is a read, of the transfer's own or to confirm it.
  };

  /// What has gone wrong so far, so that the log is not flooded with it, nor a remedy begun twice.
  struct Faults {
    std::uint64_t stray_errors = 0;
    bool registration_failed = false;  ///< Of a transfer's buffer.
    bool slab_failed = false;
    bool slab_wanted = false;
  };

  // network.cc
  fabric::Destination destination(Peer& peer);
  bool has_send_slot();
  fabric::Posted post_frame(Peer& peer, fabric::Destination to, FramePtr& frame);
  void post_receives();
  void on_receive(const fabric::Event& event, fabric::LocalSpan buffer);
  void on_stray(const fabric::Event& event);
  void finish(Posting posting, const fabric::Event& event);
  [[nodiscard]] Error transport_error(const Peer& peer, const Transfer* transfer, std::size_t bytes,
                                      const fabric::Event& event) const;

  // transfers.cc
  Transfer& enqueue(Peer& peer, RmaEndpoint& rma);
  [[nodiscard]] bool may_post(const Peer& peer) const noexcept;
  bool post_piece(Peer& peer, fabric::Destination to, Transfer& transfer);
  bool post_confirmation(Peer& peer, fabric::Destination to);
  bool track(Peer& peer, Posting piece, fabric::Posted posted);
  void note_posted(Peer& peer, Transfer& transfer, std::size_t bytes) noexcept;
  void finish_piece(const Posting& posting);
  void retire_transfers(Peer& peer);
  [[gnu::cold]] bool flush_gpu(Peer& peer);
  bool close_drained_endpoints();

  fabric::Domain domain_;
  mr::Registry registry_;
  FramePool& pool_;
  Listener& listener_;
  const std::size_t payload_;
  SlotTable<Posting> postings_;
  const std::size_t receive_count_;
  SlabPool receive_slots_;
  SlabPool send_slots_;  ///< For a provider that pins what it sends.
  std::vector<fabric::LocalSpan> unposted_receives_;
  RmaEndpoints rma_endpoints_;
  std::list<Transfer> spare_transfers_;  ///< So that a queue's next entry takes no allocation. Never empty.
  Faults faults_;
  bool active_ = false;
  std::array<fabric::Event, fabric::CompletionQueue::kBatch> events_;
};

template <Transfer::Kind kKind>
inline bool Network::post_bounced(Peer& peer, const std::byte* local, const fabric::RemoteSpan& remote) {
  RmaEndpoint* rma = rma_endpoints_.bouncing();
  if (!peer.destination || rma == nullptr || peer.has_unposted() || peer.confirmation.due_on_gpu())
      [[unlikely]]
    return false;
  const Handle handle = postings_.next_handle();
  const SlabPool& slots = rma->slots_for(remote.bytes());
  if (slots.exhausted()) [[unlikely]]
    return false;
  const fabric::LocalSpan& slot = slots.next();
  if constexpr (kKind == Transfer::Kind::write) {
    copy_bytes(slot.data, local, remote.bytes());
    return rma->endpoint().write(*peer.destination, slot, remote, handle).accepted();
  } else {
    return rma->endpoint().read(*peer.destination, slot, remote, handle).accepted();
  }
}

}  // namespace transom::progress

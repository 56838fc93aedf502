#pragma once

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

  /// Queues a transfer. Throws, with nothing queued, if it gets no endpoint or no registration.
  void submit(Peer& peer, Transfer transfer);
  /// Posts pieces of the peer's transfers while its window allows. False if the provider pushed
  /// back. Throws if the peer cannot be reached.
  bool post_transfers(Peer& peer);
  /// True if the target's CPU takes no part in such a transfer.
  [[nodiscard]] bool offloads(Transfer::Kind kind) const noexcept;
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
  };

  /// What has gone wrong so far, so that the log is not flooded with it.
  struct Faults {
    std::uint64_t stray_errors = 0;
    bool registration_failed = false;  ///< Of a transfer's buffer.
    bool slab_failed = false;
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
  bool post_piece(Peer& peer, fabric::Destination to, Transfer& transfer);
  void finish_piece(const Posting& posting);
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
  Faults faults_;
  bool active_ = false;
  std::array<fabric::Event, fabric::CompletionQueue::kBatch> events_;
};

}  // namespace transom::progress

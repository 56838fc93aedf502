#pragma once

#include <span>
#include <vector>

#include "base/slot_table.h"
#include "fabric/domain.h"
#include "mr/registry.h"
#include "progress/lanes.h"

namespace transom::progress {

/// The engine's use of the provider: what has been posted, and what each completion means.
/// Guarded by the engine's lock; `domain()` is thread-safe.
class Network {
 public:
  Network(const Settings& settings, const fabric::Surroundings& surroundings, int world_rank, FramePool& pool,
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
  [[nodiscard]] Lanes& lanes() noexcept { return lanes_; }
  [[nodiscard]] std::size_t payload() const noexcept { return payload_; }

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

 private:
  /// A receive has only a frame, a send has a peer too, and a piece has a peer and a transfer.
  struct Posting {
    Peer* peer = nullptr;
    FramePtr frame;
    Transfer* transfer = nullptr;
    std::size_t bytes = 0;
  };

  // network.cc
  fabric::Destination destination(Peer& peer);
  fabric::LocalSpan local_span(Frame& frame, std::size_t bytes);
  void post_receives();
  void finish(Posting posting, const fabric::Event& event);
  [[nodiscard]] Error transport_error(const Peer& peer, const Transfer* transfer, std::size_t bytes,
                                      const fabric::Event& event) const;

  // transfers.cc
  bool post_piece(Peer& peer, fabric::Destination to, Transfer& transfer);
  void finish_piece(const Posting& posting);
  bool close_deserted_lanes();

  fabric::Domain domain_;
  mr::Registry registry_;
  FramePool& pool_;
  Listener& listener_;
  const std::size_t payload_;
  SlotTable<Posting> postings_;
  std::vector<FramePtr> unposted_receives_;
  Lanes lanes_;
  std::array<fabric::Event, fabric::Domain::kEventBatch> events_;
};

}  // namespace transom::progress

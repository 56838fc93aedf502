#pragma once

#include <span>
#include <vector>

#include "base/slot_table.h"
#include "fabric/endpoint.h"
#include "mr/registry.h"
#include "progress/peer.h"

namespace transom::progress {

/// The engine's use of the provider: what has been posted, and what each completion means.
/// Guarded by the engine's lock; `endpoint()` is thread-safe.
class Network {
 public:
  class Listener {
   public:
    virtual void on_frame(Bytes frame) = 0;
    virtual void on_failure(Peer& peer, const Error& error) = 0;
    /// Transfers have finished, so more can be posted.
    virtual void on_room(Peer& peer) = 0;

   protected:
    ~Listener() = default;
  };

  Network(const Settings& settings, int world_rank, FramePool& pool, Listener& listener);
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;
  /// No other registration may be left.
  ~Network();

  [[nodiscard]] fabric::Endpoint& endpoint() noexcept { return endpoint_; }
  [[nodiscard]] mr::Registry& registry() noexcept { return registry_; }
  [[nodiscard]] std::size_t payload() const noexcept { return payload_; }

  [[nodiscard]] bool sending() const noexcept {
    return postings_.size() + unposted_receives_.size() > receives_;
  }

  /// Takes the frame, unless the provider pushes back. Throws if the peer cannot be reached.
  bool send(Peer& peer, FramePtr& frame);

  /// Posts pieces of the peer's transfers while its window allows. False if the provider pushed
  /// back. Throws if the peer cannot be reached.
  bool post_transfers(Peer& peer);

  /// False if nothing happened.
  bool poll();
  void handle(std::span<const fabric::Event> events);

 private:
  /// A receive has only a frame, a send has a peer too, and a piece has a peer and a transfer.
  struct Posting {
    Peer* peer = nullptr;
    FramePtr frame;
    Transfer* transfer = nullptr;
    std::size_t bytes = 0;
  };

  [[nodiscard]] bool has_room() const noexcept;
  fabric::Destination destination(Peer& peer);
  fabric::LocalSpan local_span(Frame& frame, std::size_t bytes);
  void post_receives();
  bool post_piece(Peer& peer, Transfer& transfer);
  void finish(Posting posting, const fabric::Event& event);
  [[nodiscard]] Error transport_error(const Peer& peer, const Transfer* transfer, std::size_t bytes,
                                      const fabric::Event& event) const;

  fabric::Endpoint endpoint_;
  mr::Registry registry_;
  FramePool& pool_;
  Listener& listener_;
  const std::size_t payload_;
  const std::size_t receives_;
  SlotTable<Posting> postings_;
  std::vector<FramePtr> unposted_receives_;
  std::array<fabric::Event, fabric::Endpoint::kEventBatch> events_;
};

}  // namespace transom::progress

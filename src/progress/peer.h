#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "progress/credits.h"
#include "progress/frame.h"
#include "progress/mailbox.h"

namespace transom::progress {

/// An operation that the provider carries out by itself.
struct Transfer {
  enum class Kind : std::uint8_t { write, read, atomic };

  Kind kind;
  std::byte* local;           ///< Advances as pieces are posted. An atomic uses `staging` instead.
  fabric::RemoteSpan remote;  ///< What is still to be posted.
  fabric::Atomic atomic{};
  std::vector<std::byte> staging{};  ///< Laid out as Endpoint::atomic wants it.
  /// Runs under the engine's lock once this and all earlier transfers to the peer have succeeded.
  std::function<void(const Transfer&)> sequel{};
  std::unique_ptr<mr::Registration> registration{};
  std::size_t pieces_in_flight = 0;
};

/// A point in the traffic to one peer. Frames and transfers are not ordered against each other.
struct Mark {
  std::uint64_t frame = 0;
  std::uint64_t transfer = 0;
};

/// All that this process knows of another, made at first contact and shared by all windows.
/// Guarded by the engine's lock, but `card`, `neighbour` and `payload` never change once it is known.
struct Peer {
  Peer(ProcessId id, std::size_t position) : index(position) { card.id = id; }

  [[nodiscard]] bool reached(Mark mark) const noexcept {
    return acked >= mark.frame && transfers_done >= mark.transfer;
  }
  [[nodiscard]] Fields fields() const {
    return Fields().add("peer", card.world_rank).add("peer_host", card.host.view());
  }

  const std::size_t index;  ///< Dense, for the tables of the layer above.
  bool known = false;       ///< False while frames have overtaken the hello.
  bool active = false;      ///< On the engine's list of peers with work left.
  Card card;
  std::size_t payload = kSmallPayload;  ///< The most data in one record, in either direction.
  std::optional<Error> failure;

  // The ways there.
  mr::Neighbour* neighbour = nullptr;
  std::optional<Outbox> outbox;
  fabric::Name name;
  std::optional<fabric::Destination> destination;

  // Frames out.
  FramePtr open;
  std::uint64_t open_number = 1;  ///< Of the open frame, or of the next to be opened.
  bool open_wants_ack = false;
  bool due = false;  ///< A frame must leave at the next poll, even if it has only a header.
  std::uint64_t ack_asked = 0;
  std::uint64_t acked = 0;
  Time last_sent;
  Credits credits;
  std::deque<FramePtr> backlog;  ///< Sealed, but not yet taken by the ring or the provider.

  // Frames in.
  std::uint64_t executed = 0;
  std::map<std::uint64_t, std::vector<std::byte>> held;  ///< Came early, or could not be finished.
  std::size_t resume_at = 0;                             ///< Within the next frame to execute.

  // Transfers, retired in order.
  std::deque<Transfer> transfers;
  std::uint64_t transfers_done = 0;
  std::size_t transfers_posted = 0;  ///< How many of `transfers` have been posted in full.
  std::size_t pieces_in_flight = 0;
  std::size_t bytes_in_flight = 0;
};

}  // namespace transom::progress

#pragma once

#include <deque>
#include <list>
#include <map>
#include <optional>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "fabric/probe.h"
#include "progress/peer/credits.h"
#include "progress/peer/frame.h"
#include "progress/peer/reservation.h"
#include "progress/peer/transfer.h"
#include "progress/shm/mailbox.h"

namespace transom::progress {

/// A point in the traffic to one peer. Frames and transfers are not ordered against each other.
struct Mark {
  std::uint64_t frame = 0;
  std::uint64_t transfer = 0;
};

/// What the watchdog knows of a peer. Its times leave out those when this process was stopped.
struct Liveness {
  bool heard = false;           ///< Since the last tick.
  bool busy = false;            ///< Heard during the tick before.
  bool suspected = false;       ///< A thread waits for the peer, which may owe no answer.
  bool connected = false;       ///< The provider has carried a message to or from the peer.
  bool pushed_back = false;     ///< By the provider itself, at the last attempt.
  bool ended = false;           ///< Its process is known to be gone, and not merely out of reach.
  bool told = false;            ///< Of its dismissal, during this tick.
  std::uint64_t announced = 0;  ///< The last frame that the peer is known to have sent.
  std::uint64_t executed = 0;   ///< At the last tick.
  Duration silent{};
  Duration next_ping{};
  Duration next_warning{};
  Duration frames_refused{};
  Duration transfers_stuck{};
  Duration frame_missing{};
  Duration since_failure{};
  std::unique_ptr<fabric::Probe> probe;  ///< While the provider refuses its frames.

  /// True if the peer has let a ping go unanswered for far longer than an answer takes.
  [[nodiscard]] bool unresponsive() const noexcept {
    return !heard && silent > std::chrono::milliseconds(1250);
  }
};

/// The peer's endpoint at which transfers arrive. See RmaEndpoints.
struct RemoteEndpoint {
  std::optional<fabric::Destination> destination;
  std::uint32_t number = 0;
  std::uint32_t revoked = 0;  ///< No RMA endpoint up to this one may be used.
  bool asked = false;
  bool release_due = false;
};

/// All that this process knows of another, made at first contact and shared by all windows.
/// Guarded by the engine's lock, but `proc`, `local_peer` and `payload` never change once the peer is known.
struct Peer {
  Peer(ProcessId id, std::size_t position) : index(position) { proc.id = id; }
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;

  [[nodiscard]] bool reached(Mark mark) const noexcept {
    return acked >= mark.frame && transfers_done >= mark.transfer;
  }
  /// True once the peer has failed and no transfer to it can touch a buffer of this process any more.
  [[nodiscard]] bool lost() const noexcept {
    return failure && (pieces_in_flight == 0 || transfers_abandoned);
  }
  /// True once the peer is `lost` and none of its own transfers can touch this process's memory either.
  [[nodiscard]] bool cut_off() const noexcept { return lost() && endpoints_lent == 0; }
  [[nodiscard]] Fields fields() const { return proc.fields(); }

  /// The number of the last transfer.
  [[nodiscard]] std::uint64_t transfers_submitted() const noexcept {
    return transfers_done + transfers.size();
  }
  [[nodiscard]] bool has_unposted() const noexcept { return unposted != transfers.end(); }
  [[nodiscard]] bool confirmation_due() const noexcept {
    const Transfer* write = confirmation.last_write;
    if (write == nullptr) return false;
    // No later read could stand for it.
    if (write->remote_on_gpu || (has_unposted() && (unposted->remote_on_gpu || unposted->rma != write->rma)))
      return true;
    return confirmation.wanted > confirmation.posted &&
           (!has_unposted() || unposted->number > confirmation.wanted);
  }
  [[nodiscard]] bool has_posts() const noexcept { return (has_unposted() || confirmation_due()) && !failure; }

  const std::size_t index;  ///< Dense, for the tables of the layer above.
  bool known = false;       ///< False while frames have overtaken the hello.
  bool active = false;      ///< On the engine's list of peers with work left.
  ProcInfo proc;
  std::size_t payload = kSmallPayload;  ///< The most data in one record, in either direction.
  std::size_t batch = kRingBatch;       ///< A frame leaves once its requests have cost this much.
  std::optional<Error> failure;         ///< For good. Not reported until the peer is `lost`.
  Liveness liveness;

  // The ways there.
  mr::LocalPeer* local_peer = nullptr;
  std::optional<Outbox> outbox;
  fabric::Name name;
  std::optional<fabric::Destination> destination;

  // Frames out.
  FramePtr open;
  std::vector<Reservation*> reservations;  ///< In the open frame.
  Handle selected = Handle::none;          ///< For the layer above: the Channel that has appended last.
  std::uint64_t open_number = 1;           ///< Of the open frame, or of the next to be opened.
  bool open_wants_ack = false;
  bool due = false;  ///< A frame must leave at the next poll, even if it has only a header.
  std::uint64_t ack_asked = 0;
  std::uint64_t acked = 0;
  Time last_sent;
  Credits credits;
  std::deque<FramePtr> backlog;  ///< Sealed, but not yet taken by the ring or the provider.
  std::size_t sends_in_flight = 0;

  // Frames in.
  std::uint64_t executed = 0;
  std::map<std::uint64_t, std::vector<std::byte>> held;  ///< Came early, or could not be finished.
  std::size_t resume_at = 0;                             ///< Within the next frame to execute.
  /// Set by the layer above while a GPU is still copying for the peer's records. No frame counts as executed
  /// meanwhile.
  bool copying = false;

  // Transfers, retired in order.
  std::list<Transfer> transfers;
  std::uint64_t transfers_done = 0;
  std::list<Transfer>::iterator unposted = transfers.end();  ///< The first that has not been posted in full.
  Confirmation confirmation;
  std::size_t pieces_in_flight = 0;
  std::size_t bytes_in_flight = 0;
  bool transfers_abandoned = false;  ///< See Network::abandon_transfers.
  RemoteEndpoint rma;
  std::optional<std::uint32_t> outbound_on;  ///< The number of the RMA endpoint that had the last transfer.
  std::size_t endpoints_lent = 0;  ///< RMA endpoints of this process to which the peer may be sending.
};

}  // namespace transom::progress

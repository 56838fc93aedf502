// Who sent the records that a handler is executing, and how the handler replies.
#pragma once

#include "osc/tables/exposure.h"
#include "progress/streams.h"

namespace transom::osc {

/// The origin of a run of records, and the window that it has selected.
struct Sender {
  progress::Peer& peer;
  Selection selection;
  Exposure* exposure;     ///< Null if the window has been freed.
  bool replayed = false;  ///< The records were parked.
};

/// Starts a reply, which leaves at the end of this poll. Returns its body, for the caller to fill.
[[gnu::always_inline]] inline std::byte* append_reply(progress::Streams& streams, progress::Peer& peer,
                                                      RecordHeader header) {
  std::byte* record = streams.append(peer, record_bytes(header));
  peer.due = true;
  return store(record, header);
}

/// Returns where the data of the origin's `read` goes.
[[gnu::always_inline]] inline std::byte* append_data(progress::Streams& streams, progress::Peer& peer,
                                                     Handle read, std::uint32_t bytes) {
  return store(append_reply(streams, peer, {.opcode = Opcode::data, .bytes = bytes}), read);
}

inline void append_nack(progress::Streams& streams, progress::Peer& peer, Errc code, const Nack& nack) {
  store(append_reply(streams, peer, {Opcode::nack, static_cast<std::uint8_t>(code)}), nack);
}

}  // namespace transom::osc

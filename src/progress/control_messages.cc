// What engines say to each other outside their streams.

#include <algorithm>
#include <bit>

#include "progress/streams.h"
#include "telemetry/counters.h"

namespace transom::progress {

FramePtr Streams::make_notice(const Peer& peer, Notice notice, Bytes body) {
  FramePtr frame = start_frame(/*with_hello=*/true);
  store(frame->data.data(),
        FrameHeader{peer.card.id, node_.card().id, static_cast<std::uint32_t>(peer.open_number - 1), 0,
                    FrameHeader::kHello | FrameHeader::kNotice, 0});
  std::copy(body.begin(), body.end(), store(&frame->data[frame->size], notice));
  frame->size += sizeof notice + body.size();
  return frame;
}

void Streams::notify(Peer& peer, Notice notice, Bytes body) {
  if (peer.failure) return;
  peer.backlog.push_back(make_notice(peer, notice, body));
  activate(peer);
}

void Streams::on_notice(Peer& from, Bytes notice) {
  const auto header = load<Notice>(notice.data());
  const Bytes body = notice.subspan(sizeof header);
  if (header.kind == Notice::Kind::dismissed) {
    const bool late = header.value == static_cast<std::uint32_t>(Errc::timeout);
    return give_up(from, late ? Errc::timeout : Errc::transport, "dismissed", {},
                   concat("rank ", from.card.world_rank, " has given this rank up, ",
                          late ? "having heard nothing from it" : "its connection to it having failed"));
  }
  if (from.failure) return dismiss(from);
  if (header.kind == Notice::Kind::ping) return notify(from, {Notice::Kind::pong}, {});
  if (header.kind == Notice::Kind::pong) return;
  if (header.kind == Notice::Kind::message) return receiver_.on_message(from, body);
  if (header.kind > Notice::Kind::message || !network_) return drop("it is a notice of no known kind");
  if (const auto failure = attempt([&] { network_->lanes().on_notice(from, header, body); })) {
    give_up(from, Errc::transport, "bad_address", {}, failure->what());
  }
}

/// A failed peer is never taken back: what it had sent may be lost, and may not be repeated. Should it
/// speak again, it is told so, or it would wait for an answer until its own timeout.
void Streams::dismiss(Peer& peer) {
  if (!peer.known || std::exchange(peer.vitals.told, true)) return;
  FramePtr frame =
      make_notice(peer, {Notice::Kind::dismissed, static_cast<std::uint32_t>(peer.failure->code())}, {});
  std::ignore = attempt([&] { hand_over(peer, frame); });
}

void Streams::drop(const char* why) {
  counters.add(Counter::dropped_frames);
  if (!std::has_single_bit(++dropped_)) return;
  log(LogLevel::warn, "stranger",
      Fields().add("dropped", dropped_).add("hint", concat("a message was dropped: ", why)));
}

}  // namespace transom::progress

// What engines say to each other outside their streams.

#include <algorithm>
#include <bit>

#include "progress/streams.h"
#include "telemetry/counters.h"

namespace transom::progress {

FramePtr Streams::make_control(const Peer& peer, ControlMessage control, Bytes body) {
  FramePtr frame = start_frame(/*with_hello=*/true);
  store(frame->data.data(),
        FrameHeader{peer.proc.id, node_.proc().id, static_cast<std::uint32_t>(peer.open_number - 1), 0,
                    FrameHeader::kHello | FrameHeader::kControl, 0});
  std::copy(body.begin(), body.end(), store(&frame->data[frame->size], control));
  frame->size += sizeof control + body.size();
  return frame;
}

void Streams::send_control(Peer& peer, ControlMessage control, Bytes body) {
  TRANSOM_ASSERT(engine_locked());
  if (peer.failure) return;
  peer.backlog.push_back(make_control(peer, control, body));
  activate(peer);
}

void Streams::on_control(Peer& from, Bytes control) {
  const auto header = load<ControlMessage>(control.data());
  const Bytes body = control.subspan(sizeof header);
  if (header.kind == ControlMessage::Kind::dismissed) {
    const bool late = header.value == static_cast<std::uint32_t>(Errc::timeout);
    return give_up(from, late ? Errc::timeout : Errc::transport, "dismissed", {},
                   concat("rank ", from.proc.world_rank, " has given this rank up, ",
                          late ? "having heard nothing from it" : "its connection to it having failed"));
  }
  if (from.failure) return dismiss(from);
  if (header.kind == ControlMessage::Kind::ping) return send_control(from, {ControlMessage::Kind::pong}, {});
  if (header.kind == ControlMessage::Kind::pong) return;
  if (header.kind == ControlMessage::Kind::message) return receiver_->on_message(from, body);
  if (header.kind > ControlMessage::Kind::message || !network_)
    return drop("it is a notice of no known kind");
  if (const auto failure = capture_error([&] { network_->rma_endpoints().on_control(from, header, body); })) {
    give_up(from, Errc::transport, "bad_address", {}, failure->what());
  }
}

/// A failed peer is never taken back: what it had sent may be lost, and may not be repeated. Should it
/// speak again, it is told so, or it would wait for an answer until its own timeout.
void Streams::dismiss(Peer& peer) {
  if (!peer.known || std::exchange(peer.liveness.told, true)) return;
  FramePtr frame = make_control(
      peer, {ControlMessage::Kind::dismissed, static_cast<std::uint32_t>(peer.failure->code())}, {});
  std::ignore = capture_error([&] { hand_over(peer, frame); });
}

void Streams::drop(const char* why) {
  counters.add(Counter::dropped_frames);
  if (!std::has_single_bit(++dropped_)) return;
  log(LogLevel::warn, "stranger",
      Fields().add("dropped", dropped_).add("hint", concat("a message was dropped: ", why)));
}

}  // namespace transom::progress

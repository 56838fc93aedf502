#include "osc/origin/channel.h"

namespace transom::osc {

void Channel::open() {
  replies.peer = peer;
  replies.failed = peer != nullptr && peer->failure;
  handle_ = context_.runtime.tables().replies.insert(&replies);
}

void Channel::close() noexcept {
  revoke();
  context_.runtime.tables().replies.erase(handle_);
}

/// A lone large operation asks for its ack at once, or the flush that follows would need a frame for that.
void Channel::send_with_operation() {
  if (last_.bytes >= peer->batch / 2 && !ack_on_its_way()) streams().want_ack(*peer, peer->open_number);
  send();
}

/// All windows share the stream to a peer, so each says when the records that follow are its own.
void Channel::select() {
  constexpr RecordHeader kSelect{Opcode::select};
  store(store(streams().append(*peer, record_bytes(kSelect)), kSelect),
        Selection{remote_window_, handle_, context_.rank});
  peer->selected = handle_;
}

std::byte* Channel::append_sync(Opcode opcode, std::uint8_t detail) { return append({opcode, detail}); }

void Channel::request_lock(Opcode opcode, LockMode mode) {
  append_sync(opcode, static_cast<std::uint8_t>(mode));
  ++lock_requests_;
  parked_bytes_ = 0;
}

std::uint64_t Channel::submit(progress::Transfer transfer) {
  using enum progress::Transfer::Kind;
  const std::uint64_t bytes = transfer.remote.bytes();
  const bool copied = transfer.kind == write && transfer.bounced && streams().network()->offloads(write);
  streams().submit(*peer, std::move(transfer));
  note_transfer(bytes, copied);
  return issued_.transfer;
}

void Channel::note_bounced(progress::Transfer::Kind kind, std::byte* local,
                           const fabric::RemoteSpan& remote) {
  streams().note_bounced(*peer, kind, local, remote);
  note_transfer(remote.bytes(), kind == progress::Transfer::Kind::write);
}

void Channel::note_transfer(std::uint64_t bytes, bool copied) {
  last_ = {current_call, bytes};
  issued_.transfer = peer->transfers_submitted();
  order.note_transfer(issued_.transfer, copied);
  mark_dirty();
}

Fields Channel::last_operation() const {
  if (last_.call.name == nullptr) return {};
  const char* op =
      std::string_view(last_.call.name).starts_with("MPI_") ? last_.call.name + 4 : last_.call.name;
  return Fields().add("op", lower(op)).add("bytes", last_.bytes);
}

}  // namespace transom::osc

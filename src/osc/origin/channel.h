#pragma once

#include <atomic>

#include "osc/context/window_context.h"
#include "osc/origin/dirty_list.h"
#include "osc/origin/put_reservations.h"
#include "osc/origin/route_order.h"
#include "progress/shm/waiting_guess.h"

namespace transom::osc {

/// Whether the origin's buffers must be free again, or the target's memory updated as well.
enum class Completion : std::uint8_t { local, remote };

/// What had been issued to a target at some moment. A flush waits for such a point, and not for a counter to
/// reach zero, so other threads cannot prolong it.
struct FlushPoint {
  progress::Mark mark;
  /// Each must have its reply. The ack is not enough, since the target acks records that it has only parked.
  std::uint64_t lock_requests = 0;
};

/// What one window has issued to one target, and what has come back: its share of the stream to that peer.
/// It never waits; Target does. Guarded by the lock that `lock` returns, but where noted.
class Channel {
 public:
  /// `remote_window` is the target's handle for the window.
  Channel(const WindowContext& context, DirtyList& dirty_list, int rank, progress::Peer* to,
          Handle remote_window) noexcept
      : peer(to), context_(context), dirty_(rank), dirty_list_(dirty_list), remote_window_(remote_window) {}
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;

  /// Null for this rank itself, unless the provider accumulates or locks.
  progress::Peer* const peer;
  ReplyState replies;
  PutReservations reservations;
  RouteOrder order;
  progress::WaitingGuess guess;
  /// The small transfers since the channel was last complete; see routes/offload.h. Any thread may read it.
  std::atomic<std::uint32_t> burst{0};

  // These need no lock.

  /// The routes' way to the engine's lock.
  [[nodiscard]] Lock lock() const { return context_.engine().lock(); }
  /// The same for a path that never waits, and so spares the cost of knowing whether it has the lock.
  [[nodiscard]] std::lock_guard<EngineMutex> hold_lock() const {
    return {*lock().release(), std::adopt_lock};
  }
  [[nodiscard]] const WindowContext& context() const noexcept { return context_; }
  [[nodiscard]] progress::Streams& streams() const noexcept { return context_.runtime.streams(); }
  [[nodiscard]] int rank() const noexcept { return dirty_.rank; }
  [[nodiscard]] bool failed() const noexcept { return replies.failed.load(std::memory_order_relaxed); }
  [[nodiscard]] bool dirty() const noexcept { return dirty_.listed(std::memory_order_acquire); }

  /// Replies find the channel from `open` until `close`.
  void open();
  void close() noexcept;

  // Records.

  /// Appends the header of a request that asks for `reply_bytes`, and pays for both. Returns the body, which
  /// the caller fills before `end_request`. The caller has checked that there is credit.
  [[gnu::always_inline]] std::byte* append_request(RecordHeader header, std::size_t reply_bytes) {
    std::byte* body = append(header);
    peer->credits.spend(record_bytes(header) + reply_bytes);
    issued_.frame = peer->open_number;
    last_ = {current_call, header.bytes};
    if (reply_bytes != 0) last_read_ = issued_.frame;
    mark_dirty();
    return body;
  }
  void end_request() {
    if (peer->credits.unsealed() >= peer->batch) send();
  }
  /// The same for an operation's last request.
  void end_operation() {
    if (peer->credits.unsealed() >= peer->batch) send_with_operation();
  }
  /// Follows a short put. If the open frame shows a burst, this thread's next puts will need no lock.
  void reserve_in_burst() {
    constexpr std::size_t kBurstBytes = 256;
    if (peer->credits.unsealed() >= kBurstBytes && order.frame() < peer->open_number && !awaits_lock())
      reservations.renew(streams(), *peer);
  }
  /// Appends a record of synchronisation, which needs no credit, and returns its body.
  std::byte* append_sync(Opcode opcode, std::uint8_t detail = 0);
  /// Revokes all reservations in the open frame.
  void revoke() noexcept {
    if (peer != nullptr && !peer->reservations.empty()) streams().revoke(*peer);
  }
  /// Has the next frame bring the ack for frame `number`, and sends it now unless another ack is on its way.
  /// A lone operation so overlaps with what the program does next, and those behind it share a frame.
  void hasten_ack(std::uint64_t number) {
    const bool idle = !ack_on_its_way();
    if (streams().want_ack(*peer, number) && idle) send();
  }
  /// Sends the open frame.
  void send() { streams().send(*peer); }

  /// Returns the handle for a record whose reply brings `bytes` to `address`, or to `scatter` if that is set.
  [[gnu::always_inline]] Handle expect(std::uint64_t bytes, Address address,
                                       std::unique_ptr<Scatter> scatter = {}) {
    return reads().insert({peer, handle_, bytes, address, std::move(scatter)});
  }
  [[nodiscard]] SlotTable<PendingRead>& reads() const noexcept { return context_.runtime.tables().reads; }
  [[nodiscard]] bool owns(const PendingRead& read) const noexcept { return read.owner == handle_; }

  // The window's lock.

  /// Appends Opcode::lock or Opcode::try_lock.
  void request_lock(Opcode opcode, LockMode mode);
  [[nodiscard]] std::uint64_t lock_requests() const noexcept { return lock_requests_; }
  [[nodiscard]] bool awaits_lock() const noexcept { return replies.lock_replies < lock_requests_; }
  /// Counts bytes that the target may have to park, and returns their sum since the request.
  std::size_t park(std::size_t bytes) noexcept { return parked_bytes_ += bytes; }

  // Transfers.

  /// As Streams::submit. Returns the transfer's number.
  std::uint64_t submit(progress::Transfer transfer);
  /// As Network::post_bounced, for a provider whose NIC does it.
  template <progress::Transfer::Kind kKind>
  [[gnu::always_inline]] bool post_bounced(std::byte* local, const fabric::RemoteSpan& remote) {
    if (!streams().network()->post_bounced<kKind>(*peer, local, remote)) return false;
    note_bounced(kKind, local, remote);
    return true;
  }
  [[nodiscard]] bool transfers_pending() const noexcept {
    return peer != nullptr && peer->transfers_done < issued_.transfer;
  }

  /// For whatever tells the program of a local completion; see RouteOrder. Later puts are kept out of earlier
  /// reservations for the same reason.
  void note_local_completion(progress::Mark mark) noexcept {
    revoke();
    if (peer != nullptr) order.note_local_completion(mark, peer->transfers_done);
  }

  // Completion.

  /// The frame of the last request, and the number of the last transfer.
  [[nodiscard]] progress::Mark issued() const noexcept { return issued_; }
  [[nodiscard]] FlushPoint flush_point(Completion completion) const noexcept {
    if (completion == Completion::remote) return {issued_, lock_requests_};
    // What went into frames has been copied. A read needs the grant only if it may have been parked.
    return {{last_read_, order.last_borrowing()}, last_read_ != 0 && awaits_lock() ? lock_requests_ : 0};
  }
  [[nodiscard]] bool granted(const FlushPoint& point) const noexcept {
    return replies.lock_replies >= point.lock_requests;
  }
  [[nodiscard]] bool reached(const FlushPoint& point) const noexcept {
    return peer->reached(point.mark) && granted(point);
  }
  /// Sends what the target must get for the point to be reached.
  void request_ack(const FlushPoint& point) {
    if (streams().want_ack(*peer, point.mark.frame) || !granted(point)) send();
    streams().want_transfers(*peer, point.mark.transfer);
  }
  void mark_clean() noexcept {
    if (!dirty_.listed(std::memory_order_relaxed)) return;
    last_read_ = 0;
    burst.store(0, std::memory_order_relaxed);
    dirty_list_.remove(dirty_);
  }

  /// The last operation, for a log line.
  [[nodiscard]] Fields last_operation() const;

 private:
  struct LastOperation {
    CallSite call;
    std::uint64_t bytes = 0;
  };

  [[nodiscard]] bool ack_on_its_way() const noexcept { return peer->acked < peer->ack_asked; }
  void select();
  void send_with_operation();
  void note_bounced(progress::Transfer::Kind kind, std::byte* local, const fabric::RemoteSpan& remote);
  void note_transfer(std::uint64_t bytes, bool copied);
  [[gnu::always_inline]] std::byte* append(RecordHeader header) {
    if (peer->selected != handle_) [[unlikely]]
      select();
    return store(streams().append(*peer, record_bytes(header)), header);
  }
  void mark_dirty() {
    if (!dirty_.listed(std::memory_order_relaxed)) dirty_list_.add(dirty_);
  }

  const WindowContext& context_;
  Handle handle_ = Handle::none;  ///< Of `replies`.
  DirtyList::Entry dirty_;
  progress::Mark issued_;
  std::uint64_t last_read_ = 0;  ///< The last frame that asks for data.
  std::uint64_t lock_requests_ = 0;
  LastOperation last_;
  DirtyList& dirty_list_;
  const Handle remote_window_;
  std::size_t parked_bytes_ = 0;
};

}  // namespace transom::osc

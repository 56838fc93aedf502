#pragma once

#include <algorithm>
#include <vector>

#include "osc/context/window_context.h"
#include "osc/origin/dirty_list.h"
#include "osc/origin/put_reservations.h"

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

/// An accumulate that the provider may still be working on.
struct PendingAtomic {
  Bounds bounds;
  std::uint64_t last_transfer;
  bool fetches;
  bool writes;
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

  /// Null for this rank itself, unless the provider accumulates.
  progress::Peer* const peer;
  ReplyState replies;
  PutReservations reservations;

  // These need no lock.

  /// The routes' only way to the engine's lock.
  [[nodiscard]] Lock lock() const { return context_.engine().lock(); }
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
    if (peer->credits.unsealed() >= kBurstBytes && direct_access_after_ < peer->open_number && !awaits_lock())
      reservations.renew(streams(), *peer);
  }
  /// Appends a record of synchronisation, which needs no credit, and returns its body.
  std::byte* append_sync(Opcode opcode, std::uint8_t detail = 0);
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

  /// Returns the transfer's number. Throws, with nothing posted, if its buffer cannot be registered.
  std::uint64_t submit(progress::Transfer transfer);
  [[nodiscard]] bool transfers_pending() const noexcept {
    return peer != nullptr && peer->transfers_done < issued_.transfer;
  }
  /// Oldest first. Kept only where the provider does not order atomics as MPI does.
  [[nodiscard]] std::vector<PendingAtomic>& atomics() noexcept { return atomics_; }

  /// Keeps later direct accesses, which the target's engine does not see, behind that frame. Whatever tells
  /// the program of a local completion calls it, since ARMCI-MPI reads back what it has only flushed locally.
  /// Later puts are kept out of earlier reservations for the same reason.
  void order_direct_access(std::uint64_t frame) noexcept {
    if (peer != nullptr && !peer->reservations.empty()) streams().revoke(*peer);
    direct_access_after_ = std::max(direct_access_after_, frame);
  }
  [[nodiscard]] FlushPoint direct_access_point() const noexcept { return {{direct_access_after_, 0}, 0}; }

  // Completion.

  /// The frame of the last request, and the number of the last transfer.
  [[nodiscard]] progress::Mark issued() const noexcept { return issued_; }
  [[nodiscard]] FlushPoint flush_point(Completion completion) const noexcept {
    if (completion == Completion::remote) return {issued_, lock_requests_};
    // What went into frames has been copied. A read needs the grant only if it may have been parked.
    return {{last_read_, issued_.transfer}, last_read_ != 0 && awaits_lock() ? lock_requests_ : 0};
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
  }
  void mark_clean() noexcept {
    if (!dirty_.listed(std::memory_order_relaxed)) return;
    last_read_ = 0;
    dirty_list_.remove(dirty_);
  }

  /// The last operation, for a log line.
  [[nodiscard]] Fields last_operation() const;

 private:
  struct LastOperation {
    CallSite call;
    std::uint64_t bytes = 0;
  };

  void select();
  void send_with_operation();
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
  std::uint64_t direct_access_after_ = 0;
  std::size_t parked_bytes_ = 0;
  std::vector<PendingAtomic> atomics_;
};

}  // namespace transom::osc

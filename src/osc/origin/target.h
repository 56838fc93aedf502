#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "mr/key.h"
#include "mr/shm/local_peer.h"
#include "osc/diagnostics/instrument.h"
#include "osc/diagnostics/stall_monitor.h"
#include "osc/gpu/ipc_mapping.h"
#include "osc/protocol/records.h"
#include "osc/protocol/shared_state.h"

namespace transom::osc {

/// Whether the origin's buffers must be free again, or the target's memory updated as well.
enum class Completion : std::uint8_t { local, remote };

/// The operations that had been issued at some moment. Waiting for this, not for a counter to
/// reach zero, means that other threads cannot prolong a flush.
struct FlushPoint {
  progress::Mark mark;
  std::uint64_t lock_requests = 0;
};

/// This process's lock on a target.
enum class LockState : std::uint8_t {
  none,
  unchecked,  ///< MPI_MODE_NOCHECK.
  lazy,       ///< The request will travel with the first operation.
  taken,      ///< Requested, at least.
};

/// An origin's view of one rank of a window, made at first contact: the ways to its memory, and
/// what has been sent there. The public members do not change once it is `resolved`, unless they are atomic.
/// Methods that take the engine's lock may wait; the others need it held too, unless they say so.
class Target : public std::enable_shared_from_this<Target> {
 public:
  Target(WindowContext& origin, int target_rank, const Part& target_part)
      : rank(target_rank), part(target_part), context_(origin) {}

  const int rank;
  const Part& part;
  progress::Peer* peer = nullptr;  ///< Null for this rank itself, unless the provider accumulates.
  Handle handle = Handle::none;    ///< Of `replies`.

  /// Set once `part` is whole, and the ways that follow from it have been found. Synchronisation by frames
  /// needs none of them.
  std::atomic<bool> resolved{false};
  std::optional<mr::RemoteKey> key;
  std::unique_ptr<Error> key_failure;   ///< In its place, if the key that came was refused.
  bool nic_accumulates = false;         ///< The elements that the provider takes. All origins agree on it.
  LocalSlot* slot = nullptr;            ///< This process's, in `shared_state`.
  SharedState* shared_state = nullptr;  ///< Null unless it is mapped.
  std::optional<Address> mapped;        ///< The window's base as it is mapped here.
  std::atomic<std::uint64_t> fast_bytes{0};  ///< See set_fast_limits.
  std::atomic<std::uint64_t> fast_accumulate_bytes{0};
  std::uint64_t size = 0;  ///< These two repeat `part`, which the fast paths would have to wait for.
  std::uint64_t disp_unit = 1;
  mr::View shared_state_view;
  mr::View memory_view;
  std::unique_ptr<IpcMapping> ipc;

  ReplyState replies;
  std::atomic<LockState> lock_state{LockState::none};
  LockMode lock_mode = LockMode::shared;
  std::atomic<bool> started{false};  ///< In the group of MPI_Win_start.
  std::atomic<bool> posted{false};
  /// The accumulates that the provider may still be working on, oldest first.
  struct Atomics {
    Bounds bounds;
    std::uint64_t last_transfer;
    bool fetches;
    bool writes;
  };
  std::vector<Atomics> atomics;

  [[nodiscard]] Runtime& runtime() const noexcept { return context_.runtime; }
  [[nodiscard]] const WindowName& window_name() const noexcept { return context_.name; }
  [[nodiscard]] unsigned accumulate_orders() const noexcept {
    return context_.accumulate_orders.load(std::memory_order_relaxed);
  }
  [[nodiscard]] int origin_rank() const noexcept { return context_.rank; }
  [[nodiscard]] bool own() const noexcept { return rank == context_.rank; }
  /// Needs no lock.
  void note(Route route, Opcode opcode, std::uint64_t bytes) const {
    note_operation(context_, rank, route, opcode, bytes);
  }
  [[nodiscard]] TimedWait time_copy(Route route) const noexcept {
    return {context_, WaitReason::operations, rank, route};
  }

  /// Sets the watchdog on it.
  void suspect() const noexcept {
    if (!own()) peer->liveness.suspected = true;
  }
  /// These need no lock.
  [[nodiscard]] bool failed() const noexcept { return replies.failed.load(std::memory_order_relaxed); }
  [[nodiscard]] bool dirty() const noexcept { return dirty_.load(std::memory_order_acquire); }

  /// Waits for credit and, if need be, for the lock. Then writes the header of a record that asks
  /// for `reply_bytes`, and gives its body, which must be filled before `end_request`.
  [[gnu::always_inline]] std::byte* begin_request(Lock& lock, RecordHeader header, std::size_t reply_bytes) {
    const std::size_t cost = record_bytes(header) + reply_bytes;
    if (!peer->credits.available() || failed() || awaits_lock() ||
        lock_state.load(std::memory_order_relaxed) == LockState::lazy) [[unlikely]] {
      make_room(lock, cost);
    }
    std::byte* body = append(header);
    peer->credits.spend(cost);
    issued_.frame = peer->open_number;
    last_call_ = current_call;
    last_bytes_ = header.bytes;
    if (reply_bytes != 0) last_read_ = issued_.frame;
    if (!dirty_.load(std::memory_order_relaxed)) mark_dirty();
    return body;
  }
  void end_request() {
    if (peer->credits.unsealed() >= peer->batch) runtime().streams().send(*peer);
  }

  /// Appends a record of synchronisation, which needs no credit, and gives its body.
  std::byte* append_sync(Opcode opcode, std::uint8_t detail = 0);
  void send() { runtime().streams().send(*peer); }
  /// For a record that the target answers with data. Gives the handle that the record must carry.
  template <class Reply>
  Handle expect(Reply& into) {
    return runtime().tables().reads.insert({peer, handle, sizeof into, address_of(&into)});
  }
  /// Sends that record, and waits for the answer.
  void await_reply(Lock& lock, Handle read, const char* what);
  /// Appends Opcode::lock or Opcode::try_lock.
  void request_lock(Opcode opcode);
  /// Requests a lazy lock, and waits for the answer to the last request.
  void await_lock(Lock& lock);

  /// Waits until memory may be reached by a way that the target's engine does not see.
  void await_direct_access(Lock& lock);
  /// Keeps such accesses behind that frame. Whatever tells the program of a local completion does so, since
  /// ARMCI-MPI reads back what it has only flushed locally.
  void order_direct_access(std::uint64_t frame) noexcept {
    direct_access_after_ = std::max(direct_access_after_, frame);
  }
  /// The frame of the last operation.
  [[nodiscard]] std::uint64_t last_frame() const noexcept { return issued_.frame; }
  /// Waits for room, then hands a transfer to the provider and gives its number.
  std::uint64_t submit(Lock& lock, progress::Transfer transfer);
  void await_transfers(Lock& lock, std::uint64_t number);
  void await_transfers(Lock& lock) { await_transfers(lock, issued_.transfer); }

  [[nodiscard]] FlushPoint flush_point(Completion completion) const noexcept;
  [[nodiscard]] bool reached(const FlushPoint& point) const noexcept {
    return peer->reached(point.mark) && replies.lock_replies >= point.lock_requests;
  }
  /// Sends what the target must get for the flush point to be reached.
  void request_ack(const FlushPoint& point);
  /// Waits for a solicited flush point, and throws what went wrong with the operations; see RequestScope.
  void await(Lock& lock, const FlushPoint& point);
  /// Both.
  void complete(Lock& lock, Completion completion);

  /// Polls until `done`. Throws if the target fails first.
  template <class Done>
  void wait(Lock& lock, const Wait& wait, const Done& done) {
    if (done()) return;
    const TimedWait timed(context_, wait.reason, rank, route_of(wait.reason));
    std::optional<StallMonitor> monitor;
    runtime().engine().wait(
        lock, [&] { return done() || (failed() && (check(), false)); }, [&] { review(lock, monitor, wait); });
  }
  /// One look at a wait for this target. It may give the target up, or throw if the wait is in mapped memory.
  void review(Lock& lock, std::optional<StallMonitor>& monitor, const Wait& wait);
  /// What the flush point is waiting for now.
  [[nodiscard]] Wait wait_for(const FlushPoint& point) const noexcept;

  /// Fails all that this window has aimed, or will aim, at the target.
  void give_up(const Error& error);
  /// Between epochs: undoes that, if another rank was at fault.
  void recover();
  /// True if the flush point's operations were dropped before a `recover`.
  [[nodiscard]] bool was_given_up(const FlushPoint& point) const noexcept {
    return point.mark.frame <= dropped_up_to_ && peer->transfers_done >= point.mark.transfer;
  }
  /// The failure, once nothing that was issued can touch the user's buffers any more.
  [[nodiscard]] std::optional<Error> failure() const;
  /// Waits for that, and throws it. The target has `failed`.
  [[noreturn]] void fail(Lock& lock);
  /// The last operation and the way it took, for a log line.
  [[nodiscard]] Fields fields() const;

 private:
  [[nodiscard]] bool awaits_lock() const noexcept { return replies.lock_replies < lock_requests_; }
  [[nodiscard]] Route route_of(WaitReason reason) const noexcept {
    if (reason != WaitReason::operations)
      return reason == WaitReason::accumulate ? Route::mapped : Route::sync;
    return peer != nullptr && peer->transfers_done < issued_.transfer ? Route::direct : Route::frames;
  }
  void check();
  void report_errors();
  void make_room(Lock& lock, std::size_t cost);
  void select();
  [[gnu::always_inline]] std::byte* append(RecordHeader header) {
    if (peer->selected != handle) [[unlikely]]
      select();
    return store(runtime().streams().append(*peer, record_bytes(header)), header);
  }
  void mark_dirty();
  void mark_clean();

  WindowContext& context_;
  std::unique_ptr<Error> given_up_;
  const char* last_call_ = nullptr;
  std::uint64_t last_bytes_ = 0;
  progress::Mark issued_;
  std::uint64_t last_read_ = 0;      ///< The last frame that asks for data.
  std::uint64_t dropped_up_to_ = 0;  ///< The last frame before it was given up.
  std::uint64_t direct_access_after_ = 0;
  std::uint64_t lock_requests_ = 0;
  std::size_t parked_bytes_ = 0;
  std::atomic<bool> dirty_{false};
  bool blameless_ = false;  ///< It was given up on another rank's account.
  std::size_t dirty_index_ = 0;
};

}  // namespace transom::osc

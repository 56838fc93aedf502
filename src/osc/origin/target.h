#pragma once

#include <memory>

#include "osc/origin/target_health.h"
#include "osc/origin/target_sync.h"

namespace transom::osc {

/// An origin's view of one rank of a window, made when the rank is first used. Its four parts each have their
/// own guard. Its own methods are the steps that combine them and may wait; each throws if the target fails.
class Target : public std::enable_shared_from_this<Target> {
 public:
  /// What a Target needs from the table that it is in.
  struct Table {
    RankLookup& ranks;
    DirtyList& dirty_list;
    std::atomic<bool>& any_recoverable;
  };

  Target(const Table& table, int target_rank, const Part& target_part, progress::Peer* peer) noexcept
      : rank(target_rank),
        part(target_part),
        channel(table.ranks.context(), table.dirty_list, rank, peer, part.window),
        health(channel, paths, part, table.ranks, table.any_recoverable) {}

  TargetSync sync;
  const int rank;
  TargetPaths paths;
  const Part& part;  ///< Until the paths are resolved, only its `window` is known.
  Channel channel;
  TargetHealth health;

  // These need no lock.

  [[nodiscard]] const WindowContext& context() const noexcept { return channel.context(); }
  [[nodiscard]] Runtime& runtime() const noexcept { return context().runtime; }
  [[nodiscard]] bool own() const noexcept { return rank == context().rank; }
  [[nodiscard]] bool failed() const noexcept { return channel.failed(); }

  /// Throws if the target has failed. The engine's lock must be free.
  void require_alive() {
    if (failed()) [[unlikely]]
      throw_failure();
  }

  /// Reports an operation to the tools. `range` returns its Bounds, and is called only if any tool is on.
  template <class Range>
  [[gnu::always_inline]] void note(Route route, Opcode opcode, std::uint64_t bytes,
                                   const Range& range) const {
    if (!counters.hooked()) [[likely]]
      return;
    const Bounds bounds = range();
    TRANSOM_ASSERT(part.dynamic || within(bounds.begin, bounds.bytes(), part.size));
    record_operation(context(), {rank, part.window, route, opcode, bytes, bounds});
  }
  [[nodiscard]] TimedWait time_copy(Route route) const noexcept {
    return {context(), WaitReason::operations, rank, route};
  }

  // Records.

  /// Appends the request for a lazy lock. Waits for credit, and for the grant if the target would have too
  /// much to park. Then as Channel::append_request.
  [[gnu::always_inline]] std::byte* begin_request(Lock& lock, RecordHeader header, std::size_t reply_bytes) {
    if (!channel.peer->credits.available() || failed() || channel.awaits_lock() ||
        sync.lock_state() == LockState::lazy) [[unlikely]] {
      make_room(lock, record_bytes(header) + reply_bytes);
    }
    return channel.append_request(header, reply_bytes);
  }
  /// Sends the record that carries `read`, and waits for its data.
  void await_reply(Lock& lock, Handle read, const char* what);

  // The window's lock, by frames.

  /// Appends Opcode::lock or Opcode::try_lock, for the mode in `sync`. Needs the engine's lock.
  void request_lock(Opcode opcode) {
    channel.request_lock(opcode, sync.lock_mode);
    sync.set_lock_state(LockState::taken);
  }
  /// Requests a lazy lock, and waits for the reply to the last request.
  void await_lock(Lock& lock);

  // Transfers.

  /// Waits for the transfers that the next operation must follow; `updates` if it is an accumulate that
  /// writes.
  void await_earlier_transfers(Lock& lock, bool updates);
  /// Waits until memory may be reached by a way that the target's engine does not see.
  void await_direct_access(Lock& lock, bool updates = false);
  /// Waits for room, then as Channel::submit. Throws, with nothing posted, if the buffer cannot be
  /// registered.
  std::uint64_t submit(Lock& lock, progress::Transfer transfer);
  void await_transfers(Lock& lock, std::uint64_t number);
  void await_transfers(Lock& lock) { await_transfers(lock, channel.issued().transfer); }

  // Completion.

  /// Waits for a point whose ack has been requested, and throws the operations' error; see RequestScope.
  void await(Lock& lock, const FlushPoint& point);
  /// Completes all that has been issued so far.
  void complete(Lock& lock, Completion completion);
  /// What keeps the point from being reached just now.
  [[nodiscard]] Wait wait_for(const FlushPoint& point) const noexcept;

 private:
  void make_room(Lock& lock, std::size_t cost);
  void report_errors();
  [[noreturn]] void throw_failure();
};

}  // namespace transom::osc

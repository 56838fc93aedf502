// Small operations on a provider whose NIC reads or writes: a lone one goes to the NIC, and a crowd in a
// frame.
#pragma once

#include "osc/routes/contiguous.h"

namespace transom::osc {

/// True if MPI's rules keep the accumulates of all other origins and threads off this one's memory, or all
/// but those that read as it does.
inline bool is_uncontended(const Target& target, Op op) noexcept {
  return (target.sync.locked_exclusively() && !target.runtime().threads_multiple()) ||
         (op == Op::no_op && target.context().same_op.load(std::memory_order_relaxed));
}

/// True if a small operation is better off in a frame, as far as can be told without the engine's lock: a
/// burst would cost a post for each, and in an active-target epoch a frame is on its way to a polling target
/// anyway.
inline bool in_crowd(const Target& target, bool active_target) noexcept {
  return active_target || target.channel.burst.load(std::memory_order_relaxed) >= target.paths.traits.burst;
}

/// The same for the rest, which needs the lock: the next flush must hear from the target's CPU in any case,
/// or the operation would have to wait for that.
inline bool awaits_frames(const Target& target) noexcept {
  const Channel& channel = target.channel;
  return channel.issued().frame > channel.peer->acked || channel.order.frame() > channel.peer->acked ||
         channel.awaits_lock() || target.sync.lock_state() == LockState::lazy;
}

/// Needs the engine's lock.
inline void count_in_burst(Channel& channel) noexcept {
  channel.burst.store(channel.burst.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
}

/// Posts a put or get that fits a bounce buffer, unless it would have to wait or its key is not at hand.
template <Opcode kOpcode>
[[gnu::noinline]] bool post_fast(Target& target, std::uint64_t offset, std::uint64_t bytes,
                                 std::byte* local) {
  using Kind = progress::Transfer::Kind;
  constexpr Kind kKind = kOpcode == Opcode::put ? Kind::write : Kind::read;
  Channel& channel = target.channel;
  const auto held = channel.hold_lock();
  if (awaits_frames(target) || channel.order.transfer_before(false) > channel.peer->transfers_done)
      [[unlikely]]
    return false;
  const auto range = [=] { return range_of(offset, bytes); };
  const KeptLeases::Entry* lease = nullptr;
  if (!target.paths.key) [[unlikely]] {
    lease = channel.replies.leases ? channel.replies.leases->find(range()) : nullptr;
    if (lease == nullptr) return false;
  }
  const fabric::RemoteSpan remote = lease == nullptr ? target.paths.key->span(offset, bytes)
                                                     : lease->key.span(offset - lease->region.begin, bytes);
  if (!channel.post_bounced<kKind>(local, remote)) return false;
  if (bytes <= target.paths.traits.small_bytes) count_in_burst(channel);
  target.note(Route::direct, kOpcode, bytes, range);
  return true;
}

enum class Offloading : std::uint8_t {
  posted,
  framed,     ///< The caller is to put the operation into a frame.
  undecided,  ///< The operation needs the choice of a route.
};

/// The fast path.
template <Opcode kOpcode>
[[gnu::always_inline]] inline Offloading try_offload(Target& target, const ContiguousOp& operation,
                                                     bool active_target) {
  using enum Offloading;
  const TargetPaths& paths = target.paths;
  const bool in_frame = !(reads(kOpcode) ? paths.offloaded.read : paths.offloaded.write) ||
                        (in_crowd(target, active_target) && operation.bytes <= paths.traits.small_bytes);
  if constexpr (accumulates(kOpcode)) {
    const bool moves = operation.op == (reads(kOpcode) ? Op::no_op : Op::replace);
    if (!in_frame && moves && is_uncontended(target, operation.op)) return undecided;
  } else if (!in_frame) {
    std::byte* local = kOpcode == Opcode::put ? const_cast<std::byte*>(operation.operand) : operation.result;
    return post_fast<kOpcode>(target, operation.offset, operation.bytes, local) ? posted : undecided;
  }
  const bool updates = accumulates(kOpcode) && operation.op != Op::no_op;
  return target.channel.order.transfer_before(updates) == 0 ? framed : undecided;
}

}  // namespace transom::osc

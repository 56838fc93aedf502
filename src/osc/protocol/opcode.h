// The opcodes of the records that frames carry, and their properties. records.h has the bodies.
#pragma once

#include <cstdint>
#include <type_traits>

namespace transom::osc {

/// The numbers travel, so a new opcode goes at the end and raises progress::kWireVersion. Each comment
/// describes the record's body; "detail" is the field of RecordHeader.
enum class Opcode : std::uint8_t {
  // From origin to target.
  put,              ///< Place, data.
  get,              ///< Handle of the PendingRead, place. Answered by `data`.
  accumulate,       ///< Place, operand. The detail is the Op.
  get_accumulate,   ///< Handle of the PendingRead, place, operand. Answered by `data`.
  probe,            ///< Handle of an empty PendingRead, place. Answered, by `nack`, only if not attached.
  lease,            ///< LeaseRequest. The detail is a LeaseKey. Answered by `data` with a Lease.
  unlock,           ///< The detail is the LockMode.
  select,           ///< Selection, for the sender's records from here on.
  ask_part,         ///< Handle of the PendingRead. Answered by `data` with the target's Part.
  lock,             ///< The detail is the LockMode. Answered by `granted`, or by `denied` once withdrawn.
  try_lock,         ///< Asks for a shared lock. Answered at once, by `granted` or `denied`.
  withdraw,         ///< The origin no longer waits for the lock. Its parked records are dropped.
  orphan,           ///< A local peer's ticket, to be released once granted. The detail is the LockMode.
  recheck,          ///< A local peer has released the lock.
  post,             ///< MPI_Win_post, from the target of the epoch to one of its origins.
  complete,         ///< MPI_Win_complete.
  barrier,          ///< One round of a fence's barrier. The detail is the round.
  free_barrier,     ///< The same for MPI_Win_free.
  barrier_failure,  ///< BarrierFailure.
  end_lease,        ///< LeaseEnd.
  // From target to origin.
  data,     ///< Handle of the PendingRead, data.
  granted,  ///< Handle of the ReplyState. The origin's parked records have been executed.
  denied,   ///< Handle of the ReplyState.
  nack,     ///< Nack. The detail is the Errc.
  // From origin to target.
  offer_copy,    ///< CopyOffer. The detail is Opcode::put or Opcode::get.
  pad,           ///< Any bytes, which mean nothing.
  keep_lease,    ///< Bounds within one attached region. Answered by `lease_kept`.
  relay_atomic,  ///< RelayedAtomic. Answered by `data` if that names a read.
  ask_lock_key,  ///< Handle of the PendingRead. Answered by `data` with the key of the ProviderLock.
  // From target to origin.
  lease_kept,    ///< KeptLeaseGrant.
  recall_lease,  ///< LeaseRecall. Answered by `end_lease`.
  // Between a window's first rank and the others. Each has a GlobalLockMessage.
  global_lock,
  global_unlock,
  global_granted,
  global_recall,
  global_remind,
  // From origin to target.
  ask_counters,  ///< Handle of the PendingRead. Answered by `data` with a CounterTable.
  notify,        ///< The counter's index, in eight bytes.
};

/// Which of the Dispatcher's handlers takes a record.
enum class RecordClass : std::uint8_t { access, selection, sync, reply, global_lock, padding, unknown };

constexpr RecordClass class_of(Opcode opcode) noexcept {
  using enum Opcode;
  switch (opcode) {
    case put:
    case get:
    case accumulate:
    case get_accumulate:
    case probe: return RecordClass::access;
    case select: return RecordClass::selection;
    case lease:
    case unlock:
    case ask_part:
    case lock:
    case try_lock:
    case withdraw:
    case orphan:
    case recheck:
    case post:
    case complete:
    case barrier:
    case free_barrier:
    case barrier_failure:
    case end_lease:
    case offer_copy:
    case keep_lease:
    case relay_atomic:
    case ask_counters:
    case notify:
    case ask_lock_key: return RecordClass::sync;
    case data:
    case granted:
    case denied:
    case nack:
    case lease_kept:
    case recall_lease: return RecordClass::reply;
    case global_lock:
    case global_unlock:
    case global_granted:
    case global_recall:
    case global_remind: return RecordClass::global_lock;
    case pad: return RecordClass::padding;
  }
  return RecordClass::unknown;
}

/// True for the four opcodes that carry MPI's communication calls.
constexpr bool is_operation(Opcode opcode) noexcept {
  return opcode == Opcode::put || opcode == Opcode::get || opcode == Opcode::accumulate ||
         opcode == Opcode::get_accumulate;
}

/// True for the records of RecordClass::access.
constexpr bool has_place(Opcode opcode) noexcept { return is_operation(opcode) || opcode == Opcode::probe; }

/// True if the target parks the record while its origin waits for the window's lock.
constexpr bool needs_lock(Opcode opcode) noexcept {
  return has_place(opcode) || opcode == Opcode::lease || opcode == Opcode::unlock ||
         opcode == Opcode::relay_atomic || opcode == Opcode::notify;
}

constexpr bool reads(Opcode opcode) noexcept {
  return opcode == Opcode::get || opcode == Opcode::get_accumulate;
}

/// True if the handle of a PendingRead precedes the record's place.
constexpr bool names_read(Opcode opcode) noexcept { return reads(opcode) || opcode == Opcode::probe; }

constexpr bool accumulates(Opcode opcode) noexcept {
  return opcode == Opcode::accumulate || opcode == Opcode::get_accumulate;
}

/// Calls `visit` with an operation's opcode as a constant.
template <class Visit>
[[gnu::always_inline]] inline auto with_constant(Opcode opcode, const Visit& visit) {
  switch (opcode) {
    case Opcode::put: return visit(std::integral_constant<Opcode, Opcode::put>());
    case Opcode::get: return visit(std::integral_constant<Opcode, Opcode::get>());
    case Opcode::accumulate: return visit(std::integral_constant<Opcode, Opcode::accumulate>());
    default: return visit(std::integral_constant<Opcode, Opcode::get_accumulate>());
  }
}

}  // namespace transom::osc

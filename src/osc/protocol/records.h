#pragma once

#include <cstdint>

#include "base/error.h"
#include "base/slot_table.h"
#include "datatype/layout.h"
#include "mr/key.h"
#include "mr/shm/arena.h"

namespace transom::osc {

/// The records that frames carry. Each is a RecordHeader and a body, padded to eight bytes.
enum class Opcode : std::uint8_t {
  // From origin to target. These are put aside while their origin waits for the lock.
  put,             ///< Place, data.
  get,             ///< Handle of the read, place.
  accumulate,      ///< Place, operand.
  get_accumulate,  ///< Handle of the read, place, operand.
  probe,           ///< Handle of a read of no bytes, place. Refused unless it is attached; nothing else.
  lease,           ///< LeaseRequest. The detail is a LeaseKey.
  unlock,          ///< The detail is the mode.
  // From origin to target.
  select,           ///< Selection, for the sender's records from here on.
  ask_part,         ///< Handle of the read. Answered by data holding the target's Part.
  lock,             ///< The detail is the mode. Answered by `granted`, sooner or later.
  try_lock,         ///< Shared. Answered at once, by `granted` or `denied`.
  withdraw,         ///< The origin no longer waits for the lock; what was put aside is dropped.
  orphan,           ///< A local peer's ticket, to be released once it is granted. The detail is the mode.
  recheck,          ///< A local peer has released the lock.
  post,             ///< From the target of an epoch to its origin, which here is the target of the record.
  complete,         ///< The end of an access epoch.
  barrier,          ///< Of a fence. The detail is the round.
  free_barrier,     ///< The same for MPI_Win_free.
  barrier_failure,  ///< Breach.
  end_lease,        ///< LeaseEnd.
  // From target to origin.
  data,     ///< Handle of the read, data.
  granted,  ///< Handle of the origin's Target. What had been put aside has been executed.
  denied,   ///< Handle of the origin's Target.
  nack,     ///< Refusal. The detail is the Errc.
};

/// A place is one offset if `runs` is zero, and otherwise that many Runs. Offsets count from the
/// window's base, which is zero for a dynamic window.
struct RecordHeader {
  Opcode opcode{};
  std::uint8_t detail = 0;  ///< For an accumulate, the Op.
  Element element{};
  std::uint8_t runs = 0;
  std::uint32_t bytes = 0;  ///< How many the place has, or the data.
};

struct Selection {
  Handle window = Handle::none;    ///< At the target.
  Handle reply_to = Handle::none;  ///< The origin's Target.
  std::int64_t rank = 0;           ///< The origin's, in the window.
};

/// What a rank tells the others about its part of a window.
struct Part {
  Errc status = Errc::none;
  bool dynamic = false;
  bool on_gpu = false;
  Handle window = Handle::none;
  Address base = 0;
  std::uint64_t size = 0;
  std::int64_t disp_unit = 1;
  mr::Place memory;        ///< If it was allocated. On a GPU, its IpcExport, if it has one.
  std::uint64_t skip = 0;  ///< From there to the base.
  mr::Place shared_state;
  mr::KeyDescriptor key;
};

/// For which memory the origin can use a key. With none, it gets a lease only on the host's.
enum class LeaseKey : std::uint8_t { none, host, any };

/// Asks that attached memory stay so until the lease ends. Answered by data holding a Lease.
struct LeaseRequest {
  Handle read;
  Bounds bounds;
};

struct Lease {
  Handle handle = Handle::none;  ///< None if the lease is not to be had.
  mr::KeyDescriptor key;
};

struct LeaseEnd {
  Handle window;
  Handle lease;
};

/// Says that a barrier of the window has failed, and with it all later ones.
struct BarrierFailure {
  std::uint64_t barrier;
  std::int32_t culprit;  ///< Its rank in the window.
  Errc code;
  bool culprit_lives;  ///< It answers, but has not made the call.
  std::uint16_t unused = 0;
};

struct Nack {
  Handle reply_to;
  Handle read;          ///< Which gets no data, or none.
  Run run;              ///< The first that was at fault.
  FixedText<80> cause;  ///< If the target's GPU has failed.
};

static_assert(sizeof(RecordHeader) == 8 && sizeof(Selection) == 24 && sizeof(Run) == 32 &&
              sizeof(LeaseRequest) == 24 && sizeof(Lease) == 64 && sizeof(BarrierFailure) == 16 &&
              sizeof(LeaseEnd) == 16 && sizeof(Nack) == 128 && sizeof(Part) == 136);

constexpr bool has_place(Opcode opcode) noexcept { return opcode <= Opcode::probe; }
constexpr bool needs_lock(Opcode opcode) noexcept { return opcode <= Opcode::unlock; }
constexpr bool reads(Opcode opcode) noexcept {
  return opcode == Opcode::get || opcode == Opcode::get_accumulate;
}
constexpr bool names_read(Opcode opcode) noexcept { return reads(opcode) || opcode == Opcode::probe; }
constexpr bool accumulates(Opcode opcode) noexcept {
  return opcode == Opcode::accumulate || opcode == Opcode::get_accumulate;
}

/// What an access does to the target's memory.
constexpr Op op_of(RecordHeader header) noexcept {
  if (accumulates(header.opcode)) return Op{header.detail};
  return reads(header.opcode) ? Op::no_op : Op::replace;
}

/// Calls `visit` with a put, a get or one of the accumulates as a constant.
template <class Visit>
[[gnu::always_inline]] inline auto with_constant(Opcode opcode, const Visit& visit) {
  switch (opcode) {
    case Opcode::put: return visit(std::integral_constant<Opcode, Opcode::put>());
    case Opcode::get: return visit(std::integral_constant<Opcode, Opcode::get>());
    case Opcode::accumulate: return visit(std::integral_constant<Opcode, Opcode::accumulate>());
    default: return visit(std::integral_constant<Opcode, Opcode::get_accumulate>());
  }
}

/// The data or operand that follows a record's place.
constexpr std::uint64_t payload_bytes(RecordHeader header) noexcept {
  if (accumulates(header.opcode)) return operand_bytes(Op{header.detail}, header.bytes);
  return header.opcode == Opcode::put ? header.bytes : 0;
}

/// The whole record's.
constexpr std::uint64_t record_bytes(RecordHeader header) noexcept {
  constexpr std::uint64_t kHeader = sizeof header;
  if (has_place(header.opcode)) {
    return kHeader + (names_read(header.opcode) ? sizeof(Handle) : 0) +
           (header.runs == 0 ? sizeof(Address) : header.runs * sizeof(Run)) +
           round_up(payload_bytes(header), 8);
  }
  switch (header.opcode) {
    case Opcode::data: return kHeader + sizeof(Handle) + round_up(header.bytes, 8);
    case Opcode::select: return kHeader + sizeof(Selection);
    case Opcode::lease: return kHeader + sizeof(LeaseRequest);
    case Opcode::end_lease: return kHeader + sizeof(LeaseEnd);
    case Opcode::orphan: return kHeader + sizeof(std::uint64_t);
    case Opcode::barrier_failure: return kHeader + sizeof(BarrierFailure);
    case Opcode::ask_part:
    case Opcode::granted:
    case Opcode::denied: return kHeader + sizeof(Handle);
    case Opcode::nack: return kHeader + sizeof(Nack);
    default: return kHeader;
  }
}

/// Those of the record that answers it.
constexpr std::uint64_t reply_bytes(RecordHeader header) noexcept {
  return reads(header.opcode) ? record_bytes({.opcode = Opcode::data, .bytes = header.bytes}) : 0;
}

}  // namespace transom::osc

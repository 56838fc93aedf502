// The bodies of the records that frames carry. Each record is a RecordHeader and a body, padded to eight
// bytes. A change to any of them raises progress::kWireVersion.
#pragma once

#include <cstdint>

#include "base/error.h"
#include "base/slot_table.h"
#include "datatype/layout.h"
#include "mr/key.h"
#include "mr/shm/arena.h"
#include "osc/protocol/opcode.h"
#include "osc/protocol/shared_state.h"

namespace transom::osc {

/// A record's place, the memory that it accesses, is one offset if `runs` is zero, and otherwise that many
/// Runs. Offsets count from the window's base, which is zero for a dynamic window.
struct RecordHeader {
  Opcode opcode{};
  std::uint8_t detail = 0;  ///< See Opcode.
  Element element{};
  std::uint8_t runs = 0;
  std::uint32_t bytes = 0;  ///< Of the place, or of the data.
};

/// Names the window and the origin of the records that follow.
struct Selection {
  Handle window = Handle::none;    ///< At the target.
  Handle reply_to = Handle::none;  ///< The origin's ReplyState.
  std::int64_t rank = 0;           ///< The origin's, in the window.
};

/// What a rank tells the others about its part of a window.
struct Part {
  Errc status = Errc::none;
  bool dynamic = false;
  bool on_gpu = false;
  bool single_elements = false;  ///< See WindowSpec.
  bool needs_flush = false;      ///< See fabric::Device.
  Handle window = Handle::none;
  Address base = 0;
  std::uint64_t size = 0;
  std::int64_t disp_unit = 1;
  mr::Place memory;        ///< Of memory in the arena. For a GPU's memory, of its IpcExport, if any.
  std::uint64_t skip = 0;  ///< From `memory` to the base.
  mr::Place shared_state;
  mr::KeyDescriptor key;
};

/// For which memory the origin can use a key. With `none`, it gets a lease only on system memory.
enum class LeaseKey : std::uint8_t { none, system, any };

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

/// A lease on a whole attached region, which lasts until it is recalled.
struct KeptLeaseGrant {
  Handle reply_to;
  Bounds region;
  Lease lease;
};

struct LeaseRecall {
  Handle reply_to;
  LeaseEnd end;
};

/// One element's accumulate, for the target to pass to its own provider.
struct RelayedAtomic {
  Handle read;
  Address offset;
  fabric::AtomicType type;
  fabric::AtomicOp op;
  std::array<std::byte, 6> unused;
  std::array<std::byte, 16> operand;
};

/// See handlers/global_lock_server.h. Each message of one request has the same.
struct GlobalLockMessage {
  Handle window = Handle::none;         ///< At the first rank.
  Handle member_window = Handle::none;  ///< At the rank that asks.
  std::int32_t rank = 0;                ///< Of the latter.
  std::uint16_t serial = 0;             ///< Tells its requests apart.
  LockMode mode{};
  std::uint8_t unused = 0;
};

/// Invites the target to take part in a JointCopy.
struct CopyOffer {
  Address offset;
  Address buffer;  ///< In the origin's address space.
  std::uint32_t bytes;
  std::uint32_t serial;
};

/// A rank's counters of notified RMA.
struct CounterTable {
  std::uint64_t count = 0;
  mr::Place place;
};

/// Says that a barrier of the window has failed, and with it all later ones.
struct BarrierFailure {
  std::uint64_t barrier;
  std::int32_t culprit;  ///< A rank of the window.
  Errc code;
  bool culprit_lives;  ///< The culprit answers, but has not made the call.
  std::uint16_t unused = 0;
};

/// Says that the target has not executed a record.
struct Nack {
  Handle reply_to;
  Handle read;          ///< The PendingRead that will get no data, if any.
  Run run;              ///< The first run that was at fault.
  FixedText<80> cause;  ///< If the target's GPU has failed.
};

static_assert(sizeof(RecordHeader) == 8 && sizeof(Selection) == 24 && sizeof(Run) == 32 &&
              sizeof(LeaseRequest) == 24 && sizeof(Lease) == 64 && sizeof(BarrierFailure) == 16 &&
              sizeof(LeaseEnd) == 16 && sizeof(Nack) == 128 && sizeof(Part) == 136 &&
              sizeof(CopyOffer) == 24 && sizeof(KeptLeaseGrant) == 88 && sizeof(LeaseRecall) == 24 &&
              sizeof(RelayedAtomic) == 40 && sizeof(GlobalLockMessage) == 24);

/// What an access does to the target's memory.
constexpr Op op_of(RecordHeader header) noexcept {
  if (accumulates(header.opcode)) return Op{header.detail};
  return reads(header.opcode) ? Op::no_op : Op::replace;
}

/// The data or operand that follows a record's place.
constexpr std::uint64_t payload_bytes(RecordHeader header) noexcept {
  if (accumulates(header.opcode)) return operand_bytes(Op{header.detail}, header.bytes);
  return header.opcode == Opcode::put ? header.bytes : 0;
}

/// The length of the whole record.
[[gnu::always_inline]] constexpr std::uint64_t record_bytes(RecordHeader header) noexcept {
  constexpr std::uint64_t kHeader = sizeof header;
  if (has_place(header.opcode)) {
    return kHeader + (names_read(header.opcode) ? sizeof(Handle) : 0) +
           (header.runs == 0 ? sizeof(Address) : header.runs * sizeof(Run)) +
           round_up(payload_bytes(header), 8);
  }
  switch (header.opcode) {
    case Opcode::data: return kHeader + sizeof(Handle) + round_up(header.bytes, 8);
    case Opcode::pad: return kHeader + round_up(header.bytes, 8);
    case Opcode::select: return kHeader + sizeof(Selection);
    case Opcode::lease: return kHeader + sizeof(LeaseRequest);
    case Opcode::end_lease: return kHeader + sizeof(LeaseEnd);
    case Opcode::offer_copy: return kHeader + sizeof(CopyOffer);
    case Opcode::notify:
    case Opcode::orphan: return kHeader + sizeof(std::uint64_t);
    case Opcode::barrier_failure: return kHeader + sizeof(BarrierFailure);
    case Opcode::keep_lease: return kHeader + sizeof(Bounds);
    case Opcode::lease_kept: return kHeader + sizeof(KeptLeaseGrant);
    case Opcode::recall_lease: return kHeader + sizeof(LeaseRecall);
    case Opcode::relay_atomic: return kHeader + sizeof(RelayedAtomic);
    case Opcode::global_lock:
    case Opcode::global_unlock:
    case Opcode::global_granted:
    case Opcode::global_recall:
    case Opcode::global_remind: return kHeader + sizeof(GlobalLockMessage);
    case Opcode::ask_part:
    case Opcode::ask_lock_key:
    case Opcode::ask_counters:
    case Opcode::granted:
    case Opcode::denied: return kHeader + sizeof(Handle);
    case Opcode::nack: return kHeader + sizeof(Nack);
    default: return kHeader;
  }
}

/// The length of the record that answers this one.
constexpr std::uint64_t reply_bytes(RecordHeader header) noexcept {
  return reads(header.opcode) ? record_bytes({.opcode = Opcode::data, .bytes = header.bytes}) : 0;
}

}  // namespace transom::osc

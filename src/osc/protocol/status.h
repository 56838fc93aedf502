// How a rank that has waited long finds the cause. Both messages travel as control messages, past any frames
// that are held up, and are answered by the other rank's engine whatever its program is doing.
//
//   waiter -> asked rank  StatusQuery  what the waiter waits for
//   asked rank -> waiter  StatusReply  how far the asked rank has come, and who holds its locks
#pragma once

#include <array>
#include <cstdint>

#include "base/bytes.h"
#include "base/error.h"
#include "base/slot_table.h"
#include "telemetry/route.h"

namespace transom::osc {

/// True if the wait is for another rank's call, so that TRANSOM_SYNC_TIMEOUT limits it.
constexpr bool awaits_call(WaitReason reason) noexcept {
  using enum WaitReason;
  return reason == lock || reason == post || reason == complete || reason == fence || reason == close;
}

/// True if heavy traffic at the target can explain the wait.
constexpr bool awaits_service(WaitReason reason) noexcept {
  return reason == WaitReason::operations || reason == WaitReason::accumulate || reason == WaitReason::lock;
}

/// True if the wait is an origin's for one target. Only that target can tell that it has freed the window, or
/// that the holder of its lock has failed, and only when asked.
constexpr bool awaits_target(WaitReason reason) noexcept {
  return awaits_service(reason) || reason == WaitReason::post;
}

/// Which lock the asker waits for.
enum class LockKind : std::uint8_t { ticket, global, provider };

struct StatusQuery {
  WaitReason reason{};
  std::uint8_t claim = 0;  ///< The asker means to report the stall, unless another rank has.
  std::uint8_t round = 0;
  LockKind lock{};
  std::int32_t asked = 0;  ///< The rank in the window.
  Handle window = Handle::none;
  Handle inbox = Handle::none;
  std::uint64_t barrier = 0;
  std::int64_t waited_ns = 0;
};

/// A few ranks of MPI_COMM_WORLD, and how many there are in all.
struct Sample {
  std::int32_t count = 0;
  std::array<std::int32_t, 15> ranks{};
};

/// Told from a StatusQuery by its size.
struct StatusReply {
  Handle inbox = Handle::none;
  std::int32_t asked = 0;
  Errc error = Errc::none;  ///< Why the wait is hopeless, if it is. Then the first holder is at fault.
  bool reported = false;    ///< Another rank has reported the stall during the asker's wait.
  bool entered = false;     ///< The asked rank has entered the fence, or MPI_Win_free.
  bool signalled = false;   ///< The asked rank has sent that round of the barrier.
  bool exclusive = false;
  bool holder_silent = false;
  LockKind lock{};
  std::uint8_t unused = 0;
  std::uint32_t senders = 0;  ///< How many ranks are sending to the asked one just now.
  Sample holders;             ///< Of the lock, or of the accumulate lock; the lowest first.
  Sample queue;               ///< In the order of their turns.
  FixedText<48> holder_host;
};

/// For statistics and traces, ahead of a barrier's announcement: the rank for which the sender has had to
/// wait.
struct Blame {
  Handle window = Handle::none;
  std::uint64_t barrier = 0;
  std::int32_t world_rank = kNoRank;
  std::uint32_t round = 0;
};

static_assert(sizeof(StatusQuery) == 40 && sizeof(StatusReply) == 200 && sizeof(Blame) == 24);

}  // namespace transom::osc

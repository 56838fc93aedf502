#pragma once

#include <array>
#include <cstdint>

#include "base/bytes.h"
#include "base/error.h"
#include "base/slot_table.h"
#include "telemetry/route.h"

namespace transom::osc {

/// What a rank that has waited for long asks another's engine. It travels as a notice.
struct StatusQuery {
  WaitReason reason{};
  std::uint8_t claim = 0;  ///< The asker means to report the stall, unless another rank has.
  std::uint16_t round = 0;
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

/// The answer, told from a query by its size.
struct StatusReply {
  Handle inbox = Handle::none;
  std::int32_t asked = 0;
  Errc error = Errc::none;  ///< Why the wait is hopeless, if it is. Then the first holder is at fault.
  bool reported = false;    ///< By another rank, during the asker's wait.
  bool entered = false;     ///< The fence, or MPI_Win_free.
  bool signalled = false;   ///< It has sent that round of the barrier.
  bool exclusive = false;
  bool holder_silent = false;
  std::uint16_t unused = 0;
  std::uint32_t senders = 0;  ///< Who are sending to it just now.
  Sample holders;             ///< Of the lock, or of the accumulate lock; the lowest first.
  Sample queue;               ///< In the order of their turns.
  FixedText<48> holder_host;
};

static_assert(sizeof(StatusQuery) == 40 && sizeof(StatusReply) == 200);

}  // namespace transom::osc

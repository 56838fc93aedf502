// The routes and wait reasons, as counters, statistics and traces name them.
#pragma once

#include <array>
#include <cstdint>

namespace transom {

/// The way that an operation's data takes. Traces store these numbers.
enum class Route : std::uint8_t {
  mapped,
  cma,
  ipc,
  frames,
  direct,
  sync,  ///< None: the wait is for another rank's call.
};

inline constexpr std::array kRouteNames{"mapped", "cma", "ipc", "frames", "direct", "sync"};

/// What a wait is for. Traces store these numbers.
enum class WaitReason : std::uint8_t {
  operations,
  accumulate,
  lock,
  post,
  complete,
  fence,
  close,
  lease,
  create,
  finalize,
  notification
};

inline constexpr std::array kWaitReasonNames{"operations", "accumulate", "lock",        "post",
                                             "complete",   "fence",      "free",        "detach",
                                             "create",     "finalize",   "notification"};

/// In place of a rank of MPI_COMM_WORLD that is not known.
inline constexpr std::int32_t kNoRank = -1;

}  // namespace transom

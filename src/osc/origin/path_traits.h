// The facts about one target that decide an operation's route, and the sizes at which the route changes.
// A new threshold also goes into test/rma/thresholds.h.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/bytes.h"
#include "base/settings.h"
#include "fabric/api/types.h"

namespace transom::osc {

// Below these sizes, two more copies cost less than a system call or a post for each block.
inline constexpr std::uint64_t kCmaBytes = 8 * kKiB;
inline constexpr std::uint64_t kCmaBlockBytes = 4 * kKiB;
inline constexpr std::uint64_t kDirectBlockBytes = 32 * kKiB;
// From these sizes on, a local peer that is polling is offered a share of one block's copy.
inline constexpr std::uint64_t kJointCmaBytes = 64 * kKiB;
inline constexpr std::uint64_t kJointMappedBytes = 512 * kKiB;
/// How much of mapped memory is accumulated before other origins get a turn at the accumulate lock.
inline constexpr std::uint64_t kAccumulateBytes = 16 * kKiB;

enum class Distance : std::uint8_t {
  self,
  local,   ///< Another process that shares memory with this one.
  remote,  ///< Reached only through the provider.
};

enum class KeyState : std::uint8_t {
  none,     ///< The window's memory is not registered.
  leased,   ///< The window is dynamic, and lends a key for each operation.
  valid,    ///< The key has passed its checks.
  refused,  ///< The key has failed them.
};

/// A plain value, so that tests can make up any target.
struct PathTraits {
  Distance distance = Distance::remote;
  bool mapped = false;  ///< The target's memory has an address in this process, and the CPU may touch it.
  bool on_gpu = false;
  KeyState key = KeyState::none;
  RouteChoice setting = RouteChoice::automatic;

  // Of the provider; see fabric::Traits.
  fabric::Offload offload{};
  bool software = false;
  bool confirms_writes = false;  ///< The arrival of a write can be known.
  bool local_registration = false;
  bool device_memory = false;

  /// A bit for each Element that the provider accumulates on this target. All origins agree on them.
  std::uint32_t nic_elements = 0;
  std::uint32_t payload = 0;  ///< The most data in one record.
};

/// The sizes up to which a contiguous operation needs no choice of route: it goes to mapped memory if there
/// is any, and else into a frame. Zero turns the fast path off.
struct FastLimits {
  std::uint64_t put_and_get = 0;
  std::uint64_t accumulate = 0;

  bool operator==(const FastLimits&) const = default;
};

constexpr FastLimits fast_limits(const PathTraits& path) noexcept {
  if (path.on_gpu && path.distance != Distance::remote) return {};
  FastLimits limits;
  if (path.nic_elements == 0) limits.accumulate = path.mapped ? kAccumulateBytes : path.payload;
  const bool in_frames =
      path.setting == RouteChoice::frames || (path.setting == RouteChoice::automatic && !path.offload.read);
  if (path.mapped) {
    limits.put_and_get = path.distance == Distance::local ? kJointMappedBytes - 1 : UINT64_MAX;
  } else if (path.distance == Distance::local) {
    limits.put_and_get = kCmaBytes - 1;
  } else if (in_frames && path.key != KeyState::refused) {
    limits.put_and_get = std::min<std::uint64_t>(path.payload, kDirectBlockBytes - 1);
  }
  return limits;
}

}  // namespace transom::osc

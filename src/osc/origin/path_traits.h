// The facts about one target that decide an operation's route, and the sizes at which the route changes.
// A new threshold also goes into test/rma/thresholds.h.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/bytes.h"
#include "base/settings.h"
#include "fabric/api/types.h"
#include "progress/net/rma_endpoint.h"

namespace transom::osc {

// Below these sizes, two more copies cost less than a system call or a post for each block.
inline constexpr std::uint64_t kCmaBytes = 8 * kKiB;
inline constexpr std::uint64_t kCmaBlockBytes = 4 * kKiB;
inline constexpr std::uint64_t kDirectBlockBytes = 32 * kKiB;
/// Below this, frames are quicker still if the target is waiting: two cores pass the data through the ring
/// sooner than the kernel pins its pages.
inline constexpr std::uint64_t kAlwaysCmaBytes = 64 * kKiB;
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
  leased,   ///< The window is dynamic, and lends its keys.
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
  bool device_memory = false;

  /// A bit for each Element that the provider accumulates on this target. All origins agree on them.
  std::uint32_t nic_elements = 0;
  std::uint32_t payload = 0;      ///< The most data in one record.
  std::uint32_t small_bytes = 0;  ///< TRANSOM_SMALL_SIZE, or zero where no put or get may be left to frames.
  std::uint32_t burst = 0;        ///< TRANSOM_BURST.

  /// What the NIC may do of this target's puts and gets.
  [[nodiscard]] constexpr fabric::Offload offloaded() const noexcept {
    if (distance != Distance::remote || setting == RouteChoice::frames || key == KeyState::none) return {};
    return {offload.read, offload.write && confirms_writes};
  }
};

/// The sizes up to which a contiguous operation needs no choice of route: it goes to mapped memory if there
/// is any, or else to routes/offload.h if the NIC moves any data, or else into a frame. Zero turns the fast
/// path off.
struct FastLimits {
  std::uint64_t put_and_get = 0;
  std::uint64_t accumulate = 0;

  bool operator==(const FastLimits&) const = default;
};

constexpr FastLimits fast_limits(const PathTraits& path) noexcept {
  if (path.on_gpu && path.distance != Distance::remote) return {};
  FastLimits limits;
  if (path.nic_elements == 0) limits.accumulate = path.mapped ? kAccumulateBytes : path.payload;
  const fabric::Offload nic = path.offloaded();
  if (path.mapped) {
    limits.put_and_get = path.distance == Distance::local ? kJointMappedBytes - 1 : UINT64_MAX;
  } else if (path.distance == Distance::local) {
    limits.put_and_get = kCmaBytes - 1;
  } else if (path.key == KeyState::refused) {
    limits.put_and_get = 0;
  } else if (nic.rma()) {
    const bool whole = path.setting == RouteChoice::automatic || (nic.read && nic.write);
    limits.put_and_get = whole && !path.on_gpu ? progress::RmaEndpoint::kSlotBytes : 0;
  } else if (path.setting != RouteChoice::direct) {
    limits.put_and_get = std::min<std::uint64_t>(path.payload, kDirectBlockBytes - 1);
  }
  return limits;
}

}  // namespace transom::osc

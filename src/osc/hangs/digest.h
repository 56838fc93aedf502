#pragma once

#include <optional>

#include "base/bytes.h"

namespace transom::osc {

/// Of a longer range, only that much at each end is read.
inline constexpr std::uint64_t kDigestedEnd = 8 * kMiB;

/// A hash of this process's memory. It passes over pages that are absent or unreadable, and so neither faults
/// nor takes memory. Nothing if the kernel refuses.
std::optional<std::uint64_t> digest_of(Address begin, std::uint64_t bytes);

}  // namespace transom::osc

// The limit on locked memory, against which the kernel counts what a NIC has registered.
#pragma once

#include <cstddef>
#include <string>

namespace transom::fabric {

/// False if there is no limit.
bool pinning_is_limited() noexcept;

bool half_of_limit_pinned();

/// Says what `ulimit -l` must be for `bytes` more to be registered. Empty if the limit allows them.
std::string pinning_shortfall(std::size_t bytes);

}  // namespace transom::fabric

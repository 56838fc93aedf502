// The origin's side of a JointCopy; protocol/joint_copy.h lists the steps.
#pragma once

#include <functional>

#include "osc/routes/operation.h"

namespace transom::osc {

/// Copies `bytes` between `here` and the offset `there` of the target's window. False if it cannot.
using CopyBlock = std::function<bool(std::byte* here, Address there, std::uint64_t bytes)>;

/// Carries out a contiguous put or get on a local peer by `copy`, but for what the target takes on if it is
/// polling. Returns false if any `copy` has. The engine's lock must be free.
bool copy_jointly(Target& target, const Operation& operation, const CopyBlock& copy);

}  // namespace transom::osc

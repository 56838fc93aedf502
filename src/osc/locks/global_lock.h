// Waiting for a window's global lock; handlers/global_lock_server.h has the protocol. Both functions need the
// engine's lock free.
#pragma once

#include "osc/origin/target_table.h"

namespace transom::osc::global_lock {

/// For one epoch.
void acquire(TargetTable& targets, LockMode mode);
/// Ends that epoch's use of the lock. No operation may be outstanding.
void release(const WindowContext& context);

}  // namespace transom::osc::global_lock

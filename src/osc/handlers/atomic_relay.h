// An accumulate that belongs to the provider, from an origin whose lock is not granted yet. It travels with
// the lock's request, and the target posts it to itself, so that the CPU never touches the element:
//
//   origin -> target  lock, relay_atomic, unlock
//                     (the target's fi_atomic on its own memory)
//   target -> origin  granted, data
#pragma once

#include "osc/handlers/sender.h"
#include "osc/tables/tables.h"

namespace transom::osc {

/// True if the window's provider can do the atomic, and it lies within the window.
bool may_relay(progress::Streams& streams, const Exposure& exposure, const RelayedAtomic& atomic);

/// Returns false until the provider has finished, so the record must be offered again. Needs the engine's
/// lock.
bool relay_atomic(Tables& tables, progress::Streams& streams, const Sender& sender,
                  const RelayedAtomic& atomic);

}  // namespace transom::osc

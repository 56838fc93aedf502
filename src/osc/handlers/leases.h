// The target's side of a lease, by which a dynamic window lends attached memory for one operation.
//
//   origin -> target  lease      the bounds, and which memory the origin can use a key for
//   target -> origin  data       a Lease: its handle and key, or no handle if there is none to be had
//                                (the origin moves the data, by the provider or by cross-memory attach)
//   origin -> target  end_lease  MPI_Win_detach of that memory waits for this
#pragma once

#include "osc/handlers/sender.h"

namespace transom::osc {

/// Replies with a Lease. Needs the engine's lock.
void grant_lease(progress::Streams& streams, const Sender& sender, const LeaseRequest& request,
                 LeaseKey wanted);

}  // namespace transom::osc

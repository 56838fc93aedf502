// Leases, by which a dynamic window lends attached memory. MPI_Win_detach waits for them to end, so no key
// outlives its region. One for a single operation:
//
//   origin -> target  lease      the bounds, and which memory the origin can use a key for
//   target -> origin  data       a Lease: its handle and key, or no handle if there is none to be had
//                                (the origin moves the data, by the provider or by cross-memory attach)
//   origin -> target  end_lease
//
// Where a NIC moves the data, an origin keeps a lease on the whole region, and so needs the target's CPU
// once:
//
//   origin -> target  keep_lease    with the first operation on the region, which does without
//   target -> origin  lease_kept    before that frame's ack; no handle if there is none to be had
//   target -> origin  recall_lease  from MPI_Win_detach
//   origin -> target  end_lease     once its transfers are done
//
// All functions need the engine's lock.
#pragma once

#include "osc/handlers/sender.h"
#include "osc/tables/tables.h"

namespace transom::osc {

// At the target.

/// Replies with a Lease, after the poll if that takes a registration.
void grant_lease(Tables& tables, progress::Streams& streams, const Sender& sender,
                 const LeaseRequest& request, LeaseKey wanted);
/// False, with no reply yet, while the region is being registered.
bool grant_kept_lease(Tables& tables, progress::Streams& streams, const Sender& sender, Bounds bounds);
void recall_leases(progress::Streams& streams, Exposure& exposure, Handle window, Bounds region);

// At the origin.

void take_kept_lease(Tables& tables, progress::Streams& streams, const progress::Peer& from,
                     const KeptLeaseGrant& grant);
void take_recall(Tables& tables, progress::Streams& streams, progress::Peer& from, const LeaseRecall& recall);
/// Ends the lease as soon as the transfers that have been submitted are done.
void end_lease(progress::Streams& streams, progress::Peer& peer, LeaseEnd end);
/// The same for the kept leases that have been recalled and have no user left.
void end_recalled_leases(progress::Streams& streams, progress::Peer& peer, KeptLeases& leases);

}  // namespace transom::osc
